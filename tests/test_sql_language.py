"""What names and forms of SQL mean, and what the planner makes of them."""

import datetime

import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table

POINT = pa.struct([("X", pa.int32()), ("inner", pa.struct([("y", pa.string())]))])
TABLE = pa.table(
    {
        "a": pa.array([3, 1, None, 2, 1, -4], pa.int32()),
        "b": pa.array([10, 20, 30, None, 20, 60], pa.int64()),
        "Name": ["x", "y%", None, "x", "Z", " y "],
        "flag": [True, False, None, True, True, False],
        "user": list("uvwuvw"),
        "Day": [datetime.date(2025, 3, day) for day in (1, 1, 2, 2, 3, 3)],
        "end": range(6),
        "s": pa.array([{"X": 1, "inner": {"y": "p"}}, None, {"X": 2, "inner": None}] * 2, POINT),
        "l": [[1, 2], [], None, [3], [None, 4], [1, 2]],
    }
)

AGREED = {
    "names": [
        'SELECT A, "NAME", t.B, T."day", t.end, "end", t.user FROM T',
        "SELECT x.a, x.* FROM t x",
        "SELECT p, q, name FROM t AS x (p, q)",
        "SELECT s.x, t.s.X, (s).x, s.inner.y, (t.s).inner.y, l[1], t.l[2] FROM t",
        "SELECT s.* FROM t",
        "SELECT s.a, s.s.x FROM t AS s",
        "SELECT a AS from, b AS select, a AS join FROM t",
    ],
    "aliases": [
        "SELECT a + 1 AS c, c * 2 AS d, d + c FROM t WHERE d > 4",
        "SELECT -a AS a, a + 1 FROM t WHERE a > 1",
        "SELECT -a AS a FROM t ORDER BY a",
        "SELECT -a AS a FROM t ORDER BY a + 0",
        "SELECT -a AS a FROM t ORDER BY t.a",
        "SELECT a AS b, b AS a FROM t ORDER BY a, b",
        "SELECT a % 2 AS a, count(*) FROM t GROUP BY a",
        "SELECT a % 2 AS odd, sum(b) AS b FROM t GROUP BY odd HAVING b > 30 ORDER BY b, odd",
        "SELECT sum(b) AS b FROM t HAVING b > 100",
        "SELECT name, sum(b) AS total, total * 2 FROM t GROUP BY 1 ORDER BY -total, 1",
    ],
    "groups": [
        "SELECT (a + b) * 2, a, count(*) FROM t GROUP BY a, a + b",
        "SELECT count(*) > 0 OR (a > 1 AND flag) FROM t GROUP BY a > 1 AND flag",
        "SELECT s.inner.y, count(*) FROM t GROUP BY t.s.inner.y",
        "SELECT t.s.x + 1, count(*) FROM t GROUP BY (s).x",
        "SELECT l[1], count(*) FROM t GROUP BY l[1]",
        "SELECT * FROM (SELECT a, name FROM t) GROUP BY 2, 1, a",
        "SELECT 7, count(*) FROM t WHERE a > 99 GROUP BY 1",
        "SELECT 7 FROM t WHERE a > 99 HAVING true",
        "SELECT 7 FROM t ORDER BY count(*)",
        "SELECT flag AND false, count(*) FROM t GROUP BY 1",
        "SELECT NOT (flag OR true), a + NULL FROM t GROUP BY flag OR true, a + NULL",
        "SELECT flag AND false, count(*) FROM t WHERE a > 99 GROUP BY ALL",
        "SELECT coalesce(1, a), CASE WHEN true THEN b ELSE a END FROM t GROUP BY 1, 2",
        "SELECT count(*) FROM t GROUP BY ()",
        "SELECT a, b FROM t GROUP BY (a, b)",
        "SELECT name, 1, sum(b) AS total, total + 1 FROM t GROUP BY name ORDER BY ALL",
        "SELECT name, a % 2, 1, sum(b) FROM t GROUP BY ALL ORDER BY ALL DESC",
        "SELECT count(a), count(DISTINCT a), count(a) FILTER (WHERE flag), count(a) FROM t",
        "SELECT DISTINCT a, a, 1 FROM t ORDER BY -a NULLS FIRST",
        "SELECT DISTINCT count(*) FROM t GROUP BY a ORDER BY count(*)",
    ],
    "operators": [
        "SELECT a==1, 1 + b // 7 * 2, a//-1, 2 ** a, 2 ^ 3, +a, - -a FROM t",
        "SELECT b & 6, b | 1, b << 2, b >> 1 + 1 FROM t",
        "SELECT a NOT /* comment */ IN (1, 2), a IS NOT DISTINCT FROM NULL FROM t",
        "SELECT flag IS TRUE, flag IS NOT TRUE, flag IS FALSE, flag IS NOT FALSE FROM t",
        "SELECT flag IS UNKNOWN, flag IS NOT UNKNOWN, a ISNULL, a NOTNULL FROM t",
        "SELECT name LIKE '_!%' ESCAPE '!', name NOT ILIKE 'z', name ~~ 'x' FROM t",
        "SELECT name NOT LIKE '_!%' ESCAPE '!', name NOT ILIKE 'Y!%' ESCAPE '!' FROM t",
        "SELECT CASE a WHEN 1 THEN 'one' WHEN NULL THEN 'null' END FROM t",
        "SELECT trim(name), trim(LEADING FROM name), trim(BOTH 'x' FROM name) FROM t",
        "SELECT position('y' IN name), substring(name FROM 2), substring(name FOR 1) FROM t",
        "SELECT extract(DOW FROM day), extract(Month FROM day), extract('year' FROM day) FROM t",
        "SELECT name IS DISTINCT FROM 'x', TRY_CAST(name AS int), ARRAY[a, 1] FROM t",
    ],
    "literals": [
        "SELECT 0, -5, 2147483648, -2147483648, -9223372036854775808, 1.50, 1e3",
        "SELECT 'it''s', E'a\\tb', $$'$$, '#1', ';', 'é' -- comment",
        "SELECT INTERVAL '2' HOUR, INTERVAL '2' hours, INTERVAL 3 WEEKS, INTERVAL '-1' DAY",
        "SELECT INTERVAL '1.5' SECOND, INTERVAL 1 QUARTER, INTERVAL '1 day' AS days",
    ],
    "limits": [
        "SELECT a FROM t LIMIT 1 + 1 OFFSET 2",
        "SELECT a FROM t ORDER BY b DESC, a OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY",
        "SELECT a FROM t ORDER BY a FETCH FIRST ROW ONLY",
        "SELECT a FROM t LIMIT ALL",
        "SELECT a FROM t LIMIT NULL OFFSET NULL",
        "SELECT a FROM t ORDER BY a LIMIT 9223372036854775807 OFFSET 9223372036854775807",
        "SELECT a FROM t ORDER BY a LIMIT 0",
    ],
    "nesting": [
        "SELECT * FROM ((SELECT a FROM t)) WHERE a > 1",
        "SELECT * FROM ((SELECT a FROM t) ORDER BY a LIMIT 3) WHERE a > 1",
        "SELECT a + 1 FROM (SELECT a FROM t ORDER BY a DESC) LIMIT 2",
        "SELECT n FROM (SELECT name, count(*) AS n FROM t GROUP BY 1) WHERE name = 'x' AND n > 1",
        "SELECT * FROM (SELECT count(*) AS n FROM t) WHERE false",
        "SELECT count(*) FROM (SELECT count(*) FROM t WHERE false)",
        "SELECT count(*) FROM (SELECT DISTINCT a, name FROM t)",
        "SELECT * FROM (SELECT 1 AS one, 'x' AS text, NULL AS nothing FROM t) WHERE one = 1",
        "SELECT * FROM (SELECT a > 0 AND flag AS kept FROM t) WHERE kept",
        "SELECT z FROM (SELECT a, a AS z FROM t) WHERE a = 1",
        "WITH t AS (SELECT a + 1 AS a FROM t), u (z) AS (SELECT a * 2 FROM t) SELECT * FROM u",
        "WITH c AS (SELECT 1 AS x) SELECT * FROM (WITH c AS (SELECT x + 1 FROM c) TABLE c)",
        "WITH c AS NOT MATERIALIZED (VALUES (1), (2)) SELECT sum(col0) FROM c",
        "SELECT y, x FROM (VALUES (1, 'a'), (2.5, NULL)) AS v (x, y) WHERE x > 1",
        "VALUES (2), (NULL), (1) ORDER BY 1 LIMIT 2",
    ],
}


