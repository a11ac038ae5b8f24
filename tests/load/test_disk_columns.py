"""Packed columns in the disk cache give the files' own answers, whatever happens to either."""

import decimal
import os
import random
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import (
    BINARY,
    SANITIZER_ENVIRONMENT,
    assert_agrees,
    open_duckdb,
    read_streams,
    run,
    write_table,
)
from object_store import bucket, minio, proxy  # noqa: F401
from remote_support import arrow_bytes, site  # noqa: F401
from serving import eventually, serve
from values import rows

# ruff: noqa: F811

ROWS = 40_000
TOTALS = "SELECT count(*), sum(n), sum(key % 1000), max(kind) FROM t"
FOOTER_BYTES = 1096


def plain(seed=0, count=ROWS):
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "n": np.arange(count) + seed * count,
            "key": rng.integers(0, 2**62, count),
            "kind": pa.array(rng.choice(["a", "b", "c"], count)).dictionary_encode(),
        }
    )


def varied():
    rng = np.random.default_rng(1)
    odd = rng.choice([np.nan, -0.0, np.inf, 1e300], ROWS)
    columns = {
        "signed": rng.integers(-(2**31), 2**31, ROWS).astype(np.int32),
        "unsigned": rng.integers(0, 2**64, ROWS, dtype=np.uint64),
        "real": np.where(rng.random(ROWS) < 0.001, odd, rng.normal(0, 30, ROWS)),
        "price": [decimal.Decimal(int(n)).scaleb(-2) for n in rng.integers(-(2**40), 2**40, ROWS)],
        "flag": rng.random(ROWS) < 0.3,
        "ts": np.cumsum(rng.integers(0, 10**6, ROWS)).astype("datetime64[us]"),
        "few": rng.choice(["x", "y", ""], ROWS),
        "text": [f"é{n:>{n % 50}}" for n in rng.integers(0, 10**9, ROWS)],
        "blob": [rng.bytes(6) for _ in range(ROWS)],
    }
    table = plain()
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values, mask=rng.random(ROWS) < 0.05))
    inner = [table["signed"].chunk(0), table["few"].chunk(0)]
    pair = pa.StructArray.from_arrays(inner, ["a", "b"], mask=pa.array(rng.random(ROWS) < 0.1))
    table = table.append_column("pair", pair).append_column("nothing", pa.nulls(ROWS, pa.int64()))
    return table.append_column("items", pa.array([[n] * (n % 3) for n in range(ROWS)]))


@dataclass
class Place:
    """A local table and a disk cache."""

    hr: object
    folder: Path
    cache: Path

    def warm(self, *flags, status=0):
        done = run("warm", self.folder, "--disk-cache", self.cache, *flags)
        assert done.returncode == status, done.stderr
        return done.stderr.decode()

    def entries(self, ending=".column"):
        return sorted(self.cache.glob(f"headrace-cache-1/*{ending}"))

    def data_bytes(self, sql, **flags):
        [stats] = self.hr.stats(sql, io="pread", **flags)
        return stats["bytes_read"] - stats["metadata_bytes_read"]

    def agrees(self, table, sql=TOTALS, **flags):
        assert_agrees(self.hr.using(**flags), open_duckdb(t=table), sql)


@pytest.fixture
def place(hr, tmp_path):
    folder, cache = tmp_path / "t", tmp_path / "cache"
    folder.mkdir()
    return Place(hr.on(t=folder).using(disk_cache=cache), folder, cache)


@pytest.fixture(scope="module")
def varied_case():
    table = varied()
    statements = [
        "SELECT * FROM t WHERE n % 41 = 0",
        "SELECT kind, few, count(*), sum(signed), sum(price) FROM t WHERE real < 9 GROUP BY ALL",
        "SELECT min(n), max(signed), min(unsigned), max(nothing) FROM t",
        "SELECT count(*) FROM t WHERE real > 1e301 OR nothing IS NOT NULL",
        "SELECT count(*), count(pair.b) FROM t WHERE few IS NULL AND n BETWEEN 8000 AND 8400",
    ]
    for name in ("key", "signed", "unsigned", "price", "text"):
        values = sorted(table[name].drop_null().to_pylist())
        picks = [f"'{value}'" for value in (values[0], values[-1], values[777])]
        statements += [f"SELECT n FROM t WHERE {name} = {pick}" for pick in picks]
        statements += [f"SELECT n FROM t WHERE {name} IN ({', '.join(picks)}, '5')"]
    return table, open_duckdb(t=table), statements


