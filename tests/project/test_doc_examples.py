"""Every block of SQL in the docs runs over the sample table, and DuckDB gives the same answer."""

import re

import pyarrow as pa
import pyarrow.dataset
import pytest

from harness import ROOT, assert_agrees, open_duckdb, run
from values import rows

# DuckDB lacks these, or estimates in another way.
OWN_FUNCTIONS = re.compile(
    r"\b(window_funnel|sequence_match|sequence_count|retention|approx_\w+)\(|MATCH_RECOGNIZE"
)


def read_examples(path):
    return re.findall(r"^```sql\n(.*?);?\n```$", path.read_text(), re.MULTILINE | re.DOTALL)


EXAMPLES = {
    f"{path.name}:{number}": sql
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    for number, sql in enumerate(read_examples(path), 1)
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "events"
    assert run("gen", folder, "--rows", 20_000, "--files", 2, "--days", 3).returncode == 0
    return folder


@pytest.fixture(scope="module")
def events(hr, folder):
    return hr.on(events=folder)


@pytest.fixture(scope="module")
def duck(folder):
    days = pyarrow.dataset.partitioning(pa.schema({"day": pa.date32()}), flavor="hive")
    files = pyarrow.dataset.dataset(folder, format="ipc", partitioning=days)
    return open_duckdb(events=files.to_table())


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(events, duck, name):
    sql = EXAMPLES[name]
    if OWN_FUNCTIONS.search(sql):
        assert events.rows(sql)
    else:
        assert len(duck.sql(sql)) > 0
        assert_agrees(events, duck, sql, ordered=bool(re.search(r"^ORDER BY", sql, re.MULTILINE)))


def recipe_and_its_twin(function):
    recipes = read_examples(ROOT / "docs/cookbook.md")
    [index] = [index for index, sql in enumerate(recipes) if f"{function}(" in sql]
    return recipes[index : index + 2]


def test_the_funnel_equals_its_joins(events, duck):
    funnel, joins = recipe_and_its_twin("window_funnel")
    [counts] = events.rows(funnel)
    assert [counts] == duck.sql(joins).fetchall()
    assert counts[-1] > 0


def test_retention_equals_the_first_cohort(events, duck):
    retention, cohorts = recipe_and_its_twin("retention")
    assert events.rows(retention) == [tuple(row[2] for row in duck.sql(cohorts).fetchall()[:3])]


def recipe(heading):
    text = (ROOT / "docs/cookbook.md").read_text().split(f"## {heading}\n")[1]
    return text.split("```sql\n")[1].split(";\n```")[0]


def test_episodes_equal_their_rewrite_with_windows(events, duck):
    rewrite = """
        WITH runs AS (
            SELECT *, lag(event) OVER w AS before, count(*) FILTER (event <> 'buffer') OVER w AS run
            FROM events WINDOW w AS (PARTITION BY session_id ORDER BY ts))
        SELECT session_id, min(ts) AS began, count(*), sum(buffer_ms) AS ms, arg_min(before, ts)
        FROM runs WHERE event = 'buffer' GROUP BY session_id, run ORDER BY ms DESC, 1, 2"""
    episodes = recipe("Episodes of rebuffering").removesuffix("LIMIT 10")
    assert events.rows(episodes) == rows(duck.sql(rewrite).to_arrow_table())


def test_the_times_between_steps_equal_those_of_joins(events, duck):
    _, joins = recipe_and_its_twin("window_funnel")
    times = """
        SELECT median(date_diff('ms', started.ts, played.ts)),
               median(date_diff('ms', played.ts, stalled.ts)),
               median(date_diff('ms', stalled.ts, (
                   SELECT min(ts) FROM events AS e WHERE e.session_id = stalled.session_id
                   AND event = 'error' AND ts BETWEEN stalled.ts AND stalled.deadline)))
        FROM started LEFT JOIN played USING (session_id) LEFT JOIN stalled USING (session_id)"""
    steps = joins[: joins.index("\nSELECT")]
    expected = duck.sql(joins).fetchall()[0] + duck.sql(steps + times).fetchall()[0]
    assert events.rows(recipe("The time between a funnel's steps")) == [expected]


def test_paths_equal_their_rewrite_with_lag(events, duck):
    rewrite = """
        SELECT path, count(*) AS sessions FROM (
            SELECT event, lag(event, 3) OVER w || ' > ' || lag(event, 2) OVER w || ' > '
                          || lag(event) OVER w AS path
            FROM events WHERE event <> 'heartbeat'
            WINDOW w AS (PARTITION BY session_id ORDER BY ts))
        WHERE event = 'end' AND path IS NOT NULL GROUP BY path ORDER BY 2 DESC, 1 LIMIT 10"""
    assert events.rows(recipe("The paths that lead to an exit")) == duck.sql(rewrite).fetchall()


def test_concurrent_viewers_equal_a_count_for_each_minute(events, duck):
    each_minute = """
        SELECT minute, count(*) FROM (
            SELECT unnest(generate_series(date_trunc('minute', min(ts)), max(ts),
                                          INTERVAL 1 MINUTE)) AS minute
            FROM events GROUP BY session_id)
        GROUP BY minute"""
    expected = dict(rows(duck.sql(each_minute).to_arrow_table()))
    viewers = events.rows(recipe("Concurrent viewers by minute"))
    assert len(viewers) > 1000
    assert viewers == [(minute, expected.get(minute, 0)) for minute, _ in viewers]


def test_the_cube_finds_the_incident(events):
    assert events.rows(recipe("The dimensions behind a spike"))[0][:3] == ("cdn-c", "AA", None)
