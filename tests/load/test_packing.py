"""Columns that the cache has packed give the same answers, and take less of it."""

import decimal
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import assert_agrees, open_duckdb, write_table
from kernel_sets import KERNEL_SETS
from serving import serve

ROWS = 21_000
INT64 = np.iinfo(np.int64)


def sprinkled(rng, values, rare):
    """One value in a hundred is replaced by one of `rare`."""
    return np.where(rng.random(ROWS) < 0.01, rng.choice(np.array(rare, values.dtype), ROWS), values)


def make_numbers(rng):
    """A column for each scheme, and for each width that a sum may be given."""
    odd_floats = [np.nan, -0.0, 0.0, np.inf, -np.inf, 5e-324, 1e300]
    return {
        "constant": np.full(ROWS, -7),
        "tiny": rng.integers(-100, 100, ROWS),
        "short": rng.integers(0, 2**16, ROWS).astype(np.int32),
        "signed_short": rng.integers(-(2**15), 2**15, ROWS),
        "word": rng.integers(0, 2**32, ROWS),
        "signed_word": rng.integers(-(2**31), 2**31, ROWS),
        "far": rng.integers(0, 3000, ROWS) + 2**40,
        "sparse": sprinkled(rng, np.zeros(ROWS, np.int32), [5, 900, -70_000]),
        "runs": np.repeat(rng.integers(-(2**45), 2**45, ROWS), rng.integers(1, 80, ROWS))[:ROWS],
        "rising": np.cumsum(rng.integers(0, 1000, ROWS)),
        "few": rng.choice(rng.integers(-(2**44), 2**44, 20), ROWS),
        "extremes": sprinkled(rng, rng.integers(0, 500, ROWS), [INT64.min, INT64.max]),
        "unsigned": sprinkled(rng, rng.integers(0, 500, ROWS).astype(np.uint64), [2**64 - 1]),
        "cents": sprinkled(rng, rng.integers(-(10**5), 10**5, ROWS) / 100, odd_floats),
        "measured": sprinkled(rng, rng.normal(0, 30, ROWS), odd_floats),
        "single": rng.lognormal(3, 1, ROWS).astype(np.float32),
    }


SUMMED = ["constant", "tiny", "short", "signed_short", "word", "signed_word", "far", "sparse"]
SUMMED += ["runs", "rising", "few", "price"]


def make_table(seed, null_share):
    rng = np.random.default_rng(seed)
    columns = make_numbers(rng)
    columns["price"] = [decimal.Decimal(int(n)).scaleb(-2) for n in columns["signed_word"]]
    columns["flag"] = rng.random(ROWS) < 0.3
    columns["kind"] = rng.choice(["a", "b", "c", "d", ""], ROWS)
    columns["text"] = [f"é{n}" * (n % 3) for n in rng.integers(0, 10**6, ROWS)]
    arrays = {n: pa.array(c, mask=rng.random(ROWS) < null_share) for n, c in columns.items()}
    return pa.table({"id": np.arange(ROWS), **arrays})


def make_condition(rng, table):
    """Its constants are values of the column, so that ranges end where a mistake would show."""
    name = rng.choice([name for name in table.column_names if name != "flag"])
    column = table[name].drop_null()
    type_name = {"double": "DOUBLE", "float": "FLOAT", "uint64": "UBIGINT", "int64": "BIGINT"}
    cast = f"::{type_name[str(column.type)]}" if str(column.type) in type_name else ""
    a, b = (f"'{column[rng.randrange(len(column))].as_py()}'{cast}" for _ in range(2))
    tests = [f"{operator} {a}" for operator in ("<", "<=", ">", ">=", "=", "<>")]
    return f"{name} " + rng.choice([*tests, f"BETWEEN {a} AND {b}", f"IN ({a}, {b})", "IS NULL"])


def make_query(rng, table):
    where = " AND ".join(make_condition(rng, table) for _ in range(rng.randint(1, 3)))
    a, b = rng.sample(SUMMED, 2)
    other = rng.choice(table.column_names)
    totals = f"count(*), sum({a}), avg({b}), count({other})"
    return rng.choice(
        [
            f"SELECT {totals} FROM t WHERE {where}",
            f"SELECT kind, {totals} FROM t WHERE {where} GROUP BY ALL",
            f"SELECT flag, kind, {totals}, min({a}), sum({b} + 1) FROM t GROUP BY ALL",
            f"SELECT {rng.choice(['runs', 'few', 'tiny'])}, {totals} FROM t GROUP BY ALL",
            f"SELECT kind, sum({a}) FILTER ({where}), sum({b}) FROM t GROUP BY ALL",
            f"SELECT id, {other} FROM t WHERE {where} AND short < {rng.choice([300, 5000])}",
        ]
    )


def check(hr, path, table, seed, count=40):
    rng = random.Random(seed)
    statements = [make_query(rng, table) for _ in range(count)]
    assert_agrees(hr.on(t=path), open_duckdb(t=table), statements)


@pytest.mark.parametrize("null_share", [0, 0.1])
@pytest.mark.parametrize("simd", KERNEL_SETS)
def test_every_scheme_agrees_with_duckdb(hr, tmp_path, simd, null_share):
    table = make_table(1, null_share)
    path = write_table(tmp_path / "t.arrow", table)
    check(hr.using(pack="always", simd=simd), path, table, f"{simd} {null_share}")


