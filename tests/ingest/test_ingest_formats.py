"""Raw text as programs and people save it, against pyarrow, DuckDB and Python's own readers."""

import csv
import datetime as dt
import gzip
import io
import json
import random
import struct
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pytest

from harness import open_duckdb, write_table
from text_ingest import Ingest

UTC = dt.UTC
TIME = pa.timestamp("us", "UTC")
SMALL = ("--memory", "32M")


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.fixture
def ingest(tmp_path):
    return Ingest(tmp_path)


def assert_same(actual, expected):
    assert actual.schema == expected.schema
    assert actual.equals(expected), f"{actual}\n{expected}"


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def as_lines(objects, **style):
    return "".join(json.dumps(each, **style) + "\n" for each in objects)


# ---- One table, saved in many ways ----

HEADER = ["at", "zip", "id", "price", "ok", "note"]
ROWS = [
    ["2026-03-04T05:06:07Z", "00501", "9007199254740993", "12.5", "true", "café €5"],
    ["2026-03-04T23:00:00.25Z", "10001", "-2", "", "false", 'two\nlines, "quoted"; so'],
    ["2026-03-14T00:00:00Z", "", "3", "1234.75", "", "NA"],
]
CLEAN = as_csv([HEADER, *ROWS])
EXPECTED = pyarrow.csv.read_csv(
    io.BytesIO(CLEAN.encode()),
    parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
    convert_options=pyarrow.csv.ConvertOptions(
        column_types={"at": TIME, "zip": pa.string()}, null_values=[""], strings_can_be_null=True
    ),
)
TOP, BODY = CLEAN.split("\n", 1)


def respelled(column, values, **dialect):
    place = HEADER.index(column)
    rows = [[*row[:place], v, *row[place + 1 :]] for row, v in zip(ROWS, values, strict=True)]
    return as_csv([HEADER, *rows], **dialect)


def epochs(per_second):
    counts = [Decimal(str(at.timestamp())) * per_second for at in EXPECTED["at"].to_pylist()]
    return respelled("at", [f"{count.normalize():f}" for count in counts])


def spaced(row):
    return ", ".join(as_csv([[cell]])[:-1] if cell else "" for cell in row) + "\n"


