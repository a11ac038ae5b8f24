"""Rewrites that only large tables get: they happen, and change no answer."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table

FACT_ROWS = 520_000
USER_COUNT = 6000


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    rng = np.random.default_rng(5)
    row = np.arange(FACT_ROWS)
    user = rng.integers(0, USER_COUNT + 50, FACT_ROWS)
    prices = pa.array([Decimal(n) / 4 for n in range(100)] + [None], pa.decimal128(7, 2))
    facts = pa.table({
        "row": row,
        "tick": pa.array(row // 7, mask=row % 100_003 == 5),
        "score": np.where(row % 200_000 == 9, np.nan, rng.integers(0, 9000, FACT_ROWS) / 2),
        "user": pa.array(user, mask=user == 3),
        "price": prices.take(rng.integers(0, len(prices), FACT_ROWS)),
        "code": pa.array(["1", "22", "x"]).take(np.where(user < USER_COUNT, row % 2, 2)),
        "point": pa.StructArray.from_arrays([row % 11, -row], ["a", "b"]),
    })  # fmt: skip
    ids = np.arange(USER_COUNT + 100) % USER_COUNT  # Some match twice.
    users = pa.table({"user": ids, "name": [f"user {n}" for n in ids], "tier": ids % 5})
    folder = tmp_path_factory.mktemp("large")
    paths = {
        "facts": write_table(folder / "facts.arrow", facts),
        "users": write_table(folder / "users.arrow", users),
    }
    return paths, open_duckdb(facts=facts, users=users)


@pytest.fixture
def engine(hr, tables):
    return hr.on(**tables[0])


def test_a_top_n_finds_its_keys_first(engine):
    statements = [
        "FROM facts ORDER BY tick DESC LIMIT 10",  # It cuts through a tie.
        "FROM facts ORDER BY tick NULLS FIRST LIMIT 9 OFFSET 2",
        "FROM facts ORDER BY score DESC, code, row LIMIT 70",
        "SELECT point, upper(code), tick AS t FROM facts WHERE code LIKE '%2' AND row > 99 "
        "AND point.a = 3 ORDER BY t, user DESC LIMIT 5",
        "FROM facts WHERE code = 'none' ORDER BY point.b LIMIT 5",
    ]
    for sql in statements:
        assert engine.text(f"EXPLAIN {sql}").count("Scan facts") == 2
        assert engine.text(sql) == engine.text(sql, optimizer="false")
    assert "join" not in engine.text("EXPLAIN SELECT row, tick FROM facts ORDER BY tick LIMIT 5")


def test_a_top_n_reads_wide_columns_only_where_it_wins(engine):
    sql = "FROM facts ORDER BY row DESC LIMIT 3"
    reading = engine.using(io="pread")
    [late], [early] = reading.stats(sql), reading.stats(sql, optimizer="false")
    assert late["bytes_read"] < early["bytes_read"] / 2


def test_the_first_row_of_each_partition_is_found_by_its_keys(engine):
    def firsts(over, function="row_number", where="true"):
        return f"FROM facts WHERE {where} QUALIFY {function}() OVER ({over}) = 1 ORDER BY row"

    statements = [
        firsts("PARTITION BY user ORDER BY tick DESC"),
        firsts("PARTITION BY tick ORDER BY user", where="row < 9000 OR tick IS NULL"),
        firsts("PARTITION BY user ORDER BY user, point.a"),  # The input's order settles the ties.
        firsts("PARTITION BY code, point.a ORDER BY user", "rank", "code LIKE '%2'"),
        firsts("PARTITION BY user ORDER BY tick", where="tick IS NULL"),
        firsts("ORDER BY tick DESC", "dense_rank"),
        "SELECT DISTINCT ON (user) * FROM facts ORDER BY user, tick DESC, score",
    ]
    for sql in statements:
        assert engine.text(f"EXPLAIN {sql}").count("Scan facts") == 2
        assert engine.text(sql) == engine.text(sql, optimizer="false")
    for sql in [
        firsts("PARTITION BY user ORDER BY tick NULLS FIRST"),
        firsts("PARTITION BY row ORDER BY tick"),
        firsts("PARTITION BY user ORDER BY tick", "count"),
        "FROM facts QUALIFY row_number() OVER (PARTITION BY user ORDER BY tick) <= 2",
        "SELECT *, lead(row) OVER w FROM facts WINDOW w AS (PARTITION BY user ORDER BY tick) "
        "QUALIFY row_number() OVER w = 1",
    ]:
        assert engine.text(f"EXPLAIN {sql}").count("Scan facts") == 1


def test_first_rows_keep_their_ties_when_the_keys_do_not_fit(engine):
    sql = """SELECT count(*), sum(row), max(code) FROM (FROM facts
        QUALIFY row_number() OVER (PARTITION BY tick ORDER BY point.a) = 1)"""
    small = engine.using(memory="8M", threads=2)
    assert re.search(rf"Semi join.*\[{FACT_ROWS} rows", small.text(f"EXPLAIN ANALYZE {sql}"))
    assert small.rows(sql) == engine.rows(sql, optimizer="false")


def test_facts_are_grouped_before_their_join(engine, tables):
    joined = "FROM facts JOIN users USING (user)"
    statements = [
        f"SELECT name, count(*), sum(price - 1), avg(row), min(code), max(tick) "
        f"{joined} GROUP BY 1",
        f"SELECT name, user % 3, count(price) FILTER (row > 9) {joined} GROUP BY ROLLUP (1, 2)",
        f"SELECT DISTINCT name, code {joined} WHERE tier < 4",
    ]
    for sql in statements:
        plan = engine.text(f"EXPLAIN {sql}").split("Inner join")[1]
        assert "Aggregate:" in plan or "Distinct:" in plan
    # The cast fails for the rows that the join drops.
    statements.append(f"SELECT name, sum(code::int)::bigint {joined} GROUP BY 1")
    statements.append(f"SELECT name, sum(price * tier), count(DISTINCT code) {joined} GROUP BY 1")
    assert_agrees(engine, tables[1], statements)


def test_a_shared_join_that_multiplies_rows_is_not_stored(engine, tables):
    sql = """WITH pairs AS {} (SELECT a.user, b.name FROM users a JOIN users b USING (tier)
        WHERE a.user < 200)
        SELECT (SELECT count(*) FROM pairs WHERE user = 7), (SELECT max(name) FROM pairs)"""
    assert "CTE" not in engine.text(f"EXPLAIN {sql.format('')}")
    assert "CTE" in engine.text(f"EXPLAIN {sql.format('MATERIALIZED')}")
    assert_agrees(engine, tables[1], [sql.format("")])


def test_a_cte_is_stored_if_its_copies_would_pass_a_limit(engine):
    tests = " ".join(f"JOIN users u{n} ON u{n}.user = a.user" for n in range(70))
    sql = f"""EXPLAIN WITH pairs AS (SELECT a.user FROM facts a JOIN facts b USING (tick) {tests})
        FROM pairs UNION ALL FROM pairs UNION ALL FROM pairs"""
    assert engine.text(sql).count("read again") == 2


def test_the_joins_of_a_shared_cte_count_once(hr):
    joins = "".join(f" JOIN range(3) r{n}(x) USING (x)" for n in range(30))
    uses = " UNION ALL ".join(["FROM joined"] * 20)
    sql = f"WITH joined AS (SELECT x FROM range(3) r(x){joins}) SELECT sum(x) FROM ({uses})"
    assert hr.rows(sql) == [(60,)]


def test_explain_analyze_has_estimates_without_a_join(engine):
    plan = engine.text(
        "EXPLAIN ANALYZE SELECT max(row) FROM facts WHERE point IS NULL OR user < 600"
    )
    assert plan.count("(expected ") == 2


@pytest.mark.parametrize("key", ["row // 1000", "user % 50", "row // 100_000, upper(code)"])
def test_a_computed_key_is_estimated_from_the_sample(engine, key):
    plan = engine.text(f"EXPLAIN ANALYZE SELECT count(*) FROM facts GROUP BY {key}")
    [(expected, rows)] = re.findall(r"Aggregate.*expected (\d+)\)  \[(\d+) rows", plan)
    assert int(rows) / 2 < int(expected) < int(rows) * 2


def test_a_huge_constant_is_not_printed(hr):
    plans = [
        hr.text(f"EXPLAIN SELECT max(range({size})[x]) FROM range(9) t(x) ORDER BY 1")
        for size in (100_000, 100_001)
    ]
    assert plans[0] != plans[1]
    assert len(plans[0]) < 500


@pytest.mark.parametrize("morsel_rows", [None, 50])
def test_nested_columns_follow_their_rows_through_a_sort(hr, tmp_path, morsel_rows):
    rng = np.random.default_rng(6)

    def maybe(value):
        return None if rng.random() < 0.2 else value

    def texts(most):
        return maybe([maybe(f"t{rng.integers(5)}") for _ in range(rng.integers(most))])

    rows = [
        {
            "k": int(k),
            "s": maybe({"t": maybe(f"t{k % 3}"), "inner": maybe({"l": texts(3), "n": maybe(7)})}),
            "long": texts(60),
            "deep": maybe([maybe({"l": texts(3)}) for _ in range(k % 3)]),
        }
        for k in rng.permutation(600)
    ]
    engine = hr.on(t=write_table(tmp_path / "t.arrow", pa.Table.from_pylist(rows)))
    constant = "{'t': 'c', 'inner': {'l': ['x', NULL], 'n': 1}}"
    both = f"FROM t UNION ALL SELECT k + 0.5, {constant}, ['y'], NULL FROM t"
    sql = (
        f"SELECT k::double AS k, s, long, deep, list_contains(long, 't1') FROM ({both}) ORDER BY k"
    )
    duck = open_duckdb(t=pa.Table.from_pylist(rows))
    assert_agrees(engine.using(morsel_rows=morsel_rows), duck, [sql])
