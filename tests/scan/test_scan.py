"""What a scan reads and holds: tiny batches, selective filters, skipping and small budgets."""

import struct

import numpy as np
import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table
from kernel_sets import KERNEL_SETS
from scan_support import mixed_table, replace_once
from values import rows

MIB = 1 << 20


def numbers(count, names="abcdef"):
    return pa.table({name: np.arange(count) * (1 + n) for n, name in enumerate(names)})


def data_bytes(stats):
    return stats["bytes_read"] - stats["metadata_bytes_read"]


@pytest.mark.threaded
@pytest.mark.parametrize(("batch_rows", "morsel_rows"), [(1, None), (7, 100), (None, 1), (300, 77)])
def test_any_batches_and_morsels_cold_then_cached(hr, io, tmp_path, batch_rows, morsel_rows):
    table = mixed_table(700)
    path = write_table(tmp_path / "t.arrow", table, batch_rows=batch_rows)
    h = hr.on(t=path).using(io=io, morsel_rows=morsel_rows, threads=4)
    assert h.rows("SELECT * FROM t") == rows(table)
    assert [rows(each) for each in h.many(["SELECT * FROM t"] * 2)] == [rows(table)] * 2


def test_run_ends_are_searched_in_a_long_batch(hr, tmp_path):
    lengths = np.random.default_rng(1).integers(1, 6, 30_000)
    ends = np.cumsum(lengths)
    runs = pa.RunEndEncodedArray.from_arrays(ends, np.arange(len(ends)))
    h = hr.on(t=write_table(tmp_path / "t.arrow", {"r": runs})).using(morsel_rows=997)
    actual = h.table("SELECT r + 0 AS r FROM t")["r"].to_numpy()
    assert np.array_equal(actual, np.repeat(np.arange(len(ends)), lengths))


def test_the_cache_keeps_no_gaps_between_tiny_batches(hr, tmp_path):
    table = numbers(600_000)
    path = write_table(tmp_path / "t.arrow", table, batch_rows=500)
    h = hr.on(t=path).using(io="pread", memory="20M", threads=2)
    assert table.nbytes > 20 * MIB
    first, second = h.stats("SELECT sum(b) FROM t; SELECT avg(b) FROM t")
    assert data_bytes(first) > 0.9 * table.nbytes
    assert data_bytes(second) == 0


def test_only_the_wanted_columns_are_read(hr, tmp_path):
    table = numbers(500_000)
    h = hr.on(t=write_table(tmp_path / "t.arrow", table)).using(io="pread", threads=1)
    [counted] = h.stats("SELECT count(*) FROM t")
    [summed] = h.stats("SELECT sum(a), sum(d) FROM t WHERE d >= 0")
    assert (data_bytes(counted), counted["rows_scanned"]) == (0, 500_000)
    assert table.nbytes / 3 <= data_bytes(summed) < 1.05 * table.nbytes / 3


def test_a_selective_filter_leaves_the_other_columns_unread(hr, tmp_path):
    table = numbers(500_000)
    h = hr.on(t=write_table(tmp_path / "t.arrow", table)).using(io="pread", morsel_rows=16384)
    sql = "SELECT * FROM t WHERE a = 333333"
    assert h.rows(sql) == rows(table.slice(333333, 1))
    assert data_bytes(h.stats(sql)[0]) < 1.3 * table["a"].nbytes


def test_extremes_outlast_eviction_and_skip_reads(hr, tmp_path):
    path = write_table(tmp_path / "t.arrow", numbers(4_000_000, "a"))
    h = hr.on(t=path).using(io="pread", memory="16M", threads=2)
    first, second = h.stats("SELECT a FROM t WHERE a = 5; SELECT a FROM t WHERE a = 2000000")
    assert data_bytes(second) < 0.05 * data_bytes(first)


