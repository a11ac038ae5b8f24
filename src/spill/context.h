// context.h: the memory, temporary space and lanes that a running statement may use.
#pragma once

#include "base/activity.h"
#include "load/store.h"
#include "memory/grant.h"

// What the operators of one statement share. It outlives them.
typedef struct {
    const hr_store *store;
    hr_memory *memory;
    hr_activity *activity;
    uint32_t lane_count;
    // The most that one sink may hold, over all its lanes. It asks the account's grant as it grows.
    size_t operator_bytes;
} hr_exec_context;
