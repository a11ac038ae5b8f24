"""Fails the Nth allocation or read, for every N. programs/fault_sweep.c judges each try."""

import os
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import BINARY, run, write_table

ROWS = 90
QUERIES = {
    "rows": "SELECT * FROM t",
    "filter": "SELECT id + 1, upper(name), s.a, l[1] FROM t WHERE day = 2 AND name LIKE '%7%'",
    "group": """SELECT kind, count(*), sum(price), min(name), count(DISTINCT name),
                avg(id) FILTER (WHERE id > 9) FROM t GROUP BY kind ORDER BY kind""",
    "holistic": """SELECT kind, quantile_cont(id, ARRAY[0.5, 1]), median(name), arg_max(s, name),
                array_agg(l ORDER BY name), string_agg(DISTINCT name, ''), approx_quantile(id, 0.5),
                approx_count_distinct(name) FROM t GROUP BY kind ORDER BY kind""",
    "pattern": """SELECT window_funnel(9, 'strict_once', id, kind = 'a', kind = 'b'),
                sequence_count('(?1)(?t==4)(?2)', id, kind = 'a', kind = 'b'),
                retention(id > 1) FROM t""",
    "window": """SELECT lag(l) OVER w, lead(name, 1, '') OVER w, rank() OVER w, max(name) OVER w,
                count(DISTINCT kind) OVER w, sum(id) OVER (w RANGE 3 PRECEDING) FROM t
                WHERE day = 1 WINDOW w AS (PARTITION BY id // 9 % 8 ORDER BY id) ORDER BY id""",
    "buckets": """SELECT lead(kind) OVER w, lag(name) OVER w FROM t WHERE day <> 2
                WINDOW w AS (PARTITION BY id % 7 ORDER BY id) ORDER BY id, day""",
    "nested": """SELECT {a: l[2:], b: s} AS v, max([x + id FOR x IN l IF x > 0]), sum(list_sum(l)),
                min(list_reduce(l, (a, x) -> a || x, name)), max(s::text::STRUCT(a int, b bool))
                FROM t WHERE day = 1 AND id < 7 GROUP BY v ORDER BY v""",
    "sort": "SELECT name, l FROM t ORDER BY name DESC, id, day",
    "top": "SELECT DISTINCT name, id % 7 AS r FROM t ORDER BY r, name LIMIT 5 OFFSET 2",
    "limit": "SELECT id, kind FROM t WHERE id IN (3, 50, 70) OR kind = 'b' LIMIT 4",
    "explain": "EXPLAIN SELECT kind, max(id) FROM t WHERE id > 3 GROUP BY 1",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three files that differ in format, codec, batch size and schema."""
    root = tmp_path_factory.mktemp("sweep")
    table = pa.table(
        {
            "id": pa.array(range(ROWS), pa.int32()),
            "name": [None if i % 11 == 0 else f"a name of some length {i}" for i in range(ROWS)],
            "kind": pa.array(["abc"[i % 3] for i in range(ROWS)]).dictionary_encode(),
            "price": [Decimal(i) / 4 for i in range(ROWS)],
            "s": [{"a": i, "b": i % 2 == 0} for i in range(ROWS)],
            "l": [list(range(i % 4)) for i in range(ROWS)],
        }
    )
    drifted = table.set_column(0, "id", table["id"].cast(pa.int64())).drop_columns("price")
    write_table(root / "day=1" / "a.arrow", table)
    write_table(root / "day=2" / "b.arrow", table, batch_rows=50, compression="lz4")
    write_table(root / "day=3" / "c.arrow", drifted, compression="zstd", stream=True)
    return root


@pytest.fixture(scope="module")
def parquet_folder(folder, tmp_path_factory):
    """Parquet files that differ in codec, and in which indexes they have."""
    root = tmp_path_factory.mktemp("parquet_sweep")
    table = pa.ipc.open_file(folder / "day=1" / "a.arrow").read_all()
    for codec in ("gzip", "brotli", "zstd"):
        pages = {"max_rows_per_page": 30, "write_page_index": codec == "gzip"}
        pages["bloom_filter_options"] = {"id": True} if codec == "zstd" else None
        pq.write_table(table, root / f"{codec}.parquet", compression=codec, **pages)
    return root


def sweep(fault, mode, path, sql, **options):
    """The number of faults injected, and how many of them failed the query."""
    words = [word for name, value in options.items() for word in (name.replace("_", "-"), value)]
    done = run(fault, mode, path, sql, *words, binary=BINARY.with_name("fault_sweep"))
    assert done.returncode == 0, done.stderr.decode()
    tries, errors = map(int, done.stdout.split())
    return tries, errors


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("query", QUERIES)
def test_every_allocation_may_fail(folder, query, mode):
    options = {"io": "pread", "io_threads": 1, "threads": 2}
    tries, errors = sweep("allocation", mode, folder, QUERIES[query], **options)
    assert tries >= errors > 10


def test_every_allocation_may_fail_on_each_method(folder, io):
    _, errors = sweep("allocation", "once", folder, QUERIES["filter"], io=io, morsel_rows=40)
    assert errors > 10


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("fault", ["error", "end"])
@pytest.mark.parametrize("query", ["rows", "filter", "group"])
def test_every_read_may_fail(folder, io, query, fault, mode):
    _, errors = sweep(fault, mode, folder, QUERIES[query], io=io, morsel_rows=40)
    assert errors > 0


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("fault", ["allocation", "error", "end"])
def test_every_step_of_reading_parquet_may_fail(parquet_folder, fault, mode):
    options = {"io": "pread", "io_threads": 1, "threads": 2, "morsel_rows": 64}
    _, errors = sweep(fault, mode, parquet_folder, QUERIES["rows"], **options)
    assert errors > 10


@pytest.mark.parametrize("fault", ["allocation", "error"])
def test_every_step_of_probing_parquet_may_fail(parquet_folder, fault):
    sql = "SELECT id FROM t WHERE id IN (7, 8, 9)"
    _, errors = sweep(fault, "once", parquet_folder, sql, io="pread", io_threads=1, threads=2)
    assert errors > 5


@pytest.mark.parametrize(("fault", "mode"), [("short", "once"), ("retry", "once")])
def test_short_and_interrupted_reads_are_completed(tmp_path, io, fault, mode):
    path = write_table(tmp_path / "t.arrow", {"n": range(9000), "s": [str(i) for i in range(9000)]})
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    tries, errors = sweep(fault, mode, path, "SELECT sum(n), max(s) FROM t", io=io)
    assert tries > 0
    assert errors == 0
