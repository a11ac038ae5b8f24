"""Each clause of SELECT, at the edges that random queries seldom reach, on each I/O method."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table

ROWS = 30_000
STATEMENTS = {
    "no table": [
        "SELECT 1 + 1, 7 / 2, 'a' || 'b', NULL IS NULL",
        "SELECT count(*), sum(2) WHERE 1 = 0",
        "SELECT 1 WHERE NULL",
    ],
    "no rows": [
        "SELECT * FROM t WHERE id < 0",
        "SELECT count(*), count(x), sum(id), avg(x), count(DISTINCT name) FROM t WHERE id < 0",
        "SELECT cdn, count(*) FROM t WHERE false GROUP BY cdn",
        "SELECT DISTINCT cdn FROM t WHERE cdn = 'absent'",
        "SELECT count(*) FROM t HAVING count(*) < 0",
    ],
    "constants": [
        "SELECT count(1), count(NULL), sum(3), min('a'), avg(2.5), count(DISTINCT 7) FROM t",
        "SELECT 'k' AS k, count(*) FROM t GROUP BY k",
        "SELECT DISTINCT 1 FROM t",
        "SELECT 5 FROM t LIMIT 3",
        "SELECT 1 FROM t HAVING count(*) > 0",
    ],
    "grouping": [
        "SELECT id, count(*), min(name) FROM t GROUP BY id",
        "SELECT name, cdn, flag, sum(x), max(id) FROM t GROUP BY 1, 2, 3",
        "SELECT id * 1000003 AS k, sum(x) FROM t GROUP BY k",
        "SELECT x, count(*) FROM t GROUP BY x",
        "SELECT cdn FROM t GROUP BY cdn, cdn",
        "SELECT sum(id) FROM t GROUP BY flag",
        "SELECT (id % 5) + 1, sum(x) / count(*) FROM t GROUP BY id % 5",
        "SELECT CDN, Count(*) AS N FROM T GROUP BY t.cdn HAVING max(id) > 29990 ORDER BY n, 1",
        "SELECT DISTINCT count(*) FROM t GROUP BY name",
        "SELECT cdn, count(DISTINCT name), count(DISTINCT id), sum(DISTINCT x) FROM t GROUP BY cdn",
        "SELECT id % 9000, count(DISTINCT cdn) FILTER (WHERE flag), min(x) FROM t GROUP BY 1",
        "SELECT cdn, sum(id) FILTER (WHERE id < 0), count(*) FILTER (WHERE NULL) FROM t GROUP BY 1",
    ],
    "order": [
        "SELECT * FROM t ORDER BY name DESC NULLS FIRST, x, id",
        "SELECT id FROM t ORDER BY cdn, flag DESC, id DESC LIMIT 3000 OFFSET 9000",
        "SELECT -id AS id FROM t ORDER BY id LIMIT 5",
        "SELECT -id AS id FROM t ORDER BY t.id LIMIT 5",
        "SELECT cdn FROM t GROUP BY cdn ORDER BY sum(id) DESC",
        "SELECT DISTINCT name FROM t ORDER BY name LIMIT 10",
        "SELECT id FROM t ORDER BY id LIMIT 9223372036854775807 OFFSET 29998",
        "SELECT id FROM t ORDER BY id LIMIT 5 OFFSET 30000",
        "SELECT id FROM t ORDER BY id DESC LIMIT ALL OFFSET 29990",
    ],
    "partitions": [
        "SELECT day, shard, region, count(*), sum(id) FROM t GROUP BY 1, 2, 3",
        "SELECT count(*) FROM t WHERE day >= '2026-01-02' AND shard <> 10",
        "SELECT count(*) FROM t WHERE region = 'north' OR id = 29999",
        "SELECT count(*) FROM t WHERE NOT (shard IN (9, NULL))",
        "SELECT max(day + 1), min(shard * 2), count(DISTINCT region) FROM t",
    ],
}


@pytest.fixture(scope="module")
def folder_and_duck(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("t"), np.random.default_rng(7)
    table = pa.table(
        {
            "id": np.arange(ROWS),
            "x": pa.array(rng.integers(-999, 999, ROWS) / 8, mask=rng.random(ROWS) < 0.1),
            "flag": pa.array(rng.random(ROWS) < 0.5, mask=rng.random(ROWS) < 0.1),
            "name": [f"a name that is long {n}" if n else None for n in rng.integers(0, 999, ROWS)],
            "cdn": pa.array(rng.choice(["x", "y", "z", None], ROWS), pa.string()),
        }
    )
    parts = []
    for index, (shard, region) in enumerate([(9, "north"), (10, "south"), (-1, "north")]):
        keys = {"day": dt.date(2026, 1, 1 + index), "shard": shard, "region": region}
        part = table.slice(index * ROWS // 3, ROWS // 3)
        part = part.set_column(4, "cdn", part["cdn"].dictionary_encode())
        path = folder.joinpath(*(f"{key}={value}" for key, value in keys.items()), "part.arrow")
        write_table(path, part, batch_rows=[None, 1000, 4097][index])
        for key, value in keys.items():
            part = part.append_column(key, pa.array([value] * len(part)))
        parts.append(part)
    return folder, open_duckdb(t=pa.concat_tables(parts))


@pytest.fixture
def t(hr, folder_and_duck):
    return hr.on(t=folder_and_duck[0])


@pytest.fixture
def duck(folder_and_duck):
    return folder_and_duck[1]


@pytest.mark.parametrize("topic", STATEMENTS)
def test_agrees_with_duckdb(t, duck, topic, io):
    assert_agrees(t.using(io=io), duck, STATEMENTS[topic])


@pytest.mark.threaded
@pytest.mark.parametrize("topic", STATEMENTS)
def test_agrees_on_64_threads(t, duck, topic):
    assert_agrees(t.using(threads=64, morsel_rows=256), duck, STATEMENTS[topic])


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [1, 64])
def test_plain_rows_come_in_file_order(t, io, threads):
    crowded = t.using(io=io, threads=threads, morsel_rows=128)
    assert crowded.rows("SELECT id FROM t") == [(n,) for n in range(ROWS)]
    sparse = "SELECT id FROM t WHERE id % 1000 = 0 LIMIT 9 OFFSET 5"
    assert crowded.rows(sparse) == [(n * 1000,) for n in range(5, 14)]


def test_result_types(t):
    table = t.table("SELECT cdn, count(*), sum(id), avg(id), sum(id) / 2 FROM t GROUP BY cdn")
    assert table.schema.types[1:] == [pa.int64(), pa.int64(), pa.float64(), pa.float64()]
    table = t.table("SELECT CDN, day FROM t LIMIT 1")
    assert table.schema.names == ["cdn", "day"]
    assert table.schema.types == [pa.dictionary(pa.int32(), pa.string()), pa.date32()]


def test_a_path_or_glob_in_from(hr, t):
    folder = t.tables["t"]
    assert hr.rows(f"SELECT count(*) FROM '{folder}'") == [(ROWS,)]
    assert hr.rows(f"SELECT count(*) FROM '{folder}/*/*/region=north/*.arrow'") == [(20_000,)]


def test_a_filter_on_partitions_skips_files(t):
    [stats] = t.stats("SELECT sum(id) FROM t WHERE day = '2026-01-02'")
    assert stats["rows_scanned"] == ROWS // 3


def test_explain_runs_the_query_only_with_analyze(t):
    sql = "SELECT cdn, sum(x) FROM t WHERE id > 41 GROUP BY cdn"
    assert "41" in t.text(f"EXPLAIN {sql}")
    plan, analysis = t.stats(f"EXPLAIN {sql}; EXPLAIN ANALYZE {sql}")
    assert (plan["rows_scanned"], analysis["rows_scanned"]) == (0, ROWS)
