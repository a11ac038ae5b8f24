"""New processes on packed columns in the disk cache, beside fio and DuckDB on its own file."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.data import QUARTER_SCALE, DataSet
from bench.host import python_module
from bench.queries import Q1, Q1_BYTES_PER_ROW, QUERIES
from bench.readers import Fio, Headrace, Sample, run_child
from bench.session import Figure, Session
from bench.suites import converted

SHAPES = [QUARTER_SCALE]


def packed_columns(data: DataSet, cache: Path) -> DataSet:
    return DataSet(data.shape, cache, ["column"])


@dataclass(frozen=True)
class Warmed(Headrace):
    """Starts with neither the table nor its packed columns in the page cache."""

    cache: Path = Path()

    @property
    def name(self) -> str:
        return "headrace with a disk cache"

    def read(self, data: DataSet, sql: str) -> Sample:
        packed_columns(data, self.cache).evict()
        return super().read(data, sql)


def warm(session: Session, data: DataSet, cache: Path) -> None:
    data.evict()
    child = run_child([session.binary, "warm", data.path, "--disk-cache", cache])
    packed = packed_columns(data, cache)
    packed.settle()
    share = 100 * packed.size_bytes / data.size_bytes
    session.record(
        Figure("Disk cache: the table's size, % of Arrow's", share, 35, 27, at_most=True),
        Figure("Disk cache: seconds to warm the table", child.seconds),
    )


def race_disk(session: Session, data: DataSet, ours: Warmed) -> None:
    race = session.race("Q1: disk cache", data, Q1, [Fio(), ours, Headrace(session.binary)])
    speed = data.shape.total_rows * Q1_BYTES_PER_ROW / race.median(ours, "cold_s")
    of_ceiling = speed / race.median(Fio(), "bytes_per_s")
    session.record(Figure("Disk cache: Q1 cold, Arrow bytes over fio's", of_ceiling, 1.8, 2.5))


def race_duckdb(session: Session, data: DataSet, ours: Warmed) -> None:
    run_child(python_module("convert", data.path, "duckdb"))
    peer = converted.COPIES["duckdb"]
    race = session.race("Q7: disk cache", data, QUERIES["Q7"], [ours, peer])
    speedup = race.median(peer, "cold_s") / race.median(ours, "cold_s")
    session.record(Figure("Disk cache: Q7 cold, speed over DuckDB's on its file", speedup, 1, 2))


def run(session: Session) -> None:
    data = session.data(QUARTER_SCALE)
    cache = Path(tempfile.mkdtemp(prefix="disk-cache-", dir=data.path.parent))
    ours = Warmed(session.binary, (f"--disk-cache={cache}",), cache=cache)
    converted.remove_copies(data)
    try:
        warm(session, data, cache)
        race_disk(session, data, ours)
        race_duckdb(session, data, ours)
    finally:
        converted.remove_copies(data)
        shutil.rmtree(cache)
