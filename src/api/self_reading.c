#include "api/self_reading.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "provider/files.h"

// A URL stays as it is. False if there is no such folder.
static bool resolve(const char *path, int size, char out[PATH_MAX]) {
    char given[PATH_MAX];
    snprintf(hr_s3_is_url(path) ? out : given, PATH_MAX, "%.*s", size, path);
    return hr_s3_is_url(path) || realpath(given, out) != NULL;
}

static bool has_file_in(const hr_table *files, const char *table) {
    hr_bytes last = {"", 0};
    for (uint32_t i = 0; i < hr_table_file_count(files); i++) {
        const char *path = hr_table_file(files, i)->path;
        const char *slash = strrchr(path, '/');
        const hr_bytes folder =
            slash != NULL ? (hr_bytes){path, (size_t)(slash - path)} : (hr_bytes){".", 1};
        char real[PATH_MAX];
        if ((folder.size != last.size || memcmp(folder.data, last.data, last.size) != 0) &&
            resolve(folder.data, (int)folder.size, real) &&
            strncmp(real, table, strlen(table)) == 0 && strchr("/", real[strlen(table)]) != NULL) {
            return true;
        }
        last = folder;
    }
    return false;
}

static bool reads(const hr_plan *plan, const char *table) {
    const hr_table *files = plan->kind == HR_PLAN_SCAN ? hr_provider_files(plan->scan.table) : NULL;
    bool is_found = files != NULL && has_file_in(files, table);
    const bool has_inputs = plan->kind != HR_PLAN_CTE || plan->cte.is_first_use;
    for (uint32_t i = 0; has_inputs && !is_found && hr_plan_input_at(plan, i) != NULL; i++) {
        is_found = reads(hr_plan_input_at(plan, i), table);
    }
    return is_found;
}

hr_status hr_refuse_self_reading(const hr_plan *plan, const char *table, hr_error *err) {
    char real[PATH_MAX];
    return resolve(table, (int)strlen(table), real) && reads(plan, real)
               ? hr_fail(err, HR_UNSUPPORTED,
                         "the query reads %s, so its rows would be added to those that it read; "
                         "write to another table, or give --again if that is meant",
                         table)
               : HR_OK;
}
