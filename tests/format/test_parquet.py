"""Reading Parquet, as pyarrow, Polars and DuckDB write it."""

import datetime
import random
import uuid

import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import open_duckdb, run, write_table
from parquet_data import ARROW_ONLY, COMMON, random_scalar, random_table
from values import assert_rows

CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), path, **options)
    return path


def by_pyarrow(rng, table, path):
    options = {
        "compression": rng.choice(CODECS),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "use_dictionary": rng.random() < 0.7,
        "dictionary_pagesize_limit": rng.choice([64, 1 << 20]),
        "data_page_size": rng.choice([1, 300, 1 << 20]),
        "write_batch_size": rng.choice([7, 100]),
        "row_group_size": rng.choice([130, 1000]),
        "write_page_index": rng.random() < 0.5,
        "write_page_checksum": rng.random() < 0.5,
        "store_decimal_as_integer": rng.random() < 0.5,
    }
    write(path, table, **options)


def by_polars(rng, table, path):
    polars.from_arrow(table).write_parquet(
        path, row_group_size=rng.choice([130, 1000]), data_page_size=rng.choice([200, 1 << 20])
    )


def by_duckdb(rng, table, path):
    version = rng.choice(["V1", "V2"])
    open_duckdb(t=table).execute(f"COPY t TO '{path}' (PARQUET_VERSION {version})")


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("writer", [by_pyarrow, by_polars, by_duckdb])
def test_random_nested_tables_come_back_with_pyarrows_types(hr, tmp_path, writer, seed):
    rng, path = random.Random(f"{writer.__name__} {seed}"), tmp_path / "t.parquet"
    table = random_table(rng, COMMON + ARROW_ONLY * (writer is by_pyarrow), 300)
    writer(rng, table, path)
    for morsel_rows in (None, 16):
        actual = hr.on(t=path).table("SELECT * FROM t", morsel_rows=morsel_rows)
        assert actual.schema.types == pq.read_schema(path).types
        assert_rows(actual, table)


@pytest.mark.parametrize(
    ("encoding", "kinds"),
    [
        ("DELTA_BINARY_PACKED", [pa.int8(), pa.int32(), pa.int64(), pa.uint64()]),
        ("DELTA_LENGTH_BYTE_ARRAY", [pa.string(), pa.binary()]),
        ("DELTA_BYTE_ARRAY", [pa.string(), pa.binary(3), pa.decimal128(17, 3)]),
        ("BYTE_STREAM_SPLIT", [pa.float32(), pa.float64(), pa.int16(), pa.binary(3)]),
        ("RLE", [pa.bool_()]),
    ],
)
def test_encodings(hr, tmp_path, encoding, kinds):
    rng = random.Random(encoding)
    table = pa.table(
        {
            str(kind): pa.array(
                [random_scalar(rng, kind) if i % 9 else None for i in range(1500)], kind
            )
            for kind in kinds
        }
    )
    path = write(tmp_path / "t.parquet", table, use_dictionary=False, column_encoding=encoding)
    assert_rows(hr.on(t=path).table("SELECT * FROM t"), table)


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY"])
def test_each_string_must_be_utf8_by_itself(hr, tmp_path, encoding):
    def read(values):
        column = pa.array(values, pa.binary()).view(pa.string())
        options = {"use_dictionary": False, "column_encoding": encoding, "write_statistics": False}
        return hr.on(t=write(tmp_path / "t.parquet", {"s": column}, **options)).run("FROM t")

    around = ["é".encode() * size for size in range(150)]
    assert read(around).returncode == 0
    # In the second, the next value's length would complete the character.
    for halves in ([b"a\xc3", b"", b"\xa9b"], [b"a\xc3", b"b" * 0xA9]):
        assert b"not valid UTF-8" in read(around + halves + around).stderr


def test_the_arrow_schema_restores_types(hr, tmp_path):
    table = pa.table(
        {
            "d": pa.array(["b", None, "a"]).dictionary_encode(),
            "f": pa.array([[1, 2], [3, None], [5, 6]], pa.list_(pa.field("element", pa.int8()), 2)),
            "u": pa.array([uuid.UUID(int=7).bytes, None, bytes(16)], pa.uuid()),
            "j": pa.array(["{}", "[1]", None], pa.json_()),
        }
    )
    actual = hr.on(t=write(tmp_path / "t.parquet", table)).table("SELECT * FROM t")
    assert actual.schema.types == table.schema.types
    assert_rows(actual, table)


def test_enums_and_null_arrays_from_polars(hr, tmp_path):
    frame = polars.DataFrame(
        {"e": ["z", "m", None, "a"], "a": [[1, 2], None, [3, None], None]},
        schema={"e": polars.Enum(["z", "a", "m"]), "a": polars.Array(polars.Int8, 2)},
    )
    frame.write_parquet(tmp_path / "t.parquet", row_group_size=2)
    t = hr.on(t=tmp_path / "t.parquet")
    assert t.rows("FROM t") == frame.rows()
    assert t.rows("SELECT a[2] FROM t ORDER BY a") == [(2,), (None,), (None,), (None,)]
    for value in "zma":
        assert t.rows(f"SELECT count(*) FROM t WHERE e = '{value}'") == [(1,)]


