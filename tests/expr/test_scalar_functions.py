"""Functions of text, numbers and time against DuckDB, and the volatile ones by their properties."""

import datetime as dt
import random
import uuid

import pyarrow as pa
import pytest

from harness import assert_agrees, open_duckdb, write_table

ROWS = 400
PARTS = ["year", "month", "day", "hour", "minute", "second", "week", "quarter", "decade"]
PARTS += ["dow", "isoyear", "epoch", "yearweek"]

TEXT = [
    "printf('%5s|%-5d|%05.1f|%x|%%|%e|%g|%+d|%,d|%#x|%o', a, n, x, n, x, x, n, n * 99999, n, n)",
    "printf('%.2s|%s|%s|%*d|%.*f|%hhd|%u|%.3d|%_d|%,.2f', a, n > 0, ts, 5, n, 2, x, n, n, n, n, x)",
    "printf('%2$s %1$s %3$c', a, b, 65), printf('plain')",
    "format('{} {} {} {} {} {{}}', n, x, a, n > 0, ts::date), format('{1}{0}', a, b)",
    "format('{:5}|{:^9}|{:*>6}|{:,}|{:x}|{:#b}|{:08.2f}|{:=+6}', n, a, b, n * 9999, n, n, x, n)",
    "format('{:.3}|{:t }|{:{}}|{:.{}f}|{:.2}|{:e}', x, n * 99999, n, 6, x, 3, a, x)",
    "bar(x, -500, 500, 13), bar(n, 0, 100), format_bytes(n * n * n * n * n)",
    "formatReadableDecimalSize(n * n * n), parse_formatted_bytes(abs(n) || '.5 MiB')",
    "md5(a), sha1(a), sha256(a), md5(encode(b)), md5_number_lower(a), md5_number_upper(a)",
    "hash(n), hash(n::int), hash(a), hash(a || b || a), hash(a, n), hash(ts), hash(n > 0)",
    "base64(encode(a)), decode(from_base64(to_base64(encode(a)))), bin(n), bin(a), hex(a)",
    "unhex(hex(abs(n))), unbin(bin(abs(n))), to_base(abs(n), 7), to_base(abs(n), 36, 5)",
    "overlay(a PLACING b FROM n % 5), overlay(a PLACING b FROM n % 7 FOR n % 3), bit_length(a)",
    "levenshtein(a, b), damerau_levenshtein(a, b), hamming(left(a || 'xyz', 3), 'abc')",
    "jaccard(a || 'a', b || 'é'), jaro_similarity(a, b), jaro_winkler_similarity(a, b, 0.51)",
    "strip_accents(a), nfc_normalize(replace(a, 'b', chr(769))), length_grapheme(a || chr(769))",
    "left_grapheme(a, n % 4), right_grapheme(a, n % 4), substring_grapheme(a, abs(n) % 4, 2)",
    "parse_path(path), parse_dirname(path), parse_dirpath(path), parse_filename(path, id > 99)",
    "parse_path(path, 'backslash'), parse_filename(path, 'forward_slash'), parse_filename(path)",
    "a GLOB '*a?b*', a GLOB '[a-b]*[!a]', a GLOB left(b, 2) || '*', a SIMILAR TO 'a.*', a ^@ 'a'",
    "regexp_matches(a, left(b, 2)), regexp_replace(a, left(b, 1) || 'a+', '-', 'g')",
    "regexp_extract(a, '(a)(c)?', ['p', 'q']), regexp_extract_all(a, '(a)(b)?', ['p', 'q'])",
    "str_split_regex(a, concat('a', left(b, 1))), regexp_extract_all(a, 'b' || left(b, 1))",
    "typeof(a), typeof([n]), typeof({'a b': x, c: ts}), typeof(1.5), typeof(map {1: ts})",
    "typeof(to_json(n)), typeof([to_json(n)]), typeof(to_json(a) ->> '$')",
    "CASE WHEN n > 5000 THEN error('no') ELSE n END, constant_or_null(1, a, n)",
]
NUMBERS = [
    "round_even(n / 2, 0), round_even(n, -1), round_even((n / 8)::decimal(9, 3), 2), even(x)",
    "factorial(abs(n::int) % 30), binom(abs(n::int) % 100, abs(n::int) % 37), ~n, @n",
    "fdiv(n, 7), fmod(n, -7)",
    "gamma(abs(x) / 50), lgamma(abs(x)), cot(x), asinh(x), nextafter(x, 0), add(n, 1)",
]
TIME = [
    "date(ts), age(ts, other), julian(ts), era(ts), days_in_month(ts), isfinite(ts), timezone(ts)",
    "date_part(part, ts), date_trunc(part, ts), date_diff(part, ts, other)",
    "date_sub(part, ts, other), date_part(['year', 'dow', 'epoch'], ts)",
    "date_diff('minute', ts::time, other::time), normalized_interval(ts - other), to_decades(n)",
    "time_bucket(to_hours(abs(n) + 1), ts), time_bucket(to_months(abs(n) % 9 + 1), ts, other)",
    "time_bucket(INTERVAL '2 hours', ts::time), time_bucket(INTERVAL '7 minutes', ts, other)",
    "make_date(n::int), make_date({year: 2020, month: 2, day: abs(n) % 28 + 1})",
    "make_timestamptz(n), make_timestamptz(2025, 3, 9, abs(n) % 24, 30, 0, 'America/New_York')",
    "strptime(strftime(ts, '%Y-%j'), ['%d/%m/%Y', '%Y-%j'])",
    *(
        f"time_bucket(INTERVAL '{width}', \"at\", '{zone}')"
        for width in ["1 day", "1 week", "3 months", "5 hours", "30 minutes"]
        for zone in ["America/New_York", "Asia/Kathmandu"]
    ),
]


