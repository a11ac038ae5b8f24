"""Ingests, posts, compactions and deletions, in a seeded order, are killed, run out of space or are
overtaken at random points. Every query must see a state that the model allows.

HEADRACE_SEEDS=START:STOP runs further seeds.
"""

import http.client
import json
import os
import random
import signal
import subprocess
from collections import Counter
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

import pytest

from harness import BINARY, SANITIZER_ENVIRONMENT, TIMEOUT_S
from ingesting import DAYS, compact, ingest, leftovers_in, numbers_in
from tests.ingest.test_ingest_crashes import INTERRUPT, KILLED, LIGHT, SKIPPED, tmp_path  # noqa: F401

# ruff: noqa: F811

SEEDS = range(*map(int, os.environ.get("HEADRACE_SEEDS", "0:4").split(":")))
STEPS = 40
CALLS_MAX = 45  # About as many as one command makes to change files.


@dataclass(frozen=True)
class State:
    rows: frozenset = frozenset()  # Each is (n, day, key). No two inputs share an n.
    inputs: frozenset = frozenset()


@dataclass(frozen=True)
class Add:
    rows: tuple
    is_posted: bool
    is_unique: bool

    def text(self):
        # Each input has a column of its own, so the table's schema keeps changing.
        extra = f"c{self.rows[0][0] % 7}"
        events = ({"n": n, "ts": day, "key": key, extra: 1} for n, day, key in self.rows)
        return "".join(json.dumps(event) + "\n" for event in events)

    def apply(self, state):
        if self in state.inputs:
            return state
        rows = set(state.rows)
        for row in self.rows:
            if not self.is_unique or all(row[1:] != other[1:] for other in rows):
                rows.add(row)
        return State(frozenset(rows), state.inputs | {self})


@dataclass(frozen=True)
class Delete:
    remainder: int
    bound: int  # So that it has no match in an input that it runs beside.

    def apply(self, state):
        kept = (r for r in state.rows if not (r[0] % 5 == self.remainder and r[0] < self.bound))
        return State(frozenset(kept), state.inputs)


class Compact:
    def apply(self, state):
        return state


@dataclass
class Model:
    """Each possibility is the state that queries see, and that which the next writer will find.

    The two differ if a command died when its commit was claimed, but not yet decided.
    """

    possible: set = field(default_factory=lambda: {(State(), State())})

    def after(self, change, is_acknowledged):
        done = {(change.apply(found),) * 2 for _, found in self.possible}
        if is_acknowledged:
            return Model(done)
        settled = {(found, found) for _, found in self.possible}
        pending = {(found, change.apply(found)) for _, found in self.possible}
        return Model(done | settled | pending | self.possible)

    def seeing(self, numbers):
        left = {pair for pair in self.possible if sorted(r[0] for r in pair[0].rows) == numbers}
        assert left, (numbers, [sorted(r[0] for r in seen.rows) for seen, _ in self.possible])
        return Model(left)


