"""`headrace ingest -o s3://...` against a real MinIO."""

import json
import os
import random
import signal
import subprocess
from xml.etree import ElementTree

import pyarrow as pa
import pytest

from harness import (
    BINARY,
    SANITIZER_ENVIRONMENT,
    TIMEOUT_S,
    assert_agrees,
    open_duckdb,
    write_table,
)
from ingesting import ingest, leftovers, numbers_of, write_csv
from object_store import Fault, bucket, minio, proxy  # noqa: F401

# ruff: noqa: F811


def uploads_under_way(bucket, prefix):
    listing = ElementTree.fromstring(bucket.call("GET", uploads=""))
    keys = [key.text for key in listing.iterfind("{*}Upload/{*}Key")]
    return [key for key in keys if key.startswith(f"{prefix}/")]


def numbers_under(bucket, prefix):
    keys = [key for key in bucket.keys(f"{prefix}/") if key.endswith(".arrow")]
    return sorted(numbers_of(bucket.get(key) for key in keys))


def assert_holds(bucket, prefix, expected):
    assert numbers_under(bucket, prefix) == sorted(expected), prefix
    sizes = bucket.keys(f"{prefix}/")
    assert not leftovers({key.removeprefix(f"{prefix}/"): size for key, size in sizes.items()})


def changes(request):
    return request.method != "GET"


def count_changes(proxy, *arguments):
    proxy.reset()
    ingest(*arguments, env=proxy.environment)
    return sum(map(changes, proxy.requests))


