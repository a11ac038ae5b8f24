// pushdown_cte.c: the conditions that reach a materialized CTE. It need only have the rows that at
// least one use wants. Each use still applies its own conditions to them.
#include "sql/condition.h"
#include "sql/optimize/pushdown.h"

typedef struct {
    hr_logical *logical;
    const hr_node *use;
} translation;

static hr_status read_output(void *context, const hr_expr *expr, const hr_expr **out) {
    const translation *t = context;
    if (expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    const uint32_t index = expr->column - t->use->columns.items[0]; // They are numbered in a row.
    *out =
        hr_logical_read(t->logical, t->use->cte->query.outputs.items[index].column, expr->position);
    return *out != NULL ? HR_OK : hr_logical_failure(t->logical);
}

hr_status hr_pushdown_note_use(hr_logical *logical, const hr_node *use,
                               const hr_conjuncts *arriving) {
    if (use->cte->main_use != NULL && use->cte->main_use != use) {
        return HR_OK;
    }
    hr_conjuncts wanted = {0};
    for (uint32_t i = 0; i < arriving->count; i++) {
        hr_conjunct copy = arriving->items[i];
        if (use->cte->is_fence && hr_condition_bounded_column(copy.condition) == HR_NO_COLUMN) {
            continue;
        }
        copy.condition = hr_expr_rewrite(&logical->builder, copy.condition, read_output,
                                         &(translation){logical, use});
        HR_TRY(copy.condition != NULL ? hr_conjuncts_add(logical, &wanted, copy)
                                      : hr_logical_failure(logical));
    }
    return HR_APPEND(logical->scratch, &use->cte->uses, logical->err, wanted);
}

// The AND of the conditions in `own` but not in `common`; or NULL if there are none.
static hr_status join_rest(hr_logical *logical, const hr_conjuncts *own, const hr_conjuncts *common,
                           const hr_expr **out) {
    const hr_expr **terms =
        HR_NEW(logical->builder.arena, const hr_expr *, own->count, logical->err);
    if (terms == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < own->count; i++) {
        if (!hr_conjuncts_contain(common, own->items[i].condition)) {
            terms[count++] = own->items[i].condition;
        }
    }
    if (count <= 1) {
        *out = count == 1 ? terms[0] : NULL;
        return HR_OK;
    }
    *out = hr_expr_call(&logical->builder, "and", terms, count, terms[0]->position);
    return *out != NULL ? HR_OK : hr_logical_failure(logical);
}

hr_status hr_pushdown_merge_uses(hr_logical *logical, const hr_cte *cte, hr_conjuncts *out) {
    const hr_conjuncts *uses = cte->uses.items;
    for (uint32_t i = 0; i < uses[0].count; i++) {
        bool is_common = true;
        for (uint32_t use = 1; is_common && use < cte->uses.count; use++) {
            is_common = hr_conjuncts_contain(&uses[use], uses[0].items[i].condition);
        }
        HR_TRY(is_common ? hr_conjuncts_add(logical, out, uses[0].items[i]) : HR_OK);
    }
    const hr_expr **rests =
        HR_NEW(logical->builder.arena, const hr_expr *, cte->uses.count, logical->err);
    if (rests == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t use = 0; use < cte->uses.count; use++) {
        HR_TRY(join_rest(logical, &uses[use], out, &rests[use]));
        if (rests[use] == NULL) { // This use wants every row that the common conditions leave.
            return HR_OK;
        }
    }
    const hr_expr *any =
        hr_expr_call(&logical->builder, "or", rests, cte->uses.count, rests[0]->position);
    return any != NULL ? hr_conjuncts_add(logical, out, (hr_conjunct){.condition = any})
                       : hr_logical_failure(logical);
}
