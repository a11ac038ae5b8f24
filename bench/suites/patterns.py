"""MATCH_RECOGNIZE beside the peers' windows and window_funnel, then in 128M on shuffled rows."""

from dataclasses import replace

from bench.data import QUARTER_SCALE
from bench.queries import analysis
from bench.readers import Headrace, Peer, Reader
from bench.session import Figure, Session
from bench.suites.analyses import WARM_WAYS

SHUFFLED = replace(QUARTER_SCALE, shuffle=1)
SHAPES = [QUARTER_SCALE, SHUFFLED]

EPISODES = analysis("Episodes")
FUNNEL = analysis("Funnel as a pattern")
# No peer has the clause, so each runs both of the usual rewrites, and its faster one counts.
REWRITES = [analysis("Episodes by running sum"), analysis("Episodes by row numbers")]
EPISODES_JUDGE = Peer("duckdb mapped", REWRITES[0])
FUNNEL_JUDGE = Peer("chdb mapped", analysis("Funnel", "chdb"))


def race_episodes(session: Session) -> None:
    ours = Headrace(session.binary, warm=True)
    peers = [Peer(way, sql) for way in WARM_WAYS for sql in REWRITES]
    readers: list[Reader] = [ours, *(peer for peer in peers if session.includes(peer.engine))]
    data = session.data(QUARTER_SCALE)
    race = session.race(
        "Rebuffering episodes", data, EPISODES, readers, session.query_repeats, EPISODES_JUDGE
    )
    speedup = race.speedup(ours, "warm_s")
    session.record(
        Figure("Rebuffering episodes, warm: speed over the fastest peer's", speedup, 3, 6)
    )


def race_funnel(session: Session) -> None:
    ours = Headrace(session.binary, warm=True)
    data = session.data(QUARTER_SCALE)
    expected = session.expected(data, FUNNEL, FUNNEL_JUDGE)
    session.answers[data.shape.content, analysis("Funnel")] = expected
    pattern_s, aggregate_s = (
        session.race(title, data, sql, [ours], session.query_repeats, FUNNEL_JUDGE).median(
            ours, "warm_s"
        )
        for title, sql in (("Funnel as a pattern", FUNNEL), ("window_funnel", analysis("Funnel")))
    )
    name = "Funnel as a pattern, warm: time over window_funnel's"
    session.record(Figure(name, pattern_s / aggregate_s, 1.5, at_most=True))


def race_shuffled(session: Session, name: str, sql: str, judge: Peer) -> None:
    small = Headrace(session.binary, ("--memory", "128M"))
    title = f"{name} in 128M, shuffled"
    race = session.race(title, session.data(SHUFFLED), sql, [small], 1, judge)
    session.record(
        Figure(f"{title}: seconds", race.median(small, "cold_s")),
        Figure(
            f"{title}: peak RSS, MB", race.median(small, "peak_rss_bytes") / 1e6, 160, at_most=True
        ),
    )


def run(session: Session) -> None:
    race_episodes(session)
    race_funnel(session)
    race_shuffled(session, "Rebuffering episodes", EPISODES, EPISODES_JUDGE)
    race_shuffled(session, "Funnel as a pattern", FUNNEL, FUNNEL_JUDGE)
