"""Inputs that are awkward for a budget, and thread counts far above what it can feed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from harness import Headrace, write_table

LONG_BYTES = 200_000


def padded(count, size):
    return pc.utf8_lpad(pa.array(np.arange(count)).cast(pa.string()), size, "x")


@pytest.mark.parametrize("threads", [64, 192])
def test_distinct_counts_fit_however_many_threads(threads):
    sql = """SELECT count(DISTINCT range * 1000003), count(DISTINCT range // 2 * 7000003),
        count(DISTINCT (range % 300000)::VARCHAR) FROM range(1000000)"""
    assert Headrace().rows(sql, memory="64M", threads=threads) == [(1_000_000, 500_000, 300_000)]


@pytest.mark.parametrize("compression", [None, "lz4"])
def test_a_dictionary_of_two_fifths_of_the_budget(tmp_path, compression):
    count = 1_000_000
    codes = pa.array(np.arange(count, dtype=np.int32) * 7 % count)
    column = pa.DictionaryArray.from_arrays(codes, padded(count, 22))
    path = write_table(
        tmp_path / "t.arrow", {"s": column}, batch_rows=65_536, compression=compression
    )
    sql = "SELECT count(*), right(max(s), 6) FROM t WHERE s LIKE '%77'"
    assert Headrace({"t": path}).rows(sql, memory="64M", threads=2) == [(count // 100, "xxxx77")]


def test_a_sort_of_thousands_of_columns(tmp_path):
    rows, columns = 5000, 1250
    keys = np.random.default_rng(3).permutation(rows)
    path = write_table(tmp_path / "t.arrow", {f"c{i}": keys + i for i in range(columns)})
    result = Headrace({"t": path}).table("SELECT * FROM t ORDER BY c7", memory="64M", threads=2)
    assert result.equals(pa.table({f"c{i}": np.arange(rows) + i for i in range(columns)}))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        # The build side's strings repeat, then the probe side's, and then a condition's.
        (
            "SELECT count(*), sum(strlen(range % 7 || s)) FROM range(600) JOIN t ON range % 9 = k",
            (600, 600 * (LONG_BYTES + 1)),
        ),
        (
            "SELECT count(*), sum(strlen(s || range % 7)) FROM t LEFT JOIN range(30) "
            "ON k // 20 = range // 30",
            (600, 600 * (LONG_BYTES + 1)),
        ),
        (
            "SELECT count(*), sum(range) FROM range(30) JOIN t ON ends_with(s || range, 'x57')",
            (1, 7),
        ),
    ],
)
def test_a_join_repeats_long_strings(tmp_path, sql, expected):
    path = write_table(tmp_path / "t.arrow", {"k": np.arange(20), "s": padded(20, LONG_BYTES)})
    [row] = Headrace({"t": path}).rows(sql, memory="64M", threads=2)
    assert tuple(map(int, row)) == expected


def test_a_tiny_file_takes_little_of_the_budget(tmp_path):
    count = 10_000
    data = write_table(tmp_path / "one.arrow", {"a": [3], "s": ["x"]}).read_bytes()
    (tmp_path / "t").mkdir()
    for number in range(count):
        (tmp_path / "t" / f"{number}.arrow").write_bytes(data)
    headrace = Headrace({"t": "t"}).started_with(cwd=tmp_path)
    sql = "SELECT count(*), sum(a), max(s) FROM t"
    [row] = headrace.rows(sql, memory="16M", threads=2)
    assert (row[0], int(row[1]), row[2]) == (count, 3 * count, "x")
