// _native.ingest: one input, or a list of paths, into a table; or with none, a compaction.
#include "native.h"

typedef struct {
    hr_ingest *ingest;
    FILE *notes; // Each ends with a zero byte.

    // The input is one of these.
    const char **paths;
    size_t path_count;
    hr_query *query;
    hr_py_relay relay;
    bool compacts;

    hr_compaction compaction;
} task;

static void keep_note(void *context, const char *message) {
    const task *self = context;
    (void)fwrite(message, 1, strlen(message) + 1, self->notes);
}

static void keep_report(void *context, const hr_input_report *report) {
    if (report->outcome != HR_INPUT_TAKEN) {
        keep_note(context, report->message);
    }
}

static hr_status add_input(void *context, hr_error *err) {
    task *self = context;
    if (self->compacts) {
        return hr_ingest_compact(self->ingest, HR_COMPACT_ALL, &self->compaction, err);
    }
    if (self->paths != NULL) {
        return hr_ingest_paths(self->ingest, self->paths, self->path_count, err);
    }
    return self->query != NULL ? hr_ingest_query(self->ingest, self->query, err)
                               : hr_ingest_stream(self->ingest, &self->relay.stream, err);
}

static void cancel_input(void *context) {
    const task *self = context;
    hr_ingest_cancel(self->ingest);
}

static int take_in(task *self, PyObject *input) {
    const hr_py_job job = {add_input, cancel_input, self};
    int result = -1;
    if (input == Py_None) {
        self->compacts = true;
        result = hr_py_call(&job);
    } else if (PyTuple_Check(input)) {
        self->path_count = (size_t)PyTuple_Size(input);
        self->paths = hr_py_texts(input);
        result = self->paths != NULL ? hr_py_call(&job) : -1;
        PyMem_Free(self->paths);
    } else if (PyCapsule_CheckExact(input)) {
        result = hr_py_relay_open(input, &self->relay) == 0 ? hr_py_call(&job) : -1;
    } else {
        self->query = hr_py_query_claim(input);
        if (self->query != NULL) {
            result = hr_py_call(&job);
            hr_py_query_end(input);
        }
    }
    return result;
}

static PyObject *report(const task *self, const char *notes, size_t notes_size) {
    hr_ingest_stats stats;
    hr_ingest_read_stats(self->ingest, &stats);
    const hr_named_count counts[] = {
        {"inputs", stats.inputs},
        {"skipped_inputs", stats.skipped_inputs},
        {"rows", stats.rows},
        {"rejected_rows", stats.rejected_rows},
        {"repeated_rows", stats.repeated_rows},
        {"files", stats.files},
        {"bytes_written", stats.bytes_written},
        {NULL, 0},
    };
    const hr_named_count compacted[] = {
        {"replaced_files", self->compaction.replaced_files},
        {"files", self->compaction.files},
        {"bytes_written", self->compaction.bytes_written},
        {"expired_rows", self->compaction.expired_rows},
        {"repeated_rows", self->compaction.repeated_rows},
        {NULL, 0},
    };
    return Py_BuildValue("Ny#", hr_py_add_counts(PyDict_New(), self->compacts ? compacted : counts),
                         notes, (Py_ssize_t)notes_size);
}

static PyObject *ingest_and_close(hr_ingest *ingest, PyObject *input) {
    const unsigned generation = hr_py_generation();
    char *notes = NULL;
    size_t notes_size = 0;
    task self = {.ingest = ingest, .notes = open_memstream(&notes, &notes_size)};
    PyObject *result = NULL;
    if (self.notes == NULL) {
        PyErr_NoMemory();
    } else {
        hr_ingest_listen(ingest, &(hr_ingest_listener){
                                     .input = keep_report, .note = keep_note, .context = &self});
        const bool is_taken = take_in(&self, input) == 0;
        const bool has_notes = fclose(self.notes) == 0 && notes != NULL;
        result =
            is_taken ? report(&self, has_notes ? notes : "", has_notes ? notes_size : 0) : NULL;
        free(notes);
    }
    if (generation == hr_py_generation()) { // The input's own code may have forked.
        PyThreadState *state = PyEval_SaveThread();
        hr_ingest_close(ingest);
        hr_py_retake_gil(state);
    }
    return result;
}

static PyObject *ingest_function(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *owner = NULL;
    PyObject *input = NULL;
    const char *destination = NULL;
    PyObject *pairs = NULL;
    if (!PyArg_ParseTuple(args, "OOyO!", &owner, &input, &destination, &PyTuple_Type, &pairs)) {
        return NULL;
    }
    const char **options = hr_py_texts(pairs);
    hr_engine *engine = options != NULL ? hr_py_engine_borrow(owner) : NULL;
    if (engine == NULL) {
        PyMem_Free(options);
        return NULL;
    }
    hr_ingest *ingest = NULL;
    hr_error err;
    PyThreadState *state = PyEval_SaveThread();
    const hr_status status = hr_ingest_open(engine, destination, options, &ingest, &err);
    hr_py_retake_gil(state);
    hr_py_engine_give_back(owner);
    PyMem_Free(options);
    return status == HR_OK ? ingest_and_close(ingest, input) : hr_py_raise(&err);
}

int hr_py_add_ingest(PyObject *module) {
    static PyMethodDef functions[] = {{"ingest", ingest_function, METH_VARARGS, NULL}, {0}};
    return PyModule_AddFunctions(module, functions);
}
