"""Queries that take memory from each other give the answers that DuckDB does."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table
from serving import serve
from tests.api.test_fault_sweeps import sweep

ROWS = "(SELECT range AS n, range * 2654435761 % 1000003 AS k FROM range(300000))"
SPILLING = [
    f"SELECT count(*), max(s) FROM (SELECT sum(n) AS s FROM {ROWS} GROUP BY k)",
    f"SELECT count(DISTINCT k), count(DISTINCT (n // 2)::VARCHAR) FROM {ROWS}",
    f"SELECT n, k FROM {ROWS} ORDER BY k::VARCHAR, n LIMIT 1 OFFSET 290000",
    f"SELECT count(*), max(a.k + b.n) FROM {ROWS} a JOIN {ROWS} b ON a.n = b.k",
    f"SELECT max(d) FROM (SELECT k - lag(k) OVER (PARTITION BY n % 999 ORDER BY k) d FROM {ROWS})",
]
# One value, which no operator can spill. Making it takes far more than a query's grant.
UNSPILLABLE = "SELECT strlen(string_agg(repeat('x', 1000) || range, ',')) FROM range(6000)"
# It needs most of the budget, which the others have begun to fill by the time that this shows.
HUGE = UNSPILLABLE.replace("6000", "16000")


def expected(sql):
    return [int(value) for value in open_duckdb().sql(sql).fetchall()[0]]


def answer(server, sql):
    reply = server.query(sql, "?format=jsonl")
    assert reply.status == 200, reply.body
    return [int(value) for value in json.loads(reply.body).values()]


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("queries", "threads"),
    [(2 * SPILLING, 16), (4 * [UNSPILLABLE, SPILLING[0]], 2), (3 * [HUGE], 2)],
)
def test_no_query_fails_because_of_its_neighbours(queries, threads):
    answers = {sql: expected(sql) for sql in set(queries)}
    with (
        serve("--memory", "48M", "--threads", threads) as server,
        ThreadPoolExecutor(len(queries)) as clients,
    ):
        found = list(clients.map(lambda sql: answer(server, sql), queries))
        assert server.metrics()["headrace_spilled_bytes_total"] > 0
    assert found == [answers[sql] for sql in queries]


SWEPT = {
    "grouping": "SELECT count(*), max(c), min(s) FROM "
    "(SELECT count(*) AS c, max(s) AS s FROM t GROUP BY k, s || s)",
    "distinct": "SELECT count(DISTINCT s), count(DISTINCT k), median(k) FROM t",
    "sort": "SELECT n FROM t ORDER BY s, n",
    "join": "SELECT count(*), max(a.s || b.s) FROM t a FULL JOIN t b ON a.n = b.k",
    "window": "SELECT n, lag(k) OVER (PARTITION BY k % 99 ORDER BY s, n) FROM t "
    "QUALIFY n % 100 = 0 AND rank() OVER (PARTITION BY n // 7 ORDER BY s) > 1 ORDER BY n",
    "cte": "WITH c AS MATERIALIZED (FROM t) SELECT max(s) FROM c WHERE k > (SELECT avg(k) FROM c)",
}


@pytest.mark.threaded
@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("name", SWEPT)
def test_a_grant_may_be_revoked_at_any_ask(hr, tmp_path, name, mode):
    numbers = np.arange(10_000)
    keys = numbers * 7919 % 9001
    texts = [f"{key:0100}" for key in keys]
    table = pa.table({"n": numbers, "k": keys, "s": texts})
    path = write_table(tmp_path / "t.arrow", table)
    assert_agrees(hr.on(t=path), open_duckdb(t=table), [SWEPT[name]])
    options = {"memory": "32M", "threads": 2, "morsel_rows": 2048}
    tries, errors = sweep("revocation", mode, path, SWEPT[name], **options)
    assert tries > 0
    assert errors == 0
