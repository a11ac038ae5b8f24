"""Text from logs and other programs is read whole and as it is meant, or not at all."""

import datetime as dt
import json
import random
import subprocess

import pyarrow as pa
import pytest

from harness import BINARY, TIMEOUT_S, run, write_table
from text_ingest import Ingest

SMALL = ("--memory", "32M")


@pytest.fixture
def ingest(tmp_path):
    return Ingest(tmp_path)


def as_rows(table):
    return [list(row.values()) for row in table.to_pylist()]


# ---- Layouts ----

LOGS = [
    "10:00:00,123 INFO started\n10:00:01,456 WARN slow\n",
    "2026-03-04 10:00:00,123 - app - up\n2026-03-04 10:00:01,456 - db - slow, very\n",
    "[2026-03-04 10:00:00,123] {a.py:1} up\n[2026-03-04 10:00:01,456] {b.py:2} down\n",
    "2026-03-04 10:00:00,123|INFO|up\n2026-03-04 10:00:01,456|WARN|down\n",
    "Mar  4 10:00:00 host sshd[1]: key, for bo\nMar  4 10:00:01 host cron[2]: ran, ok\n",
    "at=1 level=info msg=a,b\nat=2 level=warn msg=c,d\n",
]
UNNAMED = ["column0", "column1"]
LAYOUTS = {
    "comment above data": ("# made today\na\t1\nb\t2\n", UNNAMED, [["a", 1], ["b", 2]]),
    "comment as wide": ("# by Ann, today\nk,n\na,1\n", ["k", "n"], [["a", 1]]),
    "comment with a quote": ('#"x\n\n#y\nk;v\na;b\n', ["k", "v"], [["a", "b"]]),
    "comment above one column": ("# ids\nid\n1\n", ["id"], [[1]]),
    "comment above json": ('# dump\n{"k":"a","n":1}\n', ["k", "n"], [["a", 1]]),
    "header with a hash": ("##v4\n#k\tn\na\t1\n", ["#k", "n"], [["a", 1]]),
    "header of numpy": ("# k,n\n5,1\n", ["# k", "n"], [[5, 1]]),
    "rows with a hash": (
        "#f00,1\n#0f0,2\nred,3\n",
        UNNAMED,
        [["#f00", 1], ["#0f0", 2], ["red", 3]],
    ),
    "iis": (
        "#Software: IIS\r\n#Fields: ip n \r\na 1\r\n#Date: 2026-03-04\r\n#Fields: ip n \r\nb -\r\n",
        ["ip", "n"],
        [["a", 1], ["b", None]],
    ),
    "cloudfront": ("#Version: 1.0\n#Fields: ip n\na b\t1\n", ["ip", "n"], [["a b", 1]]),
    "zeek": ("#fields\tip\tn\n#types\taddr\tcount\na\t1\n#close\t9\n", ["ip", "n"], [["a", 1]]),
    "log without rows": ("#Version: 1.0\n#Fields: ip n\n", [], []),
    "spaces": ("a b\n1 2\n3 4\n", ["a", "b"], [[1, 2], [3, 4]]),
    "spaces and dashes": ("a b\n1 -\n3 4\n", ["a", "b"], [[1, None], [3, 4]]),
    "aligned": ("  a   b\n  1  20\n300   4\n", ["a", "b"], [[1, 20], [300, 4]]),
    "spaces and quoted commas": (
        '1 2 "x, y"\n3 4 "z, w"\n',
        [*UNNAMED, "column2"],
        [[1, 2, "x, y"], [3, 4, "z, w"]],
    ),
    "a time and a count": (
        "10:00:00,123\n10:00:01,456\n",
        UNNAMED,
        [[dt.time(10), 123], [dt.time(10, 0, 1), 456]],
    ),
    "words in a first row": (
        "a,b\nx,x\n1,2\n3,4\n",
        ["a", "b"],
        [["x", "x"], ["1", "2"], ["3", "4"]],
    ),
    "total as a category": (
        "k,n\nTotal,1\na,1\nTotal,2\n",
        ["k", "n"],
        [["Total", 1], ["a", 1], ["Total", 2]],
    ),
    "hive": ("a\x011\nb\x012\n", UNNAMED, [["a", 1], ["b", 2]]),
    "one column of names": ("name\nAnn Lee\nBo Li\n", ["name"], [["Ann Lee"], ["Bo Li"]]),
    "one column of prose": ("search term\nred mug\ncup\n", ["search term"], [["red mug"], ["cup"]]),
    "one column of times": (
        "created at\n2026-03-04 10:00:00\n",
        ["created at"],
        [[dt.datetime(2026, 3, 4, 10)]],
    ),
    "ids for a header": ("u1,buy\nu22,view\n", UNNAMED, [["u1", "buy"], ["u22", "view"]]),
    "paths for a header": ("/a,x\n/b,y\n", UNNAMED, [["/a", "x"], ["/b", "y"]]),
    "years for a header": ("2024,x\n2025,y\n", UNNAMED, [[2024, "x"], [2025, "y"]]),
    "truths for a header": ("a,true\nb,false\n", UNNAMED, [["a", True], ["b", False]]),
    "a gap for a header": ("1,-\n2,5\n", UNNAMED, [[1, "-"], [2, "5"]]),
    "days as names": ("k,2026-03-04\na,1\n", ["k", "2026-03-04"], [["a", 1]]),
    "lines in a cell": ('n,s\n1,"Hi\nBo, bye"\n', ["n", "s"], [[1, "Hi\nBo, bye"]]),
    "lines in a cell between tabs": ('n\ts\n1\t"a\nb"\n', ["n", "s"], [[1, "a\nb"]]),
    "spark": (
        'n;s\n1;"a\\"b\\\\"\n2;C:\\new\n3;"27\\""\n',
        ["n", "s"],
        [[1, 'a"b\\'], [2, "C:\\new"], [3, '27"']],
    ),
    "mysql": (
        "1\ta\\\tb\n\\N\tc\\\nd\\\\\n3\te\n",
        UNNAMED,
        [[1, "a\tb"], [None, "c\nd\\"], [3, "e"]],
    ),
    "paths in quotes": (
        'n,s\n1,"C:\\a\\"\n2,"\\\\b"\n',
        ["n", "s"],
        [[1, "C:\\a\\"], [2, "\\\\b"]],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(ingest, layout):
    text, names, rows = LAYOUTS[layout]
    table = ingest(text)
    assert (table.column_names, as_rows(table)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "flags", "row_count"),
    [
        (
            "Mar 4 host sshd: opened\nMar 4 host cron: ran a job\n",
            ["--delimiter", "tab", "--no-header"],
            2,
        ),
        ("user event\nann buy\nbo view\n", ["--delimiter", " "], 2),
        ('a "x, y"\nb c "z, w"\n', ["--delimiter", "tab"], 1),
        ('k=1 m="a, b"\nk=x m="c, d"\n', ["--delimiter", "tab"], 2),
        *[(log, ["--delimiter", "tab"], 2) for log in LOGS],
        ("k:n\na:1\n", ["--delimiter", ":"], 1),
        ("Report\na\t1\nb\t2\n", ["--skip-rows", "1"], 2),
        ("# by Ann, today\nk,v\na,b\n", ["--skip-rows", "1"], 1),
        ("When,,What\nday,k,n\n2026-03-04,a,1\n", ["--skip-rows", "1"], 1),
        ("buy,ann\nview,bo\nbuy,cy\n", ["--no-header"], 3),
        ("abc,100\n123,200\n", ["--no-header"], 2),
        ("a,1999\nb,15\n", ["--no-header"], 2),
        ('k\tv\na\t"mug\nb\tx\nc\t27"\n', ["--quote", "none"], 3),
        ('k\tv\n"a\tx\nb\t27"\n', ["--quote", "none"], 2),
        ('n,v\n1,"mug\n2,27"\n', ["--quote", '"'], 1),
        ("k;n\na;1.234\n", ["--decimal", ","], 1),
        ("k,v\n1,Москва\n".encode("cp1251"), ["--encoding", "cp1251"], 1),
        ("k,v\n1,東京\n".encode("sjis"), ["--encoding", "sjis"], 1),
    ],
)
def test_what_is_not_certain_names_its_flag(ingest, text, flags, row_count):
    assert flags[0] in ingest.error(text, "--rejects", ingest.folder / "rejects")
    assert ingest(text, *flags).num_rows == row_count


@pytest.mark.parametrize("count", [3, 100_000])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Total,7,7.5\n"),
        ("", '"Grand Total",7,7.5\r\n,,\r\n'),
        ("", ",TOTAL,7.5"),
        ("", "# made by Ann, today, at noon\n"),
        ("s,degC,m/s\n", ""),
        (",[kg],[m]\n", ""),
        ("--,----,---\n", ""),
    ],
)
def test_totals_and_units_are_no_data(ingest, above, below, count):
    text = f"k,n,x\n{above}" + "1,2,2.5\n" * count + below
    assert "--type" in ingest.error(text, *SMALL)
    table, [reject] = ingest.with_rejects(text, *SMALL)
    assert table.equals(ingest("k,n,x\n" + "1,2,2.5\n" * count))
    assert reject["row"] == (above + below).splitlines()[0]
    assert ingest(text, "--type", "k=string").num_rows == count + 1


