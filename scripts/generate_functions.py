"""Writes the manual's tables of functions from the comments beside their definitions in src/.

    /// # topic
    /// `name(x)`, `other(x)`: What they give, with any further lines
    ///   indented like this one.

A topic holds until the next one in its file, and a page of docs/ asks for its table with MARK.
Aliases come from the catalogues. With --check it only names the pages that are stale.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MARK = re.compile(r"(<!-- scripts/generate_functions.py writes this table: (.*) -->\n\n)(\|.*\n)*")
COMMENT = re.compile(r"^ */// (\S.*(?:\n *///   .*)*)", re.MULTILINE)


def read_entries() -> Iterator[tuple[str, str, str]]:
    """The topic, forms and meaning of each entry."""
    for path in sorted(ROOT.glob("src/**/*.c")):
        topic = f"no topic in {path.name}"
        for comment in COMMENT.findall(path.read_text()):
            text = re.sub(r"\n */// +", " ", comment)
            if text.startswith("# "):
                topic = text[2:]
            else:
                forms, meaning = text.split("`: ", 1)
                yield topic, forms + "`", meaning


def read_aliases() -> dict[str, list[str]]:
    aliases = defaultdict(list)
    for folder in ("expr", "aggregate"):
        catalogue = (ROOT / "src" / folder / "catalogue.c").read_text()
        for alias, name in re.findall(r'\{"(\w+)", "(\w+)"\}', catalogue):
            aliases[name].append(alias)
    return aliases


def make_tables() -> dict[str, str]:
    aliases = read_aliases()
    tables: dict[str, str] = defaultdict(lambda: "| Form | Result |\n|---|---|\n")
    for topic, forms, meaning in sorted(read_entries()):
        names = re.findall(r"`(\w+)[(`]", forms)
        also = ""
        for name in names:
            if others := [f"`{alias}`" for alias in aliases.pop(name, []) if alias not in names]:
                also += f" `{name}` is also called {' or '.join(others)}."
        cells = (cell.replace("|", r"\|") for cell in (forms, meaning + also))
        tables[topic] += f"| {' | '.join(cells)} |\n"
    return dict(tables)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    tables = make_tables()
    is_stale = False
    for page in sorted(ROOT.glob("docs/*.md")):
        old = page.read_text()
        new = MARK.sub(lambda mark: mark[1] + tables.pop(mark[2]), old)
        if new != old:
            is_stale = True
            print(page.relative_to(ROOT))
            if not check:
                page.write_text(new)
    if tables:
        sys.exit(f"no page asks for these topics: {', '.join(tables)}")
    return 1 if is_stale and check else 0


if __name__ == "__main__":
    sys.exit(main())
