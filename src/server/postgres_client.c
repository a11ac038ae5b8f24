// postgres_client.c: carries one session's bytes, and gives it the server's jobs.
#include "server/postgres_client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/peer.h"
#include "server/system.h"

#define RECEIVED_BYTES_MAX (16 * 1024)
// A connection that has been idle for this long gives back the stack that its queries took.
#define TRIM_MS 100
#define MS_PER_SECOND 1000

static server_client *client_of(hr_pg_host *host) {
    return (server_client *)host;
}

// ---- What the session calls ----

static bool send_all(hr_pg_host *host, const void *data, size_t size) {
    server_client *client = client_of(host);
    for (size_t done = 0; done < size;) {
        const ssize_t sent =
            server_link_send(&client->link, (const char *)data + done, size - done);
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

static unsigned idle_ms(const server_client *client) {
    return (unsigned)client->port->owner->options.idle_s * MS_PER_SECOND;
}

static bool start_tls(hr_pg_host *host) {
    server_client *client = client_of(host);
    return server_link_encrypt(&client->link, client->policy->certificate, idle_ms(client));
}

static hr_status admit(hr_pg_host *host, const char *name, hr_pg_secret *secret, hr_error *err) {
    server_client *client = client_of(host);
    const server *owner = client->port->owner;
    snprintf(client->user, sizeof client->user, "%s", name);
    if (!client->is_counted) {
        return server_fail(err, HR_BUSY, SERVER_CROWDED);
    }
    if (client->policy->certificate != NULL && client->link.tls == NULL) {
        return server_fail(err, HR_FORBIDDEN,
                           "this server speaks only TLS: connect with sslmode=verify-full");
    }
    const server_user *user = server_policy_user_named(client->policy, name);
    if (server_policy_needs_proof(client->policy)) {
        *secret = server_secret_of(owner, user, name);
        client->fingerprint = user != NULL ? server_user_fingerprint(user) : client->fingerprint;
        return HR_OK;
    }
    return owner->options.allows_anyone ? HR_OK : server_peer_check(client->link.fd, err);
}

typedef struct {
    server_job job;
    server_policy *policy; // It holds the query's rights.
} client_job;

// Rights are looked up for each query, so that a reload reaches the connections that are open.
// NULL if the user has gone, or has another password.
static const server_user *find_user(const server_client *client, const server_policy *policy) {
    const server_user *user = server_policy_user_named(policy, client->user);
    if (user == NULL) {
        return NULL;
    }
    const server_digest fingerprint = server_user_fingerprint(user);
    return memcmp(&fingerprint, &client->fingerprint, sizeof fingerprint) == 0 ? user : NULL;
}

static hr_status start_job(hr_pg_host *host, hr_query *query, const char *sql, void **out,
                           hr_error *err) {
    server_client *client = client_of(host);
    server *owner = client->port->owner;
    server_policy *policy = server_current_policy(owner);
    const server_origin origin = {
        .connection = client, .address = &client->address.any, .user = find_user(client, policy)};
    client_job *started = origin.user != NULL ? calloc(1, sizeof *started) : NULL;
    *out = started;
    if (started == NULL) {
        hr_query_close(query);
        server_policy_release(policy);
        client->is_revoked = origin.user == NULL;
        return client->is_revoked
                   ? server_fail(err, HR_FORBIDDEN,
                                 "the user or the password has changed; connect again")
                   : server_fail(err, HR_NO_MEMORY, "out of memory");
    }
    started->policy = policy;
    const hr_status status =
        server_job_begin(&owner->jobs, &started->job, query, sql, &origin, err);
    if (client->has_hung_up) { // Perhaps before the job was there to be cancelled.
        server_jobs_abandon(&owner->jobs, client, SERVER_HUNG_UP);
    }
    return status;
}

static void end_job(hr_pg_host *host, void *job, bool is_logged, uint64_t result_bytes,
                    hr_error *outcome) {
    (void)host;
    client_job *started = job;
    server_job_end(&started->job, outcome, result_bytes, is_logged);
    *outcome = started->job.record.outcome;
    server_policy_release(started->policy);
    free(started);
}

hr_status server_client_open(server_client *client, hr_error *err) {
    server *owner = client->port->owner;
    client->policy = server_current_policy(owner);
    const struct timeval patience = {.tv_sec = (time_t)owner->options.idle_s};
    const int on = 1;
    setsockopt(client->link.fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    // A connection may be idle for ever, so only this finds a client whose machine has gone.
    setsockopt(client->link.fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    client->parting_reason = SERVER_HUNG_UP;
    client->host = (hr_pg_host){.engine = owner->engine,
                                .key = client->host.key,
                                .message_bytes_max = owner->options.request_bytes_max,
                                .send = send_all,
                                .start_tls = client->policy->certificate != NULL ? start_tls : NULL,
                                .cancel = cancel,
                                .admit = admit,
                                .start_job = start_job,
                                .end_job = end_job};
    uint32_t *secret = &client->host.key.secret;
    const hr_status status = hr_pg_random(secret, sizeof *secret, err);
    return status == HR_OK ? hr_pg_session_open(&client->host, &client->session, err) : status;
}

void server_client_close(server_client *client) {
    server_link_end(&client->link);
    server_policy_release(client->policy);
    client->port->owner->connection_count -= client->is_counted;
}

// ---- Receiving ----

static int64_t now_ms(void) {
    return (int64_t)(hr_clock_ns() / HR_NS_PER_MS);
}

// Pools keep idle connections, so there is no limit between messages. A stranger has one limit for
// all of its login, or it could hold a connection by sending a byte at a time.
static int patience_ms(const server_client *client, int64_t start_ms) {
    if (server_link_has_pending(&client->link)) {
        return 0;
    }
    if (hr_pg_session_is_admitted(client->session)) {
        return hr_pg_session_is_between_messages(client->session) ? -1 : (int)idle_ms(client);
    }
    const int64_t left_ms = start_ms + idle_ms(client) - now_ms();
    return left_ms > 0 ? (int)left_ms : 0;
}

// Waits for bytes, and answers them. Returns false once the connection is to be closed.
static bool take_turn(server_client *client, int64_t start_ms) {
    struct pollfd fds[] = {{.fd = client->link.fd, .events = POLLIN},
                           {.fd = client->port->drain_fd, .events = POLLIN}};
    const int timeout_ms = patience_ms(client, start_ms);
    int ready_count = poll(fds, 2, timeout_ms < 0 ? TRIM_MS : timeout_ms);
    if (ready_count == 0 && timeout_ms < 0) {
        server_trim_stack();
        ready_count = poll(fds, 2, -1);
    }
    if (ready_count < 0) {
        return errno == EINTR;
    }
    if (fds[1].revents != 0) {
        client->parting_reason = SERVER_SHUTTING_DOWN;
        hr_pg_session_dismiss(client->session);
        return false;
    }
    if (fds[0].revents == 0 && !server_link_has_pending(&client->link)) {
        return false;
    }
    char data[RECEIVED_BYTES_MAX];
    const ssize_t size = server_link_receive(&client->link, data, sizeof data);
    if (size <= 0) {
        return size < 0 && errno == EINTR;
    }
    return hr_pg_session_feed(client->session, data, (size_t)size);
}

void server_client_converse(server_client *client) {
    const int64_t start_ms = now_ms();
    while (!client->is_revoked && take_turn(client, start_ms)) {
    }
    client->port->owner->refused_requests +=
        client->user[0] != '\0' && !hr_pg_session_is_admitted(client->session);
}
