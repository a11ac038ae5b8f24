// unnest.c: the calls of one SELECT run side by side in one operator, so their rows are zipped. A
// call over another's result needs a later stage. A call that goes through several levels of lists
// takes an operator for each, and it is its last that is zipped with the others, as in DuckDB.
#include "sql/bind/unnest.h"

#include <string.h>

#include "sql/bind/expr.h"
#include "sql/bind/generator.h"
#include "sql/bind/select.h"
#include "sql/match.h"

/// # rows
/// `unnest(list)`, `unlist(list)`: A row for each item. `unnest` may stand among the items or in
///   `FROM`.
/// `generate_subscripts(list, 1)`: Among the items, a row for each position in the list, from 1.
/// `regexp_split_to_table(s, pattern)`: Among the items, short for `unnest(string_split_regex(s,
///   pattern))`.
bool hr_is_unnest_call(const char *name) {
    return strcmp(name, "unnest") == 0 || strcmp(name, "unlist") == 0 ||
           strcmp(name, "generate_subscripts") == 0 || strcmp(name, "regexp_split_to_table") == 0;
}

typedef struct {
    const hr_logical *logical;
    const hr_unnests *unnests;
    uint32_t stage; // The first at which all that has been read is there.
} stage_search;

static void note_stage(void *context, uint32_t column, int32_t position) {
    (void)position;
    stage_search *search = context;
    for (uint32_t i = 0; i < search->unnests->count; i++) {
        const hr_unnest_layer *layer = &search->unnests->items[i];
        if (search->logical->columns.items[column].source == layer->node) {
            search->stage = HR_MAX(search->stage, layer->stage + 1);
        }
    }
}

// Keeps the layers in the order in which they run.
static hr_node *find_layer(hr_binder *binder, hr_unnests *unnests, hr_unnest_layer wanted,
                           int32_t position) {
    uint32_t at = 0;
    for (; at < unnests->count && unnests->items[at].stage <= wanted.stage; at++) {
        const hr_unnest_layer *layer = &unnests->items[at];
        if (layer->stage == wanted.stage && layer->levels_left == wanted.levels_left) {
            return layer->node;
        }
        if (layer->stage == wanted.stage && layer->levels_left < wanted.levels_left) {
            break;
        }
    }
    wanted.node =
        hr_bind_count_join(binder, position) == HR_OK ? hr_bind_empty_unnest(binder) : NULL;
    if (wanted.node == NULL || HR_APPEND(binder->scratch, unnests, binder->err, wanted) != HR_OK) {
        return NULL;
    }
    memmove(unnests->items + at + 1, unnests->items + at,
            (unnests->count - 1 - at) * sizeof wanted);
    unnests->items[at] = wanted;
    return wanted.node;
}

static uint32_t stage_for(const hr_binder *binder, const hr_unnests *unnests,
                          const hr_expr *value) {
    stage_search search = {&binder->logical, unnests, 0};
    hr_visit_expr_reads((hr_read_visitor){note_stage, &search}, value);
    return search.stage;
}

static const hr_expr *bind_subscripts(const hr_place *place, const hr_ast *node,
                                      hr_unnests *unnests) {
    hr_binder *binder = place->binder;
    const int32_t position = node->position;
    const hr_ast *arguments = node->call->arguments;
    const hr_expr *dimension = NULL;
    if (arguments->count == 2) {
        dimension = hr_expr_cast(binder->builder, hr_bind_expr(place, arguments->children[1]),
                                 hr_type_of(HR_TYPE_INT64), false, position);
        if (dimension == NULL) {
            return NULL;
        }
    }
    if (dimension == NULL || dimension->kind != HR_EXPR_CONSTANT ||
        !hr_vector_is_valid(&dimension->value, 0) || *(const int64_t *)dimension->value.data != 1) {
        return hr_bind_failed(binder, position,
                              "generate_subscripts takes a list and the number 1");
    }
    const hr_expr *list =
        hr_bind_as_list(binder, hr_bind_expr(place, arguments->children[0]), node);
    const hr_expr *length =
        hr_expr_cast(binder->builder, hr_bind_unary(binder, "length", list, position),
                     hr_type_of(HR_TYPE_INT64), false, position);
    const hr_expr *one = length != NULL ? hr_bind_bigint(binder, 1, position) : NULL;
    const hr_unnest_layer layer = {.stage = stage_for(binder, unnests, list)};
    hr_node *unnest = one != NULL ? find_layer(binder, unnests, layer, position) : NULL;
    return unnest != NULL ? hr_bind_generator(binder, unnest, HR_GENERATE_SERIES,
                                              (const hr_expr *[]){one, length, one}, position)
                          : NULL;
}

static hr_status read_option(const hr_place *place, const hr_ast *option, int64_t *out) {
    const hr_expr *value =
        hr_expr_cast(place->binder->builder, hr_bind_expr(place, option->item->value),
                     hr_type_of(HR_TYPE_INT64), false, option->position);
    if (value == NULL) {
        return hr_bind_failure(place->binder);
    }
    if (value->kind != HR_EXPR_CONSTANT || !hr_vector_is_valid(&value->value, 0)) {
        return hr_bind_fail(place->binder, option->position, "%s must be a constant, and not null",
                            option->item->name->text);
    }
    *out = *(const int64_t *)value->value.data;
    return HR_OK;
}

