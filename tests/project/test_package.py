"""The Debian package holds a program that starts with its configuration, and a manual page."""

import gzip
import shutil
import subprocess

import pytest

from harness import BINARY, ROOT, TIMEOUT_S
from serving import serve


def output(*command):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_S
    ).stdout


@pytest.mark.skipif(shutil.which("dpkg-shlibdeps") is None, reason="dpkg-dev is not installed")
def test_the_package_is_whole(tmp_path):
    if any(name in BINARY.read_bytes() for name in (b"__asan_init", b"__tsan_init")):
        pytest.skip("a sanitized program is not packaged")
    output(ROOT / "scripts/package.sh", BINARY, tmp_path)
    [package] = tmp_path.glob("headrace_*.deb")
    assert "libgnutls" in output("dpkg-deb", "--field", package, "Depends")
    root = tmp_path / "root"
    output("dpkg-deb", "--extract", package, root)

    unit = (root / "lib/systemd/system/headrace.service").read_text()
    program, *_, config = unit.partition("ExecStart=/")[2].splitlines()[0].split()
    assert output(root / program, "--version") == output(BINARY, "--version")
    with serve("--config", root / config.lstrip("/"), postgres=True) as server:
        assert server.query("SELECT 1 AS n").json() == [{"n": 1}]

    manual = gzip.decompress((root / "usr/share/man/man1/headrace.1.gz").read_bytes()).decode()
    assert "\n.SS serve\n" in manual
    assert r"\-\-listen\-pg" in manual
