// partials.h: bytes that queries have computed and may need again, each under a key that is
// compared whole. exec/reuse says what they mean. They have a fixed share of the budget, within
// which the least recently used go first. Any thread may use the store.
#pragma once

#include "memory/arena.h"

typedef struct hr_partials hr_partials;

// Borrows `budget`, and adds itself as a reclaimer. On success the caller owns *out.
HR_MUST_USE hr_status hr_partials_open(hr_memory *budget, hr_partials **out, hr_error *err);
// Accepts NULL. No value may still be held.
void hr_partials_close(hr_partials *partials);

size_t hr_partials_limit_bytes(const hr_partials *partials);
bool hr_partials_is_empty(hr_partials *partials);

// Copies both, and replaces any value that the key has. Without the memory it does nothing.
void hr_partials_put(hr_partials *partials, hr_bytes key, hr_bytes value);
// *value is held until `arena` is released, and has any alignment. Its data is NULL for none.
HR_MUST_USE hr_status hr_partials_find(hr_partials *partials, hr_bytes key, hr_arena *arena,
                                       hr_bytes *value, hr_error *err);
