"""What would hold queries back on 192 cores, as far as a few cores can show it.

It builds the instrumented program (probe/probe.h) in a folder beside that of the ordinary one.
"""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from bench import crowd
from bench.contention import Tallies, amdahl_bound, extrapolate, probe
from bench.data import DataSet, Shape
from bench.queries import Q1, QUERIES
from bench.race import same_rows
from bench.readers import Child, ReaderError, run_child
from bench.session import Figure, Session
from bench.suites.published_size import PUBLISHED

CORES = 192
DISK_BYTES_PER_S = 21e9
# Even the smaller has a morsel for each lane, or else what a lane costs once would seem to grow.
SMALL, LARGE = SIZES = [Shape(rows=3_300_000), Shape(rows=14_000_000)]
SHAPES = [*SIZES, crowd.EVENTS, crowd.RECENT]
SHOWN_SITES = 3
# Morsels as large as they are at the published size, and the memory of a host with so many cores.
# Packing is left to idle workers, where it would look like a serial phase.
LARGE_HOST = ("--morsel-rows", "131072", "--memory", "256G", "--pack", "off")
# Linux starts a child's peak RSS at its parent's size, and this process is larger than 64M.
WITH_PEAK_RSS = ("time", "--quiet", "--format=%M")
BUDGETS = {"64M": 64 << 20, "2G": 2 << 30}
CASES = {
    "Q1": Q1,
    "Grouping": QUERIES["Q5"],
    "Join": "SELECT count(*) AS n, sum(e.play_ms + s.bitrate_kbps) AS total FROM events e JOIN "
    "(SELECT session_id, bitrate_kbps FROM events WHERE event = 'start') s USING (session_id)",
    # Every row is sorted and numbered, but only one is printed.
    "Sort": "SELECT sum(bytes % 7 * (place % 5))::BIGINT AS total FROM "
    "(SELECT bytes, row_number() OVER (ORDER BY bytes) AS place FROM events)",
    "Window": "SELECT max(gap) AS gap FROM (SELECT play_ms - lag(play_ms) OVER "
    "(PARTITION BY session_id ORDER BY ts) AS gap FROM events)",
}
# Each query runs twice in one engine.
STATES = ("loading", "cached")
# The slow queries compare their threads on the smaller data, so that the suite takes minutes.
COMPARED_ON = {name: SMALL if name in ("Sort", "Window") else LARGE for name in CASES}
# A run that takes so long is steady enough alone.
REPEAT_LIMIT_S = 4
T = TypeVar("T")


def build_probe(binary: Path) -> Path:
    folder = binary.parent.with_name("build-probe")
    configure = ["-G", "Ninja", "-S", str(Path(__file__).parents[2]), "-DHEADRACE_PROBE=ON"]
    targets = ["--target", "headrace", "instant_reads"]
    for arguments in (["-B", str(folder), *configure], ["--build", str(folder), *targets]):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    return folder


def query(data: DataSet, sql: str, threads: int, flags: Sequence[str]) -> list[str]:
    common = ["--format", "jsonl", "--stats=json", "--threads", str(threads)]
    return ["query", "--reuse=off", "-t", f"events={data.path}", *common, *flags, sql]


def cpu_s(child: Child) -> float:
    return child.usage.ru_utime + child.usage.ru_stime


def fill_page_cache(data: DataSet) -> None:
    """So that no lane waits for this machine's disk, which would look like a serial phase."""
    for file in data.files:
        with file.open("rb", buffering=0) as opened:
            while opened.read(1 << 20):
                pass


def repeat(session: Session, measure: Callable[[], T]) -> list[T]:
    start = time.monotonic()
    first = measure()
    is_slow = time.monotonic() - start > REPEAT_LIMIT_S
    return [first, *(measure() for _ in range(0 if is_slow else session.repeats - 1))]


def probe_states(
    program: Path, measure: str, data: DataSet, sql: str, threads: int = CORES
) -> list[Tallies]:
    # The last statement of a process drops each slice that it has used, so another follows.
    arguments = query(data, f"{sql}; {sql}; SELECT 1", threads, LARGE_HOST)
    return probe(program, measure, arguments)[: len(STATES)]


