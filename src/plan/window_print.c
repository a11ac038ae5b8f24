// window_print.c: window calls as SQL, for EXPLAIN.
#include <inttypes.h>

#include "plan/recognition.h"

static void print_bound(const char *before, hr_frame_bound bound, hr_buffer *out) {
    hr_buffer_append_text(out, before);
    if (bound.offset != NULL) {
        hr_expr_print(bound.offset, out);
        hr_buffer_append_byte(out, ' ');
    }
    hr_buffer_append_text(out, hr_frame_bound_name(bound.kind));
}

static void print_key(hr_window_key key, hr_buffer *out) {
    hr_expr_print(key.value, out);
    hr_buffer_printf(out, "%s%s", key.descending ? " DESC" : "",
                     key.nulls_first ? " NULLS FIRST" : "");
}

static void print_function(const hr_window_call *call, hr_buffer *out) {
    const hr_aggregate *bound = &call->call;
    const uint32_t first_key = bound->argument_count - bound->order_count;
    const bool has_value = call->function >= HR_WINDOW_LAG;
    hr_buffer_printf(out, "%s(", bound->name);
    if (has_value) {
        hr_expr_print(bound->arguments[0], out);
    }
    if (call->function == HR_WINDOW_NTILE || call->function == HR_WINDOW_LAG ||
        call->function == HR_WINDOW_LEAD || call->function == HR_WINDOW_NTH_VALUE) {
        hr_buffer_append_text(out, has_value ? ", " : "");
        if (call->number_varies) {
            hr_expr_print(bound->arguments[first_key - 1], out);
        } else {
            hr_buffer_printf(out, "%" PRId64, call->number);
        }
    }
    if (call->has_default) {
        hr_buffer_append_text(out, ", ");
        hr_expr_print(bound->arguments[1], out);
    }
    const char *separator = call->function >= HR_WINDOW_NTILE ? " ORDER BY " : "ORDER BY ";
    for (uint32_t i = 0; i < bound->order_count; i++) {
        hr_buffer_append_text(out, i == 0 ? separator : ", ");
        print_key((hr_window_key){bound->arguments[first_key + i], bound->order[i].descending,
                                  bound->order[i].nulls_first},
                  out);
    }
    hr_buffer_append_text(out, call->ignores_nulls ? " IGNORE NULLS)" : ")");
}

static void print_call(const hr_window_call *call, hr_buffer *out) {
    static const char *const units[] = {" RANGE BETWEEN ", " ROWS BETWEEN ", " GROUPS BETWEEN "};
    static const char *const exclusions[] = {"", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP",
                                             " EXCLUDE TIES"};
    if (call->function == HR_WINDOW_AGGREGATE) {
        hr_aggregate_print(&call->call, out);
    } else {
        print_function(call, out);
    }
    if (hr_window_call_reads_frame(call)) {
        print_bound(units[call->frame.unit], call->frame.start, out);
        print_bound(" AND ", call->frame.end, out);
        hr_buffer_append_text(out, exclusions[call->frame.exclusion]);
    }
}

void hr_window_print(const hr_window_plan *plan, hr_buffer *out) {
    if (plan->calls->recognition != NULL) {
        hr_recognition_print(plan, out);
    } else {
        for (uint32_t i = 0; i < plan->call_count; i++) {
            hr_buffer_append_text(out, i == 0 ? "" : ", ");
            print_call(&plan->calls[i], out);
        }
    }
    const hr_window *over = &plan->over;
    hr_buffer_append_text(out, " OVER (");
    for (uint32_t i = 0; i < over->partition_count; i++) {
        hr_buffer_append_text(out, i == 0 ? "PARTITION BY " : ", ");
        hr_expr_print(over->partition[i], out);
    }
    const char *separator = over->partition_count > 0 ? " ORDER BY " : "ORDER BY ";
    for (uint32_t i = 0; i < over->order_count; i++) {
        hr_buffer_append_text(out, i == 0 ? separator : ", ");
        print_key(over->order[i], out);
    }
    hr_buffer_append_byte(out, ')');
}
