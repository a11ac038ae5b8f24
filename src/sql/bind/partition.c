// partition.c: skips files by their `key=value` folders, before any is opened.
//
// Binding needs a table's columns, and those come from its files, so files must be skipped before
// it is known what the names in WHERE mean. Hence a guess: each condition around the table that
// makes sense over the partition columns alone is used to skip. Once the statement is bound and
// its filters pushed down, each guess must be among the scan's own conditions. If it is not, say
// because a subquery gave the name to something else, the statement is bound again without it.
//
// The time that an ingested table's day= folders follow counts as one more such column.
#include "sql/bind/partition.h"

#include <string.h>

#include "sql/bind/expr.h"
#include "table/day_folders.h"

// The number of the column that has the table's time. It follows those of the partition columns.
static uint32_t time_column(const hr_node *scan) {
    return scan->scan.first_partition_column + hr_provider_partition_count(scan->scan.table);
}

static bool is_time(const hr_node *scan, const hr_expr *expr) {
    const hr_time_column *time = scan->scan.table->time;
    if (time == NULL) {
        return false;
    }
    for (uint32_t depth = time->member.depth; depth-- > 0; expr = expr->arguments[0]) {
        uint32_t index = 0;
        if (!hr_expr_is_field(expr, &index) || index != time->member.places[depth]) {
            return false;
        }
    }
    return expr->kind == HR_EXPR_COLUMN && expr->column == time_column(scan);
}

// Whether `expr` reads only partition columns of the scan, and its time. Sets *reads_any if it
// reads one.
static bool reads_only_partitions(const hr_node *scan, const hr_expr *expr, bool *reads_any) {
    if (is_time(scan, expr)) {
        *reads_any = true;
        return true;
    }
    if (expr->kind == HR_EXPR_COLUMN) {
        *reads_any = true;
        return expr->column >= scan->scan.first_partition_column &&
               expr->column < time_column(scan);
    }
    for (uint32_t i = 0; i < expr->argument_count; i++) {
        if (!reads_only_partitions(scan, expr->arguments[i], reads_any)) {
            return false;
        }
    }
    return true;
}

static bool was_wrong(const hr_binder *binder, const hr_ast *written) {
    for (uint32_t i = 0; i < binder->corrections->wrong_guesses.count; i++) {
        const hr_guess *wrong = &binder->corrections->wrong_guesses.items[i];
        if (wrong->scan_number == binder->scans.count && wrong->written == written) {
            return true;
        }
    }
    return false;
}

typedef struct {
    hr_expr_builder *builder;
    const hr_node *scan;
} renumbering;

static hr_status renumber(void *context, const hr_expr *expr, const hr_expr **out) {
    const renumbering *r = context;
    const bool reads_time = is_time(r->scan, expr);
    if (expr->kind != HR_EXPR_COLUMN && !reads_time) {
        return HR_OK;
    }
    const uint32_t column = reads_time ? time_column(r->scan) : expr->column;
    *out = hr_expr_column(r->builder, column - r->scan->scan.first_partition_column, expr->name,
                          expr->type, expr->position);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}

// Does nothing unless `condition` is about partition columns alone.
static hr_status skip_files(hr_binder *binder, const hr_node *scan, const hr_expr *condition,
                            bool *has_pruned) {
    hr_provider *table = scan->scan.table;
    bool reads_any = false;
    if (!reads_only_partitions(scan, condition, &reads_any) || !reads_any) {
        return HR_OK;
    }
    renumbering r = {binder->builder, scan};
    const hr_expr *over_partitions = hr_expr_rewrite(binder->builder, condition, renumber, &r);
    return over_partitions != NULL
               ? table->methods->prune(table, over_partitions, has_pruned, binder->err)
               : hr_bind_failure(binder);
}

