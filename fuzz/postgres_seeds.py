"""The starting inputs of fuzz_postgres.c, which says how they are laid out."""

import struct
from collections.abc import Iterator

IS_RAW, STARTS_ITSELF, HAS_PASSWORD, HAS_TLS, TRICKLES = 1, 2, 4, 8, 16
ROW = "SELECT 1.5, 'a', [1, NULL], {'a': 1}, now(), INTERVAL 1 day, 'b'::blob, 0.5::float"
SCRIPTS = [
    f"{ROW}; SHOW ALL; SHOW TimeZone; SET TIME ZONE 'Asia/Tokyo'; RESET ALL; DISCARD ALL",
    "BEGIN READ ONLY; SAVEPOINT a; SET LOCAL statement_timeout = '1s'; ROLLBACK TO a; END",
    f"BEGIN; DECLARE c BINARY CURSOR WITH HOLD FOR {ROW}; MOVE 0 c; FETCH ALL FROM c; CLOSE ALL",
    f"COPY ({ROW}) TO STDOUT (FORMAT csv, HEADER, DELIMITER ';', NULL 'x', FORCE_QUOTE *)",
    f"CREATE VIEW v AS {ROW}; COPY v TO STDOUT BINARY; COPY v TO STDOUT; DEALLOCATE ALL",
]
# A type's OID, and a value in text and in binary.
VALUES = [
    (0, b"1", b"1"),
    (16, b"t", b"\1"),
    (17, b"\\x00ff", b"\0"),
    (20, b"-7", bytes(8)),
    (701, b"NaN", bytes(8)),
    (1082, b"2026-01-01", bytes(4)),
    (1083, b"01:02:03", bytes(8)),
    (1184, b"2026-01-01 00:00:00+02", bytes(8)),
    (1186, b"1 day", bytes(16)),
    (1700, b"1.50e1", struct.pack("!6H", 2, 0, 0, 2, 1, 5000)),
    (2950, b"0" * 32, bytes(16)),
    (3802, b"{}", b"\1{}"),
    (1009, b'{a,"b\\"",NULL}', struct.pack("!6I", 1, 0, 25, 1, 1, 1) + b"a"),
]


def seed(flags: int, *messages: bytes) -> bytes:
    return bytes([flags]) + b"\xfe\xfe".join(messages)


def extended(oid: int, value: bytes, is_binary: bool) -> bytes:
    values = struct.pack("!HHHI", 1, is_binary, 1, len(value)) + value
    return seed(
        0,
        b"Ps\0SELECT $1 FROM range(3)\0" + struct.pack("!HI", 1, oid),
        b"DSs\0",
        b"Bp\0s\0" + values + struct.pack("!HH", 1, is_binary),
        *(b"DPp\0", b"Ep\0\0\0\0\2", b"H", b"Ep\0\0\0\0\0", b"CPp\0", b"CSs\0", b"S", b"X"),
    )


def postgres_seeds() -> Iterator[bytes]:
    yield from (seed(0, b"Q" + script.encode() + b"\0") for script in SCRIPTS)
    for oid, text, binary in VALUES:
        yield extended(oid, text, is_binary=False)
        yield extended(oid, binary, is_binary=True)
    yield seed(IS_RAW | TRICKLES, b"Q\0\0\0\x0dSELECT 1\0Q\0\0\x10\0")
    startup = b"\0\3\0\2user\0me\0options\0-c DateStyle=ISO --jit=on\0_pq_.a\0b\0\0"
    yield seed(STARTS_ITSELF | HAS_TLS, struct.pack("!I", 80877103), startup, b"Q\0")
    yield seed(STARTS_ITSELF, struct.pack("!III", 80877102, 1, 2))
    first = b"n,,n=,r=abc"
    mechanism = b"pSCRAM-SHA-256\0" + struct.pack("!I", len(first)) + first
    yield seed(HAS_PASSWORD, mechanism, b"pc=biws,r=abc,p=" + b"A" * 43 + b"=")
