#include "arrow/export_spares.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "memory/buffer.h"
#include "memory/mapping.h"

#define KEPT_BYTES_MAX (32 * HR_MIB)

struct hr_slab {
    hr_spares *spares;
    hr_slab *next;     // While it is a spare.
    size_t size_bytes; // With this header.
    _Atomic size_t references;
    _Alignas(HR_HEAP_BUFFER_ALIGNMENT) char data[];
};

struct hr_spares {
    _Atomic size_t references; // The owner's, and one for each slab in use.
    _Atomic size_t kept_bytes; // In both lists. Closing raises it to the limit for good.
    hr_slab *_Atomic returned; // Others push; the owner takes the whole list at once.
    hr_slab *collected;        // The owner's.
};

hr_spares *hr_spares_open(void) {
    hr_spares *spares = malloc(sizeof *spares);
    if (spares != NULL) {
        *spares = (hr_spares){.references = 1};
    }
    return spares;
}

static void free_list(hr_slab *first) {
    while (first != NULL) {
        hr_slab *const next = first->next;
        free(first);
        first = next;
    }
}

static void drop_reference(hr_spares *spares) {
    if (atomic_fetch_sub(&spares->references, 1) == 1) {
        free_list(spares->returned); // Those that raced with the close.
        free(spares);
    }
}

void hr_spares_close(hr_spares *spares) {
    if (spares != NULL) {
        spares->kept_bytes += KEPT_BYTES_MAX;
        free_list(spares->collected);
        free_list(atomic_exchange(&spares->returned, NULL));
        drop_reference(spares);
    }
}

// Prefers the last one returned, which the CPU's cache may still hold.
static hr_slab *find_spare(hr_spares *spares, size_t size_bytes) {
    hr_slab *fresh = atomic_exchange(&spares->returned, NULL);
    hr_slab **link = &fresh;
    while (*link != NULL) {
        link = &(*link)->next;
    }
    *link = spares->collected;
    spares->collected = fresh;
    for (link = &spares->collected; *link != NULL; link = &(*link)->next) {
        hr_slab *const found = *link;
        if (found->size_bytes >= size_bytes && found->size_bytes <= size_bytes + size_bytes / 4) {
            *link = found->next;
            spares->kept_bytes -= found->size_bytes;
            return found;
        }
    }
    return NULL;
}

// Sizes are rounded up a little, so that a slab suits the next batch even if that is larger.
static hr_slab *make_slab(hr_spares *spares, size_t size_bytes) {
    size_bytes += size_bytes / 32;
    const size_t huge_bytes = size_bytes - size_bytes % HR_HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, huge_bytes > 0 ? HR_HUGE_PAGE_BYTES : _Alignof(hr_slab),
                       size_bytes) != 0) {
        return NULL;
    }
    if (huge_bytes > 0) {
        (void)madvise(memory, huge_bytes, MADV_HUGEPAGE);
    }
    hr_slab *const slab = memory;
    slab->spares = spares;
    slab->size_bytes = size_bytes;
    return slab;
}

hr_slab *hr_spares_take(hr_spares *spares, size_t size_bytes) {
    hr_slab *slab = find_spare(spares, sizeof *slab + size_bytes);
    slab = slab != NULL ? slab : make_slab(spares, sizeof *slab + size_bytes);
    if (slab != NULL) {
        atomic_init(&slab->references, 1);
        spares->references++;
    }
    return slab;
}

char *hr_slab_data(hr_slab *slab) {
    return slab->data;
}

hr_slab *hr_slab_retain(hr_slab *slab) {
    slab->references++;
    return slab;
}

void hr_slab_release(hr_slab *slab) {
    if (slab == NULL || atomic_fetch_sub(&slab->references, 1) > 1) {
        return;
    }
    hr_spares *const spares = slab->spares;
    const size_t size_bytes = slab->size_bytes;
    if (atomic_fetch_add(&spares->kept_bytes, size_bytes) + size_bytes > KEPT_BYTES_MAX) {
        spares->kept_bytes -= size_bytes;
        free(slab);
    } else {
        hr_slab *first = spares->returned;
        do {
            slab->next = first;
        } while (!atomic_compare_exchange_weak(&spares->returned, &first, slab));
    }
    drop_reference(spares);
}
