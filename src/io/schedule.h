// schedule.h: which read starts next. Reads are cut into pieces, and queues take turns by deficit
// round robin, so that each gets an equal share of the disk whatever the size of its reads.
//
// A piece costs its bytes plus a fixed charge for being a request. The bytes in flight are bounded,
// in all and on each volume (volumes.h), which also bounds how long a newcomer waits behind reads
// that have started. A queue's first turn comes ahead of the others and may pass that bound a
// little, since for a small query, or for metadata, it is often the only turn.
#pragma once

#include "io/driver.h"
#include "io/piece.h"

typedef struct {
    _Atomic size_t in_flight_bytes_max;
    size_t piece_bytes_max;
    _Atomic uint64_t unfinished_count; // Reads whose `done` has yet to return.

    pthread_mutex_t lock; // Guards what follows, every queue, and the private members of reads.
    pthread_cond_t drained;
    hr_read_queue *turn;   // In the ring of queues that are not empty.
    hr_read_queue orphans; // Reads that outlive their own queue.
    SLIST_HEAD(, hr_io_thread) listeners;
    size_t in_flight_bytes;
    uint64_t queued_count;
} hr_schedule;

void hr_schedule_init(hr_io *io, size_t in_flight_bytes_max);
void hr_schedule_destroy(hr_io *io);

// Fills up to `count_max` of `pieces`, and returns how many. If they are fewer, the thread may
// sleep: it will be woken for new reads, unless it has so many pieces that one will soon end.
size_t hr_schedule_take(hr_io_thread *thread, hr_piece *const *pieces, size_t count_max);
// Takes back pieces that have ended, and calls `done` for the reads that they complete.
void hr_schedule_finish(hr_io_thread *thread, hr_piece *const *pieces, size_t count);
