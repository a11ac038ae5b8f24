"""The suites. Each has SHAPES, the data sets that it uses, and run(session)."""

from collections.abc import Sequence
from typing import Protocol

from bench.data import Shape
from bench.session import Session
from bench.suites import (
    analyses,
    big_batch,
    concurrent,
    converted,
    cores,
    disk_cache,
    doors,
    growth,
    ingest,
    living,
    losing_design,
    lz4,
    many_files,
    own_storage,
    packed,
    packed_cost,
    parquet,
    patterns,
    postgres,
    published_size,
    pushdown,
    queries,
    reuse,
    scaling,
    scan,
    sharing,
    small_batches,
    spill,
    start_up,
    strings,
    tpch,
    variants,
)


class Suite(Protocol):
    @property
    def SHAPES(self) -> Sequence[Shape]: ...  # noqa: N802 (a module's constant)

    def run(self, session: Session) -> None: ...


# Those that share a data set are neighbours, so that it is generated once.
SUITES: dict[str, Suite] = {
    "scan": scan,
    "queries": queries,
    "analyses": analyses,
    "converted": converted,
    "disk-cache": disk_cache,
    "pushdown": pushdown,
    "sharing": sharing,
    "losing-design": losing_design,
    "patterns": patterns,
    "spill": spill,
    "small-batches": small_batches,
    "lz4": lz4,
    "scaling": scaling,
    "cores": cores,
    "big-batch": big_batch,
    "many-files": many_files,
    "strings": strings,
    "variants": variants,
    "tpch": tpch,
    "web-log": own_storage.WEB_LOG,
    "tpch-all": own_storage.TPCH,
    "stars": own_storage.STARS,
    "product-log": own_storage.PRODUCT_LOG,
    "parquet": parquet,
    "growth": growth,
    "ingest": ingest,
    "living": living,
    "start-up": start_up,
    "postgres": postgres,
    "doors": doors,
    "packed-cost": packed_cost,
    "packed": packed,
    "concurrent": concurrent,
    "reuse": reuse,
    "published-size": published_size,
}