@pytest.mark.parametrize("blank_lines", [0, 1000])
def test_a_total_is_found_at_the_end_of_a_block(ingest, blank_lines):
    block_bytes, total = 1 << 20, "Total,7,7.5\r\n" + "   \n" * blank_lines
    size = block_bytes - len(total) + 2 * blank_lines
    rows = "1,2,2.5\n" * (size // 8 - 1) + "1,2,2.5" + "5" * (size % 8) + "\n"
    assert "a total" in ingest.error("k,n,x\n" + rows + total, "--memory", "1G", "--threads", "1")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "Łukasz Łódź Małgorzata Gdańsk Paweł Wrocław"),
        ("cp1250", "Jiří Plzeň Tomáš Budějovice Dvořák Němec"),
        ("iso8859-2", "Győr Petőfi Erdős Pécs Szűcs Kovács"),
        ("cp1254", "Ayşe İstanbul Çağrı Muğla Yılmaz Eskişehir"),  # noqa: RUF001
        ("cp1257", "Rīga Jānis Bērziņš Liepāja Ozoliņš"),
        ("cp1252", "Genève Hélène François crème Noël château"),
        ("cp1252", "Søren Tromsø Malmö España João città Straße"),
        ("cp1252", "£5 20°C café ½ m² €4"),
    ],
)
def test_no_code_page_is_read_as_another(ingest, encoding, words):
    words = words.split() * 5
    data = ("n,s\n" + "".join(f"1,{word}\n" for word in words)).encode(encoding)
    flags = [] if encoding == "cp1252" else ["--encoding", encoding]
    assert not flags or "--encoding" in ingest.error(data)
    assert ingest(data, *flags)["s"].to_pylist() == words


