// Follows the plan from the divided scan up to the result. An operator that needs no other row to
// deal with one is copied as it is. Any other does what it can on each engine, and the rest after
// an exchange. Once the rows are on one engine, everything is copied.
#include <inttypes.h>
#include <string.h>

#include "sql/distribute/cutter.h"
#include "sql/match.h"

#define CANNOT " cannot run on a cluster; "
#define TRIES_MAX 16 // Of tables to divide.

// ---- Building ----

hr_plan *hr_cutter_add(hr_cutter *cutter, const hr_plan *like) {
    hr_plan *plan = HR_NEW(cutter->arena, hr_plan, 1, cutter->err);
    if (plan != NULL) {
        *plan = *like;
        plan->id = cutter->statement->plan_count++;
        plan->input = cutter->top;
        cutter->top = plan;
    }
    return plan;
}

// A copy of `items` with a gap at `place`. NULL on failure.
static void *widen(hr_cutter *cutter, const void *items, size_t item_bytes, uint32_t count,
                   uint32_t place) {
    char *wider = hr_arena_array(cutter->arena, (size_t)count + 1, item_bytes, cutter->err);
    for (size_t i = 0; wider != NULL && i < count; i++) {
        memcpy(wider + (i + (i >= place)) * item_bytes, (const char *)items + i * item_bytes,
               item_bytes);
    }
    return wider;
}

static hr_status insert_file_field(hr_cutter *cutter, hr_schema *schema, uint32_t place) {
    hr_field *fields = widen(cutter, schema->fields, sizeof *fields, schema->field_count, place);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    fields[place] = (hr_field){.name = "file", .type = hr_type_of(HR_TYPE_UINT32)};
    schema->fields = fields;
    schema->field_count++;
    return HR_OK;
}

static const hr_expr *read_top(hr_cutter *cutter, uint32_t column) {
    const hr_field *field = &cutter->top->schema.fields[column];
    return hr_expr_column(&cutter->builder, column, field->name, field->type, -1);
}

static hr_status project_with_file(hr_cutter *cutter, const hr_expr *const *expressions,
                                   hr_schema schema, uint32_t file_column) {
    const uint32_t count = schema.field_count;
    if (cutter->has_file) {
        const hr_expr **wider = widen(cutter, expressions, sizeof(hr_expr *), count, count);
        if (wider == NULL || (wider[count] = read_top(cutter, file_column)) == NULL) {
            return HR_NO_MEMORY;
        }
        expressions = wider;
        HR_TRY(insert_file_field(cutter, &schema, count));
    }
    const hr_plan plan = {.kind = HR_PLAN_PROJECT, .schema = schema, .project = {expressions}};
    return hr_cutter_add(cutter, &plan) != NULL ? HR_OK : HR_NO_MEMORY;
}

hr_status hr_cutter_project(hr_cutter *cutter, const hr_expr *const *expressions,
                            hr_schema schema) {
    return project_with_file(cutter, expressions, schema, cutter->top->schema.field_count - 1);
}

// For an operator that gives the columns of its input.
static hr_status add_passing(hr_cutter *cutter, const hr_plan *like) {
    hr_plan *plan = hr_cutter_add(cutter, like);
    if (plan == NULL) {
        return HR_NO_MEMORY;
    }
    plan->schema = cutter->has_file ? plan->input->schema : like->schema;
    return HR_OK;
}

static hr_status end_stage(hr_cutter *cutter, hr_plan *send) {
    return HR_APPEND(cutter->arena, &cutter->stages->list, cutter->err,
                     (hr_stage){cutter->receive, send, cutter->top});
}

