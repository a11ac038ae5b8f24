"""MATCH_RECOGNIZE against the naive matcher, on seeded random clauses and rows."""

import random
from collections import Counter

import pyarrow as pa
import pytest

from harness import write_table
from random_patterns import (
    Clause,
    SkipError,
    compare,
    constant,
    nearby,
    random_clause,
    random_measure,
    random_navigation,
    random_partition,
)
from values import rows

SCHEMA = pa.schema({"k": pa.int64(), "id": pa.int64(), "x": pa.int32(), "s": pa.string()})


def store(hr, folder, records):
    path = folder / "t.arrow"
    write_table(path, pa.Table.from_pylist(records, SCHEMA), batch_rows=5000)
    return hr.on(t=path)


def tally(result):
    return Counter(tuple(tuple(v) if isinstance(v, list) else v for v in row) for row in result)


def check(engine, clauses, partitions, copies=1):
    """`copies` of each partition are stored, under keys that are equal modulo their number."""
    expected = {}
    for clause in clauses:
        try:
            expected[clause.sql("t")] = tally(row for p in partitions for row in clause.match(p))
        except SkipError:
            assert "AFTER MATCH SKIP" in engine.error(clause.sql("t"))
    keyed = [sql.replace("*", f"* REPLACE (k % {len(partitions)} AS k)", 1) for sql in expected]
    counted = [f"SELECT *, count(*) FROM ({sql}) GROUP BY ALL" for sql in keyed]
    for (sql, wanted), table in zip(expected.items(), engine.many(counted), strict=True):
        assert set(tally(rows(table))) == {(*row, n * copies) for row, n in wanted.items()}, sql


@pytest.mark.parametrize("seed", range(4))
def test_random_clauses(hr, tmp_path, seed):
    rng = random.Random(seed)
    partitions = [random_partition(rng, key, rng.randint(1, 7)) for key in range(6)]
    engine = store(hr, tmp_path, [row for partition in partitions for row in partition])
    check(engine, [random_clause(rng) for _ in range(150)], partitions)


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_many_partitions_across_pages(hr, tmp_path, is_shuffled):
    rng = random.Random(10 + is_shuffled)
    partitions = [random_partition(rng, key, rng.randint(3, 7)) for key in range(7)]
    records = [
        {**row, "k": row["k"] + 7 * copy} for copy in range(200) for p in partitions for row in p
    ]
    if is_shuffled:
        rng.shuffle(records)
    check(store(hr, tmp_path, records), [random_clause(rng) for _ in range(25)], partitions, 200)


def test_one_partition_of_many_pages(hr, tmp_path):
    """These matches are short, so that the naive matcher ends. The second has over 64 states."""
    rng = random.Random(20)
    partition = random_partition(rng, 0, 4500)
    a, b, c = (("variable", name) for name in "ABC")
    short = ("sequence", a, ("repeat", b, "+", False), ("repeat", c, "?", True), a)
    wide = ("either", *[("sequence", a, c, c, c, b)] * 13, short)
    clauses = []
    for pattern in (short, wide):
        for other in (nearby(-1), random_navigation(rng, "x", ["A"])):
            conditions = {"A": compare(rng, nearby(0), constant(2))}
            conditions["B"] = compare(rng, nearby(0), other)
            measures = [random_measure(rng, ["", "A", "B"]) for _ in range(3)]
            mode = "ALL ROWS PER MATCH WITH UNMATCHED ROWS"
            clauses.append(Clause(pattern, conditions, measures, mode, "TO NEXT ROW"))
    check(store(hr, tmp_path, partition), clauses, [partition])
