"""Writes the fuzzers' first inputs: python -m fuzz.make_seeds FOLDER fills FOLDER/TARGET/."""

import contextlib
import gzip
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fuzz.postgres_seeds import postgres_seeds

WORDS = ["", "short", None, "longer than twelve bytes"]
NUMBERS = [0, 1, None, 100]
LISTS = [[1, None], [], None, [2, 3]]


def columns() -> Iterator[Any]:
    """Four rows of each layout."""
    yield pa.nulls(4)
    yield pa.array([True, False, None, True])
    for kind in (pa.int8(), pa.uint32(), pa.float64(), pa.date32(), pa.time64("ns")):
        yield pa.array(NUMBERS, kind)
    yield pa.array(NUMBERS, pa.timestamp("us", "UTC"))
    yield pa.array([(1, 2, 3), None] * 2, pa.month_day_nano_interval())
    for kind in (pa.decimal32(5, 2), pa.decimal128(20, 2), pa.decimal256(50, 2)):
        yield pa.array([Decimal("1.25"), None] * 2, kind)
    for kind in (pa.string(), pa.large_binary(), pa.string_view()):
        yield pa.array(WORDS, kind)
    yield pa.array([b"0123456789abcdef", None] * 2, pa.uuid())
    for make in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view):
        yield pa.array(LISTS, make(pa.int16()))
    yield pa.array([[1, 2], None] * 2, pa.list_(pa.int8(), 2))
    yield pa.array([[("key", 1)], None] * 2, pa.map_(pa.string(), pa.int32()))

    words, numbers = pa.array(WORDS), pa.array(NUMBERS)
    encoded = words.dictionary_encode()
    yield encoded
    yield pa.StructArray.from_arrays([encoded, pa.array(LISTS)], ["word", "list"])
    lists_of_codes = pa.ListArray.from_arrays([0, 1, 4], encoded)
    yield pa.DictionaryArray.from_arrays(pa.array([1, 0, None, 1], pa.uint8()), lists_of_codes)
    members = pa.array([0, 1, 1, 0], pa.int8())
    yield pa.UnionArray.from_sparse(members, [words, numbers])
    yield pa.UnionArray.from_dense(members, pa.array([0, 0, 1, 1], pa.int32()), [words, numbers])
    yield pa.RunEndEncodedArray.from_arrays([1, 4], ["once", "thrice"])


def serialize(batches: list[Any], *, stream: bool, **options: object) -> bytes:
    sink = pa.BufferOutputStream()
    open_writer = pa.ipc.new_stream if stream else pa.ipc.new_file
    with open_writer(sink, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return bytes(sink.getvalue())


def ipc_seeds() -> Iterator[bytes]:
    for column in columns():
        batch = pa.record_batch([column], ["c"])
        yield serialize([batch], stream=False)
        yield serialize([batch, batch], stream=True, compression="lz4")
        yield serialize([batch], stream=True, compression="zstd")
    growing = [pa.record_batch([pa.array(WORDS[:n]).dictionary_encode()], ["c"]) for n in (2, 4)]
    yield serialize(growing, stream=False, emit_dictionary_deltas=True)
    yield serialize(growing, stream=True, emit_dictionary_deltas=True)
    yield serialize(growing[::-1], stream=True) * 2
    version_4 = pa.ipc.MetadataVersion.V4
    yield serialize(growing, stream=True, use_legacy_format=True, metadata_version=version_4)
    yield (Path(__file__).parent.parent / "tests/fixtures/statistics_v1.arrow").read_bytes()


def parquet_seeds() -> Iterator[bytes]:
    def write(column: Any, name: str = "c", page_rows: int = 2, **options: Any) -> bytes:
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table([column], [name]), sink, max_rows_per_page=page_rows, **options)
        return bytes(sink.getvalue())

    plain: dict[str, Any] = {"compression": "none", "store_schema": False, "use_dictionary": False}
    for column in columns():
        with contextlib.suppress(pa.ArrowNotImplementedError):  # Parquet lacks some layouts.
            yield write(column, compression="none", write_page_index=True)
            yield write(column, data_page_version="2.0", **plain)
    for codec in ("snappy", "gzip", "brotli", "zstd", "lz4"):
        yield write(pa.array(WORDS), compression=codec, store_schema=False)
    for encoding in ("DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"):
        yield write(pa.array(NUMBERS), column_encoding=encoding, **plain)
    for encoding in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"):
        yield write(pa.array(WORDS), column_encoding=encoding, **plain)
    yield write(pa.array([[{"a": LISTS, "b": "x"}, None], None, [], []]), **plain)
    # Snappy, UTF-8 and codes each have a faster way for long input.
    long = pa.array([f"{i * i}é€😀" * (i % 5) if i % 11 else None for i in range(200)])
    yield write(long, page_rows=200, **{**plain, "compression": "snappy"})
    yield write(pa.array([i // 20 * (i % 3) for i in range(1200)]), page_rows=1200)
    for kind in (pa.int32(), pa.string(), pa.float64(), pa.decimal128(20, 0)):
        wanted = pa.array([0, 1, None, 100, 9, 5, 8, 8], pa.int8()).cast(kind)
        yield write(wanted, "wanted", compression="none", write_page_index=True)
        yield write(wanted, "wanted", bloom_filter_options={"wanted": {"ndv": 20}}, **plain)


def sql_seeds() -> list[bytes]:
    return Path(__file__).with_name("fuzz_sql.seeds").read_bytes().splitlines()


def text_seeds() -> Iterator[bytes]:
    """The first byte picks options. Rows are repeated, so that they fill several tiny blocks."""
    for seed in Path(__file__).with_name("fuzz_text.seeds").read_text("utf-8").split("\n===\n"):
        text = seed + f"\n{seed.splitlines()[-1]}" * 4
        yield from (bytes([options]) + text.encode() for options in (0, 0x80, 0x5F, 0xE0))
        yield b"\0" + gzip.compress(text.encode("utf-16"), mtime=0)
        yield b"\0" + pa.compress(text.encode("cp1252", "replace"), "zstd", asbytes=True)


def main() -> None:
    files = [*ipc_seeds(), *parquet_seeds()]
    targets = {"fuzz_ipc": files, "fuzz_sql": sql_seeds(), "fuzz_text": text_seeds()}
    for target, seeds in {**targets, "fuzz_postgres": postgres_seeds()}.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds):
            (folder / f"seed-{index}").write_bytes(seed)


if __name__ == "__main__":
    main()
