"""How results are spelt and framed. test_round_trip.py takes every type through every format."""

import csv
import datetime as dt
import io
import json
import math
import re
import struct
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from harness import open_duckdb, write_table
from terminal import shown_on_terminal

ALL = "SELECT * FROM t"
AWKWARD = [
    *("a,b", 'say "hi"', "two\nlines", "\r", " ", "\\", "\t\b\f\0\x7f", "日本 😀"),
    *("\x1b[2J", "\x9b2J", "\u202eevil\u2066", "\u2028"),
]
CONTROLS = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


@pytest.fixture
def over(hr, tmp_path):
    """Makes a table `t` with a file for each argument."""

    def make(*tables, **options):
        for number, table in enumerate(tables):
            write_table(tmp_path / "t" / f"{number:03}.arrow", table, **options)
        return hr.on(t=tmp_path / "t")

    return make


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def read_file(t, path, sql=ALL):
    t.succeed(sql, output=path)
    table = pa.ipc.open_file(path.read_bytes()).read_all()
    table.validate(full=True)
    return table


def test_values_and_names_cannot_break_out(over):
    name = 'x",\n\x1b[31m\u202e'
    t = over({name: AWKWARD, "n": range(len(AWKWARD))})
    assert read_csv(t.text(ALL)) == [[name, "n"]] + [[s, str(n)] for n, s in enumerate(AWKWARD)]
    objects = [{name: s, "n": n} for n, s in enumerate(AWKWARD)]
    assert json.loads(t.text(ALL, format="json")) == objects
    assert list(map(json.loads, t.text(ALL, format="jsonl").splitlines())) == objects
    for form in ("table", "csv", "json", "jsonl"):
        status, shown = shown_on_terminal(*t.arguments(format=form), ALL)
        assert (status, re.findall(CONTROLS, shown)) == (0, [])
        assert "日本 😀" in shown
    assert not re.search(CONTROLS, shown_on_terminal("inspect", t.tables["t"])[1])


def test_csv_tells_null_from_empty(over):
    t = over({"s": [None, ""], "b": [b"", None]})
    assert t.text(ALL) == 's,b\n,""\n"",\n'


def test_no_rows(over, tmp_path):
    schema = pa.schema({"n": pa.int8(), "d": pa.dictionary(pa.int8(), pa.string())})
    t = over(schema.empty_table())
    assert [t.text(ALL, format=form) for form in ("csv", "json", "jsonl", "table")] == [
        *("n,d\n", "[]\n", ""),
        " n | d\n---+---\n(0 rows)\n",
    ]
    assert t.table(ALL).schema == read_file(t, tmp_path / "out.arrow").schema == schema
    assert pl.read_ipc(tmp_path / "out.arrow").shape == (0, 2)


def test_text_is_spelt_as_duckdb_spells_it(over):
    words = ["a", "b c", " a", "", "null", None, "a,b", "it's", "a\\b", "k=v", "[", "a:b"]
    noise = np.random.default_rng(1).bytes(8 * 12)
    moment = dt.datetime(2024, 2, 29, 1, 2, 3, 450000, dt.UTC)
    table = pa.table(
        {
            "double": np.frombuffer(noise, np.float64),
            "scaled": [10.0**power / 8 for power in range(-6, 18, 2)],
            "small": pa.array([Decimal(n) / 20 for n in range(-6, 6)], pa.decimal128(3, 3)),
            "date": pa.array(range(-900_000, 3_900_000, 400_000), pa.int32()).cast(pa.date32()),
            "zoned": [moment + dt.timedelta(microseconds=n) for n in range(12)],
            "time": [moment.time()] * 12,
            "span": [pa.MonthDayNano([n * 5, n, n * 10**14]) for n in range(-6, 6)],
            "binary": [noise[n * 8 : n * 8 + 8] for n in range(12)],
            "list": [[word, word] for word in words],
            "struct": [{"it's": word, "at": [moment]} for word in words],
            "map": pa.array([[("k=", word)] for word in words], pa.map_(pa.utf8(), pa.utf8())),
        }
    )
    expected = open_duckdb(t=table).sql("SELECT COLUMNS(*)::VARCHAR FROM t").fetchall()
    assert read_csv(over(table).text(ALL))[1:] == [list(row) for row in expected]


