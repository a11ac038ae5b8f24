"""A Polars LazyFrame whose scans are headrace queries.

The terms of a predicate that SQL can say go into the scan, where they skip files and morsels.
If any are left, Polars applies the whole predicate to the rows that come out.
"""

import datetime as dt
from collections.abc import Iterator
from functools import cache

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from headrace._errors import InvalidValueError
from headrace._hooks import changed_hook, using_hook
from headrace.pushdown import _sql
from headrace.pushdown._predicate import Translator
from headrace.pushdown._source import Source
from headrace.pushdown._sql import Kind, Value


def _widen(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Types differ from the frame's where skipped files would have widened one."""
    if column.dtype == dtype:
        return column
    widened = column.cast(dtype, strict=False)  # Only this adds missing fields to a struct.
    if not widened.cast(column.dtype, strict=False).equals(column):
        raise InvalidValueError(
            f"a {column.dtype} of {column.name!r} does not fit the frame's {dtype}"
        )
    return widened


def _first_columns(frame: pl.DataFrame, count: int) -> pl.DataFrame:
    """Polars may ask for none, to count the rows."""
    first = frame[:, :count] if count > 0 else frame.drop(cs.all())
    if first.height != frame.height:
        raise changed_hook("polars", "a frame of no columns has lost its rows")
    return first


def _check_predicates() -> None:
    """A known predicate must give its known SQL, or none."""
    n, at = pl.col("n"), pl.col("at")
    low, high = pl.lit(1, pl.Int64), pl.lit(3, pl.Int64)  # Typed, as those of a pushed one are.
    one, three = _sql.constant(1), _sql.constant(3)
    number, time = Value("n", Kind.EXACT_NUMBER), Value("at", Kind.TIMESTAMP)
    known = [
        (n < low, _sql.compare(number, "<", one)),
        (~n.is_in([1, 3]), _sql.negate(_sql.is_in(number, [one, three]))),
        (
            n.is_between(low, high, "left"),
            _sql.all_of(_sql.compare(number, ">=", one), _sql.compare(number, "<", three)),
        ),
        (
            at >= dt.datetime(1970, 1, 1, microsecond=1),
            _sql.compare(time, ">=", _sql.timestamp(1, "us")),
        ),
    ]
    translator = Translator(str, pl.Schema({"n": pl.Int64, "at": pl.Datetime("us")}))
    for predicate, meaning in known:
        where = _sql.Conjunction()
        where.add(meaning)
        if translator.condition(predicate) not in ((where.text, True), ("", False)):
            raise changed_hook("polars", f"the predicate {predicate} has another form")


def _check_source() -> None:
    """A source that takes its arguments as ours does must give the rows of a plain frame."""
    rows = pl.DataFrame({"a": range(6), "b": range(6, 12)})

    def scan(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        first = rows if n_rows is None else rows.head(n_rows)
        yield first.filter(True if predicate is None else predicate).select(columns or "*")

    def questions(frame: pl.LazyFrame) -> list[pl.LazyFrame]:
        is_late = pl.col("a") > 1
        return [frame.head(3).filter(is_late), frame.filter(is_late).head(3).select("b", "a")]

    source = register_io_source(scan, schema=rows.schema)
    for ours, plain in zip(questions(source), questions(rows.lazy()), strict=True):
        if not ours.collect().equals(plain.collect()):
            raise changed_hook("polars", "register_io_source gives other rows")


@cache
def _check_hooks() -> None:
    with using_hook("polars"):
        _check_predicates()
        _check_source()


def open_frame(source: Source) -> pl.LazyFrame:
    _check_hooks()
    aliased = [f"{source.reference(name)} AS c{i}" for i, name in enumerate(source.names)]
    dtypes = pl.Schema(source.select(aliased)).dtypes()
    schema = pl.Schema(zip(source.names, dtypes, strict=True))
    translator = Translator(source.reference, schema)

    def scan(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        condition = ""
        if predicate is not None and n_rows is None:  # A limit comes before the predicate.
            condition, is_exact = translator.condition(predicate)
            predicate = None if is_exact else predicate
        wanted = source.names if columns is None else columns
        tested = [] if predicate is None else predicate.meta.root_names()
        names = list(dict.fromkeys([*wanted, *tested]))
        items = [f"{source.reference(name)} AS c{i}" for i, name in enumerate(names)]
        for batch in source.select(items, condition, n_rows)._batches():
            read = pl.DataFrame(batch)
            typed = {
                name: _widen(read[f"c{i}"].alias(name), schema[name])
                for i, name in enumerate(names)
            }
            frame = pl.DataFrame(typed) if typed else read
            if predicate is not None:
                frame = frame.filter(predicate)
            yield frame if frame.width == len(wanted) else _first_columns(frame, len(wanted))

    return register_io_source(scan, schema=schema)
