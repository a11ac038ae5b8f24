// probe.h: measures what would hold a statement back on many cores, on a machine that has few.
//
// The engine knows nothing of it: the linker sends calls of `name` to `__wrap_name`, which reaches
// the original as `__real_name`. HEADRACE_PROBE in the environment chooses one measure for a run,
// because each would disturb the others. As a statement closes, its tallies go to standard error:
//
//     probe <the site's address in the program> <count> <CPU nanoseconds>
//     probe morsels <count>
//
// Statements must run one at a time.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef enum { PROBE_OFF, PROBE_WORK, PROBE_LOCKS, PROBE_PHASES, PROBE_WRITES } probe_measure;

// Off between statements.
extern _Atomic probe_measure probe_measuring;
// Whether this thread opens the statements.
extern _Thread_local bool probe_is_caller;

// Of this thread's time, what went on loops that every worker could have helped with, or on waits
// that held up no one.
extern _Thread_local uint64_t probe_shared_cpu_ns;

#define PROBE_WRAP(type, name, ...)                                                                \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

// Within a wrapper: the call that led to it.
#define PROBE_SITE ((uintptr_t)__builtin_return_address(0) - 1)

// Finds or makes the place of `key`, which is not 0, in a table of PROBE_KEY_COUNT keys.
#define PROBE_KEY_COUNT (1U << 20)
uint32_t probe_place(_Atomic uintptr_t *keys, uintptr_t key);

// Counts one event in the tally of `key`, which is named by the site of its first event.
void probe_tally(uintptr_t key, uintptr_t site, uint64_t cpu_ns);
// Ends the tally of `key`, whose address may be used again. Its site keeps the longest such time.
void probe_retire(uintptr_t key);
// Counts a write to `address`, if another thread was the last to write to its cache line.
void probe_note_write(const volatile void *address, uintptr_t site);

static inline uint64_t probe_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
