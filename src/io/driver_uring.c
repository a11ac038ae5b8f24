// Direct reads through io_uring. Each ring is made, used and closed by one thread, which spends
// one system call a turn on both submitting and waiting. A standing read of an eventfd is how other
// threads wake it.
//
// Buffers are not registered: with huge pages that gains nothing, it counts against RLIMIT_MEMLOCK,
// and it would forbid giving pages back to the kernel.
#include <errno.h>
#include <liburing.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "io/state.h"
#include "task/thread.h"

#define DEPTH 256
#define BATCH_MAX 31      // With the read of the eventfd, this fills the submission queue.
#define GATHER_MAX 8      // The most completions that a turn waits for.
#define RING_STALLS_MAX 4 // Then a piece is read with pread, which waits where the ring will not.

typedef struct {
    hr_piece *items[DEPTH];
    size_t count;
} piece_stack;

// Every piece is in one of the stacks, or with the kernel.
typedef struct {
    hr_io_thread *thread;
    struct io_uring ring;
    int failure; // Set for good if the kernel stops accepting the ring.
    uint64_t event;
    bool event_awaited;
    uint32_t in_kernel_count;
    piece_stack unused;
    piece_stack ready;
    piece_stack ended;
    hr_piece pieces[DEPTH];
} ring_state;

typedef struct {
    hr_io_thread *thread;
    sem_t reported;
    int failure;
} ring_start;

static void push(piece_stack *stack, hr_piece *piece) {
    stack->items[stack->count++] = piece;
}

static void await_event(ring_state *state) {
    struct io_uring_sqe *const entry = io_uring_get_sqe(&state->ring);
    io_uring_prep_read(entry, state->thread->event_descriptor, &state->event, sizeof state->event,
                       0);
    io_uring_sqe_set_data(entry, NULL);
    state->event_awaited = true;
}

// Submits all that is prepared, and waits for `wait_count` completions unless interrupted.
static void enter(ring_state *state, uint32_t wait_count) {
    do {
        const int result = io_uring_submit_and_wait(&state->ring, wait_count);
        if (result == -EAGAIN || result == -EBUSY || result == -ENOMEM) {
            usleep(100); // The kernel is short of memory. Completions cannot be the cause: all fit.
        } else if (result < 0 && result != -EINTR) {
            state->failure = -result;
        }
    } while (state->failure == 0 && io_uring_sq_ready(&state->ring) > 0);
}

static int open_ring(ring_state *state) {
    // The flags to try, best first. With the first (Linux 6.1), the kernel does the work of
    // completions only when this thread asks, in batches. With the second (5.19), it at least does
    // not interrupt the thread.
    static const unsigned flag_sets[] = {
        IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG,
        IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG,
        0,
    };
    int result = -EINVAL;
    for (size_t i = 0; i < HR_COUNT_OF(flag_sets) && result == -EINVAL; i++) {
        struct io_uring_params parameters = {.flags = flag_sets[i] | IORING_SETUP_CQSIZE,
                                             .cq_entries = 2 * DEPTH};
        result = io_uring_queue_init_params(BATCH_MAX + 1, &state->ring, &parameters);
        if (result == 0 && (parameters.features & IORING_FEAT_FAST_POLL) == 0) {
            io_uring_queue_exit(&state->ring); // Before Linux 5.7, too much else is missing.
            return ENOSYS;
        }
    }
    if (result != 0) {
        return -result;
    }
    (void)io_uring_ring_dontfork(&state->ring);
    // A sandbox may allow making a ring, but not using it.
    await_event(state);
    enter(state, 0);
    if (state->failure != 0) {
        io_uring_queue_exit(&state->ring);
    }
    return state->failure;
}

// Returns whether the schedule may have more.
static bool take_pieces(ring_state *state) {
    piece_stack *const unused = &state->unused;
    const size_t room = HR_MIN(BATCH_MAX - HR_MIN(state->ready.count, BATCH_MAX), unused->count);
    hr_piece *offered[BATCH_MAX];
    for (size_t i = 0; i < room; i++) {
        offered[i] = unused->items[unused->count - 1 - i];
    }
    const size_t count = hr_schedule_take(state->thread, offered, room);
    unused->count -= count;
    for (size_t i = count; i-- > 0;) {
        push(&state->ready, offered[i]);
    }
    return count == room && unused->count > 0;
}

static void fail_piece(ring_state *state, hr_piece *piece) {
    piece->failure = state->failure;
    push(&state->ended, piece);
}

