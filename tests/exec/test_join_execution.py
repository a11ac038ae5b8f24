"""Every kind of join, in memory and past it, against DuckDB."""

import datetime
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from harness import TINY_MORSEL_ROWS, assert_agrees, open_duckdb, write_table

SMALL_BUDGET = "16M"


def make_side(seed, count, key_count, null_share=0.1):
    """`id` is unique. `k`, `s` and `d` are one key in three forms."""
    rng = random.Random(seed)

    def column(limit):
        return [None if rng.random() < null_share else rng.randrange(limit) for _ in range(count)]

    keys = column(key_count)
    names = pa.array([None if key is None else f"key number {key}" for key in keys], pa.string())
    return pa.table(
        {
            "id": pa.array(range(count), pa.int64()),
            "k": pa.array(keys, pa.int32()),
            "s": names,
            "d": names.dictionary_encode(),
            "v": pa.array(column(20), pa.int32()),
            "tag": pa.array([None if n is None else f"tag {n}" for n in column(7)], pa.string()),
        }
    )


def load(hr, folder, batch_rows=None, **tables):
    paths = {
        name: write_table(folder / f"{name}.arrow", table, batch_rows=batch_rows)
        for name, table in tables.items()
    }
    return hr.on(**paths), open_duckdb(**tables)


def pair_joins(on, outputs):
    """The planner builds the smaller table, so the two orders cover both sides of each kind."""
    return [
        f"SELECT {outputs} FROM {left} x {kind} JOIN {right} y ON {on}"
        for kind, left, right in [
            ("INNER", "a", "b"),
            ("LEFT", "a", "b"),
            ("LEFT", "b", "a"),
            ("FULL", "a", "b"),
        ]
    ]


def existence_joins(on, outputs):
    statements = []
    for left, right in ("ab", "ba"):
        test = f"EXISTS (SELECT 1 FROM {right} y WHERE {on})"
        statements += [
            f"SELECT {outputs} FROM {left} x WHERE {test}",
            f"SELECT {outputs} FROM {left} x WHERE NOT {test}",
            f"SELECT {outputs} FROM {left} x WHERE {test} OR x.v = 3",
        ]
    return statements


def list_joins(outputs, lists):
    """IN and NOT IN, where a null makes the answer unknown."""
    statements = []
    for value, query in lists:
        statements += [
            f"SELECT {outputs} FROM a x WHERE {value} NOT IN ({query})",
            f"SELECT {outputs} FROM a x WHERE ({value} IN ({query})) IS NULL",
            f"SELECT {outputs} FROM a x WHERE ({value} IN ({query})) IS TRUE",
        ]
    return statements


CONDITIONS = [
    "x.k = y.k",
    "x.id = y.id",
    "x.k = y.id",
    "x.id = y.k",
    "x.s = y.s",
    "x.d = y.s",
    "x.d = y.d AND x.v = y.v",
    "x.k * 1000003 = y.k * 1000003",
    "x.k = y.k AND x.v < y.v",
    "x.id = y.id AND x.tag <> y.tag",
    "x.k IS NOT DISTINCT FROM y.k AND x.v IS NOT DISTINCT FROM y.v",
    "x.id < y.k - 185",
]
LISTS = [
    ("x.k", "SELECT k FROM b"),
    ("x.k", "SELECT k FROM b WHERE k > 20"),
    ("x.d", "SELECT s FROM b WHERE id < 0"),
    ("x.v", "SELECT v FROM b y WHERE y.k = x.k"),
    ("x.tag", "SELECT tag FROM b y WHERE y.s = x.d AND y.id > x.v * 10"),
    ("x.v", "SELECT v FROM b y WHERE y.id + 2000 < x.id"),
]


@pytest.fixture(scope="module")
def small(hr, tmp_path_factory):
    a, b = make_side(1, 2500, 300), make_side(2, 400, 200)
    return load(hr, tmp_path_factory.mktemp("small"), a=a, b=b)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [{}, {"threads": 64, "morsel_rows": 8 * TINY_MORSEL_ROWS}])
