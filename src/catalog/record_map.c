#include "catalog/record_map.h"

#include "vector/hash.h"

// ---- The map holds one reference to each record in it. These need its lock. ----

static uint64_t hash_path(const char *path) {
    return hr_hash_bytes((hr_bytes){path, strlen(path)});
}

// The link that points to the path's record, or else to NULL.
static hr_file_record **find_link(hr_record_map *map, const char *path, uint64_t hash) {
    hr_file_record **link = &map->buckets[hash % HR_RECORD_BUCKETS];
    while (*link != NULL &&
           ((*link)->path_hash != hash || strcmp(hr_io_file_path((*link)->io), path) != 0)) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

static void leave_order(hr_record_map *map, hr_file_record *record) {
    *(record->newer == NULL ? &map->newest : &record->newer->older) = record->older;
    *(record->older == NULL ? &map->oldest : &record->older->newer) = record->newer;
}

static void become_newest(hr_record_map *map, hr_file_record *record) {
    record->newer = NULL;
    record->older = map->newest;
    *(map->newest == NULL ? &map->oldest : &map->newest->newer) = record;
    map->newest = record;
}

// The map's reference passes to the caller.
static hr_file_record *take_out(hr_record_map *map, hr_file_record **link) {
    hr_file_record *record = *link;
    *link = record->next_in_bucket;
    leave_order(map, record);
    return record;
}

// ---- These take the lock themselves. ----

size_t hr_record_map_reclaim(void *context, size_t wanted_bytes) {
    hr_record_map *map = context;
    hr_file_record *evicted = NULL;
    size_t freed_bytes = 0;
    pthread_mutex_lock(&map->lock);
    for (hr_file_record *record = map->oldest; record != NULL && freed_bytes < wanted_bytes;
         record = record->newer) {
        if (atomic_load(&record->references) == 1) {
            take_out(map, find_link(map, hr_io_file_path(record->io), record->path_hash));
            record->next_in_bucket = evicted;
            evicted = record;
            freed_bytes += record->arena.size_bytes;
        }
    }
    pthread_mutex_unlock(&map->lock);
    while (evicted != NULL) {
        hr_file_record *next = evicted->next_in_bucket;
        hr_file_record_release(evicted);
        evicted = next;
    }
    return freed_bytes;
}

hr_file_record *hr_record_map_recall(hr_record_map *map, const char *path) {
    const uint64_t hash = hash_path(path);
    pthread_mutex_lock(&map->lock);
    hr_file_record *record = *find_link(map, path, hash);
    if (record != NULL) {
        hr_file_retain(record->first_part);
        leave_order(map, record);
        become_newest(map, record);
    }
    pthread_mutex_unlock(&map->lock);
    return record;
}

void hr_record_map_forget(hr_record_map *map, hr_file_record *record) {
    pthread_mutex_lock(&map->lock);
    hr_file_record **link = find_link(map, hr_io_file_path(record->io), record->path_hash);
    hr_file_record *removed = *link == record ? take_out(map, link) : NULL;
    pthread_mutex_unlock(&map->lock);
    hr_file_record_release(removed);
}

hr_file_record *hr_record_map_remember(hr_record_map *map, hr_file_record *fresh) {
    const char *path = hr_io_file_path(fresh->io);
    fresh->path_hash = hash_path(path);
    hr_file_record *dropped = fresh;
    pthread_mutex_lock(&map->lock);
    hr_file_record **link = find_link(map, path, fresh->path_hash);
    if (*link == NULL || !hr_file_record_is_version(*link, hr_io_file_identity(fresh->io))) {
        dropped = *link == NULL ? NULL : take_out(map, link);
        fresh->next_in_bucket = *link;
        *link = fresh;
        become_newest(map, fresh);
    }
    hr_file_record *kept = *link;
    hr_file_retain(kept->first_part);
    pthread_mutex_unlock(&map->lock);
    hr_file_record_release(dropped);
    return kept;
}
