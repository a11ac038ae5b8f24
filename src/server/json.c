#include "server/json.h"

#include <string.h>
#include <utf8proc.h>

#define REPLACEMENT_CHARACTER 0xfffd

static bool is_invisible(int32_t code) {
    const utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

static void write_escape(FILE *out, uint32_t code) {
    if (code == '\n') {
        fputs("\\n", out);
    } else if (code <= 0xffff) {
        fprintf(out, "\\u%04x", code);
    } else { // A surrogate pair.
        fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
    }
}

void server_json_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const char *end = text + strlen(text); text < end;) {
        int32_t code;
        const utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, end - text, &code);
        if (size < 0) {
            write_escape(out, REPLACEMENT_CHARACTER);
        } else if (is_invisible(code)) {
            write_escape(out, (uint32_t)code);
        } else {
            fputs(code == '"' || code == '\\' ? "\\" : "", out);
            fwrite(text, 1, (size_t)size, out);
        }
        text += size < 0 ? 1 : size;
    }
    fputc('"', out);
}
