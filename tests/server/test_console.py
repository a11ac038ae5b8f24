import csv
import re

import pytest

from browsing import browse
from harness import write_table
from serving import SILENT, eventually, serve, write_endless

MARKUP = "<img src=x onerror=\"document.title='run'\">"
TEXTS = [MARKUP, 'a,"b"\nc', "", None, "=1+1", "é😀"]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    with browse(downloads) as console:
        yield console


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    columns = {"2": [2**63 - 1, -2, 3, 4, 5, 6], MARKUP: TEXTS}
    tables = {
        "t": write_table(tmp_path_factory.mktemp("t") / "t.arrow", columns),
        "endless": write_endless(tmp_path_factory.mktemp("endless")),
    }
    with serve(tables=tables) as running:
        yield running


@pytest.fixture
def console(browser, server):
    browser.open(server)
    eventually(lambda: browser.texts("summary"))
    yield browser
    assert browser.complaints() == []
    assert browser.driver.title == "headrace"


def test_the_page_has_a_strict_policy_and_only_its_own_files(server):
    page = server.get("/")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    paths = re.findall(r'(?:src|href)="([^"]*)"', page.body.decode())
    assert {server.get(f"/{path}").status for path in paths} == {200}
    assert server.get("/console/missing.js").refusal() == (404, "not_found")
    assert server.request("POST", "/").refusal() == (405, "method_not_allowed")


def test_names_and_values_are_text_and_exact(console):
    assert {"2", MARKUP} <= set(console.texts("#tables button span"))
    console.run(f"SELECT #2, #1 FROM t -- {MARKUP}")
    assert console.texts("#result th") == [MARKUP, "2"]
    assert console.texts("#result td:first-child") == ["NULL" if t is None else t for t in TEXTS]
    assert console.texts("#result .null") == ["NULL"]
    assert console.texts("#result td.number")[:2] == [str(2**63 - 1), "-2"]
    assert console.texts("#status")[0].startswith("6 rows in ")


@pytest.mark.parametrize("button", ["#run", "#profile"])
def test_an_error_is_marked_in_place(console, button):
    console.run("SET TimeZone = 'UTC';\nSELECT 'é😀;',\n  nope FROM t; -- ;", button)
    assert "nope" in console.texts("#error")[0]
    assert "".join(console.texts(".fault")) == "nope"


def test_a_failure_after_the_first_rows_shows_no_rows(console):
    console.run("SELECT CAST(if(range < 900000, '1', 'x') AS int) FROM range(1000000)", "#download")
    assert "'x'" in console.texts("#error")[0].replace('"', "'")
    assert console.texts("#result *") == []


def test_a_long_result_is_cut_and_its_query_stopped(console, server):
    console.run("SELECT n, n, n, n, n, n, n, n, n, n FROM endless")
    assert console.texts("#status") == ["The first 3000 rows; the download has all"]
    server.await_states()


@pytest.mark.parametrize(
    ("view", "places"), [("line", [0, 86_400_000]), ("bar", ["1970-01-01", "1970-01-02"])]
)
def test_a_chart_has_a_series_for_each_label(console, view, places):
    console.find(f"[value={view}]").click()
    console.run(
        "SELECT DATE '1970-01-01' + (range // 2)::int, 'k' || range % 2, range * 10 FROM range(4)"
    )
    series = console.driver.execute_script(
        "return Chart.getChart(arguments[0]).data.datasets"
        ".map(({label, data}) => [label, data.map((p) => p.x), data.map((p) => p.y)])",
        console.find("#result canvas"),
    )
    assert series == [["k0", places, [0, 20]], ["k1", places, [10, 30]]]
    console.find("[value=grid]").click()


def test_a_download_has_every_row_and_no_formula(console, downloads):
    console.run("SELECT t.* FROM t, range(6000) ORDER BY range, #1 = 1", "#download")
    eventually((downloads / "result.csv").exists)
    with (downloads / "result.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["2", MARKUP]
    assert len(rows) == 36_000
    assert {text for _, text in rows} == {MARKUP, 'a,"b"\nc', "", "'=1+1", "é😀"}
    assert {number for number, _ in rows} >= {str(2**63 - 1), "-2"}


def test_a_profile_shows_each_operator_with_its_rows_and_time(console):
    console.run("SELECT count(DISTINCT #2) FROM t", "#profile")
    scan = console.texts(".plan tr:nth-last-child(2) td")
    assert scan[0].strip().startswith("Scan t")
    assert scan[2] == "6"
    assert scan[3].endswith(" ms")


def test_queries_can_be_watched_and_cancelled(console, server):
    with server.sending(SILENT) as connection:
        eventually(lambda: console.texts("#queries code") == [SILENT])
        eventually(lambda: console.find("#queries progress").get_property("value") > 0)
        console.find("#queries button").click()
        assert connection.getresponse().status == 409
    assert re.fullmatch(r"[\d.]+ .?B of [\d.]+ .B", console.texts("#memory")[0])
    console.start(SILENT)
    server.await_states("running")
    console.find("#stop").click()
    server.await_states()
    assert console.texts("#status") == ["Stopped"]


def test_views_are_listed_with_their_columns(browser, tmp_path):
    (tmp_path / "init.sql").write_text("""CREATE VIEW "a ""b"" <i>" AS SELECT 1 AS one""")
    with serve("--init", tmp_path / "init.sql") as server:
        browser.open(server)
        eventually(lambda: browser.texts("#tables summary") == ['a "b" <i>view'])
        browser.find("#tables summary").click()
        eventually(lambda: browser.texts("#tables button span") == ["one"])
        browser.driver.get("about:blank")


def test_a_token_is_asked_for_until_it_is_right(browser):
    with serve(env={"HEADRACE_TOKEN": "sesame"}) as server:
        browser.open(server)
        for token, reason in [("wröng", ""), ("sesame", "the token is wrong")]:
            eventually(
                lambda reason=reason: (
                    browser.find("#token").is_displayed() and browser.texts("#refusal") == [reason]
                )
            )
            browser.find("#token").send_keys(token + "\n")
        browser.run("SELECT 42")
        assert browser.texts("#result td") == ["42"]
        browser.driver.get("about:blank")
