"""The manual describes every function, and its links lead somewhere."""

import re
import subprocess
import sys

from harness import BINARY, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("src/**/*.md")])


def test_the_tables_of_functions_are_current():
    script = ROOT / "scripts/generate_functions.py"
    command = [sys.executable, script, "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), f"run {script}"


def test_every_function_in_the_catalogues_is_in_those_tables():
    names = subprocess.check_output([BINARY.parent / "list_functions"], text=True).splitlines()
    manual = "".join(page.read_text() for page in PAGES)
    tables = "".join(re.findall(r"generate_functions.py.* -->\n\n((?:\|.*\n)+)", manual))
    assert {"round", "sum", "lag"} <= set(names)
    assert set(names) - set(re.findall(r"`(\w+)[(`]", tables.lower())) == set()


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []
