// redefine.h: replaces all of an engine's tables and views at once, as a server's reload does.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "headrace.h"

typedef struct {
    const char *name;
    const char *text; // A table's path, or a view's query.
    bool is_view;
    bool is_writable; // Of a table: as with hr_engine_register_writable.
} hr_relation;

// The views of the `init` file stay. On failure, so does everything else. A query that has been
// planned keeps what it had. Like that file, this checks only the syntax of a view.
HR_MUST_USE hr_status hr_engine_redefine(hr_engine *engine, const hr_relation *relations,
                                         size_t count, hr_error *err);
