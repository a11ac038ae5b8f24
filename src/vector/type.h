// type.h: what a column means, with enough detail to write it back as the Arrow type it came as.
// Types are immutable, and live in an arena or in static storage. vector.h holds the values.
#pragma once

#include "memory/arena.h"

#define HR_TYPE_DEPTH_MAX 64
#define HR_UUID_BYTES 16

typedef enum {
    HR_TYPE_NULL,
    HR_TYPE_BOOL,
    HR_TYPE_INT8,
    HR_TYPE_INT16,
    HR_TYPE_INT32,
    HR_TYPE_INT64,
    HR_TYPE_UINT8,
    HR_TYPE_UINT16,
    HR_TYPE_UINT32,
    HR_TYPE_UINT64,
    HR_TYPE_FLOAT16,
    HR_TYPE_FLOAT32,
    HR_TYPE_FLOAT64,
    HR_TYPE_DECIMAL,
    HR_TYPE_DATE32, // Days since 1970.
    HR_TYPE_DATE64, // Milliseconds since 1970, in whole days.
    HR_TYPE_TIME,
    HR_TYPE_TIMESTAMP,
    HR_TYPE_DURATION,
    HR_TYPE_INTERVAL,
    HR_TYPE_STRING,
    HR_TYPE_BINARY,
    HR_TYPE_UUID, // Its bytes in the order of its text. The layout is always fixed.
    HR_TYPE_LIST, // One field: the item.
    HR_TYPE_MAP,  // One field: a struct of key and value.
    HR_TYPE_STRUCT,
    HR_TYPE_UNION,
    // These two only say how a file stores its values; hr_type_value looks through them.
    HR_TYPE_DICTIONARY, // One field: the values.
    HR_TYPE_RUN_END,    // Two fields: the run ends and the values.
} hr_type_kind;

// Which of Arrow's forms of one kind. It matters only to reading and writing.
typedef enum {
    HR_LAYOUT_DEFAULT,    // 32-bit offsets; a sparse union; a month-day-nanosecond interval.
    HR_LAYOUT_LARGE,      // String, binary, list.
    HR_LAYOUT_VIEW,       // String, binary, list.
    HR_LAYOUT_LARGE_VIEW, // List.
    HR_LAYOUT_FIXED,      // Binary, list, UUID.
    HR_LAYOUT_BYTE,       // Boolean: a byte for each value, where the default is a bit.
    HR_LAYOUT_DENSE,      // Union.
    HR_LAYOUT_YEAR_MONTH, // Interval.
    HR_LAYOUT_DAY_TIME,   // Interval.
    HR_LAYOUT_COUNT
} hr_layout;

typedef enum { HR_UNIT_SECOND, HR_UNIT_MILLI, HR_UNIT_MICRO, HR_UNIT_NANO } hr_time_unit;

// The one form that values of a type have in memory.
typedef enum {
    HR_STORAGE_BOOL, // One byte, 0 or 1. Also the null type, with every row null.
    HR_STORAGE_I8,
    HR_STORAGE_I16,
    HR_STORAGE_I32, // Also date32, and times in seconds or milliseconds.
    HR_STORAGE_I64, // Also date64, finer times, timestamps and durations.
    HR_STORAGE_U8,
    HR_STORAGE_U16,
    HR_STORAGE_U32,
    HR_STORAGE_U64,
    HR_STORAGE_F32, // Also float16.
    HR_STORAGE_F64,
    HR_STORAGE_I128,     // hr_i128: decimals of 32, 64 and 128 bits.
    HR_STORAGE_I256,     // hr_i256: decimals of 256 bits.
    HR_STORAGE_INTERVAL, // hr_interval.
    HR_STORAGE_BYTES,    // hr_bytes: every string and binary layout, and UUIDs.
    HR_STORAGE_LIST,     // hr_list_entry and one child: every list layout, and maps.
    HR_STORAGE_STRUCT,   // No data; children have the parent's row numbers.
    HR_STORAGE_UNION,    // hr_union_entry and children.
} hr_storage;

// Classes of storage, as sets of bits, so that a test of a constant folds away in a kernel.
#define HR_STORAGE_BIT(name) (1U << HR_STORAGE_##name)
enum {
    HR_STORAGES_SIGNED = HR_STORAGE_BIT(I8) | HR_STORAGE_BIT(I16) | HR_STORAGE_BIT(I32) |
                         HR_STORAGE_BIT(I64) | HR_STORAGE_BIT(I128),
    HR_STORAGES_UNSIGNED = HR_STORAGE_BIT(BOOL) | HR_STORAGE_BIT(U8) | HR_STORAGE_BIT(U16) |
                           HR_STORAGE_BIT(U32) | HR_STORAGE_BIT(U64),
    HR_STORAGES_FLOAT = HR_STORAGE_BIT(F32) | HR_STORAGE_BIT(F64),
    HR_STORAGES_NUMBER = HR_STORAGES_SIGNED | HR_STORAGES_UNSIGNED | HR_STORAGES_FLOAT, // Not I256.
    HR_STORAGES_WORD = HR_STORAGES_NUMBER & ~HR_STORAGE_BIT(I128), // Numbers of up to 64 bits.
    HR_STORAGES_INTEGER = HR_STORAGES_WORD & ~HR_STORAGES_FLOAT,   // The same, less floats.
    // The values of these lie partly or wholly outside the vector's data.
    HR_STORAGES_INDIRECT = HR_STORAGE_BIT(BYTES) | HR_STORAGE_BIT(LIST) | HR_STORAGE_BIT(STRUCT) |
                           HR_STORAGE_BIT(UNION),
};

static HR_ALWAYS_INLINE bool hr_storage_in(hr_storage storage, unsigned storages) {
    return (storages >> storage & 1) != 0;
}

