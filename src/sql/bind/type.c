// type.c: PostgreSQL's and DuckDB's names for types.
#include "sql/bind/type.h"

#include <float.h>

#include "expr/suggest.h"
#include "sql/bind/nested.h"
#include "sql/bind/system.h"
#include "sql/match.h"

#define DECIMAL_DIGITS_MAX 38
#define DECIMAL_DIGITS_DEFAULT 18
#define DECIMAL_SCALE_DEFAULT 3
#define MODIFIERS_MAX 2

typedef struct {
    const char *name;
    hr_type_kind kind;
    hr_time_unit unit;
    bool has_zone;
    bool is_json;
    bool is_huge; // The widest decimal without a fraction.
} named_type;

// The parser has already turned spellings such as `double precision` into one of these.
static const named_type named_types[] = {
    {.name = "boolean", .kind = HR_TYPE_BOOL},
    {.name = "bool", .kind = HR_TYPE_BOOL},
    {.name = "logical", .kind = HR_TYPE_BOOL},
    {.name = "tinyint", .kind = HR_TYPE_INT8},
    {.name = "int1", .kind = HR_TYPE_INT8},
    {.name = "smallint", .kind = HR_TYPE_INT16},
    {.name = "int2", .kind = HR_TYPE_INT16},
    {.name = "int16", .kind = HR_TYPE_INT16},
    {.name = "short", .kind = HR_TYPE_INT16},
    {.name = "integer", .kind = HR_TYPE_INT32},
    {.name = "int", .kind = HR_TYPE_INT32},
    {.name = "int4", .kind = HR_TYPE_INT32},
    {.name = "int32", .kind = HR_TYPE_INT32},
    {.name = "signed", .kind = HR_TYPE_INT32},
    {.name = "bigint", .kind = HR_TYPE_INT64},
    {.name = "int8", .kind = HR_TYPE_INT64},
    {.name = "int64", .kind = HR_TYPE_INT64},
    {.name = "oid", .kind = HR_TYPE_INT64},
    {.name = "long", .kind = HR_TYPE_INT64},
    {.name = "utinyint", .kind = HR_TYPE_UINT8},
    {.name = "uint8", .kind = HR_TYPE_UINT8},
    {.name = "usmallint", .kind = HR_TYPE_UINT16},
    {.name = "uint16", .kind = HR_TYPE_UINT16},
    {.name = "uinteger", .kind = HR_TYPE_UINT32},
    {.name = "uint32", .kind = HR_TYPE_UINT32},
    {.name = "ubigint", .kind = HR_TYPE_UINT64},
    {.name = "uint64", .kind = HR_TYPE_UINT64},
    {.name = "hugeint", .kind = HR_TYPE_DECIMAL, .is_huge = true},
    {.name = "int128", .kind = HR_TYPE_DECIMAL, .is_huge = true},
    {.name = "uhugeint", .kind = HR_TYPE_DECIMAL, .is_huge = true},
    {.name = "uint128", .kind = HR_TYPE_DECIMAL, .is_huge = true},
    {.name = "real", .kind = HR_TYPE_FLOAT32},
    {.name = "float", .kind = HR_TYPE_FLOAT32},
    {.name = "float4", .kind = HR_TYPE_FLOAT32},
    {.name = "float32", .kind = HR_TYPE_FLOAT32},
    {.name = "double", .kind = HR_TYPE_FLOAT64},
    {.name = "float8", .kind = HR_TYPE_FLOAT64},
    {.name = "float64", .kind = HR_TYPE_FLOAT64},
    {.name = "decimal", .kind = HR_TYPE_DECIMAL},
    {.name = "numeric", .kind = HR_TYPE_DECIMAL},
    {.name = "text", .kind = HR_TYPE_STRING},
    {.name = "varchar", .kind = HR_TYPE_STRING},
    {.name = "string", .kind = HR_TYPE_STRING},
    {.name = "nvarchar", .kind = HR_TYPE_STRING},
    {.name = "bpchar", .kind = HR_TYPE_STRING},
    {.name = "char", .kind = HR_TYPE_STRING},
    {.name = "name", .kind = HR_TYPE_STRING},
    {.name = "json", .kind = HR_TYPE_STRING, .is_json = true},
    {.name = "blob", .kind = HR_TYPE_BINARY},
    {.name = "bytea", .kind = HR_TYPE_BINARY},
    {.name = "binary", .kind = HR_TYPE_BINARY},
    {.name = "varbinary", .kind = HR_TYPE_BINARY},
    {.name = "uuid", .kind = HR_TYPE_UUID},
    {.name = "guid", .kind = HR_TYPE_UUID},
    {.name = "date", .kind = HR_TYPE_DATE32},
    {.name = "interval", .kind = HR_TYPE_INTERVAL},
    {.name = "time", .kind = HR_TYPE_TIME, .unit = HR_UNIT_MICRO},
    {.name = "time_ns", .kind = HR_TYPE_TIME, .unit = HR_UNIT_NANO},
    {.name = "timestamp", .kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO},
    {.name = "datetime", .kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO},
    {.name = "timestamptz", .kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO, .has_zone = true},
    {.name = "timestamp_s", .kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_SECOND},
    {.name = "timestamp_ms", .kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MILLI},
    {.name = "timestamp_us", .kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_MICRO},
    {.name = "timestamp_ns", .kind = HR_TYPE_TIMESTAMP, .unit = HR_UNIT_NANO},
};

