"""MATCH_RECOGNIZE on large inputs, at its limits, and with clauses that it must refuse."""

import numpy as np
import pyarrow as pa
import pytest

from harness import open_duckdb, write_table
from values import rows

NUMBERS = "(SELECT range AS i FROM range({}))"


def search(count, clause):
    return f"SELECT * FROM {NUMBERS.format(count)} MATCH_RECOGNIZE (ORDER BY i {clause})"


# A matcher that is not linear would take hours over these, and be stopped.
@pytest.mark.parametrize(
    ("last", "expected"), [("i < 0", []), ("i < PREV(i)", []), ("i = 299999", [(300_000,)])]
)
@pytest.mark.parametrize("pattern", ["a+ b", "(a | a a)+ b"])
def test_a_long_repeat_is_not_tried_again_from_each_row(hr, pattern, last, expected):
    clause = f"MEASURES count(*) AS n PATTERN ({pattern}) DEFINE b AS {last}"
    assert hr.rows(search(300_000, clause)) == expected


@pytest.mark.parametrize("last", ["i < 0", "i < FIRST(i)"])
def test_optional_variables_are_not_tried_in_every_combination(hr, last):
    optional = " ".join(f"v{i}?" for i in range(30))
    clause = f"MEASURES count(*) AS n PATTERN ({optional} z) DEFINE z AS {last}"
    assert hr.rows(search(100, clause)) == []


@pytest.mark.parametrize("sessions", [1, 5000])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_spilling(hr, tmp_path, sessions, is_shuffled):
    """The last run of each session is a third of it, so that one match spans many pages."""
    count, rng = 240_000, np.random.default_rng(sessions)
    ts, size = np.arange(count), count // sessions
    stalls = (rng.random(count) < 0.4) | (ts % size > size * 2 // 3)
    notes = [f"the note of event number {i:20}" for i in ts]
    table = pa.table({"k": ts // size, "ts": ts, "stalls": stalls, "note": notes})
    table = table.take(rng.permutation(count)) if is_shuffled else table
    path = write_table(tmp_path / "t.arrow", table, batch_rows=8192)
    hr = hr.on(t=path).using(memory="16M", threads=2, temp_dir=tmp_path)
    totals = "SELECT n, count(*), sum(total), min(opening), max(top) FROM {} GROUP BY n ORDER BY n"
    sql = totals.format("""t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts
        MEASURES count(*) AS n, sum(ts) AS total, FIRST(note) AS opening, max(note) AS top
        PATTERN (s+) DEFINE s AS stalls AND ts >= FIRST(ts))""")
    rewrite = totals.format("""(
        SELECT count(*) AS n, sum(ts) AS total, min(note) AS opening, max(note) AS top
        FROM (SELECT *, count_if(NOT stalls) OVER (PARTITION BY k ORDER BY ts) AS run FROM t)
        WHERE stalls GROUP BY k, run)""")
    expected = rows(open_duckdb(t=table).sql(rewrite).to_arrow_table())
    assert hr.rows(sql) == expected
    without_backtracking = sql.replace(" AND ts >= FIRST(ts)", "")
    assert hr.rows(without_backtracking) == expected
    assert hr.stats(without_backtracking)[0]["spilled_bytes"] > 0


def test_a_search_that_would_not_end_is_stopped(hr):
    clause = "MEASURES count(*) AS n PATTERN ((a | b)+ c) DEFINE c AS sum(a.i) < 0"
    assert "timeout" in hr.error(search(60, clause), timeout=0.1)


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("PATTERN (a) DEFINE a AS true", "gives no column"),
        ("MEASURES z.i AS m PATTERN (a) DEFINE a AS true", '"z"'),
        ("MEASURES i AS m PATTERN (a) DEFINE z AS true", '"z"'),
        ("MEASURES i AS m PATTERN (a) DEFINE a AS true, a AS false", "twice"),
        ("MEASURES i AS m PATTERN (a) DEFINE a AS FINAL count(*) > 0", "FINAL cannot"),
        ("MEASURES sum(a.i + b.i) AS m PATTERN (a b) DEFINE a AS true", "same pattern variable"),
        ("MEASURES sum(PREV(i)) AS m PATTERN (a) DEFINE a AS true", "cannot be inside"),
        ("MEASURES i AS m PATTERN (a{3,2}) DEFINE a AS true", "bounds of a repeat"),
        ("MEASURES i AS m PATTERN (a{2001}) DEFINE a AS true", "limit is 2000"),
        ("MEASURES i AS m PATTERN (PERMUTE(a,b,c,d,e,f,g,h,j)) DEFINE a AS true", "too large"),
        ("ALL ROWS PER MATCH WITH UNMATCHED ROWS PATTERN ({- a -}) DEFINE a AS true", "exclude"),
        ("MEASURES i AS m AFTER MATCH SKIP TO a PATTERN (a b) DEFINE a AS true", "first row"),
        ("MEASURES i AS m AFTER MATCH SKIP TO b PATTERN (a b?) DEFINE b AS false", "no such row"),
    ],
)
def test_errors(hr, clause, message):
    assert message in hr.error(search(5, clause))


@pytest.mark.parametrize("order", ["ts", "ts NULLS FIRST", "ts DESC"])
@pytest.mark.parametrize(
    "limit", ["ts <= a.ts + INTERVAL 50 HOURS", "ts - FIRST(ts) < INTERVAL '3 days 1 hour'"]
)
def test_deadlines_agree_with_the_same_condition_computed_plainly(hr, limit, order):
    sql = f"""
        FROM (SELECT range % 2 AS k, range % 83 AS x,
                     TIMESTAMP '2026-01-01' + INTERVAL (range // 6) HOUR
                     + INTERVAL (nullif(range % 99, 0) * 0) HOUR AS ts FROM range(9000))
        MATCH_RECOGNIZE (PARTITION BY k ORDER BY {order} MEASURES a.ts AS began, count(*) AS n
                         PATTERN (a (other*? b){{1,3}})
                         DEFINE a AS x = 0, b AS x = 70 AND {{}}) ORDER BY ALL"""
    fast, plain = (sql.replace("{}", each) for each in (limit, f"coalesce({limit}, false)"))
    assert ("WITHIN" in hr.text(f"EXPLAIN {fast}")) == (order != "ts DESC")
    assert hr.rows(fast) == hr.rows(plain) != []
