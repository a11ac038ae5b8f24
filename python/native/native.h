// native.h: what the files of the extension module share.
//
// Every function needs the GIL unless it says otherwise. One that fails returns NULL or -1 with an
// exception set. Objects are complete once made, so there is no __init__ to skip or to repeat.
#pragma once

#define HR_DECLARE_ARROW
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/front_end.h"
#include "api/stream.h"
#include "cluster/cluster.h"

// ---- module.c ----

// Raises the exception for `err`. Returns NULL.
PyObject *hr_py_raise(const hr_error *err);
// Raises the exception class of that name from headrace._errors. Returns NULL.
PyObject *hr_py_raise_named(const char *name, const char *message);
// Fills `err` and returns `status`. Needs no GIL.
hr_status hr_py_fail(hr_error *err, hr_status status, const char *message);

// The bytes objects of a tuple, with a NULL at the end. They are lent by the tuple; the caller
// frees the array with PyMem_Free.
const char **hr_py_texts(PyObject *tuple);

// Adds `counts`, which end with a NULL name, to `dict` and returns it. Takes over `dict`, which
// may be NULL.
PyObject *hr_py_add_counts(PyObject *dict, const hr_named_count *counts);

// Makes a type, adds it to the module, and keeps it in *out for good.
int hr_py_add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **out);
// The last step of a type's tp_dealloc.
void hr_py_free(PyObject *self);

// ---- wait.c ----

int hr_py_wait_init(void);

// Differs in a forked child, which has an object's memory but none of its threads, and must not
// touch its locks. Needs no GIL.
unsigned hr_py_generation(void);
#define HR_PY_FORKED "an engine does not survive a fork; open a new one in this process"

// In place of PyEval_RestoreThread.
void hr_py_retake_gil(PyThreadState *state);

// Work that blocks. Neither function has the GIL, and `run` may be on another thread.
typedef struct {
    hr_status (*run)(void *context, hr_error *err);
    void (*cancel)(void *context); // Makes `run` end soon.
    void *context;
} hr_py_job;

// Runs the job without the GIL. On the main thread, signal handlers run meanwhile, and one that
// raises cancels the job. Returns only once the job has ended.
int hr_py_call(const hr_py_job *job);

// The same for a callback that another library makes, on any thread, with or without the GIL. An
// exception from a signal handler is raised when the main thread next runs Python code.
hr_status hr_py_call_from_c(const hr_py_job *job, hr_error *err);

// For a job's `run`: calls `function` on the thread that asked for the job, and waits for it.
void hr_py_call_back(void (*function)(void *context), void *context);

// ---- engine.c ----

int hr_py_add_engine(PyObject *module);

// Lends the engine of a _native.Engine, which stays open until it is given back.
hr_engine *hr_py_engine_borrow(PyObject *engine);
void hr_py_engine_give_back(PyObject *engine);

// Sums over an engine's queries that have ended. They may outlive the engine.
typedef struct hr_py_totals hr_py_totals;
hr_py_totals *hr_py_totals_retain(PyObject *engine);
// Adds one query, and drops the reference. Needs no GIL.
void hr_py_totals_add(hr_py_totals *totals, const hr_query_stats *stats);

// ---- query.c ----

int hr_py_add_query(PyObject *module);

// In place of Query.start: lends the query of a _native.Query that has not started, until
// hr_py_query_end fixes its statistics and closes it.
hr_query *hr_py_query_claim(PyObject *query);
void hr_py_query_end(PyObject *query);

// Waits for rows from the stream that Query.start gave, and visits those that are ready, with the
// GIL. Returns 1 if there may be more, or 0 at the end. It fails if `visit` sets an exception.
int hr_py_query_visit(PyObject *query, PyObject *capsule, hr_stream_visitor *visit, void *context);
// The engine's query, once it has started and until it ends. The caller closes it.
hr_query *hr_py_query_retain(PyObject *query);

// ---- rows.c and preview.c: methods of _native.Query ----

int hr_py_rows_init(void);
PyObject *hr_py_query_next_rows(PyObject *query, PyObject *stream);
PyObject *hr_py_query_preview(PyObject *query, PyObject *stream);

// ---- arrow.c ----

int hr_py_add_arrow(PyObject *module);

// Moves `stream` into a new capsule; or releases it.
PyObject *hr_py_stream_capsule(struct ArrowArrayStream *stream);
// The stream in a capsule, if nobody has taken it yet.
struct ArrowArrayStream *hr_py_capsule_stream(PyObject *capsule);
// Moves `batch` into a new capsule; or releases it.
PyObject *hr_py_batch_capsule(struct ArrowArray *batch);
// False if there is no memory. Needs no GIL.
bool hr_py_copy_schema(const struct ArrowSchema *schema, struct ArrowSchema *out);
// A capsule with a copy of `schema`.
PyObject *hr_py_schema_capsule(const struct ArrowSchema *schema);
// (name, format, flags, children, dictionary), the last two in the same form.
PyObject *hr_py_describe_schema(const struct ArrowSchema *schema);

// ---- relay.c ----

typedef struct {
    struct ArrowArrayStream stream; // For the job, which must release it.
    struct ArrowArrayStream source;
    atomic_bool is_cancelled; // Makes `stream` fail at its next batch.
} hr_py_relay;

// Takes over the stream in `capsule`. *out must not move.
int hr_py_relay_open(PyObject *capsule, hr_py_relay *out);

// ---- ingest.c ----

int hr_py_add_ingest(PyObject *module);

// ---- cluster.c ----

int hr_py_add_cluster(PyObject *module);
