"""DuckDB, DataFusion and Polars over an engine: what they read, and how their scans behave."""

import datetime as dt
import pickle
import re
import subprocess
import sys
import textwrap

import datafusion
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import headrace
from harness import BINARY, ROOT, open_duckdb, write_table
from values import assert_rows, rows

DAY_ROWS = 200_000
DAYS = [dt.date(2026, 9, day) for day in (1, 2, 3)]
ALL_ROWS = DAY_ROWS * len(DAYS)
MORSEL_ROWS = 16384


def duckdb_over(engine, source):
    connection = open_duckdb()
    connection.execute("SET threads = 2")
    connection.register("t", engine.dataset(source))
    return lambda sql: connection.sql(sql).to_arrow_table()


def datafusion_over(engine, source):
    context = datafusion.SessionContext()
    context.register_dataset("t", engine.dataset(source))
    return lambda sql: context.sql(sql).to_arrow_table()


def polars_over(engine, source):
    context = pl.SQLContext(t=engine.polars(source))
    return lambda sql: context.execute(sql).collect(engine="streaming").to_arrow()


@pytest.fixture(params=[duckdb_over, datafusion_over, polars_over], ids=lambda f: f.__name__[:-5])
def over(request):
    """Takes an engine and a source, and gives a function that runs SQL on it as `t`."""
    return request.param


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    for number, day in enumerate(DAYS):
        n = np.arange(DAY_ROWS) + number * DAY_ROWS
        columns = {
            "n": n,
            "x": n / 2,
            "ts": pa.array(n * 1000, pa.timestamp("ms", "UTC")),
            "name": pa.array(n).cast(pa.string()).cast(pa.string_view()),
            "cdn": pa.DictionaryArray.from_arrays((n % 3).astype("int8"), ["a", "b", "c"]),
        }
        write_table(folder / f"day={day}" / "0.arrow", columns)
    return folder


@pytest.fixture
def engine():
    with headrace.Engine(memory="128M", threads=2, morsel_rows=MORSEL_ROWS) as opened:
        yield opened


def spent(engine, run, sql):
    """The rows of the answer, and what the engine's counters gained."""
    before = engine.statistics
    answer = rows(run(sql))
    after = engine.statistics
    return answer, {name: after[name] - before[name] for name in after if name != "io"}


def run_python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_only_the_needed_columns_and_partitions_are_read(engine, events, over):
    run = over(engine, events)
    sql = "SELECT max(n) FROM t WHERE day = DATE '2026-09-02' AND cdn = 'a'"
    run(sql)
    answer, cost = spent(engine, run, sql)  # From the cache, whose count of bytes is exact.
    assert answer == [(2 * DAY_ROWS - 1,)]
    assert cost["rows_scanned"] == DAY_ROWS
    assert cost["rows_returned"] == DAY_ROWS // 3 + 1
    assert 9 * DAY_ROWS <= cost["cache_hit_bytes"] < 12 * DAY_ROWS


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("n BETWEEN 10 AND 19", 10),
        ("n IN (1, 20, 300, 4000, 5001)", 5),
        ("n < 5 OR n = 7", 6),
        ("x < 2.5", 5),
        ("day IN (DATE '2026-09-01', DATE '2020-01-01') AND n < 3", 3),
    ],
)
def test_min_max_skips_morsels(engine, events, over, condition, count):
    run = over(engine, events)
    run("SELECT sum(n), sum(x) FROM t")
    answer, cost = spent(engine, run, f"SELECT count(n) FROM t WHERE {condition}")
    assert answer == [(count,)]
    assert cost["rows_returned"] == count
    assert cost["bytes_read"] + cost["cache_hit_bytes"] < 3 * 8 * MORSEL_ROWS


def test_parquet_is_filtered_in_the_scan(engine, tmp_path, over):
    n = np.arange(DAY_ROWS)
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"n": n, "x": n / 2}), path, row_group_size=MORSEL_ROWS)
    answer, counts = spent(engine, over(engine, path), "SELECT x FROM t WHERE n = 70001")
    assert answer == [(35000.5,)]
    assert counts["bytes_read"] < path.stat().st_size / 3


