#include "exec/group/sample.h"

#include <stdlib.h>
#include <string.h>

#include "base/order.h"
#include "vector/hash.h"

#define PAUSE_CHUNKS 32
#define LOWER_HALF ((uint64_t)UINT32_MAX)

hr_status hr_group_sample_make(uint32_t size, hr_arena *arena, hr_group_sample *out,
                               hr_error *err) {
    *out =
        (hr_group_sample){.bound = UINT64_MAX,
                          .size = size,
                          .hashes = HR_NEW(arena, uint64_t, size + size / 2 + HR_CHUNK_ROWS, err)};
    return out->hashes != NULL ? HR_OK : HR_NO_MEMORY;
}

static size_t number_bytes(const hr_vector *key) {
    return hr_storage_in(key->storage, HR_STORAGES_WORD) ? hr_storage_bytes(key->storage) : 0;
}

// The widest number, which is the likeliest to have many values; or else the first key.
static const hr_vector *leading_key(const hr_vector *keys, uint32_t key_count) {
    const hr_vector *leading = keys;
    for (uint32_t i = 1; i < key_count; i++) {
        leading = number_bytes(&keys[i]) > number_bytes(leading) ? &keys[i] : leading;
    }
    return leading;
}

// Leaves the hashes of the kept rows at the start of `hashes`.
static hr_rows keep_within(uint64_t bound, hr_rows rows, uint32_t *kept, uint64_t *hashes) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint64_t hash = hashes[i];
        kept[count] = hr_rows_at(rows, i);
        hashes[count] = hash;
        count += hash <= bound;
    }
    return (hr_rows){kept, count};
}

static hr_rows select_rows(uint64_t bound, const hr_vector *keys, uint32_t key_count, hr_rows rows,
                           uint32_t *kept, uint64_t *hashes) {
    const hr_vector *leading = leading_key(keys, key_count);
    uint64_t whole[HR_CHUNK_ROWS];
    hr_vector_hash(leading, rows, hashes);
    memcpy(whole, hashes, rows.count * sizeof *whole);
    for (const hr_vector *key = keys; key < keys + key_count; key++) {
        if (key != leading) {
            hr_vector_hash_more(key, rows, whole);
        }
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        hashes[i] = (hashes[i] & ~LOWER_HALF) | (whole[i] & LOWER_HALF);
    }
    return keep_within(bound, rows, kept, hashes);
}

hr_rows hr_group_sample_narrow(uint64_t bound, const hr_vector *keys, uint32_t key_count,
                               hr_rows rows, uint32_t *kept) {
    const hr_vector *leading = leading_key(keys, key_count);
    if (bound == UINT64_MAX || key_count < 2 || number_bytes(leading) == 0) {
        return rows;
    }
    uint64_t hashes[HR_CHUNK_ROWS];
    hr_vector_hash(leading, rows, hashes);
    return keep_within(bound | LOWER_HALF, rows, kept, hashes);
}

hr_rows hr_group_sample_select(uint64_t bound, const hr_vector *keys, uint32_t key_count,
                               hr_rows rows, uint32_t *kept) {
    uint64_t hashes[HR_CHUNK_ROWS];
    return bound == UINT64_MAX ? rows : select_rows(bound, keys, key_count, rows, kept, hashes);
}

static void keep_least(hr_group_sample *sample) {
    uint64_t *hashes = sample->hashes;
    qsort(hashes, sample->count, sizeof *hashes, hr_order_u64);
    uint32_t count = 0;
    for (uint32_t i = 0; i < sample->count && count < sample->size; i++) {
        if (count == 0 || hashes[i] != hashes[count - 1]) {
            hashes[count++] = hashes[i];
        }
    }
    sample->count = sample->sorted_count = count;
    sample->bound = count == sample->size ? hashes[count - 1] : UINT64_MAX;
}

hr_rows hr_group_sample_add(hr_group_sample *sample, const hr_vector *keys, uint32_t key_count,
                            hr_rows rows, uint32_t *kept) {
    if (sample->pause > 0) {
        sample->pause--;
        return rows;
    }
    uint64_t hashes[HR_CHUNK_ROWS];
    const hr_rows selected = select_rows(sample->bound, keys, key_count, rows, kept, hashes);
    const uint32_t known_count = sample->count;
    for (uint32_t i = 0; i < selected.count; i++) {
        if (bsearch(&hashes[i], sample->hashes, sample->sorted_count, sizeof *hashes,
                    hr_order_u64) == NULL) {
            sample->hashes[sample->count++] = hashes[i];
        }
    }
    // Few keys are grouped faster than they are hashed here, and a lane may always keep more rows.
    const bool drops_little = selected.count > rows.count / 8;
    sample->pause = sample->count == known_count && drops_little ? PAUSE_CHUNKS : 0;
    if (sample->count - sample->sorted_count > sample->size / 2) {
        keep_least(sample);
    }
    return selected;
}
