#include "server/json.h"

#include <stdlib.h>

#include "tools/terminal.h"

void server_json_string(FILE *out, const char *text) {
    char *quoted = hr_json_text(text);
    fputs(quoted != NULL ? quoted : "\"(out of memory)\"", out);
    free(quoted);
}
