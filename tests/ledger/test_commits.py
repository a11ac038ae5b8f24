"""A query sees all of a commit or none, and keeps the files that it began with."""

import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

from harness import BINARY, ROOT, SANITIZER_ENVIRONMENT, TIMEOUT_S, run, write_table
from ingesting import DAYS, csv_rows, ingest, leftovers_in, numbers_in, write_csv
from object_store import Fault, bucket, minio, proxy  # noqa: F401
from remote_support import ROWS, arrow_bytes, is_data, numbers, site  # noqa: F401
from tests.ingest.test_ingest import RUN, STORED_RECORD, store
from tests.ingest.test_ingest_crashes import KILLED, SWEEP, Command, tmp_path  # noqa: F401
from tests.ingest.test_ingest_uploads import (
    assert_holds,
    changes,
    count_changes,
    numbers_under,
    signalled,
)

# ruff: noqa: F811

REPLACE = BINARY.with_name("replace_files")
RELEASED = ROOT / "tests/released/a91249b"
NOBODY = 65534
WHOLE = ("n,ts,name\n" + csv_rows(range(10))).encode()
CUT = WHOLE[: WHOLE.index(b"\n4,") - 2]
PIPE = ("-", "--time", "ts", "--run-id", "a")


def seen(t, **flags):
    return sorted(n for (n,) in t.rows("SELECT n FROM t", **flags))


def replace(table, *paths, status=0, **popen):
    done = run(table, *paths, binary=REPLACE, **popen)
    assert done.returncode == status, done.stderr
    return done.stderr.decode()


def data_paths(table):
    return [path.relative_to(table) for path in sorted(table.rglob("*.arrow"))]


# ---- On a disk ----


@pytest.mark.parametrize("retires", [False, True])
def test_a_killed_commit_shows_whole_or_not_at_all(hr, tmp_path, retires):
    table = tmp_path / "table"
    ingest(write_csv(tmp_path / "old.csv", [20, 21]), "-o", table, "--time", "ts")
    if retires:
        ingest(*PIPE, "-o", table, stdin=CUT)
    before, after = seen(hr.on(t=table)), [*range(10), 20, 21]
    command = Command(tmp_path, PIPE, WHOLE)
    (tmp_path / "latest").symlink_to(table / f"day={DAYS[1]}")
    states = []
    for nth in command.points():
        assert command.interrupted("kill", nth).returncode == KILLED
        paths = (table, table / "*/*.arrow", tmp_path / "t*e", table / f"day={DAYS[0]}")
        statements = [
            f"SELECT n FROM '{path}' ORDER BY n" for path in (*paths, tmp_path / "latest")
        ]
        whole, glob, above, even, odd = (found["n"].to_pylist() for found in hr.many(statements))
        assert whole in (before, after), nth
        assert whole == glob == above == sorted(even + odd), nth
        states.append(whole == after)
        command.run()
        command.assert_holds(after, nth)
    assert states == sorted(states)
    assert set(states) == {False, True}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_reader_needs_no_write_access(tmp_path):
    ingest(write_csv(tmp_path / "old.csv", [20]), "-o", tmp_path / "table", "--time", "ts")
    command = Command(tmp_path, PIPE, WHOLE)
    second_file = command.calls().index("rename") + 4
    command.reset()
    command.interrupted("kill", second_file)
    assert len(numbers_in(command.table)) == 6
    tmp_path.chmod(0o755)
    program = shutil.copy(BINARY, tmp_path)
    if subprocess.run([shutil.which("test"), "-x", program], user=NOBODY, check=False).returncode:
        pytest.skip("another user cannot run a program there")
    done = run("query", f"SELECT n FROM '{command.table}'", binary=program, user=NOBODY)
    assert done.stdout.split() == [b"n", b"20"], done.stderr


def test_queries_beside_commits_see_only_committed_states(hr, tmp_path):
    """Each commit has a row in each of 30 days. Every other one replaces the pipe's rows."""
    table, failures = tmp_path / "table", []

    def rows(first, count):
        lines = (
            f"{n},2026-03-{day:02}\n" for n in range(first, first + count) for day in range(1, 31)
        )
        return ("n,ts\n" + "".join(lines)).encode()

    def write():
        try:
            for n in range(2, 14):
                ingest(*PIPE, "-o", table, stdin=rows(0, n))
                ingest("-", "--time", "ts", "-o", table, stdin=rows(100 + n, 1))
        except AssertionError as failure:
            failures.append(failure)

    ingest(*PIPE, "-o", table, stdin=rows(0, 1))
    writer = threading.Thread(target=write)
    writer.start()
    sql = "SELECT DISTINCT c FROM (SELECT count(*) AS c FROM t GROUP BY n)"
    answers = []
    while writer.is_alive():
        answers += hr.on(t=table).many([sql] * 20, threads=1)
    assert not failures
    assert all(answer == pa.table({"c": [30]}) for answer in answers), set(map(str, answers))


