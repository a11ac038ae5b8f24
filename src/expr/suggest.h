// suggest.h: finds the known name that a mistyped one most likely meant. Letter case is ignored.
// Start, offer every candidate, then read `best`.
#pragma once

#include "base/base.h"

typedef struct {
    const char *wanted;
    const char *best;    // Borrowed from a candidate; NULL while none is near enough.
    size_t distance_max; // What a candidate must not exceed to become the best.
} hr_suggestion;

// Borrows `wanted`.
hr_suggestion hr_suggest_start(const char *wanted);
// Of equally near candidates, the first wins.
void hr_suggest_offer(hr_suggestion *suggestion, const char *candidate);
