#include "cli/config.h"

#include <errno.h>
#include <stdarg.h>

#include "cli/report.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const int tried_status = (call);                                                           \
        if (tried_status != STATUS_OK) {                                                           \
            return tried_status;                                                                   \
        }                                                                                          \
    } while (0)

// ---- Nodes ----

CLI_PRINTF(3, 4)
static int refuse(const cli_config *config, const yaml_node_t *node, const char *format, ...) {
    char message[512];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    cli_report_note("%s, line %zu: %s", config->path, node->start_mark.line + 1, message);
    return STATUS_USAGE;
}

static yaml_node_t *node_at(cli_config *config, int index) {
    return yaml_document_get_node(&config->document, index);
}

static const char *text_of(const yaml_node_t *scalar) {
    return (const char *)scalar->data.scalar.value;
}

static int check_text(const cli_config *config, const yaml_node_t *node, const char *what) {
    return node->type == YAML_SCALAR_NODE && node->data.scalar.length > 0 &&
                   strlen(text_of(node)) == node->data.scalar.length
               ? STATUS_OK
               : refuse(config, node, "%.100s must be one value, and not an empty one", what);
}

// One value stands for a list of one.
static size_t item_count(const yaml_node_t *node) {
    return node->type != YAML_SEQUENCE_NODE
               ? 1
               : (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

static const yaml_node_t *item_at(cli_config *config, const yaml_node_t *node, size_t index) {
    return node->type != YAML_SEQUENCE_NODE
               ? node
               : node_at(config, node->data.sequence.items.start[index]);
}

typedef struct {
    const yaml_node_t *key;
    const char *name;
    const yaml_node_t *value;
} entry;

// An absent mapping is NULL, and has none.
static size_t entry_count(const yaml_node_t *mapping) {
    return mapping == NULL
               ? 0
               : (size_t)(mapping->data.mapping.pairs.top - mapping->data.mapping.pairs.start);
}

static entry entry_at(cli_config *config, const yaml_node_t *mapping, size_t index) {
    const yaml_node_pair_t pair = mapping->data.mapping.pairs.start[index];
    const yaml_node_t *key = node_at(config, pair.key);
    return (entry){key, text_of(key), node_at(config, pair.value)};
}

// libyaml lets a key come twice, and one of the two would go unnoticed.
static int check_mapping(cli_config *config, const yaml_node_t *node, const char *what) {
    if (node != NULL && node->type != YAML_MAPPING_NODE) {
        return refuse(config, node, "%.100s must hold lines such as \"name: value\", or {}", what);
    }
    for (size_t i = 0; i < entry_count(node); i++) {
        const entry each = entry_at(config, node, i);
        TRY(check_text(config, each.key, "a name"));
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(entry_at(config, node, earlier).name, each.name) == 0) {
                return refuse(config, each.key, "\"%.100s\" is given twice", each.name);
            }
        }
    }
    return STATUS_OK;
}

static const yaml_node_t *root_of(cli_config *config) {
    return yaml_document_get_root_node(&config->document);
}

// Gives NULL if the file has none.
static int find_section(cli_config *config, const char *name, const yaml_node_t **out) {
    *out = NULL;
    for (size_t i = 0; i < entry_count(root_of(config)); i++) {
        const entry each = entry_at(config, root_of(config), i);
        *out = strcmp(each.name, name) == 0 ? each.value : *out;
    }
    return check_mapping(config, *out, name);
}

// ---- Opening and closing ----

static int load(cli_config *config, yaml_parser_t *parser) {
    yaml_document_t next;
    config->is_open = yaml_parser_load(parser, &config->document);
    if (!config->is_open || !yaml_parser_load(parser, &next)) {
        cli_report_note("%s, line %zu: %s", config->path, parser->problem_mark.line + 1,
                        parser->problem != NULL ? parser->problem : "out of memory");
        return STATUS_USAGE;
    }
    const yaml_node_t *more = yaml_document_get_root_node(&next);
    const int status = more != NULL ? refuse(config, more, "a second document begins") : STATUS_OK;
    yaml_document_delete(&next);
    TRY(status);
    if (root_of(config) == NULL) { // As it is for a moment while some editors save it.
        cli_report_note("%s is empty", config->path);
        return STATUS_USAGE;
    }
    return check_mapping(config, root_of(config), "the file");
}

