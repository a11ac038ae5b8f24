#include "ingest/text/typing.h"

#include <stdarg.h>
#include <stdio.h>

#include "expr/key.h"
#include "ingest/text/labels.h"

#define ANY_GROUPS (HR_RAW_POINT_GROUPS | HR_RAW_COMMA_GROUPS)
#define ANY_ORDER (HR_RAW_DAY_LEADS | HR_RAW_MONTH_LEADS)
#define SURPRISES_MAX 20

void hr_raw_note(const hr_raw_request *request, const char *format, ...) {
    if (request->note == NULL) {
        return;
    }
    char message[sizeof((hr_error *)NULL)->message];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    request->note(request->context, message);
}

static bool has(hr_raw_traits traits, hr_raw_traits any) {
    return (traits & any) != 0;
}

static bool is_in_schema(const hr_raw_column *column) {
    const hr_raw_traits traits = column->evidence.traits;
    if (!has(traits, HR_RAW_PRESENT) ||
        (column->is_unnamed && !has(traits, HR_RAW_TEXT | HR_RAW_FAMILIES) &&
         !hr_raw_column_is_text(column))) {
        return false;
    }
    for (const hr_raw_column *outer = column->parent; outer != NULL; outer = outer->parent) {
        if (hr_raw_column_is_text(outer)) {
            return false;
        }
    }
    return true;
}

// What all the typed columns show of the writer's habits.
static hr_raw_traits find_habits(const hr_raw_tree *tree) {
    hr_raw_traits habits = 0;
    for (uint32_t i = 1; i < tree->count; i++) {
        const hr_raw_column *column = tree->list[i];
        habits |=
            !hr_raw_column_is_text(column) && is_in_schema(column) ? column->evidence.traits : 0;
    }
    return habits;
}

// ---- Values that can be read in two ways. A column's other values decide, or else habits. ----

typedef enum { FIRST_WAY, SECOND_WAY, IN_DOUBT } verdict;

// 1.234 is a fraction, or else a thousand and more.
static verdict judge_point(hr_raw_traits own, hr_raw_traits habits) {
    if (has(own, HR_RAW_POINT)) {
        return has(own, HR_RAW_COMMA) ? IN_DOUBT : FIRST_WAY;
    }
    if (has(habits, HR_RAW_POINT_GROUPS)) {
        return SECOND_WAY;
    }
    const bool may_be_continental = has(own, HR_RAW_SEMICOLONS) && !has(habits, HR_RAW_POINT);
    return has(habits, HR_RAW_COMMA) || may_be_continental ? IN_DOUBT : FIRST_WAY;
}

// 1,234 likewise.
static verdict judge_comma(hr_raw_traits own, hr_raw_traits habits) {
    if (has(own, HR_RAW_COMMA)) {
        return has(own, HR_RAW_POINT) ? IN_DOUBT : FIRST_WAY;
    }
    if (has(habits, HR_RAW_COMMA_GROUPS)) {
        return SECOND_WAY;
    }
    return has(habits, HR_RAW_COMMA) && !has(habits, HR_RAW_POINT) ? FIRST_WAY : IN_DOUBT;
}

// 03/04/2026 is in April, or else in March.
static verdict judge_order(hr_raw_traits own, hr_raw_traits habits) {
    const hr_raw_traits order = (has(own, ANY_ORDER) ? own : habits) & ANY_ORDER;
    return order == HR_RAW_DAY_LEADS     ? FIRST_WAY
           : order == HR_RAW_MONTH_LEADS ? SECOND_WAY
                                         : IN_DOUBT;
}

static hr_raw_reading reading_for(hr_raw_traits own, hr_raw_traits habits) {
    return (hr_raw_reading){.point_groups = judge_point(own, habits) == SECOND_WAY,
                            .comma_groups = judge_comma(own, habits) == SECOND_WAY,
                            .month_leads = judge_order(own, habits) == SECOND_WAY,
                            .drops_nanoseconds = has(own, HR_RAW_DISTANT)};
}

// ---- Types ----

static hr_type plain(hr_type_kind kind) {
    return (hr_type){.kind = kind};
}

