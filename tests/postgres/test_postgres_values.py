"""Values of every type, to and from psycopg, in text and in binary."""

import csv
import io
import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

pytest.importorskip("psycopg")
import psycopg

from harness import write_table
from postgres_clients import connect, psql
from serving import serve

MOMENTS = [datetime(1, 1, 2), datetime(1969, 12, 31, 23, 59, 59, 1), datetime(2026, 7, 1, 12)]
TEXTS = ["", "NULL", 'a,"b"\\{}\t\n é😀', "\\.", "\\N"]

# Arrow's type, PostgreSQL's, and the values.
COLUMNS = [
    (pa.bool_(), "bool", [True, False]),
    (pa.int8(), "int2", [-128, 127]),
    (pa.uint8(), "int2", [255]),
    (pa.int16(), "int2", [-32768]),
    (pa.uint16(), "int4", [65535]),
    (pa.int32(), "int4", [-(2**31)]),
    (pa.uint32(), "int8", [2**32 - 1]),
    (pa.int64(), "int8", [-(2**63), 2**63 - 1]),
    (pa.uint64(), "numeric", [0, 2**64 - 1]),
    (pa.float32(), "float4", [1.5, -math.inf]),
    (pa.float64(), "float8", [0.1, 1e300, 5e-324, 100.0, math.inf]),
    (pa.decimal128(5, 5), "numeric", [Decimal("0.00001"), Decimal("-0.50000")]),
    (pa.decimal128(38, 2), "numeric", [Decimal("9" * 36 + ".99"), Decimal("10000.00"), 0]),
    (pa.decimal256(60, 7), "numeric", [Decimal("-1" + "0" * 50 + ".0000001")]),
    (pa.string(), "text", TEXTS),
    (pa.string_view(), "text", TEXTS),
    (pa.dictionary(pa.int8(), pa.string()), "text", TEXTS),
    (pa.binary(), "bytea", [b"", b"\0\\\xff"]),
    (pa.date32(), "date", [date(1, 1, 1), date(9999, 12, 31)]),
    (pa.date64(), "date", [date(1969, 12, 31)]),
    (pa.time32("s"), "time", [time(23, 59, 59)]),
    (pa.time64("ns"), "time", [time(0, 0, 0, 1)]),
    (pa.timestamp("us"), "timestamp", MOMENTS),
    (pa.timestamp("ns"), "timestamp", MOMENTS[1:]),
    (pa.timestamp("us", "Asia/Tokyo"), "timestamptz", [t.replace(tzinfo=UTC) for t in MOMENTS]),
    (pa.duration("ms"), "interval", [timedelta(0), timedelta(days=-400, milliseconds=1)]),
    (pa.uuid(), "uuid", [UUID(int=2**127 + 5)]),
    (pa.list_(pa.int32()), "int4[]", [[], [1, None, -3]]),
    (pa.list_(pa.string()), "text[]", [[*TEXTS, None]]),
    (pa.list_(pa.binary()), "bytea[]", [[b"\0"]]),
    (pa.list_(pa.timestamp("us")), "timestamp[]", [MOMENTS]),
    (pa.list_(pa.list_(pa.int8())), "json", [[[1], []]]),
    (pa.struct({"a": pa.int8(), "b": pa.string()}), "json", [{"a": 1, "b": TEXTS[2]}]),
]
ROWS = [tuple((values + [None] * 6)[i] for _, _, values in COLUMNS) for i in range(6)]
both_formats = pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    def column(i, kind):
        return pa.array([r[i].bytes if isinstance(r[i], UUID) else r[i] for r in ROWS], kind)

    columns = {f"c{i}": column(i, kind) for i, (kind, _, _) in enumerate(COLUMNS)}
    path = write_table(tmp_path_factory.mktemp("values") / "t.arrow", columns)
    with serve(tables={"t": path}, postgres=True) as running:
        yield running


@pytest.fixture
def db(server):
    with connect(server) as connection:
        yield connection


@both_formats
@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_every_type_is_read(db, binary, zone):
    db.execute(f"SET TIME ZONE '{zone}'")
    cursor = db.execute("SELECT * FROM t", binary=binary)
    assert cursor.fetchall() == ROWS
    oids = [db.adapters.types.get_oid(name) for _, name, _ in COLUMNS]
    assert [column.type_code for column in cursor.description] == oids


