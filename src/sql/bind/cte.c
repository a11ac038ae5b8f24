// cte.c: WITH, and the uses of a CTE. One that is used once is bound in the place of its name, like
// a subquery. One that is used more often is materialized: computed once, so that every use sees
// the same rows.
//
// Which it is shows only at the second use, when the first has been bound. That is then noted as a
// correction, and the statement is bound again. So is a join that turns out to give far more rows
// than it reads: each use then computes its own, where its filters can reach the tables.
#include "sql/bind/cte.h"

#include "sql/bind/query.h"
#include "sql/bind/recursion.h"
#include "sql/limits.h"
#include "sql/match.h"
#include "sql/rename.h"

#define REPEATED_USES_MAX 3
#define REPEATED_ROWS_MIN 100000
#define REPEATED_GROWTH_MIN 2 // Its rows, for each that it scans.

// A CTE is bound where it is used, but these faults are errors even if it never is.
static hr_status check_ctes(hr_binder *binder, const hr_ast *with) {
    if (with->count > HR_SQL_CTES_MAX) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, with->position,
                          "WITH has too many queries: the limit is %d", HR_SQL_CTES_MAX);
    }
    for (uint32_t i = 0; i < with->count; i++) {
        const hr_ast *name = with->children[i]->definition->name;
        HR_TRY(hr_bind_count_term(binder, name->position));
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            if (hr_names_match(with->children[earlier]->definition->name->text, name->text)) {
                return hr_bind_fail(binder, name->position, "WITH defines \"%s\" twice",
                                    name->text);
            }
        }
    }
    return HR_OK;
}

hr_status hr_bind_with(hr_binder *binder, const hr_ast *with, const hr_setting *setting,
                       hr_ctes *out) {
    HR_TRY(check_ctes(binder, with));
    *out = (hr_ctes){.items = with->children,
                     .bindings = HR_NEW(binder->scratch, hr_cte_binding, with->count, binder->err),
                     .count = with->count,
                     .outer = setting->ctes,
                     .place = setting->outer,
                     .is_recursive = with->flags & HR_WITH_RECURSIVE};
    return out->bindings != NULL ? HR_OK : HR_NO_MEMORY;
}

bool hr_find_cte(const hr_ctes *ctes, const char *name, hr_ctes *before) {
    for (; ctes != NULL; ctes = ctes->outer) {
        for (size_t i = 0; i < ctes->count; i++) {
            if (hr_names_match(ctes->items[i]->definition->name->text, name)) {
                *before = *ctes;
                before->count = i;
                return true;
            }
        }
    }
    return false;
}

// Whether it only picks rows and columns of one table. Every use then gets the same rows anyway,
// and gets them sooner from the table, through its own filters, than from a copy.
static bool is_plain_scan(const hr_node *node) {
    while (node->kind == HR_PLAN_FILTER || node->kind == HR_PLAN_PROJECT) {
        node = node->input;
    }
    return node->kind == HR_PLAN_SCAN || node->kind == HR_PLAN_VALUES;
}

// Whether it has only joins, filters and projections of tables. Adds their estimates to *scanned.
static bool only_joins(hr_node *node, double *scanned) {
    *scanned += node->kind == HR_PLAN_SCAN ? node->rows : 0;
    bool holds = node->kind == HR_PLAN_SCAN || node->kind == HR_PLAN_JOIN ||
                 node->kind == HR_PLAN_FILTER || node->kind == HR_PLAN_PROJECT;
    hr_node **link;
    for (uint32_t i = 0; holds && (link = hr_node_link(node, i)) != NULL; i++) {
        holds = only_joins(*link, scanned);
    }
    return holds;
}

hr_status hr_ctes_weigh(hr_binder *binder) {
    hr_corrections *corrections = binder->corrections;
    for (uint32_t i = 0; i < binder->repeatable_ctes.count; i++) {
        const hr_repeatable_cte *shared = &binder->repeatable_ctes.items[i];
        const hr_cte *cte = shared->cte;
        double scanned = 0;
        if (cte->uses.count <= REPEATED_USES_MAX && cte->rows >= REPEATED_ROWS_MIN &&
            only_joins(cte->query.node, &scanned) && cte->rows >= REPEATED_GROWTH_MIN * scanned) {
            HR_TRY(HR_APPEND(corrections->arena, &corrections->repeated_ctes, binder->err,
                             shared->written));
        }
    }
    return HR_OK;
}

static bool is_repeated(const hr_binder *binder, const hr_ast *written) {
    for (uint32_t i = 0; i < binder->corrections->repeated_ctes.count; i++) {
        if (binder->corrections->repeated_ctes.items[i] == written) {
            return true;
        }
    }
    return false;
}

static void note_lowest(void *context, uint32_t column, int32_t position) {
    (void)position;
    uint32_t *lowest = context;
    *lowest = HR_MIN(*lowest, column);
}

static uint32_t lowest_column_read(const hr_logical *logical, hr_node *node) {
    uint32_t lowest = UINT32_MAX;
    hr_visit_tree_reads((hr_read_visitor){note_lowest, &lowest}, logical, node);
    return lowest;
}

