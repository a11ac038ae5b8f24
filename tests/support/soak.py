"""Keeps a server busy with well and badly behaved clients, and checks every answer.

    python tests/support/soak.py --seconds 300 --clients 64

It starts its own server on loopback, over a table somewhat larger than the budget. Every third
client speaks PostgreSQL's protocol, and the rest HTTP. It fails on a wrong answer, an error that
does not fit its request, resident memory past the budget plus 15%, or descriptors that pile up.
HEADRACE_BIN names the program.
"""

import argparse
import http.client
import itertools
import os
import random
import select
import socket
import struct
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa

from harness import TIMEOUT_S, read_streams, write_table
from postgres_clients import Wire, connect, query, startup
from serving import SILENT, Answer, eventually, read_answer, serve, write_endless

FILE_COUNT = 8
KEY_COUNT = 1000
WORD_COUNT = 7
ROW_BYTES = 28
CHANGING_FILE_COUNT = 4
CHANGING_ROWS = 20_000
RSS_ALLOWANCE = 1.15
# Either may meet any query when the server is crowded.
CROWDING = {"busy", "no_memory"}
# The server's code for each class of SQLSTATE, and for those that differ from their class.
CODES = {
    "0A": "unsupported",
    "22": "invalid_value",
    "42": "invalid_sql",
    "53": "busy",
    "53200": "no_memory",
    "57": "cancelled",
    "58": "io",
    "XX001": "corrupt",
}
BAD_SQL = [
    "SELEC 1",
    "SELECT nothing FROM facts",
    "SELECT * FROM nowhere",
    "SELECT * FROM 'facts/'",
    "SELECT sum(word) FROM facts",
    "SELECT 'unended",
    "SELECT " + "(" * 3000,
    "SELECT CAST(id AS smallint) FROM facts WHERE id > 40000",
]


def evict(path):
    """Drops a file from the page cache, so that the server reads it from the disk."""
    with path.open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Facts:
    """A table that never changes, and queries over it whose answers are known from numpy."""

    def __init__(self, folder, row_count, seed):
        generator = np.random.default_rng(seed)
        self.keys = generator.integers(0, KEY_COUNT, row_count, dtype=np.int32)
        self.values = generator.integers(0, 1_000_000, row_count)
        self.counts = np.bincount(self.keys, minlength=KEY_COUNT)
        self.sums = np.bincount(self.keys, self.values, KEY_COUNT).astype(np.int64)
        self.largest = np.lexsort((np.arange(row_count), -self.values))[:100]
        words = pa.array([f"w{number:03}" for number in range(WORD_COUNT)])
        for number, ids in enumerate(np.array_split(np.arange(row_count), FILE_COUNT)):
            keys = self.keys[ids]
            word = words.take(keys % WORD_COUNT)
            columns = {"id": ids, "k": keys, "v": self.values[ids], "word": word}
            batch_rows = [None, 50_000][number % 2]
            evict(write_table(folder / f"{number}.arrow", columns, batch_rows=batch_rows))

    def total(self, rng):
        bound = rng.randrange(100, KEY_COUNT)
        sql = f"SELECT count(*) AS n, sum(v) AS s FROM facts WHERE k < {bound}"
        return sql, {"n": [self.counts[:bound].sum()], "s": [self.sums[:bound].sum()]}

    def by_key(self, rng):
        low = rng.randrange(KEY_COUNT)
        sql = f"SELECT k, sum(v) AS s FROM facts WHERE k >= {low} GROUP BY k ORDER BY k"
        return sql, {"k": range(low, KEY_COUNT), "s": self.sums[low:]}

    def by_word(self, rng):
        word = rng.randrange(WORD_COUNT)
        sql = f"SELECT count(DISTINCT k) AS n, sum(v) AS s FROM facts WHERE word = 'w{word:03}'"
        keys = slice(word, None, WORD_COUNT)
        return sql, {"n": [np.count_nonzero(self.counts[keys])], "s": [self.sums[keys].sum()]}

    def top(self, rng):
        limit = rng.randint(1, len(self.largest))
        sql = f"SELECT id FROM facts ORDER BY v DESC, id LIMIT {limit}"
        return sql, {"id": self.largest[:limit]}

    def stretch(self, rng):
        low = rng.randrange(len(self.keys))
        high = min(low + rng.choice([1, 1000, 50_000]), len(self.keys))
        order = rng.choice(["", "ORDER BY id"])
        sql = f"SELECT id, v FROM facts WHERE id >= {low} AND id < {high} {order}"
        return sql, {"id": range(low, high), "v": self.values[low:high]}

    def pick(self, rng):
        """SQL, and the columns of its answer."""
        kind = rng.choice([self.total, self.by_key, self.by_word, self.top, self.stretch])
        sql, columns = kind(rng)
        return sql, {name: np.asarray(column).tolist() for name, column in columns.items()}


