#include "format/arrow/open.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/arrow/builder.h"
#include "format/arrow/deferred.h"
#include "format/arrow/footer_statistics.h"
#include "format/arrow/units.h"
#include "ipc/sniff.h"

// A small read costs a disk about as much as this many bytes in sequence, so message
// bodies up to this size are read through rather than hopped over.
#define SMALL_BYTES (16 * HR_KIB)
// Enough for most footers and headers, whose size is known only once their start has been read.
#define GUESS_BYTES (4 * HR_KIB)
// The most that a writer leaves between the last batch and the footer: padding and an end marker.
#define FOOTER_GAP_BYTES 128
// Statistics only save work, so those of one table may take no more than this part of the budget.
#define STATISTICS_BUDGET_SHARE 16

typedef struct {
    hr_io_file *io;
    hr_memory *memory;
    hr_activity *activity;
    hr_error *err;
    uint64_t file_bytes;
    size_t ahead_bytes_max; // Read at once, unless a single header is larger.
    hr_file_builder builder;
    // The bytes last read.
    hr_buffer window;
    uint64_t window_offset;
    // The file format only.
    hr_buffer blocks;
    hr_buffer ranges;
    hr_buffer statistics; // Empty if the footer has none that can be used.
    uint64_t header_digest;
    const hr_ipc_shape *shape;
    // If headers are deferred, these two have an item for each record batch.
    const hr_ipc_block *batch_blocks;
    const uint32_t *models;
} reader;

static bool window_holds(const reader *r, uint64_t offset, uint64_t size) {
    return offset >= r->window_offset && offset + size <= r->window_offset + r->window.size;
}

// Lends a range of the file until the next call. If it must be read, at least `ahead` bytes are.
static hr_status view(reader *r, uint64_t offset, size_t size, size_t ahead, hr_bytes *out) {
    HR_ASSERT(offset <= r->file_bytes && size <= r->file_bytes - offset);
    *out = (hr_bytes){"", size};
    if (size == 0) {
        return HR_OK;
    }
    if (!window_holds(r, offset, size)) {
        HR_TRY(hr_activity_check(r->activity, r->err));
        // Reads are whole pages, so the rest of the last one is free.
        const uint64_t end = hr_align_up(offset + HR_MAX(size, ahead), HR_PAGE_BYTES);
        const size_t read_bytes = HR_MIN(end, r->file_bytes) - offset;
        r->window.size = 0;
        r->window_offset = offset;
        char *into = hr_buffer_extend(&r->window, read_bytes);
        HR_TRY(hr_buffer_check(&r->window, r->err));
        HR_TRY(hr_io_file_read(r->io, offset, read_bytes, into, r->activity, r->err));
    }
    out->data = r->window.data + (offset - r->window_offset);
    return HR_OK;
}

// Whether the error is about the file's contents. The I/O layer names the file in its own.
static bool is_about_contents(hr_status status) {
    return status == HR_CORRUPT || status == HR_UNSUPPORTED;
}

static hr_status locate_error(reader *r, hr_status status, uint64_t offset) {
    if (is_about_contents(status) && offset > 0) {
        hr_error_prefix(r->err, "the message at byte %" PRIu64, offset);
    }
    return status;
}

// ---- The stream format: each message is found from the one before. ----

static hr_status check_remaining(reader *r, uint64_t offset, uint64_t size) {
    if (size > r->file_bytes - offset) {
        return hr_fail(r->err, HR_CORRUPT,
                       "the stream is truncated: it needs %" PRIu64 " more bytes, and has %" PRIu64,
                       size, r->file_bytes - offset);
    }
    return HR_OK;
}

