// deadline.h: which rows meet an hr_deadline. For one thread at a time.
#pragma once

#include "exec/match/rows.h"

// What is known so far, since the rows that meet a deadline all lie before those that miss it.
typedef struct {
    int64_t origin; // The position of the earlier value; or -1.
    hr_i128 limit;  // The greatest value that meets it.
    int64_t met_before;
    int64_t missed_from;
} hr_deadline_watch;

static const hr_deadline_watch hr_no_origin = {.origin = -1};

// Learns whether the first of `positions`, and some after it, meet the deadline that counts from
// `origin`. All are in one partition, and `origin` is the earliest.
HR_MUST_USE hr_status hr_deadline_look(hr_deadline_watch *self, hr_match_rows *rows,
                                       const hr_deadline *deadline, int64_t origin,
                                       hr_span positions, hr_error *err);
