"""s3:// tables: which objects they name, what is fetched, and what a faulty service leads to."""

import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from harness import TIMEOUT_S, assert_agrees, open_duckdb, run, write_table
from object_store import Fault, bucket, free_port, minio, proxy  # noqa: F401
from remote_support import (  # noqa: F401
    ALL_TOTALS,
    COLUMN_BYTES,
    DAYS,
    FILE_BYTES,
    ROWS,
    TOTALS,
    arrow_bytes,
    columns_of,
    day_key,
    days,
    days_bucket,
    is_data,
    numbers,
    site,
    totals,
)

# ruff: noqa: F811

LARGE_ROWS = 1_200_000  # Three ranges for a column.


def is_listing(request):
    return not request.key


@pytest.mark.threaded
def test_a_second_query_downloads_nothing(days, io):
    t = days.on().using(io=io)
    first, second = t.stats(f"{TOTALS}; {TOTALS}")
    assert days.fetched() == columns_of(*range(DAYS))
    assert first["downloaded_bytes"] == sum(len(read.range) for read in days.proxy.reads())
    assert DAYS * FILE_BYTES < first["downloaded_bytes"] < DAYS * FILE_BYTES * 1.01
    assert second["downloaded_bytes"] == 0
    days.proxy.reset()
    assert t.rows(TOTALS) == ALL_TOTALS
    assert days.proxy.reads() == []


def test_only_the_files_that_filters_leave_are_fetched(days):
    assert days.on().rows(f"{TOTALS} WHERE day IN (2, 3)") == totals(2 * ROWS, 2 * ROWS)
    assert {read.key for read in days.proxy.reads()} == {day_key(2), day_key(3)}
    days.proxy.reset()
    assert days.on().rows("SELECT sum(n) FROM t WHERE day = 99") == [(None,)]
    assert days.fetched() == []


def test_what_needs_no_data_fetches_none(days):
    for _ in range(2):
        days.proxy.reset()
        assert days.on().rows("SELECT count(*), max(day) FROM t") == [(DAYS * ROWS, DAYS - 1)]
        assert days.fetched() == []
    assert days.proxy.reads() == []
    assert days.on().rows("SELECT n FROM t LIMIT 2") == [(0,), (1,)]
    assert set(days.fetched()) <= {day_key(0), day_key(1)}
    environment = days.proxy.environment
    assert b"rows     900000" in run("inspect", days.bucket.url("t"), env=environment).stdout


def test_files_that_their_statistics_rule_out_are_not_fetched(site, tmp_path):
    for part in range(3):
        source = write_table(tmp_path / "in.arrow", numbers(part * ROWS))
        assert run("ingest", source, "-o", tmp_path / f"out{part}").returncode == 0
        [written] = (tmp_path / f"out{part}").glob("*.arrow")
        site.bucket.put(f"t/{part}.arrow", written.read_bytes())
    t = site.on().using(disk_limit=2 * FILE_BYTES)
    assert t.rows(f"{TOTALS} WHERE n BETWEEN {ROWS + 5} AND {ROWS + 9}") == totals(ROWS + 5, 5)
    assert set(site.fetched()) == {"t/1.arrow"}


@pytest.mark.threaded
@pytest.mark.parametrize("limit", ["1G", "300K"])
def test_every_layout_agrees_with_duckdb(site, limit):
    def part(number):
        n = np.arange(number * 20_000, (number + 1) * 20_000)
        text = pa.array([f"word {value % 97}" for value in n])
        return pa.table({"n": n, "s": text, "d": text.dictionary_encode()})

    layouts = [{}, {"batch_rows": 100}, {"stream": True, "batch_rows": 3000}]
    layouts += [{"compression": "zstd"}, {"compression": "lz4", "batch_rows": 5000}]
    for number, layout in enumerate(layouts):
        site.bucket.put(f"t/{number}.arrow", arrow_bytes(part(number), **layout))
    streams = [arrow_bytes(part(number), stream=True) for number in (5, 6)]
    site.bucket.put("t/5.arrows", b"".join(streams))
    site.bucket.put("t/7.arrow", arrow_bytes(part(7).slice(0, 0)))
    duck = open_duckdb(t=pa.concat_tables(map(part, range(7))))
    t = site.on().using(disk_limit=limit, morsel_rows=1000, threads=3)
    statements = [
        "SELECT d, count(*), sum(n), min(s) FROM t GROUP BY d",
        "SELECT count(*), sum(b.n) FROM t a JOIN t b ON a.n = b.n + 30000 WHERE a.s = 'word 3'",
    ]
    assert_agrees(t, duck, statements)
    assert_agrees(t, duck, "SELECT n, s FROM t WHERE n % 999 = 0", ordered=True)


