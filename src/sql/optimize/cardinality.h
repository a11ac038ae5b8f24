// cardinality.h: estimates of how many rows a node gives, and how many values a column has.
//
// A scan's filter is tried on a sample of its table. Where there is no sample, guesses stand in,
// and are kept cautious so that a filtered table of events is not taken for smaller than a lookup.
// No estimate bears on a result, so nothing here fails: it guesses instead.
#pragma once

#include "sql/logical.h"

// Sets node->rows from those of its inputs. A join must have its keys, and its sides as written.
void hr_estimate_rows(hr_logical *logical, hr_node *node);
// The distinct values of a column whose node is estimated; or 0, if nothing is known.
double hr_estimate_column_values(hr_logical *logical, uint32_t column);
// The share of rows, or of pairs of rows, that a conjunct outside a scan keeps.
double hr_estimate_share(hr_logical *logical, hr_conjunct conjunct);

// A value that is compared for equality, and an estimated node whose rows it is computed from.
typedef struct {
    const hr_expr *value;
    const hr_node *node;
    double distinct_count;
    // How many values those were picked from, as far as the others can tell. It is larger only for
    // the key of a filtered lookup table.
    double domain_count;
} hr_equated;

// Sets the counts of values that are equated with each other. One of which nothing is
// known is taken to refer to the key of the smallest table among them.
void hr_estimate_distinct(hr_logical *logical, hr_equated *values, uint32_t count);
// Whether it has about as many values as its node has rows.
bool hr_equated_is_unique(const hr_equated *value);
// Columns that make a key together are far from independent. This is how many values such a key
// has, from the product and the largest of their counts.
double hr_estimate_compound_key(double product, double largest, const hr_node *a, const hr_node *b);
