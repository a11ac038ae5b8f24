"""A table as a Dask DataFrame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from headrace import _native
from headrace._arguments import Path, encode_options, quote_name
from headrace._errors import StorageError
from headrace._hooks import changed_hook
from headrace.dask import _worker
from headrace.dask._placement import bundle
from headrace.dask._stages import WHOLE_QUERY, Run, Statement

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

PARTITION_BYTES = 128 * 1024 * 1024


def read(source: Path, columns: Iterable[str] | None = None, **options: object) -> "dd.DataFrame":
    """The rows of a file, folder, glob or s3:// prefix, in partitions of whole files.

    Only the columns that a computation uses are read. This process lists the files and reads their
    schemas. `options` are those of `Engine`, for each worker.
    """
    import dask.dataframe as dd

    if isinstance(columns, str):
        raise TypeError("columns are a list of names, not a str")
    statement = Statement.of(_select(columns), {"source": source}, ())
    engine = _native.Engine(encode_options(options))
    try:
        outline = statement.outline(engine)
        nothing = Run(outline.agreement, WHOLE_QUERY)
        empty = statement.run(engine, nothing).to_arrow()
    finally:
        engine.close()
    table = _Table(_worker.Settings(encode_options(options)), statement, empty.schema)
    shares = bundle(outline.files, lambda file: file.size_bytes, PARTITION_BYTES)
    runs = [replace(nothing, paths=paths) for paths in shares] or [nothing]
    untyped: Any = dd
    frame: dd.DataFrame = untyped.from_map(
        _read_partition,
        [_Partition(table, run) for run in runs],
        meta=untyped.utils.clear_known_categories(_to_pandas(empty)),
        label="headrace-read",
        enforce_metadata=False,
    )
    return frame


@dataclass(frozen=True)
class _Table:
    settings: _worker.Settings
    statement: Statement
    schema: pa.Schema


@dataclass(frozen=True)
class _Partition:
    table: _Table
    run: Run


def _select(columns: Iterable[str] | None) -> str:
    items = "*" if columns is None else ", ".join(map(quote_name, columns))
    return f"SELECT {items} FROM source"


def _read_partition(partition: _Partition, columns: Sequence[str] | None = None) -> "pd.DataFrame":
    table = partition.table
    if isinstance(columns, str) or not set(columns or ()) <= set(table.schema.names):
        raise changed_hook("dask", f"from_map asks for the columns {columns!r}")
    names = table.schema.names if columns is None else list(columns)
    statement = replace(table.statement, sql=_select(names) if names else "SELECT true FROM source")
    rows = statement.run(_worker.engine(table.settings), partition.run).to_arrow()
    for name, found in zip(names, rows.schema.types, strict=False):
        if found != (promised := table.schema.field(name).type):
            raise StorageError(f"{name} was {promised}, but is now {found}; read the table again")
    return _to_pandas(rows.select(range(len(names))))


def _to_pandas(rows: pa.Table) -> "pd.DataFrame":
    """Integers and booleans are nullable, or a partition's types would depend on its nulls."""
    import pandas as pd

    def choose(kind: pa.DataType) -> object:
        if pa.types.is_integer(kind):
            sign = "Int" if pa.types.is_signed_integer(kind) else "UInt"
            return pd.api.types.pandas_dtype(f"{sign}{kind.bit_width}")
        if kind in (pa.string(), pa.large_string()):
            return pd.StringDtype("pyarrow")
        return pd.BooleanDtype() if pa.types.is_boolean(kind) else None

    return rows.to_pandas(types_mapper=choose, ignore_metadata=True)
