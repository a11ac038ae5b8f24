"""Parquet in a bucket, and which ranges of it and of Arrow are downloaded."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import assert_agrees, open_duckdb
from object_store import bucket, minio, proxy  # noqa: F401
from remote_support import TOTALS, arrow_bytes, numbers, site, totals  # noqa: F401

# ruff: noqa: F811


def parquet_bytes(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("has_index", [False, True])
def test_large_row_groups_are_cut_before_they_are_downloaded(site, has_index):
    rows = 1_000_000
    site.bucket.put("t/a.parquet", parquet_bytes(numbers(0, rows), write_page_index=has_index))
    site.bucket.put("t/b.arrow", arrow_bytes(numbers(rows, 10)))
    for _ in range(2):
        assert site.on().rows(TOTALS, memory="64M") == totals(0, rows + 10)


GROUP_ROWS = 40_000
COLUMN_BYTES = 8 * 12 * GROUP_ROWS
WRITERS = {
    "parquet": lambda table: parquet_bytes(table, row_group_size=GROUP_ROWS, use_dictionary=False),
    "arrow": lambda table: arrow_bytes(table, batch_rows=GROUP_ROWS),
    "zstd arrow": lambda table: arrow_bytes(table, batch_rows=GROUP_ROWS, compression="zstd"),
}


@pytest.fixture(scope="module")
def noise():
    """Five columns that no codec shrinks."""
    values = np.random.default_rng(1).integers(-(2**63), 2**63, (5, 12 * GROUP_ROWS))
    return pa.table(dict(zip("abcde", values, strict=True)))


@pytest.mark.parametrize("writer", WRITERS)
def test_only_the_columns_of_a_query_are_downloaded_and_then_kept(site, noise, writer):
    site.bucket.put("t/a", WRITERS[writer](noise))

    def columns_downloaded(*names):
        site.proxy.reset()
        found = site.on("t/a").rows(f"SELECT {', '.join(f'max({n})' for n in names)} FROM t")
        assert found == [tuple(noise[name].to_numpy().max() for name in names)]
        return sum(len(read.range) for read in site.proxy.reads()) / COLUMN_BYTES

    assert 1 <= columns_downloaded("b") < 1.1
    assert 1 <= columns_downloaded("b", "e") < 1.1
    assert columns_downloaded("e", "b") == 0
    assert site.used_bytes() < 2.2 * COLUMN_BYTES


@pytest.mark.parametrize("writer", WRITERS)
def test_other_columns_are_downloaded_only_around_a_match(site, noise, writer):
    site.bucket.put("t/a", WRITERS[writer](noise))
    [row] = noise.slice(10 * GROUP_ROWS + 5, 1).to_pylist()
    assert site.on("t/a").rows(f"SELECT * FROM t WHERE c = {row['c']}") == [tuple(row.values())]
    assert site.used_bytes() < 1.6 * COLUMN_BYTES


@pytest.mark.threaded
@pytest.mark.parametrize("method", ["auto", "mmap"])  # One submits reads, and the other copies.
def test_columns_of_every_size_agree_with_duckdb(site, method):
    """Some are joined into one range, one is cut in two, and a dictionary lies between batches."""
    n = np.arange(120_000)
    text = pa.array([f"{value * 2654435761:x}" * (value % 13) for value in n])
    table = pa.table(
        {
            "flag": n % 3 == 0,
            "small": (n % 100).astype("int8"),
            "text": text,
            "none": pa.nulls(len(n), pa.int8()),
            "coded": pa.array([f"word {value % 20_000}" for value in n]).dictionary_encode(),
            "pair": pa.StructArray.from_arrays([n, n % 7], ["n", "m"], mask=pa.array(n % 5 == 0)),
            "list": pa.ListArray.from_arrays(np.arange(len(n) + 1) // 2, n),
        }
    )
    site.bucket.put("t/a.parquet", parquet_bytes(table, row_group_size=70_001, compression="none"))
    site.bucket.put("t/b.arrow", arrow_bytes(table, batch_rows=70_001))
    statements = [
        "SELECT flag, sum(small), count(none) FROM t GROUP BY flag",
        "SELECT sum(pair.m), count(pair), sum(list[1]) FROM t",
        "SELECT max(text), sum(length(text)), count(DISTINCT coded) FROM t",
        "SELECT * FROM t WHERE pair.n % 9999 = 1",
    ]
    t = site.on().using(io=method, memory="48M", disk_limit="12M")
    assert_agrees(t, open_duckdb(t=pa.concat_tables([table, table])), statements)
    assert site.used_bytes() <= 12 * 2**20


@pytest.mark.parametrize(
    ("name", "log"),
    [("Delta Lake", "_delta_log/00000.json"), ("Iceberg", "metadata/v1.metadata.json")],
)
def test_lakehouse_tables_are_refused_by_name(site, name, log):
    for key in ("lake/t/data/part-0.parquet", "lake/t2/part-0.parquet"):
        site.bucket.put(key, parquet_bytes(numbers(0, 3)))
    site.bucket.put(f"lake/t/{log}", b"{}")
    for key in ("lake", "lake/t", "lake/t/data", "lake/t/data/part-*", "lake/**/*.parquet"):
        assert f"lake/t/ is a{'n' * (name == 'Iceberg')} {name} table" in site.on(key).error(TOTALS)
    for key in ("lake/t2", "lake/*/part-0.parquet", "lake/t/data/part-0.parquet"):
        assert site.on(key).rows(TOTALS) == totals(0, 3)
