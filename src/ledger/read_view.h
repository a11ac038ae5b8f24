// read_view.h: the commit that one statement sees of each table. Its first listing of a table
// chooses that, and its later ones, by whatever path, keep to it. For one thread at a time.
#pragma once

#include "memory/arena.h"

typedef struct hr_seen_commit hr_seen_commit;

typedef struct {
    hr_arena *arena; // Holds `seen`.
    hr_seen_commit *seen;
    uint32_t use_count; // Goes up with each listing that meets a table.
    // A listing failed with HR_BUSY, since files of the commit have been retired. The statement
    // can start again with a new view.
    bool is_lost;
} hr_read_view;

// `table` is a folder or a URL, as hr_location has it. False if the view has no commit of it yet.
bool hr_read_view_find(const hr_read_view *view, const char *table, uint64_t *number);
HR_MUST_USE hr_status hr_read_view_add(hr_read_view *view, const char *table, uint64_t number,
                                       hr_error *err);
