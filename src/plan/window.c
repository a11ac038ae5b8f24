// window.c: checks calls of window functions and their frames.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "expr/node.h"
#include "plan/window_range.h"

typedef struct {
    const char *name;
    hr_window_function function;
    uint32_t argument_count_min;
    uint32_t argument_count_max;
    const char *usage; // Its arguments.
} catalogue_entry;

static const catalogue_entry catalogue[] = {
    /// # windows
    /// `row_number()`: The row's place in its partition, from 1.
    {"row_number", HR_WINDOW_ROW_NUMBER, 0, 0, ""},
    /// `rank()`: The row's rank, which its peers share. After a tie it skips numbers.
    {"rank", HR_WINDOW_RANK, 0, 0, ""},
    /// `dense_rank()`, `rank_dense()`: The row's rank, without skipping numbers after a tie.
    {"dense_rank", HR_WINDOW_DENSE_RANK, 0, 0, ""},
    {"rank_dense", HR_WINDOW_DENSE_RANK, 0, 0, ""},
    /// `percent_rank()`: The fraction `(rank - 1) / (rows - 1)`, or 0 for a single row.
    {"percent_rank", HR_WINDOW_PERCENT_RANK, 0, 0, ""},
    /// `cume_dist()`: The share of the partition up to the row's last peer.
    {"cume_dist", HR_WINDOW_CUME_DIST, 0, 0, ""},
    /// `ntile(n)`: The row's bucket, from 1 to `n`. The first buckets take the extra rows.
    {"ntile", HR_WINDOW_NTILE, 1, 1, "buckets"},
    /// `lag(x[, n[, default]])`, `lead(x[, n[, default]])`: The value `n` rows before or after. `n`
    ///   is 1 by default, and may be negative. Outside the partition it gives `default`, cast to
    ///   the type of `x`, or null.
    {"lag", HR_WINDOW_LAG, 1, 3, "value[, offset[, default]]"},
    {"lead", HR_WINDOW_LEAD, 1, 3, "value[, offset[, default]]"},
    /// `first_value(x)`, `last_value(x)`, `nth_value(x, n)`: The value in that row of the frame, or
    ///   null if there is none.
    {"first_value", HR_WINDOW_FIRST_VALUE, 1, 1, "value"},
    {"last_value", HR_WINDOW_LAST_VALUE, 1, 1, "value"},
    {"nth_value", HR_WINDOW_NTH_VALUE, 2, 2, "value, n"},
};

static const catalogue_entry *find(const char *name) {
    for (size_t i = 0; i < HR_COUNT_OF(catalogue); i++) {
        if (strcmp(catalogue[i].name, name) == 0) {
            return &catalogue[i];
        }
    }
    return NULL;
}

bool hr_window_function_exists(const char *name) {
    return find(name) != NULL;
}

const char *hr_window_function_name_at(size_t index) {
    return index < HR_COUNT_OF(catalogue) ? catalogue[index].name : NULL;
}

static hr_status cast_to(hr_expr_builder *builder, const hr_expr **value, hr_type_kind kind) {
    *value = hr_expr_cast(builder, *value, hr_type_of(kind), false, (*value)->position);
    HR_ASSERT(*value != NULL || builder->err->status != HR_OK);
    return *value != NULL ? HR_OK : builder->err->status;
}

// `what` names the value in errors. One that is not known yet is checked for each row.
static hr_status make_integer(hr_expr_builder *builder, const hr_expr **value, int64_t least,
                              const char *what) {
    const int32_t position = (*value)->position;
    HR_TRY(cast_to(builder, value, HR_TYPE_INT64));
    const int64_t number =
        hr_node_is_value(*value) ? *(const int64_t *)(*value)->value.data : least;
    return number >= least
               ? HR_OK
               : hr_fail_at(builder->err, HR_INVALID_SQL, position,
                            "%s must be at least %" PRId64 ", not %" PRId64, what, least, number);
}

