"""Joins, subqueries, set operations and windows in the planner: names, types and plans."""

import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table

TABLES = {
    "a": pa.table({"k": [1, 2, 2, 3, None], "x": [10, 20, 21, None, 50], "s": list("pqqrs")}),
    "b": pa.table({"y": [7, 8, None, 20, 9], "k": pa.array([2, 3, 3, 4, None], pa.int16())}),
    "c": pa.table({"y": [7, 20, 30], "label": ["seven", "twenty", "thirty"]}),
    "nothing": pa.table({"k": pa.array([], pa.int64())}),
}

JOINS = [
    *(f"SELECT * FROM a {kind} JOIN b USING (k)" for kind in ("", "LEFT", "RIGHT", "FULL")),
    "SELECT k, a.k, b.k, b.* FROM a FULL JOIN b USING (k) WHERE k > 1",
    "SELECT * FROM a NATURAL JOIN b NATURAL LEFT JOIN c",
    "SELECT k, count(*) FROM a FULL JOIN b USING (k) FULL JOIN nothing USING (k) GROUP BY k",
    "SELECT j.x, j.k FROM (a JOIN b USING (k)) AS j",
    "SELECT * FROM a LEFT JOIN (b JOIN c USING (y)) USING (k)",
    "SELECT * FROM (SELECT 1 AS k) LEFT JOIN (SELECT 2 AS k, 'made' AS word) USING (k)",
    "SELECT * FROM a, c, b WHERE a.k = b.k AND b.y = c.y",
    "SELECT * FROM a SEMI JOIN b USING (k)",
    "SELECT * FROM (TABLE a) ANTI JOIN b ON x = y JOIN c ON x > c.y",
    "SELECT * FROM a LEFT JOIN b ON false",
    "SELECT * FROM a LEFT JOIN b ON a.k = b.k AND x > 20 WHERE y IS NULL",
    "SELECT * FROM a LEFT JOIN b ON a.k = b.k WHERE coalesce(y, 0) < 8",
    "SELECT * FROM a FULL JOIN b ON a.k = b.k WHERE y > 7",
    "SELECT * FROM a FULL JOIN b ON a.k = b.k WHERE y > 7 OR x > 20",
    "SELECT * FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k",
    "SELECT * FROM a JOIN b ON a.k + 0.0 = b.k AND CAST(a.k AS text) = b.k",
    "SELECT * FROM a JOIN b ON a.k = b.k AND x + y > (SELECT min(y) * 4 FROM c)",
    "SELECT * FROM a LEFT JOIN b ON a.k = b.k AND y IN (SELECT y FROM c)",
    "SELECT count(*) FROM a, b, c",
]
SUBQUERIES = [
    *(
        f"SELECT k, k {test} (SELECT k FROM {rows}) FROM a"
        for test in ("IN", "NOT IN", "<> ALL", "> ANY", "<= ALL")
        for rows in ("b", "b WHERE k > 0", "nothing", "b WHERE y < x")
    ),
    "SELECT * FROM a WHERE k NOT IN (SELECT k FROM b)",
    "SELECT * FROM a WHERE k NOT IN (SELECT k FROM nothing)",
    "SELECT * FROM a WHERE k NOT IN (SELECT k FROM b WHERE y < x - 12 AND y < 9)",
    "SELECT NULL IN (SELECT k FROM b), NULL IN (TABLE nothing), 2 IN (SELECT NULL)",
    "SELECT '2' IN (SELECT k FROM b), 2.5 IN (SELECT k FROM b WHERE k > 0)",
    "SELECT * FROM a WHERE (k, x) IN (SELECT k - 2, y FROM b)",
    "SELECT * FROM a WHERE x > 20 OR NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k)",
    "SELECT * FROM (SELECT k, EXISTS (SELECT 1 FROM b WHERE b.k = a.k) AS e FROM a) WHERE NOT e",
    "SELECT k, EXISTS (SELECT count(*) FROM b WHERE b.k = a.k) FROM a",
    "SELECT k, EXISTS (SELECT 1 FROM b WHERE b.k = a.k HAVING count(*) = 0) FROM a",
    "SELECT k, EXISTS (SELECT 1 FROM b WHERE b.k = a.k GROUP BY b.k HAVING count(*) > 1) FROM a",
    "SELECT k, 0 IN (SELECT count(*) FROM b WHERE b.k = a.k) FROM a",
    "SELECT k, x IN (SELECT y + a.k - 1 FROM b) FROM a",
    "SELECT k, (SELECT count(*) + 1 FROM b WHERE b.k = a.k) FROM a",
    "SELECT k, (SELECT coalesce(max(y), a.x) FROM b WHERE b.k = a.k) FROM a",
    "SELECT k, (SELECT count(*) FROM b WHERE b.k = a.k GROUP BY b.k) FROM a",
    "SELECT k, (SELECT count(*) FROM b WHERE b.k IS NOT DISTINCT FROM a.k) FROM a",
    "SELECT k, (SELECT count(*) FROM b WHERE a.k > 2) FROM a",
    "SELECT * FROM a WHERE (SELECT count(*) FROM b WHERE b.k < a.k) = 0",
    "SELECT l, f::text, (SELECT count(*) FROM b WHERE b.k < o.k AND ARRAY[b.k + 1] = l)"
    " FROM (SELECT k, ARRAY[k] AS l, -(0 * k::double) AS f FROM a) AS o",
    "SELECT k, (SELECT count(*) FROM a AS i WHERE ARRAY[i.k] = ARRAY[a.k]) FROM a",
    "SELECT k, (SELECT sum(y * a.x) FROM b WHERE b.k = a.k) FROM a",
    "SELECT k, (SELECT y FROM b WHERE b.k = a.k ORDER BY y NULLS FIRST LIMIT 1) FROM a",
    "SELECT k, (SELECT DISTINCT b.k FROM b WHERE b.k = a.k) FROM a",
    "SELECT k, (SELECT 1 FROM c WHERE y = x), (SELECT s FROM c WHERE y = x), (SELECT -x) FROM a",
    "SELECT k, (SELECT max(label) FROM b JOIN c ON b.y = c.y AND b.k = a.k) FROM a",
    "SELECT k, (WITH m AS (SELECT y FROM b WHERE b.k = a.k) SELECT max(y) FROM m) FROM a",
    "SELECT k, sum(x), (SELECT max(y) FROM b WHERE b.k = a.k) FROM a GROUP BY k",
    "SELECT k FROM a GROUP BY k HAVING max(x) - 1 IN (SELECT y FROM c)",
    "SELECT k IN (SELECT k FROM b) AS hit, count(*) + (SELECT 1) FROM a GROUP BY ALL",
    "SELECT sum((SELECT max(y) FROM b WHERE b.k = a.k)) FROM a",
    "SELECT (SELECT max(y) FROM c) + 1, (TABLE nothing)",
    "SELECT x, rank() OVER (ORDER BY x) IN (SELECT k FROM b) FROM a",
]
SETS = [
    *(
        f"SELECT k FROM a {operator} SELECT k FROM b"
        for operator in ("UNION", "UNION ALL", "INTERSECT", "EXCEPT")
    ),
    "SELECT k FROM a UNION SELECT k FROM b UNION ALL SELECT k FROM a",
    "SELECT k FROM a UNION ALL SELECT k FROM b UNION SELECT 9",
    "SELECT k FROM a EXCEPT SELECT k FROM b INTERSECT SELECT 2",
    "SELECT k, k AS again FROM a UNION SELECT 1.5, NULL",
    "SELECT k, k AS again FROM a EXCEPT SELECT k, 2 FROM b",
    "SELECT DATE '2025-03-05' AS day UNION ALL SELECT 'total'",
    "SELECT * FROM (SELECT k, s FROM a UNION ALL SELECT y, label FROM c) WHERE k > 2 AND s < 't'",
    "SELECT count(*) FROM (TABLE a UNION ALL TABLE a)",
    "(SELECT x FROM a ORDER BY x LIMIT 2) UNION ALL SELECT y FROM c ORDER BY x DESC LIMIT 4",
    "WITH n AS (SELECT 1 AS v) TABLE n UNION ALL (WITH n AS (SELECT 2) TABLE n) ORDER BY v",
]
WINDOWS = [
    "SELECT x, sum(x) OVER (w ORDER BY x), count(*) OVER w FROM a WINDOW w AS (PARTITION BY k)",
    "SELECT x, lag(x) OVER Day FROM a WINDOW w AS (PARTITION BY k), day AS (w ORDER BY x)",
    "SELECT k, sum(sum(x)) OVER (), rank() OVER (ORDER BY count(*)) FROM a GROUP BY ALL",
    "SELECT k + 1, lag(k + 1) OVER (ORDER BY k + 1) FROM a GROUP BY k + 1 HAVING count(*) = 1",
    "SELECT DISTINCT count(*) OVER (PARTITION BY k) AS n, n + 1 FROM a",
    "SELECT * FROM (SELECT k, x, count(*) OVER (PARTITION BY k) FROM a) WHERE x > 20 AND k = 2",
    "SELECT * FROM (SELECT k, count(*) OVER (PARTITION BY k), count(*) OVER () FROM a) WHERE k = 2",
    "SELECT DISTINCT ON (k) x FROM a ORDER BY k, x DESC",
    "SELECT * FROM (SELECT DISTINCT ON (1) k, x FROM a ORDER BY x) WHERE x > 20",
]


