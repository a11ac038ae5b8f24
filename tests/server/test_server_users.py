"""The configuration file, users and TLS, over both protocols."""

import base64
import hashlib
import json
import os
import ssl
import subprocess
from contextlib import closing, contextmanager

import pytest

pytest.importorskip("psycopg")
from psycopg import OperationalError, errors

from harness import TIMEOUT_S, run, write_table
from postgres_clients import Wire, connect, message, psql, startup, text
from serving import FLOOD, SILENT, read_answer, serve, write_endless

pytestmark = pytest.mark.threaded


def hashed(password):
    return run("secret", "password", stdin=password.encode() + b"\n").stdout.decode().strip()


def user(name, **properties):
    """Its password is its name, and its token is the same with an exclamation mark."""
    digest = hashlib.sha256(f"{name}!".encode()).hexdigest()
    return {name: {"password": hashed(name), "tokens": [f"sha256:{digest}"], **properties}}


def bearer(name):
    return {"Authorization": f"Bearer {name}!"}


def basic(name, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def log_in(server, name, **options):
    return connect(server, name, password=name, **options)


@contextmanager
def configured(folder, config):
    """JSON is YAML. The server's `rewrite` replaces the file, and reloads it."""
    path = folder / "headrace.yaml"
    path.write_text(json.dumps(config, default=str))

    def rewrite(changed):
        is_text = isinstance(changed, str)
        path.write_text(changed if is_text else json.dumps({**config, **changed}, default=str))
        return server.reload()

    with serve("--config", path, postgres=True) as server:
        server.rewrite = rewrite
        yield server


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("users")
    (folder / "init.sql").write_text(
        "CREATE MACRO echo(x) AS x; CREATE VIEW loud AS SELECT echo(1);"
        "CREATE MACRO running(x) AS sum(x) OVER w"
    )
    return {
        "init": folder / "init.sql",
        "tables": {
            "open": write_table(folder / "open.arrow", {"n": [1, 2]}),
            "wages": write_table(folder / "wages.arrow", {"wage": [10, 20]}),
            "endless": write_endless(folder / "endless"),
        },
        "views": {"total": "SELECT sum(n) + (SELECT sum(wage) FROM wages) FROM open"},
        "users": {
            **user("ana", read=["open", "total", "endless", "echo", "loud", "running"]),
            **user("bo", read="*", **{"max-queries": 1}),
            **user("hasty", read="endless", timeout=0.02),
            **user("small", **{"query-memory": "2M"}),
            **user("root", admin=True),
            "robot": {},
        },
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory, config):
    with configured(tmp_path_factory.mktemp("config"), config) as running:
        yield running


@pytest.mark.parametrize(("name", "password"), [("ana", "bo"), ("nobody", "x"), ("robot", "x")])
def test_a_wrong_password_is_refused_alike_for_any_name(server, name, password):
    with pytest.raises(OperationalError, match=f'password authentication failed for user "{name}"'):
        connect(server, name, password=password)
    answer = server.query("SELECT 1", **basic(name, password))
    assert answer.refusal() == (401, "unauthorized")
    assert answer.json()["error"] == "the user's name or the password is wrong"


def test_no_query_runs_before_the_proof(server):
    assert server.query("SELECT 1").refusal() == (401, "unauthorized")
    assert server.query("SELECT 1", **bearer("nobody")).refusal() == (401, "unauthorized")
    with Wire(server) as wire:
        assert wire.exchange(startup(user="ana"), message("Q", text("SELECT 1"))) == "RE"


def test_a_user_is_named_in_the_record(server):
    for headers in (basic("ana", "ana"), bearer("ana")):
        answer = server.query("SELECT count(*) AS n FROM open", **headers)
        assert answer.json() == [{"n": 2}]
        assert server.logged(int(answer.headers["Headrace-Query-Id"]))["user"] == "ana"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM wages",
        'SELECT * FROM "WAGES"',
        "DESCRIBE wages",
        "EXPLAIN SELECT * FROM open, wages",
        "SELECT echo((SELECT max(wage) FROM wages))",
        "CREATE VIEW mine AS FROM wages; FROM mine",
        "CREATE OR REPLACE VIEW total AS FROM wages; FROM total",
        "CREATE MACRO peek() AS (SELECT max(wage) FROM wages); SELECT echo(peek())",
    ],
)
def test_anothers_table_is_refused(server, sql):
    assert server.query(sql, **bearer("ana")).refusal() == (403, "forbidden")
    with log_in(server, "ana") as db, pytest.raises(errors.InsufficientPrivilege, match="ana"):
        db.execute(sql)


