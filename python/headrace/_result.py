"""A query's result."""

import html
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from headrace import _native
from headrace._arguments import Parameters
from headrace._errors import Error, StorageError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    from headrace._engine import Engine

# A read that follows `sql` at once takes over its plan. A later one plans again, since the files
# may have changed, and the timeout has been running.
_PLAN_LIFE_S = 0.1


class Batch:
    """One record batch, for one consumer of `__arrow_c_array__`."""

    def __init__(self, query: _native.Query, array: object) -> None:
        self._query = query
        self._unclaimed = [array]

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._query.export_schema(), self._unclaimed.pop()


class _Run:
    """One run of a query, for one consumer."""

    def __init__(self, query: _native.Query, stream: object) -> None:
        self.query = query
        self.stream = stream

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.stream


class _Preview(NamedTuple):
    """The start of a result. The library has spelt, escaped and cut its cells."""

    table: str
    cells: str  # The names, then each row, with a tab after every cell.
    row_count: int
    column_count: int
    has_more: bool

    def footer(self, all_columns: int) -> str:
        rows = f"{'first ' * self.has_more}{self.row_count} row{'s' * (self.row_count != 1)}"
        is_cut = all_columns > self.column_count
        return f"{rows}, {self.column_count} of {all_columns} columns" if is_cut else rows

    def text(self, all_columns: int) -> str:
        without_count = self.table.removesuffix("\n").rpartition("\n")[0]
        return f"{without_count}\n({self.footer(all_columns)})"

    def html(self, all_columns: int) -> str:
        cells = iter(html.escape(self.cells).split("\t"))

        def row(tag: str) -> str:
            tagged = (f"<{tag}>{next(cells)}</{tag}>" for _ in range(self.column_count))
            return f"<tr>{''.join(tagged)}</tr>"

        head, body = row("th"), "".join(row("td") for _ in range(self.row_count))
        # The classes keep a notebook from typesetting what lies between two dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead>'
            f"<tbody>{body}</tbody></table><small>{self.footer(all_columns)}</small>"
        )


class Result:
    """The rows of a query, from `Engine.sql` or `Engine.scan`.

    It holds none of them: every read runs the query again, on the tables as they are then. Any
    number of threads may read it at once.
    """

    def __init__(self, engine: "Engine", sql: str, parameters: Parameters) -> None:
        self._engine = engine
        self._sql = sql
        self._parameters = parameters
        self._running: set[_native.Query] = set()
        self._is_cancelled = False
        self._shown: _Preview | None = None
        self._planned = self._open()
        with self._locating_errors():
            stream = self._planned.start()
        self._schema = self._planned.describe()
        if self._planned.is_command():  # It has had its effect, which no read may repeat.
            self._sql = "SELECT true AS success LIMIT 0"
        elif (count := self._planned.deleted_rows()) is not None:
            self._sql, self._parameters = f"SELECT {count}::BIGINT AS count", ()
        engine._unread_plan = {self._planned: (stream, time.monotonic() + _PLAN_LIFE_S)}

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return [field[0] for field in self._schema[3]]

    @property
    def statistics(self) -> dict[str, Any]:
        """What the latest read has cost so far, such as `rows_scanned` and `bytes_read`."""
        return self._latest.statistics()

    def cancel(self) -> None:
        """Makes every read, under way or yet to come, fail with CancelledError. From any thread."""
        self._is_cancelled = True
        for query in list(self._running):
            query.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def __arrow_c_schema__(self) -> object:
        return self._planned.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._start().stream

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Streams the rows as tuples of Python values. Needs no other package."""
        with self._reading() as run:
            while (rows := run.query.next_rows(run.stream)) is not None:
                yield from rows

    def to_reader(self) -> "pa.RecordBatchReader":
        """Streams the rows as pyarrow's record batches."""
        import pyarrow as pa

        with self._reading() as run:
            return pa.RecordBatchReader.from_stream(run)

    def to_arrow(self) -> "pa.Table":
        """All the rows, as a pyarrow Table."""
        import pyarrow as pa

        with self._reading() as run:
            return pa.RecordBatchReader.from_stream(run).read_all()

    def to_pandas(self, **options: Any) -> "pd.DataFrame":
        """All the rows, as a pandas DataFrame. The options are `pyarrow.Table.to_pandas`'s."""
        return self.to_arrow().to_pandas(**options)

    def to_polars(self) -> "pl.DataFrame":
        """All the rows, as a Polars DataFrame. Does not need pyarrow."""
        import polars as pl

        with self._reading() as run:
            return pl.DataFrame(run)

    def __repr__(self) -> str:
        try:
            return self._preview().text(len(self.columns))
        except Error as error:
            return f"<headrace.Result that cannot be read: {error!r}>"

    def _repr_html_(self) -> str | None:
        try:
            return self._preview().html(len(self.columns))
        except Error:
            return None

    def _preview(self) -> _Preview:
        if self._shown is None:  # A notebook asks for both the text and the HTML.
            with self._reading() as run:
                self._shown = _Preview(*run.query.preview(run.stream))
        return self._shown

    def _batches(self) -> Iterator[Batch]:
        with self._reading() as run:
            while (array := run.query.next_batch(run.stream)) is not None:
                yield Batch(run.query, array)

    def _open(self) -> _native.Query:
        """A new run that has not started, and that `cancel` reaches."""
        self._engine._unread_plan = {}
        query = _native.Query(self._engine._native, self._sql, self._parameters)
        self._running.difference_update([q for q in list(self._running) if q.has_ended()])
        self._running.add(query)
        if self._is_cancelled:
            query.cancel()
        self._latest = query
        return query

    def _start(self) -> _Run:
        stream, expiry = self._engine._unread_plan.pop(self._planned, (None, 0.0))
        if time.monotonic() < expiry:
            return _Run(self._planned, stream)
        del stream
        query = self._open()
        run = _Run(query, query.start())
        # A consumer that has the old schema would read the new buffers out of bounds.
        if query.describe() != self._schema:
            raise StorageError("the result's columns have changed since it was made; query again")
        return run

    @contextmanager
    def _reading(self) -> Iterator[_Run]:
        """Consumers raise their own exception for a stream that fails. This raises the engine's."""
        with self._locating_errors():
            run = self._start()
            try:
                yield run
            except Exception:
                try:
                    run.query.check()
                except Error as failure:
                    raise failure from None
                raise
            finally:
                run.stream = None  # A traceback must not keep the query open.

    @contextmanager
    def _locating_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if error.position is not None and not hasattr(error, "__notes__"):
                before = self._sql.encode()[: error.position].decode(errors="ignore")
                error.position = len(before)
                error.add_note(_excerpt(self._sql, error.position))
            raise


def _excerpt(sql: str, position: int, reach: int = 50) -> str:
    before = sql[:position].rpartition("\n")[2][-reach:]
    after = sql[position:].partition("\n")[0][:reach]
    return f"  {before}{after}\n  {' ' * len(before)}^".replace("\t", " ")