typedef enum {
    HR_CLASS_OTHER = 0,
    HR_CLASS_SIGNED = 1 << 0,
    HR_CLASS_UNSIGNED = 1 << 1,
    HR_CLASS_FLOAT = 1 << 2,
    HR_CLASS_DECIMAL = 1 << 3,
    HR_CLASS_NESTED = 1 << 4,
} hr_type_class;

typedef struct {
    hr_bytes key;
    hr_bytes value;
} hr_key_value;

typedef struct {
    const hr_key_value *pairs;
    uint32_t count;
} hr_metadata;

typedef struct hr_type hr_type;

typedef struct {
    const char *name;
    const hr_type *type;
    bool nullable;
    hr_metadata metadata; // Most extension types are named here (vector/extension.h).
} hr_field;

// Members that do not apply to the kind are zero.
struct hr_type {
    hr_type_kind kind;
    hr_layout layout;
    hr_time_unit unit;       // Time, timestamp, duration.
    const char *timezone;    // Timestamp; NULL for none. Values are UTC either way.
    int32_t precision;       // Decimal.
    int32_t scale;           // Decimal; may be negative.
    int32_t bit_width;       // Decimal: 32, 64, 128 or 256.
    int32_t fixed_size;      // HR_LAYOUT_FIXED: bytes or items.
    bool ordered;            // A map's keys are sorted; a dictionary's order has meaning.
    bool is_tuple;           // A struct such as (1, 2), whose fields go by position.
    bool is_json;            // A string that is meant as JSON. A file may hold any text under it.
    bool has_escapes;        // A string whose cast to binary reads \xFF. Equality ignores it.
    hr_type_kind index_kind; // Dictionary: an integer kind.
    int64_t dictionary_id;   // Dictionary: its number within one file. Equality ignores it.
    const int8_t *union_ids; // Union: the type id of each field.
    const hr_field *fields;
    uint32_t field_count;
    // A table's ordered dictionary column: where scans leave the first dictionary that they meet,
    // so that values which an operator decodes get their order back. Equality ignores it.
    _Atomic(struct hr_dictionary *) *categories;
};

typedef struct {
    const hr_field *fields;
    uint32_t field_count;
    hr_metadata metadata;
} hr_schema;

// What all the types of one kind share. A new kind is a row of this table, in type.c, and then its
// own behaviour: its tag in ipc/, its text in text/, and its casts.
typedef struct {
    hr_type plain;      // What hr_type_of gives.
    const char *name;   // In Arrow's words.
    hr_storage storage; // hr_type_storage knows the exceptions.
    hr_type_class type_class;
    uint32_t bytes; // Of one value in Arrow, for an integer or a float.
    // By layout, the format in Arrow's C interface, or its start if it takes parameters. None of
    // them starts another.
    const char *formats[HR_LAYOUT_COUNT];
} hr_type_descriptor;

extern const hr_type_descriptor hr_type_descriptors[];
extern const size_t hr_type_kind_count;

// The kind of integer or float that has so many bytes; or HR_TYPE_NULL, if there is none.
hr_type_kind hr_number_kind(hr_type_class type_class, uint32_t bytes);
// The narrowest kind of integer that holds two others; or HR_TYPE_DECIMAL, if none does.
hr_type_kind hr_integer_kind_for(hr_type_kind a, hr_type_kind b);

// A static type, for any kind without fields but decimal. Times, timestamps (with no zone) and
// durations are in microseconds.
const hr_type *hr_type_of(hr_type_kind kind);
const hr_type *hr_type_json(void);
// NULL with `err` filled on failure. `timezone` is borrowed.
const hr_type *hr_type_temporal(hr_arena *arena, hr_type_kind kind, hr_time_unit unit,
                                const char *timezone, hr_error *err);
const hr_type *hr_type_decimal(hr_arena *arena, int32_t precision, int32_t scale, hr_error *err);
const hr_type *hr_type_list(hr_arena *arena, const hr_type *item, hr_error *err);

// The type without any dictionary or run-end wrappers at its top.
const hr_type *hr_type_value(const hr_type *type);

// These look through wrappers.
hr_storage hr_type_storage(const hr_type *type);
bool hr_type_is_integer(const hr_type *type);
bool hr_type_is_unsigned(const hr_type *type);
bool hr_type_is_float(const hr_type *type);
bool hr_type_is_numeric(const hr_type *type); // Integer, float or decimal.
bool hr_type_is_nested(const hr_type *type);

// The same Arrow type, layouts and the names of nested fields included, metadata aside.
bool hr_type_equal(const hr_type *a, const hr_type *b);
// A vector of one is a vector of the other as it stands: only wrappers, layouts, zones, decimal
// precision, the mark of JSON or the names of list items differ.
bool hr_type_same_values(const hr_type *a, const hr_type *b);

// For messages, in Arrow's words: "timestamp[us, tz=UTC]", "list<int32>". Cut if very long.
// Use as hr_type_name(type).text.
typedef struct {
    char text[160];
} hr_type_text;
hr_type_text hr_type_name(const hr_type *type);
// The same, never cut. NULL with `err` filled on failure.
const char *hr_type_full_name(hr_arena *arena, const hr_type *type, hr_error *err);

// Deep copies. NULL with `err` filled on failure.
const hr_type *hr_type_copy(hr_arena *arena, const hr_type *type, hr_error *err);
const hr_schema *hr_schema_copy(hr_arena *arena, const hr_schema *schema, hr_error *err);

// The size of one value in a vector's data; 0 for a struct.
size_t hr_storage_bytes(hr_storage storage);
// 1, 1000, 1000000 or 1000000000.
int64_t hr_unit_per_second(hr_time_unit unit);
