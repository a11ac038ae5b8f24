// The feed: a sample of each input makes the first plan, and passes over all of them bear it out.
#include "ingest/text/raw.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "ingest/text/absorb.h"
#include "ingest/text/pipeline.h"
#include "ingest/text/typing.h"

#define SAMPLE_BYTES_MIN (128 * HR_KIB) // For each input.
#define SAMPLE_BYTES (2 * HR_MIB)       // For all of them.

// Arrow gives a null as much room as a value, so rows that each have a few keys out of thousands
// would fill the disk. They are refused once their cells pass both of these.
#define SPARSE_CELLS (4 * HR_MIB)
#define SPARSE_CELLS_PER_BYTE 16

typedef struct {
    hr_raw_tally tally;
    hr_raw_remarks remarks;
} input_counts;

typedef struct {
    hr_feed feed;
    hr_raw_request request;
    hr_arena arena;
    hr_raw_rules rules;
    hr_raw_tree tree;
    hr_schema schema;
    hr_raw_source *sources;
    input_counts *counts;
    bool starts_from_table;
    bool is_surveyed; // The plan was made from all the rows.

    // Of this pass.
    hr_raw_pipeline *pipeline; // NULL once it has ended.
    bool is_outgrown;          // So the rest is read only for its evidence.
    uint32_t source;
    uint64_t line; // The first of the block.
    uint64_t rejects_bytes;
    uint64_t row_count;
    uint64_t text_bytes;
    const hr_chunk *chunks; // Those of the last part that are still to be lent.
    size_t chunk_count;
} raw_feed;

static hr_pipe_watch watch_of(const raw_feed *self) {
    return (hr_pipe_watch){self->request.check, self->request.context};
}

static hr_status put_place(hr_status status, hr_raw_origin origin, hr_error *err) {
    if (status == HR_UNSUPPORTED) {
        hr_error_prefix(err, "%s, from line %" PRIu64, origin.name, origin.first_line);
    }
    return status;
}

// ---- Samples ----

static size_t sample_bytes(const raw_feed *self) {
    const size_t wanted = HR_MAX(SAMPLE_BYTES / self->request.input_count, SAMPLE_BYTES_MIN);
    return HR_MAX(HR_MIN(wanted, self->request.share_bytes / 8), 1);
}

static hr_status read_dialect(raw_feed *self, hr_raw_source *source, hr_raw_cutter *cutter,
                              hr_buffer *block, hr_error *err) {
    const hr_raw_options *options = self->request.options;
    const hr_raw_origin origin = {source->stored.input->name, options->skip_rows + 1};
    HR_TRY(hr_raw_cutter_start(cutter, &source->stored, watch_of(self),
                               options->format != HR_RAW_JSONL, err));
    HR_TRY(put_place(hr_raw_cutter_skip_lines(cutter, options->skip_rows, err), origin, err));
    cutter->cuts_objects = true;
    HR_TRY(put_place(hr_raw_cutter_next(cutter, SAMPLE_BYTES_MIN, block, err), origin, err));
    return hr_raw_find_dialect(origin.name, (hr_bytes){block->data, block->size}, &self->tree,
                               &source->dialect, err);
}

// Bad rows are left for the pass to report.
static hr_status parse_sample(raw_feed *self, const hr_raw_source *source, hr_raw_origin origin,
                              const hr_buffer *block, bool ends_input, hr_error *err) {
    hr_raw_parser *parser;
    HR_TRY(hr_raw_parser_open(&self->tree, self->request.share_bytes / 4, &parser, err));
    hr_raw_parser_begin(parser, &source->dialect, (hr_bytes){block->data, block->size}, ends_input);
    hr_status status = HR_OK;
    while (status == HR_OK && !hr_raw_parser_is_done(parser)) {
        status = hr_raw_parser_step(parser, err);
        hr_raw_parser_clear(parser);
    }
    bool changed = false;
    if (status == HR_OK) {
        status = hr_raw_absorb_evidence(&self->tree, parser, origin, &changed, err);
    }
    hr_raw_parser_close(parser);
    return status;
}

static hr_status sample(raw_feed *self, hr_raw_source *source, hr_buffer *block, hr_error *err) {
    hr_raw_cutter cutter;
    hr_status status = read_dialect(self, source, &cutter, block, err);
    hr_raw_cutter_stop(&cutter);
    if (status != HR_OK || (self->starts_from_table && source->dialect.is_json)) {
        return status;
    }
    const hr_raw_origin origin = {source->stored.input->name, source->dialect.skipped_lines + 1};
    status = hr_raw_source_start(source, watch_of(self), &cutter, err);
    if (status == HR_OK) {
        status = hr_raw_cutter_next(&cutter, sample_bytes(self), block, err);
    }
    const bool ends_input = cutter.ended;
    hr_raw_cutter_stop(&cutter);
    for (bool is_settled = false; status == HR_OK && !is_settled;) {
        status = parse_sample(self, source, origin, block, ends_input, err);
        is_settled = !self->tree.has_new_twins;
        if (!is_settled) {
            hr_raw_tree_forget_twins(&self->tree);
        }
    }
    return put_place(status, origin, err);
}

