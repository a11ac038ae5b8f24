// operator.h: the two ends of a pipeline: a source (provider/source.h) and a sink.
//
// A pipeline runs in lanes, one task each. A lane takes a morsel from the source and moves its
// chunks into the sink. Calls for one lane never overlap; different lanes run at once. No call may
// block. Each operator embeds one of these structs.
#pragma once

#include "plan/plan.h"
#include "provider/source.h"

// The end of a pipeline. Most need all of their input before they give any row, as a sort does.
typedef struct hr_sink hr_sink;
struct hr_sink {
    // Borrows `chunk`, which is not empty, for the call. Morsels come in any order.
    hr_status (*consume)(hr_sink *sink, const hr_lane *lane, const hr_chunk *chunk, hr_error *err);
    // Called for each lane, in parallel, when the source has no more for it. May be NULL.
    hr_status (*finish_lane)(hr_sink *sink, const hr_lane *lane, hr_error *err);
    // Called once, after every lane. *out gives the result, with morsels handed out in ascending
    // order; the caller closes it before the sink. Heavy work belongs in that source's morsels,
    // where it runs on every core.
    hr_status (*finish)(hr_sink *sink, hr_source **out, hr_error *err);
    // At any point, once no other call is running.
    void (*close)(hr_sink *sink);

    bool takes_masks;           // Its source is a scan, and it looks at hr_lane.masked.
    const hr_column_uses *uses; // Only with such a source; or NULL.

    // Only for a sink that gives rows while it still takes them: the source that `finish` will
    // return, and the calls that pace the lanes.
    hr_source *stream;
    // Asked before each chunk. False parks the lane until the sink wakes it.
    bool (*admit)(hr_sink *sink, const hr_lane *lane);
    void (*end_morsel)(hr_sink *sink, const hr_lane *lane);
};

// Each borrows its arguments. On success the caller owns *out.
HR_MUST_USE hr_status hr_sort_open(const hr_exec_context *context, const hr_plan *plan,
                                   hr_sink **out, hr_error *err);
HR_MUST_USE hr_status hr_group_open(const hr_exec_context *context, const hr_plan *plan,
                                    hr_sink **out, hr_error *err);
// Has such a sink write, once it has all its rows, about how many bytes its lanes' groups take. The
// place may be NULL.
void hr_group_report_size(hr_sink *sink, uint64_t *size_bytes);
HR_MUST_USE hr_status hr_window_open(const hr_exec_context *context, const hr_plan *plan,
                                     hr_sink **out, hr_error *err);