def run_around(statement, pipe, change):
    """The numbers that a statement gives, if `change` falls where it is bound to the pipe."""
    os.mkfifo(pipe)
    command = [BINARY, "query", statement, "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=SANITIZER_ENVIRONMENT) as query:
        with pipe.open("wb") as writer:
            change()
            writer.write(arrow_bytes(numbers(0, 1)))
        return sorted(map(int, query.communicate(timeout=TIMEOUT_S)[0].split()[1:]))


@pytest.mark.parametrize(("retires", "expected"), [(False, [0, 0, 0, 1]), (True, [0, 1, 4, 4])])
def test_all_paths_into_a_table_show_one_commit(hr, tmp_path, retires, expected):
    table, pipe = tmp_path / "table", tmp_path / "pipe"
    ingest(write_csv(tmp_path / "a.csv", [0, 1]), "-o", table, "--time", "ts")

    def change():
        ingest(write_csv(tmp_path / "b.csv", [2, 4]), "-o", table)
        if retires:
            hr.rows(f"DELETE FROM '{table}' WHERE n IN (0, 2)")

    paths = (table, pipe, table / f"day={DAYS[0]}")
    statement = " UNION ALL ".join(f"SELECT n FROM '{path}'" for path in paths)
    assert run_around(statement, pipe, change) == expected


def test_a_deletion_and_its_subquery_see_one_commit(hr, tmp_path):
    table, pipe = tmp_path / "table", tmp_path / "pipe"
    ingest(write_csv(tmp_path / "a.csv", [0, 1, 2]), "-o", table, "--time", "ts")
    later = write_csv(tmp_path / "b.csv", [3])
    statement = f"""DELETE FROM '{table}'
        WHERE n > (SELECT max(n) FROM '{pipe}') AND n < (SELECT max(n) FROM '{table}')"""
    assert run_around(statement, pipe, lambda: ingest(later, "-o", table)) == [1]
    assert seen(hr.on(t=table)) == [0, 2, 3]


@pytest.mark.parametrize("io", ["auto", "mmap"])
def test_a_running_query_keeps_its_files(hr, tmp_path, io):
    table, count, size = tmp_path / "table", 60, 20_000
    for index in range(count):
        write_table(table / f"k=a b/{index}.arrow", numbers(index * size, size))
    ingest(write_table(tmp_path / "first.arrow", numbers(count * size, 1)), "-o", table)
    merged = write_table(tmp_path / "merged.arrow", numbers(-1, 1))
    limited = ["sh", "-c", 'ulimit -n 40; exec "$@"', "sh", BINARY]  # So files are opened again.
    flags = {"memory": "32M", "threads": 1, "io": io, "format": "arrow"}
    command = [*limited, *hr.on(t=table).arguments(**flags), "SELECT n FROM t"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=SANITIZER_ENVIRONMENT) as query:
        stream = pa.ipc.open_stream(query.stdout)
        first = stream.read_next_batch()
        replace(table, *data_paths(table), "--", "k=c", merged)
        ingest(tmp_path / "first.arrow", "-o", table)  # It would delete what no query needs.
        assert len(list(table.rglob(".*.retired"))) == count + 1
        assert seen(hr.on(t=table)) == [-1]
        assert pyarrow.dataset.dataset(table, format="ipc").count_rows() == 1
        assert pl.scan_ipc(f"{table}/**/*.arrow").collect().height == 1
        found = [*first["n"].to_pylist(), *stream.read_all()["n"].to_pylist()]
        assert sorted(found) == [*range(count * size + 1)]
        assert query.wait(TIMEOUT_S) == 0
    assert "skipped" in ingest(tmp_path / "first.arrow", "-o", table)
    assert leftovers_in(table) == ["_headrace/marks/by/replace_files"]
    assert not list((table / "_headrace/retired").iterdir())


def test_a_file_is_retired_only_once(hr, tmp_path):
    table = tmp_path / "table"
    ingest(write_csv(tmp_path / "a.csv", range(4)), "-o", table, "--time", "ts")
    even, _ = data_paths(table)
    replace(table, even)
    merged = write_table(tmp_path / "merged.arrow", {"n": [0, 2]})
    assert "replaced or deleted meanwhile" in replace(
        table, even, "--", even.parent, merged, status=1
    )
    assert seen(hr.on(t=table)) == sorted(numbers_in(table)) == [1, 3]


def test_a_replacement_is_overtaken_at_every_point(hr, tmp_path):
    """While it stands still, a query runs, and another ingest replaces the same rows."""
    log = tmp_path / "log.csv"
    log.write_bytes(CUT)
    ingest(log, "-o", tmp_path / "table", "--time", "ts")
    log.write_bytes(WHOLE)
    command = Command(tmp_path, (log, "--time", "ts"))
    for nth in command.points():
        with command.paused(nth):
            assert seen(hr.on(t=command.table)) in ([*range(4)], [*range(10)]), nth
            command.run()
        command.run()
        command.assert_holds(range(10), nth)


def test_every_allocation_of_a_replacement_fails(tmp_path):
    inputs = (tmp_path / "k=1/cut.csv", tmp_path / "k=1/whole.csv")
    inputs[0].parent.mkdir()
    inputs[0].write_bytes(CUT)
    inputs[1].write_bytes(WHOLE)
    done = run("once", tmp_path / "tables", *inputs, binary=SWEEP)
    assert done.returncode == 0, done.stderr
    for table in (tmp_path / "tables").iterdir():
        assert numbers_in(table) == [*range(10)], table


def test_a_commit_whose_staged_file_is_gone_is_given_up(tmp_path):
    command = Command(tmp_path, (write_csv(tmp_path / "a.csv", range(10)), "--time", "ts"))
    second_file = command.calls().index("rename") + 4
    command.reset()
    command.interrupted("kill", second_file)
    shutil.rmtree(command.table / "_headrace/staged")
    assert "gave up" in command.run()
    command.assert_holds(range(10), second_file)


def test_the_log_is_not_listed_and_keeps_few_verdicts(hr, tmp_path):
    table = tmp_path / "table"
    paths = [write_table(tmp_path / f"{n:03}.arrow", {"n": [n]}) for n in range(140)]
    ingest(*paths, "-o", table)
    assert len(list((table / "_headrace/verdicts").iterdir())) < 100
    (table / "_headrace/commits/999999999999").touch()  # A listing would take it for the last.
    assert "skipped 140" in ingest(*paths, write_csv(tmp_path / "a.csv", [140]), "-o", table)
    assert (table / "_headrace/commits/000000000141").exists()
    assert seen(hr.on(t=table)) == [*range(141)]


# ---- What an earlier release wrote ----


def test_a_released_table_opens_and_takes_more(hr, tmp_path):
    table = Path(shutil.copytree(RELEASED / "table", tmp_path / "table"))
    sql = 'SELECT count(*), sum("user")::INT, sum(props.ms)::INT, count(city) FROM t'
    assert hr.on(t=table).rows(sql) == [(900, 16502, 179700, 300)]
    old = (RELEASED / "day1.jsonl", RELEASED / "day2.csv")
    (tmp_path / "new.csv").write_text("ts,user\n2026-03-04T00:00:00Z,5\n")
    assert "skipped 2 inputs" in ingest(*old, tmp_path / "new.csv", "-o", table, "--time", "ts")
    assert "skipped 3 inputs" in ingest(*old, tmp_path / "new.csv", "-o", table, "--time", "ts")
    assert hr.on(t=table).rows(sql) == [(901, 16507, 179700, 300)]
    replace(table, data_paths(table)[0])
    assert hr.on(t=table).rows("SELECT min(day)::TEXT FROM t") == [("2026-03-02",)]


def test_a_commit_of_version_1_that_was_interrupted_does_not_show(hr, tmp_path):
    table = tmp_path / "table"
    store(table, "version/1")
    store(table, "commits/000000000001", STORED_RECORD)
    write_table(table / f"part-{RUN}-000000-00000000.arrow", {"n": [1, 2]})
    write_table(table / "other.arrow", {"n": [7]})
    assert seen(hr.on(t=table)) == [7]
    ingest(write_csv(tmp_path / "a.csv", [3]), "-o", table)
    assert seen(hr.on(t=table)) == [1, 2, 3, 7]
    store(table, "version/2.later")
    assert seen(hr.on(t=table)) == [1, 2, 3, 7]
    store(table, "version/3")
    assert "has version 3" in hr.on(t=table).error("SELECT n FROM t")


# ---- In object storage ----


def test_a_killed_upload_shows_whole_or_not_at_all(tmp_path, bucket, proxy, site):
    log = tmp_path / "log.csv"

    def start(prefix):
        log.write_bytes(CUT)
        ingest(log, "--time", "ts", "-o", bucket.url(prefix), env=bucket.environment)
        log.write_bytes(WHOLE)
        return log, "--time", "ts", "-o", bucket.url(prefix)

    states = []
    count_changes(proxy, *start("whole"))
    keys = [request.key for request in proxy.requests if changes(request)]
    claim = next(nth for nth, key in enumerate(keys) if "/commits/" in key)
    for nth in range(claim, len(keys)):
        arguments = start(f"t{nth}")
        signalled(proxy, arguments, signal.SIGKILL, when=changes, skip=nth)
        proxy.reset()
        whole = seen(site.on(f"t{nth}"))
        assert whole in ([*range(4)], [*range(10)]), nth
        states.append(len(whole))
        assert seen(site.on(f"t{nth}/day={DAYS[0]}/*.arrow")) in ([0, 2], [*range(0, 10, 2)]), nth
        assert all(request.method in ("GET", "HEAD") for request in proxy.requests)
        ingest(*arguments, env=bucket.environment)
        assert numbers_under(bucket, f"t{nth}") == [*range(10)], nth
    assert set(states) == {4, 10}


@pytest.mark.parametrize("retires", [False, True])
def test_a_commit_during_a_listing(tmp_path, bucket, proxy, site, retires):
    def commit():
        flags = PIPE if retires else PIPE[:3]
        ingest(*flags, "-o", bucket.url("t"), env=bucket.environment, stdin=WHOLE)

    ingest(*PIPE, "-o", bucket.url("t"), env=bucket.environment, stdin=CUT)
    proxy.inject(Fault(before=commit), when=lambda r: r.query.endswith("prefix=t%2F"), skip=1)
    assert seen(site.on()) == [*range(10 if retires else 4)]


def test_a_running_query_keeps_its_objects(tmp_path, bucket, proxy, site):
    bucket.put("t/a b+.arrow", arrow_bytes(numbers(0)))
    replace(bucket.url("t"), env=bucket.environment)
    merged = write_table(tmp_path / "merged.arrow", numbers(-1, 1))

    def retire():
        replace(bucket.url("t"), "a b+.arrow", "--", "", merged, env=bucket.environment)

    proxy.inject(Fault(before=retire), when=is_data)
    assert site.on().rows("SELECT max(n) FROM t") == [(ROWS - 1,)]
    assert numbers_under(bucket, "t") == seen(site.on()) == [-1]


def test_retired_objects_are_deleted_after_a_day(tmp_path, bucket):
    for data in (CUT, WHOLE, WHOLE):
        ingest(*PIPE, "-o", bucket.url("t"), env=bucket.environment, stdin=data)
    notes = bucket.keys("t/_headrace/retired/")
    assert len(notes) == sum("/.part-" in key for key in bucket.keys("t/")) == 2
    for note in notes:
        seconds = note.split("/")[3].partition(".")[2]
        bucket.delete(note)
        bucket.put(note.replace(seconds, str(int(seconds) - 25 * 3600)), b"")
    ingest(*PIPE, "-o", bucket.url("t"), env=bucket.environment, stdin=WHOLE)
    assert_holds(bucket, "t", range(10))


def test_a_commit_whose_uploads_expired_is_given_up(tmp_path, bucket, proxy, site):
    arguments = (write_csv(tmp_path / "a.csv", range(10)), "--time", "ts", "-o", bucket.url("old"))
    completion = {"method": "POST", "when": lambda request: "uploadId" in request.query}
    proxy.inject(Fault(status=403), **completion, skip=1, times=None)
    assert "are committed" in ingest(*arguments, env=proxy.environment, status=1)
    for upload in ElementTree.fromstring(bucket.call("GET", uploads="")).iterfind("{*}Upload"):
        if upload.findtext("{*}Key").startswith("old/"):
            bucket.call(
                "DELETE", upload.findtext("{*}Key"), uploadId=upload.findtext("{*}UploadId")
            )
    other = write_csv(tmp_path / "b.csv", [20])
    assert "gave up" in ingest(other, *arguments[1:], env=bucket.environment)
    assert_holds(bucket, "old", [20])
    ingest(*arguments, env=bucket.environment)
    assert seen(site.on("old")) == [*range(10), 20]


def test_a_store_that_ignores_if_none_match_is_refused(tmp_path, bucket, proxy):
    proxy.inject(Fault(status=200), when=lambda r: "if-none-match" in r.headers, times=None)
    path = write_csv(tmp_path / "a.csv", [1])
    said = ingest(path, "-o", bucket.url("t"), env=proxy.environment, status=1)
    assert "ignores If-None-Match" in said
    assert_holds(bucket, "t", [])


def test_a_listing_does_not_page_through_the_ledger(tmp_path, bucket, proxy, site):
    ingest(write_csv(tmp_path / "a.csv", [1]), "-o", bucket.url("t"), env=bucket.environment)
    for number in range(1001):
        bucket.put(f"t/_headrace/marks/{number}", b"")
    assert seen(site.on()) == [1]
    assert any("start-after" in request.query for request in proxy.requests)
    assert not any("continuation-token" in request.query for request in proxy.requests)
