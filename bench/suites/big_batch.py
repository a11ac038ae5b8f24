"""One record batch of over 4 GB, in a small budget."""

from bench.data import Shape
from bench.queries import QUERIES
from bench.readers import Headrace
from bench.session import Figure, Session

# A column of Q1 straddles the 2^32nd byte, and one of Q3 lies past it.
BIG_BATCH = Shape(rows=66_000_000, files=1)
SHAPES = [BIG_BATCH]


def run(session: Session) -> None:
    data = session.data(BIG_BATCH)
    ours = Headrace(session.binary, ("--memory", "256M"))
    races = [session.race(f"{q} on one batch", data, QUERIES[q], [ours]) for q in ("Q1", "Q3")]
    agreeing = sum(race.is_correct() for race in races)
    session.record(
        Figure("One batch: its size, GB", data.size_bytes / 1e9, 4.3),
        Figure("One batch: queries that agree with DuckDB", agreeing, len(races)),
    )