// Takes in the message at *offset, and moves past it.
static hr_status read_stream_message(reader *r, size_t ahead, uint64_t *offset) {
    hr_bytes bytes;
    HR_TRY(
        view(r, *offset, HR_MIN(HR_IPC_PREFIX_BYTES_MAX, r->file_bytes - *offset), ahead, &bytes));
    if (bytes.size >= HR_IPC_MAGIC_BYTES &&
        memcmp(bytes.data, HR_IPC_MAGIC, HR_IPC_MAGIC_BYTES) == 0) {
        return hr_fail(r->err, HR_UNSUPPORTED,
                       "an Arrow file follows the stream; only streams can be joined end to end");
    }
    hr_ipc_prefix prefix;
    HR_TRY(hr_ipc_prefix_decode(bytes, &prefix, r->err));
    *offset += prefix.prefix_bytes;
    if (prefix.metadata_bytes == 0) {
        return hr_file_builder_finish(&r->builder, r->err);
    }
    HR_TRY(check_remaining(r, *offset, prefix.metadata_bytes));
    HR_TRY(view(r, *offset, prefix.metadata_bytes, ahead, &bytes));
    hr_ipc_message message;
    HR_TRY(hr_ipc_message_decode(bytes, &message, r->err));
    const uint64_t body_offset = *offset + prefix.metadata_bytes;
    HR_TRY(check_remaining(r, body_offset, message.body_bytes));
    *offset = body_offset + message.body_bytes;

    if (message.kind == HR_IPC_HEADER_SCHEMA) {
        // The end marker is optional, so a schema also ends any stream before it.
        HR_TRY(hr_file_builder_finish(&r->builder, r->err));
        return hr_file_builder_start(&r->builder, &message.header, true, r->err);
    }
    if (r->builder.schema == NULL) {
        return hr_fail(r->err, HR_CORRUPT, "a stream starts with a batch, not with its schema");
    }
    return hr_file_builder_add(&r->builder, &message, body_offset, r->err);
}

static hr_status read_stream(reader *r) {
    // Reading as far ahead as the messages have been small bounds what is read in vain.
    uint64_t small_run_bytes = 0;
    for (uint64_t offset = 0; offset < r->file_bytes;) {
        const uint64_t start = offset;
        const size_t ahead = HR_MIN(HR_MAX(small_run_bytes, GUESS_BYTES), r->ahead_bytes_max);
        HR_TRY(locate_error(r, read_stream_message(r, ahead, &offset), start));
        small_run_bytes = offset - start <= SMALL_BYTES ? small_run_bytes + (offset - start) : 0;
    }
    if (r->builder.part == NULL) {
        return hr_fail(r->err, HR_CORRUPT, "the stream ends before its schema");
    }
    return hr_file_builder_finish(&r->builder, r->err);
}

// ---- The file format: the footer lists every message, so many are read at once. ----

static hr_status read_footer(reader *r, hr_ipc_footer *footer, uint64_t *footer_offset) {
    const size_t guess = HR_MIN(GUESS_BYTES, r->file_bytes);
    hr_bytes bytes;
    HR_TRY(view(r, r->file_bytes - guess, guess, 0, &bytes));
    const char *end = bytes.data + bytes.size;
    if (r->file_bytes < HR_IPC_HEAD_BYTES + HR_IPC_TAIL_BYTES ||
        memcmp(end - HR_IPC_MAGIC_BYTES, HR_IPC_MAGIC, HR_IPC_MAGIC_BYTES) != 0) {
        return hr_fail(r->err, HR_CORRUPT,
                       "this Arrow file does not end with a footer: it is truncated, or is still "
                       "being written");
    }
    const uint32_t size = hr_load_u32(end - HR_IPC_TAIL_BYTES);
    if (size > r->file_bytes - HR_IPC_HEAD_BYTES - HR_IPC_TAIL_BYTES) {
        return hr_fail(r->err, HR_CORRUPT, "a footer of %d bytes does not fit a file of %" PRIu64,
                       (int32_t)size, r->file_bytes);
    }
    HR_TRY(hr_ipc_check_metadata_size(size, r->err));
    *footer_offset = r->file_bytes - HR_IPC_TAIL_BYTES - size;
    HR_TRY(view(r, *footer_offset, size, 0, &bytes));
    return hr_ipc_footer_decode(bytes, footer, r->err);
}

