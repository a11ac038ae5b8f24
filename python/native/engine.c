// _native.Engine.
#include "native.h"

#include "api/file_list.h"

struct hr_py_totals {
    _Atomic size_t references;
    _Atomic uint64_t rows_scanned;
    _Atomic uint64_t rows_returned;
    _Atomic uint64_t files_opened;
    _Atomic uint64_t spilled_bytes;
    _Atomic uint64_t downloaded_bytes;
};

// The GIL guards every member.
typedef struct {
    PyObject base;
    hr_engine *engine; // Closed once `is_closed` is set and nobody has borrowed it.
    hr_py_totals *totals;
    size_t borrower_count;
    unsigned generation;
    bool is_closed;
} engine_object;

static PyTypeObject *engine_type;

hr_py_totals *hr_py_totals_retain(PyObject *engine) {
    hr_py_totals *totals = ((engine_object *)engine)->totals;
    totals->references++;
    return totals;
}

static void release_totals(hr_py_totals *totals) {
    if (totals != NULL && --totals->references == 0) {
        free(totals);
    }
}

void hr_py_totals_add(hr_py_totals *totals, const hr_query_stats *stats) {
    totals->rows_scanned += stats->rows_scanned;
    totals->rows_returned += stats->rows_returned;
    totals->files_opened += stats->files_opened;
    totals->spilled_bytes += stats->spilled_bytes;
    totals->downloaded_bytes += stats->downloaded_bytes;
    release_totals(totals);
}

static void close_if_unused(engine_object *self) {
    hr_engine *engine = self->engine;
    if (!self->is_closed || self->borrower_count > 0 || engine == NULL ||
        self->generation != hr_py_generation()) {
        return;
    }
    self->engine = NULL;
    PyThreadState *state = PyEval_SaveThread();
    hr_engine_close(engine);
    hr_py_retake_gil(state);
}

hr_engine *hr_py_engine_borrow(PyObject *engine) {
    engine_object *self = (engine_object *)engine;
    if (!Py_IS_TYPE(engine, engine_type)) {
        PyErr_SetString(PyExc_TypeError, "expected an engine");
    } else if (self->generation != hr_py_generation()) {
        hr_py_raise_named("ClosedError", HR_PY_FORKED);
    } else if (self->is_closed) {
        hr_py_raise_named("ClosedError", "the engine is closed");
    } else {
        self->borrower_count++;
        return self->engine;
    }
    return NULL;
}

void hr_py_engine_give_back(PyObject *engine) {
    engine_object *self = (engine_object *)engine;
    self->borrower_count--;
    close_if_unused(self);
}

static PyObject *engine_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)keywords;
    PyObject *pairs = NULL;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &pairs)) {
        return NULL;
    }
    const char **options = hr_py_texts(pairs);
    engine_object *self = options != NULL ? (engine_object *)PyType_GenericAlloc(type, 0) : NULL;
    if (self == NULL) {
        PyMem_Free(options);
        return NULL;
    }
    self->generation = hr_py_generation();
    self->totals = calloc(1, sizeof *self->totals);
    hr_error err;
    hr_status status = hr_py_fail(&err, HR_NO_MEMORY, "out of memory");
    if (self->totals != NULL) {
        self->totals->references = 1;
        PyThreadState *state = PyEval_SaveThread();
        status = hr_engine_open(options, &self->engine, &err);
        hr_py_retake_gil(state);
    }
    PyMem_Free(options);
    if (status != HR_OK) {
        Py_DECREF(self);
        return hr_py_raise(&err);
    }
    return &self->base;
}

static PyObject *engine_close(PyObject *object, PyObject *unused) {
    (void)unused;
    engine_object *self = (engine_object *)object;
    self->is_closed = true;
    close_if_unused(self);
    Py_RETURN_NONE;
}

static void engine_dealloc(PyObject *object) {
    Py_DECREF(engine_close(object, NULL));
    release_totals(((engine_object *)object)->totals);
    hr_py_free(object);
}

static PyObject *engine_register(PyObject *self, PyObject *args) {
    const char *name = NULL;
    const char *path = NULL;
    int is_writable = 0;
    hr_engine *engine = PyArg_ParseTuple(args, "syp", &name, &path, &is_writable)
                            ? hr_py_engine_borrow(self)
                            : NULL;
    if (engine == NULL) {
        return NULL;
    }
    hr_error err;
    const hr_status status =
        (is_writable ? hr_engine_register_writable : hr_engine_register)(engine, name, path, &err);
    hr_py_engine_give_back(self);
    return status == HR_OK ? Py_NewRef(Py_None) : hr_py_raise(&err);
}

