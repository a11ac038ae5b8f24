"""A throwaway PostgreSQL on loopback, for the suite that compares with it."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# It holds the whole table in its own cache, and is spared all work for durability.
SETTINGS = "-c shared_buffers=2GB -c fsync=off -c autovacuum=off -c listen_addresses=127.0.0.1"


def find_programs() -> Path | None:
    """Debian keeps them off the PATH."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=""
    )
    return Path(found).parent if found else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def postgres_server(programs: Path) -> Iterator[str]:
    """Gives its URI."""
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    password = os.urandom(16).hex()
    with tempfile.TemporaryDirectory(prefix="headrace-postgres-", dir="/var/tmp") as folder:

        def run(program: str, *words: str) -> None:
            command = [str(programs / program), "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(password)
        run("initdb", "-U", "bench", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8")
        port = free_port()
        run("pg_ctl", "start", "-l", "log", "-o", f"{SETTINGS} -p {port} -k {folder}")
        try:
            yield f"postgresql://bench:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def load_table(uri: str, name: str, rows: Any) -> None:
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(uri, autocommit=True) as db, db.cursor() as cursor:
        cursor.adbc_ingest(name, rows)
        cursor.execute(f"VACUUM FREEZE ANALYZE {name}")
