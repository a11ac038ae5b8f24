"""Tables in a bucket, and a look into the disk cache."""

import contextlib
import subprocess
import threading
from dataclasses import dataclass
from os import environ
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from harness import BINARY, SANITIZER_ENVIRONMENT, TIMEOUT_S, Headrace
from object_store import Bucket, Fault, Proxy

DAYS = 6
ROWS = 150_000
TOTALS = "SELECT count(*), sum(n), sum(x) FROM t"


def arrow_bytes(table, *, batch_rows=None, compression=None, stream=False):
    table = table if isinstance(table, pa.Table) else pa.table(table)
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    open_writer = pa.ipc.new_stream if stream else pa.ipc.new_file
    with open_writer(sink, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=batch_rows)
    return sink.getvalue().to_pybytes()


def numbers(first, count=ROWS):
    n = np.arange(first, first + count)
    return pa.table({"n": n, "x": n * 7919 % 1000})


def totals(first, count):
    table = numbers(first, count)
    return [(count, table["n"].to_numpy().sum(), table["x"].to_numpy().sum())]


def day_key(day):
    return f"t/day={day}/part.arrow"


def columns_of(*days):
    """What `Site.fetched` gives once both columns of those days have come."""
    return [day_key(day) for day in days for _ in "nx"]


COLUMN_BYTES = 8 * ROWS
FILE_BYTES = len(arrow_bytes(numbers(0)))
ALL_TOTALS = totals(0, DAYS * ROWS)


def is_data(request):
    """Whether it reads more of an object than its metadata."""
    return request.range is not None and len(request.range) > 64 * 1024


@dataclass
class Site:
    """A bucket behind a proxy, and a disk cache."""

    bucket: Bucket
    proxy: Proxy
    cache: Path

    def on(self, key="t", **variables):
        """The program, with that key as its table `t`."""
        environment = {**self.proxy.environment, **variables}
        flags = {"disk_cache": self.cache}
        return Headrace({"t": self.bucket.url(key)}, flags, {"env": environment})

    def entries(self, ending):
        return sorted(self.cache.glob(f"headrace-cache-1/*{ending}"))

    def used_bytes(self):
        sizes = []
        for path in self.entries(""):
            with contextlib.suppress(FileNotFoundError):
                sizes.append(path.stat().st_size)
        return sum(sizes)

    def fetched(self):
        """The key of each request for data, in order of key."""
        return sorted(request.key for request in self.proxy.requests if is_data(request))

    @contextlib.contextmanager
    def holding(self, when=is_data, times=None):
        """Holds up matching requests until the block ends. Gives an event, set by the first."""
        arrived, released = threading.Event(), threading.Event()
        hold = Fault(before=lambda: (arrived.set(), released.wait(TIMEOUT_S)))
        self.proxy.inject(hold, when=when, times=times)
        try:
            yield arrived
        finally:
            released.set()

    @contextlib.contextmanager
    def starting(self, sql, **flags):
        """A process that runs the query over `t`, and is killed if it outlasts the block."""
        with subprocess.Popen(
            [BINARY, *self.on().arguments(**flags), sql],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**environ, **SANITIZER_ENVIRONMENT, **self.proxy.environment},
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture
def site(bucket, proxy, tmp_path):
    """With an empty bucket."""
    return Site(bucket, proxy, tmp_path / "cache")


@pytest.fixture(scope="module")
def days_bucket(minio, tmp_path_factory):
    made = minio.make_bucket(tmp_path_factory.mktemp("home"))
    for day in range(DAYS):
        made.put(day_key(day), arrow_bytes(numbers(day * ROWS)))
    return made


@pytest.fixture
def days(days_bucket, proxy, tmp_path):
    """With a file for each day under `t`, which tests must leave alone."""
    return Site(days_bucket, proxy, tmp_path / "cache")
