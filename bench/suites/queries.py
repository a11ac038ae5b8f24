"""Q1 to Q7 beside every peer."""

from bench.data import QUARTER_SCALE
from bench.queries import QUERIES
from bench.readers import Headrace, Reader
from bench.session import Figure, Session

SHAPES = [QUARTER_SCALE]


def run(session: Session) -> None:
    data = session.data(QUARTER_SCALE)
    ours = Headrace(session.binary, warm=True)
    agreeing = 0
    for name, sql in QUERIES.items():
        readers: list[Reader] = [ours, *session.peers(data)]
        race = session.race(f"Query {name}", data, sql, readers, session.query_repeats)
        agreeing += race.is_correct()
        for state in ("cold", "warm"):
            speedup = race.speedup(ours, f"{state}_s")
            session.record(Figure(f"Query {name} {state}: speed over the fastest peer's", speedup))
    session.record(Figure("Queries that agree with DuckDB", agreeing, len(QUERIES)))
