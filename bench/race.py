"""Runs readers in turn on one query, and compares their answers."""

import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from bench.data import DataSet
from bench.readers import TIMEOUT_S, Headrace, Peer, Reader, ReaderError, Rows, Sample

HOPELESS_FACTOR = 2
HOPELESS_GRACE_S = 15


def same_value(left: Any, right: Any) -> bool:
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=1e-9)
    if isinstance(left, str) and isinstance(right, str) and left != right:
        try:  # Engines spell timestamps differently. All of them are in UTC.
            first, second = (datetime.fromisoformat(t).replace(tzinfo=None) for t in (left, right))
        except ValueError:
            return False
        return first == second
    return bool(left == right)


def same_name(name: str, expected: str) -> bool:
    """Each engine has its own name for an expression that the query leaves without one."""
    return name == expected or not expected.isidentifier()


def same_rows(left: Rows, right: Rows) -> bool:
    return len(left) == len(right) and all(
        len(a) == len(b)
        and all(map(same_name, a, b))
        and all(map(same_value, a.values(), b.values()))
        for a, b in zip(left, right, strict=True)
    )


@dataclass
class Race:
    title: str
    readers: Sequence[Reader]
    judge: Peer
    peer_limit_s: float
    expected: Rows | None = None
    samples: dict[Reader, list[Sample]] = field(default_factory=dict)
    failures: dict[Reader, str] = field(default_factory=dict)

    def run(self, data: DataSet, sql: str, repeats: int) -> None:
        """Interleaves the repeats, so that a slow spell of the machine falls on every reader."""
        running = list(self.readers)
        for repeat in range(repeats):
            for reader in running:
                print(f"{self.title}, {repeat + 1}/{repeats}: {reader.name}", file=sys.stderr)
                try:
                    if isinstance(reader, Peer):
                        sample = reader.read(data, sql, self.limit_s(reader))
                    else:
                        sample = reader.read(data, sql)
                except ReaderError as error:
                    self.failures[reader] = str(error)
                else:
                    self.samples.setdefault(reader, []).append(sample)
                    if isinstance(reader, Peer) and reader.engine == self.judge.engine:
                        self.expected = self.expected or sample.answers[0]
            best = self.best_ways()
            running = [
                reader
                for reader in reversed(running)
                if reader not in self.failures and (reader in best or not isinstance(reader, Peer))
            ]

    def limit_s(self, peer: Peer) -> float:
        """A way may run on while its answer is needed, or while it might still be the fastest."""
        if peer.engine == self.judge.engine and self.expected is None:
            return TIMEOUT_S
        totals = [self.median(p, "cold_s") + self.median(p, "warm_s") for p in self.peers()]
        hopeless_s = HOPELESS_FACTOR * min(totals, default=math.inf) + HOPELESS_GRACE_S
        return TIMEOUT_S if peer in self.samples else min(hopeless_s, self.peer_limit_s)

    def median(self, reader: Reader, measure: str) -> float:
        """NaN where there is no such measure, so that any figure made from it is a miss."""
        values = [
            s.measures[measure] for s in self.samples.get(reader, []) if measure in s.measures
        ]
        return statistics.median(values) if values else math.nan

    def peers(self) -> list[Peer]:
        return [reader for reader in self.samples if isinstance(reader, Peer)]

    def best_ways(self) -> list[Peer]:
        """For each peer, the way that is fastest cold and the one that is fastest warm."""
        best = set()
        for engine in {peer.engine for peer in self.peers()}:
            ways = [peer for peer in self.peers() if peer.engine == engine]
            for measure in ("cold_s", "warm_s"):
                times = {way: self.median(way, measure) for way in ways}
                best.add(min(times, key=times.__getitem__))
        return [peer for peer in self.peers() if peer in best]

    def speedup(self, reader: Reader, measure: str) -> float:
        """How many times faster `reader` is than the fastest peer."""
        fastest = min((self.median(peer, measure) for peer in self.peers()), default=math.nan)
        return fastest / self.median(reader, measure)

    def agrees(self, reader: Reader) -> bool | None:
        """Whether every answer equals the judge's; None where either of them gave none."""
        answers = [rows for sample in self.samples.get(reader, []) for rows in sample.answers]
        if self.expected is None or not answers:
            return None
        return all(same_rows(rows, self.expected) for rows in answers)

    def is_correct(self) -> bool:
        """Whether every run of headrace ended well, with the judge's answer."""
        ours = [reader for reader in self.readers if isinstance(reader, Headrace)]
        return all(reader not in self.failures and self.agrees(reader) for reader in ours)
