"""What packing the cache gains: for repeated queries, small budgets and many clients."""

import json
import math
import statistics
from dataclasses import dataclass

from bench.data import QUARTER_SCALE, DataSet
from bench.queries import Q1, Q1_BYTES_PER_ROW, QUERIES
from bench.readers import Headrace, Reader, Sample
from bench.session import Figure, Session
from bench.suites import concurrent

SHAPES = [QUARTER_SCALE, concurrent.FORTNIGHT]

UNPACKED = ("--pack=off",)
RUNS = 15
SETTLED_RUN = 10  # Counted from 0. By then even an engine that is never idle has packed.
WARM_TARGETS = {"Q1": (7, 10), "Q2": (2.5, 3.5)}
# For Q1's columns at full scale.
SMALL_BUDGETS_MIB = {"must": 2200, "aim": 1600}
BUDGET_MIN_MIB = 32
NOISE = 1.05  # A time within this factor of another is taken as no slower.
SERVERS = ("duckdb", "headrace, 4 x mmap", "headrace, 1 x uring")


@dataclass(frozen=True)
class Repeating(Headrace):
    """One engine that is asked again and again, starting cold. It times each run itself."""

    def read(self, data: DataSet, sql: str) -> Sample:
        data.evict()
        child = self.query(data, "; ".join([sql] * RUNS))
        runs = [json.loads(line) for line in child.stderr.splitlines()]
        rows = [json.loads(line) for line in child.stdout.splitlines() if line]
        size = len(rows) // RUNS
        measures = {
            "cold_s": runs[0]["wall_s"],
            "second_s": runs[1]["wall_s"],
            "max_s": max(run["wall_s"] for run in runs[1:]),
            "warm_s": statistics.median(run["wall_s"] for run in runs[SETTLED_RUN:]),
            "fourth_bytes": runs[3]["bytes_read"],
        }
        return Sample(measures, [rows[i * size : (i + 1) * size] for i in range(RUNS)])


def race_peers(session: Session, data: DataSet) -> None:
    packed, plain = Repeating(session.binary), Repeating(session.binary, UNPACKED)
    for name, (must, aim) in WARM_TARGETS.items():
        readers: list[Reader] = [packed, plain, *session.peers(data)]
        race = session.race(f"{name}: packed", data, QUERIES[name], readers)
        first = race.median(packed, "cold_s") / race.median(plain, "cold_s")
        session.record(
            Figure(f"Packed: {name} warm, speed-up", race.speedup(packed, "warm_s"), must, aim),
            Figure(f"Packed: {name}'s first run over that unpacked", first, NOISE, at_most=True),
        )


def race_small_budgets(session: Session, data: DataSet) -> None:
    share = data.shape.total_rows / QUARTER_SCALE.total_rows
    readers = {
        target: Repeating(session.binary, (f"--memory={max(mib * share, BUDGET_MIN_MIB):.0f}M",))
        for target, mib in SMALL_BUDGETS_MIB.items()
    }
    race = session.race(
        "Q1: packed into small budgets", data, Q1, [*dict.fromkeys(readers.values())], 1
    )
    column_gb = data.shape.total_rows * Q1_BYTES_PER_ROW / 1e9
    for target, reader in readers.items():
        name = f"Packed: MB that Q1's fourth run reads of {column_gb:.1f} GB, {reader.flags[0]}"
        value = race.median(reader, "fourth_bytes") / 1e6
        must, aim = (0, None) if target == "must" else (None, 0)
        session.record(Figure(name, value, must, aim, at_most=True))


def race_clients(session: Session) -> None:
    def choose(session: Session, data: DataSet, budget_bytes: float) -> concurrent.Contenders:
        every = concurrent.contenders(session, data, budget_bytes)
        return {name: every[name] for name in SERVERS}

    result = session.compare("Eight clients on 14 days, packed")
    data = session.data(concurrent.FORTNIGHT)
    concurrent.race_servers(session, data, result, choose, concurrent.ROUNDS)
    mapped, ours = (result.rows.get(name, {}).get("p95_s", math.nan) for name in SERVERS[1:])
    session.record(Figure("Packed: p95 of four mmap servers over one's", mapped / ours, 10, 20))


def run(session: Session) -> None:
    data = session.data(QUARTER_SCALE)
    race_peers(session, data)
    race_small_budgets(session, data)
    race_clients(session)