def test_a_view_reads_for_its_user_only_what_it_names(server):
    with log_in(server, "ana") as db:
        assert db.execute("FROM total").fetchall() == [(33,)]
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute("COPY wages TO STDOUT")
        names = [row[0] for row in db.execute("SHOW TABLES")]
        public = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"
        assert sorted(db.execute(public).fetchall()) == [(name,) for name in sorted(names)]
    assert sorted(names) == ["endless", "loud", "open", "total"]
    shadowed = "WITH open AS (SELECT 1000 AS n) SELECT * FROM total t(n)"
    assert server.query(shadowed, **bearer("ana")).json() == [{"n": 33}]
    replaced = "CREATE OR REPLACE MACRO echo(x) AS (SELECT max(wage) FROM wages); FROM loud t(n)"
    assert server.query(replaced, **bearer("ana")).json() == [{"n": 1}]
    listed = server.get("/tables", **bearer("ana")).json()
    assert [table["name"] for table in listed] == ["open", "endless"]


def test_a_macro_lends_its_rights_to_no_window_of_the_user(server):
    window = "FROM open WINDOW w AS (ORDER BY (SELECT max(wage) FROM wages))"
    answer = server.query(f"SELECT running(n) {window}", **bearer("ana"))
    assert 'unknown window "w"' in answer.json()["error"]
    answer = server.query(f"SELECT echo(sum(n) OVER w) {window}", **bearer("ana"))
    assert answer.refusal() == (403, "forbidden")
    own = "SELECT echo(sum(n) OVER w) AS n FROM open WINDOW w AS (ORDER BY n) ORDER BY 1"
    assert server.query(own, **bearer("ana")).json() == [{"n": 1}, {"n": 3}]


def test_no_expression_of_the_user_meets_a_row_that_a_view_hides(tmp_path):
    for team, notes in (("1", ["5", "6", "secret"]), ("secret", ["secret"] * 3)):
        (tmp_path / f"staff/team={team}").mkdir(parents=True)
        write_table(tmp_path / f"staff/team={team}/a.arrow", {"n": [1, 2, 3], "note": notes})
    views = {
        "filtered": "FROM staff WHERE n % 3 > 0 AND length(team) + n < 4",
        "joined": "FROM staff JOIN (VALUES (1, '1'), (2, '1')) v(n, team) USING (n, team)",
        "tested": "FROM staff WHERE note IN (SELECT (i + 5)::text FROM range(2) r(i))",
    }
    forms = [
        "SELECT count(*) FROM {} WHERE note::int > 0",
        "SELECT count(*) FROM {} WHERE team::int > 0",
        "SELECT count(*) FROM {} WHERE if(note = 'secret', error(note), true) AND n < 9",
        "SELECT count(*) FROM {} JOIN range(9) r(i) ON note::int = i",
        "SELECT count(*) FROM range(9) r(i) WHERE EXISTS (FROM {} WHERE note::int = i)",
        "SELECT count(*) FROM (FROM {} ORDER BY note::int LIMIT 5)",
        "SELECT count(DISTINCT note::int) FROM {}",
        "WITH c AS (FROM {}) SELECT count(*) FROM c, c d WHERE c.note::int = d.note::int",
    ]
    config = {"tables": {"staff": tmp_path / "staff"}, "views": views}
    with (
        configured(tmp_path, {**config, "users": user("ana", read=list(views))}) as server,
        log_in(server, "ana") as db,
    ):
        for view in views:
            for form in forms:
                assert db.execute(form.format(view)).fetchall() == [(2,)], form.format(view)
        plan = db.execute("EXPLAIN FROM filtered WHERE team = '1'").fetchall()
        assert "1 file (1 skipped)" in str(plan)


