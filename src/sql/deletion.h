// deletion.h: a DELETE statement. It is read apart from the others, since it has no plan of its
// own: whoever carries it out puts its condition into queries.
#pragma once

#include "memory/arena.h"

// Its texts live in an arena.
typedef struct {
    const char *table; // A name, or a path.
    bool is_path;
    int32_t position;
    const char *alias;     // What the condition may call the table.
    const char *condition; // As it was written, from its first token to its last.
    int32_t condition_position;
} hr_deletion;

// It looks only at the first word.
bool hr_sql_is_deletion(const char *sql);
HR_MUST_USE hr_status hr_sql_read_deletion(hr_arena *arena, const char *sql, hr_deletion *out,
                                           hr_error *err);