def test_text_that_compresses_well_fits_a_small_budget_before_it_has_come(site):
    site.bucket.put("t/a.arrow", arrow_bytes({"s": ["x" * 4000] * 12_000}, compression="lz4"))
    t = site.on().using(memory="24M", disk_limit="1K")
    assert t.rows("SELECT sum(length(s)) FROM t") == [(48_000_000,)]


def test_a_listing_of_over_a_thousand_keys(site):
    small = {number: arrow_bytes({"n": [number]}) for number in range(1050)}
    # Most are passed over, since an object costs the test far more than a key does.
    keys = {n: f"t/day={n % 3}/{n:04}" + (".arrow" if n % 10 == 9 else ".crc") for n in small}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(site.bucket.put, keys.values(), small.values()))
    site.proxy.inject(Fault(cut_after=5000), when=lambda request: "continuation" in request.query)
    assert site.on().rows("SELECT count(*), sum(n) FROM t") == [(105, sum(range(9, 1050, 10)))]
    assert sum(map(is_listing, site.proxy.requests)) == 3
    assert len(site.proxy.reads()) == 105


def test_odd_characters_in_keys(site):
    names = ["a b", "a+b", "100%", "%41", "é漢", "a&b<c>\"'", "q?x=1#y", "*(b)~[c]", "tab\tbell\a"]
    for number, name in enumerate(names):
        site.bucket.put(f"odd {name}/k=x+y %C3%A9/{name}.arrow", arrow_bytes({"n": [number]}))
    urls = [site.bucket.url(f"odd {name}").replace("'", "''") for name in names]
    results = site.on().many([f"SELECT n, k FROM '{url}'" for url in urls])
    assert [result.to_pylist() for result in results] == [
        [{"n": number, "k": "x+y é"}] for number in range(len(names))
    ]


def test_paths_mean_what_they_do_on_a_disk(site, tmp_path):
    keys = ["t/a.arrow", "t/b.feather", "t/sub/c.arrow", "t/sub/deep/d.arrow", "t2/e.arrow"]
    keys += ["t/_work/f.arrow", "t/.g.arrow", "t/notes.txt", "p/day=1/h.arrow", "p/day=2/i.arrow"]
    for number, key in enumerate(keys):
        site.bucket.put(key, write_table(tmp_path / "d" / key, {"n": [number]}).read_bytes())
    site.bucket.put("t/empty/", b"")
    paths = ["t", "t/", "t/a.arrow", "t/*.arrow", "t/**/*.arrow", "t/s*", "t*", "t/_*", "t/[ab].*"]
    paths += ["t/*.txt", "p", "p/day=2", "p/day=*/h.arrow", "**/deep/*", "p/day=1/h.arrow"]
    local, remote = (
        site.on().many([f"SELECT * FROM '{root}{path}'" for path in paths])
        for root in (f"{tmp_path}/d/", site.bucket.url())
    )
    assert remote == local
    assert all(isinstance(result, pa.Table) for result in remote)


def test_what_is_not_there_is_named(site):
    site.bucket.put("notes/a.txt", b"text")
    site.bucket.put("empty/a.arrow", b"")
    site.bucket.put("text/a.arrow", b"a,b\n1,2\n" * 50)
    expected = {
        site.bucket.url("nothing"): "no files were found at s3://",
        site.bucket.url("notes"): "only 1 hidden or side files",
        site.bucket.url("empty"): site.bucket.url("empty/a.arrow"),
        site.bucket.url("text"): site.bucket.url("text/a.arrow"),
        "s3://no-such-bucket/t": "cannot list s3://no-such-bucket/t/: there is no such bucket",
        "s3://": "s3://BUCKET/PREFIX",
    }
    for url, words in expected.items():
        assert words in site.on().on(t=url).error("SELECT * FROM t")


def test_an_object_that_changed_between_queries_is_fetched_again(site):
    for first in (0, 5):  # The size stays the same.
        site.bucket.put("t/a.arrow", arrow_bytes(numbers(first)))
        assert site.on().rows(TOTALS) == totals(first, ROWS)


