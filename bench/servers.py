"""Servers on loopback, and clients that load them."""

import json
import math
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from bench.data import DataSet
from bench.host import EXPENDABLE, counter, python_module
from bench.readers import NO_REUSE, ReaderError, Rows

QUERY_LIMIT_S = 120
MEMORY_MIN_BYTES = 64 << 20
USAGE = {
    "user_s": 'headrace_cpu_seconds_total{mode="user"}',
    "system_s": 'headrace_cpu_seconds_total{mode="system"}',
    "minor_faults": "headrace_minor_faults_total",
    "major_faults": "headrace_major_faults_total",
    "context_switches": "headrace_context_switches_total",
}


@dataclass(frozen=True)
class Reply:
    sql: str
    seconds: float
    rows: Rows


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    postgres_port: int | None = None

    @property
    def postgres_uri(self) -> str:
        return f"postgresql://bench@127.0.0.1:{self.postgres_port}/headrace"

    def request(self, method: str, path: str, body: str | None = None) -> str:
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, QUERY_LIMIT_S)) as connection:
                connection.request(method, path, body)
                response = connection.getresponse()
                text = response.read().decode()
        except (OSError, HTTPException) as error:
            raise ReaderError(f"no whole answer: {error!r}") from error
        if response.status != 200:
            raise ReaderError(f"status {response.status}: {text:.300}")
        return text

    def query(self, sql: str) -> Reply:
        started = time.perf_counter()
        text = self.request("POST", "/query?format=json", sql)
        return Reply(sql, time.perf_counter() - started, json.loads(text))

    def storage_bytes(self) -> int:
        """The kernel's count, so far."""
        return counter(Path(f"/proc/{self.pid}/io"), "read_bytes")

    def usage(self) -> dict[str, float]:
        """The kernel's counts, so far. Only the process can sum those of threads that are gone."""
        lines = dict(line.rsplit(" ", 1) for line in self.request("GET", "/metrics").splitlines())
        counts = {name: float(lines[metric]) for name, metric in USAGE.items()}
        return {**counts, "storage_bytes": self.storage_bytes()}


@contextmanager
def serving(command: Sequence[str]) -> Iterator[Server]:
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            assert process.stdout
            greeting = process.stdout.readline()
            if not greeting.startswith("listening on"):
                log.seek(0)
                raise ReaderError(f"the server did not start: {log.read()[-300:]}")
            second = process.stdout.readline().split()[-1] if "--listen-pg" in command else ""
            yield Server(process.pid, int(greeting.rsplit(":", 1)[1]), urlsplit(second).port)
        finally:
            process.kill()


def headrace_server(
    binary: Path, data: DataSet, memory_bytes: float, *flags: str
) -> AbstractContextManager[Server]:
    memory = f"{max(int(memory_bytes), MEMORY_MIN_BYTES) >> 20}M"
    command = [*EXPENDABLE, str(binary), "serve", "--listen", "127.0.0.1:0", "--memory", memory]
    return serving([*command, NO_REUSE, "-t", f"events={data.path}", *flags])


def peer_server(engine: str, data: DataSet) -> AbstractContextManager[Server]:
    return serving(python_module("peer_server", engine, data.path))


def run_clients(
    servers: Sequence[Server],
    queries: Sequence[str],
    stagger_s: float,
    rounds: int = 1,
    last_start_s: float = math.inf,
    pause_s: float = 0,
) -> list[Reply]:
    """One client for each query, dealt out to the servers. Each asks again once it is answered."""
    deadline = time.monotonic() + last_start_s

    def client(index: int) -> list[Reply]:
        time.sleep(index * stagger_s)
        server = servers[index % len(servers)]
        replies = [server.query(queries[index])]
        while len(replies) < rounds and time.monotonic() < deadline:
            time.sleep(pause_s)
            replies.append(server.query(queries[index]))
        return replies

    with ThreadPoolExecutor(len(queries)) as pool:
        return [reply for replies in pool.map(client, range(len(queries))) for reply in replies]


def percentile(replies: Sequence[Reply], percent: int) -> float:
    """The latency of the nearest rank."""
    seconds = sorted(reply.seconds for reply in replies)
    return seconds[math.ceil(len(seconds) * percent / 100) - 1]
