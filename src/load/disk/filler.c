#include "load/disk/filler.h"

#include "load/disk/sweep.h"
#include "load/disk/writer.h"
#include "remote/object.h"
#include "remote/pause.h"
#include "task/thread.h"

#define START_DELAY_NS HR_NS_PER_SECOND
// A table that does not fit the disk cache would otherwise be written again after each scan.
#define REFILL_PAUSE_NS (600 * HR_NS_PER_SECOND)
#define SWEEP_PAUSE_NS (600 * HR_NS_PER_SECOND)
// The metadata of a queued file cannot be evicted.
#define BUDGET_BYTES_PER_QUEUED (64 * HR_KIB)

struct hr_filler {
    hr_disk_writing how;
    hr_activity activity; // Cancelled to end the thread.
    _Atomic uint32_t unfinished_count;

    pthread_mutex_t lock; // Guards what follows, and the filler's members of each slot.
    pthread_cond_t woken;
    hr_disk_slot *first; // Each has a reference to its file.
    hr_disk_slot *last;
    size_t queued_count;
    bool has_thread;
    pthread_t thread;
};

hr_status hr_filler_open(const hr_store *store, const _Atomic uint32_t *scan_count, hr_filler **out,
                         hr_error *err) {
    hr_filler *filler = *out = hr_alloc(store->memory, sizeof *filler, err);
    if (filler == NULL) {
        return HR_NO_MEMORY;
    }
    *filler = (hr_filler){.how = {store, &filler->activity, &filler->unfinished_count, scan_count},
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .woken = PTHREAD_COND_INITIALIZER};
    return HR_OK;
}

// The caller gets the slot's reference to its file. NULL if the queue is empty.
static hr_disk_slot *take_first(hr_filler *filler) {
    pthread_mutex_lock(&filler->lock);
    hr_disk_slot *slot = filler->first;
    if (slot != NULL) {
        filler->first = slot->next_queued;
        filler->queued_count--;
        slot->is_queued = false;
    }
    pthread_mutex_unlock(&filler->lock);
    return slot;
}

void hr_filler_forget(hr_filler *filler, const hr_disk_entry *sources, size_t count) {
    if (filler == NULL) {
        return;
    }
    pthread_mutex_lock(&filler->lock);
    for (hr_disk_slot *slot = filler->first; slot != NULL; slot = slot->next_queued) {
        const hr_disk_entry own = hr_disk_columns_source(slot->file->io);
        for (size_t i = 0; i < count; i++) {
            if (sources[i].hash[1] == own.hash[1]) {
                slot->is_forgotten = true;
            }
        }
    }
    pthread_mutex_unlock(&filler->lock);
}

void hr_filler_close(hr_filler *filler) {
    if (filler == NULL) {
        return;
    }
    pthread_mutex_lock(&filler->lock);
    filler->activity.cancelled = true;
    pthread_cond_signal(&filler->woken);
    pthread_mutex_unlock(&filler->lock);
    if (filler->has_thread) {
        pthread_join(filler->thread, NULL);
        hr_io_drain(filler->how.store->io);
    }
    for (const hr_disk_slot *slot = take_first(filler); slot != NULL; slot = take_first(filler)) {
        hr_file_release(slot->file);
    }
    pthread_cond_destroy(&filler->woken);
    pthread_mutex_destroy(&filler->lock);
    hr_free(filler->how.store->memory, filler, sizeof *filler);
}

static bool is_cached(const hr_remote_object *object, hr_extent extent) {
    for (uint64_t offset = extent.offset; offset < extent.offset + extent.size_bytes;) {
        if (!hr_remote_object_is_cached(object, offset)) {
            return false;
        }
        const hr_object_range range = hr_remote_object_find_range(object, offset);
        offset = range.offset + range.size_bytes;
    }
    return true;
}

