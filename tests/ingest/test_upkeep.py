"""Compaction, DELETE, retention, unique keys and what a table remembers."""

import datetime as dt
import json
import random
import shutil
import signal
import subprocess
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

from harness import BINARY, ROOT, SANITIZER_ENVIRONMENT, TIMEOUT_S, open_duckdb, run, write_table
from ingested import read_files
from ingesting import DAYS, compact, ingest, leftovers_in, numbers_in, write_csv
from object_store import Fault, bucket, minio, proxy  # noqa: F401
from remote_support import site  # noqa: F401
from tests.ingest.test_ingest_crashes import tmp_path  # noqa: F401
from tests.ingest.test_ingest_uploads import assert_holds, changes, signalled
from values import rows

# ruff: noqa: F811

RELEASED = ROOT / "tests/released/a91249b"


def add(table, events, *flags, **popen):
    """One commit of JSON Lines. An event is of the first day unless it says otherwise."""
    rows = ({"ts": f"{DAYS[0]}T12:00:00Z", **event} for event in events)
    lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    return ingest("-", "-o", table, *flags, stdin="".join(lines).encode(), **popen)


def files_of(table):
    return sorted(table.rglob("*.arrow"))


def holds_bytes(folder, text):
    return any(text in path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


# ---- Compaction ----


def test_each_day_becomes_one_sorted_file_that_other_readers_take(hr, table):
    add(table, [{"n": 5, "p": {"a": 1}, "none": None}], "--time", "ts", "--sort", "n desc")
    add(table, [{"n": 9, "p": {"b": "x"}, "tags": ["u", "v"]}, {"n": 2, "ts": DAYS[1]}])
    add(table, [{"n": 7, "p": {"a": 2.5}}, {"n": 1, "ts": None}])
    before = hr.on(t=table).table("SELECT * FROM t ORDER BY day, n DESC")
    assert "replaced 5 files" in compact(table)
    assert len(files_of(table)) == 3
    assert numbers_in(table) == [9, 7, 5, 2, 1]
    assert rows(hr.on(t=table).table("SELECT * FROM t")) == rows(before)
    stored = before.drop_columns("day")
    assert rows(read_files(files_of(table))) == rows(stored)
    assert rows(pyarrow.dataset.dataset(table, format="ipc").to_table()) == rows(stored)
    assert rows(pl.scan_ipc(table).drop("day").collect().to_arrow()) == rows(stored)
    assert not leftovers_in(table)


def test_only_what_gains_is_rewritten_and_inputs_stay_known(tmp_path, table):
    inputs = [write_csv(tmp_path / "a.csv", range(4)), write_csv(tmp_path / "b.csv", [4])]
    for path in inputs:
        ingest(path, "-o", table, "--time", "ts")
    alone = files_of(table / f"day={DAYS[1]}")
    assert "replaced 2 files" in compact(table)
    assert files_of(table / f"day={DAYS[1]}") == alone
    assert "is compact already" in compact(table)
    assert "skipped 2 inputs" in ingest(*inputs, "-o", table)
    assert sorted(numbers_in(table)) == [*range(5)]


def test_a_large_file_is_not_merged_with_a_trifle(tmp_path, table):
    for n, count in enumerate((1_200_000, 3, 4)):
        ingest(write_table(tmp_path / f"{n}.arrow", {"n": pa.arange(0, count)}), "-o", table)
    large = files_of(table)[0]
    assert "replaced 2 files" in compact(table)
    assert large in files_of(table)


def test_a_released_table_compacts_and_takes_more(hr, tmp_path, table):
    shutil.copytree(RELEASED / "table", table)
    sql = 'SELECT count(*), sum("user")::INT, sum(props.ms)::INT, count(city) FROM t'
    compact(table, "--time", "ts")
    assert hr.on(t=table).rows(sql) == [(900, 16502, 179700, 300)]
    assert read_files(files_of(table)).num_rows == 900
    (tmp_path / "new.csv").write_text("ts,user\n2026-03-04T00:00:00Z,5\n")
    old = (RELEASED / "day1.jsonl", RELEASED / "day2.csv")
    assert "skipped 2 inputs" in ingest(*old, tmp_path / "new.csv", "-o", table)
    assert hr.on(t=table).rows(sql) == [(901, 16507, 179700, 300)]


def test_files_of_other_programs(hr, tmp_path, table):
    add(table, [{"n": 1}], "--time", "ts")
    write_table(table / f"day={DAYS[1]}/theirs.arrow", {"n": [2], "extra": ["x"]})
    compact(table)
    assert read_files(files_of(table))["extra"].to_pylist() == [None, "x"]
    write_table(table / f"day={DAYS[1]}/hour=3/theirs.arrow", {"n": [3]})
    assert "is not in a day= folder" in compact(table, status=1)
    plain = write_table(tmp_path / "plain/a.arrow", {"n": [1]}).parent
    for folder in (plain, tmp_path / "missing"):
        assert "not the folder of a table that ingest made" in compact(folder, status=1)
    assert [path.name for path in plain.iterdir()] == ["a.arrow"]
    assert not (tmp_path / "missing").exists()


def test_retention_drops_old_days_at_each_compaction(hr, table):
    today = dt.datetime.now(dt.UTC).date()
    events = [{"n": age, "ts": str(today - dt.timedelta(age))} for age in (0, 13, 15, 400)]
    add(table, [*events, {"n": -1, "ts": None}], "--time", "ts", "--retain", "2 weeks")
    assert len(numbers_in(table)) == 5
    assert "dropped 2 expired rows" in compact(table)
    add(table, events[2:])
    compact(table, "--retain", "none")
    assert sorted(numbers_in(table)) == [-1, 0, 13, 15, 400]
    for period in ("90", "0 days", "3 months", "-1 days", "99999999999999999999 days"):
        assert "a number of days or weeks" in compact(table, "--retain", period, status=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--sort", "nope"), "nope"),
        (("--unique", "nope"), "nope"),
        (("--time", "ts"), "are not in day= folders"),
        (("--retain", "3 days"), "needs a table with day= folders"),
    ],
)
def test_a_setting_that_cannot_hold_is_not_remembered(table, flags, message):
    add(table, [{"n": 1}])
    line = f'{{"n":2,"ts":"{DAYS[0]}"}}'.encode()
    for command in (("compact", table), ("ingest", "-", "-o", table)):
        done = run(*command, *flags, stdin=line)
        assert done.returncode != 0
        assert message in done.stderr.decode()
    add(table, [{"n": 1}])
    compact(table)
    assert numbers_in(table) == [1, 1]


