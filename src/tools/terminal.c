#include "tools/terminal.h"

#include "text/format.h"
#include "json/escape.h"

char *hr_terminal_text(const char *text, size_t size, size_t *width) {
    hr_buffer safe = hr_buffer_make(NULL);
    *width = hr_text_append_safe(&safe, (hr_bytes){text, size});
    return hr_buffer_take_text(&safe);
}

char *hr_json_text(const char *text) {
    hr_buffer quoted = hr_buffer_make(NULL);
    hr_json_append_label(&quoted, text);
    return hr_buffer_take_text(&quoted);
}
