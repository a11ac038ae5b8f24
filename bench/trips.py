"""Writes made-up taxi trips, with a column of each common type: a small table and a large one."""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.web_log import FIRST_DAY, joined, words

SMALL_ROWS = 2_000
BATCH_ROWS = 65_536
CITIES = pa.array(["Oslo", "Lima", "São Paulo", "Cape Town", "Kyoto", "Reykjavík", "Austin"])


def make_trips(count: int) -> pa.Table:
    random = np.random.default_rng(count)
    trip = np.arange(count)
    started = FIRST_DAY * 86_400_000_000 + np.cumsum(random.integers(0, 5_000_000, count))
    km = random.exponential(6, count)
    # One note in ten has a comma and quotes, which text formats must escape.
    remarks = pc.if_else(random.random(count) < 0.1, ', "thank you"', "")
    notes = joined(words(random.integers(0, count, count), 1, 5, " "), remarks)
    return pa.table({
        "trip": trip,
        "started": pa.array(started, pa.timestamp("us")),
        "paid_on": pa.array((started // 86_400_000_000 + trip % 30).astype(np.int32), pa.date32()),
        "city": CITIES.take(random.integers(0, len(CITIES), count)),
        "driver": random.integers(0, 50_000, count, dtype=np.int32),
        "riders": random.integers(1, 6, count, dtype=np.int16),
        "km": km,
        "fare": pa.array(3 + km * 1.7).cast(pa.decimal128(9, 2), safe=False),
        "by_card": random.random(count) < 0.7,
        "note": pc.if_else(random.random(count) < 0.6, notes, None),
    })  # fmt: skip


def write_trips(out: Path, rows: int) -> None:
    for name, count in (("small", min(SMALL_ROWS, rows)), ("large", rows)):
        (out / name).mkdir(parents=True, exist_ok=True)
        trips = make_trips(count)
        with pa.ipc.new_file(out / name / "part-0.arrow", trips.schema) as writer:
            writer.write_table(trips, BATCH_ROWS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    write_trips(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
