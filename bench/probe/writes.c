// writes.c: atomic writes that move a cache line from one thread to another. There is a tally for
// each site. Taking a lock is such a write too.
#include "probe.h"

#define CACHE_LINE_BYTES 64

static _Atomic uintptr_t lines[PROBE_KEY_COUNT];
static const void *_Atomic last_writers[PROBE_KEY_COUNT];
static _Thread_local char this_thread;

void probe_note_write(const volatile void *address, uintptr_t site) {
    if (probe_measuring == PROBE_WRITES) {
        const uintptr_t line = (uintptr_t)address / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
        const void *const last =
            atomic_exchange(&last_writers[probe_place(lines, line)], &this_thread);
        if (last != NULL && last != &this_thread) {
            probe_tally(site, site, 0);
        }
    }
}

#define WRAP_UPDATE(name, result, type)                                                            \
    PROBE_WRAP(result, name, volatile void *address, type value, int order) {                      \
        probe_note_write(address, PROBE_SITE);                                                     \
        return __real_##name(address, value, order);                                               \
    }

#define WRAP_SIZE(size, type)                                                                      \
    WRAP_UPDATE(__atomic_fetch_add_##size, type, type)                                             \
    WRAP_UPDATE(__atomic_fetch_sub_##size, type, type)                                             \
    WRAP_UPDATE(__atomic_fetch_or_##size, type, type)                                              \
    WRAP_UPDATE(__atomic_fetch_and_##size, type, type)                                             \
    WRAP_UPDATE(__atomic_exchange_##size, type, type)                                              \
    WRAP_UPDATE(__atomic_store_##size, void, type)                                                 \
    PROBE_WRAP(bool, __atomic_compare_exchange_##size, volatile void *address, void *expected,     \
               type value, int order, int failure_order) {                                         \
        probe_note_write(address, PROBE_SITE);                                                     \
        return __real___atomic_compare_exchange_##size(address, expected, value, order,            \
                                                       failure_order);                             \
    }

WRAP_SIZE(1, uint8_t)
WRAP_SIZE(4, uint32_t)
WRAP_SIZE(8, uint64_t)
