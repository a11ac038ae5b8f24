"""Whatever reads a data set in a child process: headrace, a peer or fio."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from bench.data import DataSet
from bench.host import available_bytes, python_module
from bench.page_cache import Columns
from bench.peers import lookup_file, parquet_tables

TIMEOUT_S = 600
SPARE_MEMORY_BYTES = 1 << 30
WATCH_S = 0.1
# A query that is asked again must do its work again, as a peer's does.
NO_REUSE = "--reuse=off"
PAGE_CACHED_ATTEMPTS = 5
Rows = list[dict[str, Any]]


class ReaderError(Exception):
    pass


@dataclass
class Sample:
    """One run: its measures by name, and each answer that it gave."""

    measures: dict[str, float]
    answers: list[Rows] = field(default_factory=list)


class Reader(Protocol):
    @property
    def name(self) -> str: ...

    def read(self, data: DataSet, sql: str) -> Sample: ...


@dataclass
class Child:
    stdout: str
    stderr: str
    seconds: float
    usage: resource.struct_rusage


class Watchdog(threading.Thread):
    """Kills a process that outlasts its limit, or is about to use up the host's memory."""

    def __init__(self, pid: int, limit_s: float) -> None:
        super().__init__()
        self.pid = pid
        self.limit_s = limit_s
        self.dismissed = threading.Event()
        self.reason: str | None = None

    def run(self) -> None:
        deadline = time.monotonic() + self.limit_s
        spare_bytes = min(SPARE_MEMORY_BYTES, available_bytes() // 4)
        while not self.reason and not self.dismissed.wait(WATCH_S):
            if time.monotonic() > deadline:
                self.reason = f"stopped after {self.limit_s:.0f} s"
            elif available_bytes() < spare_bytes:
                self.reason = "stopped before it used up the memory"
        if self.reason:
            os.kill(self.pid, signal.SIGKILL)


def run_child(
    command: Sequence[str | Path],
    environment: Mapping[str, str] | None = None,
    limit_s: float = TIMEOUT_S,
) -> Child:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=stdout, stderr=stderr, env={**os.environ, **(environment or {})}
        )
        watchdog = Watchdog(process.pid, limit_s)
        watchdog.start()
        try:  # Not reaped yet, so that the watchdog cannot kill a new owner of its id.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            seconds = time.perf_counter() - started
        finally:
            watchdog.dismissed.set()
            watchdog.join()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        child = Child(stdout.read(), stderr.read(), seconds, usage)
    if process.returncode != 0:
        reason = " ".join(child.stderr.strip().splitlines()[-1:])
        raise ReaderError(watchdog.reason or f"exit status {process.returncode}: {reason:.300}")
    return child


@dataclass(frozen=True)
class Headrace:
    """The first run is a process of one statement, timed from outside: start-up counts."""

    binary: Path
    flags: tuple[str, ...] = ()
    warm: bool = False
    page_cached: Columns | None = None
    open_files_max: int | None = None

    @property
    def name(self) -> str:
        return " ".join(["headrace", *self.flags])

    def query(self, data: DataSet, sql: str) -> Child:
        tables = parquet_tables(data.path, sql) or {"events": data.path}
        command = [str(self.binary), "query", NO_REUSE, *self.flags]
        command += [f"--table={name}={path}" for name, path in tables.items()]
        if "JOIN devices" in sql:
            command += ["-t", f"devices={lookup_file(data.path)}"]
        if self.open_files_max:
            command = ["prlimit", f"--nofile={self.open_files_max}", *command]
        return run_child([*command, "--format", "jsonl", "--stats=json", sql])

    def query_page_cached(self, data: DataSet, sql: str, columns: Columns) -> tuple[Child, int]:
        """Also gives the bytes that the system dropped. Nothing else makes it try again."""
        for _ in range(PAGE_CACHED_ATTEMPTS):
            columns.fill()
            if columns.absent_bytes():  # A fill from disk is slow enough to lose its own start.
                columns.fill()
            absent_before = columns.absent_bytes()
            child = self.query(data, sql)
            dropped_bytes = max(absent_before, columns.absent_bytes())
            if not dropped_bytes:
                break
            print(f"the system dropped {dropped_bytes:,} cached bytes", file=sys.stderr)
        return child, dropped_bytes

    def read(self, data: DataSet, sql: str) -> Sample:
        if self.page_cached:
            child, dropped_bytes = self.query_page_cached(data, sql, self.page_cached)
            measures = {"page_cached_s": child.seconds, "dropped_bytes": dropped_bytes}
        else:
            data.evict()
            child = self.query(data, sql)
            measures = {"cold_s": child.seconds}
        measures |= {
            "peak_rss_bytes": child.usage.ru_maxrss * 1024,
            "storage_bytes": child.usage.ru_inblock * 512,
            "faults": child.usage.ru_minflt + child.usage.ru_majflt,
        }
        if spilled_bytes := json.loads(child.stderr.splitlines()[-1])["spilled_bytes"]:
            measures["spilled_bytes"] = spilled_bytes
        sample = Sample(measures, [[json.loads(line) for line in child.stdout.splitlines()]])
        if self.warm:
            child = self.query(data, f"{sql}; {sql}")
            rows = [json.loads(line) for line in child.stdout.splitlines() if line]
            measures["warm_s"] = json.loads(child.stderr.splitlines()[-1])["wall_s"]
            sample.answers += [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
        return sample


@dataclass(frozen=True)
class Peer:
    name: str  # A key of peers.WAYS, COPYING_WAYS or PARQUET_WAYS.
    spelling: str | None = None  # The query in this engine's dialect, if that differs.

    @property
    def engine(self) -> str:
        return self.name.split()[0]

    def read(self, data: DataSet, sql: str, limit_s: float = TIMEOUT_S, runs: int = 2) -> Sample:
        data.evict()
        command = python_module("peers", self.name, data.path, self.spelling or sql, runs)
        child = run_child(command, limit_s=limit_s)
        result = json.loads(child.stdout.splitlines()[-1])
        measures = dict(zip(("cold_s", "warm_s"), result["seconds"], strict=False))
        measures["peak_rss_bytes"] = child.usage.ru_maxrss * 1024
        return Sample(measures, [result["rows"]])


@dataclass(frozen=True)
class Fio:
    """The disk's ceiling: direct reads of the same files into huge pages, 1 MiB at depth 32."""

    name: str = "fio"

    def read(self, data: DataSet, sql: str) -> Sample:
        data.evict()
        block_bytes = min(1 << 20, data.size_bytes // len(data.files) // 8192 * 4096)
        files = ":".join(str(file).replace(":", r"\:") for file in data.files)
        command = ["fio", "--readonly", "--output-format=json", "--name=ceiling", "--rw=read"]
        command += ["--direct=1", f"--bs={block_bytes}", "--iodepth=32", f"--filename={files}"]
        command += ["--file_service_type=sequential"]
        huge_pages = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        try:
            child = run_child([*command, "--ioengine=io_uring"], huge_pages)
        except ReaderError:
            child = run_child([*command, "--ioengine=libaio"], huge_pages)
        report = json.loads(child.stdout[child.stdout.index("{") :])
        return Sample({"bytes_per_s": report["jobs"][0]["read"]["bw_bytes"]})
