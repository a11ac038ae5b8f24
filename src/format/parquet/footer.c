// footer.c: opens a Parquet file by reading its FileMetaData.
#include <string.h>

#include "format/parquet/file.h"
#include "format/parquet/page_index.h"
#include "format/parquet/statistics.h"
#include "format/record.h"
#include "ipc/flat_reader.h"

#define TRAILER_BYTES 8           // The size of the footer, and the magic.
#define TAIL_BYTES (32 * HR_KIB)  // Most footers come whole with the first read.
#define ROWS_MAX (1ULL << 48)     // No sum of rows can then overflow.
#define LOST_HEADER_BYTES_MAX 100 // See `place_chunk`.

typedef struct {
    const hr_file_opening *opening;
    hr_parquet_file *file;
    hr_arena *arena;
    hr_arena scratch;
    hr_error *err;
    uint64_t data_end; // Where the footer starts.
    hr_parquet_writer writer;
    bool *has_order;        // For each leaf.
    double whole_bytes_max; // A chunk that takes more to load is cut.
} footer_reader;

typedef struct {
    int64_t numbers[HR_COLUMN_BLOOM_START + 1];      // Of ColumnMetaData, by id.
    int64_t places[HR_CHUNK_COLUMN_INDEX_BYTES + 1]; // Of ColumnChunk, by id.
    bool may_use_dictionary;
    bool is_all_coded;
    hr_thrift statistics; // Zero if there are none.
    const char *refusal;
} chunk_fields;

static hr_status fail_damaged(footer_reader *self, const char *what) {
    return hr_fail(self->err, HR_CORRUPT, "the Parquet footer is damaged: %s", what);
}

// ---- Chunks ----

// PLAIN here may be only that of the dictionary's own page, which the counts of pages then tell.
static void read_encodings(hr_thrift *in, chunk_fields *out) {
    uint32_t left = hr_thrift_list(in);
    out->may_use_dictionary = left == 0;
    for (out->is_all_coded = left > 0; left > 0; left--) {
        const int32_t encoding = hr_thrift_i32(in);
        out->may_use_dictionary |= hr_parquet_is_coded(encoding);
        out->is_all_coded &= hr_parquet_is_coded(encoding) || encoding == HR_PARQUET_RLE ||
                             encoding == HR_PARQUET_BIT_PACKED;
    }
}

// Whether they count some data pages, and all of those use the dictionary.
static bool read_page_counts(hr_thrift *in) {
    enum { PAGE_KIND = 1, ENCODING };
    bool has_coded = false;
    bool has_other = false;
    for (uint32_t left = hr_thrift_list(in); left > 0; left--) {
        int32_t numbers[ENCODING + 1] = {0};
        HR_THRIFT_FIELDS(in, id) {
            if (id == PAGE_KIND || id == ENCODING) {
                numbers[id] = hr_thrift_i32(in);
            } else {
                hr_thrift_skip(in);
            }
        }
        if (numbers[PAGE_KIND] != HR_PARQUET_DICTIONARY_PAGE) {
            *(hr_parquet_is_coded(numbers[ENCODING]) ? &has_coded : &has_other) = true;
        }
    }
    return has_coded && !has_other;
}

static void read_column_metadata(hr_thrift *in, chunk_fields *out) {
    HR_THRIFT_FIELDS(in, id) {
        if (id == HR_COLUMN_TYPE || (id >= HR_COLUMN_CODEC && id <= HR_COLUMN_STORED_BYTES) ||
            id == HR_COLUMN_DATA_START || id == HR_COLUMN_DICTIONARY_START ||
            id == HR_COLUMN_BLOOM_START) {
            out->numbers[id] = hr_thrift_i64(in);
        } else if (id == HR_COLUMN_ENCODINGS) {
            read_encodings(in, out);
        } else if (id == HR_COLUMN_ENCODING_STATS) {
            out->is_all_coded = read_page_counts(in);
        } else {
            out->statistics = id == HR_COLUMN_STATISTICS ? *in : out->statistics;
            hr_thrift_skip(in);
        }
    }
}

