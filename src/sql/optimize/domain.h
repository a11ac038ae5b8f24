// domain.h: the distinct values of the outer columns that a subquery reads.
//
// Pushing a domain into the subquery has it compute its rows for all those values at once, each
// row with a copy of the values that it belongs to (Neumann and Kemper, "Unnesting Arbitrary
// Queries"). A set of `copies` has one column for each of the domain's.
#pragma once

#include "sql/rename.h"

typedef struct {
    hr_logical *logical;
    const uint32_t *columns; // The outer columns, ascending.
    uint32_t count;
    hr_cte *values; // Has an output for each.
} hr_domain;

// Sets domain->values, from the `copies` in `rows`.
HR_MUST_USE hr_status hr_domain_fill(hr_domain *domain, hr_node *rows, const uint32_t *copies);
// Whether the tree reads one of the outer columns.
bool hr_domain_is_read(const hr_domain *domain, hr_node *node);
// Leaves no read of the outer columns in the tree at *link, and sets *copies to its own.
HR_MUST_USE hr_status hr_domain_push(const hr_domain *domain, hr_node **link,
                                     const uint32_t **copies);
// Adds the conditions that two sets of copies hold the same values.
HR_MUST_USE hr_status hr_domain_match(const hr_domain *domain, const uint32_t *left,
                                      const uint32_t *right, hr_conjuncts *out);
// Has each correlated CTE in the tree that reads only these outer columns compute its rows for
// all their values. Its uses then pick their own rows with a filter that reads the outer columns.
HR_MUST_USE hr_status hr_domain_enter_ctes(const hr_domain *domain, hr_node **link);