def test_intervals(hr, tmp_path):
    path = tmp_path / "t.parquet"
    open_duckdb().execute(f"COPY (SELECT INTERVAL '14 months 3 days 5 seconds') TO '{path}'")
    assert hr.on(t=path).rows("SELECT * FROM t") == [((14, 3, 5 * 10**9),)]


def test_int96_never_wraps(hr, tmp_path):
    table = pa.table({"t": pa.array([datetime.datetime(9999, 1, 1)], pa.timestamp("us"))})
    path = write(tmp_path / "a.parquet", table, use_deprecated_int96_timestamps=True)
    assert_rows(hr.on(t=path).table("SELECT * FROM t"), table)
    write(path, table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert "outside the years" in hr.on(t=path).error("SELECT * FROM t")


@pytest.mark.parametrize("value", ["1::VARIANT", "'POINT(1 2)'::GEOMETRY"])
def test_unsupported_columns_are_refused_only_when_used(hr, tmp_path, value):
    path = tmp_path / "t.parquet"
    open_duckdb().execute(f"COPY (SELECT 7 AS n, {value} AS v) TO '{path}' (GEOPARQUET_VERSION V2)")
    assert hr.on(t=path).rows("SELECT n FROM t") == [(7,)]
    assert f'column "v" is of type {value.split("::")[1]}' in hr.on(t=path).error("FROM t")


def test_a_table_may_mix_formats_and_drift(hr, tmp_path):
    write(tmp_path / "day=1/a.parquet", {"n": pa.array([1], pa.int32()), "s": [{"a": 1}]})
    write_table(tmp_path / "day=2/b.arrow", {"n": [2], "s": [{"a": 2}], "x": ["new"]})
    write(tmp_path / "day=3/empty.parquet", {"n": pa.array([], pa.int64())})
    (tmp_path / "_SUCCESS").touch()
    rows = hr.on(t=tmp_path).rows("SELECT n, s.a, x, day FROM t")
    assert rows == [(1, 1, None, 1), (2, 2, "new", 2)]
    assert hr.rows(f"SELECT count(*) FROM '{tmp_path}/*/*.parquet'") == [(1,)]


def test_inspect_ingest_and_pipes(hr, tmp_path):
    path = write(tmp_path / "t.parquet", {"n": range(10)}, row_group_size=5)
    described = run("inspect", path).stdout.decode()
    assert all(word in described for word in ("Parquet", "snappy", "2 (5 rows each)"))
    for _ in range(2):
        assert run("ingest", path, "-o", tmp_path / "table").returncode == 0
    assert hr.on(t=tmp_path / "table").rows("SELECT sum(n) FROM t") == [(45,)]
    piped = hr.on(t="-").started_with(stdin=path.read_bytes())
    assert piped.rows("SELECT sum(n) FROM t") == [(45,)]


@pytest.mark.parametrize("has_index", [False, True])
def test_a_row_group_far_larger_than_the_budget(hr, tmp_path, has_index):
    rows = 2_000_000
    n = pa.array(range(rows))
    lists = pa.ListArray.from_arrays(pa.array(range(rows + 1), pa.int32()), n)
    table = pa.table({"n": n, "s": n.cast(pa.string()), "l": lists})
    path = write(tmp_path / "t.parquet", table, row_group_size=rows, write_page_index=has_index)
    sql = "SELECT count(*), sum(n) FROM t WHERE s::bigint = n AND l[1] = n"
    assert hr.on(t=path).rows(sql, memory="32M", threads=2) == [(rows, rows * (rows - 1) // 2)]


def test_pages_of_changing_sizes_are_found_without_an_index(hr, tmp_path):
    """Where the next headers lie is guessed from the last page, rightly and wrongly."""
    rng = random.Random(1)
    sizes = [rng.choice([0, 30, 300, 301, 310, 500]) for _ in range(20)]
    strings = [str(i).ljust(size) for size in sizes for i in range(100 * rng.choice([1, 2, 25]))]
    options = {"max_rows_per_page": 100, "use_dictionary": False, "compression": "none"}
    path = write(tmp_path / "t.parquet", {"s": strings}, **options)
    assert hr.on(t=path).table("FROM t", morsel_rows=256)["s"].to_pylist() == strings


def test_loose_statistics_do_not_answer_min_and_max(hr, tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"n": [123_456, 234_567]}), path)
    data = path.read_bytes()
    footer_start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer = data[footer_start:].replace(
        (234_567).to_bytes(8, "little"), (2**40).to_bytes(8, "little")
    )
    path.write_bytes(data[:footer_start] + footer)
    assert pq.read_metadata(path).row_group(0).column(0).statistics.max == 2**40
    assert hr.on(t=path).rows("SELECT min(n), max(n) FROM t") == [(123_456, 234_567)]


def test_statistics_skip_row_groups(hr, tmp_path):
    n = pa.array(range(100_000, 300_000))
    path = write(tmp_path / "t.parquet", {"n": n, "s": n.cast(pa.string())}, row_group_size=20_000)
    for condition in ("n = 150000", "s = '150000'", "n IS NULL OR n = 150000"):
        sql = f"SELECT count(*) FROM t WHERE {condition}"
        assert hr.on(t=path).rows(sql) == [(1,)]
        [stats] = hr.on(t=path).stats(sql, io="pread")
        assert 0 < stats["bytes_read"] - stats["metadata_bytes_read"] < path.stat().st_size / 10


@pytest.mark.parametrize("use_polars", [False, True])
def test_the_page_index_skips_pages_and_loses_no_row(hr, tmp_path, use_polars):
    rows, path = 100_000, tmp_path / "t.parquet"
    n = pa.array([None if 40_000 <= i < 50_000 else i - 500 for i in range(rows)])
    long = pa.array([f"{i // 10_000}{'é' * 40}{i:06}" for i in range(rows)])
    table = pa.table({"n": n, "s": long})
    if use_polars:
        polars.from_arrow(table).write_parquet(path, row_group_size=rows, data_page_size=8000)
    else:
        write(path, table, write_page_index=True, max_rows_per_page=999, use_dictionary=False)
    t = hr.on(t=path).using(morsel_rows=1024, io="pread")
    conditions = [f"n = {i}" for i in (-500, 498, 499, 523, 524, 39_499, 49_500, 99_499)]
    conditions += [f"s = '{long[i]}'" for i in (0, 998, 999, 9_999, 10_000, 99_999)]
    counts = t.many([f"SELECT count(*) FROM t WHERE {c}" for c in [*conditions, "n IS NULL"]])
    assert [count[0][0].as_py() for count in counts] == [1] * len(conditions) + [10_000]
    [few], [every] = (t.stats(f"SELECT count(*) FROM t WHERE {c}") for c in ("n = 7", "n % 9 = 7"))
    assert few["bytes_read"] < every["bytes_read"] / 2


@pytest.mark.parametrize("writer", [by_pyarrow, by_polars, by_duckdb])
def test_statistics_never_lose_a_row(hr, tmp_path, writer):
    long = "z" * 5000
    table = pa.table(
        {
            "f": [1.5, float("nan"), 1.5],
            "z": [-0.0, -0.0, None],
            "u": pa.array([1, 2**63 + 5, 3], pa.uint64()),
            "i": pa.array([-3, 4, None], pa.int8()),
            "s": ["a", "é", "z" * 70],
            "l": ["a", long + "b", long],
            "r": [{"a": 1}, None, {"a": 1}],
            "e": pa.nulls(3, pa.int32()),
        }
    )
    writer(random.Random(0), table, tmp_path / "t.parquet")
    conditions = [
        "f > 2",
        "f <> 1.5",
        "f = 'nan'",
        "z >= 0",
        "z IS NULL",
        "u > 9",
        "u < 2",
        "i < 0",
    ]
    conditions += ["s > 'zz'", "s = 'é'", f"l > '{long}'", "r.a IS NULL", "e IS NULL"]
    statements = [f"SELECT count(*) FROM t WHERE {condition}" for condition in conditions]
    expected = hr.on(t=write_table(tmp_path / "t.arrow", table)).many(statements)
    assert all(count[0][0].as_py() > 0 for count in expected)
    assert hr.on(t=tmp_path / "t.parquet").many(statements) == expected


def test_damage_gives_an_error_that_names_the_file_or_else_rows(hr, tmp_path):
    rng = random.Random(1)
    whole = write(tmp_path / "t.parquet", random_table(rng, COMMON, 40), compression="none")
    data, path = whole.read_bytes(), tmp_path / "damaged.parquet"
    path.write_bytes(data[:-1])
    assert "damaged.parquet: this Parquet file has no footer" in hr.on(t=path).error("FROM t")
    failures = 0
    for _ in range(60):
        changed = bytearray(data)
        for _ in range(3):
            changed[rng.randrange(4, len(data))] = rng.randrange(256)
        path.write_bytes(changed)
        done = hr.on(t=path).run("FROM t", memory="64M")
        failures += done.returncode
        assert done.returncode == 0 or b"damaged.parquet" in done.stderr
    assert failures > 10


LOGS = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-ab.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


@pytest.mark.parametrize("name", LOGS)
def test_lakehouse_tables_are_refused_by_name(hr, tmp_path, name):
    table = tmp_path / "lake/events"
    file = write(table / "data/day=1/part-0.parquet", {"n": [1]})
    write(tmp_path / "lake/plain/a.parquet", {"n": [2]})
    (table / LOGS[name]).parent.mkdir()
    (table / LOGS[name]).write_text("{}")
    (tmp_path / "link").symlink_to(file.parent)
    for path in (table, table.parent, file.parent, table / "**/*.parquet", tmp_path / "link"):
        assert f"{name} table" in hr.on(t=path).error("FROM t")
    assert f"{name} table" in hr.started_with(cwd=file.parent).error("FROM '*.parquet'")
    assert hr.on(t=file).rows("SELECT n FROM t") == [(1,)]
    assert hr.on(t=tmp_path / "lake/*/a.parquet").rows("SELECT n FROM t") == [(2,)]
