"""Bad and unsupported SQL: what the error says, where it points, and the limits."""

import pytest

from harness import run, write_table

# Each case is SQL with § where the error must point, and words that it must hold.
REFUSED = [
    ("§INSERT INTO t VALUES (1)", "INSERT"),
    ("§CREATE TABLE u AS SELECT 1", "CREATE"),
    ("§EXPLAIN DELETE FROM t", "other than SELECT"),
    ("EXPLAIN (§FORMAT json) SELECT 1", "FORMAT"),
    ("EXPLAIN §VERBOSE SELECT 1", "verbose"),
    ("SELECT amount §INTO u FROM t", "INTO"),
    ("SELECT * FROM t §FOR UPDATE", "FOR UPDATE"),
    ("SELECT 1 §UNION ALL SELECT 2", "UNION"),
    ("(SELECT 1) §EXCEPT SELECT 2", "EXCEPT"),
    ("SELECT * FROM (SELECT 1 §INTERSECT SELECT 2)", "INTERSECT"),
    ("SELECT 1, 2 FROM t§, t AS u", "join"),
    ("SELECT * FROM 'a.arrow' LEFT §JOIN (SELECT 1) ON true", "JOIN"),
    ("SELECT * FROM §LATERAL (SELECT 1) AS u", "LATERAL"),
    ("SELECT * FROM t §TABLESAMPLE system (1)", "TABLESAMPLE"),
    ("SELECT * FROM §range(3)", "function in FROM"),
    ("SELECT * FROM §main.t", "dot"),
    ("SELECT * FROM ONLY §t", "ONLY"),
    ("WITH §RECURSIVE c AS (SELECT 1) SELECT 1", "RECURSIVE"),
    ("WITH §c AS (DELETE FROM t) SELECT 1", "changes data"),
    ("WITH §c AS (SELECT 1 AS x) CYCLE x SET y USING z SELECT 1", "CYCLE"),
    ("SELECT DISTINCT §ON (amount) amount FROM t", "DISTINCT ON"),
    ("SELECT 1 FROM t GROUP BY §ROLLUP (amount)", "ROLLUP"),
    ("SELECT 1 FROM t GROUP BY DISTINCT §amount", "GROUP BY DISTINCT"),
    ("SELECT §grouping(amount) FROM t GROUP BY amount", "GROUPING"),
    ("SELECT 1 FROM t §WINDOW w AS ()", "WINDOW"),
    ("SELECT 1 FROM t ORDER BY amount §USING <", "USING"),
    ("SELECT 1 FROM t ORDER BY 1 FETCH FIRST 1 ROW WITH §TIES", "TIES"),
    ("SELECT §sum(amount) OVER () FROM t", "OVER"),
    ("SELECT §abs(VARIADIC items) FROM t", "VARIADIC"),
    ("SELECT abs(§x => 1)", "named argument"),
    ("SELECT §pg_catalog.abs(1)", "dot"),
    ("SELECT §(SELECT 1)", "subquery"),
    ("SELECT 1 §IN (SELECT 1)", "subquery"),
    ("SELECT §EXISTS (SELECT 1)", "EXISTS"),
    ("SELECT 1 §= ANY (items) FROM t", "ANY"),
    ("SELECT §(1, 2) IN ((1, 2))", "row"),
    ("SELECT items§[1:2] FROM t", "slice"),
    ("SELECT (§point).* FROM t", ".*"),
    ("SELECT 'a' §COLLATE \"C\"", "COLLATE"),
    ("SELECT 'a' §SIMILAR TO 'a'", "SIMILAR TO"),
    ("SELECT 'a' §IS NORMALIZED", "NORMALIZED"),
    ("SELECT §overlay('a' PLACING 'b' FROM 1)", "overlay"),
    ("SELECT §B'01'", "bit string"),
    ("SELECT 1 §<-> 2", "<->"),
    ("SELECT 1 §OPERATOR(pg_catalog.+) 2", "OPERATOR"),
    ("SELECT §INTERVAL '1:30' HOUR TO MINUTE", "interval"),
    ("SELECT §current_timestamp(0)", "precision"),
    ("SELECT NULL::§uuid", "uuid"),
    ("SELECT NULL::§int[3]", "fixed size"),
    ("SELECT NULL::SETOF §int", "SETOF"),
    ("VALUES (§DEFAULT)", "DEFAULT"),
    ('SELECT §U&"d\\0061ta"', "U&"),
]