def test_the_first_line_of_a_log_is_not_lost_as_its_header(ingest):
    text = "Mar 4 host sshd: opened\nMar 4 host cron: ran a job\n"
    assert "--no-header" in ingest.error(text, "--delimiter", "tab")


def test_late_surprises_stop(ingest):
    lead = f"{'x' * 400}\t1\n" * 3000
    assert "line 3001: a quote that opens" in ingest.error(f'{lead}"a\t1\nb"\t2\n', *SMALL)
    late = f'{lead}"a\\"b"\t2\n'
    assert "--escape quoted" in ingest.error(late)
    assert ingest(late, "--escape", "quoted")[0][-1].as_py() == 'a"b'
    assert "line 3: the log goes on" in ingest.error("#Fields: a b\n1 2\n#Fields: b a\n2 1\n")


@pytest.mark.threaded
@pytest.mark.parametrize("quote", ['"', ""])
def test_escapes_across_blocks(ingest, quote):
    rng = random.Random(4)
    words = ["w" + "".join(rng.choices(['"', "\\", ",", "\n", "x" * 90], k=4)) for _ in range(9000)]
    escaped = str.maketrans({mark: "\\" + mark for mark in ('\\"' if quote else "\\,\n")})
    text = "".join(f"{n},{quote}{word.translate(escaped)}{quote}\n" for n, word in enumerate(words))
    assert ingest("n,s\n" + text, *SMALL)["s"].to_pylist() == words


# ---- Values ----


