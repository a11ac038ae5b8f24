"""What batches of 1,024 rows cost, against one batch to a file."""

from dataclasses import replace

from bench.data import QUARTER_SCALE
from bench.queries import Q1
from bench.readers import Headrace
from bench.session import Figure, Session

SMALL_BATCHES = replace(QUARTER_SCALE, batch_rows=1024)
SHAPES = [QUARTER_SCALE, SMALL_BATCHES]


def run(session: Session) -> None:
    ours = Headrace(session.binary, warm=True)
    one = session.race("Q1 on one batch to a file", session.data(QUARTER_SCALE), Q1, [ours])
    many = session.race("Q1 on 1,024-row batches", session.data(SMALL_BATCHES), Q1, [ours])
    for state in ("cold", "warm"):
        ratio = many.median(ours, f"{state}_s") / one.median(ours, f"{state}_s")
        name = f"Q1 on 1,024-row batches, {state}: time over one batch's"
        session.record(Figure(name, ratio, 3, at_most=True))
