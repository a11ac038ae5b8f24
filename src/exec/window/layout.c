#include "exec/window/layout.h"

#include <string.h>

#include "aggregate/percentile.h"
#include "plan/window_range.h"

#define OTHER_VALUES_MAX 4 // Of a call, beside its arguments: a filter and a range.

static uint32_t place(hr_window_layout *layout, const hr_expr *value, bool flat) {
    if (value == NULL) {
        return HR_NO_COLUMN;
    }
    uint32_t column = 0;
    while (column < layout->column_count && !hr_expr_equal(layout->values[column], value)) {
        column++;
    }
    if (column == layout->column_count) {
        layout->values[layout->column_count++] = value;
    }
    layout->is_flat[column] |= flat;
    return column;
}

static int64_t fixed_offset(hr_frame_bound bound) {
    const int64_t rows = bound.kind == HR_BOUND_CURRENT_ROW || hr_frame_bound_varies(bound) ? 0
                         : bound.offset == NULL ? INT64_MAX
                                                : *(const int64_t *)bound.offset->value.data;
    return hr_window_clamp_offset(bound.kind < HR_BOUND_CURRENT_ROW ? -rows : rows);
}

static bool has_short_frames(const hr_window_step *step) {
    return step->call->frame.unit == HR_FRAME_ROWS && !step->wanders &&
           step->offsets[1] - step->offsets[0] <= HR_CHUNK_ROWS;
}

static void choose_method(hr_window_layout *layout, hr_window_step *step) {
    const hr_aggregate *aggregate = &step->call->call;
    const hr_window_frame *frame = &step->call->frame;
    const bool only_grows = frame->start.kind == HR_BOUND_UNBOUNDED_PRECEDING && !step->wanders &&
                            frame->exclusion == HR_EXCLUDE_NO_OTHERS;
    step->sorts_frame = aggregate->distinct
                            ? !only_grows && strcmp(aggregate->entry->name, "count") == 0
                            : hr_is_exact_percentile(aggregate) &&
                                  !(only_grows && frame->end.kind == HR_BOUND_UNBOUNDED_FOLLOWING);
    if (step->sorts_frame) {
        return;
    }
    // Merging copies a blob, which a frame that only grows can do without.
    step->accumulates = aggregate->distinct || aggregate->function->collects ||
                        (aggregate->function->blob_count > 0 && only_grows);
    step->has_totals = !step->accumulates && !has_short_frames(step);
    if (step->has_totals) {
        step->total_offset = layout->total_bytes;
        layout->total_bytes += hr_align_up(aggregate->function->state_bytes, sizeof(uint64_t));
    }
    layout->is_serial |= step->accumulates && (frame->unit != HR_FRAME_ROWS || only_grows);
}

static bool needs_peers(const hr_window_call *call) {
    const hr_window_frame *frame = &call->frame;
    return (call->function >= HR_WINDOW_RANK && call->function <= HR_WINDOW_CUME_DIST) ||
           frame->unit == HR_FRAME_GROUPS || frame->exclusion >= HR_EXCLUDE_GROUP ||
           (frame->unit == HR_FRAME_RANGE &&
            (frame->start.kind == HR_BOUND_CURRENT_ROW || frame->end.kind == HR_BOUND_CURRENT_ROW));
}

static hr_status place_frame(hr_window_layout *layout, hr_expr_builder *builder,
                             hr_window_step *step) {
    const hr_window_frame *frame = &step->call->frame;
    hr_window_range range;
    builder->time_zone = frame->time_zone;
    HR_TRY(hr_window_range_make(builder, &layout->plan->over, frame, &range));
    step->wanders = hr_window_frame_wanders(&layout->plan->over, frame);
    step->range_key = place(layout, range.key, false);
    for (int side = 0; side < 2; side++) {
        const hr_frame_bound bound = side == 0 ? frame->start : frame->end;
        if (frame->unit == HR_FRAME_RANGE) {
            step->bounds[side] = place(layout, side == 0 ? range.start : range.end, false);
        } else {
            step->bounds[side] =
                place(layout, hr_frame_bound_varies(bound) ? bound.offset : NULL, true);
            step->offsets[side] = fixed_offset(bound);
        }
    }
    return HR_OK;
}

