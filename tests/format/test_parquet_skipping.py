"""Skipping Parquet by Bloom filter, by dictionary and by the bounds of pages."""

import datetime
import random
from decimal import Decimal

import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import assert_agrees, open_duckdb, write_table

GROUPS, GROUP_ROWS = 8, 4096


def interleaved():
    """Group g has the numbers that leave g when divided by 9, so all have about the same bounds."""
    rng = random.Random(1)
    numbers = [9 * rng.randrange(-13, 14) + g for g in range(GROUPS) for _ in range(GROUP_ROWS)]

    def column(make, kind):
        return pa.array([make(n) if i % 50 else None for i, n in enumerate(numbers)], kind)

    return pa.table({name: column(make, kind) for name, (kind, make) in COLUMNS.items()})


COLUMNS = {
    "i8": (pa.int8(), int),
    "i64": (pa.int64(), lambda n: n << 40),
    "u32": (pa.uint32(), lambda n: 2**31 + n),
    "u64": (pa.uint64(), lambda n: 2**63 + n),
    "day": (pa.date32(), lambda n: datetime.date(1970, 1, 1) + datetime.timedelta(n)),
    "ts": (pa.timestamp("ms"), lambda n: datetime.datetime(2026, 1, 1) + datetime.timedelta(n)),
    "d5": (pa.decimal128(5, 2), lambda n: Decimal(n) / 4),
    "d30": (pa.decimal128(30, 2), lambda n: Decimal(n) * 10**20),
    "s": (pa.string(), lambda n: f"é{n}" * (n != 4)),
}


def literal(name, number):
    value = COLUMNS[name][1](number)
    return f"{value:f}" if isinstance(value, Decimal) else f"'{value}'"


def with_dictionaries(table, path):
    pq.write_table(table, path, row_group_size=GROUP_ROWS)


def with_bloom_filters(table, path):
    filters = {name: {"ndv": 100, "fpp": 1e-6} for name in table.schema.names}
    pq.write_table(
        table, path, row_group_size=GROUP_ROWS, use_dictionary=False, bloom_filter_options=filters
    )


def by_duckdb(table, path):
    open_duckdb(t=table).execute(f"COPY t TO '{path}' (ROW_GROUP_SIZE {GROUP_ROWS})")


def data_bytes(stats):
    return stats["bytes_read"] - stats["metadata_bytes_read"]


@pytest.mark.parametrize("writer", [with_dictionaries, with_bloom_filters, by_duckdb])
def test_groups_without_the_wanted_values_are_not_read(hr, tmp_path, writer):
    table, path = interleaved(), tmp_path / "t.parquet"
    writer(table, path)
    t = hr.on(t=path).using(io="pread")
    conditions = ["i8 = 3 OR s = 'é5'", "i8 = 3 OR i8 > 100", "i8 = 3 OR i8 IS NULL", "i8 <> 3"]
    conditions += ["i8 NOT IN (3, 12)", "NOT (s = 'é3')", "(i8 = 3 AND s > '') OR i8 = 5"]
    for name in COLUMNS:
        conditions += [f"{name} = {literal(name, n)}" for n in (-7, 0, 4, 8)]
        conditions += [f"{name} IN ({', '.join(literal(name, n) for n in range(-30, 30, 7))})"]
    statements = [f"SELECT count(*) FROM t WHERE {condition}" for condition in conditions]
    assert_agrees(t, open_duckdb(t=table), statements)
    # DuckDB gives wide decimals neither a dictionary nor a Bloom filter.
    names = [name for name in COLUMNS if (writer, name) != (by_duckdb, "d30")]
    absent = [f"FROM t WHERE {n} IN ({literal(n, 8)}, {literal(n, -10)})" for n in names]
    assert [data_bytes(stats) for stats in t.stats(";".join(absent))] == [0] * len(absent)
    first, again = t.stats("FROM t WHERE s = 'é3'; FROM t WHERE s = 'é3'")
    assert 0 < data_bytes(first) < path.stat().st_size / 2
    assert again["bytes_read"] == 0


