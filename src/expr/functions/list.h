// list.h: for functions that cut a string into a list of strings.
#pragma once

#include "expr/function.h"

// Gives each piece of a row to hr_list_add_piece. The first argument is not null there.
typedef hr_status hr_cut_function(hr_call *call, uint32_t row);

// `piece` is borrowed; one whose data is NULL is a null.
static inline void hr_list_add_piece(hr_call *call, hr_bytes piece) {
    hr_buffer_append(call->out, &piece, sizeof piece);
}

// The body of a vector function, whose result is null where its first argument is.
HR_MUST_USE hr_status hr_list_cut_rows(hr_call *call, hr_cut_function *cut, hr_vector *out);

static inline const hr_type *hr_list_of_strings(const hr_site *site) {
    return hr_type_list(site->builder->arena, hr_type_of(HR_TYPE_STRING), site->builder->err);
}
