// cast.h: the routines of casts, by family. cast.c holds hr_expr_cast, which asks each in turn.
#pragma once

#include "expr/call.h"
#include "expr/zone.h"
#include "text/parse.h"

// What a cast does with a value that the new type cannot hold.
typedef enum {
    HR_CAST_PLAIN,    // It fails, unless rounding is enough.
    HR_CAST_TRY,      // It gives null, unless rounding is enough.
    HR_CAST_LOSSLESS, // It fails. For widening one file's type to its table's (table/drift.h).
} hr_cast_mode;

const hr_expr *hr_expr_cast_as(hr_expr_builder *builder, const hr_expr *value, const hr_type *type,
                               hr_cast_mode mode, int32_t position);

// Whether it is a cast from one integer type to another that holds all its values.
bool hr_expr_widens_integer(const hr_expr *expr);

// Each takes value types that differ. The routine has no functions if the cast is not of that
// family.
hr_routine hr_cast_number_routine(const hr_type *from, const hr_type *to);
hr_routine hr_cast_temporal_routine(const hr_type *from, const hr_type *to);
hr_routine hr_cast_text_routine(const hr_type *from, const hr_type *to);
hr_routine hr_cast_uuid_routine(const hr_type *from);
// Only for the widenings that may round.
hr_routine hr_cast_lossless_routine(const hr_type *from, const hr_type *to);
HR_MUST_USE hr_status hr_cast_nested_routine(hr_expr_builder *builder, const hr_type *from,
                                             const hr_type *to, hr_cast_mode mode, int32_t position,
                                             hr_routine *out);
HR_MUST_USE hr_status hr_cast_struct_to_map_routine(hr_expr_builder *builder, const hr_type *from,
                                                    const hr_type *to, hr_cast_mode mode,
                                                    int32_t position, hr_routine *out);

// A vector function for a cast from text to a nested type. *out has the shape of that type one
// level deep, with strings for its items, fields, or keys and values.
HR_MUST_USE hr_status hr_cast_split_text(hr_call *call, hr_vector *out);

static inline const hr_type *hr_cast_source(const hr_call *call) {
    return hr_type_value(call->expr->arguments[0]->type);
}

// Stores `value` times ten to the power of `shift` as the result, an integer or any decimal.
HR_MUST_USE hr_status hr_cast_return_shifted(hr_call *call, uint32_t row, hr_i128 value,
                                             int64_t shift);
// Stores nanoseconds as the result, a date, time, timestamp or duration. Dates and times round
// down, and the others to the nearest.
HR_MUST_USE hr_status hr_cast_return_nanoseconds(hr_call *call, uint32_t row, hr_i128 nanoseconds);

// The zones in which text is read. Either may be NULL.
typedef struct {
    const hr_zone
        *named; // Zones are read while an expression is built, so only a constant names one.
    const hr_zone *assumed; // For text with neither a zone nor an offset.
} hr_text_zones;

// For a result of `type`. `written` is what the text says, if it is a constant, or else NULL.
// NULL with builder->err filled on failure.
const hr_text_zones *hr_cast_prepare_zones(hr_expr_builder *builder, const hr_type *type,
                                           const hr_written_time *written);
// Stores a moment as the result, a date or a timestamp.
HR_MUST_USE hr_status hr_cast_return_written(hr_call *call, uint32_t row,
                                             const hr_written_time *written,
                                             const hr_text_zones *zones);
