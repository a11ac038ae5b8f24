#include "cli/shell/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/command.h"
#include "cli/report.h"
#include "tools/prompt.h"
#include "tools/terminal.h"

// The last part of the path that is no wildcard, partition or dot, without its ending and with
// underscores for signs; or "t". NULL if there is no memory.
static char *name_after(const char *path) {
    const char *name = "t";
    size_t size = 1;
    for (const char *part = path; *part != '\0'; part += *part == '/') {
        const size_t part_size = strcspn(part, "/");
        if (part_size > 0 && *part != '.' && strcspn(part, "*?[=") >= part_size) {
            name = part;
            size = strcspn(part, "./");
        }
        part += part_size;
    }
    char *copy = strndup(name, size);
    for (char *at = copy; at != NULL && (at = strpbrk(at, "- ")) != NULL;) {
        *at = '_';
    }
    return copy;
}

// Whether a --table, or a path before the one at `index`, has the name.
static bool is_taken(const cli_arguments *arguments, size_t index, const char *name) {
    bool is_found = false;
    for (size_t i = 0; i < arguments->count && !is_found; i++) {
        const cli_argument each = arguments->items[i];
        char *other = cli_argument_is(each, "table") ? strndup(each.value, strcspn(each.value, "="))
                      : each.option == NULL && i < index ? name_after(each.value)
                                                         : NULL;
        is_found = other != NULL && strcasecmp(other, name) == 0;
        free(other);
    }
    return is_found;
}

static int add_table(const cli_arguments *arguments, size_t index, hr_engine *engine) {
    const char *path = arguments->items[index].value;
    char *name = name_after(path);
    hr_error err;
    int status = STATUS_OK;
    if (name == NULL) {
        status = cli_report_no_memory();
    } else if (is_taken(arguments, index, name)) {
        status = cli_report_usage(arguments->command,
                                  "two tables would be called \"%s\": name one with -t NAME=%s",
                                  name, path);
    } else if (hr_engine_register(engine, name, path, &err) != HR_OK) {
        status = cli_arguments_report_error(arguments, &err);
    }
    free(name);
    return status;
}

static hr_status introduce(void *context, const hr_table_info *table, hr_error *err) {
    (void)context;
    if (table->error != NULL) {
        *err = *table->error;
        return err->status;
    }
    char *name = hr_prompt_spell_name(table->name);
    size_t width;
    char *safe = name != NULL ? hr_terminal_text(name, strlen(name), &width) : NULL;
    printf("Table %s has %" PRIu64 " row%s of %" PRIu32 " column%s.\n", safe != NULL ? safe : "",
           table->rows, table->rows == 1 ? "" : "s", table->column_count,
           table->column_count == 1 ? "" : "s");
    free(safe);
    free(name);
    return HR_OK;
}

int cli_shell_add_tables(const cli_arguments *arguments, hr_engine *engine) {
    int status = STATUS_OK;
    for (size_t i = 0; i < arguments->count && status == STATUS_OK; i++) {
        if (arguments->items[i].option == NULL) {
            status = add_table(arguments, i, engine);
        }
    }
    hr_error err;
    if (status == STATUS_OK &&
        hr_engine_visit_tables(engine, NULL, introduce, NULL, &err) != HR_OK) {
        return cli_report_error(&err);
    }
    return status;
}
