#include "ingest/text/blocks.h"

#include <string.h>

#include "text/cursor.h"

// Room for a last line end too.
#define SLACK_BYTES (HR_RAW_DECODE_ROOM_BYTES + 1 + HR_RAW_PADDING_BYTES)
#define SKIPPED_BLOCK_BYTES (16 * HR_KIB)

hr_status hr_raw_cutter_start(hr_raw_cutter *cutter, hr_raw_stored *stored, hr_pipe_watch watch,
                              bool may_guess_encoding, hr_error *err) {
    const hr_raw_request *request = stored->request;
    *cutter = (hr_raw_cutter){
        .stored = stored,
        .rest = hr_buffer_make(request->memory),
        .row_bytes_max = HR_MIN(request->share_bytes / 3, HR_RAW_BLOCK_BYTES_MAX),
    };
    HR_TRY(hr_raw_stored_start(stored, watch, err));
    return hr_raw_decoder_open(stored, may_guess_encoding, &cutter->decoder, err);
}

void hr_raw_cutter_stop(hr_raw_cutter *cutter) {
    hr_raw_decoder_close(cutter->decoder);
    hr_buffer_release(&cutter->rest);
    hr_raw_stored_stop(cutter->stored);
}

uint64_t hr_raw_count_lines(hr_bytes text) {
    if (text.size == 0) {
        return 0;
    }
    uint64_t count = hr_raw_is_line_end(text.data[text.size - 1]);
    // Short runs that add up in one byte are vectorised at full width.
    for (size_t start = 0; start < text.size - 1; start += 192) {
        const char *at = text.data + start;
        const size_t size = HR_MIN(text.size - 1 - start, 192);
        uint8_t ends = 0;
        for (size_t i = 0; i < size; i++) {
            ends += (uint8_t)((at[i] == '\n') | ((at[i] == '\r') & (at[i + 1] != '\n')));
        }
        count += ends;
    }
    return count;
}

size_t hr_raw_find_next_object(hr_bytes text, size_t at) {
    int64_t depth = 0;
    bool is_in_string = false;
    bool has_closed = false;
    for (size_t i = at; i < text.size && !hr_raw_is_line_end(text.data[i]); i++) {
        const char byte = text.data[i];
        if (is_in_string) {
            is_in_string = byte != '"';
            i += byte == '\\' && !hr_raw_is_line_end(text.data[i + 1]);
        } else if (has_closed && byte != ' ' && byte != '\t') {
            return byte == '{' ? i : at;
        } else {
            is_in_string = byte == '"';
            depth += (byte == '{') - (byte == '}');
            has_closed |= byte == '}' && depth == 0;
        }
    }
    return at;
}

// Adds to the block until it has `size` bytes or the text ends.
static hr_status fill(hr_raw_cutter *cutter, hr_buffer *block, size_t size, hr_error *err) {
    if (hr_buffer_reserve(block, size - HR_MIN(size, block->size) + SLACK_BYTES) == NULL) {
        return hr_buffer_check(block, err);
    }
    while (!cutter->ended && block->size < size) {
        size_t got;
        HR_TRY(hr_raw_decode(cutter->decoder, block->data + block->size,
                             HR_MAX(size - block->size, HR_RAW_DECODE_ROOM_BYTES), &got, err));
        block->size += got;
        cutter->ended = got == 0;
    }
    memset(block->data + block->size, 0, 1 + HR_RAW_PADDING_BYTES);
    return HR_OK;
}

static size_t whole_lines_bytes(hr_bytes text) {
    while (text.size > 0 && !hr_raw_is_line_end(text.data[text.size - 1])) {
        text.size--;
    }
    return text.size;
}

static bool starts_field(hr_raw_syntax syntax, const char *text, size_t at) {
    while (syntax.is_spaced && syntax.delimiter != ' ' && at > 0 && text[at - 1] == ' ') {
        at--;
    }
    return at == 0 || text[at - 1] == syntax.delimiter || hr_raw_is_line_end(text[at - 1]);
}

static size_t whole_objects_bytes(hr_bytes line) {
    size_t size = 0;
    for (size_t next; (next = hr_raw_find_next_object(line, size)) > size;) {
        size = next;
    }
    return size;
}

static size_t whole_escaped_rows_bytes(hr_raw_syntax syntax, hr_bytes text) {
    size_t size = 0;
    hr_raw_marks marks = hr_raw_field_marks(syntax, text, 0);
    for (size_t at = 0; (at = hr_raw_take_field(syntax, &marks, at, false).stop) < text.size;
         at++) {
        size = hr_raw_is_line_end(text.data[at]) ? at + 1 : size;
    }
    return size;
}

