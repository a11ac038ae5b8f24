"""Writes Python's keywords and the manual's tables of options from the library's own tables.

Run it after changing an option and building the tests. With --check it only names what is stale.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGES = {
    "engine": "cli.md",
    "table": "tables.md",
    "ingest": "ingest.md",
    "text": "ingest-formats.md",
}
MARK = "<!-- scripts/generate_options.py writes this table. -->\n\n"
PATH = re.compile(r"(?<= )([$~/]\S*\w|s3://)")
TYPES = {
    "size": "int | str",
    "count": "int",
    "seconds": "float",
    "switch": "bool",
    "path": "Path",
    "text": "str",
    "columns": "str | Sequence[str]",
    "list": "str | Sequence[str] | Mapping[str, str]",
}
MODULE = '''\
"""The keywords of an engine and of an ingest. scripts/generate_options.py writes this file."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from headrace._arguments import Path


class EngineOptions(TypedDict, total=False):
    """The engine flags of `headrace query`. A size is bytes, or text such as "256M"."""

{engine}

class TableOptions(TypedDict, total=False):
    """What a table remembers, and the size of its files: the flags of `headrace compact`."""

{table}

class IngestOptions(TableOptions, total=False):
    """The flags of `headrace ingest`."""

{ingest}{text}'''


class Option(NamedTuple):
    """A line from tests/programs/list_options.c."""

    table: str
    name: str
    kind: str
    flags: str
    value_name: str
    help: str
    default: str
    manual: str

    def keyword(self) -> str:
        choices = ", ".join(f'"{word}"' for word in self.value_name.split("|"))
        annotation = f"Literal[{choices}]" if self.kind == "choice" else TYPES[self.kind]
        return f"    {self.name.replace('-', '_')}: {annotation} | None\n"

    def row(self) -> str:
        flag = "`" + f"--{self.name} {self.value_name}".strip().replace("|", r"\|") + "`"
        if self.flags == "both":
            flag += f", `--no-{self.name}`"
        if self.manual:
            flag = f"[{flag}]({self.manual.removeprefix(PAGES[self.table])})"
        meaning = self.help[0].upper() + self.help[1:] + "."
        if self.default:
            meaning += f" Default: {self.default}."
        return f"| {flag} | " + PATH.sub(r"`\g<0>`", meaning) + " |\n"


def generate(options: list[Option]) -> Iterator[tuple[Path, str]]:
    """Each file, and what it should hold."""
    keywords = {table: "".join(o.keyword() for o in options if o.table == table) for table in PAGES}
    yield ROOT / "python/headrace/_options.py", MODULE.format(**keywords)
    for table, page in PAGES.items():
        shown = [o for o in options if o.table == table and o.help and o.flags != "none"]
        rows = "| Option | Meaning |\n|---|---|\n" + "".join(option.row() for option in shown)
        before, after = (ROOT / "docs" / page).read_text().split(MARK)
        yield ROOT / "docs" / page, before + MARK + rows + re.sub(r"\A(\|.*\n)*", "", after)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build's folder")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    listing = subprocess.check_output([arguments.build / "list_options"], text=True)
    options = [Option(*line.split("\t")) for line in listing.splitlines()]
    stale = {path: text for path, text in generate(options) if path.read_text() != text}
    for path, text in stale.items():
        print(path.relative_to(ROOT))
        if not arguments.check:
            path.write_text(text)
    return 1 if stale and arguments.check else 0


if __name__ == "__main__":
    sys.exit(main())
