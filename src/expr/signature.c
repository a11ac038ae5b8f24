// What counts here is what hr_expr_equal and hr_type_equal compare, and then whatever they can take
// for granted within one statement, such as the types of columns.
#include "expr/signature.h"

#include "expr/lambda.h"
#include "expr/range.h"

// Longer ones are refused, which also bounds the time that a large constant can take.
#define SIGNATURE_BYTES_MAX (64 * HR_KIB)

enum { TAG_NONE, TAG_RANGE, TAG_NODE };

static bool goes_on(hr_signature *out) {
    out->is_refused |= out->bytes.failed || out->bytes.size > SIGNATURE_BYTES_MAX;
    return !out->is_refused;
}

static void sign_bytes(hr_signature *out, hr_bytes bytes) {
    out->is_refused |= bytes.size > SIGNATURE_BYTES_MAX;
    hr_sign_number(out, bytes.size);
    if (bytes.size > 0 && goes_on(out)) {
        hr_buffer_append(&out->bytes, bytes.data, bytes.size);
    }
}

void hr_sign_text(hr_signature *out, const char *text) {
    sign_bytes(out, (hr_bytes){text, text != NULL ? strlen(text) + 1 : 0});
}

void hr_sign_type(hr_signature *out, const hr_type *type) {
    out->is_refused |= type->categories != NULL;
    const uint8_t traits[] = {
        (uint8_t)type->kind, (uint8_t)type->layout, (uint8_t)type->unit, (uint8_t)type->index_kind,
        type->ordered,       type->is_tuple,        type->is_json};
    const int32_t sizes[] = {type->precision, type->scale, type->bit_width, type->fixed_size,
                             (int32_t)type->field_count};
    hr_buffer_append(&out->bytes, traits, sizeof traits);
    hr_buffer_append(&out->bytes, sizes, sizeof sizes);
    hr_sign_text(out, type->timezone);
    for (uint32_t i = 0; i < type->field_count && goes_on(out); i++) {
        hr_sign_text(out, type->fields[i].name);
        hr_sign_number(out, type->kind == HR_TYPE_UNION ? (uint8_t)type->union_ids[i] : 0);
        hr_sign_type(out, type->fields[i].type);
    }
}

void hr_sign_value(hr_signature *out, const hr_vector *vector, uint32_t row) {
    const bool is_valid = hr_vector_is_valid(vector, row);
    hr_buffer_append_byte(&out->bytes, (char)is_valid);
    if (!is_valid) {
        return;
    }
    vector = hr_vector_resolve(vector, &row);
    if (vector->storage == HR_STORAGE_LIST) {
        const hr_list_entry list = ((const hr_list_entry *)vector->data)[row];
        hr_sign_number(out, list.size);
        for (uint32_t i = 0; i < list.size && goes_on(out); i++) {
            hr_sign_value(out, vector->children, list.offset + i);
        }
    } else if (vector->storage == HR_STORAGE_STRUCT) {
        for (uint32_t i = 0; i < vector->child_count && goes_on(out); i++) {
            hr_sign_value(out, &vector->children[i], row);
        }
    } else if (vector->storage == HR_STORAGE_UNION) {
        out->is_refused = true;
    } else if (vector->storage == HR_STORAGE_BYTES) {
        sign_bytes(out, ((const hr_bytes *)vector->data)[row]);
    } else {
        const size_t size = hr_storage_bytes(vector->storage);
        hr_buffer_append(&out->bytes, (const char *)vector->data + row * size, size);
    }
}

// A routine's state follows from the call's types and arguments, but for the cases here.
static void sign_routine(hr_signature *out, const hr_expr *expr) {
    const hr_routine *routine = expr->routine;
    hr_sign_number(out, (uintptr_t)expr->function);
    hr_sign_number(out, (uintptr_t)routine->row ^ (uintptr_t)routine->vector);
    hr_sign_number(out, (uint64_t)routine->form << 1 | routine->null_on_failure);
    if (routine->form == HR_FORM_FIELD) {
        hr_sign_number(out, *(const uint32_t *)routine->state);
    }
    const hr_closure *closure = hr_expr_closure(expr);
    if (closure != NULL) {
        hr_sign_number(out, (uint64_t)closure->parameter_count << 32 | closure->first_capture);
        hr_sign_expr(out, closure->body);
    }
}

void hr_sign_expr(hr_signature *out, const hr_expr *expr) {
    out->is_refused |= expr != NULL && expr->is_volatile;
    if (expr == NULL || !goes_on(out)) {
        hr_buffer_append_byte(&out->bytes, TAG_NONE);
        return;
    }
    // A conjunct may stand for several ranges, of which its arguments show only the first.
    const hr_key_range *range = hr_expr_range(expr);
    if (range != NULL) {
        const hr_i128 ends[] = {range->low, range->high, range->negated};
        hr_buffer_append_byte(&out->bytes, TAG_RANGE);
        hr_buffer_append(&out->bytes, ends, sizeof ends);
        hr_sign_expr(out, expr->arguments[0]);
        return;
    }
    hr_buffer_append_byte(&out->bytes, (char)(TAG_NODE + expr->kind));
    hr_sign_type(out, expr->type);
    if (expr->kind == HR_EXPR_COLUMN) {
        hr_sign_number(out, expr->column);
    } else if (expr->kind == HR_EXPR_CONSTANT) {
        hr_sign_value(out, &expr->value, 0);
    } else if (expr->kind == HR_EXPR_CALL || expr->kind == HR_EXPR_CAST) {
        sign_routine(out, expr);
    }
    hr_sign_exprs(out, expr->arguments, expr->argument_count);
}

void hr_sign_exprs(hr_signature *out, const hr_expr *const *list, uint32_t count) {
    hr_sign_number(out, count);
    for (uint32_t i = 0; i < count && goes_on(out); i++) {
        hr_sign_expr(out, list[i]);
    }
}
