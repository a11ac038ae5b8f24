#include "sql/bind/define.h"

#include <string.h>

#include "expr/gap.h"

typedef enum { OWN_ROW, NEARBY_ROWS, MATCH_SO_FAR, REACH_COUNT } reach;

typedef struct {
    hr_match_scope *scope;
    hr_binder *binder;
    const hr_window *over;
    hr_match_inputs *inputs;
    HR_ARRAY(hr_deadline) deadlines;
    HR_ARRAY(hr_match_term) terms; // Those that the matcher must compute,
    HR_ARRAY(uint32_t) columns;    // and the column that stood for each.
    reach reach;                   // Of the part at hand.
} binding;

static bool is_at_fixed_distance(const hr_match_term *term) {
    return term->kind == HR_TERM_VALUE && term->variables == HR_ALL_VARIABLES &&
           !term->from_first && term->offset == 0;
}

static void note_reach(void *context, uint32_t column, int32_t position) {
    (void)position;
    binding *b = context;
    const hr_bound_term *bound = hr_match_scope_find(b->scope, column);
    if (bound == NULL) { // That of an outer query, which each row has.
        return;
    }
    const hr_match_term *term = &bound->term;
    const bool is_fixed = is_at_fixed_distance(term);
    const reach own = !is_fixed ? MATCH_SO_FAR : term->shift != 0 ? NEARBY_ROWS : OWN_ROW;
    b->reach = HR_MAX(b->reach, own);
}

static hr_status to_input(void *context, const hr_expr *expr, const hr_expr **out) {
    const binding *b = context;
    const hr_bound_term *bound =
        expr->kind == HR_EXPR_COLUMN ? hr_match_scope_find(b->scope, expr->column) : NULL;
    *out = bound != NULL ? bound->inputs.items[0] : NULL;
    return HR_OK;
}

static hr_status keep_term(binding *b, const hr_bound_term *bound) {
    hr_binder *binder = b->binder;
    hr_match_term term = bound->term;
    term.first_input = b->inputs->count;
    for (uint32_t i = 0; i < term.input_count; i++) {
        HR_TRY(HR_APPEND(binder->builder->arena, b->inputs, binder->err, bound->inputs.items[i]));
    }
    HR_TRY(HR_APPEND(binder->builder->arena, &b->terms, binder->err, term));
    return HR_APPEND(binder->scratch, &b->columns, binder->err, bound->column);
}

static hr_status to_term_index(void *context, const hr_expr *expr, const hr_expr **out) {
    binding *b = context;
    if (expr->kind != HR_EXPR_COLUMN) {
        return HR_OK;
    }
    if (hr_match_scope_find(b->scope, expr->column) == NULL) {
        expr = hr_match_scope_add(b->scope, (hr_match_term){.variables = HR_ALL_VARIABLES}, expr);
        if (expr == NULL) {
            return hr_bind_failure(b->binder);
        }
    }
    uint32_t index = 0;
    while (index < b->columns.count && b->columns.items[index] != expr->column) {
        index++;
    }
    if (index == b->columns.count) {
        HR_TRY(keep_term(b, hr_match_scope_find(b->scope, expr->column)));
    }
    hr_match_term *term = &b->terms.items[index];
    *(b->reach == NEARBY_ROWS ? &term->nearby_readers : &term->dependent_readers) |=
        b->scope->defined;
    *out = hr_expr_column(b->binder->builder, index, term->name, term->type, expr->position);
    return *out != NULL ? HR_OK : hr_bind_failure(b->binder);
}

// Sets *out to the AND of the parts, over the columns that their reach calls for; or to NULL.
static hr_status join_parts(binding *b, const hr_match_inputs parts[REACH_COUNT], reach kind,
                            const hr_expr **out) {
    hr_expr_builder *builder = b->binder->builder;
    const hr_match_inputs *own = &parts[kind];
    *out = NULL;
    if (own->count == 0) {
        return HR_OK;
    }
    const hr_expr *all =
        own->count == 1 ? own->items[0] : hr_expr_call(builder, "and", own->items, own->count, -1);
    b->reach = kind;
    *out = all != NULL
               ? hr_expr_rewrite(builder, all, kind == OWN_ROW ? to_input : to_term_index, b)
               : NULL;
    return *out != NULL ? HR_OK : hr_bind_failure(b->binder);
}

// The term that `column` stands for, if that is the value by which the rows ascend, at some row of
// the match; or NULL.
static const hr_match_term *find_order_term(const binding *b, const hr_expr *column) {
    const hr_bound_term *bound = hr_match_scope_find(b->scope, column->column);
    const bool is_key = bound != NULL && bound->term.kind == HR_TERM_VALUE &&
                        bound->term.shift == 0 && b->over->order_count > 0 &&
                        !b->over->order->descending &&
                        hr_expr_equal(bound->inputs.items[0], b->over->order->value);
    return is_key ? &bound->term : NULL;
}

