"""POST /tables/NAME/rows, and the compaction behind it."""

import gzip
import http.client
import json
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pyarrow as pa
import pytest

from harness import run
from ingesting import DAYS, compact, ingest, leftovers_in, numbers_in, write_csv
from object_store import bucket, minio  # noqa: F401
from remote_support import arrow_bytes
from serving import eventually, read_answer, serve
from tests.ingest.test_ingest_crashes import tmp_path  # noqa: F401
from tests.ingest.test_ingest_uploads import numbers_under

# ruff: noqa: F811


def lines(numbers, **more):
    events = ({"n": n, "ts": f"{DAYS[n % 2]}T12:00:00Z", **more} for n in numbers)
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def arrow(numbers, **how):
    times = pa.array([0] * len(numbers), pa.timestamp("us", "UTC"))
    return arrow_bytes({"n": numbers, "ts": times}, **how)


def post(server, body, table="t", key=None, **headers):
    headers |= {"Idempotency-Key": key} if key is not None else {}
    return server.request("POST", f"/tables/{table}/rows", body, **headers)


def seen(server):
    return [row["n"] for row in server.query("SELECT n FROM t ORDER BY n").json()]


def writable(table, *flags, **how):
    return serve("--writable", "t", "--time", "ts", *flags, tables={"t": table}, **how)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


def test_each_format_is_visible_once_it_is_answered(table):
    plain = [
        (lambda n: lines([n]), "application/x-ndjson; charset=utf-8"),
        (lambda n: lines([n]).strip(), "application/x-www-form-urlencoded"),
        (lambda n: f"n,ts\n{n},{DAYS[0]}\n".encode(), "text/csv"),
        (lambda n: arrow([n], stream=True), "application/vnd.apache.arrow.stream"),
        (lambda n: arrow([n]), "application/vnd.apache.arrow.file"),
    ]
    with writable(table) as server:
        for n in range(2 * len(plain)):
            make, kind = plain[n // 2]
            headers = {"Content-Type": kind} | ({"Content-Encoding": "gzip"} if n % 2 else {})
            answer = post(server, gzip.compress(make(n)) if n % 2 else make(n), **headers)
            assert answer.json() == {"rows": 1, "replayed": False}, kind
            assert seen(server) == [*range(n + 1)]
        assert post(server, b"").json()["rows"] == 0
        assert server.metrics()["headrace_posted_rows_total"] == 10
    assert not leftovers_in(table)


def test_a_key_makes_a_retry_safe_for_as_long_as_the_table_lasts(table):
    with writable(table) as server, ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda _: post(server, lines([1, 2]), key="a").json(), range(6))
        assert sorted((a["rows"], a["replayed"]) for a in answers) == [(2, False), *[(2, True)] * 5]
        for _ in range(2):
            post(server, lines([3]))
        assert server.query("DELETE FROM t WHERE n = 2").json() == [{"count": 1}]
    compact(table)
    with writable(table) as server:
        assert post(server, lines([1, 2]), key="a").json()["replayed"]
        for other in (lines([1, 2, 4]), lines([1]), b""):
            answer = post(server, other, key="a")
            assert answer.refusal() == (400, "invalid_argument")
            assert "other rows" in answer.json()["error"]
        assert seen(server) == [1, 3, 3]


@pytest.mark.threaded
def test_a_bad_request_fails_alone_and_names_its_line(table):
    json_lines = {"Content-Type": "application/json"}
    bad = [
        (lines([-1, -2]) + b'{"n":\n' + lines([-3]), json_lines, "the request, line 3:"),
        (b"n,ts\n-1,2026-03-01\n", json_lines, "the request, line 1:"),
        (lines([-1]) + b'{"n":-2,"ts":"soon"}', {}, "the request, line 2:"),
        (b"n,ts\n-1,2026-03-01\n-2,2026-03-01,x\n", {}, "the request, line 3:"),
        (b'{"n":-1}', {}, '"ts"'),
        (gzip.compress(lines(range(-900, 0)))[:-30], {}, "the request"),
        (arrow([-1])[:-20], {}, "the request"),
        (arrow([-1, -2], stream=True)[:-20], {}, "the request"),
    ]
    with writable(table) as server, ThreadPoolExecutor(12) as pool:
        good, refused = [], []
        for n, (body, headers, _) in enumerate(bad):
            good.append(pool.submit(post, server, lines([2 * n]), **headers))
            refused.append(pool.submit(post, server, body, key=str(n), **headers))
            good.append(pool.submit(post, server, arrow([2 * n + 1])))
        assert {answer.result().status for answer in good} == {200}
        for answer, (_, _, message) in zip(refused, bad, strict=True):
            assert answer.result().status == 400, answer.result().body
            assert message in answer.result().json()["error"]
            assert "--rejects" not in answer.result().json()["error"]
        assert seen(server) == [*range(2 * len(bad))]
        assert post(server, lines([99]), key="0").status == 200  # A refusal spends no key.


def test_company_changes_neither_values_nor_types(hr, tmp_path, table):
    first = {
        "n": pa.array([0], pa.int32()),
        "ts": pa.array([0], pa.timestamp("us", "UTC")),
        "half": pa.array([1.5], pa.float32()),
        "map": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "pair": pa.array([[1, 2]], pa.list_(pa.int64(), 2)),
        "p": [{"a": 1, "A": 2, "tags": ["x"], "none": None}],
        "v": [1],
    }
    extras = [{}, {"p": {"a": 3}}, {"p": {"A": 4, "new": [1]}}, {"v": "word"}, {"late": {"x": 1}}]
    bodies = [lines([n], **extras[n % len(extras)]) for n in range(1, 41)]
    for folder, clients in ((table, 8), (tmp_path / "alone", 1)):
        with writable(folder) as server, ThreadPoolExecutor(clients) as pool:
            assert post(server, arrow_bytes(first)).status == 200
            assert {answer.status for answer in pool.map(post, [server] * 40, bodies)} == {200}
    together, alone = hr.many([f"FROM '{t}' ORDER BY n" for t in (table, tmp_path / "alone")])
    assert together.to_pylist() == alone.to_pylist()
    assert together.schema.types[:5] == alone.schema.types[:5]


