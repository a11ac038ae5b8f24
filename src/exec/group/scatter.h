// scatter.h: makes groups right in the partitions of a run. For one thread at a time.
//
// Where most keys are new, a large table misses the CPU's caches on every row and is then copied
// to a run anyway. So the table stays small, and only remembers where the latest groups lie. A key
// that it has forgotten gets another group, and the merge joins the two.
#pragma once

#include "exec/group/layout.h"

#define HR_SCATTER_SAMPLE_STEP 256
#define HR_SCATTER_SAMPLE_BITS 32768
#define HR_SCATTER_PREFETCH_BYTES 192

// One block, with an equal room for each partition, in which groups lie as runs.h describes.
typedef struct {
    char *block; // Or NULL.
    size_t room_bytes;
    char *next[HR_PARTITION_COUNT];
    bool is_full; // A group did not fit its room.
    // While this is above 0, a key gets a new group without being looked up, as so few were found.
    uint32_t blind_rounds;
    bool is_uneven; // Its partitions have filled at very different rates, so it is never blind
                    // again.

    // Over all the blocks so far. One key in HR_SCATTER_SAMPLE_STEP sets a bit of `sample`.
    uint64_t group_count;
    uint64_t group_bytes;
    uint64_t key_estimate;
    uint8_t sample[HR_SCATTER_SAMPLE_BITS / 8];
} hr_group_scatter;

static inline char *hr_scatter_room(const hr_group_scatter *scatter, uint32_t partition) {
    return scatter->block + partition * scatter->room_bytes;
}

static inline size_t hr_scatter_used_bytes(const hr_group_scatter *scatter) {
    size_t used_bytes = 0;
    for (uint32_t partition = 0; partition < HR_PARTITION_COUNT; partition++) {
        used_bytes += (size_t)(scatter->next[partition] - hr_scatter_room(scatter, partition));
    }
    return used_bytes;
}

// A new group with zeroed states, or NULL if its partition is full. `words` is the layout's count
// of compared words, as a constant.
static HR_ALWAYS_INLINE char *hr_scatter_add(hr_group_scatter *scatter,
                                             const hr_group_layout *layout, const char *key,
                                             uint64_t hash, uint32_t words) {
    const uint32_t partition = hr_partition_of(hash, 0);
    char *group = scatter->next[partition];
    const bool carries = words >= 2 && layout->key_bytes > words * sizeof(uint64_t);
    const size_t size_bytes =
        layout->group_bytes + (carries ? hr_packed_texts_bytes(layout, key) : 0);
    if (HR_UNLIKELY(size_bytes > (size_t)(hr_scatter_room(scatter, partition + 1) - group))) {
        scatter->is_full = true;
        return NULL;
    }
    scatter->next[partition] = group + size_bytes;
    // The CPU's own prefetcher cannot follow so many streams.
    __builtin_prefetch(group + HR_SCATTER_PREFETCH_BYTES, 1);
    for (size_t at = 64; at < HR_MIN(size_bytes, HR_SCATTER_PREFETCH_BYTES); at += 64) {
        __builtin_prefetch(group + HR_SCATTER_PREFETCH_BYTES + at, 1);
    }
    memcpy(group, key, words * sizeof(uint64_t));
    const size_t key_words = carries ? layout->key_bytes / sizeof(uint64_t) : words;
    for (size_t i = words, end = layout->group_bytes / sizeof(uint64_t); i < end; i++) {
        uint64_t word = i < key_words ? ((const uint64_t *)key)[i] : 0;
        __asm__("" : "+r"(word)); // So few words are not worth a call of memset, or vector code.
        ((uint64_t *)group)[i] = word;
    }
    if (carries) {
        hr_pack_texts(layout, group);
    }

    scatter->group_count++;
    scatter->group_bytes += size_bytes;
    if (HR_UNLIKELY(hash % HR_SCATTER_SAMPLE_STEP == 0)) {
        const size_t bit = hash / HR_SCATTER_SAMPLE_STEP % HR_SCATTER_SAMPLE_BITS;
        scatter->key_estimate += hr_bit_get(scatter->sample, bit) ? 0 : HR_SCATTER_SAMPLE_STEP;
        hr_bit_set(scatter->sample, bit);
    }
    return group;
}