def test_only_its_user_and_an_admin_see_and_cancel_a_query(server):
    with log_in(server, "bo") as db:
        db.pgconn.send_query(SILENT.encode())
        [query_id] = server.await_states("running", **bearer("bo"))
        assert server.query("SELECT 1", **bearer("bo")).refusal() == (503, "busy")
        assert server.query("SELECT 1", **bearer("ana")).status == 200

        path = f"/queries/{query_id}"
        assert server.get("/queries", **bearer("ana")).json() == []
        assert server.get(path, **bearer("ana")).refusal() == (404, "not_found")
        assert server.request("DELETE", path, **bearer("ana")).refusal() == (404, "not_found")
        assert server.request("DELETE", path, **bearer("root")).status == 200
        assert b"cancelled on request" in db.pgconn.get_result().error_message
        assert db.pgconn.get_result() is None
        assert server.get(path, **bearer("ana")).status == 404
        assert server.get(path, **bearer("bo")).json()["state"] == "cancelled"


def test_limits_on_time_and_memory_hold(server):
    assert server.query(SILENT, **bearer("hasty")).refusal() == (504, "timed_out")
    with log_in(server, "hasty") as db, pytest.raises(errors.QueryCanceled):
        db.execute(f"SET statement_timeout = '1h'; {SILENT}")
    sql = "SELECT length(string_agg(i::text, ',')) FROM range(500000) r(i)"
    assert server.query(sql, **bearer("small")).refusal() == (507, "no_memory")
    assert server.query(sql, **bearer("ana")).status == 200


def test_a_reload_reaches_open_connections_and_drops_no_query(tmp_path, config):
    users = config["users"]
    with (
        configured(tmp_path, config) as server,
        log_in(server, "ana") as ana,
        log_in(server, "bo") as bo,
        log_in(server, "root") as root,
        ana.cursor("c", withhold=True) as cursor,
    ):
        cursor.execute(FLOOD)
        assert cursor.fetchone() == (0,)
        said = server.rewrite(
            {
                "tables": {"fresh": config["tables"]["wages"]},
                "views": {"total": "SELECT 5"},
                "users": {"ana": {**users["ana"], "read": ["fresh", "total"]}, **user("bo")},
            }
        )
        assert "reloaded" in said
        assert len(cursor.fetchmany(50_000)) == 50_000
        assert ana.execute("SELECT * FROM fresh, total").fetchall() == [(10, 5), (20, 5)]
        with pytest.raises(errors.UndefinedTable):
            ana.execute("FROM open")
        for gone in (bo, root):
            with pytest.raises(errors.Error, match="connect again"):
                gone.execute("SELECT 1")
        assert server.query("SELECT 1", **bearer("root")).status == 401


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("users: [", "line 2: did not find"),
        ("", "is empty"),
        ("tables: {}\n---\nusers: {}", "line 3: a second document"),
        ("tables:\n  a: x\n  a: y", 'line 3: "a" is given twice'),
        ("users:\n", "line 1: users must hold"),
        ({"lisen": "x"}, '"lisen" is not'),
        ({"memory": "1G"}, '"memory" needs a restart'),
        ({"tables": {"a": "x", "A": "y"}}, 'have the name "A"'),
        ({"views": {"v": "SELECT FROM FROM"}}, 'the view "v": syntax error'),
        ({"views": {"v": "SELECT 1; DROP VIEW total"}}, 'the view "v"'),
        ({"users": {"eve": {"password": "sesame"}}}, "kept as its hash"),
        ({"users": {"eve": {"tokens": "sesame"}}}, "kept as its hash"),
        ({"users": {"eve": {"tokens": ["sha256:" + "0" * 64] * 2}}}, "token is given twice"),
        ({"users": {"eve": {"reed": "*"}}}, '"reed"'),
        ({"users": {"eve": {"timeout": "soon"}}}, "timeout must be"),
        ({"allow-no-token": True}, "a server with users"),
        ({"tls-key": "key"}, "needs both"),
    ],
)
def test_a_bad_file_is_reported_and_changes_nothing(server, change, words):
    said = server.rewrite(change)
    assert words in said
    assert "nothing has changed" in said
    assert "sesame" not in said
    assert server.query("FROM total t(n)", **bearer("ana")).json() == [{"n": 33}]


