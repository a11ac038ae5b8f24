"""Join order, what is drawn out of an OR, estimates and runtime filters."""

import random
import re

import numpy as np
import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table

TABLE_COUNT = 5


def random_table(rng, rows):
    def column(make, kind):
        return pa.array([None if rng.random() < 0.1 else make() for _ in range(rows)], kind)

    spread = rng.choice([rows // 2 + 1, rows + 1, 40])
    return pa.table(
        {
            "id": pa.array(range(rows), pa.int64()),
            "k": column(lambda: rng.randrange(-2, spread), rng.choice([pa.int32(), pa.int64()])),
            "far": column(lambda: rng.randrange(spread) * 10**12, pa.int64()),
            "s": column(lambda: f"s{rng.randrange(spread)}", pa.string()),
            "f": column(lambda: rng.randrange(spread) / 2, pa.float64()),
            "v": column(lambda: rng.randrange(8), pa.int8()),
        }
    )


def random_link(rng, new, old):
    key = rng.choice(["k", "k", "far", "s", "f"])
    equal = rng.choice(
        [f"{new}.{key} = {old}.{key}", f"{new}.id = {old}.k", f"{new}.id = {old}.id"]
    )
    return rng.choice(
        [
            *[equal] * 4,
            f"{equal} AND {new}.v = {old}.v",
            f"{equal} AND {new}.v < {old}.v",
            f"{new}.{key} IS NOT DISTINCT FROM {old}.{key} AND {new}.id % 3 = {old}.id % 3",
            f"({equal} AND {new}.v<3 AND {old}.v>1) OR ({old}.v = 1 AND {equal} AND {new}.v>4)",
            f"({equal} AND {new}.v < 3) OR ({equal})",
        ]
    )


def random_source(rng):
    table = f"t{rng.randrange(TABLE_COUNT)}"
    grouped = "k, min(id) AS id, max(far) AS far, min(s) AS s, min(f) AS f, count(*) % 8 AS v"
    return rng.choice(
        [
            *[table] * 4,
            f"(SELECT * FROM {table} WHERE v < 3)",
            f"(SELECT {grouped} FROM {table} GROUP BY k)",
            f"(SELECT * FROM {table} WHERE v = 1 UNION ALL SELECT * FROM t1 WHERE v > 5)",
        ]
    )


def random_join(rng, width):
    names, sources, filters = ["a0"], f"{random_source(rng)} a0", []
    for number in range(1, width):
        new, old = f"a{number}", rng.choice(names)
        source, link = f"{random_source(rng)} {new}", random_link(rng, new, old)
        link = link if number < 4 else f"{new}.id = {old}.id"  # Or the rows would be too many.
        kind = rng.choice([*["JOIN"] * 5, "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "EXISTS", "IN"])
        negation = rng.choice(["", "NOT "])
        if kind == "EXISTS":
            filters.append(f"{negation}EXISTS (SELECT 1 FROM {source} WHERE {link})")
        elif kind == "IN":
            test = f"{old}.k {negation}IN (SELECT id FROM {source} WHERE v < 6)"
            filters.append(rng.choice([test, f"({test} OR {old}.v = 2)"]))
        else:
            sources += f" {kind} {source} ON {link}"
            names.append(new)
    a, b = rng.choice(names), rng.choice(names)
    filters += rng.sample(
        [
            f"{a}.v < 6",
            f"coalesce({b}.v, 0) <= {a}.id",
            f"(({a}.v < 4 AND {b}.v > 2) OR ({a}.v > 5 AND {b}.s IS NULL))",
            "true",
        ],
        rng.randint(1, 2),
    )
    sums = ", ".join(f"sum({name}.id), count({name}.s)" for name in names)
    return f"SELECT count(*), {sums} FROM {sources} WHERE {' AND '.join(filters)}"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("optimizer", ["true", "false"])
def test_random_joins_agree_with_duckdb(hr, tmp_path, seed, optimizer):
    rng = random.Random(seed)
    tables = {f"t{i}": random_table(rng, rows) for i, rows in enumerate([3, 30, 60, 120, 300])}
    paths = {n: write_table(tmp_path / f"{n}.arrow", t, batch_rows=100) for n, t in tables.items()}
    statements = [random_join(rng, rng.choice([2, 3, 4, 5, 6, 15])) for _ in range(40)]
    engine = hr.on(**paths).using(optimizer=optimizer, morsel_rows=rng.choice([None, 32]))
    assert_agrees(engine, open_duckdb(**tables), statements)


FACT_ROWS = 400_000


@pytest.fixture(scope="module")
def star(hr, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("star"), np.random.default_rng(1)
    numbers = np.arange(1000)
    tables = {
        "facts": {
            "id": np.arange(FACT_ROWS),
            "user": rng.integers(0, 1000, FACT_ROWS),
            "page": rng.integers(0, 1000, FACT_ROWS),
            "text": pa.array(rng.integers(0, 5000, FACT_ROWS)).cast(pa.string()),
        },
        "users": {
            "user": numbers,
            "tier": numbers % 100,
            "name": pa.array(numbers).cast(pa.string()),
        },
        "pages": {"page": numbers, "kind": numbers % 2},
    }
    return hr.on(**{n: write_table(folder / f"{n}.arrow", t) for n, t in tables.items()})


def operators(engine, sql):
    """Each line of the plan, with the rows that were expected and those that came."""
    text = engine.text(f"EXPLAIN ANALYZE {sql}")
    found = re.findall(r"^\W*(.*)  \(expected (\d+)\)  \[(\d+) row", text, re.MULTILINE)
    return [(line, int(expected), int(rows)) for line, expected, rows in found]


def scanned(engine, sql, table):
    return [rows for line, _, rows in operators(engine, sql) if line.startswith(f"Scan {table}")]


def test_the_join_that_drops_the_most_comes_first(star):
    sql = (
        "SELECT count(*) FROM facts JOIN pages USING (page) JOIN users USING (user) WHERE tier = 7"
    )
    joins = [operator for operator in operators(star, sql) if "join" in operator[0]]
    assert ["user" in line for line, _, _ in joins] == [False, True]
    assert all(rows / 1.5 < expected < rows * 1.5 for _, expected, rows in joins)


@pytest.mark.parametrize(
    "clauses",
    [
        "GROUP BY name, tier",
        "GROUP BY facts.user, name",
        "WHERE tier < 10 GROUP BY facts.user",
        "WHERE tier < 10 GROUP BY upper(name), tier + 1",
        "GROUP BY facts.user % 20, left(text, 1)",
    ],
)
def test_groups_are_estimated_through_joins(star, clauses):
    joined = "facts JOIN pages USING (page) JOIN users ON facts.user = users.user"
    found = operators(star, f"SELECT count(DISTINCT id) FROM {joined} {clauses}")
    _, expected, rows = next(operator for operator in found if "Aggregate" in operator[0])
    assert rows / 1.5 < expected < rows * 1.5


@pytest.mark.parametrize(
    ("key", "condition"),
    [("spread", "kind = 3"), ("early", "era = 0")],
    ids=["keys all over the lookup", "keys in one part of it"],
)
def test_a_filtered_lookup_keeps_its_share_of_the_keys_in_use(hr, tmp_path, key, condition):
    rng = np.random.default_rng(2)
    ids = np.arange(50_000)
    lookup = {"id": ids, "kind": rng.integers(0, 5, len(ids)), "era": ids // 500}
    picks = rng.integers(0, 2000, 100_000)
    facts = {"spread": picks * 25, "early": picks}
    tables = {"facts": facts, "lookup": lookup}
    engine = hr.on(**{n: write_table(tmp_path / f"{n}.arrow", t) for n, t in tables.items()})
    found = operators(
        engine, f"SELECT count(*) FROM facts JOIN lookup ON {key} = id AND {condition}"
    )
    _, expected, rows = next(operator for operator in found if "join" in operator[0])
    assert rows / 2.5 < expected < rows * 2.5


def test_an_or_gives_a_key_and_a_filter_for_each_table(star):
    plan = star.text(
        "EXPLAIN SELECT count(*) FROM facts f, users u WHERE "
        "(f.user = u.user AND tier = 1 AND page < 9) OR (u.user = f.user AND tier = 2 AND page > 9)"
    )
    assert "no keys" not in plan
    assert len(re.findall(r"Scan .*filter .* OR ", plan)) == 2


def test_a_term_that_can_fail_stays_behind_its_guard(star):
    sql = (
        "SELECT count(*) FROM users u JOIN pages p ON u.user = p.page WHERE "
        "(kind = 7 AND CAST(name || 'x' AS INT) > 0) OR (kind = 8 AND CAST(name || 'x' AS INT) > 0)"
    )
    assert star.rows(sql) == [(0,)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM facts JOIN users USING (user) WHERE tier = 7",
        "SELECT count(*) FROM facts JOIN users ON text = name WHERE tier < 5",
        "SELECT count(*) FROM users WHERE tier = 7 AND user NOT IN (1, 2) AND "
        "NOT EXISTS (SELECT 1 FROM facts WHERE facts.user = users.user)",
        "SELECT count(*) FROM users WHERE tier = 7 AND "
        "user < (SELECT avg(page) FROM facts WHERE facts.user = users.user)",
        "SELECT count(*) FROM facts JOIN pages USING (page) JOIN users USING (user) "
        "WHERE tier = (SELECT DISTINCT kind FROM pages WHERE page IN (1, 3))",
    ],
)
def test_the_keys_that_are_built_drop_rows_in_the_scan(star, sql):
    assert scanned(star, sql, "facts")[0] < FACT_ROWS / 25
    assert scanned(star.using(optimizer="false"), sql, "facts") == [FACT_ROWS]
    assert star.rows(sql) == star.rows(sql, optimizer="false")


def test_the_keys_that_are_built_skip_partitions(hr, tmp_path):
    for day in range(20):
        write_table(tmp_path / "events" / f"day={day}" / "a.arrow", {"x": np.arange(50_000)})
    days = write_table(tmp_path / "days.arrow", {"day": range(20), "kind": range(20)})
    engine = hr.on(events=tmp_path / "events", days=days).using(io="pread")
    sql = "SELECT sum(x) FROM events JOIN days USING (day) WHERE kind IN (3, 17)"
    assert engine.rows(sql) == [(2 * sum(range(50_000)),)]
    [skipping], [reading] = engine.stats(sql), engine.stats(sql, optimizer="false")
    assert skipping["bytes_read"] < reading["bytes_read"] / 4


def test_an_or_over_groups_filters_their_rows(star):
    sql = (
        "SELECT * FROM (SELECT page, count(*) AS n FROM facts GROUP BY page) "
        "WHERE (page = 1 AND n > 0) OR (page = 2 AND n < 0)"
    )
    assert re.search(r"Scan .*filter page = 1 OR page = 2", star.text(f"EXPLAIN {sql}"))
    assert star.rows(sql) == star.rows(sql, optimizer="false")


def test_a_sample_serves_only_the_files_that_it_was_taken_from(hr, tmp_path):
    keys = write_table(tmp_path / "keys.arrow", {"k": range(100)})
    write_table(tmp_path / "t" / "p=1" / "a.arrow", {"k": range(100), "v": [1] * 100})
    write_table(tmp_path / "t" / "p=2" / "a.arrow", {"k": range(100), "v": [2] * 100})
    sql = "EXPLAIN ANALYZE SELECT count(*) FROM t JOIN keys USING (k) WHERE v = 1"
    text = hr.on(t=tmp_path / "t", keys=keys).text(f"{sql} AND p = 1; {sql}; {sql} AND p = 2")
    assert re.findall(r"Scan t.*expected (\d+)", text) == ["100", "100", "1"]
