"""Puts a query's columns in the page cache, and asks the kernel whether they are still there.

    python -m bench.page_cache SQL FILE...

prints where those columns lie, as pyarrow finds them. That is a child's job, because Linux starts
the peak RSS of every later child at this process's.
"""

import ctypes
import json
import mmap
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

Extent = tuple[str, int, int]  # A file, an offset at the start of a page, and a length.


def find_extents(sql: str, file: str) -> Iterator[Extent]:
    import pyarrow as pa

    whole = pa.memory_map(file).read_buffer()
    table = pa.ipc.open_file(whole).read_all()
    for name in table.schema.names:
        if re.search(rf"\b{name}\b", sql):
            for buffer in (b for chunk in table[name].chunks for b in chunk.buffers() if b):
                offset = buffer.address - whole.address
                yield file, offset - offset % mmap.PAGESIZE, buffer.size + offset % mmap.PAGESIZE


class Columns:
    """The pages of uncompressed files that hold the columns named in `sql`."""

    def __init__(self, files: Sequence[Path], sql: str) -> None:
        command = [sys.executable, "-m", "bench.page_cache", sql, *map(str, files)]
        self.extents: list[Extent] = json.loads(subprocess.check_output(command))

    def fill(self) -> None:
        buffer = memoryview(bytearray(1 << 20))
        for file, offset, length in self.extents:
            with Path(file).open("rb", buffering=0) as opened:
                opened.seek(offset)
                for done in range(0, length, len(buffer)):
                    opened.readinto(buffer[: length - done])

    def absent_bytes(self) -> int:
        mincore = ctypes.CDLL(None, use_errno=True).mincore
        pages = 0
        for file, offset, length in self.extents:
            resident = ctypes.create_string_buffer(-(-length // mmap.PAGESIZE))
            with (
                Path(file).open("rb") as opened,
                mmap.mmap(opened.fileno(), length, access=mmap.ACCESS_COPY, offset=offset) as area,
            ):
                address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(area)))
                if mincore(address, ctypes.c_size_t(length), resident) != 0:
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), file)
            pages += resident.raw.count(0)
        return pages * mmap.PAGESIZE


if __name__ == "__main__":
    print(json.dumps([e for file in sys.argv[2:] for e in find_extents(sys.argv[1], file)]))