class Changing:
    """A table whose files get new versions. Each row shows which version it belongs to."""

    def __init__(self, folder, *, in_place):
        self.folder, self.in_place = folder, in_place
        self.versions = [0] * CHANGING_FILE_COUNT
        for part in range(CHANGING_FILE_COUNT):
            self.replace(part)

    def replace(self, part):
        version = self.versions[part] + 1
        ones = np.ones(CHANGING_ROWS, np.int64)
        columns = {"part": ones * part, "version": ones * version, "v": ones.cumsum() * version}
        path = self.folder / f"{part}.arrow"
        written = path if self.in_place else self.folder / ".next"
        write_table(written, columns, batch_rows=5000).rename(path)
        self.versions[part] = version

    def sql(self):
        return (
            "SELECT part, min(version) AS low, max(version) AS high, count(*) AS n, sum(v) AS s"
            f" FROM {self.folder.name} GROUP BY part ORDER BY part"
        )

    def check(self, columns, versions_before):
        """Each file is seen in one whole version, and none that was replaced before the query."""
        seen = columns["low"]
        assert columns == {
            "part": list(range(CHANGING_FILE_COUNT)),
            "low": seen,
            "high": seen,
            "n": [CHANGING_ROWS] * CHANGING_FILE_COUNT,
            "s": [version * CHANGING_ROWS * (CHANGING_ROWS + 1) // 2 for version in seen],
        }, f"a torn answer from {self.folder.name}: {columns}"
        assert all(np.greater_equal(seen, versions_before)), f"stale: {seen} {versions_before}"


def parse_columns(answer):
    if answer.headers.get_content_type() == "application/json":
        rows = answer.json()
        return {name: [row[name] for row in rows] for name in rows[0]}
    [table] = read_streams(answer.body)
    return table.to_pydict()


class Client:
    """Acts at random over one kept connection. Each action returns how it ended."""

    def __init__(self, server, facts, changing, name):
        self.server, self.facts, self.changing, self.name = server, facts, changing, name
        self.rng = random.Random(name)
        self.connection = self.connect()
        self.sent_count = 0
        self.latencies_s = []

    def connect(self):
        return self.server.connect()

    def send(self, sql):
        """Returns a mark by which the query can be found."""
        self.sent_count += 1
        mark = f"/* {self.name}.{self.sent_count} */"
        route = "/query?format=" + self.rng.choice(["json", "arrow"])
        self.connection.request("POST", route, f"{mark} {sql}".encode())
        return mark

    def receive(self, excuses):
        """The columns of the answer, or the code of an error that is among the excuses."""
        response = self.connection.getresponse()
        try:
            answer = Answer(response.status, response.headers, response.read())
        except http.client.IncompleteRead:
            self.connection.close()
            record = self.server.logged(int(response.headers["Headrace-Query-Id"]))
            code, message = record["state"], record
        else:
            if answer.status == 200:
                return parse_columns(answer)
            code, message = answer.refusal()[1], answer.body
        assert code in excuses | CROWDING, message
        return code

    def judge(self, sql, expected, excuses):
        found = self.receive(excuses)
        if isinstance(found, str):
            return found
        assert found == expected, f"a wrong answer to {sql}: {found!s:.300}"
        return "right"

    def good(self):
        sql, expected = self.facts.pick(self.rng)
        started = time.monotonic()
        self.send(sql)
        ending = self.judge(sql, expected, set())
        if ending == "right":
            self.latencies_s.append(time.monotonic() - started)
        return ending

    def changing_files(self):
        table = self.rng.choice(self.changing)
        versions = list(table.versions)
        self.send(table.sql())
        found = self.receive({"io", "corrupt"} if table.in_place else {"io"})
        if isinstance(found, str):
            return found
        table.check(found, versions)
        return "right"

    def bad_sql(self):
        sql = self.rng.choice(BAD_SQL)
        self.send(sql)
        return self.judge(sql, None, {"invalid_sql", "invalid_value", "unsupported"})

    def linger(self, sock):
        """Waits a while, and picks whether closing the socket will reset it."""
        time.sleep(self.rng.choice([0, 0.01, 0.1, 1]) * self.rng.random())
        resets = struct.pack("ii", self.rng.randrange(2), 0)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, resets)

    def hang_up(self):
        self.send(self.rng.choice([SILENT, "SELECT * FROM facts", self.facts.pick(self.rng)[0]]))
        self.linger(self.connection.sock)
        self.connection.close()
        return "left"

    def cancel(self):
        sql, expected = self.rng.choice([(SILENT, None), self.facts.pick(self.rng)])
        mark = self.send(sql)
        time.sleep(self.rng.random() / 10)

        def is_cancelled_or_answered():
            for record in self.server.get("/queries").json():
                if record["sql"].startswith(mark):
                    return self.server.request("DELETE", f"/queries/{record['id']}").status == 200
            poller = select.poll()
            poller.register(self.connection.sock, select.POLLIN)
            return poller.poll(0)

        eventually(is_cancelled_or_answered)
        return self.judge(sql, expected, {"cancelled"})

    def look_around(self):
        self.connection.request("GET", self.rng.choice(["/metrics", "/tables", "/health"]))
        assert read_answer(self.connection).status == 200
        return "right"

    def run(self, stop):
        """Counts the endings of each kind of action."""
        weights = {
            self.good: 8,
            self.changing_files: 4,
            self.bad_sql: 2,
            self.hang_up: 2,
            self.cancel: 2,
            self.look_around: 1,
        }
        endings = Counter()
        with closing(self.connection):
            try:
                # Every kind at least once, however slow the machine.
                actions = self.rng.sample(list(weights), len(weights))
                while actions or not stop.is_set():
                    [action] = actions[-1:] or self.rng.choices(list(weights), weights.values())
                    del actions[-1:]
                    endings[action.__name__, action()] += 1
            finally:
                stop.set()
        return endings


