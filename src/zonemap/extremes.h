// extremes.h: the least and greatest of some values. Nothing here allocates or fails.
#pragma once

#include "vector/vector.h"

#define HR_EXTREME_TEXT_BYTES 31

// A value in its own storage, followed by zeros. A long string is cut, and if it is the greatest
// then ends in 0xFF, which is above every byte of UTF-8.
typedef union {
    struct {
        uint8_t size;
        char data[HR_EXTREME_TEXT_BYTES];
    } text;
    hr_i128 number;
} hr_extreme;

// Zero is the extremes of no rows.
typedef struct {
    hr_extreme min; // These two enclose the values that are neither null nor NaN,
    hr_extreme max;
    bool has_value; // if there are any.
    bool has_null;
    bool has_nan;
} hr_extremes;

static inline hr_bytes hr_extreme_text(const hr_extreme *extreme) {
    return (hr_bytes){extreme->text.data, HR_MIN(extreme->text.size, HR_EXTREME_TEXT_BYTES)};
}

// Storages here are HR_STORAGES_NUMBER, and HR_STORAGE_BYTES if it holds UTF-8.
void hr_extremes_widen(hr_extremes *seen, const hr_vector *flat);
// Whether the first row of a flat vector, which is neither null nor NaN, lies between them.
bool hr_extremes_enclose(const hr_extremes *seen, const hr_vector *value);
void hr_extremes_merge(hr_extremes *seen, const hr_extremes *other, hr_storage storage);
