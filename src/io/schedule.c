#include "io/schedule.h"

#include "base/clock.h"
#include "io/state.h"

// Larger requests gain nothing, and the kernel splits them or hands them to its own threads.
#define PIECE_BYTES_MAX HR_MIB
#define REQUEST_CHARGE_BYTES (16 * HR_KIB)
#define TURN_BYTES ((int64_t)PIECE_BYTES_MAX)

void hr_schedule_init(hr_io *io, size_t in_flight_bytes_max) {
    // At least four pieces fit in flight, so the disk has work while one is being replaced.
    const size_t quarter_bytes = hr_align_down(in_flight_bytes_max / 4, HR_PAGE_BYTES);
    io->schedule = (hr_schedule){
        .in_flight_bytes_max = in_flight_bytes_max,
        .piece_bytes_max = HR_MAX(HR_MIN(quarter_bytes, PIECE_BYTES_MAX), HR_PAGE_BYTES),
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .drained = PTHREAD_COND_INITIALIZER,
        .orphans = {.io = io, .has_had_turn = true},
    };
}

void hr_schedule_destroy(hr_io *io) {
    pthread_cond_destroy(&io->schedule.drained);
    pthread_mutex_destroy(&io->schedule.lock);
}

static void join_ring(hr_schedule *schedule, hr_read_queue *queue) {
    if (queue->has_had_turn) {
        queue->credit_bytes = TURN_BYTES;
    }
    if (schedule->turn == NULL) {
        schedule->turn = queue->next = queue->previous = queue;
        return;
    }
    queue->next = schedule->turn;
    queue->previous = schedule->turn->previous;
    queue->previous->next = queue->next->previous = queue;
    if (!queue->has_had_turn) {
        schedule->turn = queue;
    }
}

static void leave_ring(hr_schedule *schedule, hr_read_queue *queue) {
    queue->previous->next = queue->next;
    queue->next->previous = queue->previous;
    if (schedule->turn == queue) {
        schedule->turn = queue->next == queue ? NULL : queue->next;
    }
}

static void enqueue(hr_schedule *schedule, hr_read_queue *queue, hr_read *read) {
    read->queue = queue;
    read->next = NULL;
    read->previous = queue->last;
    if (queue->last == NULL) {
        queue->first = read;
        join_ring(schedule, queue);
    } else {
        queue->last->next = read;
    }
    queue->last = read;
    schedule->queued_count++;
}

static void dequeue(hr_schedule *schedule, hr_read_queue *queue, hr_read *read) {
    *(read == queue->first ? &queue->first : &read->previous->next) = read->next;
    *(read->next == NULL ? &queue->last : &read->next->previous) = read->previous;
    read->queue = NULL;
    if (queue->first == NULL) {
        leave_ring(schedule, queue);
    }
    schedule->queued_count--;
}

static size_t next_piece_bytes(const hr_schedule *schedule, const hr_read *read) {
    const size_t rest_bytes = hr_read_span(read->offset, read->size_bytes) - read->issued_bytes;
    // A slice is often a power of two and one page more. Such a tail is not worth a request of its
    // own, so the last piece may be an eighth longer.
    const bool is_last = rest_bytes <= schedule->piece_bytes_max + schedule->piece_bytes_max / 8;
    return is_last ? rest_bytes : schedule->piece_bytes_max;
}

static bool has_room(size_t in_flight_bytes, size_t bytes_max, size_t size_bytes,
                     bool has_had_turn) {
    // An eighth is kept for queues that have had no turn, so a short query need not wait for room.
    const size_t kept_bytes = has_had_turn ? bytes_max / 8 : 0;
    return in_flight_bytes == 0 || in_flight_bytes + size_bytes + kept_bytes <= bytes_max;
}

static bool can_start(const hr_schedule *schedule) {
    const hr_read_queue *const queue = schedule->turn;
    if (queue == NULL) {
        return false;
    }
    const size_t size_bytes = next_piece_bytes(schedule, queue->first);
    const hr_volume *const volume = queue->first->file->volume;
    return has_room(schedule->in_flight_bytes, schedule->in_flight_bytes_max, size_bytes,
                    queue->has_had_turn) &&
           has_room(volume->in_flight_bytes, volume->in_flight_bytes_max, size_bytes,
                    queue->has_had_turn);
}

