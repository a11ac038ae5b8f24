#include "sql/logical.h"

hr_node *hr_logical_node(hr_logical *logical, hr_plan_kind kind, hr_node *input) {
    hr_node *node = HR_NEW(logical->scratch, hr_node, 1, logical->err);
    if (node != NULL) {
        node->kind = kind;
        node->input = input;
    }
    return node;
}

hr_status hr_logical_declare(hr_logical *logical, hr_field field, uint32_t *column) {
    *column = logical->columns.count;
    return HR_APPEND(logical->scratch, &logical->columns, logical->err,
                     (hr_column){.field = field, .reader = HR_NO_READER});
}

hr_status hr_logical_define(hr_logical *logical, hr_node *node, const char *name,
                            const hr_type *type, const hr_expr *definition, uint32_t *column) {
    hr_field field = {.name = name, .type = type, .nullable = true};
    if (definition != NULL && definition->kind == HR_EXPR_COLUMN) {
        field = logical->columns.items[definition->column].field;
    }
    HR_TRY(hr_logical_declare(logical, field, column));
    logical->columns.items[*column].source = node;
    logical->columns.items[*column].definition = definition;
    return HR_APPEND(logical->scratch, &node->columns, logical->err, *column);
}

const hr_expr *hr_logical_read(hr_logical *logical, uint32_t column, int32_t position) {
    const hr_field *field = &logical->columns.items[column].field;
    return hr_expr_column(&logical->builder, column, field->name, field->type, position);
}

static bool is_always_true(const hr_expr *condition) {
    return condition->kind == HR_EXPR_CONSTANT && hr_vector_is_valid(&condition->value, 0) &&
           *(const uint8_t *)condition->value.data != 0;
}

hr_status hr_conjuncts_add(hr_logical *logical, hr_conjuncts *conjuncts, hr_conjunct conjunct) {
    const hr_expr *condition = conjunct.condition;
    if (condition->kind != HR_EXPR_AND) {
        return is_always_true(condition)
                   ? HR_OK
                   : HR_APPEND(logical->scratch, conjuncts, logical->err, conjunct);
    }
    for (uint32_t i = 0; i < condition->argument_count; i++) {
        conjunct.condition = condition->arguments[i];
        HR_TRY(hr_conjuncts_add(logical, conjuncts, conjunct));
    }
    return HR_OK;
}
