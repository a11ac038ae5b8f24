"""Compaction, DELETE and unique keys from Python."""

import pyarrow as pa
import pytest

import headrace
from ingesting import numbers_in


@pytest.fixture
def engine(tmp_path):
    with headrace.Engine(threads=2) as engine:
        engine.ingest(pa.table({"n": [1, 2, 2]}), tmp_path / "t", unique=["n"], sort="n desc")
        yield engine


def test_a_key_and_a_compaction(engine, tmp_path):
    report = engine.ingest(pa.table({"n": [3, 1]}), tmp_path / "t")
    assert (report["rows"], report["repeated_rows"]) == (1, 1)
    report = engine.compact(tmp_path / "t")
    assert (report["replaced_files"], report["files"]) == (2, 1)
    assert numbers_in(tmp_path / "t") == [3, 2, 1]


def test_only_a_writable_table_is_deleted_from_and_only_once(engine, tmp_path):
    engine.register("t", tmp_path / "t")
    for target in ("t", f"'{tmp_path}/t'"):
        with pytest.raises(headrace.Error, match="read-only"):
            engine.sql(f"DELETE FROM {target}")
    engine.register("t", tmp_path / "t", writable=True)
    result = engine.sql("DELETE FROM t WHERE n = $1", [2])
    assert numbers_in(tmp_path / "t") == [1]
    engine.ingest(pa.table({"n": [2]}), tmp_path / "t")
    assert list(result.rows()) == list(result.rows()) == [(1,)]
    assert numbers_in(tmp_path / "t") == [1, 2]


def test_a_result_is_not_added_to_its_own_table(engine, tmp_path):
    with pytest.raises(headrace.Error, match="again"):
        engine.ingest(engine.sql(f"SELECT n + 10 AS n FROM '{tmp_path}/t'"), tmp_path / "t")
    assert numbers_in(tmp_path / "t") == [2, 1]