static void submit_and_wait(ring_state *state, bool may_wait) {
    hr_piece *batch[BATCH_MAX];
    hr_descriptor *descriptors[BATCH_MAX];
    size_t count = 0;
    if (!state->event_awaited) {
        await_event(state);
    }
    while (state->ready.count > 0 && count < BATCH_MAX) {
        hr_piece *const piece = state->ready.items[--state->ready.count];
        descriptors[count] = hr_piece_borrow(piece);
        if (descriptors[count] == NULL) {
            push(&state->ended, piece);
            continue;
        }
        struct io_uring_sqe *const entry = io_uring_get_sqe(&state->ring);
        const size_t done_bytes = piece->done_bytes;
        io_uring_prep_read(entry, descriptors[count]->number, piece->into + done_bytes,
                           (unsigned)(piece->size_bytes - done_bytes), piece->offset + done_bytes);
        io_uring_sqe_set_data(entry, piece);
        batch[count++] = piece;
    }
    state->in_kernel_count += count;
    // With a deep queue, waking for several completions at once saves context switches. Waiting for
    // only an eighth of them leaves the disk with plenty to do meanwhile.
    const uint32_t gather_count = HR_MAX(HR_MIN(state->in_kernel_count / 8, GATHER_MAX), 1);
    const bool idle = may_wait && state->ready.count == 0 && state->ended.count == 0;
    enter(state, idle ? gather_count : 0);

    // The kernel now has its own hold on each file, so reads in flight need no descriptors.
    const size_t submitted_count = count - HR_MIN(io_uring_sq_ready(&state->ring), count);
    for (size_t i = 0; i < count; i++) {
        hr_descriptor_return(descriptors[i]);
        if (i >= submitted_count) {
            state->in_kernel_count--;
            fail_piece(state, batch[i]);
        }
    }
}

// In place of submit_and_wait once the ring has failed. The kernel may yet write to the pieces that
// it has, so those are still awaited.
static void refuse_and_wait(ring_state *state) {
    while (state->ready.count > 0) {
        fail_piece(state, state->ready.items[--state->ready.count]);
    }
    if (state->ended.count == 0) {
        usleep(10000);
    }
}

static void complete(ring_state *state, hr_piece *piece, int result) {
    if (piece == NULL) {
        state->event_awaited = false;
        return;
    }
    state->in_kernel_count--;
    if (hr_piece_advance(piece, result)) {
        push(&state->ended, piece);
    } else if (piece->stall_count < RING_STALLS_MAX) {
        push(&state->ready, piece);
    } else {
        hr_piece_read(piece);
        push(&state->ended, piece);
    }
}

static void reap(ring_state *state) {
    struct io_uring_cqe *completion = NULL;
    unsigned head = 0;
    unsigned count = 0;
    io_uring_for_each_cqe(&state->ring, head, completion) {
        complete(state, io_uring_cqe_get_data(completion), completion->res);
        count++;
    }
    io_uring_cq_advance(&state->ring, count);
    if (state->ended.count > 0) {
        hr_schedule_finish(state->thread, state->ended.items, state->ended.count);
    }
    while (state->ended.count > 0) {
        push(&state->unused, state->ended.items[--state->ended.count]);
    }
}

static void *serve(void *context) {
    ring_start *const start = context;
    ring_state state = {.thread = start->thread};
    for (size_t i = 0; i < DEPTH; i++) {
        push(&state.unused, &state.pieces[i]);
    }
    start->failure = open_ring(&state);
    const bool opened = start->failure == 0;
    sem_post(&start->reported);
    if (!opened) {
        return NULL;
    }
    // The kernel writes to `state.event`, so the thread stays until that read has ended.
    while (!state.thread->io->closing || (state.event_awaited && state.failure == 0)) {
        const bool more = take_pieces(&state);
        if (state.failure == 0) {
            submit_and_wait(&state, !more);
        } else {
            refuse_and_wait(&state);
        }
        reap(&state);
    }
    io_uring_queue_exit(&state.ring);
    return NULL;
}

static void clean_up(hr_io_thread *thread) {
    close(thread->event_descriptor);
}

static hr_status start(hr_io_thread *thread, hr_error *err) {
    thread->event_descriptor = eventfd(0, EFD_CLOEXEC);
    if (thread->event_descriptor < 0) {
        return hr_fail_errno(err, errno, "cannot make an eventfd for io_uring");
    }
    ring_start ring = {.thread = thread};
    sem_init(&ring.reported, 0, 0);
    hr_status status = hr_thread_start(&thread->handle, "hr-uring", serve, &ring, err);
    while (status == HR_OK && sem_wait(&ring.reported) != 0) {
    }
    sem_destroy(&ring.reported);
    if (status == HR_OK && ring.failure != 0) {
        pthread_join(thread->handle, NULL);
        status = hr_fail_errno(err, ring.failure,
                               "io_uring is not available here (use --io auto or --io pread)");
    }
    if (status != HR_OK) {
        clean_up(thread);
    }
    return status;
}

static void wake(hr_io_thread *thread) {
    (void)eventfd_write(thread->event_descriptor, 1);
}

const hr_io_driver hr_uring_driver = {
    .path = HR_PATH_URING,
    .depth = DEPTH,
    .default_thread_count = 1,
    .thread_bytes = 4 * HR_DRIVE_IN_FLIGHT_BYTES,
    .start = start,
    .wake = wake,
    .clean_up = clean_up,
};