def test_every_kind_on_every_condition(small, flags):
    hr, duck = small
    statements = list_joins("x.id", LISTS)
    for on in CONDITIONS:
        statements += pair_joins(on, "x.id, x.tag, y.id, y.tag")
        statements += existence_joins(on, "x.id, x.d")
    assert_agrees(hr.using(**flags), duck, statements)


def test_inputs_may_be_filtered_empty_or_without_columns(small):
    hr, duck = small
    statements = ["SELECT count(*) FROM a, b", "SELECT count(*), sum(y.v) FROM a, b y"]
    for keep in ["id < 0", "id = 7", "id % 50 = 0", "id % 3 > 0"]:
        for name in "ab":
            view = f"WITH f AS (SELECT * FROM {name} WHERE {keep}) "
            for sql in [
                *pair_joins("x.k = y.id", "x.id, x.d, y.id, y.tag"),
                *pair_joins("x.v = y.v", "count(*), count(x.tag), min(y.s)"),
                *existence_joins("x.k = y.k", "x.id"),
            ]:
                statements.append(view + sql.replace(f" {name} ", " f "))
    assert_agrees(hr, duck, statements)


def test_a_subquery_gives_one_value_or_fails(small):
    hr, duck = small
    assert_agrees(
        hr,
        duck,
        [
            "SELECT id, (SELECT tag FROM b WHERE id = 5) FROM a",
            "SELECT id, (SELECT tag FROM b WHERE id < 0) FROM a",
            "SELECT id, (SELECT tag FROM b y WHERE y.id = x.k * 2) FROM a x",
            "SELECT id, (SELECT s FROM b y WHERE y.k = x.k AND y.id = x.id) FROM a x",
            "SELECT id FROM a WHERE v > (SELECT avg(v) FROM b)",
        ],
    )
    for query in ["SELECT v FROM b", "SELECT v FROM b y WHERE y.k = x.k"]:
        assert "more than one row" in hr.error(f"SELECT ({query}) FROM a x")


KEYS = {
    "bool": pa.array([True, False]),
    "int8": pa.array([-128, -1, 0, 127], pa.int8()),
    "uint16": pa.array([0, 1, 40_000, 65_535], pa.uint16()),
    "int64_ends": pa.array([-(2**63), -1, 0, 2**63 - 1]),
    "int64_top": pa.array([2**63 - 1, 2**63 - 2, 2**63 - 5, -(2**63)]),
    "uint64": pa.array([0, 1, 2, 2**64 - 1], pa.uint64()),
    "float32": pa.array([0.0, float("nan"), 1.5, -0.0], pa.float32()),
    "float64": pa.array([-0.0, float("nan"), float("inf"), 0.0]),
    "decimal": pa.array([Decimal("1.50"), Decimal("-1.50"), Decimal(10**30)]),
    "date": pa.array([datetime.date(2020, 1, day) for day in (1, 2, 9)]),
    "timestamp": pa.array([0, 1, 10**15], pa.timestamp("us", "UTC")),
    "interval": pa.array([(1, 0, 0), (0, 1, 0), (0, 30, 0)], pa.month_day_nano_interval()),
    "string": pa.array(["", "a", "a\0", "é" * 40]),
    "binary": pa.array([b"", b"\0", b"\xff\xfe"]),
}


def test_keys_of_every_type(hr, tmp_path):
    def side(picks):
        return pa.table(
            {"id": range(len(picks))}
            | {
                name: values.take(pa.array([p if p is None else p % len(values) for p in picks]))
                for name, values in KEYS.items()
            }
        )

    hr, duck = load(hr, tmp_path, a=side([0, 1, 2, 3, None] * 3), b=side([0, 1, None, 2, 1]))
    statements = [
        f'SELECT x.id, y.id FROM a x FULL JOIN b y ON x."{name}" {equals} y."{name}"'
        for name in KEYS
        for equals in ("=", "IS NOT DISTINCT FROM")
    ]
    assert_agrees(hr, duck, statements)


