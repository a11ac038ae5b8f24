"""Clients of PostgreSQL's protocol: psycopg, psql, and one that sends any message at all."""

import os
import shutil
import socket
import struct
import subprocess

import psycopg
import pytest

from harness import TIMEOUT_S

VERSION_3 = 196608
SSL_REQUEST = 80877103
CANCEL_REQUEST = 80877102


def connect(server, user="me", autocommit=True, **options):
    return psycopg.connect(server.pg_uri(user), autocommit=autocommit, **options)


def psql(server, *commands, **variables):
    """The finished process, which printed rows without alignment."""
    if shutil.which("psql") is None:
        pytest.skip("psql is not installed")
    words = [word for command in commands for word in ("-c", command)]
    return subprocess.run(
        ["psql", "-XAt", server.pg_uri(), *words],
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
        env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", **variables},
        check=False,
    )


def text(*values):
    return b"".join(value.encode() + b"\0" for value in values)


def message(kind, body=b""):
    """`kind` is empty for the first message."""
    return kind.encode() + struct.pack("!I", len(body) + 4) + body


def startup(version=VERSION_3, **parameters):
    pairs = [word for pair in {"user": "me", **parameters}.items() for word in pair]
    return message("", struct.pack("!I", version) + text(*pairs, ""))


def query(sql):
    return message("Q", text(sql))


def parse(sql, name="", oids=()):
    return message("P", text(name, sql) + struct.pack(f"!H{len(oids)}I", len(oids), *oids))


def bind(*values, portal="", statement="", binary=False):
    body = text(portal, statement) + struct.pack("!HHH", 1, binary, len(values))
    body += b"".join(struct.pack("!I", len(value)) + value for value in values)
    return message("B", body + b"\0\0")


def describe(kind, name=""):
    return message("D", kind.encode() + text(name))


def execute(portal="", rows=0):
    return message("E", text(portal) + struct.pack("!I", rows))


SYNC = message("S")


class Wire:
    """A bare connection. `answers` holds the bodies of the last exchange, by their type."""

    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.pg_port), timeout=TIMEOUT_S)
        self.file = self.socket.makefile("rb")
        self.answers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def exchange(self, *messages):
        """The types of the answers, up to ReadyForQuery or the end of the connection."""
        self.socket.sendall(b"".join(messages))
        kinds, self.answers = "", {}
        while not kinds.endswith("Z") and (header := self.file.read(5)):
            kinds += chr(header[0])
            body = self.file.read(int.from_bytes(header[1:]) - 4)
            self.answers.setdefault(kinds[-1], []).append(body)
        return kinds

    def error(self):
        """The SQLSTATE and the message."""
        fields = {field[:1]: field[1:].decode() for field in self.answers["E"][0].split(b"\0")}
        return fields[b"C"], fields[b"M"]
