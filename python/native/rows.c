// Query.next_rows: the engine's vectors as tuples of Python values.
#include "native.h"

#include "text/calendar.h"
#include "text/format.h"

#define YEAR_MAX 9999
#define DATE_BYTES 4
#define DAYS_MAX 999999999 // Of a timedelta.
#define DAYS_PER_MONTH 30  // As in SQL's comparisons of intervals.
#define MICROSECONDS_PER_SECOND 1000000

// The stable ABI has no C interface to these classes, so they are called.
static struct { PyObject *date, *time, *datetime, *timedelta, *decimal, *uuid, *from_utc; } classes;

typedef struct {
    PyObject *rows; // The list so far; NULL after a failure.
    hr_buffer digits;
    const char *zone_name; // Of the latest timestamp that had one.
    PyObject *zone;
} converter;

static PyObject *to_value(converter *self, const hr_type *type, const hr_vector *vector,
                          uint32_t row);

// ---- Times. One that Python cannot hold raises OverflowError. ----

static PyObject *overflow(void) {
    PyErr_SetNone(PyExc_OverflowError);
    return NULL;
}

static PyObject *to_timedelta(int64_t days, int64_t seconds, int64_t microseconds) {
    return days < -DAYS_MAX || days > DAYS_MAX
               ? overflow()
               : PyObject_CallFunction(classes.timedelta, "LLL", (long long)days,
                                       (long long)seconds, (long long)microseconds);
}

// A date or a datetime, from the bytes that pickle stores for it. Every Python must go on reading
// those, and takes them several times faster than it parses numbers. Only a datetime has a `zone`.
static PyObject *unpickle(int64_t days, int clock, int micros, PyObject *zone) {
    const hr_civil_date date = hr_civil_from_days(days);
    if (date.year < 1 || date.year > YEAR_MAX) {
        return overflow();
    }
    const char parts[] = {(char)(date.year >> 8), (char)date.year,
                          (char)date.month,       (char)date.day,
                          (char)(clock / 3600),   (char)(clock / 60 % 60),
                          (char)(clock % 60),     (char)(micros >> 16),
                          (char)(micros >> 8),    (char)micros};
    PyObject *state = PyBytes_FromStringAndSize(parts, zone != NULL ? sizeof parts : DATE_BYTES);
    PyObject *class = zone != NULL ? classes.datetime : classes.date;
    PyObject *value = state != NULL ? PyObject_CallFunctionObjArgs(class, state, zone, NULL) : NULL;
    Py_XDECREF(state);
    return value;
}

static PyObject *to_date(int64_t days) {
    return unpickle(days, 0, 0, NULL);
}

// Lends the tzinfo of that name.
static PyObject *find_zone(converter *self, const char *name) {
    if (name != self->zone_name) {
        PyObject *zones = PyImport_ImportModule("headrace._zones");
        Py_XDECREF(self->zone);
        self->zone = zones != NULL ? PyObject_CallMethod(zones, "find_zone", "s", name) : NULL;
        self->zone_name = name;
        Py_XDECREF(zones);
    }
    return self->zone;
}

// A time, a timestamp or a duration. Nanoseconds are rounded down.
static PyObject *to_temporal(converter *self, const hr_type *type, int64_t ticks) {
    const int64_t per_second = hr_unit_per_second(type->unit);
    const int64_t seconds = hr_floor_divide(ticks, per_second);
    const int64_t days = hr_floor_divide(seconds, HR_SECONDS_PER_DAY);
    const int clock = (int)hr_floor_modulo(seconds, HR_SECONDS_PER_DAY);
    const int micros =
        (int)(hr_floor_modulo(ticks, per_second) * MICROSECONDS_PER_SECOND / per_second);
    if (type->kind == HR_TYPE_DURATION) {
        return to_timedelta(days, clock, micros);
    }
    if (type->kind == HR_TYPE_TIME) {
        return PyObject_CallFunction(classes.time, "iiii", clock / 3600, clock / 60 % 60,
                                     clock % 60, micros);
    }
    const bool is_zoned = type->timezone != NULL && type->timezone[0] != '\0';
    PyObject *zone = is_zoned ? find_zone(self, type->timezone) : Py_None;
    if (zone == NULL) {
        return NULL;
    }
    PyObject *utc = unpickle(days, clock, micros, zone);
    if (utc == NULL || !is_zoned) {
        return utc;
    }
    PyObject *local = PyObject_CallMethodObjArgs(zone, classes.from_utc, utc, NULL);
    Py_DECREF(utc);
    return local;
}

// ---- Other values. `flat` holds them, and they are not null. ----

static PyObject *from_integer(converter *self, const hr_type *type, int64_t value) {
    switch (type->kind) {
    case HR_TYPE_DATE32:
        return to_date(value);
    case HR_TYPE_DATE64:
        return to_date(hr_floor_divide(value, HR_MILLISECONDS_PER_DAY));
    case HR_TYPE_TIME:
    case HR_TYPE_TIMESTAMP:
    case HR_TYPE_DURATION:
        return to_temporal(self, type, value);
    default:
        return PyLong_FromLongLong(value);
    }
}

