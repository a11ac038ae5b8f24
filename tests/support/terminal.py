"""Runs the program with a terminal as its output."""

import os
import pty
import select
import subprocess
import tty
from contextlib import contextmanager

from harness import BINARY, SANITIZER_ENVIRONMENT, TIMEOUT_S


@contextmanager
def started(*arguments, **popen):
    """The running program, which is killed if it outlives the block."""
    popen = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **popen}
    command = [str(part) for part in (BINARY, *arguments)]
    popen["env"] = {**os.environ, **SANITIZER_ENVIRONMENT, **popen.get("env", {})}
    with subprocess.Popen(command, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def on_terminal(*arguments, **popen):
    """The running program, and the descriptor from which its screen is read."""
    screen, device = pty.openpty()
    tty.setraw(device)
    try:
        with started(*arguments, **{"stdout": device, "stderr": device, **popen}) as process:
            os.close(device)
            yield process, screen
    finally:
        os.close(screen)


def read_screen(screen, until=None):
    """Reads until the given bytes appear, or else until the program ends."""
    shown = b""
    while until is None or until not in shown:
        assert select.select([screen], [], [], TIMEOUT_S)[0], shown
        try:
            shown += os.read(screen, 65536)
        except OSError:  # How a terminal says that its other end is closed.
            break
    return shown.decode()


def shown_on_terminal(*arguments):
    """The exit status, and what standard output shows."""
    with on_terminal(*arguments, stderr=subprocess.DEVNULL) as (process, screen):
        shown = read_screen(screen)
        return process.wait(TIMEOUT_S), shown
