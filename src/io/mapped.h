// mapped.h: the mmap method. A file is mapped whole when first needed, and until it is released.
#pragma once

#include "io/file.h"

// Clears *mapped if too many files are mapped already.
HR_MUST_USE hr_status hr_mapped_open(hr_io_file *file, bool *mapped, hr_error *err);
void hr_mapped_close(hr_io_file *file);

// Starts reading a range into the page cache, unless it is there. The file need not be mapped.
void hr_mapped_read_ahead(hr_io_file *file, uint64_t offset, size_t size_bytes);
// Counts bytes taken from the page cache: as read from storage, so far as read-ahead fetched them.
void hr_mapped_count(hr_io_file *file, hr_activity *activity, uint32_t path, size_t size_bytes);
