#include "sql/planning.h"

#include "sql/bind/cte.h"
#include "sql/bind/partition.h"
#include "sql/bind/query.h"
#include "sql/bind/values.h"
#include "sql/limits.h"
#include "sql/optimize/aggregates.h"
#include "sql/optimize/eager_aggregation.h"
#include "sql/optimize/late_columns.h"
#include "sql/optimize/subexpressions.h"

// The same CTEs, as if none had been used yet.
static hr_status renew_ctes(hr_binder *binder, const hr_ctes *ctes, const hr_ctes **out) {
    for (*out = NULL; ctes != NULL; ctes = ctes->outer) {
        hr_ctes *copy = HR_NEW(binder->scratch, hr_ctes, 1, binder->err);
        hr_cte_binding *bindings =
            HR_NEW(binder->scratch, hr_cte_binding, ctes->count, binder->err);
        if (copy == NULL || bindings == NULL) {
            return HR_NO_MEMORY;
        }
        *copy = (hr_ctes){.items = ctes->items, .bindings = bindings, .count = ctes->count};
        *out = copy;
        out = &copy->outer;
    }
    return HR_OK;
}

// Leaves out->plan NULL if it has learned that the statement must be bound again.
static hr_status attempt(const hr_planning *p, hr_binder *binder, hr_statement *out) {
    hr_corrections *corrections = binder->corrections;
    hr_setting setting = {0};
    HR_TRY(renew_ctes(binder, p->ctes, &setting.ctes));
    hr_query_tree query = {0};
    const uint32_t shared_count = corrections->shared_ctes.count;
    const hr_status status = hr_bind_query(binder, p->query, &setting, &query);
    if (status == HR_INVALID_SQL && binder->guesses.count > 0 && !corrections->whole_schemas) {
        corrections->whole_schemas = true; // An unknown name may be in a file that was skipped.
        return hr_bind_forgive(binder);
    }
    if (status == HR_UNSUPPORTED && corrections->repeated_ctes.count > 0) {
        corrections->repeated_ctes.count = 0; // Their copies made the statement too large.
        return hr_bind_forgive(binder);
    }
    if (status != HR_OK || corrections->shared_ctes.count > shared_count) {
        return status;
    }
    HR_TRY(hr_logical_decorrelate_joins(&binder->logical, &query));
    HR_TRY(hr_logical_push_filters(&binder->logical, &query));
    const uint32_t wrong_count = corrections->wrong_guesses.count;
    HR_TRY(hr_partitions_check(binder));
    if (corrections->wrong_guesses.count > wrong_count) {
        return HR_OK;
    }
    HR_TRY(hr_partitions_settle(binder));
    if (p->describes) {
        HR_TRY(hr_bind_description(binder, &query));
    }
    if (!binder->logical.keeps_as_written) {
        HR_TRY(hr_logical_simplify_aggregates(&binder->logical, &query));
        HR_TRY(hr_logical_share_subexpressions(&binder->logical, &query));
    }
    HR_TRY(hr_logical_plan_joins(&binder->logical, &query));
    if (!corrections->has_weighed_ctes) {
        corrections->has_weighed_ctes = true;
        HR_TRY(hr_ctes_weigh(binder));
        if (corrections->repeated_ctes.count > 0) {
            return HR_OK;
        }
    }
    HR_TRY(hr_logical_aggregate_eagerly(&binder->logical, &query));
    HR_TRY(hr_logical_prune_structs(&binder->logical, &query));
    hr_logical_find_readers(&binder->logical, &query);
    HR_TRY(hr_logical_delay_columns(&binder->logical, &query));
    out->is_volatile = binder->builder->volatile_count > 0;
    return hr_logical_lower(&binder->logical, &query, &out->plan, &out->plan_count);
}

hr_status hr_plan_query(const hr_planning *p, hr_statement *out, hr_error *err) {
    const hr_sql_context *context = p->context;
    hr_corrections corrections = {.arena = p->memo->arena};
    out->plan = NULL;
    hr_status status = HR_OK;
    // Each turn finds shared CTEs, or rules out a guess for good, or makes a correction that is
    // made only once.
    while (status == HR_OK && out->plan == NULL) {
        hr_arena scratch = hr_arena_make(context->arena->memory);
        hr_binder binder = {
            .context = context,
            .corrections = &corrections,
            .memo = p->memo,
            .expansion = p->expansion,
            .query_depth = p->query_depth,
            .expression_depth = p->expression_depth,
            .logical =
                {.scratch = &scratch,
                 .builder = {.arena = context->arena, .err = err, .time_zone = context->time_zone},
                 .err = err,
                 .sampler = {context->is_for_cluster || context->keeps_as_written ? NULL
                                                                                  : context->store,
                             context->activity, &scratch},
                 .shows_estimates = p->shows_estimates,
                 .keeps_as_written = context->keeps_as_written},
            .builder = &binder.logical.builder,
            .scratch = &scratch,
            .err = err,
            .now_us = p->memo->now_us,
            .terms_left = HR_SQL_TERMS_BASE + HR_SQL_TERMS_PER_TOKEN * p->memo->token_count,
            .joins_left = HR_SQL_JOINS_MAX,
            .columns_left = HR_SQL_COLUMNS_MAX,
        };
        status = attempt(p, &binder, out);
        hr_arena_release(&scratch);
    }
    return status;
}