static chunk_fields read_chunk_fields(hr_thrift *in) {
    chunk_fields out = {0};
    HR_THRIFT_FIELDS(in, id) {
        if (id == HR_CHUNK_META_DATA) {
            read_column_metadata(in, &out);
        } else if (id >= HR_CHUNK_INDEX_START && id <= HR_CHUNK_COLUMN_INDEX_BYTES) {
            out.places[id] = hr_thrift_i64(in);
        } else if (id == HR_CHUNK_FILE_PATH) {
            out.refusal = hr_thrift_binary(in).size > 0 ? "stored in another file" : out.refusal;
        } else {
            out.refusal = id == HR_CHUNK_CRYPTO_METADATA ? "encrypted" : out.refusal;
            hr_thrift_skip(in);
        }
    }
    return out;
}

static bool is_inside(const footer_reader *self, int64_t start, int64_t size_bytes) {
    return start >= HR_PARQUET_MAGIC_BYTES && size_bytes > 0 && (uint64_t)start < self->data_end &&
           (uint64_t)size_bytes <= self->data_end - (uint64_t)start;
}

// From a start and a size. The data does not depend on an index, so a misplaced one is left out.
static hr_parquet_index_place place_index(const footer_reader *self, const int64_t numbers[2]) {
    return is_inside(self, numbers[0], numbers[1])
               ? (hr_parquet_index_place){(uint64_t)numbers[0], (size_t)numbers[1]}
               : (hr_parquet_index_place){0};
}

static hr_status place_chunk(footer_reader *self, const chunk_fields *fields,
                             hr_parquet_chunk *out) {
    const int64_t data_start = fields->numbers[HR_COLUMN_DATA_START];
    const int64_t dictionary_start = fields->numbers[HR_COLUMN_DICTIONARY_START];
    const bool has_dictionary = dictionary_start > 0 && dictionary_start < data_start;
    const int64_t start = has_dictionary ? dictionary_start : data_start;
    if (!is_inside(self, start, fields->numbers[HR_COLUMN_STORED_BYTES])) {
        return fail_damaged(self, "a column lies outside the file");
    }
    out->start = (uint64_t)start;
    out->data_start = (uint64_t)data_start;
    out->end = out->start + (uint64_t)fields->numbers[HR_COLUMN_STORED_BYTES];
    // These left the header of the dictionary page out of the chunk's size.
    if (self->writer.family == HR_WRITER_JAVA &&
        self->writer.version < HR_WRITER_VERSION(1, 2, 9)) {
        out->end = HR_MIN(out->end + LOST_HEADER_BYTES_MAX, self->data_end);
    }
    // Where the footer is not clear about the dictionary, the pages have the last word.
    out->needs_index =
        (fields->may_use_dictionary && !has_dictionary) || out->data_start >= out->end;
    out->offset_index = place_index(self, &fields->places[HR_CHUNK_INDEX_START]);
    const int64_t bloom_start = fields->numbers[HR_COLUMN_BLOOM_START];
    if (is_inside(self, bloom_start, 1)) {
        out->bloom_filter =
            (hr_parquet_index_place){(uint64_t)bloom_start, self->data_end - (uint64_t)bloom_start};
    }
    out->is_all_coded = fields->is_all_coded;
    return HR_OK;
}

// Only strings keep their pages once they are decoded, and only they stay codes if they all are.
static double estimate_load_bytes(const hr_parquet_leaf *leaf, const chunk_fields *fields) {
    const hr_storage storage = hr_type_storage(leaf->type);
    const size_t value_bytes = storage == HR_STORAGE_BYTES && fields->is_all_coded
                                   ? sizeof(uint32_t)
                                   : hr_storage_bytes(storage);
    const size_t level_bytes = 1 + (size_t)leaf->max_repetition * sizeof(hr_list_entry);
    return (double)fields->numbers[HR_COLUMN_STORED_BYTES] +
           (double)fields->numbers[HR_COLUMN_VALUES] * (double)(value_bytes + level_bytes) +
           (storage == HR_STORAGE_BYTES ? (double)HR_MAX(fields->numbers[HR_COLUMN_PLAIN_BYTES], 0)
                                        : 0);
}

