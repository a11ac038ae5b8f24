"""Writes a made-up web log: page views in order of site and day, with many distinct strings."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

FILE_ROWS = 1 << 20
SITES = 2000
DAYS = 31
FIRST_DAY = int(np.datetime64("2026-07-01").astype(int))
SYLLABLES = ["ka", "lo", "mi", "ner", "os", "pra", "qui", "ret", "sun", "tal", "ve", "yor", "zé"]
WORDS = pa.array([a + b + c for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES])
PHONES = pa.array(["", "iPhone", "iPad", "Pixel", "Galaxy", "Xperia", "Nokia", "Moto"])

Numbers = NDArray[np.int64]


def scrambled(numbers: Numbers, salt: int) -> Numbers:
    """A hash that is not negative, so that an entity's traits follow from its number."""
    mixed = (numbers.astype(np.uint64) + np.uint64(salt << 40)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((mixed ^ mixed >> np.uint64(32)) >> np.uint64(1), np.int64)


def words(numbers: Numbers, salt: int, count: int, separator: str) -> pa.Array:
    picks = [WORDS.take(scrambled(numbers, salt + i) % len(WORDS)) for i in range(count)]
    return pc.binary_join_element_wise(*picks, separator)


def joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def urls(pages: Numbers) -> pa.Array:
    """About 90 bytes each. One host in 500 is a search engine's."""
    hosts = scrambled(pages, 1) % 5000
    return joined(
        pc.if_else(hosts % 3 == 0, "https://www.", "http://"),
        pc.if_else(hosts % 500 == 7, "findit", words(hosts, 2, 1, "")),
        ".example/",
        words(pages, 3, 6, "/"),
        "?page=",
        pa.array(pages).cast(pa.string()),
    )


def titles(pages: Numbers) -> pa.Array:
    topics = pages // 2
    suffixes = pc.if_else(scrambled(topics, 10) % 300 == 0, " - Findit", "")
    return joined(words(topics, 11, 6, " "), suffixes)


def make_rows(first: int, count: int, total: int) -> pa.RecordBatch:
    """Rows `first` and on, of a log of `total` rows."""
    random = np.random.default_rng(first)

    def skewed(bound: float, power: float) -> Numbers:
        return (random.random(count) ** power * max(bound, 1)).astype(np.int64)

    def sometimes(share: float) -> NDArray[np.bool_]:
        return random.random(count) < share

    # Site 0 has 15% of the rows. Within a site, the days follow one another.
    place = ((first + np.arange(count)) / total) ** 4 * SITES
    site = place.astype(np.int64)
    start, end = site**0.25, (site + 1) ** 0.25
    day = FIRST_DAY + ((place**0.25 - start) / (end - start) * DAYS).astype(np.int64)
    user, page, source = skewed(total * 0.22, 2), skewed(total * 0.23, 3), skewed(total * 0.2, 3)
    is_search = sometimes(0.13)
    phone = np.where(scrambled(user, 20) % 10 == 0, 1 + scrambled(user, 21) % 7, 0)
    return pa.record_batch({
        "view_id": scrambled(first + np.arange(count), 22),
        "site": site.astype(np.int32),
        "day": pa.array(day.astype(np.int32), pa.date32()),
        "ts": pa.array((day * 86400 + skewed(86400, 1)) * 1_000_000, pa.timestamp("us")),
        "user_id": scrambled(user, 23),
        "ip": (scrambled(user * 2 // 3, 24) % 2_000_000_000).astype(np.int32),
        "region": ((scrambled(user, 25) % 1000 / 1000) ** 4 * 5000).astype(np.int32),
        "phone": PHONES.take(phone),
        "width": (320 + 16 * (scrambled(user, 26) % 120)).astype(np.int16),
        "campaign": np.where(sometimes(0.006), 1 + skewed(18, 2), 0).astype(np.int16),
        "is_refresh": sometimes(0.07).astype(np.int16),
        "url": urls(page),
        "title": titles(page),
        "referrer": pc.if_else(sometimes(0.8), urls(source), ""),
        "engine": np.where(is_search, 1 + skewed(30, 4), 0).astype(np.int16),
        "phrase": pc.if_else(is_search, words(skewed(total * 0.1, 3), 30, 3, " "), ""),
    })  # fmt: skip


def write_web_log(out: Path, rows: int) -> None:
    out.mkdir(parents=True, exist_ok=True)

    def write_file(first: int) -> None:
        batch = make_rows(first, min(FILE_ROWS, rows - first), rows)
        with pa.ipc.new_file(out / f"part-{first // FILE_ROWS:04}.arrow", batch.schema) as writer:
            writer.write_batch(batch)

    # NumPy and Arrow release the interpreter's lock. Each thread holds about 1 GB.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
        list(threads.map(write_file, range(0, rows, FILE_ROWS)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=int, default=20_000_000)
    write_web_log(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
