#include "memory/mapping.h"

#include <sys/mman.h>

#define PROTECTION (PROT_READ | PROT_WRITE)
#define FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static bool advise(void *mapping, size_t size_bytes) {
    // Refused by kernels without transparent huge pages, which only costs speed.
    (void)madvise(mapping, size_bytes, MADV_HUGEPAGE);
    // A fork during a direct read could leave the data in the child's copy of the page.
    return madvise(mapping, size_bytes, MADV_DONTFORK) == 0;
}

void *hr_mapping_make(size_t size_bytes, size_t alignment) {
    char *const reserved = mmap(NULL, size_bytes + alignment, PROTECTION, FLAGS, -1, 0);
    if (reserved == MAP_FAILED) {
        return NULL;
    }
    const size_t lead_bytes = hr_align_up((uintptr_t)reserved, alignment) - (uintptr_t)reserved;
    char *const mapping = reserved + lead_bytes;
    if (lead_bytes > 0) {
        hr_mapping_free(reserved, lead_bytes);
    }
    hr_mapping_free(mapping + size_bytes, alignment - lead_bytes);
    if (!advise(mapping, size_bytes)) {
        hr_mapping_free(mapping, size_bytes);
        return NULL;
    }
    return mapping;
}

bool hr_mapping_renew(void *start, size_t size_bytes) {
    return mmap(start, size_bytes, PROTECTION, FLAGS | MAP_FIXED, -1, 0) != MAP_FAILED &&
           advise(start, size_bytes);
}

void *hr_mapping_resize(void *mapping, size_t old_bytes, size_t new_bytes) {
    if (new_bytes <= old_bytes) {
        if (new_bytes < old_bytes) {
            hr_mapping_free((char *)mapping + new_bytes, old_bytes - new_bytes);
        }
        return mapping;
    }
    // Left to choose the place, the kernel might misalign it, and split every huge page.
    void *const place = hr_mapping_make(new_bytes, HR_HUGE_PAGE_BYTES);
    if (place == NULL) {
        return NULL;
    }
    // On failure `place` is abandoned: mremap may have unmapped it, and another thread reused it.
    void *const moved = mremap(mapping, old_bytes, new_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place);
    return moved == MAP_FAILED ? NULL : moved;
}

void hr_mapping_free(void *mapping, size_t size_bytes) {
    // This fails only at vm.max_map_count. The addresses are lost then, but not the memory.
    if (munmap(mapping, size_bytes) != 0) {
        (void)madvise(mapping, size_bytes, MADV_DONTNEED);
    }
}
