"""A table that is fed in increments or over HTTP, and compacted.

The events are those of the product log: at a scale below 1, that share of each increment.
"""

import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

from bench.data import Shape
from bench.host import EXPENDABLE
from bench.readers import Child, ReaderError, run_child
from bench.servers import QUERY_LIMIT_S, Reply, Server, percentile, serving
from bench.session import Figure, Session
from bench.suites.own_storage import PRODUCT_LOG, same_rows_in_any_order

LARGE = Shape(rows=14_000_000)
SHAPES = [LARGE]
CLIENTS = 8
REQUEST_EVENTS = 1000
FEW_COMMITS, MANY_COMMITS = 100, 10_000
TIMINGS = 21
MEMORY_MIB = 256
LOOK_UPS = ("users", "titles", "cdn_prices")
# The posts beside it are of later days, so its work stays the same.
PROBE = """SELECT event, props.cdn, count(*) AS n, count(DISTINCT session_id) AS sessions
FROM events WHERE day <= '2026-09-05' GROUP BY ALL ORDER BY ALL"""
FIRST_LATE_INCREMENT = 200


def headrace(session: Session, *arguments: str | Path) -> Child:
    return run_child([*EXPENDABLE, session.binary, *arguments], limit_s=3600)


def serve(session: Session, events: Path, *flags: str) -> AbstractContextManager[Server]:
    command = [*EXPENDABLE, str(session.binary), "serve", "--reuse=off", "--listen", "127.0.0.1:0"]
    return serving([*command, "--memory", "2G", "-t", f"events={events}", *flags])


def write_log(session: Session, scratch: Path) -> list[Path]:
    """The increments. The look-up tables are made in `scratch`."""
    log = (session.store.folder if session.store.keep else scratch) / "product-log-raw"
    if not (log / "done").exists():
        run_child([sys.executable, session.store.product_log / "make_product_log.py", log])
        (log / "ref.duckdb").unlink()
        (log / "done").touch()
    for name in LOOK_UPS:
        headrace(session, "ingest", log / f"dims/{name}.csv", "-o", scratch / name)
    (scratch / "increments").mkdir()
    for path in (log / "raw").iterdir():
        lines = path.read_bytes().splitlines(keepends=True)
        share = lines[: max(1, round(len(lines) * session.scale))]
        (scratch / "increments" / path.name).write_bytes(b"".join(share))
    return sorted((scratch / "increments").iterdir())


# ---- Increments against one ingest ----


def race_questions(session: Session, scratch: Path) -> None:
    result = session.compare("The product log's questions, by how the table was made")
    flags = [word for name in LOOK_UPS for word in ("-t", f"{name}={scratch / name}")]
    names = ("headrace, one ingest", "headrace, increments and a compaction")
    totals = [0.0, 0.0]
    with (
        serve(session, scratch / "bulk", *flags) as bulk,
        serve(session, scratch / "fed", *flags) as fed,
    ):
        for question, sql in PRODUCT_LOG.queries(session).items():
            rounds = [(bulk.query(sql), fed.query(sql)) for _ in range(1 + session.repeats)]
            for side in (0, 1):
                totals[side] += statistics.median(pair[side].seconds for pair in rounds[1:])
            left, right = ([[*row.values()] for row in reply.rows] for reply in rounds[0])
            if question not in PRODUCT_LOG.unchecked and not same_rows_in_any_order(left, right):
                result.fail(names[1], f"its answer to {question} differs")
    for name, table, seconds in zip(names, ("bulk", "fed"), totals, strict=True):
        size_bytes = sum(path.stat().st_size for path in (scratch / table).rglob("*.arrow"))
        result.rows[name] = {"warm_s": seconds, "size_bytes": size_bytes}
    name = "Questions after 300 increments and a compaction: time over one ingest's"
    session.record(Figure(name, totals[1] / totals[0], 1.1, at_most=True))


# ---- Posts ----


def post(server: Server, bodies: Sequence[bytes], prefix: str) -> int:
    """One client, whose requests each have a key. Returns the rows that were acknowledged."""
    rows = 0
    with closing(HTTPConnection("127.0.0.1", server.port, QUERY_LIMIT_S)) as connection:
        for index, body in enumerate(bodies):
            headers = {"Content-Type": "application/jsonl", "Idempotency-Key": f"{prefix}-{index}"}
            connection.request("POST", "/tables/events/rows", body, headers)
            response = connection.getresponse()
            reply = json.loads(response.read())
            if response.status != 200:
                raise ReaderError(f"status {response.status}: {reply}")
            rows += reply["rows"]
    return rows


def post_together(server: Server, bodies: Sequence[bytes]) -> tuple[int, float]:
    """The rows, and the seconds that they took."""
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        rows = sum(pool.map(lambda n: post(server, bodies[n::CLIENTS], str(n)), range(CLIENTS)))
    return rows, time.perf_counter() - started


def requests_of(increments: Sequence[Path]) -> list[bytes]:
    lines = (line for path in increments for line in path.read_bytes().splitlines(keepends=True))
    return list(iter(lambda: b"".join(islice(lines, REQUEST_EVENTS)), b""))


def count_rows(server: Server) -> int:
    return int(server.query("SELECT count(*) AS n FROM events").rows[0]["n"])


@contextmanager
def writing(session: Session, table: Path) -> Iterator[Server]:
    try:
        with serve(session, table, "--writable", "events", "--time", "ts") as server:
            yield server
    finally:
        shutil.rmtree(table, ignore_errors=True)