@pytest.fixture(scope="module")
def db(hr, tmp_path_factory):
    folder = tmp_path_factory.mktemp("relations")
    paths = {name: write_table(folder / f"{name}.arrow", table) for name, table in TABLES.items()}
    for day in (1, 2, 3):
        write_table(folder / f"log/day={day}/0.arrow", {"k": range(50_000), "v": range(50_000)})
    return hr.on(**paths, log=folder / "log")


def plan(db, sql):
    return [line.strip() for (line,) in db.rows(f"EXPLAIN {sql}")]


@pytest.mark.parametrize(
    "statements", [JOINS, SUBQUERIES, SETS, WINDOWS], ids=["joins", "subqueries", "sets", "windows"]
)
def test_answers(db, statements):
    assert_agrees(db, open_duckdb(**TABLES), statements, ordered=False)


def test_using_leaves_the_column_where_the_left_side_has_it(db):
    assert db.table("SELECT * FROM b JOIN a USING (k)").column_names == ["y", "k", "x", "s"]


def test_rows_compare_by_the_rules_of_nulls(db):
    rows = "VALUES (1, 2), (3, NULL)"
    tests = ", ".join(f"{row} IN ({rows})" for row in ("(1, 2)", "(3, 4)", "(5, NULL)"))
    assert db.rows(f"SELECT {tests}, (5, NULL) NOT IN ({rows})") == [(True, None, False, True)]


