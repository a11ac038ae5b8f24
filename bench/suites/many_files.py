"""20,000 small files, with few descriptors."""

from bench.data import Shape
from bench.queries import Q1
from bench.readers import Headrace
from bench.session import Figure, Session

MANY_FILES = Shape(rows=200, files=1000, days=20)
SHAPES = [MANY_FILES]


def run(session: Session) -> None:
    data = session.data(MANY_FILES)
    ours = Headrace(session.binary, warm=True, open_files_max=256)
    race = session.race(f"Q1 on {len(data.files):,} files", data, Q1, [ours])
    files = len(data.files) if race.is_correct() else 0
    session.record(Figure("Files queried correctly with 256 descriptors", files, 20_000))