static hr_status bind_range_offset(hr_expr_builder *builder, const hr_type *key,
                                   const hr_expr **offset) {
    const int32_t position = (*offset)->position;
    const bool is_date = key->kind == HR_TYPE_DATE32 || key->kind == HR_TYPE_DATE64;
    bool is_length = true;
    if (hr_type_is_numeric(key) || (is_date && hr_type_is_integer((*offset)->type))) {
        const hr_expr *number = *offset;
        HR_TRY(cast_to(builder, &number, HR_TYPE_FLOAT64));
        const double length = hr_node_is_value(number) ? *(const double *)number->value.data : 0;
        is_length = isfinite(length) && length >= 0;
    } else if (is_date || key->kind == HR_TYPE_TIMESTAMP || key->kind == HR_TYPE_DURATION ||
               key->kind == HR_TYPE_INTERVAL) {
        HR_TRY(cast_to(builder, offset, HR_TYPE_INTERVAL));
        if (hr_node_is_value(*offset)) {
            const hr_interval length = *(const hr_interval *)(*offset)->value.data;
            is_length = length.months >= 0 && length.days >= 0 && length.nanoseconds >= 0;
        }
    } else {
        return hr_fail_at(builder->err, HR_INVALID_SQL, position,
                          "a RANGE frame with an offset must be ordered by a number, a date, a "
                          "timestamp or an interval, not by %s",
                          hr_type_name(key).text);
    }
    return is_length ? HR_OK
                     : hr_fail_at(builder->err, HR_INVALID_SQL, position,
                                  "the offset of a RANGE frame must be finite and not negative");
}

static hr_status bind_bound(hr_expr_builder *builder, const hr_window *over, hr_frame_unit unit,
                            hr_frame_bound *bound) {
    if (!hr_frame_bound_has_offset(*bound)) {
        bound->offset = NULL;
        return HR_OK;
    }
    const int32_t position = bound->offset->position;
    if (unit != HR_FRAME_RANGE) {
        HR_TRY(make_integer(builder, &bound->offset, 0, "the offset of a frame"));
    } else if (over->order_count == 1) {
        HR_TRY(bind_range_offset(builder, hr_type_value(over->order->value->type), &bound->offset));
    } else {
        return hr_fail_at(builder->err, HR_INVALID_SQL, position,
                          "a RANGE frame with an offset needs exactly one ORDER BY value");
    }
    return hr_frame_bound_varies(*bound) || hr_node_is_value(bound->offset)
               ? HR_OK
               : hr_fail_at(builder->err, HR_INVALID_SQL, position,
                            "the offset of a frame cannot be NULL");
}

// A month before 30 March at noon is later than a month before 31 March at dawn. So may a day be,
// in a zone whose clocks go back.
static bool bound_wanders(const hr_window *over, const hr_window_frame *frame,
                          hr_frame_bound bound) {
    if (bound.offset == NULL || hr_frame_bound_varies(bound) ||
        bound.offset->type->kind != HR_TYPE_INTERVAL) {
        return hr_frame_bound_varies(bound);
    }
    const hr_interval length = *(const hr_interval *)bound.offset->value.data;
    const hr_type *key = hr_type_value(over->order->value->type);
    return key->kind == HR_TYPE_TIMESTAMP &&
           (length.months != 0 ||
            (length.days != 0 && frame->time_zone != NULL && key->timezone != NULL));
}

bool hr_window_frame_wanders(const hr_window *over, const hr_window_frame *frame) {
    return bound_wanders(over, frame, frame->start) || bound_wanders(over, frame, frame->end);
}

static const hr_expr *shift_key(hr_expr_builder *builder, const hr_expr *key, bool descending,
                                hr_frame_bound bound) {
    if (bound.offset == NULL) {
        return key;
    }
    const char *name = (bound.kind == HR_BOUND_PRECEDING) == descending ? "+" : "-";
    const int32_t position = bound.offset->position;
    const hr_expr *shifted =
        hr_expr_call(builder, name, (const hr_expr *[]){key, bound.offset}, 2, position);
    // As in DuckDB, a null offset counts as none.
    return hr_frame_bound_varies(bound)
               ? hr_expr_call(builder, "coalesce", (const hr_expr *[]){shifted, key}, 2, position)
               : shifted;
}

hr_status hr_window_range_make(hr_expr_builder *builder, const hr_window *over,
                               const hr_window_frame *frame, hr_window_range *out) {
    *out = (hr_window_range){0};
    if (frame->unit != HR_FRAME_RANGE ||
        (frame->start.offset == NULL && frame->end.offset == NULL)) {
        return HR_OK;
    }
    const hr_expr *key = over->order->value;
    if (hr_type_is_integer(key->type)) { // A bound may lie outside the key's own type.
        const hr_type *wide = hr_type_storage(key->type) == HR_STORAGE_U64
                                  ? hr_type_decimal(builder->arena, 20, 0, builder->err)
                                  : hr_type_of(HR_TYPE_INT64);
        key = wide == NULL ? NULL : hr_expr_cast(builder, key, wide, false, key->position);
    }
    const hr_expr *values[] = {key, shift_key(builder, key, over->order->descending, frame->start),
                               shift_key(builder, key, over->order->descending, frame->end)};
    if (values[0] == NULL || values[1] == NULL || values[2] == NULL) {
        return builder->err->status;
    }
    const hr_type *type = hr_expr_common_type(builder, values, 3, "a RANGE frame");
    for (size_t i = 0; i < HR_COUNT_OF(values); i++) {
        values[i] = type == NULL ? NULL : hr_expr_cast(builder, values[i], type, false, -1);
        if (values[i] == NULL) {
            return builder->err->status;
        }
    }
    *out = (hr_window_range){values[0], frame->start.offset == NULL ? NULL : values[1],
                             frame->end.offset == NULL ? NULL : values[2]};
    return HR_OK;
}

