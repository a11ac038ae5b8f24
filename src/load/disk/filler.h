// filler.h: writes disk columns in the background, for the columns that queries read.
//
// A column is queued once as many of its rows have been read from the file as the file has. One
// thread, which starts with the first, writes them in turn. It begins only after a while, gives way
// to running scans, and is stopped at once when the engine closes. So no query waits for it, and a
// short process writes nothing. It downloads nothing, and a failure is not reported: the next
// queries queue the column again. It also sweeps the cache (sweep.h) from time to time.
//
// Any thread may call anything, and each call accepts a NULL filler.
#pragma once

#include "format/file.h"
#include "load/store.h"
#include "remote/cache_folder.h"

// Borrows `store`, and `scan_count`, which counts the running scans. The caller owns *out.
HR_MUST_USE hr_status hr_filler_open(const hr_store *store, const _Atomic uint32_t *scan_count,
                                     hr_filler **out, hr_error *err);
// No scan may be running. Waits for the engine's reads.
void hr_filler_close(hr_filler *filler);

// Says that some rows of a column were read from the file itself.
void hr_filler_note_read(hr_filler *filler, const hr_file *file, uint32_t column,
                         uint32_t row_count);
// Passes over the queued columns of files that are being deleted, named as by
// hr_disk_columns_source.
void hr_filler_forget(hr_filler *filler, const hr_disk_entry *sources, size_t count);
