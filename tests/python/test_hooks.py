"""Another package's unstable hook that has changed gives an error or the right rows."""

import json
import tomllib

import dask.dataframe as dd
import polars as pl
import pyarrow.compute as pc
import pytest
from packaging.requirements import Requirement

import headrace
import headrace.dask
from harness import ROOT, write_table
from headrace.pushdown import _expression, _polars


@pytest.fixture
def path(tmp_path):
    return write_table(tmp_path / "t.arrow", {"a": range(6), "b": range(6, 12)})


@pytest.fixture
def engine():
    checks = (_expression._check_form, _polars._check_hooks)
    for check in checks:
        check.cache_clear()
    with headrace.Engine(memory="64M", threads=1) as opened:
        yield opened
    for check in checks:
        check.cache_clear()


def changed(package):
    return pytest.raises(headrace.UnsupportedError, match=f"{package} .* has changed a hook")


def test_the_extras_bound_each_hooked_package_around_the_tested_release():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (ROOT / "scripts/constraints.txt").read_text().splitlines()
    tested = dict(line.split("==") for line in pins if "==" in line)
    wanted = [Requirement(t) for texts in extras["optional-dependencies"].values() for t in texts]
    hooked = {"pyarrow", "polars", "dask", "distributed"}
    assert hooked <= {each.name for each in wanted}
    for each in (each for each in wanted if each.name in hooked):
        assert {bound.operator for bound in each.specifier} == {">=", "<"}
        assert tested[each.name] in each.specifier


def with_operands_swapped(entries):
    at = entries.index(("call", "less")) + 1
    end = entries.index(("end", "less"))
    return [*entries[:at], entries[end - 1], *entries[at : end - 1], *entries[end:]]


@pytest.mark.parametrize(
    "change",
    [
        with_operands_swapped,
        lambda entries: [entry for entry in entries if entry[0] != "options"],
        lambda entries: [(k, "0" if k == "options" else v) for k, v in entries],
        lambda entries: [(k, "first" if k == "literal" else v) for k, v in entries],
        lambda entries: [("negate", ""), *entries],
        lambda entries: entries[:-1],
    ],
)
def test_pyarrow_pickles_a_filter_in_another_form(engine, path, monkeypatch, change):
    real = _expression._metadata
    monkeypatch.setattr(_expression, "_metadata", lambda schema: iter(change(list(real(schema)))))
    with changed("pyarrow"):
        engine.dataset(path).to_table(filter=pc.field("a") < 2)


def test_a_consumer_passes_its_filter_by_another_name(engine, path):
    dataset = engine.dataset(path)
    for scanned in (dataset, *dataset.get_fragments()):
        assert scanned.scanner(use_threads=False).count_rows() == 6
        with pytest.raises(headrace.UnsupportedError, match="no scan option 'predicate'"):
            scanned.scanner(predicate=pc.field("a") < 2)


def change_json(monkeypatch, change):
    meta = type(pl.col("a").meta)
    real = meta.serialize

    def serialize(self, **options):
        return json.dumps(json.loads(real(self, **options), object_hook=change))

    monkeypatch.setattr(meta, "serialize", serialize)


def swap_sides(node):
    return {**node, "left": node["right"], "right": node["left"]} if "op" in node else node


@pytest.mark.parametrize(
    "change", [swap_sides, lambda node: {"closed": "Right"} if "closed" in node else node]
)
def test_polars_means_something_else_by_its_json(engine, path, monkeypatch, change):
    change_json(monkeypatch, change)
    with changed("polars"):
        engine.polars(path)


def test_a_node_that_polars_has_extended_is_left_to_polars(engine, path, monkeypatch):
    change_json(monkeypatch, lambda n: {**swap_sides(n), "mirrored": True} if "op" in n else n)
    assert engine.polars(path).filter(pl.col("a") < 2).collect().rows() == [(0, 6), (1, 7)]


@pytest.mark.parametrize(
    "change",
    [
        lambda columns, predicate, n_rows, size: (columns, n_rows, predicate, size),
        lambda columns, predicate, n_rows, size: (columns, predicate, n_rows, size, None),
        lambda columns, predicate, n_rows, size: (columns, None, n_rows, size),
        lambda columns, predicate, n_rows, size: (columns, predicate, n_rows or 3, size),
    ],
    ids=["order", "count", "no predicate", "a limit that follows the predicate"],
)
def test_polars_calls_its_source_in_another_way(engine, path, monkeypatch, change):
    real = _polars.register_io_source

    def register(scan, **options):
        return real(lambda *arguments: scan(*change(*arguments)), **options)

    monkeypatch.setattr(_polars, "register_io_source", register)
    with changed("polars"):
        engine.polars(path)


def test_polars_loses_the_rows_of_a_frame_without_columns(engine, path, monkeypatch):
    scans = []
    engine.polars(path)
    monkeypatch.setattr(_polars, "register_io_source", lambda scan, schema: scans.append(scan))
    engine.polars(path)
    assert [frame.shape for frame in scans[0]([], None, None, None)] == [(6, 0)]
    monkeypatch.setattr(pl.DataFrame, "drop", lambda *arguments: pl.DataFrame())
    with changed("polars"):
        list(scans[0]([], None, None, None))


@pytest.mark.parametrize("columns", ["ab", [0, 1]])
def test_dask_names_its_columns_in_another_way(path, monkeypatch, columns):
    real = dd.from_map

    def from_map(read, parts, **options):
        return real(lambda part: read(part, columns=columns), parts, **options)

    monkeypatch.setattr(dd, "from_map", from_map)
    with changed("dask"):
        headrace.dask.read(path, memory="64M").compute(scheduler="sync")
