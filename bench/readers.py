"""Whatever reads a data set in a child process: headrace, a peer or fio."""

import json
import os
import resource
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
from bench.page_cache import Columns

TIMEOUT_S = 600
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


def run_child(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> Child:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=stdout, stderr=stderr, env={**os.environ, **(environment or {})}
        )
        watchdog = threading.Timer(TIMEOUT_S, process.kill)
        watchdog.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            watchdog.cancel()
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        child = Child(stdout.read(), stderr.read(), seconds, usage)
    if process.returncode != 0:
        reason = " ".join(child.stderr.strip().splitlines()[-1:])
        raise ReaderError(f"exit status {process.returncode}: {reason:.300}")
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
        command = [str(self.binary), "query", "-t", f"events={data.path}", *self.flags]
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
        sample = Sample(measures, [[json.loads(line) for line in child.stdout.splitlines()]])
        if self.warm:
            child = self.query(data, f"{sql}; {sql}")
            rows = [json.loads(line) for line in child.stdout.splitlines() if line]
            measures["warm_s"] = json.loads(child.stderr.splitlines()[-1])["wall_s"]
            sample.answers += [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
        return sample


@dataclass(frozen=True)
class Peer:
    name: str  # A key of peers.WAYS.

    @property
    def engine(self) -> str:
        return self.name.split()[0]

    def read(self, data: DataSet, sql: str) -> Sample:
        data.evict()
        child = run_child([sys.executable, "-m", "bench.peers", self.name, data.path, sql])
        result = json.loads(child.stdout.splitlines()[-1])
        cold_s, warm_s = result["seconds"]
        rss_bytes = child.usage.ru_maxrss * 1024
        measures = {"cold_s": cold_s, "warm_s": warm_s, "peak_rss_bytes": rss_bytes}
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
