"""A dashboard's query over 14 days, asked again after one more file has arrived."""

import statistics
import tempfile
from pathlib import Path

from bench.data import DataSet
from bench.queries import Q1
from bench.race import same_rows
from bench.readers import ReaderError
from bench.servers import Reply, headrace_server
from bench.session import Figure, Session
from bench.suites.concurrent import FORTNIGHT

SHAPES = [FORTNIGHT]
MEMORY_BYTES = 2 << 30
NOISE = 1.05  # A time within this factor of another is taken as no slower.


def ask_twice(session: Session, data: DataSet, reuse: str) -> tuple[Reply, Reply]:
    """Each run finds on disk whatever it reads. Only the second has the table's last file."""
    with tempfile.TemporaryDirectory() as folder:

        def add(file: Path) -> None:
            link = folder / file.relative_to(data.path)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(file.resolve())

        for file in data.files[:-1]:
            add(file)
        data.evict()
        growing = DataSet(data.shape, Path(folder))
        with headrace_server(session.binary, growing, MEMORY_BYTES, f"--reuse={reuse}") as server:
            first = server.query(Q1)
            add(data.files[-1])
            return first, server.query(Q1)


def run(session: Session) -> None:
    data = session.data(FORTNIGHT)
    table = session.compare("Q1 over 14 days, and again with one more file")
    runs: dict[str, list[tuple[Reply, Reply]]] = {"on": [], "off": []}
    for reuse in [*runs] * session.repeats:  # In turn, so that a slow spell hits both.
        try:
            runs[reuse].append(ask_twice(session, data, reuse))
        except ReaderError as error:
            table.fail(f"headrace --reuse {reuse}", str(error))
            return
    for reuse, pairs in runs.items():
        name = f"headrace --reuse {reuse}"
        if not all(same_rows(again.rows, session.expected(data, Q1)) for _, again in pairs):
            table.fail(name, "a wrong answer")
        table.rows[name] = {
            "cold_s": statistics.median(first.seconds for first, _ in pairs),
            "warm_s": statistics.median(again.seconds for _, again in pairs),
        }
    on, off = table.rows.values()
    session.record(
        Figure("Reuse: again, speed-up over the first run", on["cold_s"] / on["warm_s"], 20, 100),
        Figure(
            "Reuse: first run over that without",
            on["cold_s"] / off["cold_s"],
            NOISE,
            at_most=True,
        ),
    )