static hr_type number_type(const hr_raw_column *column, hr_raw_traits habits) {
    const hr_raw_evidence evidence = column->evidence;
    const hr_raw_traits traits = evidence.traits;
    const hr_raw_reading reading = reading_for(traits, habits);
    if (hr_raw_holds_labels(column) || (has(traits, HR_RAW_GROUPS_UNSURE) &&
                                        !has(habits, ANY_GROUPS) && column->preferred == NULL)) {
        return plain(HR_TYPE_STRING);
    }
    const bool is_whole = !has(traits, HR_RAW_FRACTION | HR_RAW_FLOAT_ONLY) &&
                          (!has(traits, HR_RAW_POINT_UNSURE) || reading.point_groups) &&
                          (!has(traits, HR_RAW_COMMA_UNSURE) || reading.comma_groups);
    if (is_whole && !has(traits, HR_RAW_PAST_INT64)) {
        return plain(HR_TYPE_INT64);
    }
    if (is_whole && !has(traits, HR_RAW_PAST_UINT64 | HR_RAW_NEGATIVE)) {
        return plain(HR_TYPE_UINT64);
    }
    const uint32_t scale = is_whole ? 0 : evidence.fraction_digits;
    if (has(traits, HR_RAW_PAST_DOUBLE) && !has(traits, HR_RAW_FLOAT_ONLY) &&
        evidence.whole_digits + scale <= HR_DECIMAL_DIGITS_MAX) {
        return (hr_type){.kind = HR_TYPE_DECIMAL,
                         .precision = HR_DECIMAL_DIGITS_MAX,
                         .scale = (int32_t)scale,
                         .bit_width = 128};
    }
    return plain(has(traits, HR_RAW_NO_DOUBLE) ? HR_TYPE_STRING : HR_TYPE_FLOAT64);
}

static hr_type time_type(const hr_raw_column *column) {
    const hr_raw_traits traits = column->evidence.traits;
    const hr_time_unit unit = has(traits, HR_RAW_NANOSECONDS) && !has(traits, HR_RAW_DISTANT)
                                  ? HR_UNIT_NANO
                                  : HR_UNIT_MICRO;
    if (has(traits, HR_RAW_CLOCK)) {
        return (hr_type){.kind = HR_TYPE_TIME, .unit = unit};
    }
    if (has(traits, HR_RAW_INSTANT) && !has(traits, HR_RAW_TIME_OF_DAY)) {
        return plain(HR_TYPE_DATE32);
    }
    // The table's time gets one type, whether it is written with a zone, without, or as a number.
    const bool is_zoned =
        has(traits, HR_RAW_ZONED) || (column->is_time && column->preferred == NULL);
    return (hr_type){.kind = HR_TYPE_TIMESTAMP, .unit = unit, .timezone = is_zoned ? "UTC" : NULL};
}

// Without any fields.
static hr_type type_for(const hr_raw_column *column, hr_raw_traits habits) {
    const hr_raw_traits traits = column->evidence.traits;
    const hr_type *preferred = column->preferred;
    if (column->forced != NULL) {
        return *column->forced;
    }
    if (hr_raw_column_is_text(column)) {
        return plain(HR_TYPE_STRING);
    }
    if (has(traits, HR_RAW_OBJECT | HR_RAW_ARRAY)) {
        return plain(has(traits, HR_RAW_OBJECT) ? HR_TYPE_STRUCT : HR_TYPE_LIST);
    }
    if (preferred != NULL && !has(traits, HR_RAW_MISFIT)) {
        return hr_type_is_nested(preferred) ? plain(HR_TYPE_NULL) : *preferred;
    }
    if (has(traits, HR_RAW_NUMBER)) {
        return number_type(column, habits);
    }
    if (has(traits, HR_RAW_INSTANT | HR_RAW_CLOCK) || column->is_time) {
        return time_type(column);
    }
    return plain(has(traits, HR_RAW_BOOL)    ? HR_TYPE_BOOL
                 : has(traits, HR_RAW_BLANK) ? HR_TYPE_STRING
                                             : HR_TYPE_NULL);
}

static hr_status plan_column(hr_raw_tree *tree, hr_raw_column *column, hr_raw_traits habits,
                             hr_error *err);

static hr_status plan_field(hr_raw_tree *tree, hr_raw_column *inner, hr_raw_traits habits,
                            hr_type *outer, hr_field *fields, hr_error *err) {
    if (inner == NULL || !is_in_schema(inner)) {
        return HR_OK;
    }
    HR_TRY(plan_column(tree, inner, habits, err));
    inner->position = outer->field_count++;
    fields[inner->position] = (hr_field){inner->name.data, inner->type, .nullable = true};
    return HR_OK;
}

