// outline.h: the metadata of an object, without its data.
//
// A plan needs the footer and the headers of every file, though only some files may fit the disk
// cache, and some are never scanned. So these few ranges come from a whole copy if there is one,
// and otherwise by ranged requests, whose results are kept in the cache as the object's outline.
#pragma once

#include "remote/disk_cache.h"

typedef struct hr_remote_outline hr_remote_outline;

// Borrows its arguments. Blocks while another thread or process has the same outline open, so that
// no range is fetched twice.
HR_MUST_USE hr_status hr_remote_outline_open(hr_disk_cache *cache, hr_io *io,
                                             const hr_remote_file *file, hr_activity *activity,
                                             hr_remote_outline **out, hr_error *err);
// An hr_ranges_function, whose context is the outline. For one thread at a time.
HR_MUST_USE hr_status hr_remote_outline_read(void *outline, const hr_file_range *ranges,
                                             size_t count, hr_activity *activity, hr_error *err);
// Saves what was fetched, if there is room. Accepts NULL.
void hr_remote_outline_close(hr_remote_outline *outline);
