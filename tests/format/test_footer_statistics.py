"""The min/max in an ingested file's footer: they skip reads, and never change an answer."""

import base64
import math
import random
import struct
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from harness import assert_agrees, link_copies, open_duckdb
from ingested import batch_sizes, ingest, read_files

KEY = b"headrace.statistics"
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "statistics_v1.arrow"
ROWS = 6_000
SMALL = ("--file-size", "256K")  # For batches of a few hundred rows.


def data_bytes(hr, path, *conditions, **flags):
    """What each filter reads as the first query of a process, metadata aside."""
    t = hr.on(t=path).using(io="pread", **flags)
    stats = [t.stats(f"SELECT count(*) FROM t WHERE {each}")[0] for each in conditions]
    return [each["bytes_read"] - each["metadata_bytes_read"] for each in stats]


def unpack(path):
    """By the documented format alone: for each column, its (flags, min, max) in each range."""
    version, text = pa.ipc.open_file(path).metadata[KEY].split(b":")
    assert version == b"1"
    packed = base64.b64decode(text, validate=True)
    _, range_rows, column_count = struct.unpack_from("<QII", packed)
    columns = list(struct.iter_unpack("<IHH", packed[16 : 16 + 8 * column_count]))
    readers = [
        lambda raw: int.from_bytes(raw, "little", signed=True),
        lambda raw: int.from_bytes(raw, "little"),
        lambda raw: struct.unpack("<f" if len(raw) == 4 else "<d", raw)[0],
        lambda raw: raw[1 : 1 + raw[0]],
    ]
    at, found = 16 + 8 * column_count, {}
    for _ in range(sum(math.ceil(size / range_rows) for size in batch_sizes(path))):
        for place, kind, size in columns:
            ends = [
                readers[kind](packed[start : start + size]) for start in (at + 1, at + 1 + size)
            ]
            found.setdefault(place, []).append((packed[at], *ends))
            at += 1 + 2 * size
    assert at == len(packed)
    return found


def test_version_1_is_still_read(hr):
    """The file was written by the release that brought the format. Never write it again."""
    assert batch_sizes(VERSION_1) == [32, 32, 32]
    assert unpack(VERSION_1) == {
        0: [(4, -48, -17), (4, -16, 15), (4, 16, 47)],
        1: [(4, 0, 31), (4, 32, 63), (4, 64, 95)],
        2: [(4, 0.0, 15.5), (7, 17.0, 31.5), (1, 0.0, 0.0)],
        3: [(4, -100, 3000), (4, 3100, 6200), (4, 6300, 9400)],
        4: [(4, b"k00", b"k31"), (4, b"k32", b"k63"), (4, b"k64", b"z" * 30 + b"\xff")],
    }
    nowhere = ["id > 47", "small > 95", "ratio < 0", "price > 94", "key < 'k'", "id IS NULL"]
    assert data_bytes(hr, VERSION_1, *nowhere) == [0] * len(nowhere)
    conditions = ["id = 47", "ratio > 1e9", "ratio IS NULL", "key > 'zzz'", "price = -1"]
    statements = [f"SELECT id FROM t WHERE {each}" for each in conditions]
    t = hr.on(t=VERSION_1).using(morsel_rows=16)
    assert_agrees(t, open_duckdb(t=read_files([VERSION_1])), statements)


def test_version_1_is_what_is_written(tmp_path):
    table = read_files([VERSION_1])
    [path] = ingest(table, tmp_path / "out", "--sort", "key")
    assert unpack(path) == {
        0: [(4, -48, 47)],
        1: [(4, 0, 95)],
        2: [(7, 0.0, 31.5)],
        3: [(4, -100, 9400)],
        4: [(4, b"k00", b"z" * 30 + b"\xff")],
    }


