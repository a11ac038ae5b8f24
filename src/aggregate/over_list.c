// Each list is a group, and its items are that group's rows.
#include "aggregate/over_list.h"

#include "aggregate/function.h"
#include "expr/functions/item_walk.h"
#include "expr/node.h"
#include "text/parse.h"

#define PREFIX "list_"

static bool takes_name(const char *name) {
    static const char *const NAMES[] = {"list_aggregate", "list_aggr", "array_aggregate",
                                        "array_aggr", "aggregate"};
    for (size_t i = 0; i < HR_COUNT_OF(NAMES); i++) {
        if (strcmp(NAMES[i], name) == 0) {
            return true;
        }
    }
    return false;
}

bool hr_list_aggregate_exists(const char *name) {
    return takes_name(name) || (strncmp(name, PREFIX, strlen(PREFIX)) == 0 &&
                                hr_aggregate_exists(name + strlen(PREFIX)));
}

// The items of the batch in which no required argument is null, by list.
static hr_status find_rows(const hr_call *call, hr_item_walk *walk, const hr_vector *arguments,
                           char *const *groups, hr_grouped_rows *out) {
    const hr_aggregate *aggregate = call->state;
    uint32_t *index = hr_arena_alloc(&walk->scratch, walk->count * sizeof *index, call->err);
    hr_segment *segments =
        hr_arena_alloc(&walk->scratch, walk->count * sizeof *segments, call->err);
    if (index == NULL || segments == NULL) {
        return HR_NO_MEMORY;
    }
    hr_rows rows = hr_rows_all(walk->count);
    for (uint32_t i = 0; i < aggregate->required_count; i++) {
        rows = hr_vector_valid_rows(&arguments[i], rows, index);
    }
    uint32_t count = 0;
    for (uint32_t position = 0; position < rows.count; position++) {
        char *group = groups[walk->owners[hr_rows_at(rows, position)]];
        if (count == 0 || segments[count - 1].group != group) {
            segments[count++] = (hr_segment){group, position, position};
        }
        segments[count - 1].end++;
    }
    *out = (hr_grouped_rows){.index = rows.index, .segments = segments, .count = count};
    return HR_OK;
}

static hr_status add_batch(const hr_call *call, hr_item_walk *walk, const hr_vector *items,
                           const hr_states *states, char *const *groups) {
    const hr_aggregate *aggregate = states->aggregate;
    hr_vector *arguments = HR_NEW(&walk->scratch, hr_vector, aggregate->argument_count, call->err);
    if (arguments == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_chunk chunk = {items, 1, walk->count, hr_rows_all(walk->count)};
    for (uint32_t i = 0; i < aggregate->argument_count; i++) {
        hr_vector *value = &arguments[i];
        HR_TRY(hr_evaluate(walk->evaluator, aggregate->arguments[i], &chunk, value, call->err));
        HR_TRY(hr_vector_flatten(value, chunk.rows, &walk->scratch, value, call->err));
    }
    hr_grouped_rows rows;
    HR_TRY(find_rows(call, walk, arguments, groups, &rows));
    return rows.count > 0 ? aggregate->function->update(states, arguments, &rows, call->err)
                          : HR_OK;
}

static hr_status aggregate_items(hr_call *call, hr_item_walk *walk, hr_vector *out) {
    hr_states states = {.aggregate = call->state, .heap = call->arena};
    const size_t state_bytes =
        hr_align_up(states.aggregate->function->state_bytes, sizeof(uint64_t));
    char *state = hr_arena_array(call->arena, call->count, state_bytes, call->err);
    char **groups = HR_NEW(call->arena, char *, call->count, call->err);
    if (state == NULL || groups == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        groups[row] = state + row * state_bytes;
    }
    for (;; states.first_position += walk->count) {
        hr_vector items;
        HR_TRY(hr_item_walk_next(call, walk, &items));
        if (walk->count == 0) {
            break;
        }
        HR_TRY(add_batch(call, walk, &items, &states, groups));
    }
    HR_TRY(hr_aggregate_finish(&states, groups, call->count, call->arena, out, call->err));
    return hr_list_add_nulls(call, call->arguments[0].validity, out);
}

static hr_status aggregate_lists(hr_call *call, hr_vector *out) {
    return hr_item_walk_run(call, aggregate_items, out);
}

// The name in the second argument, in lower case.
static const char *find_aggregate(hr_site *site) {
    hr_bytes text;
    if (!hr_site_constant_text(site, 1, "aggregate", &text)) {
        return NULL;
    }
    char *name = hr_arena_copy_text(site->builder->arena, text.data, text.size, site->builder->err);
    if (name == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < text.size; i++) {
        name[i] = hr_ascii_lower(name[i]);
    }
    return hr_aggregate_exists(name)
               ? name
               : hr_site_fail(site, HR_INVALID_SQL, "unknown aggregate \"%.100s\"", name);
}

// The site's arguments are the list, the name of the aggregate, and its further arguments.
static const hr_expr *bind_aggregate(hr_site *site) {
    hr_expr_builder *builder = site->builder;
    const char *name = hr_site_accept_list(site, 0) ? find_aggregate(site) : NULL;
    const hr_expr **arguments =
        name != NULL ? hr_node_arguments(builder, site->arguments + 1, site->count - 1) : NULL;
    if (arguments == NULL) {
        return NULL;
    }
    for (uint32_t i = 2; i < site->count; i++) {
        if (site->arguments[i]->kind != HR_EXPR_CONSTANT) {
            return hr_site_fail(site, HR_INVALID_SQL,
                                "over a list, the further arguments of %s must be constants", name);
        }
    }
    arguments[0] = hr_expr_column(builder, 0, "item", hr_site_item_type(site, 0), site->position);
    hr_aggregate aggregate = {.name = name,
                              .arguments = arguments,
                              .argument_count = site->count - 1,
                              .position = site->position};
    if (arguments[0] == NULL || hr_aggregate_bind(builder, &aggregate) != HR_OK) {
        return NULL;
    }
    return hr_site_finish_with(site, aggregate.type,
                               (hr_routine){.vector = aggregate_lists, .operand_count = 1},
                               &aggregate, sizeof aggregate);
}

const hr_expr *hr_list_aggregate_call(hr_expr_builder *builder, const char *name,
                                      const hr_expr *const *arguments, uint32_t argument_count,
                                      int32_t position) {
    static const hr_function FUNCTION = {.name = "list_aggregate", .signature = ".s?.*"};
    const uint32_t added = takes_name(name) || argument_count == 0 ? 0 : 1;
    hr_site site = {builder, &FUNCTION,
                    HR_NEW(builder->arena, const hr_expr *, argument_count + added, builder->err),
                    argument_count + added, position};
    for (uint32_t i = 0; i < argument_count; i++) {
        if (site.arguments == NULL || arguments[i] == NULL) {
            return NULL;
        }
        site.arguments[i > 0 ? i + added : 0] = arguments[i];
    }
    if (site.count < 2) {
        return hr_site_mismatch(&site);
    }
    if (added > 0) {
        name += strlen(PREFIX);
        site.arguments[1] = hr_expr_string(builder, hr_bytes_of(name), position);
    }
    return site.arguments[1] != NULL ? bind_aggregate(&site) : NULL;
}
