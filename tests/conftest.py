import ctypes
import os
import time
from collections import Counter

import pytest

from harness import BINARY, IO_METHODS, SYS_IO_URING_SETUP, Headrace


def pytest_addoption(parser):
    parser.addoption(
        "--sample", type=int, default=1, metavar="N", help="run every Nth case of each test"
    )
    parser.addoption("--until", type=int, metavar="TIME", help="start no test after this Unix time")


def pytest_runtest_setup(item):
    until = item.config.getoption("until")
    if until is not None and time.time() > until:
        pytest.skip("out of time on this machine (--until)")


def pytest_collection_modifyitems(config, items):
    seen, kept, dropped = Counter(), [], []
    for item in items:
        test = item.nodeid.partition("[")[0]
        (dropped if seen[test] % config.getoption("sample") else kept).append(item)
        seen[test] += 1
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def io_uring_is_allowed():
    parameters = ctypes.create_string_buffer(120)
    ring = ctypes.CDLL(None).syscall(SYS_IO_URING_SETUP, 1, parameters)
    if ring >= 0:
        os.close(ring)
    return ring >= 0


@pytest.fixture(scope="session")
def hr():
    """The program under test, with no tables and default flags."""
    assert BINARY.exists(), f"{BINARY} is missing: run make, or set HEADRACE_BIN"
    return Headrace()


@pytest.fixture(params=IO_METHODS)
def io(request):
    """Runs a test once for each I/O method."""
    if request.param == "uring" and not io_uring_is_allowed():
        pytest.skip("this system refuses io_uring")
    return request.param
