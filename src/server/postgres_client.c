// postgres_client.c: carries one session's bytes, and gives it the server's jobs.
#include "server/postgres_client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/peer.h"
#include "server/system.h"

#define RECEIVED_BYTES_MAX (16 * 1024)
#define MS_PER_SECOND 1000
#define NS_PER_MS 1000000

static server_client *client_of(hr_pg_host *host) {
    return (server_client *)host;
}

// ---- What the session calls ----

static bool send_all(hr_pg_host *host, const void *data, size_t size) {
    server_client *client = client_of(host);
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(client->fd, (const char *)data + done, size - done, 0);
        if (sent < 0 && errno != EINTR) {
            client->parting_reason = errno == EAGAIN ? SERVER_STALLED : SERVER_HUNG_UP;
            server_jobs_abandon(&client->port->owner->jobs, client, client->parting_reason);
            return false;
        }
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static void cancel(hr_pg_host *host, hr_pg_cancel_key key) {
    server_postgres_cancel(client_of(host)->port, key);
}

static hr_status admit(hr_pg_host *host, const char *user, hr_pg_secret *secret, hr_error *err) {
    (void)user;
    const server_client *client = client_of(host);
    const server_options *options = &client->port->owner->options;
    if (!client->is_counted) {
        return server_fail(err, HR_BUSY, SERVER_CROWDED);
    }
    if (options->token != NULL) {
        return hr_pg_secret_make(options->token, secret, err);
    }
    return options->allows_anyone ? HR_OK : server_peer_check(client->fd, err);
}

static hr_status start_job(hr_pg_host *host, hr_query *query, const char *sql, void **out,
                           hr_error *err) {
    server_client *client = client_of(host);
    server_jobs *jobs = &client->port->owner->jobs;
    server_job *job = calloc(1, sizeof *job);
    *out = job;
    if (job == NULL) {
        hr_query_close(query);
        return server_fail(err, HR_NO_MEMORY, "out of memory");
    }
    const server_origin origin = {.connection = client, .address = &client->address.any};
    const hr_status status = server_job_begin(jobs, job, query, sql, &origin, err);
    if (client->has_hung_up) { // Perhaps before the job was there to be cancelled.
        server_jobs_abandon(jobs, client, SERVER_HUNG_UP);
    }
    return status;
}

static void end_job(hr_pg_host *host, void *started, bool is_logged, uint64_t result_bytes,
                    hr_error *outcome) {
    (void)host;
    server_job *job = started;
    server_job_end(job, outcome, result_bytes, is_logged);
    *outcome = job->record.outcome;
    free(job);
}

hr_status server_client_open(server_client *client, hr_error *err) {
    const server *owner = client->port->owner;
    const struct timeval patience = {.tv_sec = (time_t)owner->options.idle_s};
    const int on = 1;
    setsockopt(client->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    // A connection may be idle for ever, so only this finds a client whose machine has gone.
    setsockopt(client->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    client->parting_reason = SERVER_HUNG_UP;
    client->host = (hr_pg_host){.engine = owner->engine,
                                .key = client->host.key,
                                .message_bytes_max = owner->options.request_bytes_max,
                                .send = send_all,
                                .cancel = cancel,
                                .admit = admit,
                                .start_job = start_job,
                                .end_job = end_job};
    uint32_t *secret = &client->host.key.secret;
    const hr_status status = hr_pg_random(secret, sizeof *secret, err);
    return status == HR_OK ? hr_pg_session_open(&client->host, &client->session, err) : status;
}

// ---- Receiving ----

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * MS_PER_SECOND + now.tv_nsec / NS_PER_MS;
}

// Pools keep idle connections, so there is no limit between messages. A stranger has one limit for
// all of its login, or it could hold a connection by sending a byte at a time.
static int patience_ms(const server_client *client, int64_t start_ms) {
    const int64_t idle_ms = (int64_t)client->port->owner->options.idle_s * MS_PER_SECOND;
    if (hr_pg_session_is_admitted(client->session)) {
        return hr_pg_session_is_between_messages(client->session) ? -1 : (int)idle_ms;
    }
    const int64_t left_ms = start_ms + idle_ms - now_ms();
    return left_ms > 0 ? (int)left_ms : 0;
}

void server_client_converse(server_client *client) {
    const int64_t start_ms = now_ms();
    for (;;) {
        struct pollfd fds[] = {{.fd = client->fd, .events = POLLIN},
                               {.fd = client->port->drain_fd, .events = POLLIN}};
        const int ready_count = poll(fds, 2, patience_ms(client, start_ms));
        if (ready_count < 0 && errno == EINTR) {
            continue;
        }
        if (fds[1].revents != 0) {
            client->parting_reason = SERVER_SHUTTING_DOWN;
            hr_pg_session_dismiss(client->session);
            return;
        }
        char data[RECEIVED_BYTES_MAX];
        const ssize_t size = ready_count > 0 ? recv(client->fd, data, sizeof data, 0) : 0;
        if (size <= 0 || !hr_pg_session_feed(client->session, data, (size_t)size)) {
            return;
        }
    }
}
