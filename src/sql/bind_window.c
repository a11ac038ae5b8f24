// bind_window.c: OVER, and the WINDOW clause.
#include "sql/binder.h"
#include "sql/limits.h"
#include "sql/match.h"

// The bits of a window's `frame_options`, for which libpg_query has no header. Those for the end
// of a frame are one place to the left of those for its start.
enum {
    FRAME_IS_WRITTEN = 0x1,
    FRAME_ROWS = 0x4,
    FRAME_GROUPS = 0x8,
    FRAME_UNBOUNDED_PRECEDING = 0x20,
    FRAME_UNBOUNDED_FOLLOWING = 0x80,
    FRAME_PRECEDING = 0x800,
    FRAME_FOLLOWING = 0x2000,
    FRAME_EXCLUDE = 0x38000,
};

// The definitions from which a window takes each of its parts; NULL where it has none.
typedef struct {
    const PgQuery__WindowDef *partition;
    const PgQuery__WindowDef *order;
    const PgQuery__WindowDef *frame;
} parts;

static const PgQuery__WindowDef *definition_at(const PgQuery__SelectStmt *select, size_t index) {
    return select->window_clause[index]->window_def;
}

// The index of the window with this name among the first `count`, or else `count`.
static size_t find_named(const hr_binder *binder, const PgQuery__SelectStmt *select, size_t count,
                         const char *parsed) {
    const char *name = hr_syntax_word(binder->syntax, parsed);
    size_t index = 0;
    while (
        index < count &&
        !hr_names_match(hr_syntax_word(binder->syntax, definition_at(select, index)->name), name)) {
        index++;
    }
    return index;
}

static hr_status take_parts(hr_binder *binder, const PgQuery__WindowDef *from, int32_t position,
                            parts *out) {
    const bool has_partition = from->n_partition_clause > 0;
    const bool has_order = from->n_order_clause > 0;
    const bool has_frame = (from->frame_options & FRAME_IS_WRITTEN) != 0;
    if ((has_partition && out->partition != NULL) || (has_order && out->order != NULL) ||
        (has_frame && out->frame != NULL)) {
        return hr_bind_fail(binder, position,
                            "a window may add a clause to the one that it names, but not replace "
                            "one");
    }
    out->partition = has_partition ? from : out->partition;
    out->order = has_order ? from : out->order;
    out->frame = has_frame ? from : out->frame;
    return HR_OK;
}

// Follows `base`, and the names that it leads to, among the first `count` named windows.
static hr_status gather_parts(hr_binder *binder, const PgQuery__SelectStmt *select, size_t count,
                              const PgQuery__WindowDef *window, const char *base, parts *out) {
    const int32_t position = hr_bind_position(binder, window->location);
    *out = (parts){0};
    HR_TRY(take_parts(binder, window, position, out));
    while (base[0] != '\0') {
        const size_t index = find_named(binder, select, count, base);
        if (index == count) {
            return hr_bind_fail(binder, position,
                                "unknown window \"%s\"; define it in a WINDOW clause",
                                hr_syntax_word(binder->syntax, base));
        }
        HR_TRY(hr_bind_count_term(binder, position));
        HR_TRY(take_parts(binder, definition_at(select, index), position, out));
        base = definition_at(select, index)->refname;
        count = index;
    }
    return HR_OK;
}

hr_status hr_bind_check_windows(hr_binder *binder, const PgQuery__SelectStmt *select) {
    for (size_t i = 0; i < select->n_window_clause; i++) {
        const PgQuery__WindowDef *window = definition_at(select, i);
        const int32_t position = hr_bind_position(binder, window->location);
        if (i == HR_SQL_JOINS_MAX) {
            return hr_fail_at(binder->err, HR_UNSUPPORTED, position,
                              "WINDOW has too many windows: the limit is %d", HR_SQL_JOINS_MAX);
        }
        if (find_named(binder, select, i, window->name) < i) {
            return hr_bind_fail(binder, position, "WINDOW defines \"%s\" twice",
                                hr_syntax_word(binder->syntax, window->name));
        }
        parts unused;
        HR_TRY(gather_parts(binder, select, i, window, window->refname, &unused));
    }
    return HR_OK;
}

static hr_status bind_over(const hr_place *inside, const parts *from, hr_window *out) {
    hr_binder *binder = inside->binder;
    *out = (hr_window){0};
    if (from->partition != NULL) {
        out->partition_count = (uint32_t)from->partition->n_partition_clause;
        out->partition =
            hr_bind_list(inside, from->partition->partition_clause, out->partition_count, 0);
        if (out->partition == NULL) {
            return hr_bind_failure(binder);
        }
    }
    out->order_count = from->order != NULL ? (uint32_t)from->order->n_order_clause : 0;
    hr_window_key *order = HR_NEW(binder->scratch, hr_window_key, out->order_count, binder->err);
    if (order == NULL) {
        return HR_NO_MEMORY;
    }
    out->order = order;
    for (uint32_t i = 0; i < out->order_count; i++) {
        const PgQuery__SortBy *item = from->order->order_clause[i]->sort_by;
        if (item->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_USING) {
            return hr_bind_refuse(binder, hr_syntax_locate(binder->syntax, item->node),
                                  "ORDER BY with USING");
        }
        order[i] = (hr_window_key){
            .value = hr_bind_expr(inside, item->node),
            .descending = item->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_DESC,
            .nulls_first = item->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_FIRST};
        if (order[i].value == NULL) {
            return hr_bind_failure(binder);
        }
    }
    return HR_OK;
}

