"""The doors of programs: a command that writes a file, and a shell on a terminal."""

import os
import pty
import re
import select
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from bench.doors.contender import (
    Contender,
    Decoder,
    Door,
    Question,
    Setting,
    from_csv,
    from_json_lines,
    from_parquet,
    from_rows,
)
from bench.readers import NO_REUSE

PROMPT_LIMIT_S = 60
PROMPT = "headrace> "


def duckdb_command(setting: Setting, *statements: str) -> list[str]:
    """The program itself, without the script that the package starts it with."""
    program = str(files("duckdb_cli") / "duckdb")
    offline = "SET autoinstall_known_extensions = false"
    flags = [word for statement in (offline, *statements) for word in ("-cmd", statement)]
    return [program, "-readonly", "-init", os.devnull, *flags, str(setting.duckdb_file())]


def command(
    our_format: str, their_format: str, decode: Decoder, setting: Setting
) -> Iterator[list[Contender]]:
    """From the start of the process to its exit. Neither syncs its file."""
    duckdb = duckdb_command(setting)
    path = setting.scratch / "answer"

    def ours(question: Question) -> Path:
        path.unlink(missing_ok=True)
        words = [str(setting.binary), "query", f"--format={our_format}", *setting.table_flags]
        with path.open("wb") as out:
            subprocess.run([*words, question.sql], stdout=out, check=True)
        return path

    def theirs(question: Question) -> Path:
        path.unlink(missing_ok=True)
        copy = f"COPY ({question.sql}) TO '{path}' (FORMAT {their_format})"
        subprocess.run([*duckdb, copy], capture_output=True, check=True)
        return path

    def read(answer: Path, schema: Any) -> Any:
        return decode(answer.read_bytes(), schema)

    yield [Contender("headrace", ours, read), Contender("DuckDB", theirs, read)]


def from_screen(screen: str, schema: Any) -> Any:
    """The rows of a drawn table whose first column is text, and whose others are numbers."""
    lines = ([cell.strip() for cell in re.split("[|│]", line)] for line in screen.splitlines())
    rows = ([cell for cell in line if cell] for line in lines)
    drawn = [row for row in rows if len(row) == len(schema) and row[1].isdigit()]
    return from_rows(drawn, schema)


@contextmanager
def at_terminal(name: str, words: Sequence[str], home: Path) -> Iterator[Contender]:
    terminal, inner = pty.openpty()
    environment = {"TERM": "dumb", "HOME": str(home), "LANG": "C.UTF-8"}
    process = subprocess.Popen(
        words, stdin=inner, stdout=inner, stderr=inner, env=environment, start_new_session=True
    )
    os.close(inner)

    def await_prompt() -> str:
        screen = b""
        while not screen.endswith(PROMPT.encode()):
            if not select.select([terminal], [], [], PROMPT_LIMIT_S)[0]:
                raise TimeoutError(f"{name} gave no prompt after {screen[-200:]!r}")
            screen += os.read(terminal, 1 << 16)
        return screen.decode()

    def ask(question: Question) -> str:
        os.write(terminal, f"{question.sql};\n".encode())
        return await_prompt()

    try:
        await_prompt()
        yield Contender(name, ask, from_screen, (process.pid,))
    finally:
        process.kill()
        process.wait()
        os.close(terminal)


def shell(setting: Setting) -> Iterator[list[Contender]]:
    """From typing a statement to the next prompt."""
    ours = [str(setting.binary), "shell", NO_REUSE, *setting.table_flags]
    theirs = duckdb_command(setting, f".prompt '{PROMPT}'", ".highlight off")
    with (
        at_terminal("headrace", ours, setting.scratch) as headrace,
        at_terminal("DuckDB", theirs, setting.scratch) as duckdb,
    ):
        yield [headrace, duckdb]


DOORS = {
    "Command, CSV": Door(partial(command, "csv", "csv", from_csv)),
    "Command, JSON Lines": Door(partial(command, "jsonl", "json", from_json_lines), ("export",)),
    "Command, Parquet": Door(partial(command, "parquet", "parquet", from_parquet), ("export",)),
    "Shell": Door(shell, ("grouping",)),
}
