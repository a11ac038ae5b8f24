// keys.h: names all that a scan's rows of one file depend on, so that what is computed from them
// can be remembered (cache/partials.h). For one thread at a time.
//
// That is: the columns and the filter, with their types and constants, among which are the
// parameters and now(); the time zone and the installed zone rules; the file's id, which a changed
// file does not keep; and where the file gets each column from, with the values of its partitions.
// A comparison that all of a file's values satisfy is named without its constants, so the files in
// the middle of a sliding window keep their keys.
#pragma once

#include "expr/signature.h"
#include "scan/scan.h"
#include "scan/skip.h"

typedef enum { HR_KEYS_OF_GROUPS, HR_KEYS_OF_RULED_OUT_ROWS } hr_scan_keys_use;

typedef struct {
    hr_signature signature; // Before it is sealed, its owner signs whatever else counts.
    const hr_store *store;
    hr_scan_request request;
    size_t common_bytes; // All keys start with the same so many.
    bool *in_filter;     // These three are by column of the scan.
    hr_bounds *bounds;
    hr_bounds_room *rooms;
} hr_scan_keys;

// Borrows what `request` does. *keys must stay where it is until `arena` is released.
HR_MUST_USE hr_status hr_scan_keys_init(hr_scan_keys *keys, const hr_store *store,
                                        const hr_scan_request *request, hr_scan_keys_use use,
                                        hr_arena *arena, hr_error *err);
// False if something cannot be named, and there are no keys.
bool hr_scan_keys_seal(hr_scan_keys *keys);

// Each lends a key until the next call, and returns false if there is none.
bool hr_scan_key_of_file(hr_scan_keys *keys, uint32_t file, hr_bytes *out);
// For any files of the table of that name, and any span of time. No answer may depend on it.
bool hr_scan_key_of_table(hr_scan_keys *keys, const char *name, hr_bytes *out);
