#include "sql/logical.h"

#include <string.h>

#include "sql/condition.h"

hr_node *hr_logical_node(hr_logical *logical, hr_plan_kind kind, hr_node *input) {
    hr_node *node = HR_NEW(logical->scratch, hr_node, 1, logical->err);
    if (node != NULL) {
        node->kind = kind;
        node->input = input;
    }
    return node;
}

hr_node *hr_logical_join(hr_logical *logical, hr_join_kind kind, hr_node *input, hr_node *build) {
    hr_node *node = hr_logical_node(logical, HR_PLAN_JOIN, input);
    if (node != NULL) {
        node->join.kind = kind;
        node->join.build = build;
    }
    return node;
}

hr_node *hr_logical_use_cte(hr_logical *logical, hr_cte *cte) {
    hr_node *use = hr_logical_node(logical, HR_PLAN_CTE, NULL);
    if (use == NULL) {
        return NULL;
    }
    use->cte = cte;
    for (uint32_t i = 0; i < cte->query.outputs.count; i++) {
        const hr_field field = logical->columns.items[cte->query.outputs.items[i].column].field;
        uint32_t column;
        if (hr_logical_declare(logical, field, &column) != HR_OK ||
            HR_APPEND(logical->scratch, &use->columns, logical->err, column) != HR_OK) {
            return NULL;
        }
        logical->columns.items[column].source = use;
    }
    return use;
}

hr_node **hr_node_link(hr_node *node, uint32_t index) {
    if (hr_plan_kind_has_branches(node->kind)) {
        return index < node->branches.count ? &node->branches.items[index].node : NULL;
    }
    if (hr_plan_kind_has_build(node->kind) && index == 1) {
        return &node->join.build;
    }
    return index == 0 && node->input != NULL ? &node->input : NULL;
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

const hr_expr *hr_logical_project(hr_logical *logical, hr_node *projection, const hr_expr *value) {
    if (value == NULL) {
        return NULL;
    }
    const char *name = hr_expr_text(value, logical->builder.arena, logical->err);
    uint32_t column = 0;
    if (name == NULL ||
        hr_logical_define(logical, projection, name, value->type, value, &column) != HR_OK) {
        return NULL;
    }
    return hr_logical_read(logical, column, value->position);
}

hr_status hr_logical_add_key(hr_logical *logical, hr_node *node, const hr_expr *value,
                             const char *name, uint32_t *column) {
    HR_TRY(hr_logical_define(logical, node, name, value->type, value, column));
    uint32_t *place = &node->columns.items[node->aggregate.key_count++];
    memmove(place + 1, place, node->aggregate.calls.count * sizeof *place);
    *place = *column;
    return HR_OK;
}

const hr_expr *hr_logical_read(hr_logical *logical, uint32_t column, int32_t position) {
    const hr_field *field = &logical->columns.items[column].field;
    return hr_expr_column(&logical->builder, column, field->name, field->type, position);
}

uint32_t hr_logical_original(const hr_logical *logical, uint32_t column) {
    for (;;) {
        const hr_column *found = &logical->columns.items[column];
        if (found->source->kind != HR_PLAN_PROJECT || found->definition->kind != HR_EXPR_COLUMN) {
            return column;
        }
        column = found->definition->column;
    }
}

uint32_t hr_logical_place(const hr_logical *logical, uint32_t column) {
    const hr_node *source = logical->columns.items[column].source;
    uint32_t place = 0;
    while (source->columns.items[place] != column) {
        place++;
    }
    return place;
}

static bool is_always_true(const hr_expr *condition) {
    return condition->kind == HR_EXPR_CONSTANT && hr_vector_is_valid(&condition->value, 0) &&
           *(const uint8_t *)condition->value.data != 0;
}

hr_status hr_conjuncts_add(hr_logical *logical, hr_conjuncts *conjuncts, hr_conjunct conjunct) {
    const hr_expr *condition = hr_condition_simplify(conjunct.condition);
    conjunct.condition = condition;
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

hr_status hr_inline_column(void *context, const hr_expr *expr, const hr_expr **out) {
    const hr_inlining *at = context;
    if (expr->kind == HR_EXPR_COLUMN) {
        const hr_column *column = &at->logical->columns.items[expr->column];
        *out = column->source == at->node ? column->definition : expr;
    }
    return HR_OK;
}

const hr_expr *hr_logical_inline(hr_logical *logical, const hr_node *node, const hr_expr *expr) {
    return hr_expr_rewrite(&logical->builder, expr, hr_inline_column,
                           &(hr_inlining){logical, node});
}

static void stamp(hr_node *node, uint32_t value) {
    node->stamp = value;
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        stamp(*link, value);
    }
}

void hr_logical_mark_sides(hr_logical *logical, hr_node *left, hr_node *right) {
    stamp(left, ++logical->stamp);
    stamp(right, ++logical->stamp);
}

unsigned hr_logical_side_of(const hr_logical *logical, uint32_t column) {
    const uint32_t found = logical->columns.items[column].source->stamp;
    if (found == logical->stamp) {
        return HR_SIDE_RIGHT;
    }
    return found == logical->stamp - 1 ? HR_SIDE_LEFT : HR_SIDE_NEITHER;
}

unsigned hr_logical_sides_read(const hr_logical *logical, const hr_expr *expr) {
    unsigned sides = expr->kind == HR_EXPR_COLUMN ? hr_logical_side_of(logical, expr->column) : 0;
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        sides |= hr_logical_sides_read(logical, expr->arguments[i]);
    }
    return sides;
}
