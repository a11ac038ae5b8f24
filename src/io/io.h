// io.h: bytes of files into given memory, by one of several methods.
//
// Open the hr_io, then files. To fetch a range of data, ask hr_io_file_route when read-ahead
// reaches it, and take the route that it names. Metadata comes through the blocking
// hr_io_file_read. Any thread may call anything here. Every error names its file. `activity` may
// always be NULL.
#pragma once

#include "base/activity.h"
#include "memory/memory.h"

typedef struct hr_io hr_io;
typedef struct hr_io_file hr_io_file;

typedef enum { HR_IO_AUTO, HR_IO_URING, HR_IO_PREAD, HR_IO_MMAP } hr_io_method;

typedef struct {
    hr_io_method method;       // Any but HR_IO_AUTO is used or fails.
    uint32_t thread_count;     // Rings, or threads of the pread pool; 0 to follow the drives.
    size_t in_flight_bytes;    // 0 to follow the drives, within an eighth of the budget.
    uint32_t descriptor_max;   // 0 for a share of RLIMIT_NOFILE.
    const char *device_folder; // For tests: in place of /sys/dev/block. Or NULL.
} hr_io_options;

// Borrows `budget`, from which files and the buffers of blocking reads are allocated.
HR_MUST_USE hr_status hr_io_open(hr_memory *budget, const hr_io_options *options, hr_io **out,
                                 hr_error *err);
// Waits until every submitted read has ended and its `done` has returned.
void hr_io_drain(hr_io *io);
// Accepts NULL. Drains; by then every file must have been released.
void hr_io_close(hr_io *io);

// The most that may be in flight. It grows as files are opened on further drives.
size_t hr_io_in_flight_bytes_max(const hr_io *io);

// The members of hr_activity.io_paths.
enum {
    HR_PATH_URING = 1 << 0,      // Direct, through io_uring.
    HR_PATH_PREAD = 1 << 1,      // Direct, through pread.
    HR_PATH_BUFFERED = 1 << 2,   // Through the page cache, for want of a better way.
    HR_PATH_PAGE_CACHE = 1 << 3, // Copied from pages that the kernel already held.
    HR_PATH_MMAP = 1 << 4,
};

// Names a set of paths, as "uring" or "uring+page-cache". The empty set gets the name of the
// method that stands ready.
void hr_io_name_paths(const hr_io *io, uint32_t paths, char *name, size_t capacity);

typedef struct {
    uint64_t read_bytes; // From storage, since the hr_io was opened.
    uint64_t read_count;
    uint64_t in_flight_bytes;
    uint64_t queued_count; // Reads that wait for their turn.
    uint32_t descriptor_count;
} hr_io_stats;

void hr_io_read_stats(hr_io *io, hr_io_stats *out);

// Records every read from now on. Borrows `trace` until the hr_io is closed.
void hr_io_set_trace(hr_io *io, hr_trace *trace);

typedef enum {
    HR_READ_FAULT_ERROR, // The read fails with EIO.
    HR_READ_FAULT_SHORT, // It brings only some of its bytes, and the rest must be asked for again.
    HR_READ_FAULT_END,   // It brings none, as if the file had shrunk.
    HR_READ_FAULT_RETRY, // It is interrupted.
    HR_READ_FAULT_COUNT,
} hr_read_fault;

// Strikes reads on every route.
hr_fault *hr_io_fault(hr_io *io, hr_read_fault kind);

// ---- Files ----

// One version of one file. It has no padding, so it may be hashed and compared as bytes.
typedef struct {
    uint64_t device;
    uint64_t inode;
    uint64_t size_bytes;
    int64_t changed_ns;
    int64_t modified_ns;
} hr_file_id;

bool hr_file_id_equal(const hr_file_id *a, const hr_file_id *b);

// What `path` names now, without opening it. Fails unless that is a regular file.
HR_MUST_USE hr_status hr_io_file_identify(const char *path, hr_file_id *out, hr_error *err);

// The caller owns one reference to *out. Descriptors are pooled, so any number of files may be
// open: one that lost its descriptor is reopened by path, and fails if it is no longer the same.
// Counts in activity->files_opened.
HR_MUST_USE hr_status hr_io_file_open(hr_io *io, const char *path, hr_activity *activity,
                                      hr_io_file **out, hr_error *err);
// For a finished temporary file with no path. Takes `descriptor`, even on failure. `name` is for
// messages. Such a file is read through the page cache, whatever the method.
HR_MUST_USE hr_status hr_io_file_adopt(hr_io *io, int descriptor, const char *name,
                                       hr_io_file **out, hr_error *err);
// For an unchanging copy of some data, which comes and goes at `location`. It opens nothing yet,
// and reads fail while the copy is away. `name` serves as its path. It is never mapped.
HR_MUST_USE hr_status hr_io_file_open_copy(hr_io *io, const char *name, const char *location,
                                           uint64_t size_bytes, hr_io_file **out, hr_error *err);
// For a file whose bytes this module cannot reach. Its blocking reads must be diverted, and its
// data comes only through a fetch whose reader has `submit_remote`.
HR_MUST_USE hr_status hr_io_file_open_remote(hr_io *io, const char *name, const hr_file_id *id,
                                             hr_io_file **out, hr_error *err);
bool hr_io_file_is_remote(const hr_io_file *file);
hr_io_file *hr_io_file_retain(hr_io_file *file);
// Accepts NULL. Never allocates, so a reclaimer may call it.
void hr_io_file_release(hr_io_file *file);