@pytest.fixture(scope="module")
def engines(hr, tmp_path_factory):
    generator = random.Random(11)

    def column(make, kind=None):
        return pa.array([make() if generator.random() > 0.05 else None for _ in range(ROWS)], kind)

    def words(letters):
        return column(lambda: "".join(generator.choices(letters, k=generator.randrange(9))))

    def moments(zone):
        return column(
            lambda: generator.randrange(10**9, 18 * 10**8) * 10**6, pa.timestamp("us", zone)
        )

    table = pa.table(
        {
            "id": range(ROWS),
            "a": words("aabbcé"),
            "b": words("aabbcé"),
            "path": words("ab./\\"),
            "n": column(lambda: generator.randrange(-999, 999)),
            "x": column(lambda: generator.uniform(-999, 999)),
            "part": column(lambda: generator.choice(PARTS)).dictionary_encode(),
            "ts": moments(None),
            "other": moments(None),
            "at": moments("UTC"),
        }
    )
    path = write_table(tmp_path_factory.mktemp("scalars") / "t.arrow", table, batch_rows=150)
    return hr.on(t=path), open_duckdb(t=table)


@pytest.mark.parametrize("calls", [TEXT, NUMBERS, TIME], ids=["text", "numbers", "time"])
def test_values(engines, calls):
    assert_agrees(*engines, [f"SELECT id, {part} FROM t ORDER BY id" for part in calls])


@pytest.mark.parametrize("part", ["day", "week", "month", "year"])
def test_date_trunc_in_a_zone(engines, part):
    hr, duck = engines
    zone = "'Australia/Lord_Howe'"
    expected = f"timezone({zone}, date_trunc('{part}', timezone({zone}, \"at\")))"
    got = hr.rows(f"SELECT epoch(date_trunc('{part}', \"at\", {zone})) FROM t ORDER BY id")
    assert got == duck.sql(f"SELECT epoch({expected}) FROM t ORDER BY id").fetchall()


MOMENT = "TIMESTAMP '2025-03-02 07:04:09.012345'"