int cli_config_open(const char *path, cli_config *out) {
    *out = (cli_config){.path = path};
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        hr_error err;
        cli_fail_errno(&err, errno, "cannot read %s", path);
        return cli_report_error(&err);
    }
    yaml_parser_t parser;
    int status = yaml_parser_initialize(&parser) ? STATUS_OK : cli_report_no_memory();
    if (status == STATUS_OK) {
        yaml_parser_set_input_file(&parser, file);
        status = load(out, &parser);
        yaml_parser_delete(&parser);
    }
    fclose(file);
    return status;
}

void cli_config_close(cli_config *config) {
    if (config->is_open) {
        yaml_document_delete(&config->document);
    }
    *config = (cli_config){0};
}

size_t cli_config_size(cli_config *config) {
    size_t size = 0;
    for (size_t i = 0; i < entry_count(root_of(config)); i++) {
        const yaml_node_t *value = entry_at(config, root_of(config), i).value;
        size += value->type == YAML_MAPPING_NODE ? entry_count(value) : item_count(value);
    }
    return size;
}

// ---- Options, tables and views ----

static int read_option(cli_config *config, const cli_command *command, entry each,
                       cli_arguments *out) {
    const cli_option *own = command->options;
    while (own->name != NULL && strcmp(own->name, each.name) != 0) {
        own++;
    }
    const hr_option_table *table = NULL;
    const hr_option *listed = NULL;
    for (size_t i = 0; listed == NULL && command->tables[i] != NULL; i++) {
        table = command->tables[i];
        listed = hr_option_find(table, hr_bytes_of(each.name));
    }
    if (own->name != NULL ? strcmp(each.name, "config") == 0 || strcmp(each.name, "table") == 0
                          : listed == NULL || listed->has_no_flag) {
        return refuse(config, each.key,
                      "\"%.100s\" is not tables, views, users or an option of `headrace serve`",
                      each.name);
    }
    for (size_t i = 0; i < item_count(each.value); i++) {
        const yaml_node_t *item = item_at(config, each.value, i);
        TRY(check_text(config, item, each.name));
        const char *value = text_of(item);
        if (own->name == NULL) {
            out->items[out->count++] = (cli_argument){listed->name, table, value};
        } else if (own->implied_value == NULL) {
            out->items[out->count++] = (cli_argument){own->name, NULL, value};
        } else if (strcmp(value, "true") == 0) {
            out->items[out->count++] = (cli_argument){own->name, NULL, own->implied_value};
        } else if (strcmp(value, "false") != 0) {
            return refuse(config, item, "%s is true or false", each.name);
        }
    }
    return STATUS_OK;
}

int cli_config_read_options(cli_config *config, const cli_command *command, cli_arguments *out) {
    for (size_t i = 0; i < entry_count(root_of(config)); i++) {
        const entry each = entry_at(config, root_of(config), i);
        if (strcmp(each.name, "tables") != 0 && strcmp(each.name, "views") != 0 &&
            strcmp(each.name, "users") != 0) {
            TRY(read_option(config, command, each, out));
        }
    }
    return STATUS_OK;
}

int cli_config_read_relations(cli_config *config, hr_relation *out, size_t *count) {
    for (int is_view = 0; is_view <= 1; is_view++) {
        const yaml_node_t *section;
        TRY(find_section(config, is_view ? "views" : "tables", &section));
        for (size_t i = 0; i < entry_count(section); i++) {
            const entry each = entry_at(config, section, i);
            TRY(check_text(config, each.value, is_view ? "a view's query" : "a table's path"));
            out[(*count)++] =
                (hr_relation){.name = each.name, .text = text_of(each.value), .is_view = is_view};
        }
    }
    return STATUS_OK;
}

// ---- Users ----

static const hr_option user_option_rows[] = {
    {.name = "query-memory",
     .kind = HR_OPTION_SIZE,
     .min = 1,
     .offset = offsetof(server_user, rights.memory_bytes)},
    {.name = "timeout",
     .kind = HR_OPTION_SECONDS,
     .offset = offsetof(server_user, rights.timeout_ns)},
    {.name = "max-queries",
     .kind = HR_OPTION_COUNT,
     .min = 1,
     .max = 100000,
     .offset = offsetof(server_user, query_count_max)},
    {.name = "admin", .kind = HR_OPTION_SWITCH, .offset = offsetof(server_user, is_admin)},
};
static const hr_option_table user_options = {NULL, user_option_rows, COUNT_OF(user_option_rows)};

