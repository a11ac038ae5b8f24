#include "cli/serve_settings.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "cli/token.h"
#include "server/tls.h"

#define DEFAULT_REQUEST_BYTES (256 * 1024)
#define DEFAULT_CONNECTION_COUNT 512
#define DEFAULT_IDLE_S 60
#define DEFAULT_DRAIN_S 25 // Supervisors commonly kill after 30.
#define DEFAULT_POST_BYTES (16 * 1024 * 1024)
#define POST_BYTES_MAX (1024 * 1024 * 1024)
#define REQUEST_BYTES_MAX (64 * 1024 * 1024)
#define CONNECTION_COUNT_MAX 100000
#define SECONDS_MAX 86400

static int merge_arguments(const cli_arguments *command_line, cli_serve_settings *settings) {
    cli_config *config = &settings->config;
    const char *path = cli_arguments_value(command_line, "config");
    int status = path != NULL ? cli_config_open(path, config) : STATUS_OK;
    if (status != STATUS_OK) {
        return status;
    }
    const size_t room = command_line->count + (path != NULL ? cli_config_size(config) : 0) + 1;
    cli_arguments *all = &settings->arguments;
    *all = (cli_arguments){.command = command_line->command,
                           .items = calloc(room, sizeof *all->items)};
    settings->hosts = calloc(room, sizeof *settings->hosts);
    settings->relations = calloc(room, sizeof *settings->relations);
    settings->policy = server_policy_make();
    if (all->items == NULL || settings->hosts == NULL || settings->relations == NULL ||
        settings->policy == NULL) {
        return cli_report_no_memory();
    }
    status = path != NULL ? cli_config_read_options(config, &cli_serve_command, all) : STATUS_OK;
    for (size_t i = 0; i < command_line->count; i++) {
        all->items[all->count++] = command_line->items[i];
    }
    return status;
}

// What is not NAME=PATH is left for cli_arguments_open_engine to refuse.
static int add_table(cli_serve_settings *settings, const char *text) {
    const size_t size = strcspn(text, "=");
    const char *name = server_policy_copy(settings->policy, text, size);
    if (name == NULL) {
        return cli_report_no_memory();
    }
    settings->relations[settings->relation_count++] =
        (hr_relation){.name = name, .text = text + size + (text[size] == '=')};
    return STATUS_OK;
}

static int parse_lists(cli_serve_settings *settings) {
    settings->table_options = cli_arguments_pairs(&settings->arguments, false);
    if (settings->table_options == NULL) {
        return cli_report_no_memory();
    }
    settings->options.table_options = settings->table_options;
    settings->options.hosts = settings->hosts;
    size_t host_count = 0;
    int status = STATUS_OK;
    for (size_t i = 0; i < settings->arguments.count && status == STATUS_OK; i++) {
        const cli_argument each = settings->arguments.items[i];
        if (each.option == NULL) {
            return cli_report_usage(
                "serve", "\"%.200s\" is no option: name each table with -t NAME=PATH", each.value);
        }
        if (cli_argument_is(each, "allow-host")) {
            settings->hosts[host_count++] = each.value;
        }
        status = cli_argument_is(each, "table") ? add_table(settings, each.value) : STATUS_OK;
    }
    if (status == STATUS_OK && settings->config.is_open) {
        status = cli_config_read_relations(&settings->config, settings->relations,
                                           &settings->relation_count);
    }
    return status;
}

static int check_tables(cli_serve_settings *settings) {
    for (size_t i = 0; i < settings->relation_count; i++) {
        if (!settings->relations[i].is_view && strcmp(settings->relations[i].text, "-") == 0) {
            return cli_report_usage("serve", "standard input can be read only once, so it cannot "
                                             "be a server's table");
        }
    }
    return STATUS_OK;
}

static int make_writable(cli_serve_settings *settings, const char *name) {
    for (size_t i = 0; i < settings->relation_count; i++) {
        hr_relation *table = &settings->relations[i];
        if (!table->is_view && strcasecmp(table->name, name) == 0) {
            table->is_writable = true;
            return strpbrk(table->text, "*?[") == NULL
                       ? STATUS_OK
                       : cli_report_usage("serve",
                                          "--writable takes a folder, but %.200s is a glob",
                                          table->text);
        }
    }
    return cli_report_usage("serve", "--writable takes the name of a table, not \"%.200s\"", name);
}

static int parse_writable(cli_serve_settings *settings) {
    int status = STATUS_OK;
    for (size_t i = 0; i < settings->arguments.count && status == STATUS_OK; i++) {
        const cli_argument each = settings->arguments.items[i];
        status =
            cli_argument_is(each, "writable") ? make_writable(settings, each.value) : STATUS_OK;
    }
    return status;
}

static int parse_access(cli_serve_settings *settings) {
    server_policy *policy = settings->policy;
    const char *opt_out = cli_arguments_value(&settings->arguments, "allow-no-token");
    if (opt_out != NULL && opt_out[0] != '\0') {
        return cli_report_usage("serve", "--allow-no-token takes no value");
    }
    settings->options.allows_anyone = opt_out != NULL;
    char token[CLI_TOKEN_BYTES_MAX + 1];
    int status = cli_token_read(&settings->arguments, token);
    if (status == STATUS_OK && settings->config.is_open) {
        status = cli_config_read_users(&settings->config, policy);
    }
    if (status != STATUS_OK) {
        return status;
    }
    if (policy->user_count > 0 && (token[0] != '\0' || opt_out != NULL)) {
        return cli_report_usage("serve", "a server with users lets in only those, so it takes no "
                                         "--token-file, HEADRACE_TOKEN or --allow-no-token");
    }
    hr_error err;
    return token[0] == '\0' || server_policy_set_token(policy, token, &err) == HR_OK
               ? STATUS_OK
               : cli_report_error(&err);
}