static hr_status add_blocks(reader *r, const hr_flat_vector *list, uint64_t footer_offset) {
    hr_ipc_block *blocks = hr_buffer_extend(&r->blocks, list->count * sizeof *blocks);
    HR_TRY(hr_buffer_check(&r->blocks, r->err));
    for (uint32_t i = 0; i < list->count; i++) {
        HR_TRY(hr_ipc_block_decode(list, i, footer_offset, &blocks[i], r->err));
    }
    return HR_OK;
}

static int compare_offsets(const void *left, const void *right) {
    const uint64_t a = ((const hr_ipc_block *)left)->offset;
    const uint64_t b = ((const hr_ipc_block *)right)->offset;
    return (a > b) - (a < b);
}

// Without this, a footer could name one message a million times. *end is where the last one ends.
static hr_status check_disjoint(reader *r, uint64_t *end) {
    *end = 0;
    if (r->blocks.size == 0) {
        return HR_OK;
    }
    hr_ipc_block *sorted = hr_alloc(r->memory, r->blocks.size, r->err);
    if (sorted == NULL) {
        return HR_NO_MEMORY;
    }
    const size_t count = r->blocks.size / sizeof *sorted;
    qsort(memcpy(sorted, r->blocks.data, r->blocks.size), count, sizeof *sorted, compare_offsets);
    hr_status status = HR_OK;
    for (size_t i = 0; i < count && status == HR_OK; i++) {
        if (sorted[i].offset < *end) {
            status = hr_fail(r->err, HR_CORRUPT,
                             "the footer lists messages that overlap at byte %" PRIu64,
                             sorted[i].offset);
        }
        *end = sorted[i].offset + sorted[i].metadata_bytes + sorted[i].body_bytes;
    }
    hr_free(r->memory, sorted, r->blocks.size);
    return status;
}

// In files joined with `cat`, the last footer counts from the start of the last file. If the files
// are alike it seems to describe the first, and the others would be lost without a word. The last
// file starts about as far in as the footer leaves bytes unexplained.
static hr_status check_not_joined(reader *r, uint64_t blocks_end, uint64_t footer_offset) {
    static const char seam[] = HR_IPC_MAGIC HR_IPC_MAGIC;
    const uint64_t unexplained = footer_offset - blocks_end;
    if (unexplained <= FOOTER_GAP_BYTES) {
        return HR_OK;
    }
    // With no blocks, the leading copy of the schema is unexplained too.
    const uint64_t slack = FOOTER_GAP_BYTES + (blocks_end == 0 ? r->file_bytes - footer_offset : 0);
    const uint64_t from = unexplained - HR_MIN(slack, unexplained);
    hr_bytes bytes;
    HR_TRY(view(r, from, unexplained - from + HR_IPC_MAGIC_BYTES, 0, &bytes));
    if (memmem(bytes.data, bytes.size, seam, sizeof seam - 1) != NULL) {
        return hr_fail(r->err, HR_UNSUPPORTED,
                       "this is several Arrow files joined end to end, which works only for "
                       "streams; put the files in a folder and query that");
    }
    return HR_OK;
}

static hr_status add_header(reader *r, const hr_ipc_block *block, hr_ipc_header_tag kind,
                            const char *bytes) {
    hr_ipc_message message;
    hr_bytes metadata;
    HR_TRY(hr_ipc_block_open(block, kind, bytes, &message, &metadata, r->err));
    if (kind == HR_IPC_HEADER_BATCH && r->statistics.size > 0) {
        r->header_digest = hr_ipc_digest_header(r->header_digest, block->offset, metadata);
    }
    while (kind == HR_IPC_HEADER_BATCH && r->models != NULL &&
           r->models[r->builder.part->batch_count] != r->builder.part->batch_count) {
        HR_TRY(hr_file_builder_skip(&r->builder, r->err));
    }
    return hr_file_builder_add(&r->builder, &message, block->offset + block->metadata_bytes,
                               r->err);
}