static bool is_deadline(const binding *b, const hr_expr *part, hr_gap *gap) {
    if (!hr_expr_gap(b->binder->builder, part, gap)) {
        return false;
    }
    const hr_match_term *later = find_order_term(b, gap->later);
    return later != NULL && is_at_fixed_distance(later) && find_order_term(b, gap->earlier) != NULL;
}

// The steps of a funnel mostly share one.
static hr_status add_deadline(binding *b, const hr_gap *gap) {
    const hr_expr *earlier = gap->earlier;
    HR_TRY(to_term_index(b, gap->earlier, &earlier));
    for (uint32_t i = 0; i < b->deadlines.count; i++) {
        hr_deadline *other = &b->deadlines.items[i];
        if (other->term == earlier->column && other->steps == gap->steps) {
            other->variables |= b->scope->defined;
            return HR_OK;
        }
    }
    const hr_deadline deadline = {b->scope->defined, earlier->column, gap->steps};
    return HR_APPEND(b->binder->builder->arena, &b->deadlines, b->binder->err, deadline);
}

static hr_status bind_condition(binding *b, const hr_ast *written, hr_pattern_variable *out) {
    hr_binder *binder = b->binder;
    const hr_expr *condition =
        hr_expr_condition(binder->builder, hr_bind_over_match(b->scope, written), "DEFINE");
    if (condition == NULL) {
        return hr_bind_failure(binder);
    }
    hr_conjuncts conjuncts = {0};
    HR_TRY(hr_conjuncts_add(&binder->logical, &conjuncts, (hr_conjunct){.condition = condition}));
    hr_match_inputs parts[REACH_COUNT] = {0};
    for (uint32_t i = 0; i < conjuncts.count; i++) {
        const hr_expr *part = conjuncts.items[i].condition;
        b->reach = OWN_ROW;
        hr_visit_expr_reads((hr_read_visitor){note_reach, b}, part);
        hr_gap gap;
        if (b->reach == MATCH_SO_FAR && is_deadline(b, part, &gap)) {
            HR_TRY(add_deadline(b, &gap));
            continue;
        }
        // The matcher may compute a nearby condition twice, and relies on getting one answer.
        const reach kind = part->is_volatile && b->reach == NEARBY_ROWS ? MATCH_SO_FAR : b->reach;
        HR_TRY(HR_APPEND(binder->builder->arena, &parts[kind], binder->err, part));
    }
    const hr_expr *own = NULL;
    HR_TRY(join_parts(b, parts, OWN_ROW, &own));
    HR_TRY(own != NULL ? hr_match_inputs_add(binder, b->inputs, own, &out->own_input) : HR_OK);
    HR_TRY(join_parts(b, parts, NEARBY_ROWS, &out->nearby));
    return join_parts(b, parts, MATCH_SO_FAR, &out->dependent);
}

hr_status hr_bind_definitions(hr_match_scope *scope, const hr_window *over,
                              const hr_ast *definitions, hr_recognition *out,
                              hr_match_inputs *inputs) {
    hr_binder *binder = scope->binder;
    const hr_pattern_names *names = scope->names;
    hr_pattern_variable *variables =
        HR_NEW(binder->builder->arena, hr_pattern_variable, names->variable_count, binder->err);
    if (variables == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < names->variable_count; i++) {
        const char *name = names->sets.items[i].name;
        variables[i] =
            (hr_pattern_variable){.name = {name, strlen(name)}, .own_input = HR_NO_COLUMN};
    }
    binding b = {.scope = scope, .binder = binder, .over = over, .inputs = inputs};
    uint64_t defined = 0;
    for (uint32_t i = 0; i < hr_ast_count(definitions); i++) {
        const hr_ast_item *item = definitions->children[i]->item;
        uint32_t index = 0;
        HR_TRY(hr_bind_variable(binder, names, item->name, false, &index));
        scope->defined = names->sets.items[index].variables;
        if (defined & scope->defined) {
            return hr_bind_fail(binder, item->name->position, "DEFINE defines \"%s\" twice",
                                item->name->text);
        }
        defined |= scope->defined;
        HR_TRY(bind_condition(&b, item->value, &variables[index]));
    }
    out->variables = variables;
    out->variable_count = names->variable_count;
    out->terms = b.terms.items;
    out->term_count = b.terms.count;
    out->deadlines = b.deadlines.items;
    out->deadline_count = b.deadlines.count;
    scope->defined = 0;
    scope->terms.count = 0;
    return HR_OK;
}
