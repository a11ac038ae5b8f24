// driver.h: the ways in which I/O threads carry out the pieces that the schedule gives them.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <sys/queue.h>

#include "io/io.h"

typedef struct hr_io_thread hr_io_thread;

struct hr_io_thread {
    hr_io *io;
    pthread_t handle;
    union {
        sem_t semaphore;      // How a pread thread is woken.
        int event_descriptor; // How a ring's thread is.
    };

    // Guarded by the schedule's lock.
    uint32_t piece_count;
    size_t piece_bytes;
    bool listening; // It is among the threads to wake for new reads.
    SLIST_ENTRY(hr_io_thread) in_listeners;
};

typedef struct {
    uint32_t path;  // Its bit, such as HR_PATH_URING.
    uint32_t depth; // The most pieces that a thread has at once.
    uint32_t default_thread_count;
    size_t thread_bytes; // What one thread can be relied on to keep in flight.

    // Starts `thread`, which is zero but for `io`. It runs until woken with io->closing set.
    hr_status (*start)(hr_io_thread *thread, hr_error *err);
    void (*wake)(hr_io_thread *thread);
    // Frees what `start` made, after the thread has been joined.
    void (*clean_up)(hr_io_thread *thread);
} hr_io_driver;

extern const hr_io_driver hr_uring_driver;
extern const hr_io_driver hr_pread_driver;
