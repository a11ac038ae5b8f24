// mapping.h: anonymous memory straight from the kernel. Sizes are multiples of the system's page.
#pragma once

#include "base/base.h"

#define HR_HUGE_PAGE_BYTES (2 * HR_MIB)

// Zeroed, in huge pages where the kernel grants them, and absent from forked children. Nothing is
// resident until touched. `alignment` is a power of two, at least a huge page. NULL on failure.
void *hr_mapping_make(size_t size_bytes, size_t alignment);
// Makes part of a mapping as new. MADV_DONTNEED is not enough: it leaves the tables of small pages,
// and where there is one, a fault never takes a huge page. On failure the part must not be used.
bool hr_mapping_renew(void *start, size_t size_bytes);
// Moves pages, not bytes, so the old and the new size are never held at once. NULL on failure.
void *hr_mapping_resize(void *mapping, size_t old_bytes, size_t new_bytes);
void hr_mapping_free(void *mapping, size_t size_bytes);
