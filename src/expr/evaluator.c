#include <errno.h>
#include <sys/random.h>
#include <xxhash.h>

#include "expr/frame.h"
#include "expr/function.h"

static hr_evaluator make_evaluator(hr_memory *memory) {
    hr_evaluator evaluator = {
        .memory = memory, .results = hr_arena_make(memory), .text = hr_buffer_make(memory)};
    for (uint32_t i = 0; i < HR_SCRATCH_ARENAS; i++) {
        evaluator.scratch[i] = hr_arena_make(memory);
    }
    return evaluator;
}

static void release_evaluator(hr_evaluator *evaluator) {
    hr_memos_release(evaluator);
    hr_arena_release(&evaluator->results);
    for (uint32_t i = 0; i < HR_SCRATCH_ARENAS; i++) {
        hr_arena_release(&evaluator->scratch[i]);
    }
    hr_buffer_release(&evaluator->text);
}

hr_status hr_evaluator_open(hr_memory *memory, hr_evaluator **out, hr_error *err) {
    *out = hr_alloc(memory, sizeof **out, err);
    if (*out == NULL) {
        return HR_NO_MEMORY;
    }
    **out = make_evaluator(memory);
    return HR_OK;
}

void hr_evaluator_close(hr_evaluator *evaluator) {
    if (evaluator != NULL) {
        release_evaluator(evaluator);
        hr_free(evaluator->memory, evaluator, sizeof *evaluator);
    }
}

void hr_evaluator_reset(hr_evaluator *evaluator) {
    hr_arena_reset(&evaluator->results);
    if (evaluator->text.failed) {
        hr_buffer_release(&evaluator->text);
    }
}

hr_frame hr_frame_scratch(const hr_frame *frame) {
    hr_frame inner = *frame;
    if (inner.scratch_level < HR_SCRATCH_ARENAS) {
        inner.arena = &frame->evaluator->scratch[inner.scratch_level++];
        hr_arena_reset(inner.arena);
    }
    return inner;
}

hr_status hr_frame_rows(const hr_frame *frame, const hr_mask *mask, hr_rows *out) {
    const uint32_t count = hr_mask_count(mask);
    if (count == frame->length || count == 0) {
        *out = hr_rows_all(count);
        return HR_OK;
    }
    return hr_mask_list(mask, count, frame->arena, out, frame->err);
}

const hr_vector *hr_frame_peek(const hr_frame *frame, const hr_expr *expr) {
    if (expr->kind == HR_EXPR_COLUMN) {
        return hr_frame_column(frame, expr->column);
    }
    if (expr->routine != NULL && expr->routine->form == HR_FORM_RELABEL) {
        return hr_frame_peek(frame, expr->arguments[0]);
    }
    if (expr->routine != NULL && expr->routine->form == HR_FORM_FIELD) {
        const hr_vector *parent = hr_frame_peek(frame, expr->arguments[0]);
        if (parent != NULL && parent->encoding == HR_FLAT) {
            return &parent->children[*(const uint32_t *)expr->routine->state];
        }
    }
    return NULL;
}

// A row's random bits follow from the frame, the call and the row. So a call that an expression
// uses twice, as nullif(random(), 0) does, has one value in a row.
static hr_status volatile_value(const hr_frame *frame, const hr_expr *expr, hr_rows rows,
                                hr_vector *out) {
    hr_evaluator *evaluator = frame->evaluator;
    uint64_t *key = evaluator->random_key;
    if ((key[0] | key[1]) == 0 && getentropy(key, sizeof evaluator->random_key) != 0) {
        return hr_fail_errno(frame->err, errno, "cannot get random bytes for %s",
                             expr->function->name);
    }
    XXH128_hash_t *bits = HR_NEW(frame->arena, XXH128_hash_t, rows.count, frame->err);
    void *results = hr_arena_array(frame->arena, rows.count,
                                   hr_storage_bytes(hr_type_storage(expr->type)), frame->err);
    if (bits == NULL || results == NULL) {
        return HR_NO_MEMORY;
    }
    *out =
        (hr_vector){.storage = hr_type_storage(expr->type), .length = rows.count, .data = results};
    hr_call call = {
        .expr = expr,
        .arguments = &(hr_vector){.storage = HR_STORAGE_I128, .length = rows.count, .data = bits},
        .argument_count = 1,
        .count = rows.count,
        .out = results,
        .arena = frame->arena,
        .text = &evaluator->text,
        .err = frame->err};
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint64_t place[] = {key[0], key[1], evaluator->frame_count, (uintptr_t)expr->routine,
                                  hr_rows_at(rows, i)};
        bits[i] = XXH3_128bits(place, sizeof place);
        HR_TRY(expr->routine->row(&call, i));
    }
    return hr_checkpoint(rows.count, frame->err);
}

