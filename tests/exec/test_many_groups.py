"""GROUP BY and DISTINCT over more keys than a cached table holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from harness import assert_agrees, open_duckdb, write_table

ROWS = 400_000
SPREAD = 1_000_003  # Keeps keys out of the narrow ranges that an index would serve.


def texts(numbers, widths):
    tails = pc.binary_repeat("é", pa.array(widths))
    return pc.binary_join_element_wise(pa.array(numbers).cast(pa.string()), tails, "/")


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    random = np.random.default_rng(15)
    skewed = (random.random(ROWS) ** 3 * 300_000).astype(np.int64)
    # A few texts, which come late, are too long for a partition's room.
    is_huge = (skewed % 20_000 == 19_999) & (np.arange(ROWS) > ROWS // 2)
    table = pa.table({
        "id": random.permutation(ROWS) * SPREAD,
        "nearly": pa.array(random.permutation(ROWS) * SPREAD, mask=random.random(ROWS) < 0.06),
        "skewed": pa.array(skewed * SPREAD, mask=random.random(ROWS) < 0.05),
        "cycling": np.arange(ROWS) % 45_000 * SPREAD,  # Looks distinct, until it repeats.
        "order_id": pa.array(np.cumsum(random.random(ROWS) < 0.4) * 4, mask=skewed % 50 == 7),
        "text": texts(skewed, np.where(is_huge, 40_000, skewed % 30)),
        "sparse": pc.if_else(random.random(ROWS) < 0.3, texts(skewed, skewed % 12), ""),
        "small": pa.array(random.integers(-3, 4, ROWS), pa.int16(), mask=random.random(ROWS) < 0.1),
    })  # fmt: skip
    path = write_table(tmp_path_factory.mktemp("groups") / "t.arrow", table, batch_rows=50_000)
    return path, open_duckdb(t=table)


def digest(keys):
    """Sums over the groups that change if any group is split, joined to another or lost."""
    return f"""SELECT count(*), sum(n * n), sum(n * s), sum(first_id % 1000), count(s) FROM (
        SELECT count(*) AS n, sum(small) AS s, min(id) AS first_id FROM t GROUP BY {keys})"""


@pytest.mark.parametrize("flags", [{"threads": 1}, {"threads": 2, "memory": "64M"}], ids=str)
def test_many_groups(hr, engines, flags):
    path, duck = engines
    keys = [
        "id",
        "nearly",
        "skewed",
        "cycling",
        "order_id",
        "text",
        "sparse",
        "small, text, skewed",
        # Strings alone, with nulls beside empty ones, and of each size around that of a slot.
        "nullif(sparse, '1/é'), if(small < 3, left(id || '-abcdefg', cycling % 18), NULL)",
    ]
    statements = [
        *map(digest, keys),
        "SELECT count(DISTINCT text), count(DISTINCT skewed), sum(length(text)) FROM t",
        "SELECT count(DISTINCT id), sum(DISTINCT cycling), count(DISTINCT -skewed / 2) FROM t",
        "SELECT count(DISTINCT nullif(text, '0/')), sum(DISTINCT small) FILTER (id > 9) FROM t",
        "SELECT count(DISTINCT small), len(list(DISTINCT small)) FROM t WHERE small IS NULL",
        "SELECT small, count(DISTINCT text), count(*) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT text, count(*) AS n FROM t GROUP BY 1 ORDER BY n, text DESC LIMIT 9",
        "SELECT small, skewed, id FROM t ORDER BY 1 NULLS FIRST, 2 DESC NULLS FIRST, 3 LIMIT 99",
    ]
    assert_agrees(hr.on(t=path).using(**flags), duck, statements)


@pytest.mark.parametrize(
    "keys", ["skewed", "text, small", "small, nearly", "small", "[small, cycling]"]
)
def test_a_limit_without_an_order_gives_whole_groups(hr, engines, keys):
    path, duck = engines
    for calls in ("count(*), sum(small)", "count(DISTINCT cycling), min(id)"):
        groups = f"SELECT {keys}, {calls} FROM t GROUP BY ALL"
        duck.execute(f"CREATE OR REPLACE TEMP TABLE expected AS {groups}")
        [(total,)] = duck.sql("SELECT count(*) FROM expected").fetchall()
        duck.register("given", hr.on(t=path).table(f"{groups} LIMIT 700 OFFSET 3", threads=3))
        whole = duck.sql("SELECT count(*) FROM (FROM given INTERSECT FROM expected)").fetchall()
        assert whole == [(min(700, total - 3),)]


@pytest.mark.parametrize("flags", [{"threads": 1}, {"threads": 2, "memory": "64M"}], ids=str)
def test_a_top_n_by_an_aggregate_misses_no_group(hr, engines, flags):
    path, duck = engines
    top = "SELECT {0}, {1} AS n FROM t GROUP BY ALL {2} LIMIT 20 OFFSET 30".format
    statements = [
        top("skewed", "count(*)", "ORDER BY n DESC, 1"),
        top("text, small", "count(small)", "ORDER BY n DESC, 1 DESC, 2"),
        top("id // 2000006", "count(nearly)", "ORDER BY n DESC, 1 DESC"),  # Nearly all tie.
        top("skewed", "count(*)", "HAVING count(*) < 4 ORDER BY n DESC, 1"),
        top("skewed", "min(text), count(DISTINCT small)", "ORDER BY n DESC, 1"),
        top("skewed", "sum(small)", "ORDER BY n DESC, 1"),
        top("skewed", "sum(small)", "ORDER BY n DESC NULLS FIRST, 1"),
        top("skewed", "sum(small)", "ORDER BY n, 1"),
        top("id // 3000009", "sum(small * id)", "ORDER BY n DESC, 1"),
        top("id // 3000009", "sum(-id)", "ORDER BY n DESC, 1"),
        f"SELECT sum(n) FROM ({top('skewed', 'count(*)', 'ORDER BY n DESC')})",
        f"SELECT sum(n) FROM ({top('nearly // 2000006', 'count(*)', 'ORDER BY n DESC')})",
    ]
    assert_agrees(hr.on(t=path).using(**flags), duck, statements)


@pytest.mark.parametrize("keys", ["order_id", "text"])
def test_having_misses_no_group(hr, engines, keys):
    path, duck = engines
    price = "sum((small * 100.25)::decimal(30, 2))"
    conditions = [
        "count(*) > 1",
        "count(*) BETWEEN 3 AND 4 AND min(small) < 0",
        "count(*) NOT BETWEEN 2 AND 4",
        "count(*) > 6 OR count(*) < 2",
        "sum(small) >= 3",
        "sum(small + 1000) > 3000",
        f"{price} >= 300.75",
    ]
    statements = [
        f"SELECT count(*), sum(n), sum(p) FROM (SELECT count(*) AS n, {price} AS p FROM t "
        f"GROUP BY {keys} HAVING {condition})"
        for condition in conditions
    ]
    assert_agrees(hr.on(t=path).using(threads=2), duck, statements)