static PyObject *engine_register_files(PyObject *self, PyObject *args) {
    const char *name = NULL;
    PyObject *joined = NULL;
    if (!PyArg_ParseTuple(args, "sS", &name, &joined)) {
        return NULL;
    }
    const hr_bytes paths = {PyBytes_AsString(joined), (size_t)PyBytes_Size(joined)};
    hr_engine *engine = hr_py_engine_borrow(self);
    if (engine == NULL) {
        return NULL;
    }
    hr_error err;
    const hr_status status = hr_engine_register_files(engine, name, paths, &err);
    hr_py_engine_give_back(self);
    return status == HR_OK ? Py_NewRef(Py_None) : hr_py_raise(&err);
}

typedef struct {
    hr_engine *engine;
    const char *name;
    hr_py_relay relay;
} registration;

static hr_status copy_stream(void *context, hr_error *err) {
    registration *self = context;
    return hr_engine_register_stream(self->engine, self->name, &self->relay.stream, err);
}

static void cancel_copy(void *context) {
    ((registration *)context)->relay.is_cancelled = true;
}

static PyObject *engine_register_stream(PyObject *self, PyObject *args) {
    registration wanted = {0};
    PyObject *capsule = NULL;
    wanted.engine =
        PyArg_ParseTuple(args, "sO", &wanted.name, &capsule) ? hr_py_engine_borrow(self) : NULL;
    if (wanted.engine == NULL) {
        return NULL;
    }
    const bool is_copied = hr_py_relay_open(capsule, &wanted.relay) == 0 &&
                           hr_py_call(&(hr_py_job){copy_stream, cancel_copy, &wanted}) == 0;
    hr_py_engine_give_back(self);
    return is_copied ? Py_NewRef(Py_None) : NULL;
}

static PyObject *engine_unregister(PyObject *self, PyObject *args) {
    const char *name = NULL;
    hr_engine *engine = PyArg_ParseTuple(args, "s", &name) ? hr_py_engine_borrow(self) : NULL;
    if (engine == NULL) {
        return NULL;
    }
    hr_error err;
    const hr_status status = hr_engine_unregister(engine, name, &err);
    hr_py_engine_give_back(self);
    return status == HR_OK ? Py_NewRef(Py_None) : hr_py_raise(&err);
}

static PyObject *engine_statistics(PyObject *self, PyObject *unused) {
    (void)unused;
    hr_engine *engine = hr_py_engine_borrow(self);
    if (engine == NULL) {
        return NULL;
    }
    hr_engine_stats stats;
    hr_engine_read_stats(engine, &stats);
    hr_py_engine_give_back(self);
    const hr_py_totals *totals = ((engine_object *)self)->totals;
    const hr_named_count counts[] = {
        {"threads", stats.threads},
        {"running_queries", stats.running_queries},
        {"queued_queries", stats.queued_queries},
        {"rows_scanned", totals->rows_scanned},
        {"rows_returned", totals->rows_returned},
        {"files_opened", totals->files_opened},
        {"bytes_read", stats.read_bytes},
        {"cache_hit_bytes", stats.cache_hit_bytes},
        {"spilled_bytes", totals->spilled_bytes},
        {"downloaded_bytes", totals->downloaded_bytes},
        {"cache_bytes", stats.cache_bytes},
        {"memory_bytes", stats.memory_used_bytes},
        {"peak_memory_bytes", stats.memory_peak_bytes},
        {"memory_limit_bytes", stats.memory_limit_bytes},
        {NULL, 0},
    };
    return hr_py_add_counts(Py_BuildValue("{ss}", "io", stats.io), counts);
}

int hr_py_add_engine(PyObject *module) {
    static PyMethodDef methods[] = {
        {"close", engine_close, METH_NOARGS, NULL},
        {"register", engine_register, METH_VARARGS, NULL},
        {"register_files", engine_register_files, METH_VARARGS, NULL},
        {"register_stream", engine_register_stream, METH_VARARGS, NULL},
        {"unregister", engine_unregister, METH_VARARGS, NULL},
        {"statistics", engine_statistics, METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, engine_new}, {Py_tp_dealloc, engine_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"headrace._native.Engine", sizeof(engine_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    return hr_py_add_type(module, &spec, &engine_type);
}
