// serve.c: `headrace serve`: the life of the process.
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/serve_settings.h"

#define DRAIN_CHECKS_PER_SECOND 50

// Before the engine opens, which sizes its pool of descriptors by the limit.
static void prepare_process(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    signal(SIGPIPE, SIG_IGN);
    // A closed terminal or a log's rotation sends it too, so it never ends the server.
    signal(SIGHUP, SIG_IGN);
    // Free memory stays in the arena that it came from, outside the budget. By default there are
    // eight arenas for each CPU, and a thread for each connection fills them all.
    mallopt(M_ARENA_MAX, (int)sysconf(_SC_NPROCESSORS_ONLN));
}

// Threads that start after this inherit the mask, so these signals wait for sigtimedwait.
static sigset_t block_signals(bool has_config) {
    sigset_t signals;
    sigemptyset(&signals);
    if (has_config) {
        sigaddset(&signals, SIGHUP);
    }
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

// Meanwhile it returns malloc's free pages, which the budget has already given to other uses.
static int wait_for_signal(const sigset_t *signals) {
    const struct timespec interval = {.tv_sec = 1};
    for (;;) {
        const int number = sigtimedwait(signals, NULL, &interval);
        if (number > 0) {
            return number;
        }
        malloc_trim(0);
    }
}

typedef struct {
    const cli_arguments *command_line;
    cli_serve_settings settings; // Those of the start, from which the engine and the server borrow.
    hr_engine *engine;
    server *running;
} service;

static int define_relations(hr_engine *engine, const cli_serve_settings *settings) {
    hr_error err;
    return hr_engine_redefine(engine, settings->relations, settings->relation_count, &err) == HR_OK
               ? STATUS_OK
               : cli_report_usage("serve", "%s", err.message);
}

// All that can fail comes before anything changes.
static void reload(service *self) {
    cli_serve_settings next;
    if (cli_serve_settings_read(self->command_line, &next) == STATUS_OK &&
        cli_serve_settings_check_reload(&self->settings, &next) == STATUS_OK &&
        define_relations(self->engine, &next) == STATUS_OK) {
        server_replace_policy(self->running, next.policy);
        cli_report_note("reloaded %s", self->settings.config.path);
    } else {
        cli_report_note("did not reload %s, so nothing has changed", self->settings.config.path);
    }
    cli_serve_settings_release(&next);
}

static int serve_until_stopped(service *self, sigset_t signals) {
    int number = wait_for_signal(&signals);
    for (; number == SIGHUP; number = wait_for_signal(&signals)) {
        reload(self);
    }
    if (number == SIGINT) {
        return STATUS_INTERRUPTED;
    }
    sigdelset(&signals, SIGHUP);
    server_drain(self->running);
    const struct timespec interval = {.tv_nsec = 1000000000 / DRAIN_CHECKS_PER_SECOND};
    const uint64_t check_count = self->settings.drain_s * DRAIN_CHECKS_PER_SECOND;
    for (uint64_t i = 0; i < check_count && !server_is_idle(self->running); i++) {
        number = sigtimedwait(&signals, NULL, &interval);
        if (number > 0) {
            break;
        }
    }
    return number == SIGINT ? STATUS_INTERRUPTED : STATUS_OK;
}

// Not an error if it cannot be written: a daemon may have no standard output.
static void announce(const service *self) {
    const server_options *bound = server_bound_options(self->running);
    printf("listening on %s://%s\n", self->settings.policy->certificate != NULL ? "https" : "http",
           server_address_show(&bound->address.any).text);
    if (bound->speaks_postgres) {
        printf("listening on postgresql://%s/" HR_PG_DATABASE "\n",
               server_address_show(&bound->postgres_address.any).text);
    }
    fflush(stdout);
}

static int serve(service *self) {
    const cli_serve_settings *settings = &self->settings;
    const sigset_t signals = block_signals(settings->config.is_open);
    hr_error err;
    if (server_open(self->engine, &settings->options, settings->policy, &self->running, &err) !=
        HR_OK) {
        return cli_report_error(&err);
    }
    announce(self);
    const int status = serve_until_stopped(self, signals);
    server_close(self->running);
    return status;
}

static int run_serve(const cli_arguments *arguments) {
    service self = {.command_line = arguments};
    int status = cli_serve_settings_read(arguments, &self.settings);
    if (status == STATUS_OK) {
        prepare_process();
        status = cli_arguments_open_engine(&self.settings.arguments, false, &self.engine);
    }
    if (status == STATUS_OK) {
        status = define_relations(self.engine, &self.settings);
    }
    if (status == STATUS_OK) {
        status = serve(&self);
    }
    hr_engine_close(self.engine);
    cli_serve_settings_release(&self.settings);
    return status;
}

static const cli_option options[] = {
    {.name = "table", .letter = 't'},
    {.name = "writable"},
    {.name = "config"},
    {.name = "tls-certificate"},
    {.name = "tls-key"},
    {.name = "listen"},
    {.name = "listen-pg"},
    {.name = "token-file"},
    {.name = "allow-no-token", .implied_value = ""},
    {.name = "allow-host"},
    {.name = "max-connections"},
    {.name = "max-request-bytes"},
    {.name = "max-post-bytes"},
    {.name = "idle-timeout"},
    {.name = "drain-timeout"},
    {.name = NULL},
};

const cli_command cli_serve_command = {
    .name = "serve",
    .summary = "answer SQL over HTTP and PostgreSQL's protocol, with one cache",
    .help = "Usage: headrace serve [options] -t NAME=PATH ...\n"
            "\n"
            "Answers POST /query, whose body is SQL over the named tables; GET /health,\n"
            "/tables, /queries and /metrics; and DELETE /queries/ID. Prints its address once\n"
            "it is ready, and logs each query on standard error. SIGTERM drains it.\n"
            "\n"
            "Examples:\n"
            "  headrace serve -t e=events/ --memory 4G\n"
            "  curl -d 'SELECT count(*) FROM e' '127.0.0.1:8642/query?format=csv'\n"
            "\n"
            "Options:\n"
            "  -t, --table NAME=PATH  a file, folder or glob; repeatable\n"
            "  --writable NAME        let clients change this table; repeatable\n"
            "  --config FILE          options, tables, views and users; SIGHUP reloads it\n"
            "  --listen IP:PORT       default: " CLI_SERVE_ADDRESS "; port 0 picks a free one\n"
            "  --listen-pg IP:PORT    also speak PostgreSQL's protocol, there\n"
            "  --tls-certificate FILE, --tls-key FILE\n"
            "                         in PEM; both ports then speak only TLS\n"
            "  --token-file FILE      the bearer token that clients must send;\n"
            "                         default: HEADRACE_TOKEN, if that is set\n"
            "  --allow-no-token       without a token, answer anyone who can connect;\n"
            "                         default: only this user and root, on loopback\n"
            "  --allow-host NAME      without a token, also accept this Host; repeatable\n"
            "  --max-connections N    default: 512\n"
            "  --max-request-bytes N  default: 262144\n"
            "  --max-post-bytes N     for POST /tables/NAME/rows; default: 16777216\n"
            "  --idle-timeout N       seconds a client may neither send nor read; default: 60\n"
            "  --drain-timeout N      seconds for queries to end after SIGTERM; default: 25\n"
            "\n"
            "For each writable table:\n",
    .options = options,
    .tables = {&hr_table_options, &hr_ingest_text_options, &hr_engine_options},
    .run = run_serve,
};