// ---- Columns that the user has named ----

static const hr_raw_column *find_column(const raw_feed *self, hr_bytes path) {
    for (uint32_t i = 1; i < self->tree.count; i++) {
        if (hr_raw_column_is_at(self->tree.list[i], path)) {
            return self->tree.list[i];
        }
    }
    return NULL;
}

static const hr_raw_column *find_time(const raw_feed *self) {
    const char *name = self->request.time_column;
    return find_column(self, hr_bytes_of(name));
}

static hr_status fail_no_column(const raw_feed *self, const char *input, const char *flag,
                                hr_bytes path, hr_error *err) {
    char names[400] = "";
    size_t size = 0;
    const hr_raw_column *column = self->tree.list[0]->first_member;
    for (; column != NULL && size + sizeof(hr_raw_shown) + 8 < sizeof names;
         column = column->sibling) {
        size += (size_t)snprintf(names + size, sizeof names - size, "%s%s", size > 0 ? ", " : "",
                                 hr_raw_show(column->name).text);
    }
    return hr_fail(err, HR_INVALID_VALUE, "%s has no column \"%s\" for %s; the columns are %s%s",
                   input, hr_raw_show(path).text, flag, names, column != NULL ? ", ..." : "");
}

static hr_status fail_no_time(const raw_feed *self, const char *input, hr_error *err) {
    const char *name = self->request.time_column;
    return fail_no_column(self, input, "--time", hr_bytes_of(name), err);
}

// Right after the source's header has been read.
static hr_status check_header(const raw_feed *self, const hr_raw_source *source, hr_error *err) {
    if (self->request.time_column == NULL || source->dialect.width == 0) {
        return HR_OK;
    }
    const hr_raw_column *time = find_time(self);
    return time != NULL && time->claimant == &source->dialect
               ? HR_OK
               : fail_no_time(self, source->stored.input->name, err);
}

// A key of JSON may be missing by chance, but a name that no header has is a slip.
static hr_status check_overrides(const raw_feed *self, bool has_ended, hr_error *err) {
    bool has_json = false;
    for (uint32_t i = 0; i < self->request.input_count; i++) {
        has_json |= self->sources[i].dialect.is_json;
    }
    const bool checks = self->tree.count > 1 && !self->request.has_shared_options;
    for (size_t i = 0; checks && i < self->rules.override_count; i++) {
        const hr_bytes path = self->rules.overrides[i].path;
        if (find_column(self, path) != NULL) {
            continue;
        }
        if (!has_json) {
            return fail_no_column(self, self->request.inputs[0].name, "--type", path, err);
        }
        if (has_ended) {
            hr_raw_note(&self->request, "--type names \"%s\", which no row has",
                        hr_raw_show(path).text);
        }
    }
    return HR_OK;
}

// ---- Passes ----

static hr_status start_pass(raw_feed *self, hr_error *err) {
    const hr_raw_request *request = &self->request;
    HR_TRY(hr_raw_plan(&self->tree, &self->schema, err));
    if (self->rejects_bytes > 0 && ftruncate(request->rejects_descriptor, 0) != 0) {
        return hr_fail_errno(err, errno, "cannot empty the file of rejected rows");
    }
    self->feed.outgrew_schema = self->is_outgrown = false;
    self->source = UINT32_MAX;
    self->rejects_bytes = self->row_count = self->text_bytes = self->chunk_count = 0;
    memset(self->counts, 0, request->input_count * sizeof *self->counts);
    request->counts->read_bytes = request->counts->rejected_rows = 0;
    return hr_raw_pipeline_open(&self->tree, self->sources, &self->pipeline, err);
}

static void count_part(raw_feed *self, const hr_raw_part *part) {
    const hr_raw_yield *yield = &part->parser->yield;
    const size_t rejected_rows = yield->rejects.size / sizeof(hr_raw_reject);
    input_counts *counts = &self->counts[part->source];
    self->chunks = (const hr_chunk *)yield->chunks.data;
    self->chunk_count = yield->chunks.size / sizeof(hr_chunk);
    for (size_t i = 0; i < self->chunk_count; i++) {
        counts->tally.rows += self->chunks[i].length;
        self->row_count += self->chunks[i].length;
    }
    counts->tally.rejected_rows += rejected_rows;
    counts->remarks.empty_rows += yield->remarks.empty_rows;
    counts->remarks.replaced_values += yield->remarks.replaced_values;
    self->request.counts->rejected_rows += rejected_rows;
    self->request.counts->read_bytes = part->read_bytes;
    self->request.counts->input = part->source;
    self->line += part->ends_block ? part->block_lines : 0;
    self->text_bytes += part->ends_block ? part->parser->text.size : 0;
}

