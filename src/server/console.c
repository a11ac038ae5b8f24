#include "server/console.h"

#include <string.h>

#include "api/front_end.h"
#include "server/reply.h"

// The page runs only its own scripts, talks only to this server, and cannot be framed. With trusted
// types, the browser also refuses to take any string for markup.
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

struct server_console_file {
    const char *path;
    const char *content_type;
    const char *text;
};

// cmake/embedded.cmake writes the list.
#define CONSOLE_FILE(symbol, path, content_type, source) HR_EMBED(symbol, source);
#include "console_files.inc"
#undef CONSOLE_FILE

static const server_console_file files[] = {
#define CONSOLE_FILE(symbol, path, content_type, source) {(path), (content_type), (symbol)},
#include "console_files.inc"
#undef CONSOLE_FILE
};

const server_console_file *server_console_find(const char *path) {
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (strcmp(files[i].path, path) == 0) {
            return &files[i];
        }
    }
    return NULL;
}

enum MHD_Result server_console_reply(struct MHD_Connection *connection,
                                     const server_console_file *file) {
    const server_head head = {
        .status = MHD_HTTP_OK,
        .content_type = file->content_type,
        .header = MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY,
        .header_value = POLICY,
    };
    return server_reply(connection, head,
                        MHD_create_response_from_buffer(strlen(file->text), (void *)file->text,
                                                        MHD_RESPMEM_PERSISTENT));
}
