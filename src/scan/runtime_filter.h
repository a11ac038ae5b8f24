// runtime_filter.h: the values of a column that an operator can use, learned as the statement runs
// and told to the scans below it. A join gives the keys of its build side, and a top-N its bound.
//
// A filter passes every row until it is set. It may always pass rows that it need not, so its
// operator must still test them. One operator sets it, and any thread may read it.
#pragma once

#include "expr/bounds.h"
#include "expr/mask.h"
#include "task/workers.h"

#define HR_FILTER_FEW_MAX 32

// Its owner zeroes it and sets `memory`. The other members are private.
typedef struct {
    hr_memory *memory;
    _Atomic uint32_t holder_count;
    atomic_bool is_set;
    bool keeps_nulls;
    // For numbers of up to 64 bits, in the order of hr_runtime_filter_order.
    _Atomic uint64_t lowest;
    _Atomic uint64_t highest;
    uint64_t few[HR_FILTER_FEW_MAX]; // All of them, if `few_count` is not 0.
    uint32_t few_count;
    // NULL; or a bit for each number from `lowest` on; or a Bloom filter.
    uint64_t *words;
    size_t word_count;
    bool is_bitmap;
} hr_runtime_filter;

// A filter as one scan is to apply it.
typedef struct {
    hr_runtime_filter *filter;
    uint32_t column; // By position in the scan's output.
    // The rows go on to be grouped, and a group must be whole or absent. Otherwise the scan may
    // leave out a filter that drops little.
    bool is_required;
} hr_scan_filter;

// The operator and each scan hold it while they are open. The last to let go frees its bits.
void hr_runtime_filter_retain(hr_runtime_filter *filter);
void hr_runtime_filter_release(hr_runtime_filter *filter);

// Passes the values of a flat vector from `first_row` on, using at most `bytes_max`. Call it at
// most once. Integers may be of another width than the scan's. Without memory it does nothing.
void hr_runtime_filter_set_keys(hr_runtime_filter *filter, const hr_vector *keys,
                                uint32_t first_row, bool nulls_match, size_t bytes_max,
                                hr_workers *workers);

// A number's place in an order that is the same for every width. The storage is at most F64.
uint64_t hr_runtime_filter_order(hr_storage storage, const void *data, size_t row);
// Passes the numbers between two such places, both included. It may be called again with a tighter
// range and the same `keeps_nulls`, by one thread at a time.
void hr_runtime_filter_set_range(hr_runtime_filter *filter, uint64_t lowest, uint64_t highest,
                                 bool keeps_nulls);

// No signed integer below this passes. It is INT64_MIN while nulls pass.
int64_t hr_runtime_filter_floor(const hr_runtime_filter *filter);

// Whether the filter is just a bound on one side, as a top-N's is, which a column of this storage
// can be tested for as a range of keys. No null passes it.
bool hr_runtime_filter_bound(const hr_runtime_filter *filter, hr_storage storage,
                             hr_key_range *out);

// Narrows *rows to those that pass. Their index lives in `arena`.
HR_MUST_USE hr_status hr_runtime_filter_apply(const hr_runtime_filter *filter,
                                              const hr_vector *vector, hr_arena *arena,
                                              hr_rows *rows, hr_error *err);
// Does the same to a mask, which is quicker while it has many rows; or returns false, if that
// cannot be done for this filter and vector.
bool hr_runtime_filter_mask(const hr_runtime_filter *filter, const hr_vector *vector,
                            hr_mask *mask);
// False only if no value of the storage within the bounds is wanted.
bool hr_scan_filter_may_match(const hr_scan_filter *use, hr_storage storage,
                              const hr_bounds *bounds);
