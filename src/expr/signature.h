// signature.h: what an expression computes, as bytes, to compare with those of other statements.
//
// Two expressions with one signature give the same values for the same columns, if they were built
// in one process with the same time zone. No signature is the start of another, so several may
// follow each other.
#pragma once

#include "expr/expr.h"

typedef struct {
    hr_buffer bytes;
    // Something has no signature: a volatile call, a union's value, or an ordered dictionary, whose
    // order only a scan can learn. The bytes must then not be used.
    bool is_refused;
} hr_signature;

static inline void hr_sign_number(hr_signature *out, uint64_t number) {
    hr_buffer_append(&out->bytes, &number, sizeof number);
}

// Accepts NULL.
void hr_sign_text(hr_signature *out, const char *text);
void hr_sign_type(hr_signature *out, const hr_type *type);
// One value, to the bit, but without its type.
void hr_sign_value(hr_signature *out, const hr_vector *vector, uint32_t row);
// Accepts NULL.
void hr_sign_expr(hr_signature *out, const hr_expr *expr);
void hr_sign_exprs(hr_signature *out, const hr_expr *const *list, uint32_t count);
