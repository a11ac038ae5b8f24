"""Aggregates that a server remembers for each file. DuckDB judges every answer."""

import datetime as dt
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import FLOAT_TOLERANCE, open_duckdb, read_streams, write_table
from serving import eventually, serve
from tests.api.test_fault_sweeps import sweep
from values import assert_rows, rows

ROWS = 500
START = dt.datetime(2020, 3, 5, tzinfo=dt.UTC)  # New York changes its clocks on the fourth day.
DAY_US = 86_400_000_000
TOTALS = "SELECT k, count(*), sum(n)::BIGINT, avg(n), min(s), max(x) FROM t GROUP BY k"


def day_of_events(day, seed=0, count=ROWS):
    rng = np.random.default_rng([day, seed])
    times = int(START.timestamp()) * 10**6 + day * DAY_US + np.sort(rng.integers(0, DAY_US, count))
    return pa.table(
        {
            "ts": pa.array(times, pa.timestamp("us", "UTC")),
            "k": pa.array(rng.integers(0, 5, count), pa.int8(), mask=rng.random(count) < 0.1),
            "n": pa.array(rng.integers(-99, 99, count), pa.int32(), mask=rng.random(count) < 0.1),
            "x": rng.normal(size=count),
            "s": [f"name {number}" for number in rng.integers(0, 7, count)],
            "r": [{"a": int(a), "b": int(b)} for a, b in rng.integers(0, 9, (count, 2))],
        }
    )


class Dashboard:
    """A server on a folder, and DuckDB on a copy of its files."""

    def __init__(self, folder, server):
        self.folder, self.server, self.files = folder, server, {}

    def put(self, name, table):
        path = self.folder / name
        fresh = self.folder.parent / "fresh"
        if name.endswith(".parquet"):
            pq.write_table(table, fresh, row_group_size=200)
        else:
            write_table(fresh, table, batch_rows=200)
        path.parent.mkdir(exist_ok=True)
        fresh.rename(path)
        if "=" in name:
            key, value = path.parent.name.split("=")
            table = table.append_column(key, pa.array([value] * len(table)))
        self.files[name] = table

    def remove(self, name):
        (self.folder / name).unlink()
        del self.files[name]

    def ask(self, sql, *parameters):
        """The answer, and the rows that were scanned for it."""
        arguments = urlencode([("format", "arrow"), *(("param", each) for each in parameters)])
        answer = self.server.query(sql, "?" + arguments)
        assert answer.status == 200, answer.body
        start = b'{"id":%d,' % int(answer.headers["Headrace-Query-Id"])
        eventually(lambda: start in self.server.log_path.read_bytes())
        logged = self.logged = self.server.logged(int(answer.headers["Headrace-Query-Id"]))
        return read_streams(answer.body)[0], logged["rows_scanned"]

    def judge(self):
        return open_duckdb(t=pa.concat_tables(self.files.values(), promote_options="permissive"))

    def check(self, sql, *parameters, judge=None):
        """Returns the rows that were scanned."""
        table, scanned = self.ask(sql, *parameters)
        judge = judge or self.judge()
        expected = judge.sql(sql, params=parameters or None).to_arrow_table()
        try:
            assert_rows(table, rows(expected), ordered=False, tolerance=FLOAT_TOLERANCE)
        except AssertionError as error:
            error.add_note(sql)
            raise
        return scanned


@contextmanager
def open_dashboard(tmp_path, *flags, days=4, suffix="arrow"):
    folder = tmp_path / "t"
    folder.mkdir()
    with serve(*flags, tables={"t": folder}) as server:
        dashboard = Dashboard(folder, server)
        for day in range(days):
            dashboard.put(f"{day}.{suffix}", day_of_events(day))
        yield dashboard


@pytest.fixture
def board(tmp_path):
    with open_dashboard(tmp_path, "--reuse=always", "--threads=3") as dashboard:
        yield dashboard


