// depth.c: bounds the depth of a statement's tree from its tokens, since libpg_query and
// protobuf-c recurse without a check.
//
// Each bracket or CASE opens a level. A level is a list of items, and lists are flat in the tree,
// so it costs only as much as its worst item: the operators and keywords in that item, plus its
// deepest level. Joins and set operations nest to the left, so each adds to the whole level.
#include "sql/limits.h"
#include "sql/token.h"

#define LEVEL_COST 3
#define LEVELS_MAX (HR_SQL_SYNTAX_DEPTH_MAX / LEVEL_COST + 2)

typedef struct {
    bool is_case;
    bool in_between; // The next AND belongs to a BETWEEN, and does not end the item.
    uint32_t links;
    uint32_t worst_item;
    uint32_t operators;     // In the current item.
    uint32_t deepest_child; // In the current item.
} level;

static uint32_t level_cost(const level *at) {
    return LEVEL_COST + at->links + HR_MAX(at->worst_item, at->operators + at->deepest_child);
}

static void end_item(level *at) {
    at->worst_item = HR_MAX(at->worst_item, at->operators + at->deepest_child);
    at->operators = 0;
    at->deepest_child = 0;
    at->in_between = false;
}

static level *close_level(level *top) {
    level *parent = top - 1;
    parent->deepest_child = HR_MAX(parent->deepest_child, level_cost(top));
    return parent;
}

static void count_token(level *top, int kind) {
    switch (kind) {
    case HR_TOKEN(IDENT):
    case HR_TOKEN(ICONST):
    case HR_TOKEN(FCONST):
    case HR_TOKEN(SCONST):
    case '.':
        break;
    case ',':
    case HR_TOKEN(WHEN):
    case HR_TOKEN(OR):
        end_item(top);
        break;
    case HR_TOKEN(AND):
        if (top->in_between) {
            top->in_between = false;
        } else {
            end_item(top);
        }
        break;
    case HR_TOKEN(UNION):
    case HR_TOKEN(INTERSECT):
    case HR_TOKEN(EXCEPT):
        top->links++;
        end_item(top);
        break;
    case HR_TOKEN(JOIN): // It can also name a function, so it must not end the item.
        top->links++;
        break;
    case HR_TOKEN(BETWEEN):
        top->in_between = true;
        top->operators++;
        break;
    default:
        top->operators++;
    }
}

// Returns the new top.
static level *take_token(const level *bottom, level *top, int kind) {
    if (kind == '(' || kind == '[' || kind == HR_TOKEN(CASE)) {
        top[1] = (level){.is_case = kind == HR_TOKEN(CASE)};
        return top + 1;
    }
    if (kind == HR_TOKEN(END_P) && top->is_case) {
        return close_level(top);
    }
    if (kind == ')' || kind == ']') {
        while (top->is_case) { // The CASE was a column's label.
            top = close_level(top);
        }
        return top > bottom ? close_level(top) : top;
    }
    count_token(top, kind);
    return top;
}

static hr_status fail_too_deep(const hr_token *token, hr_error *err) {
    return hr_fail_at(err, HR_UNSUPPORTED, token->start,
                      "the statement is nested too deeply: the limit is %d, where an operator "
                      "counts 1 and a bracket %d",
                      HR_SQL_SYNTAX_DEPTH_MAX, LEVEL_COST);
}

hr_status hr_tokens_check_depth(hr_arena *arena, const hr_tokens *tokens, hr_error *err) {
    level *bottom = HR_NEW(arena, level, HR_MIN(tokens->count, LEVELS_MAX) + 1, err);
    if (bottom == NULL) {
        return HR_NO_MEMORY;
    }
    level *top = bottom;
    for (uint32_t i = 0; i < tokens->count; i++) {
        top = take_token(bottom, top, tokens->items[i].kind);
        if (level_cost(top) + LEVEL_COST * (size_t)(top - bottom) > HR_SQL_SYNTAX_DEPTH_MAX) {
            return fail_too_deep(&tokens->items[i], err);
        }
    }
    while (top > bottom) {
        top = close_level(top);
    }
    if (level_cost(top) > HR_SQL_SYNTAX_DEPTH_MAX) {
        return fail_too_deep(&tokens->items[tokens->count - 1], err);
    }
    return HR_OK;
}