@pytest.mark.parametrize("layout", ["text", "binary"])
def test_every_type_is_copied(db, layout):
    with db.cursor().copy(f"COPY t TO STDOUT (FORMAT {layout})") as copy:
        copy.set_types([name for _, name, _ in COLUMNS])
        assert list(copy.rows()) == ROWS


def test_csv_tells_null_from_empty_text(db):
    with db.cursor().copy("COPY (SELECT c14, c1 FROM t) TO STDOUT WITH CSV HEADER") as copy:
        data = b"".join(copy).decode()
    assert [row[0] for row in csv.reader(io.StringIO(data))] == ["c14", *TEXTS, ""]
    assert data.startswith('c14,c1\n"",-128\n')
    assert data.endswith("\n,\n")


@pytest.mark.parametrize("marker", ["%t", "%b"])
def test_parameters_come_back_as_they_went(db, marker):
    for kind, name, values in COLUMNS:
        if name != "json" and not pa.types.is_decimal256(kind):
            for value in filter(lambda each: each != [], [*values, None]):
                # psycopg leaves the type of a list of strings open.
                sql = f"SELECT {marker}" + ("::text[]" if name == "text[]" else "")
                assert db.execute(sql, [value]).fetchone() == (value,)


@both_formats
def test_random_decimals_keep_their_digits(db, binary):
    rng = random.Random(1)
    values = [
        Decimal(f"{rng.randint(-(10**digits), 10**digits)}e-{rng.randint(0, 37)}")
        for digits in rng.choices(range(37), k=300)
    ]
    sql = "SELECT " + ", ".join(["%b" if binary else "%t"] * len(values))
    got = db.execute(sql, values, binary=binary).fetchone()
    assert [each.as_tuple() for each in got] == [each.as_tuple() for each in values]


@both_formats
def test_long_and_short_rows_arrive_in_order(db, binary):
    sql = "SELECT i, repeat('x', if(i % 1000 = 7, 400000, i % 5)) FROM range(5000) r(i)"
    expected = [(i, "x" * (400000 if i % 1000 == 7 else i % 5)) for i in range(5000)]
    assert db.execute(sql, binary=binary).fetchall() == expected


@pytest.mark.parametrize(
    ("sql", "types"),
    [
        ("SELECT 1 FROM t WHERE c5 = $1 AND c22 > $2 AND c14 LIKE $3", "int4 timestamp text"),
        ("SELECT $1::date, $2", "date text"),
        ("SELECT c10 + $2 FROM t WHERE c0 = $1", "bool float8"),
        ("SELECT 1 FROM t WHERE c7 IN ($1, $2) LIMIT $3", "int8 int8 int8"),
        ("SELECT date_trunc($1, c22) FROM t WHERE c18 BETWEEN $2 AND $3", "text date date"),
    ],
)
def test_parameter_types_are_inferred(db, sql, types):
    db.pgconn.prepare(b"s", sql.encode())
    found = db.pgconn.describe_prepared(b"s")
    assert found.error_message == b""
    names = [db.adapters.types[found.param_type(i)].name for i in range(found.nparams)]
    assert names == types.split()


def test_a_parameter_stays_a_value(db):
    sql = "SELECT count(*) FROM t WHERE c14 = %s"
    assert db.execute(sql, ["' OR true --"]).fetchone() == (0,)
    with pytest.raises(psycopg.Error, match="many"):
        db.execute("SELECT 1 FROM t WHERE c5 = %s", ["many"])


def test_psql_shows_postgres_spellings(server):
    sql = """SELECT true, 1.0::double, 'nan'::double, 'a'::blob, ['a b', NULL],
        INTERVAL '14 months -3 days 4 hours', TIMESTAMPTZ '2026-01-01 00:00:00.5Z'"""
    assert psql(server, sql, PGTZ="Asia/Kolkata").stdout == (
        't|1|NaN|\\x61|{"a b",NULL}|1 year 2 mons -3 days +04:00:00|2026-01-01 05:30:00.5+05:30\n'
    )
