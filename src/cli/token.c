#include "cli/token.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/report.h"

#define VARIABLE "HEADRACE_TOKEN"

// An empty token is an error, not the absence of one: it means that a secret failed to arrive.
static int take(const char *text, size_t size, const char *source, char *out) {
    if (size > CLI_TOKEN_BYTES_MAX) {
        return cli_report_usage("serve", "the token in %s is over %d bytes long", source,
                                CLI_TOKEN_BYTES_MAX);
    }
    while (size > 0 && isspace((unsigned char)text[size - 1])) {
        size--;
    }
    if (size == 0) {
        return cli_report_usage("serve", "the token in %s is empty", source);
    }
    for (size_t i = 0; i < size; i++) {
        if (!isgraph((unsigned char)text[i])) {
            return cli_report_usage("serve", "the token in %s must be one word of printable ASCII",
                                    source);
        }
    }
    memcpy(out, text, size);
    out[size] = '\0';
    return STATUS_OK;
}

static int read_file(const char *path, char *out) {
    char text[CLI_TOKEN_BYTES_MAX + 1];
    FILE *file = fopen(path, "re");
    const size_t size = file == NULL ? 0 : fread(text, 1, sizeof text, file);
    const int code = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL) {
        fclose(file);
    }
    if (code != 0) {
        hr_error err;
        cli_fail_errno(&err, code, "cannot read the token in %s", path);
        return cli_report_error(&err);
    }
    return take(text, size, path, out);
}

int cli_token_read(const cli_arguments *arguments, char out[CLI_TOKEN_BYTES_MAX + 1]) {
    out[0] = '\0';
    const char *path = cli_arguments_value(arguments, "token-file");
    if (path != NULL) {
        return read_file(path, out);
    }
    const char *text = getenv(VARIABLE);
    return text == NULL ? STATUS_OK : take(text, strlen(text), VARIABLE, out);
}
