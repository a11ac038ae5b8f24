"""Runs a generator of Arrow files, and then puts a Parquet file in the place of each.

    python -m bench.parquet_copy FOLDER WRITER GROUP_ROWS MODULE ARGUMENT...

Each writer keeps its defaults, which are Snappy for pyarrow and zstd for Polars. So does the size
of row groups, if GROUP_ROWS is 0.
"""

import subprocess
import sys
from pathlib import Path

import polars
import pyarrow as pa
import pyarrow.parquet


def main() -> None:
    folder, writer, group_rows, *generator = sys.argv[1:]
    subprocess.run([sys.executable, "-m", *generator], check=True)
    for file in sorted(Path(folder).rglob("*.arrow")):
        table = pa.ipc.open_file(pa.memory_map(str(file))).read_all()
        path, rows = file.with_suffix(".parquet"), int(group_rows) or None
        if writer == "pyarrow":
            pyarrow.parquet.write_table(table, path, row_group_size=rows)
        else:
            polars.DataFrame(table).write_parquet(path, row_group_size=rows)
        file.unlink()


if __name__ == "__main__":
    main()