hr_status hr_cutter_exchange(hr_cutter *cutter, uint32_t key_count) {
    hr_field *fields = HR_NEW(cutter->arena, hr_field, 2, cutter->err);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    fields[0] = (hr_field){.name = "part", .type = hr_type_of(HR_TYPE_UINT32)};
    fields[1] = (hr_field){.name = "packet", .type = hr_type_of(HR_TYPE_BINARY)};
    hr_plan like = {.kind = HR_PLAN_SEND, .schema = {.fields = fields, .field_count = 2}};
    like.send = (hr_send_plan){.key_count = cutter->may_vary ? 0 : key_count,
                               .has_file = cutter->has_file,
                               .part_count = 1};
    hr_plan *send = hr_cutter_add(cutter, &like);
    HR_TRY(send != NULL ? end_stage(cutter, send) : HR_NO_MEMORY);

    like = (hr_plan){.kind = HR_PLAN_RECEIVE, .schema = send->input->schema};
    like.schema.field_count -= cutter->has_file;
    like.receive = (hr_receive_plan){.sender = send};
    cutter->top = NULL;
    cutter->receive = hr_cutter_add(cutter, &like);
    cutter->is_divided = send->send.key_count > 0;
    cutter->has_file = false;
    return cutter->receive != NULL ? HR_OK : HR_NO_MEMORY;
}

typedef struct {
    hr_expr_builder *builder;
    uint32_t place;
} insertion;

static hr_status shift_column(void *context, const hr_expr *expr, const hr_expr **out) {
    const insertion *job = context;
    if (expr->kind != HR_EXPR_COLUMN || expr->column < job->place) {
        return HR_OK;
    }
    *out = hr_expr_column(job->builder, expr->column + 1, expr->name, expr->type, expr->position);
    return *out != NULL ? HR_OK : job->builder->err->status;
}

// Makes *expr, which may be NULL, fit an input that has gained a column at `place`.
static hr_status make_way(hr_cutter *cutter, const hr_expr **expr, uint32_t place) {
    if (*expr == NULL) {
        return HR_OK;
    }
    insertion job = {&cutter->builder, place};
    *expr = hr_expr_rewrite(&cutter->builder, *expr, shift_column, &job);
    return *expr != NULL ? HR_OK : cutter->err->status;
}

// ---- Lookups ----

static bool reads(const hr_plan *plan, const hr_plan *scan) {
    bool found = plan == scan;
    for (uint32_t i = 0; !found && hr_plan_input_at(plan, i) != NULL; i++) {
        found = reads(hr_plan_input_at(plan, i), scan);
    }
    return found;
}

bool hr_plan_has_fixed_order(const hr_plan *plan) {
    if (plan->kind == HR_PLAN_AGGREGATE) {
        return plan->aggregate.key_count == 0;
    }
    bool is_fixed = !hr_plan_kind_has_build(plan->kind) && plan->kind != HR_PLAN_WINDOW &&
                    plan->kind != HR_PLAN_RECURSION;
    for (uint32_t i = 0; is_fixed && hr_plan_input_at(plan, i) != NULL; i++) {
        is_fixed = hr_plan_has_fixed_order(hr_plan_input_at(plan, i));
    }
    return is_fixed;
}

static hr_status check_lookup_scan(const hr_cutter *cutter, const hr_plan *scan) {
    const char *name = scan->scan.name;
    const uint64_t rows = hr_provider_rows(scan->scan.table);
    if (hr_names_match(name, cutter->divided->scan.name)) {
        return hr_fail(cutter->err, HR_UNSUPPORTED,
                       "a self-join or subquery that reads %s a second time" CANNOT
                       "run the inner query first, and pass its result as a parameter or a table",
                       name);
    }
    if (rows > HR_LOOKUP_ROWS_MAX) {
        return hr_fail(cutter->err, HR_UNSUPPORTED,
                       "a join of two large tables" CANNOT "%s has %" PRIu64
                       " rows, and a lookup table may have %d",
                       name, rows, HR_LOOKUP_ROWS_MAX);
    }
    return HR_OK;
}

