"""Measures headrace beside fio and other engines, and prints the results as Markdown.

Exits with 1 if headrace fails or gives a wrong answer. A missed target is only reported.
"""

import argparse
import json
import os
import signal
import sys
from pathlib import Path

from bench import report
from bench.data import Store
from bench.peers import PEERS
from bench.session import Session
from bench.suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="what to measure")
    add("--peers", nargs="+", choices=PEERS, default=PEERS, help="duckdb always runs")
    add("--scale", type=float, default=1.0, help="multiplies the size of every data set")
    add("--repeats", type=int, default=3, help="runs behind each median")
    add("--query-repeats", type=int, default=1, help="the same, for the suite `queries`")
    add("--data", type=Path, default=Path("/var/tmp/headrace-bench"), help="on the disk to measure")
    add("--keep", action="store_true", help="leave the data sets for later runs to reuse")
    add("--json", type=Path, default=Path("build/bench.json"), help="gets every run's measures")
    add("--markdown", type=Path, help="gets the report too")
    add("--report", nargs="+", type=Path, metavar="JSON", help="report earlier runs; run nothing")
    add("--binary", type=Path, default=os.environ.get("HEADRACE_BIN", "build/headrace"), help=" ")
    return parser.parse_args()


def publish(results: report.Json, arguments: argparse.Namespace) -> None:
    text = report.as_markdown(results)
    print(text)
    if arguments.markdown:
        arguments.markdown.write_text(text + "\n")


def main() -> int:
    arguments = parse_arguments()
    if arguments.report:
        publish(report.merged([json.loads(p.read_text()) for p in arguments.report]), arguments)
        return 0
    suites = [suite for name, suite in SUITES.items() if name in arguments.suites]
    store = Store(arguments.data.resolve(), arguments.keep)
    scale = store.fit([shape for suite in suites for shape in suite.SHAPES], arguments.scale)
    if scale < arguments.scale:
        print(f"the disk has room for scale {scale:g} only", file=sys.stderr)
    session = Session(
        arguments.binary.resolve(),
        store,
        scale,
        arguments.repeats,
        arguments.query_repeats,
        arguments.peers,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for suite in suites:
            suite.run(session)
    finally:  # An interrupted run still reports what it has measured.
        store.release()
        results = report.as_json(session)
        arguments.json.write_text(json.dumps(results, indent=1))
        publish(results, arguments)
    wrong = [race.title for race in session.races if not race.is_correct()]
    for title in wrong:
        print(f"headrace failed or differs from DuckDB: {title}", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