def test_nested_columns_pass_through_both_sides(hr, tmp_path):
    def side(count):
        return pa.table(
            {
                "id": range(count),
                "l": [None if i % 5 == 0 else [str(i)] * (i % 3) for i in range(count)],
                "r": [None if i % 7 == 0 else {"n": i, "l": [i, None]} for i in range(count)],
            }
        )

    hr, duck = load(hr, tmp_path, a=side(300), b=side(90))
    outputs = "x.l, x.r, y.l, y.r, x.r.n, y.r.n"
    statements = ["SELECT x.id, y.r, y.l FROM a x, (SELECT * FROM b WHERE id = 8) y"]
    for on in ["x.id = y.id + 50", "x.id % 40 = y.id % 60"]:
        statements += pair_joins(on, outputs.replace("x.r.n, y.r.n", "(x.r).n, (y.r).n"))
    assert_agrees(hr.using(morsel_rows=13), duck, statements)


@pytest.mark.threaded
def test_rows_keep_the_order_of_the_inputs(small):
    hr, duck = small
    hr = hr.using(threads=8, morsel_rows=TINY_MORSEL_ROWS)
    for kind in ["INNER", "LEFT"]:
        for on in ["x.k = y.id", "x.k = y.k", "x.s = y.s AND x.v < y.v"]:
            sql = f"SELECT x.id, y.id FROM a x {kind} JOIN b y ON {on}"
            expected = duck.sql(sql + " ORDER BY 1, 2").fetchall()
            assert hr.rows(sql) == expected
            assert hr.rows(sql + " LIMIT 9 OFFSET 700") == expected[700:709]


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [1, 64])
def test_union_all_gives_one_input_after_another(small, threads):
    hr, duck = small
    parts = [
        "SELECT id, s FROM b",
        "SELECT id, s FROM a WHERE id < 0",
        "SELECT -1, 'one row'",
        "(SELECT id, d FROM a ORDER BY id DESC LIMIT 300)",
        "(SELECT count(*), tag FROM a GROUP BY tag ORDER BY tag)",
        "SELECT id, d FROM a",
    ]
    sql = " UNION ALL ".join(parts)
    hr = hr.using(threads=threads, morsel_rows=2 * TINY_MORSEL_ROWS)
    assert_agrees(hr, duck, [sql, sql + " LIMIT 20 OFFSET 395"], ordered=True)
    assert_agrees(
        hr,
        duck,
        [
            f"SELECT s, count(*), sum(id) FROM ({sql}) u GROUP BY s",
            f"SELECT u.id, y.id FROM ({sql}) u FULL JOIN b y USING (s) UNION ALL SELECT 1, 2",
            "SELECT tag, count(*) FROM a GROUP BY 1 UNION ALL SELECT s, max(id) FROM b GROUP BY 1",
        ],
        ordered=False,
    )


# ---- Large inputs, which are compared by sums ----

PAIR_SUMS = """count(*), sum(x.id), sum(y.id), sum(x.id % 977 * (y.id % 991)), count(x.tag),
    count(y.tag), sum(length(x.s)), sum(length(y.s))"""
ROW_SUMS = "count(*), sum(x.id), count(x.tag), sum(length(x.s))"


def generate(count, key):
    """`key` is SQL over the row's number `i`."""
    return (
        open_duckdb()
        .sql(
            f"""SELECT i AS id, k, 'a key with the number ' || k AS s,
                    nullif(hash(i, {count}) % 20, 0)::INT AS v,
                    'tag ' || nullif(i % 7, 0) AS tag
                FROM (SELECT i, ({key})::BIGINT AS k FROM range({count}) AS r(i))"""
        )
        .to_arrow_table()
    )