def test_times_and_views_are_filtered_in_the_scan(engine, events):
    late = dt.datetime.fromtimestamp(ALL_ROWS - 3, dt.UTC)
    for run in (duckdb_over(engine, events), datafusion_over(engine, events)):
        for condition in (f"ts > '{late.isoformat()}'", "name IN ('7', '8', 'x', 'y')"):
            answer, cost = spent(engine, run, f"SELECT count(n) FROM t WHERE {condition}")
            assert (answer, cost["rows_returned"]) == ([(2,)], 2)
    frame = engine.polars(events)
    for predicate in (pl.col("ts") > late, pl.col("name").is_in(["7", "8"])):
        answer, cost = spent(engine, lambda p: frame.filter(p).collect().to_arrow(), predicate)
        assert len(answer) == cost["rows_returned"] == 2


def test_scans_are_lazy_and_repeatable(engine, events, over):
    run = over(engine, events)
    assert engine.statistics["rows_scanned"] == 0
    for _ in range(2):
        assert rows(run("SELECT count(*) FROM t")) == [(ALL_ROWS,)]
        assert rows(run("SELECT count(*) FROM t WHERE x < 0")) == [(0,)]
        assert rows(run("SELECT n FROM t LIMIT 2")) == [(0,), (1,)]


def test_a_consumer_may_keep_far_more_than_the_budget(events, over):
    with headrace.Engine(memory="8M", threads=2) as engine:
        table = over(engine, events)("SELECT * FROM t ORDER BY n DESC")
    assert table.nbytes > 16 << 20
    expected = pa.array(np.arange(ALL_ROWS)[::-1])
    assert table["n"].combine_chunks() == expected
    assert table["name"].cast(pa.int64()).combine_chunks() == expected


def test_a_query_may_have_more_scans_than_the_engine_has_places(events, over):
    with headrace.Engine(memory="32M", threads=2, max_queries=1) as engine:
        run = over(engine, events)
        joined = "SELECT count(*) FROM t AS a JOIN t AS b ON a.n = b.n JOIN t AS c ON b.n = c.n"
        assert rows(run(joined)) == [(ALL_ROWS,)]
        parts = " UNION ALL ".join(f"SELECT n FROM t WHERE n >= {i}" for i in range(6))
        assert rows(run(f"SELECT count(*) FROM ({parts}) AS u")) == [(6 * ALL_ROWS - 15,)]


def test_one_thread_may_read_many_scans_in_turn(events):
    with headrace.Engine(memory="64M", threads=2, max_queries=4) as engine:
        scanner = engine.dataset(events).scanner(columns=["n"])
        scans = [scanner.to_batches() for _ in range(16)]
        firsts = [next(scan) for scan in scans]
        for first, scan in zip(firsts, scans, strict=True):
            assert len(first) + sum(map(len, scan)) == ALL_ROWS


def test_unread_scans_make_room_and_go_on_where_they_were(events):
    with headrace.Engine(memory="32M", threads=2) as engine:
        scanner = engine.dataset(events).scanner(["n", "cdn"], pc.field("n") >= 5)
        early = scanner.to_reader()
        batches = [early.read_next_batch() for _ in range(3)]
        parts = " UNION ALL ".join(f"(SELECT * FROM t WHERE n >= {i} LIMIT 2)" for i in range(50))
        assert len(duckdb_over(engine, events)(parts)) == 100
        found = pa.Table.from_batches([*batches, *early])
    expected = np.arange(5, ALL_ROWS)
    assert found["n"].combine_chunks() == pa.array(expected)
    assert found["cdn"].cast("string").combine_chunks() == pa.array(["a", "b", "c"]).take(
        expected % 3
    )


def test_unread_rows_make_room_and_go_on_where_they_were(events):
    with headrace.Engine(memory="32M", threads=2) as engine:
        scans = [engine.scan(events, where="n >= 5").rows() for _ in range(24)]
        for start in (5, 5005):
            for scan in scans:
                assert [next(scan)[0] for _ in range(5000)] == list(range(start, start + 5000))


def test_an_error_in_mid_scan_reaches_the_user(engine, tmp_path, over):
    write_table(tmp_path / "0.arrow", {"s": pa.repeat("fine", 300_000)})
    path = write_table(tmp_path / "1.arrow", {"s": ["marker"]})
    path.write_bytes(path.read_bytes().replace(b"marker", b"\xff" * 6))
    run = over(engine, tmp_path)
    with pytest.raises(Exception, match=r"1\.arrow.*UTF-8"):
        run("SELECT max(s) FROM t")


