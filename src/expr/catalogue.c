// catalogue.c: finds a scalar function by its name or an alias.
#include "expr/function.h"

static const hr_function *const FAMILIES[] = {
    hr_comparison_functions, hr_logic_functions,       hr_arithmetic_functions,
    hr_math_functions,       hr_like_functions,        hr_string_functions,
    hr_date_functions,       hr_date_part_functions,   hr_format_functions,
    hr_struct_functions,     hr_map_functions,         hr_regexp_functions,
    hr_list_fold_functions,  hr_list_lambda_functions, hr_list_make_functions,
    hr_list_part_functions,  hr_list_range_functions,  hr_list_search_functions,
    hr_list_sort_functions,  hr_encoding_functions,    hr_strptime_functions,
    hr_timezone_functions,   hr_bucket_functions,      hr_derived_functions,
    hr_digest_functions,     hr_display_functions,     hr_distance_functions,
    hr_path_functions,       hr_printf_functions,      hr_random_functions,
    hr_to_char_functions,    hr_unicode_functions,     hr_json_extract_functions,
    hr_json_functions,
};

static const struct {
    const char *alias;
    const char *name;
} ALIASES[] = {
    {"!=", "<>"},
    {"^", "pow"},
    {"add", "+"},
    {"apply", "list_transform"},
    {"array_append", "list_append"},
    {"array_apply", "list_transform"},
    {"array_cat", "list_concat"},
    {"array_concat", "list_concat"},
    {"array_contains", "list_contains"},
    {"array_cosine_distance", "list_cosine_distance"},
    {"array_cosine_similarity", "list_cosine_similarity"},
    {"array_distance", "list_distance"},
    {"array_distinct", "list_distinct"},
    {"array_dot_product", "list_inner_product"},
    {"array_extract", "subscript"},
    {"array_filter", "list_filter"},
    {"array_grade_up", "list_grade_up"},
    {"array_has", "list_contains"},
    {"array_has_all", "list_has_all"},
    {"array_has_any", "list_has_any"},
    {"array_indexof", "list_position"},
    {"array_inner_product", "list_inner_product"},
    {"array_intersect", "list_intersect"},
    {"array_negative_dot_product", "list_negative_inner_product"},
    {"array_negative_inner_product", "list_negative_inner_product"},
    {"array_position", "list_position"},
    {"array_prepend", "list_prepend"},
    {"array_push_back", "list_append"},
    {"array_reduce", "list_reduce"},
    {"array_resize", "list_resize"},
    {"array_reverse", "list_reverse"},
    {"array_reverse_sort", "list_reverse_sort"},
    {"array_select", "list_select"},
    {"array_slice", "list_slice"},
    {"array_sort", "list_sort"},
    {"array_to_string_comma_default", "array_to_string"},
    {"array_transform", "list_transform"},
    {"array_unique", "list_unique"},
    {"array_where", "list_where"},
    {"array_zip", "list_zip"},
    {"base64", "to_base64"},
    {"btrim", "trim"},
    {"ceiling", "ceil"},
    {"char_length", "length"},
    {"character_length", "length"},
    {"date_bin", "time_bucket"},
    {"datediff", "date_diff"},
    {"datepart", "date_part"},
    {"datesub", "date_sub"},
    {"datetrunc", "date_trunc"},
    {"dayofmonth", "day"},
    {"divide", "//"},
    {"editdist3", "levenshtein"},
    {"element_at", "map_extract"},
    {"extract", "date_part"},
    {"filter", "list_filter"},
    {"formatreadablesize", "format_bytes"},
    {"from_binary", "unbin"},
    {"from_hex", "unhex"},
    {"gen_random_uuid", "uuid"},
    {"grade_up", "list_grade_up"},
    {"greatest_common_divisor", "gcd"},
    {"ifnull", "coalesce"},
    {"ilike_escape", "ilike"},
    {"instr", "strpos"},
    {"json_build_object", "json_object"},
    {"lcase", "lower"},
    {"least_common_multiple", "lcm"},
    {"len", "length"},
    {"like_escape", "like"},
    {"list_apply", "list_transform"},
    {"list_cat", "list_concat"},
    {"list_dot_product", "list_inner_product"},
    {"list_element", "subscript"},
    {"list_extract", "subscript"},
    {"list_has", "list_contains"},
    {"list_indexof", "list_position"},
    {"list_negative_dot_product", "list_negative_inner_product"},
    {"list_pack", "list_value"},
    {"mismatches", "hamming"},
    {"mod", "%"},
    {"multiply", "*"},
    {"ord", "unicode"},
    {"position", "strpos"},
    {"power", "pow"},
    {"prefix", "starts_with"},
    {"reduce", "list_reduce"},
    {"regexp_split_to_array", "string_split_regex"},
    {"roundbankers", "round_even"},
    {"split", "string_split"},
    {"str_split", "string_split"},
    {"str_split_regex", "string_split_regex"},
    {"string_to_array", "string_split"},
    {"strlen", "octet_length"},
    {"struct_has", "struct_contains"},
    {"struct_indexof", "struct_position"},
    {"substr", "substring"},
    {"subtract", "-"},
    {"suffix", "ends_with"},
    {"to_binary", "bin"},
    {"to_hex", "hex"},
    {"ucase", "upper"},
    {"uuidv4", "uuid"},
    {"weekday", "dayofweek"},
    {"weekofyear", "week"},
    {"~", "regexp_matches"},
};

const hr_function *hr_function_find(const char *name) {
    for (size_t i = 0; i < HR_COUNT_OF(ALIASES); i++) {
        if (ALIASES[i].alias[0] == name[0] && strcmp(ALIASES[i].alias, name) == 0) {
            name = ALIASES[i].name;
        }
    }
    for (size_t i = 0; i < HR_COUNT_OF(FAMILIES); i++) {
        for (const hr_function *function = FAMILIES[i]; function->name != NULL; function++) {
            if (function->name[0] == name[0] && strcmp(function->name, name) == 0) {
                return function;
            }
        }
    }
    return NULL;
}

bool hr_function_exists(const char *name) {
    return hr_function_find(name) != NULL;
}

const char *hr_function_name_at(size_t index) {
    for (size_t i = 0; i < HR_COUNT_OF(FAMILIES); i++) {
        for (const hr_function *function = FAMILIES[i]; function->name != NULL; function++) {
            if (function->spelling == NULL && index-- == 0) {
                return function->name;
            }
        }
    }
    for (size_t i = 0; i < HR_COUNT_OF(ALIASES); i++) {
        if (ALIASES[i].alias[0] >= 'a' && ALIASES[i].alias[0] <= 'z' && index-- == 0) {
            return ALIASES[i].alias;
        }
    }
    return NULL;
}
