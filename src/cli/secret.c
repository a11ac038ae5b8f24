// secret.c: `headrace secret`, which makes the hashes that a server's configuration holds.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/sink.h"
#include "server/policy.h"

#define PASSWORD_BYTES_MAX 1024

static int print_password(const char *password) {
    if (password[0] == '\0' || strlen(password) > PASSWORD_BYTES_MAX) {
        return cli_report_usage("secret", "a password has from 1 to %d bytes", PASSWORD_BYTES_MAX);
    }
    hr_pg_secret secret;
    hr_error err;
    if (hr_pg_secret_make(password, &secret, &err) != HR_OK) {
        return cli_report_error(&err);
    }
    char line[sizeof(hr_pg_secret_text) + 1];
    snprintf(line, sizeof line, "%s\n", hr_pg_secret_show(&secret).text);
    return cli_print(line);
}

static int hash_password(void) {
    if (isatty(STDIN_FILENO)) {
        const char *typed = getpass("Password: ");
        return print_password(typed != NULL ? typed : "");
    }
    char line[PASSWORD_BYTES_MAX + 2];
    if (fgets(line, sizeof line, stdin) == NULL) {
        return print_password("");
    }
    line[strcspn(line, "\r\n")] = '\0';
    return print_password(line);
}

static int make_token(void) {
    server_digest random;
    hr_error err;
    if (hr_pg_random(&random, sizeof random, &err) != HR_OK) {
        return cli_report_error(&err);
    }
    const server_digest_text spelt = server_digest_show(&random);
    const char *token = strchr(spelt.text, ':') + 1; // Just the hexadecimal digits.
    const server_digest digest = server_digest_of(token);
    char lines[2 * sizeof(server_digest_text) + 1];
    snprintf(lines, sizeof lines, "%s\n%s\n", token, server_digest_show(&digest).text);
    return cli_print(lines);
}

static int run_secret(const cli_arguments *arguments) {
    // A second word is not quoted back, since it may be a password.
    const char *kind = arguments->count == 1 ? arguments->items[0].value : "";
    return strcmp(kind, "password") == 0 ? hash_password()
           : strcmp(kind, "token") == 0
               ? make_token()
               : cli_report_usage("secret", "give one word: password or token");
}

const cli_command cli_secret_command = {
    .name = "secret",
    .summary = "make a password's hash or a token, for a user of the server",
    .help = "Usage: headrace secret password|token\n"
            "\n"
            "`password` reads a password from the terminal, or a line from standard input,\n"
            "and prints its hash. `token` prints a new token, and its hash on a second line.\n"
            "The hashes go into the file that `headrace serve --config` reads.\n"
            "\n"
            "Examples:\n"
            "  headrace secret password\n"
            "  headrace secret token\n",
    .run = run_secret,
};
