// probe.c: the tallies, and their report at the end of each statement.
#include "probe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "headrace.h"
#include "scan/scan.h"

// A lock that is taken no more often in its life belongs to one morsel, and holds up no other.
#define PRIVATE_HOLDS_MAX 32

_Atomic probe_measure probe_measuring;
_Thread_local bool probe_is_caller;

static _Atomic uintptr_t tally_keys[PROBE_KEY_COUNT];
static struct {
    _Atomic uintptr_t site;
    _Atomic uint64_t count;
    _Atomic uint64_t cpu_ns;
} tallies[PROBE_KEY_COUNT];
static _Atomic uint64_t morsel_count;
static uint64_t opened_cpu_ns;

uint32_t probe_place(_Atomic uintptr_t *keys, uintptr_t key) {
    // Neighbouring keys stay together, so that few pages of the tables are touched.
    const uint32_t first = (uint32_t)(key / 64 + ((key >> 24) * 0x9E3779B97F4A7C15 >> 40));
    for (uint32_t step = 0; step < PROBE_KEY_COUNT; step++) {
        const uint32_t place = (first + step * (step + 1) / 2) % PROBE_KEY_COUNT;
        uintptr_t found = keys[place];
        if (found == 0 && atomic_compare_exchange_strong(&keys[place], &found, key)) {
            return place;
        }
        if (found == key) {
            return place;
        }
    }
    (void)fputs("the probe's table is full\n", stderr);
    abort();
}

void probe_tally(uintptr_t key, uintptr_t site, uint64_t cpu_ns) {
    const uint32_t place = probe_place(tally_keys, key);
    if (tallies[place].count++ == 0) {
        tallies[place].site = site;
    }
    tallies[place].cpu_ns += cpu_ns;
}

void probe_retire(uintptr_t key) {
    const uint32_t from = probe_place(tally_keys, key);
    const uint64_t count = atomic_exchange(&tallies[from].count, 0);
    const uint64_t cpu_ns = atomic_exchange(&tallies[from].cpu_ns, 0);
    if (count > PRIVATE_HOLDS_MAX) {
        const uint32_t to = probe_place(tally_keys, tallies[from].site);
        tallies[to].site = tallies[from].site;
        tallies[to].count += count;
        uint64_t most_ns = tallies[to].cpu_ns;
        while (most_ns < cpu_ns &&
               !atomic_compare_exchange_weak(&tallies[to].cpu_ns, &most_ns, cpu_ns)) {
        }
    }
}

PROBE_WRAP(hr_status, hr_scan_poll, hr_scan *scan, uint32_t lane, hr_task *task,
           hr_scan_state *state, uint64_t *morsel, hr_error *err) {
    const hr_status status = __real_hr_scan_poll(scan, lane, task, state, morsel, err);
    morsel_count += status == HR_OK && *state == HR_SCAN_READY;
    return status;
}

// The work is that of all threads. All that the caller's thread does, from planning to formatting,
// counts as one serial phase.
static uint64_t statement_cpu_ns(void) {
    return probe_clock_ns(probe_measuring == PROBE_WORK ? CLOCK_PROCESS_CPUTIME_ID
                                                        : CLOCK_THREAD_CPUTIME_ID);
}

PROBE_WRAP(hr_status, hr_query_open, hr_engine *engine, const char *sql, hr_query **out,
           hr_error *err) {
    static const char *const names[] = {[PROBE_WORK] = "work",
                                        [PROBE_LOCKS] = "locks",
                                        [PROBE_PHASES] = "phases",
                                        [PROBE_WRITES] = "writes"};
    const char *const name = getenv("HEADRACE_PROBE");
    for (probe_measure each = PROBE_WORK; name != NULL && each <= PROBE_WRITES; each++) {
        if (strcmp(name, names[each]) == 0) {
            probe_measuring = each;
        }
    }
    probe_is_caller = true;
    probe_shared_cpu_ns = 0;
    opened_cpu_ns = statement_cpu_ns();
    return __real_hr_query_open(engine, sql, out, err);
}

PROBE_WRAP(void, hr_query_close, hr_query *query) {
    __real_hr_query_close(query);
    if (probe_measuring == PROBE_OFF) {
        return;
    }
    if (probe_measuring == PROBE_WORK || probe_measuring == PROBE_PHASES) {
        probe_tally(PROBE_SITE, PROBE_SITE,
                    statement_cpu_ns() - opened_cpu_ns - probe_shared_cpu_ns);
    }
    probe_measuring = PROBE_OFF;
    for (uint32_t i = 0; i < PROBE_KEY_COUNT; i++) {
        if (tally_keys[i] != 0 && tallies[i].count > 0) {
            (void)fprintf(stderr, "probe %" PRIxPTR " %" PRIu64 " %" PRIu64 "\n", tallies[i].site,
                          atomic_exchange(&tallies[i].count, 0),
                          atomic_exchange(&tallies[i].cpu_ns, 0));
        }
    }
    (void)fprintf(stderr, "probe morsels %" PRIu64 "\n", atomic_exchange(&morsel_count, 0));
}
