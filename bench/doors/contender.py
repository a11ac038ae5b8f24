"""What a door is given, and what it gives."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet

from bench.peers import open_duckdb

TABLES = ("small", "large")
FEATURES = {
    "grouping": "SELECT city, count(*) AS trips, max(km) AS longest FROM {} WHERE riders > 1 "
    "GROUP BY city",
    "lookup": "SELECT * FROM {} WHERE city = 'Oslo' AND km > 15",
    "export": "SELECT * FROM {}",
}


@dataclass(frozen=True)
class Question:
    feature: str
    table: str

    @property
    def sql(self) -> str:
        return FEATURES[self.feature].format(self.table)


@dataclass(frozen=True)
class Setting:
    binary: Path
    folder: Path  # Has a folder of Arrow files for each of TABLES.
    scratch: Path  # For the peers' own storage. It lasts from one door to the next.

    @property
    def table_flags(self) -> list[str]:
        return [f"--table={name}={self.folder / name}" for name in TABLES]

    def dataset(self, table: str) -> Any:
        return pyarrow.dataset.dataset(self.folder / table, format="ipc")

    def duckdb_file(self) -> Path:
        path = self.scratch / "trips.duckdb"
        if not path.exists():
            with open_duckdb() as connection:
                connection.execute(f"ATTACH '{path}' AS own")
                for name in TABLES:
                    connection.register("source", self.dataset(name))
                    connection.execute(f"CREATE TABLE own.{name} AS FROM source")
        return path

    def duckdb(self) -> Any:
        """On its own storage."""
        connection = open_duckdb()
        connection.execute("RESET disabled_optimizers")
        return connection.execute(f"ATTACH '{self.duckdb_file()}' AS own (READ_ONLY); USE own")


# Makes a table of an answer, off the clock. It is told the schema that the answer should have.
Decoder = Callable[[Any, Any], Any]


def from_arrow(answer: Any, schema: Any) -> Any:
    return pa.table(answer)


def from_rows(rows: Any, schema: Any) -> Any:
    return pa.table(list(map(pa.array, zip(*rows, strict=True))), schema.names)


def from_frame(frame: Any, schema: Any) -> Any:
    return pa.Table.from_pandas(frame, preserve_index=False)


def from_csv(text: bytes, schema: Any) -> Any:
    options = pyarrow.csv.ConvertOptions(
        column_types=schema,
        null_values=["", r"\N"],
        strings_can_be_null=True,
        true_values=["true", "t"],
        false_values=["false", "f"],
    )
    return pyarrow.csv.read_csv(io.BytesIO(text), convert_options=options)


def from_json_lines(text: bytes, schema: Any) -> Any:
    return pyarrow.json.read_json(io.BytesIO(text))


def from_parquet(file: bytes, schema: Any) -> Any:
    return pyarrow.parquet.read_table(io.BytesIO(file))


def from_arrow_stream(stream: bytes, schema: Any) -> Any:
    return pa.ipc.open_stream(stream).read_all()


@dataclass(frozen=True)
class Contender:
    name: str
    ask: Callable[[Question], Any]
    decode: Decoder = from_arrow
    pids: tuple[int, ...] = ()  # Other processes that work for it, and outlast a question.


@dataclass(frozen=True)
class Door:
    # Starts what it needs, yields headrace and then the peers once, and stops it again.
    open: Callable[[Setting], Iterator[list[Contender]]]
    features: tuple[str, ...] = tuple(FEATURES)