static int copy_text(server_policy *policy, const char *text, const char **out) {
    *out = server_policy_copy(policy, text, strlen(text));
    return *out != NULL ? STATUS_OK : cli_report_no_memory();
}

static int read_names(cli_config *config, const yaml_node_t *list, server_policy *policy,
                      const char *const **out) {
    const char **names = server_policy_alloc(policy, (item_count(list) + 1) * sizeof *names);
    if (names == NULL) {
        return cli_report_no_memory();
    }
    *out = names;
    for (size_t i = 0; i < item_count(list); i++) {
        const yaml_node_t *item = item_at(config, list, i);
        TRY(check_text(config, item, "a table's name"));
        TRY(copy_text(policy, text_of(item), &names[i]));
    }
    return STATUS_OK;
}

// A wrong value may be the secret itself, so no message shows it.
static int read_tokens(cli_config *config, const yaml_node_t *list, server_policy *policy,
                       server_user *user) {
    server_digest *tokens = server_policy_alloc(policy, item_count(list) * sizeof *tokens);
    if (tokens == NULL) {
        return cli_report_no_memory();
    }
    user->tokens = tokens;
    for (size_t i = 0; i < item_count(list); i++) {
        const yaml_node_t *item = item_at(config, list, i);
        TRY(check_text(config, item, "a token"));
        if (!server_digest_parse(text_of(item), &tokens[i])) {
            return refuse(config, item, "a token is kept as its hash: see `headrace secret token`");
        }
        if (server_policy_user_with_token(policy, &tokens[i]) != NULL) {
            return refuse(config, item, "this token is given twice");
        }
        user->token_count++;
    }
    return STATUS_OK;
}

static int read_property(cli_config *config, entry each, server_policy *policy, server_user *user) {
    if (strcmp(each.name, "read") == 0) {
        return read_names(config, each.value, policy, &user->rights.readable);
    }
    if (strcmp(each.name, "write") == 0) {
        return read_names(config, each.value, policy, &user->rights.writable);
    }
    if (strcmp(each.name, "tokens") == 0) {
        return read_tokens(config, each.value, policy, user);
    }
    TRY(check_text(config, each.value, each.name));
    if (strcmp(each.name, "password") == 0) {
        return hr_pg_secret_parse(text_of(each.value), &user->password)
                   ? STATUS_OK
                   : refuse(config, each.value,
                            "a password is kept as its hash: see `headrace secret password`");
    }
    hr_error err;
    return hr_option_set(&user_options, each.name, text_of(each.value), user, &err) == HR_OK
               ? STATUS_OK
               : refuse(config, each.key, "%s", err.message);
}

static int read_user(cli_config *config, entry named, server_policy *policy) {
    static const char *const none[] = {NULL};
    if (strlen(named.name) > SERVER_USER_NAME_BYTES_MAX || strchr(named.name, ':') != NULL) {
        return refuse(config, named.key, "a user's name has at most %d bytes, and no colon",
                      SERVER_USER_NAME_BYTES_MAX);
    }
    server_user *user = &policy->users[policy->user_count++];
    user->rights = (hr_rights){.readable = none, .writable = none};
    TRY(copy_text(policy, named.name, &user->rights.user));
    TRY(check_mapping(config, named.value, "a user"));
    for (size_t i = 0; i < entry_count(named.value); i++) {
        TRY(read_property(config, entry_at(config, named.value, i), policy, user));
    }
    return STATUS_OK;
}

int cli_config_read_users(cli_config *config, server_policy *policy) {
    const yaml_node_t *section;
    TRY(find_section(config, "users", &section));
    policy->users = server_policy_alloc(policy, entry_count(section) * sizeof *policy->users);
    if (policy->users == NULL) {
        return cli_report_no_memory();
    }
    for (size_t i = 0; i < entry_count(section); i++) {
        TRY(read_user(config, entry_at(config, section, i), policy));
    }
    return STATUS_OK;
}
