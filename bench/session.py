"""What a suite works with: data sets, readers, races and figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.data import DataSet, Shape, Store
from bench.peers import WAYS
from bench.race import Race
from bench.readers import Peer, Reader

JUDGE = Peer("duckdb mapped")


@dataclass(frozen=True)
class Figure:
    """A measured value with its targets, which are floors, or with `at_most` ceilings."""

    name: str
    value: float
    must: float | None = None
    aim: float | None = None
    at_most: bool = False
    excused: bool = False  # The target has an alternative, and that is met.

    def meets(self, target: float) -> bool:
        return self.value <= target if self.at_most else self.value >= target

    @property
    def verdict(self) -> str:
        if self.aim is not None and self.meets(self.aim):
            return "aim met"
        if self.must is None:
            return ""
        return "met" if self.meets(self.must) or self.excused else "MISSED"


@dataclass
class Session:
    binary: Path
    store: Store
    scale: float
    repeats: int
    query_repeats: int
    engines: Sequence[str]
    races: list[Race] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    best_ways: dict[Shape, list[Peer]] = field(default_factory=dict)

    def data(self, shape: Shape) -> DataSet:
        """Deletes the previous data set, if this one has to be made."""
        return self.store.get(shape.scaled(self.scale))

    def peers(self, data: DataSet) -> list[Peer]:
        """Every way of every peer; once they have raced on `data`, only the best ways."""
        every = [peer for peer in map(Peer, WAYS) if peer.engine in ("duckdb", *self.engines)]
        return self.best_ways.get(data.shape, every)

    def race(
        self,
        title: str,
        data: DataSet,
        sql: str,
        readers: Sequence[Reader],
        repeats: int | None = None,
    ) -> Race:
        """Where no peer takes part, DuckDB runs once afterwards to check the answers."""
        race = Race(f"{title} ({data.size_bytes / 1e9:.2f} GB)", readers)
        race.run(data, sql, repeats or self.repeats)
        if any(isinstance(reader, Peer) for reader in readers):
            self.best_ways.setdefault(data.shape, race.best_ways())
        else:
            race.samples[JUDGE] = [JUDGE.read(data, sql)]
        self.races.append(race)
        return race

    def record(self, *figures: Figure) -> None:
        self.figures += figures
