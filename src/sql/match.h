// match.h: finds what a name stands for. Letter case is ignored, but an exact spelling wins.
// Start, offer every candidate, then read `found` and `ambiguous`.
#pragma once

#include "base/base.h"

typedef struct {
    const char *wanted;
    const char *found; // The candidate's own spelling; NULL while none matches.
    uint32_t value;
    bool exact;
    bool ambiguous; // Another candidate, with another value, matches just as well.
} hr_match;

static inline hr_match hr_match_start(const char *wanted) {
    return (hr_match){.wanted = wanted};
}

void hr_match_offer(hr_match *match, const char *candidate, uint32_t value);

// Whether two names differ at most in letter case.
bool hr_names_match(const char *a, const char *b);
// Whether it so matches one of `names`, which end with NULL.
bool hr_name_is_any(const char *name, const char *const *names);