def test_json_spells_what_it_cannot_hold_as_strings(over):
    t = over(
        {
            "f": [[math.nan, math.inf, -math.inf, 1e300]],
            "d": pa.array([Decimal("0.50")], pa.decimal128(2, 2)),
            "b": [b"\x00\xff"],
            "ts": pa.array([-1], pa.timestamp("ms", "Europe/Oslo")),
            "m": pa.array([[(1, True), (1, None)]], pa.map_(pa.int8(), pa.bool_())),
        }
    )
    assert t.text(ALL, format="jsonl") == (
        '{"f":["NaN","Infinity","-Infinity",1e+300],"d":"0.50","b":"00ff",'
        '"ts":"1969-12-31T23:59:59.999000000Z","m":[[1,true],[1,null]]}\n'
    )


def test_json_loses_no_column_to_a_repeated_name(hr):
    text = hr.text("SELECT 1 AS a, 2 AS a, 3 AS a_1, 4 AS a, 5 AS a_1", format="jsonl")
    assert text == '{"a":1,"a_2":2,"a_1":3,"a_3":4,"a_1_1":5}\n'


def test_a_table_aligns_by_width_on_the_screen(over):
    t = over({"name": ["日本語", "e\u0301", None], "n": [1, None, -12345], "z": ["a\n", "", "b"]})
    assert t.text(ALL, format="table").splitlines() == [
        " name   |      n | z",
        "--------+--------+-----",
        " 日本語 |      1 | a\\n",
        " e\u0301      |   NULL | ",
        " NULL   | -12345 | b",
        "(3 rows)",
    ]


def test_a_long_table_widens_as_it_goes_and_cuts_nothing(over):
    texts = ["x"] * 5000 + ["y" * 1000] + ["z"] * 5000
    lines = over({"s": texts, "n": [1] * len(texts)}).text(ALL, format="table").splitlines()
    assert [line.split()[0] for line in lines if line.endswith("| 1")] == texts
    assert sum(line.endswith("| n") for line in lines) == 2
    assert len(lines[-2]) < 200


@pytest.mark.parametrize("form", ["table", "csv", "json", "arrow"])
def test_a_result_far_larger_than_the_budget(over, form):
    big = pa.DictionaryArray.from_arrays(np.zeros(3000, np.int8), ["x" * 20_000])
    t = over({"s": big}).using(memory="32M", threads=1, format=form)
    assert len(t.succeed("SELECT CAST(s AS text) FROM t").stdout) > 60_000_000


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [3, 16])
def test_rows_that_several_workers_format_keep_their_order(over, threads):
    # One stretch of the strings is too long to be formatted in parts.
    texts = [AWKWARD[n % 3] * (500 if 4096 <= n < 6144 else 1) for n in range(9000)]
    numbers = {f"n{column}": np.arange(len(texts)) * column for column in range(8)}
    t = over({"s": texts, **numbers}).using(threads=threads)
    rows = pa.table({"s": texts, **numbers}).to_pylist()
    assert json.loads(t.text(ALL, format="json")) == rows
    printed = csv.DictReader(io.StringIO(t.text(ALL, format="csv")))
    assert list(printed) == [{name: str(value) for name, value in row.items()} for row in rows]


def test_chunks_join_into_batches(over):
    t = over({"n": np.arange(150_000)}, batch_rows=1000)
    sizes = [len(batch) for batch in t.table(ALL).to_batches()]
    assert len(sizes) == 3
    assert max(sizes) <= 65536


