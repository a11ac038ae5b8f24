// _native.Query: one run of a statement.
//
// Starting it gives a stream, which any library may read and release on any thread, even after the
// interpreter has gone. So the two share a `run` that holds no Python object. The engine's query is
// closed as soon as the stream ends, and the Query keeps only what there is to tell about it.
#include "native.h"

#include <errno.h>
#include <pthread.h>

#include "api/query.h"

#define ONE_READER "a stream has one reader at a time"

#define BEING_READ 1U
#define RELEASED 2U

typedef struct {
    _Atomic int references;
    unsigned generation;
    hr_py_totals *totals;
    struct ArrowSchema schema; // Once started.

    atomic_uint stream_state; // Whoever sets BEING_READ may use the two below.
    struct ArrowArrayStream rows;
    int code; // What get_next returns once `rows` is released.

    pthread_mutex_t lock; // Guards the rest, and is never held for long.
    hr_query *query;      // NULL once it has ended.
    hr_query_stats final_stats;
    hr_error error;
} run;

typedef struct {
    PyObject base;
    run *run;
    bool is_claimed; // Somebody else will end the run.
    bool has_schema;
} query_object;

static PyTypeObject *query_type;

// ---- Without the GIL ----

static bool is_inherited(const run *self) {
    return self->generation != hr_py_generation();
}

static void cancel_run(run *self) {
    if (is_inherited(self)) {
        return;
    }
    pthread_mutex_lock(&self->lock);
    if (self->query != NULL) {
        hr_query_cancel(self->query);
    }
    pthread_mutex_unlock(&self->lock);
}

// Only for the one that reads the run, or would have.
static void end_run(run *self) {
    hr_query *query = self->query;
    if (query == NULL || is_inherited(self)) {
        return;
    }
    if (self->rows.release != NULL) {
        self->rows.release(&self->rows);
    }
    pthread_mutex_lock(&self->lock);
    hr_query_read_stats(query, &self->final_stats);
    self->query = NULL;
    pthread_mutex_unlock(&self->lock);
    hr_py_totals_add(self->totals, &self->final_stats);
    hr_query_close(query);
}

static void release_run(run *self) {
    if (is_inherited(self) || --self->references > 0) {
        return;
    }
    if (self->schema.release != NULL) {
        self->schema.release(&self->schema);
    }
    pthread_mutex_destroy(&self->lock);
    free(self);
}

typedef struct {
    run *run;
    struct ArrowArray *batch; // NULL to wait for rows, and leave them for a visit.
} request;

static void cancel_request(void *context) {
    cancel_run(((request *)context)->run);
}

static hr_status start_run(void *context, hr_error *err) {
    run *self = ((request *)context)->run;
    hr_query_allow_rewind(
        self->query); // DuckDB keeps each scan under a LIMIT until its query ends.
    const hr_status status = hr_query_stream(self->query, &self->rows, err);
    if (status == HR_OK && self->rows.get_schema(&self->rows, &self->schema) != 0) {
        return hr_py_fail(err, HR_NO_MEMORY, self->rows.get_last_error(&self->rows));
    }
    return status;
}

static hr_status read_batch(void *context, hr_error *err) {
    (void)err;
    const request *asked = context;
    run *self = asked->run;
    bool has_ended = false;
    if (asked->batch != NULL) {
        self->code = self->rows.get_next(&self->rows, asked->batch);
        has_ended = asked->batch->release == NULL;
    } else {
        self->code = hr_stream_wait(&self->rows, &has_ended);
    }
    if (self->code != 0) {
        pthread_mutex_lock(&self->lock);
        (void)hr_query_failure(self->query, &self->error);
        pthread_mutex_unlock(&self->lock);
    }
    if (has_ended) {
        end_run(self);
    }
    return HR_OK;
}

// ---- The stream ----

// Arrow forbids two calls at once, but pyarrow lets one thread, or a signal handler, read or close
// a reader while another is reading. So these refuse a second reader, and a release is finished by
// the reader that it interrupts.

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    const run *self = stream->private_data;
    if (self == NULL) {
        return EINVAL;
    }
    return hr_py_copy_schema(&self->schema, out) ? 0 : ENOMEM;
}

static void finish_release(run *self) {
    end_run(self);
    release_run(self);
}