def test_a_column_widens_only_if_it_keeps_its_values(table):
    with writable(table) as server:
        assert post(server, lines([1], small=1, large=2**53 + 1)).status == 200
        assert post(server, lines([2], small=0.5)).status == 200
        assert "unreadable" in post(server, lines([3], large=0.5)).json()["error"]
        assert server.query("SELECT sum(small) AS s FROM t").json() == [{"s": 1.5}]


def test_only_writable_tables_change(tmp_path, table):
    other = tmp_path / "other"
    ingest(write_csv(tmp_path / "a.csv", [1]), "-o", other)
    with writable(table, "-t", f"other={other}", "--max-post-bytes", 1000) as server:
        for name in ("other", "nope", "..", "%2E%2E%2Fother"):
            assert post(server, lines([2]), name).status in (403, 404), name
        for target in ("other", f"'{other}'"):
            assert server.query(f"DELETE FROM {target}").status in (400, 403)
        assert server.get("/tables/t/rows").refusal() == (405, "method_not_allowed")
        assert post(server, lines(range(100))).refusal() == (413, "too_large")
        assert post(server, iter([lines(range(20))] * 5)).refusal() == (413, "too_large")
        assert post(server, lines([2]), key="k" * 256).status == 400
        assert post(server, lines([2]), **{"Content-Encoding": "br"}).status == 415
        assert post(server, lines([2]), Origin="http://localhost:1").status == 403
        assert server.request("POST", "/tables/t/rows?time=n", lines([2])).status == 400
    assert numbers_in(other) == [1]
    assert not table.exists()
    assert b"is a glob" in run("serve", "-t", f"t={other}/*", "--writable", "t").stderr


def test_bodies_that_wait_are_bounded(table):
    with writable(table, "--max-post-bytes", 100) as server, ExitStack() as stack:
        slow = [stack.enter_context(closing(server.connect())) for _ in range(8)]
        for connection in slow:
            headers = {"Content-Length": "100", "Expect": "100-continue"}
            connection.request("POST", "/tables/t/rows", headers=headers)
            assert connection.sock.recv(1, socket.MSG_PEEK)  # It is told to go on.
        assert post(server, lines([8])).refusal() == (503, "busy")
        for n, connection in enumerate(slow):
            connection.send(lines([n]).ljust(100))
            assert read_answer(connection).status == 200
        assert post(server, lines([8])).status == 200
        assert seen(server) == [*range(9)]


@pytest.mark.threaded
def test_posts_share_commits_and_are_compacted_beside_queries(table):
    size, clients, rounds = 10, 8, 40

    def client(server, index):
        for first in range(index * rounds * size, (index + 1) * rounds * size, size):
            assert post(server, lines(range(first, first + size)), key=str(first)).status == 200
            if first % 70 == 0:
                counts = Counter(n // size for n in seen(server))
                assert set(counts.values()) == {size}
                assert first // size in counts

    with writable(table) as server, ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda index: client(server, index), range(clients)))
        eventually(lambda: server.metrics()["headrace_compacted_files_total"] > 0)
        assert server.metrics()["headrace_failed_compactions_total"] == 0
        assert seen(server) == [*range(clients * rounds * size)]
    assert len(list((table / "_headrace/commits").iterdir())) < clients * rounds


def test_retries_after_a_kill_neither_lose_nor_double(hr, table):
    def send(server, n, last=None):
        try:
            status = post(server, lines([n]), key=str(n)).status
        except (OSError, http.client.HTTPException):
            return False
        if n == last:
            server.process.kill()
            server.process.wait()
        return status == 200

    with writable(table, exit_status=-9) as server, ThreadPoolExecutor(8) as pool:
        answered = [
            n for n, ok in enumerate(pool.map(lambda n: send(server, n, 40), range(80))) if ok
        ]
    assert set(answered) <= {n for (n,) in hr.on(t=table).rows("SELECT n FROM t")}
    with writable(table) as server, ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda n: send(server, n), range(80)))
        assert seen(server) == [*range(80)]


def test_a_table_in_a_bucket(tmp_path, bucket):
    flags = ("--disk-cache", tmp_path / "cache", "--unique", "n")
    with writable(bucket.url("t"), *flags, env=bucket.environment) as server:
        for numbers, key in (([1, 2], "a"), ([1, 2], "a"), ([2, 3], "b")):
            assert post(server, lines(numbers), key=key).status == 200
        assert server.query("DELETE FROM t WHERE n = 1").status == 200
        assert seen(server) == numbers_under(bucket, "t") == [2, 3]


def test_the_options_for_text_apply_to_posted_rows(table):
    flags = ("--type", "n=int32,absent=string", "--null", "none", "--date-order", "dmy")
    with writable(table, *flags) as server:
        assert post(server, b"n,ts,plan\n1,03/04/2026,none\n2,03/04/2026,paid\n").status == 200
        assert post(server, lines([3], plan="none")).status == 200
        assert post(server, b"n,ts\nmany,03/04/2026\n").status == 400
        sql = "SELECT typeof(n) AS type, month(ts) AS month, plan FROM t ORDER BY n"
        assert [tuple(row.values()) for row in server.query(sql).json()] == [
            ("INTEGER", 4, None),
            ("INTEGER", 4, "paid"),
            ("INTEGER", 3, None),
        ]
