"""What one server saves by sharing scans, keeping part of a loop and skipping; and its fairness."""

import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.data import QUARTER_SCALE, DataSet, Shape, Store
from bench.queries import Q1, Q1_BYTES_PER_ROW, q1_variant, q7_variant
from bench.race import same_rows
from bench.readers import ReaderError
from bench.servers import Reply, headrace_server, peer_server, percentile, run_clients
from bench.session import Figure, Session

SHAPES = [QUARTER_SCALE]
SMALL = Shape(rows=1_000_000, files=1)
VARIANTS = [q1_variant(client) for client in range(8)]
STAGGER_S = 0.05
PAUSE_S = 0.01


class Trials:
    """Each trial starts a server on cold files, and returns the replies that are to be checked."""

    def __init__(self, session: Session, data: DataSet) -> None:
        self.session = session
        self.data = data
        self.column_bytes = data.shape.total_rows * Q1_BYTES_PER_ROW
        self.stagger_s = STAGGER_S * min(session.scale, 1)

    def overlapping_scans(self) -> list[Reply]:
        with headrace_server(self.session.binary, self.data, self.column_bytes / 4) as server:
            replies = run_clients([server], VARIANTS, self.stagger_s)
            passes = server.storage_bytes() / self.column_bytes
        name = "8 overlapping scans of 4 times the budget: passes read"
        self.session.record(Figure(name, passes, 2, 1.2, at_most=True))
        return replies

    def repeated_scan(self) -> list[Reply]:
        with headrace_server(self.session.binary, self.data, self.column_bytes / 2) as server:
            first = server.query(VARIANTS[0])
            first_bytes = server.storage_bytes()
            later = [server.query(VARIANTS[0]) for _ in range(3)]
            missed = (server.storage_bytes() - first_bytes) / len(later) / self.column_bytes
        name = "A repeated scan of twice the budget: hit rate, %"
        self.session.record(Figure(name, 100 * (1 - missed), 35, 48))
        return [first, *later]

    def small_beside_long(self) -> list[Reply]:
        sql = Q1.replace("FROM events", "FROM small")
        with tempfile.TemporaryDirectory(dir=self.session.store.folder) as folder:
            small = Store(Path(folder), keep=True).get(SMALL.scaled(min(self.session.scale, 1)))
            expected = self.session.expected(small, Q1)
            budget_bytes, table = self.column_bytes / 4, f"small={small.path}"
            with (
                headrace_server(
                    self.session.binary, self.data, budget_bytes, "-t", table
                ) as server,
                ThreadPoolExecutor(1) as pool,
            ):

                def ask() -> Reply:
                    time.sleep(PAUSE_S)
                    return server.query(sql)

                server.query(sql)
                idle = [ask() for _ in range(100)]
                scans = pool.submit(run_clients, [server], VARIANTS, self.stagger_s, rounds=2)
                time.sleep(len(VARIANTS) * self.stagger_s)
                busy = [ask()]
                while not scans.done():
                    busy.append(ask())
        if not all(same_rows(reply.rows, expected) for reply in idle + busy):
            raise ReaderError("the small query's answer differs from DuckDB's")
        idle_ms, busy_ms = (percentile(replies, 95) * 1000 for replies in (idle, busy))
        name = "A small cached query beside 8 scans: p95 over idle (or else under 25 ms)"
        self.session.record(
            Figure("A small cached query, idle: p95, ms", idle_ms),
            Figure("A small cached query beside 8 scans: p95, ms", busy_ms),
            Figure(name, busy_ms / idle_ms, 5, 2, at_most=True, excused=busy_ms < 25),
        )
        return scans.result()

    def another_session(self) -> list[Reply]:
        ends = "SELECT min(session_id) AS low, max(session_id) AS high FROM events"
        (ids,) = self.session.expected(self.data, ends)
        inset = self.data.shape.rows // 100  # A file's ids are consecutive, one to 40 rows.
        self.data.evict()
        with headrace_server(self.session.binary, self.data, 64 << 20) as server:
            first = server.query(q7_variant(ids["low"] + inset))
            first_bytes = server.storage_bytes()
            second = server.query(q7_variant(ids["high"] - inset))
            share = server.storage_bytes() / first_bytes - 1
        if not first.rows or not second.rows:
            raise ReaderError("a session that exists was not found")
        name = "Q7 with another id, in 64M: bytes read, % of the first run's"
        self.session.record(Figure(name, 100 * share, 5, 1, at_most=True))
        return [first, second]


def agree_with_duckdb(data: DataSet, replies: Sequence[Reply]) -> bool:
    with peer_server("duckdb", data) as judge:
        expected = {sql: judge.query(sql).rows for sql in {reply.sql for reply in replies}}
    return all(same_rows(reply.rows, expected[reply.sql]) for reply in replies)


def run(session: Session) -> None:
    data = session.data(QUARTER_SCALE)
    trials = Trials(session, data)
    result = session.compare("One server's scans")
    replies: list[Reply] = []
    for name, trial in {
        "headrace, overlapping scans": trials.overlapping_scans,
        "headrace, a repeated scan": trials.repeated_scan,
        "headrace, scans beside a small query": trials.small_beside_long,
        "headrace, Q7 for two sessions": trials.another_session,
    }.items():
        print(f"{result.title}: {name}", file=sys.stderr)
        data.evict()
        try:
            got = trial()
        except ReaderError as error:
            result.fail(name, str(error))
        else:
            replies += got
            latencies = {"p50_s": percentile(got, 50), "max_s": percentile(got, 100)}
            result.rows[name] = {"queries": len(got), **latencies}
    if not agree_with_duckdb(data, replies):
        result.fail("headrace", "an answer differs from DuckDB's")
