"""Repeats a log of plain strings until it has the rows that are asked for.

SOURCE holds make_player_log.py, which writes Arrow files under events/ in the folder it is given.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa

from bench.peers import BATCH_ROWS


def write_log(out: Path, source: Path, rows: int, files: int, days: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, source / "make_player_log.py", folder], check=True)
        parts = sorted(Path(folder, "events").rglob("*.arrow"))
        log = pa.concat_tables(pa.ipc.open_file(part.read_bytes()).read_all() for part in parts)
    table = pa.concat_tables([log] * -(-rows // len(log)))
    (out / "log").mkdir(parents=True, exist_ok=True)
    for part in range(files * days):
        with pa.ipc.new_file(out / "log" / f"part-{part}.arrow", log.schema) as writer:
            for start in range(0, rows, BATCH_ROWS):
                length = min(BATCH_ROWS, rows - start)
                writer.write_table(table.slice(start, length).combine_chunks())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("source", type=Path)
    for name in ("--rows", "--files", "--days"):
        parser.add_argument(name, type=int, default=1)
    write_log(**vars(parser.parse_args()))