static void start_piece(hr_io_thread *thread, hr_piece *piece) {
    hr_io *const io = thread->io;
    hr_schedule *const schedule = &io->schedule;
    hr_read_queue *const queue = schedule->turn;
    hr_read *const read = queue->first;
    *piece = (hr_piece){
        .file = read->file,
        .offset = hr_align_down(read->offset, HR_PAGE_BYTES) + read->issued_bytes,
        .size_bytes = next_piece_bytes(schedule, read),
        .into = (char *)read->pages + read->issued_bytes,
        .access = HR_ACCESS_DIRECT,
        .read = read,
        .query = queue->activity != NULL ? queue->activity->id : 0,
        .start_ns = io->trace != NULL ? hr_clock_ns() : 0,
    };
    read->issued_bytes += piece->size_bytes;
    read->piece_count++;
    thread->piece_count++;
    thread->piece_bytes += piece->size_bytes;
    schedule->in_flight_bytes += piece->size_bytes;
    piece->file->volume->in_flight_bytes += piece->size_bytes;

    // Counted now, because the activity may be gone by the time the piece ends.
    const uint32_t path = read->file->direct_refused ? HR_PATH_BUFFERED : io->driver->path;
    hr_io_count_stored(io, queue->activity, queue->for_metadata ? 0 : path,
                       hr_piece_wanted_bytes(piece));

    queue->credit_bytes -= (int64_t)(piece->size_bytes + REQUEST_CHARGE_BYTES);
    if (queue->credit_bytes <= 0) {
        queue->credit_bytes = HR_MAX(queue->credit_bytes + TURN_BYTES, 0);
        queue->has_had_turn = true;
        schedule->turn = queue->next;
    }
    if (read->issued_bytes == hr_read_span(read->offset, read->size_bytes)) {
        dequeue(schedule, queue, read);
    }
}

// Drops the lock, and wakes a thread if there is a piece that it could start. That thread wakes
// the next in turn, so a burst of reads costs its submitter one system call.
static void unlock_and_wake(hr_io *io) {
    hr_schedule *const schedule = &io->schedule;
    hr_io_thread *const thread = can_start(schedule) ? SLIST_FIRST(&schedule->listeners) : NULL;
    if (thread != NULL) {
        SLIST_REMOVE_HEAD(&schedule->listeners, in_listeners);
        thread->listening = false;
    }
    pthread_mutex_unlock(&schedule->lock);
    if (thread != NULL) {
        io->driver->wake(thread);
    }
}

static void set_listening(hr_schedule *schedule, hr_io_thread *thread, bool listening) {
    if (listening && !thread->listening) {
        SLIST_INSERT_HEAD(&schedule->listeners, thread, in_listeners);
    } else if (!listening && thread->listening) {
        SLIST_REMOVE(&schedule->listeners, thread, hr_io_thread, in_listeners);
    }
    thread->listening = listening;
}

// A thread with a quarter of its queue in flight, or half of the bytes allowed, will see a piece
// end soon. It finds new reads then, so nobody need spend a system call to wake it.
static bool is_busy(const hr_io_thread *thread) {
    const hr_io *const io = thread->io;
    return thread->piece_count > (io->driver->depth - 1) / 4 ||
           thread->piece_bytes > io->schedule.in_flight_bytes_max / 2;
}

size_t hr_schedule_take(hr_io_thread *thread, hr_piece *const *pieces, size_t count_max) {
    hr_schedule *const schedule = &thread->io->schedule;
    size_t count = 0;
    pthread_mutex_lock(&schedule->lock);
    while (count < count_max && can_start(schedule)) {
        start_piece(thread, pieces[count++]);
    }
    set_listening(schedule, thread, count < count_max && !is_busy(thread));
    unlock_and_wake(thread->io);
    return count;
}

