"""`headrace ingest` and `query -o DIR`: what is taken in, what is recognised, and what is said."""

import gzip
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

from harness import BINARY, TIMEOUT_S, run, write_table
from ingesting import (
    DAYS,
    csv_rows,
    ingest,
    leftovers_in,
    numbers_in,
    rejects_in,
    write_csv,
)
from terminal import on_terminal, read_screen, started

BAD_ROW = "1,2,3,4,5\n"


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def a(tmp_path):
    return write_csv(tmp_path / "a.csv", range(10))


@pytest.fixture
def b(tmp_path):
    return write_csv(tmp_path / "b.csv", range(10, 20))


def append(path, data):
    with path.open("ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


# ---- Adding ----


@pytest.mark.threaded
def test_new_inputs_add_files_that_every_reader_reads(hr, table, a, b):
    assert "added 10 rows" in ingest(a, "-o", table, "--time", "ts")
    first = {path: path.read_bytes() for path in table.rglob("*.arrow")}
    assert "in 2 files" in ingest(b, "-o", table, "--time", "ts")
    assert all(path.read_bytes() == data for path, data in first.items())
    assert sorted(path.name for path in table.iterdir()) == ["_headrace"] + [
        f"day={day}" for day in DAYS
    ]
    expected = [*range(0, 20, 2), *range(1, 20, 2)]
    assert [n for (n,) in hr.on(t=table).rows("SELECT n FROM t")] == expected
    files = pyarrow.dataset.dataset(table, format="ipc", partitioning="hive")
    assert files.to_table()["n"].to_pylist() == expected
    for source in (table, f"{table}/**/*.arrow", f"{table}/**/*"):
        assert pl.scan_ipc(source).collect()["n"].to_list() == expected
    assert not leftovers_in(table)


def test_the_texts_of_one_command_are_typed_and_sorted_together(hr, tmp_path, table):
    (tmp_path / "1.csv").write_text("n,code\n3,7\n1,8\n")
    (tmp_path / "2.jsonl").write_text('{"n": 2, "code": "x"}\n')
    assert "3 rows" in ingest("1.csv", "2.jsonl", "-o", table, "--sort", "n desc")
    assert hr.on(t=table).rows("SELECT * FROM t") == [
        (3, "7"),
        (2, "x"),
        (1, "8"),
    ]


def test_a_folder_gives_its_files_of_any_format_in_name_order(tmp_path):
    raw = tmp_path / "raw"
    write_csv(raw / "1.txt", [1])
    write_table(raw / "2's=x" / "a.arrow", {"n": [2]})
    (raw / "3.json").write_text('{"n": 3}\n')
    (raw / "4.csv.gz").write_bytes(gzip.compress(b"n\n4\n"))
    write_table(raw / "5.arrows", {"n": [5]}, stream=True)
    (raw / "6.csv").touch()
    (raw / "loop").symlink_to(raw)
    for name in ("README.md", ".hidden.csv", "_SUCCESS"):
        (raw / name).write_text("not rows")
    arguments = ("raw", "-o", "raw/table", "--rejects", "raw/bad.jsonl")
    said = ingest(*arguments)
    assert "passed over raw/README.md" in said
    assert "raw/6.csv: it is empty" in said
    assert "added 0 rows" in ingest(*arguments)
    assert numbers_in(raw / "table") == [1, 2, 3, 4, 5]


def test_more_inputs_and_days_than_descriptors(tmp_path, table):
    for n in range(40):
        rows = "".join(f"{n},2026-0{1 + day // 28}-{1 + day % 28:02}\n" for day in range(n, n + 30))
        (tmp_path / f"{n:02}.csv").write_text("n,ts\n" + rows)
    command = ['ulimit -n 64; exec "$@"', "sh", BINARY, "ingest", "*.csv", "-o", table]
    subprocess.run(["sh", "-c", *command, "--time", "ts"], check=True, timeout=TIMEOUT_S)
    assert sorted(numbers_in(table)) == sorted([*range(40)] * 30)
    assert not leftovers_in(table)


def test_a_type_that_changes_late_leaves_no_trace_of_the_first_try(hr, tmp_path, table):
    text = "n,v\n" + "".join(f"{n},{n}\n" for n in range(400_000)) + "400000,x\n"
    (tmp_path / "late.csv").write_text(text)
    ingest("late.csv", "-o", table)
    shutil.copy("late.csv", "copy.csv")
    assert "skipped" in ingest("copy.csv", "-o", table)
    assert hr.on(t=table).rows("SELECT count(*), max(v) FROM t") == [(400_001, "x")]
    assert not leftovers_in(table)


# ---- Recognising ----


def test_an_input_is_known_by_its_content(tmp_path, table, a):
    ingest(a, "-o", table)
    said = ingest(a, "-o", table)
    assert f"skipped {a}: already taken in at" in said
    assert "--again" in said
    a.rename(tmp_path / "renamed.csv")
    assert "already taken in as a.csv" in ingest("renamed.csv", "-o", table)
    assert numbers_in(table) == [*range(10)]
    ingest("renamed.csv", "-o", table, "--again")
    ingest("renamed.csv", "-o", table, "--again")
    assert numbers_in(table) == [*range(10)] * 3
    assert not leftovers_in(table)


def test_a_change_that_keeps_the_size_the_start_and_the_time_is_seen(tmp_path, table):
    path = write_csv(tmp_path / "a.csv", [*range(5000), 7])
    before = path.stat()
    ingest(path, "-o", table)
    write_csv(path, [*range(5000), 1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert "edited" in ingest(path, "-o", table, status=1)


@pytest.mark.parametrize(("flags", "copies"), [((), 1), (("--again",), 3)])
def test_identical_inputs_in_one_command(table, a, b, flags, copies):
    shutil.copy(a, "copy.csv")
    ingest(a, b, "copy.csv", a, "-o", table, *flags)
    assert sorted(numbers_in(table)) == sorted([*range(10)] * copies + [*range(10, 20)])


def bytes_read_by(*arguments):
    with started("ingest", *arguments) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root sees what an ended process has read")
def test_a_new_file_is_read_once_and_an_untouched_one_not_at_all(tmp_path, table):
    path = write_csv(tmp_path / "a.csv", range(600_000))
    status = path.stat()
    time.sleep(0.03 if status.st_ctime_ns % 10**9 else 2.1)  # Or it could still change unseen.
    assert status.st_size <= bytes_read_by(path, "-o", table) < 1.5 * status.st_size
    assert bytes_read_by(path, "-o", table) < 0.1 * status.st_size


@pytest.mark.parametrize(
    "encode",
    [str.encode, lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-16-le")],
    ids=["plain", "gzip", "utf-16"],
)
def test_of_a_file_that_has_grown_only_the_new_rows_are_added(tmp_path, table, encode):
    log = tmp_path / "log"
    log.write_bytes(encode("\ufeffn,ts,name\n" + csv_rows(range(3001)) + BAD_ROW))
    arguments = (log, "-o", table, "--rejects", "bad.jsonl")
    ingest(*arguments)
    append(log, encode(csv_rows(range(3001, 3005)) + BAD_ROW))
    said = ingest(*arguments)
    assert "has grown: skipped its first 3001 rows" in said
    assert "added 4 rows" in said
    assert "rejected 1 row," in said
    append(log, encode(csv_rows(range(3005, 9000))))
    ingest(*arguments)
    assert "skipped 1 input" in ingest(*arguments)
    assert numbers_in(table) == [*range(9000)]
    assert len(rejects_in(tmp_path / "bad.jsonl")) == 2


def test_a_file_and_what_it_grew_to_in_one_command(tmp_path, table, a):
    ingest(a, write_csv(tmp_path / "later.csv", range(15)), "-o", table)
    assert numbers_in(table) == [*range(15)]


def test_growth_that_cannot_be_followed_is_refused(tmp_path, table):
    log = tmp_path / "log.csv"
    log.write_text("n\n1\n2")
    ingest(log, "-o", table)
    append(log, "\n3")
    assert "other options" in ingest(log, "-o", table, "--skip-rows", 1, status=1)
    ingest(log, "-o", table)
    other = tmp_path / "other.csv"
    other.write_text("n\n7")
    ingest(other, write_csv(tmp_path / "third.csv", [8]), "-o", table)
    append(other, "0\n")
    assert "last line was not yet whole" in ingest(other, "-o", table, status=1)
    assert numbers_in(table) == [1, 2, 3, 7, 8]


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
@pytest.mark.parametrize("count", [10, 9000])
def test_a_log_is_recognised_after_it_is_rotated_and_compressed(tmp_path, table, codec, count):
    logs = tmp_path / "logs"

    def compress(path, name):
        (logs / name).write_bytes(pa.compress(path.read_bytes(), codec, asbytes=True))

    log = write_csv(logs / "log", range(count))
    compress(log, "log.copy")
    assert "skipped 1 input" in ingest(logs, "-o", table)
    append(log, csv_rows(range(count, count + 5)))
    compress(log, "log.1")
    write_csv(log, range(count + 5, count + 9))
    assert f"log.1 has grown: skipped its first {count} rows" in ingest(logs, "-o", table)
    assert "skipped 3 inputs" in ingest(logs, "-o", table)
    assert sorted(numbers_in(table)) == [*range(count + 9)]


def test_a_line_of_json_that_was_cut_short_is_added_once_it_is_whole(tmp_path, table):
    log = tmp_path / "log"
    log.touch()
    arguments = (log, "-o", table, "--rejects", "bad.jsonl")
    for piece in ('{"n": 0}\nbad\n{"n": ', "1", '0}\n{"n": 2}\nworse\n{"', 'n": 3} '):
        append(log, piece)
        ingest(*arguments)
    assert numbers_in(table) == [0, 10, 2, 3]
    rejected = [reject["row"] for reject in rejects_in(tmp_path / "bad.jsonl")]
    assert rejected == ["bad", '{"n": ', '{"n": 1', "worse", '{"']
    append(log, '{"n": 4}\n{"n": 5}\n')  # This goes on with a line that was taken.
    assert "replaced the 1 row" in ingest(*arguments)
    ingest(log, "-o", "clean", "--rejects", "clean.jsonl")
    assert numbers_in(table) == numbers_in(tmp_path / "clean")


@pytest.mark.parametrize("gap", ["", " "])
def test_json_without_line_breaks_grows_by_objects(tmp_path, table, gap):
    log, other = tmp_path / "log", tmp_path / "other"
    log.write_text('{"n": 0}' + gap + '{"n": 1}')
    other.write_text('{"n": 9}\n')
    ingest(log, other, "-o", table)
    append(log, gap + '{"n": 2}')
    assert "added 1 row" in ingest(log, other, "-o", table)
    assert sorted(numbers_in(table)) == [0, 1, 2, 9]


def test_a_bare_header_is_not_the_start_of_every_file(tmp_path, table, a):
    assert "added 0 rows" in ingest(write_csv(tmp_path / "none.csv", []), "-o", table)
    assert "grown" not in ingest(a, "-o", table)
    assert numbers_in(table) == [*range(10)]


@pytest.mark.parametrize("form", ["csv", "arrow"])
def test_standard_input_is_known_by_its_run_id(tmp_path, table, form):
    count = 30_000  # More than a pipe holds.
    path = write_csv(tmp_path / "a", range(count))
    if form == "arrow":
        write_table(path, {"n": range(count)}, stream=True)
    data = path.read_bytes()
    ingest("-", "-o", table, "--run-id", "mon/day", stdin=data)
    with started("ingest", "-", "-o", table, "--run-id", "mon/day", stdin=subprocess.PIPE) as again:
        again.stdin.write(data)  # It is read to its end, so its writer does not fail.
        assert b"skipped standard input" in again.communicate(timeout=TIMEOUT_S)[1]
    assert len(numbers_in(table)) == count
    for flags in (["--run-id", "tuesday"], ["--run-id", "tuesday", "--again"], [], []):
        assert f"added {count} rows" in ingest("-", "-o", table, *flags, stdin=data)
    assert numbers_in(table) == [*range(count)] * 5


def test_standard_input_from_the_middle_of_a_file(tmp_path, table):
    (tmp_path / "a").write_text("n\n1\nn\n2\n")
    with (tmp_path / "a").open("rb", buffering=0) as file:
        file.seek(4)
        with started("ingest", "-", "-o", table, stdin=file) as process:
            assert process.wait(TIMEOUT_S) == 0
    assert numbers_in(table) == [2]


# ---- Refusing ----


def test_a_bad_row_publishes_nothing_or_goes_to_the_rejects(tmp_path, table, a):
    bad = write_csv(tmp_path / "bad.csv", range(10, 20), BAD_ROW)
    assert "bad.csv" in ingest(a, bad, "-o", table, status=1)
    assert numbers_in(table) == []
    rejects = tmp_path / "rejects.jsonl"
    rejects.write_text('{"from": "before"}')
    assert f"rejected 1 row, now in {rejects}" in ingest(a, bad, "-o", table, "--rejects", rejects)
    ingest(a, bad, "-o", table, "--rejects", rejects)
    before, now = rejects_in(rejects)
    assert before == {"from": "before"}
    assert {str(bad), 12} <= set(now.values())
    assert numbers_in(table) == [*range(20)]


def test_rejects_that_were_cut_short_are_completed(tmp_path, table):
    bad = write_csv(tmp_path / "bad.csv", range(50), BAD_ROW * 2)
    rejects = tmp_path / "rejects.jsonl"
    ingest(bad, "-o", "other", "--rejects", rejects)
    whole = rejects.read_bytes()
    rejects.write_bytes(whole[:-7])
    ingest(bad, "-o", table, "--rejects", rejects)
    assert rejects.read_bytes() == whole


@pytest.mark.parametrize("maker", ["ingest", "pyarrow"])
def test_columns_that_cannot_be_joined_are_refused(tmp_path, table, maker):
    old = write_table(tmp_path / "old.arrow", {"n": [1], "s": [{"x": 1}]})
    if maker == "ingest":
        ingest(old, "-o", table)
    else:
        table.mkdir()
        shutil.copy(old, table)
    ingest(write_table(tmp_path / "wider.arrow", {"n": [2.5], "v": [b"a"]}), "-o", table)
    for columns in ({"N": [b"a"]}, {"n": [3], "s": [{"x": b"a"}]}, {"n": [3], "v": [1]}):
        said = ingest(write_table(tmp_path / "new.arrow", columns), "-o", table, status=1)
        assert f'new.arrow: column "{[*columns][-1]}" is' in said
    assert sorted(numbers_in(table)) == [1, 2.5]


def test_other_binary_inputs_are_named_for_what_they_are(tmp_path, table):
    cut = write_table(tmp_path / "a.arrow", {"n": range(99)}).read_bytes()[:-20]
    assert "standard input: this Arrow file" in ingest("-", "-o", table, stdin=cut, status=1)
    cut = b"PAR1\x15" + bytes(20)
    assert "standard input: this Parquet file" in ingest("-", "-o", table, stdin=cut, status=1)


def test_a_table_keeps_its_folders(a, b):
    ingest(a, "-o", "days", "--time", "ts")
    shutil.rmtree("days/_headrace/settings")  # As an earlier release leaves it.
    assert "with --time" in ingest(b, "-o", "days", status=1)
    ingest(a, "-o", "flat")
    assert "leave out --time" in ingest(b, "-o", "flat", "--time", "ts", status=1)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("-o t", 2, "give the files"),
        ("a.csv", 2, "-o DIR"),
        ("a.csv -o -", 2, "needs a folder"),
        ("a.csv -o gs://bucket/t", 2, "s3://"),
        ("a.csv -o t --sort n,,ts", 2, "--sort"),
        ("a.csv -o t --again=maybe", 2, "--again"),
        ("a.csv -o t --file-size big", 2, "file-size"),
        ("a.csv -o t --run-id=", 2, "--run-id"),
        ("a.csv -o t --rejects a.csv", 2, "both an input and an output"),
        ("a.csv -o empty --rejects empty/bad.jsonl", 2, "inside the table"),
        ("empty -o empty", 2, "both an input and an output"),
        ("a.csv absent.csv -o t", 1, "cannot open absent.csv"),
        ("empty -o t", 1, "no files"),
        ("*.tsv -o t", 1, "no files"),
        ("a.csv -o a.csv", 1, "a table is a folder"),
        ("a.csv -o .", 1, "holds only Arrow files"),
        ("a.csv -o t --rejects absent/bad.jsonl", 1, "cannot write absent/bad.jsonl"),
    ],
)
def test_wrong_use_makes_nothing(tmp_path, a, arguments, status, words):
    (tmp_path / "empty").mkdir()
    before = a.read_bytes()
    assert words in ingest(*arguments.split(), status=status)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.csv", "empty"]
    assert a.read_bytes() == before


# ---- The ledger as it is stored ----

RUN = "20260301-123000-000042-9f86d081"
STORED_CSV = b"n\n1\n2\n"
STORED_FILE = (
    f"{RUN}.0.6.33eb984c054a02b304f43b114e755a70.1cb2267763e3ea11.0.0.0.2.0.my%20file.csv.input"
)
STORED_RUN_ID = (
    f"{RUN}.1.0.5bb227e5f8586b7ca4bac8d2196271b2.a4bac8d2196271b2.0.0.0.5.0.monday.input"
)
STORED_RECORD = f"""\
headrace commit 1
run {RUN}
input {STORED_FILE}
input {STORED_RUN_ID}
file part-{RUN}-000000-00000000.arrow {RUN}.0
end 751977df6db915b9
"""


def store(table, path, text=""):
    path = table / "_headrace" / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_ledger_of_version_1_is_understood(tmp_path, table):
    store(table, "version/1")
    store(table, "inputs/.DS_Store")
    store(table, "commits/000000000001", STORED_RECORD)
    write_table(table / "_headrace/staged" / f"{RUN}.0", {"n": [1, 2]})
    (tmp_path / "a.csv").write_bytes(STORED_CSV)
    said = ingest("a.csv", "-", "-o", table, "--run-id", "monday", stdin=b"n\n9\n")
    assert "a.csv: already taken in as my file.csv at 2026-03-01 12:30:00 UTC" in said
    assert "standard input: already taken in as run monday" in said
    assert not (table / "_headrace/commits/000000000001").read_text()
    append(tmp_path / "a.csv", "3\n")
    ingest("a.csv", "-o", table)
    assert numbers_in(table) == [1, 2, 3]
    assert not leftovers_in(table)


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("version/3", "", "has version 3"),
        ("version/2.later", "", "has version 2.later"),
        ("inputs/stranger", "", "not a file of the table's ledger"),
        (f"inputs/{STORED_FILE.replace('.6.', '.')}", "", "not a file of the table's ledger"),
        ("commits/000000000001", STORED_RECORD.replace("part", "port"), "damaged"),
    ],
    ids=["newer", "new feature", "stranger", "short entry", "damaged record"],
)
def test_a_ledger_that_is_not_understood_stops_the_ingest(table, a, path, text, words):
    store(table, "version/1")
    stored = store(table, path, text)
    assert words in ingest(a, "-o", table, status=1)
    assert numbers_in(table) == []
    stored.unlink()
    ingest(a, "-o", table)