def test_a_scalar_subquery_with_two_rows_fails(db):
    assert "more than one row" in db.error("SELECT (SELECT y FROM c)")
    assert "more than one row" in db.error("SELECT (SELECT y FROM b WHERE b.k = a.k) FROM a")
    assert db.rows("SELECT (SELECT y FROM b WHERE b.k = a.k) FROM a WHERE x = 20") == [(7,)]


def test_the_outer_side_of_a_join_is_nullable(hr, tmp_path):
    table = pa.table({"k": [1]}, pa.schema([pa.field("k", pa.int64(), nullable=False)]))
    t = hr.on(t=write_table(tmp_path / "t.arrow", table))
    result = t.table("SELECT t.k, u.k, (SELECT k FROM t WHERE k > 1) FROM t LEFT JOIN t u ON false")
    assert [field.nullable for field in result.schema] == [False, True, True]


def test_keys_of_different_types_compare_exactly(hr):
    left = "(VALUES (TIMESTAMP '9000-01-01'), (TIMESTAMP '2025-01-01')) AS l (t)"
    right = "(VALUES ('2025-01-01'::timestamp_ns)) AS r (t)"
    assert hr.rows(f"SELECT count(*) FROM {left} JOIN {right} USING (t)") == [(1,)]
    left, right = "(SELECT -1::bigint AS k)", "(SELECT 18446744073709551615::ubigint AS k)"
    assert hr.rows(f"SELECT count(*) FROM {left} JOIN {right} USING (k)") == [(0,)]


