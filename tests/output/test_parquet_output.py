"""-o x.parquet, read back by pyarrow, DuckDB, Polars and headrace."""

import random

import numpy as np
import polars
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from harness import open_duckdb, write_table
from parquet_data import ARROW_ONLY, COMMON, random_table
from values import assert_rows


@pytest.fixture
def written(hr, tmp_path):
    def write(source, sql="FROM t", **flags):
        tables = {} if source is None else {"t": write_table(tmp_path / "t.arrow", source)}
        hr.on(**tables).succeed(sql, output=tmp_path / "out.parquet", **flags)
        return tmp_path / "out.parquet"

    return write


def read_by_all(hr, path):
    yield pq.read_table(path, page_checksum_verification=True)
    yield open_duckdb().read_parquet(str(path)).to_arrow_table()
    yield polars.read_parquet(path).to_arrow()
    yield hr.on(t=path).table("FROM t")


@pytest.mark.parametrize("seed", range(10))
def test_random_nested_tables_are_read_back_equal(hr, written, seed):
    table = random_table(random.Random(seed), COMMON, 400)
    path = written(table)
    assert pq.read_schema(path).types == table.schema.types
    for actual in read_by_all(hr, path):
        assert_rows(actual, table)


def test_types_that_only_arrow_has(hr, written):
    kinds = [*ARROW_ONLY, pa.timestamp("s"), pa.time32("s")]
    table = pa.table({"d": pa.array([86_400_000, None], pa.date64())})
    table = table.append_column("e", pa.array(["a", None]).dictionary_encode())
    tables = [table, *(random_table(random.Random(0), [kind], 50) for kind in kinds)]
    for table in tables:
        path = written(table)
        assert_rows(pq.read_table(path), table)
        assert_rows(hr.on(t=path).table("FROM t"), table)


def test_uuids_json_and_intervals_equal_duckdb(written):
    sql = """SELECT '00000000-0000-0000-0000-0000000000ff'::uuid AS u, '[1]'::json AS j,
             INTERVAL '14 months 3 days 5 seconds' AS i"""
    duck = open_duckdb()
    assert duck.read_parquet(str(written(None, sql))).fetchall() == duck.sql(sql).fetchall()


def test_many_pages_and_groups_in_a_small_budget(hr, written):
    sql = """SELECT i - 9 AS n, i % 7 AS few, CASE WHEN i < 50000 THEN 'x' ELSE i::text END AS s,
             (i - 9)::decimal(30, 2) AS d, i / 8 AS f, [i, i % 3] AS l FROM range(300000) r(i)"""
    path = written(None, sql, memory="32M")
    expected = hr.table(sql)
    for actual in read_by_all(hr, path):
        assert actual.cast(expected.schema).equals(expected)
    file = pq.ParquetFile(path)
    assert file.num_row_groups > 1
    for index in range(file.num_row_groups):
        group, rows = file.metadata.row_group(index), file.read_row_group(index)
        assert [group.column(i).has_dictionary_page for i in range(2)] == [False, True]
        for i in range(5):
            bounds, values = group.column(i).statistics, rows[i].to_pylist()
            assert (bounds.min, bounds.max, bounds.null_count) == (min(values), max(values), 0)
            assert group.column(i).compression == "ZSTD"


def test_statistics_mislead_no_reader(hr, written):
    table = {"f": [1.5, float("nan")], "u": pa.array([1, 2**63], pa.uint64()), "s": ["a", "z" * 99]}
    path = written(table)
    for condition in ("f > 2", "u > 2", f"s > '{'z' * 98}'"):
        sql = f"SELECT count(*) FROM '{path}' WHERE {condition}"
        assert hr.rows(sql) == open_duckdb().sql(sql).fetchall() == [(1,)]


@pytest.mark.threaded
def test_columns_that_several_threads_write_have_their_rows_and_bounds(written):
    count = 100_000
    random = np.random.default_rng(5)
    spread = random.integers(-(2**62), 2**62, count)
    few = random.integers(-100, 100, count)
    table = pa.table({
        "spread": spread,
        "unsigned": spread.astype(np.uint64),
        "tiny": pa.array(few.astype(np.int8), mask=random.random(count) < 0.3),
        "negative": -random.exponential(9, count),
        "narrow": (few / 4).astype(np.float32),
        "money": pa.array(few / 4).cast(pa.decimal128(12, 2)),
        "yes": few > -101,
        "label": pa.array(few).cast(pa.string()),
        "text": pa.array(spread).cast(pa.string()),
    })  # fmt: skip
    file = pq.ParquetFile(written(table, threads=3, memory="1G"), page_checksum_verification=True)
    assert file.read().equals(table)
    for index, column in enumerate(table.columns):
        found = file.metadata.row_group(0).column(index).statistics
        assert {"min": found.min, "max": found.max} == pc.min_max(column).as_py()
        assert found.null_count == column.null_count


def test_no_rows(hr, written):
    for actual in read_by_all(hr, written(None, "SELECT 1 AS a WHERE false")):
        assert (actual.column_names, actual.num_rows) == (["a"], 0)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT INTERVAL '-1 day' AS i", 'a value of "i"'),
        ("SELECT 1 AS a, 2 AS a", 'two fields named "a"'),
        ("FROM t", "cannot hold the type"),
    ],
)
def test_what_parquet_cannot_hold_is_refused(hr, tmp_path, sql, words):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    source = hr.on(t=write_table(tmp_path / "t.arrow", {"u": union}))
    assert words in source.error(sql, output=tmp_path / "out.parquet")
    assert not (tmp_path / "out.parquet").exists()
