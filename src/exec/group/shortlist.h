// shortlist.h: leaves out of a merge the partial groups that cannot pass a cutoff (cutoff.h).
//
// Under ORDER BY count(*) DESC LIMIT 10, nearly every group is merged only to be dropped. Once the
// sort has a threshold, a partition's counts are first added up by hash alone, in an array of bytes
// that fits the CPU's cache. Keys that share a byte only raise it, so no group reaches the
// threshold unless its byte does. All parts of a group have one byte, so it is whole or absent.
#pragma once

#include "exec/group/runs.h"

typedef struct {
    char **groups; // They lie in the runs. NULL if there is no list.
    size_t count;

    hr_memory *memory;
    size_t block_bytes;
} hr_shortlist;

typedef struct {
    const hr_states *states; // Of an aggregate that has `gains`.
    int64_t least;           // No group is wanted whose result is less.
    size_t bytes_max;        // For the list.
} hr_shortlist_request;

// Takes a reader that has not begun, and reads it to its end. If a list would not pay, it makes
// none, and leaves the reader as it was. The caller releases *out, even after a failure.
HR_MUST_USE hr_status hr_shortlist_make(hr_partition_reader *reader, hr_shortlist_request request,
                                        hr_shortlist *out, hr_error *err);
void hr_shortlist_release(hr_shortlist *list);