def test_versions_stay_as_written(ingest):
    table = ingest(
        'appVersion,os_ver,conversion,v,n\n2.50,17,2.50,"3.50",1\n2.5,17.4,2.5,"3.5",2\n'
    )
    assert as_rows(table) == [["2.50", "17", 2.5, "3.50", 1], ["2.5", "17.4", 2.5, "3.5", 2]]
    assert ingest('{"version":1.10,"n":12E3}').to_pylist() == [{"version": 1.1, "n": 12000}]
    assert as_rows(ingest("version\n1.9\n", same_table=True)) == [[1.9]]
    assert as_rows(ingest("version\n1.10\n", same_table=True)) == [["1.10"]]


@pytest.mark.parametrize(
    ("written", "flags", "time"),
    [
        ("2026030410", ["--time-format", "%Y%m%d%H"], "2026-03-04 10:00"),
        ("2603041015", ["--time-format", "%y%m%d%H%M"], "2026-03-04 10:15"),
        ("2026030410", ["--epoch-unit", "s"], "2034-03-15 10:13:30"),
        ("46085.4166666667", ["--epoch-unit", "excel"], "2026-03-04 10:00"),
        ("59", ["--epoch-unit", "excel"], "1900-02-28"),
        ("3/4/26 10:00", ["--date-order", "mdy"], "2026-03-04 10:00"),
        ("26-03-14 10:00", ["--time-format", "%y-%m-%d %H:%M"], "2026-03-14 10:00"),
        ("26/03/04 10:00", ["--time-format", "%y/%m/%d %H:%M"], "2026-03-04 10:00"),
    ],
)
def test_times_that_need_a_flag(ingest, written, flags, time):
    text = f"t,n\n{written},1\n"
    assert flags[0] in ingest.error(text, "--time", "t")
    found = ingest(text, "--time", "t", *flags)["t"][0].as_py()
    assert found == dt.datetime.fromisoformat(time).replace(tzinfo=dt.UTC)


def test_times_that_need_none(ingest):
    for written in ("3/14/26", "14/03/26", "14.03.26", "14-Mar-26"):
        assert ingest(f"t\n{written}\n", "--time", "t")["t"][0].as_py() == dt.date(2026, 3, 14)
    assert ingest("t\n2026030410\n2026030499\n", "--time", "t")["t"][0].as_py().year == 2034


def test_nested_time_and_order(ingest, hr):
    rows = [{"n": 1, "p": {"a.t": 1772708400, "u": "a"}}, {"n": 2}]
    rows += [{"n": n, "p": {"a.t": 1772618400, "u": u}} for n, u in ((3, "a"), (4, "c"), (5, "b"))]
    text = "\n".join(map(json.dumps, rows))
    assert ingest(text, "--sort", "p.u desc,n")["n"].to_pylist() == [4, 5, 1, 3, 2]
    assert ingest(text, "--time", "P.a.t", "--sort", "p.u").column_names == ["n", "p"]
    assert hr.on(t=ingest.table).rows("SELECT day::text, n FROM t") == [
        *[("2026-03-04", n) for n in (3, 5, 4)],
        *[("2026-03-05", 1), (None, 2)],
    ]
    assert 'no column "p.x"' in ingest.error(text, "--sort", "p.x", status=2)


# ---- JSON ----


@pytest.mark.threaded
@pytest.mark.parametrize("gap", ["", " "])
def test_objects_on_one_line_longer_than_any_row(ingest, gap):
    objects = [{"n": n, "o": {"s": '}{"\\' + "x" * 200}} for n in range(15_000)]
    texts = [json.dumps(each) for each in objects]
    texts.insert(9000, '{"n":oops}')
    table, [reject] = ingest.with_rejects(gap.join(texts), *SMALL)
    assert table.to_pylist() == objects
    assert (reject["line"], reject["row"].strip()) == (1, '{"n":oops}')


def test_repeated_keys(ingest):
    lines = [
        '{"a":1,"o":{"k":"x","k":"x"},"l":[{"m":[0]}]}',
        '{"a":"x","l":[{"m":[1,2]},{"m":[3]}],"o":{"k":"y"},"a":2,"l":[{"m":[4]}],"o":{}}',
        '{"a":3,"a":null,"l":[]}',
    ]
    assert as_rows(ingest("\n".join(lines))) == [
        [1, {"k": "x"}, [{"m": [0]}]],
        [2, {"k": None}, [{"m": [4]}]],
        [None, None, []],
    ]
    assert "its last value is taken" in ingest.said


