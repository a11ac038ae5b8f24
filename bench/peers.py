"""The other engines, each with every way of reading that may be its fastest.

    python -m bench.peers WAY FOLDER SQL RUNS

runs the query RUNS times and prints the times and the answer as JSON. The first includes opening
the files. None includes imports or starting the engine, which each way does before it returns.
"""

import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any

BATCH_ROWS = 122_880
CLIENTS_MAX = 8
HOUR = "date_trunc('hour', ts)"
THREADS = len(os.sched_getaffinity(0))

# Takes the folder and the SQL, and gives a function that returns the answer as a pyarrow table.
Way = Callable[[Path, str], Callable[[], Any]]


def lookup_file(folder: Path) -> Path:
    """Where the table `devices` is, for a query that joins it to the events in `folder`."""
    return folder.with_name("devices.arrow")


def lookups(folder: Path, sql: str) -> dict[str, Any]:
    import pyarrow as pa

    if "JOIN devices" not in sql:
        return {}
    return {"devices": pa.ipc.open_file(lookup_file(folder).read_bytes()).read_all()}


def json_value(value: object) -> int | str:
    """As headrace prints it. Some peers give the sum of integers as a decimal."""
    is_whole = isinstance(value, Decimal) and value.as_tuple().exponent == 0
    return int(str(value)) if is_whole else str(value)


def mapped(folder: Path, sql: str) -> Any:
    """The query's columns, mapped or decompressed, in batches that every thread can share."""
    import pyarrow as pa

    files = sorted(map(str, folder.rglob("*.arrow")))
    names = pa.ipc.open_file(pa.memory_map(files[0])).schema.names
    wanted = [i for i, name in enumerate(names) if re.search(rf"\b{name}\b", sql)]
    options = pa.ipc.IpcReadOptions(included_fields=wanted or [0])

    def read(file: str) -> Any:
        with pa.memory_map(file) as source:
            return pa.ipc.open_file(source, options=options).read_all()

    with ThreadPoolExecutor(THREADS) as pool:
        table = pa.concat_tables(pool.map(read, files))
    return pa.Table.from_batches(table.to_batches(BATCH_ROWS))


def open_duckdb() -> Any:
    import duckdb

    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    # A pushed filter is run by pyarrow, which is several times slower at it than DuckDB.
    connection.execute("SET disabled_optimizers = 'filter_pushdown'")
    return connection


def duckdb_way(folder: Path, sql: str, *, dataset: bool) -> Callable[[], Any]:
    import pyarrow.dataset

    connection = open_duckdb()

    @cache
    def register() -> None:
        source = pyarrow.dataset.dataset(folder, format="ipc") if dataset else mapped(folder, sql)
        connection.register("events", source)
        for name, table in lookups(folder, sql).items():
            connection.register(name, table)

    def answer() -> Any:
        register()
        return connection.sql(sql).to_arrow_table()

    return answer


def converted_file(folder: Path, ending: str) -> Path:
    """Where the events in `folder` are as "duckdb" or as "parquet", once they are converted."""
    return folder.with_name(f"{folder.name}.{ending}")


def duckdb_converted_way(folder: Path, sql: str, *, ending: str) -> Callable[[], Any]:
    connection = open_duckdb()
    connection.execute("RESET disabled_optimizers")
    path = converted_file(folder, ending)

    @cache
    def register() -> None:
        if ending == "duckdb":
            connection.execute(f"ATTACH '{path}' AS converted (READ_ONLY); USE converted")
        else:
            connection.execute(f"CREATE VIEW events AS FROM read_parquet('{path}')")

    def answer() -> Any:
        register()
        return connection.sql(sql).to_arrow_table()

    return answer


def datafusion_way(folder: Path, sql: str, *, native: bool) -> Callable[[], Any]:
    import datafusion

    config = datafusion.SessionConfig().set(
        "datafusion.execution.listing_table_ignore_subdirectory", "false"
    )
    context = datafusion.SessionContext(config)

    @cache
    def register() -> None:
        if native:
            context.sql(f"CREATE EXTERNAL TABLE events STORED AS ARROW LOCATION '{folder}/'")
        else:
            batches = mapped(folder, sql).to_batches()
            parts = [batches[start::THREADS] for start in range(min(THREADS, len(batches)))]
            context.register_record_batches("events", parts)
        for name, table in lookups(folder, sql).items():
            context.register_record_batches(name, [table.to_batches()])

    def answer() -> Any:
        register()
        return context.sql(sql).to_arrow_table()

    return answer


