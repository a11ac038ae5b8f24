"""The reference queries, by name."""

import re
from pathlib import Path

_TEXT = Path(__file__).with_suffix(".sql").read_text()
QUERIES: dict[str, str] = dict(re.findall(r"^-- (Q\d+).*\n(.*);$", _TEXT, re.MULTILINE))
Q1 = QUERIES["Q1"]
Q1_BYTES_PER_ROW = 29
COUNT = "SELECT count(*) AS n FROM events"
