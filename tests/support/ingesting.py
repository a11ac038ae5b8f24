"""Runs `headrace ingest` and `compact`, and reads a table back without headrace."""

import json
from functools import partial

import pyarrow as pa

from harness import run

DAYS = ("2026-03-01", "2026-03-02")


def change(*arguments, status=0, **popen):
    """What the command says on standard error."""
    done = run(*arguments, **popen)
    said = done.stderr.decode(errors="replace")
    assert (done.returncode, done.stdout) == (status, b""), said
    return said


ingest = partial(change, "ingest")
compact = partial(change, "compact")


def csv_rows(numbers):
    return "".join(f"{n},{DAYS[n % 2]}T12:00:00Z,name-{n % 3}\n" for n in numbers)


def write_csv(path, numbers, more=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("n,ts,name\n" + csv_rows(numbers) + more)
    return path


def numbers_of(files):
    """Column `n` of Arrow files, given as bytes, each of which must be whole."""
    tables = [pa.ipc.open_file(data).read_all() for data in files]
    return [n for table in tables for n in table["n"].to_pylist()]


def numbers_in(folder):
    """In the order of the files' names."""
    return numbers_of(path.read_bytes() for path in sorted(folder.rglob("*.arrow")))


def leftovers(sizes):
    """Given the size of each file by its path: those that a settled table does not have."""

    def belongs(path, size):
        if not path.startswith("_headrace/"):
            return path.endswith(".arrow")
        return size == 0 and path.split("/")[1] in (
            "version",
            "commits",
            "verdicts",
            "known",
            "inputs",
            "settings",
        )

    return [path for path, size in sizes.items() if not belongs(path, size)]


def leftovers_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return leftovers({str(path.relative_to(folder)): path.stat().st_size for path in files})


def rejects_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
