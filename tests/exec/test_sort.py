"""ORDER BY, top-N and spilling. The column `id` is the row's place in the input."""

import json
import math
import random
import resource
import signal
import subprocess
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from harness import BINARY, open_duckdb, write_table
from values import assert_rows, rows

ROW_COUNT = 3000
DIRECTIONS = ("", "DESC", "NULLS FIRST", "DESC NULLS FIRST")
FLOATS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1.5, -1.5, 1e-40, 3e38]
PREFIX = "https://example.com/a/long/common/prefix/"
STRINGS = ["", "\0", "a", "a\0", "abcdefg", "abcdefg\0", "abcdefgh", "é", "\U0001f600", "Z"]
STRINGS += [PREFIX + "x" * size + end for size in range(17) for end in ("", "a", "z")]


def integers(bits, *, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return [low, low + 1, 0, 1, high - 1, high, *range(low, high, (high - low) // 50)]


KEYS = {
    "flag": (pa.bool_(), [False, True]),
    **{f"i{bits}": (pa.type_for_alias(f"int{bits}"), integers(bits)) for bits in (8, 16, 32, 64)},
    **{
        f"u{bits}": (pa.type_for_alias(f"uint{bits}"), integers(bits, signed=False))
        for bits in (8, 16, 32, 64)
    },
    "f32": (pa.float32(), FLOATS),
    "f64": (pa.float64(), FLOATS),
    "money": (pa.decimal128(38, 0), [Decimal(n) for n in integers(64) + integers(120)]),
    "d": (pa.date32(), integers(16)),
    "ts": (pa.timestamp("us"), integers(50)),
    "span": (pa.month_day_nano_interval(), [(0, 0, 1000), (1, 0, 0), (0, 30, 0), (9999, 1, 0)]),
    "s": (pa.string(), STRINGS),
    "viewed": (pa.string_view(), STRINGS),
    "raw": (pa.binary(), [text.encode() for text in STRINGS] + [b"\xff" * 7, b"\xff" * 9]),
    "coded": (pa.dictionary(pa.int8(), pa.string()), STRINGS),
    "items": (pa.list_(pa.int32()), [[], [None], [1], [1, None], [1, 2], [2], [-1, 5, 5]]),
    "pair": (
        pa.struct([("a", pa.int8()), ("b", pa.string())]),
        [(a, b) for a in (None, -1, 1) for b in (None, "", "x")],
    ),
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A folder of files with different dictionaries, the same rows as a table, and DuckDB."""
    chance, folder, parts = random.Random(1), tmp_path_factory.mktemp("mixed"), []
    for start in range(0, ROW_COUNT, 1000):
        columns = {
            name: pa.array(chance.choices([*pool, None, None], k=1000), kind)
            for name, (kind, pool) in KEYS.items()
        }
        parts.append(pa.table({"id": range(start, start + 1000), **columns}))
        write_table(folder / f"{start:05}.arrow", parts[-1], batch_rows=300)
    table = pa.concat_tables(parts)
    return folder, rows(table), open_duckdb(t=table)


def expected_ids(duck, order, limit=""):
    """DuckDB's sort is not stable, so it gets the row's place as a last key."""
    return duck.sql(f"SELECT id FROM t ORDER BY {order}, id {limit}").fetchall()


@pytest.mark.parametrize("limit", ["", "LIMIT 7", "LIMIT 400 OFFSET 50"])
def test_every_type_in_every_direction(hr, mixed, limit):
    folder, _, duck = mixed
    orders = [f"{name} {direction}" for name in KEYS for direction in DIRECTIONS]
    results = hr.on(t=folder).many([f"SELECT id FROM t ORDER BY {o} {limit}" for o in orders])
    for order, result in zip(orders, results, strict=True):
        assert not isinstance(result, str), result
        assert rows(result) == expected_ids(duck, order, limit), order


@pytest.mark.threaded
@pytest.mark.parametrize(
    "flags",
    [{"threads": 1}, {"threads": 64, "morsel_rows": 16}, {"threads": 3, "morsel_rows": 500}],
)
def test_several_keys_carry_every_type_and_keep_ties_in_order(hr, mixed, flags):
    folder, all_rows, duck = mixed
    chance = random.Random(2)
    cases = [
        (
            ", ".join(f"{key} {chance.choice(DIRECTIONS)}" for key in chance.sample(list(KEYS), 3)),
            chance.choice(["", "", "LIMIT 0", "LIMIT 1", "LIMIT 100", "LIMIT 5000"]),
        )
        for _ in range(10)
    ]
    statements = [f"SELECT * FROM t ORDER BY {order} {limit}" for order, limit in cases]
    for case, result in zip(cases, hr.on(t=folder).many(statements, **flags), strict=True):
        assert not isinstance(result, str), result
        assert_rows(result, [all_rows[place] for (place,) in expected_ids(duck, *case)])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """About 50 MB on disk, and twice that in a sort."""
    count, chance = 600_000, np.random.default_rng(3)
    pages = pa.array([f"{PREFIX}{n * 7919 % 50_000}" for n in range(50_000)])
    table = pa.table(
        {
            "id": np.arange(count),
            "k": pa.array(chance.integers(0, 100_000, count), mask=chance.random(count) < 0.05),
            "url": pages.take(chance.integers(0, len(pages), count)),
            "cdn": pa.DictionaryArray.from_arrays(
                chance.integers(0, 3, count, dtype=np.int8), ["c", "a", "b"]
            ),
            "pair": pa.ListArray.from_arrays(
                np.arange(0, 2 * count + 1, 2, dtype=np.int32),
                chance.integers(0, 9, 2 * count, dtype=np.int32),
            ),
        }
    )
    path = write_table(tmp_path_factory.mktemp("large") / "t.arrow", table, batch_rows=50_000)
    return path, table, open_duckdb(t=table.drop_columns("pair"))


@pytest.mark.parametrize(
    ("order", "limit", "memory", "threads"),
    [
        ("k DESC", "", "64M", 2),
        ("cdn, url DESC", "", "16M", 4),
        ("id", "", "32M", 1),
        ("id DESC", "LIMIT 300000", "32M", 2),
        pytest.param("url, k NULLS FIRST", "", "64M", 64, marks=pytest.mark.threaded),
    ],
)
def test_a_sort_beyond_memory_spills(hr, large, tmp_path, order, limit, memory, threads):
    path, table, duck = large
    engine = hr.on(t=path).using(memory=memory, threads=threads, temp_dir=tmp_path)
    done = engine.succeed(f"SELECT * FROM t ORDER BY {order} {limit}", format="arrow", stats="json")
    places = duck.sql(f"SELECT id FROM t ORDER BY {order}, id {limit}").fetchnumpy()["id"]
    plain = table.schema.set(3, pa.field("cdn", pa.string()))
    actual = pa.ipc.open_stream(done.stdout).read_all()
    assert actual.cast(plain).equals(table.cast(plain).take(places))
    assert json.loads(done.stderr)["spilled_bytes"] > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("order", ["k", "id DESC", "url DESC, k", "cdn"])
def test_top_n_needs_no_disk(hr, large, order):
    path, _, duck = large
    engine = hr.on(t=path).using(memory="16M", threads=2, temp_limit=0)
    actual = engine.rows(f"SELECT id, url FROM t ORDER BY {order} LIMIT 10")
    assert actual == duck.sql(f"SELECT id, url FROM t ORDER BY {order}, id LIMIT 10").fetchall()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM t ORDER BY url, id LIMIT 5 OFFSET 300000",
        "SELECT count(*), max(n) FROM (SELECT count(*) AS n FROM t GROUP BY id, url)",
        "SELECT count(*), max(b.url) FROM t a JOIN t b ON a.id = b.id AND a.url = b.url",
    ],
)
def test_spills_spread_over_folders_come_back_whole(hr, large, tmp_path, sql):
    path, _, duck = large
    engine = hr.on(t=path).using(memory="16M", threads=2, spill_dirs=f"{tmp_path}:{tmp_path}:")
    assert "--temp-limit" in engine.error(sql, temp_limit=0)
    assert engine.rows(sql) == duck.sql(sql).fetchall()


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


def test_trouble_with_temporary_files_is_a_clear_error(hr, large, tmp_path):
    engine = hr.on(t=large[0]).using(memory="16M", threads=2, temp_dir=tmp_path)
    sql = "SELECT * FROM t ORDER BY k"
    assert "--temp-limit" in engine.error(sql, temp_limit="1M")
    assert str(tmp_path / "absent") in engine.error(sql, temp_dir=tmp_path / "absent")
    message = engine.error(sql, spill_dirs=f"{tmp_path}:{tmp_path / 'absent'}")
    assert f"{tmp_path / 'absent'} (--spill-dirs)" in message
    message = engine.started_with(preexec_fn=limit_file_size).error(sql)
    assert f"cannot write a temporary file in {tmp_path}" in message


@pytest.mark.parametrize("option", ["temp_dir", "spill_dirs"])
def test_one_unnamed_file_in_each_folder_holds_every_run(hr, large, tmp_path, option):
    folders = [tmp_path / name for name in ("a" if option == "temp_dir" else "abc")]
    for folder in folders:
        folder.mkdir()
    engine = hr.on(t=large[0]).using(memory="16M", threads=2)
    engine = engine.using(**{option: ":".join(map(str, folders))})
    command = [BINARY, *engine.arguments(), "SELECT * FROM t ORDER BY k"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.read(10_000)  # The merge has begun, and now waits for this pipe.
        opened = [entry.readlink() for entry in Path(f"/proc/{process.pid}/fd").iterdir()]
        names = list(tmp_path.glob("*/*"))
        process.kill()
    assert sorted(target.parent for target in opened if target.parent in folders) == folders
    assert not names