// Each engine computes a lookup for itself, so all must get the same rows.
static hr_status check_lookup(const hr_cutter *cutter, const hr_plan *plan) {
    if (plan->kind == HR_PLAN_SCAN) {
        return check_lookup_scan(cutter, plan);
    }
    for (uint32_t i = 0; hr_plan_input_at(plan, i) != NULL; i++) {
        HR_TRY(check_lookup(cutter, hr_plan_input_at(plan, i)));
    }
    const char *picker = NULL;
    if (plan->kind == HR_PLAN_LIMIT && plan->schema.field_count > 0) {
        picker = "LIMIT";
    } else if (plan->kind == HR_PLAN_WINDOW) {
        picker = "a window function";
    } else if (plan->kind == HR_PLAN_AGGREGATE && hr_grouping_uses_order(plan)) {
        picker = "an aggregate that depends on the order of rows";
    }
    if (picker != NULL && cutter->is_divided && !hr_plan_has_fixed_order(plan->input)) {
        return hr_fail(cutter->err, HR_UNSUPPORTED,
                       "%s over groups, a join or a window in a lookup" CANNOT
                       "workers could settle ties differently, so store the lookup in a file",
                       picker);
    }
    return HR_OK;
}

// ---- Operators ----

static hr_status cut(hr_cutter *cutter, const hr_plan *plan, bool wants_order);

__attribute__((noinline)) static hr_status cut_scan(hr_cutter *cutter, const hr_plan *plan,
                                                    bool wants_order) {
    const hr_table *table = hr_provider_files(plan->scan.table);
    bool *all = HR_NEW(cutter->arena, bool, hr_table_file_count(table), cutter->err);
    hr_plan *scan = all != NULL ? hr_cutter_add(cutter, plan) : NULL;
    if (scan == NULL) {
        return HR_NO_MEMORY;
    }
    memset(all, true, hr_table_file_count(table));
    HR_TRY(hr_files_provider_choose(table, all, cutter->arena, &scan->scan.table, cutter->err));
    cutter->stages->table = table;
    cutter->stages->scan = scan;
    cutter->is_divided = !cutter->as_one;
    cutter->has_file = cutter->is_divided && wants_order;
    if (!cutter->has_file) {
        return HR_OK;
    }
    const uint32_t place = plan->schema.field_count;
    uint32_t *columns =
        widen(cutter, plan->scan.columns, sizeof *columns, scan->scan.column_count++, place);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    columns[place] = hr_table_schema(table)->field_count;
    scan->scan.columns = columns;
    HR_TRY(insert_file_field(cutter, &scan->schema, place));
    return make_way(cutter, &scan->scan.filter, place);
}

