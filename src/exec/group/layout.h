// layout.h: the bytes of a group.
//
//   | compared words | carried words | states |
//
// Two keys are equal when their compared words are. These hold each column at a fixed offset
// (floats in canonical form, intervals as their span, zeros under a null), then a null bit for
// each. A string of up to 15 bytes lies in its 16-byte slot. A longer one leaves its hash and size
// there and a pointer among the carried words, and only then must bytes be compared too. A null
// string is marked in its slot, so a key of strings alone has no null bits. An interval carries its
// first spelling. A key that is being looked up has the same form.
//
// A nested value is kept as a string: its canonical packed bytes. If its type has intervals, its
// first spelling follows as a second half, which is neither hashed nor compared.
#pragma once

#include <string.h>

#include "aggregate/function.h"
#include "vector/hash.h"

#define HR_PARTITION_BITS 7
#define HR_PARTITION_COUNT (1U << HR_PARTITION_BITS)
// Each level splits a partition of the one above by further bits.
#define HR_PARTITION_LEVELS 3

#define HR_SHORT_TEXT_MAX 15
#define HR_LONG_TEXT_TAG (UINT64_C(0xFF) << 56)
#define HR_NULL_TEXT_TAG (HR_SHORT_TEXT_MAX + 1)

// The last byte is the size of a short text, or the tag of a long one or a null.
typedef struct {
    uint64_t words[2];
} hr_text_slot;

typedef struct {
    hr_storage storage;
    uint32_t offset;
    uint32_t carried_offset; // Strings and intervals.
    const hr_type *nested;   // The type of the values that these strings stand for; or NULL.
    bool carries_spelling;   // The strings have a second half.
} hr_key_column;

typedef struct {
    const hr_key_column *columns;
    uint32_t column_count;
    const hr_key_column *texts; // The string columns again.
    uint32_t text_count;
    bool has_nested;
    bool may_be_null;
    uint32_t nulls_offset;
    uint32_t compared_words;
    uint32_t key_bytes;

    const hr_aggregate *aggregates;
    const uint32_t *state_offsets;
    const bool *borrows_state; // It only reads the state that an earlier aggregate keeps.
    uint32_t aggregate_count;
    const uint32_t *blob_offsets;
    uint32_t blob_count;
    uint32_t collector_count; // Of the states that grow with their rows.
    uint32_t group_bytes;
} hr_group_layout;

// Borrows `aggregates`. Unless keys `may_be_null`, they have no null bits.
HR_MUST_USE hr_status hr_group_layout_make(const hr_expr *const *keys, uint32_t key_count,
                                           bool may_be_null, const hr_aggregate *aggregates,
                                           uint32_t aggregate_count, hr_arena *arena,
                                           hr_group_layout *out, hr_error *err);

static HR_ALWAYS_INLINE uint64_t hr_fold_product(uint64_t a, uint64_t b) {
    const hr_u128 product = (hr_u128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Calls `kernel` with a count of compared words after its other arguments: a constant, if they are
// few.
#define HR_FOR_WORDS(words, kernel, ...)                                                           \
    ((words) == 1   ? kernel(__VA_ARGS__, 1)                                                       \
     : (words) == 2 ? kernel(__VA_ARGS__, 2)                                                       \
     : (words) == 3 ? kernel(__VA_ARGS__, 3)                                                       \
     : (words) == 4 ? kernel(__VA_ARGS__, 4)                                                       \
     : (words) == 5 ? kernel(__VA_ARGS__, 5)                                                       \
                    : kernel(__VA_ARGS__, words))

// One multiplication takes in two words.
static HR_ALWAYS_INLINE uint64_t hr_key_hash(const char *key, uint32_t compared_words) {
    const uint64_t *words = (const uint64_t *)key;
    uint64_t hash = UINT64_C(0x9E3779B97F4A7C15);
    for (uint32_t i = 0; i < compared_words; i += 2) {
        const uint64_t next = i + 1 < compared_words ? words[i + 1] : 0;
        hash = hr_fold_product(words[i] ^ UINT64_C(0xD6E8FEB86659FD93), next ^ hash);
    }
    return hr_fold_product(hash, UINT64_C(0xA0761D6478BD642F));
}

static inline uint32_t hr_partition_of(uint64_t hash, uint32_t level) {
    return (uint32_t)(hash << (level * HR_PARTITION_BITS) >> (64 - HR_PARTITION_BITS));
}

// Whether a group's states are whole in its own bytes, so that it can live outside a table's heap.
static inline bool hr_has_plain_states(const hr_group_layout *layout) {
    return layout->blob_count == 0 && layout->collector_count == 0;
}

// 0 if the text is short or null.
static inline size_t hr_long_text_size(const hr_key_column *column, const char *key) {
    uint64_t last_word = 0;
    memcpy(&last_word, key + column->offset + sizeof last_word, sizeof last_word);
    return last_word >= HR_LONG_TEXT_TAG ? last_word - HR_LONG_TEXT_TAG : 0;
}

// The part of a text that tells it from others.
static inline size_t hr_compared_text_size(const hr_key_column *column, size_t size) {
    return size >> column->carries_spelling;
}

static inline const char **hr_long_text_pointer(const hr_key_column *column, char *key) {
    return (const char **)(key + column->carried_offset);
}

// In a run, a group's long texts follow it, each padded to a whole word.
static HR_ALWAYS_INLINE size_t hr_packed_texts_bytes(const hr_group_layout *layout,
                                                     const char *key) {
    size_t size_bytes = 0;
    for (uint32_t i = 0; i < layout->text_count; i++) {
        size_bytes += hr_align_up(hr_long_text_size(&layout->texts[i], key), sizeof(uint64_t));
    }
    return size_bytes;
}

// Returns the end of the padding. `size` is not 0.
static inline char *hr_put_padded(char *at, const void *data, size_t size) {
    char *end = at + hr_align_up(size, sizeof(uint64_t));
    memset(end - sizeof(uint64_t), 0, sizeof(uint64_t));
    memcpy(at, data, size);
    return end;
}

// Copies the group's long texts to behind it, points it at them, and returns their end.
static HR_ALWAYS_INLINE char *hr_pack_texts(const hr_group_layout *layout, char *group) {
    char *at = group + layout->group_bytes;
    for (uint32_t i = 0; i < layout->text_count; i++) {
        const size_t size = hr_long_text_size(&layout->texts[i], group);
        const char **text = hr_long_text_pointer(&layout->texts[i], group);
        if (size > 0) {
            char *copy = at;
            at = hr_put_padded(copy, *text, size);
            *text = copy;
        }
    }
    return at;
}