// A local offset index makes cutting cheap, and a filter then spares the pages without a match.
static bool should_cut(const footer_reader *self, const hr_parquet_chunk *chunk, uint64_t rows) {
    const hr_unit_limits *limits = &self->opening->limits;
    const bool is_cheap =
        chunk->offset_index.size_bytes > 0 && !hr_io_file_is_remote(self->file->common.io);
    return chunk->load_bytes > self->whole_bytes_max ||
           rows > HR_MAX(limits->rows, limits->compressed_rows) ||
           (is_cheap && rows > 2 * (uint64_t)limits->rows);
}

static hr_status read_chunk(footer_reader *self, hr_thrift *in, uint32_t leaf_index, uint64_t rows,
                            hr_parquet_chunk *out) {
    hr_parquet_leaf *leaf = &self->file->schema.leaves[leaf_index];
    const chunk_fields fields = read_chunk_fields(in);
    leaf->refusal = fields.refusal != NULL ? fields.refusal : leaf->refusal;
    if (fields.refusal != NULL) {
        return HR_OK;
    }
    const int64_t values = fields.numbers[HR_COLUMN_VALUES];
    if (fields.numbers[HR_COLUMN_TYPE] != leaf->physical || values < (int64_t)rows ||
        (leaf->max_repetition == 0 && values != (int64_t)rows)) {
        return fail_damaged(self, "a column does not match its schema or its row group");
    }
    HR_TRY(place_chunk(self, &fields, out));
    out->value_count = (uint64_t)values;
    out->codec = (int32_t)fields.numbers[HR_COLUMN_CODEC];
    out->load_bytes = estimate_load_bytes(leaf, &fields);
    out->needs_index |= should_cut(self, out, rows);
    hr_extremes extremes;
    if (fields.statistics.at != NULL &&
        hr_parquet_statistics_read(fields.statistics, leaf, rows, self->writer,
                                   self->has_order[leaf_index], &extremes)) {
        hr_extremes *kept = HR_NEW(self->arena, hr_extremes, 1, self->err);
        if (kept == NULL) {
            return HR_NO_MEMORY;
        }
        *kept = extremes;
        out->extremes = kept;
        if (hr_parquet_trusts_column_index(kept, self->writer, self->has_order[leaf_index])) {
            out->column_index = place_index(self, &fields.places[HR_CHUNK_COLUMN_INDEX_START]);
        }
    }
    return HR_OK;
}

// ---- Row groups ----

static hr_status read_group(footer_reader *self, hr_thrift *in, hr_row_group *groups) {
    enum { COLUMNS = 1, ROWS = 3 };
    hr_file *common = &self->file->common;
    hr_thrift columns = {0};
    uint64_t rows = 0;
    HR_THRIFT_FIELDS(in, id) {
        if (id == ROWS) {
            rows = (uint64_t)hr_thrift_i64(in);
        } else {
            columns = id == COLUMNS ? *in : columns;
            hr_thrift_skip(in);
        }
    }
    if (in->failed || rows > ROWS_MAX - common->rows ||
        (rows > 0 && hr_thrift_list(&columns) != self->file->schema.leaf_count)) {
        return fail_damaged(self, "a row group has the wrong number of rows or columns");
    }
    if (rows == 0) {
        return HR_OK;
    }
    const uint32_t index = common->group_count++;
    groups[index] = (hr_row_group){.rows = rows, .batch_count = 1, .first_batch = index};
    common->rows += rows;
    for (uint32_t i = 0; i < self->file->schema.leaf_count; i++) {
        hr_parquet_chunk *chunk = hr_parquet_chunk_of(self->file, index, i);
        HR_TRY(read_chunk(self, &columns, i, rows, chunk));
        groups[index].stored_bytes += chunk->end - chunk->start;
    }
    return columns.failed ? fail_damaged(self, "a column cannot be decoded") : HR_OK;
}