static hr_status plan_column(hr_raw_tree *tree, hr_raw_column *column, hr_raw_traits habits,
                             hr_error *err) {
    hr_type *type = HR_NEW(&tree->arena, hr_type, 1, err);
    if (type == NULL) {
        return HR_NO_MEMORY;
    }
    *type = type_for(column, habits);
    column->type = type;
    column->reading = reading_for(column->evidence.traits, habits);
    if (type->kind != HR_TYPE_STRUCT && type->kind != HR_TYPE_LIST) {
        return HR_OK;
    }
    hr_field *fields = HR_NEW(&tree->arena, hr_field, HR_MAX(column->member_count, 1), err);
    if (fields == NULL) {
        return HR_NO_MEMORY;
    }
    type->fields = fields;
    if (type->kind == HR_TYPE_LIST) {
        fields[0] = (hr_field){"item", hr_type_of(HR_TYPE_NULL), .nullable = true};
        const hr_status status = plan_field(tree, column->item, habits, type, fields, err);
        type->field_count = 1;
        return status;
    }
    for (hr_raw_column *member = column->first_member; member != NULL; member = member->sibling) {
        HR_TRY(plan_field(tree, member, habits, type, fields, err));
    }
    return HR_OK;
}

hr_status hr_raw_plan(hr_raw_tree *tree, hr_schema *out, hr_error *err) {
    for (uint32_t i = 0; i < tree->count; i++) {
        tree->list[i]->type = NULL;
    }
    hr_raw_column *root = tree->list[0];
    HR_TRY(plan_column(tree, root, find_habits(tree), err));
    *out = (hr_schema){.fields = root->type->fields, .field_count = root->type->field_count};
    return HR_OK;
}

static bool plan_holds(const hr_raw_column *column, hr_raw_traits habits) {
    if (column->type == NULL || !is_in_schema(column)) {
        return column->type == NULL && !is_in_schema(column);
    }
    const hr_type type = type_for(column, habits);
    if (type.kind == HR_TYPE_STRUCT || type.kind == HR_TYPE_LIST || type.kind == HR_TYPE_STRING) {
        return type.kind == column->type->kind;
    }
    const hr_raw_traits own = column->evidence.traits;
    const hr_raw_reading now = reading_for(own, habits);
    const hr_raw_reading then = column->reading;
    return hr_type_equal(&type, column->type) &&
           (!has(own, HR_RAW_POINT_UNSURE) || now.point_groups == then.point_groups) &&
           (!has(own, HR_RAW_COMMA_UNSURE) || now.comma_groups == then.comma_groups) &&
           (!has(own, HR_RAW_ORDER_UNSURE) || now.month_leads == then.month_leads);
}

bool hr_raw_plan_holds(const hr_raw_tree *tree) {
    const hr_raw_traits habits = find_habits(tree);
    for (uint32_t i = 1; i < tree->count; i++) {
        if (!plan_holds(tree->list[i], habits)) {
            return false;
        }
    }
    return true;
}

// ---- What the user is told ----

static hr_raw_witness witness_of(const hr_raw_column *column, hr_raw_traits trait) {
    return column->witnesses[__builtin_ctzll(trait)];
}

static hr_status fail_doubt(const hr_raw_column *column, hr_raw_traits trait, const char *doubt,
                            const char *flags, hr_error *err) {
    const hr_raw_witness witness = witness_of(column, trait);
    const hr_raw_shown path = hr_raw_column_path(column);
    return hr_fail(err, HR_INVALID_VALUE,
                   "%s: \"%s\" in column \"%s\" is ambiguous: %s; give %s, or --type '%s=string'",
                   witness.place, witness.value, path.text, doubt, flags, path.text);
}

static hr_status check_doubts(const hr_raw_column *column, hr_raw_traits habits, hr_error *err) {
    static const char marks[] = "--decimal . or --decimal ,";
    static const char orders[] = "--date-order dmy or --date-order mdy";
    const hr_raw_traits own = column->evidence.traits;
    if (has(own, HR_RAW_POINT_UNSURE) && judge_point(own, habits) == IN_DOUBT) {
        return fail_doubt(column, HR_RAW_POINT_UNSURE,
                          "its point may set off thousands or a fraction", marks, err);
    }
    if (has(own, HR_RAW_COMMA_UNSURE) && judge_comma(own, habits) == IN_DOUBT) {
        return fail_doubt(column, HR_RAW_COMMA_UNSURE, "its comma may or may not be a decimal mark",
                          marks, err);
    }
    if (has(own, HR_RAW_EPOCH_UNSURE) && !has(own, HR_RAW_EPOCH)) {
        const hr_raw_witness witness = witness_of(column, HR_RAW_EPOCH_UNSURE);
        return hr_fail(err, HR_INVALID_VALUE,
                       "%s: \"%s\" in column \"%s\" is ambiguous: its digits may spell a date, or "
                       "count from 1970; give --time-format, such as %%Y%%m%%d%%H, or --epoch-unit",
                       witness.place, witness.value, hr_raw_column_path(column).text);
    }
    if ((own & ANY_ORDER) == ANY_ORDER) {
        const hr_raw_witness day = witness_of(column, HR_RAW_DAY_LEADS);
        const hr_raw_witness month = witness_of(column, HR_RAW_MONTH_LEADS);
        const hr_raw_shown path = hr_raw_column_path(column);
        return hr_fail(err, HR_INVALID_VALUE,
                       "%s: \"%s\" in column \"%s\" has its month first, but \"%s\" (%s) its day; "
                       "give %s, or --type '%s=string'",
                       month.place, month.value, path.text, day.value, day.place, orders,
                       path.text);
    }
    if (has(own, HR_RAW_ORDER_UNSURE) && judge_order(own, habits) == IN_DOUBT) {
        return fail_doubt(column, HR_RAW_ORDER_UNSURE, "either the day or the month comes first",
                          orders, err);
    }
    return HR_OK;
}

