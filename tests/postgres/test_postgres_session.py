"""Statements, transactions, cursors and the ends of a connection in PostgreSQL's protocol."""

import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("psycopg")
from psycopg import OperationalError, errors

from postgres_clients import (
    CANCEL_REQUEST,
    SSL_REQUEST,
    SYNC,
    VERSION_3,
    Wire,
    bind,
    connect,
    describe,
    execute,
    message,
    parse,
    psql,
    query,
    startup,
)
from serving import FLOOD, SILENT, eventually, serve, write_endless

pytestmark = pytest.mark.threaded


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return {"endless": write_endless(tmp_path_factory.mktemp("endless"))}


@pytest.fixture(scope="module")
def server(tables):
    with serve("--max-queries", 1, tables=tables, postgres=True) as running:
        yield running


@pytest.fixture
def db(server):
    with connect(server) as connection:
        yield connection


@pytest.fixture
def wire(server):
    with Wire(server) as connection:
        assert connection.exchange(startup()).endswith("KZ")
        yield connection


def value(db, sql, *parameters):
    return db.execute(sql, parameters or None).fetchone()[0]


def test_psql_runs_statements_and_points_at_an_error(server):
    done = psql(server, "SELECT 1; SHOW server_encoding", "SELECT 'é'; SELECT nope")
    assert done.stdout == "1\nUTF8\né\n"
    line, caret = done.stderr.splitlines()[-2:]
    assert line[caret.index("^") :] == "nope"


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("SELECT FROM FROM", errors.SyntaxError),
        ("SELECT * FROM nope", errors.UndefinedTable),
        ("SELECT nope FROM endless", errors.UndefinedColumn),
        ("SELECT nope(1)", errors.UndefinedFunction),
        ("SELECT 'x'::int", errors.InvalidTextRepresentation),
        ("SELECT 300::tinyint", errors.NumericValueOutOfRange),
        ("SET nope = 1", errors.UndefinedObject),
        ("SET client_encoding = 'LATIN1'", errors.FeatureNotSupported),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", errors.FeatureNotSupported),
        ("COPY endless FROM STDIN", errors.FeatureNotSupported),
        ("COPY endless TO 'file'", errors.FeatureNotSupported),
        ("FETCH nope", errors.InvalidCursorName),
        (f"SET statement_timeout = 20; {SILENT}", errors.QueryCanceled),
    ],
)
def test_an_error_has_its_sqlstate_and_spares_the_connection(db, sql, error):
    with pytest.raises(error):
        db.execute(sql)
    db.execute("RESET ALL")
    assert value(db, "SELECT 1") == 1


def test_a_failed_transaction_takes_only_a_rollback(db):
    db.execute("BEGIN; SET application_name = 'a'; SAVEPOINT s; SET application_name = 'b'")
    with pytest.raises(errors.UndefinedColumn):
        db.execute("SELECT nope")
    with pytest.raises(errors.InFailedSqlTransaction):
        db.execute("SELECT 1")
    db.execute("ROLLBACK TO s")
    assert value(db, "SHOW application_name") == "a"
    db.execute("ROLLBACK")
    assert db.info.parameter_status("application_name") == ""


def test_views_and_settings_belong_to_one_connection(server, db):
    db.execute("CREATE VIEW v AS SELECT 7; SET TIME ZONE 'Asia/Tokyo'")
    assert value(db, "SELECT * FROM v") == 7
    assert value(db, "SELECT hour(TIMESTAMPTZ '2026-01-01 00:00:00Z')") == 9
    with connect(server) as other, pytest.raises(errors.UndefinedTable):
        other.execute("SELECT * FROM v")
    db.execute("DISCARD ALL")
    assert value(db, "SHOW TimeZone") == "UTC"


def test_a_prepared_statement_takes_new_values(db):
    sql = "SELECT count(*) FROM range(100) r(i) WHERE i < %s"
    assert [db.execute(sql, [i], prepare=True).fetchone()[0] for i in range(9)] == list(range(9))


def test_cursors_take_turns_at_the_one_place(db):
    with db.transaction(), db.cursor("a") as a, db.cursor("b") as b:
        a.execute(FLOOD)
        b.execute("SELECT i FROM range(%s) r(i)", [5000])
        assert a.fetchmany(2) == [(0,), (1,)]
        b.scroll(4998)
        assert b.fetchall() == [(4998,), (4999,)]
        assert a.fetchone() == (2,)


def test_a_portal_is_suspended_at_its_row_limit(wire):
    first = parse("SELECT * FROM range(3)"), bind(), describe("P"), execute(rows=2)
    assert wire.exchange(*first, execute(rows=2), SYNC) == "12TDDsDCZ"
    assert wire.exchange(execute(), SYNC) == "EZ"