def test_a_stream_that_failed_does_not_read_as_whole(over):
    t = over({"n": np.arange(400_000)})
    # The budget bounds the rows in waiting, so some are written before the failing one is reached.
    done = t.run(f"SELECT n + {2**63 - 399_000} FROM t", format="arrow", threads=1, memory="32M")
    assert done.returncode == 1
    reader = pa.ipc.open_stream(done.stdout)
    assert len(reader.read_next_batch()) > 0
    with pytest.raises((pa.ArrowInvalid, OSError)):
        reader.read_all()


def labels(names, codes, index_type=np.int8, ordered=False):
    return pa.DictionaryArray.from_arrays(np.array(codes, index_type), names, ordered=ordered)


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_keep_their_order_and_those_unused(over, tmp_path, ordered):
    table = pa.table({"d": labels(["low", "mid", "high"], [2, 0, 2], ordered=ordered)})
    assert over(table).table(ALL) == table
    assert read_file(over(table), tmp_path / "out.arrow") == table


def test_a_file_unifies_dictionaries_for_any_reader(over, tmp_path):
    parts = [labels([f"only {n}", "shared"], np.arange(50_000) % 2) for n in range(3)]
    t, path = over(*({"d": part} for part in parts)), tmp_path / "out.arrow"
    expected = pa.chunked_array(parts).to_pylist()
    column = read_file(t, path)["d"]
    assert (column.type, len(column.chunk(0).dictionary)) == (parts[0].type, 4)
    assert column.to_pylist() == pl.read_ipc(path)["d"].to_list() == expected
    assert pl.read_ipc_stream(t.succeed(ALL, format="arrow").stdout)["d"].to_list() == expected


@pytest.mark.parametrize("order", ["", "ORDER BY n"])
def test_more_values_than_the_codes_can_number(over, tmp_path, order):
    def part(number):
        d = labels([f"{number}-{n}" for n in range(100)], range(100))
        nested = pa.ListArray.from_arrays(range(101), d)
        return pa.table({"n": np.arange(100) * 5 + number, "d": d, "nested": nested})

    whole = pa.concat_tables(map(part, range(5)))
    expected = sorted(whole.to_pylist(), key=lambda row: row["n"] if order else 0)
    t, sql = over(*map(part, range(5))), f"{ALL} {order}"
    streamed = t.table(sql)
    assert (streamed.schema, streamed.to_pylist()) == (whole.schema, expected)
    piped = t.succeed(sql, format="arrow", output="/dev/stdout").stdout
    for table in (read_file(t, tmp_path / "out.arrow", sql), pa.ipc.open_file(piped).read_all()):
        assert table["d"].type == pa.dictionary(pa.int32(), pa.string())
        assert table.to_pylist() == expected


def test_values_that_are_equal_in_sql_stay_apart(over):
    zeros = pa.array([0.0, -0.0])
    runs = pa.RunEndEncodedArray.from_arrays([1, 2], zeros)
    for row, zero in zip(
        over({"d": labels(zeros, [0, 1]), "r": runs}).table(ALL).to_pylist(), zeros, strict=True
    ):
        assert struct.pack("dd", *row.values()) == struct.pack("d", zero.as_py()) * 2


def test_short_run_ends_make_short_batches(over):
    runs = pa.RunEndEncodedArray.from_arrays(pa.array([1, 30_000], pa.int16()), ["a", None])
    column = over(*[{"r": runs}] * 3).table(ALL)["r"]
    assert (column.type, column.to_pylist()) == (runs.type, runs.to_pylist() * 3)
    assert sum(len(chunk.values) for chunk in column.chunks) < 12


def test_every_float16_keeps_its_bits(over):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16)
    halves = halves[~np.isnan(halves)]
    assert over({"h": halves}).table(ALL)["h"].to_numpy().tobytes() == halves.tobytes()


def test_a_required_field_has_no_nulls_under_a_null_parent(over):
    kind = pa.struct([pa.field("n", pa.int8(), nullable=False)])
    [structs] = over({"s": pa.array([{"n": 1}, None], kind)}).table(ALL)["s"].chunks
    assert structs.to_pylist() == [{"n": 1}, None]
    assert structs.field("n").null_count == 0
