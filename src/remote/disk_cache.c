#include "remote/disk_cache.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "remote/copies.h"
#include "remote/pause.h"
#include "remote/settings.h"
#include "task/thread.h"

#define HOME_LIMIT_BYTES (10 * (uint64_t)HR_GIB)

hr_status hr_disk_cache_open(hr_memory *budget, const char *folder, uint64_t limit_bytes,
                             hr_disk_cache **out, hr_error *err) {
    hr_disk_cache *cache = *out = hr_alloc(budget, sizeof *cache, err);
    if (cache == NULL) {
        return HR_NO_MEMORY;
    }
    *cache = (hr_disk_cache){.memory = budget,
                             .parent = folder,
                             .limit_bytes = limit_bytes,
                             .connect_lock = PTHREAD_MUTEX_INITIALIZER,
                             .watch_lock = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .keeper_woken = PTHREAD_COND_INITIALIZER,
                             .fetcher_woken = PTHREAD_COND_INITIALIZER,
                             .settled = PTHREAD_COND_INITIALIZER,
                             .queued = TAILQ_HEAD_INITIALIZER(cache->queued),
                             .fetching = TAILQ_HEAD_INITIALIZER(cache->fetching)};
    return HR_OK;
}

static void tell(hr_disk_cache *cache, bool *flag, pthread_cond_t *condition) {
    pthread_mutex_lock(&cache->lock);
    *flag = true;
    pthread_cond_broadcast(condition);
    pthread_mutex_unlock(&cache->lock);
}

void hr_disk_cache_close(hr_disk_cache *cache) {
    if (cache == NULL) {
        return;
    }
    if (cache->has_keeper) {
        tell(cache, &cache->keeper_must_end, &cache->keeper_woken);
        pthread_join(cache->keeper, NULL);
        tell(cache, &cache->fetchers_must_end, &cache->fetcher_woken);
        for (uint32_t i = 0; i < cache->fetcher_count; i++) {
            pthread_join(cache->fetchers[i], NULL);
        }
        hr_cache_folder_trim(cache->folder);
    }
    hr_cache_folder_close(cache->folder);
    hr_s3_close(cache->s3);
    pthread_cond_destroy(&cache->settled);
    pthread_cond_destroy(&cache->fetcher_woken);
    pthread_cond_destroy(&cache->keeper_woken);
    pthread_mutex_destroy(&cache->lock);
    pthread_mutex_destroy(&cache->watch_lock);
    pthread_mutex_destroy(&cache->connect_lock);
    hr_free(cache->memory, cache, sizeof *cache);
}

hr_disk_cache_stats hr_disk_cache_read_stats(hr_disk_cache *cache) {
    hr_disk_cache_stats stats = {.downloaded_bytes = cache->downloaded_bytes};
    if (cache->folder != NULL) {
        stats.folder = hr_cache_folder_read_stats(cache->folder);
    }
    return stats;
}

static hr_status open_folder(const hr_disk_cache *cache, hr_cache_folder **out, hr_error *err) {
    const char *home = hr_s3_variable("HOME");
    const char *caches = hr_s3_variable("XDG_CACHE_HOME");
    const char *given = cache->parent;
    char path[PATH_MAX];
    if (home != NULL && strncmp(given, "~/", 2) == 0) {
        (void)snprintf(path, sizeof path, "%s%s", home, given + 1);
    } else if (*given != '\0') {
        (void)snprintf(path, sizeof path, "%s", given);
    } else if (caches != NULL && *caches == '/') {
        (void)snprintf(path, sizeof path, "%s/headrace", caches);
    } else if (home != NULL) {
        (void)snprintf(path, sizeof path, "%s/.cache/headrace", home);
    } else {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "s3:// needs a folder for its downloads; set --disk-cache, or HOME");
    }
    const bool is_modest = cache->limit_bytes == 0 && *given == '\0';
    return hr_cache_folder_open(cache->memory, path,
                                is_modest ? HOME_LIMIT_BYTES : cache->limit_bytes, out, err);
}

hr_status hr_disk_cache_use_folder(hr_disk_cache *cache, hr_cache_folder **out, hr_error *err) {
    pthread_mutex_lock(&cache->connect_lock);
    *out = cache->folder;
    const hr_status status = *out == NULL ? open_folder(cache, out, err) : HR_OK;
    cache->folder = *out;
    pthread_mutex_unlock(&cache->connect_lock);
    return status;
}

hr_status hr_disk_cache_connect(hr_disk_cache *cache, hr_s3 **s3, hr_error *err) {
    pthread_mutex_lock(&cache->connect_lock);
    const hr_status status = cache->s3 == NULL ? hr_s3_open(cache->memory, &cache->s3, err) : HR_OK;
    *s3 = cache->s3;
    pthread_mutex_unlock(&cache->connect_lock);
    hr_cache_folder *folder = NULL;
    return status == HR_OK ? hr_disk_cache_use_folder(cache, &folder, err) : status;
}

