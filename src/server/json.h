// json.h: the server's own JSON. Results are formatted by the engine.
#pragma once

#include <stdio.h>

// Writes any bytes as a string that is valid JSON and safe on a terminal: control and formatting
// characters are escaped, and what is not UTF-8 becomes U+FFFD.
void server_json_string(FILE *out, const char *text);