static hr_status call_value(const hr_frame *frame, const hr_expr *expr, hr_rows rows,
                            hr_vector *out) {
    const uint32_t count = hr_operand_count(expr);
    hr_vector *operands = hr_arena_alloc(frame->arena, count * sizeof *operands, frame->err);
    if (operands == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(hr_frame_value(frame, hr_operand(expr, i), rows, &operands[i]));
    }
    return hr_call_run(expr, operands, rows.count, frame->arena, &frame->evaluator->text, out,
                       frame->err);
}

// Not inlined, to keep its masks off the stack of every level of a deep expression.
__attribute__((noinline)) static hr_status logical_value(const hr_frame *frame, const hr_expr *expr,
                                                         hr_rows rows, hr_vector *out) {
    hr_mask active;
    hr_truth truth;
    hr_mask_from_rows(&active, rows);
    HR_TRY(hr_frame_truth(frame, expr, &active, HR_NEED_BOTH, &truth));
    uint8_t *bytes = hr_arena_alloc(frame->arena, rows.count, frame->err);
    if (bytes == NULL) {
        return HR_NO_MEMORY;
    }
    *out = (hr_vector){.storage = HR_STORAGE_BOOL, .length = rows.count, .data = bytes};
    hr_mask *known = &truth.no;
    hr_mask_or(known, &truth.yes, &truth.no);
    if (memcmp(known, &active, sizeof active) != 0) {
        hr_mask *validity = hr_arena_alloc(frame->arena, sizeof *validity, frame->err);
        if (validity == NULL) {
            return HR_NO_MEMORY;
        }
        hr_mask_to_bytes(known, rows, bytes);
        hr_mask_from_bytes(validity, bytes, rows.count);
        out->validity = (const uint8_t *)validity;
    }
    hr_mask_to_bytes(&truth.yes, rows, bytes);
    return HR_OK;
}

// An expression of one column that is constant in this chunk is computed for one row.
static hr_status constant_column_value(const hr_frame *frame, const hr_expr *expr, uint32_t count,
                                       hr_vector *out) {
    hr_vector only = *hr_frame_column(frame, expr->sole_column);
    only.encoding = HR_FLAT;
    only.length = 1;
    hr_frame inner = *frame;
    inner.columns = &only;
    inner.first_column = expr->sole_column;
    inner.length = 1;
    HR_TRY(hr_frame_value(&inner, expr, hr_rows_all(1), out));
    HR_TRY(hr_vector_flatten(out, hr_rows_all(1), frame->arena, out, frame->err));
    out->encoding = HR_CONSTANT;
    out->length = count;
    return HR_OK;
}

hr_status hr_frame_value(const hr_frame *frame, const hr_expr *expr, hr_rows rows, hr_vector *out) {
    if (expr->kind == HR_EXPR_CONSTANT) {
        *out = expr->value;
        out->length = rows.count;
        return HR_OK;
    }
    const hr_vector *column = hr_frame_peek(frame, expr);
    if (column != NULL) {
        return hr_vector_gather(column, rows, frame->arena, out, frame->err);
    }
    if (rows.count == 0) {
        return hr_vector_null(expr->type, 0, frame->arena, out, frame->err);
    }
    if (expr->sole_column < HR_MANY_COLUMNS &&
        hr_frame_column(frame, expr->sole_column)->encoding == HR_CONSTANT) {
        return constant_column_value(frame, expr, rows.count, out);
    }
    const hr_expr_memo *memo;
    HR_TRY(hr_memo_find(frame, expr, rows.count, &memo));
    if (memo != NULL) {
        return hr_memo_value(frame, memo, rows, out);
    }
    if (expr->kind == HR_EXPR_CALL && expr->routine->form == HR_FORM_TRY) {
        return hr_frame_try(frame, expr->arguments[0], rows, out);
    }
    if (hr_is_logical(expr)) {
        return logical_value(frame, expr, rows, out);
    }
    if (expr->kind == HR_EXPR_CASE || expr->kind == HR_EXPR_COALESCE) {
        return hr_frame_branches(frame, expr, rows, out);
    }
    return expr->function->is_volatile ? volatile_value(frame, expr, rows, out)
                                       : call_value(frame, expr, rows, out);
}

