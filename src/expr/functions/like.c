// LIKE and ILIKE. A pattern is first cut at each % into pieces. The first must start the text, the
// last must end it, and each of the others is taken at its earliest place, which is never worse for
// those that follow. So there is no backtracking.
#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/node.h"
#include "kernel/kernel.h"

// Neither byte occurs in UTF-8, so they can stand for the wildcards once escapes are undone.
#define ANY_RUN ((char)0xff)
#define ANY_ONE ((char)0xfe)

typedef struct {
    hr_bytes text;
    bool has_wildcard;
} piece;

// Appends the pattern with its wildcards recoded. One that is wrong fails with HR_INVALID_VALUE.
static hr_status recode(hr_bytes pattern, hr_bytes escape, bool folds, int32_t position,
                        hr_buffer *out, hr_error *err) {
    if (hr_character_count(escape) > 1) {
        return hr_fail_at(err, HR_INVALID_VALUE, position,
                          "LIKE: the escape must be one character");
    }
    for (size_t at = 0, run_end = SIZE_MAX; at < pattern.size;) {
        const bool escaped =
            escape.size > 0 && hr_bytes_start_with(hr_bytes_after(pattern, at), escape);
        at += escaped ? escape.size : 0;
        if (at == pattern.size) {
            return hr_fail_at(err, HR_INVALID_VALUE, position,
                              "LIKE: a pattern cannot end with its escape character");
        }
        const hr_bytes character = hr_bytes_between(pattern, at, hr_character_end(pattern, at));
        if (!escaped && character.data[0] == '%') {
            if (at != run_end) { // Empty pieces would cost every row time, and match no text.
                hr_buffer_append_byte(out, ANY_RUN);
            }
            run_end = at + 1;
        } else if (!escaped && character.data[0] == '_') {
            hr_buffer_append_byte(out, ANY_ONE);
        } else if (folds) {
            hr_append_in_case(out, character, false);
        } else {
            hr_buffer_append(out, character.data, character.size);
        }
        at += character.size;
        HR_TRY(hr_checkpoint(character.size, err));
    }
    return HR_OK;
}

// The bytes that the piece takes from the start of `text`, or HR_NOT_FOUND.
static size_t match_start(hr_bytes text, piece wanted) {
    if (!wanted.has_wildcard) {
        return hr_bytes_start_with(text, wanted.text) ? wanted.text.size : HR_NOT_FOUND;
    }
    size_t at = 0;
    for (size_t i = 0; i < wanted.text.size; i++) {
        const char byte = wanted.text.data[i];
        if (at == text.size || (byte != ANY_ONE && byte != text.data[at])) {
            return HR_NOT_FOUND;
        }
        at = byte == ANY_ONE ? hr_character_end(text, at) : at + 1;
    }
    return at;
}

// Where the piece's earliest occurrence ends, or HR_NOT_FOUND. With wildcards that can take the
// product of the two sizes, so it gives up, and sets *status, if the statement must stop.
static size_t match_within(hr_bytes text, piece wanted, hr_status *status, hr_error *err) {
    if (!wanted.has_wildcard) {
        const size_t start = hr_bytes_find(text, wanted.text);
        return start == HR_NOT_FOUND ? start : start + wanted.text.size;
    }
    size_t work = 0;
    for (size_t at = 0; wanted.text.size <= text.size - at; at = hr_character_end(text, at)) {
        const size_t size = match_start(hr_bytes_after(text, at), wanted);
        if (size != HR_NOT_FOUND) {
            *status = hr_checkpoint(work, err);
            return *status == HR_OK ? at + size : HR_NOT_FOUND;
        }
        work += wanted.text.size;
        if (work >= HR_CHECKPOINT_WORK) {
            *status = hr_checkpoint(work, err);
            if (*status != HR_OK) {
                return HR_NOT_FOUND;
            }
            work = 0;
        }
    }
    *status = hr_checkpoint(work, err);
    return HR_NOT_FOUND;
}

static bool match_end(hr_bytes text, piece wanted) {
    if (!wanted.has_wildcard) {
        return hr_bytes_end_with(text, wanted.text);
    }
    size_t start = text.size;
    for (int64_t left = hr_character_count(wanted.text); left > 0 && start > 0; left--) {
        start = hr_character_start(text, start);
    }
    return match_start(hr_bytes_after(text, start), wanted) != HR_NOT_FOUND;
}