// Fetches the headers of the first so many blocks, and lends one range for each.
static hr_status fetch_headers(reader *r, const hr_ipc_block *blocks, size_t block_count,
                               const hr_file_range **out, size_t *out_count) {
    size_t count = 0;
    size_t total_bytes = 0;
    bool at_hand = true;
    do {
        at_hand = at_hand && window_holds(r, blocks[count].offset, blocks[count].metadata_bytes);
        total_bytes += blocks[count++].metadata_bytes;
    } while (count < block_count &&
             total_bytes + blocks[count].metadata_bytes <= r->ahead_bytes_max);

    // The ranges, followed by the bytes that they point at.
    r->ranges.size = 0;
    hr_file_range *ranges =
        hr_buffer_extend(&r->ranges, count * sizeof *ranges + (at_hand ? 0 : total_bytes));
    HR_TRY(hr_buffer_check(&r->ranges, r->err));
    size_t used_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        char *into = at_hand ? r->window.data + (blocks[i].offset - r->window_offset)
                             : (char *)(ranges + count) + used_bytes;
        ranges[i] = (hr_file_range){blocks[i].offset, blocks[i].metadata_bytes, into};
        used_bytes += blocks[i].metadata_bytes;
    }
    *out = ranges;
    *out_count = count;
    return at_hand ? HR_OK : hr_io_file_read_many(r->io, ranges, count, r->activity, r->err);
}

// The blocks are the dictionary batches and then the record batches, each in the footer's order.
static hr_status read_headers(reader *r, size_t dictionary_count) {
    const hr_ipc_block *blocks = (const hr_ipc_block *)r->blocks.data;
    const size_t block_count = r->blocks.size / sizeof *blocks;
    for (size_t next = 0; next < block_count;) {
        const hr_file_range *ranges = NULL;
        size_t count = 0;
        HR_TRY(fetch_headers(r, blocks + next, block_count - next, &ranges, &count));
        for (size_t i = 0; i < count; i++, next++) {
            const hr_ipc_header_tag kind =
                next < dictionary_count ? HR_IPC_HEADER_DICTIONARY : HR_IPC_HEADER_BATCH;
            HR_TRY(locate_error(r, add_header(r, &blocks[next], kind, ranges[i].into),
                                blocks[next].offset));
        }
    }
    return HR_OK;
}

static void *keep(reader *r, const void *data, size_t size_bytes) {
    void *copy = hr_arena_alloc(&r->builder.record->arena, size_bytes, r->err);
    return copy == NULL ? NULL : memcpy(copy, data, size_bytes);
}

// Where deferring pays, leaves in r->blocks only those that are to be read now.
static hr_status defer_headers(reader *r, size_t dictionary_count, uint32_t count) {
    if (count == 0) {
        return HR_OK;
    }
    hr_ipc_block *blocks = (hr_ipc_block *)r->blocks.data + dictionary_count;
    uint32_t *models = hr_alloc(r->memory, count * sizeof *models, r->err);
    if (models == NULL) {
        return HR_NO_MEMORY;
    }
    hr_status status = HR_OK;
    if (hr_deferred_choose(r->builder.part->common.schema, blocks, count, models)) {
        r->batch_blocks = keep(r, blocks, count * sizeof *blocks);
        r->models = r->batch_blocks == NULL ? NULL : keep(r, models, count * sizeof *models);
        status = r->models == NULL ? HR_NO_MEMORY : HR_OK;
        size_t model_count = 0;
        for (uint32_t i = 0; i < count; i++) {
            blocks[model_count] = blocks[i];
            model_count += models[i] == i;
        }
        r->blocks.size = (dictionary_count + model_count) * sizeof *blocks;
    }
    hr_free(r->memory, models, count * sizeof *models);
    return status;
}