static bool begin_read(run *self) {
    unsigned idle = 0;
    return self != NULL && !is_inherited(self) &&
           atomic_compare_exchange_strong(&self->stream_state, &idle, BEING_READ);
}

static void end_read(run *self) {
    if ((atomic_fetch_and(&self->stream_state, ~BEING_READ) & RELEASED) != 0) {
        finish_release(self);
    }
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    run *self = stream->private_data;
    out->release = NULL;
    if (!begin_read(self)) {
        return EINVAL;
    }
    hr_status status = HR_OK;
    if (self->rows.release != NULL) {
        hr_error err;
        request asked = {self, out};
        status = hr_py_call_from_c(&(hr_py_job){read_batch, cancel_request, &asked}, &err);
    }
    const int code = status == HR_OK ? self->code : EINVAL;
    end_read(self);
    return code;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    run *self = stream->private_data;
    if (self == NULL) {
        return "the stream was closed";
    }
    if (is_inherited(self)) {
        return HR_PY_FORKED;
    }
    pthread_mutex_lock(&self->lock);
    const bool has_failed = self->error.status != HR_OK;
    pthread_mutex_unlock(&self->lock);
    return has_failed ? self->error.message : ONE_READER;
}

static void release_stream(struct ArrowArrayStream *stream) {
    run *self = stream->private_data;
    stream->private_data = NULL;
    stream->release = NULL;
    cancel_run(self);
    if ((atomic_fetch_or(&self->stream_state, RELEASED) & BEING_READ) == 0) {
        finish_release(self);
    }
}

// ---- With the GIL ----

hr_query *hr_py_query_claim(PyObject *query) {
    query_object *self = (query_object *)query;
    if (!Py_IS_TYPE(query, query_type)) {
        PyErr_SetString(PyExc_TypeError, "expected a query");
    } else if (is_inherited(self->run)) {
        hr_py_raise_named("ClosedError", HR_PY_FORKED);
    } else if (self->is_claimed) {
        hr_py_raise_named("InvalidArgumentError", "a query runs only once");
    } else {
        self->is_claimed = true;
        return self->run->query;
    }
    return NULL;
}

void hr_py_query_end(PyObject *query) {
    PyThreadState *state = PyEval_SaveThread();
    end_run(((query_object *)query)->run);
    hr_py_retake_gil(state);
}

static void query_dealloc(PyObject *object) {
    query_object *self = (query_object *)object;
    if (self->run != NULL) {
        if (!self->is_claimed) {
            hr_py_query_end(object);
        }
        release_run(self->run);
    }
    hr_py_free(object);
}

// An unknown name gives a number that hr_query_bind refuses.
static hr_parameter_type find_parameter_type(const char *name) {
    static const char *const names[] = {
        [HR_PARAMETER_NULL] = "null",           [HR_PARAMETER_BOOLEAN] = "boolean",
        [HR_PARAMETER_NUMBER] = "number",       [HR_PARAMETER_DOUBLE] = "double",
        [HR_PARAMETER_STRING] = "string",       [HR_PARAMETER_BINARY] = "binary",
        [HR_PARAMETER_DATE] = "date",           [HR_PARAMETER_TIME] = "time",
        [HR_PARAMETER_TIMESTAMP] = "timestamp", [HR_PARAMETER_TIMESTAMPTZ] = "timestamptz",
        [HR_PARAMETER_INTERVAL] = "interval",
    };
    size_t type = 0;
    while (type < HR_COUNT_OF(names) && strcmp(names[type], name) != 0) {
        type++;
    }
    return (hr_parameter_type)type;
}

static int bind(hr_query *query, PyObject *parameters) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(parameters); i++) {
        const char *name = NULL;
        const char *text = NULL;
        Py_ssize_t size = 0;
        hr_error err;
        if (!PyArg_ParseTuple(PyTuple_GetItem(parameters, i), "sy#", &name, &text, &size)) {
            return -1;
        }
        if (hr_query_bind(query, find_parameter_type(name), text, (size_t)size, &err) != HR_OK) {
            hr_py_raise(&err);
            return -1;
        }
    }
    return 0;
}