const char *hr_frame_bound_name(hr_frame_bound_kind kind) {
    static const char *const names[] = {"UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW",
                                        "FOLLOWING", "UNBOUNDED FOLLOWING"};
    return names[kind];
}

static hr_status bind_frame(hr_expr_builder *builder, const hr_window *over, hr_window_call *call) {
    hr_window_frame *frame = &call->frame;
    frame->time_zone = builder->time_zone;
    if (frame->start.kind == HR_BOUND_UNBOUNDED_FOLLOWING ||
        frame->end.kind == HR_BOUND_UNBOUNDED_PRECEDING || frame->start.kind > frame->end.kind) {
        return hr_fail_at(
            builder->err, HR_INVALID_SQL, call->call.position, "a frame cannot run from %s to %s",
            hr_frame_bound_name(frame->start.kind), hr_frame_bound_name(frame->end.kind));
    }
    HR_TRY(bind_bound(builder, over, frame->unit, &frame->start));
    HR_TRY(bind_bound(builder, over, frame->unit, &frame->end));
    if (frame->unit == HR_FRAME_RANGE && over->order_count == 0) { // All rows are peers.
        frame->start.kind = HR_BOUND_UNBOUNDED_PRECEDING;
        frame->end.kind = HR_BOUND_UNBOUNDED_FOLLOWING;
    }
    hr_window_range range;
    return hr_window_range_make(builder, over, frame, &range);
}

// Sets the call's number, or else appends it to the arguments.
static hr_status bind_number(hr_expr_builder *builder, hr_window_call *call, const hr_expr *number,
                             const hr_expr **arguments) {
    HR_TRY(call->function == HR_WINDOW_NTILE
               ? make_integer(builder, &number, 1, "the buckets of ntile")
               : cast_to(builder, &number, HR_TYPE_INT64));
    call->number_varies = !hr_node_is_value(number);
    if (call->number_varies) {
        arguments[call->call.argument_count++] = number;
    } else {
        call->number = *(const int64_t *)number->value.data;
    }
    return HR_OK;
}

static hr_status bind_default(hr_expr_builder *builder, hr_window_call *call,
                              const hr_expr *fallback, const hr_expr **arguments) {
    hr_aggregate *bound = &call->call;
    if (bound->type->kind == HR_TYPE_NULL) {
        bound->type = hr_type_value(fallback->type);
        arguments[0] = hr_expr_cast(builder, arguments[0], bound->type, false, bound->position);
    }
    call->has_default = true;
    arguments[bound->argument_count++] =
        hr_expr_cast(builder, fallback, bound->type, false, fallback->position);
    return arguments[0] == NULL || arguments[1] == NULL ? builder->err->status : HR_OK;
}

// Fills `arguments`, which are the call's and none yet, from the `count` that are written.
static hr_status bind_arguments(hr_expr_builder *builder, hr_window_call *call,
                                const hr_expr *const *written, uint32_t count,
                                const hr_expr **arguments) {
    hr_aggregate *bound = &call->call;
    bound->type = hr_type_of(HR_TYPE_INT64);
    if (call->function >= HR_WINDOW_LAG) {
        arguments[bound->argument_count++] = written[0];
        bound->type = hr_type_value(written[0]->type);
    }
    switch (call->function) {
    case HR_WINDOW_PERCENT_RANK:
    case HR_WINDOW_CUME_DIST:
        bound->type = hr_type_of(HR_TYPE_FLOAT64);
        return HR_OK;
    case HR_WINDOW_NTILE:
    case HR_WINDOW_NTH_VALUE:
        return bind_number(builder, call, written[count - 1], arguments);
    case HR_WINDOW_LAG:
    case HR_WINDOW_LEAD:
        call->number = 1;
        HR_TRY(count > 2 ? bind_default(builder, call, written[2], arguments) : HR_OK);
        return count > 1 ? bind_number(builder, call, written[1], arguments) : HR_OK;
    default:
        return HR_OK;
    }
}