@pytest.fixture(scope="module")
def t(hr, tmp_path_factory):
    return hr.on(t=write_table(tmp_path_factory.mktemp("language") / "it's.arrow", TABLE))


@pytest.fixture
def days(hr, tmp_path):
    """Two partitions. Only the second has the column `late`."""
    write_table(tmp_path / "day=1/0.arrow", {"a": [1, 2], "b": [3, 3]})
    write_table(tmp_path / "day=2/0.arrow", {"a": [1, 4], "b": [5, 6], "late": [7, 8]})
    return hr.on(t=tmp_path)


@pytest.mark.parametrize("topic", AGREED)
def test_agrees_with_duckdb(t, topic):
    duck = open_duckdb(t=TABLE)
    assert_agrees(t, duck, [sql + "\n" for sql in AGREED[topic]])


@pytest.mark.parametrize(
    ("items", "meaning"),
    [
        ("a BETWEEN SYMMETRIC 2 AND 1", "a BETWEEN 1 AND 2"),
        ("a NOT BETWEEN SYMMETRIC 1 AND 2", "a NOT BETWEEN 1 AND 2"),
        ("a!=-4, a%-3, name||-1", "a != -4, a % -3, name || -1"),
        ("s AS point, point.x", "s, s.x"),
        ("1 distinct", "1"),
        ("name ~ 'y', name !~* 'z'", "name LIKE '%y%', name NOT ILIKE '%z%'"),
    ],
)
def test_forms_that_duckdb_lacks(t, items, meaning):
    assert t.rows(f"SELECT {items} FROM t") == t.rows(f"SELECT {meaning} FROM t")