// Accepts a NULL `written`.
static hr_status guess(const hr_place *place, const hr_node *scan, const hr_ast *written) {
    hr_binder *binder = place->binder;
    if (written == NULL || was_wrong(binder, written)) {
        return HR_OK;
    }
    if (hr_ast_is_operator(written, "AND")) {
        for (uint32_t i = 0; i < written->count; i++) {
            HR_TRY(guess(place, scan, written->children[i]));
        }
        return HR_OK;
    }
    const hr_expr *condition = hr_bind_condition(place, written, place->clause);
    if (condition == NULL) {
        return hr_bind_forgive(binder);
    }
    hr_conjuncts conjuncts = {0};
    HR_TRY(hr_conjuncts_add(&binder->logical, &conjuncts, (hr_conjunct){.condition = condition}));
    for (uint32_t i = 0; i < conjuncts.count; i++) {
        const hr_guess made = {binder->scans.count, scan, written, conjuncts.items[i].condition};
        bool has_pruned = false;
        HR_TRY(skip_files(binder, scan, made.condition, &has_pruned));
        if (has_pruned) {
            HR_TRY(HR_APPEND(binder->scratch, &binder->guesses, binder->err, made));
        }
    }
    return HR_OK;
}

hr_status hr_partitions_guess(hr_binder *binder, hr_node *scan, const hr_filters *filters) {
    const hr_schema *schema = scan->scan.table->partition_schema;
    HR_TRY(HR_APPEND(binder->scratch, &binder->scans, binder->err, scan));
    scan->scan.first_partition_column = binder->logical.columns.count;
    if (hr_provider_partition_count(scan->scan.table) == 0 && scan->scan.table->time == NULL) {
        return HR_OK;
    }
    const hr_time_column *time = scan->scan.table->time;
    const uint32_t count = schema->field_count + (time != NULL);
    hr_output *columns = HR_NEW(binder->scratch, hr_output, count, binder->err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        const hr_field *field = i < schema->field_count ? &schema->fields[i] : time->column;
        columns[i].name = field->name;
        HR_TRY(hr_logical_declare(&binder->logical, *field, &columns[i].column));
    }
    hr_relation partitions = {.columns = columns, .column_count = count};
    const hr_scope scope = {.relations = {.items = &partitions, .count = 1},
                            .columns = {.items = columns, .count = count}};
    const hr_place place = {.binder = binder, .scope = &scope, .clause = "WHERE"};
    for (; filters != NULL; filters = filters->outer) {
        HR_TRY(guess(&place, scan, filters->where));
        HR_TRY(guess(&place, scan, filters->having));
    }
    return HR_OK;
}

hr_status hr_partitions_declare_stored(hr_binder *binder, const hr_node *scan,
                                       const hr_field *field, uint32_t *column) {
    const hr_time_column *time = scan->scan.table->time;
    // If the files give it another type, no scan has the column of the guesses, so they are wrong.
    if (time != NULL && binder->logical.columns.items[time_column(scan)].source == NULL &&
        strcmp(field->name, time->column->name) == 0 &&
        hr_type_equal(field->type, time->column->type)) {
        *column = time_column(scan);
        binder->logical.columns.items[*column].field = *field;
        return HR_OK;
    }
    return hr_logical_declare(&binder->logical, *field, column);
}

hr_status hr_partitions_check(hr_binder *binder) {
    hr_corrections *corrections = binder->corrections;
    for (uint32_t i = 0; i < binder->guesses.count; i++) {
        const hr_guess *made = &binder->guesses.items[i];
        const hr_conjuncts *actual = &made->scan->conjuncts;
        bool right = false;
        for (uint32_t term = 0; !right && term < actual->count; term++) {
            right = hr_expr_equal(actual->items[term].condition, made->condition);
        }
        if (!right) {
            const hr_guess wrong = {.scan_number = made->scan_number, .written = made->written};
            HR_TRY(HR_APPEND(corrections->arena, &corrections->wrong_guesses, binder->err, wrong));
        }
    }
    return HR_OK;
}

hr_status hr_partitions_settle(hr_binder *binder) {
    for (uint32_t i = 0; i < binder->scans.count; i++) {
        const hr_node *scan = binder->scans.items[i];
        for (uint32_t term = 0; term < scan->conjuncts.count; term++) {
            bool has_pruned = false;
            HR_TRY(skip_files(binder, scan, scan->conjuncts.items[term].condition, &has_pruned));
        }
    }
    return HR_OK;
}
