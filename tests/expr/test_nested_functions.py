"""The functions and casts of lists, maps and structs, against DuckDB."""

import pytest

from harness import assert_agrees, open_duckdb
from nested_data import assert_errors, assert_values_agree, split

FAMILIES = {
    "making": """
        list_value(l, l2, NULL) ; list_value(p, deep.p) ; list_value(s, 'x') ; list_pack(n, 1.5)
        array_value(n, k) ; array_value(s) || words ; list_value() ; list_value(m, m2)
        list_concat(l, l2) ; list_concat(l, NULL, l2, l) ; list_cat(points, points) ; l || l2
        ll || ll ; words || words ; concat(l, l2) ; l + l2 ; list_concat(NULL, NULL)
        list_append(l, n) ; list_prepend(s, words) ; array_push_front(points, p)
        list_append(ll, l) ; array_push_back(NULL, k) ; list_append(l, NULL)
        repeat(l, k) ; repeat(points, 2) ; flatten(ll) ; flatten(list_value(words, deep.tags))
        flatten(list_value(NULL)) ; list_resize(l, abs(n)) ; list_resize(words, abs(k), s)
        list_resize(points, 2, p) ; list_resize(ll, 3)
        list_zip(l, words) ; list_zip(l, points, ll, n > 0) ; list_zip(l) ; list_zip(NULL, l)
    """,
    "parts": """
        l[n] ; words[k] ; points[n] ; ll[k] ; list_extract(ll[1], -1) ; array_extract(s, n)
        list_slice(l, n, k) ; list_slice(points, k, n) ; array_slice(s, n, k)
        list_slice(l, n, k, 2) ; list_slice(l, n, k, -1) ; list_slice(ll, -1, 1, nullif(k, 0))
        list_slice(l, -100, 100, nullif(n, 0)) ; list_reverse(points) ; list_slice(l, 1.6, 4)
        array_pop_back(l) ; array_pop_front(ll) ; len(l) ; array_length(ll, 1) ; cardinality(m)
        list_select(words, list_value(coalesce(n, 1), 2, 2)) ; list_select(points, range(k))
        list_where(ll, list_value(id % 2 = 0, true, id % 3 = 0))
    """,
    "searching": """
        list_contains(list_append(l, 1), n) ; list_contains(list_append(points, NULL), p)
        list_has(words, coalesce(s, 'a')) ; contains(ll, list_concat(l2))
        list_contains(words, 'a') ; list_contains(words, '') ; list_has(deep.tags, 'a')
        list_contains(list_value(s, repeat('ab', n), repeat('ab', k) || 'c'), 'ababc')
        list_contains(list_value(repeat('abcd', n), NULL, s), 'abcdabcdabcd')
        list_position(l, k) ; list_indexof(points, p) ; list_position(reals, 'nan'::float8)
        list_has_any(l, l2) ; list_has_all(l, l2) ; array_has_any(words, deep.tags)
        list_has_any(list_value(1, 4), l) ; list_has_all(list_value(1, 2, 3), l)
        list_sort(list_distinct(l)) ; list_sort(list_distinct(points)) ; list_unique(words)
        list_sort(list_intersect(l, l2)) ; list_sort(list_intersect(words, deep.tags))
    """,
    "sorting": """
        list_sort(l) ; list_sort(words, 'DESC') ; list_sort(ll, 'asc', 'NULLS FIRST')
        list_sort(points, 'desc', 'nulls first') ; list_reverse_sort(reals) ; list_sort(spans)
        list_reverse_sort(l, 'nulls first') ; list_grade_up(l) ; grade_up(words, 'desc')
        list_sort(list_concat(range(id), l, range(300, 0, -7)))
    """,
    "ranges": """
        range(n) ; range(k, n) ; range(k, n, n - k - 2) ; generate_series(n)
        generate_series(n, k, k) ; range(9223372036854775805, 9223372036854775807, abs(n))
        range(DATE '2024-01-31', DATE '2024-01-31' + k * 30, INTERVAL '1 month' * n)
        generate_series(TIMESTAMP '2024-01-01', TIMESTAMP '2024-01-02', INTERVAL '3 hours' * n)
        generate_series(TIMESTAMPTZ '2024-03-03', TIMESTAMPTZ '2024-03-01', INTERVAL '-1 day' * k)
    """,
    "folding": """
        array_to_string(words, '-') ; array_to_string(l, '') ; array_to_string_comma_default(l)
        list_distance(range(k), range(1, k + 1))
        list_dot_product(range(n), range(n)) ; list_negative_inner_product(range(n), range(n))
        list_cosine_similarity(range(k), range(1, k + 1))
        list_inner_product(range(n)::float4[], range(n)::float4[])
    """,
    "maps": """
        map(list_value('a', 'b'), list_value(l, l2)) ; map(range(len(words)), words)
        map_from_entries(map_entries(m)) ; map_from_entries(list_zip(range(len(l)), l))
        map_entries(m) ; map_keys(m) ; map_values(m2) ; m[s] ; map_extract_value(m, 'a')
        map_extract(m, coalesce(s, 'a')) ; element_at(m2, 'b') ; map_contains(m, coalesce(s, ''))
        map_contains_value(m, id % 3) ; map_contains_entry(m, s, k) ; map_concat(m, NULL, m)
        map_concat(m2, map(list_value('b', 'z'), list_value(n, id)))
        cardinality(map()) ; map_keys(NULL)
    """,
    "structs": """
        struct_extract(p, 'NAME') ; struct_extract_at(deep, 2) ; struct_keys(deep)
        struct_values(p) ; struct_extract(struct_values(p), 2) ; struct_concat(p, deep)
    """,
    "casts": """
        l::text ; words::text ; points::text ; m::text ; deep::text ; struct_values(deep)::text
        l::text::int8[] ; words::text::text[] ; ll::text::int4[][] ; reals::text::float8[]
        spans::text::interval[] ; ll::float8[][] ; TRY_CAST(words AS int4[]) ; TRY_CAST(s AS text[])
        l = '[1, 2]' ; p < '{x: 1, name: a}' ; m = '{a=1}' ; words = list_value(s)
    """,
}

