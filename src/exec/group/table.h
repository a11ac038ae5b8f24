// table.h: a hash table of groups. For one thread at a time.
#pragma once

#include "exec/group/scatter.h"

// Members above the gap are for callers to read.
typedef struct {
    const hr_group_layout *layout;
    hr_arena heap; // The groups, their long strings and their blobs.
    char **groups; // In order of arrival. The array moves as the table grows; groups never do.
    size_t count;
    size_t lookup_count; // Since it last forgot. Those who find groups by the index add to it.
    char **index;        // As index.h describes. It is freed when the table is cleared.
    size_t index_count;  // A power of two, or 0.
    // While the owner sets this, new groups are made there if they fit, and are not among `groups`.
    // Then the table cannot grow: its owner makes it forget them in time.
    hr_group_scatter *scatter;
    size_t scattered_count; // Since it last forgot.

    uint64_t *slots; // Some bits of the hash above a pointer; or 0. Linear probing.
    size_t slot_count;
    char *spare; // Zeroed groups, not yet in use.
    size_t spare_count;
    bool has_long_texts;
    bool is_set;       // Its slots hold the keys themselves, as hr_group_table_unite puts them.
    bool has_zero_key; // Which no slot of a set can hold.
    bool adopts;       // During a search.
    bool mostly_adds;  // As the last search did.
} hr_group_table;

static inline hr_group_table hr_group_table_make(const hr_group_layout *layout, hr_memory *memory) {
    return (hr_group_table){.layout = layout, .heap = hr_arena_make(memory)};
}

// Sets groups[i] to the group of keys[i], adding it with zeroed states if it is new. `count` is at
// most HR_CHUNK_ROWS. The arrays are apart, and no key is a group of this table.
HR_MUST_USE hr_status hr_group_table_find(hr_group_table *table, char *const *keys, uint32_t count,
                                          char **groups, hr_error *err);

// The same for partial groups with plain states, which outlast the table's use of them. One whose
// key is new becomes the table's group where it lies, and so is its own groups[i].
HR_MUST_USE hr_status hr_group_table_adopt(hr_group_table *table, char *const *partial,
                                           uint32_t count, char **groups, hr_error *err);

// Whether a group is one word of key and nothing else, as in the DISTINCT of a number.
static inline bool hr_groups_are_words(const hr_group_layout *layout) {
    return layout->compared_words == 1 && layout->group_bytes == sizeof(uint64_t) &&
           layout->aggregate_count == 0;
}

// Adds those of such groups that are new, by adopting them or else as copies. A known key is found
// without a look at its group. No other search may use the table, before or until it is cleared.
HR_MUST_USE hr_status hr_group_table_unite(hr_group_table *table, char *const *partial,
                                           uint32_t count, bool adopts, hr_error *err);

// Makes room for so many groups in all.
HR_MUST_USE hr_status hr_group_table_reserve(hr_group_table *table, size_t group_count,
                                             hr_error *err);
// No key finds its group after this, but `groups` stay to be flushed.
void hr_group_table_forget(hr_group_table *table);

size_t hr_group_table_bytes(const hr_group_table *table);

// Forgets the groups, and keeps the slots for as many again.
void hr_group_table_clear(hr_group_table *table);
// Frees everything. The table is then empty, and may be used again.
void hr_group_table_release(hr_group_table *table);