static hr_status read_options(const hr_place *place, const hr_ast *node, hr_spread *out) {
    const hr_ast *arguments = node->call->arguments;
    int64_t max_depth = 0;
    int64_t is_recursive = 0;
    int64_t keeps_names = 0;
    bool is_right = arguments->count > 0;
    for (uint32_t i = 1; is_right && i < arguments->count; i++) {
        const hr_ast *option = arguments->children[i];
        const char *name = option->kind == HR_AST_ITEM ? option->item->name->text : "";
        int64_t *value = hr_names_match(name, "recursive")           ? &is_recursive
                         : hr_names_match(name, "max_depth")         ? &max_depth
                         : hr_names_match(name, "keep_parent_names") ? &keeps_names
                                                                     : NULL;
        HR_TRY(value != NULL ? read_option(place, option, value) : HR_OK);
        is_right = value != NULL && (value != &max_depth || max_depth > 0);
    }
    if (!is_right) {
        return hr_bind_fail(place->binder, node->position,
                            "unnest takes a list or a struct, and then any of recursive := true, "
                            "max_depth := a number from 1, and keep_parent_names := true");
    }
    max_depth = max_depth > 0 ? max_depth : is_recursive ? INT32_MAX : 1;
    *out = (hr_spread){node, (uint32_t)HR_MIN(max_depth, INT32_MAX), keeps_names != 0};
    return HR_OK;
}

static bool is_struct(const hr_expr *value) {
    return hr_type_value(value->type)->kind == HR_TYPE_STRUCT;
}

static const hr_expr *bind_items(const hr_place *place, const hr_ast *node, hr_unnests *unnests) {
    hr_binder *binder = place->binder;
    hr_spread spread = {0};
    const hr_expr *value = read_options(place, node, &spread) == HR_OK
                               ? hr_bind_expr(place, node->call->arguments->children[0])
                               : NULL;
    value = value != NULL && is_struct(value) ? value : hr_bind_as_list(binder, value, node);
    if (value == NULL) {
        return NULL;
    }
    hr_unnest_layer layer = {.stage = stage_for(binder, unnests, value)};
    for (const hr_type *type = hr_type_value(value->type);
         type->kind == HR_TYPE_LIST && spread.depth > 0;
         type = hr_type_value(type->fields[0].type)) {
        layer.levels_left++;
        spread.depth--;
    }
    while (value != NULL && layer.levels_left-- > 0) {
        hr_node *unnest = find_layer(binder, unnests, layer, node->position);
        value = unnest != NULL
                    ? hr_bind_generator(binder, unnest, HR_GENERATE_ITEMS, &value, node->position)
                    : NULL;
    }
    if (value == NULL || spread.depth == 0 || !is_struct(value) || place->is_trial) {
        return value;
    }
    if (strcmp(place->clause, "SELECT") != 0) {
        return hr_bind_failed(binder, node->position, "a struct cannot be unnested in %s",
                              place->clause);
    }
    return HR_APPEND(binder->scratch, &place->needs->spreads, binder->err, spread) == HR_OK ? value
                                                                                            : NULL;
}

static const hr_expr *bind_pieces(const hr_place *place, const hr_ast *node, hr_unnests *unnests) {
    hr_binder *binder = place->binder;
    const hr_expr *list = hr_bind_as_list(
        binder,
        hr_bind_function(place, "string_split_regex", node->call->arguments, node->position), node);
    if (list == NULL) {
        return NULL;
    }
    const hr_unnest_layer layer = {.stage = stage_for(binder, unnests, list)};
    hr_node *unnest = find_layer(binder, unnests, layer, node->position);
    return unnest != NULL
               ? hr_bind_generator(binder, unnest, HR_GENERATE_ITEMS, &list, node->position)
               : NULL;
}

static uint32_t count_generators(const hr_unnests *unnests) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < unnests->count; i++) {
        count += unnests->items[i].node->columns.count;
    }
    return count;
}

static const hr_expr *bind_call(const hr_place *place, const hr_ast *node, hr_unnests *unnests) {
    if (strcmp(node->text, "regexp_split_to_table") == 0) {
        return bind_pieces(place, node, unnests);
    }
    return strcmp(node->text, "generate_subscripts") == 0 ? bind_subscripts(place, node, unnests)
                                                          : bind_items(place, node, unnests);
}

// On trial, it may only repeat a key of GROUP BY. Anything new goes into a copy that is dropped.
static const hr_expr *bind_repeat(const hr_place *place, const hr_ast *node) {
    hr_binder *binder = place->binder;
    const hr_unnests *keys = &place->needs->unnested_keys;
    hr_unnests copy = {0};
    for (uint32_t i = 0; i < keys->count; i++) {
        hr_unnest_layer layer = keys->items[i];
        hr_node *nodes = HR_NEW(binder->scratch, hr_node, 2, binder->err);
        if (nodes == NULL) {
            return NULL;
        }
        nodes[0] = *layer.node;
        nodes[1] = *layer.node->input;
        nodes[0].input = &nodes[1];
        layer.node = nodes;
        if (HR_APPEND(binder->scratch, &copy, binder->err, layer) != HR_OK) {
            return NULL;
        }
    }
    const hr_expr *value = keys->count > 0 ? bind_call(place, node, &copy) : NULL;
    return keys->count == 0 || (value != NULL && count_generators(&copy) > count_generators(keys))
               ? hr_bind_failed(binder, node->position, "this unnest is not a key of GROUP BY")
               : value;
}

