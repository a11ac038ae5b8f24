#include "io/page_cache.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

// Older headers lack cachestat(2). It has this number on every architecture but Alpha and MIPS.
#ifndef SYS_cachestat
#define SYS_cachestat 451
#endif

#define MINCORE_PAGES_MAX 1024

typedef struct {
    uint64_t offset;
    uint64_t size_bytes;
} page_range;

typedef struct {
    uint64_t cached_count;
    uint64_t other_counts[4];
} cachestat_answer;

static size_t system_page_bytes(void) {
    return (size_t)getpagesize();
}

static page_range pages_around(uint64_t offset, size_t size_bytes) {
    const uint64_t start = hr_align_down(offset, system_page_bytes());
    return (page_range){start, hr_align_up(offset + size_bytes, system_page_bytes()) - start};
}

// These two return how many of the pages are cached, or -1 if the call is refused.
static int64_t count_by_cachestat(int number, page_range range) {
    cachestat_answer answer = {0};
    return syscall(SYS_cachestat, number, &range, &answer, 0) == 0 ? (int64_t)answer.cached_count
                                                                   : -1;
}

static int64_t count_by_mincore(int number, page_range range) {
    char *const mapping =
        mmap(NULL, range.size_bytes, PROT_READ, MAP_SHARED, number, (off_t)range.offset);
    if (mapping == MAP_FAILED) {
        return -1;
    }
    const size_t page_bytes = system_page_bytes();
    int64_t count = 0;
    for (size_t at = 0; at < range.size_bytes; at += MINCORE_PAGES_MAX * page_bytes) {
        unsigned char states[MINCORE_PAGES_MAX];
        const size_t page_count = HR_MIN((range.size_bytes - at) / page_bytes, MINCORE_PAGES_MAX);
        if (mincore(mapping + at, page_count * page_bytes, states) != 0) {
            count = -1;
            break;
        }
        for (size_t i = 0; i < page_count; i++) {
            count += states[i] & 1;
        }
    }
    munmap(mapping, range.size_bytes);
    return count;
}

static bool byte_is_cached(int number, uint64_t offset) {
    char byte = 0;
    const struct iovec vector = {.iov_base = &byte, .iov_len = 1};
    return preadv2(number, &vector, 1, (off_t)offset, RWF_NOWAIT) == 1;
}

static hr_probe choose_probe(const hr_io_file *file, int number) {
    struct statfs system = {0};
    (void)fstatfs(number, &system);
    if (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC) {
        return HR_PROBE_IN_MEMORY;
    }
    // Far enough past the end that no large folio reaches it.
    const page_range absent = pages_around(file->id.size_bytes + HR_GIB, 1);
    // On overlayfs, cachestat may look at the overlay's own inode, which never has pages.
    if (system.f_type != OVERLAYFS_SUPER_MAGIC && count_by_cachestat(number, absent) == 0) {
        return HR_PROBE_CACHESTAT;
    }
    // To a user who may not know, mincore says that every page is there.
    return count_by_mincore(number, absent) == 0 ? HR_PROBE_MINCORE : HR_PROBE_NOWAIT;
}

static bool probe_range(hr_probe probe, int number, uint64_t offset, size_t size_bytes) {
    const page_range range = pages_around(offset, size_bytes);
    const int64_t page_count = (int64_t)(range.size_bytes / system_page_bytes());
    switch (probe) {
    case HR_PROBE_CACHESTAT:
        return count_by_cachestat(number, range) >= page_count;
    case HR_PROBE_MINCORE:
        return count_by_mincore(number, range) == page_count;
    case HR_PROBE_NOWAIT:
        return byte_is_cached(number, offset) &&
               (page_count < 3 || byte_is_cached(number, offset + size_bytes / 2)) &&
               (page_count < 2 || byte_is_cached(number, offset + size_bytes - 1));
    default:
        return true;
    }
}

bool hr_page_cache_holds(hr_io_file *file, uint64_t offset, size_t size_bytes) {
    hr_descriptor *descriptor = NULL;
    if (hr_io_file_borrow(file, HR_ACCESS_BUFFERED, &descriptor) != 0) {
        return false; // The read that follows reports the failure.
    }
    hr_probe probe = file->probe;
    if (probe == HR_PROBE_UNCHOSEN) {
        probe = choose_probe(file, descriptor->number);
        file->probe = (uint8_t)probe;
    }
    const bool holds = probe_range(probe, descriptor->number, offset, size_bytes);
    hr_descriptor_return(descriptor);
    return holds;
}

void hr_page_cache_undo_probe(hr_io_file *file, uint64_t offset) {
    hr_descriptor *descriptor = NULL;
    if (file->probe == HR_PROBE_NOWAIT && !file->direct_refused &&
        hr_io_file_borrow(file, HR_ACCESS_BUFFERED, &descriptor) == 0) {
        const page_range page = pages_around(offset, 1);
        (void)posix_fadvise(descriptor->number, (off_t)page.offset, (off_t)page.size_bytes,
                            POSIX_FADV_DONTNEED);
        hr_descriptor_return(descriptor);
    }
}
