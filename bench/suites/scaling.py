"""Ten times the data should take ten times as long, in the same memory."""

from bench.data import Shape
from bench.queries import Q1
from bench.readers import Headrace
from bench.session import Figure, Session

SHAPES = [Shape(rows=2_000_000), Shape(rows=2_000_000, days=10)]


def run(session: Session) -> None:
    ours = Headrace(session.binary)
    small = session.race("Q1 on one day", session.data(SHAPES[0]), Q1, [ours])
    large = session.race("Q1 on ten days", session.data(SHAPES[1]), Q1, [ours])
    time = large.median(ours, "cold_s") / small.median(ours, "cold_s")
    memory = large.median(ours, "peak_rss_bytes") / small.median(ours, "peak_rss_bytes")
    session.record(
        Figure("Ten times the bytes: growth of the time", time, 12, 10, at_most=True),
        Figure("Ten times the bytes: growth of peak RSS", memory, 1.25, at_most=True),
    )
