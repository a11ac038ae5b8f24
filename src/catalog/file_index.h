// file_index.h: opens files of any format, and remembers their metadata by path. It trusts that
// only while the path names the same version of the same file. Any thread may use the index.
#pragma once

#include "format/file.h"
#include "load/store.h"

typedef struct hr_remote_file hr_remote_file;

// The index keeps metadata inside `budget`, and adds itself as a reclaimer: open it after the
// cache, so that slices are given up first. Close it after the cache and before the I/O layer,
// when no file is held any more. Accepts NULL.
HR_MUST_USE hr_status hr_file_index_open(hr_memory *budget, hr_file_index **out, hr_error *err);
void hr_file_index_close(hr_file_index *index);

// Has the index know one more format, which it borrows, beside those that are built in. Call it
// before any file is opened.
void hr_file_index_add_format(hr_file_index *index, const hr_file_format *format);

// Sets out[i] to the regular file at paths[i] as it is now. Blocks while it reads
// many at once, so it is not for a worker. On success the caller releases each; on failure all
// are NULL, and the error names the file.
HR_MUST_USE hr_status hr_files_open(const hr_store *store, hr_activity *activity,
                                    const char *const *paths, size_t count, const hr_file **out,
                                    hr_error *err);

// As hr_files_open, with the disk cache connected. It reads only metadata: the data of such a file
// can be read while a want for it is ready.
HR_MUST_USE hr_status hr_files_open_remote(const hr_store *store, hr_activity *activity,
                                           const hr_remote_file *remotes, size_t count,
                                           const hr_file **out, hr_error *err);

// Reads the headers that these files have deferred, many at once. Blocks. Passes over NULL files.
HR_MUST_USE hr_status hr_files_read_headers(const hr_store *store, hr_activity *activity,
                                            const hr_file *const *files, size_t count,
                                            hr_error *err);

// Calls `visit` for each of `count` files, of which `waiting_count` will wait for the disk, on
// threads that are started for that. Blocks.
HR_MUST_USE hr_status hr_files_visit(const hr_store *store, size_t count, size_t waiting_count,
                                     hr_visit_function *visit, void *context, hr_error *err);

// Opens a pipe, or standard input if `path` is "-". The first call copies it to its end
// into a temporary file, which serves every later call for as long as the index lives.
HR_MUST_USE hr_status hr_file_open_pipe(const hr_store *store, hr_activity *activity,
                                        const char *path, const hr_file **out, hr_error *err);

// Opens a file that has no path, and so stays out of the index. Takes the caller's reference to
// `io`. On success the caller releases *out.
HR_MUST_USE hr_status hr_file_open_adopted(const hr_store *store, hr_activity *activity,
                                           hr_io_file *io, const hr_file **out, hr_error *err);
