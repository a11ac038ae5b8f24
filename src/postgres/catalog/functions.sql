-- PostgreSQL's functions that clients use to browse. A parameter's name hides a column's, so none
-- is named like a column of the tables that its macro reads.

-- The server and the session.
CREATE MACRO version() AS 'PostgreSQL ' || current_setting('server_version') || ' (headrace)';
CREATE MACRO current_setting(key, may_lack := false) AS
    (SELECT coalesce(max(setting), CASE WHEN NOT may_lack THEN error('unknown setting ' || key) END)
     FROM settings WHERE lower(name) = lower(key));
CREATE MACRO current_database() AS 'headrace';
CREATE MACRO current_catalog() AS current_database();
CREATE MACRO current_schema() AS 'public';
CREATE MACRO current_schemas(with_implicit) AS if(with_implicit, ['pg_catalog', 'public'], ['public']);
CREATE MACRO current_user() AS (SELECT setting FROM settings WHERE name = 'session_authorization');
CREATE MACRO current_role() AS current_user();
CREATE MACRO session_user() AS current_user();
CREATE MACRO user() AS current_user();
CREATE MACRO pg_backend_pid() AS (SELECT max(process_id)::int FROM settings);
CREATE MACRO pg_my_temp_schema() AS 0::oid;
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_encoding_to_char(code) AS if(code = 6, 'UTF8', '');
CREATE MACRO pg_get_userbyid(role) AS CASE WHEN role = 10 THEN current_user() END;

-- The catalog lists only what the user may read, and all of it is on the search path.
CREATE MACRO pg_table_is_visible(object) AS object IS NOT NULL;
CREATE MACRO pg_type_is_visible(object) AS object IS NOT NULL;
CREATE MACRO pg_function_is_visible(object) AS object IS NOT NULL;
CREATE MACRO pg_collation_is_visible(object) AS object IS NOT NULL;
CREATE MACRO has_table_privilege(object, privilege) AS
    privilege ILIKE '%select%' AND regclass_oid(object) IS NOT NULL,
    (role, object, privilege) AS privilege ILIKE '%select%' AND regclass_oid(object) IS NOT NULL;
CREATE MACRO has_any_column_privilege(object, privilege) AS has_table_privilege(object, privilege),
    (role, object, privilege) AS has_table_privilege(object, privilege);
-- There are no groups, so a user has no role but their own.
CREATE MACRO is_own_role(role) AS role::text IN (current_user(), '10');
CREATE MACRO pg_has_role(role, privilege) AS is_own_role(role),
    (member, role, privilege) AS is_own_role(member) AND is_own_role(role);
CREATE MACRO has_schema_privilege(object, privilege) AS privilege ILIKE '%usage%',
    (role, object, privilege) AS privilege ILIKE '%usage%';
CREATE MACRO has_database_privilege(object, privilege) AS privilege ILIKE '%connect%',
    (role, object, privilege) AS privilege ILIKE '%connect%';

-- What casts to regclass and its kin mean. Each takes a name or a number.
CREATE MACRO object_key(object) AS lower(list_last(parse_ident(object::text)));
CREATE MACRO regclass_oid(object) AS
    (SELECT max(oid) FROM relations WHERE object_key(object) IN (lower(name), oid::text));
CREATE MACRO regclass_name(object) AS
    (SELECT quote_ident(max(name)) FROM relations WHERE object_key(object) IN (lower(name), oid::text));
CREATE MACRO regnamespace_oid(object) AS
    (SELECT max(oid) FROM pg_namespace WHERE object_key(object) IN (nspname, oid::text));
CREATE MACRO regnamespace_name(object) AS
    (SELECT max(nspname) FROM pg_namespace WHERE object_key(object) IN (nspname, oid::text));
CREATE MACRO regtype_oid(object) AS
    (SELECT max(oid) FROM pg_type
     WHERE object_key(object) IN (typname, oid::text, format_type(oid, NULL)));
CREATE MACRO regtype_name(object) AS format_type(regtype_oid(object), NULL);
CREATE MACRO regrole_oid(object) AS 10::oid;
CREATE MACRO regrole_name(object) AS current_user();
-- The catalog holds functions by their names.
CREATE MACRO regproc_oid(object) AS object_key(object);
CREATE MACRO regproc_name(object) AS object_key(object);
CREATE MACRO to_regclass(object) AS regclass_oid(object);
CREATE MACRO to_regtype(object) AS regtype_oid(object);

