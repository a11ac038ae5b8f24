// table.h: registered tables and paths.
#pragma once

#include "sql/bind/scope.h"

// A source, before any alias.
typedef struct {
    const char *name;
    hr_query_tree query;
} hr_from_item;

// It checks no rights.
HR_MUST_USE hr_status hr_bind_scan(hr_binder *binder, hr_name name, hr_named_table named,
                                   const hr_filters *filters, hr_query_tree *out);
HR_MUST_USE hr_status hr_bind_path(hr_binder *binder, hr_name path, const hr_setting *setting,
                                   hr_from_item *out);
// A table or a view, by its NAME.
HR_MUST_USE hr_status hr_bind_registered(hr_binder *binder, const hr_ast *written,
                                         const hr_setting *setting, hr_from_item *out);