hr_cache_folder *hr_disk_cache_folder(const hr_disk_cache *cache) {
    return cache->folder;
}

// ---- Names ----

static XXH128_hash_t hash_text(const char *text) {
    return XXH3_128bits(text, strlen(text));
}

hr_disk_entry hr_remote_file_entry(const hr_disk_cache *cache, const hr_remote_file *file,
                                   hr_disk_entry_kind kind) {
    const XXH128_hash_t parts[] = {hash_text(hr_s3_endpoint(cache->s3)),
                                   hash_text(file->bucket),
                                   hash_text(file->object.key),
                                   hash_text(file->object.etag),
                                   {.low64 = file->object.size_bytes, .high64 = kind}};
    const XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    return (hr_disk_entry){{hash.high64, hash.low64}, kind};
}

// The time stands for the version on any machine, whatever name that has for the service.
hr_file_id hr_remote_file_identify(const hr_disk_cache *cache, const hr_remote_file *file) {
    const hr_disk_entry entry = hr_remote_file_entry(cache, file, HR_DISK_COPY);
    return (hr_file_id){.device = entry.hash[0],
                        .inode = entry.hash[1],
                        .size_bytes = file->object.size_bytes,
                        .modified_ns = (int64_t)hash_text(file->object.etag).low64};
}

hr_disk_entry hr_object_range_entry(const hr_disk_cache *cache, const hr_remote_file *file,
                                    hr_object_range range) {
    const hr_disk_entry whole = hr_remote_file_entry(cache, file, HR_DISK_COPY);
    return range.size_bytes == file->object.size_bytes
               ? whole
               : hr_disk_entry_derive(whole, &range, sizeof range);
}

// ---- Copies. All of these need the lock. ----

