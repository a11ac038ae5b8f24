"""The doors behind sockets: HTTP beside ClickHouse, and PostgreSQL's protocol beside PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from bench.doors.contender import (
    TABLES,
    Contender,
    Decoder,
    Door,
    Question,
    Setting,
    from_arrow,
    from_arrow_stream,
    from_csv,
    from_json_lines,
)
from bench.own_storage import load_merge_tree
from bench.postgres_server import find_programs, load_table, postgres_server
from bench.readers import NO_REUSE
from bench.servers import QUERY_LIMIT_S, Server, serving


def headrace_server(setting: Setting) -> AbstractContextManager[Server]:
    addresses = ["--listen", "127.0.0.1:0", "--listen-pg", "127.0.0.1:0"]
    return serving([str(setting.binary), "serve", NO_REUSE, *addresses, *setting.table_flags])


@contextmanager
def clickhouse_server(setting: Setting, its_format: str) -> Iterator[int]:
    """Gives its port. ClickHouse computes and formats each answer, and Python only sends it."""
    import chdb

    folder = setting.scratch / "chdb"
    is_empty = not folder.exists()
    connection = chdb.connect(str(folder))
    connection.query("SET session_timezone = 'UTC', use_query_condition_cache = 0")
    connection.query("SET output_format_arrow_compression_method = 'none'")
    connection.query("CREATE DATABASE IF NOT EXISTS own")
    connection.query("USE own")
    for name in TABLES if is_empty else ():
        load_merge_tree(connection, name, setting.folder / name, None)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            sql = self.rfile.read(int(self.headers["Content-Length"])).decode()
            result = connection.query(sql, its_format)
            self.send_response_only(200)
            self.send_header("Content-Length", str(result.size()))
            self.end_headers()
            self.wfile.write(result.get_memview().view())

    with closing(connection), ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def http(
    our_format: str, their_format: str, decode: Decoder, setting: Setting
) -> Iterator[list[Contender]]:
    def ask(connection: HTTPConnection, question: Question) -> bytes:
        connection.request("POST", f"/query?format={our_format}", question.sql.encode())
        return connection.getresponse().read()

    with (
        headrace_server(setting) as server,
        clickhouse_server(setting, their_format) as port,
        closing(HTTPConnection("127.0.0.1", server.port, QUERY_LIMIT_S)) as ours,
        closing(HTTPConnection("127.0.0.1", port, QUERY_LIMIT_S)) as theirs,
    ):
        yield [
            Contender("headrace", partial(ask, ours), decode, (server.pid,)),
            Contender("ClickHouse", partial(ask, theirs), decode),
        ]


def postgres(setting: Setting) -> Iterator[list[Contender]]:
    """Through ADBC, which adds the least time of its own. Without PostgreSQL there is no ratio."""
    from adbc_driver_postgresql import dbapi

    def ask(cursor: Any, question: Question) -> Any:
        cursor.execute(question.sql)
        return cursor.fetch_arrow_table()

    with ExitStack() as stack:

        def connect(uri: str) -> Any:
            db = stack.enter_context(dbapi.connect(uri, autocommit=True))
            return stack.enter_context(db.cursor())

        server = stack.enter_context(headrace_server(setting))
        ours = connect(server.postgres_uri)
        contenders = [Contender("headrace", partial(ask, ours), from_arrow, (server.pid,))]
        if programs := find_programs():
            uri = stack.enter_context(postgres_server(programs))
            for name in TABLES:
                load_table(uri, name, setting.dataset(name).to_table())
            theirs = connect(uri)
            theirs.execute("SELECT pg_backend_pid()")
            [(pid,)] = theirs.fetchall()
            contenders.append(Contender("PostgreSQL", partial(ask, theirs), from_arrow, (pid,)))
        yield contenders


DOORS = {
    "HTTP, JSON Lines": Door(partial(http, "jsonl", "JSONEachRow", from_json_lines)),
    "HTTP, CSV": Door(partial(http, "csv", "CSVWithNames", from_csv), ("export",)),
    "HTTP, Arrow": Door(partial(http, "arrow", "ArrowStream", from_arrow_stream), ("export",)),
    "PostgreSQL": Door(postgres),
}
