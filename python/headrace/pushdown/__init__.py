"""Tables that other engines scan through headrace, reading only what their query needs.

`_source` turns columns and a condition into a query, and `_sql` writes conditions. `_polars` serves
Polars, whose filters `_predicate` reads, and needs no pyarrow. `_dataset` serves DuckDB and
DataFusion, whose filters `_expression` takes apart and `_filter` applies, as their `_dialect` means
them.
"""

from typing import TYPE_CHECKING

from headrace._arguments import Path
from headrace.pushdown._source import Source

if TYPE_CHECKING:
    import pyarrow.dataset as ds
    from polars import LazyFrame

    from headrace._engine import Engine

__all__ = ["dataset", "polars"]


def dataset(engine: "Engine", source: Path, filters: str | None) -> "ds.Dataset":
    """A path or a registered table as a pyarrow dataset, for DuckDB and DataFusion."""
    from headrace.pushdown._dataset import open_dataset

    return open_dataset(Source(engine, source), filters)


def polars(engine: "Engine", source: Path) -> "LazyFrame":
    """A path or a registered table as a Polars LazyFrame."""
    from headrace.pushdown._polars import open_frame

    return open_frame(Source(engine, source))