static bool needs_download(const hr_disk_slot *slot) {
    const hr_file *file = slot->file;
    if (!hr_io_file_is_remote(file->io)) {
        return false;
    }
    bool has_all = file->format->locate != NULL && hr_file_has_headers(file);
    for (uint32_t group = 0; has_all && group < file->group_count; group++) {
        for (uint32_t batch = 0; has_all && batch < file->groups[group].batch_count; batch++) {
            has_all = is_cached(hr_remote_object_of(file->io),
                                file->format->locate(file, group, batch, slot->column));
        }
    }
    return !has_all;
}

static void fill_queued(hr_filler *filler) {
    hr_disk_slot *slot = NULL;
    while (!filler->activity.cancelled && (slot = take_first(filler)) != NULL) {
        hr_disk_outcome outcome = HR_DISK_CLAIMED;
        uint64_t size_bytes = 0;
        hr_error ignored;
        if (!slot->is_forgotten && !needs_download(slot)) {
            (void)!hr_disk_column_write(&filler->how, slot, &outcome, &size_bytes, &ignored);
            pthread_mutex_lock(&filler->lock);
            slot->next_fill_ns = hr_clock_ns() + REFILL_PAUSE_NS;
            pthread_mutex_unlock(&filler->lock);
        }
        hr_file_release(slot->file);
    }
}

// Returns false when the thread must end. Otherwise the time has come, or a slot is queued.
static bool wait_until(hr_filler *filler, uint64_t time_ns, bool heeds_queue) {
    const struct timespec until = hr_clock_timespec(time_ns);
    pthread_mutex_lock(&filler->lock);
    while (!filler->activity.cancelled && !(heeds_queue && filler->first != NULL) &&
           pthread_cond_clockwait(&filler->woken, &filler->lock, CLOCK_MONOTONIC, &until) == 0) {
    }
    pthread_mutex_unlock(&filler->lock);
    return !filler->activity.cancelled;
}

static void *run_filler(void *context) {
    hr_filler *filler = context;
    uint64_t sweep_ns = 0;
    while (wait_until(filler, sweep_ns, true) &&
           wait_until(filler, hr_clock_ns() + START_DELAY_NS, false)) {
        if (hr_clock_ns() >= sweep_ns) {
            hr_error ignored;
            (void)!hr_disk_columns_sweep(filler->how.store, NULL, &filler->activity, &ignored);
            sweep_ns = hr_clock_ns() + SWEEP_PAUSE_NS;
        }
        fill_queued(filler);
    }
    return NULL;
}

// With the lock held.
static void enqueue(hr_filler *filler, hr_disk_slot *slot) {
    const size_t count_max = hr_memory_limit(filler->how.store->memory) / BUDGET_BYTES_PER_QUEUED;
    hr_error ignored;
    filler->has_thread =
        filler->has_thread ||
        hr_thread_start(&filler->thread, "hr-filler", run_filler, filler, &ignored) == HR_OK;
    if (!filler->has_thread || slot->is_queued || filler->queued_count >= count_max ||
        hr_clock_ns() < slot->next_fill_ns) {
        return;
    }
    hr_file_retain(slot->file);
    slot->source_rows = 0;
    slot->is_queued = true;
    slot->next_queued = NULL;
    *(filler->first == NULL ? &filler->first : &filler->last->next_queued) = slot;
    filler->last = slot;
    filler->queued_count++;
    pthread_cond_signal(&filler->woken);
}

void hr_filler_note_read(hr_filler *filler, const hr_file *file, uint32_t column,
                         uint32_t row_count) {
    hr_disk_slot *slot = filler != NULL ? hr_disk_slot_of(file, column) : NULL;
    // The file's count may be a guess, which is out by less than an eighth.
    if (slot != NULL && atomic_fetch_add(&slot->source_rows, row_count) + row_count >=
                            file->rows - file->rows / 8) {
        pthread_mutex_lock(&filler->lock);
        enqueue(filler, slot);
        pthread_mutex_unlock(&filler->lock);
    }
}