def with_hour(frame: Any) -> Any:
    """Polars' SQL has no date_trunc, so the hour is a column, computed only where it is used."""
    import polars

    return frame.with_columns(polars.col("ts").dt.truncate("1h").alias("ts_hour"))


def polars_way(folder: Path, sql: str, *, native: bool, engine: str) -> Callable[[], Any]:
    import polars

    text = sql.replace(HOUR, "ts_hour")

    @cache
    def events() -> Any:
        if native:
            frame = polars.scan_ipc(f"{folder}/*/*.arrow")
        else:
            frame = polars.from_arrow(mapped(folder, sql), rechunk=False).lazy()
        return frame if text == sql else with_hour(frame)

    others = {name: polars.from_arrow(table) for name, table in lookups(folder, sql).items()}

    def answer() -> Any:
        context = polars.SQLContext(events=events(), **others)
        return context.execute(text).collect(engine=engine).to_arrow()

    return answer


def chdb_way(folder: Path, sql: str, *, native: bool) -> Callable[[], Any]:
    import chdb
    import pyarrow as pa

    connection = chdb.connect(":memory:")
    connection.query("SET session_timezone = 'UTC'")
    source = f"file('{folder}/*/*.arrow', Arrow)" if native else "Python(events)"
    text = sql.replace("FROM events", f"FROM {source}")
    text = text.replace("JOIN devices", f"JOIN file('{lookup_file(folder)}', Arrow)")
    load = cache(partial(mapped, folder, sql))

    def answer() -> Any:
        events = None if native else load()  # noqa: F841 (chdb finds it by name in this frame)
        return pa.ipc.open_file(connection.query(text, "Arrow").bytes()).read_all()

    return answer


def chdb_loaded_way(folder: Path, sql: str) -> Callable[[], Any]:
    """Copies the query's columns into ClickHouse's own tables, without nulls where none occur."""
    import chdb
    import pyarrow as pa

    connection = chdb.connect(":memory:")
    connection.query("SET session_timezone = 'UTC'")

    @cache
    def load() -> None:
        for name, table in {"events": mapped(folder, sql), **lookups(folder, sql)}.items():
            columns = []
            for field, column in zip(table.schema, table.columns, strict=True):
                value = field.name if column.null_count else f"assumeNotNull({field.name})"
                if pa.types.is_dictionary(field.type):
                    value = f"toLowCardinality({value})"
                columns.append(f"{value} AS {field.name}")
            rows = f"SELECT {', '.join(columns)} FROM Python(table)"
            connection.query(f"CREATE TABLE {name} ENGINE = Memory AS {rows}")

    def answer() -> Any:
        load()
        return pa.ipc.open_file(connection.query(sql, "Arrow").bytes()).read_all()

    return answer


def parquet_tables(folder: Path, sql: str) -> dict[str, Path]:
    """The tables that the query names. A folder of days is `events`; any other holds tables."""
    folders = {file.parent for file in folder.glob("*/*.parquet")}
    if any("=" in inner.name for inner in folders):
        return {"events": folder}
    return {inner.name: inner for inner in folders if re.search(rf"\b{inner.name}\b", sql)}


# Each of these four starts an engine, and gives a function that any number of threads may call. It
# takes the tables and the SQL, opens the files, and returns the answer as a pyarrow table.
ParquetEngine = Callable[[dict[str, Path], str], Any]


def duckdb_on_parquet() -> ParquetEngine:
    database = open_duckdb()
    database.execute("RESET disabled_optimizers; SET GLOBAL parquet_metadata_cache = true")

    def answer(tables: dict[str, Path], sql: str) -> Any:
        with database.cursor() as connection:
            for name, path in tables.items():
                connection.execute(f"CREATE TEMP VIEW {name} AS FROM '{path}/**/*.parquet'")
            return connection.sql(sql).to_arrow_table()

    return answer