@pytest.fixture(scope="module")
def large(hr, tmp_path_factory):
    key = "CASE WHEN i % 10 > 0 THEN hash(i, {}) % 150000 END"
    a, b = generate(200_000, key.format(1)), generate(150_000, key.format(2))
    return load(hr, tmp_path_factory.mktemp("large"), a=a, b=b)


def assert_all_spill(hr, statements):
    for sql, stats in zip(statements, hr.stats(";".join(statements)), strict=True):
        assert stats["spilled_bytes"] > 0, sql


def large_statements():
    return [
        *pair_joins("x.k = y.k", PAIR_SUMS),
        *pair_joins("x.s = y.s AND x.v < y.v", PAIR_SUMS),
        *existence_joins("x.k * 1000003 = y.k * 1000003 AND x.v <> y.v", ROW_SUMS),
        *list_joins(
            ROW_SUMS,
            [
                ("x.s", "SELECT s FROM b WHERE k > 0 OR id = 140000"),
                ("x.s", "SELECT s FROM b WHERE k > 0"),
                ("x.v", "SELECT v FROM b y WHERE y.s = x.s"),
            ],
        ),
        "SELECT count((SELECT s FROM b y WHERE y.id = x.k)) FROM a x",
    ]


@pytest.mark.threaded
def test_large_tables_are_built_by_many_threads(large):
    hr, duck = large
    assert_agrees(hr.using(threads=64, morsel_rows=3000), duck, large_statements()[::3])


@pytest.mark.threaded
def test_strings_of_a_large_table_are_encoded_by_many_threads(large):
    """New strings come at the start, all along, only near the end, and past the limit."""
    hr, duck = large
    texts = [
        "tag",
        "'a rather long name for ' || id // 700",
        "CASE WHEN id > 149990 THEN s ELSE repeat(tag, 100) END",
        "(id // 2)::VARCHAR",
    ]
    statements = [
        f"""SELECT right(y.text, 3), count(*), sum(x.id), sum(length(y.text)) FROM a x
            JOIN (SELECT id, {text} AS text FROM b) y USING (id) GROUP BY 1"""
        for text in texts
    ]
    assert_agrees(hr.using(threads=8), duck, statements, ordered=False)


@pytest.mark.threaded
@pytest.mark.parametrize(("threads", "step"), [(2, 1), (16, 5)])
def test_joins_spill_by_partitions(large, tmp_path, threads, step):
    hr, duck = large
    hr = hr.using(memory=SMALL_BUDGET, threads=threads, temp_dir=tmp_path)
    statements = large_statements()[::step]
    assert_agrees(hr, duck, statements)
    assert_all_spill(hr, statements[:2])
    assert not list(tmp_path.iterdir())


def test_a_tree_of_operators_shares_a_small_budget(large):
    hr, duck = large
    sql = """
        SELECT x.s, count(*) AS n, sum(z.n) AS total, max(w.s) AS last
        FROM a x
        JOIN b y ON x.id = y.k
        LEFT JOIN (SELECT s, count(*) AS n FROM a GROUP BY s) z ON z.s = y.s
        JOIN (SELECT * FROM a UNION ALL SELECT * FROM b) w ON w.id = y.id
        GROUP BY x.s ORDER BY total DESC NULLS LAST, x.s"""
    assert_agrees(hr.using(memory="32M", threads=2), duck, sql)


def test_spilled_rows_reach_a_reader_that_stops_early(large):
    hr, _ = large
    sql = "SELECT x.s, y.s FROM a x JOIN b y ON x.k = y.k LIMIT 30000"
    found = hr.rows(sql, memory=SMALL_BUDGET, threads=4)
    assert len(found) == 30_000
    assert all(left == right for left, right in found)


