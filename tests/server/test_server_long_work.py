"""Work that would take minutes stops at a timeout or a cancellation, and delays nobody else."""

import subprocess
import time

import numpy as np
import pytest

from harness import BINARY, write_table
from serving import eventually, read_answer, serve

# So that no function is spared by a constant or a dictionary.
LONG = "repeat('a', 300000) || n"
# Every row has this much text, and no memory of its own.
HUGE = "substring(repeat('a', 50000000), 1 + n % 2)"
MANY_WORDS = "|".join(f"word{number}" for number in range(1500))
CONDITIONS = {
    "backtracking rows": "regexp_matches(repeat('a', 18) || n, '^(a+)+$')",
    "one long match": f"regexp_matches({LONG}, '(?=[ab]*+[cd])a')",
    "a large pattern": f"regexp_matches({LONG}, '(?=[ab]*+[cd])a|{MANY_WORDS}')",
    "many matches": f"regexp_replace({LONG}, 'a(?=[ab]*+)', 'b', 'g') = ''",
    "like": f"{LONG} LIKE '%' || repeat('a_', 50000) || 'b%'",
    "ilike": f"{LONG} ILIKE '%' || repeat('A_', 50000) || n || 'b%'",
    "translate": f"translate({LONG}, repeat('é', 300000) || 'a', 'b') = ''",
    "trim": f"ltrim({LONG}, repeat('b', 3000000) || 'a') = ''",
    "shared text": "substring(repeat('é', 9000000), 1 + n % 2) ILIKE '%b%'",
    "split": "split_part(substring(repeat('a,', 9000000), 1 + n % 2), ',', -1) = 'b'",
    "split by a kernel": "split_part(substring(repeat('a', 40000000), 1 + n % 2), ',', 2) = 'b'",
    "like a start": "substring(repeat('a', 9000000), 1 + n % 2) LIKE repeat('a', 8900000) || '%b'",
    "comparison": "substring(repeat('a', 40000000), 1 + n % 2) < repeat('a', 39000000)",
    "in": f"{HUGE} IN ('a', 'b')",
    "a long list": "list_contains(string_split(repeat('a,', 300000), ','), n::text)",
    "a constant": "repeat('a', 3000000) LIKE '%' || repeat('a_', 500000) || 'b%'",
}
HEAVY_CHUNKS = {
    "max of huge texts": f"SELECT length(max({HUGE})) FROM t",
    "huge keys": f"SELECT count(*) FROM t GROUP BY {HUGE}",
    "distinct huge texts": f"SELECT count(DISTINCT {HUGE}), approx_count_distinct({HUGE}) FROM t",
    "huge join keys": f"SELECT count(*) FROM t JOIN (VALUES ('a'), ('b')) v(s) ON s = {HUGE}",
    "huge texts in lists": f"SELECT count(*) FROM t GROUP BY [{HUGE}]",
    "top of huge texts": f"SELECT n FROM t ORDER BY {HUGE} LIMIT 1",
}
QUERIES = {
    **HEAVY_CHUNKS,
    **{name: f"SELECT count(*) FROM t WHERE {test}" for name, test in CONDITIONS.items()},
    "moving deviation": "SELECT sum(m) FROM (SELECT mad(n) OVER "
    "(ORDER BY n ROWS 200000 PRECEDING) m FROM t)",
    "moving sketch": "SELECT sum(m) FROM (SELECT approx_quantile(n, 0.5) OVER "
    "(ORDER BY n ROWS 200000 PRECEDING) m FROM t)",
    "edit distance": f"SELECT sum(levenshtein({LONG}, repeat('b', 300000))) FROM t",
    "keyless join": "SELECT count(*) FROM t a, t b WHERE a.n + b.n < 0",
}
each_query = pytest.mark.parametrize("sql", QUERIES.values(), ids=QUERIES.keys())


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "t.arrow"
    return {"t": write_table(path, {"n": np.arange(400_000)})}


@pytest.fixture(scope="module")
def one_worker(tables):
    with serve("--threads", "1", "--memory", "2G", tables=tables) as server:
        yield server