def test_the_first_query_reads_only_the_ranges_that_can_match(hr, tmp_path):
    count = 1_500_000
    at = pa.array(np.arange(count), pa.timestamp("s"))
    [path] = ingest({"at": at}, tmp_path / "out")
    window = "at BETWEEN '1970-01-03' AND '1970-01-03 00:01:00'"
    assert 0 < data_bytes(hr, path, window)[0] < count * 8 / 10
    assert hr.on(t=path).rows(f"SELECT count(*) FROM t WHERE {window}") == [(61,)]
    # Morsels that start in the second range of a batch, and that lie across both.
    for second in (65_535, 65_536, 131_071, 131_072, count - 1):
        sql = f"SELECT count(*) FROM t WHERE at = '{np.datetime64(second, 's')}'"
        assert hr.on(t=path).rows(sql, morsel_rows=50_000) == [(1,)]


def clustered_table(rng):
    """Values that wander, with stretches of nulls and of special values."""

    def column(kind, make, specials=()):
        values, level = [], 0
        while len(values) < ROWS:
            level = max(-100, min(100, level + rng.randint(-25, 25)))
            odd = rng.choice([[], [], [], [None], *([each] for each in specials)])
            share = rng.choice([0.002, 0.5, 1]) if odd else 0
            for _ in range(rng.randint(1, 700)):
                values.append(odd[0] if rng.random() < share else make(level + rng.randint(0, 3)))
        return pa.array(values[:ROWS], kind)

    floats = (math.nan, math.inf, -math.inf, -0.0)
    return pa.table(
        {
            "id": range(ROWS),
            "i8": column(pa.int8(), int, (-128, 127)),
            "i64": column(pa.int64(), int, (-(2**63), 2**63 - 1)),
            "u32": column(pa.uint32(), abs, (2**32 - 1,)),
            "u64": column(pa.uint64(), abs, (2**64 - 1,)),
            "f32": column(pa.float32(), float, floats),
            "f64": column(pa.float64(), lambda n: n / 2, floats),
            "price": column(pa.decimal128(30, 2), Decimal, (Decimal(-(10**25)),)),
            "coded": column(pa.int32(), int).dictionary_encode(),
            "flag": column(pa.bool_(), lambda n: n > 0),
            "date": column(pa.date32(), int),
            "text": column(pa.string(), text_of, ("", "é" * 40)),
        }
    )


def text_of(number):
    """Some differ only past the length at which statistics cut them."""
    return f"{number // 20}{'-' * (number // 20 % 3 * 15)}{number % 20:02}"


def random_condition(rng, depth=2):
    if depth > 0 and rng.random() < 0.4:
        left, right = (random_condition(rng, depth - 1) for _ in range(2))
        return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left})"])
    name = rng.choice(["i8", "i64", "u32", "u64", "f32", "f64", "price", "coded", "date", "text"])

    def constant():
        number = rng.randint(-105, 105)
        if name.startswith("f") and rng.random() < 0.2:
            return f"'{rng.choice(['nan', 'inf', '-inf', '0'])}'::double"
        if name == "date":
            return f"DATE '{np.datetime64(number, 'D')}'"
        return f"'{text_of(number)}'" if name == "text" else str(number)

    return rng.choice(
        [
            *(f"{name} {sign} {constant()}" for sign in ("=", "<>", "<", "<=", ">", ">=")),
            f"{name} BETWEEN {constant()} AND {constant()}",
            f"{name} IN ({constant()}, {constant()}, {constant()})",
            f"{name} IS {rng.choice(['', 'NOT'])} NULL",
            rng.choice(["flag", "NOT flag", "flag IS NULL"]),
        ]
    )


