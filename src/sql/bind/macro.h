// macro.h: the uses of views and macros.
//
// A body is bound where it is used, but sees no name from there: no column, alias, CTE or lambda.
// An argument is bound where the body names its parameter, but sees only the names of the call. So
// neither can capture a name of the other.
#pragma once

#include "sql/bind/table.h"

// One use, while its body is being bound.
struct hr_expansion {
    const hr_definition *definition;
    uint16_t origin;            // Of the body's tokens.
    const hr_expansion *caller; // NULL if the statement itself uses it.
    const hr_binder *binder;

    const hr_ast *parameters;
    const hr_ast **arguments; // One for each parameter; NULL where it has its default.
    const hr_place *site;     // Whose names the arguments see; or NULL.
    const hr_ctes *ctes;      // The same.
    hr_scope hidden;          // Empty. It takes the place of the site's scope.
};

// The view or macro of this name that the SQL being bound can see, or NULL.
const hr_definition *hr_find_definition(const hr_binder *binder, const char *name, bool is_macro);
// The macro that a CALL means, or NULL.
const hr_definition *hr_find_macro(const hr_binder *binder, const hr_ast *call);
// Whether any form of that macro gives a table.
HR_MUST_USE hr_status hr_macro_gives_table(hr_binder *binder, const hr_definition *macro,
                                           const hr_ast *call, bool *out);
// Whether the SQL being bound may name paths.
bool hr_may_name_paths(const hr_binder *binder);
// Whether it may read the table of this name, or the view. The engine's views and macros read
// whatever they name on behalf of a user who may read them. A user's own have the user's rights.
bool hr_may_read_table(const hr_binder *binder, const char *name);
bool hr_may_read_view(const hr_binder *binder, const hr_definition *view);

const hr_expr *hr_bind_macro(const hr_place *place, const hr_ast *call);
// `use` is the NAME of a view, or the CALL of a table macro.
HR_MUST_USE hr_status hr_bind_saved_query(hr_binder *binder, const hr_definition *definition,
                                          const hr_ast *use, const hr_setting *setting,
                                          hr_from_item *out);

// `node` is a TABLE_FUNCTION that calls a macro.
HR_MUST_USE hr_status hr_bind_table_macro(hr_binder *binder, const hr_ast *node,
                                          const hr_setting *setting, hr_from_item *out);

// Whether the macro being bound has a parameter of this name, and if so which.
bool hr_find_macro_parameter(const hr_binder *binder, const char *name, uint32_t *index);
const hr_expr *hr_bind_macro_argument(const hr_place *place, uint32_t index);
