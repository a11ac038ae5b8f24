#include "exec/join/layout.h"

// With less, even a table of a few rows would be sent to disk.
#define LIMIT_BYTES_MIN (256 * HR_KIB)

static hr_status init_side(hr_join_layout *layout, hr_join_side_id id, const hr_schema *schema,
                           hr_arena *arena, hr_error *err) {
    const hr_join_plan *plan = layout->plan;
    hr_join_side *side = &layout->sides[id];
    side->types =
        HR_NEW(arena, const hr_type *, (size_t)schema->field_count + plan->key_count, err);
    side->keys = HR_NEW(arena, const hr_expr *, plan->key_count, err);
    side->key_columns = HR_NEW(arena, uint32_t, plan->key_count, err);
    if (side->types == NULL || side->keys == NULL || side->key_columns == NULL) {
        return HR_NO_MEMORY;
    }
    side->input_count = side->column_count = schema->field_count;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        side->types[i] = schema->fields[i].type;
    }
    for (uint32_t i = 0; i < plan->key_count; i++) {
        const hr_expr *key = id == HR_SIDE_PROBE ? plan->keys[i].probe : plan->keys[i].build;
        side->keys[i] = key;
        if (key->kind == HR_EXPR_COLUMN) {
            side->key_columns[i] = key->column;
        } else {
            side->key_columns[i] = side->column_count;
            side->types[side->column_count++] = key->type;
        }
    }
    return HR_OK;
}

static void read_kind(hr_join_layout *layout) {
    const hr_join_plan *plan = layout->plan;
    const hr_join_kind kind = plan->kind;
    const bool pads_build = kind == HR_JOIN_BUILD_OUTER || kind == HR_JOIN_FULL_OUTER;
    layout->pads_probe =
        kind == HR_JOIN_PROBE_OUTER || kind == HR_JOIN_FULL_OUTER || kind == HR_JOIN_SINGLE;
    layout->gives_pairs = kind == HR_JOIN_INNER || layout->pads_probe || pads_build;
    layout->judges_probe =
        kind == HR_JOIN_PROBE_SEMI || kind == HR_JOIN_PROBE_ANTI || kind == HR_JOIN_MARK;
    layout->marks_build = pads_build || kind == HR_JOIN_BUILD_SEMI || kind == HR_JOIN_BUILD_ANTI;
    layout->gives_unmatched[HR_SIDE_PROBE] = hr_join_gives_unmatched_probe(kind);
    layout->gives_unmatched[HR_SIDE_BUILD] = pads_build || kind == HR_JOIN_BUILD_ANTI;
    HR_ASSERT(!plan->null_aware || (layout->judges_probe && plan->key_count > 0));
    layout->has_many_lists = plan->null_aware && (plan->key_count > 1 || plan->condition != NULL);
    layout->split_key_count = plan->key_count - layout->has_many_lists;
}

hr_status hr_join_layout_init(hr_join_layout *layout, const hr_exec_context *context,
                              const hr_plan *plan, hr_arena *arena, hr_error *err) {
    const hr_join_plan *join = &plan->join;
    const size_t column_count =
        (size_t)plan->input->schema.field_count + join->build->schema.field_count;
    *layout = (hr_join_layout){
        .context = context,
        .plan = join,
        .limit_bytes = HR_MAX(context->operator_bytes, LIMIT_BYTES_MIN),
        .output_count = plan->schema.field_count - (join->kind == HR_JOIN_MARK),
        .nulls_match = HR_NEW(arena, bool, join->key_count, err),
        .in_condition = HR_NEW(arena, bool, column_count, err),
        .in_output = HR_NEW(arena, bool, column_count, err),
    };
    if (layout->nulls_match == NULL || layout->in_condition == NULL || layout->in_output == NULL) {
        return HR_NO_MEMORY;
    }
    read_kind(layout);
    for (uint32_t i = 0; i < join->key_count; i++) {
        HR_ASSERT(hr_type_storage(join->keys[i].probe->type) ==
                  hr_type_storage(join->keys[i].build->type));
        layout->nulls_match[i] = join->keys[i].nulls_match;
    }
    for (uint32_t i = 0; i < layout->output_count; i++) {
        layout->in_output[join->columns[i]] = true;
    }
    if (join->condition != NULL) {
        hr_expr_mark_columns(join->condition, layout->in_condition);
    }
    HR_TRY(init_side(layout, HR_SIDE_PROBE, &plan->input->schema, arena, err));
    return init_side(layout, HR_SIDE_BUILD, &join->build->schema, arena, err);
}

bool hr_join_may_hold(const hr_join_layout *layout, size_t size_bytes) {
    return size_bytes <= LIMIT_BYTES_MIN ||
           hr_grant_ask(layout->context->memory, size_bytes, layout->limit_bytes);
}