def test_a_commit_of_no_rows_stores_no_setting_that_cannot_hold(tmp_path, table):
    add(table, [{"n": 1}], "--time", "ts")
    no_rows = ("query", "SELECT 1 AS n, now() AS ts WHERE false", "-o", table)
    for command in (("compact", table), ("ingest", "-", "-o", table), no_rows):
        for flag, column in (("--unique", "nope"), ("--sort", "nope"), ("--time", "n")):
            done = run(*command, flag, column, stdin=b"n,ts\n")
            assert done.returncode != 0
            assert f"{flag}: " in done.stderr.decode()
    add(table, [{"n": 1}])
    assert numbers_in(table) == [1, 1]


# ---- DELETE ----


def test_deletions_agree_with_duckdb(hr, table):
    rng = random.Random(1)
    for commit in range(3):
        events = [
            {
                "n": 100 * commit + n,
                "ts": f"2026-03-0{rng.randint(1, 3)}T{rng.randint(10, 23)}:00:00Z",
                "who": rng.choice(["ann", "bob", "cy", None]),
                "p": {"ms": rng.choice([None, *range(9)]), **({"new": 1.5} if commit else {})},
                "tags": rng.sample("abc", rng.randint(0, 2)),
            }
            for n in range(100)
        ]
        add(table, events, "--time", "ts", "--sort", "who")
    t = hr.on(t=table)
    duck = open_duckdb(t=t.table("FROM t"))
    for ending in (
        "WHERE who = 'ann' AND n % 2 = 0",
        "WHERE NOT (p.ms > 1) -- A null keeps its row.\n",
        "AS e WHERE e.day = '2026-03-02' AND list_contains(e.tags, 'a')",
        "WHERE (n < 10) OR (ts >= '2026-03-03 22:00:00+00')",
        "WHERE n IN (SELECT max(n) FROM t GROUP BY who)",
        "a WHERE EXISTS (SELECT 1 FROM t b WHERE b.n = a.n + 1 AND b.who = a.who AND b.n > 250)",
        "WHERE p.new IS NULL AND who IS NULL",
        "WHERE false",
        "WHERE day = '2026-03-01'",
        "",
    ):
        sql = f"DELETE FROM t {ending}"
        count, left = t.many([sql, "FROM t ORDER BY n"])
        assert rows(count) == duck.execute(sql).fetchall(), sql
        assert rows(left) == rows(duck.sql("FROM t ORDER BY n").to_arrow_table()), sql
    assert left.column_names == ["ts", "n", "who", "p", "tags", "day"]
    assert not files_of(table)
    add(table, [{"n": 1}])
    assert t.rows("SELECT n, who, day::TEXT FROM t") == [(1, None, DAYS[0])]


