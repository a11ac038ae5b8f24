// bind_type.c: PostgreSQL's and DuckDB's names for types.
#include "expr/suggest.h"
#include "sql/binder.h"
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
} named_type;

// The grammar has already turned `integer` into int4, `double precision` into float8, and so on.
// Those spellings are here for when they are quoted, and for suggestions.
static const named_type named_types[] = {
    {.name = "boolean", .kind = HR_TYPE_BOOL},
    {.name = "bool", .kind = HR_TYPE_BOOL},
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
    {.name = "bigint", .kind = HR_TYPE_INT64},
    {.name = "int8", .kind = HR_TYPE_INT64},
    {.name = "int64", .kind = HR_TYPE_INT64},
    {.name = "long", .kind = HR_TYPE_INT64},
    {.name = "utinyint", .kind = HR_TYPE_UINT8},
    {.name = "uint8", .kind = HR_TYPE_UINT8},
    {.name = "usmallint", .kind = HR_TYPE_UINT16},
    {.name = "uint16", .kind = HR_TYPE_UINT16},
    {.name = "uinteger", .kind = HR_TYPE_UINT32},
    {.name = "uint32", .kind = HR_TYPE_UINT32},
    {.name = "ubigint", .kind = HR_TYPE_UINT64},
    {.name = "uint64", .kind = HR_TYPE_UINT64},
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
    {.name = "bpchar", .kind = HR_TYPE_STRING},
    {.name = "blob", .kind = HR_TYPE_BINARY},
    {.name = "bytea", .kind = HR_TYPE_BINARY},
    {.name = "binary", .kind = HR_TYPE_BINARY},
    {.name = "varbinary", .kind = HR_TYPE_BINARY},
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
    static const char *const unsupported[] = {"hugeint", "uhugeint", "uuid",   "json", "jsonb",
                                              "bit",     "varbit",   "timetz", "money"};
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

static hr_status read_modifiers(hr_binder *binder, const PgQuery__TypeName *written,
                                hr_type_kind kind, hr_name name, modifiers *out) {
    if (written->n_typmods > 0 && kind == HR_TYPE_INTERVAL) {
        return hr_fail_at(binder->err, HR_UNSUPPORTED, name.position,
                          "an interval with a range of units or a precision is not supported; "
                          "write it as in INTERVAL '1 day 2 hours'");
    }
    const bool takes_one =
        kind == HR_TYPE_STRING || kind == HR_TYPE_TIME || kind == HR_TYPE_TIMESTAMP;
    const size_t allowed = kind == HR_TYPE_DECIMAL ? MODIFIERS_MAX : takes_one;
    if (written->n_typmods > allowed) {
        return hr_bind_fail(binder, name.position, "the type %s takes %s in brackets", name.text,
                            allowed == 0   ? "nothing"
                            : allowed == 1 ? "only one number"
                                           : "only two numbers");
    }
    for (size_t i = 0; i < written->n_typmods; i++) {
        const hr_ast *node = written->typmods[i];
        if (node->node_case != HR_AST(A_CONST) ||
            node->a_const->val_case != PG_QUERY__A__CONST__VAL_IVAL ||
            node->a_const->ival->ival < 0) {
            return hr_bind_fail(binder, name.position,
                                "the type %s takes only whole numbers from 0 in brackets",
                                name.text);
        }
        out->values[out->count++] = node->a_const->ival->ival;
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

static const hr_type *bind_item_type(hr_binder *binder, const PgQuery__TypeName *written,
                                     const hr_token *token) {
    const char *last = written->names[written->n_names - 1]->string->sval;
    hr_name name = {hr_syntax_word(binder->syntax, last), token->start};
    if (token->kind == HR_TOKEN(FLOAT_P) &&
        (token + 1 == binder->syntax->tokens.items + binder->syntax->tokens.count ||
         token[1].kind != '(')) {
        name.text = "float"; // A double to the grammar, but 32 bits in DuckDB.
    }
    const named_type *named = find_type(binder, name);
    modifiers given = {0};
    if (named == NULL || read_modifiers(binder, written, named->kind, name, &given) != HR_OK) {
        return NULL;
    }
    switch (named->kind) {
    case HR_TYPE_DECIMAL:
        return make_decimal(binder, &given, name.position);
    case HR_TYPE_TIME:
    case HR_TYPE_TIMESTAMP:
        return make_temporal(binder, named, &given, name.position);
    default:
        return hr_type_of(named->kind);
    }
}

const hr_type *hr_bind_type_name(hr_binder *binder, const PgQuery__TypeName *written) {
    const hr_token *token = hr_syntax_token(binder->syntax, written->location);
    if (written->setof || written->pct_type) {
        return hr_bind_refused(binder, token->start, written->setof ? "SETOF" : "%TYPE");
    }
    // Only the grammar's own "pg_catalog" is unmarked; every name after a dot is marked.
    if (written->n_names > 1 && written->names[1]->string->sval[0] == HR_NAME_MARK) {
        return hr_bind_refused(binder, token->start, "a type name with a dot");
    }
    if (written->n_array_bounds >= HR_TYPE_DEPTH_MAX) {
        return hr_bind_failed(binder, token->start, "a type can nest only %d deep",
                              HR_TYPE_DEPTH_MAX);
    }
    const hr_type *type = bind_item_type(binder, written, token);
    for (size_t i = 0; i < written->n_array_bounds && type != NULL; i++) {
        type = written->array_bounds[i]->integer->ival < 0
                   ? hr_type_list(binder->builder->arena, type, binder->err)
                   : hr_bind_refused(binder, token->start, "a cast to a list of fixed size");
    }
    return type;
}
