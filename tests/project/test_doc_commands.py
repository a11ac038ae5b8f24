"""The shell and Python blocks of each page run as typed, in a checkout after `make demo`."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from harness import BINARY, ROOT, SANITIZER_ENVIRONMENT, TIMEOUT_S, run
from object_store import Bucket, environment_for, free_port, minio  # noqa: F401

# These build, install or test the project, which the make targets do in CI.
OF_THE_PROJECT = re.compile(r"\b(make|pip|pytest)\b|tests/|-m bench")


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return "".join(block for block in found if language != "sh" or not OF_THE_PROJECT.search(block))


PAGES = {page.name: page for page in sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])}


def pages_with(language):
    return [name for name, page in PAGES.items() if blocks(page, language)]


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/headrace").symlink_to(BINARY)
    shape = ("--rows", 5000, "--files", 4, "--days", 2)
    assert run("gen", tmp_path / "build/demo-events", *shape).returncode == 0
    return tmp_path


def run_script(command, checkout, environment):
    """Ends whatever the script has left running."""
    options = {"cwd": checkout, "env": {**os.environ, **SANITIZER_ENVIRONMENT, **environment}}
    with (
        (checkout / "log").open("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options) as top,
    ):
        try:
            status = top.wait(TIMEOUT_S)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(top.pid, signal.SIGKILL)
        log.seek(0)
        assert status == 0, log.read()[-4000:]


@pytest.mark.parametrize("name", pages_with("sh"))
def test_shell(checkout, request, name):
    port = free_port()
    script = blocks(PAGES[name], "sh").replace("--rows 1000000", "--rows 10000")
    script = script.replace("headrace serve", f"headrace serve --listen 127.0.0.1:{port}")
    script = script.replace(":8642", f":{port}").replace("curl ", "curl --fail --noproxy '*' ")
    script = script.replace(":5433", f":{free_port()}")
    environment = {}
    if "s3://" in script:
        store = request.getfixturevalue("minio")
        environment = environment_for(store.port, checkout)
        Bucket(store, "demo", environment).call("PUT")
    run_script(["bash", "-e", "-o", "pipefail", "-c", script], checkout, environment)


@pytest.mark.parametrize("name", [name for name in pages_with("python") if name != "README.md"])
def test_python(checkout, name):
    """`make test-install` runs the README's."""
    pytest.importorskip("headrace")
    (checkout / "example.py").write_text(blocks(PAGES[name], "python"))
    run_script([sys.executable, "example.py"], checkout, {})
