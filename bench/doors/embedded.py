"""The doors of libraries: Python, the C stream, other engines' pushdown, and Dask."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet

import headrace
from bench.doors.contender import (
    TABLES,
    Contender,
    Decoder,
    Door,
    Question,
    Setting,
    from_arrow,
    from_frame,
    from_rows,
)
from bench.peers import THREADS, open_duckdb

PARQUET_GROUP_ROWS = 122_880


def open_engine(setting: Setting) -> headrace.Engine:
    engine = headrace.Engine(reuse="off")
    for name in TABLES:
        engine.register(name, setting.folder / name)
    return engine


def python(
    ours: Callable[[Any], Any], theirs: Callable[[Any], Any], decode: Decoder, setting: Setting
) -> Iterator[list[Contender]]:
    with open_engine(setting) as engine, setting.duckdb() as connection:
        yield [
            Contender("headrace", lambda question: ours(engine.sql(question.sql)), decode),
            Contender("DuckDB", lambda question: theirs(connection.sql(question.sql)), decode),
        ]


def drain(result: Any) -> Callable[[], Any]:
    """Releases each batch as it comes, as a C program would. The check must then read again."""
    for _ in pa.RecordBatchReader.from_stream(result):
        pass
    return partial(pa.table, result)


def under_duckdb(setting: Setting) -> Iterator[list[Contender]]:
    def over(name: str, source: Callable[[str], Any], *, pushes: bool = True) -> Contender:
        connection = open_duckdb()
        if pushes:
            connection.execute("RESET disabled_optimizers")
        for table in TABLES:
            connection.register(table, source(table))
        return Contender(name, lambda question: connection.sql(question.sql).to_arrow_table())

    with open_engine(setting) as engine:
        yield [
            over("headrace", engine.dataset),
            over("pyarrow", setting.dataset),
            over("pyarrow without filters", setting.dataset, pushes=False),
        ]


def under_datafusion(setting: Setting) -> Iterator[list[Contender]]:
    import datafusion

    ours, theirs = datafusion.SessionContext(), datafusion.SessionContext()
    with open_engine(setting) as engine:
        for name in TABLES:
            ours.register_dataset(name, engine.dataset(name))
            folder = setting.folder / name
            theirs.sql(f"CREATE EXTERNAL TABLE {name} STORED AS ARROW LOCATION '{folder}/'")
        yield [
            Contender("headrace", lambda question: ours.sql(question.sql).to_arrow_table()),
            Contender("its own reader", lambda question: theirs.sql(question.sql).to_arrow_table()),
        ]


def under_polars(setting: Setting) -> Iterator[list[Contender]]:
    import polars

    def over(name: str, source: Callable[[str], Any]) -> Contender:
        context = polars.SQLContext({table: source(table) for table in TABLES})
        return Contender(name, lambda question: context.execute(question.sql).collect())

    with open_engine(setting) as engine:
        yield [
            over("headrace", engine.polars),
            over("its own reader", lambda name: polars.scan_ipc(setting.folder / name / "*.arrow")),
        ]


def by_frame(read: Callable[[str], Any], question: Question) -> Any:
    frame = read(question.table)
    if question.feature == "lookup":
        return frame[(frame.city == "Oslo") & (frame.km > 15)].compute()
    groups = frame[frame.riders > 1].groupby("city").km.agg(["size", "max"]).compute()
    return groups.reset_index().set_axis(["city", "trips", "longest"], axis="columns")


def on_dask(setting: Setting, *, by_sql: bool) -> Iterator[list[Contender]]:
    import dask.dataframe
    import distributed

    import headrace.dask

    tables = {name: setting.folder / name for name in TABLES}
    for name in TABLES:
        rows = setting.dataset(name).to_table()
        pyarrow.parquet.write_table(rows, setting.scratch / f"{name}.parquet", PARQUET_GROUP_ROWS)

    def read_parquet(name: str) -> Any:
        return dask.dataframe.read_parquet(setting.scratch / f"{name}.parquet")

    def read_ours(name: str) -> Any:
        return headrace.dask.read(tables[name], reuse="off")

    def ask_sql(question: Question) -> Any:
        return headrace.dask.sql(client, question.sql, tables, reuse="off")

    untyped: Any = distributed
    choices = {"n_workers": min(THREADS, 4), "threads_per_worker": 1, "dashboard_address": None}
    with (
        untyped.LocalCluster(host="127.0.0.1", **choices) as cluster,
        untyped.Client(cluster) as client,
    ):
        pids = tuple(client.run(os.getpid).values())
        yield [
            Contender("headrace", ask_sql, from_arrow, pids)
            if by_sql
            else Contender("headrace", partial(by_frame, read_ours), from_frame, pids),
            Contender("read_parquet", partial(by_frame, read_parquet), from_frame, pids),
        ]


DOORS = {
    "Python, rows": Door(
        partial(python, lambda r: list(r.rows()), lambda r: r.fetchall(), from_rows)
    ),
    "Python, pandas": Door(partial(python, lambda r: r.to_pandas(), lambda r: r.df(), from_frame)),
    "Python, Arrow": Door(
        partial(python, lambda r: r.to_arrow(), lambda r: r.to_arrow_table(), from_arrow)
    ),
    "C stream": Door(partial(python, drain, drain, lambda read, _: read())),
    "Under DuckDB": Door(under_duckdb),
    "Under DataFusion": Door(under_datafusion),
    "Under Polars": Door(under_polars),
    "Dask, frames": Door(partial(on_dask, by_sql=False), ("grouping", "lookup")),
    "Dask, SQL": Door(partial(on_dask, by_sql=True), ("grouping", "lookup")),
}
