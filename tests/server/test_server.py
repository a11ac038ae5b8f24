"""The routes of `headrace serve`, its formats, and what it says about itself."""

import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

from harness import read_streams, write_table
from serving import read_answer, serve

ROW_COUNT = 100_000
MEDIA_TYPES = {
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "table": "text/plain",
    "arrow": "application/vnd.apache.arrow.stream",
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    numbers = np.arange(ROW_COUNT)
    columns = {"n": numbers, "word": [f"wörd {n % 7}" for n in numbers]}
    return write_table(tmp_path_factory.mktemp("data") / "t.arrow", columns, batch_rows=10_000)


@pytest.fixture(scope="module")
def server(path):
    with serve("--memory", "256M", tables={"t": path}) as running:
        yield running


def test_the_default_is_json_with_a_length(server):
    answer = server.query("SELECT count(*) AS rows, max(word) AS last FROM t;")
    assert (answer.status, answer.json()) == (200, [{"rows": ROW_COUNT, "last": "wörd 6"}])
    assert answer.headers["Content-Length"] == str(len(answer.body))
    assert server.query("SELECT n FROM t WHERE n < 0").json() == []


@pytest.mark.parametrize("name", MEDIA_TYPES)
@pytest.mark.parametrize("limit", [0, 3, ROW_COUNT])
def test_a_result_is_what_the_command_line_prints(hr, server, path, name, limit):
    sql = f"SELECT * FROM t LIMIT {limit}"
    expected = hr.on(t=path).succeed(sql, format=name).stdout
    for answer in server.query(sql, f"?format={name}"), server.query(sql, Accept=MEDIA_TYPES[name]):
        assert answer.headers.get_content_type() == MEDIA_TYPES[name]
        assert limit < ROW_COUNT or answer.headers["Transfer-Encoding"] == "chunked"
        if name == "arrow":
            assert read_streams(answer.body) == read_streams(expected)
        else:
            assert answer.body == expected


@pytest.mark.parametrize(
    ("accept", "name"),
    [
        ("*/*", "json"),
        ("text/html, image/png;q=0.9", "json"),
        ("application/json, text/plain, */*", "json"),
        ("application/json;q=0.5,TEXT/CSV ; charset=utf-8; q=0.8", "csv"),
        ("text/csv;q=0", "json"),
        ("text/csv2, ,;,", "json"),
    ],
)
def test_accept(server, accept, name):
    assert server.query("SELECT 1", Accept=accept).headers.get_content_type() == MEDIA_TYPES[name]


def test_the_format_argument_beats_accept(server):
    assert server.query("SELECT 1 AS a", "?format=csv", Accept="application/json").body == b"a\n1\n"


def test_parameters_are_values_and_never_sql(server):
    sql = "SELECT count(*) AS rows, $2 AS text FROM t WHERE n < $1"
    answer = server.query(sql, "?param=5&param=%27%3B+--%C3%A9")
    assert answer.json() == [{"rows": 5, "text": "'; --é"}]


@pytest.mark.parametrize(
    ("sql", "arguments", "code", "position"),
    [
        ("SELECT 'é', nope FROM t", "", "invalid_sql", 13),
        ("SELECT 1 +  FROM", "?format=arrow", "invalid_sql", 12),
        ("SELECT 1\0; SELECT 2", "", "invalid_sql", 8),
        ("SELECT $1", "", "invalid_sql", 7),
        ("SELECT sum(n * 9223372036854775807) FROM t", "?format=csv", "invalid_value", None),
        ("", "", "invalid_argument", None),
        ("SELECT 1", "?format=xml", "invalid_argument", None),
        ("SELECT 1", "?format=csv%00", "invalid_argument", None),
        ("SELECT 1", "?fromat=csv", "invalid_argument", None),
    ],
)
def test_an_early_error_has_a_status(server, sql, arguments, code, position):
    answer = server.query(sql, arguments)
    assert answer.refusal() == (400, code)
    assert position is None or answer.json()["position"] == position


@pytest.mark.parametrize("sql", ["SELECT 1; SELECT 2", "-- nothing", "DROP TABLE t", b"\xff\xfe"])
def test_the_body_is_one_query(server, sql):
    assert server.query(sql).refusal()[0] == 400


def test_deep_sql_does_not_overflow_a_stack(server):
    for depth in 100, 300, 5000:
        assert server.query("SELECT " + "n + (" * depth + "1" + ")" * depth + " FROM t LIMIT 1")
        nested = "SELECT n FROM (" * depth + "SELECT n FROM t LIMIT 1" + ") s" * depth
        assert server.query(nested).status in (200, 400)
    assert server.get("/health").status == 200


def test_unknown_routes_and_methods(server):
    for unknown in "//", "/query/", "/queries/", "/queries/-1", "/queries/1x", "/%ff%1b":
        assert server.get(unknown).refusal() == (404, "not_found")
    assert server.request("DELETE", "/queries/999999").refusal() == (404, "not_found")
    assert server.get("/queries/999999").refusal() == (404, "not_found")
    for method, route, allowed in [
        ("GET", "/query", "POST"),
        ("POST", "/metrics", "GET"),
        ("PUT", "/queries/1", "GET, DELETE"),
    ]:
        answer = server.request(method, route)
        assert (answer.refusal(), answer.headers["Allow"]) == ((405, "method_not_allowed"), allowed)


def test_health(server):
    assert server.get("/health").json() == {"status": "ok"}
    assert server.request("HEAD", "/health").status == 200


def test_one_connection_carries_many_requests(server):
    with closing(server.connect()) as connection:
        connection.connect()
        first = connection.sock
        for sql, status in [("SELECT 1", 200), ("SELEC", 400), ("SELECT n FROM t", 200)] * 2:
            connection.request("POST", "/query", sql)
            assert read_answer(connection).status == status
        assert connection.sock is first


@pytest.mark.threaded
def test_each_client_gets_its_own_answer(server):
    def ask(limit):
        return [row["n"] for row in server.query(f"SELECT n FROM t WHERE n < {limit}").json()]

    limits = range(0, 16_000, 250)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, limits)) == [list(range(limit)) for limit in limits]


