"""The installed library is all that a C program needs, and exports nothing else."""

import os
import re
import subprocess

import pytest

from harness import BINARY

PROGRAM = r"""
#include <headrace.h>
#include <stdio.h>

int main(void) {
    hr_engine *engine;
    hr_error err;
    if (hr_engine_open(NULL, &engine, &err) != HR_OK) {
        return 1;
    }
    hr_engine_close(engine);
    return printf("%s", hr_version()) < 0;
}
"""


def output(*command, **environment):
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    cache = BINARY.with_name("CMakeCache.txt")
    if not cache.exists() or "HEADRACE_SANITIZE:STRING=\n" not in cache.read_text():
        pytest.skip("only a plain build is installed")
    stage = tmp_path_factory.mktemp("stage")
    output("cmake", "--install", BINARY.parent, "--prefix", "/opt/headrace", DESTDIR=str(stage))
    return stage / "opt/headrace"


def test_the_library_exports_exactly_the_header(prefix):
    [library] = prefix.rglob("libheadrace.so")
    symbols = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    exported = {symbol.split("@@")[0] for symbol in symbols if not symbol.startswith("HEADRACE_")}
    header = (prefix / "include/headrace.h").read_text()
    assert exported == set(re.findall(r"^HR_API [^(]*?(hr_\w+)\(", header, re.MULTILINE))


def test_a_program_builds_with_pkg_config(prefix, tmp_path):
    [description] = prefix.rglob("headrace.pc")
    search = {"PKG_CONFIG_PATH": str(description.parent)}
    flags = output("pkg-config", "--cflags", "--libs", "headrace", **search).split()
    source, program = tmp_path / "main.c", tmp_path / "main"
    source.write_text(PROGRAM)
    output("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", source, *flags, "-o", program)
    version = output(program, LD_LIBRARY_PATH=str(description.parent.parent))
    assert version == output("pkg-config", "--modversion", "headrace", **search).strip()
    assert version in output(prefix / "bin/headrace", "--version")
