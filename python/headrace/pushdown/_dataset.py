"""A pyarrow dataset whose scans are headrace queries.

DuckDB calls `scanner(columns=, filter=).to_reader()`. DataFusion asks that scanner only for its
schema, and reads `get_fragments()`. Both insist on a real pyarrow dataset.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.fs

from headrace._errors import InvalidArgumentError, UnsupportedError
from headrace.pushdown._dialect import Dialect, is_duckdb_1_loaded
from headrace.pushdown._filter import Filter
from headrace.pushdown._source import Source

# pyarrow's C++ code cannot call back into a subclass, and crashes on one with no C++ dataset
# behind it. So there is one, with a file that cannot exist, and whose name says why.
_NO_FILE = "/dev/null/only its own scanner can read a headrace dataset: call to_table() first"
_SENDERS = {None: None, "pyarrow": Dialect.ARROW, "duckdb1": Dialect.DUCKDB_1}
# pyarrow's options about threads and read-ahead, which the engine decides.
_TUNING = {
    *("batch_size", "batch_readahead", "fragment_readahead", "fragment_scan_options"),
    *("use_threads", "cache_metadata", "memory_pool"),
}
_SQL_TYPES = {pa.string(): "text", pa.binary(): "blob"}


def _plain_field(field: pa.Field, *, is_column: bool = False) -> pa.Field:
    return field.with_type(_plain_type(field.type, is_column=is_column))


def _plain_type(stored: pa.DataType, *, is_column: bool = False) -> pa.DataType:
    """DuckDB pushes no filter at all to a table with a view, or a dictionary inside a column."""
    if pa.types.is_string_view(stored):
        return pa.string()
    if pa.types.is_binary_view(stored):
        return pa.binary()
    if pa.types.is_dictionary(stored):
        values = _plain_type(stored.value_type)
        if is_column:
            return pa.dictionary(stored.index_type, values, stored.ordered)
        return values if values == stored.value_type else stored  # pyarrow cannot decode views.
    if pa.types.is_struct(stored):
        return pa.struct([_plain_field(field) for field in stored])
    if pa.types.is_list(stored):
        return pa.list_(_plain_field(stored.value_field))
    if pa.types.is_large_list(stored):
        return pa.large_list(_plain_field(stored.value_field))
    return stored


def open_dataset(source: Source, filters: str | None) -> "Dataset":
    if filters not in _SENDERS:
        raise InvalidArgumentError(f'filters is "pyarrow" or "duckdb1", not {filters!r}')
    stored = pa.schema(source.select_all())
    fields = [
        _plain_field(field, is_column=True).with_name(name)
        for field, name in zip(stored, source.names, strict=True)
    ]
    return Dataset(source, pa.schema(fields, stored.metadata), _SENDERS[filters], None)


def _check_tuning(options: Iterable[str]) -> None:
    """An unknown option might choose rows, and no consumer checks those that it is given."""
    if unknown := set(options) - _TUNING:
        raise UnsupportedError(f"a headrace dataset has no scan option {min(unknown)!r}")


def _conform(column: pa.Array, data_type: pa.DataType) -> pa.Array:
    if column.type == data_type:
        return column
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    return column.cast(data_type)


class Scanner:
    """Reads nothing until it is asked for rows, and starts again each time."""

    def __init__(
        self,
        source: Source,
        schema: pa.Schema,
        columns: Sequence[str],
        row_filter: Filter,
        batch_rows_max: int | None,
        *,
        is_dialect_assumed: bool = False,
    ) -> None:
        self._is_dialect_assumed = is_dialect_assumed
        self._source = source
        # Each scan gives the projected columns, then the filter's inputs.
        self._items = [source.reference(name) for name in (*columns, *row_filter.inputs)]
        self._types = [schema.field(name).type for name in (*columns, *row_filter.inputs)]
        self._filter = row_filter
        self._batch_rows_max = batch_rows_max
        self.dataset_schema = schema
        self.projected_schema = pa.schema(map(schema.field, columns), schema.metadata)

    def _open(self, limit: int | None = None) -> pa.RecordBatchReader:
        result = self._source.select(self._items, self._filter.condition, limit)
        # Types differ from the dataset's for views, and where skipped files would have widened one.
        # The engine converts on every core, and pyarrow on one.
        items = [
            f"{item}::{_SQL_TYPES[wanted]} AS {item}"
            if found != wanted and wanted in _SQL_TYPES
            else item
            for item, wanted, found in zip(
                self._items, self._types, pa.schema(result).types, strict=False
            )
        ]
        if items != self._items:
            result = self._source.select(items, self._filter.condition, limit)
        return result.to_reader()

    def _is_final(self, reader: pa.RecordBatchReader) -> bool:
        return self._filter.is_all_in_scan and reader.schema.equals(self.projected_schema)

    def _complete(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        schema = self.projected_schema
        columns = list(map(_conform, batch.columns, self._types))
        projected, inputs = columns[: len(schema)], columns[len(schema) :]
        rows = (
            pa.RecordBatch.from_arrays(projected, schema=schema) if projected else batch.select([])
        )
        return rows if self._filter.is_all_in_scan else self._filter.apply(rows, inputs)

    def _finish(self, reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        with reader:
            for batch in reader if self._is_final(reader) else map(self._complete, reader):
                step = self._batch_rows_max or max(len(batch), 1)
                yield from (batch.slice(start, step) for start in range(0, len(batch), step))

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        yield from self._finish(self._open())

    def to_reader(self) -> pa.RecordBatchReader:
        # DuckDB 1 makes this call just as a user of pyarrow does, but means its own rules for NaN.
        may_be_duckdb_1 = self._is_dialect_assumed and is_duckdb_1_loaded()
        if may_be_duckdb_1 and self._filter.may_differ_in(Dialect.DUCKDB_1):
            raise InvalidArgumentError(
                "DuckDB 1 and pyarrow mean different things by this filter on floats; say whose "
                'it is, with engine.dataset(source, filters="duckdb1") or filters="pyarrow"'
            )
        reader = self._open()
        if self._is_final(reader) and self._batch_rows_max is None:
            return reader  # So that no batch passes through Python.
        return pa.RecordBatchReader.from_batches(self.projected_schema, self._finish(reader))

    def to_table(self) -> pa.Table:
        return pa.Table.from_batches(self.to_batches(), self.projected_schema)

    def head(self, num_rows: int) -> pa.Table:
        wanted = max(num_rows, 0)
        batches = []
        for batch in self._finish(self._open(wanted if self._filter.is_all_in_scan else None)):
            batches.append(batch.slice(0, wanted))
            wanted -= len(batches[-1])
            if wanted == 0:
                break
        return pa.Table.from_batches(batches, self.projected_schema)

    def take(self, indices: object) -> NoReturn:
        raise UnsupportedError("a headrace dataset cannot take rows by number")

    def count_rows(self) -> int:
        if self._filter.is_all_in_scan:
            counted = self._source.select(["count(*)"], self._filter.condition).to_arrow()
            return int(counted[0][0].as_py())
        rows = Scanner(self._source, self.dataset_schema, [], self._filter, None)
        return sum(map(len, rows.to_batches()))


class Fragment:
    """The whole dataset, for DataFusion, which spreads its batches over the cores."""

    def __init__(self, dataset: "Dataset") -> None:
        self._dataset = dataset

    def scanner(
        self,
        schema: pa.Schema | None = None,
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
        **tuning: object,
    ) -> Scanner:
        _check_tuning(tuning)
        return self._dataset._scanner(columns, filter, Dialect.DATAFUSION, None)


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """Its schema is fixed when it is made. Each scan is a query of the files as they are then."""

    def __init__(
        self, source: Source, schema: pa.Schema, dialect: Dialect | None, kept: pc.Expression | None
    ) -> None:
        file_format, files = ds.IpcFileFormat(), pyarrow.fs.LocalFileSystem()
        super().__init__([file_format.make_fragment(_NO_FILE, files)], schema, file_format, files)
        self._source = source
        self._dialect = dialect
        self._kept = kept

    def __repr__(self) -> str:
        return f"<headrace dataset of {self._source.relation}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a headrace dataset belongs to its engine, and cannot be pickled")

    @property
    def files(self) -> NoReturn:
        raise UnsupportedError("a headrace dataset does not list its files")

    def _narrow(self, expression: pc.Expression | None) -> pc.Expression | None:
        if isinstance(expression, pa.Scalar):  # As DataFusion gives a filter that is constant.
            expression = pc.scalar(expression)
        if expression is None or self._kept is None:
            return self._kept if expression is None else expression
        return self._kept & expression

    def _scanner(
        self,
        columns: Sequence[str] | None,
        expression: pc.Expression | None,
        dialect: Dialect | None,
        batch_size: int | None,
    ) -> Scanner:
        schema = self.schema
        if columns is None:
            columns = schema.names
        if not isinstance(columns, list | tuple) or not all(isinstance(c, str) for c in columns):
            raise TypeError("a headrace dataset takes its columns as a list of names")
        if batch_size is not None and batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        row_filter = Filter(
            self._narrow(expression), dialect or Dialect.ARROW, self._source, schema
        )
        return Scanner(
            self._source,
            schema,
            columns,
            row_filter,
            batch_size,
            is_dialect_assumed=dialect is None,
        )

    def scanner(
        self,
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
        batch_size: int | None = None,
        **tuning: object,
    ) -> Scanner:
        _check_tuning(tuning)
        return self._scanner(columns, filter, self._dialect, batch_size)

    def filter(self, expression: pc.Expression) -> "Dataset":
        return Dataset(self._source, self.schema, self._dialect, self._narrow(expression))

    def get_fragments(self, filter: pc.Expression | None = None) -> Iterator[Fragment]:
        """As in pyarrow, a fragment may hold rows that fail the filter."""
        return iter([Fragment(self)])
