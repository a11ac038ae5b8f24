"""A grouping, a lookup and an export through each interface, beside a peer's like interface."""

import json
import math

from bench.data import Trips
from bench.host import python_module
from bench.readers import run_child
from bench.session import Figure, Session
from bench.standings import geometric_mean

TRIPS = Trips(500_000, files=1)
SHAPES = [TRIPS]


def run(session: Session) -> None:
    data = session.data(TRIPS)
    command = python_module("doors", session.binary, data.path, session.repeats)
    child = run_child(command, {"PYTHONPATH": str(session.binary.parent / "python")})
    speedups: dict[str, list[float]] = {}
    for line in map(json.loads, child.stdout.splitlines()):
        result = session.compare(f"Door: {line['door']}")
        ratios = speedups.setdefault(line["door"], [])
        if "error" in line:
            result.fail("headrace or its peer", line["error"])
            ratios.append(math.nan)
            continue
        for name, measures in line["measures"].items():
            row = f"{name}: {line['feature']}, {line['table']}"
            if not measures.pop("agrees"):
                result.fail(row, "its answer differs from DuckDB's")
            result.rows[row] = measures
        ours, *peers = line["measures"].values()
        fastest_ms = min((peer["p50_ms"] for peer in peers), default=math.nan)
        ours["warm_speedup"] = fastest_ms / ours["p50_ms"]
        ratios.append(ours["warm_speedup"])
    for door, ratios in speedups.items():
        mean = geometric_mean(ratios)
        worst = mean if math.isnan(mean) else min(ratios)
        session.record(
            Figure(f"{door}: geometric mean of {len(ratios)} speed-ups", mean, aim=2),
            Figure(f"{door}: the worst speed-up", worst, aim=1),
        )