// With an exponent, so that the Decimal has the column's scale even if that is negative.
static PyObject *to_decimal(converter *self, int32_t scale, const hr_vector *flat, uint32_t row) {
    hr_buffer *text = &self->digits;
    text->size = 0;
    if (flat->storage == HR_STORAGE_I128) {
        hr_text_append_decimal128(text, ((const hr_i128 *)flat->data)[row], 0);
    } else {
        hr_text_append_decimal256(text, ((const hr_i256 *)flat->data)[row], 0);
    }
    hr_buffer_append_byte(text, 'e');
    hr_text_append_i64(text, -(int64_t)scale);
    PyObject *spelt = text->failed
                          ? PyErr_NoMemory()
                          : PyUnicode_FromStringAndSize(text->data, (Py_ssize_t)text->size);
    PyObject *value =
        spelt != NULL ? PyObject_CallFunctionObjArgs(classes.decimal, spelt, NULL) : NULL;
    Py_XDECREF(spelt);
    return value;
}

static PyObject *from_bytes(const hr_type *type, hr_bytes value) {
    const char *data = value.size > 0 ? value.data : "";
    const Py_ssize_t size = (Py_ssize_t)value.size;
    if (type->kind == HR_TYPE_UUID) {
        return PyObject_CallFunction(classes.uuid, "Oy#", Py_None, data, size);
    }
    return type->kind == HR_TYPE_STRING ? PyUnicode_DecodeUTF8(data, size, NULL)
                                        : PyBytes_FromStringAndSize(data, size);
}

// The key and the value of a map's entry.
static PyObject *to_pair(converter *self, const hr_type *type, const hr_vector *entries,
                         uint32_t row) {
    const hr_field *fields = hr_type_value(type)->fields;
    const hr_vector *flat = hr_vector_resolve(entries, &row);
    PyObject *key = to_value(self, fields[0].type, &flat->children[0], row);
    return key != NULL
               ? Py_BuildValue("NN", key, to_value(self, fields[1].type, &flat->children[1], row))
               : NULL;
}