CONSTANTS = r"""
    '[1, 2 , null,NULL]'::int4[] ; '[,]'::text[] ; '[a,]'::text[] ; ' [ ] '::text[]
    '[a b, ''c,d'', "e\"f", [x, y], a\,b, '''', "null", (a,b), a''b,c''d, \"]'::text[]
    '["a\nb", ''a\\b'', ["a\"b"], {"a":"]"}]'::text[] ; '[[1],[],null]'::int4[][]
    TRY_CAST('[1,x]' AS int4[]) ; TRY_CAST('[1' AS int4[]) ; TRY_CAST('["a]' AS text[])
    list_value(1) = list_value('1') ; list_value(DATE '2020-01-01') = list_value('2020-01-01')
    list_cosine_similarity(list_value(0), list_value(0)) ; list_sort(list_value(1), NULL)
"""

ERRORS = [
    ("list_slice(l, 1, 2, 0)", "the step of a slice cannot be 0"),
    ("list_slice(s, 1, 2, 1)", "only the slice of a list can have a step"),
    ("list_resize(l, -1)", "cannot be negative"),
    ("list_select(l, l2)", "cannot hold a null"),
    ("list_sort(l, 'up')", "expects 'asc' or 'desc'"),
    ("list_sort(l, s)", "must be a constant"),
    ("l || 1", "does not apply to"),
    ("list_concat(l, words)", "cannot mix int32 with string"),
    ("flatten(l)", "flatten does not take"),
    ("array_length(ll, 2)", "no one length in that dimension"),
    ("list_distance(range(2), range(3))", "differ in length"),
    ("list_distance(l, l)", "cannot hold a null"),
    ("range(DATE '2024-01-01', DATE '2025-01-01', INTERVAL '1 month -1 day')", "one sign"),
    ("range(9223372036854775807)", "must be held together"),
    ("repeat(l, 4000000000)", "must be held together"),
    ("map(list_value(1, 1), list_value(1, 2))", "same key twice"),
    ("map(list_value(s), list_value(1))", "cannot be null"),
    ("map(range(2), range(3))", "as many keys as values"),
    ("struct_concat(p, p)", 'two fields named "x"'),
    ("struct_extract_at(p, 3)", "from 1 to 2"),
    ("'[1, 2'::int4[]", "expected a list"),
    ("'[1, x]'::int4[]", "not a number"),
    ("p = '{y: 1}'", "expected fields that the type has"),
    ("m = '{a=1, a=2}'", "same key twice"),
    ("list_value(" * 70 + "1" + ")" * 70, "at most 64 deep"),
]


@pytest.mark.parametrize("family", FAMILIES)
def test_functions_agree_with_duckdb(family, tmp_path):
    assert_values_agree(split(FAMILIES[family]), tmp_path)


def test_constants_agree_with_duckdb(hr):
    assert_agrees(hr, open_duckdb(), [f"SELECT {value}" for value in split(CONSTANTS)])


def test_misuse_is_named(tmp_path):
    assert_errors(ERRORS, tmp_path)


def test_a_list_beyond_the_budget_is_refused(hr):
    assert "memory" in hr.error("SELECT len(range(1000000000))", memory="64M")
