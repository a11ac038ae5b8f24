"""Whom `headrace serve` answers, what SQL can reach, and the limits on a client."""

import os
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager

import pytest

from harness import TIMEOUT_S, run, write_table
from serving import eventually, read_answer, serve

ROUTES = [
    ("POST", "/query"),
    ("GET", "/tables"),
    ("GET", "/queries"),
    ("GET", "/queries/1"),
    ("DELETE", "/queries/1"),
    ("GET", "/nothing"),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("data") / "t.arrow", {"n": [1, 2, 3]})


@pytest.fixture(scope="module")
def server(path):
    flags = ["--allow-host", "db.example", "--max-request-bytes", "1000"]
    with serve(*flags, tables={"t": path}) as running:
        yield running


@pytest.fixture
def taken_port(monkeypatch):
    """Held on loopback, so that a server which wrongly got as far as binding it would fail."""
    monkeypatch.delenv("HEADRACE_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder.getsockname()[1]


def usage_error(*arguments, **popen):
    done = run("serve", *arguments, **popen)
    assert (done.returncode, done.stdout) == (2, b""), done.stderr
    return done.stderr.decode()


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "[::ffff:0.0.0.0]"])
def test_beyond_loopback_needs_a_token_or_the_opt_out(taken_port, host):
    listen = ["--listen", f"{host}:{taken_port}"]
    assert "--token-file" in usage_error(*listen)
    assert "takes no value" in usage_error(*listen, "--allow-no-token=false")
    assert "empty" in usage_error(*listen, env={"HEADRACE_TOKEN": ""})
    # Each of these passes the guard, and stops at the engine's options, still before any bind.
    broken = [*listen, "--memory", "lots"]
    assert "--token-file" in usage_error(*broken)
    assert "memory must be" in usage_error(*broken, "--allow-no-token")
    assert "memory must be" in usage_error(*broken, env={"HEADRACE_TOKEN": "secret"})


