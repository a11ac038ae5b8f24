"""Inputs that come again in another form, and inputs in key=value folders."""

import gzip
from datetime import date

import pyarrow as pa
import pytest

from harness import run, write_table
from ingesting import csv_rows, ingest, leftovers_in, numbers_in, rejects_in, write_csv


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


def piped(data, table, *flags, **popen):
    return ingest("-", "-o", table, "--run-id", "monday", *flags, stdin=data, **popen)


# ---- A pipe that was cut short ----


def test_a_retry_leaves_what_a_clean_run_would_wherever_the_pipe_was_cut(hr, tmp_path):
    data = b"n,price\n1,100\nbad,,\n2,-2.5\n3,7\n"
    piped(data, tmp_path / "clean", "--rejects", tmp_path / "clean.jsonl")
    expected = hr.on(t=tmp_path / "clean").table("SELECT * FROM t")
    for size in range(data.index(b"1"), len(data)):
        table, rejects = tmp_path / f"t{size}", tmp_path / f"{size}.jsonl"
        piped(data[:size], table, "--rejects", rejects)
        assert "was cut short" in piped(data, table, "--rejects", rejects)
        assert "skipped" in piped(data, table, "--rejects", rejects)
        assert hr.on(t=table).table("SELECT * FROM t") == expected, size
        assert [reject["row"] for reject in rejects_in(rejects)].count("bad,,") == 1, size
        assert not leftovers_in(table)


def test_a_long_pipe_is_cut_twice(table):
    data = ("n,ts,name\n" + csv_rows(range(60_000))).encode()
    for size in (data.index(b"\n777,") - 1, data.index(b"\n50000,") + 1, len(data)):
        piped(data[:size], table, "--time", "ts")
    assert sorted(numbers_in(table)) == [*range(60_000)]
    assert "skipped" in piped(data[: data.index(b"\n777,") - 1], table, "--time", "ts")


def test_an_arrow_stream_that_was_cut_between_batches(tmp_path, table):
    data = write_table(tmp_path / "a", {"n": range(6)}, stream=True, batch_rows=2).read_bytes()
    source = pa.BufferReader(data)
    pa.ipc.open_stream(source).read_next_batch()
    assert "added 2 rows" in piped(data[: source.tell()], table)
    piped(data, table)
    assert numbers_in(table) == [*range(6)]


@pytest.mark.parametrize("other", [b"n\n1\n3\n", b"n\n7\n2\n3\n", b"n\n1\n", b""])
def test_other_bytes_under_one_run_id_are_refused(table, other):
    piped(b"n\n1\n2\n", table)
    said = piped(other, table, status=1)
    assert 'other bytes than were taken in under the --run-id "monday"' in said
    assert numbers_in(table) == [1, 2]


def test_a_commit_whose_files_are_gone_is_not_replaced(table):
    piped(b"n\n1\n2", table)
    [path] = table.glob("*.arrow")
    path.rename(table / "merged.arrow")
    assert "cannot be replaced" in piped(b"n\n1\n200\n", table, status=1)
    assert numbers_in(table) == [1, 2]


def test_a_torn_row_of_a_growing_file_is_replaced(tmp_path, table):
    log = tmp_path / "log.csv"
    for text in (
        "n\n1\n",
        "n\n1\n2\n3",
        "n\n1\n2\n30",
        "n\n1\n2\n300\n4\n",
        "n\n1\n2\n300\n4\n5\n",
    ):
        log.write_text(text)
        ingest(log, "-o", table)
    assert numbers_in(table) == [1, 2, 300, 4, 5]


# ---- Edited and decompressed forms ----

EDITS = {
    "first row": lambda lines: [lines[0], lines[1].replace("name", "nom"), *lines[2:]],
    "middle row": lambda lines: [*lines[:10], lines[10].replace("name", "nom"), *lines[11:]],
    "last row": lambda lines: [*lines[:-1], lines[-1].replace("name", "nom")],
    "header": lambda lines: [lines[0].replace("name", "title"), *lines[1:]],
    "shortened": lambda lines: lines[:-3],
    "top removed": lambda lines: [lines[0], *lines[3:]],
    "line endings": lambda lines: [line.replace("\n", "\r\n") for line in lines],
}


@pytest.mark.parametrize("count", [20, 9000])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_input_stops(tmp_path, table, edit, count):
    path = write_csv(tmp_path / "a.csv", range(count))
    ingest(path, "-o", table)
    lines = EDITS[edit](path.read_text().splitlines(keepends=True))
    path.write_bytes("".join(lines).encode())
    assert "--again" in ingest(path, "-o", table, status=1)
    assert len(numbers_in(table)) == count
    ingest(path, "-o", table, "--again")
    assert "skipped" in ingest(path, "-o", table)
    assert len(numbers_in(table)) == count + len(lines) - 1


@pytest.mark.parametrize("count", [1, 5, 9000])
@pytest.mark.parametrize("repack", [bytes, lambda data: pa.compress(data, "zstd", asbytes=True)])
def test_a_decompressed_input_stops(tmp_path, table, count, repack):
    data = write_csv(tmp_path / "a.csv", range(count)).read_bytes()
    (tmp_path / "a.gz").write_bytes(gzip.compress(data))
    (tmp_path / "b").write_bytes(repack(data))
    for _ in range(2):  # In one command, and after it.
        said = ingest(tmp_path / "a.gz", tmp_path / "b", "-o", table, status=1)
        assert "decompressed form of a.gz" in said
        assert "--again" in said
    assert numbers_in(table) == [*range(count)]


