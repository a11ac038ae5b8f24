// window.c: OVER, and the WINDOW clause.
#include "sql/bind/window.h"

#include "sql/bind/call.h"
#include "sql/bind/collation.h"
#include "sql/bind/expr.h"
#include "sql/limits.h"
#include "sql/match.h"

// A macro's body must not find a window of the statement that uses it, or the window's expressions
// would be bound with the macro's rights.
static bool is_same_name(const hr_ast *a, const hr_ast *b) {
    return a->first->origin == b->first->origin && hr_names_match(a->text, b->text);
}

// The index of the window with this name among the first `count`, or else `count`.
static uint32_t find_named(const hr_ast *windows, uint32_t count, const hr_ast *name) {
    uint32_t index = 0;
    while (index < count && !is_same_name(windows->children[index]->window->name, name)) {
        index++;
    }
    return index;
}

static hr_status take_parts(hr_binder *binder, const hr_ast_window *from, int32_t position,
                            hr_ast_window *out) {
    if ((from->partition != NULL && out->partition != NULL) ||
        (from->order != NULL && out->order != NULL) ||
        (from->frame != NULL && out->frame != NULL)) {
        return hr_bind_fail(binder, position,
                            "a window may add a clause to the one that it names, but not replace "
                            "one");
    }
    out->base = from->base;
    out->partition = from->partition != NULL ? from->partition : out->partition;
    out->order = from->order != NULL ? from->order : out->order;
    out->frame = from->frame != NULL ? from->frame : out->frame;
    return HR_OK;
}

// Sets *out to the clauses of `window`, and of those that it leads to among the first `count`
// named windows.
static hr_status gather_parts(hr_binder *binder, const hr_ast *windows, uint32_t count,
                              const hr_ast *window, hr_ast_window *out) {
    *out = *window->window;
    while (out->base != NULL) {
        const uint32_t index = find_named(windows, count, out->base);
        if (index == count) {
            return hr_bind_fail(binder, window->position,
                                "unknown window \"%s\"; define it in a WINDOW clause",
                                out->base->text);
        }
        HR_TRY(hr_bind_count_term(binder, window->position));
        HR_TRY(take_parts(binder, windows->children[index]->window, window->position, out));
        count = index;
    }
    return HR_OK;
}

hr_status hr_bind_check_windows(hr_binder *binder, const hr_ast *windows) {
    for (uint32_t i = 0; i < hr_ast_count(windows); i++) {
        const hr_ast *node = windows->children[i];
        if (i == HR_SQL_JOINS_MAX) {
            return hr_fail_at(binder->err, HR_UNSUPPORTED, node->position,
                              "WINDOW has too many windows: the limit is %d", HR_SQL_JOINS_MAX);
        }
        if (find_named(windows, i, node->window->name) < i) {
            return hr_bind_fail(binder, node->position, "WINDOW defines \"%s\" twice",
                                node->window->name->text);
        }
        hr_ast_window unused;
        HR_TRY(gather_parts(binder, windows, i, node, &unused));
    }
    return HR_OK;
}

hr_status hr_bind_over(const hr_place *inside, const hr_ast_window *from, hr_window *out) {
    hr_binder *binder = inside->binder;
    *out = (hr_window){0};
    if (from->partition != NULL) {
        out->partition_count = from->partition->count;
        out->partition = hr_bind_list(inside, from->partition->children, out->partition_count, 0);
        if (out->partition == NULL) {
            return hr_bind_failure(binder);
        }
    }
    out->order_count = hr_ast_count(from->order);
    hr_window_key *order = HR_NEW(binder->scratch, hr_window_key, out->order_count, binder->err);
    if (order == NULL) {
        return HR_NO_MEMORY;
    }
    out->order = order;
    for (uint32_t i = 0; i < out->order_count; i++) {
        const hr_ast *key = from->order->children[i];
        const hr_expr *value = hr_bind_expr(inside, hr_without_collation(hr_ast_operand(key)));
        order[i] = (hr_window_key){.value = hr_collate(binder, hr_ast_operand(key), value),
                                   .descending = key->flags & HR_WITH_DESC,
                                   .nulls_first = key->flags & HR_WITH_NULLS_FIRST};
        if (order[i].value == NULL) {
            return hr_bind_failure(binder);
        }
    }
    return HR_OK;
}

static hr_status bind_bound(const hr_place *inside, const hr_ast *bound, hr_frame_bound *out) {
    static const hr_frame_bound bounds[] = {
        [HR_AT_UNBOUNDED_PRECEDING].kind = HR_BOUND_UNBOUNDED_PRECEDING,
        [HR_AT_PRECEDING].kind = HR_BOUND_PRECEDING,
        [HR_AT_CURRENT_ROW].kind = HR_BOUND_CURRENT_ROW,
        [HR_AT_FOLLOWING].kind = HR_BOUND_FOLLOWING,
        [HR_AT_UNBOUNDED_FOLLOWING].kind = HR_BOUND_UNBOUNDED_FOLLOWING,
    };
    *out = bounds[bound->variant];
    if (hr_ast_operand(bound) == NULL) {
        return HR_OK;
    }
    out->offset = hr_bind_expr(inside, hr_ast_operand(bound));
    return out->offset != NULL ? HR_OK : hr_bind_failure(inside->binder);
}

