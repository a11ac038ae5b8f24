#include "format/parquet/statistics.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/parquet/convert.h"
#include "vector/compare.h"

hr_parquet_writer hr_parquet_writer_parse(hr_bytes created_by) {
    char text[64];
    snprintf(text, sizeof text, "%.*s", (int)HR_MIN(created_by.size, sizeof text), created_by.data);
    hr_parquet_writer writer = {.family = text[0] == '\0' ? HR_WRITER_UNNAMED : HR_WRITER_OTHER};
    if (strstr(text, "parquet-mr") == text) {
        writer.family = HR_WRITER_JAVA;
    } else if (strstr(text, "parquet-cpp") == text) {
        writer.family = HR_WRITER_CPP;
    }
    char *at = strstr(text, " version ");
    if (at != NULL) {
        at += strlen(" version ");
        for (int part = 0; part < 3; part++) {
            const uint64_t number = strtoull(at, &at, 10);
            writer.version = writer.version * 1000 + HR_MIN(number, 999);
            at += *at == '.';
        }
    }
    return writer;
}

// The fields of Statistics, by their ids. A bound that is missing has no data.
enum { OLD_MAX = 1, OLD_MIN, NULL_COUNT, MAX = 5, MIN, IS_MAX_EXACT, NAN_COUNT = 9 };

typedef struct {
    hr_bytes bounds[MIN + 1];
    int64_t null_count; // These two are -1 if they are missing.
    int64_t nan_count;
    bool is_max_exact;
} statistics;

static statistics read_fields(hr_thrift *in) {
    statistics out = {.null_count = -1, .nan_count = -1};
    HR_THRIFT_FIELDS(in, id) {
        if (id == OLD_MAX || id == OLD_MIN || id == MAX || id == MIN) {
            out.bounds[id] = hr_thrift_binary(in);
        } else if (id == NULL_COUNT || id == NAN_COUNT) {
            *(id == NULL_COUNT ? &out.null_count : &out.nan_count) = hr_thrift_i64(in);
        } else if (id == IS_MAX_EXACT) {
            out.is_max_exact = hr_thrift_bool(in);
        } else {
            hr_thrift_skip(in);
        }
    }
    return out;
}

// Java compared bytes as signed before 1.10. C++ miscounted Arrow's dictionary arrays before 6.0.
static bool is_sound(hr_parquet_writer writer) {
    return writer.family == HR_WRITER_OTHER ||
           (writer.family == HR_WRITER_JAVA && writer.version >= HR_WRITER_VERSION(1, 10, 0)) ||
           (writer.family == HR_WRITER_CPP && writer.version >= HR_WRITER_VERSION(6, 0, 0));
}

// A maximum that may have been cut short is taken as a prefix, in case it was not rounded up.
static void read_text(hr_bytes min, hr_bytes max, bool is_max_exact, hr_extremes *out) {
    const hr_bytes both[] = {min, max};
    hr_extremes_widen(out, &(hr_vector){.storage = HR_STORAGE_BYTES, .length = 2, .data = both});
    if (!is_max_exact) {
        out->max.text.size = (uint8_t)HR_MIN(out->max.text.size + 1, HR_EXTREME_TEXT_BYTES);
        out->max.text.data[out->max.text.size - 1] = (char)0xFF;
    }
}

// `zero` is the one of the two zeros that a zero stands for.
static bool read_float(hr_bytes stored, double zero, hr_extreme *out) {
    float narrow = 0;
    double wide = 0;
    if (stored.size == sizeof narrow) {
        memcpy(&narrow, stored.data, sizeof narrow);
        narrow = narrow == 0 ? (float)zero : narrow;
        memcpy(out, &narrow, sizeof narrow);
    } else {
        memcpy(&wide, stored.data, sizeof wide);
        wide = wide == 0 ? zero : wide;
        memcpy(out, &wide, sizeof wide);
    }
    return !isnan(narrow) && !isnan(wide);
}

static bool read_number(const hr_parquet_leaf *leaf, hr_bytes stored, double zero,
                        hr_extreme *out) {
    if (stored.size != leaf->width_bytes) {
        return false;
    }
    if (hr_type_is_float(leaf->type)) {
        return read_float(stored, zero, out);
    }
    hr_error ignored;
    return hr_parquet_convert(leaf, stored.data, 1, out, &ignored) == HR_OK;
}

