// recognition.c: MATCH_RECOGNIZE as SQL, for EXPLAIN.
#include "plan/recognition.h"

#include <inttypes.h>

static void print_condition(const hr_pattern_variable *variable, const char *kind,
                            const hr_expr *condition, hr_buffer *out) {
    if (condition != NULL) {
        hr_buffer_printf(out, ", %s%s AS ", variable->name.data, kind);
        hr_expr_print(condition, out);
    }
}

void hr_recognition_print(const hr_window_plan *plan, hr_buffer *out) {
    static const char *const rows[] = {
        [HR_ONE_ROW] = "ONE ROW PER MATCH",
        [HR_ALL_ROWS] = "ALL ROWS PER MATCH",
        [HR_ALL_ROWS_BUT_EMPTY] = "ALL ROWS PER MATCH OMIT EMPTY MATCHES",
        [HR_ALL_ROWS_AND_UNMATCHED] = "ALL ROWS PER MATCH WITH UNMATCHED ROWS"};
    const hr_recognition *recognition = plan->calls->recognition;
    hr_buffer_printf(out, "PATTERN (%s)", recognition->written);
    for (uint32_t i = 0; i < recognition->variable_count; i++) {
        const hr_pattern_variable *variable = &recognition->variables[i];
        if (variable->own_input != HR_NO_COLUMN) {
            print_condition(variable, "", plan->calls->call.arguments[variable->own_input], out);
        }
        print_condition(variable, "", variable->nearby, out);
        print_condition(variable, " (backtracking)", variable->dependent, out);
        for (uint32_t j = 0; j < recognition->deadline_count; j++) {
            const hr_deadline *deadline = &recognition->deadlines[j];
            if ((deadline->variables >> i) & 1) {
                hr_buffer_printf(out, ", %s WITHIN %" PRId64 " OF %s", variable->name.data,
                                 deadline->steps, recognition->terms[deadline->term].name);
            }
        }
    }
    hr_buffer_printf(out, ", %s", rows[recognition->rows]);
    if (recognition->skip != HR_SKIP_PAST_LAST_ROW) {
        hr_buffer_printf(out, " SKIP TO %s",
                         recognition->skip == HR_SKIP_TO_NEXT_ROW ? "NEXT ROW"
                                                                  : recognition->skip_target.name);
    }
    for (uint32_t i = 1; i < plan->call_count; i++) {
        hr_buffer_printf(out, "%s%s", i == 1 ? " MEASURES " : ", ", plan->calls[i].term->name);
    }
}
