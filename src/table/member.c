#include "table/member.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "expr/suggest.h"

// Returns how many fields have the name, and sets *place to one of them.
static uint32_t count_matches(const hr_schema *schema, hr_bytes name, uint32_t *place) {
    uint32_t count = 0;
    for (int any_case = 0; any_case <= 1 && count == 0; any_case++) {
        for (uint32_t i = 0; i < schema->field_count; i++) {
            const char *known = schema->fields[i].name;
            if ((any_case ? strncasecmp : strncmp)(known, name.data, name.size) == 0 &&
                known[name.size] == '\0') {
                *place = i;
                count++;
            }
        }
    }
    return count;
}

// As count_matches, for what lies `depth` levels down. The longest name is tried first.
static uint32_t descend(const hr_schema *schema, const char *name, uint32_t depth, hr_member *out) {
    for (size_t size = strlen(name); size > 0; size--) {
        uint32_t place = 0;
        uint32_t count = name[size] == '\0' || name[size] == '.'
                             ? count_matches(schema, (hr_bytes){name, size}, &place)
                             : 0;
        if (count == 0) {
            continue;
        }
        *(depth == 0 ? &out->column : &out->places[depth - 1]) = place;
        out->field = &schema->fields[place];
        out->depth = depth;
        const hr_type *type = hr_type_value(out->field->type);
        if (name[size] == '.') {
            const hr_schema inner = {.fields = type->fields, .field_count = type->field_count};
            count *= type->kind == HR_TYPE_STRUCT && depth < HR_MEMBER_DEPTH_MAX
                         ? descend(&inner, name + size + 1, depth + 1, out)
                         : 0;
        }
        if (count > 0) {
            return count;
        }
    }
    return 0;
}

hr_status hr_member_find(const hr_schema *schema, const char *name, const char *option,
                         hr_member *out, hr_error *err) {
    const uint32_t count = descend(schema, name, 0, out);
    if (count > 0) {
        return count == 1 ? HR_OK
                          : hr_fail(err, HR_INVALID_ARGUMENT,
                                    "%s: %u columns are named \"%s\"; give them names of their own",
                                    option, count, name);
    }
    hr_suggestion suggestion = hr_suggest_start(name);
    char names[160] = "";
    size_t size = 0;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const char *known = schema->fields[i].name;
        hr_suggest_offer(&suggestion, known);
        if (size < sizeof names) {
            const bool fits = size + strlen(known) + sizeof ", , ..." <= sizeof names;
            size += (size_t)snprintf(names + size, sizeof names - size, "%s%s", i > 0 ? ", " : "",
                                     fits ? known : "...");
            size = fits ? size : sizeof names;
        }
    }
    if (suggestion.best != NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "%s: there is no column \"%s\"; did you mean \"%s\"?", option, name,
                       suggestion.best);
    }
    return hr_fail(err, HR_INVALID_ARGUMENT, "%s: there is no column \"%s\"; the columns are %s",
                   option, name, names);
}

hr_status hr_member_values(const hr_member *member, const hr_vector *column, hr_arena *arena,
                           hr_vector *out, hr_error *err) {
    *out = *column;
    for (uint32_t i = 0; i < member->depth; i++) {
        HR_TRY(hr_vector_flatten(out, hr_rows_all(out->length), arena, out, err));
        *out = out->children[member->places[i]];
    }
    return HR_OK;
}
