// Direct reads by a pool of threads, each blocked in one pread: for hosts without io_uring.
#include "io/state.h"
#include "task/thread.h"

static void *serve(void *context) {
    hr_io_thread *const thread = context;
    hr_piece piece;
    hr_piece *const pieces[] = {&piece};
    while (!thread->io->closing) {
        if (hr_schedule_take(thread, pieces, 1) == 0) {
            (void)sem_wait(&thread->semaphore);
        } else {
            hr_piece_read(&piece);
            hr_schedule_finish(thread, pieces, 1);
        }
    }
    return NULL;
}

static void clean_up(hr_io_thread *thread) {
    sem_destroy(&thread->semaphore);
}

static hr_status start(hr_io_thread *thread, hr_error *err) {
    sem_init(&thread->semaphore, 0, 0);
    const hr_status status = hr_thread_start(&thread->handle, "hr-pread", serve, thread, err);
    if (status != HR_OK) {
        clean_up(thread);
    }
    return status;
}

static void wake(hr_io_thread *thread) {
    sem_post(&thread->semaphore);
}

const hr_io_driver hr_pread_driver = {
    .path = HR_PATH_PREAD,
    .depth = 1,
    .default_thread_count = 32,
    .thread_bytes = HR_MIB,
    .start = start,
    .wake = wake,
    .clean_up = clean_up,
};
