// key.h: names all that one file's partial groups depend on. For one thread at a time.
//
// That is what its rows depend on (scan/keys.h), and the operators from the scan to the aggregate,
// with their types and constants.
#pragma once

#include "plan/plan.h"
#include "scan/keys.h"

typedef struct {
    const hr_exec_context *context;
    const hr_plan *scan;
    const hr_table *table;
    hr_scan_keys of_scan;
} hr_reuse_keys;

// Only FILTERs and PROJECTs lie between `aggregate` and `scan`, which reads files. *out lives in
// `arena`; or is NULL, if something in the plan cannot be named.
HR_MUST_USE hr_status hr_reuse_keys_open(const hr_exec_context *context, const hr_plan *aggregate,
                                         const hr_plan *scan, hr_arena *arena, hr_reuse_keys **out,
                                         hr_error *err);

// Each lends a key until the next call, and returns false if there is none.
bool hr_reuse_key_of_file(hr_reuse_keys *keys, uint32_t file, hr_bytes *out);
// For notes on the query over any files and any span of time. No answer depends on those.
bool hr_reuse_key_of_query(hr_reuse_keys *keys, hr_bytes *out);
