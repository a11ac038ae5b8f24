"""The planner's optional rewrites of one table's queries: they happen, and change no answer."""

import numpy as np
import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, run, write_table

LARGEST = 2**63 - 1


@pytest.fixture
def engines(hr, tmp_path):
    table = pa.table({
        "g": ["a", "a", "b", "b", "c", None],
        "narrow": pa.array([1, -(2**31), 2**31 - 1, None, None, 7], pa.int32()),
        "wide": [LARGEST - 10, LARGEST - 10, 5, None, None, -3],
        "zero": [0.0, -0.0, 0.0, 1.0, None, 1.0],
        "text": ["1", "x", "3", "", None, "6"],
    })  # fmt: skip
    return hr.on(t=write_table(tmp_path / "t.arrow", table)), open_duckdb(t=table)


def aggregate_of(headrace, sql):
    [line] = [text for (text,) in headrace.rows(f"EXPLAIN {sql}") if "Aggregate:" in text]
    return line


def test_sums_of_one_value_share_a_sum(engines):
    headrace, duck = engines
    sums = ", ".join(
        f"sum({term})::bigint".replace("x", "narrow::bigint")
        for term in ("x + 1", "2 + x", "x - 3", "4 - x", "x * -5", "x * 0", "x + 5000000000")
    )
    endings = ("", "GROUP BY g", "WHERE g = 'z'", "GROUP BY CUBE (g, text)", "GROUP BY ROLLUP (g)")
    statements = [f"SELECT {sums} FROM t {ending}" for ending in endings]
    assert_agrees(headrace, duck, statements)
    assert aggregate_of(headrace, statements[0]).count("sum(") == 1


def test_shared_sums_overflow_just_where_they_did(engines):
    headrace, _ = engines
    sums = f"sum(wide - {LARGEST}), sum(wide - {LARGEST - 1}), sum({LARGEST} - wide)"
    fitting = f"SELECT {sums} FROM t WHERE g = 'a'"  # Although sum(wide) does not fit.
    assert headrace.rows(fitting) == [(-20, -18, 20)]
    assert aggregate_of(headrace, fitting).count("sum(") == 1
    for optimizer in ("true", "false"):
        in_a_row = f"SELECT {sums} FROM t WHERE g IS NULL OR g = 'a'"
        in_the_sum = "SELECT sum(wide + 1), sum(wide + 2), sum(wide + 3) FROM t"
        assert "overflow" in headrace.error(in_a_row, optimizer=optimizer)
        assert "int64" in headrace.error(in_the_sum, optimizer=optimizer)


def test_keys_that_others_determine_are_dropped(engines):
    headrace, duck = engines
    sql = "SELECT 1, wide - 1, wide, upper(g), g, count(*) FROM t GROUP BY 1, 2, 3, 4, 5"
    assert aggregate_of(headrace, sql).endswith("by wide, g")
    constants = "SELECT 1, 2, count(*) FROM t WHERE g = 'z' GROUP BY 1, 2"
    sets = "SELECT g, upper(g), max(upper(g)), min(wide) FROM t GROUP BY ROLLUP (g, upper(g))"
    assert_agrees(headrace, duck, [sql, constants, sets, "SELECT DISTINCT g, g || text, g FROM t"])
    # The two zeros are one key, but differ as text.
    assert len(headrace.rows("SELECT zero, zero::text FROM t GROUP BY 1, 2")) == 4


def test_repeated_calls_are_computed_once_but_not_outside_their_branch(engines):
    headrace, duck = engines
    sql = "SELECT upper(g), min(upper(g)), max(length(upper(g))) FROM t GROUP BY 1"
    assert "upper" not in aggregate_of(headrace, sql).partition("; by")[2]
    guarded = "CASE WHEN g = 'b' AND text <> '' THEN text::int END"
    statements = [
        sql,
        f"SELECT {guarded}, {guarded} + 1, try(text::int), try(text::int + 1) FROM t",
    ]
    assert_agrees(headrace, duck, statements)
    filtered = "sum(text::int) FILTER (text = '3'), max(text::int) FILTER (text = '1')"
    assert headrace.rows(f"SELECT {filtered} FROM t") == [(3, 1)]


def test_a_top_n_bounds_its_scan(hr, tmp_path):
    count = 200_000
    random = np.random.default_rng(3)
    is_null = random.random(count) < 1e-4
    table = pa.table({
        "n": np.arange(count),
        "k": pa.array(random.integers(-99, 99, count), pa.int16(), mask=is_null),
        "wide": pa.array(["w" * 100] * count),
    })  # fmt: skip
    path = write_table(tmp_path / "t.arrow", table, batch_rows=2048)
    headrace = hr.on(t=path).using(threads=2, morsel_rows=2048, memory="32M")
    orders = [f"k {way} NULLS {end}" for way in ("ASC", "DESC") for end in ("FIRST", "LAST")]
    statements = [f"SELECT * FROM t ORDER BY {order}, n DESC LIMIT 40" for order in orders]
    assert_agrees(headrace, open_duckdb(t=table), statements)
    [stats] = headrace.stats("SELECT * FROM t ORDER BY n LIMIT 10")
    assert stats["bytes_read"] + stats["page_cache_bytes"] < path.stat().st_size * 0.75


def test_min_and_max_come_from_zone_maps(hr, tmp_path):
    count = 150_000
    random = np.random.default_rng(4)
    table = pa.table({
        "ts": pa.array(random.integers(0, 3 * 86400, count), pa.timestamp("s")),
        "n": pa.array(random.integers(-(2**62), 2**62, count), mask=random.random(count) < 0.5),
        "tiny": pa.array(random.integers(-99, -5, count), pa.int8()),
        "none": pa.nulls(count, pa.int32()),
    })  # fmt: skip
    plain = write_table(tmp_path / "t.arrow", table, batch_rows=50_000)
    assert run("ingest", plain, "--time", "ts", "-o", tmp_path / "ingested").returncode == 0
    extremes = "SELECT min(COLUMNS('^(ts|n|tiny|none)$')), max(n), max(tiny), max(ts) FROM t"
    counted = "SELECT count(*), min(ts), max(n), max(none) FROM t"
    others = ["SELECT min(n), count(n) FROM t", "SELECT max(n) FROM t WHERE tiny = -7"]
    others += ["SELECT max(n), count(*) FILTER (tiny = -7), count(DISTINCT tiny) FROM t"]
    duck = open_duckdb(t=table)
    # The first has them in its footers, and the second learns them as it is read.
    for path, cold_share in ((tmp_path / "ingested", 0), (plain, 1)):
        headrace = hr.on(t=path).using(threads=2)
        assert_agrees(headrace, duck, [extremes, extremes, counted, *others])
        cold, warm = headrace.stats(f"{extremes}; {counted}")
        read_bytes = cold["bytes_read"] + cold["page_cache_bytes"] - cold["metadata_bytes_read"]
        assert (read_bytes > count) == cold_share
        assert warm["cache_hit_bytes"] == 0
        assert headrace.text(f"{extremes}; {counted}").endswith(headrace.text(counted))
    days = hr.on(t=tmp_path / "ingested").text("SELECT min(day), max(day) FROM t")
    assert days.endswith("1970-01-01,1970-01-03\n")
