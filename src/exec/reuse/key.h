// key.h: names all that one file's partial groups depend on. For one thread at a time.
//
// That is: the operators from the scan to the aggregate, with their types and constants, among
// which are the parameters and now(); the time zone and the installed zone rules; the file's id,
// which a changed file does not keep; and where the file gets each column from, with the values of
// its partitions. A comparison that all of a file's values satisfy is named without its constants,
// so the files in the middle of a sliding window keep their keys.
#pragma once

#include "expr/signature.h"
#include "plan/plan.h"
#include "scan/skip.h"

typedef struct {
    const hr_exec_context *context;
    const hr_plan *scan;
    const hr_table *table;
    hr_signature signature;
    size_t common_bytes; // All keys start with the same so many.
    bool *in_filter;     // These three are by column of the scan.
    hr_bounds *bounds;
    hr_bounds_room *rooms;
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
