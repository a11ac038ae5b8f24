// partition.h: skips files by their `key=value` folders, before any is opened.
#pragma once

#include "sql/bind/scope.h"

// Numbers the partition columns of a table that is listed but not open, and skips the files that
// the filters around it seem to rule out.
HR_MUST_USE hr_status hr_partitions_guess(hr_binder *binder, hr_node *scan,
                                          const hr_filters *filters);
// Then, once it is open: numbers a column of its files. The time keeps the number that it has.
HR_MUST_USE hr_status hr_partitions_declare_stored(hr_binder *binder, const hr_node *scan,
                                                   const hr_field *field, uint32_t *column);
// After filters are pushed down: adds to the corrections the guesses that they do not bear out.
HR_MUST_USE hr_status hr_partitions_check(hr_binder *binder);
// Then: skips the files that a scan's own conditions rule out, but no guess foresaw.
HR_MUST_USE hr_status hr_partitions_settle(hr_binder *binder);
