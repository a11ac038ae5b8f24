// struct_fields.c: makes each field that is taken of a scanned struct a column of the scan. Then
// the rest of the struct is not read, unless something else wants it, and a condition on the field
// can use zone maps and late materialisation like one on any other column.
#include "sql/rewrite.h"

// Where a struct's fields have their columns.
typedef struct {
    uint32_t *fields; // 0 for one that has none yet, since the struct's own number is lower.
    uint32_t place;   // Of the struct, among the columns of its scan.
} struct_column;

typedef struct {
    hr_logical *logical;
    HR_ARRAY(struct_column) structs; // By column.
} pruning;

static hr_status find_struct(pruning *p, uint32_t column, struct_column **out) {
    hr_logical *logical = p->logical;
    while (p->structs.count <= column) {
        HR_TRY(HR_APPEND(logical->scratch, &p->structs, logical->err, (struct_column){0}));
    }
    *out = &p->structs.items[column];
    if ((*out)->fields == NULL) {
        const hr_column *whole = &logical->columns.items[column];
        (*out)->place = hr_logical_place(logical, column);
        (*out)->fields = HR_NEW(logical->scratch, uint32_t,
                                hr_type_value(whole->field.type)->field_count, logical->err);
    }
    return (*out)->fields != NULL ? HR_OK : HR_NO_MEMORY;
}

// Sets *out to the scanned column that `expr` is, through any number of fields; or to HR_NO_COLUMN.
static hr_status find_scanned(pruning *p, const hr_expr *expr, uint32_t *out) {
    hr_logical *logical = p->logical;
    *out = HR_NO_COLUMN;
    if (expr->kind == HR_EXPR_COLUMN) {
        const uint32_t column = hr_logical_original(logical, expr->column);
        *out = logical->columns.items[column].source->kind == HR_PLAN_SCAN ? column : HR_NO_COLUMN;
        return HR_OK;
    }
    uint32_t index = 0;
    uint32_t whole = HR_NO_COLUMN;
    if (hr_expr_is_field(expr, &index)) {
        HR_TRY(find_scanned(p, expr->arguments[0], &whole));
    }
    if (whole == HR_NO_COLUMN) {
        return HR_OK;
    }
    struct_column *known = NULL;
    HR_TRY(find_struct(p, whole, &known));
    if (known->fields[index] == 0) {
        hr_node *scan = (hr_node *)logical->columns.items[whole].source;
        const hr_field *added = NULL;
        HR_TRY(hr_provider_add_field(scan->scan.table, known->place, index, &added, logical->err));
        known->fields[index] = HR_NO_COLUMN;
        if (added != NULL) {
            HR_TRY(hr_logical_define(logical, scan, added->name, added->type, NULL,
                                     &known->fields[index]));
        }
    }
    *out = known->fields[index];
    return HR_OK;
}

static hr_status replace_field(void *context, const hr_expr *expr, const hr_expr **out) {
    pruning *p = context;
    uint32_t column = HR_NO_COLUMN;
    if (expr->kind != HR_EXPR_COLUMN) {
        HR_TRY(find_scanned(p, expr, &column));
    }
    if (column == HR_NO_COLUMN) {
        return HR_OK;
    }
    *out = hr_logical_read(p->logical, column, expr->position);
    return *out != NULL ? HR_OK : hr_logical_failure(p->logical);
}

// Inputs come first, so that a field of a projected field is found too.
static hr_status prune_tree(pruning *p, hr_node *node) {
    hr_node **link;
    for (uint32_t i = 0; (link = hr_node_link(node, i)) != NULL; i++) {
        HR_TRY(prune_tree(p, *link));
    }
    return hr_rewrite_node(p->logical, node, replace_field, p);
}

hr_status hr_logical_prune_structs(hr_logical *logical, hr_query_tree *query) {
    pruning p = {.logical = logical};
    for (uint32_t i = 0; i < logical->ctes.count; i++) {
        HR_TRY(prune_tree(&p, logical->ctes.items[i]->query.node));
    }
    return prune_tree(&p, query->node);
}
