// pattern.h: the PATTERN and SUBSET of MATCH_RECOGNIZE, and the names that they give.
#pragma once

#include "plan/recognition.h"
#include "sql/bind/scope.h"

typedef struct {
    const char *name; // In upper case, unless it was quoted.
    uint64_t variables;
} hr_variable_set;

typedef struct {
    HR_ARRAY(hr_variable_set) sets; // Each variable by itself, and then the subsets.
    uint32_t variable_count;
} hr_pattern_names;

// `node` is a RECOGNIZE. *names starts as zeros.
HR_MUST_USE hr_status hr_bind_pattern(hr_binder *binder, const hr_ast *node,
                                      hr_pattern_names *names, hr_automaton *out);
// Sets *index to the set that a NAME means, which with `takes_subsets` may be a subset.
HR_MUST_USE hr_status hr_bind_variable(hr_binder *binder, const hr_pattern_names *names,
                                       const hr_ast *name, bool takes_subsets, uint32_t *index);
