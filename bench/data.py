"""Data sets on disk, and their place in the page cache."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

BYTES_PER_FILE = 8192
DISK_SHARE = 0.8


@dataclass(frozen=True)
class Shape:
    """The arguments of the workload generator."""

    TABLE: ClassVar[str] = "events"
    BYTES_PER_ROW: ClassVar[int] = 71

    rows: int
    files: int = 8
    days: int = 1
    batch_rows: int | None = None
    compression: str | None = None
    shuffle: int | None = None  # A seed.
    strings: str | None = None  # "plain", in place of dictionaries.
    null_percent: int | None = None

    @property
    def name(self) -> str:
        return "-".join(
            [self.TABLE, *(f"{key}{value}" for key, value in vars(self).items() if value)]
        )

    @property
    def total_rows(self) -> int:
        return self.rows * self.files * self.days

    @property
    def estimated_bytes(self) -> int:
        return self.total_rows * self.BYTES_PER_ROW + self.files * self.days * BYTES_PER_FILE

    @property
    def content(self) -> "Shape":
        """Equal for data sets that hold the same rows, however they are laid out."""
        return replace(self, batch_rows=None, compression=None, shuffle=None, strings=None)

    def scaled(self, scale: float) -> "Shape":
        """Shrinks the files; or, where they are tiny already, their number."""
        if self.rows <= 1000:
            return replace(self, files=max(1, round(self.files * scale)))
        return replace(self, rows=max(1000, round(self.rows * scale)))


class PlayerLog(Shape):
    TABLE = "player-log"
    BYTES_PER_ROW = 170


class LineItem(Shape):
    TABLE = "lineitem"
    BYTES_PER_ROW = 180


# Each of these five is a folder with a folder for each table, and its rows are the main table's.
# Its size leaves room for a peer's copy.
class WebLog(Shape):
    TABLE = "web-log"
    BYTES_PER_ROW = 500


class Trips(Shape):
    TABLE = "trips"
    BYTES_PER_ROW = 300


class ProductLog(Shape):
    TABLE = "product-log"
    BYTES_PER_ROW = 900


class TpcH(Shape):
    TABLE = "tpch"
    BYTES_PER_ROW = 350
    UNIT_ROWS = 6_000_000  # At scale factor 1.


class TpcDs(Shape):
    TABLE = "tpcds"
    BYTES_PER_ROW = 800
    UNIT_ROWS = 2_880_000


@dataclass(frozen=True, kw_only=True)
class Parquet(Shape):
    """The files of another data set, each as Parquet."""

    source: Shape
    writer: str
    group_rows: int = 0  # The writer's default.

    @classmethod
    def of(cls, source: Shape, writer: str, group_rows: int = 0) -> "Parquet":
        sizes = source.rows, source.files, source.days
        return cls(*sizes, source=source, writer=writer, group_rows=group_rows)

    @property
    def name(self) -> str:
        return f"{self.source.name}-{self.writer}{self.group_rows or ''}"

    @property
    def estimated_bytes(self) -> int:
        return self.source.estimated_bytes

    def scaled(self, scale: float) -> "Parquet":
        return self.of(self.source.scaled(scale), self.writer, self.group_rows)


QUARTER_SCALE = Shape(rows=14_000_000)


class DataSet:
    def __init__(
        self, shape: Shape, path: Path, endings: Sequence[str] = ("arrow", "parquet")
    ) -> None:
        self.shape = shape
        self.path = path
        self.files = sorted(file for ending in endings for file in path.rglob(f"*.{ending}"))
        self.size_bytes = sum(file.stat().st_size for file in self.files)

    def settle(self) -> None:
        """A virtual disk may be slow to give new files the first time; no contender pays that."""
        self.evict()
        for file in self.files:
            with file.open("rb", buffering=0) as opened:
                while opened.read(1 << 20):
                    pass
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def evict(self) -> None:
        copies = self.path.parent.glob(f"{self.path.name}.*")
        for file in (*self.files, *copies):
            with file.open("rb") as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Store:
    """Holds one data set at a time in `folder`, or with `keep` all of them, for later runs."""

    def __init__(self, folder: Path, keep: bool, player_log: Path = Path()) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.keep = keep
        self.player_log = player_log
        self.product_log = player_log.parent / "product-log"
        self.made: Shape | None = None

    def fit(self, shapes: Sequence[Shape], scale: float) -> float:
        """The largest scale, up to `scale`, at which the disk has room."""
        absent = {shape for shape in shapes if not self.marker(shape.scaled(scale)).exists()}
        sizes = [shape.estimated_bytes for shape in absent]
        needed = sum(sizes) if self.keep else max(sizes, default=0)
        room = shutil.disk_usage(self.folder).free * DISK_SHARE
        return scale if needed * scale <= room else float(f"{room / needed:.2g}")

    def marker(self, shape: Shape) -> Path:
        """Beside the data set, because not every peer passes over a stray file in it."""
        return self.folder / f"{shape.name}.done"

    def can_make(self, shape: Shape) -> bool:
        if isinstance(shape, ProductLog):  # Its questions are there too.
            return (self.product_log / "make_product_log.py").exists()
        has_source = (self.player_log / "make_player_log.py").exists()
        return has_source or not isinstance(shape, PlayerLog) or self.marker(shape).exists()

    def generator(self, shape: Shape, path: Path) -> list[str]:
        """The module that writes the data set, and its arguments."""
        if isinstance(shape, Parquet):
            choices = [str(path), shape.writer, str(shape.group_rows)]
            return ["bench.parquet_copy", *choices, *self.generator(shape.source, path)]
        if isinstance(shape, WebLog):
            return ["bench.web_log", str(path / "hits"), f"--rows={shape.rows}"]
        if isinstance(shape, Trips):
            return ["bench.trips", str(path), f"--rows={shape.rows}"]
        if isinstance(shape, ProductLog):
            return ["bench.product_log", str(path), str(self.product_log), f"--rows={shape.rows}"]
        if isinstance(shape, TpcH | TpcDs):
            scale = shape.rows / shape.UNIT_ROWS
            return ["bench.tpc", str(path), f"--suite={shape.TABLE}", f"--scale={scale}"]
        flags = [f"--{k.replace('_', '-')}={v}" for k, v in vars(shape).items() if v]
        if isinstance(shape, PlayerLog):
            return ["bench.player_log", str(path), str(self.player_log), *flags]
        module = "bench.lineitem" if isinstance(shape, LineItem) else "bench.workload"
        return [module, str(path), *flags]

    def get(self, shape: Shape) -> DataSet:
        path = self.folder / shape.name
        if not self.marker(shape).exists():
            self.release()
            self.made = shape
            print(f"generating {path}", file=sys.stderr)
            # In a child, because Linux starts a child's peak RSS at its parent's size.
            subprocess.run([sys.executable, "-m", *self.generator(shape, path)], check=True)
            os.sync()  # Dirty pages cannot be evicted.
            DataSet(shape, path).settle()
            self.marker(shape).touch()
        return DataSet(shape, path)

    def release(self) -> None:
        """Deletes the data set that this run made last."""
        if self.made and not self.keep:
            self.marker(self.made).unlink(missing_ok=True)
            shutil.rmtree(self.folder / self.made.name, ignore_errors=True)
        self.made = None
