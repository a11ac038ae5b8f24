"""The engine."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, Self, Unpack

from headrace import _native
from headrace._arguments import Path, encode_options, encode_parameters, quote_name, quote_text
from headrace._options import EngineOptions, IngestOptions, TableOptions
from headrace._result import Result

if TYPE_CHECKING:
    import polars as pl


class ArrowStream(Protocol):
    """A pyarrow table or reader, a pandas or Polars frame, a DuckDB relation, a Result."""

    def __arrow_c_stream__(self) -> object: ...


class Engine:
    """Threads, a cache and one memory budget, shared by the queries of any number of threads."""

    def __init__(self, **options: Unpack[EngineOptions]) -> None:
        self._native = _native.Engine(encode_options(options))
        self._names: set[bytes] = set()
        # The stream and expiry of the latest Result's plan, until anything else happens.
        self._unread_plan: dict[_native.Query, tuple[object, float]] = {}

    def close(self) -> None:
        """Frees the threads and memory, as soon as the reads under way have ended."""
        self._unread_plan = {}
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def statistics(self) -> dict[str, Any]:
        """Totals since the engine was opened, and its memory and queries now."""
        return self._native.statistics()

    def register(
        self, name: str, source: Path | Sequence[Path] | ArrowStream, *, writable: bool = False
    ) -> None:
        """Names a table, replacing any of that name.

        A file, folder, glob or s3:// address is looked at afresh by each query, and so is each
        of a list of local files. The rows of an Arrow stream are copied now, to a temporary file.
        DELETE may change only a table that ingest made, and that is named as `writable`.
        """
        if isinstance(source, str | os.PathLike):
            self._native.register(name, os.fsencode(source), writable)
        elif writable:
            raise TypeError("a writable table is one folder or s3:// address")
        elif isinstance(source, Sequence) and all(isinstance(p, str | os.PathLike) for p in source):
            paths = [os.fsencode(path) for path in source]
            if any(b"\0" in path for path in paths):
                raise ValueError("a path cannot hold a NUL")
            self._native.register_files(name, b"".join(path + b"\0" for path in paths))
        else:
            with _stream_of(source) as stream:
                self._native.register_stream(name, stream)
        self._unread_plan = {}
        self._names.add(name.encode().lower())

    def unregister(self, name: str) -> None:
        """Forgets a table."""
        self._native.unregister(name)
        self._unread_plan = {}
        self._names.discard(name.encode().lower())

    def sql(self, query: str, parameters: Iterable[object] | None = None) -> Result:
        """Checks one statement, with values for $1, $2 and so on. Reading the result runs it.

        CREATE, DROP and SET take effect at once, and have no rows. So does DELETE, whose one row
        is its count.
        """
        if not isinstance(query, str):
            raise TypeError(f"a query is a str, not a {type(query).__name__}")
        return Result(self, query, encode_parameters(parameters))

    def scan(
        self,
        source: Path,
        columns: Iterable[str] | None = None,
        where: str | None = None,
        parameters: Iterable[object] | None = None,
    ) -> Result:
        """The `columns` of a table or path, in the rows for which the SQL `where` holds."""
        if isinstance(columns, str):
            raise TypeError("columns are a list of names, not a str")
        selected = "*" if columns is None else ", ".join(map(quote_name, columns))
        condition = "" if where is None else f" WHERE ({where}\n)"
        return self.sql(f"SELECT {selected} FROM {self._relation(source)}{condition}", parameters)

    def ingest(
        self,
        source: Path | Sequence[Path] | ArrowStream,
        destination: Path,
        **options: Unpack[IngestOptions],
    ) -> dict[str, Any]:
        """Adds rows to the table in a folder or at an s3:// address, and reports what it added.

        The source is paths of CSV, TSV, JSON Lines or Arrow files, a Result, or any Arrow stream.
        The keywords are the flags of `headrace ingest`; a list or dict repeats a flag.
        """
        flags = _table_flags(options)
        with self._input_of(source) as taken:
            counts, notes = _native.ingest(self._native, taken, os.fsencode(destination), flags)
        self._unread_plan = {}
        return {**counts, "notes": notes.decode(errors="replace").split("\0")[:-1]}

    def compact(self, table: Path, **options: Unpack[TableOptions]) -> dict[str, int]:
        """Merges the small files of the table in a folder or at an s3:// address.

        The keywords are the flags of `headrace compact`. It reports what it replaced and dropped.
        """
        self._unread_plan = {}
        counts, _ = _native.ingest(self._native, None, os.fsencode(table), _table_flags(options))
        return counts

    def dataset(self, source: Path, *, filters: str | None = None) -> Any:
        """A table or path as a pyarrow dataset, for DuckDB and DataFusion, with pushdown.

        `filters="duckdb1"` reads filters by DuckDB 1's rules for NaN, not by pyarrow's.
        """
        from headrace import pushdown

        return pushdown.dataset(self, source, filters)

    def polars(self, source: Path) -> "pl.LazyFrame":
        """A table or path as a Polars LazyFrame, with pushdown."""
        from headrace import pushdown

        return pushdown.polars(self, source)

    def _relation(self, source: Path) -> str:
        """What follows FROM, for the name of a registered table or else for a path."""
        if isinstance(source, str) and os.fsencode(source).lower() in self._names:
            return quote_name(source)
        return quote_text(os.fsdecode(source))

    @contextmanager
    def _input_of(self, source: object) -> Iterator[object]:
        if isinstance(source, str | os.PathLike):
            yield (os.fsencode(source),)
        elif isinstance(source, list | tuple):
            yield tuple(map(os.fsencode, source))
        elif isinstance(source, Result) and source._engine is self:
            with source._locating_errors():
                yield source._open()
        else:
            with _stream_of(source) as stream:
                yield stream


def _table_flags(options: Mapping[str, Any]) -> tuple[bytes, ...]:
    flags = dict(options)
    for name in ("sort", "unique"):
        if not isinstance(columns := flags.get(name), str | None):
            flags[name] = ",".join(columns) or None
    return encode_options(flags)


@contextmanager
def _stream_of(source: object) -> Iterator[object]:
    if isinstance(source, Result):
        with source._reading() as run:
            yield run.stream
    elif hasattr(source, "__arrow_c_stream__"):
        yield source.__arrow_c_stream__()
    else:
        raise TypeError(
            f"expected a path or an object with __arrow_c_stream__, not a {type(source).__name__}"
        )
