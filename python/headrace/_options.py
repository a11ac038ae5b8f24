"""The keywords of an engine and of an ingest. scripts/generate_options.py writes this file."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from headrace._arguments import Path


class EngineOptions(TypedDict, total=False):
    """The engine flags of `headrace query`. A size is bytes, or text such as "256M"."""

    io: Literal["auto", "uring", "pread", "mmap"] | None
    memory: int | str | None
    threads: int | None
    io_threads: int | None
    io_in_flight: int | str | None
    temp_dir: Path | None
    spill_dirs: Path | None
    temp_limit: int | str | None
    disk_cache: Path | None
    disk_limit: int | str | None
    reuse: Literal["on", "off", "always"] | None
    timeout: float | None
    query_memory: int | str | None
    max_queries: int | None
    max_queued: int | None
    init: Path | None
    allow_paths: bool | None
    morsel_rows: int | None
    optimizer: bool | None
    pack: Literal["auto", "off", "always"] | None
    simd: str | None


class TableOptions(TypedDict, total=False):
    """What a table remembers, and the size of its files: the flags of `headrace compact`."""

    time: str | None
    sort: str | Sequence[str] | None
    unique: str | Sequence[str] | None
    retain: str | None
    file_size: int | str | None


class IngestOptions(TableOptions, total=False):
    """The flags of `headrace ingest`."""

    run_id: str | None
    again: bool | None
    rejects: Path | None
    format: str | None
    type: str | Sequence[str] | Mapping[str, str] | None
    skip_rows: int | None
    header: bool | None
    delimiter: str | None
    quote: str | None
    escape: str | None
    decimal: str | None
    encoding: str | None
    null: str | Sequence[str] | Mapping[str, str] | None
    date_order: str | None
    time_format: str | None
    epoch_unit: str | None