@pytest.mark.parametrize("change", ["replaced", "deleted"])
def test_an_object_that_changes_in_mid_fetch_is_never_read(site, change):
    site.bucket.put("t/a.arrow", arrow_bytes(numbers(0)))
    newer = arrow_bytes(numbers(1))
    act = {
        "replaced": lambda: site.bucket.put("t/a.arrow", newer),
        "deleted": lambda: site.bucket.delete("t/a.arrow"),
    }
    site.proxy.inject(Fault(cut_after=COLUMN_BYTES // 2), when=is_data)
    site.proxy.inject(Fault(before=act[change]), when=is_data)
    message = site.on().error("SELECT sum(n) FROM t")
    assert site.bucket.url("t/a.arrow") in message
    assert ("changed while" if change == "replaced" else "does not exist") in message
    assert site.entries(".arrow") == site.entries(".part") == []
    site.bucket.put("t/a.arrow", newer)
    assert site.on().rows(TOTALS) == totals(1, ROWS)


@pytest.mark.parametrize(
    ("header", "value", "words"),
    [("etag", '"other"', "changed while"), ("content-range", "bytes 1-2/3", "not the range")],
)
def test_a_reply_with_other_bytes_is_refused(days, header, value, words):
    days.proxy.inject(Fault(rewrite=lambda headers: headers.update({header: value})), when=is_data)
    assert words in days.on(day_key(0)).error("SELECT sum(n) FROM t")
    assert days.entries(".arrow") == []


@pytest.mark.threaded
def test_a_large_column_comes_in_parallel_ranges_that_resume(site):
    data = arrow_bytes(numbers(0, LARGE_ROWS))
    site.bucket.put("t/a.arrow", data)
    with (
        site.holding(lambda request: is_data(request) and request.range.start == 0),
        site.holding(lambda request: is_data(request) and len(data) - 1 in request.range) as last,
        site.starting(TOTALS),
    ):
        assert last.wait(TIMEOUT_S)  # While the first is still held.
    for path in site.entries(".arrow"):
        path.unlink()
    site.proxy.reset()
    site.proxy.inject(Fault(cut_after=1_000_000), when=is_data, times=4)
    [stats] = site.on().stats(TOTALS)
    ranges = [path.read_bytes() for path in site.entries(".arrow")]
    assert len(ranges) == 6
    assert all(each in data for each in ranges)
    assert stats["downloaded_bytes"] == sum(map(len, ranges)) < len(data) + 2 * 4096


FAULTS = {
    "503": Fault(status=503, body=b"<Error><Code>SlowDown</Code></Error>"),
    "500": Fault(status=500),
    "dropped": Fault(drop=True),
    "cut": Fault(cut_after=100),
}


@pytest.mark.parametrize("name", FAULTS)
def test_passing_faults_are_retried(days, name):
    for when in (is_listing, is_data, lambda request: request.range and not is_data(request)):
        days.proxy.inject(FAULTS[name], when=when, times=2)
    assert days.on("t/day=1").rows(TOTALS) == totals(ROWS, ROWS)


def test_a_stalled_connection_is_replaced(days):
    days.proxy.inject(Fault(cut_after=1000, stall=True), when=is_data)
    assert days.on("t/day=1").rows(TOTALS) == totals(ROWS, ROWS)


@pytest.mark.parametrize(("name", "words"), [("503", "HTTP 503 SlowDown"), ("cut", "dropped")])
def test_lasting_faults_end_in_an_error(days, name, words):
    days.proxy.inject(FAULTS[name], when=is_data, times=None)
    message = days.on("t/day=1", AWS_MAX_ATTEMPTS="3").error("SELECT sum(n) FROM t")
    assert f"cannot read {days.bucket.url(day_key(1))}: after 3 attempts" in message
    assert words in message
    assert len(days.fetched()) == 3
    assert days.entries(".arrow") == days.entries(".part") == []


def test_a_service_that_is_down_or_is_not_s3(days):
    closed = f"http://127.0.0.1:{free_port()}"
    assert "cannot be reached" in days.on(AWS_ENDPOINT_URL=closed, AWS_MAX_ATTEMPTS="2").error(
        TOTALS
    )
    cut_short = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    replies = [
        (200, b"<html>Welcome</html>", "check that the endpoint is an S3 service"),
        (200, b"<ListBucketResult><Contents>", "is not the XML"),
        (200, cut_short, "is cut short"),
        (301, b"<Error><Code>PermanentRedirect</Code></Error>", "set AWS_REGION"),
    ]
    for status, body, words in replies:
        days.proxy.inject(Fault(status=status, body=body))
        assert words in days.on().error(TOTALS)


def test_a_full_disk_is_a_clear_error(days):
    small = days.on().started_with(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    )
    message = small.error(TOTALS)
    assert "cannot write 120" in message
    assert f" bytes to the disk cache {days.cache}" in message
    assert days.entries(".arrow") == days.entries(".part") == []
    assert days.on().rows(TOTALS) == ALL_TOTALS


@pytest.mark.parametrize("when", [is_listing, is_data, lambda request: request.key])
def test_a_query_that_waits_for_the_network_can_be_stopped(days, when):
    with days.holding(when) as arrived:
        with days.starting(TOTALS) as process:
            assert arrived.wait(TIMEOUT_S)
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT_S) != 0
        assert "timeout" in days.on().error(TOTALS, timeout=0.1)
    assert days.entries(".arrow") == days.entries(".part") == []
