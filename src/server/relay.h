// relay.h: carries a result from the thread that writes it to the thread that sends it.
//
// Small writes are gathered in a fixed buffer. One that does not fit is lent instead, and its
// writer waits until all of it is taken, so a slow client holds its query back and no queue grows.
// One writer and one reader.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define SERVER_RELAY_BYTES ((size_t)32 * 1024)

// In rising order: a reader that waits for one is also woken by those after it.
typedef enum {
    SERVER_RELAY_EMPTY,
    SERVER_RELAY_STARTED, // There are bytes to take.
    SERVER_RELAY_FULL,    // The writer is waiting.
    SERVER_RELAY_ENDED,   // The writer has finished. There may still be bytes to take.
} server_relay_state;

typedef struct {
    int wake_fd; // An eventfd, so that the reader can watch its socket at the same time.
    pthread_mutex_t lock;
    pthread_cond_t loan_returned;

    // Guarded by `lock`.
    server_relay_state awaited; // EMPTY if the reader is not waiting.
    bool has_ended;
    bool is_interrupted;
    const char *lent; // Follows what is in the buffer.
    size_t lent_size;
    size_t start;
    size_t end;
    char buffer[SERVER_RELAY_BYTES];
} server_relay;

// On failure: false, and errno.
bool server_relay_open(server_relay *relay);
void server_relay_close(server_relay *relay);

// For the writer. Returns false if the relay was interrupted.
bool server_relay_put(server_relay *relay, const void *data, size_t size);
void server_relay_end(server_relay *relay);

// From any thread: the writer waits no more, now or later.
void server_relay_interrupt(server_relay *relay);

// For the reader. Waits for `wanted`, for at most `timeout_ms` unless that is -1, and gives the
// state reached. Returns false if the peer of `socket_fd` hangs up first; -1 watches no socket.
bool server_relay_wait(server_relay *relay, server_relay_state wanted, int socket_fd,
                       int timeout_ms, server_relay_state *state);

// Never waits. Returns how many bytes it copied, and says whether no more will ever come.
size_t server_relay_take(server_relay *relay, char *out, size_t capacity, bool *is_exhausted);
