// rights.h: what one user of the server may do.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <strings.h>

// The lists end with NULL. Their names match in any letter case, and "*" matches all.
typedef struct {
    const char *user;
    const char *const *readable; // Tables, and the engine's views and macros.
    const char *const *writable; // Tables.
    uint64_t memory_bytes;       // For each query; or 0, for no limit but the engine's.
    uint64_t timeout_ns;         // The same.
} hr_rights;

static inline bool hr_rights_name(const char *const *names, const char *name) {
    while (*names != NULL && strcasecmp(*names, "*") != 0 && strcasecmp(*names, name) != 0) {
        names++;
    }
    return *names != NULL;
}

// In these two, NULL stands for all rights.
static inline bool hr_rights_may_read(const hr_rights *rights, const char *name) {
    return rights == NULL || hr_rights_name(rights->readable, name);
}

static inline bool hr_rights_may_write(const hr_rights *rights, const char *name) {
    return rights == NULL || hr_rights_name(rights->writable, name);
}