def test_only_new_and_changed_files_are_scanned(board):
    assert board.check(TOTALS) == 4 * ROWS
    assert board.check(TOTALS) == 0
    board.put("10.arrow", day_of_events(10))
    assert board.check(TOTALS) == ROWS
    board.put("1.arrow", day_of_events(1, seed=1))
    assert board.check(TOTALS) == ROWS
    board.remove("0.arrow")
    assert board.check(TOTALS) == 0
    board.files["2.arrow"] = day_of_events(2, seed=1)
    write_table(board.folder / "2.arrow", board.files["2.arrow"], batch_rows=200)  # In place.
    assert board.check(TOTALS) == ROWS
    assert board.check(TOTALS + " HAVING count(*) > 200 ORDER BY 2 DESC, 1 LIMIT 2") == 0


@pytest.mark.parametrize("suffix", ["arrow", "parquet"])
def test_a_sliding_window_scans_only_its_ends(tmp_path, suffix):
    def window(hours):
        first = START + dt.timedelta(hours=hours)
        last = first + dt.timedelta(days=4)
        return f"SELECT count(*), sum(x) FROM t WHERE ts >= '{first}' AND ts < '{last}' AND n > 0"

    with open_dashboard(tmp_path, "--reuse=always", days=7, suffix=suffix) as board:
        assert board.check(window(30)) == 7 * ROWS
        assert board.check(window(31)) == 2 * ROWS
        assert board.check(window(40)) == 2 * ROWS
        assert board.check(window(30)) == 0
        board.check(window(55))
        board.check(window(5))


def test_a_bound_that_all_values_satisfy_still_drops_nulls(board):
    for condition in "n > -1000", "n > -2000", "n > -1000 OR n IS NULL", "n <> 1000", "n < -1000":
        board.check(f"SELECT count(*), count(n) FROM t WHERE {condition}")
    assert board.check("SELECT count(*), count(n) FROM t WHERE n > -3000") == 0


def test_now_is_part_of_the_key(board):
    sql = "SELECT count(*) FROM t WHERE ts < now()"
    assert [board.check(sql), board.check(sql)] == [4 * ROWS, 0]
    for _ in range(2):
        before = time.time_ns() // 1000
        table, _ = board.ask("SELECT max(epoch_us(now()) + n - n) FROM t")
        assert rows(table)[0][0] >= before


def test_volatile_calls_are_never_remembered(board):
    for sql in "SELECT sum(x + random()) FROM t", "SELECT sum(x) FROM t WHERE random() < 0.5":
        (first, _), (second, scanned) = board.ask(sql), board.ask(sql)
        assert scanned == 4 * ROWS
        assert first != second


def test_parameters_are_part_of_the_key(board):
    sql = "SELECT k, sum(n * $1::INT)::BIGINT FROM t WHERE s <> $2 GROUP BY k"
    cases = [("2", "name 1"), ("3", "name 1"), ("2", "name 2")]
    assert [board.check(sql, *case) for case in cases * 2] == [4 * ROWS] * 3 + [0] * 3


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT strftime(ts, '%d %H'), count(*) FROM t GROUP BY 1",
        "SELECT ts::DATE, count(*) FROM t GROUP BY 1",
        "SELECT sum(epoch_ms(ts + INTERVAL 1 DAY) % 1000000007)::BIGINT FROM t",
        "SELECT sum(x) FROM t WHERE ts >= '2020-03-07'",
    ],
)
def test_the_time_zone_is_part_of_the_key(board, sql):
    for zone in ["UTC", "America/New_York", "Asia/Kolkata"] * 2:
        scanned = board.check(f"SET TimeZone = '{zone}'; {sql}")
    assert scanned == 0


def test_schemas_may_drift(board):
    sql = (
        "SELECT k, count(n), sum(n // 2)::DOUBLE, sum(r.b)::BIGINT, max(n::TEXT) FROM t GROUP BY 1"
    )
    board.check(sql)
    events = day_of_events(5)
    board.put("-1.arrow", events.drop_columns("n").select(["s", "r", "k", "ts"]))
    board.check(sql)
    board.put("6.arrow", events.set_column(2, "n", events["x"]))
    board.check(sql)
    assert board.check(sql) == 0
    board.remove("6.arrow")
    board.check(sql)


