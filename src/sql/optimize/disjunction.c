#include "sql/optimize/disjunction.h"

#include "sql/condition.h"

// Each term of the first branch is sought in all the others, so only so many are tried.
#define SOUGHT_TERMS_MAX 64

// Appends the operands of a tree of ANDs, or of ORs.
static hr_status flatten(hr_logical *logical, const hr_expr *expr, hr_expr_kind kind,
                         hr_terms *out) {
    if (expr->kind != kind) {
        return HR_APPEND(logical->builder.arena, out, logical->err, expr);
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        HR_TRY(flatten(logical, expr->arguments[i], kind, out));
    }
    return HR_OK;
}

hr_status hr_disjunction_split(hr_logical *logical, const hr_expr *disjunction, hr_branches *out) {
    hr_terms all = {0};
    HR_TRY(flatten(logical, disjunction, HR_EXPR_OR, &all));
    for (uint32_t i = 0; i < all.count; i++) {
        hr_terms branch = {0};
        HR_TRY(flatten(logical, all.items[i], HR_EXPR_AND, &branch));
        HR_TRY(HR_APPEND(logical->scratch, out, logical->err, branch));
    }
    return HR_OK;
}

static const hr_expr *combine(hr_logical *logical, const char *name, hr_terms all) {
    HR_ASSERT(all.count > 0);
    return all.count == 1 ? all.items[0]
                          : hr_expr_call(&logical->builder, name, all.items, all.count,
                                         all.items[0]->position);
}

// Adds nothing if a branch has no terms left, since the OR is then always true.
static hr_status add_rejoined(hr_logical *logical, const hr_branches *all, hr_conjunct like,
                              hr_conjuncts *to) {
    hr_terms joined = {0};
    for (uint32_t i = 0; i < all->count; i++) {
        if (all->items[i].count == 0) {
            return HR_OK;
        }
        const hr_expr *branch = combine(logical, "and", all->items[i]);
        HR_TRY(branch != NULL ? HR_APPEND(logical->builder.arena, &joined, logical->err, branch)
                              : hr_logical_failure(logical));
    }
    like.condition = combine(logical, "or", joined);
    return like.condition != NULL ? hr_conjuncts_add(logical, to, like)
                                  : hr_logical_failure(logical);
}

static bool are_same(const hr_expr *a, const hr_expr *b) {
    return hr_expr_equal(a, b) || (hr_condition_calls(a, "=") && hr_condition_calls(b, "=") &&
                                   hr_expr_equal(a->arguments[0], b->arguments[1]) &&
                                   hr_expr_equal(a->arguments[1], b->arguments[0]));
}

static bool is_in_all(const hr_branches *all, const hr_expr *term) {
    bool is_found = true;
    for (uint32_t i = 1; is_found && i < all->count; i++) {
        is_found = false;
        for (uint32_t at = 0; !is_found && at < all->items[i].count; at++) {
            is_found = are_same(all->items[i].items[at], term);
        }
    }
    return is_found;
}

static void remove_from_all(hr_branches *all, const hr_expr *term) {
    for (hr_terms *branch = all->items; branch < all->items + all->count; branch++) {
        uint32_t kept = 0;
        for (uint32_t i = 0; i < branch->count; i++) {
            branch->items[kept] = branch->items[i];
            kept += !are_same(branch->items[i], term);
        }
        branch->count = kept;
    }
}

static hr_status add_factored(hr_logical *logical, hr_conjunct conjunct, hr_conjuncts *to) {
    hr_branches all = {0};
    HR_TRY(hr_disjunction_split(logical, conjunct.condition, &all));
    HR_ASSERT(all.count > 0);
    const uint32_t count_before = all.items[0].count;
    for (uint32_t i = 0, tried = 0; i < all.items[0].count && tried < SOUGHT_TERMS_MAX; tried++) {
        hr_conjunct common = conjunct;
        common.condition = all.items[0].items[i];
        // The very first term is computed for every row as it is.
        if ((i == 0 || hr_condition_cannot_fail(common.condition)) &&
            is_in_all(&all, common.condition)) {
            HR_TRY(hr_conjuncts_add(logical, to, common));
            remove_from_all(&all, common.condition);
        } else {
            i++;
        }
    }
    return all.items[0].count < count_before ? add_rejoined(logical, &all, conjunct, to)
                                             : hr_conjuncts_add(logical, to, conjunct);
}

static bool may_take_apart(const hr_logical *logical, const hr_expr *condition) {
    return condition->kind == HR_EXPR_OR && !condition->is_volatile && !logical->keeps_as_written;
}

hr_status hr_disjunctions_factor(hr_logical *logical, hr_conjuncts *conjuncts) {
    const hr_conjuncts given = *conjuncts;
    *conjuncts = (hr_conjuncts){0};
    for (uint32_t i = 0; i < given.count; i++) {
        HR_TRY(may_take_apart(logical, given.items[i].condition)
                   ? add_factored(logical, given.items[i], conjuncts)
                   : hr_conjuncts_add(logical, conjuncts, given.items[i]));
    }
    return HR_OK;
}

hr_status hr_disjunction_imply(hr_logical *logical, hr_conjunct *conjunct, hr_term_test *can_move,
                               const void *context, hr_conjuncts *to) {
    if (!may_take_apart(logical, conjunct->condition)) {
        return HR_OK;
    }
    hr_branches all = {0};
    HR_TRY(hr_disjunction_split(logical, conjunct->condition, &all));
    for (hr_terms *branch = all.items; branch < all.items + all.count; branch++) {
        uint32_t kept = 0;
        for (uint32_t i = 0; i < branch->count; i++) {
            const hr_expr *term = branch->items[kept] = branch->items[i];
            kept += hr_condition_cannot_fail(term) && can_move(context, term);
        }
        branch->count = kept;
    }
    const uint32_t count_before = to->count;
    HR_TRY(add_rejoined(logical, &all,
                        (hr_conjunct){.growth = conjunct->growth, .is_implied = true}, to));
    conjunct->has_implied |= to->count > count_before;
    return HR_OK;
}