def test_a_closed_engine_is_an_error(engine, events, over):
    run = over(engine, events)
    engine.close()
    with pytest.raises(Exception, match="closed"):
        run("SELECT max(n) FROM t")


def test_types_stay_when_a_filter_skips_the_files_that_widen_them(engine, tmp_path, over):
    narrow = {"n": pa.array([1], pa.int8()), "s": pa.array(["a"]).dictionary_encode()}
    write_table(tmp_path / "k=1/0.arrow", narrow | {"nest": [{"a": 1}], "none": [None]})
    wide = {"n": [2.5], "s": ["b"], "nest": [{"a": 2, "b": "x"}], "none": [7], "added": [True]}
    write_table(tmp_path / "k=2/0.arrow", wide)
    run = over(engine, tmp_path)
    whole = run("SELECT * FROM t ORDER BY k")
    for condition in ("k = 1", "k = 1 AND n < 1.5 AND s = 'a' AND added IS NULL"):
        assert run(f"SELECT * FROM t WHERE {condition}").equals(whole[:1])
    assert run("SELECT n, s FROM t WHERE k = 1").equals(whole[:1].select(["n", "s"]))
    assert run("SELECT nest FROM t WHERE k = 1").equals(whole[:1].select(["nest"]))
    assert len(run("SELECT n FROM t WHERE k = 1 AND none = 7")) == 0
    assert len(run("SELECT * FROM t WHERE k = 3")) == 0


def test_a_later_file_that_does_not_fit_the_schema_is_an_error(engine, tmp_path, over):
    write_table(tmp_path / "0.arrow", {"n": [1]})
    run = over(engine, tmp_path)
    write_table(tmp_path / "1.arrow", {"n": [2]})
    assert rows(run("SELECT n FROM t")) == [(1,), (2,)]
    write_table(tmp_path / "2.arrow", {"n": [2.5]})
    with pytest.raises(Exception, match=r"truncated|does not fit"):
        run("SELECT n FROM t")


def test_empty_and_repeated_names(engine, tmp_path, over):
    names = ["", "a", "a", "a_1", "*", "^a.*$"]
    table = pa.table([[10 * i, 10 * i + 1] for i in range(len(names))], names=names)
    write_table(tmp_path / "1.arrow", table)
    assert engine.dataset(tmp_path).schema.names == ["", "a", "a_2", "a_1", "*", "^a.*$"]
    run = over(engine, tmp_path)
    assert rows(run("SELECT a, a_1 FROM t WHERE a_2 = 21")) == [(11, 31)]
    assert engine.polars(tmp_path).collect().rows() == rows(table)
    assert rows(engine.dataset(tmp_path).to_table(filter=pc.field("") == 1)) == rows(table[1:])
    write_table(tmp_path / "0.arrow", {"z": [1]})
    with pytest.raises(Exception, match="have changed"):
        run("SELECT a FROM t")


def test_names_that_differ_in_case(engine, tmp_path):
    path = write_table(tmp_path / "0.arrow", {"a": [1, 2], "A": [2, 1]})
    assert rows(datafusion_over(engine, path)('SELECT a FROM t WHERE "A" = 1')) == [(2,)]
    assert rows(polars_over(engine, path)('SELECT a FROM t WHERE "A" = 1')) == [(2,)]
    assert rows(duckdb_over(engine, path)("SELECT a FROM t AS t (a, b) WHERE b = 1")) == [(2,)]


def test_files_from_polars(engine, tmp_path):
    frame = pl.DataFrame(
        {
            "level": pl.Series(["high", "low", None], dtype=pl.Enum(["low", "mid", "high"])),
            "kind": pl.Series(["b", "a", "b"], dtype=pl.Categorical),
            "tags": [["x"], [], None],
            "nest": [{"s": "p"}, {"s": "q"}, None],
        }
    )
    frame.write_ipc(tmp_path / "0.arrow")
    for predicate in (pl.col("level") > "low", pl.col("level") == "low", pl.col("kind") > "a"):
        found = engine.polars(tmp_path).filter(predicate).collect()
        assert (found.schema, found.rows()) == (frame.schema, frame.filter(predicate).rows())
    sql = "SELECT * FROM t WHERE nest.s = 'p' AND kind = 'b'"
    answer, cost = spent(engine, duckdb_over(engine, tmp_path), sql)
    assert (answer, cost["rows_returned"]) == (rows(frame[:1].to_arrow()), 1)