static bool is_known_shared(const hr_binder *binder, uint32_t number) {
    for (uint32_t i = 0; i < binder->corrections->shared_ctes.count; i++) {
        if (binder->corrections->shared_ctes.items[i] == number) {
            return true;
        }
    }
    return false;
}

static hr_status add_reader(hr_binder *binder, hr_cte *cte, hr_query_tree *out) {
    *out = (hr_query_tree){.node = hr_logical_use_cte(&binder->logical, cte)};
    if (out->node == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < cte->query.outputs.count; i++) {
        const hr_output output = {cte->query.outputs.items[i].name, out->node->columns.items[i]};
        HR_TRY(HR_APPEND(binder->scratch, &out->outputs, binder->err, output));
    }
    return HR_OK;
}

// Binds the query of the CTE that follows those of the setting.
static hr_status bind_body(hr_binder *binder, const hr_setting *setting, hr_query_tree *out) {
    const hr_ast *const *node = &setting->ctes->items[setting->ctes->count];
    return setting->ctes->is_recursive
               ? hr_bind_recursion(binder, node, setting, out)
               : hr_bind_query(binder, (*node)->definition->body, setting, out);
}

static hr_status bind_first_use(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                                hr_cte_binding *binding, hr_query_tree *out) {
    const bool is_materialized = node->flags & HR_WITH_MATERIALIZED;
    const hr_binder before = *binder;
    binding->number = ++binder->cte_count;
    binder->query_depth_reached = binder->query_depth;
    HR_TRY(bind_body(binder, setting, out));
    binding->terms = before.terms_left - binder->terms_left;
    binding->joins = before.joins_left - binder->joins_left;
    binding->depth = binder->query_depth_reached - binder->query_depth;
    binder->query_depth_reached = HR_MAX(binder->query_depth_reached, before.query_depth_reached);

    const bool is_correlated =
        setting->outer != NULL &&
        lowest_column_read(&binder->logical, out->node) < before.logical.columns.count;
    const bool is_volatile =
        binder->builder->volatile_count > before.logical.builder.volatile_count;
    const bool may_repeat = !is_materialized && !is_volatile;
    if (may_repeat && (is_plain_scan(out->node) || is_repeated(binder, node))) {
        return HR_OK;
    }
    hr_cte *cte = binding->cte = HR_NEW(binder->scratch, hr_cte, 1, binder->err);
    if (cte == NULL) {
        return HR_NO_MEMORY;
    }
    *cte = (hr_cte){.name = node->definition->name->text,
                    .query.node = out->node,
                    .is_fence = is_materialized,
                    .is_correlated = is_correlated};
    for (uint32_t i = 0; i < out->outputs.count; i++) { // The use may rename its own.
        HR_TRY(HR_APPEND(binder->scratch, &cte->query.outputs, binder->err, out->outputs.items[i]));
    }
    binding->is_inlined = !is_materialized && !is_known_shared(binder, binding->number);
    if (binding->is_inlined) {
        return HR_OK;
    }
    // Without samples, the estimates are too rough to go by.
    if (may_repeat && !is_correlated && binder->logical.sampler.store != NULL) {
        HR_TRY(HR_APPEND(binder->scratch, &binder->repeatable_ctes, binder->err,
                         (hr_repeatable_cte){node, cte}));
    }
    return add_reader(binder, cte, out);
}

// The plan leads from each use to the definition, so whatever walks it meets the definition again.
// But no way down the plan meets it twice, so its joins add to the work and not to the depth.
static hr_status count_as_expanded(hr_binder *binder, const hr_cte_binding *binding,
                                   int32_t position) {
    for (uint32_t i = 0; i < binding->terms + binding->joins; i++) {
        HR_TRY(hr_bind_count_term(binder, position));
    }
    HR_TRY(hr_bind_count_columns(binder, binding->cte->query.outputs.count, position));
    return hr_bind_count_depth(binder, binding->depth, position);
}

hr_status hr_bind_cte_use(hr_binder *binder, const hr_ctes *before, const hr_filters *filters,
                          hr_query_tree *out) {
    const hr_ast *node = before->items[before->count];
    hr_cte_binding *binding = &before->bindings[before->count];
    const hr_setting setting = {.ctes = before, .filters = filters, .outer = before->place};
    binding->is_read = true;
    if (binding->number == 0 && !(node->flags & HR_WITH_NOT_MATERIALIZED)) {
        return bind_first_use(binder, node, &setting, binding, out);
    }
    if (binding->cte == NULL) {
        return bind_body(binder, &setting, out);
    }
    if (binding->is_inlined) {
        binding->is_inlined = false;
        HR_TRY(HR_APPEND(binder->corrections->arena, &binder->corrections->shared_ctes, binder->err,
                         binding->number));
    }
    HR_TRY(count_as_expanded(binder, binding, node->position));
    return add_reader(binder, binding->cte, out);
}