static const hr_window_frame default_frame = {.start.kind = HR_BOUND_UNBOUNDED_PRECEDING,
                                              .end.kind = HR_BOUND_CURRENT_ROW};

// Accepts a NULL `node`.
static hr_status bind_frame(const hr_place *inside, const hr_ast *node, hr_window_frame *out) {
    *out = default_frame;
    if (node == NULL) {
        return HR_OK;
    }
    static const hr_frame_unit units[] = {[HR_FRAME_OF_ROWS] = HR_FRAME_ROWS,
                                          [HR_FRAME_OF_RANGE] = HR_FRAME_RANGE,
                                          [HR_FRAME_OF_GROUPS] = HR_FRAME_GROUPS};
    static const hr_frame_exclusion exclusions[] = {[HR_EXCLUDES_CURRENT_ROW] =
                                                        HR_EXCLUDE_CURRENT_ROW,
                                                    [HR_EXCLUDES_GROUP] = HR_EXCLUDE_GROUP,
                                                    [HR_EXCLUDES_TIES] = HR_EXCLUDE_TIES};
    out->unit = units[node->variant];
    if (node->frame->exclusion != NULL) {
        out->exclusion = exclusions[node->frame->exclusion->variant];
    }
    HR_TRY(bind_bound(inside, node->frame->start, &out->start));
    return bind_bound(inside, node->frame->end, &out->end);
}

static hr_status add_call(hr_binder *binder, hr_node *node, hr_window_call *call,
                          uint32_t *column) {
    HR_TRY(hr_window_bind(binder->builder, &node->window.over, call));
    for (uint32_t i = 0; i < node->window.calls.count; i++) {
        if (hr_window_call_equal(&node->window.calls.items[i], call)) {
            *column = node->columns.items[i];
            return HR_OK;
        }
    }
    HR_TRY(HR_APPEND(binder->scratch, &node->window.calls, binder->err, *call));
    return hr_logical_define(&binder->logical, node, call->call.name, call->call.type, NULL,
                             column);
}

hr_node *hr_bind_window_node(hr_binder *binder, hr_window over, hr_node *input, int32_t position) {
    hr_node *node = hr_bind_count_join(binder, position) == HR_OK
                        ? hr_logical_node(&binder->logical, HR_PLAN_WINDOW, input)
                        : NULL;
    if (node != NULL) {
        node->window.over = over;
    }
    return node;
}

hr_node *hr_bind_row_numbers(hr_binder *binder, hr_window over, hr_node *input, int32_t position) {
    hr_node *node = hr_bind_window_node(binder, over, input, position);
    hr_window_call call = {.call = {.name = "row_number", .position = position},
                           .frame = default_frame};
    uint32_t column;
    return node != NULL && add_call(binder, node, &call, &column) == HR_OK ? node : NULL;
}

// The operator for `over`, which all the calls of a SELECT that agree on it share.
static hr_node *find_window(const hr_place *place, hr_window over, int32_t position) {
    hr_binder *binder = place->binder;
    for (uint32_t i = 0; i < place->needs->windows.count; i++) {
        if (hr_window_equal(&place->needs->windows.items[i]->window.over, &over)) {
            return place->needs->windows.items[i];
        }
    }
    hr_node *node = hr_bind_window_node(binder, over, NULL, position);
    return node != NULL &&
                   HR_APPEND(binder->scratch, &place->needs->windows, binder->err, node) == HR_OK
               ? node
               : NULL;
}

static hr_status bind_call(const hr_place *place, const hr_ast *call, uint32_t *column) {
    hr_binder *binder = place->binder;
    const hr_ast *windows = place->needs->named_windows;
    hr_place inside = *place;
    inside.allows_windows = false;
    inside.clause = "another window function";
    hr_ast_window from;
    hr_window over;
    hr_window_call bound = {.ignores_nulls = call->flags & HR_WITH_IGNORE_NULLS};
    HR_TRY(gather_parts(binder, windows, hr_ast_count(windows), call->call->window, &from));
    HR_TRY(hr_bind_call_parts(&inside, call, &bound.call));
    HR_TRY(hr_bind_over(&inside, &from, &over));
    HR_TRY(bind_frame(&inside, from.frame, &bound.frame));
    hr_node *node = find_window(place, over, bound.call.position);
    return node != NULL ? add_call(binder, node, &bound, column) : hr_bind_failure(binder);
}

const hr_expr *hr_bind_window_call(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const int32_t position = node->position;
    if (!place->allows_windows) {
        binder->met_aggregate = true;
        return hr_bind_failed(binder, position,
                              "the window function %s cannot be used in %s; compute it in a "
                              "subquery or CTE",
                              node->text, place->clause);
    }
    uint32_t column = 0;
    return bind_call(place, node, &column) == HR_OK
               ? hr_logical_read(&binder->logical, column, position)
               : NULL;
}
