// fetcher.c: the threads that download copies, a range at a time. copies.h describes the whole.
#include "remote/copies.h"

#define REPORT_BYTES (256 * HR_KIB)

typedef struct {
    hr_copy *copy;
    uint64_t unreported_bytes;
} transfer;

static uint64_t bytes_left(const hr_copy *copy) {
    return copy->transfer.cancelled ? 0 : copy->range.size_bytes - copy->next_offset;
}

bool hr_fetchers_are_busy(const hr_disk_cache *cache) {
    uint64_t range_count = 0;
    const hr_copy *copy;
    TAILQ_FOREACH(copy, &cache->fetching, in_list) {
        range_count += hr_divide_up(bytes_left(copy), HR_REQUEST_BYTES_MAX);
    }
    return range_count >= HR_FETCHERS_MAX / 2;
}

// A copy that is to be concluded; else the urgent one with the fewest threads, so that queries
// share them; else the oldest.
static hr_copy *choose_copy(const hr_disk_cache *cache) {
    hr_copy *chosen = NULL;
    hr_copy *copy;
    TAILQ_FOREACH(copy, &cache->fetching, in_list) {
        if (bytes_left(copy) == 0) {
            if (copy->thread_count == 0) {
                return copy;
            }
        } else if (chosen == NULL ||
                   (copy->urgent_since_ns != 0 &&
                    (chosen->urgent_since_ns == 0 || copy->thread_count < chosen->thread_count))) {
            chosen = copy;
        }
    }
    return chosen;
}

// With the lock held.
static void report(transfer *self) {
    hr_count(&self->copy->cache->downloaded_bytes, self->unreported_bytes);
    for (hr_disk_want *want = self->copy->wants; want != NULL; want = want->next) {
        want->downloaded_bytes += self->unreported_bytes;
        hr_count(&want->activity->downloaded_bytes, self->unreported_bytes);
    }
    self->unreported_bytes = 0;
}

static hr_status store_bytes(void *context, uint64_t offset, hr_bytes bytes, hr_error *err) {
    transfer *self = context;
    self->unreported_bytes += bytes.size;
    if (self->unreported_bytes >= REPORT_BYTES) {
        pthread_mutex_lock(&self->copy->cache->lock);
        report(self);
        pthread_mutex_unlock(&self->copy->cache->lock);
    }
    return hr_disk_draft_write(&self->copy->draft, offset - self->copy->range.offset, bytes, err);
}

// These two are called and return with the lock held.
static void fetch_range(hr_disk_cache *cache, hr_copy *copy) {
    const uint64_t offset = copy->next_offset;
    const uint64_t size_bytes = HR_MIN(bytes_left(copy), HR_REQUEST_BYTES_MAX);
    copy->next_offset += size_bytes;
    pthread_cond_signal(&cache->fetcher_woken);
    pthread_cond_signal(&cache->keeper_woken);
    pthread_mutex_unlock(&cache->lock);
    transfer self = {.copy = copy};
    hr_error err;
    hr_status status =
        hr_s3_read(cache->s3, &copy->transfer, copy->bucket, &copy->object,
                   copy->range.offset + offset, size_bytes, store_bytes, &self, &err);
    if (status == HR_OK) {
        status = hr_disk_draft_flush(&copy->draft, offset, size_bytes, &err);
    }
    pthread_mutex_lock(&cache->lock);
    report(&self);
    if (status != HR_OK && !copy->transfer.cancelled) {
        copy->failure = err;
        copy->transfer.cancelled = true;
    }
    hr_copy_leave(copy, HR_COPY_FETCHING);
}

static void conclude(hr_disk_cache *cache, hr_copy *copy) {
    const bool is_whole = !copy->transfer.cancelled;
    pthread_mutex_unlock(&cache->lock);
    hr_error err;
    const hr_status status =
        is_whole ? hr_disk_draft_publish(&copy->draft, hr_disk_entry_clock_ns(), &err) : HR_OK;
    hr_disk_draft_end(&copy->draft);
    pthread_mutex_lock(&cache->lock);
    if (status != HR_OK) {
        copy->failure = err;
    }
    copy->next_offset = 0;
    copy->transfer.cancelled = false;
    hr_copy_leave(copy, copy->failure.status != HR_OK ? HR_COPY_FAILED
                        : is_whole                    ? HR_COPY_READY
                                                      : HR_COPY_QUEUED);
}

void *hr_fetcher_run(void *context) {
    hr_disk_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    for (;;) {
        hr_copy *copy = choose_copy(cache);
        if (copy != NULL) {
            copy->thread_count++;
            (bytes_left(copy) > 0 ? fetch_range : conclude)(cache, copy);
        } else if (cache->fetchers_must_end) {
            break;
        } else {
            pthread_cond_wait(&cache->fetcher_woken, &cache->lock);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}
