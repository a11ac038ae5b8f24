#include "ingest/commit/fingerprint.h"

#include <errno.h>

#include "base/clock.h"
#include "io/posix.h"

#define HEAD_BYTES_MAX ((size_t)1 << (HR_HEAD_COUNT_MAX - 1))
#define READ_BYTES (256 * HR_KIB)
// A file's times advance in steps: the kernel's tick, or on some file systems two seconds.
#define FINE_STEP_NS (20 * HR_NS_PER_MS)
#define COARSE_STEP_NS (2 * HR_NS_PER_SECOND)

// A file that changed within the present step could change again, and keep its times.
static uint64_t stamp_of(const struct stat *status) {
    const uint64_t step_ns = status->st_ctim.tv_nsec != 0 ? FINE_STEP_NS : COARSE_STEP_NS;
    const uint64_t marks[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                              (uint64_t)hr_timespec_ns(status->st_mtim),
                              (uint64_t)hr_timespec_ns(status->st_ctim)};
    return (uint64_t)hr_clock_read_ns(CLOCK_REALTIME) > marks[4] + step_ns
               ? XXH3_64bits(marks, sizeof marks)
               : 0;
}

static hr_status fail_changed(const hr_fingerprint *print, hr_error *err) {
    return hr_fail(err, HR_IO, "%s changed while it was read; ingest it when it is complete",
                   print->path);
}

hr_status hr_fingerprint_read(hr_fingerprint *print, char *data, size_t size, uint64_t offset,
                              size_t *got, hr_error *err) {
    *got = 0;
    if (offset >= print->size_bytes) {
        return HR_OK;
    }
    size = HR_MIN(size, print->size_bytes - offset);
    if (print->unpacked != NULL) {
        HR_TRY(hr_unpacked_read_at(print->unpacked, data, size, offset, got, err));
        print->size_bytes = *got < size ? offset + *got : print->size_bytes;
        return HR_OK;
    }
    if (!hr_read_at(print->descriptor, data, size, offset, got)) {
        return hr_fail_errno(err, errno, "cannot read %s", print->path);
    }
    return *got == size ? HR_OK : fail_changed(print, err);
}

static hr_status start_hashing(hr_fingerprint *print, hr_error *err) {
    print->state = XXH3_createState();
    if (print->state == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    XXH3_128bits_reset(print->state);
    const size_t size = HR_MIN(print->size_bytes, HEAD_BYTES_MAX);
    char *head = hr_alloc(print->memory, size, err);
    if (head == NULL) {
        return HR_NO_MEMORY;
    }
    size_t got;
    const hr_status status = hr_fingerprint_read(print, head, size, 0, &got, err);
    for (size_t part = 1; status == HR_OK && part <= got; part *= 2) {
        print->heads[print->head_count++] = XXH3_64bits(head, part);
    }
    hr_free(print->memory, head, size);
    return status;
}

hr_status hr_fingerprint_open(hr_fingerprint *print, hr_error *err) {
    if (fstat(print->descriptor, &print->status) != 0) {
        return hr_fail_errno(err, errno, "cannot read %s", print->path);
    }
    print->size_bytes = (uint64_t)print->status.st_size;
    print->stamp = stamp_of(&print->status);
    return start_hashing(print, err);
}

hr_status hr_fingerprint_open_unpacked(hr_fingerprint *print, uint64_t stored_bytes,
                                       hr_error *err) {
    HR_TRY(hr_unpacked_open(print->path, print->descriptor, stored_bytes, print->memory,
                            print->activity, &print->unpacked, err));
    print->size_bytes = UINT64_MAX;
    return start_hashing(print, err);
}

hr_status hr_fingerprint_open_stream(hr_fingerprint *print, hr_error *err) {
    print->is_stream = true;
    return start_hashing(print, err);
}

void hr_fingerprint_release(hr_fingerprint *print) {
    hr_unpacked_close(print->unpacked);
    print->unpacked = NULL;
    XXH3_freeState(print->state);
    print->state = NULL;
}

void hr_fingerprint_tap(void *context, uint64_t offset, hr_bytes bytes) {
    hr_fingerprint *print = context;
    const uint64_t end =
        HR_MIN(offset + bytes.size, print->is_stream ? UINT64_MAX : print->size_bytes);
    if (offset <= print->hashed_bytes && print->hashed_bytes < end) {
        XXH3_128bits_update(print->state, bytes.data + (print->hashed_bytes - offset),
                            end - print->hashed_bytes);
        print->hashed_bytes = end;
    }
}

static hr_status hash_up_to(hr_fingerprint *print, uint64_t end, char *block, hr_error *err) {
    while (print->hashed_bytes < HR_MIN(end, print->size_bytes)) {
        const size_t size = HR_MIN(end - print->hashed_bytes, READ_BYTES);
        HR_TRY(hr_activity_check(print->activity, err));
        size_t got;
        HR_TRY(hr_fingerprint_read(print, block, size, print->hashed_bytes, &got, err));
        hr_fingerprint_tap(print, print->hashed_bytes, (hr_bytes){block, got});
    }
    return HR_OK;
}

hr_status hr_fingerprint_digest(hr_fingerprint *print, uint64_t size_bytes, hr_digest *out,
                                hr_error *err) {
    HR_ASSERT(size_bytes <= print->size_bytes);
    if (size_bytes < print->hashed_bytes) {
        XXH3_128bits_reset(print->state);
        print->hashed_bytes = 0;
    }
    const size_t block_bytes = HR_MIN(size_bytes - print->hashed_bytes, READ_BYTES);
    char *block = hr_alloc(print->memory, block_bytes, err);
    if (block == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_status status = hash_up_to(print, size_bytes, block, err);
    hr_free(print->memory, block, block_bytes);
    const XXH128_hash_t hash = XXH3_128bits_digest(print->state);
    *out = (hr_digest){hash.high64, hash.low64};
    return status;
}

hr_status hr_fingerprint_starts_with(hr_fingerprint *print, hr_fingerprint *other, bool *out,
                                     hr_error *err) {
    const uint32_t last = other->head_count - 1;
    *out = false;
    if (other->size_bytes <= print->size_bytes && print->heads[last] == other->heads[last]) {
        hr_digest start;
        hr_digest whole;
        HR_TRY(hr_fingerprint_digest(print, other->size_bytes, &start, err));
        HR_TRY(hr_fingerprint_digest(other, other->size_bytes, &whole, err));
        *out = hr_digest_equal(start, whole);
    }
    return HR_OK;
}

hr_status hr_fingerprint_finish(hr_fingerprint *print, bool may_grow, hr_entry *entry,
                                hr_error *err) {
    entry->size_bytes = print->size_bytes =
        print->is_stream ? print->hashed_bytes : print->size_bytes;
    HR_TRY(hr_fingerprint_digest(print, print->size_bytes, &entry->digest, err));
    if (print->is_stream) {
        return HR_OK;
    }
    struct stat now;
    if (fstat(print->descriptor, &now) != 0) {
        return hr_fail_errno(err, errno, "cannot read %s", print->path);
    }
    const bool is_untouched = now.st_size == print->status.st_size &&
                              hr_timespec_ns(now.st_mtim) == hr_timespec_ns(print->status.st_mtim);
    if (!is_untouched && !(may_grow && now.st_size > print->status.st_size)) {
        return fail_changed(print, err);
    }
    entry->head = print->heads[print->head_count - 1];
    entry->stamp = print->stamp;
    return HR_OK;
}