INVALID = [
    ("§SELEC 1", "did you mean SELECT"),
    ("SELECT * FROM t WHRE §amount > 1", "did you mean WHERE"),
    ("SELECT 'ééé', §, 1", "syntax error"),
    ("SELECT 1 +§", "ends too soon"),
    ("SELECT 'é', §'open", "unterminated"),
    ("SELECT amount, §end FROM t", "double quotes"),
    ("SELECT §order FROM t", "double quotes"),
    ("SELECT 1; SELECT 'é'; SELECT §nothing_like_it", "unknown column"),
    ("SELECT §amuont FROM t", 'did you mean "amount"'),
    ("SELECT t.§amuont FROM t", 'did you mean "amount"'),
    ("SELECT §sals.amount FROM t AS sales", 'did you mean "sales"'),
    ("SELECT §t.amount FROM t AS sales", 'unknown table or column "t"'),
    ("SELECT amount AS total FROM t ORDER BY §totl", 'did you mean "total"'),
    ("SELECT point.§heigth FROM t", "height"),
    ('SELECT 1 FROM t WHERE amount = §"not a column"', "single quotes"),
    ("WITH sales AS (SELECT 1) SELECT * FROM §slaes", 'did you mean "sales"'),
    ("WITH loop AS (SELECT * FROM §loop) SELECT * FROM loop", "unknown table"),
    ("WITH c AS (SELECT 1), §C AS (SELECT 2) SELECT 1", "twice"),
    ("SELECT §cuont(*) FROM t", 'did you mean "count"'),
    ("SELECT §ruond(1.5)", 'did you mean "round"'),
    ("SELECT 1::§bigitn", 'did you mean "bigint"'),
    ("SELECT 1::§decimal(39, 2)", "precision"),
    ("SELECT 1::§tinyint(3)", "nothing in brackets"),
    ("SELECT §x + 1 AS x", "unknown column"),
    ("SELECT §y AS x, x AS y", "unknown column"),
    ("SELECT 1 AS x, 2 AS x ORDER BY §x", "ambiguous"),
    ("SELECT 1 AS x, 2 AS x, §x", "ambiguous"),
    ("SELECT §amount, count(*) FROM t", "GROUP BY"),
    ("SELECT §q, count(*) FROM t AS t (q)", '"q" must be in GROUP BY'),
    ("SELECT count(*), 1 + §amount FROM t GROUP BY amount + 1", "GROUP BY"),
    ("SELECT §amount FROM t ORDER BY count(*)", "GROUP BY"),
    ("SELECT §* FROM t GROUP BY amount", '"items"'),
    ("SELECT 1 FROM t HAVING §amount > 1", "GROUP BY"),
    ("SELECT 1 FROM t WHERE §sum(amount) > 1", "HAVING"),
    ("SELECT §count(*) FROM t GROUP BY 1", "GROUP BY"),
    ("SELECT sum(§max(amount)) FROM t", "another aggregate"),
    ("SELECT §sum(*) FROM t", "only count"),
    ("SELECT §abs(DISTINCT amount) FROM t", "not an aggregate"),
    ("SELECT §abs(amount) FILTER (WHERE true) FROM t", "not an aggregate"),
    ("SELECT amount FROM t ORDER BY §2", "from 1 to 1"),
    ("SELECT amount FROM t GROUP BY §0", "from 1 to 1"),
    ("SELECT amount FROM t ORDER BY §'amount'", "no effect"),
    ("SELECT DISTINCT amount FROM t ORDER BY §items", "DISTINCT"),
    ("SELECT 1 LIMIT §-1", "negative"),
    ("SELECT 1 FROM t OFFSET §amount", "constant"),
    ("SELECT §*", "FROM"),
    ("§SELECT FROM t", "at least one"),
    ("SELECT §t.* AS x FROM t", "alias"),
    ("SELECT abs(§t.*) FROM t", "*"),
    ("SELECT §amount.* FROM t", "struct"),
    ("SELECT * FROM (SELECT 1) AS §q (a, b)", "2 column names"),
    ("VALUES (1), (§2, 3)", "differ in length"),
    ("SELECT INTERVAL §'1.5' hours", "whole number"),
    ("SELECT * FROM §E'a.arrow'", "plain single quotes"),
]

