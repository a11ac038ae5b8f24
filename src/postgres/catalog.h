// catalog.h: pg_catalog and information_schema. They are views and macros, written in the SQL files
// of catalog/, over four tables that are filled when a statement first reads them.
#pragma once

#include "postgres/session.h"

// Gives `context` the system schemas, as this session's user may see them. They read the session
// and the context only while the statement is planned.
HR_MUST_USE hr_status hr_pg_catalog_lend(const hr_pg_session *session, hr_sql_context *context,
                                         hr_error *err);

// catalog_source.c: the views and macros. They last as long as the process.
const hr_definition *hr_pg_catalog_definitions(size_t *count);
