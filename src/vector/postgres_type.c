#include "vector/postgres_type.h"

#define UINT64_DIGITS 20
// PostgreSQL adds the size of a value's header to each modifier.
#define MODIFIER_BASE 4

const hr_pg_type hr_pg_types[] = {
    {HR_PG_BOOL, 1000, "bool", "boolean", 1, HR_TYPE_BOOL},
    {HR_PG_BYTEA, 1001, "bytea", "bytea", -1, HR_TYPE_BINARY},
    {HR_PG_CHAR, 1002, "char", "\"char\"", 1, HR_TYPE_STRING},
    {HR_PG_NAME, 1003, "name", "name", 64, HR_TYPE_STRING},
    {HR_PG_INT8, 1016, "int8", "bigint", 8, HR_TYPE_INT64},
    {HR_PG_INT2, 1005, "int2", "smallint", 2, HR_TYPE_INT16},
    {HR_PG_INT4, 1007, "int4", "integer", 4, HR_TYPE_INT32},
    {HR_PG_TEXT, 1009, "text", "text", -1, HR_TYPE_STRING},
    {HR_PG_OID, 1028, "oid", "oid", 4, HR_TYPE_UINT32},
    {HR_PG_JSON, 199, "json", "json", -1, HR_TYPE_STRING},
    {HR_PG_FLOAT4, 1021, "float4", "real", 4, HR_TYPE_FLOAT32},
    {HR_PG_FLOAT8, 1022, "float8", "double precision", 8, HR_TYPE_FLOAT64},
    {HR_PG_BPCHAR, 1014, "bpchar", "character", -1, HR_TYPE_STRING},
    {HR_PG_VARCHAR, 1015, "varchar", "character varying", -1, HR_TYPE_STRING},
    {HR_PG_DATE, 1182, "date", "date", 4, HR_TYPE_DATE32},
    {HR_PG_TIME, 1183, "time", "time without time zone", 8, HR_TYPE_TIME},
    {HR_PG_TIMESTAMP, 1115, "timestamp", "timestamp without time zone", 8, HR_TYPE_TIMESTAMP},
    {HR_PG_TIMESTAMPTZ, 1185, "timestamptz", "timestamp with time zone", 8, HR_TYPE_TIMESTAMP},
    {HR_PG_INTERVAL, 1187, "interval", "interval", 16, HR_TYPE_INTERVAL},
    {HR_PG_NUMERIC, 1231, "numeric", "numeric", -1, HR_TYPE_DECIMAL},
    {HR_PG_UUID, 2951, "uuid", "uuid", 16, HR_TYPE_UUID},
    {HR_PG_JSONB, 3807, "jsonb", "jsonb", -1, HR_TYPE_STRING},
};
const size_t hr_pg_type_count = HR_COUNT_OF(hr_pg_types);

hr_pg_column_type hr_pg_type_with_oid(uint32_t oid) {
    for (const hr_pg_type *each = hr_pg_types; each < hr_pg_types + hr_pg_type_count; each++) {
        if (each->oid == oid || each->array_oid == oid) {
            return (hr_pg_column_type){each, each->array_oid == oid, -1};
        }
    }
    return (hr_pg_column_type){.modifier = -1};
}

static uint32_t base_oid(const hr_type *type) {
    switch (type->kind) {
    case HR_TYPE_BOOL:
        return HR_PG_BOOL;
    case HR_TYPE_INT8:
    case HR_TYPE_UINT8:
    case HR_TYPE_INT16:
        return HR_PG_INT2;
    case HR_TYPE_UINT16:
    case HR_TYPE_INT32:
        return HR_PG_INT4;
    case HR_TYPE_UINT32:
    case HR_TYPE_INT64:
        return HR_PG_INT8;
    case HR_TYPE_UINT64:
    case HR_TYPE_DECIMAL:
        return HR_PG_NUMERIC;
    case HR_TYPE_FLOAT16:
    case HR_TYPE_FLOAT32:
        return HR_PG_FLOAT4;
    case HR_TYPE_FLOAT64:
        return HR_PG_FLOAT8;
    case HR_TYPE_DATE32:
    case HR_TYPE_DATE64:
        return HR_PG_DATE;
    case HR_TYPE_TIME:
        return HR_PG_TIME;
    case HR_TYPE_TIMESTAMP:
        return type->timezone != NULL ? HR_PG_TIMESTAMPTZ : HR_PG_TIMESTAMP;
    case HR_TYPE_DURATION:
    case HR_TYPE_INTERVAL:
        return HR_PG_INTERVAL;
    case HR_TYPE_NULL:
    case HR_TYPE_STRING:
        return type->is_json ? HR_PG_JSON : HR_PG_TEXT;
    case HR_TYPE_BINARY:
        return HR_PG_BYTEA;
    case HR_TYPE_UUID:
        return HR_PG_UUID;
    default:
        return HR_PG_JSON;
    }
}

hr_pg_column_type hr_pg_type_for(const hr_type *type) {
    type = hr_type_value(type);
    const bool is_array = type->kind == HR_TYPE_LIST && !hr_type_is_nested(type->fields[0].type);
    type = is_array ? hr_type_value(type->fields[0].type) : type;
    hr_pg_column_type result = hr_pg_type_with_oid(base_oid(type));
    result.is_array = is_array;
    const int32_t precision = type->kind == HR_TYPE_UINT64 ? UINT64_DIGITS : type->precision;
    // Many clients misread a scale that is negative, or beyond the precision.
    if (result.base->oid == HR_PG_NUMERIC && type->scale >= 0 && type->scale <= precision) {
        result.modifier = (precision << 16 | type->scale) + MODIFIER_BASE;
    }
    return result;
}
