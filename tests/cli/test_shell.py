"""The shell, driven through a pseudo-terminal as a person would drive it."""

import fcntl
import os
import pty
import re
import struct
import termios
import time
import unicodedata
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import TIMEOUT_S, run
from terminal import read_screen, started

PROMPT = "headrace> "
MORE = "       -> "


class Shell:
    def __init__(self, process, screen):
        self.process, self.screen = process, screen

    def read(self, until):
        return read_screen(self.screen, until and until.encode()).replace("\r", "")

    def press(self, keys, until, at_prompt=True):
        # The prompt is shown a moment before the editor takes over the terminal.
        deadline = time.monotonic() + TIMEOUT_S
        while at_prompt and termios.tcgetattr(self.screen)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.001)
        os.write(self.screen, keys.encode())
        return self.read(until)

    def enter(self, line, prompt=PROMPT):
        """What is shown between the line and the next prompt."""
        shown = self.press(line + "\n", "\n" + prompt)
        return shown[shown.index("\n") + 1 : -len(prompt)]


@pytest.fixture
def shell(tmp_path):
    events = {"user_id": [1, 2, 3], "user name": ["Zoë", "李明", None], "note": ["x" * 300] * 3}
    pq.write_table(pa.table(events), tmp_path / "web-events.parquet")

    @contextmanager
    def start(*arguments, columns=80, rows=24, pager="cat", until=PROMPT):
        screen, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        try:
            with started(
                *arguments,
                env={"HOME": str(tmp_path), "TERM": "xterm", "PAGER": pager, "LC_ALL": "C"},
                cwd=tmp_path,
                stdin=device,
                stdout=device,
                stderr=device,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            ) as process:
                os.close(device)
                session = Shell(process, screen)
                session.greeting = session.read(until)
                yield session
        finally:
            os.close(screen)

    return start


def cells(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def test_a_path_becomes_a_table_and_the_engine_stays_warm(shell):
    with shell("web-events.parquet") as s:
        assert "Table web_events has 3 rows of 3 columns." in s.greeting
        first = s.enter("SELECT sum(user_id) AS n FROM web_events;")
        assert first.startswith(" n\n---\n 6\n(1 row)\nTime: ")
        assert "(0 B read" not in first
        assert "(0 B read" in s.enter("SELECT sum(user_id) AS n FROM web_events;")
        assert s.enter("\\timing") == "Timing is off.\n"
        assert s.enter("CREATE VIEW v AS SELECT 1; \t") == ""
        assert s.enter("\\d").split()[2:4] == ["v", "web_events"]
        assert "user name" in s.enter("\\d web_events")
        s.press("\x04", None)
        assert s.process.wait(TIMEOUT_S) == 0


def test_a_statement_ends_at_a_semicolon_outside_quotes_and_comments(shell):
    with shell() as s:
        assert s.enter("-- nothing;") == ""
        assert s.enter("SELECT 'a;", MORE) == ""
        assert s.enter("b' AS x /* ;", MORE) == ""
        assert s.enter("*/", MORE) == ""
        assert " a;\\nb\n(1 row)" in s.enter("; SELECT 42 AS y;")
        assert "a letter follows this number" in s.enter("SELECT 1x;")
        failed = s.enter("SELECT nope; SELECT 77;")
        assert "LINE 1: SELECT nope; SELECT 77;\n               ^\n" in failed
        assert "(1 row)" not in failed
        assert "unknown command .tables" in s.enter(".tables")
        s.press("exit\n", None)
        assert s.process.wait(TIMEOUT_S) == 0


def test_ctrl_c_cancels_the_query_or_the_typing_and_keeps_the_shell(shell):
    with shell() as s:
        s.enter("\\pager off")
        s.press("SELECT * FROM range(1000000000000);\n", " 4000\r\n")
        assert "Cancelled." in s.press("\x03", "\n" + PROMPT, at_prompt=False)
        s.enter("SELECT 'unfinished", MORE)
        s.press("text", "text")
        s.press("\x03", PROMPT)
        assert " 5\n(1 row)" in s.enter("SELECT 5;")


@pytest.mark.parametrize(
    ("typed", "completed", "rest", "shown"),
    [
        ("sel", "ect", " 8;", " 8\n"),
        ("SELECT count(*) FROM we", "b_events", ";", " 3\n"),
        ("FROM web_events SELECT max(user_", "id", ");", " 3\n"),
        ('FROM web_events SELECT min("user n', 'ame"', ");", " Zoë\n"),
        ("SELECT leven", "shtein", "('é', 'ab');", " 2\n"),
        ("SELECT 'é', count(*) FROM 'web", "-events.parquet'", ";", " 3\n"),
    ],
)
def test_tab_completes(shell, typed, completed, rest, shown):
    with shell("web-events.parquet") as s:
        s.press(typed, typed)
        s.press("\t", completed)
        assert shown in s.enter(rest)


def test_tab_lists_the_choices_and_a_pasted_tab_is_text(shell):
    with shell("web-events.parquet") as s:
        assert " 3\n" in s.enter("SELECT\tlength('a\tb');")
        s.press("SELECT ", "SELECT ")
        assert '"user name"  note  user_id' in s.press("\t", "user_id")


def test_history_outlives_the_shell_and_is_private(shell, tmp_path):
    with shell() as s:
        s.enter("SELECT 6", MORE)
        s.enter("* 7;")
    assert (tmp_path / ".headrace_history").stat().st_mode & 0o077 == 0
    with shell() as s:
        assert " 42\n" in s.enter("\x1b[A")


def test_a_table_fits_the_width_or_turns_vertical(shell):
    with shell("web-events.parquet", columns=60) as s:
        s.enter("\\timing off")
        lines = s.enter("FROM web_events;").splitlines()
        assert max(map(cells, lines)) == 60
        assert re.fullmatch(r" +2 \| 李明      \| x+…", lines[3])
        numbers = ", ".join(f"{10**17 + i} AS c{i}" for i in range(4))
        assert "-[ row 1 ]-\nc0 | 100000000000000000\n" in s.enter(f"SELECT {numbers};")
        s.enter("\\x")
        whole = s.enter("FROM web_events LIMIT 1;")
        assert f"user name | Zoë\nnote      | {'x' * 300}\n(1 row)\n" in whole


def test_only_long_results_are_paged_and_leaving_the_pager_stops_the_query(shell):
    with shell(pager="sed -e s/^/paged/ -e 5q") as s:
        assert "paged" not in s.enter("FROM range(10);")
        shown = s.enter("FROM range(1000000000000);")
        assert shown.count("paged") == 5
        assert "headrace:" not in shown
    with shell(pager="no-such-pager") as s:
        assert "the pager did not start" in s.enter("FROM range(100);")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.arrow"], 1, "missing.arrow"),
        (["qurey"], 2, 'unknown command "qurey"'),
        (["web-events.parquet", "./web-events.parquet"], 2, "two tables would be called"),
    ],
)
def test_a_wrong_start_is_refused(shell, arguments, status, message):
    with shell(*arguments, until=None) as s:
        assert message in s.greeting
        assert s.process.wait(TIMEOUT_S) == status


def test_without_a_terminal_there_is_no_shell():
    done = run("shell", stdin=b"SELECT 1;")
    assert done.returncode == 2
    assert b"headrace query" in done.stderr