def race_posts(session: Session, scratch: Path, increments: Sequence[Path], bulk: Child) -> None:
    result = session.compare("Events over HTTP")
    with writing(session, scratch / "posted") as server:
        rows, seconds = post_together(server, requests_of(increments))
        usage = server.usage()
        if count_rows(server) != rows:
            result.fail("headrace, posts", "the table does not have the acknowledged rows")
    cpu = {"user_s": bulk.usage.ru_utime, "system_s": bulk.usage.ru_stime}
    result.rows["headrace, one ingest"] = {"convert_s": bulk.seconds, **cpu}
    result.rows["headrace, posts"] = {"convert_s": seconds} | {name: usage[name] for name in cpu}
    session.record(
        Figure("Durable events a second over HTTP", rows / seconds),
        Figure("The same over bulk ingest's, %", 100 * bulk.seconds / seconds, 30, 60),
    )


def race_beside_posts(session: Session, scratch: Path, increments: Sequence[Path]) -> None:
    result = session.compare("A query beside posts and compaction")
    bodies = requests_of(increments[FIRST_LATE_INCREMENT:]) * 3
    with writing(session, scratch / "fed") as server, ThreadPoolExecutor(1) as pool:
        idle = [server.query(PROBE) for _ in range(101)][1:]
        posts = pool.submit(post_together, server, bodies)
        busy: list[Reply] = [server.query(PROBE)]
        while not posts.done():
            busy.append(server.query(PROBE))
        rows, seconds = posts.result()
    for name, replies in (("headrace, idle", idle), ("headrace, beside posts", busy)):
        latencies = {f"p{percent}_s": percentile(replies, percent) for percent in (50, 95)}
        result.rows[name] = {"queries": len(replies), **latencies}
        if any(reply.rows != idle[0].rows for reply in replies):
            result.fail(name, "an answer changed")
    ratio = percentile(busy, 95) / percentile(idle, 95)
    session.record(
        Figure("A query's p95 beside posts and compaction, over idle", ratio, 3, 1.5, at_most=True),
        Figure("Durable events a second meanwhile", rows / seconds),
    )


# ---- A long history ----


def race_histories(session: Session, scratch: Path, increments: Sequence[Path]) -> None:
    """Each commit is one event with a key, and the server compacts as it goes."""
    many = max(FEW_COMMITS, round(MANY_COMMITS * session.scale))
    events = [path.read_bytes().partition(b"\n")[0] for path in increments]
    tables = {count: scratch / f"after-{count}" for count in (FEW_COMMITS, many)}
    for count, table in tables.items():
        with serve(session, table, "--writable", "events", "--time", "ts") as server:
            post(server, [events[n * len(events) // count] for n in range(count)], "")
        headrace(session, "compact", table)
    commands = {
        "Planning a query": [("query", "EXPLAIN FROM events", "-t", "events=")] * TIMINGS,
        "An ingest": [("ingest", str(path), "-o", "") for path in increments[:TIMINGS]],
    }
    for name, runs in commands.items():
        rounds = [
            [headrace(session, *words, f"{last}{table}").seconds for table in tables.values()]
            for *words, last in runs
        ]
        medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
        title = f"{name} after {many:,} commits: time over that after {FEW_COMMITS}"
        session.record(Figure(title, medians[-1] / medians[0], 1.5, 1.1, at_most=True))


# ---- A large compaction ----


def compact_large(session: Session, scratch: Path) -> None:
    """One day in small files, which gets a new order, so that all of it is sorted."""
    data, table = session.data(LARGE), scratch / "large"
    result = session.compare(f"Compacting {data.size_bytes / 1e9:.2f} GB in {MEMORY_MIB}M")
    headrace(session, "ingest", data.path, "-o", table, "--time", "ts", "--file-size", "16M")
    check = f"SELECT count(*), sum(hash(ts, user_id, bytes, cdn) % 1000003) FROM '{table}'"
    before = headrace(session, "query", check).stdout
    flags = ("--sort", "user_id,ts", "--memory", f"{MEMORY_MIB}M", "--temp-dir", scratch)
    child = headrace(session, "compact", table, *flags)
    if headrace(session, "query", check).stdout != before:
        result.fail("headrace", "its rows changed")
    rss_bytes = child.usage.ru_maxrss * 1024
    result.rows["headrace"] = {"convert_s": child.seconds, "peak_rss_bytes": rss_bytes}
    name = f"{result.title}: peak RSS, MiB"
    session.record(Figure(name, rss_bytes / (1 << 20), MEMORY_MIB, at_most=True))


def run(session: Session) -> None:
    # First, because Linux starts a child's peak RSS at its parent's size.
    with tempfile.TemporaryDirectory(dir=session.store.folder) as folder:
        compact_large(session, Path(folder))
    session.store.release()
    if not session.store.can_make(PRODUCT_LOG.shape):
        print("the product log is missing, so only compaction is measured", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory(dir=session.store.folder) as folder:
        scratch = Path(folder)
        increments = write_log(session, scratch)
        bulk = headrace(session, "ingest", *increments, "-o", scratch / "bulk", "--time", "ts")
        for path in increments:
            headrace(session, "ingest", path, "-o", scratch / "fed", "--time", "ts")
        headrace(session, "compact", scratch / "fed")
        race_questions(session, scratch)
        race_posts(session, scratch, increments, bulk)
        race_beside_posts(session, scratch, increments)
        race_histories(session, scratch, increments)
