// drift.h: finds the type that can hold a column whose type differs from file to file.
// Results live in `arena`, and borrow from the inputs.
#pragma once

#include "vector/type.h"

#define HR_NO_FIELD UINT32_MAX

// Sets places[i] to the place in `known` of fields[i]. The nth field of a name matches the nth
// known field of that name. Those left over match in any letter case, or else get the places
// from `known_count` on, in order.
HR_MUST_USE hr_status hr_drift_match(const hr_field *known, uint32_t known_count,
                                     const hr_field *fields, uint32_t field_count,
                                     hr_memory *memory, uint32_t *places, hr_error *err);

// Sets (*places)[i] to the place of the ith part of `type` in `joint`, to which it was widened.
HR_MUST_USE hr_status hr_drift_find_parts(const hr_type *type, const hr_type *joint,
                                          hr_arena *arena, uint32_t **places, hr_error *err);

// Widens *joint so that it can also hold `other`; or leaves it alone and sets *conflict.
HR_MUST_USE hr_status hr_drift_join(hr_field *joint, const hr_field *other, hr_arena *arena,
                                    bool *conflict, hr_error *err);
// The same for a table that has a ledger, where values that differ in kind become strings, as they
// do within one file of text. Only the innermost field that differs does so.
HR_MUST_USE hr_status hr_drift_join_or_text(hr_field *joint, const hr_field *other, hr_arena *arena,
                                            bool *conflict, hr_error *err);