// Leaves *status alone unless it passes a checkpoint. After a failure the result means nothing.
static HR_ALWAYS_INLINE bool matches(hr_bytes text, const piece *pieces, size_t count,
                                     hr_status *status, hr_error *err) {
    size_t taken = pieces[0].text.size == 0 ? 0 : match_start(text, pieces[0]);
    if (count == 1) {
        return taken == text.size;
    }
    for (size_t i = 1; i < count - 1 && taken != HR_NOT_FOUND; i++) {
        text = hr_bytes_after(text, taken);
        taken = match_within(text, pieces[i], status, err);
    }
    return taken != HR_NOT_FOUND && (pieces[count - 1].text.size == 0 ||
                                     match_end(hr_bytes_after(text, taken), pieces[count - 1]));
}

static size_t count_pieces(hr_bytes recoded) {
    size_t count = 1;
    for (size_t at = 0; at < recoded.size; at++) {
        count += recoded.data[at] == ANY_RUN;
    }
    return count;
}

static void cut(hr_bytes recoded, piece *pieces) {
    *pieces = (piece){.text = {recoded.data, 0}};
    for (size_t at = 0; at < recoded.size; at++) {
        if (recoded.data[at] == ANY_RUN) {
            *++pieces = (piece){.text = {recoded.data + at + 1, 0}};
        } else {
            pieces->text.size++;
            pieces->has_wildcard |= recoded.data[at] == ANY_ONE;
        }
    }
}

typedef struct {
    const piece *pieces;
    size_t count;
} compiled_pattern;

// Whether the kernels can look for every piece between the first and the last.
static bool has_plain_middle(compiled_pattern pattern) {
    for (size_t i = 1; i + 1 < pattern.count; i++) {
        if (pattern.pieces[i].has_wildcard || !hr_is_short_needle(pattern.pieces[i].text)) {
            return false;
        }
    }
    return pattern.count >= 3;
}

// Takes up to HR_CHUNK_ROWS texts through a pattern with a plain middle, one piece at a time.
static void match_by_piece(const hr_bytes *texts, uint32_t count, compiled_pattern pattern,
                           uint8_t *out) {
    const piece first = pattern.pieces[0];
    const piece last = pattern.pieces[pattern.count - 1];
    hr_bytes rests[HR_CHUNK_ROWS];
    uint32_t rows[HR_CHUNK_ROWS];
    uint32_t left = 0;
    for (uint32_t row = 0; row < count; row++) {
        const size_t taken = first.text.size == 0 ? 0 : match_start(texts[row], first);
        if (taken != HR_NOT_FOUND) {
            rests[left] = hr_bytes_after(texts[row], taken);
            rows[left++] = row;
        }
    }
    for (size_t i = 1; i + 1 < pattern.count && left > 0; i++) {
        left = hr_kernels()->skip_needle(rests, rows, left, pattern.pieces[i].text);
    }
    memset(out, 0, count);
    for (uint32_t i = 0; i < left; i++) {
        out[rows[i]] = last.text.size == 0 || match_end(rests[i], last);
    }
}

static bool like_constant(const hr_call *call) {
    const compiled_pattern pattern = *(const compiled_pattern *)call->state;
    const hr_bytes *texts = call->arguments[0].data;
    uint8_t *out = call->out;
    const piece *pieces = pattern.pieces;
    if (has_plain_middle(pattern)) {
        if (pattern.count == 3 && pieces[0].text.size == 0 && pieces[2].text.size == 0) {
            hr_kernels()->contain_needle(texts, call->count, pieces[1].text, out);
            return true;
        }
        for (uint32_t row = 0; row < call->count; row += HR_CHUNK_ROWS) {
            match_by_piece(texts + row, HR_MIN(call->count - row, HR_CHUNK_ROWS), pattern,
                           out + row);
        }
        return true;
    }
    hr_status status = HR_OK;
    for (uint32_t row = 0, count = call->count; row < count && status == HR_OK;) {
        size_t work = 0;
        for (; row < count && work < HR_CHECKPOINT_WORK && status == HR_OK; row++) {
            out[row] = matches(texts[row], pieces, pattern.count, &status, call->err);
            work += texts[row].size;
        }
        status = status == HR_OK ? hr_checkpoint(work, call->err) : status;
    }
    return status == HR_OK;
}

static hr_status return_match(hr_call *call, uint32_t row, hr_bytes text,
                              compiled_pattern pattern) {
    hr_status status = HR_OK;
    HR_RESULT(call, uint8_t, row) =
        matches(text, pattern.pieces, pattern.count, &status, call->err);
    call->text->size = 0;
    return status;
}

static hr_status like_constant_row(hr_call *call, uint32_t row) {
    return return_match(call, row, HR_ARGUMENT(call, hr_bytes, 0, row),
                        *(const compiled_pattern *)call->state);
}