// Takes the file's number from the probe side through the join, to the last column.
static hr_status pass_file(hr_cutter *cutter, hr_plan *join) {
    const hr_schema schema = join->schema;
    const uint32_t file = join->input->schema.field_count - 1;
    const uint32_t place = schema.field_count - (join->join.kind == HR_JOIN_MARK);
    uint32_t *columns = widen(cutter, join->join.columns, sizeof *columns, place, place);
    const hr_expr **others = HR_NEW(cutter->arena, const hr_expr *, place + 1, cutter->err);
    if (columns == NULL || others == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < place; i++) {
        columns[i] += columns[i] >= file;
    }
    columns[place] = file;
    join->join.columns = columns;
    HR_TRY(insert_file_field(cutter, &join->schema, place));
    HR_TRY(make_way(cutter, &join->join.condition, file));
    if (place == schema.field_count) {
        return HR_OK;
    }
    for (uint32_t i = 0; i <= place; i++) { // The mark has to come before it.
        others[i] = read_top(cutter, i + (i == place));
        if (others[i] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    return project_with_file(cutter, others, schema, place);
}

// Whether what it gives for a row of that side depends on no other row of that side.
static bool may_divide(hr_join_kind kind, bool build_side) {
    const bool judges_build =
        kind == HR_JOIN_BUILD_OUTER || kind == HR_JOIN_BUILD_SEMI || kind == HR_JOIN_BUILD_ANTI;
    return kind == HR_JOIN_INNER || (kind != HR_JOIN_FULL_OUTER && judges_build == build_side);
}

// Whether the divided rows are those of a grouping. One engine can take these, as it takes a
// sort's.
static bool has_groups(const hr_cutter *cutter) {
    return cutter->receive != NULL;
}

__attribute__((noinline)) static hr_status cut_join(hr_cutter *cutter, const hr_plan *plan,
                                                    bool wants_order) {
    const bool on_build_side = reads(plan->join.build, cutter->divided);
    HR_TRY(on_build_side ? cut(cutter, plan->join.build, false)
                         : cut(cutter, plan->input, wants_order));
    const bool is_asof = plan->kind == HR_PLAN_ASOF;
    const bool needs_all = cutter->is_divided && (!may_divide(plan->join.kind, on_build_side) ||
                                                  (is_asof && on_build_side));
    HR_TRY(needs_all && has_groups(cutter) ? hr_cutter_exchange(cutter, 0) : HR_OK);
    HR_TRY(check_lookup(cutter, on_build_side ? plan->input : plan->join.build));
    if (needs_all && cutter->is_divided && is_asof) {
        return hr_fail(cutter->err, HR_UNSUPPORTED,
                       "a RIGHT or FULL ASOF JOIN, or one that looks up rows of %s," CANNOT
                       "those are divided among the workers, so group them in a subquery first",
                       cutter->divided->scan.name);
    }
    if (needs_all && cutter->is_divided) {
        const hr_join_kind kind = plan->join.kind;
        const bool is_outer = kind == HR_JOIN_PROBE_OUTER || kind == HR_JOIN_BUILD_OUTER ||
                              kind == HR_JOIN_FULL_OUTER;
        return hr_fail(
            cutter->err, HR_UNSUPPORTED,
            "%s" CANNOT
            "the rows of %s are divided among the workers, so group them in a subquery first",
            is_outer ? "an outer join that keeps a lookup's unmatched rows"
                     : "a subquery over the largest table, in a query of another,",
            cutter->divided->scan.name);
    }
    hr_plan *join = hr_cutter_add(cutter, plan);
    if (join == NULL) {
        return HR_NO_MEMORY;
    }
    if (on_build_side) {
        join->join.build = join->input;
        join->input = plan->input;
    }
    return cutter->has_file ? pass_file(cutter, join) : HR_OK;
}

// Each engine keeps only its best rows. They go back into file order, which settles their ties.
static hr_status keep_best(hr_cutter *cutter, const hr_plan *plan) {
    HR_TRY(add_passing(cutter, plan));
    if (!cutter->has_file) {
        return HR_OK;
    }
    hr_sort_key *key = HR_NEW(cutter->arena, hr_sort_key, 1, cutter->err);
    if (key == NULL) {
        return HR_NO_MEMORY;
    }
    key->column = plan->schema.field_count;
    return add_passing(cutter,
                       &(hr_plan){.kind = HR_PLAN_SORT,
                                  .sort = {.keys = key, .key_count = 1, .keep = HR_NO_LIMIT}});
}

static hr_status keep_first(hr_cutter *cutter, const hr_plan *plan) {
    hr_plan first = *plan;
    first.limit.offset = 0;
    first.limit.count += HR_MIN(plan->limit.offset, HR_NO_LIMIT - plan->limit.count);
    return first.limit.count != HR_NO_LIMIT ? add_passing(cutter, &first) : HR_OK;
}

// For an operator that deals with each row by itself, and lists the columns that it passes on.
static hr_status add_repeater(hr_cutter *cutter, const hr_plan *like) {
    hr_plan *plan = hr_cutter_add(cutter, like);
    if (plan == NULL || !cutter->has_file) {
        return plan != NULL ? HR_OK : HR_NO_MEMORY;
    }
    const uint32_t count = plan->passed_count++;
    uint32_t *passed = widen(cutter, plan->passed, sizeof *passed, count, count);
    if (passed == NULL) {
        return HR_NO_MEMORY;
    }
    passed[count] = plan->input->schema.field_count - 1;
    plan->passed = passed;
    return insert_file_field(cutter, &plan->schema, plan->schema.field_count);
}

// Sends each partition of a window whole to one engine. An exchange takes its keys from the first
// columns, so they are put there for it, and dropped again afterwards.
static hr_status gather_partitions(hr_cutter *cutter, const hr_plan *plan) {
    const hr_window *over = &plan->window.over;
    const hr_schema rows = plan->input->schema;
    const uint32_t count = over->partition_count + rows.field_count;
    const hr_expr **sent = HR_NEW(cutter->arena, const hr_expr *, count, cutter->err);
    const hr_expr **kept = HR_NEW(cutter->arena, const hr_expr *, rows.field_count, cutter->err);
    hr_field *fields = HR_NEW(cutter->arena, hr_field, count, cutter->err);
    if (sent == NULL || kept == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        const bool is_key = i < over->partition_count;
        sent[i] = is_key ? over->partition[i] : read_top(cutter, i - over->partition_count);
        if (sent[i] == NULL) {
            return HR_NO_MEMORY;
        }
        fields[i] = is_key ? (hr_field){.name = "key", .type = sent[i]->type, .nullable = true}
                           : rows.fields[i - over->partition_count];
    }
    HR_TRY(hr_cutter_project(cutter, sent, (hr_schema){.fields = fields, .field_count = count}));
    HR_TRY(hr_cutter_exchange(cutter, over->partition_count));
    for (uint32_t i = 0; i < rows.field_count; i++) {
        kept[i] = read_top(cutter, over->partition_count + i);
        if (kept[i] == NULL) {
            return HR_NO_MEMORY;
        }
    }
    return hr_cutter_project(cutter, kept, rows);
}

// Adds an operator of one input, over rows that are divided.
__attribute__((noinline)) static hr_status divide(hr_cutter *cutter, const hr_plan *plan) {
    switch (plan->kind) {
    case HR_PLAN_FILTER:
    case HR_PLAN_CTE:
        return add_passing(cutter, plan);
    case HR_PLAN_PROJECT:
        return hr_cutter_project(cutter, plan->project.expressions, plan->schema);
    case HR_PLAN_UNNEST:
        return add_repeater(cutter, plan);
    case HR_PLAN_EXPAND:
        // States hide whether they hold sums of floats, and a row that is not real has no file.
        cutter->may_vary |= has_groups(cutter);
        if (!cutter->has_file || !plan->expand.has_empty_set) {
            return add_repeater(cutter, plan);
        }
        break;
    case HR_PLAN_AGGREGATE:
        return hr_cut_grouping(cutter, plan);
    case HR_PLAN_SORT:
        HR_TRY(plan->sort.keep != HR_NO_LIMIT ? keep_best(cutter, plan) : HR_OK);
        break;
    case HR_PLAN_LIMIT:
        HR_TRY(keep_first(cutter, plan));
        break;
    case HR_PLAN_WINDOW:
        if (plan->window.calls->recognition != NULL) {
            HR_TRY(gather_partitions(cutter, plan));
            return add_passing(cutter, plan);
        }
        if (has_groups(cutter)) {
            break;
        }
        return hr_fail_at(cutter->err, HR_UNSUPPORTED, plan->window.calls->call.position,
                          "a window function (%s), or DISTINCT ON," CANNOT
                          "it can over groups, or a subquery with ORDER BY or LIMIT, on one worker",
                          plan->window.calls->call.name);
    default:
        HR_UNREACHABLE();
    }
    HR_TRY(hr_cutter_exchange(cutter, 0));
    return add_passing(cutter, plan);
}

static bool input_needs_order(const hr_plan *plan, bool wants_order) {
    if (plan->kind == HR_PLAN_AGGREGATE) {
        return hr_grouping_uses_order(plan);
    }
    return wants_order || plan->kind == HR_PLAN_SORT || plan->kind == HR_PLAN_LIMIT ||
           (plan->kind == HR_PLAN_WINDOW && plan->window.calls->recognition != NULL);
}

static hr_status cut(hr_cutter *cutter, const hr_plan *plan, bool wants_order) {
    switch (plan->kind) {
    case HR_PLAN_SCAN:
        return cut_scan(cutter, plan, wants_order);
    case HR_PLAN_JOIN:
    case HR_PLAN_ASOF:
        return cut_join(cutter, plan, wants_order);
    case HR_PLAN_RECURSION:
        return hr_fail(cutter->err, HR_UNSUPPORTED,
                       "WITH RECURSIVE over %s" CANNOT "run it on one engine",
                       cutter->divided->scan.name);
    case HR_PLAN_UNION_ALL:
        return hr_fail(cutter->err, HR_UNSUPPORTED,
                       "UNION, INTERSECT or EXCEPT over %s" CANNOT "run each side by itself",
                       cutter->divided->scan.name);
    default:
        HR_TRY(cut(cutter, plan->input, input_needs_order(plan, wants_order)));
        return cutter->is_divided ? divide(cutter, plan) : add_passing(cutter, plan);
    }
}

typedef HR_ARRAY(const hr_plan *) scan_list;

// Lists those that can be divided by file, and puts the largest first.
static hr_status list_scans(const hr_plan *plan, hr_arena *arena, scan_list *scans, hr_error *err) {
    if (plan->kind == HR_PLAN_SCAN && hr_provider_files(plan->scan.table) != NULL) {
        HR_TRY(HR_APPEND(arena, scans, err, plan));
        if (hr_provider_rows(plan->scan.table) > hr_provider_rows(scans->items[0]->scan.table)) {
            scans->items[scans->count - 1] = scans->items[0];
            scans->items[0] = plan;
        }
    }
    for (uint32_t i = 0; hr_plan_input_at(plan, i) != NULL; i++) {
        HR_TRY(list_scans(hr_plan_input_at(plan, i), arena, scans, err));
    }
    return HR_OK;
}

static hr_status cut_at(hr_cutter cutter, const hr_plan *divided, hr_error *err) {
    hr_statement *statement = cutter.statement;
    *cutter.stages = (hr_stages){0};
    cutter.divided = divided;
    cutter.err = cutter.builder.err = err;
    cutter.top = divided == NULL ? statement->plan : NULL;
    HR_TRY(divided != NULL ? cut(&cutter, statement->plan, true) : HR_OK);
    HR_TRY(cutter.is_divided ? hr_cutter_exchange(&cutter, 0) : HR_OK);
    if (cutter.receive != NULL && cutter.top == cutter.receive) {
        cutter.receive->schema = statement->plan->schema; // For the result's names.
    }
    statement->plan = cutter.top;
    return end_stage(&cutter, NULL);
}

hr_status hr_stages_cut(hr_statement *statement, bool as_one, hr_arena *arena, hr_stages *out,
                        hr_error *err) {
    const hr_cutter fresh = {.statement = statement,
                             .stages = out,
                             .as_one = as_one,
                             .builder = {.arena = arena},
                             .arena = arena};
    scan_list scans = {0};
    HR_TRY(list_scans(statement->plan, arena, &scans, err));
    hr_status status = cut_at(fresh, scans.count > 0 ? scans.items[0] : NULL, err);
    // A filter may leave fewer events than a lookup table has rows, and must not make a join fail.
    for (uint32_t i = 1; status == HR_UNSUPPORTED && i < HR_MIN(scans.count, TRIES_MAX); i++) {
        hr_error later;
        status = cut_at(fresh, scans.items[i], &later);
        if (status != HR_OK && status != HR_UNSUPPORTED) {
            *err = later;
        }
    }
    return status;
}
