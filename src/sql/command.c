#include "sql/command.h"

#include <string.h>

#include "expr/zone.h"
#include "sql/limits.h"
#include "sql/match.h"

static hr_status refuse_parameter(void *context, const hr_ast *node, const hr_ast **out) {
    (void)out;
    return node->kind != HR_AST_PARAMETER
               ? HR_OK
               : hr_fail_at((hr_error *)context, HR_INVALID_SQL, node->position,
                            "a view or a macro outlives its statement, so it cannot hold $%s",
                            node->text);
}

static hr_status check_macro(const hr_ast *macro, hr_error *err) {
    const hr_ast *parameters = macro->lambda->parameters;
    if (hr_ast_count(parameters) > HR_SQL_MACRO_PARAMETERS_MAX) {
        return hr_fail_at(err, HR_UNSUPPORTED, macro->position,
                          "the macro has too many parameters: the limit is %d",
                          HR_SQL_MACRO_PARAMETERS_MAX);
    }
    for (uint32_t i = 0; i < hr_ast_count(parameters); i++) {
        const hr_ast *name = parameters->children[i]->item->name;
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            if (hr_names_match(parameters->children[earlier]->item->name->text, name->text)) {
                return hr_fail_at(err, HR_INVALID_SQL, name->position,
                                  "a macro cannot have two parameters named \"%s\"", name->text);
            }
        }
    }
    return HR_OK;
}

static hr_status read_create(hr_arena *arena, const char *sql, const hr_ast *root, hr_command *out,
                             hr_error *err) {
    const hr_ast *body = root->definition->body;
    const bool is_macro = root->kind == HR_AST_CREATE_MACRO;
    HR_TRY(hr_ast_rewrite(arena, body, refuse_parameter, err, &body, err));
    for (uint32_t i = 0; is_macro && i < body->count; i++) {
        HR_TRY(check_macro(body->children[i], err));
    }
    *out = (hr_command){
        .kind = HR_COMMAND_CREATE,
        .definition = {.name = root->definition->name->text, .sql = sql, .is_macro = is_macro},
        .position = root->definition->name->position,
        .replaces = root->flags & HR_WITH_OR_REPLACE,
        .is_conditional = root->flags & HR_WITH_IF};
    return HR_OK;
}

static hr_status read_set(hr_arena *arena, const hr_ast *root, hr_command *out, hr_error *err) {
    const hr_ast *name = root->item->name;
    const hr_ast *values = root->item->value;
    if (root->flags != 0 || !hr_names_match(name->text, "TimeZone")) {
        return hr_fail_at(err, HR_UNSUPPORTED, root->flags != 0 ? root->position : name->position,
                          "SET %s is not supported; the one setting is TimeZone",
                          root->flags & HR_WITH_LOCAL      ? "LOCAL"
                          : root->flags & HR_WITH_VARIABLE ? "VARIABLE"
                                                           : name->text);
    }
    *out = (hr_command){.kind = HR_COMMAND_SET_ZONE, .position = name->position};
    if (values == NULL) {
        return HR_OK;
    }
    const hr_ast *value = values->children[0];
    if (values->count > 1 || value->kind != HR_AST_STRING) {
        return hr_fail_at(err, HR_INVALID_SQL, value->position,
                          "TimeZone takes one name in quotes, such as 'Europe/Paris'");
    }
    out->zone = value->text;
    hr_zone unused;
    const hr_status status =
        hr_zone_load(HR_ZONEINFO_FOLDER, hr_bytes_of(value->text), arena, &unused, err);
    if (status != HR_OK) {
        err->position = value->position;
    }
    return status;
}

hr_status hr_command_read(hr_arena *arena, const char *sql, const hr_ast *root, hr_command *out,
                          hr_error *err) {
    switch (root->kind) {
    case HR_AST_CREATE_VIEW:
    case HR_AST_CREATE_MACRO:
        return read_create(arena, sql, root, out, err);
    case HR_AST_DROP_VIEW:
    case HR_AST_DROP_MACRO:
        *out = (hr_command){.kind = HR_COMMAND_DROP,
                            .definition = {.name = hr_ast_operand(root)->text,
                                           .is_macro = root->kind == HR_AST_DROP_MACRO},
                            .position = hr_ast_operand(root)->position,
                            .is_conditional = root->flags & HR_WITH_IF};
        return HR_OK;
    case HR_AST_SET:
        return read_set(arena, root, out, err);
    default:
        return HR_OK;
    }
}
