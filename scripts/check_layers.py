"""Checks that includes point only down the layers of src/, never up or sideways."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down. Folders on one line may not include each other.
LAYERS = [
    {"cli"},
    {"server"},
    {"tools", "cluster", "postgres"},
    {"api"},
    {"ingest", "admission"},
    {"output"},
    {"sql", "exec"},
    {"plan"},
    {"aggregate", "provider"},
    {"spill"},
    {"scan"},
    {"table"},
    {"catalog"},
    {"load", "ledger"},
    {"format"},
    {"zonemap"},
    {"cache", "remote"},
    {"arrow", "segment"},
    {"ipc", "expr"},
    {"json"},
    {"text"},
    {"kernel"},
    {"vector", "io"},
    {"memory", "task"},
    {"base"},
]
DEPTHS = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
FRONT_ENDS = {"cli", "server"}
FRONT_END_HEADERS = ("api/front_end.h", "postgres/postgres.h", "tools/")
# These work with every file format, so they see only the interface in format/ itself.
FORMAT_BLIND = {"provider", "scan", "table", "catalog", "load", "zonemap", "cache", "segment"}
ONE_FORMAT = re.compile(r"ipc/|format/\w+/")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def objection(folder: str, header: str) -> str | None:
    """Why code in `folder` may not include `header`, if it may not."""
    target = header.partition("/")[0]
    if ".." in header.split("/"):
        return "name headers from src/, without '..'"
    if folder in FORMAT_BLIND and ONE_FORMAT.match(header):
        return f"{folder} reads files only through format/format.h"
    if target == folder or target not in DEPTHS:
        return None
    if folder in FRONT_ENDS and target not in FRONT_ENDS:
        allowed = header.startswith(FRONT_END_HEADERS)
        return None if allowed else f"a front end uses only headrace.h and {FRONT_END_HEADERS}"
    return None if DEPTHS[target] > DEPTHS[folder] else f"{target} is not below {folder}"


def violations(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*")):
        if path.suffix not in (".c", ".h", ".inc"):
            continue
        folder = path.relative_to(source).parts[0]
        if folder not in DEPTHS:
            yield f"{path}: {folder} has no place in LAYERS"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            if (match := INCLUDE.match(line)) and (reason := objection(folder, match[1])):
                yield f"{path}:{number}: includes {match[1]}: {reason}"


def main() -> int:
    found = list(violations(Path(__file__).resolve().parent.parent / "src"))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