def datafusion_on_parquet() -> ParquetEngine:
    import datafusion

    context = datafusion.SessionContext()
    registering = threading.Lock()

    def answer(tables: dict[str, Path], sql: str) -> Any:
        with registering:
            for name, path in tables.items():
                if not context.table_exist(name):
                    context.sql(
                        f"CREATE EXTERNAL TABLE {name} STORED AS PARQUET LOCATION '{path}/'"
                    )
        return context.sql(sql).to_arrow_table()

    return answer


def polars_on_parquet() -> ParquetEngine:
    import polars

    def answer(tables: dict[str, Path], sql: str) -> Any:
        frames = {name: polars.scan_parquet(path) for name, path in tables.items()}
        if HOUR in sql:
            frames["events"] = with_hour(frames["events"])
        query = polars.SQLContext(frames).execute(sql.replace(HOUR, "ts_hour"))
        return query.collect(engine="streaming").to_arrow()

    return answer


def chdb_on_parquet() -> ParquetEngine:
    import chdb
    import pyarrow as pa

    spare = [chdb.connect(":memory:") for _ in range(CLIENTS_MAX)]
    for connection in spare:
        connection.query("SET session_timezone = 'UTC', use_query_condition_cache = 0")

    def answer(tables: dict[str, Path], sql: str) -> Any:
        connection = spare.pop()
        for name, path in tables.items():
            rows = f"SELECT * FROM file('{path}/**/*.parquet', Parquet)"
            connection.query(f"CREATE VIEW IF NOT EXISTS {name} AS {rows}")
        table = pa.ipc.open_file(connection.query(sql, "Arrow").bytes()).read_all()
        spare.append(connection)
        return table

    return answer


def parquet_way(start: Callable[[], ParquetEngine], folder: Path, sql: str) -> Callable[[], Any]:
    return partial(start(), parquet_tables(folder, sql), sql)


WAYS: dict[str, Way] = {
    "duckdb mapped": partial(duckdb_way, dataset=False),
    "duckdb dataset": partial(duckdb_way, dataset=True),
    "datafusion mapped": partial(datafusion_way, native=False),
    "datafusion native": partial(datafusion_way, native=True),
    "polars mapped": partial(polars_way, native=False, engine="streaming"),
    "polars mapped-in-memory": partial(polars_way, native=False, engine="in-memory"),
    "polars native": partial(polars_way, native=True, engine="streaming"),
    "chdb mapped": partial(chdb_way, native=False),
    "chdb native": partial(chdb_way, native=True),
}
# Ways that work on a copy of the data, and so race only where a suite names them.
COPYING_WAYS: dict[str, Way] = {
    "chdb loaded": chdb_loaded_way,
    "duckdb database": partial(duckdb_converted_way, ending="duckdb"),
    "duckdb parquet": partial(duckdb_converted_way, ending="parquet"),
}
PARQUET_ENGINES = {
    "duckdb on Parquet": duckdb_on_parquet,
    "datafusion on Parquet": datafusion_on_parquet,
    "polars on Parquet": polars_on_parquet,
    "chdb on Parquet": chdb_on_parquet,
}
PARQUET_WAYS: dict[str, Way] = {
    name: partial(parquet_way, start) for name, start in PARQUET_ENGINES.items()
}
PEERS = list(dict.fromkeys(way.split()[0] for way in WAYS))


def main() -> None:
    import pyarrow as pa

    way, folder, sql, runs = sys.argv[1:]
    pa.array([0])  # The first conversion imports pandas, which is no part of any query.
    answer = (WAYS | COPYING_WAYS | PARQUET_WAYS)[way](Path(folder), sql)
    seconds = []
    for _ in range(int(runs)):
        started = time.perf_counter()
        table = answer()
        seconds.append(time.perf_counter() - started)
    result = {"seconds": seconds, "rows": table.to_pylist()}
    print(json.dumps(result, default=json_value))


if __name__ == "__main__":
    main()