// How many values one row of this type takes room for, even if they are null.
static uint64_t count_cells(const hr_type *type) {
    uint64_t count = type->kind != HR_TYPE_STRUCT && type->kind != HR_TYPE_NULL;
    for (uint32_t i = 0; type->kind == HR_TYPE_STRUCT && i < type->field_count; i++) {
        count += count_cells(type->fields[i].type);
    }
    return count;
}

static hr_status check_density(const raw_feed *self, const hr_raw_part *part, hr_error *err) {
    const hr_raw_source *source = &self->sources[part->source];
    if (!source->dialect.is_json || self->tree.count <= HR_RAW_MEMBERS_MAX) {
        return HR_OK;
    }
    const uint64_t width = count_cells(self->tree.list[0]->type);
    const uint64_t text_bytes = self->text_bytes + (part->ends_block ? 0 : part->parser->at);
    if (width <= HR_RAW_MEMBERS_MAX ||
        width * self->row_count <= HR_MAX(SPARSE_CELLS, SPARSE_CELLS_PER_BYTE * text_bytes)) {
        return HR_OK;
    }
    return hr_fail(err, HR_UNSUPPORTED,
                   "%s: rows of about %" PRIu64 " bytes are spread over %" PRIu64
                   " columns, so the table would be nearly all nulls and over 100 times their "
                   "size. Keep an object with many keys as text: --type NAME=json; for whole rows, "
                   "first pipe them through jq -c '{row: .}'",
                   source->stored.input->name, text_bytes / self->row_count, width);
}

static hr_status absorb_part(raw_feed *self, const hr_raw_part *part, hr_error *err) {
    const hr_raw_source *source = &self->sources[part->source];
    if (part->source != self->source) {
        self->source = part->source;
        self->line = source->dialect.skipped_lines + 1;
    }
    const hr_raw_origin origin = {source->stored.input->name, self->line};
    if (part->status != HR_OK) {
        *err = part->failure;
        return put_place(part->status, origin, err);
    }
    bool changed = false;
    HR_TRY(hr_raw_absorb_rejects(part->parser, origin, &self->rejects_bytes, err));
    HR_TRY(put_place(hr_raw_absorb_evidence(&self->tree, part->parser, origin, &changed, err),
                     origin, err));
    self->is_outgrown = self->is_outgrown || part->parser->yield.has_stray ||
                        self->tree.has_new_twins || (changed && !hr_raw_plan_holds(&self->tree));
    if (self->is_outgrown && self->is_surveyed) {
        return hr_fail(err, HR_IO, "%s changed while it was being read", origin.name);
    }
    count_part(self, part);
    return check_density(self, part, err);
}

// Takes parts until there are chunks to lend, or the pass has ended.
static hr_status advance(raw_feed *self, hr_error *err) {
    while (self->pipeline != NULL && (self->chunk_count == 0 || self->is_outgrown)) {
        const hr_raw_part *part;
        self->chunk_count = 0;
        HR_TRY(hr_raw_pipeline_next(self->pipeline, &part, err));
        if (part != NULL) {
            HR_TRY(absorb_part(self, part, err));
            continue;
        }
        hr_raw_pipeline_close(self->pipeline);
        self->pipeline = NULL;
        if (!self->tree.has_new_twins) {
            return hr_raw_check_doubts(&self->tree, err);
        }
        hr_raw_tree_forget_twins(&self->tree);
        HR_TRY(start_pass(self, err));
        self->is_outgrown = true;
    }
    return HR_OK;
}

static hr_status report(raw_feed *self, hr_error *err) {
    const hr_raw_request *request = &self->request;
    for (uint32_t i = 0; i < request->input_count; i++) {
        const hr_raw_input *input = &request->inputs[i];
        const uint64_t empty_rows = self->counts[i].remarks.empty_rows;
        if (input->tally != NULL) {
            *input->tally = self->counts[i].tally;
        }
        if (self->sources[i].guessed_encoding) {
            hr_raw_note(request,
                        "%s is not UTF-8, and is read as Windows-1252; --encoding would "
                        "say otherwise",
                        input->name);
        }
        if (self->counts[i].remarks.replaced_values > 0) {
            hr_raw_note(request, "%s: where an object has a key twice, its last value is taken",
                        input->name);
        }
        if (empty_rows > 0) {
            hr_raw_note(request, "%s: %" PRIu64 " row%s with no values passed over", input->name,
                        empty_rows, empty_rows == 1 ? "" : "s");
        }
    }
    hr_raw_note_surprises(&self->tree);
    return check_overrides(self, true, err);
}