def test_deleted_bytes_are_gone_and_do_not_come_back(hr, tmp_path, table):
    secret = write_csv(tmp_path / "a.csv", range(4), f"4,{DAYS[0]}T01:00:00Z,secret\n")
    ingest(secret, "-o", table, "--time", "ts")
    ingest(write_csv(tmp_path / "b.csv", [5, 6]), "-o", table)
    before = files_of(table)
    script = "SET TimeZone = 'Asia/Tokyo'; DELETE FROM t WHERE name = $1"
    assert hr.on(t=table).text(script, param="secret").split() == ["count", "1"]
    assert not holds_bytes(table, b"secret")
    assert len(set(before) - set(files_of(table))) == 1
    assert "skipped" in ingest(secret, "-o", table)
    assert sorted(read_files(files_of(table))["n"].to_pylist()) == [0, 1, 2, 3, 5, 6]


def test_the_last_older_query_takes_the_deleted_bytes_with_it(hr, tmp_path, table):
    count = 100_000
    names = pa.array(["secret, and rather long", *["other"] * (count - 1)])
    source = {
        "name": names,
        "coded": names.dictionary_encode(),
        "view": names.cast(pa.string_view()),
        "list": pa.ListArray.from_arrays(pa.arange(0, count + 1).cast("int32"), names),
    }
    ingest(write_table(tmp_path / "a.arrow", source), "-o", table)
    command = [BINARY, *hr.on(t=table).arguments(format="arrow", threads=1), "FROM t, range(9)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=SANITIZER_ENVIRONMENT) as query:
        stream = pa.ipc.open_stream(query.stdout)
        first = stream.read_next_batch()
        assert hr.on(t=table).rows("DELETE FROM t WHERE name > 's'") == [(1,)]
        assert holds_bytes(table, b"secret")
        assert first.num_rows + stream.read_all().num_rows == 9 * count
        assert query.wait(TIMEOUT_S) == 0
    assert not holds_bytes(table, b"secret")
    assert not leftovers_in(table)


def test_deletions_that_are_refused(hr, tmp_path, table):
    add(table, [{"n": 1, "s": "1"}, {"n": 2, "s": "x", "ts": DAYS[1]}], "--time", "ts")
    before = files_of(table)
    plain = write_table(tmp_path / "plain/a.arrow", {"n": [1]})
    cases = {
        "DELETE FROM t WHERE nope = 1": "nope",
        "DELETE FROM t WHERE random() < 0.5": "random()",
        "DELETE FROM t WHERE s::INT = 1": "x",
        "DELETE FROM t WHERE count(*) > 0": "WHERE",
        "DELETE FROM t WHERE n = 1) OR (true": ")",
        "DELETE FROM t WHERE n = 1 LIMIT 1": "LIMIT",
        "DELETE FROM t WHERE": "end",
        "DELETE FROM t n = 1": "=",
        "DELETE FROM t USING t u WHERE u.n = 1": "USING",
        "DELETE FROM t RETURNING n": "RETURNING",
        "DELETE FROM nope": "unknown table",
        f"DELETE FROM '{plain.parent}'": "not the folder of a table",
        f"DELETE FROM '{table}/day={DAYS[0]}'": "not the folder of a table",
        f"DELETE FROM '{table}/*/*.arrow'": "not the folder of a table",
        f"DELETE FROM '{plain}'": "is a file",
    }
    for (sql, message), said in zip(cases.items(), hr.on(t=table).many([*cases]), strict=True):
        assert message in said, sql
    assert "is a view" in hr.on(t=table).error("CREATE VIEW v AS FROM t; DELETE FROM v")
    assert files_of(table) == before
    assert not leftovers_in(table)


# ---- Unique keys ----


@pytest.mark.parametrize("key", ["id", "p.who,id"])
def test_the_first_row_of_each_key_in_a_day_is_kept(hr, table, key):
    rng, seen, expected = random.Random(2), set(), []
    for commit in range(4):
        events = [
            {
                "n": 10_000 * commit + n,
                "ts": rng.choice([*DAYS, None]),
                "id": rng.choice([None, *[rng.randrange(3000)] * 9]),
                "p": {"who": rng.choice(["a", "b"])},
            }
            for n in range(5000)
        ]
        flags = ("--time", "ts", "--sort", "id desc", "--unique", key) if commit == 0 else ()
        said = add(table, events, *flags, "--morsel-rows", 512)
        count = len(expected)
        for event in events:
            identity = (event["ts"], event["id"], key != "id" and event["p"]["who"])
            if event["id"] is None or identity not in seen:
                expected.append(event["n"])
            seen.add(identity)
        assert f"added {len(expected) - count} rows" in said
        assert f"dropped {5000 - len(expected) + count} repeated rows" in said
        if commit == 1:
            compact(table)
    assert sorted(numbers_in(table)) == expected
    assert not leftovers_in(table)


def test_a_key_that_comes_later_holds_for_old_rows_after_a_compaction(hr, table):
    add(table, [{"n": 0, "id": 1}, {"n": 1, "id": 1}, {"n": 2, "id": 2}], "--time", "ts")
    add(table, [{"n": 3, "id": 2}, {"n": 4, "id": 3}], "--unique", "id")
    assert numbers_in(table) == [0, 1, 2, 4]
    assert "dropped 1 repeated row" in compact(table)
    assert "is compact already" in compact(table)
    assert "added 0 rows" in add(table, [{"n": 5, "id": "3"}])
    hr.on(t=table).rows("DELETE FROM t WHERE n = 0")
    add(table, [{"n": 6, "id": 1}])
    add(table, [{"n": 7, "id": 1}], "--unique", "none")
    assert numbers_in(table) == [2, 4, 6, 7]


@pytest.mark.parametrize("key", ["2026-03-01T10:00:00Z", 2.5, {"x": 2.5}], ids=str)
def test_a_key_with_many_spellings_does_not_become_a_string(hr, table, key):
    add(table, [{"n": 1, "id": key}], "--unique", "id")
    events = [{"n": 2, "id": key}, {"n": 3, "id": {"x": "a"} if isinstance(key, dict) else "a"}]
    assert "its repeats would get in" in add(table, events, status=1)
    assert numbers_in(table) == [1]


def test_a_key_of_strings_takes_no_times(hr, table):
    time = "2026-03-01T10:00:00Z"
    add(table, [{"n": 1, "id": time}, {"n": 2, "id": "a"}], "--unique", "id")
    assert "added 0 rows" in add(table, [{"n": 3, "id": time}])
    assert "--type" in hr.error(f"SELECT 4 AS n, '{time}'::TIMESTAMPTZ AS id", output=table)
    assert numbers_in(table) == [1, 2]


# ---- What a table remembers ----


def test_the_columns_do_not_depend_on_the_filter(hr, table):
    add(table, [{"n": 1}], "--time", "ts")
    add(table, [{"n": 2.5, "ts": DAYS[1], "late": "x"}])
    whole, *parts = hr.on(t=table).many(
        ["FROM t", *(f"FROM t WHERE day = '{day}'" for day in (*DAYS, "2020-01-01"))]
    )
    assert all(part.schema.types == whole.schema.types for part in parts)
    assert [part.num_rows for part in parts] == [1, 1, 0]


KINDS = (7, "word", True, {"a": 1, "b": "x"}, [1, 2])


@pytest.mark.parametrize("first", KINDS, ids=str)
def test_a_type_that_changes_gives_what_it_gives_in_one_file(hr, tmp_path, first):
    others = [value for value in KINDS if value is not first]
    before = {f"{kind}{n}": first for kind in "vp" for n in range(len(others))}
    after = {f"{kind}{n}": value for kind in "vp" for n, value in enumerate(others)}
    events = [
        {name: {"keep": n, "v": value} if name[0] == "p" else value for name, value in row.items()}
        for n, row in enumerate((before, after, before))
    ]
    add(tmp_path / "whole", events)
    for event in events:
        add(tmp_path / "parts", [event])
    expected = hr.rows(f"FROM '{tmp_path}/whole'")
    assert hr.rows(f"FROM '{tmp_path}/parts'") == expected
    matches = "SELECT count(*) FROM t WHERE v0 = (SELECT v0 FROM t LIMIT 1) AND p1.v = v1"
    assert hr.on(t=tmp_path / "parts").rows(matches) == [(2,)]
    compact(tmp_path / "parts")
    assert rows(read_files(files_of(tmp_path / "parts"))) == expected


def test_a_json_string_is_not_taken_for_a_null(hr, table):
    firsts = (7, True, "2026-03-01", "2026-03-01T10:00:00Z", {"a": 1})
    cases = [(first, word) for first in firsts for word in ("NA", "null", "")]
    add(table, [{f"v{n}": first for n, (first, _) in enumerate(cases)}], "--time", "ts")
    words = {f"v{n}": word for n, (_, word) in enumerate(cases)}
    add(table, [{**words, "ts": ""}])
    found = hr.on(t=table).rows(f"SELECT {', '.join(words)} FROM t WHERE ts IS NULL")
    assert found == [tuple(words.values())]


def test_json_strings_are_null_where_the_command_says_so(hr, table):
    add(table, [{"a": 1, "b": 2}])
    add(table, [{"a": "NA", "b": ""}], "--null", "NA", "--type", "b=int64")
    assert hr.on(t=table).rows("SELECT a, b FROM t ORDER BY a") == [(1, 2), (None, None)]


def test_min_and_max_of_numbers_do_not_skip_them_as_strings(hr, table):
    add(table, [{"v": 9}, {"v": 10}, {"v": 100}])
    assert 'line 1: "x" turns column "v" of the table from int64' in add(table, [{"v": "x"}])
    sql = "SELECT min(v), max(v), count(*) FILTER (v < '2') FROM t WHERE v <= '9'"
    assert hr.on(t=table).rows(sql) == [("10", "9", 2)]


def test_only_the_time_column_must_stay_a_time(hr, table):
    add(table, [{"seen": "2026-03-01T10:00:00Z"}], "--time", "ts")
    assert "not a date or a time" in add(table, [{"ts": "soon"}], status=1)
    add(table, [{"seen": "never"}])
    assert hr.on(t=table).rows("SELECT seen FROM t") == [("2026-03-01 10:00:00+00",), ("never",)]


def test_a_query_may_not_be_added_to_the_table_that_it_reads(hr, tmp_path, table):
    add(table, [{"n": 1}], "--time", "ts")
    (tmp_path / "link").symlink_to(table)
    for source in (table, tmp_path / "link", table / "*/*.arrow"):
        sql = f"WITH c AS (SELECT n, ts FROM '{source}') FROM c UNION ALL FROM c"
        assert "--again" in hr.error(sql, output=table)
    assert run("query", f"SELECT n, ts FROM '{table}'", "-o", table, "--again").returncode == 0
    assert numbers_in(table) == [1, 1]
    hr.succeed(f"SELECT n, ts FROM '{table}'", output=Path(f"{table}2"), time="ts")


def test_a_file_of_the_table_is_not_added_to_it(tmp_path, table):
    add(table, [{"n": 1}], "--time", "ts")
    [file] = files_of(table)
    (tmp_path / "link.arrow").symlink_to(file)
    for source in (file, file.parent, tmp_path / "link.arrow", table / "*/*.arrow"):
        assert "would be doubled" in ingest(source, "-o", table, status=1)
    assert "would be doubled" in ingest(file.name, "-o", "..", cwd=file.parent, status=1)
    assert numbers_in(table) == [1]
    assert "added 1 row" in ingest(shutil.copy(file, table / "_inbox.ipc"), "-o", table)
    assert "added 1 row" in ingest(file, "-o", table, "--again")


# ---- In object storage ----


def test_a_table_in_a_bucket(bucket, site):
    url, popen = bucket.url("t"), {"env": site.proxy.environment}
    cache = ("--disk-cache", site.cache)
    add(url, [{"n": 1, "s": "secret"}], "--time", "ts", "--unique", "n", *cache, **popen)
    add(url, [{"n": 1}, {"n": 2}, {"n": 3, "ts": DAYS[1]}], *cache, **popen)
    assert site.on().rows("SELECT max(s) FROM t") == [("secret",)]
    compact(url, *cache, **popen)
    assert site.on().rows("SELECT max(s), count(*) FROM t") == [("secret", 3)]
    assert holds_bytes(site.cache, b"secret")
    assert site.on().rows("DELETE FROM t WHERE s = 'secret'") == [(1,)]
    assert not holds_bytes(site.cache, b"secret")
    assert not any(b"secret" in bucket.get(key) for key in bucket.keys("t/"))
    assert_holds(bucket, "t", [2, 3])
    assert site.on().rows("DELETE FROM t") == [(2,)]
    assert site.on().rows("SELECT count(n), max(day) FROM t") == [(0, None)]


@pytest.mark.parametrize("step", ["/commits/", "/verdicts/", ".retired"])
def test_a_deletion_in_a_bucket_is_killed(bucket, proxy, site, step):
    url, popen = bucket.url("t"), {"env": bucket.environment}
    add(url, [{"n": n, "ts": DAYS[n % 2]} for n in range(4)], "--time", "ts", **popen)
    sql = "DELETE FROM t WHERE n < 2"
    where = {"when": lambda request: changes(request) and step in request.key}
    signalled(proxy, (*site.on().arguments()[1:], sql), signal.SIGKILL, verb="query", **where)
    proxy.reset()
    assert site.on().rows("SELECT count(*) FROM t") in ([(4,)], [(2,)])
    site.on().rows(sql)
    assert_holds(bucket, "t", [2, 3])


def test_a_compaction_in_a_bucket_does_not_undo_a_deletion(bucket, proxy, site):
    url, popen = bucket.url("t"), {"env": bucket.environment}
    for numbers in ([0, 1], [2, 3]):
        add(url, [{"n": n} for n in numbers], "--time", "ts", **popen)
    sql = ("query", "--disk-cache", site.cache, f"DELETE FROM '{url}' WHERE n = 1")
    proxy.inject(
        Fault(before=lambda: run(*sql, **popen)),
        when=lambda request: changes(request) and "/commits/" in request.key,
    )
    compact(url, "--disk-cache", site.cache, env=proxy.environment)
    assert site.on().rows("SELECT n FROM t ORDER BY n") == [(0,), (2,), (3,)]
    assert sum(key.endswith(".arrow") for key in bucket.keys("t/")) == 1
