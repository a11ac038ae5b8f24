"""Operators that could be quadratic by accident, at one size and at ten times the rows."""

import math

from bench.data import WebLog
from bench.session import Figure, Session
from bench.suites.own_storage import measure

SHAPES = [WebLog(500_000, files=1), WebLog(5_000_000, files=1)]
LINEAR_GROWTH_MAX = 15
# A fifth of the rows. Their places are as dense at either size, so each has as many matches.
FEW = """WITH few AS (SELECT *, n * 1000 + (hash(n) % 1000)::int AS place
    FROM (SELECT row_number() OVER () AS n, user_id, width FROM hits
        WHERE hash(url, ts) % 5 = 0))"""
SLIDING = "ORDER BY n ROWS (n // 10) PRECEDING"  # The frames grow with the rows.
QUERIES = {
    "ASOF": """SELECT count(*), max(v.ts - s.ts) FROM hits v
        ASOF JOIN (FROM hits WHERE phrase <> '') s ON v.user_id = s.user_id AND v.ts >= s.ts""",
    "unnest": """SELECT count(DISTINCT word)
        FROM (SELECT unnest(string_split(title, ' ')) AS word FROM hits)""",
    "CUBE": """SELECT count(*), max(n)
        FROM (SELECT count(*) AS n FROM hits GROUP BY CUBE (phone, engine, campaign))""",
    "JSON extraction": """SELECT sum((doc ->> '$.screen.width')::int), max(doc ->> 'title') FROM (
        SELECT '{"title": "' || title || '", "screen": {"width": ' || width || '}}' AS doc
        FROM hits)""",
    "BETWEEN join": f"""{FEW} SELECT count(*) FROM few a
        JOIN few b ON a.place BETWEEN b.place AND b.place + b.width""",
    "band join": f"""{FEW} SELECT count(*) FROM few a
        JOIN few b ON a.place > b.place - 500 AND a.place < b.place + 500""",
    "band join within keys": f"""{FEW} SELECT count(*) FROM few a
        JOIN few b ON a.width = b.width AND a.place BETWEEN b.place - 500 AND b.place""",
    "join on OR": f"""{FEW} SELECT count(*) FROM few a
        JOIN few b ON a.place = b.place + 1 OR a.n = b.n + 1""",
    "(a, b) NOT IN": f"""{FEW} SELECT count(*) FROM few
        WHERE (n, nullif(width, 1920)) NOT IN (SELECT nullif(n + 1, 9), width FROM few)""",
    "running median": f"""{FEW} SELECT max(m)
        FROM (SELECT median(user_id) OVER (ORDER BY n) AS m FROM few)""",
    "sliding median": f"""{FEW} SELECT max(m)
        FROM (SELECT median(user_id) OVER ({SLIDING}) AS m FROM few)""",
    "sliding count(DISTINCT)": f"""{FEW} SELECT max(m)
        FROM (SELECT count(DISTINCT user_id) OVER ({SLIDING}) AS m FROM few)""",
}


def run(session: Session) -> None:
    table = session.compare("Growth with the rows")
    seconds: dict[str, list[float]] = {name: [] for name in QUERIES}
    for shape in SHAPES:
        data = session.data(shape)
        for name, result in measure(session, "headrace", data, QUERIES).items():
            label = f"{name}, {data.shape.total_rows:,} rows"
            seconds[name].append(result.get("warm_s", math.nan))
            table.rows[label] = {"warm_s": seconds[name][-1]}
            if "error" in result:
                table.fail(f"headrace on {label}", result["error"])
    for name, (small, large) in seconds.items():
        title = f"Time at ten times the rows: {name}"
        session.record(Figure(title, large / small, LINEAR_GROWTH_MAX, at_most=True))
