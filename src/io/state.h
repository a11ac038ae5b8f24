// state.h: the inside of an hr_io, for this folder only.
#pragma once

#include "io/descriptors.h"
#include "io/schedule.h"

struct hr_io {
    hr_memory *budget;
    hr_io_method method;
    const hr_io_driver *driver; // NULL for mmap, which has no threads.
    hr_io_thread *threads;
    uint32_t thread_count;
    atomic_bool closing;
    hr_trace *_Atomic trace;

    hr_descriptors descriptors;
    hr_schedule schedule;
    _Atomic uint32_t mapping_count;
    _Atomic uint64_t read_bytes;
    _Atomic uint64_t read_count;
    hr_fault faults[HR_READ_FAULT_COUNT];
};

// Counts bytes that come from storage, or from the page cache. A `path` of 0 marks metadata, which
// has no say in the name of the method used.
void hr_io_count_stored(hr_io *io, hr_activity *activity, uint32_t path, uint64_t size_bytes);
void hr_io_count_cached(hr_activity *activity, uint32_t path, uint64_t size_bytes);
