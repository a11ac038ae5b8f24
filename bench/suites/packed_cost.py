"""That packing the cache makes no query slower: every workload against `--pack off`."""

import math
import statistics
import sys
from collections.abc import Mapping

from bench.data import QUARTER_SCALE, DataSet
from bench.queries import QUERIES
from bench.session import Figure, Session
from bench.suites import own_storage, variants
from bench.suites.packed import NOISE, RUNS, UNPACKED, Repeating

WORKLOADS = [own_storage.WEB_LOG, own_storage.TPCH]
SHAPES = [*variants.SHAPES, *(w.shape for w in WORKLOADS), QUARTER_SCALE]


def record_gains(session: Session, title: str, seconds: Mapping[str, tuple[float, float]]) -> None:
    """`seconds` has each query's warm time, packed and not."""
    table = session.compare(f"Packed against unpacked: {title}")
    for name, (packed_s, plain_s) in seconds.items():
        gain = (plain_s + own_storage.ALLOWANCE_S) / (packed_s + own_storage.ALLOWANCE_S)
        table.rows[name] = {"warm_speedup": gain, "warm_s": packed_s, "unpacked_s": plain_s}
    gains = [row["warm_speedup"] for row in table.rows.values()]
    mean = math.exp(statistics.fmean(map(math.log, gains)))
    worst = math.nan if math.isnan(mean) else min(gains)
    session.record(
        Figure(f"Packed: geometric mean of the gains, {title}", mean, 1),
        Figure(f"Packed: the least gain, {title}", worst, 1 / NOISE),
    )


def compare_reference_queries(session: Session, title: str, data: DataSet) -> None:
    readers = Repeating(session.binary), Repeating(session.binary, UNPACKED)
    seconds = {}
    for name, sql in QUERIES.items():
        race = session.race(f"{name}: packed, {title}", data, sql, readers, session.query_repeats)
        seconds[name] = race.median(readers[0], "warm_s"), race.median(readers[1], "warm_s")
    record_gains(session, title, seconds)


def compare_workload(session: Session, workload: own_storage.Workload) -> None:
    if not session.store.can_make(workload.shape):
        print(f"skipping {workload.title}: its generator is missing", file=sys.stderr)
        return
    data, queries = session.data(workload.shape), workload.queries(session)
    packed, plain = (
        own_storage.measure(session, "headrace", data, queries, flags=flags, repeats=RUNS - 1)
        for flags in ((), UNPACKED)
    )
    seconds = {
        name: (packed[name].get("warm_s", math.nan), plain[name].get("warm_s", math.nan))
        for name in queries
    }
    record_gains(session, workload.title, seconds)


def run(session: Session) -> None:
    for title, shape in variants.VARIANTS.items():
        compare_reference_queries(session, title, session.data(shape))
    for workload in WORKLOADS:
        compare_workload(session, workload)
    compare_reference_queries(session, "the reference table", session.data(QUARTER_SCALE))
