// keeper.c: the thread that decides which copies start. copies.h describes the whole.
#include "remote/copies.h"
#include "remote/pause.h"
#include "task/thread.h"

// Other processes tell nobody when they finish a copy or let go of one, so the keeper looks again.
#define CLAIM_RETRY_NS (HR_PAUSE_STEP_MS * HR_NS_PER_MS)
#define ROOM_RETRY_NS (100 * HR_NS_PER_MS)
// Files that are always in use by one query or another would otherwise keep an urgent copy out.
#define ROOM_PATIENCE_NS (10 * HR_NS_PER_SECOND)

// One look at a queued copy, made without the lock.
typedef struct {
    hr_copy *copy;
    bool may_start;
    hr_room_policy policy;

    hr_copy_state state; // After.
    bool lacks_room;
} turn;

// One more for each range, until there are enough.
static hr_status start_fetchers(hr_disk_cache *cache, uint64_t size_bytes, hr_error *err) {
    const uint64_t count = cache->fetcher_count + hr_divide_up(size_bytes, HR_REQUEST_BYTES_MAX);
    hr_status status = HR_OK;
    while (status == HR_OK && cache->fetcher_count < HR_MIN(count, HR_FETCHERS_MAX)) {
        status = hr_thread_start(&cache->fetchers[cache->fetcher_count], "hr-fetcher",
                                 hr_fetcher_run, cache, err);
        cache->fetcher_count += status == HR_OK;
    }
    return cache->fetcher_count > 0 ? HR_OK : status;
}

static bool find_on_disk(turn *self) {
    const hr_copy *copy = self->copy;
    if (hr_disk_entry_exists(copy->cache->folder, copy->entry, copy->range.size_bytes)) {
        (void)hr_disk_entry_stamp(copy->cache->folder, copy->entry, hr_disk_entry_clock_ns());
        self->state = HR_COPY_READY;
    }
    return self->state == HR_COPY_READY;
}

static hr_status take_turn(turn *self, hr_error *err) {
    hr_copy *copy = self->copy;
    hr_cache_folder *folder = copy->cache->folder;
    if (!copy->is_held) {
        HR_TRY(hr_disk_entry_hold(folder, copy->entry, &copy->is_held, err));
    }
    if (!copy->is_held || find_on_disk(self) || !self->may_start) {
        return HR_OK;
    }
    HR_TRY(hr_disk_draft_claim(folder, copy->entry, &copy->draft, err));
    if (copy->draft.folder == NULL || find_on_disk(self)) {
        return HR_OK;
    }
    HR_TRY(start_fetchers(copy->cache, copy->range.size_bytes, err));
    HR_TRY(hr_disk_draft_begin(&copy->draft, copy->range.size_bytes, self->policy, err));
    self->lacks_room = copy->draft.part < 0;
    self->state = self->lacks_room ? HR_COPY_QUEUED : HR_COPY_FETCHING;
    return HR_OK;
}

// Room goes to what is urgent before any is spent on reading ahead.
static bool may_read_ahead(const hr_disk_cache *cache) {
    const hr_copy *copy;
    TAILQ_FOREACH(copy, &cache->queued, in_list) {
        if (copy->urgent_since_ns != 0 && copy->lacks_room) {
            return false;
        }
    }
    return !hr_fetchers_are_busy(cache);
}

// The first copy that is due, with urgent ones before all others.
static turn choose_turn(const hr_disk_cache *cache) {
    const uint64_t now_ns = hr_clock_ns();
    turn chosen = {.may_start = may_read_ahead(cache), .policy = HR_ROOM_WAIT};
    hr_copy *copy;
    TAILQ_FOREACH(copy, &cache->queued, in_list) {
        if (copy->retry_ns > now_ns) {
            continue;
        }
        if (copy->urgent_since_ns != 0) {
            const bool is_patient = now_ns - copy->urgent_since_ns < ROOM_PATIENCE_NS;
            return (turn){copy, true, .policy = is_patient ? HR_ROOM_WAIT_IF_DUE : HR_ROOM_EXCEED};
        }
        if (chosen.copy == NULL && (chosen.may_start || !copy->is_missing)) {
            chosen.copy = copy;
        }
    }
    return chosen;
}

// Called and returns with the lock held.
static void serve(hr_disk_cache *cache, turn *self) {
    hr_copy *copy = self->copy;
    const uint64_t urgent_since_ns = copy->urgent_since_ns;
    copy->thread_count++;
    pthread_mutex_unlock(&cache->lock);
    hr_error err;
    const hr_status status = take_turn(self, &err);
    if (self->state != HR_COPY_FETCHING) {
        hr_disk_draft_end(&copy->draft);
    }
    pthread_mutex_lock(&cache->lock);
    if (status != HR_OK) {
        copy->failure = err;
        hr_error_prefix(&copy->failure, HR_S3_SCHEME "%s/%s", copy->bucket, copy->object.key);
        self->state = HR_COPY_FAILED;
    }
    copy->is_missing = true;
    copy->lacks_room = self->lacks_room;
    if (self->may_start && copy->urgent_since_ns == urgent_since_ns) {
        copy->retry_ns = hr_clock_ns() + (self->lacks_room ? ROOM_RETRY_NS : CLAIM_RETRY_NS);
    }
    hr_copy_leave(copy, self->state);
}

void *hr_keeper_run(void *context) {
    hr_disk_cache *cache = context;
    uint64_t seen_count = 0;
    uint64_t trimmed_count = 0;
    pthread_mutex_lock(&cache->lock);
    while (!cache->keeper_must_end) {
        if (seen_count != cache->release_count) {
            seen_count = cache->release_count;
            hr_copy *copy;
            TAILQ_FOREACH(copy, &cache->queued, in_list) {
                copy->retry_ns = copy->lacks_room ? 0 : copy->retry_ns;
            }
        }
        turn next = choose_turn(cache);
        if (next.copy != NULL) {
            serve(cache, &next);
        } else if (trimmed_count != seen_count) {
            trimmed_count = seen_count;
            pthread_mutex_unlock(&cache->lock);
            hr_cache_folder_trim(cache->folder);
            pthread_mutex_lock(&cache->lock);
        } else if (!TAILQ_EMPTY(&cache->queued)) {
            hr_pause_on(&cache->keeper_woken, &cache->lock);
        } else {
            pthread_cond_wait(&cache->keeper_woken, &cache->lock);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}
