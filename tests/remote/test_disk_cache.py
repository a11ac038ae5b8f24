"""The disk cache of s3:// tables: its limit, its sharing, and what survives a restart."""

import ctypes
import hashlib
import json
import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import BINARY, TIMEOUT_S, run
from object_store import Fault, bucket, minio, proxy  # noqa: F401
from remote_support import (  # noqa: F401
    ALL_TOTALS,
    COLUMN_BYTES,
    DAYS,
    FILE_BYTES,
    ROWS,
    TOTALS,
    arrow_bytes,
    columns_of,
    day_key,
    days,
    days_bucket,
    is_data,
    numbers,
    site,
    totals,
)
from serving import eventually, read_answer, serve

# ruff: noqa: F811

ALL_KEYS = columns_of(*range(DAYS))
SELF_JOIN = f"SELECT count(*), sum(b.n), sum(b.x) FROM t a JOIN t b ON a.n = b.n + {ROWS}"


def room_for(file_count):
    return file_count * FILE_BYTES + 200_000


def serving(site, *arguments):
    tables = {"t": site.bucket.url("t")}
    return serve("--disk-cache", site.cache, *arguments, tables=tables, env=site.proxy.environment)


def copy_name(site, key, data):
    """The HASH of a whole object, by libxxhash, as docs/internals/disk-cache.md says."""

    class Hash(ctypes.Structure):
        _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))

    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    xxh3.argtypes, xxh3.restype = (ctypes.c_char_p, ctypes.c_size_t), Hash
    endpoint, etag = site.proxy.environment["AWS_ENDPOINT_URL"], hashlib.md5(data).hexdigest()
    texts = [text.encode() for text in (endpoint, site.bucket.name, key, etag)]
    parts = b"".join(bytes(xxh3(text, len(text))) for text in texts)
    parts += struct.pack("<QQ", len(data), 0)
    made = xxh3(parts, len(parts))
    return f"{made.high:016x}{made.low:016x}"


def csv_rows(text):
    return [tuple(map(int, line.split(b","))) for line in text.splitlines()[1:]]


def ask(server, sql):
    answer = server.query(sql, "?format=csv")
    assert answer.status == 200, answer.body
    return csv_rows(answer.body)


def test_a_table_larger_than_the_limit_stays_within_it(days):
    sizes = []
    days.proxy.inject(Fault(before=lambda: sizes.append(days.used_bytes())), times=None)
    t = days.on().using(disk_limit=room_for(4))
    assert t.rows(TOTALS) == ALL_TOTALS
    assert set(days.fetched()) == set(ALL_KEYS)
    assert max(*sizes, days.used_bytes()) <= room_for(4)
    assert len(days.entries(".arrow")) == 2 * 4


def test_a_table_larger_than_the_limit_reuses_what_is_cached(days):
    t = days.on().using(disk_limit=room_for(4), threads=1)  # So that reads start in one order.
    t.rows(f"{TOTALS} WHERE day >= 2")
    days.proxy.reset()
    assert t.rows(TOTALS) == ALL_TOTALS
    assert days.fetched() == columns_of(0, 1)


@pytest.mark.parametrize("cached", ["day < 4", "day >= 2"])
def test_a_table_larger_than_the_limit_keeps_its_order(days, cached):
    t = days.on().using(disk_limit=room_for(4))
    t.rows(f"{TOTALS} WHERE {cached}")
    expected = [(n,) for n in range(DAYS * ROWS) if n * 7919 % 1000 == 1]
    assert t.rows("SELECT n FROM t WHERE x = 1") == expected
    assert days.used_bytes() <= room_for(4)


def test_an_ordered_scan_reads_what_is_cached_before_it_evicts(days):
    t = days.on().using(disk_limit=room_for(4), threads=1)
    t.rows(f"{TOTALS} WHERE day < 4")
    days.proxy.reset()
    assert t.rows("SELECT n FROM t WHERE n + x = 0") == [(0,)]
    assert days.fetched() == columns_of(4, 5)


def test_ranges_larger_than_the_limit_are_scanned_and_not_kept(days):
    assert days.on().rows(TOTALS, disk_limit="1M") == ALL_TOTALS
    assert days.used_bytes() <= 2**20


def test_the_least_recently_used_file_goes_first(days):
    t = days.on().using(disk_limit=room_for(2))
    for day in (0, 1, 0, 2, 0):
        assert t.rows(f"{TOTALS} WHERE day = {day}") == totals(day * ROWS, ROWS)
    assert days.fetched() == columns_of(0, 1, 2)


