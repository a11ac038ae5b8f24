// joint_schema.h: one schema for many files, and where each file keeps each of its columns.
#pragma once

#include "format/file.h"
#include "table/drift.h"

// One of the schemas that the files have. Most tables have only one.
typedef struct {
    const hr_file *example; // The first file that has it.
    const uint32_t *fields; // For each joint column: its place in this schema, or HR_NO_FIELD.
} hr_variant;

typedef struct {
    hr_schema schema; // The files' columns in order of first sight, then the partition columns.
    uint32_t file_column_count;
    const hr_variant *variants;
    uint32_t variant_count;
    const uint32_t *file_variants; // For each file.
    // For each of the files' columns: the first variant that conflicts with what comes before it,
    // or HR_NO_FIELD.
    const uint32_t *conflicts;
} hr_joint_schema;

// A column of the files that has a partition key's name is that key's. The columns of
// `remembered`, unless it is NULL, come first, and those that differ in kind then become strings.
// *out lives in `arena`, and borrows from the files and the schemas.
HR_MUST_USE hr_status hr_joint_schema_make(const hr_file *const *files, uint32_t file_count,
                                           const hr_schema *remembered, const hr_schema *partitions,
                                           hr_arena *arena, hr_joint_schema *out, hr_error *err);

// Fails, naming two files, if the types of one of the files' columns conflict.
HR_MUST_USE hr_status hr_joint_schema_check(const hr_joint_schema *joint, uint32_t column,
                                            hr_memory *memory, hr_error *err);