// Finding a chunk's pages takes reads, so it is loaded whole as long as a query of every column
// would fit well. In a bucket each of those reads is a request.
static double choose_whole_bytes(const footer_reader *self) {
    const double budget = (double)hr_memory_limit(self->arena->memory);
    const double share = budget / 8 / HR_MAX(self->file->schema.leaf_count, 1);
    if (hr_io_file_is_remote(self->file->common.io)) {
        return HR_MAX(share, budget / 32);
    }
    return HR_MIN(share, (double)self->opening->limits.bytes);
}

static hr_status read_groups(footer_reader *self, hr_thrift in) {
    const uint32_t count = hr_thrift_list(&in);
    const size_t chunk_count = (size_t)count * self->file->schema.leaf_count;
    if (in.failed) {
        return fail_damaged(self, "it has no list of row groups");
    }
    hr_row_group *groups = HR_NEW(self->arena, hr_row_group, count, self->err);
    self->file->chunks = HR_NEW(self->arena, hr_parquet_chunk, chunk_count, self->err);
    self->file->answers =
        HR_NEW(self->arena, hr_parquet_answers *, self->file->schema.leaf_count, self->err);
    if (groups == NULL || self->file->chunks == NULL || self->file->answers == NULL) {
        return HR_NO_MEMORY;
    }
    self->file->common.groups = groups;
    self->whole_bytes_max = choose_whole_bytes(self);
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(read_group(self, &in, groups));
    }
    return HR_OK;
}

// ---- The whole ----

static hr_parquet_hints read_hints(hr_thrift in) {
    enum { KEY = 1, VALUE };
    hr_parquet_hints hints = {.arrow_schema = {"", 0}};
    for (uint32_t left = hr_thrift_list(&in); left > 0; left--) {
        hr_bytes pair[] = {{"", 0}, {"", 0}};
        HR_THRIFT_FIELDS(&in, id) {
            if (id == KEY || id == VALUE) {
                pair[id - KEY] = hr_thrift_binary(&in);
            } else {
                hr_thrift_skip(&in);
            }
        }
        hints.is_from_spark |= hr_bytes_start_with(pair[0], hr_bytes_of("org.apache.spark."));
        if (hr_bytes_start_with(pair[0], hr_bytes_of(HR_PARQUET_ARROW_SCHEMA_KEY))) {
            hints.arrow_schema = pair[1];
        }
    }
    return hints;
}

static hr_status read_orders(footer_reader *self, hr_thrift in) {
    const uint32_t count = self->file->schema.leaf_count;
    self->has_order = HR_NEW(&self->scratch, bool, count, self->err);
    if (self->has_order == NULL) {
        return HR_NO_MEMORY;
    }
    const bool is_whole = hr_thrift_list(&in) == count;
    for (uint32_t i = 0; is_whole && i < count; i++) {
        const int32_t order = hr_thrift_tag(&in);
        self->has_order[i] = order == HR_PARQUET_TYPE_ORDER || order == HR_PARQUET_TOTAL_ORDER;
    }
    return HR_OK;
}

static hr_status number_columns(footer_reader *self) {
    hr_parquet_file *file = self->file;
    hr_file *common = &file->common;
    common->schema = &file->schema.schema;
    common->columns =
        hr_file_columns_make(common->schema, self->arena, &common->column_count, self->err);
    file->nodes = HR_NEW(self->arena, const hr_parquet_node *, common->column_count, self->err);
    if (common->columns == NULL || file->nodes == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < common->column_count; i++) {
        const uint32_t parent = common->columns[i].parent;
        file->nodes[i] =
            parent == HR_NO_PARENT
                ? &file->schema.fields[i]
                : &file->nodes[parent]->children[i - common->columns[parent].first_child];
    }
    return HR_OK;
}

