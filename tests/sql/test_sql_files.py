"""Runs each sqllogictest file under tests/sql."""

from functools import cache

import pytest

import sqllogictest
from harness import ROOT
from sql_fixtures import FIXTURES

FOLDER = ROOT / "tests/sql"
each_file = pytest.mark.parametrize(
    "path", sorted(FOLDER.rglob("*.test")), ids=lambda path: str(path.relative_to(FOLDER))
)


@pytest.fixture(scope="module")
def fixture(tmp_path_factory):
    return cache(lambda name: FIXTURES[name](tmp_path_factory.mktemp(name)))


def check(hr, path, fixture):
    for name in sqllogictest.fixture_names(sqllogictest.parse(path)):
        hr = hr.on(**fixture(name).paths)
    failures = sqllogictest.run(hr, path)
    assert not failures, "\n\n".join(failures)


@each_file
def test_on_each_io_method(hr, path, fixture, io):
    check(hr.using(io=io), path, fixture)


@each_file
def test_with_every_column_packed(hr, path, fixture):
    check(hr.using(pack="always"), path, fixture)


@pytest.mark.threaded
@each_file
def test_on_64_threads(hr, path, fixture):
    check(hr.using(threads=64, morsel_rows=256), path, fixture)


@each_file
def test_the_expected_rows_are_duckdbs(path, fixture):
    assert path.read_text() == sqllogictest.filled(path, fixture)


@pytest.mark.parametrize(
    "record",
    [
        "query I\nSELECT 1\n----\n2",
        "query I\nSELECT 1\n----",
        "query I\nSELECT 1, 2 WHERE false\n----",
        "query I\nVALUES (2), (1)\n----\n1\n2",
        "query T\nSELECT 'NULL'\n----\nNULL",
        "query I named\nSELECT 1 AS a\n----\nb\n1",
        "query I\nSELECT absent\n----",
        "statement error\nSELECT 1\n----",
        "statement error\nSELECT absent\n----\nother words",
    ],
)
def test_a_wrong_result_is_reported(hr, tmp_path, record):
    (tmp_path / "wrong.test").write_text(record)
    assert len(sqllogictest.run(hr, tmp_path / "wrong.test")) == 1