@pytest.mark.threaded
def test_queries_that_want_one_file_share_its_download(days):
    with serving(days, "--pack=off") as server, ExitStack() as stack:
        with days.holding() as arrived:
            links = [stack.enter_context(server.sending(TOTALS, "?format=csv")) for _ in range(4)]
            assert arrived.wait(TIMEOUT_S)
            first, *_ = server.await_states(*["running"] * 4)
            assert server.request("DELETE", f"/queries/{first}").status < 300
            server.await_states(*["running"] * 3)
        answers = [read_answer(link) for link in links]
        assert [csv_rows(each.body) for each in answers if each.status == 200] == [ALL_TOTALS] * 3
        reads = [(read.key, read.range) for read in days.proxy.reads() if not is_data(read)]
        assert len(reads) == len(set(reads))
        metrics = server.metrics()
        assert DAYS * FILE_BYTES < metrics["headrace_downloaded_bytes_total"] < room_for(DAYS)
        assert DAYS * FILE_BYTES < metrics["headrace_disk_cache_bytes"] < room_for(DAYS)
        assert server.query(f"SELECT * FROM '{days.bucket.url('t')}'").refusal()[0] == 400
        assert json.loads(server.get("/tables").body)[0]["rows"] == DAYS * ROWS


@pytest.mark.threaded
def test_joins_and_concurrent_queries_pass_through_room_for_one_file(days):
    with serving(days, "--disk-limit", room_for(1)) as server, ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda sql: ask(server, sql), [TOTALS, SELF_JOIN] * 2)
        assert list(answers) == [ALL_TOTALS, totals(0, (DAYS - 1) * ROWS)] * 2
        assert server.metrics()["headrace_disk_cache_evictions_total"] >= DAYS - 1
        eventually(lambda: days.used_bytes() <= room_for(1))
        descriptors = Path(f"/proc/{server.process.pid}/fd")  # One would keep the space taken.
        eventually(
            lambda: all(".arrow" not in str(each.resolve()) for each in descriptors.iterdir())
        )


def test_processes_share_one_cache(days):
    with ExitStack() as stack:
        with days.holding() as arrived:
            processes = [stack.enter_context(days.starting(TOTALS)) for _ in range(3)]
            assert arrived.wait(TIMEOUT_S)
        for process in processes:
            assert csv_rows(process.communicate(timeout=TIMEOUT_S)[0]) == ALL_TOTALS
    assert days.fetched() == ALL_KEYS


def test_a_stalled_process_keeps_no_room_from_another(days):
    limit = room_for(1)
    with days.starting("SELECT n FROM t WHERE day = 0", disk_limit=limit, morsel_rows=100) as slow:
        assert slow.stdout.readline() == b"n\n"  # It now stalls, with its pipe full.
        [its_own] = days.entries(".arrow")
        assert days.on().rows(f"{TOTALS} WHERE day > 3", disk_limit=limit) == totals(
            4 * ROWS, 2 * ROWS
        )
        assert its_own not in days.entries(".arrow")
        assert list(map(int, slow.stdout)) == list(range(ROWS))


def test_a_killed_download_leaves_nothing_that_is_read_or_kept(days):
    half = Fault(cut_after=COLUMN_BYTES // 2, stall=True)
    days.proxy.inject(half, when=lambda r: is_data(r) and r.key > day_key(2), times=None)
    with days.starting(TOTALS):
        eventually(lambda: (len(days.entries(".arrow")), len(days.entries(".part"))) == (6, 6))
    days.proxy.reset()
    assert days.on().rows(f"{TOTALS} WHERE day < 4") == totals(0, 4 * ROWS)
    assert days.fetched() == columns_of(3)
    assert days.entries(".part") == []


def test_damaged_entries_are_fetched_again_and_other_files_are_left_alone(days):
    assert days.on().rows(TOTALS) == ALL_TOTALS
    for path in days.entries(".arrow"):
        path.write_bytes(path.read_bytes()[:-1])
    for path in days.entries(".outline"):
        path.write_bytes(path.read_bytes().replace(b"ARROW1", b"ARROW2"))
    days.entries("lock")[0].write_bytes(b"\xff" * 8)
    names = ["mine.arrow", "headrace-cache-1/mine.arrow", f"headrace-cache-2/{'0' * 32}.arrow"]
    others = [days.cache / name for name in names]
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"mine")
    assert days.on().rows(TOTALS, disk_limit=room_for(1)) == ALL_TOTALS
    assert days.used_bytes() <= room_for(1)
    assert [path.read_bytes() for path in others] == [b"mine"] * 3


