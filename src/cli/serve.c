// serve.c: `headrace serve`: its options, and the life of the process.
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/token.h"
#include "server/server.h"

#define DEFAULT_ADDRESS "127.0.0.1:8642"
#define DEFAULT_REQUEST_BYTES (256 * 1024)
#define DEFAULT_CONNECTION_COUNT 512
#define DEFAULT_IDLE_S 60
#define DEFAULT_DRAIN_S 25 // Supervisors commonly kill after 30.
#define REQUEST_BYTES_MAX (64 * 1024 * 1024)
#define CONNECTION_COUNT_MAX 100000
#define SECONDS_MAX 86400
#define DRAIN_CHECKS_PER_SECOND 50

typedef struct {
    server_options options;
    uint64_t drain_s;
    const char **hosts;
    char token[CLI_TOKEN_BYTES_MAX + 1];
} serve_settings;

static int parse_limits(const cli_arguments *arguments, serve_settings *settings) {
    server_options *options = &settings->options;
    const struct {
        const char *name;
        uint64_t *out;
        uint64_t fallback, min, max;
    } limits[] = {
        {"max-request-bytes", &options->request_bytes_max, DEFAULT_REQUEST_BYTES, 1,
         REQUEST_BYTES_MAX},
        {"max-connections", &options->connection_count_max, DEFAULT_CONNECTION_COUNT, 1,
         CONNECTION_COUNT_MAX},
        {"idle-timeout", &options->idle_s, DEFAULT_IDLE_S, 1, SECONDS_MAX},
        {"drain-timeout", &settings->drain_s, DEFAULT_DRAIN_S, 0, SECONDS_MAX},
    };
    int status = STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(limits) && status == STATUS_OK; i++) {
        *limits[i].out = limits[i].fallback;
        status = cli_arguments_number(arguments, limits[i].name, limits[i].min, limits[i].max,
                                      limits[i].out);
    }
    return status;
}

static int parse_address(const char *option, const char *text, const server_options *options,
                         server_address *out) {
    if (!server_address_parse(text, true, out)) {
        return cli_report_usage("serve",
                                "--%s takes an IP address and a port, like " DEFAULT_ADDRESS
                                " or [::1]:8642, not \"%s\"",
                                option, text);
    }
    if (options->token == NULL && !options->allows_anyone && !server_address_is_loopback(out)) {
        return cli_report_usage("serve",
                                "%s is not a loopback address, so anyone who can reach it could "
                                "read the tables: give a token with --token-file or "
                                "HEADRACE_TOKEN, or accept that with --allow-no-token",
                                text);
    }
    return STATUS_OK;
}

static int parse_access(const cli_arguments *arguments, serve_settings *settings) {
    server_options *options = &settings->options;
    const char *opt_out = cli_arguments_value(arguments, "allow-no-token");
    if (opt_out != NULL && opt_out[0] != '\0') {
        return cli_report_usage("serve", "--allow-no-token takes no value");
    }
    int status = cli_token_read(arguments, settings->token);
    if (status != STATUS_OK) {
        return status;
    }
    options->token = settings->token[0] == '\0' ? NULL : settings->token;
    options->allows_anyone = opt_out != NULL;
    const char *address = cli_arguments_value(arguments, "listen");
    status = parse_address("listen", address == NULL ? DEFAULT_ADDRESS : address, options,
                           &options->address);
    address = cli_arguments_value(arguments, "listen-pg");
    options->speaks_postgres = address != NULL;
    return status == STATUS_OK && address != NULL
               ? parse_address("listen-pg", address, options, &options->postgres_address)
               : status;
}

static int parse_lists(const cli_arguments *arguments, serve_settings *settings) {
    settings->hosts = calloc(arguments->count + 1, sizeof *settings->hosts);
    if (settings->hosts == NULL) {
        return cli_report_no_memory();
    }
    settings->options.hosts = settings->hosts;
    size_t host_count = 0;
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_argument each = arguments->items[i];
        const char *equals = strchr(each.value, '=');
        if (each.option == NULL) {
            return cli_report_usage(
                "serve", "\"%.200s\" is no option: name each table with -t NAME=PATH", each.value);
        }
        if (cli_argument_is(each, "table") && equals != NULL && strcmp(equals, "=-") == 0) {
            return cli_report_usage("serve", "standard input can be read only once, so it cannot "
                                             "be a server's table");
        }
        if (cli_argument_is(each, "allow-host")) {
            settings->hosts[host_count++] = each.value;
        }
    }
    return STATUS_OK;
}

