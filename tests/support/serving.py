"""Starts `headrace serve` on loopback, and talks to it as clients do."""

import http.client
import json
import os
import re
import select
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from harness import BINARY, SANITIZER_ENVIRONMENT, TIMEOUT_S, link_copies, write_table

# Over `write_endless`, the first never sends a row and the second never stops sending.
SILENT = "SELECT count(*) FROM endless WHERE CAST(n + 0.5 AS text) LIKE '%7%'"
FLOOD = "SELECT n FROM endless"


def write_endless(folder):
    """Two billion rows, as links to one small file: no query over it ends within a test."""
    first = write_table(folder / "0.arrow", {"n": np.arange(10_000_000).astype(np.int8)})
    return link_copies(first, folder, 200)


def eventually(probe):
    """The first true result of `probe`."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := probe()):
        assert time.monotonic() < deadline, "the server never reached the expected state"
        time.sleep(0.01)
    return result


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def refusal(self):
        """The status and the code of an error."""
        assert self.headers["Content-Type"] == "application/json"
        assert self.json()["error"]
        return self.status, self.json()["code"]


def read_answer(connection):
    response = connection.getresponse()
    return Answer(response.status, response.headers, response.read())


@dataclass
class Server:
    process: subprocess.Popen
    host: str
    port: int
    log_path: Path
    pg_port: int | None = None
    tls: ssl.SSLContext | None = None

    def pg_uri(self, user="me"):
        return f"postgresql://{user}@127.0.0.1:{self.pg_port}/headrace"

    def url(self, path):
        return f"http://{self.host}:{self.port}{path}"

    def connect(self):
        if self.tls is not None:
            return http.client.HTTPSConnection(
                self.host, self.port, timeout=TIMEOUT_S, context=self.tls
            )
        return http.client.HTTPConnection(self.host.strip("[]"), self.port, timeout=TIMEOUT_S)

    def socket(self):
        return socket.create_connection((self.host.strip("[]"), self.port), timeout=TIMEOUT_S)

    def request(self, method, path, body=None, **headers):
        with closing(self.connect()) as connection:
            connection.request(method, path, body, headers)
            return read_answer(connection)

    def get(self, path, **headers):
        return self.request("GET", path, **headers)

    def query(self, sql, arguments="", **headers):
        body = sql.encode() if isinstance(sql, str) else sql
        return self.request("POST", "/query" + arguments, body, **headers)

    @contextmanager
    def sending(self, sql, arguments=""):
        """A connection that has sent a query, and hangs up at the end of the block."""
        with closing(self.connect()) as connection:
            connection.request("POST", "/query" + arguments, sql.encode())
            yield connection

    def await_states(self, *states, **headers):
        """Waits until the live queries are in just these states, oldest first; gives their ids."""

        def probe():
            queries = self.get("/queries", **headers).json()
            return [query["state"] for query in queries] == list(states) and [queries]

        return [query["id"] for query in eventually(probe)[0]]

    def metrics(self):
        lines = self.get("/metrics").body.decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def log(self):
        return [json.loads(line) for line in self.log_path.read_bytes().split(b"\n")[:-1]]

    def logged(self, query_id):
        log = self.log_path.read_bytes()
        start = log.index(b'{"id":%d,' % query_id)
        return json.loads(log[start : log.index(b"\n", start)])

    def reload(self):
        """Sends SIGHUP, and gives what the server says to it."""
        start = self.log_path.stat().st_size
        self.process.send_signal(signal.SIGHUP)

        def probe():
            said = self.log_path.read_bytes()[start:].decode()
            return re.search(r"^headrace: (reloaded|did not reload) .*\n", said, re.M) and said

        return eventually(probe)

    def descriptor_count(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def status_bytes(self, name):
        """A size from /proc/PID/status, such as VmHWM."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(name + ":"))


@contextmanager
def serve(*arguments, tables=None, listen="127.0.0.1:0", env=None, exit_status=0, postgres=False):
    """A running server. It must end cleanly, so a sanitizer's report fails the test."""
    named = [word for name, path in (tables or {}).items() for word in ("-t", f"{name}={path}")]
    named += ["--listen-pg", "127.0.0.1:0"] if postgres else []
    command = [str(word) for word in (BINARY, "serve", "--listen", listen, *named, *arguments)]
    inherited = {name: value for name, value in os.environ.items() if name != "HEADRACE_TOKEN"}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            env={**inherited, **SANITIZER_ENVIRONMENT, **(env or {})},
        ) as process,
    ):
        log_path = Path(log.name)
        try:
            assert select.select([process.stdout], [], [], TIMEOUT_S)[0]
            line = process.stdout.readline().decode()
            assert line.startswith("listening on http"), log_path.read_text()
            host, _, port = line.partition("://")[2].rpartition(":")
            server = Server(process, host, int(port), log_path)
            if postgres:
                server.pg_port = urlsplit(process.stdout.readline().decode().split()[-1]).port
            yield server
            process.terminate()
            process.wait(TIMEOUT_S)
        finally:
            was_running = process.poll() is None
            process.kill()
            if not was_running:
                assert process.returncode == exit_status, log_path.read_text()[-6000:]