const hr_expr *hr_bind_unnest(const hr_place *place, const hr_ast *node) {
    if (place->needs != NULL && place->is_trial) {
        return bind_repeat(place, node);
    }
    if (place->needs != NULL && strcmp(place->clause, "GROUP BY") == 0) {
        return bind_call(place, node, &place->needs->unnested_keys);
    }
    if (place->needs == NULL || !place->allows_windows || strcmp(place->clause, "QUALIFY") == 0) {
        return hr_bind_failed(place->binder, node->position,
                              "%s cannot be used in %s; unnest the list in FROM or in a subquery",
                              node->text, place->clause);
    }
    return bind_call(place, node, &place->needs->unnests);
}

// ---- Structs ----

typedef struct {
    hr_binder *binder;
    hr_node *projection;
    hr_targets targets;
    bool keeps_parent_names;
} spreading;

// `parent` is the name of `value` itself, or NULL at the top.
static hr_status add_fields(spreading *s, const hr_expr *value, const char *parent,
                            uint32_t depth) {
    hr_binder *binder = s->binder;
    const hr_type *type = hr_type_value(value->type);
    HR_TRY(hr_bind_count_columns(binder, type->field_count, value->position));
    for (uint32_t i = 0; i < type->field_count; i++) {
        const char *name = type->fields[i].name;
        const hr_expr *field = hr_expr_field(binder->builder, value, name, value->position);
        if (type->is_tuple) {
            name = hr_arena_printf(binder->builder->arena, binder->err, "element%u", i + 1);
        }
        if (name != NULL && parent != NULL && s->keeps_parent_names) {
            name = hr_arena_printf(binder->builder->arena, binder->err, "%s.%s", parent, name);
        }
        if (field == NULL || name == NULL) {
            return hr_bind_failure(binder);
        }
        if (depth > 1 && is_struct(field)) {
            HR_TRY(add_fields(s, field, name, depth - 1));
            continue;
        }
        hr_target target = {.expanded = field, .name = {name, value->position}, .value = field};
        HR_TRY(hr_bind_output(binder, s->projection, name, field, &target.column));
        HR_TRY(HR_APPEND(binder->scratch, &s->targets, binder->err, target));
    }
    return HR_OK;
}

hr_status hr_spread_structs(hr_binder *binder, const hr_needs *needs, hr_node *projection,
                            hr_targets *targets) {
    spreading s = {.binder = binder, .projection = projection};
    uint32_t done = 0; // They were noted in the order of the targets.
    for (uint32_t i = 0; needs->spreads.count > 0 && i < targets->count; i++) {
        const hr_target *target = &targets->items[i];
        const hr_spread *spread = done < needs->spreads.count ? &needs->spreads.items[done] : NULL;
        if (spread == NULL || target->written == NULL ||
            target->written->item->value != spread->call) {
            HR_TRY(HR_APPEND(binder->scratch, &s.targets, binder->err, *target));
            continue;
        }
        s.keeps_parent_names = spread->keeps_parent_names;
        HR_TRY(add_fields(&s, target->value, NULL, spread->depth));
        done++;
    }
    if (done < needs->spreads.count) {
        return hr_bind_fail(binder, needs->spreads.items[done].call->position,
                            "unnest of a struct gives several columns, so it must be a whole item "
                            "of the SELECT list");
    }
    *targets = done > 0 ? s.targets : *targets;
    return HR_OK;
}

// ---- Stacking ----

void hr_stack_unnests(const hr_unnests *unnests, hr_node **top) {
    for (uint32_t i = 0; i < unnests->count; i++) {
        unnests->items[i].node->input->input = *top;
        *top = unnests->items[i].node;
    }
}

static hr_status check_subqueries(hr_binder *binder, const hr_subqueries *subqueries,
                                  const hr_unnests *unnests) {
    for (uint32_t i = 0; i < subqueries->count; i++) {
        const hr_subquery *subquery = &subqueries->items[i];
        for (uint32_t j = 0; j < subquery->tested_count; j++) {
            if (stage_for(binder, unnests, subquery->tested[j]) > 0) {
                return hr_bind_refuse(binder, subquery->written->position,
                                      "unnest before IN, ANY or ALL with a subquery");
            }
        }
    }
    return HR_OK;
}

hr_status hr_check_unnests(hr_binder *binder, const hr_needs *needs) {
    HR_TRY(check_subqueries(binder, &needs->over_rows, &needs->unnested_keys));
    HR_TRY(check_subqueries(binder, &needs->over_groups, &needs->unnests));
    return check_subqueries(binder, &needs->over_windows, &needs->unnests);
}
