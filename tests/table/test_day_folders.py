"""A filter on an ingested table's time column skips its day= folders unopened."""

from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table
from ingesting import ingest

DAY_COUNT = 6
# Each day has its first and last microsecond. The days lie around the start of 1970.
TIMES = [
    datetime(1969, 12, 29) + timedelta(days=day) + offset
    for day in range(DAY_COUNT)
    for offset in (timedelta(0), timedelta(hours=12), timedelta(days=1, microseconds=-1))
] + [None]
EVENTS = pa.table(
    {
        "n": range(len(TIMES)),
        "ts": pa.array(TIMES, pa.timestamp("us")),
        "other": pa.array(TIMES[::-1], pa.timestamp("us")),
        "dated": pa.array([time and time.date() for time in TIMES], pa.date32()),
        "meta": [{"sent": other, "at": ts} for ts, other in zip(TIMES, TIMES[::-1], strict=True)],
    }
)


def make_table(folder, time):
    ingest(write_table(folder / "in.arrow", EVENTS), "-o", folder / "t", "--time", time)
    return folder / "t"


def count_opened(engine, where):
    [stats] = engine.stats(f"SELECT sum(n) FROM t WHERE {where}")
    return stats["files_opened"]


def agree(engine, rows, conditions):
    statements = [f"SELECT n FROM t WHERE {where}" for where in conditions]
    assert_agrees(engine, open_duckdb(t=rows), statements)


@pytest.mark.parametrize("time", ["ts", "dated", "meta.at"])
def test_only_the_days_that_may_match_are_opened(hr, tmp_path, time):
    engine = hr.on(t=make_table(tmp_path, time))
    opened = {
        f"{time} >= DATE '1970-01-02'": 2,
        f"{time} < DATE '1969-12-31' AND n > 0": 2,
        f"{time} <= DATE '1969-12-31'": 3,
        f"{time}::date = '1969-12-30' OR {time} IS NULL": 2,
        f"{time} > DATE '2000-01-01'": 0,
        f"{time} < DATE '1969-12-30' OR n = 9": DAY_COUNT + 1,
        "other < '1969-12-30' AND meta.sent < '1969-12-30'": DAY_COUNT + 1,
    }
    assert {where: count_opened(engine, where) for where in opened} == opened
    agree(engine, EVENTS, opened)


def test_the_name_of_the_time_may_mean_something_else(hr, tmp_path):
    engine = hr.on(t=make_table(tmp_path, "ts"))
    statements = [
        "SELECT n FROM (SELECT n, other AS ts FROM t) WHERE ts < '1969-12-31'",
        "SELECT a.n, b.n FROM t a, t b WHERE a.ts < '1969-12-30' AND b.ts >= '1970-01-03'",
        "SELECT n FROM t WHERE ts > '1970-01-03 23:59:59.999998'",
    ]
    assert_agrees(engine, open_duckdb(t=EVENTS), statements)


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_the_file_of_another_program_is_opened(hr, tmp_path, unit):
    table = make_table(tmp_path, "ts")
    late = pa.array([datetime(2000, 1, 1)], pa.timestamp(unit))
    write_table(table / "day=1970-01-01" / "mine.arrow", {"n": [99], "ts": late})
    assert hr.on(t=table).rows("SELECT n FROM t WHERE ts > '1999-01-01'") == [(99,)]


def test_nothing_is_skipped_once_the_time_column_has_changed(hr, tmp_path):
    table = make_table(tmp_path, "other")
    more = EVENTS.slice(0, 1)
    ingest(write_table(tmp_path / "more.arrow", more), "-o", table, "--time", "ts")
    early = date(1969, 12, 30)
    agree(
        hr.on(t=table), pa.concat_tables([EVENTS, more]), [f"ts < '{early}'", f"other < '{early}'"]
    )