static void take_statistics(reader *r, hr_bytes text) {
    const size_t size = text.size / 4 * 3;
    if (atomic_fetch_add(&r->builder.opening->schemas->statistics_bytes, size) + size >
            hr_memory_limit(r->memory) / STATISTICS_BUDGET_SHARE ||
        !hr_footer_statistics_decode(text, &r->statistics)) {
        r->builder.opening->schemas->statistics_bytes -= size;
        hr_buffer_release(&r->statistics);
    }
}

// The schema comes from the footer: Polars writes the leading copy without its prefix.
static hr_status read_file(reader *r) {
    hr_ipc_footer footer;
    uint64_t footer_offset = 0;
    HR_TRY(read_footer(r, &footer, &footer_offset));
    HR_TRY(hr_file_builder_start(&r->builder, &footer.schema, false, r->err));
    HR_TRY(add_blocks(r, &footer.dictionaries, footer_offset));
    HR_TRY(add_blocks(r, &footer.batches, footer_offset));
    const hr_bytes statistics = hr_ipc_footer_find(&footer, HR_STATISTICS_KEY);
    take_statistics(r, statistics);
    uint64_t blocks_end = 0;
    HR_TRY(check_disjoint(r, &blocks_end));
    HR_TRY(check_not_joined(r, blocks_end, footer_offset));
    // Statistics are checked against every header, and an object is cut into ranges by them.
    if (statistics.size == 0 && !hr_io_file_is_remote(r->io)) {
        HR_TRY(defer_headers(r, footer.dictionaries.count, footer.batches.count));
    }
    HR_TRY(read_headers(r, footer.dictionaries.count));
    r->shape = &r->builder.schema->shape;
    HR_TRY(hr_file_builder_finish(&r->builder, r->err));
    if (r->statistics.size > 0) {
        hr_arrow_file *file = r->builder.part;
        file->statistics =
            hr_footer_statistics_open((hr_bytes){r->statistics.data, r->statistics.size}, file,
                                      r->header_digest, &r->builder.record->arena);
    }
    return HR_OK;
}

static hr_status read_either_format(reader *r) {
    hr_bytes head = r->builder.opening->head;
    hr_buffer_append(&r->window, head.data, head.size);
    HR_TRY(hr_buffer_check(&r->window, r->err));
    head.size = HR_MIN(head.size, HR_SNIFF_BYTES);
    hr_ipc_container container = HR_IPC_FILE;
    HR_TRY(hr_ipc_sniff(head, r->file_bytes, &container, r->err));
    return container == HR_IPC_FILE ? read_file(r) : read_stream(r);
}

hr_status hr_arrow_open(const hr_file_opening *opening, hr_error *err) {
    hr_file_record *record = opening->record;
    hr_activity *activity = opening->activity;
    hr_memory *memory = record->arena.memory;
    reader r = {.io = record->io,
                .memory = memory,
                .activity = activity,
                .err = err,
                .file_bytes = hr_io_file_size(record->io),
                .ahead_bytes_max = hr_arrow_ahead_bytes_max(memory),
                .builder = hr_file_builder_make(opening),
                .window = hr_buffer_make(memory),
                .blocks = hr_buffer_make(memory),
                .ranges = hr_buffer_make(memory),
                .statistics = hr_buffer_make(memory)};
    const hr_status status = read_either_format(&r);
    hr_file_builder_release(&r.builder);
    hr_buffer_release(&r.window);
    hr_buffer_release(&r.blocks);
    hr_buffer_release(&r.ranges);
    hr_buffer_release(&r.statistics);
    if (is_about_contents(status) || status == HR_NO_MEMORY) {
        hr_error_prefix(err, "%s", hr_io_file_path(record->io));
    }
    HR_TRY(status);
    if (r.models != NULL) {
        HR_TRY(
            hr_deferred_attach(r.builder.part, r.shape, r.batch_blocks, r.models, activity, err));
    }
    for (const hr_file *part = record->first_part; part != NULL; part = part->next_part) {
        HR_TRY(hr_arrow_make_groups((hr_arrow_file *)part, opening, err));
    }
    return HR_OK;
}
