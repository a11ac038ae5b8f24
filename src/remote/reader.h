// reader.h: serves one scan's reads of objects, from their ranges in the disk cache.
//
// A read is cut into parts, one for each range (object.h) that it touches. The range is wanted, and
// once it is on disk its parts are read as those of any local file are, straight into the read's
// pages. It is let go when they have ended. So nothing is downloaded that no read asks for, and no
// room is held for a scan that stalls.
//
// The oldest range that is missing is urgent. The others start as the disk's room and the
// connections allow. If one fails, the reads that wait are cancelled. Whoever starts them again
// through this reader gets the error, and another scan that shares them tries for itself.
#pragma once

#include "io/fetch.h"
#include "remote/disk_cache.h"

// A scan must read this much further ahead to keep every connection busy.
#define HR_REMOTE_AHEAD_BYTES (256 * HR_MIB)

typedef struct hr_remote_reader hr_remote_reader;

// Sets the `submit_remote` of `reader`, which it borrows until it is closed.
HR_MUST_USE hr_status hr_remote_reader_open(hr_disk_cache *cache, hr_reader *reader,
                                            hr_remote_reader **out, hr_error *err);
// Accepts NULL. Comes after the last fetch has started, and before the reader's queue is closed.
// Reads that wait for a download end here, as cancelled. The others end later.
void hr_remote_reader_close(hr_remote_reader *remote);