// Before the engine opens, which sizes its pool of descriptors by the limit.
static void prepare_process(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    signal(SIGPIPE, SIG_IGN);
    // A closed terminal or a log's rotation sends it, and there is no configuration to reload.
    signal(SIGHUP, SIG_IGN);
    // Free memory stays in the arena that it came from, outside the budget. By default there are
    // eight arenas for each CPU, and a thread for each connection fills them all.
    mallopt(M_ARENA_MAX, (int)sysconf(_SC_NPROCESSORS_ONLN));
}

// Threads that start after this inherit the mask, so these signals wait for sigtimedwait.
static sigset_t block_stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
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

static int serve_until_stopped(server *running, const sigset_t *signals, uint64_t drain_s) {
    int number = wait_for_signal(signals);
    if (number == SIGINT) {
        return STATUS_INTERRUPTED;
    }
    server_drain(running);
    const struct timespec interval = {.tv_nsec = 1000000000 / DRAIN_CHECKS_PER_SECOND};
    for (uint64_t i = 0; i < drain_s * DRAIN_CHECKS_PER_SECOND && !server_is_idle(running); i++) {
        number = sigtimedwait(signals, NULL, &interval);
        if (number > 0) {
            break;
        }
    }
    return number == SIGINT ? STATUS_INTERRUPTED : STATUS_OK;
}

static int serve(hr_engine *engine, const serve_settings *settings) {
    const sigset_t signals = block_stop_signals();
    server *running;
    hr_error err;
    if (server_open(engine, &settings->options, &running, &err) != HR_OK) {
        return cli_report_error(&err);
    }
    // Not an error if it cannot be written: a daemon may have no standard output.
    const server_options *bound = server_bound_options(running);
    printf("listening on http://%s\n", server_address_show(&bound->address.any).text);
    if (bound->speaks_postgres) {
        printf("listening on postgresql://%s/headrace\n",
               server_address_show(&bound->postgres_address.any).text);
    }
    fflush(stdout);
    const int status = serve_until_stopped(running, &signals, settings->drain_s);
    server_close(running);
    return status;
}

static int run_serve(const cli_arguments *arguments) {
    serve_settings settings = {0};
    hr_engine *engine = NULL;
    int status = parse_lists(arguments, &settings);
    if (status == STATUS_OK) {
        status = parse_access(arguments, &settings);
    }
    if (status == STATUS_OK) {
        status = parse_limits(arguments, &settings);
    }
    if (status == STATUS_OK) {
        prepare_process();
        status = cli_arguments_open_engine(arguments, false, &engine);
    }
    if (status == STATUS_OK) {
        status = serve(engine, &settings);
    }
    hr_engine_close(engine);
    free(settings.hosts);
    return status;
}

static const cli_option options[] = {
    {.name = "table", .letter = 't'},
    {.name = "listen"},
    {.name = "listen-pg"},
    {.name = "token-file"},
    {.name = "allow-no-token", .implied_value = ""},
    {.name = "allow-host"},
    {.name = "max-connections"},
    {.name = "max-request-bytes"},
    {.name = "idle-timeout"},
    {.name = "drain-timeout"},
    {.name = NULL},
};

const cli_command cli_serve_command = {
    .name = "serve",
    .summary = "answer SQL over HTTP, with one cache for all clients",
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
            "  --listen IP:PORT       default: " DEFAULT_ADDRESS "; port 0 picks a free one\n"
            "  --listen-pg IP:PORT    also speak PostgreSQL's protocol, such as on 127.0.0.1:5433\n"
            "  --token-file FILE      the bearer token that clients must send;\n"
            "                         default: HEADRACE_TOKEN, if that is set\n"
            "  --allow-no-token       without a token, answer anyone who can connect;\n"
            "                         default: only this user and root, on loopback\n"
            "  --allow-host NAME      without a token, also accept this Host; repeatable\n"
            "  --max-connections N    default: 512\n"
            "  --max-request-bytes N  default: 262144\n"
            "  --idle-timeout N       seconds a client may neither send nor read; default: 60\n"
            "  --drain-timeout N      seconds for queries to end after SIGTERM; default: 25\n",
    .options = options,
    .tables = {&hr_engine_options},
    .run = run_serve,
};