static int parse_tls(cli_serve_settings *settings) {
    const char *chain = cli_arguments_value(&settings->arguments, "tls-certificate");
    const char *key = cli_arguments_value(&settings->arguments, "tls-key");
    if ((chain == NULL) != (key == NULL)) {
        return cli_report_usage("serve", "TLS needs both --tls-certificate and --tls-key");
    }
    hr_error err;
    return chain == NULL ||
                   server_tls_load(chain, key, &settings->policy->certificate, &err) == HR_OK
               ? STATUS_OK
               : cli_report_error(&err);
}

static int parse_address(const cli_serve_settings *settings, const char *option, const char *text,
                         server_address *out) {
    if (!server_address_parse(text, true, out)) {
        return cli_report_usage("serve",
                                "--%s takes an IP address and a port, like " CLI_SERVE_ADDRESS
                                " or [::1]:8642, not \"%s\"",
                                option, text);
    }
    if (!server_policy_needs_proof(settings->policy) && !settings->options.allows_anyone &&
        !server_address_is_loopback(out)) {
        return cli_report_usage("serve",
                                "%s is not a loopback address, so anyone who can reach it could "
                                "read the tables: name users in --config, give a token with "
                                "--token-file or HEADRACE_TOKEN, or accept that with "
                                "--allow-no-token",
                                text);
    }
    return STATUS_OK;
}

static int parse_addresses(cli_serve_settings *settings) {
    server_options *options = &settings->options;
    const char *text = cli_arguments_value(&settings->arguments, "listen");
    const int status = parse_address(settings, "listen", text == NULL ? CLI_SERVE_ADDRESS : text,
                                     &options->address);
    text = cli_arguments_value(&settings->arguments, "listen-pg");
    options->speaks_postgres = text != NULL;
    return status == STATUS_OK && text != NULL
               ? parse_address(settings, "listen-pg", text, &options->postgres_address)
               : status;
}

static int parse_limits(cli_serve_settings *settings) {
    const cli_arguments *arguments = &settings->arguments;
    server_options *options = &settings->options;
    const struct {
        const char *name;
        uint64_t *out;
        uint64_t fallback, min, max;
    } limits[] = {
        {"max-request-bytes", &options->request_bytes_max, DEFAULT_REQUEST_BYTES, 1,
         REQUEST_BYTES_MAX},
        {"max-post-bytes", &options->post_bytes_max, DEFAULT_POST_BYTES, 1, POST_BYTES_MAX},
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

int cli_serve_settings_read(const cli_arguments *command_line, cli_serve_settings *out) {
    static int (*const steps[])(cli_serve_settings *) = {
        parse_lists, check_tables,    parse_writable, parse_access,
        parse_tls,   parse_addresses, parse_limits};
    *out = (cli_serve_settings){0};
    int status = merge_arguments(command_line, out);
    for (size_t i = 0; i < COUNT_OF(steps) && status == STATUS_OK; i++) {
        status = steps[i](out);
    }
    return status;
}

void cli_serve_settings_release(cli_serve_settings *settings) {
    server_policy_release(settings->policy);
    free(settings->relations);
    free(settings->hosts);
    free(settings->table_options);
    free(settings->arguments.items);
    cli_config_close(&settings->config);
}

// ---- Reloading ----

// The next value of the option from *at on, or NULL.
static const char *next_value(const cli_arguments *arguments, const char *name, size_t *at) {
    while (*at < arguments->count) {
        const cli_argument each = arguments->items[(*at)++];
        if (cli_argument_is(each, name)) {
            return each.value;
        }
    }
    return NULL;
}

static bool has_same_values(const cli_arguments *a, const cli_arguments *b, const char *name) {
    for (size_t a_at = 0, b_at = 0;;) {
        const char *a_value = next_value(a, name, &a_at);
        const char *b_value = next_value(b, name, &b_at);
        if (a_value == NULL || b_value == NULL || strcmp(a_value, b_value) != 0) {
            return a_value == b_value;
        }
    }
}

// Among the options of `a`: one that needs a restart, and that differs in `b`. Or NULL.
static const char *find_change(const cli_arguments *a, const cli_arguments *b) {
    for (size_t i = 0; i < a->count; i++) {
        const cli_argument each = a->items[i];
        const bool is_reloaded =
            cli_argument_is(each, "writable") || cli_argument_is(each, "token-file") ||
            cli_argument_is(each, "tls-certificate") || cli_argument_is(each, "tls-key");
        if (!is_reloaded && !has_same_values(a, b, each.option)) {
            return each.option;
        }
    }
    return NULL;
}

int cli_serve_settings_check_reload(const cli_serve_settings *first,
                                    const cli_serve_settings *next) {
    if ((first->policy->certificate == NULL) != (next->policy->certificate == NULL)) {
        return cli_report_failure("turning TLS on or off needs a restart");
    }
    const char *name = find_change(&first->arguments, &next->arguments);
    name = name != NULL ? name : find_change(&next->arguments, &first->arguments);
    return name == NULL ? STATUS_OK
                        : cli_report_failure("a change to \"%s\" needs a restart", name);
}