static bool read_numbers(const hr_parquet_leaf *leaf, hr_bytes min, hr_bytes max,
                         hr_extremes *out) {
    const hr_storage storage = hr_type_storage(leaf->type);
    // INT96 long had no order. Bytes may have been cut short, which shows only in a fixed length.
    const bool is_fixed_decimal =
        leaf->physical == HR_PARQUET_FIXED_BYTES && leaf->type->kind == HR_TYPE_DECIMAL;
    if (leaf->physical == HR_PARQUET_BOOLEAN || leaf->physical == HR_PARQUET_INT96 ||
        (leaf->physical >= HR_PARQUET_BYTE_ARRAY && !is_fixed_decimal) ||
        !hr_storage_in(storage, HR_STORAGES_NUMBER) || !read_number(leaf, min, -0.0, &out->min) ||
        !read_number(leaf, max, 0.0, &out->max)) {
        return false;
    }
    // This also catches unsigned numbers that were compared as signed, and the reverse, wherever
    // that matters.
    return hr_vector_compare(&(hr_vector){.storage = storage, .length = 1, .data = &out->min}, 0,
                             &(hr_vector){.storage = storage, .length = 1, .data = &out->max},
                             0) <= 0;
}

static bool read_bounds(const hr_parquet_leaf *leaf, hr_bytes min, hr_bytes max, bool is_max_exact,
                        hr_extremes *out) {
    if (leaf->type->kind == HR_TYPE_STRING) {
        read_text(min, max, is_max_exact, out);
        return hr_bytes_compare(min, max) <= 0;
    }
    out->has_value = true;
    return read_numbers(leaf, min, max, out);
}

bool hr_parquet_statistics_read(hr_thrift in, const hr_parquet_leaf *leaf, uint64_t rows,
                                hr_parquet_writer writer, bool has_order, hr_extremes *out) {
    const statistics found = read_fields(&in);
    if (in.failed || leaf->max_repetition > 0 || leaf->refusal != NULL ||
        leaf->type->kind == HR_TYPE_NULL) {
        return false;
    }
    // Writers differ on whether a null struct counts as a null of its fields.
    const bool has_count = is_sound(writer) && leaf->max_definition == 1 && found.null_count >= 0;
    *out = (hr_extremes){.has_null = has_count ? found.null_count > 0 : leaf->max_definition > 0};
    const bool is_new = has_order && found.bounds[MIN].data != NULL;
    const hr_bytes min = found.bounds[is_new ? MIN : OLD_MIN];
    const hr_bytes max = found.bounds[is_new ? MAX : OLD_MAX];
    if (min.data == NULL || max.data == NULL) {
        return has_count && (uint64_t)found.null_count == rows;
    }
    out->has_nan = hr_type_is_float(leaf->type) && found.nan_count != 0;
    return (leaf->physical < HR_PARQUET_BYTE_ARRAY || (is_new && is_sound(writer))) &&
           read_bounds(leaf, min, max, found.is_max_exact, out);
}

bool hr_parquet_trusts_column_index(const hr_extremes *extremes, hr_parquet_writer writer,
                                    bool has_order) {
    return extremes->has_value && has_order && is_sound(writer);
}

// Some writers call a page all null when they only lack its bounds, so that flag is taken to
// mean no more than that, and the null counts are not used.
void hr_parquet_column_index_read(hr_bytes bytes, const hr_parquet_leaf *leaf,
                                  const hr_extremes *chunk, size_t page_count, hr_extremes *pages) {
    enum { NULL_PAGES = 1, MINS, MAXES };
    hr_thrift lists[MAXES + 1] = {{0}};
    hr_thrift in = hr_thrift_make(bytes.data, bytes.size);
    HR_THRIFT_FIELDS(&in, id) {
        if (id >= NULL_PAGES && id <= MAXES) {
            lists[id] = in;
        }
        hr_thrift_skip(&in);
    }
    bool is_whole = !in.failed;
    for (size_t id = NULL_PAGES; id <= MAXES; id++) {
        is_whole &= hr_thrift_list(&lists[id]) == page_count;
    }
    for (size_t i = 0; i < page_count; i++) {
        const uint8_t *flag = hr_thrift_take(&lists[NULL_PAGES], 1);
        const hr_bytes min = hr_thrift_binary(&lists[MINS]);
        const hr_bytes max = hr_thrift_binary(&lists[MAXES]);
        pages[i] = (hr_extremes){.has_null = chunk->has_null, .has_nan = chunk->has_nan};
        if (!is_whole || flag == NULL || *flag == HR_THRIFT_TRUE ||
            !read_bounds(leaf, min, max, false, &pages[i])) {
            pages[i] = *chunk;
        }
    }
}