@contextmanager
def interrupted(action, nth, *arguments):
    words = [str(word) for word in (INTERRUPT, action, nth, "full-featured", BINARY, *arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {**os.environ, **SANITIZER_ENVIRONMENT, "HEADRACE_TOKEN": "t" * 32}
    with subprocess.Popen(words, env=environment, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode == SKIPPED:
        pytest.skip("this system refuses seccomp's notifications")


def line_starting(process, start):
    return next((line for line in process.stdout if line.startswith(start)), None)


class Trial:
    def __init__(self, hr, folder, seed):
        self.rng = random.Random(seed)
        self.folder, self.table = folder, folder / "table"
        self.t = hr.on(t=self.table).using(threads=1)
        self.is_unique = seed % 2 == 1
        self.next_n, self.added, self.outcomes = 0, [], Counter()
        first = self.new_input(is_posted=False)
        key = ("--unique", "key") if self.is_unique else ()
        ingest(*self.arguments(first)[1:], "--time", "ts", "--sort", "key", *key)
        self.model = Model().after(first, True)

    def new_input(self, is_posted):
        numbers = range(self.next_n, self.next_n + self.rng.randint(1, 6))
        rows = tuple((n, self.rng.choice(DAYS), self.rng.randrange(40)) for n in numbers)
        self.next_n = numbers.stop
        self.added.append(Add(rows, is_posted, self.is_unique))
        return self.added[-1]

    def choose(self, kinds):
        return {
            "ingest": lambda: self.new_input(is_posted=False),
            "post": lambda: self.new_input(is_posted=True),
            "replay": lambda: self.rng.choice(self.added[-4:]),
            "delete": lambda: Delete(self.rng.randrange(5), self.next_n),
            "compact": Compact,
        }[self.rng.choice(kinds.split())]()

    def arguments(self, change):
        if isinstance(change, Compact):
            return "compact", self.table, *LIGHT
        if isinstance(change, Delete):
            sql = f"DELETE FROM t WHERE n % 5 = {change.remainder} AND n < {change.bound}"
            return *self.t.arguments(), sql
        path = self.folder / f"{change.rows[0][0]}.jsonl"
        path.write_text(change.text())
        return "ingest", path, "-o", self.table, *LIGHT

    def post(self, change, action, nth):
        """The server is killed as soon as it has answered."""
        flags = ("--listen", "127.0.0.1:0", "-t", f"t={self.table}", "--writable", "t", *LIGHT)
        headers = {"Idempotency-Key": str(change.rows[0][0]), "Authorization": "Bearer " + "t" * 32}
        with interrupted(action, nth, "serve", *flags) as process:
            line = line_starting(process, b"listening on")
            if line is None:
                return False
            port = int(line.rpartition(b":")[2])
            with closing(http.client.HTTPConnection("127.0.0.1", port, TIMEOUT_S)) as connection:
                try:
                    connection.request("POST", "/tables/t/rows", change.text(), headers)
                    response = connection.getresponse()
                    said = response.read()
                except (ConnectionError, http.client.IncompleteRead):
                    assert process.wait(TIMEOUT_S) == KILLED
                    return False
        assert response.status == 200 or (action == "full" and b"No space" in said), said
        return response.status == 200

    def attempt(self, change, action="kill", nth=0):
        """Whether it was acknowledged."""
        if isinstance(change, Add) and change.is_posted:
            return self.post(change, action, nth)
        with interrupted(action, nth, *self.arguments(change)) as process:
            said = process.communicate(timeout=TIMEOUT_S)[1]
        failure = KILLED if action == "kill" else 1
        assert process.returncode in (0, failure, SKIPPED), said
        assert process.returncode != 1 or b"No space" in said, said
        return process.returncode == 0

    def check(self):
        self.model = self.model.seeing(sorted(n for (n,) in self.t.rows("SELECT n FROM t")))

    def disturb(self):
        change = self.choose("ingest post replay replay delete compact")
        action = self.rng.choice(["kill", "full"])
        is_acknowledged = self.attempt(change, action, self.rng.randint(0, CALLS_MAX))
        self.outcomes[is_acknowledged] += 1
        self.model = self.model.after(change, is_acknowledged)

    def overtake(self):
        """One command stands still while another runs, and then a query."""
        slow = self.choose("ingest delete compact")
        quick = self.choose("ingest post delete compact")
        if isinstance(slow, Add) and isinstance(quick, Delete):
            quick = Delete(quick.remainder, slow.rows[0][0])
        nth = self.rng.randint(1, CALLS_MAX)
        with interrupted("pause", nth, *self.arguments(slow)) as process:
            line_starting(process, b"paused")
            assert self.attempt(quick)
            seen = sorted(n for (n,) in self.t.rows("SELECT n FROM t"))
            said = process.communicate(b"\n", TIMEOUT_S)[1]
        assert process.returncode == 0, said
        slow_first = self.model.after(slow, True).after(quick, True)
        quick_first = self.model.after(quick, True)
        Model(slow_first.possible | quick_first.possible).seeing(seen)
        self.model = Model(slow_first.possible | quick_first.after(slow, True).possible)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_query_sees_a_committed_state(hr, tmp_path, seed):
    trial = Trial(hr, tmp_path, seed)
    for _ in range(STEPS):
        (trial.overtake if trial.rng.random() < 0.3 else trial.disturb)()
        trial.check()
    compact(trial.table)
    trial.model.after(Compact(), True).seeing(sorted(numbers_in(trial.table)))
    assert not leftovers_in(trial.table)
    assert trial.outcomes.keys() == {True, False}
