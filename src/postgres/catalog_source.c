// catalog_source.c: finds the statements in the embedded SQL files. A statement is parsed only when
// a query uses it, so each must start a line with CREATE, and end one with a semicolon.
#include <pthread.h>
#include <string.h>

#include "base/embed.h"
#include "postgres/catalog.h"

#define DEFINITION_COUNT_MAX 192
#define TEXT_BYTES_MAX (48 * 1024)

HR_EMBED(hr_pg_catalog_sql, HR_CATALOG_FOLDER "/pg_catalog.sql");
HR_EMBED(hr_pg_empty_sql, HR_CATALOG_FOLDER "/empty.sql");
HR_EMBED(hr_pg_functions_sql, HR_CATALOG_FOLDER "/functions.sql");
HR_EMBED(hr_pg_information_schema_sql, HR_CATALOG_FOLDER "/information_schema.sql");

static hr_definition definitions[DEFINITION_COUNT_MAX];
static size_t definition_count;
static char texts[TEXT_BYTES_MAX];
static size_t text_bytes;

static const char *keep(const char *text, size_t size) {
    HR_ASSERT(text_bytes + size < sizeof texts);
    const char *copy = memcpy(texts + text_bytes, text, size);
    text_bytes += size + 1;
    return copy;
}

static void add_statements(const char *script) {
    static const char opening[] = "\nCREATE ";
    for (const char *at = strstr(script, opening); at != NULL; at = strstr(at + 1, opening)) {
        const char *kind = at + strlen(opening);
        const char *name = kind + strcspn(kind, " ");
        name += strspn(name, " \"");
        HR_ASSERT(definition_count < DEFINITION_COUNT_MAX);
        definitions[definition_count++] = (hr_definition){
            .name = keep(name, strcspn(name, " (\"")),
            .sql = keep(at, (size_t)(strstr(at, ";\n") - at)),
            .is_macro = kind[0] == 'M',
            .is_system = true,
        };
    }
}

static void find_definitions(void) {
    add_statements(hr_pg_catalog_sql);
    add_statements(hr_pg_empty_sql);
    add_statements(hr_pg_functions_sql);
    add_statements(hr_pg_information_schema_sql);
}

const hr_definition *hr_pg_catalog_definitions(size_t *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_definitions);
    *count = definition_count;
    return definitions;
}