static hr_status ilike_constant(hr_call *call, uint32_t row) {
    const compiled_pattern *pattern = call->state;
    HR_TRY(
        hr_append_long_in_case(call->text, HR_ARGUMENT(call, hr_bytes, 0, row), false, call->err));
    HR_TRY(hr_buffer_check(call->text, call->err));
    const hr_bytes folded = {call->text->size > 0 ? call->text->data : "", call->text->size};
    return return_match(call, row, folded, *pattern);
}

// The buffer takes the recoded pattern, then any folded text, then the pieces.
static hr_status like_any(hr_call *call, uint32_t row) {
    const bool folds = call->expr->function->variant;
    hr_buffer *buffer = call->text;
    hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    const hr_bytes escape =
        call->argument_count == 3 ? HR_ARGUMENT(call, hr_bytes, 2, row) : (hr_bytes){"", 0};
    HR_TRY(recode(HR_ARGUMENT(call, hr_bytes, 1, row), escape, folds, call->expr->position, buffer,
                  call->err));
    const size_t pattern_size = buffer->size;
    if (folds) {
        HR_TRY(hr_append_long_in_case(buffer, text, false, call->err));
    }
    const size_t count = count_pieces((hr_bytes){buffer->data, pattern_size});
    if (hr_buffer_reserve(buffer, (count + 1) * sizeof(piece)) == NULL) {
        return hr_buffer_check(buffer, call->err);
    }
    piece *pieces = (piece *)(buffer->data + hr_align_up(buffer->size, _Alignof(piece)));
    cut((hr_bytes){buffer->data, pattern_size}, pieces);
    text = folds ? (hr_bytes){buffer->data + pattern_size, buffer->size - pattern_size} : text;
    return return_match(call, row, text, (compiled_pattern){pieces, count});
}

static const hr_expr *finish_constant(hr_site *site, const hr_buffer *buffer) {
    hr_expr_builder *builder = site->builder;
    if (hr_buffer_check(buffer, builder->err) != HR_OK) {
        return NULL;
    }
    const hr_bytes recoded = {hr_arena_copy_text(builder->arena,
                                                 buffer->size > 0 ? buffer->data : "", buffer->size,
                                                 builder->err),
                              buffer->size};
    if (recoded.data == NULL) {
        return NULL;
    }
    const size_t count = count_pieces(recoded);
    piece *pieces = HR_NEW(builder->arena, piece, count, builder->err);
    if (pieces == NULL) {
        return NULL;
    }
    cut(recoded, pieces);
    const compiled_pattern pattern = {pieces, count};
    const hr_routine routine =
        site->function->variant ? (hr_routine){.row = ilike_constant, .operand_count = 1}
                                : (hr_routine){.row = like_constant_row,
                                               .loop = like_constant,
                                               .operand_count = 1,
                                               .loop_has_checkpoints = !has_plain_middle(pattern)};
    return hr_site_finish_with(site, hr_type_of(HR_TYPE_BOOL), routine, &pattern, sizeof pattern);
}

static const hr_expr *bind_like(hr_site *site) {
    const hr_routine general = {.row = like_any};
    if (!hr_node_is_value(site->arguments[1]) ||
        !hr_node_is_value(site->arguments[site->count - 1])) {
        return hr_site_finish(site, hr_type_of(HR_TYPE_BOOL), general);
    }
    const hr_bytes escape =
        site->count == 3 ? hr_node_bytes(site->arguments[2]) : (hr_bytes){"", 0};
    hr_buffer buffer = hr_buffer_make(site->builder->arena->memory);
    const hr_status status =
        recode(hr_node_bytes(site->arguments[1]), escape, site->function->variant, site->position,
               &buffer, site->builder->err);
    const hr_expr *call = status == HR_OK ? finish_constant(site, &buffer) : NULL;
    if (status == HR_INVALID_VALUE) { // It fails only if a row ever reaches it.
        call = hr_site_finish(site, hr_type_of(HR_TYPE_BOOL), general);
    }
    hr_buffer_release(&buffer);
    return call;
}

// The variant says whether letter case is ignored.
const hr_function hr_like_functions[] = {
    /// # matching
    /// `s LIKE pattern [ESCAPE 'c']`, `like_escape(s, pattern, escape)`: Whether the whole string
    ///   matches, where `%` is any run of characters and `_` is any one. There is no default
    ///   escape.
    {"like", "ss?s", .bind = bind_like, .variant = false, .spelling = "$ LIKE $ ESCAPE $",
     .is_strict = true},
    /// `s ILIKE pattern [ESCAPE 'c']`, `ilike_escape(s, pattern, escape)`: Like `LIKE`, but in any
    ///   letter case.
    {"ilike", "ss?s", .bind = bind_like, .variant = true, .spelling = "$ ILIKE $ ESCAPE $",
     .is_strict = true},
    {0},
};