def test_having_prefers_a_key_to_an_alias_inside_it(t):
    sql = "SELECT a + 1 AS a FROM t GROUP BY a + 1 HAVING a + 1 > 2 ORDER BY 1"
    assert t.rows(sql) == [(3,), (4,)]


def test_names_of_results(t):
    result = t.table(
        'SELECT name, DAY, user, s.x, (s).INNER, a AS MixedCase, a "with ""quotes""", a Value,'
        " abs(a) AS Abs, a  +  /* comment */ 1, l[1], a IS DISTINCT FROM b, (b) FROM t"
    )
    assert result.column_names == [
        *("Name", "Day", "user", "X", "inner", "MixedCase", 'with "quotes"', "Value", "Abs"),
        *("a + 1", "l[1]", "a IS DISTINCT FROM b", "b"),
    ]
    assert t.table("SELECT * FROM (SELECT COUNT(*), 1 FROM t) AS q (Year)").column_names == [
        "Year",
        "1",
    ]


def test_long_names_stay_whole(hr, tmp_path):
    first, second, alias = "é" * 40 + "a", "é" * 40 + "b", "Z" * 300
    t = hr.on(**{alias: write_table(tmp_path / "t.arrow", {first: [1], second: [2]})})
    result = t.table(f'SELECT {second.upper()}, {alias}."{first}" AS {alias} FROM {alias}')
    assert result.to_pydict() == {second: [2], alias: [1]}


def test_an_exact_spelling_wins(hr, tmp_path):
    columns = {"value": [1, 2], "Value": [4, 3], "id": [5, 5], "ID": [6, 6]}
    t = hr.on(t=write_table(tmp_path / "t.arrow", columns))
    assert t.rows('SELECT Value, value, "ID", t.id FROM t LIMIT 1') == [(4, 1, 6, 5)]
    assert t.rows("SELECT value FROM t ORDER BY Value") == [(2,), (1,)]
    assert "ambiguous" in t.error("SELECT VALUE FROM t")


def test_columns_of_one_name(hr, tmp_path):
    table = pa.table([[1], ["x"]], names=["c", "c"])
    t = hr.on(t=write_table(tmp_path / "t.arrow", table))
    assert t.table("SELECT * FROM (SELECT DISTINCT * FROM t)").equals(table)
    assert t.rows("SELECT q, p FROM t AS t (p, q)") == [("x", 1)]
    assert "ambiguous" in t.error("SELECT c FROM t")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT c FROM t",
        "SELECT c FROM t GROUP BY c",
        "WITH q AS (SELECT DISTINCT c AS d, 1 + 1 FROM t) SELECT d AS c FROM q ORDER BY -d LIMIT 1",
    ],
)
def test_a_column_keeps_its_field(hr, tmp_path, sql):
    field = pa.field("c", pa.int16(), nullable=False, metadata={"unit": "ms"})
    t = hr.on(t=write_table(tmp_path / "t.arrow", pa.table([[1]], schema=pa.schema([field]))))
    assert t.table(sql).field(0).equals(field, check_metadata=True)


def test_names_of_types(hr):
    types = {
        "tinyint": pa.int8(),
        "int8": pa.int64(),
        "INTEGER": pa.int32(),
        "UBigInt": pa.uint64(),
        "float": pa.float32(),
        "float(53)": pa.float64(),
        "double": pa.float64(),
        "double precision": pa.float64(),
        "decimal": pa.decimal128(18, 3),
        "numeric(5)": pa.decimal128(5, 0),
        "string": pa.string(),
        "character varying(3)": pa.string(),
        "binary": pa.binary(),
        "timestamp(2)": pa.timestamp("ms"),
        "timestamp_ns": pa.timestamp("ns"),
        "timestamp with time zone": pa.timestamp("us", "UTC"),
        "time": pa.time64("us"),
        "smallint[]": pa.list_(pa.int16()),
    }
    result = hr.table("SELECT " + ", ".join(f"CAST(NULL AS {name})" for name in types))
    assert result.schema.types == list(types.values())


