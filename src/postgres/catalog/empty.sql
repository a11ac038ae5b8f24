-- The relations of pg_catalog for things that do not exist here, such as indexes. Clients join them,
-- so each has the columns of PostgreSQL 15.

CREATE MACRO no_rows(model) AS TABLE SELECT fields.* FROM (SELECT model AS fields) WHERE false;

CREATE VIEW pg_am AS FROM no_rows(NULL::STRUCT(
    oid oid, amname text, amhandler text, amtype text));

CREATE VIEW pg_attrdef AS FROM no_rows(NULL::STRUCT(
    oid oid, adrelid oid, adnum int2, adbin text));

CREATE VIEW pg_auth_members AS FROM no_rows(NULL::STRUCT(
    roleid oid, member oid, grantor oid, admin_option bool));

CREATE VIEW pg_collation AS FROM no_rows(NULL::STRUCT(
    oid oid, collname text, collnamespace oid, collowner oid, collprovider text,
    collisdeterministic bool, collencoding int4, collcollate text, collctype text,
    colliculocale text, collversion text));

CREATE VIEW pg_constraint AS FROM no_rows(NULL::STRUCT(
    oid oid, conname text, connamespace oid, contype text, condeferrable bool, condeferred bool,
    convalidated bool, conrelid oid, contypid oid, conindid oid, conparentid oid, confrelid oid,
    confupdtype text, confdeltype text, confmatchtype text, conislocal bool, coninhcount int4,
    connoinherit bool, conkey int2[], confkey int2[], conpfeqop oid[], conppeqop oid[],
    conffeqop oid[], confdelsetcols int2[], conexclop oid[], conbin text));

CREATE VIEW pg_depend AS FROM no_rows(NULL::STRUCT(
    classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4,
    deptype text));

CREATE VIEW pg_description AS FROM no_rows(NULL::STRUCT(
    objoid oid, classoid oid, objsubid int4, description text));

CREATE VIEW pg_enum AS FROM no_rows(NULL::STRUCT(
    oid oid, enumtypid oid, enumsortorder real, enumlabel text));

CREATE VIEW pg_event_trigger AS FROM no_rows(NULL::STRUCT(
    oid oid, evtname text, evtevent text, evtowner oid, evtfoid oid, evtenabled text,
    evttags text[]));

CREATE VIEW pg_extension AS FROM no_rows(NULL::STRUCT(
    oid oid, extname text, extowner oid, extnamespace oid, extrelocatable bool, extversion text,
    extconfig oid[], extcondition text[]));

CREATE VIEW pg_foreign_server AS FROM no_rows(NULL::STRUCT(
    oid oid, srvname text, srvowner oid, srvfdw oid, srvtype text, srvversion text, srvacl text[],
    srvoptions text[]));

CREATE VIEW pg_foreign_table AS FROM no_rows(NULL::STRUCT(
    ftrelid oid, ftserver oid, ftoptions text[]));

CREATE VIEW pg_index AS FROM no_rows(NULL::STRUCT(
    indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool,
    indnullsnotdistinct bool, indisprimary bool, indisexclusion bool, indimmediate bool,
    indisclustered bool, indisvalid bool, indcheckxmin bool, indisready bool, indislive bool,
    indisreplident bool, indkey int2[], indcollation oid[], indclass oid[], indoption int2[],
    indexprs text, indpred text));

CREATE VIEW pg_indexes AS FROM no_rows(NULL::STRUCT(
    schemaname text, tablename text, indexname text, tablespace text, indexdef text));

CREATE VIEW pg_inherits AS FROM no_rows(NULL::STRUCT(
    inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool));

CREATE VIEW pg_language AS FROM no_rows(NULL::STRUCT(
    oid oid, lanname text, lanowner oid, lanispl bool, lanpltrusted bool, lanplcallfoid oid,
    laninline oid, lanvalidator oid, lanacl text[]));

CREATE VIEW pg_matviews AS FROM no_rows(NULL::STRUCT(
    schemaname text, matviewname text, matviewowner text, tablespace text, hasindexes bool,
    ispopulated bool, definition text));

CREATE VIEW pg_opclass AS FROM no_rows(NULL::STRUCT(
    oid oid, opcmethod oid, opcname text, opcnamespace oid, opcowner oid, opcfamily oid,
    opcintype oid, opcdefault bool, opckeytype oid));

CREATE VIEW pg_partitioned_table AS FROM no_rows(NULL::STRUCT(
    partrelid oid, partstrat text, partnatts int2, partdefid oid, partattrs int2[], partclass oid[],
    partcollation oid[], partexprs text));

CREATE VIEW pg_policy AS FROM no_rows(NULL::STRUCT(
    oid oid, polname text, polrelid oid, polcmd text, polpermissive bool, polroles oid[],
    polqual text, polwithcheck text));

CREATE VIEW pg_proc AS FROM no_rows(NULL::STRUCT(
    oid oid, proname text, pronamespace oid, proowner oid, prolang oid, procost real, prorows real,
    provariadic oid, prosupport text, prokind text, prosecdef bool, proleakproof bool,
    proisstrict bool, proretset bool, provolatile text, proparallel text, pronargs int2,
    pronargdefaults int2, prorettype oid, proargtypes oid[], proallargtypes oid[],
    proargmodes text[], proargnames text[], proargdefaults text, protrftypes oid[], prosrc text,
    probin text, prosqlbody text, proconfig text[], proacl text[]));

CREATE VIEW pg_publication AS FROM no_rows(NULL::STRUCT(
    oid oid, pubname text, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool,
    pubdelete bool, pubtruncate bool, pubviaroot bool));

CREATE VIEW pg_publication_namespace AS FROM no_rows(NULL::STRUCT(
    oid oid, pnpubid oid, pnnspid oid));

CREATE VIEW pg_publication_rel AS FROM no_rows(NULL::STRUCT(
    oid oid, prpubid oid, prrelid oid, prqual text, prattrs int2[]));

CREATE VIEW pg_range AS FROM no_rows(NULL::STRUCT(
    rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid,
    rngcanonical text, rngsubdiff text));

CREATE VIEW pg_rewrite AS FROM no_rows(NULL::STRUCT(
    oid oid, rulename text, ev_class oid, ev_type text, ev_enabled text, is_instead bool,
    ev_qual text, ev_action text));

CREATE VIEW pg_sequence AS FROM no_rows(NULL::STRUCT(
    seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8,
    seqcache int8, seqcycle bool));

CREATE VIEW pg_shdescription AS FROM no_rows(NULL::STRUCT(
    objoid oid, classoid oid, description text));

CREATE VIEW pg_stat_user_tables AS FROM no_rows(NULL::STRUCT(
    relid oid, schemaname text, relname text, n_live_tup int8, n_dead_tup int8));

CREATE VIEW pg_statistic_ext AS FROM no_rows(NULL::STRUCT(
    oid oid, stxrelid oid, stxname text, stxnamespace oid, stxowner oid, stxstattarget int4,
    stxkeys int2[], stxkind text[], stxexprs text));

CREATE VIEW pg_trigger AS FROM no_rows(NULL::STRUCT(
    oid oid, tgrelid oid, tgparentid oid, tgname text, tgfoid oid, tgtype int2, tgenabled text,
    tgisinternal bool, tgconstrrelid oid, tgconstrindid oid, tgconstraint oid, tgdeferrable bool,
    tginitdeferred bool, tgnargs int2, tgattr int2[], tgargs bytea, tgqual text, tgoldtable text,
    tgnewtable text));
