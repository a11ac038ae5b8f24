#include "api/options.h"

#include <stdlib.h>

#include "api/front_end.h"
#include "api/machine.h"

// A worker's stack and scratch space do not shrink with the budget. With less than this for each,
// more workers only crowd out the data.
#define BUDGET_BYTES_PER_THREAD (4 * HR_MIB)
#define THREADS_ALWAYS 4
#define RUNNING_DEFAULT_MIN 32 // Long queries seldom fill these, so a short one need not wait.

static const hr_option options[] = {
#define HR_OPTION(its_kind, member, initial, ...)                                                  \
    {.kind = HR_OPTION_##its_kind, .offset = offsetof(hr_options, member), __VA_ARGS__},
#include "api/options.inc"
};

const hr_option_table hr_engine_options = {"Engine options (a SIZE is like 256M or 4G)", options,
                                           HR_COUNT_OF(options)};

hr_status hr_options_parse(const char *const *pairs, hr_options *out, hr_error *err) {
    *out = (hr_options){
#define HR_OPTION(kind, member, initial, ...) .member = initial,
#include "api/options.inc"
    };
    const char *temp_dir = secure_getenv("TMPDIR");
    if (temp_dir != NULL && *temp_dir != '\0') {
        HR_TRY(hr_option_set(&hr_engine_options, "temp-dir", temp_dir, out, err));
    }
    for (; pairs != NULL && pairs[0] != NULL; pairs += 2) {
        HR_TRY(hr_option_set(&hr_engine_options, pairs[0], pairs[1], out, err));
    }
    out->kernels = hr_kernel_set_named(out->simd);
    if (out->kernels == NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "simd must be auto, off or an instruction set of this CPU, not \"%.100s\"",
                       out->simd);
    }
    if (out->memory_bytes == 0) {
        out->memory_bytes = hr_machine_memory_bytes() / 2;
    }
    if (out->thread_count == 0) {
        out->thread_count = HR_MIN(hr_machine_cpu_count(), HR_THREAD_COUNT_MAX);
    }
    const uint64_t affordable_count = out->memory_bytes / BUDGET_BYTES_PER_THREAD;
    out->thread_count =
        (uint32_t)HR_MIN(out->thread_count, HR_MAX(affordable_count, THREADS_ALWAYS));
    if (out->running_max == 0) {
        out->running_max = HR_MAX(2 * out->thread_count, RUNNING_DEFAULT_MIN);
    }
    out->io = (hr_io_options){.method = (hr_io_method)out->io_method,
                              .thread_count = out->io_thread_count,
                              .in_flight_bytes = out->io_in_flight_bytes};
    return HR_OK;
}