@pytest.mark.parametrize("null_share", [0, 0.1])
@pytest.mark.parametrize("batch_rows", [5001, ROWS])
def test_sums_that_the_scan_makes_itself(hr, tmp_path, batch_rows, null_share):
    """Keys are dictionaries, partitions, or missing from a file. Eight and null are too many."""
    table = make_table(7, null_share)
    for name, count in ("three", 3), ("eight", 8):
        codes = pa.array(
            np.arange(ROWS) // 7 % count, pa.int16(), mask=table["few"].is_null().to_numpy()
        )
        entries = pa.array([None, "x", "x", *"abcde"][:count])
        table = table.append_column(name, pa.DictionaryArray.from_arrays(codes, entries))
    parts = {"a": table, "b": table.drop_columns(["three", "tiny"])}
    for site, part in parts.items():
        (tmp_path / f"site={site}").mkdir()
        write_table(tmp_path / f"site={site}" / "t.arrow", part, batch_rows=batch_rows)
    parts = {site: t.append_column("site", pa.array([site] * ROWS)) for site, t in parts.items()}
    whole = pa.concat_tables(parts.values(), promote_options="permissive")
    # In the last, chunks with many matches and with few take turns.
    conditions = ["true", "short > 9000", "text LIKE '%1%'", "id // 3000 % 2 = 0 OR short < 900"]
    keys = ["1 > 0", "kind", "three", "eight", "upper(three)", "site", "site, kind", "kind, three"]
    rng = random.Random(batch_rows)
    statements = [
        f"SELECT {key}, count(*), sum({a}), avg({a}), sum({b}), count({c}) FROM t"
        f" WHERE {condition} GROUP BY ALL"
        for key in keys
        for condition in conditions
        for a, b, c in [rng.sample(SUMMED[:-1], 3)]
    ]
    assert_agrees(hr.on(t=tmp_path).using(pack="always"), open_duckdb(t=whole), statements)


@pytest.mark.parametrize("batch_rows", [700, 5001])
def test_chunks_that_cross_blocks_and_batches(hr, tmp_path, batch_rows):
    """A list is never packed, so its batches cut the chunks of the columns that are."""
    table = make_table(2, 0.02)
    with_list = table.append_column("items", pa.array([[n] for n in range(ROWS)]))
    path = write_table(tmp_path / "t.arrow", with_list, batch_rows=batch_rows)
    rng = random.Random(batch_rows)
    statements = [
        make_query(rng, table).replace("count(*)", "count(*), sum(items[1])") for _ in range(40)
    ]
    assert_agrees(hr.on(t=path).using(pack="always"), open_duckdb(t=with_list), statements)


@pytest.mark.parametrize("pack", ["always", "off"])
def test_the_bound_of_a_top_n_drops_no_winner(hr, tmp_path, pack):
    table = make_table(6, 0.02)
    path = write_table(tmp_path / "t.arrow", table)
    statements = [
        f"SELECT id, text FROM t {where} ORDER BY {name} {direction}, id LIMIT 7"
        for name in ("short", "sparse", "runs", "rising", "extremes", "unsigned")
        for direction in ("", "DESC", "NULLS FIRST")
        for where in ("", "WHERE tiny > 50 AND text LIKE '%7%'")
    ]
    assert_agrees(hr.on(t=path).using(pack=pack), open_duckdb(t=table), statements)


def test_parquet_is_packed_too(hr, tmp_path):
    table = make_table(3, 0.02)
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=9000, data_page_size=5000)
    check(hr.using(pack="always"), tmp_path / "t.parquet", table, 3)


@pytest.mark.threaded
def test_columns_that_are_packed_between_and_during_queries(hr, tmp_path):
    table = make_table(4, 0.02)
    path = write_table(tmp_path / "t.arrow", table, batch_rows=5000)
    check(hr.using(io="pread", threads=4), path, table, 4, count=60)


def write_small_numbers(path, count):
    """Eight bytes a row that pack into one. Returns their sum."""
    numbers = np.random.default_rng(5).integers(0, 256, count)
    write_table(path, {"n": numbers})
    return int(numbers.sum())


@pytest.mark.parametrize(("pack", "comes_to_fit"), [("auto", True), ("off", False)])
def test_a_column_of_twice_the_budget_comes_to_fit(hr, tmp_path, pack, comes_to_fit):
    write_small_numbers(tmp_path / "t.arrow", 8_000_000)
    h = hr.on(t=tmp_path / "t.arrow").using(io="pread", memory="32M", pack=pack, reuse="off")
    *_, last = h.stats("SELECT sum(n) FROM t;" * 12)
    assert (last["bytes_read"] == 0) == comes_to_fit


@pytest.mark.threaded
def test_clients_share_slices_while_they_are_packed_and_evicted(tmp_path):
    totals = {name: write_small_numbers(tmp_path / f"{name}.arrow", 3_000_000) for name in "ab"}
    tables = {name: tmp_path / f"{name}.arrow" for name in totals}
    with (
        serve("--io", "pread", "--memory", "32M", "--reuse", "off", tables=tables) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        names = "ab" * 8
        statements = [f"SELECT sum(n) AS s FROM {name}" for name in names]
        found = pool.map(lambda sql: server.query(sql, "?format=json").json(), statements)
        assert [int(answer[0]["s"]) for answer in found] == [totals[name] for name in names]