class PostgresClient(Client):
    """The same actions in PostgreSQL's protocol: in text or binary, prepared or by a cursor."""

    def connect(self):
        return connect(self.server)

    def send(self, sql):
        self.sql = sql

    def fetch(self, by_cursor):
        db, binary = self.connection, self.rng.random() < 0.5
        if not by_cursor:
            cursor = db.execute(self.sql, binary=binary, prepare=self.rng.random() < 0.5)
            return cursor.description, cursor.fetchall()
        with db.transaction(), db.cursor("soak", binary=binary) as cursor:
            cursor.itersize = self.rng.choice([300, 5000])
            return cursor.execute(self.sql).description, list(cursor)

    def receive(self, excuses):
        try:
            description, rows = self.fetch(by_cursor=self.rng.random() < 0.3)
        except psycopg.Error as error:
            code = CODES.get(error.sqlstate) or CODES.get(str(error.sqlstate)[:2])
            if code not in excuses | CROWDING:
                raise
            return code
        return {column.name: [row[i] for row in rows] for i, column in enumerate(description)}

    def hang_up(self):
        with Wire(self.server) as wire:
            wire.exchange(startup())
            sent = query(self.rng.choice([SILENT, "SELECT * FROM facts"]))
            wire.socket.sendall(sent[: self.rng.choice([7, None, None])])
            self.linger(wire.socket)
        return "left"

    def cancel(self):
        """A cancel that comes before its query is lost, so it is repeated."""
        sql, expected = self.rng.choice([(SILENT, None), self.facts.pick(self.rng)])
        self.send(sql)
        with ThreadPoolExecutor(1) as pool:
            ending = pool.submit(self.judge, sql, expected, {"cancelled"})
            while wait([ending], self.rng.random() / 10).not_done:
                self.connection.cancel_safe(timeout=TIMEOUT_S)
        return ending.result()

    def look_around(self):
        assert self.server.get("/metrics").status == 200
        return "right"