def test_polars_limits_before_it_filters(engine, events):
    frame = engine.polars(events)
    assert frame.head(5).filter(pl.col("n") > 2).select("n").collect().rows() == [(3,), (4,)]
    assert engine.statistics["rows_returned"] == 5
    odd = pl.col("n").map_batches(lambda n: n % 2 == 1, pl.Boolean, is_elementwise=True)
    assert frame.filter(odd, pl.col("n") < 4).select("n").collect().rows() == [(1,), (3,)]


def test_polars_needs_no_pyarrow(events):
    code = """
        import sys
        sys.modules["pyarrow"] = None
        import headrace, polars as pl
        frame = headrace.Engine().polars(sys.argv[1])
        print(frame.filter(pl.col("n").is_in([1, 2])).select(pl.sum("n")).collect().item())
    """
    assert run_python(code, events) == "3\n"


def test_the_dataset_in_pyarrow(engine, events):
    engine.register("events", events)
    dataset = engine.dataset("events")
    few = dataset.filter(pc.field("n") < 30)
    sevens = pc.match_substring(pc.field("name"), "7")
    assert_rows(
        few.to_table(columns=["name", "n"], filter=sevens), [("7", 7), ("17", 17), ("27", 27)]
    )
    assert (dataset.count_rows(), few.count_rows(), few.count_rows(filter=sevens)) == (
        ALL_ROWS,
        30,
        3,
    )
    assert rows(dataset.head(2, columns=["n"], filter=sevens)) == [(7,), (17,)]
    assert rows(dataset.head(2, columns=["n"])) == [(0,), (1,)]
    assert [len(batch) for batch in few.to_batches(batch_size=20)] == [20, 10]
    assert len(few.to_table(columns=[])) == 30
    assert few.scanner(filter=sevens).to_reader().read_all().schema == dataset.schema


MISUSES = {
    "pyarrow's scanner": lambda d: ds.Scanner.from_dataset(d).to_table(),
    "pyarrow's count": lambda d: ds.Scanner.from_dataset(d).count_rows(),
    "the base's method": lambda d: ds.Dataset.scanner(d).to_table(),
    "a union": lambda d: ds.dataset([d, d]).to_table(),
    "a new schema": lambda d: d.replace_schema(d.schema).to_table(),
    "a sort": lambda d: d.sort_by("n"),
    "a join": lambda d: d.join(d, "n", right_suffix="_"),
    "a pickle": pickle.dumps,
    "its files": lambda d: d.files,
    "some rows": lambda d: d.take([0]),
    "an unknown column": lambda d: d.to_table(columns=["nothing"]),
    "an unknown field": lambda d: d.to_table(filter=pc.field("n", "x") == 1),
    "computed columns": lambda d: d.to_table(columns={"m": pc.field("n")}),
    "a filter in text": lambda d: d.to_table(filter="n > 1"),
    "a filter that is no condition": lambda d: d.to_table(filter=pc.field("n")),
    "empty batches": lambda d: d.to_table(batch_size=0),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse_raises(engine, events, misuse):
    with pytest.raises((OSError, TypeError, ValueError, NotImplementedError, headrace.Error)):
        MISUSES[misuse](engine.dataset(events))


def test_the_interpreter_exits_with_scans_open(events):
    code = """
        import sys, duckdb, headrace
        engine = headrace.Engine(memory="32M")
        dataset = engine.dataset(sys.argv[1])
        assert dataset.partition_expression is not None
        duck = duckdb.connect(config={"autoinstall_known_extensions": False})
        duck.register("t", dataset)
        pending = duck.execute("SELECT * FROM t")
        scan = dataset.to_batches()
        print(pending.fetchone()[0], next(scan)["n"][0])
    """
    assert run_python(code, events) == "0 0\n"


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    generate = [BINARY, "gen", tmp_path / "build/demo-events", "--rows", "5000"]
    subprocess.run(generate, check=True, capture_output=True)
    page = (ROOT / "docs/engines.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert examples
    offline = open_duckdb()
    monkeypatch.setattr(duckdb, "connect", lambda: offline)
    monkeypatch.chdir(tmp_path)
    exec("".join(examples), {})