@pytest.mark.parametrize(
    "address",
    ["", "8642", ":8642", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-0", "[::1:0"],
)
def test_a_bad_address(address):
    assert "--listen takes" in usage_error("--listen", address)


def test_other_wrong_usage(taken_port, tmp_path):
    listen = ["--listen", f"127.0.0.1:{taken_port}"]
    assert "-t NAME=PATH" in usage_error(*listen, "events/")
    assert "standard input" in usage_error(*listen, "-t", "t=-")
    assert "--max-connections" in usage_error(*listen, "--max-connections", "0")
    token = tmp_path / "token"
    assert b"cannot read the token" in run("serve", *listen, "--token-file", token).stderr
    for text, words in [("\n", "empty"), ("a\nb", "one word"), ("a" * 5000, "long")]:
        token.write_text(text)
        assert words in usage_error(*listen, "--token-file", token)


def test_a_port_in_use(taken_port):
    done = run("serve", "--listen", f"localhost:{taken_port}")
    assert done.returncode == 1
    assert f"cannot listen on 127.0.0.1:{taken_port}: " in done.stderr.decode()


def need_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this system has no IPv6")


def test_ipv6_loopback():
    need_ipv6()
    with serve(listen="[::1]:0") as server:
        assert server.query("SELECT 1").status == 200
        assert server.log()[0]["client"].startswith("[::1]:")


@pytest.mark.parametrize("source", ["file", "environment"])
def test_a_token_guards_every_route_that_holds_data(tmp_path, source):
    (tmp_path / "token").write_text("s3cret\n")
    flags = ["--token-file", tmp_path / "token"] if source == "file" else []
    with serve(*flags, env={"HEADRACE_TOKEN": "other" if flags else "s3cret"}) as server:
        for method, route in ROUTES:
            answer = server.request(method, route, "SELECT 1")
            assert answer.refusal() == (401, "unauthorized")
            assert answer.headers["WWW-Authenticate"] == "Bearer"
        for guess in "", "s3cre", "s3crets", "s3crets3cret", "S3CRET", "other":
            assert server.query("SELECT 1", Authorization=f"Bearer {guess}").status == 401
        assert server.query("SELECT 1", Authorization="Basic s3cret").status == 401
        assert server.get("/health").status == server.get("/metrics").status == 200
        assert server.log() == []
        proxied = {"Host": "db.example", "Origin": "https://app.example"}
        assert server.query("SELECT 1", Authorization="bearer  s3cret", **proxied).status == 200


@contextmanager
def as_another_user():
    """A socket belongs to the user who makes it."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    os.seteuid(54321)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "[::1]"])
def test_without_a_token_another_user_is_refused(path, host):
    if host == "[::1]":
        need_ipv6()
    with serve(tables={"t": path}, listen=f"{host}:0") as server:
        assert server.query("SELECT 1").status == 200
        with as_another_user():
            for method, route in ROUTES:
                answer = server.request(method, route, "SELECT 1")
                assert answer.refusal() == (403, "forbidden")
                assert "not user 54321" in answer.json()["error"]
            assert server.get("/health").status == server.get("/metrics").status == 200
        assert len(server.log()) == 1


def test_another_user_who_hangs_up_at_once_is_not_taken_for_root():
    with serve() as server:
        with as_another_user():
            for _ in range(20):
                with server.socket() as client:
                    client.sendall(b"POST /query HTTP/1.0\r\nContent-Length: 8\r\n\r\nSELECT 1")
        eventually(lambda: server.metrics()["headrace_connections"] == 1)
        assert server.log() == []


def test_a_token_or_the_opt_out_lets_another_user_in():
    with serve("--allow-no-token") as server, as_another_user():
        assert server.query("SELECT 1").status == 200
    with serve(env={"HEADRACE_TOKEN": "s3cret"}) as server, as_another_user():
        assert server.query("SELECT 1", Authorization="Bearer s3cret").status == 200


def test_its_own_user_may_come_through_an_ipv6_socket(server):
    need_ipv6()
    with socket.create_connection(("::ffff:127.0.0.1", server.port), TIMEOUT_S) as client:
        client.sendall(b"GET /tables HTTP/1.0\r\n\r\n")
        assert client.recv(12).endswith(b" 200")


def test_the_public_routes_hold_no_data(tmp_path):
    path = write_table(tmp_path / "private_file.arrow", {"private_column": ["private_value"]})
    with serve(tables={"private_table": path}, env={"HEADRACE_TOKEN": "private"}) as server:
        for sql, status in ("SELECT * FROM private_table", 200), ("SELECT private_slip", 400):
            assert server.query(sql, Authorization="Bearer private").status == status
        for route in "/health", "/metrics":
            answer = server.get(route)
            assert answer.status == 200
            assert b"private" not in answer.body
            assert bytes(tmp_path) not in answer.body


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:9000", "127.0.0.2:1", "[::1]:8642", "DB.example:443"]
)
def test_its_own_hosts(server, host):
    assert server.query("SELECT 1", Host=host).status == 200
    assert server.query("SELECT 1", Host=host, Origin=f"http://{host}").status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Host": "127.0.0.1.site.example:8642"},
        {"Host": "db.example.site.example"},
        {"Host": "192.0.2.1"},
        {"Host": "site.example", "Origin": "http://site.example"},
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_without_a_token_a_web_page_is_refused(server, headers):
    for method, route in [*ROUTES, ("GET", "/metrics")]:
        assert server.request(method, route, "SELECT 1", **headers).refusal() == (403, "forbidden")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM '{}'",
        'SELECT * FROM "{}"',
        "DESCRIBE '{}'",
        "EXPLAIN SELECT * FROM '{}'",
        "WITH c AS (SELECT * FROM '{}') SELECT * FROM c",
        "SELECT * FROM t JOIN '{}' u USING (n)",
    ],
)
def test_sql_reaches_only_registered_tables(server, path, sql):
    assert server.query(sql.format(path)).refusal()[0] == 400


def test_the_size_of_a_request_is_limited(server):
    sql = b"SELECT 1 AS a"
    assert server.query(sql.ljust(1000)).status == 200
    assert server.query(iter([sql, *[b" " * 47] * 21])).json() == [{"a": 1}]  # Sent in chunks.
    for body in sql.ljust(1001), sql.ljust(5_000_000), iter([sql, b" " * 988]):
        assert server.query(body).refusal() == (413, "too_large")
    for headers in {"Content-Length": "1001", "Expect": "100-continue"}, {"Content-Length": 2**40}:
        assert server.query(None, **headers).refusal() == (413, "too_large")  # With no body sent.
    assert server.get("/health", Padding="x" * 33_000).status == 431


def test_curl_needs_no_flags(server):
    command = ["curl", "-q", "-sS", "--noproxy", "*", "-d", "SELECT sum(n + 1) AS s FROM t"]
    done = subprocess.run(
        [*command, server.url("/query?format=csv")], capture_output=True, timeout=TIMEOUT_S
    )
    assert done.stdout == b"s\n9\n"


def test_an_idle_connection_is_closed():
    head = b"POST /query HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
    beginnings = [b"", b"POST /que", head + b"SEL"]
    with serve("--idle-timeout", "1") as server, ExitStack() as stack:
        clients = [stack.enter_context(server.socket()) for _ in beginnings]
        for client, beginning in zip(clients, beginnings, strict=True):
            client.sendall(beginning)
        assert [client.recv(100) for client in clients] == [b""] * len(clients)
        assert server.log() == []


def test_connections_are_limited():
    with serve("--max-connections", "1") as server:
        with closing(server.connect()) as first:
            first.request("GET", "/health")
            assert read_answer(first).status == 200
            answer = server.query("SELECT 1")
            assert (answer.refusal(), answer.headers["Retry-After"]) == ((503, "busy"), "1")
        eventually(lambda: server.query("SELECT 1").status == 200)
