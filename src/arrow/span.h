// span.h: appends many rows at once, for the common types that have no children. append.c can
// append any type, but looks at each row several times.
#pragma once

#include "arrow/array.h"

// `count` of `rows`, from position `first`.
typedef struct {
    const hr_vector *vector;
    hr_rows rows;
    uint32_t first;
    uint32_t count;
} hr_arrow_span;

bool hr_arrow_takes_spans(const hr_arrow_array *array, const hr_vector *vector);
// As hr_arrow_array_append.
HR_MUST_USE hr_status hr_arrow_append_span(hr_arrow_array *array, hr_arrow_span from,
                                           hr_error *err);
