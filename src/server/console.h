// console.h: the files of the console, a page for browsers. The build embeds them in the program.
// They hold nothing of the tables, so anyone may fetch them; the page then uses the other routes.
#pragma once

#include <microhttpd.h>

typedef struct server_console_file server_console_file;

// NULL if the console has no file at this path.
const server_console_file *server_console_find(const char *path);

enum MHD_Result server_console_reply(struct MHD_Connection *connection,
                                     const server_console_file *file);