def test_messages_are_skipped_from_an_error_to_the_next_sync(wire):
    assert wire.exchange(parse("SELECT nope"), bind(), execute(), bind(), execute(), SYNC) == "12EZ"
    assert wire.exchange(query("-- ping")) == "IZ"


def test_a_statement_whose_columns_have_changed_is_refused(wire):
    wire.exchange(query("CREATE VIEW v AS SELECT 1"))
    assert wire.exchange(parse("FROM v", "s"), describe("S", "s"), SYNC) == "1tTZ"
    wire.exchange(query("CREATE OR REPLACE VIEW v AS SELECT 'a'"))
    assert wire.exchange(bind(statement="s"), execute(), SYNC) == "2EZ"


def test_an_oversized_message_is_refused_and_the_connection_goes_on(db):
    with pytest.raises(errors.ProgramLimitExceeded, match="--max-request-bytes"):
        value(db, "SELECT length(%s)", "x" * 300_000)
    assert value(db, "SELECT 1") == 1


@pytest.mark.parametrize(
    ("sent", "state"),
    [(b"Q\x7f\xff\xff\xff", "54000"), (b"Q\0\0\0\3", "08P01"), (message("?"), "08P01")],
)
def test_a_broken_frame_ends_the_connection(wire, sent, state):
    assert wire.exchange(sent) == "E"
    assert wire.error()[0] == state


@pytest.mark.parametrize(
    ("sent", "state"),
    [
        (startup(database="other"), "3D000"),
        (startup(version=2 << 16), "0A000"),
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
        (message("", struct.pack("!I", SSL_REQUEST)) + startup(), "08P01"),
    ],
)
def test_a_bad_start_is_refused(server, sent, state):
    with Wire(server) as wire:
        assert wire.exchange(sent) == "E"
        assert wire.error()[0] == state


def test_a_newer_protocol_is_negotiated_down(server):
    with Wire(server) as wire:
        assert wire.exchange(startup(VERSION_3 + 9999, **{"_pq_.x": "1"})).startswith("vR")
        assert wire.answers["v"] == [struct.pack("!II", VERSION_3, 1) + b"_pq_.x\0"]


def test_only_the_right_key_cancels(server):
    def cancel(key):
        with Wire(server) as other:
            assert other.exchange(message("", struct.pack("!I", CANCEL_REQUEST) + key)) == ""

    with Wire(server) as wire:
        wire.exchange(startup())
        [key] = wire.answers["K"]
        wire.socket.sendall(query(SILENT))
        server.await_states("running")
        cancel(key[:-1] + bytes([key[-1] ^ 1]))
        server.await_states("running")
        cancel(key)
        assert wire.exchange().endswith("EZ")
        assert wire.error() == ("57014", "the query was cancelled on request")


@pytest.mark.parametrize("sql", [SILENT, FLOOD])
def test_a_hang_up_cancels_the_query(server, sql):
    with Wire(server) as wire:
        wire.exchange(startup())
        wire.socket.sendall(query(sql))
        [query_id] = server.await_states("running")
    eventually(lambda: any(line["id"] == query_id for line in server.log()))
    assert server.logged(query_id)["error"] == "the client hung up"


def test_a_client_that_does_not_read_stalls_only_itself(server, wire, db):
    wire.socket.sendall(query(FLOOD))
    server.await_states("running")
    assert value(db, "SELECT 1") == 1


def test_the_limit_on_connections_is_told():
    with serve("--max-connections", 1, postgres=True) as server, connect(server):
        with pytest.raises(OperationalError, match="--max-connections"):
            connect(server)
        assert server.get("/health").status == 503


def test_the_token_is_the_password():
    with serve(env={"HEADRACE_TOKEN": "sesame"}, postgres=True) as server:
        assert psql(server, "SELECT 1", PGPASSWORD="sesame").stdout == "1\n"
        with pytest.raises(OperationalError, match="password authentication failed"):
            connect(server, password="barley")


def test_a_drain_dismisses_the_idle_and_then_the_busy(tables):
    with (
        serve(tables=tables, postgres=True) as server,
        Wire(server) as idle,
        connect(server) as busy,
        ThreadPoolExecutor() as pool,
    ):
        idle.exchange(startup())
        waiting = pool.submit(busy.execute, SILENT)
        server.await_states("running")
        server.process.terminate()
        assert idle.exchange() == "E"
        assert idle.error()[0] == "57P01"
        assert not waiting.done()
        server.process.terminate()
        assert "shutting down" in str(waiting.exception())
