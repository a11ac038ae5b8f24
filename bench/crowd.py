"""Light queries on a server that heavy ones keep short of memory."""

from pathlib import Path

from bench.data import DataSet, Shape
from bench.queries import Q1, QUERIES
from bench.servers import Reply, headrace_server, percentile, run_clients

MEMORY_BYTES = 512 << 20
THREADS = 16
SECONDS = 20
PAUSE_S = 0.1  # Between a client's queries, so that the light ones do not take all of the CPU.
EVENTS = Shape(rows=1_250_000)
RECENT = Shape(rows=50_000, files=2)
HEAVY = 6 * [
    QUERIES["Q5"],
    QUERIES["Q6"],
    "SELECT count(DISTINCT ts) AS times, count(DISTINCT bytes) AS sizes FROM events",
    "SELECT max(gap) AS gap FROM (SELECT play_ms - lag(play_ms) OVER "
    "(PARTITION BY session_id ORDER BY ts) AS gap FROM events)",
]
# Each says `events`, as the judge calls its table, and is sent with the small table's name.
LIGHT = 2 * [Q1, QUERIES["Q2"], QUERIES["Q3"], QUERIES["Q4"]]


def as_sent(light: str) -> str:
    return light.replace("FROM events", "FROM recent")


def load(binary: Path, events: DataSet, recent: DataSet, scale: float) -> list[Reply]:
    flags = ["--threads", str(THREADS), "-t", f"recent={recent.path}"]
    with headrace_server(binary, events, MEMORY_BYTES, *flags) as server:
        queries = [*HEAVY, *map(as_sent, LIGHT)]
        return run_clients([server], queries, 0.02, 10**6, SECONDS * scale, PAUSE_S)


def latencies(replies: list[Reply]) -> dict[str, dict[str, float]]:
    light = [reply for reply in replies if reply.sql not in HEAVY]
    heavy = [reply for reply in replies if reply.sql in HEAVY]
    return {
        name: {
            "queries": len(some),
            **{f"p{percent}_s": percentile(some, percent) for percent in (50, 99)},
            "max_s": percentile(some, 100),
        }
        for name, some in (("Light", light), ("Heavy", heavy))
    }