def test_a_large_bloom_filter_is_read_by_the_block(hr, tmp_path):
    numbers, path = random.Random(3).sample(range(0, 10**9, 2), 200_000), tmp_path / "t.parquet"
    filters = {"n": {"ndv": len(numbers), "fpp": 1e-4}}
    pq.write_table(pa.table({"n": numbers}), path, bloom_filter_options=filters)
    t = hr.on(t=path).using(io="pread")
    found = t.many([f"SELECT n FROM t WHERE n = {n}" for n in numbers[:30]])
    assert [table["n"].to_pylist() for table in found] == [[n] for n in numbers[:30]]
    [stats] = t.stats("FROM t WHERE n = 500000001")
    assert stats["bytes_read"] < 100_000


def test_a_dictionary_that_overflowed_rules_nothing_out(hr, tmp_path):
    path = tmp_path / "t.parquet"
    table = pa.table({"n": [0, 10**6] * 50 + list(range(5000))})
    pq.write_table(table, path, dictionary_pagesize_limit=64, write_batch_size=100)
    assert hr.on(t=path).rows("SELECT n FROM t WHERE n = 4000") == [(4000,)]


@pytest.mark.parametrize("use_polars", [False, True])
def test_pages_of_floats_and_decimals_are_skipped_and_lose_no_row(hr, tmp_path, use_polars):
    rows, path = 60_000, tmp_path / "t.parquet"
    floats = [float("nan") if i == 777 or 9000 <= i < 15_000 else i - 30_000.0 for i in range(rows)]
    decimals = pa.array([Decimal(i - 30_000) * 10**18 for i in range(rows)], pa.decimal128(30, 0))
    table = pa.table({"nan": floats, "f": [i - 30_000.0 for i in range(rows)], "d": decimals})
    if use_polars:
        polars.from_arrow(table).write_parquet(path, row_group_size=rows, data_page_size=8000)
    else:
        pq.write_table(
            table, path, write_page_index=True, max_rows_per_page=999, use_dictionary=False
        )
    t = hr.on(t=path).using(morsel_rows=1024, io="pread")
    conditions = ["nan > 29990", "nan = 'nan'", "nan <> 5", "nan < -29000", "nan = 0", "f = -0.0"]
    conditions += [f"d = {n * 10**18}" for n in (-30_000, -129, -1, 0, 128, 29_999)]
    statements = [f"SELECT count(*) FROM t WHERE {condition}" for condition in conditions]
    assert t.many(statements) == hr.on(t=write_table(tmp_path / "t.arrow", table)).many(statements)
    for few, every in (("f < -29990", "f % 9 = 7"), ("d = 0", "d % 9 = 7")):
        [few], [every] = (t.stats(f"SELECT count(*) FROM t WHERE {c}") for c in (few, every))
        assert data_bytes(few) < data_bytes(every) / 3


def test_other_columns_are_read_only_around_a_match(hr, tmp_path):
    rng, path = random.Random(2), tmp_path / "t.parquet"
    table = pa.table({"n": [rng.randrange(10**9) for _ in range(1 << 16)] * 16})
    table = table.append_column("flag", pa.array([i == 1_000_000 for i in range(1 << 20)]))
    pq.write_table(table, path, write_page_index=True, use_dictionary=False)
    t, sql = hr.on(t=path).using(io="pread"), "SELECT n FROM t WHERE flag"
    assert t.rows(sql) == [(table["n"][1_000_000].as_py(),)]
    assert data_bytes(t.stats(sql)[0]) < path.stat().st_size / 4


def test_the_pages_of_groups_that_are_ruled_out_are_not_looked_for(hr, tmp_path):
    n = np.arange(800_000)
    path = tmp_path / "t.parquet"
    pages = {"row_group_size": 100_000, "max_rows_per_page": 1000, "compression": "none"}
    pq.write_table(pa.table({"n": n, "x": n * 3}), path, use_dictionary=False, **pages)
    t = hr.on(t=path).using(memory="32M", io="pread")
    one, every = "SELECT x FROM t WHERE n = 700001", "SELECT sum(x) FROM t WHERE n > 0"
    assert t.stats(one)[0]["bytes_read"] < path.stat().st_size / 4
    results = t.many([one, every, one])  # The second needs the indexes that the first left out.
    assert [each.column(0).to_pylist() for each in results] == [[2100003], [3 * n.sum()], [2100003]]