class Costs:
    """Of one query on one data set. Each member has an item for each of STATES."""

    def __init__(self, session: Session, program: Path, data: DataSet, sql: str) -> None:
        def typical(measure: str, total: Callable[[Iterable[float]], float]) -> list[Tallies]:
            runs = repeat(session, partial(probe_states, program, measure, data, sql))
            return [
                sorted(state, key=lambda run: total(run.seconds.values()))[len(state) // 2]
                for state in zip(*runs, strict=True)
            ]

        self.rows = data.shape.total_rows
        # This goes first: a virtual machine is slow to give memory that it has not used of late.
        self.writes = probe_states(program, "writes", data, sql)
        self.locks, self.phases = typical("locks", max), typical("phases", sum)


def record_bounds(
    session: Session, program: Path, name: str, data: DataSet, small: Costs, large: Costs
) -> None:
    # The work is that of one thread, so overheads earn no speed-up.
    for state, work in enumerate(probe_states(program, "work", data, CASES[name], threads=1)):
        record_bound(session, name, state, sum(work.seconds.values()), small, large)


def record_bound(
    session: Session, name: str, state: int, measured_s: float, small: Costs, large: Costs
) -> None:
    def published(before: float, after: float) -> float:
        return extrapolate((small.rows, before), (large.rows, after), PUBLISHED.total_rows)

    # Different locks are held at once, but the busiest is counted as if nothing else ran meanwhile.
    lock_s = published(*(max(costs.locks[state].seconds.values()) for costs in (small, large)))
    phases_s = published(*(sum(costs.phases[state].seconds.values()) for costs in (small, large)))
    work_s = measured_s * PUBLISHED.total_rows / large.rows
    title = f"{name}, {STATES[state]}"
    writes = large.writes[state]
    # What the larger data adds, since starting the lanes takes the same writes at any size.
    added_writes = writes.counts.total() - small.writes[state].counts.total()
    added_morsels = max(1, writes.morsels - small.writes[state].morsels)
    bound = amdahl_bound(work_s, lock_s + phases_s, CORES)
    must, aim = (120, 170) if name == "Q1" else (60, 120)
    session.record(
        Figure(f"{title}: bound on speed-up at {CORES} cores", bound, must, aim),
        Figure(f"{title}: shared atomic writes a morsel", max(0, added_writes) / added_morsels),
    )
    rows = session.compare(f"{title}, on {CORES} threads").rows
    rows["All the work"] = {"measured_s": measured_s, "published_s": work_s}
    for kind, before, after in (
        ("Lock", small.locks[state].seconds, large.locks[state].seconds),
        ("Phase that ends in", small.phases[state].seconds, large.phases[state].seconds),
    ):
        for site in sorted(after, key=after.__getitem__, reverse=True)[:SHOWN_SITES]:
            rows[f"{kind} {site}"] = {
                "measured_s": after[site],
                "published_s": published(before.get(site, after[site]), after[site]),
            }
    for site, count in writes.counts.most_common(SHOWN_SITES):
        rows[f"Writes in {site}"] = {"shared_writes": count}


def compare_threads(session: Session, name: str, data: DataSet, sql: str, budget: str) -> None:
    result = session.compare(f"{name} in {budget}")
    for threads in (2, CORES):
        contender = f"headrace --threads {threads}"
        command = [
            *WITH_PEAK_RSS,
            str(session.binary),
            *query(data, sql, threads, ("--memory", budget)),
        ]
        try:
            runs = repeat(session, partial(run_child, command))
        except ReaderError as error:
            result.fail(contender, str(error))
            return
        answer = [json.loads(line) for line in runs[0].stdout.splitlines()]
        if not same_rows(answer, session.expected(data, sql)):
            result.fail(contender, "a wrong answer")
        result.rows[contender] = {
            "cpu_s": statistics.median(map(cpu_s, runs)),
            "peak_rss_bytes": max(int(run.stderr.split()[-1]) for run in runs) * 1024,
        }
    few, many = result.rows.values()
    title = f"{name} in {budget} with {CORES} threads"
    cpu, rss = many["cpu_s"] / few["cpu_s"], many["peak_rss_bytes"] / BUDGETS[budget]
    session.record(
        Figure(f"{title}: CPU time over that with 2", cpu, 1.5, 1.15, at_most=True),
        Figure(f"{title}: peak RSS over the budget", rss, 1.15, at_most=True),
    )


def measure_reads(session: Session, program: Path) -> None:
    sparse = session.store.folder / "instant-reads"
    with sparse.open("wb") as file:
        file.truncate(1 << 30)
    try:
        size_bytes, seconds = map(float, run_child([program, sparse]).stdout.split())
    finally:
        sparse.unlink()
    cores = seconds * DISK_BYTES_PER_S / size_bytes
    session.record(Figure("Cores that the I/O path takes at 21 GB/s", cores, 1, 0.5, at_most=True))


def measure_crowd(session: Session, scratch: Path) -> None:
    small = session.data(crowd.RECENT)
    expected = {crowd.as_sent(sql): session.expected(small, sql) for sql in crowd.LIGHT}
    # Making the next data set may delete this one.
    recent = DataSet(small.shape, shutil.copytree(small.path, scratch / "recent"))
    events = session.data(crowd.EVENTS)
    expected |= {sql: session.expected(events, sql) for sql in crowd.HEAVY}
    fill_page_cache(events)
    title = f"beside {len(crowd.HEAVY)} heavy ones, in 512M with {crowd.THREADS} threads"
    result = session.compare(f"Light queries {title}")
    try:
        replies = crowd.load(session.binary, events, recent, min(session.scale, 1))
    except ReaderError as error:
        result.fail("headrace", str(error))
        return
    if not all(same_rows(reply.rows, expected[reply.sql]) for reply in replies):
        result.fail("headrace", "a wrong answer")
    result.rows |= crowd.latencies(replies)
    p99_ms = 1000 * result.rows["Light"]["p99_s"]
    session.record(Figure(f"A light query's p99 {title}, ms", p99_ms, 250, 50, at_most=True))


def run(session: Session) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measure_crowd(session, Path(scratch))
    folder = build_probe(session.binary)
    measure_reads(session, folder / "instant_reads")
    costs: dict[str, list[Costs]] = {name: [] for name in CASES}
    for shape in SIZES:
        data = session.data(shape)
        compared = {name: sql for name, sql in CASES.items() if COMPARED_ON[name] == shape}
        for sql in compared.values():
            session.expected(data, sql)  # The judge empties the page cache, so it goes first.
        fill_page_cache(data)
        for name, sql in CASES.items():
            costs[name].append(Costs(session, folder / "headrace", data, sql))
            if shape == LARGE:
                record_bounds(session, folder / "headrace", name, data, *costs[name])
        for name, sql in compared.items():
            for budget in BUDGETS:
                compare_threads(session, name, data, sql, budget)
