"""Reads the instrumented program's tallies (probe/probe.h), and draws Amdahl's bound from them."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from bench.readers import run_child

# Frames that only pass a call on. A site is named by the first frame outside them.
CONDUITS = ("base/", "exec/wait_list.h", "exec/barrier.h", "memory/gauge.h", "provider/source.h")


@dataclass
class Tallies:
    """Of one statement, by site."""

    counts: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)
    morsels: int = 0


@cache
def name_site(program: Path, address: str) -> str:
    command = ["addr2line", "--functions", "--inlines", f"--exe={program}", address]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    frames = [
        f"{place.rpartition('src/')[2].partition(':')[0]} {function}"
        for function, place in zip(lines[::2], lines[1::2], strict=True)
    ]
    return next((frame for frame in frames if not frame.startswith(CONDUITS)), frames[-1])


def probe(program: Path, measure: str, arguments: Sequence[str]) -> list[Tallies]:
    """One for each statement. Of the locks that share a site, the busiest gives the seconds."""
    child = run_child([program, *arguments], {"HEADRACE_PROBE": measure})
    statements = [Tallies()]
    for site, *numbers in map(str.split, re.findall(r"^probe (.*)", child.stderr, re.MULTILINE)):
        tallies = statements[-1]
        if site == "morsels":
            tallies.morsels = int(numbers[0])
            statements.append(Tallies())
            continue
        name = name_site(program, site)
        before, seconds = tallies.seconds.get(name, 0.0), int(numbers[1]) / 1e9
        tallies.counts[name] += int(numbers[0])
        tallies.seconds[name] = max(before, seconds) if measure == "locks" else before + seconds
    return statements[:-1]


def extrapolate(small: tuple[int, float], large: tuple[int, float], rows: int) -> float:
    """Along the line through two pairs of rows and seconds. No cost falls as the rows grow."""
    slope = max(0.0, (large[1] - small[1]) / (large[0] - small[0]))
    return large[1] + slope * (rows - large[0])


def amdahl_bound(cpu_s: float, serial_s: float, cores: int) -> float:
    serial_s = min(serial_s, cpu_s)
    return cpu_s / (serial_s + (cpu_s - serial_s) / cores)