@pytest.mark.parametrize("simd", KERNEL_SETS)
def test_skipping_agrees_with_sql_on_nan_and_nulls(hr, tmp_path, simd):
    nan, inf = float("nan"), float("inf")
    blocks = [
        [1.0, 2.0],
        [nan, nan],
        [None, None],
        [nan, 3.0],
        [-0.0, 0.0],
        [None, 9.0],
        [inf, inf],
    ]
    floats = [value for block in blocks for value in block * 20]
    whole = [None if x is None else 2**64 - 1 - n // 40 for n, x in enumerate(floats)]
    table = pa.table(
        {"x": floats, "y": pa.array(floats, pa.float32()), "u": pa.array(whole, pa.uint64())}
    )
    h = hr.on(t=write_table(tmp_path / "t.arrow", table)).using(morsel_rows=40, simd=simd)
    tests = ["> 5", "< 0", "<= 0", "= 0", "<> 3", "= 'NaN'", "< 'NaN'", ">= 'inf'", "IS NULL"]
    conditions = [f"{name} {test}" for name in "xy" for test in tests]
    conditions += ["u < 5", f"u = {2**64 - 2}", "u IS NOT NULL"]
    conditions += [f"NOT ({condition})" for condition in conditions]
    statements = [f"SELECT count(*) FROM t WHERE {condition}" for condition in conditions]
    assert_agrees(
        h, open_duckdb(t=table), ["SELECT count(x), count(y), max(u) FROM t", *statements]
    )


@pytest.mark.threaded
def test_many_threads_in_a_small_budget(hr, io, tmp_path):
    table = numbers(1_000_000, "abc")
    h = hr.on(t=write_table(tmp_path / "t.arrow", table)).using(io=io, threads=64, memory="16M")
    total = sum(range(1_000_000))
    assert h.rows("SELECT sum(a), sum(b), sum(c) FROM t") == [(total, 2 * total, 3 * total)]
    assert h.table("SELECT * FROM t").equals(table)


@pytest.mark.threaded
def test_read_ahead_gives_way_to_rows_far_wider_than_the_rest(hr, io, tmp_path):
    words = ["x" * (MIB // 2) if n % 40_000 < 12 else "y" for n in range(160_000)]
    h = hr.on(t=write_table(tmp_path / "t.arrow", {"w": words})).using(io=io, memory="16M")
    assert h.rows("SELECT count(*) FROM t WHERE w LIKE 'x%'", threads=4) == [(48,)]


@pytest.mark.threaded
@pytest.mark.parametrize("codec", [None, "lz4"])
def test_shuffled_views_into_more_text_than_the_budget(hr, io, tmp_path, codec):
    count = 24_000
    words = [None if n % 50 == 0 else f"é{n}" * (1 if n % 7 == 0 else 170) for n in range(count)]
    plain = pa.array(words, pa.string_view())
    picks = np.random.default_rng(1).permutation(count)
    picks[1::10] = picks[::10]
    _, views, *data = plain.buffers()
    views = pa.py_buffer(np.frombuffer(views, "V16", count)[picks].tobytes())
    validity = plain.is_valid().take(picks).buffers()[1]
    shuffled = pa.Array.from_buffers(plain.type, count, [validity, views, *data])
    path = write_table(tmp_path / "t.arrow", {"w": shuffled}, compression=codec)
    assert sum(buffer.size for buffer in data) > 20 * MIB
    actual = hr.on(t=path).table("SELECT w FROM t LIMIT 3000", io=io, memory="20M", threads=2)
    assert actual["w"].to_pylist() == [words[n] for n in picks[:3000]]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_binary(), pa.list_(pa.uint8())], ids=str)
def test_a_stretch_of_wide_rows_larger_than_the_budget(hr, tmp_path, kind):
    sizes = np.ones(200_000, np.int64)
    sizes[70_001:71_201] = 20_000
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    offsets = pa.py_buffer(offsets.astype(np.int64 if kind == pa.large_binary() else np.int32))
    data = pa.array(np.full(sizes.sum(), ord("x"), np.uint8))
    if kind.num_fields:
        column = pa.Array.from_buffers(kind, len(sizes), [None, offsets], children=[data])
    else:
        column = pa.Array.from_buffers(kind, len(sizes), [None, offsets, data.buffers()[1]])
    path = write_table(tmp_path / "t.arrow", {"n": np.arange(len(sizes)), "w": column})
    h = hr.on(t=path).using(io="pread", memory="16M")
    assert h.rows("SELECT count(w), sum(n) FROM t") == [(len(sizes), sum(range(len(sizes))))]


def test_a_budget_too_small_for_one_row_is_one_clear_error(hr, tmp_path):
    path = write_table(tmp_path / "t.arrow", {"w": ["a", "x" * (20 * MIB), "b"]})
    message = hr.on(t=path).error("SELECT count(w) FROM t", memory="16M", io="pread")
    assert "t.arrow" in message
    assert "memory" in message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (struct.pack("<4i", 0, 5, 11, 16), struct.pack("<4i", 0, 12, 11, 16), "offsets decrease"),
        (struct.pack("<4i", 0, 5, 11, 16), struct.pack("<4i", 0, 5, 11, 999), "do not fit"),
        (struct.pack("<4i", 0, 5, 11, 16), struct.pack("<4i", -1, 5, 11, 16), "offsets run"),
        (struct.pack("<4i", 0, 5, 11, 16), struct.pack("<4i", 0, 6, 11, 16), "UTF-8"),
        (b"third", b"th\xed\xa0\x80", "UTF-8"),
    ],
)
def test_damaged_strings_are_refused(hr, tmp_path, old, new, words):
    path = write_table(tmp_path / "t.arrow", {"w": ["first", "état!", "third"]})
    message = hr.on(t=replace_once(path, old, new)).error("SELECT w FROM t")
    assert 't.arrow: column "w"' in message
    assert words in message


@pytest.mark.threaded
@pytest.mark.parametrize("batch_rows", [None, 10])
def test_many_lanes_cut_and_scan_many_files(hr, tmp_path, batch_rows):
    """Tiny batches have headers to be read while the files are cut, and one file lacks `b`."""
    table = numbers(42_000, "ab")
    for i in range(7):
        part = table.slice(6000 * i, 6000).select(["a"] if i == 3 else ["a", "b"])
        write_table(tmp_path / f"{i}.arrow", part, batch_rows=batch_rows)
    expected = [None if a // 6000 == 3 else 2 * a for a in range(42_000)]
    h = hr.on(t=tmp_path).using(threads=64, morsel_rows=128, memory="8G")
    assert h.table("SELECT b FROM t")["b"].to_pylist() == expected
    summed = h.many(["SELECT count(b), sum(b % 1000) FROM t WHERE a % 3 > 0"] * 2)
    kept = [b % 1000 for a, b in enumerate(expected) if a % 3 > 0 and b is not None]
    assert [rows(each) for each in summed] == [[(len(kept), sum(kept))]] * 2
