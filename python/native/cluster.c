// _native.outline and _native.run_stage: cluster/cluster.h, for headrace.dask.
#include "native.h"

// What one stage writes to one part.
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} part_bytes;

typedef struct {
    hr_query *query;
    const char **tables;
    hr_outline outline;
    hr_stage_run run;
    part_bytes *parts;
} request;

// ---- Without the GIL ----

static void cancel(void *context) {
    hr_query_cancel(((request *)context)->query);
}

static hr_status make_outline(void *context, hr_error *err) {
    request *self = context;
    return hr_query_outline(self->query, self->tables, &self->outline, err);
}

static hr_status append(void *context, uint32_t number, const void *data, size_t size,
                        hr_error *err) {
    part_bytes *part = &((request *)context)->parts[number];
    if (size > part->capacity - part->size) {
        const size_t capacity = part->size + size + part->size / 2;
        char *larger = realloc(part->data, capacity);
        if (larger == NULL) {
            return hr_py_fail(err, HR_NO_MEMORY, "out of memory for the output of a task");
        }
        part->data = larger;
        part->capacity = capacity;
    }
    if (size > 0) {
        memcpy(part->data + part->size, data, size);
        part->size += size;
    }
    return HR_OK;
}

static hr_status make_parts(void *context, hr_error *err) {
    request *self = context;
    return hr_query_run_stage(self->query, self->tables, &self->run, append, self, err);
}

// ---- With the GIL ----

// Runs `work` on the query, and returns what `report` makes of it.
static PyObject *serve(request *self, PyObject *query, PyObject *tables,
                       hr_status (*work)(void *context, hr_error *err),
                       PyObject *(*report)(request *self)) {
    if (PyTuple_Size(tables) % 2 != 0) {
        return hr_py_raise_named("InvalidArgumentError", "each table needs a name and a path");
    }
    self->tables = hr_py_texts(tables);
    self->query = self->tables != NULL ? hr_py_query_claim(query) : NULL;
    PyObject *result = NULL;
    if (self->query != NULL) {
        result = hr_py_call(&(hr_py_job){work, cancel, self}) == 0 ? report(self) : NULL;
        hr_py_query_end(query);
    }
    PyMem_Free(self->tables);
    return result;
}

static PyObject *make_list(request *self, uint32_t count,
                           PyObject *(*make_item)(request *self, uint32_t index)) {
    PyObject *list = PyList_New(count);
    for (uint32_t i = 0; list != NULL && i < count; i++) {
        PyObject *item = make_item(self, i);
        if (item == NULL || PyList_SetItem(list, i, item) < 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *report_stage(request *self, uint32_t index) {
    return PyBool_FromLong(self->outline.is_keyed[index]);
}

static PyObject *report_file(request *self, uint32_t index) {
    const hr_divided_file *file = &self->outline.files[index];
    return Py_BuildValue("yKK", file->path, (unsigned long long)file->rows,
                         (unsigned long long)file->size_bytes);
}

static PyObject *report_outline(request *self) {
    const hr_outline *outline = &self->outline;
    PyObject *stages = make_list(self, outline->stage_count, report_stage);
    PyObject *files = stages != NULL ? make_list(self, outline->file_count, report_file) : NULL;
    if (files == NULL) {
        Py_XDECREF(stages);
        return NULL;
    }
    return Py_BuildValue("(KL)NN", (unsigned long long)outline->agreement.fingerprint,
                         (long long)outline->agreement.now_us, stages, files);
}

static PyObject *outline(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *query = NULL;
    PyObject *tables = NULL;
    if (!PyArg_ParseTuple(args, "OO!", &query, &PyTuple_Type, &tables)) {
        return NULL;
    }
    return serve(&(request){0}, query, tables, make_outline, report_outline);
}

// Frees each part as it is copied, so that only one is ever held twice.
static PyObject *report_part(request *self, uint32_t index) {
    part_bytes *part = &self->parts[index];
    PyObject *bytes = PyBytes_FromStringAndSize(part->data, (Py_ssize_t)part->size);
    free(part->data);
    part->data = NULL;
    return bytes;
}

static PyObject *report_parts(request *self) {
    return make_list(self, self->run.part_count, report_part);
}

// The bytes objects of a tuple, which lends them. The caller frees the array with PyMem_Free.
static hr_parcel *borrow_parcels(PyObject *tuple) {
    hr_parcel *parcels = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *parcels);
    if (parcels == NULL) {
        PyErr_NoMemory();
        return NULL;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        char *data = NULL;
        Py_ssize_t size = 0;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &data, &size) < 0) {
            PyMem_Free(parcels);
            return NULL;
        }
        parcels[i] = (hr_parcel){data, (size_t)size};
    }
    return parcels;
}

static PyObject *run_with_parts(request *self, PyObject *query, PyObject *tables) {
    if (self->run.part_count == 0 || self->run.part_count > HR_PARTS_MAX) {
        return hr_py_raise_named("InvalidArgumentError", "too many parts, or none");
    }
    self->parts = PyMem_Calloc(self->run.part_count, sizeof *self->parts);
    if (self->parts == NULL) {
        return PyErr_NoMemory();
    }
    PyObject *result = serve(self, query, tables, make_parts, report_parts);
    for (uint32_t i = 0; i < self->run.part_count; i++) {
        free(self->parts[i].data);
    }
    PyMem_Free(self->parts);
    return result;
}

static PyObject *run_stage(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *query = NULL;
    PyObject *tables = NULL;
    PyObject *files = NULL;
    PyObject *inputs = NULL;
    unsigned long long fingerprint = 0;
    long long now_us = 0;
    request self = {0};
    if (!PyArg_ParseTuple(args, "OO!(KL)IO!O!I", &query, &PyTuple_Type, &tables, &fingerprint,
                          &now_us, &self.run.stage, &PyTuple_Type, &files, &PyTuple_Type, &inputs,
                          &self.run.part_count)) {
        return NULL;
    }
    const char **paths = hr_py_texts(files);
    hr_parcel *parcels = paths != NULL ? borrow_parcels(inputs) : NULL;
    self.run.agreement = (hr_agreement){fingerprint, now_us};
    self.run.paths = paths;
    self.run.path_count = (size_t)PyTuple_Size(files);
    self.run.parcels = parcels;
    self.run.parcel_count = (size_t)PyTuple_Size(inputs);
    PyObject *result = parcels != NULL ? run_with_parts(&self, query, tables) : NULL;
    PyMem_Free(parcels);
    PyMem_Free(paths);
    return result;
}

int hr_py_add_cluster(PyObject *module) {
    static PyMethodDef functions[] = {
        {"outline", outline, METH_VARARGS, NULL},
        {"run_stage", run_stage, METH_VARARGS, NULL},
        {0},
    };
    if (PyModule_AddIntConstant(module, "PARTS_MAX", HR_PARTS_MAX) < 0 ||
        PyModule_AddIntConstant(module, "WHOLE_QUERY", HR_WHOLE_QUERY) < 0) {
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
