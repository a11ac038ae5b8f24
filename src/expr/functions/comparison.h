// comparison.h: what comparisons and IN share with each other, and with reasoning about bounds.
#pragma once

#include "expr/function.h"

// A comparison's variant is the set of outcomes for which it is true.
enum { HR_LESS = 1, HR_EQUAL = 2, HR_GREATER = 4 };

static inline bool hr_outcome_in(int outcomes, int order) {
    return (outcomes & (order < 0 ? HR_LESS : order == 0 ? HR_EQUAL : HR_GREATER)) != 0;
}

// A comparison of strings or binaries with a constant.
typedef struct {
    hr_bytes constant;
    int outcomes;
} hr_text_order;

// The constants of an IN list, as an open-addressing table of keys or of bytes.
typedef struct {
    const hr_i128 *keys;   // NULL for bytes. HR_I128_MAX marks a free slot.
    const hr_bytes *texts; // NULL data marks a free slot.
    uint32_t slot_count;   // A power of two.
} hr_value_set;

// Casts two values, neither null, until they can be compared: both have keys that hr_key_factors or
// hr_keys_equal_to can relate, or they have the same values. A constant goes second.
bool hr_make_comparable(hr_site *site, const hr_expr **a, const hr_expr **b, bool ordered);

const hr_expr *hr_bind_in(hr_site *site);
