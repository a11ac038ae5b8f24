// state.h: the inside of an hr_io, for this folder only.
#pragma once

#include "io/descriptors.h"
#include "io/schedule.h"
#include "io/volumes.h"

// About 2 ms of a fast drive's reads.
#define HR_DRIVE_IN_FLIGHT_BYTES (16 * HR_MIB)

struct hr_io {
    hr_memory *budget;
    hr_io_method method;
    const hr_io_driver *driver; // NULL for mmap, which has no threads.
    hr_io_thread *threads;
    uint32_t thread_count;
    uint32_t thread_count_max;
    atomic_bool closing;
    hr_trace *_Atomic trace;

    hr_descriptors descriptors;
    hr_volumes volumes;
    hr_schedule schedule;
    _Atomic uint32_t mapping_count;
    _Atomic uint64_t read_bytes;
    _Atomic uint64_t read_count;
    hr_fault faults[HR_READ_FAULT_COUNT];
};

// What the budget allows to be in flight, unless the user says otherwise.
size_t hr_io_affordable_bytes(const hr_io *io);
// With the volumes' lock held: starts what threads it takes to keep so much in flight, if it can.
void hr_io_add_threads(hr_io *io, size_t in_flight_bytes);

// Counts bytes that come from storage, or from the page cache. A `path` of 0 marks metadata, which
// has no say in the name of the method used.
void hr_io_count_stored(hr_io *io, hr_activity *activity, uint32_t path, uint64_t size_bytes);
void hr_io_count_cached(hr_activity *activity, uint32_t path, uint64_t size_bytes);
