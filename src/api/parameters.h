// parameters.h: the values of a query's $1, $2 and so on, kept as text until it is planned.
#pragma once

#include "sql/sql.h"

typedef struct hr_parameter hr_parameter;

// Zero is empty.
typedef struct {
    hr_parameter *last;
    size_t count;
} hr_parameters;

HR_MUST_USE hr_status hr_parameters_add(hr_parameters *parameters, hr_parameter_type type,
                                        const char *text, size_t size, hr_error *err);
// Sets the parameters of `context` to constants in its arena.
HR_MUST_USE hr_status hr_parameters_bind(const hr_parameters *parameters, hr_sql_context *context,
                                         hr_error *err);
void hr_parameters_release(hr_parameters *parameters);