static hr_status bind_bound(const hr_place *inside, int32_t options, const hr_ast *offset,
                            hr_frame_bound *out) {
    if (options & (FRAME_PRECEDING | FRAME_FOLLOWING)) {
        out->kind = options & FRAME_PRECEDING ? HR_BOUND_PRECEDING : HR_BOUND_FOLLOWING;
        out->offset = hr_bind_expr(inside, offset);
        return out->offset != NULL ? HR_OK : hr_bind_failure(inside->binder);
    }
    if (options & FRAME_UNBOUNDED_PRECEDING) {
        out->kind = HR_BOUND_UNBOUNDED_PRECEDING;
    } else {
        out->kind = options & FRAME_UNBOUNDED_FOLLOWING ? HR_BOUND_UNBOUNDED_FOLLOWING
                                                        : HR_BOUND_CURRENT_ROW;
    }
    return HR_OK;
}

static const hr_frame default_frame = {.start.kind = HR_BOUND_UNBOUNDED_PRECEDING,
                                       .end.kind = HR_BOUND_CURRENT_ROW};

// Accepts a NULL `window`.
static hr_status bind_frame(const hr_place *inside, const PgQuery__WindowDef *window,
                            hr_frame *out) {
    hr_binder *binder = inside->binder;
    *out = default_frame;
    if (window == NULL) {
        return HR_OK;
    }
    const int32_t options = window->frame_options;
    if (options & (FRAME_GROUPS | FRAME_EXCLUDE)) {
        const bool has_groups = (options & FRAME_GROUPS) != 0;
        const int32_t position =
            hr_syntax_find(binder->syntax, has_groups ? HR_TOKEN(GROUPS) : HR_TOKEN(EXCLUDE),
                           hr_bind_position(binder, window->location));
        return hr_bind_refuse(binder, position,
                              has_groups ? "a frame of GROUPS" : "a frame with EXCLUDE");
    }
    out->counts_rows = (options & FRAME_ROWS) != 0;
    HR_TRY(bind_bound(inside, options, window->start_offset, &out->start));
    return bind_bound(inside, options >> 1, window->end_offset, &out->end);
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

static hr_node *make_window(hr_binder *binder, hr_window over, hr_node *input, int32_t position) {
    hr_node *node = hr_bind_count_join(binder, position) == HR_OK
                        ? hr_logical_node(&binder->logical, HR_PLAN_WINDOW, input)
                        : NULL;
    if (node != NULL) {
        node->window.over = over;
    }
    return node;
}

hr_node *hr_bind_row_numbers(hr_binder *binder, hr_window over, hr_node *input, int32_t position) {
    hr_node *node = make_window(binder, over, input, position);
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
    hr_node *node = make_window(binder, over, NULL, position);
    return node != NULL &&
                   HR_APPEND(binder->scratch, &place->needs->windows, binder->err, node) == HR_OK
               ? node
               : NULL;
}

static hr_status bind_call(const hr_place *place, const PgQuery__FuncCall *call, const char *name,
                           uint32_t *column) {
    hr_binder *binder = place->binder;
    const PgQuery__SelectStmt *select = place->needs->select;
    hr_place inside = *place;
    inside.allows_windows = false;
    inside.clause = "another window function";
    const char *base = call->over->name[0] != '\0' ? call->over->name : call->over->refname;
    parts from;
    hr_window over;
    hr_window_call bound = {0};
    HR_TRY(gather_parts(binder, select, select->n_window_clause, call->over, base, &from));
    HR_TRY(hr_bind_call_parts(&inside, call, name, &bound.call));
    HR_TRY(bind_over(&inside, &from, &over));
    HR_TRY(bind_frame(&inside, from.frame, &bound.frame));
    hr_node *node = find_window(place, over, bound.call.position);
    return node != NULL ? add_call(binder, node, &bound, column) : hr_bind_failure(binder);
}

const hr_expr *hr_bind_window_call(const hr_place *place, const PgQuery__FuncCall *call,
                                   const char *name) {
    hr_binder *binder = place->binder;
    const int32_t position = hr_bind_position(binder, call->location);
    if (!place->allows_windows) {
        binder->met_aggregate = true;
        return hr_bind_failed(binder, position,
                              "the window function %s cannot be used in %s; compute it in a "
                              "subquery or CTE",
                              name, place->clause);
    }
    uint32_t column = 0;
    return bind_call(place, call, name, &column) == HR_OK
               ? hr_logical_read(&binder->logical, column, position)
               : NULL;
}
