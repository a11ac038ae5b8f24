"""Another engine, reading through headrace's Python package.

    python -m bench.pushdown ENGINE FOLDER SQL MEMORY

runs the query once, and prints its time and its answer as JSON. As for the ways of `peers`, the
time includes opening the files, but not imports or starting the engines.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import pyarrow as pa

import headrace
from bench.peers import json_value, open_duckdb

Answer = Callable[[headrace.Engine, str, str], Any]


def start_duckdb() -> Answer:
    import pyarrow.dataset  # noqa: F401 (or else it would be imported on the clock)

    connection = open_duckdb()
    connection.execute("RESET disabled_optimizers")

    def answer(engine: headrace.Engine, folder: str, sql: str) -> Any:
        connection.register("events", engine.dataset(folder))
        return connection.sql(sql).to_arrow_table()

    return answer


def start_datafusion() -> Answer:
    import datafusion
    import pyarrow.dataset  # noqa: F401

    context = datafusion.SessionContext()

    def answer(engine: headrace.Engine, folder: str, sql: str) -> Any:
        context.register_dataset("events", engine.dataset(folder))
        return context.sql(sql).to_arrow_table()

    return answer


def start_polars() -> Answer:
    import polars

    def answer(engine: headrace.Engine, folder: str, sql: str) -> Any:
        context = polars.SQLContext(events=engine.polars(folder))
        return context.execute(sql).collect(engine="streaming").to_arrow()

    return answer


ENGINES = {"duckdb": start_duckdb, "datafusion": start_datafusion, "polars": start_polars}


def main() -> None:
    name, folder, sql, memory = sys.argv[1:]
    pa.array([0])  # The first conversion imports pandas, which is no part of any query.
    answer = ENGINES[name]()
    with headrace.Engine(memory=memory, reuse="off") as engine:
        started = time.perf_counter()
        table = answer(engine, folder, sql)
        seconds = time.perf_counter() - started
    print(json.dumps({"seconds": seconds, "rows": table.to_pylist()}, default=json_value))


if __name__ == "__main__":
    main()