def test_a_file_is_remembered_with_its_partition(tmp_path):
    with open_dashboard(tmp_path, "--reuse=always", days=0) as board:
        for site in "abc":
            board.put(f"site={site}/0.arrow", day_of_events(0))
        sql = "SELECT site, count(*), sum(x) FROM t WHERE site >= $1 GROUP BY site"
        assert [board.check(sql, first) for first in "bac"] == [2 * ROWS, ROWS, 0]


# Neighbours differ in one thing, which the key must hold.
KEYS = ["k", "k + 1", "k - 1", "s", "upper(s)", "r.a", "r.b", "r", "n > 0", "[k, 1]", "[k, 2]"]
AGGREGATES = [
    *("count(*)", "count(n)", "count(k)", "sum(x)", "avg(x)", "sum(x), avg(x)", "min(s)", "max(s)"),
    *("var_samp(x), stddev_pop(x)", "bool_or(n > 97)", "bit_xor(n)", "covar_pop(x, n)"),
    *("sum(x) FILTER (n > 0)", "sum(x) FILTER (n < 0)", "sum(x * 0.5)", "sum(x * 0.25)"),
    *("max(try_cast(n * 2 AS TINYINT))", "max(try_cast(n * 2 AS SMALLINT))", "max(ts)"),
    *(f"max(list_transform([n], lambda v: v + {step})[1])" for step in (1, 2)),
    *("count(DISTINCT n)", "median(x)", "arg_max(s, x)", "sum(n::DECIMAL(9, 2))::DOUBLE"),
]
CONDITIONS = [
    *("true", "n > 0", "n >= 0", "n > 0 AND n < 50", "n > 0 AND n < 60", "n NOT BETWEEN 0 AND 50"),
    *(
        "s IN ('name 1', 'name 2')",
        "s IN ('name 1', 'name 3')",
        "s LIKE '%1'",
        "s > 'a'",
        "s > 'z'",
    ),
    *("ts > '2020-03-06 12:00:00+00'", "ts > '2020-03-07 12:00:00+00'", "x > 1 OR k = 1"),
    "k IN (SELECT range FROM range(2))",
]


@pytest.mark.parametrize("memory", ["1G", "16M"])
def test_random_queries_while_files_come_and_go(tmp_path, memory):
    rng = random.Random(memory)
    with open_dashboard(tmp_path, "--reuse=always", f"--memory={memory}") as board:
        parts = [KEYS, AGGREGATES, CONDITIONS]
        chosen = [rng.choice(part) for part in parts]
        for turn in range(5):
            board.put(f"{rng.randrange(6)}.arrow", day_of_events(rng.randrange(6), turn))
            if turn % 3 == 2:
                board.remove(rng.choice(sorted(board.files)))
            judge = board.judge()
            for _ in range(8):
                changed = rng.randrange(3)
                chosen[changed] = rng.choice(parts[changed])
                key, aggregate, condition = chosen
                for sql in [f"SELECT {key}, {aggregate} FROM t WHERE {condition} GROUP BY 1"] * 2:
                    board.check(sql, judge=judge)


def test_no_two_queries_share_a_key(board):
    judge = board.judge()
    statements = [f"SELECT {key}, sum(x) FROM t GROUP BY 1" for key in KEYS]
    statements += [f"SELECT {aggregate} FROM t" for aggregate in AGGREGATES]
    statements += [f"SELECT sum(x), count(*) FROM t WHERE {where}" for where in CONDITIONS]
    statements += [
        f"SELECT k, sum(v * v) FROM (SELECT k, x + {add} AS v FROM t) GROUP BY k" for add in (1, 2)
    ]
    # A join's keys filter the scan below the aggregate.
    statements += [
        f"SELECT * FROM ({TOTALS}) JOIN (SELECT range::TINYINT AS k FROM range({count})) USING (k)"
        for count in (1, 3)
    ]
    for sql in [*statements, TOTALS] * 2:
        board.check(sql, judge=judge)


