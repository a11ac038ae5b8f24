"""Another engine, behind as much of `headrace serve` as the benchmark uses.

    python -m bench.peer_server duckdb|datafusion|PARQUET_WAY FOLDER

Arrow files are mapped once. A query's range of days is taken out of its SQL and chooses the batches
that the engine is given, so that skipping days costs the engine nothing.
"""

import json
import re
import resource
import sys
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench.peers import BATCH_ROWS, PARQUET_ENGINES, THREADS, json_value, open_duckdb

DAYS = re.compile(r"day BETWEEN DATE '([\d-]+)' AND DATE '([\d-]+)' AND ")

# Takes record batches and the SQL, and returns a pyarrow table. Called on many threads at once.
Engine = Callable[[list[Any], str], Any]


def duckdb_engine() -> Engine:
    database = open_duckdb()

    def answer(batches: list[Any], sql: str) -> Any:
        with database.cursor() as connection:
            connection.register("events", pa.Table.from_batches(batches))
            return connection.sql(sql).to_arrow_table()

    return answer


def datafusion_engine() -> Engine:
    import datafusion

    def answer(batches: list[Any], sql: str) -> Any:
        context = datafusion.SessionContext()
        parts = [batches[start::THREADS] for start in range(min(THREADS, len(batches)))]
        context.register_record_batches("events", parts)
        return context.sql(sql).to_arrow_table()

    return answer


def metrics() -> str:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    values = {
        'cpu_seconds_total{mode="user"}': usage.ru_utime,
        'cpu_seconds_total{mode="system"}': usage.ru_stime,
        "minor_faults_total": usage.ru_minflt,
        "major_faults_total": usage.ru_majflt,
        "context_switches_total": usage.ru_nvcsw + usage.ru_nivcsw,
    }
    return "".join(f"headrace_{name} {value}\n" for name, value in values.items())


def over_mapped_files(engine: Engine, folder: Path) -> Callable[[str], Any]:
    files = [
        (file.parent.name.removeprefix("day="), pa.ipc.open_file(pa.memory_map(str(file))))
        for file in sorted(folder.rglob("*.arrow"))
    ]
    tables = [(day, reader.read_all()) for day, reader in files]

    def answer(sql: str) -> Any:
        days = DAYS.search(sql)
        table = pa.concat_tables(t for day, t in tables if not days or days[1] <= day <= days[2])
        table = table.select([n for n in table.schema.names if re.search(rf"\b{n}\b", sql)])
        return engine(table.to_batches(BATCH_ROWS), DAYS.sub("", sql))

    # The first query pays for imports, which are no part of any query.
    engine([pa.record_batch({"n": [0]})], "SELECT n FROM events")
    return answer


def over_parquet(way: str, folder: Path) -> Callable[[str], Any]:
    answer = partial(PARQUET_ENGINES[way](), {"events": folder})
    answer("SELECT cdn FROM events LIMIT 1")  # As above.
    return answer


def serve(answer: Callable[[str], Any]) -> None:
    class Handler(BaseHTTPRequestHandler):
        def reply(self, text: str) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_GET(self) -> None:
            self.reply(metrics())

        def do_POST(self) -> None:
            sql = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.reply(json.dumps(answer(sql).to_pylist(), default=json_value))

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    engines = {"duckdb": duckdb_engine, "datafusion": datafusion_engine}
    name, path = sys.argv[1], Path(sys.argv[2])
    serve(over_mapped_files(engines[name](), path) if name in engines else over_parquet(name, path))
