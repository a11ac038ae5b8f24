-- The views of information_schema that clients read. Those of keys, routines and sequences are empty.

CREATE VIEW "information_schema.schemata" AS
SELECT current_database() AS catalog_name, nspname AS schema_name, current_user() AS schema_owner
FROM pg_namespace;

CREATE VIEW "information_schema.tables" AS
SELECT current_database() AS table_catalog, 'public' AS table_schema, name AS table_name,
    if(kind = 'v', 'VIEW', 'BASE TABLE') AS table_type, 'NO' AS is_insertable_into, 'NO' AS is_typed
FROM relations;

CREATE VIEW "information_schema.views" AS
SELECT current_database() AS table_catalog, schemaname AS table_schema, viewname AS table_name,
    definition AS view_definition, 'NONE' AS check_option, 'NO' AS is_updatable
FROM pg_views;

CREATE VIEW "information_schema.columns" AS
SELECT current_database() AS table_catalog, 'public' AS table_schema, r.name AS table_name,
    a.name AS column_name, number::int AS ordinal_position, NULL::text AS column_default,
    if(nullable = 1, 'YES', 'NO') AS is_nullable, if(type = t.oid, sql_name, 'ARRAY') AS data_type,
    NULL::int AS character_maximum_length, NULL::int AS character_octet_length,
    CASE WHEN data_type IN ('smallint', 'integer', 'bigint') THEN 8 * size
        WHEN data_type = 'real' THEN 24
        WHEN data_type = 'double precision' THEN 53
        WHEN data_type = 'numeric' THEN modifier_precision(modifier) END::int AS numeric_precision,
    CASE WHEN data_type = 'numeric' THEN 10
        WHEN numeric_precision IS NOT NULL THEN 2 END AS numeric_precision_radix,
    CASE WHEN data_type IN ('smallint', 'integer', 'bigint') THEN 0
        WHEN data_type = 'numeric' THEN modifier_scale(modifier) END::int AS numeric_scale,
    CASE WHEN data_type = 'date' THEN 0
        WHEN data_type ~ '^(time|interval)' THEN 6 END AS datetime_precision,
    NULL::text AS collation_name, NULL::text AS domain_name, current_database() AS udt_catalog,
    'pg_catalog' AS udt_schema, if(type = t.oid, '', '_') || t.name AS udt_name, 'NO' AS is_identity,
    NULL::text AS identity_generation, 'NEVER' AS is_generated, NULL::text AS generation_expression,
    'NO' AS is_updatable
FROM attributes AS a
    JOIN relations AS r ON r.oid = relation
    JOIN types AS t ON type = t.oid OR type = array_oid;

CREATE VIEW "information_schema.table_constraints" AS FROM no_rows(NULL::STRUCT(
    constraint_catalog text, constraint_schema text, constraint_name text, table_catalog text,
    table_schema text, table_name text, constraint_type text, is_deferrable text,
    initially_deferred text));

CREATE VIEW "information_schema.key_column_usage" AS FROM no_rows(NULL::STRUCT(
    constraint_catalog text, constraint_schema text, constraint_name text, table_catalog text,
    table_schema text, table_name text, column_name text, ordinal_position int,
    position_in_unique_constraint int));

CREATE VIEW "information_schema.constraint_column_usage" AS FROM no_rows(NULL::STRUCT(
    table_catalog text, table_schema text, table_name text, column_name text,
    constraint_catalog text, constraint_schema text, constraint_name text));

CREATE VIEW "information_schema.referential_constraints" AS FROM no_rows(NULL::STRUCT(
    constraint_catalog text, constraint_schema text, constraint_name text,
    unique_constraint_catalog text, unique_constraint_schema text, unique_constraint_name text,
    match_option text, update_rule text, delete_rule text));

CREATE VIEW "information_schema.routines" AS FROM no_rows(NULL::STRUCT(
    specific_catalog text, specific_schema text, specific_name text, routine_catalog text,
    routine_schema text, routine_name text, routine_type text, data_type text));

CREATE VIEW "information_schema.sequences" AS FROM no_rows(NULL::STRUCT(
    sequence_catalog text, sequence_schema text, sequence_name text, data_type text));
