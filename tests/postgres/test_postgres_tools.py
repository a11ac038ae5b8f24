"""Real clients browse the catalog and read a value of every type."""

import json
import os
import shutil
import subprocess
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest

pytest.importorskip("psycopg")

from harness import ROOT, TIMEOUT_S, write_table
from postgres_clients import connect, psql
from serving import serve

CLIENTS = Path(os.environ.get("HEADRACE_CLIENTS", ROOT / "build" / "clients"))
JDBC = Path("/usr/share/java/postgresql.jar")
MOMENT = datetime(2026, 7, 1, 12, 30, 5, 250000)
ID = UUID(int=2**127 + 5)
HABITS = r"SELECT 'a_b' LIKE 'a\_b', 16777217::float::bigint, '\x4142'::bytea, format('%s', 1)"

# Arrow's type, PostgreSQL's, and a value as Python, Java and Go's JSON have it.
KINDS = [
    (pa.bool_(), "boolean", True, "true", True),
    (pa.int16(), "smallint", -7, "-7", -7),
    (pa.int32(), "integer", 2**31 - 1, "2147483647", 2**31 - 1),
    (pa.int64(), "bigint", -(2**63), "-9223372036854775808", -(2**63)),
    (pa.float32(), "real", 1.5, "1.5", 1.5),
    (pa.float64(), "double precision", 0.1, "0.1", 0.1),
    (pa.decimal128(9, 2), "numeric(9,2)", Decimal("-12.50"), "-12.50", -12.5),
    (pa.string(), "text", "é😀'", "é😀'", "é😀'"),
    (pa.binary(), "bytea", b"\0\xff", "00ff", "AP8="),
    (pa.date32(), "date", date(1969, 12, 31), "1969-12-31", "1969-12-31T00:00:00Z"),
    (
        pa.time64("us"),
        "time without time zone",
        time(0, 0, 1, 5),
        "00:00:01.000005",
        {"Microseconds": 1000005, "Valid": True},
    ),
    (
        pa.timestamp("us"),
        "timestamp without time zone",
        MOMENT,
        "2026-07-01T12:30:05.250",
        "2026-07-01T12:30:05.25Z",
    ),
    (
        pa.timestamp("us", "UTC"),
        "timestamp with time zone",
        MOMENT.replace(tzinfo=UTC),
        "2026-07-01T12:30:05.250Z",
        "2026-07-01T12:30:05.25Z",
    ),
    (
        pa.duration("us"),
        "interval",
        timedelta(minutes=90),
        "0 years 0 mons 0 days 1 hours 30 mins 0.0 secs",
        {"Microseconds": 5400_000_000, "Days": 0, "Months": 0, "Valid": True},
    ),
    (pa.uuid(), "uuid", ID, str(ID), list(ID.bytes)),
    (pa.list_(pa.int32()), "integer[]", [1, None], "[1, null]", [1, None]),
    (pa.list_(pa.string()), "text[]", ["a,b", ""], "[a,b, ]", ["a,b", ""]),
    (pa.struct({"a": pa.int8()}), "json", {"a": 1}, '{"a":1}', {"a": 1}),
]
_, TYPES, IN_PYTHON, IN_JAVA, IN_GO = map(list, zip(*KINDS, strict=True))
NAMES = [f"c{i}" for i in range(len(KINDS))]
NULLS = [None] * len(KINDS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    columns = {
        name: pa.array([value.bytes if value == ID else value, None], kind)
        for name, (kind, _, value, _, _) in zip(NAMES, KINDS, strict=True)
    }
    tables = {
        "kinds": write_table(folder / "kinds.arrow", columns),
        "Order": write_table(folder / "order.arrow", {'a "b"': [1]}),
        "missing": folder / "missing",
    }
    (folder / "missing").mkdir()
    (folder / "init.sql").write_text(
        "CREATE VIEW recent AS SELECT c12 AS ts, c2 AS n FROM kinds;"
        f"CREATE MACRO habits() AS TABLE {HABITS}"
    )
    with serve("--init", folder / "init.sql", tables=tables, postgres=True) as running:
        yield running


def run_client(*command):
    environment = {**os.environ, "TZ": "UTC", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT_S, env=environment, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def jdbc(server, *statements, options=""):
    if not (shutil.which("java") and JDBC.exists() and (CLIENTS / "Jdbc.class").exists()):
        pytest.skip("the JDBC client is missing: run scripts/build_clients.sh")
    address = f"jdbc:postgresql://127.0.0.1:{server.pg_port}/headrace?user=me{options}"
    printed = run_client("java", "-cp", f"{JDBC}:{CLIENTS}", "Jdbc", address, *statements)
    results = [[]]
    for line in printed.splitlines():
        results[-1].append(line.split("\t")) if line else results.append([])
    return results[:-1]


def pgx(server, *statements):
    if not (CLIENTS / "pgx").exists():
        pytest.skip("the pgx client is missing: run scripts/build_clients.sh")
    printed = run_client(CLIENTS / "pgx", server.pg_uri(), *statements)
    return [json.loads(line) for line in printed.splitlines()]


def lines_of(server, command):
    done = psql(server, command)
    assert done.stderr == ""
    return [line.split("|") for line in done.stdout.splitlines()]


def test_psql_lists_and_describes(server):
    tables = [["public", name, "table", "me"] for name in ("Order", "kinds", "missing")]
    assert lines_of(server, r"\dt") == tables
    assert lines_of(server, r"\d") == [*tables, ["public", "recent", "view", "me"]]
    assert [row[1] for row in lines_of(server, r"\dt+ k*")] == ["kinds"]
    for command in (r"\d kinds", r"\d+ public.kinds"):
        described = [row[:2] for row in lines_of(server, command)]
        assert described == [list(pair) for pair in zip(NAMES, TYPES, strict=True)]
    assert lines_of(server, r'\d "Order"')[0][:2] == ['a "b"', "bigint"]
    assert [row[0] for row in lines_of(server, r"\d+ recent")] == ["ts", "n"]
    assert lines_of(server, r"\dn") == [["public", "me"]]
    assert lines_of(server, r"\l+")[0][:3] == ["headrace", "me", "UTF8"]
    assert lines_of(server, r"\du")[0][0] == "me"
    assert lines_of(server, r"\df") == []
    roles = "pg_has_role('me', 'SET'), pg_has_role('me', relowner, 'SET'), pg_has_role('x', 'SET')"
    assert lines_of(server, f"SELECT {roles} FROM pg_class LIMIT 1") == [["t", "t", "f"]]


def test_sqlalchemy_reflects_and_pandas_reads(server):
    sqlalchemy = pytest.importorskip("sqlalchemy")
    pandas = pytest.importorskip("pandas")
    engine = sqlalchemy.create_engine(server.pg_uri().replace(":", "+psycopg:", 1))
    inspector = sqlalchemy.inspect(engine)
    assert sorted(inspector.get_table_names()) == ["Order", "kinds", "missing"]
    assert inspector.get_view_names() == ["recent"]
    assert inspector.get_view_definition("recent") == "SELECT c12 AS ts, c2 AS n FROM kinds"
    assert "public" in inspector.get_schema_names()
    table = sqlalchemy.Table("kinds", sqlalchemy.MetaData(), autoload_with=engine)
    spelt = [column.type.compile(engine.dialect).lower().replace(", ", ",") for column in table.c]
    assert spelt == TYPES
    with engine.connect() as connection:
        assert [list(row) for row in connection.execute(table.select())] == [IN_PYTHON, NULLS]
        frame = pandas.read_sql_table("recent", connection)
    assert frame.iloc[0].tolist() == [IN_PYTHON[12], IN_PYTHON[2]]
    engine.dispose()


def test_adbc_reads_every_type(server):
    adbc = pytest.importorskip("adbc_driver_postgresql.dbapi")
    with adbc.connect(server.pg_uri()) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM kinds")
        first, second = (list(row.values()) for row in cursor.fetch_arrow_table().to_pylist())
        assert connection.adbc_get_table_schema("kinds").names == NAMES
        objects = connection.adbc_get_objects(db_schema_filter="public").read_all().to_pylist()
    # The driver leaves decimals and JSON as text.
    own_forms = {6: "-12.50", 13: (0, 0, 5400 * 10**9), 17: '{"a":1}'}
    assert first == [own_forms.get(i, value) for i, value in enumerate(IN_PYTHON)]
    assert second == NULLS
    tables = objects[0]["catalog_db_schemas"][0]["db_schema_tables"]
    assert {table["table_name"] for table in tables} == {"Order", "kinds", "missing", "recent"}


@pytest.mark.parametrize("options", ["", "&prepareThreshold=-1"], ids=["text", "binary"])
def test_jdbc_reads_every_type(server, options):
    assert jdbc(server, "FROM kinds", options=options) == [[IN_JAVA, ["null"] * len(KINDS)]]


def test_jdbc_browses(server):
    calls = ["@catalogs", "@schemas", "@tables", "@columns", "@types"]
    catalogs, schemas, tables, columns, types, *absent = jdbc(
        server, *calls, "@keys", "@references", "@indexes"
    )
    assert catalogs == [["headrace"]]
    assert "public" in [row[0] for row in schemas]
    assert [row[2] for row in tables] == ["Order", "kinds", "missing", "recent"]
    assert [row[3] for row in columns] == NAMES
    assert columns[6][5:9:3] == ["numeric", "2"]
    assert {row[5] for row in columns} <= {row[0] for row in types}
    assert absent == [[], [], []]


def test_pgx_reads_every_type(server):
    assert pgx(server, "FROM kinds") == [[IN_GO, NULLS]]


def test_the_forms_that_grafana_uses(server):
    path = "string_to_array(current_setting('search_path'), ',')"
    is_on_path = f"""quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
        FROM generate_series(array_lower({path}, 1), array_upper({path}, 1)) AS i, {path} s)"""
    answers = {
        "SELECT current_setting('server_version_num')::int/100": [[1500]],
        "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'": [],
        f"""SELECT CASE WHEN {is_on_path} THEN quote_ident(table_name) END AS "table"
            FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('pg_catalog')
            ORDER BY CASE WHEN {is_on_path} THEN 0 ELSE 1 END, 1""": [
            [name] for name in ('"Order"', "kinds", "missing", "recent")
        ],
        f"""SELECT quote_ident(column_name) AS "column", data_type FROM information_schema.columns
            WHERE CASE WHEN array_length(parse_ident('recent'), 1) = 2
                THEN quote_ident(table_name) = (parse_ident('recent'))[2]
                ELSE quote_ident(table_name) = 'recent' AND {is_on_path} END
            ORDER BY 1""": [["n", "integer"], ["ts", "timestamp with time zone"]],
        """SELECT floor(extract(epoch from ts)/60)*60 AS "time", count(*) FROM recent
           WHERE ts BETWEEN '2026-07-01T00:00:00Z' AND '2026-07-02T00:00:00.5Z' GROUP BY 1""": [
            [IN_PYTHON[12].timestamp() // 60 * 60, 1]
        ],
    }
    assert pgx(server, *answers) == list(answers.values())


def test_the_forms_that_metabase_uses(server):
    qualified = "format('%I.%I', CAST(c.table_schema AS text), CAST(c.table_name AS text))"
    answers = {
        "show timezone": [["UTC"]],
        """SELECT n.nspname, c.relname, d.description, nullif(stat.n_live_tup, 0)
           FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON c.relnamespace = n.oid
           LEFT JOIN pg_catalog.pg_description AS d ON c.oid = d.objoid AND d.objsubid = 0
               AND d.classoid = 'pg_class'::regclass
           LEFT JOIN pg_stat_user_tables AS stat ON n.nspname = stat.schemaname
               AND c.relname = stat.relname
           WHERE n.nspname !~ '^pg_' AND c.relkind IN ('v', 'm')""": [
            ["public", "recent", "null", "null"]
        ],
        """SELECT name, has_any_column_privilege(current_user, quoted, 'select'),
               has_table_privilege(current_user, quoted, 'delete')
           FROM (SELECT *, '"' || schemaname || '"."' || name || '"' AS quoted FROM (
               SELECT schemaname, tablename AS name FROM pg_catalog.pg_tables UNION
               SELECT schemaname, viewname FROM pg_catalog.pg_views UNION
               SELECT schemaname, matviewname FROM pg_catalog.pg_matviews))
           WHERE has_schema_privilege(current_user, schemaname, 'usage') ORDER BY 1 LIMIT 1""": [
            ["Order", "true", "false"]
        ],
        f"""SELECT c.column_name, c.udt_name, pk.column_name IS NOT NULL, {qualified},
                col_description(CAST(CAST({qualified} AS regclass) AS oid), c.ordinal_position)
            FROM information_schema.columns AS c LEFT JOIN (
                SELECT tc.table_name, kc.column_name FROM information_schema.table_constraints AS tc
                JOIN information_schema.key_column_usage AS kc USING (constraint_name)
                WHERE tc.constraint_type = 'PRIMARY KEY') AS pk USING (table_name, column_name)
            WHERE c.table_name = 'Order'""": [['a "b"', "int8", "false", 'public."Order"', "null"]],
        """SELECT c.conname FROM pg_constraint AS c JOIN pg_attribute AS a
           ON a.attrelid = c.conrelid AND a.attnum = ANY (c.conkey)
           WHERE c.contype = 'f'::char""": [],
        """SELECT date_trunc('week', ts + INTERVAL '1 day') + INTERVAL '-1 day',
               CAST(extract(year from age(ts, TIMESTAMPTZ '2020-01-01')) AS integer)
           FROM public.recent WHERE n > 0""": [["2026-06-28T00:00Z", "6"]],
    }
    assert jdbc(server, *answers) == list(answers.values())


@pytest.mark.parametrize(
    ("sql", "row"),
    [
        ("SELECT current_user, current_catalog, current_schema", ("me", "headrace", "public")),
        ("SELECT user FROM (SELECT 7 AS user)", (7,)),
        ("SELECT public.recent.*, public.recent.n FROM public.recent OFFSET 1", (None,) * 3),
        (
            "SELECT 0.123456::numeric, round((1 / 3)::numeric, 5), 9223372036854775807::numeric",
            (Decimal("0.123456"), Decimal("0.33333"), 2**63 - 1),
        ),
        ("WITH pg_class AS (SELECT 7) FROM pg_class", (7,)),
        ("SELECT 'public.\"Order\"'::regclass::text, 23::regtype::text", ('"Order"', "integer")),
        ("SELECT oid::regclass FROM pg_class WHERE oid = 'kinds'::regclass", ("kinds",)),
        (
            "SELECT '{1,NULL}'::int[], 'a,b' = ANY ('{\"a,b\"}'), 3 <> ALL ('{3}')",
            ([1, None], 1, 0),
        ),
        (
            "SELECT format('%s%% %I %L', NULL, 'A', 'it''s'), format('{}%', 1)",
            ("% \"A\" 'it''s'", "1%"),
        ),
        (HABITS, (True, 16777217, b"AB", "1")),
        ("FROM habits()", (False, 16777216, b"A42", "%s")),
        (
            r"SELECT 'aXb' NOT ILIKE 'A\_b', '5%' ~~ p, 'a\' LIKE 'a\' ESCAPE '!', 'a' LIKE NULL"
            r" FROM (SELECT max(p) AS p FROM (VALUES ('5\%'), ('')) v(p))",
            (True, True, True, None),
        ),
        (
            r"SELECT '\x'::bytea, '\x41\x42'::bytea, count(*) FROM kinds WHERE c8 = '\x00fF'",
            (b"", b"AB", 1),
        ),
        ("SELECT 16777217::real::bigint, 16777217::float(24)::bigint", (16777216, 16777216)),
        ("SELECT current_setting('nothing', true), current_setting('timezone')", (None, "UTC")),
    ],
)
def test_postgres_forms(server, sql, row):
    with connect(server) as db:
        assert db.execute(sql).fetchall() == [row]


def test_a_pattern_in_a_parameter_has_its_escape(server):
    # As JDBC's metadata calls send a table's name.
    with connect(server) as db:
        sql = "SELECT name FROM (VALUES ('web_log'), ('webXlog')) v(name) WHERE name LIKE %s"
        assert db.execute(sql, [r"web\_log"]).fetchall() == [("web_log",)]


def test_a_view_may_read_the_catalog_that_lists_it(server):
    with connect(server) as db:
        db.execute("CREATE VIEW widths AS SELECT attrelid, count(*) n FROM pg_attribute GROUP BY 1")
        widths = db.execute("SELECT attrelid::regclass, n FROM widths ORDER BY 1").fetchall()
    assert widths == [('"Order"', 1), ("kinds", len(KINDS)), ("recent", 2), ("widths", 2)]
