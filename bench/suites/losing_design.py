"""A naive io_uring reader beside mmap, and its repair step by step. See losing_design.c."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from bench.data import QUARTER_SCALE, DataSet
from bench.host import EXPENDABLE
from bench.page_cache import Columns
from bench.readers import ReaderError, run_child
from bench.session import Figure, Session

SHAPES = [QUARTER_SCALE]
SOURCE = Path(__file__).parents[1] / "losing_design.c"
FIVE_COLUMNS = "bitrate_kbps, buffer_ms, play_ms, bytes, throughput_mbps"
STEPS = {
    "mmap": "mmap",
    "buffered": "Whole columns, with a copy",
    "direct": "With O_DIRECT",
    "no-copy": "Without the copy",
    "chunked": "Chunks into reused huge pages",
}


def measure(
    program: Path, step: str, data: DataSet, columns: Columns
) -> tuple[dict[str, float], str]:
    """Also gives the checksum of what was read."""
    data.evict()
    extents = [str(field) for extent in columns.extents for field in extent]
    child = run_child([*EXPENDABLE, program, step, *extents])
    return {
        "cold_s": child.seconds,
        "bytes_per_s": sum(length for _, _, length in columns.extents) / child.seconds,
        "user_s": child.usage.ru_utime,
        "system_s": child.usage.ru_stime,
        "minor_faults": child.usage.ru_minflt,
        "major_faults": child.usage.ru_majflt,
        "context_switches": child.usage.ru_nvcsw + child.usage.ru_nivcsw,
        "peak_rss_bytes": child.usage.ru_maxrss * 1024,
    }, child.stdout


def run(session: Session) -> None:
    data = session.data(QUARTER_SCALE)
    columns = Columns(data.files, FIVE_COLUMNS)
    result = session.compare(f"Reading {len(columns.extents)} columns", {"steps": ["cold_s"]})
    runs: dict[str, list[dict[str, float]]] = {}
    checksums: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / SOURCE.stem
        compiler = os.environ.get("CC", "cc")
        run_child([compiler, "-std=c17", "-O3", "-D_GNU_SOURCE", SOURCE, "-luring", "-o", program])
        for step, name in list(STEPS.items()) * session.query_repeats:
            print(f"{result.title}: {name}", file=sys.stderr)
            try:
                measures, checksum = measure(program, step, data, columns)
            except ReaderError as error:
                result.fail(name, str(error))
                continue
            checksums.append(checksum)
            if checksum == checksums[0]:
                runs.setdefault(name, []).append(measures)
            else:
                result.fail(name, "its checksum differs from the first step's")
    for name, samples in runs.items():
        result.rows[name] = {m: statistics.median(s[m] for s in samples) for m in samples[0]}
    if mmap := result.rows.get("mmap"):
        for name, row in list(result.rows.items())[1:]:
            session.record(Figure(f"{name}: time over mmap's", row["cold_s"] / mmap["cold_s"]))
