"""Random queries over random tables agree with DuckDB, however the engine is set up.

HEADRACE_SEEDS=START:STOP tries other seeds than the usual ones.
"""

import os
import random

import duckdb
import pytest

from harness import FLOAT_TOLERANCE, open_duckdb
from kernel_sets import KERNEL_SETS
from random_dialect import DIALECT
from random_relations import RELATIONS
from random_sql import Generator, Scope, write_random_table
from values import difference, rows

SEEDS = range(*map(int, os.environ.get("HEADRACE_SEEDS", "0:4").split(":")))
QUERIES_PER_SEED = 60
FEATURES = RELATIONS | DIALECT


def single_table(rng):
    return Generator(rng, Scope.of_table("t")).query()


def check_seed(hr, folder, seed, makers=(single_table,), count=QUERIES_PER_SEED):
    rng = random.Random(seed)
    duck = open_duckdb(t=write_random_table(rng, folder))
    # DuckDB's rewrites are not what is being tested, and plain evaluation defines the answer.
    duck.execute("PRAGMA disable_optimizer")
    cases = []
    for sql, ordered in (rng.choice(makers)(rng) for _ in range(count)):
        try:
            cases.append((sql, ordered, rows(duck.sql(sql).to_arrow_table())))
        except duckdb.DataError:  # Whether an overflow is reached depends on the plan.
            continue
    assert len(cases) > 0.8 * count

    hr = hr.on(t=folder)
    problems = []
    for (sql, ordered, expected), actual in zip(cases, hr.many([c[0] for c in cases]), strict=True):
        problem = actual
        if not isinstance(actual, str):
            problem = difference(rows(actual), expected, ordered=ordered, tolerance=FLOAT_TOLERANCE)
        if problem:
            problems.append(f"{sql}\n    {problem}")
    assert not problems, "\n".join([" ".join(hr.arguments()), *problems])


@pytest.mark.parametrize("seed", SEEDS)
def test_on_each_io_method(hr, tmp_path, io, seed):
    check_seed(hr.using(io=io), tmp_path, f"{io} {seed}")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("simd", KERNEL_SETS)
def test_on_one_thread(hr, tmp_path, simd, seed):
    check_seed(hr.using(simd=simd, threads=1), tmp_path, f"simd {seed}")


@pytest.mark.threaded
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("threads", [2, 64])
def test_with_tiny_morsels(hr, tmp_path, threads, seed):
    check_seed(hr.using(morsel_rows=64, threads=threads), tmp_path, f"tiny {threads} {seed}")


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_with_every_column_packed(hr, tmp_path, seed):
    makers = [single_table] * 10 + [maker for makers in FEATURES.values() for maker in makers]
    check_seed(hr.using(pack="always"), tmp_path, f"packed {seed}", makers)


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("feature", FEATURES)
def test_relations(hr, tmp_path, feature, seed):
    check_seed(hr, tmp_path, f"{feature} {seed}", FEATURES[feature], count=30)


@pytest.mark.threaded
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_relations_with_tiny_morsels(hr, tmp_path, seed):
    makers = [maker for makers in FEATURES.values() for maker in makers]
    check_seed(hr.using(morsel_rows=64, threads=8), tmp_path, f"tiny {seed}", makers, count=30)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_relations_without_the_optimizer(hr, tmp_path, seed):
    makers = [maker for makers in FEATURES.values() for maker in makers]
    check_seed(hr.using(optimizer="false"), tmp_path, f"written {seed}", makers, count=30)
