// The catalogue of aggregate functions.
#include <string.h>

#include "exec/aggregate_function.h"

typedef struct {
    const char *name;
    uint32_t argument_count_min;
    uint32_t argument_count_max;
    hr_aggregate_binder *bind;
} catalogue_entry;

static const catalogue_entry catalogue[] = {
    {"count", 0, 1, hr_bind_count}, {"sum", 1, 1, hr_bind_sum}, {"avg", 1, 1, hr_bind_avg},
    {"min", 1, 1, hr_bind_min},     {"max", 1, 1, hr_bind_max},
};

static const catalogue_entry *find(const char *name) {
    for (size_t i = 0; i < HR_COUNT_OF(catalogue); i++) {
        if (strcmp(catalogue[i].name, name) == 0) {
            return &catalogue[i];
        }
    }
    return NULL;
}

bool hr_aggregate_exists(const char *name) {
    return find(name) != NULL;
}

const char *hr_aggregate_name_at(size_t index) {
    return index < HR_COUNT_OF(catalogue) ? catalogue[index].name : NULL;
}

hr_status hr_aggregate_refuse_type(const hr_aggregate *aggregate, hr_error *err) {
    return hr_fail_at(err, HR_INVALID_SQL, aggregate->position,
                      "%s does not take a value of type %s", aggregate->name,
                      hr_type_name(hr_type_value(aggregate->arguments[0]->type)).text);
}

// A row that FILTER leaves out must not raise an error in an argument.
static const hr_expr *guard_with_filter(hr_expr_builder *builder, const hr_expr *argument,
                                        const hr_expr *filter) {
    if (filter == NULL || argument->kind == HR_EXPR_COLUMN || argument->kind == HR_EXPR_CONSTANT) {
        return argument;
    }
    const hr_expr *const branches[] = {filter, argument, hr_expr_null(builder, -1)};
    return hr_expr_case(builder, branches, HR_COUNT_OF(branches), argument->position);
}

hr_status hr_aggregate_bind(hr_expr_builder *builder, hr_aggregate *aggregate) {
    const catalogue_entry *entry = find(aggregate->name);
    HR_ASSERT(entry != NULL);
    const uint32_t count = aggregate->argument_count;
    if (count < entry->argument_count_min || count > entry->argument_count_max) {
        return hr_fail_at(builder->err, HR_INVALID_SQL, aggregate->position,
                          "%s does not take %u arguments", entry->name, count);
    }
    const hr_expr **arguments = HR_NEW(builder->arena, const hr_expr *, count, builder->err);
    if (arguments == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        arguments[i] = aggregate->arguments[i];
    }
    aggregate->arguments = arguments;
    HR_TRY(entry->bind(builder, aggregate, arguments));
    for (uint32_t i = 0; i < count; i++) {
        arguments[i] = guard_with_filter(builder, arguments[i], aggregate->filter);
        if (arguments[i] == NULL) {
            return builder->err->status;
        }
    }
    aggregate->distinct = aggregate->distinct && !aggregate->function->ignores_repeats;
    return HR_OK;
}