def test_a_server_outlives_a_change_of_object_and_the_deletion_of_its_cache(site):
    with serving(site) as server:
        for first in (0, 1):
            site.bucket.put("t/a.arrow", arrow_bytes(numbers(first)))
            assert ask(server, "SELECT sum(n) FROM t") == [totals(first, ROWS)[0][1:2]]
        eventually(
            lambda: shutil.rmtree(site.cache, ignore_errors=True) or not site.entries(".arrow")
        )
        assert ask(server, TOTALS) == totals(1, ROWS)


def test_a_whole_copy_from_the_first_release_serves_every_column(days):
    """That release kept only these, under a name that test_remote.c holds fixed."""
    t = days.on(day_key(0))
    assert t.rows("SELECT sum(n) FROM t") == [totals(0, ROWS)[0][1:2]]
    [column] = days.entries(".arrow")
    data = days.bucket.get(day_key(0))
    whole = column.with_name(f"{copy_name(days, day_key(0), data)}.arrow")
    assert whole.name[16:] == column.name[16:]
    for path in days.entries(""):
        path.unlink()
    whole.write_bytes(data)
    days.proxy.reset()
    assert t.rows(TOTALS) == totals(0, ROWS)
    assert days.proxy.reads() == []
    assert days.on("t/day=1").rows(TOTALS, disk_limit=room_for(1)) == totals(ROWS, ROWS)
    assert not whole.exists()


def test_an_outline_is_as_documented(days):
    assert days.on(day_key(0)).rows("SELECT count(*) FROM t") == [(ROWS,)]
    [outline] = [path.read_bytes() for path in days.entries(".outline")]
    assert outline.startswith(b"HROUTLN1" + struct.pack("<QQ", 0, 4096) + b"ARROW1")
    whole, at = days.bucket.get(day_key(0)), 8
    while at < len(outline) - 8:
        offset, size = struct.unpack_from("<QQ", outline, at)
        assert outline[at + 16 :][:size] == whole[offset:][:size]
        at += 16 + size
    assert at == len(outline) - 8


def test_the_default_folder_and_one_that_cannot_be_made(days, tmp_path):
    t = days.on("t/day=0").using(disk_cache=None)
    assert t.rows(TOTALS) == totals(0, ROWS)
    [copy, _] = tmp_path.glob("home/.cache/headrace/headrace-cache-1/*.arrow")
    assert copy.stat().st_mode & 0o77 == copy.parent.stat().st_mode & 0o77 == 0
    assert "--disk-cache" in t.error(TOTALS, disk_cache=copy / "below")


def test_python_takes_the_same_options(days, monkeypatch):
    headrace = pytest.importorskip("headrace")
    for name, value in days.proxy.environment.items():
        monkeypatch.setenv(name, value)
    with headrace.Engine(disk_cache=days.cache, disk_limit=room_for(2)) as engine:
        engine.register("t", days.bucket.url("t"))
        [row] = engine.sql(TOTALS).to_arrow().to_pylist()
    assert [tuple(row.values())] == ALL_TOTALS
    assert len(days.entries(".arrow")) == 2 * 2


def test_every_allocation_may_fail(site):
    site.bucket.put("t/a.arrow", arrow_bytes(numbers(0, 10)))
    options = ["disk-cache", site.cache, "disk-limit", "1", "threads", "1", "io", "pread"]
    done = run(
        *("allocation", "once", site.bucket.url("t"), TOTALS, *options, "io-threads", "1"),
        binary=BINARY.with_name("fault_sweep"),
        env=site.bucket.environment,
    )
    assert done.returncode == 0, done.stderr.decode()
    assert int(done.stdout.split()[1]) > 10


@pytest.mark.threaded
def test_two_servers_churn_one_small_cache_while_clients_hang_up(site):
    count, rows = 12, 40_000
    for day in range(count):
        data = arrow_bytes(numbers(day * rows, rows), compression="zstd" if day % 3 == 0 else None)
        site.bucket.put(day_key(day), data)

    def client(seed):
        choices = random.Random(seed)
        for _ in range(8):
            server, first = choices.choice(servers), choices.randrange(count)
            sql = f"{TOTALS} WHERE day >= {first}"
            with server.sending(f"SELECT * FROM t WHERE day <> {first}"):
                assert ask(server, sql) == totals(first * rows, (count - first) * rows)

    site.proxy.inject(Fault(cut_after=1000), when=is_data, skip=5, times=5)
    flags = ("--disk-limit", "6M", "--morsel-rows", 5000, "--memory", "64M")
    with serving(site, *flags) as one, serving(site, *flags) as other, ThreadPoolExecutor() as pool:
        servers = [one, other]
        list(pool.map(client, range(3)))
    assert site.entries(".part") == []
    assert site.used_bytes() <= 6 * 2**20