FORMS = {
    "clean": CLEAN,
    "no last line end": CLEAN[:-1],
    "crlf": as_csv([HEADER, *ROWS], lineterminator="\r\n"),
    "cr": as_csv([HEADER, *ROWS], lineterminator="\r"),
    "tabs": as_csv([HEADER, *ROWS], delimiter="\t"),
    "bars": as_csv([HEADER, *ROWS], delimiter="|"),
    "semicolons": as_csv([HEADER, *ROWS], delimiter=";"),
    "decimal commas": respelled("price", ["12,5", "", "1234,75"], delimiter=";"),
    "points in thousands": respelled("price", ["12,5", "", "1.234,75"], delimiter=";"),
    "spaces in thousands": respelled("price", ["12,5", "", "1\u00a0234,75"], delimiter=";"),
    "commas in thousands": respelled("price", ["12.5", "", "1,234.75"]),
    "exponents and blanks": respelled("price", ["1.25e1", "NA", " +1234.750 "]),
    "loud truths": respelled("ok", ["TRUE", "False", "NULL"]),
    "all quoted": as_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "spaced": "".join(map(spaced, [HEADER, *ROWS])),
    "trailing delimiters": as_csv([*row, ""] for row in [HEADER, *ROWS]),
    "trailing delimiters below": as_csv([HEADER, *([*row, ""] for row in ROWS)]),
    "blank rows": f"\n{TOP}\n\n,,,,,\n  \n{BODY}\r\n,,,,,\n\n",
    "title": f"Sales report\n{CLEAN}",
    "title and blank": f"Sales, March 2026\n\n{CLEAN}",
    "padded title": f"Sales,,,,,\n,,,,,\n{CLEAN}",
    "group headings": f"Where,,,What,,More\n{CLEAN}",
    "comments": f"# Exported: 2026-03-15\n# By: a, b, c, d, e, f, g\n{CLEAN}",
    "sep line": "sep=;\r\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "utf-16 big": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": b"".join(gzip.compress(p.encode()) for p in (CLEAN[:50], "", CLEAN[50:])),
    "gzip padded": gzip.compress(CLEAN.encode("utf-16")) + bytes(600),
    "zstd": zstd(CLEAN.encode()),
    "zstd frames": struct.pack("<III", 0x184D2A50, 4, 0)
    + b"".join(zstd(part.encode()) for part in (CLEAN[:50], CLEAN[50:])),
    "offsets": respelled(
        "at", ["2026-03-04 10:36:07+05:30", "2026-03-04T18:00:00,25-0500", "2026-03-14 01:00+01"]
    ),
    "no zones": respelled("at", ["2026-03-04 05:06:07", "2026/3/4 23:00:00.250", "2026-03-14"]),
    "day first": respelled("at", ["04/03/2026 05:06:07", "4/3/2026 23:00:00.25", "14/03/2026"]),
    "month first": respelled(
        "at", ["3/4/2026 5:06:07 AM", "03/04/2026 11:00:00.25 PM", "3/14/2026 12:00 AM"]
    ),
    "month names": respelled(
        "at", ["4 Mar 2026 05:06:07", "March 4, 2026 23:00:00.25", "14-MAR-2026"]
    ),
    **{f"epoch {unit}": epochs(1000**i) for i, unit in enumerate(["s", "ms", "us", "ns"])},
    "json": as_lines(EXPECTED.to_pylist(), default=str),
    "json utf-16": as_lines(EXPECTED.to_pylist(), default=str, ensure_ascii=False).encode("utf-16"),
    "json loose": "\ufeff\n" + as_lines(EXPECTED.to_pylist(), default=str).replace("\n", " \r\n\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(ingest, form):
    assert_same(ingest(FORMS[form], "--time", "at"), EXPECTED)


@pytest.mark.parametrize("form", ["clean", "gzip members", "utf-16", "title", "json"])
def test_pipes(ingest, form):
    assert_same(ingest(FORMS[form], piped=True), EXPECTED)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (f"a,b,c,d,e,f\n1,2,3,4,5,6\n{CLEAN}", ["--skip-rows", "2"]),
        (as_csv([HEADER, *ROWS], delimiter="~", quotechar="'"), ["--delimiter=~", "--quote='"]),
        (CLEAN.encode("mac-roman"), ["--encoding", "macintosh"]),
        (respelled("price", ["12,5", "", "1234,750"]), ["--decimal", ","]),
        (respelled("price", ["12.5", "-999", "1234.75"]), ["--null", "?,-999"]),
        (CLEAN, ["--simd", "off", "--format", "csv"]),
        (
            respelled("at", ["260403 050607.0", "260403 230000.25", "261403 000000.0"]),
            ["--time-format", "%y%d%m %H%M%S.%f", "--time", "at"],
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_flags(ingest, text, flags):
    assert_same(ingest(text, *flags), EXPECTED)


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("title", "the header is on line 2"),
        ("cp1252", "read as Windows-1252"),
        ("blank rows", "2 rows with no values"),
    ],
)
def test_guesses_are_told(ingest, form, note):
    ingest(FORMS[form])
    assert note in ingest.said


def test_a_word_among_numbers_is_told(ingest):
    ingest("weight,name\n(kg),7\n1,x\n2,y\n")
    assert 'line 2: "(kg)" in column "weight" makes it a column of strings' in ingest.said
    assert '"name"' not in ingest.said


def test_headers(ingest):
    assert ingest("Sales, March\n\na,b\nx,1\n").to_pydict() == {"a": ["x"], "b": [1]}
    assert ingest("Sales\n\nn\n1\n").to_pydict() == {"n": [1]}
    assert ingest("a,b\n\nx,y\nz,w\n").to_pydict() == {"a": ["x", "z"], "b": ["y", "w"]}
    assert ingest(",,n\na,b,\na,c,1\n").column_names == ["column0", "column1", "n"]
    assert ingest('a, b ,a,A,,"x ""y"""\n1,2,3,4,5,6\n').column_names == [
        *["a", "b", "a_1", "A_2", "column4", 'x "y"']
    ]
    assert ingest("name,2024,2025\nx,1,2\n").column_names == ["name", "2024", "2025"]
    assert ingest("1,x\n2,y\n").to_pydict() == {"column0": [1, 2], "column1": ["x", "y"]}
    assert "--header" in ingest.said
    assert ingest("1,x\n2,y\n", "--header").to_pydict() == {"1": [2], "x": ["y"]}
    assert ingest("a,x\nb,y\n", "--no-header").num_rows == 2
    assert ingest("name\nx|y\nz;w\nplain\n").to_pydict() == {"name": ["x|y", "z;w", "plain"]}


# A case is named by its bytes, and every worker must collect the same names: so no clock in them.
@pytest.mark.parametrize("text", ["", "\n\n", "a,b\n", "\ufeff", gzip.compress(b"", mtime=0)])
def test_no_rows(ingest, text):
    assert ingest(text).num_rows == 0


# ---- Types ----

DAY = dt.date(2026, 3, 4)
NOON = dt.datetime(2026, 3, 4, 12)
TYPES = [
    (["0", "-9223372036854775808", "9223372036854775807"], pa.int64(), int),
    (["1", "18446744073709551615"], pa.uint64(), int),
    (["-1", "9223372036854775808"], pa.decimal128(38, 0), Decimal),
    (["1", "18446744073709551616", "9" * 38], pa.decimal128(38, 0), Decimal),
    (["1", "1" + "0" * 38], pa.string(), str),
    (["9007199254740993", "0.25"], pa.decimal128(38, 2), Decimal),
    (["9007199254740993", "1e-3"], pa.string(), str),
    (["0.1234567890123456789", "2"], pa.decimal128(38, 19), Decimal),
    (["9007199254740992", "-0.5", ".5", "1E3", "-inf"], pa.float64(), float),
    (["1", "007"], pa.string(), str),
    (["1", "+4915112345678"], pa.string(), str),
    (["+49", "+1", "33"], pa.string(), str),
    (["+49", "-1", "0"], pa.int64(), int),
    (["+1.5", "-2.0", "+3"], pa.float64(), float),
    (["1e5", "12e4567"], pa.string(), str),
    (["192.168.100.200", "1"], pa.string(), str),
    (["404,500,502", "1"], pa.string(), str),
    (["1_000", "0x1F"], pa.string(), str),
    (["1", "true"], pa.string(), str),
    (["1", "n/a"], pa.string(), str),
    (["1.5", "9" * 320 + ".5"], pa.string(), str),
    (["1", "NA", "x"], pa.string(), str),
    (["1.2.3", "1.2.10"], pa.string(), str),
    (["2026-03-04", "0001-01-01"], pa.date32(), dt.date.fromisoformat),
    (["2026-03-04", "2026-02-30"], pa.string(), str),
    (["04.03.2026"], pa.date32(), lambda _: DAY),
    (["2026-03-04", "9999-12-31 23:59:59.5"], pa.timestamp("us"), dt.datetime.fromisoformat),
    (["1970-01-01T00:00:00.000000001"], pa.timestamp("ns"), lambda _: 1),
    (
        ["1970-01-01T00:00:00.000001999", "9999-12-31T23:59:59.9999999"],
        pa.timestamp("us"),
        dt.datetime.fromisoformat,
    ),
    (["0.1234567890123456789", "1e-3"], pa.string(), str),
    (["1.9", "1.10", "2"], pa.string(), str),
    (["1.5", "1.50", "2.25"], pa.float64(), float),
    (["1.9", "1.10", "4.75"], pa.float64(), float),
    (["1.10", "2.20"], pa.float64(), float),
    (["1234", "12E3"], pa.string(), str),
    (["1", "2E3"], pa.string(), str),
    (["INF"], pa.string(), str),
    (["1234", "1e05"], pa.string(), str),
    (["3/14/26"], pa.string(), str),
    (["1970-01-01T00:00:00.0000000001"], pa.string(), str),
    (["2026-03-04 12:00:00 CET"], pa.string(), str),
    (["12:00:00", "23:59:59.5"], pa.time64("us"), dt.time.fromisoformat),
    ([], pa.null(), None),
]


@pytest.mark.parametrize("lead_rows", [0, 1500], ids=["in the sample", "after it"])
def test_types_lose_nothing(ingest, lead_rows):
    """Rows with only the first value come first, and are long enough to outlast the sample."""
    columns = {"pad": ["x" * 400] * lead_rows + ["x"] * 5}
    expected = dict(columns)
    for place, (texts, kind, read) in enumerate(TYPES):
        cells = (texts[:1] or [None]) * lead_rows + texts + [None] * (5 - len(texts))
        columns[f"c{place}"] = cells
        expected[f"c{place}"] = pa.array([cell and read(cell) for cell in cells], kind)
    text = as_csv([columns, *zip(*columns.values(), strict=True)])
    assert_same(ingest(text, *SMALL), pa.table(expected))


def test_numbers_and_times_are_read_exactly(ingest):
    rng = random.Random(1)
    rows = []
    for _ in range(10_000):
        digits = str(rng.randrange(10 ** rng.randint(1, 17)))
        point = rng.randint(0, len(digits) - 1)
        zone = dt.timezone(dt.timedelta(minutes=rng.randint(-840, 840)))
        moment = dt.datetime.fromtimestamp(rng.randint(-(10**10), 10**10), zone)
        rows.append(
            [
                f"{rng.choice('- ').strip()}{digits[: min(point, 15)] or 0}.{digits[point:]}",
                repr(struct.unpack("d", struct.pack("Q", rng.randrange(0x7FF << 52)))[0]),
                str(rng.randint(-(2**63), 2**63 - 1) >> rng.randrange(64)),
                moment.replace(microsecond=rng.choice([0, rng.randrange(10**6)])).isoformat(),
            ]
        )
    readers = [float, float, int, dt.datetime.fromisoformat]
    kinds = [pa.float64(), pa.float64(), pa.int64(), TIME]
    columns = zip(zip(*rows, strict=True), readers, kinds, strict=True)
    expected = pa.table([pa.array(map(r, c), k) for c, r, k in columns], names=list("abcd"))
    assert_same(ingest(as_csv(["abcd", *rows])), expected)


@pytest.mark.parametrize("piped", [False, True])
def test_types_that_change_after_a_million_rows(ingest, piped):
    text = "a,b,c,d\n" + "1,2,,3\n" * 1_000_001 + "1.5,2,,3\n1,x,,3\n1,2,2026-03-04,3\n"
    kinds = {"a": pa.float64(), "b": pa.string(), "c": pa.date32(), "d": pa.int64()}
    options = pyarrow.csv.ConvertOptions(column_types=kinds)
    expected = pyarrow.csv.read_csv(io.BytesIO(text.encode()), convert_options=options)
    assert_same(ingest(text, *SMALL, piped=piped), expected)
    assert 'line 1000004: "x" in column "b" makes it a column of strings' in ingest.said


@pytest.mark.parametrize("limit", ["0", "512K"])
def test_a_pipe_needs_its_copy_only_to_start_over(ingest, limit):
    text = "a\n" + "1234567\n" * 400_000
    flags = [*SMALL, "--temp-limit", limit]
    assert ingest(text, *flags, piped=True).num_rows == 400_000
    assert "--temp-limit" in ingest.error(text + "x\n", *flags, piped=True)


def test_a_late_row_settles_what_was_ambiguous(ingest):
    lead = f"03/04/2026;1.234;{'x' * 400}\n" * 2000
    table = ingest(f"day;n;pad\n{lead}03/14/2026;1.234,5;x\n", *SMALL)
    assert table.slice(0, 1).select([0, 1]).to_pylist() == [{"day": DAY, "n": 1234.0}]


@pytest.mark.parametrize(
    ("text", "line", "value", "flags", "first"),
    [
        ("v\n01/01/2026\n03/04/2026\n", 3, "03/04/2026", ["--date-order", "mdy"], DAY),
        ("v\n1.234\n1,5\n", 2, "1.234", ["--decimal", ","], 1234),
        ("w;v\n1,5;1.234\n", 2, "1.234", ["--decimal", ","], 1234),
        ("w;v\nx;1,234\n", 2, "1,234", ["--decimal", ","], 1.234),
        ('w,v\nx,"1,234"\n', 2, "1,234", ["--decimal", "."], 1234),
        ('w,v\nx,"1,2"\n', 2, "1,2", ["--type", "v=string"], "1,2"),
    ],
)
def test_what_is_ambiguous_names_its_flag(ingest, text, line, value, flags, first):
    delimiter = ["--delimiter", ";"] if text.startswith("v") else []
    message = ingest.error(text, *delimiter)
    assert f'input0, line {line}: "{value}" in column "v" is ambiguous' in message
    assert flags[0] in message
    assert ingest(text, *delimiter, *flags)["v"][line - 2].as_py() == first


def test_dates_in_both_orders(ingest):
    text = "v\n14/03/2026\n03/14/2026\n"
    assert 'line 3: "03/14/2026"' in ingest.error(text)
    table, [reject] = ingest.with_rejects(text, "--date-order", "dmy")
    assert (table["v"].to_pylist(), reject["line"]) == ([dt.date(2026, 3, 14)], 3)


def test_time_column(ingest):
    flags = ["--time", "T"]
    assert ingest("t,n\n2026-03-04,1\n", *flags)["t"].to_pylist() == [DAY]
    assert ingest('{"t":1772625600000000001}', *flags)["t"][0].value == 1772625600000000001
    assert ingest('{"t":"1772625600"}', *flags)["t"].to_pylist() == [NOON.replace(tzinfo=UTC)]
    assert "--epoch-unit" in ingest.error("t,n\n20260304,1\n", *flags)
    assert ingest("t,n\n20260304,1\n", *flags, "--time-format", "%Y%m%d")["t"][0].as_py() == DAY
    assert ingest("t,n\n-1500,1\n", *flags, "--epoch-unit", "ms")["t"][0].value == -1_500_000
    assert 'line 2: "soon" in column "t" is not a date' in ingest.error("t,n\nsoon,1\n", *flags)
    for text in ("a,b\n1,2\n", '{"a":1,"b":2}'):
        assert 'no column "T" for --time; the columns are a, b' in ingest.error(text, *flags)
    late = as_lines([{"a": "x" * 400}] * 2000 + [{"t": 1772625600}])
    assert ingest(late, *flags, *SMALL)["t"].drop_null().to_pylist() == [NOON.replace(tzinfo=UTC)]


def test_overrides(ingest):
    text = "a,b,c,d,e,f,g\n007,1.50,12.0,yes,1772625600,1.1,1\n"
    flags = ["--type=a=int8,b=decimal(5,2)", "--type=C=uint16,d=bool,e=timestamp_s,f=real,g=text"]
    expected = [
        pa.array([7], pa.int8()),
        pa.array([Decimal("1.50")], pa.decimal128(5, 2)),
        pa.array([12], pa.uint16()),
        pa.array([True]),
        pa.array([NOON], pa.timestamp("s")),
        pa.array([1.1], pa.float32()),
        pa.array(["1"]),
    ]
    assert_same(ingest(text, *flags), pa.table(expected, names=list("abcdefg")))
    values = ["127", "128", "-128", "-129", "1.5", "x", "NA"]
    table, rejects = ingest.with_rejects("a\n" + "\n".join(values), "--type", "a=int8")
    assert table["a"].to_pylist() == [127, -128, None]
    assert [reject["row"] for reject in rejects] == ["128", "-129", "1.5", "x"]
    nested = ingest('{"a":{"b":[{"c":"1"}],"d":{"e": 1}}}', "--type", "a.b[].c=int8,a.d=json")
    assert nested.to_pylist() == [{"a": {"b": [{"c": 1}], "d": '{"e": 1}'}}]
    assert 'no column "z" for --type' in ingest.error(text, "--type", "z=int8")


@pytest.mark.parametrize(
    "flag",
    [
        *["--type=a", "--type=a=number", "--type=a=decimal(39,0)", "--delimiter=ab"],
        *["--encoding=none", "--skip-rows=-1", "--time-format=%Q", "--epoch-unit=h"],
    ],
)
def test_wrong_flags(ingest, flag):
    assert flag.partition("=")[0] + " takes" in ingest.error(CLEAN, flag, status=2)


def test_later_inputs_keep_to_the_table(ingest, hr):
    ingest.table = ingest.folder / "table"
    first = {"zip": ["00501"], "x": [1.5], "n": pa.array([1], pa.int32()), "at": [NOON]}
    write_table(ingest.table / "first.arrow", first)
    added = ingest("AT,n,x,zip\n1772625600,1,2,10001\n", same_table=True)
    assert added.schema.types == [pa.timestamp("us"), pa.int32(), pa.float64(), pa.string()]
    assert ingest('{"n":5000000000,"zip":7}', same_table=True).to_pylist() == [
        {"n": 5_000_000_000, "zip": "7"}
    ]
    message = ingest.error("n,zip\n1,1\nabc,2\n", "--type", "n=int64", same_table=True)
    assert 'line 3: "abc" in column "n" does not fit int64' in message
    assert hr.on(t=ingest.table).rows("SELECT sum(n), max(zip) FROM t") == [(5_000_000_002, "7")]


def test_inputs_with_different_columns(ingest):
    inputs = ["a,b\n1,x\n", "", "c;B;a\n1,5;y;2\n", gzip.compress(b'{"d":true,"a":3.5}')]
    assert ingest(inputs).to_pydict() == {
        "a": [1, 2, 3.5],
        "b": ["x", "y", None],
        "c": [None, 1.5, None],
        "d": [None, None, True],
    }


# ---- Many blocks ----


@pytest.mark.threaded
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_quotes_across_blocks(ingest, line_end):
    rng = random.Random(2)
    pieces = ['"', '""', ",", "\n", "\r\n", "é", "x" * 70, " ", "a"]
    words = ["w" + "".join(rng.choices(pieces, k=rng.randint(0, 6))) for _ in range(500)]
    codes = ["a", "b" * 8, "b" * 9, "c" * 20, "c" * 19 + "d", None]
    rows = [[n, rng.choice(words), rng.choice(codes), rng.choice(words)] for n in range(30_000)]
    rows[20_000][1] = "long\n" * 300_000
    text = as_csv(["abcd", *rows], lineterminator=line_end)
    table, [reject] = ingest.with_rejects(text + "bad", *SMALL, "--threads", "3")
    assert table.to_pylist() == [dict(zip("abcd", row, strict=True)) for row in rows]
    assert reject["line"] == text.count("\n") + 1


def test_late_windows_1252(ingest):
    lead = "n,s\n" + f"1,{'x' * 400}\n" * 3000
    assert ingest(f"{lead}2,€é\n".encode("cp1252"), *SMALL)["s"][-1].as_py() == "€é"
    mixed = f"n,s\n1,é\n{lead[4:]}".encode() + b"2,\xe9\n"
    assert "line 3003: the row has bytes that are not text" in ingest.error(mixed)
    assert "--encoding" in ingest.error(b"n,s\n2,\xe9\n" + f"{lead[4:]}1,é\n".encode())


def test_rows_too_long_for_the_budget(ingest):
    message = ingest.error("a,b\n" + "1,2\n" * 100_000 + '3,"' + "x\n" * 3_000_000, *SMALL)
    assert "line 100002: this row is longer than" in message


# ---- JSON ----


def random_value(rng, kind):
    if rng.random() < 0.15:
        return None
    if isinstance(kind, dict):
        keys = rng.sample(list(kind), rng.randint(0, len(kind)))
        return {key: random_value(rng, kind[key]) for key in keys}
    if isinstance(kind, list):
        return [random_value(rng, kind[0]) for _ in range(rng.randint(0, 3))]
    return kind(rng)


@pytest.mark.threaded
def test_json_agrees_with_duckdb(ingest):
    def text(rng):
        return "s" + "".join(rng.choices('ab"\\/\n\t\x00é€😀', k=rng.randint(0, 12)))

    shape = {
        "id": lambda rng: rng.getrandbits(62),
        "user": {
            "name": text,
            'é"': lambda rng: rng.random() < 0.5,
            "geo": {"x": random.Random.random},
        },
        "tags": [lambda rng: rng.choice(["a", "b"])],
        "items": [{"sku": text, "sizes": [[lambda rng: rng.randint(-9, 9)]]}],
    }
    rng = random.Random(3)
    objects = [random_value(rng, shape) or {} for _ in range(12_000)]
    objects += [{"late": 1, "user": {"later": [1.5]}, "items": [{"last": "x"}]}]
    lines = as_lines(objects[:6000]) + as_lines(objects[6000:], ensure_ascii=False, separators=",:")
    table = ingest(lines, *SMALL)
    path = ingest.folder / "input0"
    expected = open_duckdb().sql(f"FROM read_ndjson('{path}', sample_size = -1)").to_arrow_table()
    assert table.to_pylist() == expected.to_pylist()
    assert table.column_names == expected.column_names


def test_json_of_mixed_kinds_stays_as_written(ingest):
    lines = '{"a":1.50,"b":{"x": 1},"c":"7","d":[],"e":NaN,"f":{}}\n{"a":"x","b":[2],"e":1}'
    table = ingest(lines)
    assert table.drop_columns("e").to_pydict() == {
        "a": ["1.50", "x"],
        "b": ['{"x": 1}', "[2]"],
        "c": ["7", None],
        "d": [[], None],
        "f": [{}, None],
    }
    assert table["e"].is_nan().to_pylist() == [True, False]
    assert ingest('{"a":{"b":1,"b":2}}').to_pydict() == {"a": ['{"b":1,"b":2}']}


def test_json_depth_and_width_are_bounded(ingest):
    deep = "[" * 200 + "]" * 200
    value = ingest(f'{{"a":{deep}}}')["a"][0].as_py()
    assert json.dumps(value).replace('"', "") == deep
    assert "nested too deeply" in ingest.error('{"a":' + "[" * 100_000)
    maps = [{"m": {f"key{n}": n}, "pad": "x" * 2000} for n in range(600)]
    assert ingest(as_lines(maps), *SMALL)["m"].to_pylist() == [json.dumps(o["m"]) for o in maps]
    assert "more than 10000 columns" in ingest.error(
        as_lines([{f"k{n}": 1 for n in range(10_001)}])
    )


@pytest.mark.threaded
def test_sparse_json_fits_a_small_budget(ingest):
    table = ingest(as_lines({f"k{n % 300}": n} for n in range(30_000)), *SMALL)
    assert table.shape == (30_000, 300)
    assert table["k7"].drop_null().to_pylist() == list(range(7, 30_000, 300))


# ---- Bad rows and bad files ----

BAD_ROWS = {
    "csv": [
        (b"1,2", "has 2 fields, not 3"),
        (b"x,2,3,4", "has 4 fields, not 3"),
        (b'x,"open,3', "quote that opens field 2"),
        (b'x,"a"b,3', "quote that opens field 2"),
        (b"x,\xff,1772625600", "not text"),
        (b"n,s,t", "repeats the header"),
        (b"x,s,never", "not a date or a time"),
    ],
    "json": [
        (b'{"n":"x","new":1,"s":', "line ends inside an object"),
        (b'{"n":1,}', "expected a key"),
        (b'{"n":01}', "leading zero"),
        (b'{"n":1.}', "expected a digit"),
        (b'{"n":tru}', "expected a value"),
        (b'{"n":1,"n":}', "expected a value"),
        (b'{"n":1} 2', "more after the object"),
        (b"[1]", "expected an object"),
        (b'{"l":[{"a":1,"b":}]}', "expected a value"),
        (b'{"s":"a\tb"}', "control character"),
        (b'{"s":"\\ud800\\u004"}', "escape"),
        (b'{"s":"\\x41"}', "escape"),
        (b'{"s":"\xc0\x80"}', "not text"),
        (b'{"s":"\xed\xa0\x80"}', "not text"),
        (b'{"\\u0000":1}', "NUL"),
        (b'{"n":"x","t":{}}', "not a date or a time"),
    ],
}


@pytest.mark.parametrize("form", BAD_ROWS)
def test_bad_rows_leave_no_trace(ingest, form):
    """The last row widens a column, so that every bad row is met twice."""
    text = "é" * 200
    spell = {
        "csv": lambda n: f"{n},{text},1772625600",
        "json": lambda n: f'{{"n":{n},"s":"{text}","t":1772625600,"l":[{{"a":1}}]}}',
    }[form]
    lines = [spell(n).encode() for n in [*range(3000), 0.5]]
    lines[:0] = [b"n,s,t"] if form == "csv" else []
    flags = ["--time", "t", *SMALL]
    clean = ingest(b"\n".join(lines), *flags)
    places = [20 + 170 * (i // 2) + i for i in range(len(BAD_ROWS[form]))]
    for place, (row, _) in zip(places, BAD_ROWS[form], strict=True):
        lines.insert(place, row)
    assert f"input0, line {places[0] + 1}: " in ingest.error(b"\n".join(lines), *flags)
    table, rejects = ingest.with_rejects(b"\n".join(lines), *flags)
    assert_same(table, clean)
    for place, (row, reason), reject in zip(places, BAD_ROWS[form], rejects, strict=True):
        assert (reject["file"], reject["line"]) == ("input0", place + 1)
        assert reason in reject["reason"]
        assert (bytes.fromhex(reject["hex"]) if "hex" in reject else reject["row"].encode()) == row


def test_quotes_as_ordinary_text(ingest):
    assert ingest('a,b\n5" disk,x"y"\n').to_pylist() == [{"a": '5" disk', "b": 'x"y"'}]
    assert ingest('a,b\n"",\n')[0].to_pylist() == [""]
    text = 'a\tb\n"so" he said\t1\n'
    assert "--quote none" in ingest.error(text)
    assert ingest(text, "--quote", "none")["a"].to_pylist() == ['"so" he said']


def test_only_bad_rows(ingest):
    assert "line 1: " in ingest.error('{"a":\n')
    table, rejects = ingest.with_rejects('{"a":\n')
    assert (table.num_rows, len(rejects)) == (0, 1)


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_damaged_compression(ingest, pack):
    data = pack(("a\n" + "".join(f"{n}\n" for n in range(200_000))).encode())
    flags = [*SMALL, "--rejects", ingest.folder / "rejects"]
    for size in (4, len(data) // 2, len(data) - 1):
        assert "input0 is truncated" in ingest.error(data[:size], *flags)
    assert "data is damaged" in ingest.error(data + b"and more", *flags)


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"PAR1\x15\x04", "Parquet"),
        (b"PK\x03\x04\x14", "spreadsheet"),
        (b"BZh91AY&SY", "bzip2"),
        (bytes(range(256)), "is not CSV"),
        (b'[\n {"a": 1}\n]', "one JSON array"),
        (b'{\n "a": 1\n}', "each must be on one line"),
        (b"{}\n{}\n", "only empty objects"),
        (b'"a,b\n1,2\n', "quote in the first row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(ingest, data, named):
    assert named in ingest.error(data)


def test_rows_with_a_few_keys_out_of_thousands_are_refused(ingest):
    def rows(count, keys_each):
        objects = ({f"k{(n + k) % 1000}": n for k in range(keys_each)} for n in range(count))
        return "\n".join(map(json.dumps, objects))

    assert "spread over 1000 columns" in ingest.error(rows(20_000, 1))
    assert ingest(rows(1000, 1)).shape == (1000, 1000)
    assert ingest(rows(4500, 8)).shape == (4500, 1000)


def test_damaged_json_is_judged_as_python_judges_it(ingest):
    rng = random.Random(3)
    sound = r'{"s":"a\u00e9\ud83d\ude00\n\/", "n":-1.5e3,"l":[0,{"x":null},[ ]],"o":{"t":true}}'
    lines = ['{"v":0}']
    for _ in range(5000):
        at = rng.randrange(len(sound))
        new = rng.choice(["", *'{}[]",:\\ \t0-+.eEu1\x01\x0c\x7fé'])
        lines.append(f'{{"v":{sound[:at]}{new}{sound[at + rng.randint(0, 1) :]}}}')

    def is_bad(line):
        try:
            json.loads(line)
        except ValueError:
            return True
        return False

    _, rejects = ingest.with_rejects("\n".join(lines), "--type", "v=json")
    assert [reject["row"] for reject in rejects] == [*filter(is_bad, lines)]