TOO_DEEP = {
    "brackets": "SELECT " + "(" * 5000 + "1" + ")" * 5000,
    "sum": "SELECT 1" + " + 1" * 20_000,
    "negation": "SELECT " + "NOT " * 5000 + "true",
    "casts": "SELECT 1" + "::int" * 20_000,
    "case": "SELECT " + "CASE WHEN true THEN " * 2000 + "1" + " END" * 2000,
    "subqueries": "SELECT * FROM (" * 2000 + "SELECT 1" + ")" * 2000,
    "unions": "SELECT 1" + " UNION SELECT 1" * 20_000,
    "joins": "SELECT 1 FROM t" + " JOIN t ON true AND true" * 20_000,
    "keywords as fields": "SELECT 1" + " + t.or" * 20_000,
    "keywords as functions": "SELECT 1" + (" + 1" * 400 + " + join(1)") * 50,
    "comments": "SELECT 1" + " + t./**/and" * 20_000,
    "between": "SELECT 1" + " BETWEEN 1 AND 1 IS NULL" * 20_000,
    "subscripts": "SELECT items" + "[1]" * 20_000 + " FROM t",
    "aliases": "SELECT amount a0" + "".join(f", -a{i} a{i + 1}" for i in range(300)) + " FROM t",
    "ctes": "WITH c0 AS (SELECT 1)"
    + "".join(f", c{i + 1} AS (TABLE c{i})" for i in range(500))
    + " TABLE c500",
}


@pytest.fixture(scope="module")
def t(hr, tmp_path_factory):
    columns = {"amount": [1], "items": [[1]], "point": [{"height": 1}]}
    return hr.on(t=write_table(tmp_path_factory.mktemp("errors") / "t.arrow", columns))


def check(t, marked, words):
    """Returns the first line of the error."""
    *_, message, excerpt, caret = t.error(marked.replace("§", "")).splitlines()
    assert words in message
    rest = marked.partition("§")[2]
    assert excerpt[caret.index("^") :][:20] == rest[:20], f"{message}\n{excerpt}\n{caret}"
    return message


@pytest.mark.parametrize(("marked", "words"), REFUSED)
def test_what_is_not_supported_is_refused_by_name(t, marked, words):
    assert "not supported" in check(t, marked, words)


@pytest.mark.parametrize(("marked", "words"), INVALID)
def test_an_error_points_at_its_place(t, marked, words):
    check(t, marked, words)


def test_text_must_be_utf8(hr):
    assert b"UTF-8" in run("query", stdin=b"SELECT 'a\xff'").stderr
    assert "UTF" in hr.error(r"SELECT E'\xff'")


@pytest.mark.parametrize("shape", TOO_DEEP)
def test_deep_nesting_is_refused(t, shape):
    message = t.error(TOO_DEEP[shape])
    assert "too deeply" in message or "too large" in message


def test_nesting_up_to_the_limits_works(t):
    assert t.rows("SELECT amount" + " + amount" * 499 + " FROM t") == [(500,)]
    assert t.rows("SELECT " + "abs(" * 320 + "amount" + ")" * 320 + " FROM t") == [(1,)]
    level = "SELECT DISTINCT max(n) + 1 AS n FROM c{} HAVING count(*) > 0 ORDER BY 1 LIMIT 5"
    chain = "".join(f", c{i + 1} AS ({level.format(i)})" for i in range(98))
    assert t.rows(f"WITH c0 (n) AS (SELECT amount FROM t){chain} TABLE c98") == [(99,)]


def test_long_lists_are_not_deep(t):
    numbers = range(5000)
    conditions = [
        "amount IN (" + ", ".join(map(str, numbers)) + ")",
        " OR ".join(f"amount = {n}" for n in numbers),
        " AND ".join(f"amount BETWEEN -{n} AND 1" for n in numbers),
        "CASE amount" + "".join(f" WHEN {n} THEN true" for n in numbers) + " END",
    ]
    for condition in conditions:
        assert t.rows(f"SELECT amount FROM t WHERE {condition}") == [(1,)]


def test_what_doubles_at_each_level_is_refused(t):
    aliases = "".join(f", a{i} + a{i} AS a{i + 1}" for i in range(60))
    assert "too large" in t.error(f"SELECT amount AS a0{aliases} FROM t")
    between = "(" * 60 + "amount > 0" + " BETWEEN false AND true)" * 60
    assert "too large" in t.error(f"SELECT {between} FROM t")
    stars = "SELECT *, *, *, *, *, *, *, * FROM (" * 30 + "TABLE t" + ")" * 30
    assert "too many columns" in t.error(stars)


def test_a_filter_does_not_double_on_its_way_down(t):
    doubling = "SELECT amount + amount AS amount FROM (" * 60 + "TABLE t" + ")" * 60
    assert t.rows(f"SELECT amount FROM ({doubling}) WHERE amount > 0") == [(2**60,)]


def test_the_length_of_a_statement(hr):
    longest = "SELECT length('{}')".format("x" * (2**20 - len("SELECT length('')")))
    assert hr.rows(longest) == [(2**20 - 17,)]
    assert "too long" in hr.error(longest.replace("x", "xx", 1))
