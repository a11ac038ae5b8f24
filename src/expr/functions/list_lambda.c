// Functions that apply a lambda to the items of a list; and ANY and ALL, which are made of one.
#include "expr/functions/item_walk.h"
#include "expr/lambda.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "vector/builder.h"

// Up to so many items of a constant list become the hashed constants of an IN.
#define HASHED_ITEMS_MAX 100000

// The lambda's value for each item of the next batch. Some item is left.
static hr_status apply_to_batch(const hr_call *call, hr_item_walk *walk, hr_vector *out) {
    hr_vector parameters[2];
    HR_TRY(hr_item_walk_next(call, walk, &parameters[0]));
    parameters[1] =
        (hr_vector){.storage = HR_STORAGE_I64, .length = walk->count, .data = walk->indexes};
    return hr_lambda_apply(call, walk->evaluator, parameters, (hr_rows){walk->owners, walk->count},
                           &walk->scratch, out);
}

static hr_status transform_items(hr_call *call, hr_item_walk *walk, hr_vector *out) {
    hr_list_entry *lists;
    uint32_t total;
    hr_builder *results;
    HR_TRY(hr_list_pack_entries(call, &call->arguments[0], &lists, &total));
    HR_TRY(hr_builder_open_in(call->arena, hr_nested_item_type(call->expr->type), &results,
                              call->err));
    for (uint32_t done = 0; done < total; done += walk->count) {
        hr_vector values;
        HR_TRY(apply_to_batch(call, walk, &values));
        HR_TRY(hr_builder_append(results, &values, hr_rows_all(walk->count), call->err));
    }
    return hr_list_vector(call, lists, call->arguments[0].validity, hr_builder_vector(results),
                          out);
}

static hr_status transform_lists(hr_call *call, hr_vector *out) {
    return hr_item_walk_run(call, transform_items, out);
}

