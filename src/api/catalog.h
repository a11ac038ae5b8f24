// catalog.h: an engine's named tables. Names match in any letter case. For any number of threads.
#pragma once

#include <pthread.h>

#include "sql/sql.h"

typedef struct hr_catalog_entry hr_catalog_entry;

typedef struct {
    pthread_mutex_t lock;
    hr_catalog_entry *first; // In the order in which the names were first given.
} hr_catalog;

void hr_catalog_init(hr_catalog *catalog);
void hr_catalog_destroy(hr_catalog *catalog);

// Replaces any table of that name. The table is the files at `path`, unless there is a `provider`,
// which this takes over, also on failure.
HR_MUST_USE hr_status hr_catalog_put(hr_catalog *catalog, const char *name, const char *path,
                                     hr_provider *provider, hr_error *err);
// The same for files that DELETE may change.
HR_MUST_USE hr_status hr_catalog_put_writable(hr_catalog *catalog, const char *name,
                                              const char *path, hr_error *err);
// False if there is no such table.
bool hr_catalog_remove(hr_catalog *catalog, const char *name);

// Gives each the tables of the other, at once. No other thread may be using `unshared`.
void hr_catalog_exchange(hr_catalog *catalog, hr_catalog *unshared);

// Copies the tables into `arena`. Their providers stay good for as long as it holds them.
HR_MUST_USE hr_status hr_catalog_list(hr_catalog *catalog, hr_arena *arena,
                                      const hr_named_table **tables, size_t *count, hr_error *err);