hr_status hr_raw_check_doubts(const hr_raw_tree *tree, hr_error *err) {
    const hr_raw_traits habits = find_habits(tree);
    for (uint32_t i = 1; i < tree->count; i++) {
        const hr_raw_column *column = tree->list[i];
        if (is_in_schema(column) && type_for(column, habits).kind != HR_TYPE_STRING) {
            HR_TRY(check_doubts(column, habits, err));
        }
    }
    return HR_OK;
}

// Why a column is not quite what its values suggest, where no one value is the cause; or NULL.
static const char *explain_type(const hr_raw_column *column) {
    const hr_raw_traits own = column->evidence.traits;
    if (column->type->kind != HR_TYPE_STRING) {
        return has(own, HR_RAW_NANOSECONDS) && has(own, HR_RAW_DISTANT)
                   ? "is cut to microseconds, since nanoseconds reach only from 1677 to 2262"
                   : NULL;
    }
    if (hr_raw_column_is_text(column)) {
        return NULL;
    }
    if (hr_raw_holds_labels(column)) {
        return "is kept as strings, since it seems to hold versions or codes; --type would change "
               "that";
    }
    return has(own, HR_RAW_NO_DOUBLE) && !has(own, HR_RAW_GROUPS_UNSURE)
               ? "is kept as strings, since no type of number holds all its digits; --type would "
                 "change that"
               : NULL;
}

// Returns whether there was anything to say.
static bool note_surprise(const hr_raw_request *request, const hr_raw_column *column,
                          hr_raw_traits habits) {
    const hr_raw_traits own = column->evidence.traits;
    const bool is_string = column->type->kind == HR_TYPE_STRING;
    const hr_raw_shown path = hr_raw_column_path(column);
    hr_raw_traits trait = HR_RAW_TEXT;
    const char *remark = "makes it a column of strings; --null or --type would change that";
    if (is_string && has(own, HR_RAW_TEXT) && column->preferred != NULL &&
        column->preferred->kind != HR_TYPE_STRING) {
        const hr_raw_witness witness = witness_of(column, trait);
        hr_raw_note(request, "%s: \"%s\" turns column \"%s\" of the table from %s into strings",
                    witness.place, witness.value, path.text, hr_type_name(column->preferred).text);
        return true;
    }
    if (is_string && has(own, HR_RAW_OBJECT | HR_RAW_ARRAY)) {
        hr_raw_note(request,
                    "column \"%s\" is kept as JSON text: its values differ in kind, repeat a key, "
                    "have over %d keys, or lie too deep",
                    path.text, HR_RAW_MEMBERS_MAX);
        return true;
    }
    if (explain_type(column) != NULL) {
        hr_raw_note(request, "column \"%s\" %s", path.text, explain_type(column));
        return true;
    }
    if (is_string && has(own, HR_RAW_GROUPS_UNSURE) && !hr_raw_column_is_text(column)) {
        trait = HR_RAW_GROUPS_UNSURE;
        remark = "makes it a column of strings; with --decimal, it would be a number";
    } else if (!is_string && has(own, HR_RAW_POINT_UNSURE) &&
               !has(habits, HR_RAW_POINT | HR_RAW_POINT_GROUPS)) {
        trait = HR_RAW_POINT_UNSURE;
        remark = "is read as a fraction; if its point sets off thousands, give --decimal ,";
    } else if (!has(own, HR_RAW_TEXT) || !has(own, HR_RAW_FAMILIES) || has(own, HR_RAW_CODE)) {
        return false;
    }
    const hr_raw_witness witness = witness_of(column, trait);
    hr_raw_note(request, "%s: \"%s\" in column \"%s\" %s", witness.place, witness.value, path.text,
                remark);
    return true;
}

void hr_raw_note_surprises(const hr_raw_tree *tree) {
    const hr_raw_traits habits = find_habits(tree);
    for (uint32_t i = 1, told = 0; i < tree->count && told < SURPRISES_MAX; i++) {
        const hr_raw_column *column = tree->list[i];
        told += column->type != NULL && note_surprise(tree->rules->request, column, habits);
    }
}
