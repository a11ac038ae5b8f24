"""Parquet files as pyarrow and Polars write them, beside every peer on the same files."""

import math
from collections.abc import Callable
from functools import partial

from bench import standings, tpc
from bench.data import DataSet, Parquet, Shape, TpcH, WebLog
from bench.peers import PARQUET_WAYS
from bench.queries import Q1, QUERIES
from bench.readers import Headrace, Peer, Reader
from bench.servers import headrace_server, peer_server
from bench.session import Figure, Session
from bench.suites import concurrent, own_storage

JUDGE = Peer("duckdb on Parquet")
WRITERS = ("pyarrow", "Polars")
# Each run of a peer is a process, so there is time for only some of a long list of queries. A
# fixed step picks them, so that nobody does.
STEP = 5
Questions = Callable[[Session], list[tuple[str, str]]]
WORKLOADS: dict[str, tuple[Shape, Questions]] = {
    "the reference table": (Shape(rows=2_000_000), lambda _: [*QUERIES.items()]),
    "the web log": (
        WebLog(4_000_000, files=1),
        lambda session: [*own_storage.WEB_LOG.queries(session).items()][2::STEP],
    ),
    "TPC-H": (TpcH(TpcH.UNIT_ROWS, files=1), lambda _: [*tpc.queries("tpch").items()][::STEP]),
}
HUGE_GROUPS = Parquet.of(Shape(rows=14_000_000, files=2), "pyarrow", group_rows=14_000_000)
FORTNIGHT = Parquet.of(Shape(rows=1_100_000, days=14), "pyarrow")
SHAPES = [Parquet.of(shape, writer) for shape, _ in WORKLOADS.values() for writer in WRITERS]
SHAPES += [HUGE_GROUPS, FORTNIGHT]


def peers(session: Session) -> list[Peer]:
    return [peer for peer in map(Peer, PARQUET_WAYS) if session.includes(peer.engine)]


def race_workloads(session: Session) -> None:
    ours = Headrace(session.binary, warm=True)
    every: dict[str, list[float]] = {state: [] for state in standings.STATES}
    for title, (shape, questions) in WORKLOADS.items():
        for writer in WRITERS:
            data = session.data(Parquet.of(shape, writer))
            group = f"{standings.PARQUET}{title}, from {writer}"
            for name, sql in questions(session):
                readers: list[Reader] = [ours, *peers(session)]
                race = session.race(
                    f"{name}: {group}", data, sql, readers, session.query_repeats, JUDGE
                )
                standings.enter(session, group, name, race, ours)
                for state, ratios in every.items():
                    ratios.append(race.speedup(ours, f"{state}_s"))
    for (state, ratios), targets in zip(every.items(), ((1.3, 2), (3, 6)), strict=True):
        name = f"Parquet: geometric mean of all {len(ratios)} speed-ups, {state}"
        session.record(Figure(name, standings.geometric_mean(ratios), *targets))


def race_huge_groups(session: Session) -> None:
    free, tight = Headrace(session.binary), Headrace(session.binary, ("--memory", "128M"))
    data = session.data(HUGE_GROUPS)
    race = session.race("Q1 on huge Parquet row groups", data, Q1, [free, tight], judge=JUDGE)
    name = "Parquet: Q1 on huge row groups in 128M"
    slowdown = race.median(tight, "cold_s") / race.median(free, "cold_s")
    session.record(
        Figure(f"{name}, RSS in MB", race.median(tight, "peak_rss_bytes") / 1e6, 160, at_most=True),
        Figure(f"{name}, time over that without a limit", slowdown, 1.2, at_most=True),
    )


def servers(session: Session, data: DataSet, budget_bytes: float) -> concurrent.Contenders:
    return {
        **{peer.engine: [partial(peer_server, peer.name, data)] for peer in peers(session)},
        "headrace": [partial(headrace_server, session.binary, data, budget_bytes)],
    }


def race_clients(session: Session) -> None:
    result = session.compare("Eight clients on 14 days of Parquet")
    concurrent.race_servers(session, session.data(FORTNIGHT), result, servers, rounds=1)
    ours = result.rows.get("headrace", {}).get("p95_s", math.nan)
    ratio = concurrent.best_peer_p95(result) / ours
    session.record(Figure("Parquet under load: p95 of the best peer over ours", ratio, 2, 5))


def run(session: Session) -> None:
    race_huge_groups(session)  # First, because a child's peak RSS starts at its parent's size.
    race_workloads(session)
    race_clients(session)
