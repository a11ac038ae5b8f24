"""Times queries, warm, with each engine on the storage that its users would choose.

    python -m bench.own_storage ENGINE JOB

JOB is a JSON file. Its `folder` has a folder of Arrow files for each table, which headrace reads in
place. A peer first copies them to the folder `storage`, unless an earlier job did. It prints one
line of JSON for each of the job's `queries`.
"""

import datetime as dt
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset

from bench.peers import open_duckdb

QUERY_LIMIT_S = 120
Job = dict[str, Any]
# Runs a query so many times, and gives each run's seconds and the answer as a pyarrow table.
Runner = Callable[[str, int], tuple[list[float], Any]]


def tables(job: Job) -> dict[str, Path]:
    return {path.name: path for path in sorted(Path(job["folder"]).iterdir())}


class StoppedError(Exception):
    """A peer's query reached the job's limit for it."""


@contextmanager
def storage(job: Job) -> Iterator[tuple[Path, bool]]:
    """The peer's folder, and whether it is yet to be loaded. A load cut short is undone."""
    folder = Path(job["storage"])
    marker = folder / "loaded"
    if not marker.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    yield folder, not marker.exists()
    marker.touch()


def timed(answer: Callable[[str], Any]) -> Runner:
    def run(sql: str, runs: int) -> tuple[list[float], Any]:
        seconds = []
        for _ in range(runs):
            started = time.perf_counter()
            table = answer(sql)
            seconds.append(time.perf_counter() - started)
        return seconds, table

    return run


def headrace_runner(job: Job) -> Runner:
    command = [job["binary"], "query", "--reuse=off", "--format=arrow", "--stats=json"]
    command += [f"--timeout={QUERY_LIMIT_S}", *job.get("flags", ())]
    command += [f"--table={name}={path}" for name, path in tables(job).items()]

    def run(sql: str, runs: int) -> tuple[list[float], Any]:
        done = subprocess.run([*command, ";\n".join([sql] * runs)], capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.decode())
        seconds = [json.loads(line)["wall_s"] for line in done.stderr.splitlines()]
        return seconds, pa.ipc.open_stream(done.stdout).read_all()

    return run


def duckdb_runner(job: Job) -> Runner:
    connection = open_duckdb()
    with storage(job) as (folder, is_empty):
        connection.execute(f"RESET disabled_optimizers; ATTACH '{folder}/own.duckdb'; USE own")
        for name, path in tables(job).items() if is_empty else ():
            connection.register("source", pyarrow.dataset.dataset(path, format="ipc"))
            connection.execute(f'CREATE TABLE "{name}" AS FROM source')
        connection.execute("CHECKPOINT")
    return timed(lambda sql: connection.sql(sql).to_arrow_table())


def load_merge_tree(connection: Any, name: str, path: Path, order: str | None) -> None:
    """Only columns that hold nulls are Nullable. Without an `order`, it is by the first column."""
    files = f"'{path}/*.arrow', Arrow"
    inferred = f"DESCRIBE file({files}) SETTINGS schema_inference_make_columns_nullable = 0"
    columns = json.loads(connection.query(inferred, "JSONCompact").bytes())["data"]
    with_nulls = {
        column
        for batch in pyarrow.dataset.dataset(path, format="ipc").to_batches()
        for column in batch.schema.names
        if batch[column].null_count
    }
    structure = ", ".join(
        f"{column} Nullable({type_})" if column in with_nulls else f"{column} {type_}"
        for column, type_, *_ in columns
    )
    connection.query(
        f"CREATE TABLE {name} ENGINE = MergeTree ORDER BY ({order or columns[0][0]}) "
        f"SETTINGS allow_nullable_key = 1 AS SELECT * FROM file({files}, $${structure}$$)"
    )
    connection.query(f"OPTIMIZE TABLE {name} FINAL")


def chdb_runner(job: Job) -> Runner:
    """Each table is a MergeTree, in the job's `orders`. Each query has a limit in `limits_s`."""
    import chdb

    with storage(job) as (folder, is_empty):
        connection = chdb.connect(str(folder / "chdb"))
        connection.query("SET session_timezone = 'UTC', use_query_condition_cache = 0")
        connection.query("SET join_use_nulls = 1")  # As the standard has outer joins.
        connection.query("CREATE DATABASE IF NOT EXISTS own")
        connection.query("USE own")
        for name, path in tables(job).items() if is_empty else ():
            load_merge_tree(connection, name, path, job["orders"].get(name))
    limits_s = {job["queries"][name]: limit for name, limit in job["limits_s"].items()}
    run = timed(lambda sql: pa.ipc.open_file(connection.query(sql, "Arrow").bytes()).read_all())

    def run_within_limit(sql: str, runs: int) -> tuple[list[float], Any]:
        connection.query(f"SET max_execution_time = {limits_s.get(sql, QUERY_LIMIT_S)}")
        try:
            return run(sql, runs)
        except RuntimeError as error:
            if "TIMEOUT_EXCEEDED" in str(error):
                raise StoppedError from error
            raise

    return run_within_limit


def plain(value: Any) -> Any:
    """As JSON, in one form for the types that engines give the same answer in."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
    return value if value is None or isinstance(value, int | float) else str(value)


def main() -> None:
    engine, job_file = sys.argv[1], Path(sys.argv[2])
    job = json.loads(job_file.read_text())
    runners = {"headrace": headrace_runner, "duckdb": duckdb_runner, "chdb": chdb_runner}
    run = runners[engine](job)
    for name, sql in job["queries"].items():
        try:
            seconds, table = run(sql, 1 + job["repeats"])
            rows = plain(list(zip(*(c.to_pylist() for c in table.columns), strict=True)))
            result = {"warm_s": statistics.median(seconds[1:] or seconds), "rows": rows}
        except StoppedError:
            result = {}
        except Exception as error:  # Each engine has its own, and one query must not end the rest.
            result = {"error": " ".join(str(error).split())[:300]}
        print(json.dumps({"name": name, **result}))


if __name__ == "__main__":
    main()
