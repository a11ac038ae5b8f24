// headrace.h: SQL over Arrow IPC files, in a fixed memory budget.
//
// Open an engine, register tables, start queries, and read each result as an Arrow C stream.
// An engine may be used from any number of threads; a query from one at a time, except where a
// function says otherwise. Neither may be used in a child after fork. Pointers may be NULL only
// where that is said. The library never prints, exits or installs a signal handler.
#ifndef HEADRACE_H
#define HEADRACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HR_API __attribute__((visibility("default")))
#define HR_MUST_USE __attribute__((warn_unused_result))

// Later releases may add values; treat any that you do not know as a failure.
typedef enum {
    HR_OK = 0,
    HR_INVALID_ARGUMENT = 1, // A wrong option, name or call order.
    HR_INVALID_SQL = 2,      // Bad syntax, an unknown name, or types that do not fit.
    HR_UNSUPPORTED = 3,      // Valid SQL or a valid file that headrace does not handle.
    HR_INVALID_VALUE = 4,    // An overflow or a failed cast.
    HR_CORRUPT = 5,          // A damaged file.
    HR_IO = 6,               // The system refused, or a file changed during the query.
    HR_NO_MEMORY = 7,        // The budget, or the machine's memory, is too small.
    HR_CANCELLED = 8,
    HR_TIMED_OUT = 9,
    HR_BUSY = 10,      // Too many queries are waiting already; try again later.
    HR_FORBIDDEN = 11, // A user of the server lacks the right.
} hr_status;

// Filled by every call that fails.
typedef struct {
    hr_status status;
    int32_t position; // The byte of the SQL text at fault, counted from 0; or -1.
    char message[1024];
} hr_error;

typedef struct hr_engine hr_engine;
typedef struct hr_query hr_query;
struct ArrowArrayStream; // https://arrow.apache.org/docs/format/CStreamInterface.html

// The release, such as "0.2.0".
HR_API const char *hr_version(void);

// `options` is NULL, or names and values in turn with a NULL at the end:
// {"memory", "2G", "threads", "8", NULL}. They are the engine flags of `headrace query`, without
// the leading dashes. On success the caller owns *out.
HR_API HR_MUST_USE hr_status hr_engine_open(const char *const *options, hr_engine **out,
                                            hr_error *err);

// Names a file, folder, glob or s3:// address as a table, replacing any table of that name. The
// path is looked at afresh by each query.
HR_API HR_MUST_USE hr_status hr_engine_register(hr_engine *engine, const char *name,
                                                const char *path, hr_error *err);

// The same for the folder or s3:// address of a table that ingest made, whose rows DELETE may then
// remove. All other tables are read-only.
HR_API HR_MUST_USE hr_status hr_engine_register_writable(hr_engine *engine, const char *name,
                                                         const char *path, hr_error *err);

// As hr_engine_register, for the rows of an Arrow stream of record batches. It reads the stream to
// its end on this thread, into a temporary file that lasts as long as the table, and releases it,
// also on failure.
HR_API HR_MUST_USE hr_status hr_engine_register_stream(hr_engine *engine, const char *name,
                                                       struct ArrowArrayStream *stream,
                                                       hr_error *err);

// Forgets a table. Queries that have started keep it until they are closed.
HR_API HR_MUST_USE hr_status hr_engine_unregister(hr_engine *engine, const char *name,
                                                  hr_error *err);

// Accepts NULL. Queries that are still open keep what they need until they are closed.
HR_API void hr_engine_close(hr_engine *engine);

// Makes a query of one SQL statement, and does no work yet. On success the caller owns *out.
HR_API HR_MUST_USE hr_status hr_query_open(hr_engine *engine, const char *sql, hr_query **out,
                                           hr_error *err);

// How hr_query_bind reads its text. Later releases may add values.
typedef enum {
    HR_PARAMETER_NULL = 0,    // The text is ignored.
    HR_PARAMETER_BOOLEAN = 1, // "true" or "false".
    HR_PARAMETER_NUMBER = 2,  // As written in SQL: "7", "-1.50", "1e3".
    HR_PARAMETER_DOUBLE = 3,  // The same, or "nan", "inf" or "-inf".
    HR_PARAMETER_STRING =
        4, // UTF-8. Like a quoted literal, it may stand for a date or an interval.
    HR_PARAMETER_BINARY = 5, // Any bytes.

    // Each of these is the text cast to that type. A timestamp keeps nanoseconds if it has any.
    HR_PARAMETER_DATE = 6,
    HR_PARAMETER_TIME = 7,
    HR_PARAMETER_TIMESTAMP = 8,
    HR_PARAMETER_TIMESTAMPTZ = 9,
    HR_PARAMETER_INTERVAL = 10,
} hr_parameter_type;

// Gives a value to the next parameter, $1 first, before the query starts. Copies the text, which
// needs no terminator and is never read as SQL.
HR_API HR_MUST_USE hr_status hr_query_bind(hr_query *query, hr_parameter_type type,
                                           const char *text, size_t size, hr_error *err);

// Plans and starts the query, once. On success the caller owns *out, which may outlive both the
// query and the engine, as may its batches. Releasing it early stops the query. On a busy engine
// this call, and the first for a batch, wait for the query's turn or fail with HR_BUSY (EBUSY).
// CREATE, DROP and SET take effect in this call, for the whole engine, and give no rows.
// So does DELETE, which gives one row with its count.
HR_API HR_MUST_USE hr_status hr_query_stream(hr_query *query, struct ArrowArrayStream *out,
                                             hr_error *err);

// Why the query's stream failed, which the stream itself tells only as an errno and a message.
// Returns the status and fills `err`; or returns HR_OK if it has not failed.
HR_API hr_status hr_query_failure(hr_query *query, hr_error *err);

// How much of its tables the query has scanned, from 0 to 1. From any thread, at any time.
HR_API double hr_query_progress(hr_query *query);

// A figure about the query so far, by its name in `headrace query --stats=json`, such as "wall_s",
// "rows_scanned" or "bytes_read". From any thread, while the query runs or after it.
HR_API HR_MUST_USE hr_status hr_query_statistic(hr_query *query, const char *name, double *out,
                                                hr_error *err);

// Makes the query fail soon with HR_CANCELLED. Safe in any thread, and in a signal handler.
HR_API void hr_query_cancel(hr_query *query);

// Accepts NULL.
HR_API void hr_query_close(hr_query *query);

#ifdef __cplusplus
}
#endif

#endif

// The structs of Arrow's C data and stream interfaces, for a program that has them from no other
// library: define HR_DECLARE_ARROW before including this file. The specification fixes their names,
// layout and guards.
#ifdef HR_DECLARE_ARROW

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

#endif
