// hash.h: 64-bit hashes of rows, for hash tables and partitions. Values of one storage that
// compare.h finds equal have one hash, in any encoding and in any process. All bits are mixed, so
// a table may use the low ones and a partition the high ones. Nothing here allocates or fails.
#pragma once

#include "vector/vector.h"

// A bijection in which every bit of the input moves every bit of the output.
static inline uint64_t hr_hash_word(uint64_t word) {
    word = (word ^ (word >> 32)) * UINT64_C(0xD6E8FEB86659FD93);
    word = (word ^ (word >> 32)) * UINT64_C(0xD6E8FEB86659FD93);
    return word ^ (word >> 32);
}

// The hash of a sequence, from that of its start and that of one more value. Order matters.
static inline uint64_t hr_hash_combine(uint64_t start, uint64_t next) {
    return ((start ^ (start >> 29)) * UINT64_C(0x9E3779B97F4A7C15)) + next;
}

uint64_t hr_hash_bytes(hr_bytes bytes);

uint64_t hr_vector_hash_row(const hr_vector *vector, uint32_t row);

// `hashes` has one entry for each position of `rows`. The first column of a key sets them, and
// each further one is combined with them.
void hr_vector_hash(const hr_vector *vector, hr_rows rows, uint64_t *hashes);
void hr_vector_hash_more(const hr_vector *vector, hr_rows rows, uint64_t *hashes);