// The link that points to the entry's copy, or else to NULL.
static hr_copy **find_link(hr_disk_cache *cache, hr_disk_entry entry) {
    hr_copy **link = &cache->buckets[entry.hash[0] % HR_COPY_BUCKETS];
    while (*link != NULL && memcmp((*link)->entry.hash, entry.hash, sizeof entry.hash) != 0) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

static hr_copy_list *list_of(const hr_copy *copy) {
    return copy->state == HR_COPY_QUEUED     ? &copy->cache->queued
           : copy->state == HR_COPY_FETCHING ? &copy->cache->fetching
                                             : NULL;
}

static void join_list(hr_copy *copy) {
    hr_copy_list *list = list_of(copy);
    if (list != NULL) {
        TAILQ_INSERT_TAIL(list, copy, in_list);
    }
}

static void leave_list(hr_copy *copy) {
    hr_copy_list *list = list_of(copy);
    if (list != NULL) {
        TAILQ_REMOVE(list, copy, in_list);
    }
}

// Whoever wants the entry next starts afresh.
static void forget(hr_copy *copy) {
    hr_disk_cache *cache = copy->cache;
    *find_link(cache, copy->entry) = copy->next_in_bucket;
    if (copy->is_held) {
        hr_disk_entry_let_go(cache->folder, copy->entry);
        cache->release_count++;
        pthread_cond_signal(&cache->keeper_woken);
    }
}

static void end_if_unwanted(hr_copy *copy) {
    if (copy->wants != NULL) {
        return;
    }
    if (copy->state == HR_COPY_FETCHING) {
        copy->transfer.cancelled = true;
        pthread_cond_signal(&copy->cache->fetcher_woken);
    } else if (copy->thread_count == 0) {
        leave_list(copy);
        if (copy->state != HR_COPY_FAILED) {
            forget(copy);
        }
        hr_free(copy->cache->memory, copy, copy->allocated_bytes);
    }
}

void hr_copy_leave(hr_copy *copy, hr_copy_state state) {
    hr_disk_cache *cache = copy->cache;
    copy->thread_count--;
    if (state != copy->state) {
        leave_list(copy);
        copy->state = state;
        join_list(copy);
        pthread_cond_signal(&cache->keeper_woken);
        pthread_cond_signal(&cache->fetcher_woken);
    }
    if (state == HR_COPY_FAILED) {
        forget(copy);
    }
    end_if_unwanted(copy);
    if (state == HR_COPY_READY || state == HR_COPY_FAILED) {
        pthread_cond_broadcast(&cache->settled);
        pthread_mutex_unlock(&cache->lock);
        pthread_mutex_lock(&cache->watch_lock);
        hr_disk_watcher *watcher;
        LIST_FOREACH(watcher, &cache->watchers, in_list) {
            watcher->wake(watcher);
        }
        pthread_mutex_unlock(&cache->watch_lock);
        pthread_mutex_lock(&cache->lock);
    }
}

// ---- Wants ----

static hr_copy *make_copy(hr_disk_cache *cache, const hr_remote_file *file, hr_object_range range,
                          hr_error *err) {
    const hr_s3_object *object = &file->object;
    const size_t size =
        sizeof(hr_copy) + strlen(file->bucket) + strlen(object->key) + strlen(object->etag) + 3;
    hr_copy *copy = hr_alloc(cache->memory, size, err);
    if (copy == NULL) {
        return NULL;
    }
    *copy = (hr_copy){.cache = cache,
                      .allocated_bytes = size,
                      .entry = hr_object_range_entry(cache, file, range),
                      .range = range,
                      .bucket = copy->text};
    char *key = stpcpy(copy->text, file->bucket) + 1;
    char *etag = stpcpy(key, object->key) + 1;
    memcpy(etag, object->etag, strlen(object->etag) + 1);
    copy->object = (hr_s3_object){key, etag, object->size_bytes};
    return copy;
}

hr_status hr_disk_want_start(hr_disk_cache *cache, const hr_remote_file *file,
                             hr_object_range range, hr_disk_want *want, hr_error *err) {
    HR_ASSERT(range.size_bytes > 0);
    hr_copy *fresh = make_copy(cache, file, range, err);
    if (fresh == NULL) {
        return HR_NO_MEMORY;
    }
    pthread_mutex_lock(&cache->lock);
    const hr_status status =
        cache->has_keeper ? HR_OK
                          : hr_thread_start(&cache->keeper, "hr-keeper", hr_keeper_run, cache, err);
    if (status == HR_OK) {
        cache->has_keeper = true;
        hr_copy **link = find_link(cache, fresh->entry);
        if (*link == NULL) {
            join_list(*link = fresh);
            pthread_cond_signal(&cache->keeper_woken);
        }
        want->copy = *link;
        want->next = want->copy->wants;
        want->copy->wants = want;
    }
    pthread_mutex_unlock(&cache->lock);
    if (want->copy != fresh) {
        hr_free(cache->memory, fresh, fresh->allocated_bytes);
    }
    return status;
}

static hr_status poll_locked(hr_disk_want *want, bool is_urgent, bool *is_ready, hr_error *err) {
    hr_copy *copy = want->copy;
    want->is_urgent |= is_urgent;
    if (is_urgent && copy->urgent_since_ns == 0) {
        copy->urgent_since_ns = hr_clock_ns();
        copy->retry_ns = 0;
        pthread_cond_signal(&copy->cache->keeper_woken);
    }
    *is_ready = copy->state == HR_COPY_READY;
    if (is_urgent && copy->state == HR_COPY_FAILED) {
        *err = copy->failure;
        return err->status;
    }
    return HR_OK;
}

hr_status hr_disk_want_poll(hr_disk_want *want, bool is_urgent, bool *is_ready, hr_error *err) {
    hr_disk_cache *cache = want->copy->cache;
    pthread_mutex_lock(&cache->lock);
    const hr_status status = poll_locked(want, is_urgent, is_ready, err);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

hr_status hr_disk_want_wait(hr_disk_want *want, hr_error *err) {
    hr_disk_cache *cache = want->copy->cache;
    bool is_ready = false;
    pthread_mutex_lock(&cache->lock);
    hr_status status = poll_locked(want, true, &is_ready, err);
    while (status == HR_OK && !is_ready) {
        hr_pause_on(&cache->settled, &cache->lock);
        status = hr_pause_check(want->activity, err);
        status = status == HR_OK ? poll_locked(want, true, &is_ready, err) : status;
    }
    pthread_mutex_unlock(&cache->lock);
    return status;
}

void hr_disk_want_drop(hr_disk_want *want) {
    hr_copy *copy = want->copy;
    if (copy == NULL) {
        return;
    }
    hr_disk_cache *cache = copy->cache;
    pthread_mutex_lock(&cache->lock);
    bool is_urgent = false;
    for (hr_disk_want **link = &copy->wants; *link != NULL;) {
        if (*link == want) {
            *link = want->next;
        } else {
            is_urgent |= (*link)->is_urgent;
            link = &(*link)->next;
        }
    }
    copy->urgent_since_ns = is_urgent ? copy->urgent_since_ns : 0;
    want->copy = NULL;
    end_if_unwanted(copy);
    pthread_mutex_unlock(&cache->lock);
}

void hr_disk_cache_watch(hr_disk_cache *cache, hr_disk_watcher *watcher) {
    pthread_mutex_lock(&cache->watch_lock);
    LIST_INSERT_HEAD(&cache->watchers, watcher, in_list);
    pthread_mutex_unlock(&cache->watch_lock);
}

void hr_disk_cache_unwatch(hr_disk_cache *cache, hr_disk_watcher *watcher) {
    pthread_mutex_lock(&cache->watch_lock);
    LIST_REMOVE(watcher, in_list);
    pthread_mutex_unlock(&cache->watch_lock);
}
