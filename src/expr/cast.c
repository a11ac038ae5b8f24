#include "expr/cast.h"

#include "expr/function.h"
#include "expr/json.h"
#include "expr/key.h"
#include "expr/local_time.h"
#include "expr/node.h"
#include "expr/typing.h"

static const hr_function CAST = {.name = "CAST"};
static const hr_function TRY_CAST = {.name = "TRY_CAST"};

static hr_routine scalar_routine(const hr_type *from, const hr_type *to, hr_cast_mode mode) {
    // A column that is nested in one file and text in another is all text, as JSON has it.
    if (mode == HR_CAST_LOSSLESS && hr_type_is_nested(from) && to->kind == HR_TYPE_STRING) {
        return hr_cast_json_routine(from, hr_type_json());
    }
    if (from->is_json || to->is_json) {
        return hr_cast_json_routine(from, to);
    }
    const hr_routine lossless = hr_cast_lossless_routine(from, to);
    if (mode == HR_CAST_LOSSLESS && lossless.row != NULL) {
        return lossless;
    }
    if (to->kind == HR_TYPE_UUID) {
        return hr_cast_uuid_routine(from);
    }
    if (from->kind == HR_TYPE_STRING || to->kind == HR_TYPE_STRING || to->kind == HR_TYPE_BINARY) {
        return hr_cast_text_routine(from, to);
    }
    if (from->kind == HR_TYPE_BOOL || hr_type_is_numeric(from)) {
        return hr_cast_number_routine(from, to);
    }
    return hr_cast_temporal_routine(from, to);
}

static hr_status choose_routine(hr_expr_builder *builder, const hr_expr *value, const hr_type *to,
                                hr_cast_mode mode, int32_t position, hr_routine *out) {
    const hr_type *from = hr_type_value(value->type);
    // A string from a file keeps its bytes.
    const bool has_escapes = value->literal || from->has_escapes;
    const bool keeps_bytes =
        to->kind == HR_TYPE_BINARY && to->layout != HR_LAYOUT_FIXED &&
        (from->kind == HR_TYPE_UUID || (from->kind == HR_TYPE_STRING && !has_escapes));
    if (keeps_bytes || hr_relabels_locally(builder, from, to)) {
        *out = (hr_routine){.form = HR_FORM_RELABEL};
        return HR_OK;
    }
    if (from->kind == HR_TYPE_STRUCT && to->kind == HR_TYPE_MAP && !from->is_tuple) {
        HR_TRY(hr_cast_struct_to_map_routine(builder, from, to, mode, position, out));
    } else if (hr_type_is_nested(to) && (from->kind == to->kind || from->kind == HR_TYPE_STRING)) {
        HR_TRY(hr_cast_nested_routine(builder, from, to, mode, position, out));
    } else {
        *out = scalar_routine(from, to, mode);
    }
    if (out->row == NULL && out->vector == NULL) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, position, "cannot cast %s to %s",
                          hr_type_name(from).text, hr_type_name(to).text);
    }
    if (from->kind == HR_TYPE_STRING && hr_type_is_moment(to)) {
        hr_written_time written;
        const bool is_known =
            hr_node_is_value(value) && hr_text_to_moment(hr_node_bytes(value), &written);
        out->state = hr_cast_prepare_zones(builder, to, is_known ? &written : NULL);
        if (out->state == NULL) {
            return builder->err->status;
        }
    }
    if (mode == HR_CAST_TRY) {
        out->null_on_failure = true;
        out->form = HR_FORM_OPAQUE;
    }
    return HR_OK;
}

const hr_expr *hr_expr_cast_as(hr_expr_builder *builder, const hr_expr *value, const hr_type *type,
                               hr_cast_mode mode, int32_t position) {
    if (value == NULL || type == NULL) {
        return NULL;
    }
    if (!value->literal && hr_type_equal(value->type, type)) {
        return value;
    }
    if (hr_type_value(value->type)->kind == HR_TYPE_NULL) {
        if (value->wanted_type != NULL && *value->wanted_type == NULL) {
            *value->wanted_type = type;
        }
        if (value->kind == HR_EXPR_CALL && value->function->never_returns) {
            hr_expr retyped = *value;
            retyped.type = hr_type_value(type);
            return hr_node_finish(builder, retyped);
        }
        return hr_node_null(builder, type, position);
    }
    if (hr_cast_is_local(builder, value->type, type)) {
        return hr_cast_locally(builder, value, type, mode == HR_CAST_TRY, position);
    }
    hr_routine *routine = HR_NEW(builder->arena, hr_routine, 1, builder->err);
    if (routine == NULL ||
        choose_routine(builder, value, hr_type_value(type), mode, position, routine) != HR_OK) {
        return NULL;
    }
    hr_expr node = {.kind = HR_EXPR_CAST,
                    .type = hr_type_value(type),
                    .position = position,
                    .arguments = hr_node_arguments(builder, &value, 1),
                    .argument_count = 1,
                    .function = mode == HR_CAST_TRY ? &TRY_CAST : &CAST,
                    .routine = routine};
    if (routine->form == HR_FORM_RELABEL) {
        node.type = type;
    }
    const hr_expr *cast = hr_node_finish(builder, node);
    // Routines look at the type of their result, so any wrapper is put on by a second cast.
    return node.type == type ? cast : hr_expr_cast(builder, cast, type, false, position);
}

const hr_expr *hr_expr_cast(hr_expr_builder *builder, const hr_expr *value, const hr_type *type,
                            bool null_on_failure, int32_t position) {
    return hr_expr_cast_as(builder, value, type, null_on_failure ? HR_CAST_TRY : HR_CAST_PLAIN,
                           position);
}

bool hr_expr_widens_integer(const hr_expr *expr) {
    if (expr->kind != HR_EXPR_CAST || !hr_type_is_integer(expr->type) ||
        !hr_type_is_integer(expr->arguments[0]->type)) {
        return false;
    }
    const hr_key_range from = hr_key_domain(hr_type_storage(expr->arguments[0]->type));
    const hr_key_range to = hr_key_domain(hr_type_storage(expr->type));
    return to.low <= from.low && from.high <= to.high;
}
