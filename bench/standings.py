"""Each query's speed over the fastest peer's, and what those add up to."""

import math
import statistics

from bench.race import Race
from bench.readers import Reader
from bench.session import Comparison, Figure, Session

PREFIX = "Against the fastest peer: "
REFERENCE = "the reference queries"
PARQUET = "Parquet of "
STATES = ("cold", "warm")


def table(session: Session, group: str) -> Comparison:
    charts = {"speed": [f"{state}_speedup" for state in STATES]} if group == REFERENCE else None
    return session.compare(PREFIX + group, charts)


def enter(session: Session, group: str, query: str, race: Race, ours: Reader) -> None:
    speedups = {f"{state}_speedup": race.speedup(ours, f"{state}_s") for state in STATES}
    seconds = {f"{state}_s": race.median(ours, f"{state}_s") for state in STATES}
    table(session, group).rows[query] = speedups | seconds


def geometric_mean(ratios: list[float]) -> float:
    """NaN if any of them is."""
    return math.exp(statistics.fmean(map(math.log, ratios)))


def summarise(session: Session) -> None:
    """A query that failed has no ratio, and makes each figure that it is part of a miss."""
    every: list[float] = []
    for comparison in session.comparisons:
        group = comparison.title.removeprefix(PREFIX)
        for state, aim in zip(STATES, (3, 4), strict=True) if group != comparison.title else ():
            ratios = [row[f"{state}_speedup"] for row in comparison.rows.values()]
            every += [] if group.startswith(PARQUET) else ratios  # It has targets of its own.
            mean = geometric_mean(ratios)
            name = f"Geometric mean of {len(ratios)} speed-ups, {state}: {group}"
            session.record(Figure(name, mean, 2, aim) if group == REFERENCE else Figure(name, mean))
    if every:
        worst = math.nan if any(map(math.isnan, every)) else min(every)
        session.record(Figure(f"The worst of all {len(every)} speed-ups", worst, 1, 1.5))
