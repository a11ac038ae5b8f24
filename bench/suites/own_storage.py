"""Queries that were not tuned for, beside peers that have the data in their own storage."""

import json
import math
import re
import statistics
import sys
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.data import DataSet, ProductLog, Shape, TpcDs, TpcH, WebLog
from bench.host import python_module
from bench.readers import ReaderError, run_child
from bench.session import Figure, Session

# Added to each time, as ClickBench does, so that a query that takes no time decides nothing.
ALLOWANCE_S = 0.01
ENGINE_LIMIT_S = 3600
# Only the fastest peer counts, so ClickHouse is stopped once it is well behind DuckDB.
PATIENCE_S, PATIENCE_TIMES = 1, 3
SMALL_MEMORY = "256M"
# By query: `warm_s` and `rows`; or `error`; or neither, if a peer was stopped.
Results = dict[str, dict[str, Any]]


def measure(
    session: Session, engine: str, data: DataSet, queries: dict[str, str], **settings: Any
) -> Results:
    """`settings` go into the job of bench.own_storage."""
    print(f"{data.path.name}: {engine}", *settings.get("flags", ()), file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=session.store.folder) as scratch:
        home = session.store.folder if session.store.keep else Path(scratch)
        job = {
            "folder": str(data.path),
            "storage": str(home / f"{data.path.name}-in-{engine}"),
            "binary": str(session.binary),
            "queries": queries,
            "repeats": session.query_repeats,
        }
        file = Path(scratch, "job.json")
        file.write_text(json.dumps(job | settings))
        try:
            child = run_child(python_module("own_storage", engine, file), limit_s=ENGINE_LIMIT_S)
        except ReaderError as error:
            return {name: {"error": str(error)} for name in queries}
    return {result["name"]: result for result in map(json.loads, child.stdout.splitlines())}


def is_close(left: Any, right: Any) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(is_close, left, right))
    if {type(left), type(right)} in ({float}, {float, int}):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-12)
    return bool(left == right)


def same_rows_in_any_order(left: Any, right: Any) -> bool:
    def key(row: list[Any]) -> list[str]:
        return [
            f"{v:.6g}" if isinstance(v, float) and v % 1 else str(v).removesuffix(".0") for v in row
        ]

    return is_close(sorted(left, key=key), sorted(right, key=key))


@dataclass(frozen=True)
class Workload:
    title: str
    shape: Shape
    must: float
    aim: float
    file: str  # Of queries: in bench/, or for the product log beside its generator.
    # Of those of ClickHouse's tables that are not by their first column. With None it does not run.
    orders: Mapping[str, str] | None = None
    unchecked: Collection[str] = ()  # Queries whose answers may rightly differ from DuckDB's.

    @property
    def SHAPES(self) -> list[Shape]:  # noqa: N802 (what a module calls its constant)
        return [self.shape]

    def queries(self, session: Session) -> dict[str, str]:
        """Only those of one statement, since each is run several times in a row."""
        is_outside = isinstance(self.shape, ProductLog)
        folder = session.store.product_log if is_outside else Path(__file__).parents[1]
        return dict(
            re.findall(r"^-- (\w\d+)\b.*\n([^;]+);$", (folder / self.file).read_text(), re.M)
        )

    def measure_peers(
        self, session: Session, data: DataSet, queries: dict[str, str]
    ) -> dict[str, Results]:
        peers = {"duckdb": measure(session, "duckdb", data, queries)}
        if self.orders is not None and session.includes("chdb"):
            limits_s = {
                name: PATIENCE_S + PATIENCE_TIMES * run["warm_s"]
                for name, run in peers["duckdb"].items()
                if "warm_s" in run
            }
            peers["chdb"] = measure(
                session, "chdb", data, queries, orders=self.orders, limits_s=limits_s
            )
        return peers

    def run(self, session: Session) -> None:
        if not session.store.can_make(self.shape):
            print(f"skipping {self.title}: its generator is missing", file=sys.stderr)
            return
        data, queries = session.data(self.shape), self.queries(session)
        ours = {
            "headrace": measure(session, "headrace", data, queries),
            f"headrace in {SMALL_MEMORY}": measure(
                session, "headrace", data, queries, flags=[f"--memory={SMALL_MEMORY}"], repeats=0
            ),
        }
        peers = self.measure_peers(session, data, queries)
        table = session.compare(f"Against peers on their own storage: {self.title}")
        for name in queries:
            judge = None if name in self.unchecked else peers["duckdb"][name].get("rows")
            for engine, results in (ours | peers).items():
                run = results[name]
                is_checked = engine in ours and judge is not None
                if "error" in run:
                    table.fail(f"{engine} on {name}", run["error"])
                elif is_checked and not same_rows_in_any_order(run["rows"], judge):
                    table.fail(f"{engine} on {name}", "its answer differs from DuckDB's")
            seconds = ours["headrace"][name].get("warm_s", math.nan)
            theirs = {f"{e}_s": r[name]["warm_s"] for e, r in peers.items() if "warm_s" in r[name]}
            fastest = min(theirs.values(), default=math.nan)
            speedup = (fastest + ALLOWANCE_S) / (seconds + ALLOWANCE_S)
            table.rows[name] = {"warm_speedup": speedup, "warm_s": seconds, **theirs}
        ratios = [row["warm_speedup"] for row in table.rows.values()]
        mean = math.exp(statistics.fmean(map(math.log, ratios)))
        worst = math.nan if math.isnan(mean) else min(ratios)
        session.record(
            Figure(
                f"Geometric mean of {len(ratios)} speed-ups: {self.title}",
                mean,
                self.must,
                self.aim,
            ),
            Figure(f"The worst speed-up: {self.title}", worst, 0.5, 1),
        )


WEB_LOG = Workload(
    "the web log", WebLog(20_000_000, files=1), 1.3, 2, "web_log.sql", {"hits": "site, day"}
)
TPCH = Workload(
    "TPC-H",
    TpcH(3 * TpcH.UNIT_ROWS, files=1),
    1.5,
    2.5,
    "tpch.sql",
    {"lineitem": "l_orderkey, l_linenumber", "partsupp": "ps_partkey, ps_suppkey"},
)
# A table of facts has its date first.
STARS = Workload("the star joins", TpcDs(TpcDs.UNIT_ROWS, files=1), 1.4, 2, "tpcds.sql", {})
# P18 averages intervals, which DuckDB rounds, and P49 is a summary with estimates in it.
PRODUCT_LOG = Workload(
    "the product log",
    ProductLog(2_300_000, files=1),
    2,
    4,
    "questions.sql",
    unchecked=("P18", "P49"),
)