def keep_replacing(tables, stop, seed):
    rng = random.Random(seed)
    while not stop.wait(rng.random() / 5):
        rng.choice(tables).replace(rng.randrange(CHANGING_FILE_COUNT))


def descriptors_at_rest(server):
    server.await_states()
    eventually(lambda: server.metrics()["headrace_connections"] == 1)
    return server.descriptor_count()


def drive(server, facts, changing, options):
    """Runs the clients, and prints what they met."""
    names = [f"{options.seed}.{number}" for number in range(options.clients)]
    kinds = itertools.cycle([Client, PostgresClient, Client])
    clients = [next(kinds)(server, facts, changing, name) for name in names]
    stop = threading.Event()
    with ThreadPoolExecutor(options.clients + 1) as pool:
        try:
            replacer = pool.submit(keep_replacing, changing, stop, options.seed)
            runs = [pool.submit(client.run, stop) for client in clients]
            stop.wait(options.seconds)
        finally:
            stop.set()
        endings = sum((run.result() for run in runs), Counter())
        replacer.result()
    for (action, ending), count in sorted(endings.items()):
        print(f"{action:15} {ending:14} {count:7}")
    right_count = endings["good", "right"]
    asked_count = sum(count for (action, _), count in endings.items() if action == "good")
    assert right_count >= asked_count / 2, "most good queries were refused"
    latencies_s = [latency for client in clients for latency in client.latencies_s]
    p50, p95, longest = np.percentile(latencies_s, [50, 95, 100])
    print(f"good queries: p50 {p50:.3f} s, p95 {p95:.3f} s, max {longest:.3f} s")
    print(f"files replaced: {sum(sum(t.versions) - CHANGING_FILE_COUNT for t in changing)}")


def soak(options, folder):
    budget_bytes = options.memory_mib << 20
    row_count = options.rows or budget_bytes * 21 // 20 // ROW_BYTES
    facts = Facts(folder / "facts", row_count, options.seed)
    changing = [
        Changing(folder / "renamed", in_place=False),
        Changing(folder / "rewritten", in_place=True),
    ]
    write_endless(folder / "endless")
    flags = ["--memory", budget_bytes, "--temp-dir", folder, *options.flags]
    tables = {path.name: path for path in folder.iterdir()}
    with serve(*flags, tables=tables, postgres=True) as server:
        assert server.get("/tables").status == 200  # This opens every file.
        descriptors_before = descriptors_at_rest(server)
        drive(server, facts, changing, options)
        descriptors_after = descriptors_at_rest(server)
        peak_bytes, metrics = server.status_bytes("VmHWM"), server.metrics()
    share = peak_bytes / budget_bytes
    print(f"peak RSS: {peak_bytes / 2**20:.1f} MiB, {share:.1%} of {options.memory_mib} MiB")
    print(f"descriptors at rest: {descriptors_before} before, {descriptors_after} after")
    for name in "read_bytes", "cache_hits", "cache_evictions", "spilled_bytes":
        print(f"{name}: {metrics[f'headrace_{name}_total']:.0f}")
    assert options.sanitized or share <= RSS_ALLOWANCE, "too much resident memory"
    # Each changing file's last version but one may still be open.
    assert descriptors_after <= descriptors_before + len(changing) * CHANGING_FILE_COUNT
    for name in "running_queries", "memory_reserved_bytes", "temp_bytes":
        assert metrics["headrace_" + name] == 0, f"{name} is not 0 at rest"


def main(words):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--memory-mib", type=int, default=256, help="the server's budget")
    parser.add_argument("--rows", type=int, help="of the main table; default: over the budget")
    parser.add_argument("--dir", default="/var/tmp", help="where to put the data, on a real disk")
    parser.add_argument("--sanitized", action="store_true", help="do not judge resident memory")
    parser.add_argument("flags", nargs="*", help="for the server, after --")
    options = parser.parse_args(words)
    with tempfile.TemporaryDirectory(prefix="headrace-soak-", dir=options.dir) as folder:
        soak(options, Path(folder))
    print("passed")


if __name__ == "__main__":
    main(sys.argv[1:])