static run *open_run(PyObject *owner, const char *sql) {
    hr_engine *engine = hr_py_engine_borrow(owner);
    if (engine == NULL) {
        return NULL;
    }
    run *self = calloc(1, sizeof *self);
    hr_error err;
    const hr_status status = self != NULL ? hr_query_open(engine, sql, &self->query, &err)
                                          : hr_py_fail(&err, HR_NO_MEMORY, "out of memory");
    hr_py_engine_give_back(owner);
    if (self == NULL || status != HR_OK) {
        free(self);
        hr_py_raise(&err);
        return NULL;
    }
    self->references = 1;
    self->generation = hr_py_generation();
    self->totals = hr_py_totals_retain(owner);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

static PyObject *query_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)keywords;
    PyObject *engine = NULL;
    const char *sql = NULL;
    PyObject *parameters = NULL;
    if (!PyArg_ParseTuple(args, "OsO!", &engine, &sql, &PyTuple_Type, &parameters)) {
        return NULL;
    }
    query_object *self = (query_object *)PyType_GenericAlloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    self->run = open_run(engine, sql);
    if (self->run == NULL || bind(self->run->query, parameters) < 0) {
        Py_DECREF(self);
        return NULL;
    }
    return &self->base;
}

static PyObject *query_start(PyObject *object, PyObject *unused) {
    (void)unused;
    query_object *self = (query_object *)object;
    if (hr_py_query_claim(object) == NULL) {
        return NULL;
    }
    if (hr_py_call(&(hr_py_job){start_run, cancel_request, &(request){self->run, NULL}}) < 0) {
        hr_py_query_end(object);
        return NULL;
    }
    self->has_schema = true;
    self->run->references++;
    return hr_py_stream_capsule(&(struct ArrowArrayStream){get_schema, get_next, get_last_error,
                                                           release_stream, self->run});
}

static const struct ArrowSchema *schema_of(PyObject *object) {
    const query_object *self = (query_object *)object;
    if (!self->has_schema) {
        hr_py_raise_named("InvalidArgumentError", "the query has not started");
        return NULL;
    }
    return &self->run->schema;
}

static PyObject *query_export_schema(PyObject *self, PyObject *unused) {
    (void)unused;
    const struct ArrowSchema *schema = schema_of(self);
    return schema != NULL ? hr_py_schema_capsule(schema) : NULL;
}

static PyObject *query_describe(PyObject *self, PyObject *unused) {
    (void)unused;
    const struct ArrowSchema *schema = schema_of(self);
    return schema != NULL ? hr_py_describe_schema(schema) : NULL;
}

static PyObject *query_cancel(PyObject *self, PyObject *unused) {
    (void)unused;
    cancel_run(((query_object *)self)->run);
    Py_RETURN_NONE;
}

static run *lock_run(PyObject *object) {
    run *self = ((query_object *)object)->run;
    if (is_inherited(self)) {
        hr_py_raise_named("ClosedError", HR_PY_FORKED);
        return NULL;
    }
    pthread_mutex_lock(&self->lock);
    return self;
}

static PyObject *query_is_command(PyObject *object, PyObject *unused) {
    (void)unused;
    run *self = lock_run(object);
    if (self == NULL) {
        return NULL;
    }
    const bool is_command = self->query != NULL && hr_query_is_command(self->query);
    pthread_mutex_unlock(&self->lock);
    return PyBool_FromLong(is_command);
}

static PyObject *query_deleted_rows(PyObject *object, PyObject *unused) {
    (void)unused;
    run *self = lock_run(object);
    if (self == NULL) {
        return NULL;
    }
    uint64_t count = 0;
    const bool is_deletion = self->query != NULL && hr_query_is_deletion(self->query, &count);
    pthread_mutex_unlock(&self->lock);
    return is_deletion ? PyLong_FromUnsignedLongLong(count) : Py_NewRef(Py_None);
}

static PyObject *query_has_ended(PyObject *object, PyObject *unused) {
    (void)unused;
    run *self = lock_run(object);
    if (self == NULL) {
        return NULL;
    }
    const bool has_ended = self->query == NULL;
    pthread_mutex_unlock(&self->lock);
    return PyBool_FromLong(has_ended);
}

static PyObject *query_check(PyObject *object, PyObject *unused) {
    (void)unused;
    run *self = lock_run(object);
    if (self == NULL) {
        return NULL;
    }
    const hr_error err = self->error;
    pthread_mutex_unlock(&self->lock);
    return err.status == HR_OK ? Py_NewRef(Py_None) : hr_py_raise(&err);
}

