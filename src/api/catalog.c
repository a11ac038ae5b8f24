#include "api/catalog.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct hr_catalog_entry {
    hr_catalog_entry *next;
    hr_provider *provider; // Or NULL.
    bool is_writable;
    const char *path; // After the name.
    char name[];
};

static void free_entry(hr_catalog_entry *entry) {
    if (entry != NULL) {
        hr_provider_release(entry->provider);
        free(entry);
    }
}

void hr_catalog_init(hr_catalog *catalog) {
    *catalog = (hr_catalog){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void hr_catalog_destroy(hr_catalog *catalog) {
    while (catalog->first != NULL) {
        hr_catalog_entry *entry = catalog->first;
        catalog->first = entry->next;
        free_entry(entry);
    }
    pthread_mutex_destroy(&catalog->lock);
}

// Puts `entry`, or nothing, in the place of the one of that name. Says whether there was one.
static bool replace(hr_catalog *catalog, const char *name, hr_catalog_entry *entry) {
    pthread_mutex_lock(&catalog->lock);
    hr_catalog_entry **link = &catalog->first;
    while (*link != NULL && strcasecmp((*link)->name, name) != 0) {
        link = &(*link)->next;
    }
    hr_catalog_entry *replaced = *link;
    const bool found = replaced != NULL;
    *link = found ? replaced->next : NULL;
    if (entry != NULL) {
        entry->next = *link;
        *link = entry;
    }
    pthread_mutex_unlock(&catalog->lock);
    free_entry(replaced);
    return found;
}

static hr_status put(hr_catalog *catalog, const char *name, const char *path, hr_provider *provider,
                     bool is_writable, hr_error *err) {
    const size_t name_size = strlen(name) + 1;
    const size_t path_size = strlen(path) + 1;
    hr_catalog_entry *entry = malloc(sizeof *entry + name_size + path_size);
    if (entry == NULL) {
        hr_provider_release(provider);
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    entry->provider = provider;
    entry->is_writable = is_writable;
    entry->path = memcpy(mempcpy(entry->name, name, name_size), path, path_size);
    replace(catalog, name, entry);
    return HR_OK;
}

hr_status hr_catalog_put(hr_catalog *catalog, const char *name, const char *path,
                         hr_provider *provider, hr_error *err) {
    return put(catalog, name, path, provider, false, err);
}

hr_status hr_catalog_put_writable(hr_catalog *catalog, const char *name, const char *path,
                                  hr_error *err) {
    return put(catalog, name, path, NULL, true, err);
}

bool hr_catalog_remove(hr_catalog *catalog, const char *name) {
    return replace(catalog, name, NULL);
}

void hr_catalog_exchange(hr_catalog *catalog, hr_catalog *unshared) {
    pthread_mutex_lock(&catalog->lock);
    hr_catalog_entry *first = catalog->first;
    catalog->first = unshared->first;
    pthread_mutex_unlock(&catalog->lock);
    unshared->first = first;
}

static hr_status copy_entries(const hr_catalog *catalog, hr_arena *arena,
                              const hr_named_table **tables, size_t *count, hr_error *err) {
    *count = 0;
    for (const hr_catalog_entry *entry = catalog->first; entry != NULL; entry = entry->next) {
        ++*count;
    }
    hr_named_table *copy = HR_NEW(arena, hr_named_table, *count, err);
    if (copy == NULL) {
        return HR_NO_MEMORY;
    }
    *tables = copy;
    for (const hr_catalog_entry *entry = catalog->first; entry != NULL; entry = entry->next) {
        copy->name = hr_arena_copy_text(arena, entry->name, strlen(entry->name), err);
        copy->path = hr_arena_copy_text(arena, entry->path, strlen(entry->path), err);
        if (copy->name == NULL || copy->path == NULL) {
            return HR_NO_MEMORY;
        }
        copy->provider = entry->provider;
        copy->is_writable = entry->is_writable;
        if (entry->provider != NULL) {
            HR_TRY(hr_provider_hold(entry->provider, arena, err));
        }
        copy++;
    }
    return HR_OK;
}

hr_status hr_catalog_list(hr_catalog *catalog, hr_arena *arena, const hr_named_table **tables,
                          size_t *count, hr_error *err) {
    pthread_mutex_lock(&catalog->lock);
    const hr_status status = copy_entries(catalog, arena, tables, count, err);
    pthread_mutex_unlock(&catalog->lock);
    return status;
}