// The numbers in brackets after a type's name.
typedef struct {
    int32_t values[MODIFIERS_MAX];
    size_t count;
} modifiers;

static const named_type *find_type(hr_binder *binder, hr_name name) {
    static const char *const unsupported[] = {"bignum", "variant", "jsonb", "bit", "varbit",
                                              "timetz", "money",   "union", "enum"};
    hr_suggestion suggestion = hr_suggest_start(name.text);
    for (size_t i = 0; i < HR_COUNT_OF(named_types); i++) {
        if (hr_names_match(name.text, named_types[i].name)) {
            return &named_types[i];
        }
    }
    for (size_t i = 0; i < HR_COUNT_OF(unsupported); i++) {
        if (hr_names_match(name.text, unsupported[i])) {
            hr_error_set(binder->err, HR_UNSUPPORTED, name.position, "the type %s is not supported",
                         unsupported[i]);
            return NULL;
        }
    }
    for (size_t i = 0; i < HR_COUNT_OF(named_types); i++) {
        hr_suggest_offer(&suggestion, named_types[i].name);
    }
    return hr_bind_unknown(binder, "type", name, suggestion.best);
}

static hr_status read_modifiers(hr_binder *binder, const hr_ast *written, const named_type *named,
                                hr_name name, modifiers *out) {
    const hr_type_kind kind = named->kind;
    const bool takes_one = kind == HR_TYPE_STRING || kind == HR_TYPE_TIME ||
                           kind == HR_TYPE_TIMESTAMP || hr_names_match(name.text, "float");
    const size_t allowed = kind == HR_TYPE_DECIMAL && !named->is_huge ? MODIFIERS_MAX : takes_one;
    if (written->count > allowed) {
        return hr_bind_fail(binder, name.position, "the type %s takes %s in brackets", name.text,
                            allowed == 0   ? "nothing"
                            : allowed == 1 ? "only one number"
                                           : "only two numbers");
    }
    for (size_t i = 0; i < written->count; i++) {
        if (!hr_ast_is_whole_number(written->children[i], &out->values[out->count++])) {
            return hr_bind_fail(binder, name.position,
                                "the type %s takes only whole numbers from 0 in brackets",
                                name.text);
        }
    }
    return HR_OK;
}

static const hr_type *make_decimal(hr_binder *binder, const modifiers *given, int32_t position) {
    const int32_t precision = given->count > 0 ? given->values[0] : DECIMAL_DIGITS_DEFAULT;
    const int32_t scale = given->count > 0 ? given->values[1] : DECIMAL_SCALE_DEFAULT;
    if (precision < 1 || precision > DECIMAL_DIGITS_MAX || scale > precision) {
        return hr_bind_failed(binder, position,
                              "decimal(%d, %d) is not a type: the precision is 1 to %d, and the "
                              "scale at most the precision",
                              precision, scale, DECIMAL_DIGITS_MAX);
    }
    return hr_type_decimal(binder->builder->arena, precision, scale, binder->err);
}

static const hr_type *make_temporal(hr_binder *binder, const named_type *named,
                                    const modifiers *given, int32_t position) {
    static const hr_time_unit units[] = {HR_UNIT_SECOND, HR_UNIT_MILLI, HR_UNIT_MICRO,
                                         HR_UNIT_NANO};
    const int32_t digits = given->values[0];
    if (digits > 9) {
        return hr_bind_failed(binder, position, "a precision of %d is too fine: the finest is 9",
                              digits);
    }
    return hr_type_temporal(binder->builder->arena, named->kind,
                            given->count > 0 ? units[(digits + 2) / 3] : named->unit,
                            named->has_zone ? "UTC" : NULL, binder->err);
}

// The number in float(p) counts the binary digits that it must hold.
static const hr_type *make_float(hr_binder *binder, int32_t bits, int32_t position) {
    if (bits < 1 || bits > DBL_MANT_DIG) {
        return hr_bind_failed(binder, position, "the precision of a float is 1 to %d bits",
                              DBL_MANT_DIG);
    }
    return hr_type_of(bits > FLT_MANT_DIG ? HR_TYPE_FLOAT64 : HR_TYPE_FLOAT32);
}

static const hr_type *bind_named_type(hr_binder *binder, const hr_ast *written) {
    const hr_name name = hr_name_of(written);
    const named_type *named = find_type(binder, name);
    modifiers given = {0};
    if (named == NULL || read_modifiers(binder, written, named, name, &given) != HR_OK) {
        return NULL;
    }
    switch (named->kind) {
    case HR_TYPE_FLOAT32:
        if (given.count == 0 && hr_names_match(name.text, "float") &&
            hr_system_is_client_sql(binder)) {
            return hr_type_of(HR_TYPE_FLOAT64);
        }
        return given.count > 0 ? make_float(binder, given.values[0], name.position)
                               : hr_type_of(named->kind);
    case HR_TYPE_DECIMAL:
        given = named->is_huge ? (modifiers){{DECIMAL_DIGITS_MAX, 0}, MODIFIERS_MAX} : given;
        return make_decimal(binder, &given, name.position);
    case HR_TYPE_TIME:
    case HR_TYPE_TIMESTAMP:
        return make_temporal(binder, named, &given, name.position);
    default:
        return named->is_json ? hr_type_json() : hr_type_of(named->kind);
    }
}

const hr_type *hr_bind_type_name(hr_binder *binder, const hr_ast *written) {
    return hr_is_nested_type(written) ? hr_bind_nested_type(binder, written)
                                      : bind_named_type(binder, written);
}