# DuckDB has none of these. The values follow PostgreSQL's manual, and TimescaleDB's for buckets.
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (f"to_char({MOMENT}, 'YYYY-MM-DD\"T\"HH24:MI:SS.MS')", "2025-03-02T07:04:09.012"),
        (f"to_char({MOMENT}, 'Day, FMDDth FMMonth YY')", "Sunday   , 2nd March 25"),
        (f"to_char({MOMENT}, 'DY mon FMHH12 am US FF2')", "SUN mar 7 am 012345 01"),
        (f"to_char({MOMENT}, 'Q D ID DDD W WW IYYY-IW CC J')", "1 1 7 061 1 09 2025-09 21 2460737"),
        (f"to_char({MOMENT}::timestamptz, 'SSSS OF TZH:TZM \"at\" %')", "25449 +00 +00:00 at %"),
        ("to_date('05 Dec 2000', 'DD Mon YYYY')", "2000-12-05"),
        ("to_date('20250302', 'YYYYMMDD')", "2025-03-02"),
        ("to_timestamp('3/2/25 7:04 PM', 'MM/DD/YY HH:MI AM')", "2025-03-02 19:04:00+00"),
        ("to_timestamp('2025 10:00 +05:30', 'YYYY HH24:MI TZH:TZM')", "2025-01-01 04:30:00+00"),
        (
            "date_trunc('hour', TIMESTAMPTZ '2025-11-02 05:30Z', 'America/New_York')",
            "2025-11-02 05:00:00+00",
        ),
        (
            "time_bucket('1 day', TIMESTAMPTZ '2025-11-02 07:30Z', 'Japan', INTERVAL '4 hours')",
            "2025-11-01 19:00:00+00",
        ),
        ("age(current_date - 1)", "1 day"),
        ("now() - ago(INTERVAL '2 hours')", "02:00:00"),
    ],
)
def test_beyond_duckdb(hr, call, expected):
    assert hr.rows(f"SELECT ({call})::varchar") == [(expected,)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("printf('%d %d', n)", "too few values"),
        ("printf('%d', a)", "a field for a number"),
        ("printf('%999999999d', n)", "over a million"),
        ("format('{', n)", "must start a field"),
        ("from_base64('YQ')", "not base64"),
        ("decode(unhex('ff'))", "not valid UTF-8"),
        ("factorial(40)", "overflow"),
        ("date_part(a, ts)", "no part"),
        ("regexp_matches(a, b || '(')", "invalid regular expression"),
        ("to_date(a, 'Q')", "cannot read the field Q"),
        ("time_bucket(to_days(n), ts)", "must be positive"),
        ("time_bucket('1 day', ts, 'Mars/Olympus')", "Mars/Olympus"),
        ("CASE WHEN n > 0 THEN error('too big') ELSE n END", "too big"),
    ],
)
def test_refusals(engines, call, message):
    assert message in engines[0].error(f"SELECT {call} FROM t")


# Each count has a standard deviation of at most 200, and is allowed ten times that.
PAIRS = "t, t AS u"


@pytest.mark.parametrize(
    ("query", "share"),
    [
        (f"SELECT count(*) FROM {PAIRS} WHERE random() < 0.3", 0.3),
        (f"SELECT count(*) FROM {PAIRS} WHERE random() BETWEEN 0.2 AND 0.5", 0.3),
        (f"SELECT count(*) FROM {PAIRS} WHERE random() > 0.2 AND random() < 0.5", 0.4),
        ("SELECT count(*) FROM t JOIN t AS u ON random() < 0.5", 0.5),
        (f"SELECT count(DISTINCT coalesce(t.part, '') || random()) FROM {PAIRS}", 1),
        (f"SELECT count(DISTINCT uuid()) FROM {PAIRS}", 1),
        (
            f"SELECT count(*) FILTER (r < 0.5) FROM (SELECT random() r FROM {PAIRS}) WHERE r < 0.5",
            0.5,
        ),
        (f"SELECT count(*) FROM {PAIRS} GROUP BY floor(random() * 4) LIMIT 1", 0.25),
    ],
)
def test_random_is_drawn_once_for_each_row(engines, query, share):
    [(count,)] = engines[0].rows(query)
    assert count == pytest.approx(share * ROWS**2, abs=2000)


def test_uses_of_a_volatile_value_agree(engines):
    hr, _ = engines
    cte = "WITH c AS (SELECT id, random() AS r FROM t)"
    assert hr.rows(f"{cte} SELECT count(*) FROM c JOIN c AS d USING (id, r)") == [(ROWS,)]
    assert hr.rows("SELECT sum(random()) = sum(random()) FROM t") == [(False,)]
    [(items,)] = hr.rows("SELECT list_transform(range(5000), lambda i: random())")
    assert len(set(items)) == 5000
    ordered = [r for (r,) in hr.rows("SELECT random() AS r FROM t ORDER BY r LIMIT 50")]
    assert ordered == sorted(ordered)
    assert ordered[-1] < 0.4


def test_uuids(hr):
    calls = "uuid()::text, u::text, uuid_extract_version(u), epoch(uuid_extract_timestamp(u))"
    [(four, seven, version, seconds)] = hr.rows(f"SELECT {calls} FROM (SELECT uuidv7() AS u)")
    assert (uuid.UUID(four).version, uuid.UUID(seven).version, version) == (4, 7, 7)
    assert seconds == pytest.approx(dt.datetime.now(dt.UTC).timestamp(), abs=600)
