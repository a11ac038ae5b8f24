"""Q1 on what pandas writes by default: LZ4, in batches of 65,536 rows."""

from dataclasses import replace

from bench.data import QUARTER_SCALE
from bench.queries import Q1
from bench.readers import Headrace
from bench.session import Figure, Session

LZ4 = replace(QUARTER_SCALE, batch_rows=65_536, compression="lz4")
SHAPES = [LZ4]


def run(session: Session) -> None:
    data = session.data(LZ4)
    ours = Headrace(session.binary, warm=True)
    race = session.race("Q1 on LZ4", data, Q1, [ours, *session.peers(data)])
    for state in ("cold", "warm"):
        speedup = race.speedup(ours, f"{state}_s")
        session.record(Figure(f"Q1 on LZ4, {state}: speed over the fastest peer's", speedup, 1))
