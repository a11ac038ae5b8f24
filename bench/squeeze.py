"""Shrinks the page cache without root, by holding private memory in a child process.

    python -m bench.squeeze LEFT_BYTES

For each line on its standard input, the child takes or frees memory until LEFT_BYTES are available,
and prints a line. In between it only frees: whenever the host is about to run out.
"""

import mmap
import os
import select
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bench.host import available_bytes, python_module

STEP_BYTES = 32 << 20
FLOOR_BYTES = 256 << 20
WATCH_S = 0.02


def take_step() -> mmap.mmap:
    step = mmap.mmap(-1, STEP_BYTES, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):  # Only for speed; the kernel may lack huge pages.
        step.madvise(mmap.MADV_HUGEPAGE)
    step[:: mmap.PAGESIZE] = b"\1" * (STEP_BYTES // mmap.PAGESIZE)
    return step


def hold(left_bytes: int) -> None:
    steps: list[mmap.mmap] = []
    given_back_bytes = 0

    def free_until(target_bytes: int) -> int:
        before = len(steps)
        while steps and available_bytes() < target_bytes:
            steps.pop().close()
        return (before - len(steps)) * STEP_BYTES

    while True:
        given_back_bytes += free_until(FLOOR_BYTES)
        if select.select([sys.stdin], [], [], WATCH_S)[0]:
            if not os.read(sys.stdin.fileno(), 1):
                return
            free_until(left_bytes)
            while available_bytes() >= max(left_bytes, FLOOR_BYTES) + STEP_BYTES:
                steps.append(take_step())
            print(given_back_bytes, flush=True)
            given_back_bytes = 0


@contextmanager
def squeezed(left_bytes: int) -> Iterator[Callable[[], int]]:
    """Gives a function that squeezes again, and returns the bytes given back since it last did."""
    pipe = subprocess.PIPE
    command = python_module("squeeze", left_bytes)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as child:

        def settle() -> int:
            assert child.stdin
            assert child.stdout
            with suppress(BrokenPipeError):
                child.stdin.write(b"\n")
            if not (line := child.stdout.readline()):
                raise RuntimeError("the process that squeezes the page cache has died")
            return int(line)

        try:
            settle()
            yield settle
        finally:
            child.kill()


if __name__ == "__main__":
    hold(int(sys.argv[1]))
