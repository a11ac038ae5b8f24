#include "ledger/read_view.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "remote/s3.h"

struct hr_seen_commit {
    const char *table; // Resolved.
    uint64_t number;
    hr_seen_commit *next;
};

static const char *resolve(const char *table, char real[PATH_MAX]) {
    return !hr_s3_is_url(table) && realpath(table, real) != NULL ? real : table;
}

bool hr_read_view_find(const hr_read_view *view, const char *table, uint64_t *number) {
    char real[PATH_MAX];
    table = view->seen != NULL ? resolve(table, real) : table;
    for (const hr_seen_commit *each = view->seen; each != NULL; each = each->next) {
        if (strcmp(each->table, table) == 0) {
            *number = each->number;
            return true;
        }
    }
    return false;
}

hr_status hr_read_view_add(hr_read_view *view, const char *table, uint64_t number, hr_error *err) {
    char real[PATH_MAX];
    const char *name = hr_arena_printf(view->arena, err, "%s", resolve(table, real));
    hr_seen_commit *added = HR_NEW(view->arena, hr_seen_commit, 1, err);
    if (name == NULL || added == NULL) {
        return HR_NO_MEMORY;
    }
    *added = (hr_seen_commit){name, number, view->seen};
    view->seen = added;
    view->use_count++;
    return HR_OK;
}