static void count_finished(hr_schedule *schedule, uint64_t count) {
    if (count > 0 && atomic_fetch_sub(&schedule->unfinished_count, count) == count) {
        pthread_mutex_lock(&schedule->lock);
        pthread_cond_broadcast(&schedule->drained);
        pthread_mutex_unlock(&schedule->lock);
    }
}

// Reads that have ended, in order, waiting for the lock to be dropped.
typedef struct {
    hr_read *first;
    hr_read *last;
} ended_reads;

static void add_ended(ended_reads *ended, hr_read *read) {
    read->next = NULL;
    *(ended->first == NULL ? &ended->first : &ended->last->next) = read;
    ended->last = read;
}

static void call_done(hr_schedule *schedule, const ended_reads *ended) {
    uint64_t count = 0;
    for (hr_read *read = ended->first; read != NULL; count++) {
        hr_read *const next = read->next;
        read->done(read);
        read = next;
    }
    count_finished(schedule, count);
}

static void trace_pieces(const hr_io *io, hr_piece *const *pieces, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const hr_piece *const piece = pieces[i];
        if (piece->start_ns != 0) {
            hr_trace_add(io->trace, HR_EVENT_READ, piece->start_ns, piece->query, piece->offset,
                         hr_piece_wanted_bytes(piece), hr_io_file_path(piece->file));
        }
    }
}

void hr_schedule_finish(hr_io_thread *thread, hr_piece *const *pieces, size_t count) {
    trace_pieces(thread->io, pieces, count);
    hr_schedule *const schedule = &thread->io->schedule;
    ended_reads ended = {0};
    pthread_mutex_lock(&schedule->lock);
    for (size_t i = 0; i < count; i++) {
        const hr_piece *const piece = pieces[i];
        hr_read *const read = piece->read;
        thread->piece_count--;
        thread->piece_bytes -= piece->size_bytes;
        schedule->in_flight_bytes -= piece->size_bytes;
        piece->file->volume->in_flight_bytes -= piece->size_bytes;
        if (read->failure == 0) {
            read->failure = piece->failure;
        }
        if (--read->piece_count == 0 && read->queue == NULL) {
            add_ended(&ended, read);
        }
    }
    // The thread is about to take more, so reads that `done` submits need not wake it.
    set_listening(schedule, thread, false);
    pthread_mutex_unlock(&schedule->lock);
    call_done(schedule, &ended);
}

void hr_read_queue_open(hr_io *io, hr_activity *activity, hr_read_queue *queue) {
    *queue = (hr_read_queue){.io = io, .activity = activity, .credit_bytes = TURN_BYTES};
}

void hr_read_queue_close(hr_read_queue *queue) {
    hr_schedule *const schedule = &queue->io->schedule;
    ended_reads ended = {0};
    pthread_mutex_lock(&schedule->lock);
    while (queue->first != NULL) {
        hr_read *const read = queue->first;
        dequeue(schedule, queue, read);
        if (read->issued_bytes == 0) {
            read->failure = HR_FAILURE_CANCELLED;
            add_ended(&ended, read);
        } else {
            enqueue(schedule, &schedule->orphans, read);
        }
    }
    queue->activity = NULL;
    unlock_and_wake(queue->io);
    call_done(schedule, &ended);
}

void hr_read_submit(hr_read_queue *queue, hr_read *read) {
    hr_io *const io = queue->io;
    const uint64_t file_bytes = read->file->id.size_bytes;
    HR_ASSERT(io->driver != NULL && (uintptr_t)read->pages % HR_PAGE_BYTES == 0);
    HR_ASSERT(read->offset < file_bytes && read->size_bytes - 1 < file_bytes - read->offset);
    io->schedule.unfinished_count++;
    pthread_mutex_lock(&io->schedule.lock);
    read->issued_bytes = 0;
    read->piece_count = 0;
    read->failure = 0;
    enqueue(&io->schedule, queue, read);
    unlock_and_wake(io);
}

void hr_io_drain(hr_io *io) {
    hr_schedule *const schedule = &io->schedule;
    pthread_mutex_lock(&schedule->lock);
    while (schedule->unfinished_count > 0) {
        pthread_cond_wait(&schedule->drained, &schedule->lock);
    }
    pthread_mutex_unlock(&schedule->lock);
}