@pytest.mark.parametrize(("order", "morsel_rows"), [("id", 64), ("id", 2500), ("text", 100)])
def test_random_filters_agree_with_duckdb(hr, tmp_path, order, morsel_rows):
    rng = random.Random(morsel_rows)
    table = clustered_table(rng)
    ingest(table, tmp_path / "out", *SMALL, "--sort", f"{order},text")
    conditions = [random_condition(rng) for _ in range(200)]
    # What a scan learns would take the footer's place, so no slice is seen twice.
    for index, condition in enumerate(conditions):
        (tmp_path / f"t{index}").symlink_to(tmp_path / "out")
        conditions[index] = f"SELECT count(*), sum(id)::bigint FROM t{index} WHERE {condition}"
    names = [f"t{index}" for index in range(len(conditions))]
    duck = open_duckdb(t=table)
    duck.execute(";".join(f"CREATE VIEW {name} AS FROM t" for name in names))
    tables = hr.on(**{name: tmp_path / name for name in names})
    assert_agrees(tables.using(morsel_rows=morsel_rows), duck, conditions)
    assert data_bytes(hr, tmp_path / "out", "id < 0", "coded > 200", "text > 'ñ'") == [0] * 3


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two files of one layout. Only the second has ids of a million and more."""
    folder = tmp_path_factory.mktemp("twins")
    return [
        ingest({"id": np.arange(first, first + 10_000)}, folder / str(first), *SMALL)[0]
        for first in (0, 10**6)
    ]


def assert_read_in_full(hr, path):
    assert hr.on(t=path).rows("SELECT count(*) FROM t WHERE id >= 1000000") == [(10_000,)]
    assert data_bytes(hr, path, "id < 0")[0] > 0


def test_metadata_that_another_tool_carries_along_is_ignored(hr, tmp_path, twins):
    low, high = map(pa.ipc.open_file, twins)
    path = tmp_path / "rewritten.arrow"
    with pa.ipc.new_file(path, low.schema, metadata=low.metadata) as writer:
        for index in range(low.num_record_batches):
            stamp = low.get_batch_with_custom_metadata(index).custom_metadata
            writer.write_batch(high.get_batch(index), custom_metadata=stamp)
    assert pa.ipc.open_file(path).metadata == low.metadata
    assert_read_in_full(hr, path)


def test_the_statistics_of_a_file_with_the_same_layout_are_ignored(hr, tmp_path, twins):
    low, high = (pa.ipc.open_file(path).metadata[KEY] for path in twins)
    assert data_bytes(hr, twins[1], "id < 0") == [0]
    assert len(low) == len(high)
    path = tmp_path / "grafted.arrow"
    path.write_bytes(twins[1].read_bytes().replace(high, low))
    assert_read_in_full(hr, path)


def test_damaged_or_newer_statistics_are_ignored(hr, tmp_path, twins):
    text = pa.ipc.open_file(twins[1]).metadata[KEY]
    data = twins[1].read_bytes()
    variants = [b"2" + text[1:], b"1:" + b"=" * (len(text) - 2), b"1:" + b"/" * (len(text) - 2)]
    for at in range(len(text.rstrip(b"=")) - 1):
        variants.append(text[:at] + (b"g" if text[at] != ord("g") else b"\xff") + text[at + 1 :])
    for index, variant in enumerate(variants):
        (tmp_path / f"{index}.arrow").write_bytes(data.replace(text, variant))
    t = hr.on(t=tmp_path)
    assert t.rows("SELECT count(*) FROM t WHERE id >= 1000000") == [(10_000 * len(variants),)]
    [one] = data_bytes(hr, tmp_path / "0.arrow", "id < 0")
    assert data_bytes(hr, tmp_path, "id < 0") == [one * len(variants)]


def test_statistics_take_only_a_share_of_the_budget(hr, tmp_path):
    table = {f"c{index}": pa.array(range(3_000), pa.decimal128(9)) for index in range(100)}
    [path] = ingest(table, tmp_path / "out", "--file-size", "16M", "--memory", "32M")
    copy_count = 32 * 2**20 // 16 // (len(pa.ipc.open_file(path).metadata[KEY]) * 3 // 4) + 9
    link_copies(path, tmp_path / "many", copy_count)
    assert data_bytes(hr, tmp_path / "many", "c0 < 0", memory="256M") == [0]
    assert 0 < data_bytes(hr, tmp_path / "many", "c0 < 0", memory="32M")[0] < 12 * 100_000