static hr_status filter_items(hr_call *call, hr_item_walk *walk, hr_vector *out) {
    hr_list_entry *lists;
    uint32_t total;
    HR_TRY(hr_list_pack_entries(call, &call->arguments[0], &lists, &total));
    uint32_t *places = HR_NEW(call->arena, uint32_t, total, call->err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    memset(lists, 0, call->count * sizeof *lists);
    uint32_t kept_count = 0;
    for (uint32_t done = 0; done < total; done += walk->count) {
        hr_vector passes;
        HR_TRY(apply_to_batch(call, walk, &passes));
        HR_TRY(hr_vector_flatten(&passes, hr_rows_all(walk->count), &walk->scratch, &passes,
                                 call->err));
        for (uint32_t i = 0; i < walk->count; i++) {
            if (hr_vector_is_valid(&passes, i) && ((const uint8_t *)passes.data)[i]) {
                hr_list_entry *list = &lists[walk->owners[i]];
                *list = (hr_list_entry){kept_count - list->size, list->size + 1};
                places[kept_count++] = walk->places[i];
            }
        }
    }
    hr_vector items;
    HR_TRY(hr_vector_gather(hr_list_items(call, 0), (hr_rows){places, kept_count}, call->arena,
                            &items, call->err));
    return hr_list_vector(call, lists, call->arguments[0].validity, &items, out);
}

static hr_status filter_lists(hr_call *call, hr_vector *out) {
    return hr_item_walk_run(call, filter_items, out);
}

// All rows go through their lists in step, so the lambda runs once for each index.
typedef struct {
    uint32_t index;          // Of the next item, from 0.
    hr_rows rows;            // Those that have yet to finish.
    hr_vector accumulated;   // For each of them.
    hr_builder *results;     // Of the others.
    uint32_t *result_places; // By row.
} reduction;

static hr_status gather_items_at(const hr_call *call, hr_item_walk *walk, const reduction *job,
                                 hr_vector *out) {
    for (uint32_t i = 0; i < job->rows.count; i++) {
        walk->places[i] = hr_list_at(call, 0, job->rows.index[i]).offset + job->index;
    }
    return hr_vector_gather(hr_list_items(call, 0), (hr_rows){walk->places, job->rows.count},
                            &walk->scratch, out, call->err);
}

static hr_status start_reduction(hr_call *call, hr_item_walk *walk, reduction *job) {
    const bool has_initial = ((const hr_closure *)call->state)->first_capture == 2;
    job->rows = (hr_rows){walk->owners, 0};
    for (uint32_t row = 0; row < call->count; row++) {
        job->result_places[row] = HR_NO_ITEM;
        if (!hr_vector_is_valid(&call->arguments[0], row)) {
            continue;
        }
        if (!has_initial && hr_list_at(call, 0, row).size == 0) {
            return hr_call_fail(call, row, "fails: an empty list needs an initial value");
        }
        walk->owners[job->rows.count++] = row;
    }
    if (has_initial) {
        return hr_vector_gather(&call->arguments[1], job->rows, &walk->scratch, &job->accumulated,
                                call->err);
    }
    HR_TRY(gather_items_at(call, walk, job, &job->accumulated));
    job->index = 1;
    return HR_OK;
}

// Moves the rows that have no item left to the results. The values of the others are copied to
// `kept`, so that nothing of the last step is needed.
static hr_status retire_rows(const hr_call *call, hr_item_walk *walk, reduction *job,
                             hr_arena *kept) {
    uint32_t *finished = HR_NEW(&walk->scratch, uint32_t, job->rows.count, call->err);
    if (finished == NULL) {
        return HR_NO_MEMORY;
    }
    const uint32_t result_count = hr_builder_vector(job->results)->length;
    uint32_t finished_count = 0;
    uint32_t left_count = 0;
    for (uint32_t i = 0; i < job->rows.count; i++) {
        const uint32_t row = walk->owners[i];
        if (hr_list_at(call, 0, row).size == job->index) {
            job->result_places[row] = result_count + finished_count;
            finished[finished_count++] = i;
        } else {
            walk->places[left_count] = i;
            walk->owners[left_count++] = row;
        }
    }
    job->rows.count = left_count;
    HR_TRY(hr_builder_append(job->results, &job->accumulated, (hr_rows){finished, finished_count},
                             call->err));
    HR_TRY(hr_vector_copy(&job->accumulated, (hr_rows){walk->places, left_count}, kept,
                          &job->accumulated, call->err));
    return hr_checkpoint(kept->size_bytes, call->err);
}

// A step's value may borrow from the one before, so two arenas take turns to keep them.
static hr_status run_reduction(hr_call *call, hr_item_walk *walk, reduction *job,
                               hr_arena kept[2]) {
    HR_TRY(start_reduction(call, walk, job));
    for (;; job->index++) {
        hr_arena_reset(&kept[job->index % 2]);
        HR_TRY(retire_rows(call, walk, job, &kept[job->index % 2]));
        if (job->rows.count == 0) {
            return HR_OK;
        }
        hr_arena_reset(&walk->scratch);
        walk->indexes[0] = (int64_t)job->index + 1;
        hr_vector parameters[] = {job->accumulated,
                                  {0},
                                  {.storage = HR_STORAGE_I64,
                                   .encoding = HR_CONSTANT,
                                   .length = job->rows.count,
                                   .data = walk->indexes}};
        HR_TRY(gather_items_at(call, walk, job, &parameters[1]));
        HR_TRY(hr_lambda_apply(call, walk->evaluator, parameters, job->rows, &walk->scratch,
                               &job->accumulated));
    }
}

static hr_status reduce_items(hr_call *call, hr_item_walk *walk, hr_vector *out) {
    HR_ASSERT(call->count <= HR_CHUNK_ROWS);
    reduction job = {.result_places = HR_NEW(call->arena, uint32_t, call->count, call->err)};
    if (job.result_places == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_builder_open_in(call->arena, call->expr->type, &job.results, call->err));
    hr_arena kept[] = {hr_arena_make(call->arena->memory), hr_arena_make(call->arena->memory)};
    const hr_status status = run_reduction(call, walk, &job, kept);
    hr_arena_release(&kept[0]);
    hr_arena_release(&kept[1]);
    HR_TRY(status);
    return hr_list_take(call, call->expr->type, hr_builder_vector(job.results), job.result_places,
                        call->count, out);
}

static hr_status reduce_lists(hr_call *call, hr_vector *out) {
    return hr_item_walk_run(call, reduce_items, out);
}

static const hr_expr *body_for_items(hr_site *site, const hr_lambda *lambda) {
    const hr_type *types[] = {hr_site_item_type(site, 0), hr_type_of(HR_TYPE_INT64)};
    return hr_lambda_body(site, lambda, types, HR_COUNT_OF(types));
}

static const hr_expr *bind_transform(hr_site *site, const hr_lambda *lambda) {
    const hr_expr *body = body_for_items(site, lambda);
    const hr_type *type = body != NULL ? hr_site_list_of(site, hr_type_value(body->type)) : NULL;
    return type != NULL ? hr_site_finish_lambda(site, lambda, body, type, transform_lists) : NULL;
}

static const hr_expr *bind_filter(hr_site *site, const hr_lambda *lambda) {
    const hr_expr *body =
        hr_expr_condition(site->builder, body_for_items(site, lambda), site->function->name);
    const hr_type *type = body != NULL ? hr_site_list_of(site, hr_site_item_type(site, 0)) : NULL;
    return type != NULL ? hr_site_finish_lambda(site, lambda, body, type, filter_lists) : NULL;
}

static const hr_expr *body_for_reduction(hr_site *site, const hr_lambda *lambda,
                                         const hr_type *accumulated) {
    const hr_type *types[] = {accumulated, hr_site_item_type(site, 0), hr_type_of(HR_TYPE_INT64)};
    return hr_lambda_body(site, lambda, types, HR_COUNT_OF(types));
}

// The type that holds both the starting value and what the lambda makes of it. A decimal gets every
// digit, since each step may add one.
static const hr_type *widen(hr_site *site, const hr_type *start, const hr_expr *body) {
    const hr_expr *values[] = {hr_expr_column(site->builder, 0, NULL, start, site->position), body};
    const hr_type *type = hr_expr_common_type(site->builder, values, 2, site->function->name);
    if (type != NULL && type->kind == HR_TYPE_DECIMAL && type->precision < HR_DECIMAL_DIGITS_MAX) {
        return hr_type_decimal(site->builder->arena, HR_DECIMAL_DIGITS_MAX, type->scale,
                               site->builder->err);
    }
    return type;
}

// With no initial value the first item is the start, so then all items take the widened type.
static const hr_expr *bind_reduce(hr_site *site, const hr_lambda *lambda) {
    const bool has_initial = site->count == 2;
    const hr_type *start = has_initial ? hr_site_type(site, 1) : hr_site_item_type(site, 0);
    const hr_expr *body = body_for_reduction(site, lambda, start);
    const hr_type *type = widen(site, start, body);
    if (type == NULL) {
        return NULL;
    }
    if (!hr_type_equal(start, type)) {
        if (!hr_site_cast(site, has_initial, has_initial ? type : hr_site_list_of(site, type))) {
            return NULL;
        }
        body = body_for_reduction(site, lambda, type);
    }
    return hr_site_finish_lambda(site, lambda, hr_expr_convert(site->builder, body, type), type,
                                 reduce_lists);
}

typedef enum { TRANSFORM, FILTER, REDUCE } lambda_variant;

static const hr_expr *fail_misused(hr_site *site) {
    return hr_site_fail(site, HR_INVALID_SQL, "write %s(list, lambda %s", site->function->name,
                        site->function->variant == REDUCE ? "sum, x: ...[, initial])" : "x: ...)");
}

const hr_expr *hr_expr_call_lambda(hr_expr_builder *builder, const char *name,
                                   const hr_expr *const *arguments, uint32_t argument_count,
                                   const hr_lambda *lambda, int32_t position) {
    hr_site site = {builder, hr_function_find(name),
                    hr_node_arguments(builder, arguments, argument_count), argument_count,
                    position};
    HR_ASSERT(site.function != NULL && site.function->takes_lambda);
    const lambda_variant variant = (lambda_variant)site.function->variant;
    if (site.arguments == NULL) {
        return NULL;
    }
    if (argument_count != 1 && (argument_count != 2 || variant != REDUCE)) {
        return fail_misused(&site);
    }
    if (hr_site_type(&site, 0)->kind == HR_TYPE_NULL) {
        return arguments[0];
    }
    if (!hr_site_accept_list(&site, 0)) {
        return NULL;
    }
    return variant == TRANSFORM ? bind_transform(&site, lambda)
           : variant == FILTER  ? bind_filter(&site, lambda)
                                : bind_reduce(&site, lambda);
}

// OR, or AND, over a list of booleans. The variant is the outcome that decides it. As in DuckDB, a
// null list counts as empty.
static hr_status fold_outcomes(hr_call *call, uint32_t row) {
    const bool decisive = call->expr->function->variant;
    const hr_list_entry list = hr_list_at(call, 0, row);
    bool has_null = false;
    for (uint32_t i = 0; i < list.size; i++) {
        uint32_t place = list.offset + i;
        const bool is_valid = hr_vector_is_valid(hr_list_items(call, 0), place);
        const uint8_t *outcomes = hr_vector_resolve(hr_list_items(call, 0), &place)->data;
        if (is_valid && outcomes[place] == decisive) {
            HR_RESULT(call, uint8_t, row) = decisive;
            return HR_OK;
        }
        has_null = has_null || !is_valid;
    }
    HR_RESULT(call, uint8_t, row) = !decisive;
    return has_null ? hr_call_return_null(call, row) : HR_OK;
}

static const hr_expr *test_membership(hr_site *site, const hr_expr *value, uint32_t item_count) {
    const hr_expr **values =
        HR_NEW(site->builder->arena, const hr_expr *, item_count + 1, site->builder->err);
    if (values == NULL) {
        return NULL;
    }
    values[0] = value;
    for (int64_t index = 1; index <= item_count; index++) {
        values[index] = hr_site_call2(
            site, "subscript", site->arguments[0],
            hr_node_constant(site->builder, hr_type_of(HR_TYPE_INT64), &index, site->position));
        if (values[index] == NULL) {
            return NULL;
        }
    }
    return hr_expr_call(site->builder, "in", values, item_count + 1, site->position);
}

typedef struct {
    hr_site *site;
    const hr_expr *value;
    const char *comparison;
} item_test;

static const hr_expr *build_test(void *context, const hr_expr *const *parameters) {
    const item_test *test = context;
    return hr_site_call2(test->site, test->comparison, test->value, parameters[0]);
}

const hr_expr *hr_expr_quantified(hr_expr_builder *builder, const hr_expr *value,
                                  const char *comparison, bool is_all, const hr_expr *list,
                                  int32_t position) {
    static const hr_function ANY = {"ANY", ".", .variant = true};
    static const hr_function ALL = {"ALL", ".", .variant = false};
    hr_site site = {builder, is_all ? &ALL : &ANY, hr_node_arguments(builder, &list, 1), 1,
                    position};
    if (value == NULL || site.arguments == NULL || !hr_site_accept_list(&site, 0)) {
        return NULL;
    }
    const uint32_t size =
        hr_node_is_value(list) ? ((const hr_list_entry *)list->value.data)->size : 0;
    if (size > 0 && size <= HASHED_ITEMS_MAX && strcmp(comparison, is_all ? "<>" : "=") == 0) {
        const hr_expr *is_member = test_membership(&site, value, size);
        return is_all ? hr_site_call1(&site, "not", is_member) : is_member;
    }
    static const char *const NAMES[] = {"item"};
    item_test test = {&site, value, comparison};
    const hr_lambda lambda = {NAMES, 1, HR_LAMBDA_DEPTH_MAX, build_test, &test, .invariant = value};
    site.arguments[0] =
        hr_expr_call_lambda(builder, "list_transform", site.arguments, 1, &lambda, position);
    return site.arguments[0] != NULL
               ? hr_site_finish(&site, hr_type_of(HR_TYPE_BOOL),
                                (hr_routine){.row = fold_outcomes, .sees_nulls = true})
               : NULL;
}

// hr_expr_call reaches these only when there is no lambda.
const hr_function hr_list_lambda_functions[] = {
    /// # lambdas
    /// `list_transform(l, lambda x, i: ...)`: A list of the lambda's value for each item.
    {"list_transform", "?.*", .bind = fail_misused, .variant = TRANSFORM, .takes_lambda = true},
    /// `list_filter(l, lambda x, i: ...)`: The items for which the lambda is true.
    {"list_filter", "?.*", .bind = fail_misused, .variant = FILTER, .takes_lambda = true},
    /// `list_reduce(l, lambda sum, x, i: ...[, initial])`: The items folded from the left. Without
    ///   `initial` it starts at the first item, and an empty list is an error.
    {"list_reduce", "?.*", .bind = fail_misused, .variant = REDUCE, .takes_lambda = true},
    {0},
};