@pytest.mark.parametrize("edited", [[9, 2, 3], [1, 9, 3], [1, 2, 9], [1, 2]])
def test_a_few_rows_that_were_edited_in_place_stop(tmp_path, table, edited):
    log = tmp_path / "log.csv"
    ingest(write_csv(log, [1, 2, 3]), "-o", table)
    assert "--again" in ingest(write_csv(log, edited), "-o", table, status=1)
    ingest(write_csv(log, [4, 5, 6]), "-o", table)
    assert numbers_in(table) == [*range(1, 7)]


def test_an_edit_within_what_a_log_grew_by_stops(tmp_path, table):
    log = tmp_path / "log.csv"
    ingest(write_csv(log, range(20)), "-o", table)
    ingest(write_csv(log, range(40)), "-o", table)
    assert "--again" in ingest(write_csv(log, [*range(39), 99]), "-o", table, status=1)


@pytest.mark.parametrize("top", ["", "# a comment\n" * 300], ids=["plain", "comments"])
def test_files_that_only_share_some_lines_are_added(tmp_path, table, top):
    kinds = [range(20), range(15, 35), [0, 1, 50], [0, 1, 51], [7] * 30 + [1], [7] * 30 + [2]]
    for numbers, name in zip(kinds, "aaabaa", strict=True):
        (tmp_path / name).write_text(top + "n,ts,name\n" + csv_rows(numbers))
        ingest(tmp_path / name, "-o", table)
    assert numbers_in(table) == [n for numbers in kinds for n in numbers]


# ---- key=value folders ----


@pytest.mark.parametrize("spelling", ["raw", "raw/*/*/*", "each file"])
def test_folders_become_columns(hr, tmp_path, table, spelling):
    files = [
        write_csv(tmp_path / "raw/city=New%20York/code=007/a.csv", [1]),
        write_csv(tmp_path / "raw/city=Oslo/code=7/a.csv", [1]),  # The same bytes.
        write_csv(tmp_path / "raw/city=__HIVE_DEFAULT_PARTITION__/code=8/a.csv", [2]),
        write_table(tmp_path / "raw/city=Rome/on=2026-03-01/a.arrow", {"n": [3]}),
    ]
    paths = files if spelling == "each file" else [tmp_path / spelling]
    ingest(*paths, "-o", table)
    assert "added 0 rows" in ingest(tmp_path / "raw", "-o", table)
    ingest(write_csv(tmp_path / "raw/city=1/code=9/a.csv", [4]).parent, "-o", table)
    found = hr.on(t=table).table('SELECT n, city, code, "on" FROM t ORDER BY n, code').to_pylist()
    assert [tuple(row.values()) for row in found] == [
        (1, "New York", "007", None),
        (1, "Oslo", "7", None),
        (2, None, "8", None),
        (3, "Rome", None, date(2026, 3, 1)),
        (4, "1", "9", None),
    ]


def test_a_file_in_folders_is_one_input_however_it_is_named(tmp_path, table):
    path = write_csv(tmp_path / "raw/year=2026/more/month=3/a.csv", [1])
    (path.parent.parent / "month=latest").symlink_to("month=3")
    ingest(tmp_path / "raw", "-o", table)
    ingest(path, "-o", table)
    ingest("month=3", "-o", table, cwd=path.parent.parent)
    ingest("a.csv", "-o", table, cwd=path.parent)
    assert numbers_in(table) == [1]


def test_folders_are_typed_with_their_files_and_sorted_by(hr, tmp_path, table):
    for month, value in ((2, "1"), (10, "x")):
        folder = tmp_path / f"raw/month={month}/day=01/name=own"
        folder.mkdir(parents=True)
        (folder / "a.csv").write_text(f"ts,v,name\n2026-03-01,{value},own\n")
    ingest(tmp_path / "raw", "-o", table, "--time", "ts", "--sort", "month")
    assert hr.on(t=table).rows("SELECT month, v, name, folder_day::INT FROM t") == [
        (2, "1", "own", 1),
        (10, "x", "own", 1),
    ]


def test_a_folder_beside_a_column_of_its_name_loses_nothing(hr, tmp_path, table):
    texts = {
        "city=Oslo/at=2026-03-01": "n,city,at\n1,Oslo,2026-03-02 00:30\n2,,2026-03-01 09:00\n",
        "city=Rome/at=2026-03-05": "n,at\n3,2026-03-05 10:00\n",
    }
    for folder, text in texts.items():
        (tmp_path / "raw" / folder).mkdir(parents=True)
        (tmp_path / "raw" / folder / "a.csv").write_text(text)
    write_table(tmp_path / "raw/city=Ulm/a.arrow", {"n": [4], "city": [None]})
    ingest(tmp_path / "raw", "-o", table)
    assert hr.on(t=table).rows('SELECT city, day("at"), day(folder_at) FROM t ORDER BY n') == [
        ("Oslo", 2, 1),
        ("Oslo", 1, 1),
        ("Rome", 5, 5),
        ("Ulm", None, None),
    ]
    write_table(tmp_path / "raw/city=Bern/a.arrow", {"n": [5, 6], "city": ["Bern", "Basel"]})
    done = run("ingest", tmp_path / "raw", "-o", table)
    assert done.returncode == 1
    assert b"city=Bern, but has rows with another value" in done.stderr
    assert numbers_in(table) == [1, 2, 3, 4]