def test_half_a_surrogate_pair(ingest):
    table = ingest(r'{"s":"a\ud83d","t":"\ude00\ud83d\u0041\ud83d\ude00"}')
    assert as_rows(table) == [["a\ufffd", "\ufffd\ufffdA😀"]]


def test_keys_in_any_case_are_one_column(ingest):
    table = ingest(['{"userId":1,"o":{"K":1}}', '{"userid":2,"o":{"k":2}}', "USERID\n3\n"])
    assert table.to_pydict() == {"userId": [1, 2, 3], "o": [{"K": 1}, {"K": 2}, None]}


@pytest.mark.threaded
@pytest.mark.parametrize("lead_rows", [1, 3000])
def test_keys_of_one_object_are_not(ingest, lead_rows):
    rows = [{"e": 1, "pad": "x" * 400}, {"E": "x"}] * lead_rows + [{"E": "y", "e": 2}]
    table = ingest("\n".join(map(json.dumps, rows)), *SMALL)
    assert table.select(["e", "E"]).to_pylist() == [{k: row.get(k) for k in "eE"} for row in rows]


# ---- No commit leaves a column unreadable ----

NANOS = "2026-03-04T23:59:59.999999999"


@pytest.mark.parametrize("distant", ["9999-12-31", "0001-01-01T00:00:00"])
@pytest.mark.parametrize(("shape", "path"), [('"%s"', "t"), ('{"l":["%s"]}', "t.l[1]")])
def test_distant_years_beside_nanoseconds(ingest, hr, distant, shape, path):
    def line(time):
        return '{"t":%s}' % (shape % time)

    ingest(line(distant))
    ingest(line(NANOS), same_table=True)
    assert "cut to microseconds" in ingest.said
    found = hr.on(t=ingest.table).rows(f"SELECT {path}::text FROM t")
    assert (found[0][0][:4], found[1][0]) == (distant[:4], "2026-03-04 23:59:59.999999")
    ingest(line(NANOS))
    assert "could not be read beside" in ingest.error(line(distant), same_table=True)


@pytest.mark.parametrize(("slow", "fast"), [(NANOS, "9999-12-31"), ("9999-12-31", NANOS)])
def test_two_ingests_at_once_are_held_to_the_same(ingest, hr, slow, fast):
    ingest("t\n2026-03-04T10:00:00\n")
    command = [BINARY, "ingest", "-", "-o", ingest.table]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # More than a pipe holds, so the table has been looked at by the time this returns.
        process.stdin.write(("t\n" + f"{slow}\n" * 150_000).encode())
        ingest(f"t\n{fast}\n", same_table=True)
        assert b"run this again" in process.communicate(timeout=TIMEOUT_S)[1]
    assert hr.on(t=ingest.table).rows("SELECT count(year(t)) FROM t") == [(2,)]


def test_nanoseconds_are_kept_where_they_can_be(ingest):
    ingest("t\n2026-03-04T10:00:00\n")
    assert ingest(f"t\n{NANOS}\n", same_table=True)["t"].type == pa.timestamp("ns")


def test_arrow_inputs_are_held_to_the_same(ingest, hr):
    ingest("t\n9999-12-31\n")
    source = write_table(ingest.folder / "in.arrow", {"t": pa.array([1999], pa.timestamp("ns"))})
    assert run("ingest", source, "-o", ingest.table).returncode == 0
    query = ["query", f"SELECT * FROM '{source}'", "--max-queries", "1"]
    assert run(*query, "-o", ingest.table).returncode == 0
    assert hr.on(t=ingest.table).rows("SELECT t FROM t WHERE year(t) = 1970") == [(1000,)] * 2


@pytest.mark.parametrize("values", [(2**60 + 1, 1.5), (1.5, 2**60 + 1)])
def test_floats_do_not_meet_large_whole_numbers(ingest, hr, values):
    ingest(f"id\n{values[0]}\n")
    assert str(2**60 + 1) in ingest.error(f"id\n{values[1]}\n", same_table=True)
    ingest("id\n7\n")
    ingest("id\n1.5\n", same_table=True)
    assert hr.on(t=ingest.table).rows("SELECT sum(id) FROM t") == [(8.5,)]
