// runs.h: partial groups that have left their table, by partition of their hash.
//
// Each flush of a table, or block of a scatter, makes one run: a block with a piece for each
// partition, in memory while there is room and in the spill file after that. In a piece, each group
// is followed by its long strings and blobs. Add from any threads; then read from any threads.
#pragma once

#include "aggregate/function.h"
#include "exec/group/table.h"
#include "spill/overflow.h"

typedef struct hr_group_run hr_group_run;

typedef struct {
    hr_overflow *overflow;
    uint32_t level;
    hr_group_run *_Atomic first;
    _Atomic uint32_t resident_count;
    atomic_bool is_shedding; // Held by the one thread that spills resident runs.
} hr_group_runs;

// Copies every group of `table` into a new run.
HR_MUST_USE hr_status hr_group_runs_add(hr_group_runs *runs, const hr_group_table *table,
                                        hr_error *err);
// Makes a run of the scatter's block, which it takes even on failure. For level 0.
HR_MUST_USE hr_status hr_group_runs_take(hr_group_runs *runs, hr_group_scatter *scatter,
                                         hr_error *err);
// While runs are being added: spills those in memory that the grant no longer covers.
HR_MUST_USE hr_status hr_group_runs_shed(hr_group_runs *runs, hr_error *err);
bool hr_group_runs_have(const hr_group_runs *runs, uint32_t partition);
// The size of a partition; or 0 if some of it is spilled.
size_t hr_group_runs_resident_bytes(const hr_group_runs *runs, uint32_t partition);
// Of all partitions, spilled or not.
uint64_t hr_group_runs_bytes(const hr_group_runs *runs);
void hr_group_runs_release(hr_group_runs *runs);

// Reads the groups of one partition. Only one reader may read each.
typedef struct {
    const hr_group_runs *runs;
    const hr_group_layout *layout;
    uint32_t partition;
    const hr_group_run *next_run;
    const hr_group_run *next_to_ask;
    size_t asked_bytes; // Of spilled pieces that are on their way, and not yet loaded.
    hr_buffer loaded;
    char *at;
    char *end;
    bool is_resident; // The groups last lent stay where they are until the runs are released.
} hr_partition_reader;

hr_partition_reader hr_partition_reader_make(const hr_group_runs *runs,
                                             const hr_group_layout *layout, uint32_t partition);
// Lends up to `capacity` groups until the next call. *count is 0 at the end.
HR_MUST_USE hr_status hr_partition_read(hr_partition_reader *reader, char **groups,
                                        uint32_t capacity, uint32_t *count, hr_error *err);
void hr_partition_reader_release(hr_partition_reader *reader);