LAYOUTS = {
    "one batch": write_table,
    "guessed batches": lambda path, table: write_table(path, table, batch_rows=500),
    "decoded in order": lambda path, table: write_table(path, table, compression="lz4"),
    "parquet": lambda path, table: pq.write_table(table, path, row_group_size=15_000),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_answers_agree_before_and_after_damage(place, varied_case, layout):
    table, duck, statements = varied_case
    LAYOUTS[layout](place.folder / ("t.parquet" if layout == "parquet" else "t.arrow"), table)
    hr = place.hr.using(morsel_rows=8192)
    assert "15 packed columns of 1 file" in place.warm("--morsel-rows", 8192)
    assert_agrees(hr, duck, statements)
    assert len(place.entries()) == 15
    for entry in place.entries():
        data = bytearray(entry.read_bytes())
        for offset in range(len(data) // 3, len(data) - 4 * FOOTER_BYTES, 300):
            data[offset] ^= 0x10
        entry.write_bytes(data)
    assert_agrees(hr, duck, statements[::-1])
    assert len(place.entries()) < 7


def test_a_new_process_reads_packed_bytes_by_any_method(place, io):
    write_table(place.folder / "t.arrow", plain())
    place.warm()
    place.agrees(plain(), io=io)
    assert place.data_bytes("SELECT sum(n) FROM t") < ROWS
    assert place.data_bytes("SELECT sum(n) FROM t", disk_cache=None) >= 8 * ROWS


def test_strings_are_compressed_where_that_pays(place, io):
    rng = np.random.default_rng(2)
    urls = [f"https://example.com/café/articles/{n}" for n in rng.integers(0, 10**6, ROWS)]
    table = pa.table({"url": urls, "noise": [rng.bytes(20) for _ in range(ROWS)]})
    write_table(place.folder / "t.arrow", table)
    place.warm()
    place.agrees(table, "SELECT * FROM t WHERE url LIKE '%77%'", io=io)
    assert place.data_bytes("SELECT max(url) FROM t WHERE url LIKE '%7%'") < table["url"].nbytes / 2
    assert place.data_bytes("SELECT count(DISTINCT noise) FROM t") < 21 * ROWS


def test_look_ups_read_only_the_unit_that_matches(place):
    tables = [plain(seed) for seed in range(6)]
    for seed, table in enumerate(tables):
        write_table(place.folder / f"{seed}.arrow", table)
    place.warm()
    key = tables[5]["key"][123].as_py()
    for condition in (f"key = {key}", f"n BETWEEN {5 * ROWS} AND {5 * ROWS + 9}"):
        sql = f"SELECT n, key FROM t WHERE {condition}"
        place.agrees(pa.concat_tables(tables), sql)
        assert 0 < place.data_bytes(sql) < 10 * ROWS
    assert place.data_bytes(f"SELECT n FROM t WHERE key = {key + 1}") == 0
    assert place.data_bytes("SELECT n FROM t WHERE kind = 'd'") == 0


def test_a_file_rewritten_with_its_size_and_time_is_read_afresh(place):
    path = write_table(place.folder / "t.arrow", plain(0))
    place.warm()
    before, stale = path.stat(), place.entries()
    with path.open("r+b") as opened:
        opened.write(arrow_bytes(plain(1)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    place.agrees(plain(1), [TOTALS, f"SELECT key FROM t WHERE n = {ROWS + 5}"])
    assert "3 written now" in place.warm()
    assert not set(stale) & set(place.entries())


def test_warm_writes_what_is_missing_and_sweeps_deleted_files(place):
    paths = [write_table(place.folder / f"{seed}.arrow", plain(seed)) for seed in range(2)]
    write_table(place.folder / "small.arrow", plain(2, 10))
    assert "passed over 1 file" in place.warm("--columns", "N,kind")
    assert len(place.entries()) == 4
    assert "6 packed columns of 2 files" in (note := place.warm())
    assert "2 written now" in note
    paths[0].unlink()
    assert "0 written now" in place.warm()
    assert len(place.entries()) == 3


def test_an_entry_that_is_cut_flipped_or_misnamed_is_deleted(place):
    write_table(place.folder / "t.arrow", plain())
    rng = random.Random(3)

    def flip_in_index(data):
        at = len(data) - 1 - rng.randrange(FOOTER_BYTES + 112)
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    for harm in (lambda data: data[: len(data) // 2], lambda _: b"", flip_in_index, None):
        place.warm()
        contents = [entry.read_bytes() for entry in place.entries()]
        for i, entry in enumerate(place.entries()):
            entry.write_bytes(harm(contents[i]) if harm else contents[i - 1])
        place.agrees(plain())
        assert place.entries() == []


def test_each_budget_that_cuts_units_otherwise_has_its_own_entries(place):
    write_table(place.folder / "t.arrow", plain(), batch_rows=3000)
    place.warm("--memory", "2G")
    assert place.data_bytes("SELECT sum(n) FROM t", memory="1G") < ROWS
    assert place.data_bytes("SELECT sum(n) FROM t", memory="32M") >= 8 * ROWS
    assert "3 written now" in place.warm("--memory", "32M")
    place.agrees(plain(), memory="32M")


def test_a_small_limit_is_kept(place):
    tables = [plain(seed) for seed in range(4)]
    for seed, table in enumerate(tables):
        write_table(place.folder / f"{seed}.arrow", table)
    for limit in (100_000, 1_000_000):
        assert "--disk-limit" in place.warm("--disk-limit", limit, status=1)
        assert sum(entry.stat().st_size for entry in place.entries("")) <= limit
        place.agrees(pa.concat_tables(tables))


def test_writers_that_race_or_are_killed_leave_only_whole_entries(place):
    tables = [plain(seed) for seed in range(8)]
    for seed, table in enumerate(tables):
        write_table(place.folder / f"{seed}.arrow", table)
    command = [BINARY, "warm", place.folder, "--disk-cache", place.cache]
    with subprocess.Popen(command, env={**os.environ, **SANITIZER_ENVIRONMENT}) as killed:
        while not place.entries(".part") and killed.poll() is None:
            pass
        killed.send_signal(signal.SIGKILL)
    with ThreadPoolExecutor() as pool:
        racing = [pool.submit(place.warm) for _ in range(2)]
        place.agrees(pa.concat_tables(tables))
    assert all("24 packed columns" in each.result() for each in racing)
    assert (len(place.entries()), place.entries(".part")) == (24, [])
    place.agrees(pa.concat_tables(tables))


def test_a_server_fills_the_cache_and_outlives_its_loss(place):
    write_table(place.folder / "t.arrow", plain())
    place.hr.succeed(TOTALS)
    assert place.entries() == []
    with serve("--disk-cache", place.cache, tables={"t": place.folder}) as server:
        assert server.query("SELECT sum(n) FROM t").status == 200
        eventually(lambda: len(place.entries()) == 1)
    assert place.data_bytes("SELECT sum(n) FROM t") < ROWS
    place.warm()
    with serve("--disk-cache", place.cache, tables={"t": place.folder}) as server:
        assert server.query("SELECT n FROM t WHERE key < 0").status == 200  # Reads only an index.
        shutil.rmtree(place.cache)
        answer = server.query(TOTALS, "?format=arrow")
    assert rows(*read_streams(answer.body)) == open_duckdb(t=plain()).sql(TOTALS).fetchall()


@pytest.mark.threaded
def test_queries_that_share_slices_survive_damage_under_them(place):
    table = plain()
    write_table(place.folder / "t.arrow", table, compression="lz4")
    place.warm("--morsel-rows", 1024)
    for entry in place.entries():
        with entry.open("r+b") as opened:
            opened.seek(entry.stat().st_size // 3)
            opened.write(b"?" * 1000)
    flags = ("--disk-cache", place.cache, "--morsel-rows", 1024, "--reuse=off", "--threads", 4)
    with serve(*flags, tables={"t": place.folder}) as server, ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: server.query(TOTALS, "?format=arrow"), range(6)))
    expected = open_duckdb(t=table).sql(TOTALS).fetchall()
    assert [rows(*read_streams(answer.body)) for answer in answers] == [expected] * 6


def test_the_planner_counts_distinct_values_of_all_the_rows(place):
    # The stretches that a sample reads have only zeros.
    n = np.arange(400_000)
    write_table(place.folder / "t.arrow", {"n": np.where(n % 100_000 < 40_000, 0, n)})
    write_table(place.folder.parent / "u.arrow", {"m": np.arange(20_000)})
    hr = place.hr.on(u=place.folder.parent / "u.arrow")
    sql = "EXPLAIN SELECT count(*) FROM (SELECT n FROM t GROUP BY n) JOIN u ON n = m"
    sampled = hr.text(sql)
    place.warm()
    counted = hr.text(sql)
    # The side that is built, which should be the smaller, comes second.
    assert sampled.index("Scan u") < sampled.index("Scan t")
    assert counted.index("Scan t") < counted.index("Scan u")


def test_delete_takes_the_packed_copies_of_its_rows(place, tmp_path):
    source = write_table(tmp_path / "source.arrow", plain())
    assert run("ingest", source, "-o", place.folder).returncode == 0
    place.warm()
    assert len(place.entries()) == 3
    place.hr.succeed("DELETE FROM t WHERE n = 7")
    assert [entry.name for entry in place.entries("")] == ["lock"]
    assert place.hr.rows("SELECT count(*) FROM t WHERE n < 10") == [(9,)]


def test_objects_are_read_packed_until_they_are_replaced(site):
    table = plain(0, 5 * ROWS)  # Large enough for its metadata to be fetched alone.
    site.bucket.put("t/a.arrow", arrow_bytes(table))
    url, environment = site.bucket.url("t"), site.proxy.environment
    assert run("warm", url, "--disk-cache", site.cache, env=environment).returncode == 0
    for copy in site.entries(".arrow"):
        copy.unlink()
    before = site.fetched()
    assert_agrees(site.on(), open_duckdb(t=table), TOTALS)
    assert site.fetched() == before
    site.bucket.put("t/a.arrow", arrow_bytes(table := plain(1, 5 * ROWS)))
    assert_agrees(site.on(), open_duckdb(t=table), TOTALS)
    stale = site.entries(".column")
    assert run("warm", url, "--disk-cache", site.cache, env=environment).returncode == 0
    assert len(set(site.entries(".column")) - set(stale)) == len(site.entries(".column")) == 3


@pytest.mark.parametrize("fault", ["allocation", "error"])
def test_every_step_may_fail(place, fault):
    table = plain(0, 5000)
    write_table(place.folder / "t.arrow", table)
    place.warm("--pack=always")
    sql = f"SELECT n, kind FROM t WHERE key = {table['key'][9]}"
    options = ["disk-cache", place.cache, "pack", "always", "threads", 1, "io", "pread"]
    done = run(fault, "once", place.folder, sql, *options, binary=BINARY.with_name("fault_sweep"))
    assert done.returncode == 0, done.stderr.decode()
    assert int(done.stdout.split()[1]) > 1


def test_bad_usage_is_refused_and_a_bad_folder_fails_no_query(place):
    path = write_table(place.folder / "t.arrow", plain())
    assert 'no column "m"' in place.warm("--columns", "n,m", status=2)
    assert "32M" in place.warm("--memory", "16M", status=2)
    assert b"--disk-cache" in run("warm", place.folder).stderr
    assert "cannot use the disk cache" in place.warm("--disk-cache", path, status=1)
    place.agrees(plain(), disk_cache=path)
