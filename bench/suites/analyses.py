"""A funnel, a window, a join and a percentile on the reference table, warm, beside the peers."""

from bench.data import QUARTER_SCALE, DataSet
from bench.host import python_module
from bench.peers import lookup_file
from bench.queries import analysis
from bench.readers import Headrace, Peer, run_child
from bench.session import Figure, Session

SHAPES = [QUARTER_SCALE]

# The first way of each list checks the answers. Those that read the files again are never the
# fastest warm, and only ClickHouse has a funnel.
WARM_WAYS = [
    "duckdb mapped",
    "polars mapped",
    "polars mapped-in-memory",
    "datafusion mapped",
    "chdb loaded",
]
FUNNEL_WAYS = ["chdb loaded", "chdb mapped"]


def race_warm(session: Session, data: DataSet, name: str, ways: list[str]) -> None:
    ours = Headrace(session.binary, warm=True)
    judge, *others = (Peer(way, analysis(name, way.split()[0])) for way in ways)
    peers = [judge, *(peer for peer in others if session.includes(peer.engine))]
    title = name if name.startswith("p95") else name[0].upper() + name[1:]
    race = session.race(title, data, analysis(name), [ours, *peers], session.query_repeats, judge)
    speedup = race.speedup(ours, "warm_s")
    session.record(Figure(f"{title}, warm: speed over the fastest peer's", speedup, 1, 3))


def run(session: Session) -> None:
    data = session.data(QUARTER_SCALE)
    race_warm(session, data, "funnel", FUNNEL_WAYS)
    race_warm(session, data, "time in state", WARM_WAYS)
    race_warm(session, data, "p95 by CDN", WARM_WAYS)
    try:
        run_child(python_module("devices", lookup_file(data.path)))
        race_warm(session, data, "lookup join", WARM_WAYS)
    finally:
        lookup_file(data.path).unlink(missing_ok=True)