@pytest.mark.parametrize("suffix", ["arrow", "parquet"])
def test_ranges_without_a_match_are_not_read_again(tmp_path, suffix):
    """No zone map helps with these filters, and no aggregate is remembered."""
    flags = "--reuse=always", "--morsel-rows=64"
    with open_dashboard(tmp_path, *flags, suffix=suffix) as board:

        def bytes_used(condition):
            board.check(f"SELECT ts, x FROM t WHERE {condition}")
            return board.logged["cache_hit_bytes"]

        every = [bytes_used("abs(x) >= 0") for _ in range(2)][1]
        assert bytes_used("abs(x) > 3") > every / 3 > bytes_used("abs(x) > 3") > 0
        assert bytes_used("abs(x) > 2.9") > every / 3
        assert [bytes_used("abs(x) > 9") > 0 for _ in range(2)] == [True, False]
        assert all(bytes_used("abs(x) > 9 + random()") > 0 for _ in range(2))
        window = "abs(x) > 9 AND ts > '2020-01-0{} 00:00:00+00'"
        assert [bytes_used(window.format(day)) > 0 for day in (1, 2)] == [True, False]
        outliers = day_of_events(1).set_column(3, "x", pa.array(np.arange(ROWS) - 400.0))
        board.put(f"1.{suffix}", outliers)
        board.put(f"7.{suffix}", outliers)
        bytes_used("abs(x) > 9")


def test_rows_that_a_query_passed_over_are_not_taken_as_ruled_out(tmp_path):
    with open_dashboard(tmp_path, "--reuse=always", "--morsel-rows=64") as board:
        rows_of = "SELECT ts FROM t WHERE abs(x) > 1"
        board.ask(f"{rows_of} LIMIT 1")
        board.check(f"{rows_of} ORDER BY ts LIMIT 1")
        board.check(f"{rows_of} AND ts IN (SELECT min(ts) FROM t)")
        board.check(rows_of)


def test_sketches_are_remembered(board):
    sql = "SELECT approx_count_distinct(s), approx_quantile(n, 0), approx_quantile(n, 1) FROM t"
    expected = board.judge().sql("SELECT count(DISTINCT s), min(n), max(n) FROM t").fetchall()
    for scanned in 4 * ROWS, 0:
        table, count = board.ask(sql)
        assert (rows(table), count) == (expected, scanned)


def test_a_query_that_fails_leaves_nothing(board):
    board.put("9.arrow", day_of_events(9).set_column(2, "n", pa.array([200] * ROWS, pa.int32())))
    sql = "SELECT max(n::TINYINT), count(*) FROM t"
    assert [board.server.query(sql).status for _ in range(2)] == [400, 400]
    board.remove("9.arrow")
    assert board.check(sql) == 4 * ROWS


def test_every_allocation_may_fail(tmp_path):
    for day in range(2):
        write_table(tmp_path / f"{day}.arrow", day_of_events(day, count=20))
    sql = "SELECT k, count(*), min(s) FROM t WHERE n > -100 GROUP BY k ORDER BY k"
    options = {"io": "pread", "io_threads": 1, "threads": 2, "reuse": "always"}
    tries, errors = sweep("allocation", "once", tmp_path, sql, **options)
    assert tries >= errors > 10


@pytest.mark.threaded
def test_clients_ask_at_once(board):
    expected = rows(board.judge().sql(TOTALS).to_arrow_table())
    with ThreadPoolExecutor(6) as clients:
        for table, _ in clients.map(board.ask, [TOTALS] * 18):
            assert_rows(table, expected, ordered=False, tolerance=FLOAT_TOLERANCE)


def test_by_default_it_remembers_only_where_that_pays(hr, tmp_path):
    count = 1_100_000
    for name in "ab":
        numbers = np.arange(count, dtype=np.int32)
        columns = {"tiny": numbers.astype(np.int8), "few": numbers % 9, "many": numbers // 4}
        write_table(tmp_path / f"{name}.arrow", columns)

    def files_scanned(key, table="t", **flags):
        sql = f"SELECT {key}, count(*) FROM {table} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1"
        runs = hr.on(t=tmp_path, a=tmp_path / "a.arrow").stats(";".join([sql] * 3), **flags)
        return [run["rows_scanned"] / count for run in runs]

    assert files_scanned("tiny") == [2, 0, 0]
    assert files_scanned("few") == [2, 2, 0]
    assert files_scanned("many") == [2, 2, 2]
    assert files_scanned("tiny", table="a") == [1, 1, 1]
    assert files_scanned("tiny", reuse="off") == [2, 2, 2]
