"""Parquet as ClickHouse and DataFusion write it, each with its statistics and Bloom filters."""

import random

import chdb
import datafusion
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import write_table
from parquet_data import COMMON, random_table, random_value
from values import assert_rows

KINDS = [kind for kind in COMMON if kind != pa.binary()]  # ClickHouse would call it text.


def by_clickhouse(source, path):
    """Its null structs that hold lists have levels that contradict each other, so it gets none."""
    chdb.query(
        f"INSERT INTO FUNCTION file('{path}', Parquet) SELECT * FROM file('{source}', Arrow) "
        "SETTINGS output_format_parquet_row_group_size = 16, output_format_parquet_batch_size = 4, "
        "output_format_parquet_data_page_size = 1, output_format_parquet_write_bloom_filter = 1, "
        "allow_experimental_nullable_tuple_type = 0"
    )


def by_datafusion(source, path):
    context = datafusion.SessionContext()
    context.from_arrow(pa.ipc.open_file(source).read_all(), "t")
    options = "max_row_group_size 16, bloom_filter_on_write true, writer_version '2.0'"
    context.sql(f"COPY t TO '{path}' STORED AS PARQUET OPTIONS ({options})").collect()


@pytest.mark.parametrize("writer", [by_clickhouse, by_datafusion])
def test_random_nested_tables_equal_pyarrows_reading(hr, tmp_path, writer):
    for seed in range(5):
        table, path = random_table(random.Random(seed), KINDS, 100), tmp_path / f"{seed}.parquet"
        writer(write_table(tmp_path / f"{seed}.arrow", table), path)
        assert_rows(hr.on(t=path).table("FROM t"), pq.read_table(path))


@pytest.mark.parametrize("writer", [by_clickhouse, by_datafusion])
def test_skipping_loses_no_row(hr, tmp_path, writer):
    rng, path = random.Random(1), tmp_path / "t.parquet"
    columns = [pa.array([random_value(rng, k, 0.1) for _ in range(64)], k) for k in KINDS]
    table = pa.table({f"c{i}": column for i, column in enumerate(columns)})
    writer(write_table(tmp_path / "source.arrow", table), path)
    plain = hr.on(t=write_table(tmp_path / "t.arrow", pq.read_table(path)))
    names = table.schema.names
    texts = plain.table(f"SELECT {', '.join(f'{n}::varchar AS {n}' for n in names)} FROM t")
    statements = [
        f"SELECT count(*) FROM t WHERE {name} {operator} '{text}'"
        for name in names
        for text in texts[name].drop_null()[::17]
        for operator in ("=", "<", ">")
    ]
    expected = plain.many(statements)
    assert all(count[0][0].as_py() > 0 for count in expected[::3])
    assert hr.on(t=path).using(morsel_rows=4).many(statements) == expected