static bool ascends(hr_rows rows) {
    uint32_t descents = 0;
    for (uint32_t i = 1; rows.index != NULL && i < rows.count; i++) {
        descents |= rows.index[i] <= rows.index[i - 1];
    }
    return descents == 0;
}

hr_frame hr_frame_of(hr_evaluator *evaluator, const hr_chunk *chunk, hr_error *err) {
    HR_ASSERT(chunk->length <= HR_CHUNK_ROWS);
    evaluator->frame_count++;
    return (hr_frame){.evaluator = evaluator,
                      .columns = chunk->columns,
                      .length = chunk->length,
                      .arena = &evaluator->results,
                      .err = err};
}

// Masks cannot hold rows out of order or twice, so each row is computed once and then put in place.
static hr_status unordered_value(const hr_frame *frame, const hr_expr *expr, hr_rows rows,
                                 hr_vector *out) {
    hr_mask mask;
    hr_rows distinct;
    hr_mask_from_rows(&mask, rows);
    HR_TRY(hr_frame_rows(frame, &mask, &distinct));
    HR_TRY(hr_frame_value(frame, expr, distinct, out));
    uint32_t *place_of = HR_NEW(frame->arena, uint32_t, frame->length + rows.count, frame->err);
    if (place_of == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t *places = place_of + frame->length;
    for (uint32_t i = 0; i < distinct.count; i++) {
        place_of[hr_rows_at(distinct, i)] = i;
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        places[i] = place_of[hr_rows_at(rows, i)];
    }
    return hr_vector_gather(out, (hr_rows){places, rows.count}, frame->arena, out, frame->err);
}

hr_status hr_evaluate(hr_evaluator *evaluator, const hr_expr *expr, const hr_chunk *chunk,
                      hr_vector *out, hr_error *err) {
    const hr_frame frame = hr_frame_of(evaluator, chunk, err);
    if (expr->argument_count > 0 && !ascends(chunk->rows)) {
        return unordered_value(&frame, expr, chunk->rows, out);
    }
    return hr_frame_value(&frame, expr, chunk->rows, out);
}

hr_status hr_evaluate_mask(hr_evaluator *evaluator, const hr_expr *condition, const hr_chunk *chunk,
                           hr_mask *out, hr_error *err) {
    const hr_frame frame = hr_frame_of(evaluator, chunk, err);
    hr_mask active;
    hr_truth truth;
    hr_mask_from_rows(&active, chunk->rows);
    HR_TRY(hr_frame_truth(&frame, condition, &active, HR_NEED_YES, &truth));
    *out = truth.yes;
    return HR_OK;
}

hr_status hr_evaluate_filter(hr_evaluator *evaluator, const hr_expr *condition,
                             const hr_chunk *chunk, hr_rows *out, hr_error *err) {
    const hr_frame frame = hr_frame_of(evaluator, chunk, err);
    const hr_rows rows = chunk->rows;
    hr_mask passed;
    HR_TRY(hr_evaluate_mask(evaluator, condition, chunk, &passed, err));
    if (ascends(rows)) {
        return hr_frame_rows(&frame, &passed, out);
    }
    uint32_t *kept = HR_NEW(frame.arena, uint32_t, rows.count, err);
    if (kept == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        kept[count] = hr_rows_at(rows, i);
        count += hr_bit_get((const uint8_t *)passed.words, kept[count]);
    }
    *out = (hr_rows){kept, count};
    return HR_OK;
}

static hr_status evaluate_and_keep(const hr_frame *frame, const hr_expr *expr, hr_arena *arena,
                                   hr_vector *out) {
    const hr_rows one = hr_rows_all(1);
    HR_TRY(hr_frame_value(frame, expr, one, out));
    HR_TRY(hr_vector_flatten(out, one, frame->arena, out, frame->err));
    return hr_vector_copy(out, one, arena, out, frame->err);
}

hr_status hr_evaluate_constant(const hr_expr *expr, hr_arena *arena, hr_vector *out,
                               hr_error *err) {
    hr_evaluator evaluator = make_evaluator(arena->memory);
    const hr_vector unused = {0};
    const hr_frame frame =
        hr_frame_of(&evaluator, &(hr_chunk){.columns = &unused, .length = 1}, err);
    const hr_status status = evaluate_and_keep(&frame, expr, arena, out);
    release_evaluator(&evaluator);
    return status;
}