def test_the_clock_stands_still(hr):
    before = datetime.datetime.now(datetime.UTC)
    [row] = hr.table("SELECT now() a, current_timestamp b, current_date c").to_pylist()
    assert before <= row["a"] == row["b"] <= datetime.datetime.now(datetime.UTC)
    assert row["c"] == row["a"].date()


def test_paths(hr, t):
    path = str(t.tables["t"]).replace("'", "''")
    assert hr.rows(f"""SELECT max("it's".a) FROM '{path}'""") == [(3,)]
    assert hr.rows(f"SELECT max(x.a) FROM (SELECT * FROM /* é */ '{path}' AS y) x") == [(3,)]
    assert hr.rows(f"DESCRIBE '{path}'") == t.rows("DESCRIBE t")


def test_describe(t):
    assert t.rows("DESCRIBE SELECT name, count(*) AS n FROM t GROUP BY 1") == [
        ("Name", "string", "YES"),
        ("n", "int64", "YES"),
    ]
    assert t.stats("DESCRIBE t")[0]["rows_scanned"] == 0


def test_a_script_splits_only_at_real_semicolons(hr):
    script = ";SELECT ';' AS \";\" /* ; */; -- ;\n;SELECT $$;$$ AS b;"
    assert hr.text(script, format="jsonl").split() == ['{";":";"}', '{"b":";"}']


def plan(t, sql):
    return [line.strip() for (line,) in t.rows("EXPLAIN " + sql)]


def test_filters_and_columns_reach_the_scan(t):
    lines = plan(
        t,
        "WITH g AS (SELECT a + 1 AS k, sum(b) AS total, max(name) FROM (TABLE t) GROUP BY 1)"
        " SELECT total FROM g WHERE k > 2 AND total > 5 ORDER BY 1 LIMIT 2 OFFSET 1",
    )
    kinds = [line.split()[0].rstrip(":") for line in lines]
    assert kinds == ["Project", "Limit", "Sort", "Filter", "Aggregate", "Scan"]
    assert lines[2].endswith("top 3")
    assert "columns a, b; filter" in lines[5]


def test_a_filter_never_splits_a_group(hr):
    zeros = "(VALUES ('0.0'::double), ('-0.0'::double))"
    groups = f"SELECT col0, count(*) AS n FROM {zeros} GROUP BY 1"
    assert hr.rows(f"SELECT n FROM ({groups}) WHERE col0::text = '0.0'") in ([(2,)], [])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(a) FROM t WHERE day = 1 AND b > 0",
        "SELECT sum(a) FROM t AS e WHERE e.DAY BETWEEN 0 AND 1",
        "SELECT sum(a) FROM t GROUP BY day HAVING day + 1 IN (2)",
        "WITH c AS (SELECT * FROM t) SELECT sum(q.a) FROM (SELECT a, day FROM c) q WHERE q.day < 2",
        "SELECT s FROM (SELECT day, sum(a) AS s FROM t GROUP BY day) WHERE day = 1",
    ],
)
def test_partition_filters_leave_files_unopened(days, tmp_path, sql):
    (tmp_path / "day=2/0.arrow").write_bytes(b"damaged")
    assert days.rows(sql) == [(3,)]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT b FROM (SELECT a AS day, b FROM t) WHERE day = 1", [(3,), (5,)]),
        ("SELECT b FROM t AS t (day, b, late, d) WHERE day = 1", [(3,), (5,)]),
        ("SELECT a FROM (SELECT a, day + 1 AS day FROM t) WHERE day = 2", [(1,), (2,)]),
        ("SELECT a FROM (SELECT * FROM t LIMIT 3) WHERE day = 2", [(1,)]),
        ("SELECT n FROM (SELECT count(*) AS n, max(day) AS day FROM t) WHERE day = 2", [(4,)]),
        ("SELECT sum(a) AS day FROM t HAVING day > 1", [(8,)]),
        ("SELECT a, late FROM t WHERE day = 1", [(1, None), (2, None)]),
        ("SELECT a, late FROM t WHERE day = 9", []),
    ],
)
def test_a_lookalike_of_a_partition_filter_loses_no_rows(days, sql, expected):
    assert days.rows(sql) == expected


def test_a_renamed_partition_column_still_skips_rows(days):
    assert "(1 skipped)" in plan(days, "SELECT a FROM (SELECT a, day d FROM t) WHERE d = 1")[-1]
