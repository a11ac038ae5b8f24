"""headrace.dask on a real cluster of worker processes, on this machine's loopback."""

import os
import pickle
import re
import signal
from pathlib import Path

import dask
import pyarrow.parquet as pq
import pytest
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, WorkerPlugin
from distributed.system import MEMORY_LIMIT

import headrace
import headrace.dask
from bench.devices import PLATFORMS
from bench.queries import QUERIES, analysis, q7_variant
from bench.workload import DEVICES
from harness import FLOAT_TOLERANCE, ROOT, run, write_table
from object_store import bucket, minio  # noqa: F401
from values import assert_rows

WORKERS = 3
FILES = 6
ROWS = 50_000
NAMES = [*QUERIES, "Funnel", "Lookup join", "p95 by CDN", "Episodes", "Funnel as a pattern"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    done = run("gen", folder / "events", "--rows", ROWS, "--files", FILES // 2, "--days", 2)
    assert done.returncode == 0
    platforms = [PLATFORMS[device % len(PLATFORMS)] for device in range(DEVICES)]
    write_table(folder / "devices.arrow", {"device_id": range(DEVICES), "platform": platforms})
    return {"events": folder / "events", "devices": folder / "devices.arrow"}


@pytest.fixture(scope="module")
def engine(tables):
    with headrace.Engine(memory="256M") as engine:
        for name, path in tables.items():
            engine.register(name, path)
        yield engine


@pytest.fixture(scope="module")
def queries(engine):
    session = engine.sql("SELECT max(session_id) FROM events").to_arrow()[0][0].as_py()
    found = {name: QUERIES.get(name) or analysis(name) for name in NAMES}
    return found | {"Q7": q7_variant(session)}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Workers are forked from a server that has imported all, so that a new one starts at once."""
    settings = {
        "distributed.worker.multiprocessing-method": "forkserver",
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.allowed-failures": 10,
        "temporary-directory": str(tmp_path_factory.mktemp("scratch")),
    }
    with (
        dask.config.set(settings),
        LocalCluster(
            host="127.0.0.1",
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=0,
            dashboard_address=None,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def many_tasks(monkeypatch):
    """The table is small, but its parts are to be merged on many workers all the same."""
    monkeypatch.setattr(headrace.dask._sql, "PIECE_BYTES", 1024)


def assert_same(actual, expected):
    assert actual.schema == expected.schema
    assert len(expected) > 0
    assert_rows(actual, expected, tolerance=FLOAT_TOLERANCE)


def cost(client, sql, tables, **options):
    statistics = {}
    headrace.dask.sql(client, sql, tables, statistics=statistics, **options)
    return statistics


def workers_of(statistics, stage):
    return [task["worker"] for task in statistics["tasks"] if task["stage"] == stage]


@pytest.mark.parametrize("name", NAMES)
def test_answers_equal_those_of_one_process(client, engine, tables, queries, name):
    assert_same(
        headrace.dask.sql(client, queries[name], tables), engine.sql(queries[name]).to_arrow()
    )


@pytest.mark.parametrize("name", ["Q5", "Q6", "Funnel"])
def test_large_groupings_merge_on_all_workers(client, tables, queries, name):
    statistics = cost(client, queries[name], tables)
    assert len(workers_of(statistics, 0)) == len(workers_of(statistics, 1)) == WORKERS
    assert statistics["rows_scanned"] == FILES * ROWS
    assert statistics["result_bytes"] < 4096 < statistics["exchanged_bytes"]


@pytest.mark.parametrize("partition", ["PARTITION BY device_id % 7, cdn", ""])
def test_matches_span_files_and_ties_keep_their_order(client, engine, tables, partition):
    sql = f"""SELECT n, count(*), sum(ms) FROM events MATCH_RECOGNIZE ({partition} ORDER BY day
              MEASURES count(*) AS n, FIRST(play_ms) * match_number() AS ms PATTERN (a b+)
              DEFINE b AS play_ms > a.play_ms AND event <> 'seek') GROUP BY n ORDER BY n"""
    assert_same(headrace.dask.sql(client, sql, tables), engine.sql(sql).to_arrow())


def test_parquet_is_divided_like_arrow(client, engine, queries, tmp_path):
    events = engine.sql("FROM events").to_arrow()
    for part in range(FILES):
        pq.write_table(events.slice(part * ROWS, ROWS), tmp_path / f"{part}.parquet")
    actual = headrace.dask.sql(client, queries["Q5"], {"events": tmp_path})
    assert_same(actual, engine.sql(queries["Q5"]).to_arrow())


def test_views_come_from_an_init_file(client, engine, tables, tmp_path):
    body = "SELECT cdn, count(*) + 1 AS n FROM events GROUP BY cdn"
    init = tmp_path / "init.sql"
    init.write_text(f"CREATE MACRO counts() AS TABLE {body}; CREATE VIEW v AS FROM counts()")
    assert_same(headrace.dask.sql(client, "FROM v", tables, init=init), engine.sql(body).to_arrow())
    for sql in ("CREATE VIEW v AS SELECT 1", "PIVOT events ON cdn GROUP BY day"):
        with pytest.raises(headrace.Error, match=f"cluster.*{sql[:5]}|{sql[:5]}.*cluster"):
            headrace.dask.sql(client, sql, tables)


def test_a_small_grouping_moves_little_and_merges_in_one_task(client, tables, queries):
    statistics = cost(client, queries["Q1"], tables)
    assert len(workers_of(statistics, 1)) == 1
    assert statistics["exchanged_bytes"] < 4096


def test_files_return_to_the_cache_that_holds_them(client, tables, queries):
    first, second = (cost(client, queries["Q1"], tables, memory="96M", io="pread") for _ in "12")
    assert len(set(workers_of(first, 0))) == WORKERS
    assert first["bytes_read"] > 20 * FILES * ROWS
    assert second["cache_hit_bytes"] > 20 * FILES * ROWS
    assert second["bytes_read"] == 0
    assert {task["memory_limit_bytes"] for task in second["tasks"]} == {96 << 20}


def test_workers_divide_their_host(client, tables, queries):
    for task in cost(client, queries["Q2"], tables)["tasks"]:
        assert MEMORY_LIMIT / 2.1 < task["memory_limit_bytes"] * WORKERS <= MEMORY_LIMIT / 2
        assert task["threads"] == max(CPU_COUNT // WORKERS, 1)


def test_a_worker_with_many_rows_gets_many_tasks(client, engine, tables, queries, monkeypatch):
    monkeypatch.setattr(headrace.dask._sql, "TASK_ROWS", ROWS)
    statistics, sql = {}, queries["Funnel"]
    result = headrace.dask.sql(client, sql, tables, statistics=statistics)
    assert_same(result, engine.sql(sql).to_arrow())
    assert len(workers_of(statistics, 0)) == len(workers_of(statistics, 1)) == FILES


def test_parameters_and_relative_paths(client, engine, tables, monkeypatch):
    monkeypatch.chdir(tables["events"].parent)
    sql = "SELECT ts, cdn FROM events WHERE cdn = $1 AND bitrate_kbps > $2 LIMIT 900 OFFSET 3000"
    result = headrace.dask.sql(client, sql, {"events": "events/"}, ["cdn-a", 15_000])
    assert_same(result, engine.sql(sql, ["cdn-a", 15_000]).to_arrow())


def test_errors_keep_their_type_and_leave_no_task(client, tables):
    with pytest.raises(headrace.SqlError, match="nope") as caught:
        headrace.dask.sql(client, "SELECT nope FROM events", tables)
    assert caught.value.position == 7
    with pytest.raises(headrace.UnsupportedError, match=r"window function \(lead"):
        headrace.dask.sql(client, analysis("Time in state"), tables)
    with pytest.raises(headrace.InvalidArgumentError, match="memory"):
        headrace.dask.sql(client, "SELECT 1", memory="much")
    with pytest.raises(TypeError, match="Client"):
        headrace.dask.sql("SELECT 1", tables)
    with pytest.raises(TypeError, match="a query is a str"):
        headrace.dask.sql(client, tables)
    with pytest.raises(TypeError, match="write it to an Arrow file"):
        headrace.dask.sql(client, "SELECT * FROM t", {"t": {"a": [1]}})
    with pytest.raises(headrace.InvalidValueError) as caught:
        headrace.dask.sql(client, "SELECT sum(CAST(cdn AS INTEGER)) FROM events", tables)
    client.nthreads()  # Futures are released on the client's loop, which this waits for.
    assert not [key for key in client.futures if key.startswith("headrace")]


def test_read_gives_a_frame_and_reads_only_its_columns(client, engine, tables, monkeypatch):
    monkeypatch.setattr(headrace.dask._read, "PARTITION_BYTES", 1)
    frame = headrace.dask.read(tables["events"], memory="80M", io="pread")
    assert frame.npartitions == FILES
    sums = frame[frame.error_code >= 500].groupby("cdn", observed=True).play_ms.sum()
    sql = "SELECT cdn, sum(play_ms) FROM events WHERE error_code >= 500 GROUP BY cdn"
    assert client.compute(sums).result().to_dict() == dict(
        zip(*engine.sql(sql).to_arrow().to_pydict().values(), strict=True)
    )

    def bytes_read():
        from headrace.dask._worker import _engines

        return sum(kept.engine.statistics()["bytes_read"] for kept in _engines.values())

    assert 7 * FILES * ROWS < sum(client.run(bytes_read).values()) < 12 * FILES * ROWS


def test_read_without_a_cluster_keeps_one_schema(tmp_path, monkeypatch):
    monkeypatch.setattr(headrace.dask._read, "PARTITION_BYTES", 1)
    write_table(tmp_path / "day=1" / "a.arrow", {"n": [1, 2], "Odd name": ["a", "b"]})
    write_table(tmp_path / "day=2" / "a.arrow", {"n": [None, 4], "late": [True, False]})
    frame = pickle.loads(pickle.dumps(headrace.dask.read(tmp_path)))
    rows = frame.compute(scheduler="threads")
    assert rows.dtypes.equals(frame.dtypes)
    assert rows.astype(object).where(rows.notna(), None).to_dict("list") == {
        "n": [1, 2, None, 4],
        "Odd name": ["a", "b", None, None],
        "late": [None, None, True, False],
        "day": [1, 1, 2, 2],
    }
    assert len(frame) == len(frame[[]].compute()) == 4
    assert frame["Odd name"].dropna().compute().tolist() == ["a", "b"]
    narrow = headrace.dask.read(tmp_path, columns=["day", "n"])
    assert list(narrow.compute()) == ["day", "n"]
    write_table(tmp_path / "day=3" / "a.arrow", {"n": [0.5]})
    with pytest.raises(headrace.StorageError, match="n was int64, but is now double"):
        narrow.compute()


def test_each_worker_downloads_only_its_objects(client, engine, tables, queries, bucket, tmp_path):  # noqa: F811
    for path in tables["events"].rglob("*.arrow"):
        bucket.put(f"events/{path.relative_to(tables['events'])}", path.read_bytes())
    client.run(lambda variables: os.environ.update(variables), bucket.environment)
    statistics, sql = {}, queries["Q1"]
    remote = {"events": bucket.url("events/")}
    result = headrace.dask.sql(client, sql, remote, statistics=statistics, disk_cache=tmp_path)
    assert_same(result, engine.sql(sql).to_arrow())
    assert 20 * FILES * ROWS < statistics["downloaded_bytes"] < 71 * FILES * ROWS


def test_the_example_in_the_docs(client, tables, capsys):
    [example] = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/dask.md").read_text(), re.M | re.S
    )
    example = example.replace("build/demo-events", str(tables["events"]))
    example = re.sub(r"Client\(.*", f"Client({client.scheduler.address!r})", example)
    exec(example, {"__name__": "__main__"})
    assert capsys.readouterr().out.count("cdn-a") == 2


@pytest.fixture(scope="module")
def fuse(client, tmp_path_factory):
    """Once the file FUSE.KIND is made, the first worker to start a task of that kind is killed."""
    fuse = tmp_path_factory.mktemp("fuse") / "fuse"

    class Saboteur(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if finish == "executing" and isinstance(key, str):
                try:
                    Path(f"{fuse}.{key.split('-')[1]}").unlink()
                except FileNotFoundError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Saboteur())
    return fuse


# A worker that dies in `cut` or `merge` takes with it what the first stage wrote.
@pytest.mark.parametrize(
    ("name", "task"),
    [
        *zip(["Q1", "Q2", "Q3", "Q7"], ["scan", "merge", "measure", "merge"], strict=True),
        *zip(["Q4", "Q5", "Q6", "Funnel"], ["merge", "cut", "merge", "merge"], strict=True),
        ("Lookup join", "scan"),
    ],
)
def test_a_worker_is_killed_in_mid_query(client, engine, tables, queries, fuse, name, task):
    client.wait_for_workers(WORKERS, timeout=120)
    armed = Path(f"{fuse}.{task}")
    armed.touch()
    result = headrace.dask.sql(client, queries[name], tables)
    assert not armed.exists()
    assert_same(result, engine.sql(queries[name]).to_arrow())