bool hr_window_call_reads_frame(const hr_window_call *call) {
    return call->function == HR_WINDOW_AGGREGATE || call->function >= HR_WINDOW_FIRST_VALUE ||
           call->call.order_count > 0;
}

// A clause of the call that its function does not take, or NULL.
static const char *find_wrong_clause(const hr_window_call *call) {
    const hr_aggregate *written = &call->call;
    if (written->distinct || written->filter != NULL || written->within_group) {
        return "DISTINCT, FILTER or WITHIN GROUP";
    }
    if (call->function == HR_WINDOW_DENSE_RANK && written->order_count > 0) {
        return "ORDER BY outside OVER";
    }
    return call->ignores_nulls && call->function < HR_WINDOW_LAG ? "IGNORE NULLS" : NULL;
}

static hr_status bind_function(hr_expr_builder *builder, const catalogue_entry *entry,
                               hr_window_call *call) {
    const hr_aggregate written = call->call;
    const uint32_t count = written.argument_count - written.order_count;
    if (find_wrong_clause(call) != NULL) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, written.position,
                          "%s is not an aggregate, and takes no %s", entry->name,
                          find_wrong_clause(call));
    }
    if (count < entry->argument_count_min || count > entry->argument_count_max) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, written.position,
                          "%s does not take %u argument%s; write %s(%s)", entry->name, count,
                          count == 1 ? "" : "s", entry->name, entry->usage);
    }
    if (!hr_window_call_reads_frame(call)) {
        call->frame = (hr_window_frame){.unit = HR_FRAME_ROWS,
                                        .start.kind = HR_BOUND_UNBOUNDED_PRECEDING,
                                        .end.kind = HR_BOUND_UNBOUNDED_FOLLOWING};
    }
    const hr_expr **arguments =
        HR_NEW(builder->arena, const hr_expr *, written.argument_count, builder->err);
    if (arguments == NULL) {
        return HR_NO_MEMORY;
    }
    call->call.arguments = arguments;
    call->call.argument_count = 0;
    HR_TRY(bind_arguments(builder, call, written.arguments, count, arguments));
    for (uint32_t i = count; i < written.argument_count; i++) {
        arguments[call->call.argument_count++] = written.arguments[i];
    }
    return HR_OK;
}

hr_status hr_window_bind(hr_expr_builder *builder, const hr_window *over, hr_window_call *call) {
    hr_aggregate *written = &call->call;
    if (call->ignores_nulls && strcmp(written->name, "first") == 0) {
        written->name = "first_value";
    } else if (call->ignores_nulls && strcmp(written->name, "last") == 0) {
        written->name = "last_value";
    }
    const catalogue_entry *entry = find(written->name);
    HR_TRY(bind_frame(builder, over, call));
    call->function = entry == NULL ? HR_WINDOW_AGGREGATE : entry->function;
    if (entry != NULL) {
        return bind_function(builder, entry, call);
    }
    return call->ignores_nulls
               ? hr_fail_at(builder->err, HR_INVALID_SQL, written->position,
                            "%s takes no IGNORE NULLS; use FILTER (WHERE value IS NOT NULL)",
                            written->name)
               : hr_aggregate_bind(builder, written);
}

bool hr_window_equal(const hr_window *a, const hr_window *b) {
    bool equal = a->partition_count == b->partition_count && a->order_count == b->order_count;
    for (uint32_t i = 0; equal && i < a->partition_count; i++) {
        equal = hr_expr_equal(a->partition[i], b->partition[i]);
    }
    for (uint32_t i = 0; equal && i < a->order_count; i++) {
        equal = a->order[i].descending == b->order[i].descending &&
                a->order[i].nulls_first == b->order[i].nulls_first &&
                hr_expr_equal(a->order[i].value, b->order[i].value);
    }
    return equal;
}

static bool bounds_equal(hr_frame_bound a, hr_frame_bound b) {
    return a.kind == b.kind && (a.offset == NULL || hr_expr_equal(a.offset, b.offset));
}

bool hr_window_call_equal(const hr_window_call *a, const hr_window_call *b) {
    return a->function == b->function && a->recognition == b->recognition && a->term == b->term &&
           a->number == b->number && a->number_varies == b->number_varies &&
           a->ignores_nulls == b->ignores_nulls && a->frame.unit == b->frame.unit &&
           a->frame.exclusion == b->frame.exclusion &&
           bounds_equal(a->frame.start, b->frame.start) &&
           bounds_equal(a->frame.end, b->frame.end) && hr_aggregate_equal(&a->call, &b->call);
}
