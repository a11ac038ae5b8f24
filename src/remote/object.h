// object.h: an object whose metadata has been read, and the ranges in which its data is cached.
//
// The ranges begin where the columns of each batch do, so a query downloads little but its own
// columns. They depend on the object alone, so every query and process asks for the same ones, and
// each is one entry of the disk cache. Small neighbours are joined, since a request costs as much
// as many bytes do, and a large column is cut, so that it comes on several connections.
//
// Each range is then widened to whole pages, which a direct read needs. So neighbours may share
// one.
//
// It never changes, and any thread may use it.
#pragma once

#include "io/fetch.h"
#include "remote/disk_cache.h"

// A request for each column of a smaller batch would cost more than the other columns do.
#define HR_REMOTE_BATCH_BYTES_MIN HR_MIB

typedef struct {
    hr_disk_cache *cache;
    hr_io *io;
    hr_remote_file file;
    hr_disk_entry whole;
    const uint64_t *borders; // Where each range begins, and then the object's size.
    size_t range_count;
} hr_remote_object;

// Makes the object of a remote `io_file`, in `arena`, which must last while the file is read. From
// now on the file's blocking reads go to its outline. `columns` lie inside the file, and may
// overlap; they are sorted and not kept. Copies `file`.
HR_MUST_USE hr_status hr_remote_object_attach(hr_disk_cache *cache, hr_io *io,
                                              const hr_remote_file *file, hr_io_file *io_file,
                                              hr_extent *columns, size_t count, hr_arena *arena,
                                              hr_error *err);
const hr_remote_object *hr_remote_object_of(const hr_io_file *io_file);

// These two look at the disk. The range that serves the byte at `offset` is the whole object if the
// cache has a copy of that.
hr_object_range hr_remote_object_find_range(const hr_remote_object *object, uint64_t offset);
bool hr_remote_object_is_cached(const hr_remote_object *object, uint64_t offset);
