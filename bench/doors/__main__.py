"""Times doors, warm, and checks their answers against DuckDB's.

    python -m bench.doors BINARY FOLDER REPEATS [DOOR...]

FOLDER is what bench.trips wrote. It prints one line of JSON for each question through each door,
or through those whose names start with a DOOR.
"""

import json
import resource
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bench.doors import embedded, programs, served
from bench.doors.contender import TABLES, Contender, Question, Setting
from bench.host import cpu_seconds

DOORS = programs.DOORS | served.DOORS | embedded.DOORS
# A quick question is asked until it has had this long, so that its median is steady.
LEAST_S = 0.2


def cpu_so_far(contender: Contender) -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    others = sum(map(cpu_seconds, contender.pids))
    return time.process_time() + children.ru_utime + children.ru_stime + others


def conformed(column: Any, wanted: Any) -> Any:
    """Each door has its own types for the same values, such as floats or text for decimals."""
    if pa.types.is_decimal(wanted) and pa.types.is_floating(column.type):
        return pc.round(column, wanted.scale).cast(wanted)
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if pa.types.is_timestamp(wanted) and pa.types.is_string(column.type):
        column = column.cast(pa.timestamp("ns"))
    return column.cast(wanted)


def is_same(answer: Any, expected: Any) -> bool:
    """In any order of rows. The first column is a key."""
    if answer.column_names != expected.column_names:
        return False
    columns = list(map(conformed, answer.columns, expected.schema.types))
    return bool(pa.table(columns, expected.schema).sort_by(expected.schema[0].name) == expected)


def race(contenders: list[Contender], question: Question, expected: Any, repeats: int) -> Any:
    """The first run warms the caches, and is checked. The others are taken in turns."""
    agrees = {
        each.name: is_same(each.decode(each.ask(question), expected.schema), expected)
        for each in contenders
    }
    runs: list[list[tuple[float, float]]] = [[] for _ in contenders]
    deadline = time.monotonic() + LEAST_S
    while len(runs[0]) < repeats or time.monotonic() < deadline:
        for each, its_runs in zip(contenders, runs, strict=True):
            cpu_before, started = cpu_so_far(each), time.perf_counter()
            answer = each.ask(question)
            its_runs.append((time.perf_counter() - started, cpu_so_far(each) - cpu_before))
            del answer  # Freeing it is no part of the next contender's time.
    return {
        each.name: {
            "p50_ms": 1000 * statistics.median(wall for wall, _ in its_runs),
            "cpu_s": statistics.fmean(cpu for _, cpu in its_runs),
            "agrees": agrees[each.name],
        }
        for each, its_runs in zip(contenders, runs, strict=True)
    }


def time_door(name: str, setting: Setting, repeats: int) -> None:
    door = DOORS[name]
    with contextmanager(door.open)(setting) as contenders, setting.duckdb() as judge:
        for question in (Question(feature, table) for table in TABLES for feature in door.features):
            expected = judge.sql(f"{question.sql} ORDER BY 1").to_arrow_table()
            measures = race(contenders, question, expected, repeats)
            print(json.dumps({"door": name, **vars(question), "measures": measures}), flush=True)


def main() -> None:
    binary, folder, repeats, *wanted = sys.argv[1:]
    with tempfile.TemporaryDirectory(dir=Path(folder).parent) as scratch:
        setting = Setting(Path(binary), Path(folder), Path(scratch))
        for name in (name for name in DOORS if name.startswith(tuple(wanted) or "")):
            try:
                time_door(name, setting, int(repeats))
            except Exception as error:  # Each engine has its own, and must not end the other doors.
                print(json.dumps({"door": name, "error": f"{error!r:.300}"}), flush=True)


if __name__ == "__main__":
    main()
