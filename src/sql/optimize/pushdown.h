// pushdown.h: the part of moving conditions down that concerns joins and CTEs.
#pragma once

#include "sql/logical.h"

// Where the conditions that arrive at a node go.
typedef struct {
    hr_conjuncts above;
    hr_conjuncts input;
    hr_conjuncts build;
} hr_routes;

// If one of `arriving` just tests the mark of the join at *link, makes that a semi or anti join,
// and puts above it a projection that gives the mark as a constant.
HR_MUST_USE hr_status hr_pushdown_resolve_mark(hr_logical *logical, hr_node **link,
                                               const hr_conjuncts *arriving);

// Shares out `arriving` and the join's own conditions, and leaves it those that it must test. It
// may also change the join's kind, and the order of the inner joins below it.
HR_MUST_USE hr_status hr_pushdown_route_join(hr_logical *logical, hr_node *join,
                                             const hr_conjuncts *arriving, hr_routes *routes);

// Records the conditions that arrive at one use of a materialized CTE.
HR_MUST_USE hr_status hr_pushdown_note_use(hr_logical *logical, const hr_node *use,
                                           const hr_conjuncts *arriving);
// Once all its uses are noted: adds to *out conditions that keep every row that some use wants.
HR_MUST_USE hr_status hr_pushdown_merge_uses(hr_logical *logical, const hr_cte *cte,
                                             hr_conjuncts *out);

bool hr_conjuncts_contain(const hr_conjuncts *conjuncts, const hr_expr *condition);
