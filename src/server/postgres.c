// postgres.c: accepts connections, and keeps the list of them.
//
// Only the listening thread frees a client, between two waits, so no event names one that is gone.
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/postgres_client.h"
#include "server/system.h"

#define EVENT_COUNT 64
// While the process lacks descriptors the port stays readable, and must not be polled in a spin.
#define ACCEPT_PAUSE_US 10000

static bool watch(server_postgres *self, int fd, uint32_t events, void *subject) {
    struct epoll_event event = {.events = events, .data.ptr = subject};
    return epoll_ctl(self->poll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

// The socket stays open until the client is freed, so that its number is not used again meanwhile.
static void *run_client(void *context) {
    server_client *client = context;
    server_postgres *self = client->port;
    server_client_converse(client);
    pthread_mutex_lock(&self->lock);
    hr_pg_session *session = client->session;
    client->session = NULL;
    pthread_mutex_unlock(&self->lock);
    hr_pg_session_close(session, client->parting_reason);
    server_client_close(client);

    pthread_mutex_lock(&self->lock);
    LIST_REMOVE(client, entry);
    LIST_INSERT_HEAD(&self->ended, client, entry);
    pthread_mutex_unlock(&self->lock);
    eventfd_write(self->reap_fd, 1);
    return NULL;
}

static bool start_client(server_postgres *self, server_client *client) {
    hr_error ignored;
    client->host.key.process_id = self->last_process_id = self->last_process_id % INT32_MAX + 1;
    if (server_client_open(client, &ignored) != HR_OK ||
        !watch(self, client->link.fd, EPOLLRDHUP | EPOLLONESHOT, client)) {
        return false;
    }
    pthread_mutex_lock(&self->lock);
    const bool has_thread = !self->is_closing && server_start_thread(&client->thread, run_client,
                                                                     client, &ignored) == HR_OK;
    if (has_thread) {
        LIST_INSERT_HEAD(&self->live, client, entry);
    }
    pthread_mutex_unlock(&self->lock);
    return has_thread;
}

static void accept_client(server_postgres *self) {
    server *owner = self->owner;
    server_address address;
    const int fd =
        accept4(self->listen_fd, &address.any, &(socklen_t){sizeof address}, SOCK_CLOEXEC);
    if (fd < 0) {
        usleep(errno == EAGAIN ? 0 : ACCEPT_PAUSE_US);
        return;
    }
    const bool has_room =
        self->client_count < owner->options.connection_count_max + SERVER_SPARE_CONNECTION_COUNT;
    server_client *client = has_room ? malloc(sizeof *client) : NULL;
    if (client != NULL) {
        *client = (server_client){.port = self,
                                  .link.fd = fd,
                                  .address = address,
                                  .is_counted = server_count_connection(owner)};
        if (start_client(self, client)) {
            self->client_count++;
            return;
        }
        hr_pg_session_close(client->session, NULL);
        server_client_close(client);
        free(client);
    }
    close(fd);
}

// Returns whether the listening thread is still needed.
static bool reap(server_postgres *self) {
    eventfd_t count;
    eventfd_read(self->reap_fd, &count);
    pthread_mutex_lock(&self->lock);
    server_client *client = LIST_FIRST(&self->ended);
    LIST_INIT(&self->ended);
    const bool is_needed = !self->is_closing || !LIST_EMPTY(&self->live);
    pthread_mutex_unlock(&self->lock);
    while (client != NULL) {
        server_client *next = LIST_NEXT(client, entry);
        pthread_join(client->thread, NULL);
        close(client->link.fd);
        free(client);
        self->client_count--;
        client = next;
    }
    return is_needed;
}

static void *run_port(void *context) {
    server_postgres *self = context;
    do {
        struct epoll_event events[EVENT_COUNT];
        const int count = epoll_wait(self->poll_fd, events, EVENT_COUNT, -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == &self->listen_fd) {
                accept_client(self);
            } else if (events[i].data.ptr != &self->reap_fd) {
                server_client *client = events[i].data.ptr;
                client->has_hung_up = true;
                server_jobs_abandon(&self->owner->jobs, client, SERVER_HUNG_UP);
            }
        }
    } while (reap(self));
    return NULL;
}

void server_postgres_cancel(server_postgres *self, hr_pg_cancel_key key) {
    pthread_mutex_lock(&self->lock);
    for (server_client *each = LIST_FIRST(&self->live); each != NULL;
         each = LIST_NEXT(each, entry)) {
        if (each->session != NULL && each->host.key.process_id == key.process_id &&
            each->host.key.secret == key.secret) {
            server_jobs_cancel(&self->owner->jobs, NULL,
                               hr_pg_session_awaited_query(each->session));
        }
    }
    pthread_mutex_unlock(&self->lock);
}

static hr_status start_port(server_postgres *self, hr_error *err) {
    server_address *address = &self->owner->options.postgres_address;
    self->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    self->reap_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->drain_fd = eventfd(0, EFD_CLOEXEC);
    self->listen_fd = server_address_listen(address);
    if (self->listen_fd < 0 || self->drain_fd < 0 ||
        !watch(self, self->listen_fd, EPOLLIN, &self->listen_fd) ||
        !watch(self, self->reap_fd, EPOLLIN, &self->reap_fd)) {
        return server_fail_to_listen(address, err);
    }
    return server_start_thread(&self->thread, run_port, self, err);
}

hr_status server_postgres_open(server *owner, server_postgres **out, hr_error *err) {
    server_postgres *self = calloc(1, sizeof *self);
    *out = NULL;
    if (self == NULL) {
        return server_fail(err, HR_NO_MEMORY, "out of memory");
    }
    self->owner = owner;
    pthread_mutex_init(&self->lock, NULL);
    const hr_status status = start_port(self, err);
    self->has_thread = status == HR_OK;
    if (status != HR_OK) {
        server_postgres_close(self);
        return status;
    }
    *out = self;
    return HR_OK;
}

void server_postgres_drain(server_postgres *self) {
    if (self != NULL) {
        epoll_ctl(self->poll_fd, EPOLL_CTL_DEL, self->listen_fd, NULL);
        shutdown(self->listen_fd, SHUT_RDWR);
        eventfd_write(self->drain_fd, 1);
    }
}

bool server_postgres_is_idle(server_postgres *self) {
    if (self == NULL) {
        return true;
    }
    pthread_mutex_lock(&self->lock);
    const bool is_idle = LIST_EMPTY(&self->live);
    pthread_mutex_unlock(&self->lock);
    return is_idle;
}

void server_postgres_close(server_postgres *self) {
    if (self == NULL) {
        return;
    }
    if (self->has_thread) {
        pthread_mutex_lock(&self->lock);
        self->is_closing = true;
        for (server_client *each = LIST_FIRST(&self->live); each != NULL;
             each = LIST_NEXT(each, entry)) {
            shutdown(each->link.fd, SHUT_RDWR);
        }
        pthread_mutex_unlock(&self->lock);
        eventfd_write(self->reap_fd, 1);
        pthread_join(self->thread, NULL);
    }
    close(self->listen_fd);
    close(self->poll_fd);
    close(self->reap_fd);
    close(self->drain_fd);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
