// postgres_type.h: PostgreSQL's types, and which of them stands for each of ours.
#pragma once

#include "vector/type.h"

// As in pg_type.
enum {
    HR_PG_BOOL = 16,
    HR_PG_BYTEA = 17,
    HR_PG_CHAR = 18,
    HR_PG_NAME = 19,
    HR_PG_INT8 = 20,
    HR_PG_INT2 = 21,
    HR_PG_INT4 = 23,
    HR_PG_TEXT = 25,
    HR_PG_OID = 26,
    HR_PG_JSON = 114,
    HR_PG_FLOAT4 = 700,
    HR_PG_FLOAT8 = 701,
    HR_PG_UNKNOWN = 705,
    HR_PG_BPCHAR = 1042,
    HR_PG_VARCHAR = 1043,
    HR_PG_DATE = 1082,
    HR_PG_TIME = 1083,
    HR_PG_TIMESTAMP = 1114,
    HR_PG_TIMESTAMPTZ = 1184,
    HR_PG_INTERVAL = 1186,
    HR_PG_NUMERIC = 1700,
    HR_PG_UUID = 2950,
    HR_PG_JSONB = 3802,
};

typedef struct {
    uint32_t oid;
    uint32_t array_oid;
    const char *name;     // In pg_type.
    const char *sql_name; // As format_type spells it.
    int16_t size_bytes;   // Or -1, where it varies.
    hr_type_kind kind;    // What a value of this type becomes here.
} hr_pg_type;

extern const hr_pg_type hr_pg_types[];
extern const size_t hr_pg_type_count;

// One of those types, or an array of it.
typedef struct {
    const hr_pg_type *base;
    bool is_array;
    int32_t modifier; // A numeric's precision and scale, as in atttypmod; or -1.
} hr_pg_column_type;

// The narrowest that holds every value, except that times are cut to microseconds. A list of plain
// values is an array, and any other nested value is JSON.
hr_pg_column_type hr_pg_type_for(const hr_type *type);
// `base` is NULL if the OID is not in the table.
hr_pg_column_type hr_pg_type_with_oid(uint32_t oid);

static inline uint32_t hr_pg_oid_of(hr_pg_column_type type) {
    return type.is_array ? type.base->array_oid : type.base->oid;
}
