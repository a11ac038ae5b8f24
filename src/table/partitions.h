// partitions.h: the columns that `key=value` folders make, with one row for each listed file.
#pragma once

#include "expr/expr.h"
#include "format/file.h"
#include "table/listing.h"
#include "table/partition_key.h"

#define HR_PARTITION_KEYS_MAX 64

typedef struct {
    hr_schema schema;
    const hr_partition_key *keys;
    uint32_t file_count;
} hr_partitions;

// *out lives in `arena`, and borrows from the listing's paths.
HR_MUST_USE hr_status hr_partitions_parse(const hr_listing *listing, hr_arena *arena,
                                          hr_partitions *out, hr_error *err);

// Gives each key that `files` hold as a column their type for it, and sets *changed if one had
// another. `files` has an entry for each listed file, which is NULL for one that is not open.
// Copies of *partitions are not affected.
HR_MUST_USE hr_status hr_partitions_adopt_types(hr_partitions *partitions,
                                                const hr_file *const *files, hr_arena *arena,
                                                bool *changed, hr_error *err);

hr_folder_claim hr_partitions_claim(const hr_partitions *partitions, uint32_t key, uint32_t file);
// Fails, naming `path`, if the file's folder does not spell a value of the key's type.
HR_MUST_USE hr_status hr_partitions_check_value(const hr_partitions *partitions, uint32_t key,
                                                uint32_t file, const char *path, hr_error *err);
// HR_CONSTANT, of length 1.
hr_vector hr_partitions_value(const hr_partitions *partitions, uint32_t key, uint32_t file);

// Sets pruned[file] where `condition` can be computed from certain values, and is not true.
// A column after the partitions' has no such values.
HR_MUST_USE hr_status hr_partitions_prune(const hr_partitions *partitions, const hr_expr *condition,
                                          hr_memory *memory, bool *pruned, hr_error *err);
