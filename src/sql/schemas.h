// schemas.h: the schemas that may stand before a name. They are there for SQL that was written for
// other systems: tables have one space of names, and so have functions.
#pragma once

#include "base/base.h"

#define HR_INFORMATION_SCHEMA "information_schema"

// Bits, so that a caller can say which it takes.
enum {
    HR_SCHEMA_MAIN = 1 << 0,   // DuckDB's, of tables and functions alike.
    HR_SCHEMA_PUBLIC = 1 << 1, // PostgreSQL's, of a user's tables.
    HR_SCHEMA_CATALOG = 1 << 2,
    HR_SCHEMA_INFORMATION = 1 << 3,

    HR_SCHEMAS_USER = HR_SCHEMA_MAIN | HR_SCHEMA_PUBLIC,
    HR_SCHEMAS_SYSTEM = HR_SCHEMA_CATALOG | HR_SCHEMA_INFORMATION,
    HR_SCHEMAS_BUILT_IN = HR_SCHEMAS_SYSTEM | HR_SCHEMA_MAIN, // Of functions, operators and types.
};

// Whether `name` is one of `schemas`.
bool hr_names_schema(const char *name, unsigned schemas);
