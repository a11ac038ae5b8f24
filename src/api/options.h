// options.h: the engine's settings, from names and values as text. options.inc lists them.
#pragma once

#include "base/option.h"
#include "io/io.h"
#include "kernel/kernel.h"
#include "task/workers.h"

#define HR_THREAD_COUNT_MAX HR_WORKER_COUNT_MAX

// The choices of the option `pack`, in their order.
enum { HR_PACKING_AUTO, HR_PACKING_OFF, HR_PACKING_ALWAYS };
// Likewise of `reuse`.
enum { HR_REUSE_ON, HR_REUSE_OFF, HR_REUSE_ALWAYS };

typedef struct {
#define HR_OPTION(kind, member, ...) hr_option_##kind member;
#include "api/options.inc"
    hr_io_options io;             // Made from the io_ members.
    const hr_kernel_set *kernels; // Those that `simd` names.
} hr_options;

// `pairs` is as hr_engine_open takes it. What it leaves out gets this machine's default.
HR_MUST_USE hr_status hr_options_parse(const char *const *pairs, hr_options *out, hr_error *err);
