"""Eight clients on 14 days of data that the memory cannot hold: one process or four, each way."""

import datetime as dt
import math
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial

from bench.data import DataSet, Shape
from bench.host import available_bytes
from bench.queries import Q1_BYTES_PER_ROW, q1_variant
from bench.race import same_rows
from bench.readers import ReaderError
from bench.servers import Reply, Server, headrace_server, peer_server, percentile, run_clients
from bench.session import Comparison, Figure, Session
from bench.squeeze import squeezed

FORTNIGHT = Shape(rows=2_000_000, days=14)
SHAPES = [FORTNIGHT]

# Each client's first and last day, counted from the start of the data.
DAY_RANGES = [(0, 13), (7, 13), (2, 11), (9, 13), (0, 6), (4, 13), (5, 10), (1, 12)]
ROUNDS = 3
STAGGER_S = 0.5
LAST_START_S = 30
DATA_OVER_MEMORY = 3.25
LEFT_MIN_BYTES = 10**9
BUDGET_SHARE = 0.7  # Of the memory left. The rest is for code, stacks and the clients.

Starter = Callable[[], AbstractContextManager[Server]]
Contenders = dict[str, list[Starter]]


def workload(data: DataSet) -> dict[str, int]:
    """Each client's query, and the rows that it covers."""
    days = sorted({dt.date.fromisoformat(f.parent.name.removeprefix("day=")) for f in data.files})
    rows_per_day = data.shape.rows * data.shape.files
    return {
        q1_variant(client, (days[first], days[last])): (last - first + 1) * rows_per_day
        for client, (first, last) in enumerate(DAY_RANGES)
    }


def contenders(session: Session, data: DataSet, budget_bytes: float) -> Contenders:
    """DuckDB is first, because the others' answers are compared with its own."""
    engines = [engine for engine in ("duckdb", "datafusion") if session.includes(engine)]
    found: Contenders = {e: [partial(peer_server, e, data)] for e in engines}
    for io in ("mmap", "uring"):
        for count in (4, 1):
            start = partial(headrace_server, session.binary, data, budget_bytes / count, "--io", io)
            found[f"headrace, {count} x {io}"] = [start] * count
    return found


def load(
    starters: Sequence[Starter], data: DataSet, stagger_s: float, rounds: int
) -> tuple[dict[str, float], list[Reply]]:
    queries = workload(data)
    with ExitStack() as stack:
        servers = [stack.enter_context(start()) for start in starters]
        data.evict()  # Only now, because a peer reads ahead while it maps the files.
        before = [server.usage() for server in servers]
        started = time.perf_counter()
        replies = run_clients(servers, list(queries), stagger_s, rounds, LAST_START_S)
        seconds = time.perf_counter() - started
        after = [server.usage() for server in servers]
    used = {n: sum(u[n] for u in after) - sum(u[n] for u in before) for n in before[0]}
    rows = sum(queries[reply.sql] for reply in replies)
    return {
        "queries": len(replies),
        "bytes_per_s": rows * Q1_BYTES_PER_ROW / seconds,
        "rows_per_core_s": rows / (used["user_s"] + used["system_s"]),
        **{f"p{percent}_s": percentile(replies, percent) for percent in (50, 95, 99)},
        "max_s": percentile(replies, 100),
        **used,
    }, replies


def best_peer_p95(result: Comparison) -> float:
    peers = [row for name, row in result.rows.items() if not name.startswith("headrace")]
    return min((row["p95_s"] for row in peers), default=math.nan)


def record_figures(session: Session, result: Comparison, column_bytes: int) -> None:
    def p95(name: str) -> float:
        return result.rows.get(name, {}).get("p95_s", math.nan)

    one, four, four_mmap = (p95(f"headrace, {n}") for n in ("1 x uring", "4 x uring", "4 x mmap"))
    peer = best_peer_p95(result)
    left_bytes = max((row["left_bytes"] for row in result.rows.values()), default=math.nan)
    session.record(
        Figure("Under load: queried bytes over the memory left", column_bytes / left_bytes, 3),
        Figure("Under load: p95 of four mmap servers over one server's", four_mmap / one, 2, 5),
        Figure("Under load: p95 of the best peer over one server's", peer / one, 2, 5),
        Figure("Under load: p95 of four mmap over four io_uring servers", four_mmap / four, 1.3, 2),
    )


def race_servers(
    session: Session,
    data: DataSet,
    result: Comparison,
    choose: Callable[[Session, DataSet, float], Contenders],
    rounds: int,
) -> None:
    """`choose` is given the budget of a contender that has one."""
    left_bytes = int(data.shape.total_rows * Q1_BYTES_PER_ROW / DATA_OVER_MEMORY)
    squeezes = left_bytes >= LEFT_MIN_BYTES
    if not squeezes:
        print("too little data to squeeze the page cache safely", file=sys.stderr)
    expected = {}
    data.evict()
    with squeezed(left_bytes) if squeezes else nullcontext(lambda: 0) as settle:
        for name, starters in choose(session, data, left_bytes * BUDGET_SHARE).items():
            print(f"{result.title}: {name}", file=sys.stderr)
            memory = {"left_bytes": available_bytes()}
            try:
                measures, replies = load(starters, data, STAGGER_S * min(session.scale, 1), rounds)
                if name == "duckdb":
                    expected = {reply.sql: reply.rows for reply in replies}
                if not expected:
                    result.fail(name, "DuckDB gave no answer to compare with")
                elif not all(same_rows(reply.rows, expected[reply.sql]) for reply in replies):
                    result.fail(name, "an answer differs from DuckDB's")
                result.rows[name] = measures | memory
            except ReaderError as error:
                result.fail(name, str(error))
            data.evict()
            result.rows.get(name, {})["given_back_bytes"] = settle()


def run(session: Session) -> None:
    data = session.data(FORTNIGHT)
    charts = {"load-latency": ["p50_s", "p95_s"], "load-cpu": ["user_s", "system_s"]}
    result = session.compare("Eight clients on 14 days", charts)
    race_servers(session, data, result, contenders, ROUNDS)
    record_figures(session, result, data.shape.total_rows * Q1_BYTES_PER_ROW)