@pytest.mark.parametrize(
    ("sql", "join"),
    [
        ("SELECT v FROM log JOIN a USING (k)", "Inner"),
        ("SELECT v FROM a JOIN log USING (k)", "Inner"),
        ("SELECT v FROM a, log WHERE a.k = log.k", "Inner"),
        ("SELECT v FROM log LEFT JOIN a USING (k)", "Left"),
        ("SELECT v FROM a LEFT JOIN log USING (k)", "Right"),
        ("SELECT v FROM a LEFT JOIN log USING (k) WHERE v > 1", "Inner"),
        ("SELECT v FROM log WHERE k IN (SELECT k FROM a)", "Semi"),
        ("SELECT v FROM log WHERE (k, v) IN (SELECT k, x FROM a)", "Semi"),
        ("SELECT k FROM a WHERE k IN (SELECT k FROM log)", "Right semi"),
        ("SELECT k FROM a WHERE NOT EXISTS (SELECT 1 FROM log WHERE k = a.k)", "Right anti"),
    ],
)
def test_the_smaller_side_is_built(db, sql, join):
    lines = plan(db, sql)
    [line] = [line for line in lines if " join: " in line]
    assert line.startswith(f"{join} join: k = k")
    assert lines[-1].startswith("Scan a:")


def test_a_large_list_loses_its_duplicates_but_not_its_nulls(db):
    sql = "SELECT k IN (SELECT nullif(k, 2) FROM log) FROM a ORDER BY k"
    assert any(line.startswith("Distinct") for line in plan(db, sql))
    assert db.rows(sql) == [(True,), (None,), (None,), (True,), (None,)]


def test_using_takes_a_keyword_inside_brackets(db):
    sql = "SELECT count(*) FROM (log l JOIN log r USING (day, k)) JOIN a USING (k)"
    assert db.rows(sql) == [(12,)]


def test_null_safe_equality_is_a_key(db):
    lines = plan(db, "SELECT x FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k")
    assert "IS NOT DISTINCT FROM" in lines[0]
    assert "filter" not in lines[0]


def test_commas_make_no_product_that_an_order_avoids(db):
    assert "no keys" not in str(plan(db, "SELECT x FROM a, c, b WHERE a.k = b.k AND b.y = c.y"))


@pytest.mark.parametrize(
    ("sql", "files"),
    [
        ("SELECT 1 FROM log l JOIN log r USING (k) WHERE l.day = 1 AND r.day > 1", [1, 2]),
        ("SELECT 1 FROM log l JOIN log r USING (k, day) WHERE day IN (1, 3)", [2, 2]),
        ("SELECT 1 FROM log l LEFT JOIN log r ON l.k = r.k AND r.day = 1 AND l.day = 1", [1, 3]),
        ("SELECT 1 FROM log l FULL JOIN log r ON l.k = r.k AND r.day = 1", [3, 3]),
        ("SELECT 1 FROM log WHERE day = 1 AND k IN (SELECT k FROM log WHERE day > 1)", [1, 2]),
        (
            "SELECT 1 FROM log l WHERE EXISTS (SELECT 1 FROM log WHERE k = l.k AND l.day = 1)",
            [1, 3],
        ),
        ("SELECT * FROM (TABLE log UNION TABLE log) WHERE day = 2", [1, 1]),
        (
            "SELECT * FROM (SELECT day, count(*) OVER (PARTITION BY day) FROM log) WHERE day = 2",
            [1],
        ),
        ("SELECT * FROM (SELECT day, count(*) OVER (PARTITION BY k) FROM log) WHERE day = 2", [3]),
    ],
)
def test_files_are_skipped_where_that_is_safe(db, sql, files):
    assert sorted(int(line.split()[2]) for line in plan(db, sql) if "Scan" in line) == files


def test_windows_that_agree_share_an_operator_and_unread_ones_go(db):
    w = "PARTITION BY k ORDER BY x"
    calls = f"lag(x) OVER ({w}) AS p, sum(x) OVER ({w} ROWS 1 PRECEDING) AS q, rank() OVER () AS r"
    for items, count in [("p, q, r", 2), ("p, q", 1), ("1", 0)]:
        lines = plan(db, f"SELECT {items} FROM (SELECT {calls} FROM a)")
        assert sum(line.startswith("Window") for line in lines) == count


def test_a_repeated_subquery_runs_once(db):
    lines = plan(db, "SELECT (SELECT max(y) FROM c) BETWEEN x AND (SELECT max(y) FROM c) FROM a")
    assert sum(line.startswith("Scan c") for line in lines) == 1