def test_a_delete_needs_a_writable_table_and_the_right(tmp_path):
    (tmp_path / "rows.csv").write_text("n\n1\n2\n3\n")
    assert run("ingest", tmp_path / "rows.csv", "-o", tmp_path / "t").returncode == 0
    users = {**user("ana", read="t"), **user("bo", read="t", write="t")}
    with (
        configured(
            tmp_path, {"tables": {"t": tmp_path / "t"}, "users": users, "unique": "n"}
        ) as server,
        log_in(server, "bo") as db,
    ):
        with pytest.raises(errors.FeatureNotSupported, match="read-only"):
            db.execute("DELETE FROM t WHERE n > 1")
        assert "reloaded" in server.rewrite({"writable": ["t"]})
        assert server.query("DELETE FROM t WHERE n > 1", **bearer("ana")).status == 403
        with pytest.raises(errors.ActiveSqlTransaction), db.transaction():
            db.execute("DELETE FROM t WHERE n > 1")
        assert db.execute("DELETE FROM t WHERE n > %s", [1]).rowcount == 2
        assert db.execute("SELECT n FROM t").fetchall() == [(1,)]


def test_a_post_of_rows_needs_the_right(tmp_path):
    users = {**user("ana", read="t"), **user("bo", read="t", write="t")}
    config = {"tables": {"t": tmp_path / "t"}, "writable": ["t"], "users": users}
    with configured(tmp_path, config) as server:
        for headers, status in (({}, 401), (bearer("ana"), 403), (bearer("bo"), 200)):
            body = json.dumps({"n": status})
            assert server.request("POST", "/tables/t/rows", body, **headers).status == status
        assert server.query("FROM t", **bearer("ana")).json() == [{"n": 200}]


def test_a_made_token_has_its_hash_beside_it():
    token, digest = run("secret", "token").stdout.decode().split()
    assert digest == "sha256:" + hashlib.sha256(token.encode()).hexdigest()
    assert run("secret", "password", stdin=b"\n").returncode == 2


def make_certificate(folder):
    folder.mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "chain"]
    command = ["openssl", *request.split(), *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=TIMEOUT_S)
    return {"tls-certificate": folder / "chain", "tls-key": folder / "key"}


def test_both_ports_speak_only_tls_and_a_reload_renews_the_certificate(tmp_path):
    first, second = make_certificate(tmp_path / "1"), make_certificate(tmp_path / "2")
    long_text = os.urandom(50_000).hex()

    def trust(certificate):
        server.tls = ssl.create_default_context(cafile=certificate["tls-certificate"])
        return {"sslmode": "verify-full", "sslrootcert": certificate["tls-certificate"]}

    with configured(tmp_path, {**first, "users": user("me")}) as server:
        with pytest.raises(ConnectionError):
            server.get("/health")
        assert "speaks only TLS" in psql(server, "SELECT 1", PGSSLMODE="disable").stderr
        with log_in(server, "me", **trust(first)) as db, closing(server.connect()) as kept:
            kept.connect()
            assert "cannot use" in server.rewrite({"tls-key": second["tls-key"]})
            assert "reloaded" in server.rewrite(second)
            with pytest.raises(ssl.SSLCertVerificationError):
                server.get("/health")
            assert db.execute("SELECT %s", [long_text]).fetchone() == (long_text,)
            kept.request("POST", "/query", f"SELECT '{long_text}' AS t", bearer("me"))
            assert read_answer(kept).json() == [{"t": long_text}]
        with log_in(server, "me", **trust(second)):
            assert server.get("/health").status == 200