def signalled(proxy, arguments, number, *, verb="ingest", **where):
    """The status of an ingest that gets a signal as a request arrives, which MinIO then serves."""
    proxy.reset()
    running = []

    def strike():
        running[0].send_signal(number)
        if number == signal.SIGKILL:
            running[0].wait(TIMEOUT_S)

    proxy.inject(Fault(before=strike), **where)
    command = [str(word) for word in (BINARY, verb, *arguments)]
    environment = {**os.environ, **SANITIZER_ENVIRONMENT, **proxy.environment}
    with proxy.lock:  # No request is let in before the process is known.
        running.append(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
    return running[0].wait(TIMEOUT_S)


@pytest.mark.threaded
def test_raw_events_go_through_the_store_to_a_query(hr, tmp_path, bucket, proxy):
    chance = random.Random(7)
    raw = tmp_path / "events.jsonl"
    with raw.open("w") as file:
        for n in range(20_000):
            event = {
                "ts": f"2026-03-0{1 + n % 3}T{n % 24:02}:{chance.randrange(60):02}:00Z",
                "user_id": chance.randrange(500),
                "cdn": chance.choice(["a", "b", "c", None]),
                "seconds": chance.randrange(10_000) / 100,
                "device": {"os": chance.choice(["ios", "tv"]), "version": n % 7},
            }
            print(json.dumps(event), file=file)
    url = bucket.url("raw events")
    arguments = (raw, "-o", url, "--time", "ts", "--sort", "user_id")
    assert "added 20000 rows" in ingest(*arguments, env=proxy.environment)
    assert "skipped" in ingest(*arguments, env=proxy.environment)

    duck = open_duckdb()
    duck.execute(f"CREATE TABLE t AS SELECT *, ts::DATE AS day FROM read_json('{raw}')")
    t = hr.started_with(env=proxy.environment).on(t=url).using(disk_cache=tmp_path / "cache")
    statements = [
        "SELECT day, cdn, count(*), sum(seconds), count(DISTINCT user_id) FROM t GROUP BY 1, 2",
        "SELECT epoch(ts), device FROM t WHERE user_id = 7 AND day = DATE '2026-03-02'",
    ]
    proxy.reset()
    assert_agrees(t, duck, statements)
    assert proxy.reads()
    proxy.reset()
    assert_agrees(t, duck, statements)
    assert t.stats(statements[0])[0]["downloaded_bytes"] == 0
    assert all("/_headrace/commits/" in request.key for request in proxy.reads())


def test_killed_at_every_change(tmp_path, bucket, proxy):
    arguments = (write_csv(tmp_path / "a.csv", range(10)), "--time", "ts", "-o")
    for nth in range(count_changes(proxy, *arguments, bucket.url("whole"))):
        prefix = f"killed{nth}"  # MinIO lists the uploads of all buckets together.
        url = bucket.url(prefix)
        status = signalled(proxy, (*arguments, url), signal.SIGKILL, when=changes, skip=nth)
        assert status == -signal.SIGKILL
        last = proxy.requests[-1]
        seen = numbers_under(bucket, prefix)
        assert len(seen) == len(set(seen))
        ingest(*arguments, url, env=bucket.environment)
        assert_holds(bucket, prefix, range(10))
        # Only an upload whose id never reached the process stays. It holds no bytes.
        assert len(uploads_under_way(bucket, prefix)) <= last.query.startswith("uploads"), nth


def test_overtaken_at_every_change(tmp_path, bucket, proxy):
    shared, ours, theirs = (write_csv(tmp_path / f"{n}.csv", [n]) for n in range(3))
    for nth in range(count_changes(proxy, shared, ours, "-o", bucket.url("whole"))):
        url = bucket.url(f"t{nth}")
        proxy.reset()

        def overtake(url=url):
            ingest(shared, theirs, "-o", url, env=bucket.environment)

        proxy.inject(Fault(before=overtake), when=changes, skip=nth)
        ingest(shared, ours, "-o", url, env=proxy.environment)
        assert_holds(bucket, f"t{nth}", range(3))
        assert not uploads_under_way(bucket, f"t{nth}")


def test_again_is_killed_after_its_commit(tmp_path, bucket, proxy):
    arguments = (write_csv(tmp_path / "a.csv", [1]), "-o", bucket.url("t"), "--again")
    ingest(*arguments, env=bucket.environment)
    signalled(proxy, arguments, signal.SIGKILL, method="PUT", when=lambda r: "/known/" in r.key)
    assert "before it was interrupted" in ingest(*arguments, env=bucket.environment)
    assert_holds(bucket, "t", [1, 1])


def test_ctrl_c_aborts_the_uploads(tmp_path, bucket, proxy):
    arguments = (write_csv(tmp_path / "a.csv", range(10)), "--time", "ts", "-o", bucket.url("t"))
    part = {"method": "PUT", "when": lambda request: "partNumber" in request.query}
    assert signalled(proxy, arguments, signal.SIGINT, **part) == 130
    assert_holds(bucket, "t", [])
    assert not uploads_under_way(bucket, "t")


def test_every_reply_to_a_change_is_lost_once(tmp_path, bucket, proxy):
    seen = set()

    def is_first(request):
        mark = (request.method, request.key, request.query)
        is_new = changes(request) and mark not in seen and "uploads" not in request.query
        seen.add(mark)
        return is_new

    proxy.inject(Fault(lose_reply=True), when=is_first, times=None)
    data = write_csv(tmp_path / "a.csv", range(10)).read_bytes()
    assert "added 10 rows" in ingest("-", "-o", bucket.url("t"), env=proxy.environment, stdin=data)
    assert_holds(bucket, "t", range(10))


def test_a_commit_that_went_unheard_is_settled_by_another(tmp_path, bucket, proxy):
    def overtake():
        ingest(write_csv(tmp_path / "b.csv", [2]), "-o", bucket.url("t"), env=bucket.environment)

    def is_commit(request):
        return "/commits/" in request.key

    proxy.inject(Fault(lose_reply=True), method="PUT", when=is_commit)
    proxy.inject(Fault(before=overtake), when=is_commit)
    data = write_csv(tmp_path / "a.csv", [1]).read_bytes()
    assert "added 1 row" in ingest("-", "-o", bucket.url("t"), env=proxy.environment, stdin=data)
    assert_holds(bucket, "t", [1, 2])


def test_a_refused_upload_publishes_nothing(tmp_path, bucket, proxy):
    arguments = (write_csv(tmp_path / "a.csv", range(10)), "--time", "ts", "-o", bucket.url("t"))
    proxy.inject(Fault(status=403), when=lambda request: "partNumber" in request.query, skip=1)
    assert bucket.url("t") in ingest(*arguments, env=proxy.environment, status=1)
    assert_holds(bucket, "t", [])
    assert not uploads_under_way(bucket, "t")


def test_a_run_that_is_a_week_old_is_cleared(tmp_path, bucket):
    bucket.put("_headrace/staged/20200101-000000-000000-00000000.open.0123456789abcdef", b"")
    ingest(write_csv(tmp_path / "a.csv", [1]), "-o", bucket.url(), env=bucket.environment)
    assert not leftovers(bucket.keys())


@pytest.mark.parametrize("maker", ["ingest", "file", "stream"])
def test_columns_that_cannot_be_joined_are_refused(hr, tmp_path, bucket, maker):
    old = write_table(tmp_path / "old.arrow", pa.table({"n": [1]}), stream=maker == "stream")
    if maker == "ingest":
        ingest(old, "-o", bucket.url("t"), env=bucket.environment)
    else:
        bucket.put("t/old", old.read_bytes())
    query = hr.started_with(env=bucket.environment).using(output=bucket.url("t"))
    before = bucket.keys()
    assert 'column "n" is binary, but int64' in query.error("SELECT 'a'::BLOB AS n")
    assert {key for key, size in bucket.keys().items() if size} <= set(before)
    assert b"added 1 row" in query.succeed("SELECT 2.5 AS n").stderr


def test_a_file_of_several_parts(hr, tmp_path, bucket, proxy):
    count = 5_000_000
    source = write_table(tmp_path / "a.arrow", {"n": pa.arange(0, count)})
    ingest(source, "-o", bucket.url("t"), "--memory", "64M", env=proxy.environment)
    assert sum("partNumber" in request.query for request in proxy.requests) > 1
    t = hr.started_with(env=bucket.environment).on(t=bucket.url("t"))
    answer = t.rows("SELECT count(*), sum(n) FROM t", disk_cache=tmp_path / "cache")
    assert answer == [(count, count * (count - 1) // 2)]
