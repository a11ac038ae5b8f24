// Prints the library's tables of options for scripts/generate_options.py: a line for each option,
// with tabs between its fields.
#include <stdio.h>

#include "api/front_end.h"

static const char *or_empty(const char *text) {
    return text != NULL ? text : "";
}

static void print_table(const char *name, const hr_option_table *table) {
    static const char *const kinds[] = {
        [HR_OPTION_SIZE] = "size",       [HR_OPTION_COUNT] = "count",
        [HR_OPTION_SECONDS] = "seconds", [HR_OPTION_SWITCH] = "switch",
        [HR_OPTION_CHOICE] = "choice",   [HR_OPTION_FOLDER] = "path",
        [HR_OPTION_TEXT] = "text",       [HR_OPTION_FILE] = "path",
        [HR_OPTION_COLUMNS] = "columns", [HR_OPTION_LIST] = "list",
    };
    for (size_t i = 0; i < table->count; i++) {
        const hr_option *option = &table->options[i];
        const char *flags = option->has_no_flag ? "none" : option->has_negation ? "both" : "one";
        printf("%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", name, option->name, kinds[option->kind], flags,
               or_empty(option->value_name), or_empty(option->help), or_empty(option->by_default),
               or_empty(option->manual));
    }
}

int main(void) {
    print_table("engine", &hr_engine_options);
    print_table("table", &hr_table_options);
    print_table("ingest", &hr_ingest_options);
    print_table("ingest", &hr_ingest_file_options);
    print_table("text", &hr_ingest_text_options);
    return 0;
}
