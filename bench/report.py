"""A session's results, as JSON, and the Markdown that is made from that."""

import math
import os
import platform
import re
import statistics
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.session import Session

Json = dict[str, Any]

# Each measure's heading, and the unit that it is shown in.
COLUMNS = {
    "queries": ("Queries", 1.0),
    "cold_speedup": ("Cold speed-up", 1.0),
    "warm_speedup": ("Warm speed-up", 1.0),
    "convert_s": ("Conversion, s", 1.0),
    "size_bytes": ("Size, MB", 1e6),
    "p50_ms": ("p50, ms", 1.0),
    "p50_s": ("p50, s", 1.0),
    "p95_s": ("p95, s", 1.0),
    "p99_s": ("p99, s", 1.0),
    "max_s": ("Max, s", 1.0),
    "cold_s": ("Cold, s", 1.0),
    "second_s": ("Second run, s", 1.0),
    "warm_s": ("Warm, s", 1.0),
    "unpacked_s": ("Unpacked, s", 1.0),
    "duckdb_s": ("DuckDB, s", 1.0),
    "chdb_s": ("ClickHouse, s", 1.0),
    "page_cached_s": ("Page-cached, s", 1.0),
    "dropped_bytes": ("Dropped by the system, MB", 1e6),
    "bytes_per_s": ("GB/s", 1e9),
    "rows_per_core_s": ("Million rows per core-second", 1e6),
    "client_cpu_s": ("Client's CPU, s", 1.0),
    "server_cpu_s": ("Server's CPU, s", 1.0),
    "user_s": ("User CPU, s", 1.0),
    "system_s": ("System CPU, s", 1.0),
    "cpu_s": ("CPU, s", 1.0),
    "measured_s": ("CPU as measured, ms", 1e-3),
    "published_s": ("CPU at the published size, ms", 1e-3),
    "shared_writes": ("Shared writes", 1.0),
    "peak_rss_bytes": ("Peak RSS, MB", 1e6),
    "fourth_bytes": ("Read by the fourth run, MB", 1e6),
    "storage_bytes": ("Read, MB", 1e6),
    "faults": ("Faults", 1.0),
    "minor_faults": ("Minor faults", 1.0),
    "major_faults": ("Major faults", 1.0),
    "context_switches": ("Context switches", 1.0),
    "spilled_bytes": ("Spilled, MB", 1e6),
    "left_bytes": ("Memory left, MB", 1e6),
    "given_back_bytes": ("Given back, MB", 1e6),
}
ANSWERS = {True: "agrees", False: "DIFFERS", None: ""}


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (head, ["---"] * len(head), *rows))


def figure_row(figure: Json) -> list[str]:
    sign = "≤" if figure["at_most"] else "≥"
    targets = ["" if figure[t] is None else f"{sign} {number(figure[t])}" for t in ("must", "aim")]
    return [figure["name"], number(figure["value"]), *targets, figure["verdict"]]


def median(runs: Sequence[Json], measure: str) -> float:
    values: list[float] = [run[measure] for run in runs if measure in run]
    return statistics.median(values) if values else math.nan


def section(result: Json, head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    failures = [f"{name} failed: {reason}" for name, reason in result["failures"].items()]
    return "\n\n".join([f"### {result['title']}", table(head, rows), *failures])


def comparison_section(comparison: Json) -> str:
    shown = [m for m in COLUMNS if any(m in row for row in comparison["rows"].values())]
    rows = [
        [name, *(number(row.get(m, math.nan) / COLUMNS[m][1]) for m in shown)]
        for name, row in comparison["rows"].items()
    ]
    return section(comparison, ["Run", *(COLUMNS[measure][0] for measure in shown)], rows)


def race_section(race: Json) -> str:
    shown = [m for m in COLUMNS if any(m in runs[0] for runs in race["runs"].values())]
    rows = [
        [
            reader,
            str(len(runs)),
            *(number(median(runs, measure) / COLUMNS[measure][1]) for measure in shown),
            ANSWERS[race.get("agrees", {}).get(reader)],
        ]
        for reader, runs in race["runs"].items()
    ]
    head = ["Reader", "Runs", *(COLUMNS[measure][0] for measure in shown), "Answer"]
    return section(race, head, rows)


def setting(session: Session) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    packages = dict.fromkeys(["pyarrow", "duckdb", *session.engines])
    return (
        f"Scale {session.scale:g}, on {len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()} with {memory_gib:.0f} GiB and Linux "
        f"{platform.release()}; " + ", ".join(f"{name} {version(name)}" for name in packages) + "."
    )


def as_markdown(results: Json) -> str:
    head = ["Figure", "Value", "Must", "Aim", "Result"]
    figures = table(head, [figure_row(figure) for figure in results["figures"]])
    sections = [*map(race_section, results["races"])]
    sections += map(comparison_section, results["comparisons"])
    return "\n\n".join(["## Figures", results["setting"], figures, "## Measures", *sections])


def merged(parts: Sequence[Json]) -> Json:
    """A later figure or table takes the place of an earlier one of the same name."""
    results: Json = {"setting": " ".join(dict.fromkeys(part["setting"] for part in parts))}
    for kind, key in (("figures", "name"), ("races", "title"), ("comparisons", "title")):
        results[kind] = list({i[key]: i for part in parts for i in part.get(kind, [])}.values())
    return results


def as_json(session: Session) -> Json:
    return {
        "setting": setting(session),
        "figures": [
            {**vars(f), "value": None if math.isnan(f.value) else f.value, "verdict": f.verdict}
            for f in session.figures
        ],
        "comparisons": [vars(comparison) for comparison in session.comparisons],
        "races": [
            {
                "title": race.title,
                "correct": race.is_correct(),
                "agrees": {reader.name: race.agrees(reader) for reader in race.samples},
                "failures": {reader.name: reason for reader, reason in race.failures.items()},
                "runs": {r.name: [s.measures for s in runs] for r, runs in race.samples.items()},
            }
            for race in session.races
        ],
    }