static hr_status make_step(hr_window_layout *layout, hr_expr_builder *builder,
                           const hr_window_call *call, hr_window_step *step) {
    const hr_aggregate *written = &call->call;
    const bool is_aggregate = call->function == HR_WINDOW_AGGREGATE;
    uint32_t *arguments = HR_NEW(builder->arena, uint32_t, written->argument_count, builder->err);
    if (arguments == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < written->argument_count; i++) {
        arguments[i] = place(layout, written->arguments[i],
                             is_aggregate && !written->function->ignores_values);
    }
    step->call = call;
    step->arguments = arguments;
    if (call->function == HR_WINDOW_MATCH) {
        return HR_OK;
    }
    step->filter = place(layout, written->filter, true);
    const uint32_t first_key = written->argument_count - written->order_count;
    step->number =
        place(layout, call->number_varies ? written->arguments[first_key - 1] : NULL, true);
    HR_TRY(place_frame(layout, builder, step));
    layout->needs_peers |= needs_peers(call);
    if (is_aggregate) {
        choose_method(layout, step);
    } else {
        step->sorts_frame = written->order_count > 0;
    }
    // These carry a long frame from page to page, and would have to go through it again.
    layout->is_serial |= (step->sorts_frame || call->ignores_nulls) && !has_short_frames(step);
    return HR_OK;
}

static hr_status make_sort(hr_window_layout *layout, hr_arena *arena, hr_error *err) {
    const hr_window *over = &layout->plan->over;
    const uint32_t key_count = over->partition_count + over->order_count;
    hr_sort_key *keys = HR_NEW(arena, hr_sort_key, key_count, err);
    hr_field *fields =
        keys == NULL ? NULL : HR_NEW(arena, hr_field, layout->column_count + key_count, err);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < over->order_count; i++) {
        const hr_window_key key = over->order[i];
        keys[over->partition_count + i] =
            (hr_sort_key){place(layout, key.value, false), key.descending, key.nulls_first};
    }
    layout->per_row_count = layout->column_count;
    for (uint32_t i = 0; i < over->partition_count; i++) {
        keys[i].column = place(layout, over->partition[i], false);
    }
    for (uint32_t i = 0; i < layout->column_count; i++) {
        fields[i] = (hr_field){.name = "", .type = layout->values[i]->type, .nullable = true};
    }
    layout->sort = (hr_plan){.kind = HR_PLAN_SORT,
                             .schema = {.fields = fields, .field_count = layout->column_count},
                             .sort = {.keys = keys, .key_count = key_count, .keep = HR_NO_LIMIT}};
    return HR_OK;
}

hr_status hr_window_layout_make(const hr_exec_context *context, const hr_plan *plan,
                                hr_arena *arena, hr_window_layout *out, hr_error *err) {
    const hr_window_plan *window = &plan->window;
    const uint32_t output_count = plan->schema.field_count - window->call_count;
    size_t most = (size_t)output_count + window->over.partition_count + window->over.order_count;
    for (uint32_t i = 0; i < window->call_count; i++) {
        most += window->calls[i].call.argument_count + OTHER_VALUES_MAX;
    }
    *out = (hr_window_layout){.context = context,
                              .plan = window,
                              .values = HR_NEW(arena, const hr_expr *, most, err),
                              .is_flat = HR_NEW(arena, bool, most, err),
                              .outputs = HR_NEW(arena, uint32_t, output_count, err),
                              .output_count = output_count,
                              .steps = HR_NEW(arena, hr_window_step, window->call_count, err)};
    if (out->values == NULL || out->is_flat == NULL || out->outputs == NULL || out->steps == NULL) {
        return HR_NO_MEMORY;
    }
    hr_expr_builder builder = {.arena = arena, .err = err};
    for (uint32_t i = 0; i < output_count; i++) {
        const hr_field *field = &plan->input->schema.fields[window->columns[i]];
        const hr_expr *value =
            hr_expr_column(&builder, window->columns[i], field->name, field->type, -1);
        if (value == NULL) {
            return err->status;
        }
        out->outputs[i] = place(out, value, false);
    }
    for (uint32_t i = 0; i < window->call_count; i++) {
        HR_TRY(make_step(out, &builder, &window->calls[i], &out->steps[i]));
    }
    out->carried_count = out->column_count;
    return make_sort(out, arena, err);
}