@each_query
def test_it_stops_at_the_timeout(tables, sql):
    with serve("--timeout", "0.1", "--memory", "2G", tables=tables) as server:
        assert server.query(sql).refusal() == (504, "timed_out")
        assert server.log()[0]["wall_s"] < 3  # Wide, for a busy machine.


@each_query
def test_others_run_meanwhile_and_it_can_be_cancelled(one_worker, sql):
    with one_worker.sending(sql) as slow:
        [number] = one_worker.await_states("running")
        # By then it is past its planning and its sorts, and at the slow part.
        eventually(lambda: one_worker.get(f"/queries/{number}").json()["wall_s"] > 0.3)
        for _ in range(3):
            assert one_worker.query("SELECT max(n + 1) m FROM t").json() == [{"m": 400_000}]
        assert one_worker.request("DELETE", f"/queries/{number}").status == 200
        assert read_answer(slow).refusal() == (409, "cancelled")


def test_a_chunk_of_long_texts_keeps_each_answer_in_its_row(one_worker):
    text = "repeat('a', 1000000) || nullif(n, 3)"
    sql = f"SELECT contains({text}, 'a8') a, split_part({text} || ',' || n, ',', 2) b FROM t"
    assert one_worker.query(sql + " WHERE n < 10 ORDER BY n").json() == [
        {"a": None, "b": None} if n == 3 else {"a": n == 8, "b": str(n)} for n in range(10)
    ]


def test_lists_of_long_texts_are_grouped_in_a_small_budget(hr):
    key = "[substring(repeat('a', 1000000), 1 + n % 2)]"
    sql = f"SELECT length(k[1]), count(*) FROM (SELECT {key} k FROM range(201) t(n)) GROUP BY k"
    assert sorted(hr.rows(sql, memory="64M")) == [(999_999, 100), (1_000_000, 101)]


def test_long_texts_and_large_patterns_keep_their_answers(one_worker):
    sql = f"""SELECT regexp_extract({LONG} || 'word1499', '({MANY_WORDS})$') a,
        regexp_extract({LONG}, 'a(\\d)', 1) b, length(upper(repeat('é', 99999) || n)) c,
        repeat('a', 5000000) || n LIKE 'a%%%a_7' d, repeat('abc', 70001 + n)
            = replace(repeat('x', 70001 + n), 'x', 'abc') e,
        split_part(repeat('a,', 3000000) || n, ',', -1) f,
        contains(repeat('a', 5000000) || n, 'a7') g FROM t WHERE n = 7"""
    assert one_worker.query(sql).json() == [
        {"a": "word1499", "b": "7", "c": 100_000, "d": True, "e": True, "f": "7", "g": True}
    ]


@pytest.mark.parametrize("sql", HEAVY_CHUNKS.values(), ids=HEAVY_CHUNKS.keys())
def test_the_workers_leave_a_chunk_of_huge_texts(hr, tables, sql):
    """A server answers before its workers have stopped, but the program waits for them."""
    start = time.monotonic()
    assert "time" in hr.on(**tables).error(sql, timeout=0.5, memory="2G")
    assert time.monotonic() - start < 5  # Wide; one whole chunk is 100 GB of text.


@pytest.mark.parametrize("output", ["csv", "jsonl", "table"])
def test_printing_stops_within_a_chunk(tables, output):
    sql = f"SELECT l FROM '{tables['t']}', (SELECT range(3000000) l)"
    done = subprocess.run(
        [BINARY, "query", sql, "--timeout", "0.5", "--format", output],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        timeout=10,  # Wide; one whole chunk prints as 50 GB.
        check=False,
    )
    assert b"timeout" in done.stderr


def test_huge_texts_are_grouped_and_sorted_rightly(one_worker):
    rows = "(SELECT n, substring(repeat('a', 99999), 1 + n % 3) AS s FROM t WHERE n < 3000) AS u"
    sql = f"SELECT length(s) l, count(*) c, sum(n) s FROM {rows} GROUP BY u.s ORDER BY l DESC"
    expected = [{"l": 99999 - k, "c": 1000, "s": sum(range(k, 3000, 3))} for k in range(3)]
    assert one_worker.query(sql).json() == expected
    sql = f"SELECT n FROM {rows} ORDER BY s LIMIT 2"
    assert one_worker.query(sql).json() == [{"n": 2}, {"n": 5}]