// The stream in `capsule`, which must be the one that `start` gave.
static struct ArrowArrayStream *own_stream(PyObject *self, PyObject *capsule) {
    struct ArrowArrayStream *stream = hr_py_capsule_stream(capsule);
    if (stream != NULL && stream->private_data != ((query_object *)self)->run) {
        PyErr_SetString(PyExc_TypeError, "expected this query's stream");
        return NULL;
    }
    return stream;
}

static void raise_read_failure(PyObject *self) {
    PyObject *passed = query_check(self, NULL);
    if (passed != NULL) {
        Py_DECREF(passed);
        hr_py_raise_named("InvalidArgumentError", ONE_READER);
    }
}

static PyObject *query_next_batch(PyObject *self, PyObject *capsule) {
    struct ArrowArrayStream *stream = own_stream(self, capsule);
    struct ArrowArray batch;
    if (stream == NULL) {
        return NULL;
    }
    if (get_next(stream, &batch) != 0) {
        raise_read_failure(self);
        return NULL;
    }
    return batch.release != NULL ? hr_py_batch_capsule(&batch) : Py_NewRef(Py_None);
}

int hr_py_query_visit(PyObject *query, PyObject *capsule, hr_stream_visitor *visit, void *context) {
    run *self = ((query_object *)query)->run;
    if (own_stream(query, capsule) == NULL) {
        return -1;
    }
    if (!begin_read(self)) {
        raise_read_failure(query);
        return -1;
    }
    int result = 0;
    if (self->rows.release != NULL) {
        result = hr_py_call(&(hr_py_job){read_batch, cancel_request, &(request){self, NULL}});
    }
    if (result == 0 && self->code != 0) {
        raise_read_failure(query);
        result = -1;
    } else if (result == 0 && self->rows.release != NULL) {
        hr_stream_visit(&self->rows, visit, context);
        result = PyErr_Occurred() ? -1 : 1;
    }
    end_read(self);
    return result;
}

hr_query *hr_py_query_retain(PyObject *query) {
    run *self = schema_of(query) != NULL ? lock_run(query) : NULL;
    if (self == NULL) {
        return NULL;
    }
    hr_query *held = self->query != NULL ? hr_query_retain(self->query) : NULL;
    pthread_mutex_unlock(&self->lock);
    if (held == NULL) {
        hr_py_raise_named("InvalidArgumentError", "the query has ended");
    }
    return held;
}

static PyObject *query_statistics(PyObject *object, PyObject *unused) {
    (void)unused;
    run *self = lock_run(object);
    if (self == NULL) {
        return NULL;
    }
    hr_query_stats stats = self->final_stats;
    if (self->query != NULL) {
        hr_query_read_stats(self->query, &stats);
    }
    pthread_mutex_unlock(&self->lock);
    const hr_query_counts counts = hr_query_counts_of(&stats);
    return hr_py_add_counts(Py_BuildValue("{sdsdsdsssK}", "wall_s", stats.wall_s, "queued_s",
                                          stats.queued_s, "cpu_s", stats.cpu_s, "io", stats.io,
                                          "rows_to_scan", (unsigned long long)stats.rows_to_scan),
                            counts.items);
}

int hr_py_add_query(PyObject *module) {
    static PyMethodDef methods[] = {
        {"start", query_start, METH_NOARGS, NULL},
        {"export_schema", query_export_schema, METH_NOARGS, NULL},
        {"describe", query_describe, METH_NOARGS, NULL},
        {"next_batch", query_next_batch, METH_O, NULL},
        {"next_rows", hr_py_query_next_rows, METH_O, NULL},
        {"preview", hr_py_query_preview, METH_O, NULL},
        {"cancel", query_cancel, METH_NOARGS, NULL},
        {"is_command", query_is_command, METH_NOARGS, NULL},
        {"deleted_rows", query_deleted_rows, METH_NOARGS, NULL},
        {"has_ended", query_has_ended, METH_NOARGS, NULL},
        {"check", query_check, METH_NOARGS, NULL},
        {"statistics", query_statistics, METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, query_new}, {Py_tp_dealloc, query_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"headrace._native.Query", sizeof(query_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    return hr_py_add_type(module, &spec, &query_type);
}
