// eager_aggregation.h: groups a table of facts by its join keys before it is joined, where that
// leaves far fewer rows. The joins and the real grouping then handle each of those groups once,
// and merge its partial results (Yan and Larson, "Eager Aggregation and Lazy Aggregation").
#pragma once

#include "sql/logical.h"

// Runs once the joins are planned. Every aggregate keeps its columns, and their types.
HR_MUST_USE hr_status hr_logical_aggregate_eagerly(hr_logical *logical, hr_query_tree *query);
