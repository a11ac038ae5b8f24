-- The relations of pg_catalog that have rows here, with the columns of PostgreSQL 15. They read the
-- tables of ../catalog.c. As in PostgreSQL, pg_catalog has the OID 11, public 2200, and the first
-- role 10. That role is the session's user, who is shown as the owner of everything.

CREATE VIEW pg_namespace AS
SELECT oid::oid AS oid, nspname, 10::oid AS nspowner, NULL::text[] AS nspacl
FROM (VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema')) AS v(oid, nspname);

CREATE VIEW pg_class AS
SELECT oid, name AS relname, 2200::oid AS relnamespace, 0::oid AS reltype, 0::oid AS reloftype,
    10::oid AS relowner, 0::oid AS relam, 0::oid AS relfilenode, 0::oid AS reltablespace,
    0 AS relpages, -1::real AS reltuples, 0 AS relallvisible, 0::oid AS reltoastrelid,
    false AS relhasindex, false AS relisshared, 'p' AS relpersistence, kind AS relkind,
    NULL::int2 AS relnatts, 0::int2 AS relchecks, false AS relhasrules, false AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity,
    true AS relispopulated, 'd' AS relreplident, false AS relispartition, 0::oid AS relrewrite,
    0::oid AS relfrozenxid, 0::oid AS relminmxid, NULL::text[] AS relacl,
    NULL::text[] AS reloptions, NULL::text AS relpartbound
FROM relations;

CREATE VIEW pg_attribute AS
SELECT relation AS attrelid, a.name AS attname, type AS atttypid, -1 AS attstattarget,
    coalesce(size, -1)::int2 AS attlen, number::int2 AS attnum, (size IS NULL)::int AS attndims,
    -1 AS attcacheoff, modifier::int AS atttypmod, attlen BETWEEN 1 AND 8 AS attbyval,
    'i' AS attalign, 'p' AS attstorage, '' AS attcompression, nullable = 0 AS attnotnull,
    false AS atthasdef, false AS atthasmissing, '' AS attidentity, '' AS attgenerated,
    false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0::oid AS attcollation,
    NULL::text[] AS attacl, NULL::text[] AS attoptions, NULL::text[] AS attfdwoptions,
    NULL::text[] AS attmissingval
FROM attributes AS a LEFT JOIN types ON types.oid = type;

-- Drivers know a type by the names of its functions, in which only some have an underscore.
CREATE VIEW pg_type AS
SELECT if(is_array, array_oid, types.oid) AS oid, if(is_array, '_', '') || name AS typname,
    11::oid AS typnamespace, 10::oid AS typowner, if(is_array, -1, size)::int2 AS typlen,
    typlen BETWEEN 1 AND 8 AS typbyval, 'b' AS typtype,
    CASE WHEN is_array THEN 'A'
        WHEN name = 'bool' THEN 'B'
        WHEN name ~ '^(date|time)' THEN 'D'
        WHEN name = 'interval' THEN 'T'
        WHEN name ~ '^(int|float|numeric|oid)' THEN 'N'
        WHEN name ~ 'char|name|text' THEN 'S'
        ELSE 'U' END AS typcategory,
    false AS typispreferred, true AS typisdefined, ',' AS typdelim, 0::oid AS typrelid,
    '-' AS typsubscript, if(is_array, types.oid, 0) AS typelem, if(is_array, 0, array_oid) AS typarray,
    stem || 'in' AS typinput, stem || 'out' AS typoutput, stem || 'recv' AS typreceive,
    stem || 'send' AS typsend, '-' AS typmodin, '-' AS typmodout, '-' AS typanalyze,
    'i' AS typalign, 'p' AS typstorage, false AS typnotnull, 0::oid AS typbasetype,
    -1 AS typtypmod, 0 AS typndims, 0::oid AS typcollation, NULL::text AS typdefaultbin,
    NULL::text AS typdefault, NULL::text[] AS typacl
FROM (SELECT *, CASE WHEN is_array THEN 'array_'
                    WHEN name ~ '^(date|interval|json|numeric|time|uuid)' THEN name || '_'
                    ELSE name END AS stem
      FROM types, (VALUES (false), (true)) AS forms(is_array)) AS types;

CREATE VIEW pg_database AS
SELECT 1::oid AS oid, current_database() AS datname, 10::oid AS datdba, 6 AS encoding,
    'c' AS datlocprovider, false AS datistemplate, true AS datallowconn, -1 AS datconnlimit,
    0::oid AS datfrozenxid, 0::oid AS datminmxid, 1663::oid AS dattablespace, 'C' AS datcollate,
    'C' AS datctype, NULL::text AS daticulocale, NULL::text AS datcollversion,
    NULL::text[] AS datacl;

CREATE VIEW pg_tablespace AS
SELECT 1663::oid AS oid, 'pg_default' AS spcname, 10::oid AS spcowner, NULL::text[] AS spcacl,
    NULL::text[] AS spcoptions;

CREATE VIEW pg_roles AS
SELECT current_user() AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole,
    false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit,
    '********' AS rolpassword, NULL::timestamptz AS rolvaliduntil, false AS rolbypassrls,
    NULL::text[] AS rolconfig, 10::oid AS oid;

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper,
    rolreplication AS userepl, rolbypassrls AS usebypassrls, rolpassword AS passwd,
    rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles;

CREATE VIEW pg_settings AS
SELECT name, setting, NULL::text AS unit, '' AS category, '' AS short_desc, NULL::text AS extra_desc,
    'user' AS context, 'string' AS vartype, 'session' AS source, NULL::text AS min_val,
    NULL::text AS max_val, NULL::text[] AS enumvals, NULL::text AS boot_val, NULL::text AS reset_val,
    NULL::text AS sourcefile, NULL::int AS sourceline, false AS pending_restart
FROM settings;

CREATE VIEW pg_tables AS
SELECT 'public' AS schemaname, name AS tablename, current_user() AS tableowner,
    NULL::text AS tablespace, false AS hasindexes, false AS hasrules, false AS hastriggers,
    false AS rowsecurity
FROM relations WHERE kind = 'r';

CREATE VIEW pg_views AS
SELECT 'public' AS schemaname, name AS viewname, current_user() AS viewowner,
    view_query(sql) AS definition
FROM relations WHERE kind = 'v';
