"""The host's memory, and child processes that cannot harm their neighbours."""

import os
import re
import sys
from pathlib import Path

# The prefix of a command that dies with its parent thread, and is the OOM killer's first choice.
EXPENDABLE = ("setpriv", "--pdeathsig", "KILL", "choom", "-n", "1000", "--")

# For each version of cgroups: its controller, its root, and the files with its limit and its usage.
CGROUPS = [
    ("", Path("/sys/fs/cgroup"), "memory.max", "memory.current"),
    ("memory", Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes", "memory.usage_in_bytes"),
]


def python_module(name: str, *arguments: object) -> list[str]:
    return [*EXPENDABLE, sys.executable, "-m", f"bench.{name}", *map(str, arguments)]


def counter(file: Path, name: str) -> int:
    """The number after `name` in a file of /proc or /sys; 0 if there is none."""
    found = re.search(rf"^{name}:?\s+(\d+)", file.read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def cgroup_room_bytes(group: Path, limit_file: str, usage_file: str) -> int | None:
    try:
        limit, usage = (int((group / name).read_text()) for name in (limit_file, usage_file))
    except (OSError, ValueError):  # Not mounted here, or "max".
        return None
    stat = group / "memory.stat"
    lists = ("active_file", "inactive_file")
    return limit - usage + sum(counter(stat, f"total_{n}") or counter(stat, n) for n in lists)


def available_bytes() -> int:
    """What can still be had, page cache included, within the host and every cgroup around us."""
    rooms: list[int | None] = [counter(Path("/proc/meminfo"), "MemAvailable") * 1024]
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    ours = {controller: Path(path.lstrip("/")) for _, controller, path in lines}
    for controller, root, *files in CGROUPS:
        if path := ours.get(controller):
            rooms += [cgroup_room_bytes(root / group, *files) for group in (path, *path.parents)]
    return min(room for room in rooms if room is not None)