// The row groups come before the fields that say how to take them, so all are first located.
static hr_status decode_footer(footer_reader *self, hr_thrift in) {
    hr_thrift fields[HR_METADATA_COLUMN_ORDERS + 1] = {{0}};
    HR_THRIFT_FIELDS(&in, id) {
        if (id > 0 && id <= HR_METADATA_COLUMN_ORDERS) {
            fields[id] = in;
        }
        hr_thrift_skip(&in);
    }
    if (in.failed) {
        return fail_damaged(self, "it cannot be decoded");
    }
    self->writer = hr_parquet_writer_parse(hr_thrift_binary(&fields[HR_METADATA_CREATED_BY]));
    self->file->mislabels_v2_pages =
        self->writer.family == HR_WRITER_CPP && self->writer.version < HR_WRITER_VERSION(3, 0, 0);
    HR_TRY(hr_parquet_schema_decode(fields[HR_METADATA_SCHEMA],
                                    read_hints(fields[HR_METADATA_KEY_VALUES]), self->arena,
                                    &self->scratch, &self->file->schema, self->err));
    HR_TRY(number_columns(self));
    HR_TRY(read_orders(self, fields[HR_METADATA_COLUMN_ORDERS]));
    return read_groups(self, fields[HR_METADATA_ROW_GROUPS]);
}

// Sets *out to the last `size` bytes of the file.
static hr_status read_tail(footer_reader *self, size_t size, const char **out) {
    const hr_file *file = &self->file->common;
    const hr_bytes head = self->opening->head;
    if (head.size == file->size_bytes) {
        *out = head.data + head.size - size;
        return HR_OK;
    }
    char *tail = hr_arena_alloc(&self->scratch, size, self->err);
    *out = tail;
    return tail == NULL ? HR_NO_MEMORY
                        : hr_io_file_read(file->io, file->size_bytes - size, size, tail,
                                          self->opening->activity, self->err);
}

static hr_status read_footer(footer_reader *self) {
    const uint64_t file_bytes = self->file->common.size_bytes;
    if (hr_bytes_start_with(self->opening->head, hr_bytes_of(HR_PARQUET_ENCRYPTED_MAGIC))) {
        return hr_fail(self->err, HR_UNSUPPORTED,
                       "this Parquet file is encrypted, footer and all, which is not supported");
    }
    size_t size = HR_MIN(file_bytes, TAIL_BYTES);
    const char *tail = NULL;
    HR_TRY(read_tail(self, size, &tail));
    if (size < HR_PARQUET_MAGIC_BYTES + TRAILER_BYTES ||
        memcmp(tail + size - HR_PARQUET_MAGIC_BYTES, HR_PARQUET_MAGIC, HR_PARQUET_MAGIC_BYTES) !=
            0) {
        return hr_fail(self->err, HR_CORRUPT,
                       "this Parquet file has no footer: it is truncated, or still being written");
    }
    const size_t footer_bytes = hr_load_u32(tail + size - TRAILER_BYTES);
    if (footer_bytes > file_bytes - HR_PARQUET_MAGIC_BYTES - TRAILER_BYTES) {
        return fail_damaged(self, "it claims to be larger than the file");
    }
    if (footer_bytes + TRAILER_BYTES > size) {
        size = footer_bytes + TRAILER_BYTES;
        HR_TRY(read_tail(self, size, &tail));
    }
    self->data_end = file_bytes - TRAILER_BYTES - footer_bytes;
    return decode_footer(self,
                         hr_thrift_make(tail + size - TRAILER_BYTES - footer_bytes, footer_bytes));
}

hr_status hr_parquet_open(const hr_file_opening *opening, hr_error *err) {
    hr_file_record *record = opening->record;
    hr_parquet_file *file =
        (hr_parquet_file *)hr_file_record_add_part(record, &hr_parquet_format, sizeof *file, err);
    if (file == NULL) {
        return HR_NO_MEMORY;
    }
    file->inflaters = opening->inflaters;
    footer_reader self = {opening, file, &record->arena, hr_arena_make(record->arena.memory),
                          .err = err};
    const hr_status status = read_footer(&self);
    hr_arena_release(&self.scratch);
    return hr_parquet_name_failure(file, status, err);
}
