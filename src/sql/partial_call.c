#include "sql/partial_call.h"

#include "aggregate/partial.h"

bool hr_call_can_split(const hr_aggregate *call) {
    return !call->distinct && call->order_count == 0 && !hr_aggregate_uses_order(call) &&
           hr_aggregate_state_travels(call);
}

hr_status hr_call_split(hr_logical *logical, hr_node *aggregate, uint32_t index, hr_node *below) {
    hr_aggregate *call = &aggregate->aggregate.calls.items[index];
    const uint32_t result = aggregate->columns.items[aggregate->aggregate.key_count + index];
    const char *name = logical->columns.items[result].field.name;
    hr_arena *arena = logical->builder.arena;
    hr_aggregate *whole = HR_NEW(arena, hr_aggregate, 1, logical->err);
    if (whole == NULL) {
        return HR_NO_MEMORY;
    }
    *whole = *call;
    hr_aggregate first;
    uint32_t column = 0;
    HR_TRY(hr_aggregate_step(whole, NULL, false, arena, &first, logical->err));
    HR_TRY(HR_APPEND(logical->scratch, &below->aggregate.calls, logical->err, first));
    HR_TRY(hr_logical_define(logical, below, name, first.type, NULL, &column));
    const hr_expr *states = hr_logical_read(logical, column, call->position);
    return states != NULL ? hr_aggregate_step(whole, states, true, arena, call, logical->err)
                          : HR_NO_MEMORY;
}