static PyObject *to_list(converter *self, const hr_type *type, const hr_vector *flat,
                         uint32_t row) {
    const hr_list_entry entry = ((const hr_list_entry *)flat->data)[row];
    PyObject *list = PyList_New(entry.size);
    for (uint32_t i = 0; list != NULL && i < entry.size; i++) {
        PyObject *item = (type->kind == HR_TYPE_MAP ? to_pair : to_value)(
            self, type->fields[0].type, &flat->children[0], entry.offset + i);
        if (item == NULL || PyList_SetItem(list, i, item) < 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *to_dict(converter *self, const hr_type *type, const hr_vector *flat,
                         uint32_t row) {
    PyObject *dict = PyDict_New();
    for (uint32_t i = 0; dict != NULL && i < type->field_count; i++) {
        PyObject *item = to_value(self, type->fields[i].type, &flat->children[i], row);
        if (item == NULL || PyDict_SetItemString(dict, type->fields[i].name, item) < 0) {
            Py_CLEAR(dict);
        }
        Py_XDECREF(item);
    }
    return dict;
}

static PyObject *to_value(converter *self, const hr_type *type, const hr_vector *vector,
                          uint32_t row) {
    if (!hr_vector_is_valid(vector, row)) {
        Py_RETURN_NONE;
    }
    type = hr_type_value(type);
    const hr_vector *flat = hr_vector_resolve(vector, &row);
    switch (flat->storage) {
    case HR_STORAGE_BOOL:
        return PyBool_FromLong(((const uint8_t *)flat->data)[row]);
    case HR_STORAGE_I8:
        return PyLong_FromLong(((const int8_t *)flat->data)[row]);
    case HR_STORAGE_I16:
        return PyLong_FromLong(((const int16_t *)flat->data)[row]);
    case HR_STORAGE_I32:
        return from_integer(self, type, ((const int32_t *)flat->data)[row]);
    case HR_STORAGE_I64:
        return from_integer(self, type, ((const int64_t *)flat->data)[row]);
    case HR_STORAGE_U8:
        return PyLong_FromLong(((const uint8_t *)flat->data)[row]);
    case HR_STORAGE_U16:
        return PyLong_FromLong(((const uint16_t *)flat->data)[row]);
    case HR_STORAGE_U32:
        return PyLong_FromUnsignedLong(((const uint32_t *)flat->data)[row]);
    case HR_STORAGE_U64:
        return PyLong_FromUnsignedLongLong(((const uint64_t *)flat->data)[row]);
    case HR_STORAGE_F32:
        return PyFloat_FromDouble(((const float *)flat->data)[row]);
    case HR_STORAGE_F64:
        return PyFloat_FromDouble(((const double *)flat->data)[row]);
    case HR_STORAGE_I128:
    case HR_STORAGE_I256:
        return to_decimal(self, type->scale, flat, row);
    case HR_STORAGE_INTERVAL: {
        const hr_interval span = ((const hr_interval *)flat->data)[row];
        return to_timedelta((int64_t)span.months * DAYS_PER_MONTH + span.days, 0,
                            hr_floor_divide(span.nanoseconds, 1000));
    }
    case HR_STORAGE_BYTES:
        return from_bytes(type, ((const hr_bytes *)flat->data)[row]);
    case HR_STORAGE_LIST:
        return to_list(self, type, flat, row);
    case HR_STORAGE_STRUCT:
        return to_dict(self, type, flat, row);
    case HR_STORAGE_UNION: {
        const hr_union_entry entry = ((const hr_union_entry *)flat->data)[row];
        return to_value(self, type->fields[entry.child].type, &flat->children[entry.child],
                        entry.row);
    }
    }
    HR_UNREACHABLE();
}

// ---- Rows ----

// Sets member `column` of the tuples from `start` on, to the values from `first` on.
static bool fill_column(converter *self, const hr_type *type, const hr_vector *vector,
                        uint32_t first, uint32_t end, Py_ssize_t start, uint32_t column) {
    // Rows with one code share a value, unless it could be changed. The tuples own these.
    PyObject *entries[HR_CHUNK_ROWS];
    const bool shares = vector->encoding == HR_DICTIONARY && !hr_type_is_nested(type) &&
                        vector->dictionary->values.length <= HR_CHUNK_ROWS;
    memset(entries, 0, shares ? vector->dictionary->values.length * sizeof(PyObject *) : 0);
    for (uint32_t row = first; row < end; row++) {
        PyObject *unshared = NULL;
        PyObject **value = shares && hr_vector_is_valid(vector, row)
                               ? &entries[hr_vector_code(vector, row)]
                               : &unshared;
        *value = *value != NULL ? Py_NewRef(*value) : to_value(self, type, vector, row);
        if (*value == NULL ||
            PyTuple_SetItem(PyList_GetItem(self->rows, start++), column, *value) < 0) {
            return false;
        }
    }
    return true;
}

static void blame_column(const char *name) {
    if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
        hr_error err;
        PyErr_Clear();
        (void)hr_fail(&err, HR_INVALID_VALUE,
                      "\"%.200s\" has a time that Python cannot hold; cast it to text", name);
        hr_py_raise(&err);
    }
}

static bool add_rows(void *context, const hr_schema *schema, const hr_chunk *chunk,
                     uint32_t first) {
    converter *self = context;
    const Py_ssize_t start = PyList_Size(self->rows);
    // A tuple of plain values can be in no cycle, so the garbage collector need never look at it.
    bool is_plain = chunk->column_count > 0;
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        is_plain &= !hr_type_is_nested(hr_type_value(schema->fields[i].type));
    }
    for (uint32_t row = first; self->rows != NULL && row < chunk->length; row++) {
        PyObject *tuple = PyTuple_New(chunk->column_count);
        if (tuple != NULL && is_plain) {
            PyObject_GC_UnTrack(tuple);
        }
        if (tuple == NULL || PyList_Append(self->rows, tuple) < 0) {
            Py_CLEAR(self->rows);
        }
        Py_XDECREF(tuple);
    }
    for (uint32_t i = 0; self->rows != NULL && i < chunk->column_count; i++) {
        if (!fill_column(self, schema->fields[i].type, &chunk->columns[i], first, chunk->length,
                         start, i)) {
            blame_column(schema->fields[i].name);
            Py_CLEAR(self->rows);
        }
    }
    return self->rows != NULL && PyList_Size(self->rows) < HR_CHUNK_ROWS;
}

PyObject *hr_py_query_next_rows(PyObject *query, PyObject *stream) {
    converter self = {.rows = PyList_New(0), .digits = hr_buffer_make(NULL)};
    const int result = self.rows != NULL ? hr_py_query_visit(query, stream, add_rows, &self) : -1;
    hr_buffer_release(&self.digits);
    Py_XDECREF(self.zone);
    if (result > 0) {
        return self.rows;
    }
    Py_XDECREF(self.rows);
    return result == 0 ? Py_NewRef(Py_None) : NULL;
}

static bool import_class(const char *module_name, const char *name, PyObject **out) {
    PyObject *module = PyImport_ImportModule(module_name);
    *out = module != NULL ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *out != NULL;
}

int hr_py_rows_init(void) {
    classes.from_utc = PyUnicode_InternFromString("fromutc");
    return classes.from_utc != NULL && import_class("datetime", "date", &classes.date) &&
                   import_class("datetime", "time", &classes.time) &&
                   import_class("datetime", "datetime", &classes.datetime) &&
                   import_class("datetime", "timedelta", &classes.timedelta) &&
                   import_class("decimal", "Decimal", &classes.decimal) &&
                   import_class("uuid", "UUID", &classes.uuid)
               ? 0
               : -1;
}