def test_tables_are_looked_at_afresh(tmp_path):
    first, later = write_table(tmp_path / "a.arrow", {'x"\n': [1, 2]}), tmp_path / "b.arrow"
    with serve(tables={"a": first, "b": later}) as server:
        found, missing = server.get("/tables").json()
        [described] = server.query("DESCRIBE a").json()
        [column] = found.pop("columns")
        assert found == {"name": "a", "path": str(first), "files": 1, "rows": 2}
        assert (column["name"], column["nullable"]) == ('x"\n', True)
        assert column["type"] in described.values()
        assert "b.arrow" in missing["error"]
        assert server.query("SELECT * FROM b").refusal() == (500, "io")
        write_table(later, {"y": [3]})
        assert server.query("SELECT * FROM b").json() == [{"y": 3}]
        later.write_bytes(later.read_bytes()[:100])
        assert server.query("SELECT * FROM b").refusal() == (500, "corrupt")


def test_the_log_has_one_clean_line_for_each_query(path):
    nasty = 'SELECT 1 /* \x1b[2J\r\n\x7f\x9b\u202e\U000e0001 " \\ é */'
    with serve(tables={"t": path}) as server:
        good = server.query("SELECT n FROM t WHERE n < 3")
        bad = server.query('SELECT "\x1b[2J" FROM t')
        server.query(nasty)
        server.query(b"SELECT '\xc3\xff'")
        server.query("SELECT '" + "é" * 3000 + "'")
        text, log = server.log_path.read_text(), server.log()
        assert server.get(f"/queries/{bad.headers['Headrace-Query-Id']}").json() == log[1]
    assert text.replace("\n", "").isprintable()
    assert len(log) == 5
    assert log[0]["id"] == int(good.headers["Headrace-Query-Id"])
    assert (log[0]["state"], log[0]["rows_returned"]) == ("ok", 3)
    assert log[0]["result_bytes"] == len(good.body)
    assert (log[1]["state"], log[1]["error"]) == ("invalid_sql", bad.json()["error"])
    assert [line["sql"] for line in log[2:]] == [
        nasty,
        "SELECT '\ufffd\ufffd'",
        "SELECT '" + "é" * 508 + "...",
    ]


def test_metrics_count_what_happened(path):
    with serve("--io", "pread", "--memory", "64M", tables={"t": path}) as server:
        server.query("SELECT sum(n) FROM t")
        cold = server.metrics()
        server.query("SELECT sum(n) FROM t")
        server.query("SELEC")
        server.get("/nothing")
        warm = server.metrics()
    assert cold["headrace_read_bytes_total"] >= 8 * ROW_COUNT
    assert warm["headrace_read_bytes_total"] == cold["headrace_read_bytes_total"]
    assert warm["headrace_cache_hits_total"] > cold["headrace_cache_hits_total"]
    expected = {
        'headrace_queries_total{state="ok"}': 2,
        'headrace_queries_total{state="invalid_sql"}': 1,
        "headrace_query_duration_seconds_count": 3,
        "headrace_scanned_rows_total": 2 * ROW_COUNT,
        "headrace_refused_requests_total": 1,
        "headrace_memory_limit_bytes": 64 << 20,
        "headrace_queue_depth": 0,
        "headrace_in_flight_bytes": 0,
        "headrace_cache_evictions_total": 0,
    }
    assert {name: warm[name] for name in expected} == expected
    for name in "minor_faults_total", "context_switches_total":
        assert warm["headrace_" + name] >= cold["headrace_" + name] > 0


def test_metrics_are_well_formed(server):
    server.query("SELECT 1")
    types, buckets = {}, {}
    for line in server.get("/metrics").body.decode().splitlines():
        if match := re.fullmatch(r"# TYPE (\w+) (counter|gauge|histogram)", line):
            assert match[1] not in types
            types[match[1]] = match[2]
        elif match := re.fullmatch(r'(\w+)_bucket\{le="([^"]+)"\} (\d+)', line):
            buckets.setdefault(match[1], []).append((float(match[2]), int(match[3])))
        elif not line.startswith("# HELP "):
            name = re.fullmatch(r'(\w+)(\{\w+="[^"]*"(,\w+="[^"]*")*\})? [\d.]+', line)[1]
            assert name in types or types[name.rpartition("_")[0]] == "histogram"
    assert set(buckets) == {name for name, kind in types.items() if kind == "histogram"}
    for name, pairs in buckets.items():
        assert all(list(series) == sorted(series) for series in zip(*pairs, strict=True))
        assert pairs[-1] == (math.inf, server.metrics()[name + "_count"])


def test_a_query_over_its_memory_fails_alone(tmp_path):
    table = write_table(tmp_path / "t.arrow", pa.table({"n": np.arange(2_000_000)}))
    with serve("--query-memory", "8M", "--temp-limit", "0", tables={"t": table}) as server:
        answer = server.query("SELECT n FROM t ORDER BY -n")
        assert answer.status >= 500, answer.body[:200]
        assert json.loads(server.query("SELECT max(n) AS m FROM t").body) == [{"m": 1_999_999}]
