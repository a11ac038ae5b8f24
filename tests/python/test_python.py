"""The Python package in ordinary use. Misuse, signals and fork are in test_python_misuse.py."""

import contextlib
import datetime as dt
import pickle
import re
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace
from binding import EXTENSION, ROOT
from harness import run

ROWS = 30_000
ENDLESS = "SELECT count(*) FROM t a, t b, t c WHERE a.id + b.id + c.id < 0"
READERS = {
    "arrow": lambda result: result.to_arrow().num_rows,
    "pandas": lambda result: len(result.to_pandas()),
    "polars": lambda result: len(result.to_polars()),
    "rows": lambda result: len(list(result.rows())),
}


def write(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=5000)
    return path


@pytest.fixture(scope="module")
def table():
    ids = np.arange(ROWS)
    names = pa.array(np.array(["a", "b", "c"])[ids % 3])
    return pa.table({"id": ids, "name": names, "x": ids / 4})


@pytest.fixture(scope="module")
def folder(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("it's")
    half = ROWS // 2
    write(folder / "part=0" / "a.arrow", table[:half])
    write(folder / "part=1" / "a.arrow", table[half:])
    return folder


@pytest.fixture
def engine(folder):
    with headrace.Engine(memory="64M", threads=2) as engine:
        engine.register("t", folder)
        yield engine


def one(engine, sql, *parameters):
    ((value,),) = engine.sql(sql, parameters).rows()
    return value


def test_every_consumer_gets_the_same_rows_again_and_again(engine, table):
    result = engine.sql("SELECT id, name, x FROM t")
    assert result.columns == table.column_names
    assert pa.schema(result) == table.schema
    for _ in range(2):
        assert result.to_arrow() == table
        assert pa.table(result) == table
        assert result.to_reader().read_all() == table
        assert result.to_pandas().equals(table.to_pandas())
        assert result.to_polars().equals(pl.from_arrow(table))
        assert list(result.rows()) == list(zip(*table.to_pydict().values(), strict=True))
        assert duckdb.sql("SELECT sum(id) FROM result").fetchall() == [(sum(range(ROWS)),)]


def test_an_empty_result_keeps_its_columns(engine):
    result = engine.sql("SELECT id, name FROM t WHERE id < 0")
    assert {read(result) for read in READERS.values()} == {0}
    assert result.to_polars().schema == {"id": pl.Int64, "name": pl.String}
    assert repr(result) == " id | name\n----+------\n(0 rows)"


def test_a_scan_reads_only_what_it_needs(folder, table):
    with headrace.Engine(memory="64M", io="pread") as engine:
        narrow = engine.scan(folder, ["x", "id"], "part = $1 -- the first half", [0])
        assert narrow.to_arrow() == table.select(["x", "id"])[: ROWS // 2]
        assert narrow.statistics["rows_scanned"] == engine.statistics["rows_scanned"] == ROWS // 2
        assert 0 < narrow.statistics["bytes_read"] <= engine.statistics["bytes_read"]
        assert engine.statistics["bytes_read"] < table.nbytes * 0.6
        assert engine.statistics["io"] == "pread"
        engine.register('A "b"', folder)
        assert engine.scan('a "B"').columns == ["id", "name", "x", "part"]


def test_statistics_have_the_names_of_the_command(engine):
    required = {"wall_s", "io", "rows_scanned", "bytes_read", "cache_hit_bytes", "spilled_bytes"}
    required |= {"peak_memory_bytes", "minor_faults", "major_faults", "context_switches"}
    assert required <= engine.sql("SELECT 1").statistics.keys()


def test_the_keywords_are_the_engines_options(tmp_path):
    engine = headrace.Engine(
        memory=2**26, threads=3, io=None, temp_dir=tmp_path, timeout=1e5, allow_paths=False
    )
    assert (engine.statistics["memory_limit_bytes"], engine.statistics["threads"]) == (2**26, 3)
    with pytest.raises(headrace.Error, match="path"):
        engine.scan(tmp_path)
    for wrong in [{"memory": "lots"}, {"threads": 0}, {"threads": 1.5}, {"colour": "red"}]:
        with pytest.raises(headrace.InvalidArgumentError, match=next(iter(wrong))):
            headrace.Engine(**wrong)


def test_parameters_keep_their_type_and_value(engine):
    moment = dt.datetime(2026, 3, 4, 5, 6, 7, 8)
    same = [None, True, -7, 2**63 - 1, 0.1, float("inf"), Decimal("-1.50"), "it's \0 é", b"\xff\0"]
    same += [moment, moment.date(), moment.time(), moment.replace(tzinfo=dt.UTC), dt.date.min]
    same += [dt.timedelta(3, 4, 5), -dt.timedelta(1, 1), dt.timedelta(0)]
    cases = [(value, value) for value in same]
    cases += [
        (np.int8(3), 3),
        (np.float32(0.5), 0.5),
        (np.True_, True),
        (np.str_("a"), "a"),
        (np.datetime64(moment, "ns"), moment),
        (np.datetime64("NaT", "ns"), None),
        (np.timedelta64(2000, "ns"), dt.timedelta(microseconds=2)),
        (pd.NaT, None),
        (
            pd.Timestamp(moment, tz="Asia/Tokyo"),
            (moment - dt.timedelta(hours=9)).replace(tzinfo=dt.UTC),
        ),
        (bytearray(b"a"), b"a"),
    ]
    for given, expected in cases:
        found = one(engine, "SELECT $1", given)
        assert (found, type(found)) == (expected, type(expected))
    assert one(engine, "SELECT DATE '2026-03-04' < $1", moment)
    assert one(engine, "SELECT $1 < $2", moment, pd.Timestamp(moment) + pd.Timedelta(1, "ns"))
    for wrong in ["ab", {"a": 1}, {1}, 5, [[1]], [object()], [np.arange(2)]]:
        with pytest.raises(TypeError):
            engine.sql("SELECT $1", wrong)


def typed_columns():
    moment = dt.datetime(1969, 3, 4, 5, 6, 7)
    lists = [[1, None], None, [], [3]]
    texts = ["é", None, "", "longer than twelve bytes"]
    blobs = [text and text.encode() for text in texts[:2]] + [b"", b"\xff" * 20]
    kinds = {
        (None, None): [pa.null()],
        (True, None, False): [pa.bool_()],
        (-3, None, 127): [pa.int8(), pa.int16(), pa.int32(), pa.int64()],
        (255, None): [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()],
        (0.5, None): [pa.float16(), pa.float32(), pa.float64()],
        (Decimal("-1.25"), None): [pa.decimal32(5, 2), pa.decimal64(9, 2), pa.decimal128(9, 2)],
        (Decimal("1" * 60), None): [pa.decimal256(70, 0)],
        tuple(texts): [pa.string(), pa.large_string(), pa.string_view()],
        tuple(blobs): [pa.binary(), pa.large_binary(), pa.binary_view()],
        (b"ab", None): [pa.binary(2)],
        (moment.date(), None): [pa.date32(), pa.date64()],
        (moment.time(), None): [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")],
        (moment, None): [pa.timestamp("s"), pa.timestamp("ns"), pa.timestamp("ms", "+05:30")],
        (None, moment): [pa.timestamp("us", "Europe/Paris")],
        (dt.timedelta(-1, 5), None): [pa.duration("s"), pa.duration("ns")],
    }
    arrays = [pa.array(values, kind) for values, each in kinds.items() for kind in each]
    makers = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
    arrays += [pa.array(lists, make(pa.int8())) for make in makers]
    members = [pa.array([1, None, 3]), pa.array(["a", "b", "c"])]
    choices = pa.array([1, 0, 0], pa.int8())
    return [
        *arrays,
        pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        pa.array([{"a": 1, "b": ["x", None]}, None, {"a": None, "b": None}]),
        pa.array([[("k", 1), ("l", None)], None, []], pa.map_(pa.string(), pa.int8())),
        pa.array(texts).dictionary_encode(),
        pa.RunEndEncodedArray.from_arrays([2, 3, 7], ["a", None, "b"]),
        pa.UnionArray.from_sparse(choices, members),
        pa.UnionArray.from_dense(choices, pa.array([2, 0, 1], pa.int32()), members),
    ]


def test_rows_of_every_type_are_pyarrows(engine, tmp_path):
    length = 2100  # More than one chunk.
    columns = {
        f"c{i}": pa.concat_arrays([array] * (length // len(array) + 1))[:length]
        for i, array in enumerate(typed_columns())
    }
    table = pa.table(columns)
    result = engine.scan(write(tmp_path / "types.arrow", table))
    found = zip(*result.rows(), strict=True)
    for column, values in zip(table.columns, found, strict=True):
        assert list(values) == column.to_pylist(), column.type
    assert one(engine, "SELECT INTERVAL '1 month 2 days 3 seconds'") == dt.timedelta(32, 3)


def test_rows_round_down_keep_their_scale_and_share_no_list(engine):
    table = pa.table(
        {
            "at": pa.array([-1, 1_999], pa.timestamp("ns", "America/New_York")),
            "span": pa.array([-1, 1_999], pa.duration("ns")),
            "hundreds": pa.array([Decimal("1e2"), Decimal("-12e2")], pa.decimal128(5, -2)),
            "shared": pa.DictionaryArray.from_arrays([0, 0], pa.array([[1]])),
        }
    )
    engine.register("u", table)
    first, second = engine.scan("u").rows()
    assert first[0].isoformat() == "1969-12-31T18:59:59.999999-05:00"
    assert (first[1], second[1]) == (dt.timedelta(0, 0, -1), dt.timedelta(0, 0, 1))
    assert (str(first[2]), str(second[2])) == ("1E+2", "-1.2E+3")
    assert first[3] == second[3] == [1]
    assert first[3] is not second[3]


@pytest.mark.parametrize(("count", "footer"), [(20, "(20 rows)"), (21, "(first 20 rows)")])
def test_a_preview_says_whether_there_is_more(folder, count, footer):
    result = headrace.Engine(morsel_rows=4).scan(folder, ["id"], f"id < {count}")
    assert [line.strip() for line in repr(result).splitlines()[2:]] == [
        *map(str, range(20)),
        footer,
    ]


def test_a_time_beyond_python_is_an_error_but_still_shows(engine):
    result = engine.sql("SELECT make_timestamp(9000000000000000000) AS far")
    with pytest.raises(headrace.InvalidValueError, match='"far"'):
        list(result.rows())
    assert "287168-08-24 16:00:00" in repr(result)


def test_a_result_shows_as_a_bounded_table(engine):
    result = engine.sql("SELECT id, name || '漢' AS name, NULL AS n FROM t WHERE id IN (1, 10)")
    assert repr(result).splitlines() == [
        " id | name | n",
        "----+------+------",
        "  1 | b漢  | NULL",
        " 10 | b漢  | NULL",
        "(2 rows)",
    ]
    cells = ", ".join(["$1"] * 40)
    wide = engine.sql(f'SELECT id AS "<b>", {cells} FROM t', ["<script>\x1b\n" + "x" * 9999])
    page = wide._repr_html_()
    assert (page.count("<tr>"), page.count("<th>")) == (21, 30)
    assert "first 20 rows, 30 of 41 columns" in page
    assert "&lt;script&gt;\\x1b\\n" in page
    assert not re.search("<script>|<b>|\x1b|x{60}", page + repr(wide).replace("<", ""))


def test_errors_are_specific(engine, tmp_path):
    with pytest.raises(headrace.SqlError, match="nope") as raised:
        engine.sql("SELECT 'é',\n nope FROM t")
    assert raised.value.position == 13
    assert raised.value.__notes__ == ["   nope FROM t\n   ^"]
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.position) == (headrace.SqlError, str(raised.value), 13)
    with pytest.raises(headrace.UnsupportedError):
        engine.sql("DELETE FROM t")
    with pytest.raises(headrace.StorageError):
        engine.scan(tmp_path / "missing")
    damaged = write(tmp_path / "damaged.arrow", pa.table({"a": [1]}))
    damaged.write_bytes(damaged.read_bytes()[:-10] + b"\xff\xff\xff\x7fARROW1")
    with pytest.raises(headrace.CorruptFileError):
        engine.scan(damaged).to_arrow()
    with pytest.raises(headrace.OutOfMemoryError):
        engine.sql("SELECT repeat(name, 100000000) FROM t").to_arrow()


@pytest.mark.parametrize("reader", READERS)
def test_a_failure_in_mid_stream_is_specific(engine, reader):
    result = engine.sql("SELECT CAST(id * 2 AS smallint) FROM t")
    with pytest.raises(headrace.InvalidValueError):
        READERS[reader](result)
    assert engine.statistics["running_queries"] == 0


def test_a_timeout_is_specific(folder):
    engine = headrace.Engine(timeout=0.05)
    engine.register("t", folder)
    with pytest.raises(headrace.TimedOutError):
        engine.sql(ENDLESS).to_arrow()


@pytest.mark.parametrize("reader", READERS)
def test_another_thread_runs_during_a_read_and_cancels_it(engine, reader):
    result = engine.sql(ENDLESS)

    def cancel_once_running():
        while not result.statistics["rows_scanned"]:
            time.sleep(0.001)
        result.cancel()

    thread = threading.Thread(target=cancel_once_running)
    thread.start()
    for _ in range(2):
        with pytest.raises(headrace.CancelledError):
            READERS[reader](result)
    thread.join()
    assert "CancelledError" in repr(result)
    assert result._repr_html_() is None


def test_threads_share_a_result(engine, table):
    result = engine.scan("t", table.column_names)
    with ThreadPoolExecutor(4) as pool:
        assert all(found == table for found in pool.map(lambda _: result.to_arrow(), range(16)))


def test_a_read_sees_new_files_but_refuses_new_columns(engine, tmp_path):
    write(tmp_path / "a.arrow", pa.table({"a": [1]}))
    result = engine.scan(tmp_path)
    assert list(result.rows()) == [(1,)]
    write(tmp_path / "b.arrow", pa.table({"a": [2]}))
    assert list(result.rows()) == [(1,), (2,)]

    engine.register("u", tmp_path)
    result = engine.scan("u")
    engine.register("u", pa.table({"a": ["text"]}))
    with pytest.raises(headrace.StorageError, match="columns have changed"):
        result.to_arrow()


def workers():
    found = set()
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            if (task / "comm").read_text() == "hr-worker\n":
                found.add(task)
    return found


def test_readers_and_batches_outlive_the_engine_but_results_do_not(folder, table):
    before = workers()
    with headrace.Engine(threads=2) as engine:
        result = engine.scan(folder, table.column_names)
        reader = result.to_reader()
        engine.sql("SELECT 1")
        started = workers() - before
        assert len(started) == 2
    found = reader.read_all()
    assert found == table
    assert result.statistics["rows_returned"] == ROWS
    for use in [result.to_arrow, lambda: engine.sql("SELECT 1"), lambda: engine.statistics]:
        with pytest.raises(headrace.ClosedError):
            use()
    engine.close()
    # The kernel lists a thread for a moment after it is joined.
    assert any(time.sleep(0.01) or not started & workers() for _ in range(1000))


def test_unread_and_abandoned_results_hold_nothing(engine):
    results = [engine.sql("SELECT * FROM t ORDER BY x") for _ in range(300)]
    for result in results[:50]:
        next(result.rows())
    with results[0] as result:
        reader = result.to_reader()
    with pytest.raises(OSError, match="cancelled"):
        reader.read_all()
    statistics = engine.statistics
    assert statistics["running_queries"] == 0
    assert statistics["memory_bytes"] - statistics["cache_bytes"] < 2**23


def test_any_arrow_stream_is_a_table(engine, table):
    sources = [table, table.to_pandas(), pl.from_arrow(table), table.to_reader(1000)]
    sources += [duckdb.from_arrow(table), engine.scan("t", table.column_names)]
    for source in sources:
        engine.register("u", source)
        assert one(engine, "SELECT count(*) FROM t JOIN u USING (id, name, x)") == ROWS
    engine.register("u", engine.sql("SELECT max(id) + 1 AS n FROM u"))
    assert list(engine.scan("u").rows()) == [(ROWS,)]
    engine.unregister("U")
    with pytest.raises(headrace.SqlError):
        engine.sql("SELECT * FROM u")
    with pytest.raises(headrace.InvalidArgumentError):
        engine.unregister("u")
    with pytest.raises(TypeError, match="__arrow_c_stream__"):
        engine.register("u", [1])


def sqlite_reader(fails=False):
    """SQLite refuses every thread but the one that connected."""
    connection = sqlite3.connect(":memory:")

    def batches():
        for (value,) in connection.execute("VALUES (1), (2)"):
            yield pa.record_batch({"a": [value]})
        connection.close()
        if fails:
            raise RuntimeError("the source broke")

    return pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches())


def test_a_source_runs_on_its_own_thread_and_its_failure_keeps_the_old_table(engine):
    engine.register("u", sqlite_reader())
    with pytest.raises(headrace.StorageError, match="the source broke"):
        engine.register("u", sqlite_reader(fails=True))
    with pytest.raises(headrace.InvalidValueError):
        engine.register("u", engine.sql("SELECT CAST(id * 2 AS smallint) FROM t"))
    assert one(engine, "SELECT sum(a) FROM u") == 3


def test_ingest_takes_results_streams_and_parquet(engine, table, tmp_path):
    pq.write_table(table, tmp_path / "a.parquet")
    parquet = pq.ParquetFile(tmp_path / "a.parquet")
    reader = pa.RecordBatchReader.from_batches(parquet.schema_arrow, parquet.iter_batches(1000))
    other = headrace.Engine(memory="64M")
    other.register("t", table)
    sources = [engine.scan("t", table.column_names), other.scan("t"), reader]
    for number, source in enumerate(sources):
        destination = tmp_path / str(number)
        report = engine.ingest(source, destination, sort=["name", "id desc"])
        assert (report["rows"], report["inputs"], report["notes"]) == (ROWS, 1, [])
        expected = table.sort_by([("name", "ascending"), ("id", "descending")])
        assert engine.scan(destination).to_arrow().cast(table.schema) == expected


def test_ingest_takes_the_flags_for_text(engine, tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text("a title\nzip;n;price\n01;1;NA\n02;2;none\n03;3;1.5\n")
    flags = {"skip_rows": 1, "header": True, "null": ["NA", "none"]}
    engine.ingest(path, tmp_path / "table", type={"zip": "string", "n": "float64"}, **flags)
    found = engine.scan(tmp_path / "table", ["zip", "n", "price"]).rows()
    assert repr(list(found)) == repr([("01", 1.0, None), ("02", 2.0, None), ("03", 3.0, 1.5)])


def test_ingest_takes_an_input_once(engine, tmp_path):
    path = write(tmp_path / "a.arrow", pa.table({"ts": [dt.datetime(2026, 3, 4, 5)]}))
    destination = tmp_path / "table"
    assert engine.ingest(path, destination, time="ts")["rows"] == 1
    report = engine.ingest([path], destination, time="ts")
    assert (report["rows"], report["skipped_inputs"], len(report["notes"])) == (0, 1, 1)
    assert engine.ingest(str(path), destination, time="ts", again=True)["rows"] == 1
    rows = engine.scan(path)
    added = [engine.ingest(rows, destination, time="ts", run_id="a")["rows"] for _ in range(2)]
    assert added == [1, 0]
    assert list(engine.scan(destination, ["day"]).rows()) == [(dt.date(2026, 3, 4),)] * 3


def test_a_failed_ingest_is_specific_and_adds_nothing(engine, tmp_path):
    engine.ingest(sqlite_reader(), tmp_path)
    with pytest.raises(headrace.StorageError, match="the source broke"):
        engine.ingest(sqlite_reader(fails=True), tmp_path)
    with pytest.raises(headrace.InvalidValueError):
        engine.ingest(engine.sql("SELECT CAST(id * 2 AS smallint)::bigint AS a FROM t"), tmp_path)
    with pytest.raises(headrace.InvalidArgumentError, match="colour"):
        engine.ingest(sqlite_reader(), tmp_path, colour="red")
    assert list(engine.scan(tmp_path).rows()) == [(1,), (2,)]


def test_the_examples_in_the_manual_run(tmp_path):
    assert run("gen", tmp_path / "build" / "demo-events", "--rows", 5000).returncode == 0
    page = (ROOT / "docs" / "python.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert examples
    with contextlib.chdir(tmp_path):
        exec("".join(examples), {})


def test_the_extension_exports_one_name():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", EXTENSION], text=True)
    assert symbols.split() == ["PyInit__native"]


def test_batches_whose_strings_grow_and_shrink_keep_their_values(tmp_path):
    """Each batch is built in room that suited the one before."""
    random = np.random.default_rng(3)
    sizes = np.repeat([3, 40, 0, 200, 1], 20_000) * random.integers(0, 3, 100_000)
    nulls = random.random(len(sizes)) < 0.3
    table = pa.table({
        "text": pa.array([str(n) * (size // 4) for n, size in enumerate(sizes)], mask=nulls),
        "label": pa.array(["x" * (size % 37) for size in sizes], pa.large_string(), mask=nulls),
        "flag": pa.array(sizes > 5, mask=nulls),
    })  # fmt: skip
    with headrace.Engine() as engine:
        result = engine.scan(write(tmp_path / "t.arrow", table)).to_arrow()
    result.validate(full=True)
    assert result.equals(table)