-- A numeric's modifier is its precision and its scale in 16 bits each, plus 4.
CREATE MACRO modifier_precision(packed) AS CASE WHEN packed >= 4 THEN (packed - 4) >> 16 END;
CREATE MACRO modifier_scale(packed) AS CASE WHEN packed >= 4 THEN (packed - 4) & 65535 END;
CREATE MACRO format_type(object, packed) AS
    (SELECT max(sql_name) FROM types WHERE object::oid = oid OR object::oid = array_oid)
    || coalesce('(' || modifier_precision(packed::int) || ',' || modifier_scale(packed::int) || ')', '')
    || if(object::oid IN (SELECT array_oid FROM types), '[]', '');
CREATE MACRO view_query(statement) AS
    regexp_extract(statement, '(?is)\bVIEW\s+(?:"[^"]*"|[^"])+?\sAS\s+(.*)', 1);
CREATE MACRO pg_get_viewdef(object, pretty := false) AS
    (SELECT view_query(max(sql)) FROM relations WHERE object_key(object) IN (lower(name), oid::text));

-- These describe objects of kinds that do not exist here.
CREATE MACRO obj_description(object, kind := NULL) AS NULL::text;
CREATE MACRO shobj_description(object, kind) AS NULL::text;
CREATE MACRO col_description(object, place) AS NULL::text;
CREATE MACRO pg_get_expr(tree, object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_indexdef(object, place := 0, pretty := false) AS NULL::text;
CREATE MACRO pg_get_constraintdef(object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_triggerdef(object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_ruledef(object, pretty := false) AS NULL::text;
CREATE MACRO pg_get_partkeydef(object) AS NULL::text;
CREATE MACRO pg_get_statisticsobjdef_columns(object) AS NULL::text;
CREATE MACRO pg_get_serial_sequence(object, field) AS NULL::text;
CREATE MACRO pg_get_function_result(object) AS NULL::text;
CREATE MACRO pg_get_function_arguments(object) AS NULL::text;
CREATE MACRO pg_index_column_has_property(object, place, property) AS NULL::boolean;
CREATE MACRO pg_indexam_has_property(object, property) AS NULL::boolean;
CREATE MACRO pg_relation_is_publishable(object) AS false;
CREATE MACRO pg_partition_ancestors(object) AS NULL::oid;
CREATE MACRO pg_get_keywords() AS TABLE FROM no_rows(NULL::STRUCT(word text, catcode text, catdesc text));

-- Sizes are not known.
CREATE MACRO pg_relation_size(object) AS NULL::bigint;
CREATE MACRO pg_table_size(object) AS NULL::bigint;
CREATE MACRO pg_total_relation_size(object) AS NULL::bigint;
CREATE MACRO pg_database_size(object) AS NULL::bigint;
CREATE MACRO pg_size_pretty(bytes) AS format_bytes(bytes::bigint);

-- Text, arrays and JSON. The words are those that our parser reserves, and `user`.
CREATE MACRO quote_ident(word) AS
    if(word::text ~ '^[a-z_][a-z0-9_]*\z' AND word::text NOT IN (
        'all', 'and', 'as', 'case', 'distinct', 'else', 'end', 'except', 'false', 'fetch', 'for',
        'from', 'group', 'having', 'in', 'intersect', 'into', 'limit', 'not', 'null', 'offset', 'on',
        'or', 'order', 'select', 'table', 'then', 'true', 'union', 'user', 'using', 'when', 'where',
        'window', 'with'),
       word::text, '"' || replace(word::text, '"', '""') || '"');
CREATE MACRO quote_literal(value) AS '''' || replace(value::text, '''', '''''') || '''';
CREATE MACRO quote_nullable(value) AS coalesce(quote_literal(value), 'NULL');
CREATE MACRO "%s"(value) AS coalesce(value::text, '');
CREATE MACRO parse_ident(dotted) AS
    [if(part ^@ '"', replace(part[2:-2], '""', '"'), lower(trim(part)))
     FOR part IN regexp_extract_all(trim(dotted), '"(?:[^"]|"")*"|[^."]+')];
CREATE MACRO array_lower(items, dimension) AS CASE WHEN dimension = 1 AND len(items) > 0 THEN 1 END;
CREATE MACRO array_upper(items, dimension) AS CASE WHEN dimension = 1 THEN nullif(len(items), 0)::int END;
CREATE MACRO array_remove(items, unwanted) AS [item FOR item IN items IF item IS DISTINCT FROM unwanted];
CREATE MACRO _pg_expandarray(items) AS unnest([{x: item, n: place::int} FOR item, place IN items]);
