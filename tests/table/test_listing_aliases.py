"""A file that has several names within a table is read once."""

import os

import pytest

from harness import run, write_table
from ingesting import ingest, numbers_in, write_csv


@pytest.mark.parametrize(
    ("alias", "target", "link"),
    [
        ("latest", "day=2", os.symlink),
        ("a_first", "day=2", os.symlink),
        ("day=latest", "day=2", os.symlink),
        ("latest.arrow", "day=2/a.arrow", os.symlink),
        ("day=2/0.arrow", "day=2/a.arrow", os.symlink),
        ("day=2/copy.arrow", "day=2/a.arrow", os.link),
        ("backup.arrow", "day=2/a.arrow", os.link),
    ],
)
def test_a_second_name_adds_no_rows(hr, tmp_path, alias, target, link):
    for day in (1, 2):
        write_table(tmp_path / f"day={day}/a.arrow", {"n": [day * 10]})
    link(tmp_path / target, tmp_path / alias)
    for path in (tmp_path, tmp_path / "*", tmp_path / "**/*.arrow"):
        assert hr.on(t=path).rows("SELECT n, day FROM t") == [(10, 1), (20, 2)]


def test_two_links_to_a_folder_outside(hr, tmp_path):
    write_table(tmp_path / "outside/a.arrow", {"n": [1]})
    write_table(tmp_path / "t/b.arrow", {"n": [2]})
    for name in ("a", "c"):
        (tmp_path / "t" / name).symlink_to("../outside")
    assert hr.on(t=tmp_path / "t").rows("SELECT n FROM t") == [(1,), (2,)]


def test_equal_files_of_two_partitions_may_share_an_inode(hr, tmp_path):
    first = write_table(tmp_path / "k=1/a.arrow", {"n": [5]})
    (tmp_path / "k=2").mkdir()
    os.link(first, tmp_path / "k=2/a.arrow")
    assert hr.on(t=tmp_path).rows("SELECT n, k FROM t") == [(5, 1), (5, 2)]


def test_lost_and_found_is_passed_over(hr, tmp_path):
    for folder in ("raw", "table"):
        (tmp_path / folder / "lost+found").mkdir(parents=True)
        (tmp_path / folder / "lost+found/#1234").write_bytes(b"\0scraps")
    ingest(write_csv(tmp_path / "raw/a.csv", [1]).parent, "-o", tmp_path / "table")
    assert numbers_in(tmp_path / "table") == [1]
    assert hr.on(t=tmp_path / "table").rows("SELECT n FROM t") == [(1,)]


def test_a_disk_cache_inside_the_table_is_passed_over(hr, tmp_path):
    write_table(tmp_path / "a.arrow", {"n": [1] * 40_000})
    assert run("warm", tmp_path, "--disk-cache", tmp_path / "cache").returncode == 0
    # This stands for the copy of an object, which would otherwise add its rows.
    write_table(tmp_path / "cache/headrace-cache-1" / f"{0:032x}.arrow", {"n": [5]})
    assert hr.on(t=tmp_path).rows("SELECT sum(n) FROM t") == [(40_000,)]