const char *hr_io_file_path(const hr_io_file *file);
const hr_file_id *hr_io_file_identity(const hr_io_file *file);
uint64_t hr_io_file_size(const hr_io_file *file);

// Fails if a write to the file has begun since it was opened. Bytes that were read before a check
// that passes all belong to the version that hr_io_file_identity names.
HR_MUST_USE hr_status hr_io_file_check_unchanged(hr_io_file *file, hr_error *err);

// ---- Blocking reads, at any alignment, into any memory ----

typedef struct {
    uint64_t offset;
    size_t size_bytes;
    void *into;
} hr_file_range;

// For metadata, and counted as such. Both fail on a range that ends past the file, and check
// that the file is unchanged afterwards. They wait only for I/O threads, never for a worker.
HR_MUST_USE hr_status hr_io_file_read(hr_io_file *file, uint64_t offset, size_t size_bytes,
                                      void *into, hr_activity *activity, hr_error *err);
// Keeps many reads in flight, and merges neighbours if the ranges ascend. Stops if cancelled.
HR_MUST_USE hr_status hr_io_file_read_many(hr_io_file *file, const hr_file_range *ranges,
                                           size_t count, hr_activity *activity, hr_error *err);

typedef hr_status hr_ranges_function(void *context, const hr_file_range *ranges, size_t count,
                                     hr_activity *activity, hr_error *err);
// Sends those two calls to `read` instead. For a file that no other thread uses yet.
void hr_io_file_divert(hr_io_file *file, hr_ranges_function *read, void *context);
void *hr_io_file_diversion_context(const hr_io_file *file);

// ---- Data ----

typedef enum {
    HR_ROUTE_SUBMIT, // Call hr_read_submit now.
    HR_ROUTE_COPY, // Call hr_io_file_copy just before use, so that the bytes stay in the CPU cache.
    HR_ROUTE_LEND, // Call hr_io_file_lend just before use. The kernel has been told to read ahead.
} hr_route;

// Costs a system call or two. Fails on a range that ends past the file.
HR_MUST_USE hr_status hr_io_file_route(hr_io_file *file, uint64_t offset, size_t size_bytes,
                                       hr_route *route, hr_error *err);

// Copies through the page cache to any memory, and checks that the file is unchanged. It is right
// for any range, but blocks for pages that the kernel does not hold.
HR_MUST_USE hr_status hr_io_file_copy(hr_io_file *file, uint64_t offset, size_t size_bytes,
                                      void *into, hr_activity *activity, hr_error *err);

// Only after HR_ROUTE_LEND. *data lies in the file's mapping, which lasts while the caller holds
// a reference to `file`. The bytes follow the file, so check that it is unchanged after using them.
HR_MUST_USE hr_status hr_io_file_lend(hr_io_file *file, uint64_t offset, size_t size_bytes,
                                      hr_activity *activity, const void **data, hr_error *err);

typedef struct hr_read hr_read;
typedef struct hr_read_queue hr_read_queue;

// The reads of one query or scan, started in order. Queues take turns. Embedded in its owner;
// every member is private.
struct hr_read_queue {
    hr_io *io;
    hr_activity *activity;
    hr_read *first;
    hr_read *last;
    hr_read_queue *next;
    hr_read_queue *previous;
    int64_t credit_bytes;
    bool for_metadata;
    bool has_had_turn;
};

// Embedded in its owner, which sets the first five members. From hr_read_submit until `done`, the
// read and its pages belong to this module, and the owner keeps its reference to the file.
struct hr_read {
    hr_io_file *file;
    uint64_t offset;   // Any alignment.
    size_t size_bytes; // At least 1.
    void *pages;       // hr_read_span bytes, aligned to HR_PAGE_BYTES. All may be overwritten.
    // Called once, with no lock held, most often on an I/O thread, so it only hands over: it may
    // wake a task, submit, release or free (the read too), but never waits.
    void (*done)(hr_read *read);

    hr_read_queue *queue;
    hr_read *next;
    hr_read *previous;
    size_t issued_bytes;
    uint32_t piece_count;
    int failure;
};

// The size of the whole pages that hold a range.
static inline size_t hr_read_span(uint64_t offset, size_t size_bytes) {
    return hr_align_up(offset % HR_PAGE_BYTES + size_bytes, HR_PAGE_BYTES);
}

// Where the byte at `offset` lands.
static inline void *hr_read_data(const hr_read *read) {
    return (char *)read->pages + read->offset % HR_PAGE_BYTES;
}

// Borrows `activity` until the queue is closed.
void hr_read_queue_open(hr_io *io, hr_activity *activity, hr_read_queue *queue);
// Never waits. Reads that have not started end here, on this thread, with HR_CANCELLED. The others
// end later, and touch neither the queue nor its activity.
void hr_read_queue_close(hr_read_queue *queue);

// For a range that hr_io_file_route accepted, or any part of it. Never blocks, and never calls
// `done` itself, though another thread may do so before this returns.
void hr_read_submit(hr_read_queue *queue, hr_read *read);
// After `done`, on a worker: words the read's failure, or checks that the file is unchanged.
HR_MUST_USE hr_status hr_read_check(const hr_read *read, hr_error *err);
// For a read of a remote file, which is made of other reads: it fails as `part`
// did, if that failed. A `part` of NULL was never started, and so the read is cancelled.
void hr_read_inherit(hr_read *read, const hr_read *part);
