#include "server/relay.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool server_relay_open(server_relay *relay) {
    memset(relay, 0, offsetof(server_relay, buffer));
    relay->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (relay->wake_fd < 0) {
        return false;
    }
    pthread_mutex_init(&relay->lock, NULL);
    pthread_cond_init(&relay->loan_returned, NULL);
    return true;
}

void server_relay_close(server_relay *relay) {
    pthread_cond_destroy(&relay->loan_returned);
    pthread_mutex_destroy(&relay->lock);
    close(relay->wake_fd);
}

static server_relay_state state_of(const server_relay *relay) {
    if (relay->has_ended) {
        return SERVER_RELAY_ENDED;
    }
    if (relay->lent_size > 0) {
        return SERVER_RELAY_FULL;
    }
    return relay->end > relay->start ? SERVER_RELAY_STARTED : SERVER_RELAY_EMPTY;
}

// Waking comes last, or the reader would run straight into the lock.
static void unlock_and_wake(server_relay *relay) {
    const bool wakes = relay->awaited != SERVER_RELAY_EMPTY && state_of(relay) >= relay->awaited;
    if (wakes) {
        relay->awaited = SERVER_RELAY_EMPTY;
    }
    pthread_mutex_unlock(&relay->lock);
    if (wakes) {
        eventfd_write(relay->wake_fd, 1);
    }
}

static bool await_loan(server_relay *relay) {
    pthread_mutex_lock(&relay->lock);
    while (relay->lent_size > 0 && !relay->is_interrupted) {
        pthread_cond_wait(&relay->loan_returned, &relay->lock);
    }
    const bool is_taken = relay->lent_size == 0;
    relay->lent_size = 0;
    pthread_mutex_unlock(&relay->lock);
    return is_taken;
}

bool server_relay_put(server_relay *relay, const void *data, size_t size) {
    if (size == 0) {
        return true;
    }
    pthread_mutex_lock(&relay->lock);
    const bool fits = size <= sizeof relay->buffer - relay->end;
    if (fits) {
        memcpy(relay->buffer + relay->end, data, size);
        relay->end += size;
    } else {
        relay->lent = data;
        relay->lent_size = size;
    }
    unlock_and_wake(relay);
    return fits || await_loan(relay);
}

void server_relay_interrupt(server_relay *relay) {
    pthread_mutex_lock(&relay->lock);
    relay->is_interrupted = true;
    pthread_mutex_unlock(&relay->lock);
    pthread_cond_signal(&relay->loan_returned);
}

void server_relay_end(server_relay *relay) {
    pthread_mutex_lock(&relay->lock);
    relay->has_ended = true;
    unlock_and_wake(relay);
}

static server_relay_state expect(server_relay *relay, server_relay_state wanted) {
    pthread_mutex_lock(&relay->lock);
    const server_relay_state state = state_of(relay);
    relay->awaited = state >= wanted ? SERVER_RELAY_EMPTY : wanted;
    pthread_mutex_unlock(&relay->lock);
    return state;
}

bool server_relay_wait(server_relay *relay, server_relay_state wanted, int socket_fd,
                       int timeout_ms, server_relay_state *state) {
    struct pollfd fds[] = {{.fd = relay->wake_fd, .events = POLLIN},
                           {.fd = socket_fd, .events = POLLRDHUP}};
    // A wake may be left over from an earlier wait, so the state decides.
    while ((*state = expect(relay, wanted)) < wanted) {
        const int ready_count = poll(fds, 2, timeout_ms);
        if (ready_count == 0) {
            *state = expect(relay, SERVER_RELAY_EMPTY);
            break;
        }
        if (ready_count > 0 && fds[1].revents != 0) {
            return false;
        }
        eventfd_t count;
        eventfd_read(relay->wake_fd, &count);
    }
    return true;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

size_t server_relay_take(server_relay *relay, char *out, size_t capacity, bool *is_exhausted) {
    pthread_mutex_lock(&relay->lock);
    const size_t buffered = smaller(relay->end - relay->start, capacity);
    memcpy(out, relay->buffer + relay->start, buffered);
    relay->start += buffered;
    if (relay->start == relay->end) {
        relay->start = relay->end = 0;
    }
    const size_t borrowed = smaller(relay->lent_size, capacity - buffered);
    if (borrowed > 0) {
        memcpy(out + buffered, relay->lent, borrowed);
        relay->lent += borrowed;
        relay->lent_size -= borrowed;
    }
    const bool returns_loan = borrowed > 0 && relay->lent_size == 0;
    *is_exhausted = relay->has_ended && relay->end == 0;
    pthread_mutex_unlock(&relay->lock);
    if (returns_loan) {
        pthread_cond_signal(&relay->loan_returned);
    }
    return buffered + borrowed;
}
