// member.h: a column, or a field within its structs, as --time and --sort name one: user.id.
#pragma once

#include "vector/vector.h"

#define HR_MEMBER_DEPTH_MAX 32

typedef struct {
    const hr_field *field; // The innermost. It is borrowed from the schema.
    uint32_t column;
    uint32_t depth; // 0 for a whole column.
    uint32_t places[HR_MEMBER_DEPTH_MAX];
} hr_member;

// Names match as in SQL: exactly, or else without regard to case. They may hold points of their
// own. `option` is for messages.
HR_MUST_USE hr_status hr_member_find(const hr_schema *schema, const char *name, const char *option,
                                     hr_member *out, hr_error *err);

// `column` is the vector of the member's column. *out borrows from it, and from `arena`.
HR_MUST_USE hr_status hr_member_values(const hr_member *member, const hr_vector *column,
                                       hr_arena *arena, hr_vector *out, hr_error *err);
