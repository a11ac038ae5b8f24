"""PostgreSQL's protocol: a small query beside HTTP, many rows beside PostgreSQL, and idling."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from bench.data import DataSet, Shape
from bench.host import counter, cpu_seconds
from bench.postgres_server import find_programs, load_table, postgres_server
from bench.servers import Server, headrace_server
from bench.session import Figure, Session

TEN_MILLION = Shape(rows=1_250_000)
SHAPES = [TEN_MILLION]

MEMORY_BYTES = 2 << 30
SMALL = "SELECT cdn, count(*) AS n FROM (SELECT cdn FROM events LIMIT 1000) GROUP BY 1 ORDER BY 1"
SMALL_RUNS = 500
LARGE = "SELECT ts, session_id, cdn, bytes, buffer_ms FROM events"
IDLE_COUNT = 500


def race_small_query(session: Session, server: Server) -> None:
    """Each client keeps its connection, and they take turns, so that both meet the same noise."""
    import psycopg

    with (
        psycopg.connect(server.postgres_uri, autocommit=True) as db,
        closing(HTTPConnection("127.0.0.1", server.port)) as http,
    ):

        def over_http() -> list[Any]:
            http.request("POST", "/query", SMALL.encode())
            return [tuple(row.values()) for row in json.load(http.getresponse())]

        clients: dict[str, Callable[[], list[Any]]] = {
            "headrace, HTTP": over_http,
            "headrace, psycopg": lambda: db.execute(SMALL).fetchall(),
        }
        result = session.compare("A cached small query, over each protocol")
        expected = over_http()
        times: dict[str, list[float]] = {name: [] for name in clients}
        for _ in range(SMALL_RUNS):
            for name, ask in clients.items():
                started = time.perf_counter()
                rows = ask()
                times[name].append(time.perf_counter() - started)
                if rows != expected:
                    result.fail(name, "the answer differs from the first")
    result.rows = {name: {"p50_ms": statistics.median(runs) * 1000} for name, runs in times.items()}
    http_ms, postgres_ms = (row["p50_ms"] for row in result.rows.values())
    name = "A small query: time over PostgreSQL's protocol, over that of HTTP"
    session.record(Figure(name, postgres_ms / http_ms, 1.3, at_most=True))


def fetch(uri: str, repeats: int, pid: int | None = None) -> tuple[dict[str, float], Any]:
    """Medians until ADBC has the whole table, after a run that warms the caches.

    Without a `pid`, the server is asked for that of the connection's process.
    """
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(uri) as db, db.cursor() as cursor:
        if pid is None:
            cursor.execute("SELECT pg_backend_pid()")
            [(pid,)] = cursor.fetchall()
        clocks: dict[str, Callable[[], float]] = {
            "p50_s": time.perf_counter,
            "client_cpu_s": time.process_time,
            "server_cpu_s": partial(cpu_seconds, pid),
        }
        runs = []
        for _ in range(repeats + 1):
            before = {name: clock() for name, clock in clocks.items()}
            cursor.execute(LARGE)
            table = cursor.fetch_arrow_table()
            runs.append({name: clock() - before[name] for name, clock in clocks.items()})
    return {name: statistics.median(run[name] for run in runs[1:]) for name in clocks}, table


def read_directly(data: DataSet, schema: Any) -> Any:
    import pyarrow.dataset

    files = pyarrow.dataset.dataset(data.files, format="ipc")
    return files.to_table(columns=schema.names).cast(schema)


def race_large_result(session: Session, data: DataSet, server: Server) -> None:
    result = session.compare(f"{data.shape.total_rows:,} rows of five columns to ADBC")
    result.rows["headrace"], table = fetch(server.postgres_uri, session.repeats, server.pid)
    ours_s = result.rows["headrace"]["p50_s"]
    expected = read_directly(data, table.schema)
    if not table.equals(expected):
        result.fail("headrace", "the rows differ from those that pyarrow reads")
    theirs_s = math.nan
    if programs := find_programs():
        with postgres_server(programs) as uri:
            load_table(uri, "events", expected)
            result.rows["PostgreSQL"], table = fetch(uri, session.repeats)
        theirs_s = result.rows["PostgreSQL"]["p50_s"]
        if table.num_rows != expected.num_rows:
            result.fail("PostgreSQL", "rows are missing")
    else:
        print("PostgreSQL is not installed", file=sys.stderr)
    session.record(Figure("Rows to ADBC: PostgreSQL's time over ours", theirs_s / ours_s, 1, 3))


def measure_idling(session: Session, server: Server) -> None:
    """Each connection has run a query, as one in a pool has."""
    import psycopg

    status = Path(f"/proc/{server.pid}/status")
    server.query(SMALL)
    before_kib = counter(status, "VmRSS")
    with ExitStack() as stack:
        for _ in range(IDLE_COUNT):
            stack.enter_context(psycopg.connect(server.postgres_uri, autocommit=True)).execute(
                SMALL
            )
        time.sleep(1)
        added_mb = (counter(status, "VmRSS") - before_kib) * 1024 / 1e6
    name = f"{IDLE_COUNT} idle connections: MB of resident memory added"
    session.record(Figure(name, added_mb, 50, at_most=True))


def run(session: Session) -> None:
    data = session.data(TEN_MILLION)
    flags = ("--listen-pg", "127.0.0.1:0")
    with headrace_server(session.binary, data, MEMORY_BYTES, *flags) as server:
        measure_idling(session, server)
        race_small_query(session, server)
        race_large_result(session, data, server)
