"""The tables of options, and what is made from them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BINARY, ROOT, run
from serving import serve


def flags_in(text):
    return set(re.findall(r"(?:^  |^\| \[?`|, `?)(--[a-z-]+)", text, re.MULTILINE))


def test_the_manual_and_the_python_keywords_are_current():
    script = ROOT / "scripts/generate_options.py"
    command = [sys.executable, script, "--check", "--build", BINARY.parent]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), f"run {script}"


def test_every_flag_in_the_help_of_ingest_is_in_the_manual():
    shown = run("ingest", "--help").stdout.decode()
    pages = [ROOT / "docs" / name for name in ("cli.md", "ingest.md", "ingest-formats.md")]
    assert {"--memory", "--time", "--no-header"} <= flags_in(shown)
    assert flags_in(shown) <= flags_in("".join(page.read_text() for page in pages))
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize("switch", ["--morsel-rows=7", "--simd=off"])
def test_a_switch_for_tests_is_accepted_but_not_shown(switch):
    assert run("query", switch, "SELECT 1 AS a").stdout == b"a\n1\n"
    name = switch.partition("=")[0]
    assert name not in run("query", "--help").stdout.decode() + (ROOT / "docs/cli.md").read_text()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--memory=0", '--memory must be a size such as 256M or 4G, not "0"'),
        ("--threads=1.5", "--threads must be a whole number from 1 to 1024"),
        ("--threads=4294967297", "--threads must be a whole number"),
        ("--timeout=0", "--timeout must be a number of seconds above 0"),
        ("--io=aut", "--io must be one of auto|uring|pread|mmap"),
        ("--io=auto|uring", "--io must be one of"),
        ("--temp-dir=", "--temp-dir must be the path of a folder"),
        ("--time=", "--time must be a name"),
        ("--again=maybe", "--again must be true or false"),
        ("--date-order=ymd", "--date-order takes dmy or mdy"),
        ("--allow-paths=off", "unknown option --allow-paths"),
        ("--no-again", "unknown option --no-again"),
    ],
)
def test_a_wrong_option_is_wrong_usage(tmp_path, flag, message):
    done = run("ingest", "-", "-o", tmp_path / "table", flag)
    assert done.returncode == 2
    assert message in done.stderr.decode()


@pytest.mark.parametrize(("memory", "workers"), [("8M", 4), ("64M", 16), ("1G", 192)])
def test_workers_are_no_more_than_the_budget_affords(memory, workers):
    with serve("--threads", "192", "--memory", memory) as server:
        names = Path(f"/proc/{server.process.pid}/task").glob("*/comm")
        assert [name.read_text() for name in names].count("hr-worker\n") == workers