@pytest.fixture(scope="module")
def skewed(hr, tmp_path_factory):
    """One key fills nearly all of `b`, which is the smaller."""
    a = generate(170_000, "CASE WHEN i % 17000 = 0 THEN 7 ELSE i + 8 END")
    b = generate(160_000, "CASE WHEN i % 50 = 0 THEN i ELSE 7 END")
    return load(hr, tmp_path_factory.mktemp("skewed"), a=a, b=b)


@pytest.mark.threaded
def test_one_giant_key_is_joined_in_blocks(skewed):
    hr, duck = skewed
    hr = hr.using(memory=SMALL_BUDGET, threads=3)
    rare = "x.s = y.s AND x.id - 2 < y.id AND x.id + 2 > y.id AND x.v < y.v"
    statements = [
        *pair_joins("x.s = y.s", PAIR_SUMS),
        *pair_joins(rare, PAIR_SUMS),
        *existence_joins(rare, ROW_SUMS),
    ]
    assert_agrees(hr, duck, statements)
    assert_all_spill(hr, statements[:4])


def test_what_a_row_found_in_one_block_counts_in_the_next(skewed):
    """DuckDB is slow on these, so the answers are worked out from the rows with the giant key."""
    hr, _ = skewed
    hr = hr.using(memory=SMALL_BUDGET, threads=3)
    heavy = range(0, 170_000, 17_000)
    for null_at in (1, 85_001, 159_999):
        items = f"SELECT nullif(id - 1, {null_at - 1}) FROM b y WHERE y.s = x.s"
        sql = f"SELECT id, id IN ({items}) FROM a x WHERE k = 7 ORDER BY id"
        assert hr.rows(sql) == [(i, i != null_at - 1 or None) for i in heavy]
        assert_all_spill(hr, [sql])
    sql = "SELECT sum((SELECT id FROM b y WHERE y.s = x.s AND y.id - x.id = 1)) FROM a x"
    assert hr.rows(sql) == [(sum(i + 1 for i in heavy),)]
    far_apart = "y.s = x.s AND y.id - x.id IN (1, 150001)"
    sql = f"SELECT sum((SELECT id FROM b y WHERE {far_apart})) FROM a x"
    assert "more than one row" in hr.error(sql)


def test_a_join_without_keys_is_done_in_blocks(skewed):
    hr, duck = skewed
    hr = hr.using(memory=SMALL_BUDGET, threads=2)
    few = "WITH f AS (SELECT * FROM a WHERE id % 9000 = 0) "
    statements = [
        few + "SELECT id, EXISTS (SELECT 1 FROM b y WHERE y.id > x.id AND y.s > x.s) FROM f x",
        few + "SELECT id, s IN (SELECT s FROM b y WHERE y.id > x.id) FROM f x",
    ]
    assert_agrees(hr, duck, statements)
    assert_all_spill(hr, statements[1:])


def test_a_huge_fan_out_can_be_stopped(large):
    hr, _ = large
    hr = hr.using(memory="64M")
    assert len(hr.rows("SELECT x.id, y.id FROM a x, b y LIMIT 100000")) == 100_000
    assert hr.rows("SELECT x.id, y.id FROM a x JOIN b y ON x.id + y.id < 1 LIMIT 1") == [(0, 0)]
    sql = "SELECT count(*) FROM a x JOIN b y ON x.id + y.id < 0"
    assert "time" in hr.error(sql, timeout="0.3")


def test_an_empty_build_side_spares_the_probe_side(large):
    hr, _ = large
    [stats] = hr.stats("SELECT x.s FROM a x JOIN (SELECT k FROM b WHERE v = id - 1e9) y USING (k)")
    assert stats["rows_scanned"] == 150_000


def test_later_inputs_of_a_union_are_not_read_until_needed(large):
    hr, _ = large
    [stats] = hr.stats("SELECT s FROM a UNION ALL SELECT s FROM b LIMIT 5", morsel_rows=2048)
    assert stats["rows_scanned"] < 200_000
