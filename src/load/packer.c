#include "load/packer.h"

#include <pthread.h>

// Packing costs about what this many scans of the packed slice save.
#define REUSES_WHEN_DUE 8
// A table's columns pack to about half.
#define USUAL_SHRINKING 2
// A task holds about three times its unit, so with this much for each they take little from
// queries.
#define BUDGET_BYTES_FOR_A_TASK (256 * HR_MIB)
// In a smaller budget, making room for the work evicts more than packing saves.
#define BUDGET_BYTES_MIN (32 * HR_MIB)

typedef struct {
    hr_task task;
    hr_packer *packer;
    bool is_running;
} packing_task;

struct hr_packer {
    hr_memory *memory;
    hr_cache *cache;
    hr_workers *workers;
    atomic_bool is_closing;
    _Atomic uint64_t
        repeating_scan_id;          // The last that reused a slice while the cache was evicting.
    _Atomic uint32_t running_count; // Changes under the lock.

    pthread_mutex_t lock; // Guards each task's `is_running`. No other lock is taken under it.
    pthread_cond_t has_stopped;
    uint32_t task_count;
    packing_task tasks[];
};

static size_t packer_bytes(uint32_t task_count) {
    return sizeof(hr_packer) + task_count * sizeof(packing_task);
}

hr_status hr_packer_open(const hr_store *store, hr_packer **out, hr_error *err) {
    *out = NULL;
    if (hr_memory_limit(store->memory) < BUDGET_BYTES_MIN) {
        return HR_OK;
    }
    const size_t affordable = HR_MAX(hr_memory_limit(store->memory) / BUDGET_BYTES_FOR_A_TASK, 1);
    const uint32_t task_count = (uint32_t)HR_MIN(hr_workers_count(store->workers), affordable);
    hr_packer *packer = hr_alloc_zeroed(store->memory, packer_bytes(task_count), err);
    *out = packer;
    if (packer == NULL) {
        return HR_NO_MEMORY;
    }
    *packer = (hr_packer){.memory = store->memory,
                          .cache = store->cache,
                          .workers = store->workers,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_stopped = PTHREAD_COND_INITIALIZER,
                          .task_count = task_count};
    return HR_OK;
}

void hr_packer_close(hr_packer *packer) {
    if (packer == NULL) {
        return;
    }
    packer->is_closing = true;
    pthread_mutex_lock(&packer->lock);
    while (packer->running_count > 0) {
        pthread_cond_wait(&packer->has_stopped, &packer->lock);
    }
    pthread_mutex_unlock(&packer->lock);
    pthread_cond_destroy(&packer->has_stopped);
    pthread_mutex_destroy(&packer->lock);
    hr_free(packer->memory, packer, packer_bytes(packer->task_count));
}

static void start_task(hr_packer *packer);

// A scan that waits for the disk leaves workers idle, but needs them the moment that a read ends.
static bool is_idle(hr_packer *packer, hr_task *task) {
    return !hr_task_others_wait(task) && hr_cache_largest_claim(packer->cache) == 0;
}

static hr_task_step pack_next(hr_task *task) {
    hr_packer *packer = HR_CONTAINER_OF(task, packing_task, task)->packer;
    hr_pin pin = {0};
    if (packer->is_closing ||
        (!hr_cache_pin_marked(packer->cache, HR_MARK_DUE, &pin) &&
         (!is_idle(packer, task) || !hr_cache_pin_marked(packer->cache, HR_MARK_SPARE, &pin)))) {
        return HR_TASK_DONE;
    }
    // A task that finds no worker idle stops at once, so each one that gets to work starts the
    // next.
    if (hr_cache_has_marks(packer->cache) && !hr_task_others_wait(task)) {
        start_task(packer);
    }
    hr_slice_pack(&pin, hr_cache_is_evicting(packer->cache) ? HR_PACK_FOR_SIZE : HR_PACK_FOR_SPEED);
    hr_pin_release(&pin);
    return HR_TASK_YIELD;
}

static void note_stopped(hr_task *task) {
    packing_task *self = HR_CONTAINER_OF(task, packing_task, task);
    hr_packer *packer = self->packer;
    pthread_mutex_lock(&packer->lock);
    self->is_running = false;
    packer->running_count--;
    pthread_cond_signal(&packer->has_stopped);
    pthread_mutex_unlock(&packer->lock);
}

// Does nothing if all are running.
static void start_task(hr_packer *packer) {
    if (packer->running_count == packer->task_count) {
        return;
    }
    packing_task *found = NULL;
    pthread_mutex_lock(&packer->lock);
    for (uint32_t i = 0; found == NULL && i < packer->task_count; i++) {
        found = packer->tasks[i].is_running ? NULL : &packer->tasks[i];
    }
    if (found != NULL) {
        *found = (packing_task){{.run = pack_next, .finished = note_stopped}, packer, true};
        packer->running_count++;
    }
    pthread_mutex_unlock(&packer->lock);
    if (found != NULL) {
        hr_task_start(packer->workers, &found->task);
    }
}

// If the scans cannot fit even packed, most slices would be evicted before they had repaid the
// work.
static bool could_come_to_fit(const hr_store *store) {
    return hr_cache_largest_claim(store->cache) / USUAL_SHRINKING <=
               hr_memory_limit(store->memory) &&
           !hr_cache_is_evicting_shrunk(store->cache);
}

// A scan takes what is cached first. If it found any, what it then loads was likely evicted too
// soon.
static bool is_repeat(hr_packer *packer, const hr_slice *slice, uint64_t scan_id) {
    if (slice->reuse_count > 0 && packer->repeating_scan_id != scan_id) {
        packer->repeating_scan_id = scan_id;
    }
    return packer->repeating_scan_id == scan_id || slice->reuse_count > 0;
}

void hr_packer_release(const hr_store *store, hr_pin *pin, uint64_t scan_id) {
    hr_slice *slice = hr_pin_payload(pin);
    if (store->packer == NULL || !slice->awaits_packing) {
        hr_pin_release(pin);
        return;
    }
    // A scan may come to one slice for each of several morsels.
    if (atomic_exchange(&slice->last_scan_id, scan_id) != scan_id && scan_id != slice->scan_id) {
        slice->reuse_count++;
    }
    const bool is_evicting = hr_cache_is_evicting(store->cache);
    const bool pays = is_evicting ? could_come_to_fit(store) : slice->scans_faster_packed;
    const bool is_due = pays && (is_evicting ? is_repeat(store->packer, slice, scan_id)
                                             : slice->reuse_count >= REUSES_WHEN_DUE);
    if (pays) {
        hr_pin_mark(pin, is_due ? HR_MARK_DUE : HR_MARK_SPARE);
    }
    hr_pin_release(pin);
    if (is_due) {
        start_task(store->packer);
    }
}

void hr_packer_offer_time(const hr_store *store) {
    if (store->packer != NULL && store->keep_slices && hr_cache_has_marks(store->cache)) {
        start_task(store->packer);
    }
}
