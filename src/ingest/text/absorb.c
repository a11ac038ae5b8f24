#include "ingest/text/absorb.h"

#include <inttypes.h>

#include "ingest/text/blocks.h"
#include "io/write.h"
#include "text/format.h"
#include "text/utf8.h"
#include "json/escape.h"

#define FLUSH_BYTES (64 * HR_KIB)

static hr_status keep_witnesses(hr_raw_tree *tree, const hr_raw_parser *parser,
                                const hr_raw_column *column, hr_raw_origin origin, hr_error *err) {
    hr_raw_column *original = column->original;
    const hr_raw_traits fresh = column->evidence.traits & ~original->evidence.traits;
    for (uint32_t i = 0; i < HR_RAW_WITNESSED_TRAITS; i++) {
        if ((fresh >> i & 1) == 0) {
            continue;
        }
        if (original->witnesses == NULL) {
            original->witnesses =
                HR_NEW(&tree->arena, hr_raw_witness, HR_RAW_WITNESSED_TRAITS, err);
        }
        if (original->witnesses == NULL) {
            return HR_NO_MEMORY;
        }
        const hr_raw_cell cell = column->firsts[i];
        const uint64_t line =
            origin.first_line + hr_raw_count_lines((hr_bytes){parser->text.data, cell.offset});
        const hr_raw_shown value =
            hr_raw_show((hr_bytes){parser->text.data + cell.offset, cell.size});
        hr_raw_witness *witness = &original->witnesses[i];
        witness->place = hr_arena_printf(&tree->arena, err, "%s, line %" PRIu64, origin.name, line);
        witness->value = hr_arena_printf(&tree->arena, err, "%s", value.text);
        if (witness->place == NULL || witness->value == NULL) {
            return HR_NO_MEMORY;
        }
    }
    return HR_OK;
}

// Leaves `original` NULL if the column has no place in the tree.
static hr_status find_original(hr_raw_tree *tree, hr_raw_column *column, bool *changed,
                               hr_error *err) {
    hr_raw_column *parent = column->parent->original;
    if (parent == NULL || hr_raw_column_is_text(parent)) {
        return HR_OK;
    }
    const bool is_item = column->parent->item == column;
    const bool is_twin = (column->evidence.traits & HR_RAW_TWIN) != 0;
    column->original =
        is_item ? parent->item : hr_raw_tree_find(tree, parent, column->name, is_twin);
    if (column->original != NULL) {
        return HR_OK;
    }
    *changed = true;
    return hr_raw_tree_add(tree, parent, is_item ? NULL : &column->name, &column->original, err);
}

hr_status hr_raw_absorb_evidence(hr_raw_tree *tree, hr_raw_parser *parser, hr_raw_origin origin,
                                 bool *changed, hr_error *err) {
    for (uint32_t i = 1; i < parser->tree.count; i++) {
        hr_raw_column *column = parser->tree.list[i];
        const hr_raw_evidence found = column->evidence;
        if (column->original == NULL && (found.traits & HR_RAW_PRESENT) != 0) {
            HR_TRY(find_original(tree, column, changed, err));
        }
        if (column->original == NULL) {
            continue;
        }
        HR_TRY(keep_witnesses(tree, parser, column, origin, err));
        const hr_raw_evidence known = column->original->evidence;
        const hr_raw_evidence both = {known.traits | found.traits,
                                      HR_MAX(known.whole_digits, found.whole_digits),
                                      HR_MAX(known.fraction_digits, found.fraction_digits)};
        tree->has_new_twins |= (found.traits & ~known.traits & HR_RAW_TWIN) != 0;
        *changed |= memcmp(&known, &both, sizeof both) != 0;
        column->original->evidence = column->evidence = both;
    }
    return HR_OK;
}

static void append_member(hr_buffer *out, const char *start, hr_bytes value) {
    hr_buffer_append_text(out, start);
    hr_json_append_string(out, value);
}

static void append_reject(hr_buffer *out, const char *name, uint64_t line, const char *reason,
                          hr_bytes row) {
    append_member(out, "{\"file\":", hr_bytes_of(name));
    hr_buffer_printf(out, ",\"line\":%" PRIu64, line);
    append_member(out, ",\"reason\":", hr_bytes_of(reason));
    append_member(out, ",\"row\":", row);
    if (!hr_utf8_is_valid(row.data, row.size)) { // A string of JSON cannot hold such bytes.
        hr_buffer_append_text(out, ",\"hex\":\"");
        hr_text_append_hex(out, row);
        hr_buffer_append_byte(out, '"');
    }
    hr_buffer_append_text(out, "}\n");
}

static hr_status write_rejects(const hr_raw_parser *parser, hr_raw_origin origin, hr_buffer *out,
                               uint64_t *offset, hr_error *err) {
    const int descriptor = parser->tree.rules->request->rejects_descriptor;
    const hr_raw_reject *rejects = (const hr_raw_reject *)parser->yield.rejects.data;
    const size_t count = parser->yield.rejects.size / sizeof *rejects;
    const char *text = parser->text.data;
    uint64_t line = origin.first_line;
    for (size_t i = 0, counted = 0; i < count; i++) {
        const hr_raw_span span = rejects[i].span;
        line += hr_raw_count_lines((hr_bytes){text + counted, span.start - counted});
        counted = span.start;
        if (rejects[i].is_fatal || parser->tree.rules->request->cannot_reject) {
            return hr_fail(err, HR_INVALID_VALUE, "%s, line %" PRIu64 ": %s", origin.name, line,
                           rejects[i].reason);
        }
        if (descriptor < 0) {
            return hr_fail(err, HR_INVALID_VALUE,
                           "%s, line %" PRIu64 ": %s (--rejects FILE sets bad rows aside)",
                           origin.name, line, rejects[i].reason);
        }
        append_reject(out, origin.name, line, rejects[i].reason,
                      (hr_bytes){text + span.start, span.end - span.start});
        HR_TRY(hr_buffer_check(out, err));
        if (out->size >= FLUSH_BYTES || i + 1 == count) {
            const int code = hr_write_at(descriptor, out->data, out->size, *offset);
            if (code != 0) {
                return hr_fail_errno(err, code, "cannot write the rejected rows");
            }
            *offset += out->size;
            out->size = 0;
        }
    }
    return HR_OK;
}

hr_status hr_raw_absorb_rejects(const hr_raw_parser *parser, hr_raw_origin origin, uint64_t *offset,
                                hr_error *err) {
    hr_buffer out = hr_buffer_make(parser->memory);
    const hr_status status = write_rejects(parser, origin, &out, offset, err);
    hr_buffer_release(&out);
    return status;
}