# ---- query -o ----


def test_a_query_adds_to_a_table(hr, tmp_path, table):
    times = pa.array([86_400 * (n % 2) for n in range(6)], pa.timestamp("s"))
    t = hr.on(t=write_table(tmp_path / "t.arrow", {"n": range(6), "ts": times}))
    flags = {"output": table, "time": "ts", "sort": "n desc", "run_id": "one"}
    assert b"added 6 rows" in t.succeed("SELECT * FROM t", **flags).stderr
    assert b"skipped the query's result" in t.succeed("SELECT * FROM t", **flags).stderr
    assert numbers_in(table) == [4, 2, 0, 5, 3, 1]
    assert "^" in t.error("SELECT oops FROM t", output=table, time="ts")
    assert b'no column "ts"' in t.run("SELECT n FROM t", output=table).stderr
    assert len(numbers_in(table)) == 6


def test_a_plain_folder_needs_a_flag_only_the_first_time(hr, table):
    assert "add --ingest" in hr.error("SELECT 1 AS n", output=f"{table}/")
    assert run("query", "SELECT 1 AS n", "-o", table, "--ingest").returncode == 0
    hr.succeed("SELECT 2 AS n", output=table)
    assert numbers_in(table) == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sort", "n", "SELECT 1 AS n"], "-o DIR"),
        (["--sort", "n", "-o", "a.arrow", "SELECT 1 AS n"], "ORDER BY"),
        (["--ingest", "-o", "t", "--format", "csv", "SELECT 1"], "Arrow"),
        (["--ingest", "-o", "t", "SELECT 1; SELECT 2"], "one result"),
    ],
)
def test_wrong_use_of_a_query(tmp_path, arguments, words):
    done = run("query", *arguments)
    assert done.returncode == 2
    assert words in done.stderr.decode()
    assert not list(tmp_path.iterdir())


# ---- On a terminal ----


@pytest.mark.threaded
def test_progress_shows_and_ctrl_c_stops_a_silent_pipe(table):
    with on_terminal("ingest", "-", "-o", table, stdin=subprocess.PIPE) as (process, screen):
        process.stdin.write(b"n,ts,name\n" + csv_rows(range(10)).encode())
        process.stdin.flush()
        read_screen(screen, until=b" rows")
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_S) == 130
    assert numbers_in(table) == []
    assert not leftovers_in(table)
