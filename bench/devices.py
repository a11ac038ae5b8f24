"""Writes the lookup table for the reference table's device_id: python -m bench.devices FILE"""

import sys

import pyarrow as pa

from bench.workload import DEVICES

PLATFORMS = ["console", "mobile", "tablet", "tv", "web"]

if __name__ == "__main__":
    platforms = [PLATFORMS[device % len(PLATFORMS)] for device in range(DEVICES)]
    table = pa.table({"device_id": pa.array(range(DEVICES), pa.int32()), "platform": platforms})
    with pa.ipc.new_file(sys.argv[1], table.schema) as writer:
        writer.write_table(table)