// `text` is whole lines. Looks only at quotes, since this is the one step that is not parallel.
static size_t whole_rows_bytes(hr_raw_syntax syntax, hr_bytes text) {
    if (syntax.escapes != HR_RAW_NO_ESCAPES) {
        return whole_escaped_rows_bytes(syntax, text);
    }
    if (syntax.quote == HR_RAW_NO_QUOTE || memchr(text.data, syntax.quote, text.size) == NULL) {
        return text.size;
    }
    size_t size = 0;
    hr_raw_marks marks = hr_raw_field_marks(syntax, text, 0);
    for (size_t at; (at = hr_raw_marks_next(&marks)) < text.size;) {
        if (text.data[at] == syntax.quote && starts_field(syntax, text.data, at)) {
            at = hr_raw_take_quoted(syntax, &marks, at, false).stop;
        }
        size = at < text.size && hr_raw_is_line_end(text.data[at]) ? at + 1 : size;
    }
    return size;
}

hr_bytes hr_raw_trim_blank_end(hr_bytes text, hr_raw_syntax syntax) {
    const size_t least = text.size - HR_MIN(text.size, HR_RAW_BLANK_END_BYTES_MAX);
    while (text.size > least && (hr_is_space(text.data[text.size - 1]) ||
                                 text.data[text.size - 1] == syntax.delimiter)) {
        text.size--;
    }
    return text;
}

// How much of a block that more text may follow is whole rows.
static size_t find_cut(const hr_raw_cutter *cutter, const hr_buffer *block) {
    hr_bytes text = {block->data, block->size};
    if (cutter->syntax != NULL) {
        // The last row may be a total, which is known for one only in the input's last block.
        text = hr_raw_trim_blank_end(text, *cutter->syntax);
        text.size -= text.size > 0;
    }
    // A CR at the very end may be half of a CRLF.
    text.size -= text.size > 0 && text.data[text.size - 1] == '\r';
    const size_t lines_bytes = whole_lines_bytes(text);
    if (lines_bytes == 0 && cutter->cuts_objects) {
        return whole_objects_bytes(text);
    }
    text.size = lines_bytes;
    return cutter->syntax == NULL ? text.size : whole_rows_bytes(*cutter->syntax, text);
}

static hr_status fail_long_row(const hr_raw_cutter *cutter, hr_error *err) {
    return hr_fail(
        err, HR_UNSUPPORTED, "this row is longer than %zu KiB%s%s", cutter->row_bytes_max / HR_KIB,
        cutter->row_bytes_max < HR_RAW_BLOCK_BYTES_MAX ? ", which needs a larger --memory" : "",
        cutter->syntax != NULL ? "; or a quote in it is never closed (see --quote)" : "");
}

hr_status hr_raw_cutter_next(hr_raw_cutter *cutter, size_t wanted_bytes, hr_buffer *block,
                             hr_error *err) {
    block->size = 0;
    hr_buffer_append(block, cutter->rest.data, cutter->rest.size);
    cutter->rest.size = 0;
    for (size_t size = wanted_bytes;; size = HR_MIN(2 * block->size, cutter->row_bytes_max)) {
        HR_TRY(fill(cutter, block, size, err));
        if (cutter->ended) {
            if (block->size > 0 && !hr_raw_is_line_end(block->data[block->size - 1])) {
                block->data[block->size++] = '\n';
            }
            return HR_OK;
        }
        const size_t cut = find_cut(cutter, block);
        if (cut > 0) {
            hr_buffer_append(&cutter->rest, block->data + cut, block->size - cut);
            block->size = cut;
            block->data[cut] = '\n';
            return hr_buffer_check(&cutter->rest, err);
        }
        if (block->size >= cutter->row_bytes_max) {
            return fail_long_row(cutter, err);
        }
    }
}

static hr_status skip_lines(hr_raw_cutter *cutter, uint64_t count, hr_buffer *block,
                            hr_error *err) {
    while (count > 0) {
        HR_TRY(hr_raw_cutter_next(cutter, SKIPPED_BLOCK_BYTES, block, err));
        if (block->size == 0) {
            return HR_OK;
        }
        const hr_bytes text = {block->data, block->size};
        size_t at = 0;
        for (; count > 0 && at < text.size; count--) {
            at = hr_raw_pass_line_end(text, hr_raw_find_line_end(text, at));
        }
        // What is left of the block goes back before the rest.
        hr_buffer_append(block, cutter->rest.data, cutter->rest.size);
        HR_TRY(hr_buffer_check(block, err));
        cutter->rest.size = 0;
        hr_buffer_append(&cutter->rest, block->data + at, block->size - at);
        HR_TRY(hr_buffer_check(&cutter->rest, err));
    }
    return HR_OK;
}

hr_status hr_raw_cutter_skip_lines(hr_raw_cutter *cutter, uint64_t count, hr_error *err) {
    HR_ASSERT(cutter->syntax == NULL);
    hr_buffer block = hr_buffer_make(cutter->rest.memory);
    const hr_status status = skip_lines(cutter, count, &block, err);
    hr_buffer_release(&block);
    return status;
}