static hr_status next_chunk(hr_feed *feed, const hr_chunk **chunk, hr_error *err) {
    raw_feed *self = HR_CONTAINER_OF(feed, raw_feed, feed);
    *chunk = NULL;
    if (self->pipeline == NULL) {
        return HR_OK;
    }
    HR_TRY(advance(self, err));
    if (self->chunk_count > 0) {
        self->chunk_count--;
        *chunk = self->chunks++;
        return HR_OK;
    }
    feed->outgrew_schema = self->is_outgrown;
    return self->is_outgrown
               ? hr_fail(err, HR_INVALID_VALUE, "later rows need other types than the first ones")
               : report(self, err);
}

static hr_status rewind_feed(hr_feed *feed, hr_error *err) {
    raw_feed *self = HR_CONTAINER_OF(feed, raw_feed, feed);
    HR_ASSERT(self->pipeline == NULL && self->is_outgrown);
    self->is_surveyed = true;
    return start_pass(self, err);
}

static void close_feed(hr_feed *feed) {
    raw_feed *self = HR_CONTAINER_OF(feed, raw_feed, feed);
    hr_raw_pipeline_close(self->pipeline);
    for (uint32_t i = 0; self->sources != NULL && i < self->request.input_count; i++) {
        hr_raw_stored_release(&self->sources[i].stored);
    }
    hr_raw_tree_release(&self->tree);
    hr_arena_release(&self->arena);
    hr_free(self->request.memory, self, sizeof *self);
}

// ---- Opening ----

static hr_status sample_all(raw_feed *self, hr_error *err) {
    hr_buffer block = hr_buffer_make(self->request.memory);
    hr_status status = HR_OK;
    for (uint32_t i = 0; status == HR_OK && i < self->request.input_count; i++) {
        status = sample(self, &self->sources[i], &block, err);
        status = status == HR_OK ? check_header(self, &self->sources[i], err) : status;
    }
    hr_buffer_release(&block);
    return status == HR_OK ? check_overrides(self, false, err) : status;
}

static bool lacks_time(const raw_feed *self) {
    return self->request.time_column != NULL && find_time(self) == NULL;
}

// Nothing can be written without columns or without the time, so all is read before any is lent.
static hr_status survey(raw_feed *self, hr_error *err) {
    self->is_outgrown = true;
    HR_TRY(advance(self, err));
    uint32_t filled = 0;
    while (filled < self->request.input_count && self->counts[filled].tally.rows == 0) {
        filled++;
    }
    if (filled == self->request.input_count) {
        self->schema.field_count = 0;
        return report(self, err);
    }
    const char *name = self->request.inputs[filled].name;
    if (self->tree.count == 1) {
        return hr_fail(err, HR_INVALID_VALUE, "%s has only empty objects, so no columns", name);
    }
    return lacks_time(self) ? fail_no_time(self, name, err) : rewind_feed(&self->feed, err);
}

static hr_status start(raw_feed *self, hr_error *err) {
    const hr_raw_request *request = &self->request;
    HR_TRY(hr_raw_rules_make(request, &self->arena, &self->rules, err));
    HR_TRY(hr_raw_tree_start(&self->tree, &self->rules, err));
    self->counts = HR_NEW(&self->arena, input_counts, request->input_count, err);
    if (self->counts != NULL) {
        self->sources = HR_NEW(&self->arena, hr_raw_source, request->input_count, err);
    }
    if (self->sources == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < request->input_count; i++) {
        self->sources[i].stored = hr_raw_stored_make(request, &request->inputs[i]);
    }
    if (request->may_start_from_table && request->table != NULL) {
        HR_TRY(hr_raw_tree_adopt_table(&self->tree, &self->starts_from_table, err));
    }
    HR_TRY(sample_all(self, err));
    HR_TRY(start_pass(self, err));
    return self->schema.field_count == 0 || lacks_time(self) ? survey(self, err) : HR_OK;
}

hr_status hr_raw_open(const hr_raw_request *request, hr_feed **out, hr_error *err) {
    *out = NULL;
    raw_feed *self = hr_alloc(request->memory, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (raw_feed){
        .feed = {.schema = &self->schema,
                 .next = next_chunk,
                 .rewind = rewind_feed,
                 .close = close_feed},
        .request = *request,
        .arena = hr_arena_make(request->memory),
        .tree.arena = hr_arena_make(request->memory),
    };
    const hr_status status = start(self, err);
    if (status != HR_OK) {
        close_feed(&self->feed);
        return status;
    }
    *out = &self->feed;
    return HR_OK;
}
