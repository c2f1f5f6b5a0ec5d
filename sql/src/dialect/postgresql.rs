//! PostgreSQL. See "Lexical Structure", "System Catalogs" and "Function Volatility Categories" in its manual.

use sqlparser::dialect::PostgreSqlDialect;

use super::*;
use crate::guard::{Guard, Intent};
use crate::{Result, Tokens, is_in, refuse, type_family};

/// PostgreSQL's SQL.
pub static POSTGRESQL: Dialect = Dialect {
    name: "postgresql",
    grammars: || &[&PostgreSqlDialect {}],
    script_grammar: || &PostgreSqlDialect {},
    case: Case::FoldedDown,
    lexis: Lexis {
        is_settled: true,
        backslash_in_strings: Backslash::Plain,
        settings_may_change_backslash: true,
        backslash_in_names: Backslash::Plain,
        double_quotes: DoubleQuotes::Name,
        backticks: Backticks::Operator,
        brackets: Brackets::Subscript,
        dollar_quotes: true,
        dollar_in_names: true,
        string_prefixes: "b e n u x",
        number_suffixes: "",
        strings_can_be_names: false,
        names_are_cut_at: Some(63),
        line_comments: LineComments::Dashes,
        nests_comments: true,
        code_comments: &[],
        refused_marks: &[],
        question_mark_is_operator: true,
    },
    spelling: Spelling {
        name_quote: "\"",
        backslash_escapes_names: false,
        // An E'' string reads the same whatever `standard_conforming_strings` is.
        string: |text| {
            if text.contains('\\') { Some(format!("E{}", escaped_string(text)?)) } else { plain_string(text) }
        },
        bytes: |digits| format!("decode('{digits}', 'hex')"),
        moment: standard_moment,
        explain: "EXPLAIN",
        plan_is_tree: false,
        has_limit: true,
        with_is_always_recursive: false,
        one_row_in: Some(|rows| format!("random() * {rows} < 1")),
        types_vary: true,
        foreign_syntax: "rownum top",
    },
    statements: Statements {
        reads: "select show table values with",
        writes: "alter comment create delete drop insert merge truncate update",
        plain_objects: "domain index materialized recursive schema sequence statistics table type unique unlogged view",
        pragmas: "",
    },
    reach: Reach {
        dot_calls: true,
        passes_functions: false,
        has_packages: false,
        harmless: "age array_sample array_shuffle avg bernoulli clock_timestamp count crypt current_schema* \
            gen_random_* gen_salt max min pg_basetype pg_char_to_encoding pg_client_encoding pg_collation_for \
            pg_collation_is_visible pg_column_is_updatable pg_describe_object \
            pg_encoding_* pg_function_is_visible pg_get_constraintdef pg_get_expr pg_get_function* pg_get_indexdef \
            pg_get_keywords pg_get_part* pg_get_ruledef pg_get_serial_sequence pg_get_statisticsobjdef* \
            pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_has_role pg_identify_object* pg_index_* pg_indexam_* \
            pg_input_* pg_options_to_table pg_partition_* pg_relation_is_* pg_size_* pg_sleep* pg_table_is_visible \
            pg_timezone_* pg_trigger_depth pg_type_is_visible pg_typeof random random_normal sum system timeofday \
            unaccent uuid_generate_* uuidv4 uuidv7",
        describing: "amvalidate current_query currval inet_client_* inet_server_* lastval mxid_age pg_backend_pid \
            pg_blocking_pids pg_column_compression pg_column_size pg_column_toast_chunk_id \
            pg_conf_load_time pg_current_snapshot pg_current_wal_* \
            pg_current_xact_id* pg_database_size pg_filenode_relation pg_get_acl pg_get_catalog_foreign_keys \
            pg_get_object_address pg_get_replica_identity_index pg_indexes_size pg_is_in_recovery \
            pg_is_other_temp_schema pg_jit_available pg_last_* pg_listening_channels pg_my_temp_schema \
            pg_notification_queue_usage pg_postmaster_start_time pg_relation_filenode pg_relation_size pg_sequence_* \
            pg_settings_get_flags pg_snapshot_* pg_stat_get_blocks_* pg_stat_get_db_* pg_stat_get_dead_tuples \
            pg_stat_get_function_* pg_stat_get_last_* pg_stat_get_live_tuples pg_stat_get_numscans \
            pg_stat_get_snapshot_timestamp pg_stat_get_tuples_* pg_stat_get_xact_* pg_stat_have_stats pg_table_size \
            pg_tablespace_size pg_total_relation_size pg_visible_in_snapshot pg_xact_status txid_*",
        harmful: "",
        unlisted: Unlisted::Harmless,
        plain_table_functions: "",
        describing_table_functions: "",
        parser: Parser::NotNeeded,
        file_reader: |_| None,
        file_advice: "",
        system_names: "pg_* _pg_* column_options foreign_* user_mapping*",
        schema_tables: "information_schema.* pg_catalog.pg_aggregate pg_catalog.pg_am* pg_catalog.pg_attr* \
            pg_catalog.pg_auth_members pg_catalog.pg_available_ext* pg_catalog.pg_cast pg_catalog.pg_class \
            pg_catalog.pg_collation pg_catalog.pg_constraint pg_catalog.pg_conversion pg_catalog.pg_database \
            pg_catalog.pg_default_acl pg_catalog.pg_depend pg_catalog.pg_description pg_catalog.pg_enum \
            pg_catalog.pg_event_trigger pg_catalog.pg_extension pg_catalog.pg_group pg_catalog.pg_index* \
            pg_catalog.pg_inherits pg_catalog.pg_init_privs pg_catalog.pg_language pg_catalog.pg_matviews \
            pg_catalog.pg_namespace pg_catalog.pg_op* pg_catalog.pg_partitioned_table pg_catalog.pg_polic* \
            pg_catalog.pg_proc pg_catalog.pg_range pg_catalog.pg_rewrite pg_catalog.pg_roles pg_catalog.pg_rules \
            pg_catalog.pg_sequence pg_catalog.pg_shdep* pg_catalog.pg_shdes* pg_catalog.pg_statistic_ext \
            pg_catalog.pg_tables pg_catalog.pg_tablespace pg_catalog.pg_timezone_* pg_catalog.pg_transform \
            pg_catalog.pg_trigger pg_catalog.pg_ts_* pg_catalog.pg_type pg_catalog.pg_user pg_catalog.pg_views",
        describing_tables: "pg_catalog.pg_cursors pg_catalog.pg_largeobject_metadata pg_catalog.pg_locks \
            pg_catalog.pg_parameter_acl pg_catalog.pg_prepared_* pg_catalog.pg_publication* \
            pg_catalog.pg_replication_slots pg_catalog.pg_seclabel* pg_catalog.pg_sequences pg_catalog.pg_stat_all_* \
            pg_catalog.pg_stat_archiver pg_catalog.pg_stat_bgwriter pg_catalog.pg_stat_checkpointer \
            pg_catalog.pg_stat_database* pg_catalog.pg_stat_io pg_catalog.pg_stat_progress_* pg_catalog.pg_stat_re* \
            pg_catalog.pg_stat_slru pg_catalog.pg_stat_ssl pg_catalog.pg_stat_sys_* pg_catalog.pg_stat_user_* \
            pg_catalog.pg_stat_wal pg_catalog.pg_stat_xact_* pg_catalog.pg_statio_* pg_catalog.pg_stats* \
            pg_catalog.pg_wait_events",
        functions_query: Some(FUNCTIONS),
        check: check_settings,
    },
    catalog: Some(CATALOG),
    policy: Some(Protection {
        relations_query: Some(RELATIONS),
        listing_tells_views: true,
        ties_queries: &[TIES],
        statistics: "datfrozenxid datminmxid relallfrozen relallvisible relfrozenxid relminmxid relpages reltuples \
            rolconfig useconfig",
        shows: "*",
        with_hides_tables: true,
        aliases_hide_tables: false,
        with_precedes_brackets: true,
        with_starts_writes: true,
        with_names_columns: true,
        table_modifier: None,
        keeps_inner_order: "",
        types_of_query: None,
        groups_by_key: true,
        merged: |select| format!("NOT MATERIALIZED ({select})"),
        gated: Some(gated),
        tried: None,
        filter_types: "bigint boolean character citext date integer numeric smallint text timestamp uuid",
        own_write_errors: None,
        functions_are_macros: false,
        claim_as_text: None,
        empty_value: |type_name| format!("CAST(NULL AS {type_name})"),
        sort_key: |column, type_name| {
            if is_in(SORTABLE, &type_family(type_name)) {
                column.into()
            } else {
                format!("CAST({column} AS text) COLLATE \"C\"")
            }
        },
        tie_breaker: |column, type_name| {
            let is_plain = is_in("bigint boolean bytea date integer smallint timestamp uuid", &type_family(type_name));
            (!is_plain).then(|| format!("pg_catalog.concat({column}) COLLATE \"C\""))
        },
        whole_types: "bigint integer numeric smallint",
        text_types: "character citext text",
        parsed_types: "date timestamp uuid",
        exact_types: "bigint boolean character character( date integer numeric( smallint text timestamp timestamp( uuid",
        masks: Masks {
            text_type: "text",
            as_text: |value| format!("CAST({value} AS text) COLLATE \"default\""),
            bytes_as_text: None,
            after_stars: |text| format!("'***' || {text}"),
            last_four: |text| {
                format!("pg_catalog.right({text}, CASE WHEN pg_catalog.length({text}) > 4 THEN 4 ELSE 0 END)")
            },
            domain: |text| format!("pg_catalog.substring({text} COLLATE \"C\", '(@[{DOMAIN_LETTERS}]*$|$)')"),
            like_column: |mask, _, _| mask.into(),
            hash: Some(Hash {
                bytes_of: |text| format!("pg_catalog.convert_to({text}, 'UTF8')"),
                keyed: |bytes, inner, outer| {
                    let inner = format!("pg_catalog.sha256(CAST({inner} AS bytea) || {bytes})");
                    format!(
                        "pg_catalog.left(pg_catalog.encode(pg_catalog.sha256(CAST({outer} AS bytea) || {inner}), 'hex'), 32)"
                    )
                },
            }),
        },
        // Costs tell the size of what is hidden.
        explain: Some("EXPLAIN (COSTS OFF)"),
    }),
    traps: Traps { division: Division::TruncatesUnlessWidened, casts_dates_to_numbers: false },
    errors: ErrorSigns {
        function: &[": function "],
        ambiguous: &["column reference "],
        table: &[": relation "],
        column: &[": column "],
        overloaded: "char_length character_length date date_part date_trunc extract left position regexp_matches right stddev \
            stddev_pop stddev_samp string_agg strpos substring to_char to_date to_timestamp",
        label: &["value for enum"],
        unrelated: &["must appear", "is not unique", "already exists", "violates", "is of type"],
        syntax: &["syntax"],
        suggestions: &["Perhaps you meant"],
        echoes: &["\nLINE "],
    },
};

const SORTABLE: &str =
    "bigint boolean bytea character date double integer interval numeric real smallint text time timestamp uuid";

/// Any other setting may hold a command, a path or a key.
const HARMLESS_SETTINGS: &str = "application_name array_nulls autovacuum* backslash_quote block_size bytea_output \
    checkpoint_* client_encoding client_min_messages compute_query_id constraint_exclusion cpu_* cursor_tuple_fraction \
    data_checksums datestyle deadlock_timeout debug_* default_* effective_* enable_* escape_string_warning \
    extra_float_digits from_collapse_limit fsync geqo* hash_mem_multiplier huge_pages idle_* in_hot_standby \
    integer_datetimes intervalstyle is_superuser jit* join_collapse_limit lc_* lock_timeout maintenance_* max_* min_* \
    parallel_* plan_cache_mode random_page_cost role row_security search_path segment_size seq_page_cost server_encoding \
    server_version* session session_authorization session_replication_role shared_buffers standard_conforming_strings \
    statement_timeout stats_fetch_consistency synchronous_commit temp_buffers temp_file_limit time timezone* track_* \
    transaction* vacuum_* wal_block_size wal_buffers wal_level wal_segment_size work_mem xmlbinary xmloption";

fn check_settings(tokens: &Tokens<'_>, guard: &Guard, _: Intent) -> Result<()> {
    let mut asked = Vec::new();
    if tokens.word(0) == "show" {
        asked.push(tokens.name(1).filter(|_| !tokens.is(2, '.')));
    }
    for (at, _) in tokens.calls().filter(|(_, name)| *name == "current_setting") {
        asked.push(tokens.text(at + 2).filter(|_| tokens.is(at + 3, ')') || tokens.is(at + 3, ',')));
    }
    let is_harmless = |name: &str| !name.contains(['.', '\\']) && is_in(HARMLESS_SETTINGS, &name.to_ascii_lowercase());
    if !asked.into_iter().all(|name| name.is_some_and(is_harmless)) && !guard.lifts("current_setting") {
        refuse!(
            Unsafe,
            "a setting may hold a secret, so only those known to be harmless can be read, each by its plain name. \
             The operator can allow current_setting"
        );
    }
    Ok(())
}

/// `OFFSET 0` keeps conditions out, and `COALESCE` keeps the planner from the columns' statistics. The test for NULL
/// is always true but brings any estimate down to one row, and the two functions give one row and raise it to 10,000.
/// `MATERIALIZED` keeps the cost of all this out of the choice of a plan.
fn gated(gate: &Gate<'_>) -> String {
    let columns: Vec<_> = gate.columns.iter().map(|column| format!("COALESCE(kept.{0}) AS {0}", column.name)).collect();
    let many = if gate.is_lookup {
        ""
    } else {
        ", pg_catalog.generate_series(1, (SELECT 1)), pg_catalog.unnest(ARRAY(SELECT 1))"
    };
    format!(
        "MATERIALIZED (SELECT {} FROM (SELECT *, 0 + NULL AS sqlmoat_gap FROM ({} OFFSET 0) AS sorted OFFSET 0) AS kept{many} \
         WHERE (sqlmoat_gap, sqlmoat_gap, sqlmoat_gap, sqlmoat_gap, sqlmoat_gap) IS NULL)",
        columns.join(", "),
        sorted_rows(gate)
    )
}

/// Joins each function that a stored expression calls, itself or through an operator, as `called`.
macro_rules! calls_in {
    ($tree:literal) => {
        concat!(
            " CROSS JOIN pg_catalog.regexp_matches(",
            $tree,
            ", ':(?:op)?funcid ([0-9]+)', 'g') AS found JOIN pg_catalog.pg_proc called ON called.oid = found[1]::oid "
        )
    };
}

/// A function that reads tables or a session's state is not marked as safe for parallel workers. A cast, a domain's check
/// and most operators can run with no sign of them in the SQL, so theirs is the empty text. So can the function that
/// sorts a type. A user's operator or cast can also call a built-in function that a query could not.
const FUNCTIONS: &str = concat!(
    "WITH own AS NOT MATERIALIZED (
        SELECT p.oid, p.proname, p.prokind, p.provolatile, p.proparallel, p.oid < 16384 AS built_in,
            p.oid >= 16384 AND (l.lanname IN ('sql', 'plpgsql') OR p.prokind = 'a') AND NOT EXISTS (
                SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_proc'::regclass AND objid = p.oid AND deptype = 'e'
            ) AS written, p.oid < 16384 AND p.provolatile <> 'i' AS is_impure_built_in
        FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = p.prolang)
    SELECT proname::text AS name,
        CASE WHEN written THEN 'written'
            WHEN provolatile = 'i' AND proparallel <> 'r' THEN 'pure'
            WHEN provolatile <> 's' OR proparallel <> 's' OR left(proname, 3) = 'pg_' THEN 'impure'
            WHEN built_in THEN 'pure' ELSE 'reading' END AS sort,
        '' AS place,
        CASE WHEN NOT written THEN '' WHEN prokind <> 'a' THEN concat(pg_catalog.pg_get_functiondef(oid), (
            SELECT string_agg(' ' || quote_ident(proname) || '()', '') FROM pg_catalog.pg_depend, pg_catalog.pg_proc called
            WHERE (classid, objid, refclassid, refobjid) = (called.tableoid, own.oid, called.tableoid, called.oid))) ELSE (
            SELECT concat_ws('() ', aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn, '')
            FROM pg_catalog.pg_aggregate WHERE aggfnoid = own.oid) END AS body
    FROM own WHERE proname IN ({names})
    UNION ALL SELECT CASE WHEN oprcom = 0 AND oprnegate = 0
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_operator WHERE oprname = o.oprname AND oid < 16384)
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_amop WHERE amopopr = o.oid) THEN oprname::text ELSE '' END,
        'hook', '', oprcode::text || '()'
    FROM pg_catalog.pg_operator o JOIN own ON own.oid = oprcode WHERE o.oid >= 16384 AND (written OR is_impure_built_in)
    UNION ALL SELECT '', 'hook', '', castfunc::regproc::text || '()'
    FROM pg_catalog.pg_cast c JOIN own ON own.oid = castfunc WHERE c.oid >= 16384 AND (written OR is_impure_built_in)
    UNION ALL SELECT '', 'hook', '', amproc::text || '()'
    FROM pg_catalog.pg_amproc a JOIN own ON own.oid = amproc WHERE a.oid >= 16384 AND written
    UNION ALL SELECT '', 'hook', '', rngsubdiff::text || '()' FROM pg_catalog.pg_range JOIN own ON own.oid = rngsubdiff WHERE written
    UNION ALL SELECT '', 'hook', '', quote_ident(called.proname) || '()' FROM pg_catalog.pg_constraint",
    calls_in!("conbin::text"),
    "WHERE contypid >= 16384 AND (called.oid >= 16384 OR called.provolatile <> 'i')"
);

/// A view's SQL does not show the function of a cast that has since been dropped, but its dependencies do.
const RELATIONS: &str = concat!(
    "SELECT current_database()::text AS catalog, n.nspname::text AS schema, c.relname::text AS name, fact, a, b
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace, LATERAL (
        SELECT CASE WHEN pg_catalog.row_security_active(c.oid) THEN 'filled by' ELSE 'filled for others' END AS filling
    ) AS security, LATERAL (
        SELECT 0 AS place,
            CASE WHEN n.nspname = 'information_schema' AND c.relname ~ '^_pg_|_options$' THEN 'secret'
                WHEN n.nspname = 'pg_catalog' AND c.relname ~ '^pg_stats' AND (
                    has_table_privilege(session_user, 'pg_catalog.pg_authid', 'SELECT')
                    OR has_table_privilege('pg_catalog.pg_authid', 'SELECT')) THEN 'secret'
                WHEN n.nspname = 'information_schema' AND c.oid >= 16384 THEN 'opaque'
                WHEN n.nspname IN ('information_schema', 'pg_catalog', 'pg_toast') OR left(c.relname, 3) = 'pg_' AND EXISTS (
                    SELECT FROM pg_catalog.pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e') THEN 'system'
                WHEN c.relkind IN ('r', 'p') THEN 'table' WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'opaque' END AS fact,
            CASE WHEN pg_catalog.pg_table_is_visible(c.oid) THEN '1' END AS a,
            CASE WHEN c.relkind IN ('v', 'm') AND c.oid >= 16384 THEN pg_catalog.pg_get_viewdef(c.oid) END AS b
        UNION ALL SELECT attnum, 'column', attname::text, pg_catalog.format_type(atttypid, atttypmod)
        FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT 1, 'bounded by', pg_catalog.pg_get_partition_constraintdef(c.oid), NULL WHERE c.relispartition
        UNION ALL SELECT 1, 'bounded by', string_agg(pg_catalog.pg_get_constraintdef(oid), ' '), NULL FROM pg_catalog.pg_constraint
        WHERE contype = 'c' AND conislocal AND NOT c.relispartition AND conrelid = ANY (ARRAY(
            WITH RECURSIVE heirs(heir, parent) AS (SELECT inhrelid, inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid
                UNION SELECT inhrelid, inhparent FROM pg_catalog.pg_inherits, heirs WHERE inhrelid = parent)
            SELECT heir FROM heirs)) HAVING count(*) > 0
        UNION ALL SELECT 1, 'materialized', NULL, NULL WHERE c.relkind = 'm'
        UNION ALL SELECT 1, 'row security', NULL, NULL WHERE c.relrowsecurity
        UNION ALL SELECT 1, filling, quote_ident(r.relname), NULL FROM pg_catalog.pg_policy y
        JOIN pg_catalog.pg_depend ON (classid, objid, refclassid) = (y.tableoid, y.oid, c.tableoid)
        JOIN pg_catalog.pg_class r ON r.oid = refobjid
        WHERE polrelid = c.oid AND r.oid <> c.oid AND c.relrowsecurity
        UNION ALL SELECT 1, 'own collation', attname::text, NULL FROM pg_catalog.pg_attribute
        WHERE attrelid = c.oid AND attcollation NOT IN (0, 100)
        UNION ALL SELECT 1, filling, quote_ident(called.proname) || '()', NULL FROM pg_catalog.pg_policy",
    calls_in!("concat(polqual, polwithcheck)"),
    "WHERE polrelid = c.oid AND c.relrowsecurity
        UNION ALL SELECT DISTINCT 1, 'differs', 'row security gives its owner other rows than this account', NULL
        FROM pg_catalog.pg_rewrite r
        JOIN pg_catalog.pg_depend ON (classid, objid, refclassid) = (r.tableoid, r.oid, c.tableoid)
        JOIN pg_catalog.pg_class t ON t.oid = refobjid AND t.relrowsecurity
        JOIN pg_catalog.pg_roles o ON o.oid = c.relowner AND o.rolname <> current_user
        WHERE ev_class = c.oid AND ev_type = '1' AND NOT coalesce(c.reloptions::text ~* 'security_invoker=(t|y|on|1)', false)
            AND CASE WHEN rolsuper OR rolbypassrls OR (pg_has_role(o.oid, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity)
                THEN pg_catalog.row_security_active(t.oid)
                ELSE NOT pg_catalog.row_security_active(t.oid) OR c.relkind = 'm'
                    OR EXISTS (SELECT FROM pg_catalog.pg_policy WHERE polrelid = t.oid AND polroles <> '{0}') END
        UNION ALL SELECT 1, 'filled by', quote_ident(called.proname) || '()', NULL FROM pg_catalog.pg_rewrite r
        JOIN pg_catalog.pg_depend ON (classid, objid, refclassid) = (r.tableoid, r.oid, 'pg_catalog.pg_proc'::regclass)
        JOIN pg_catalog.pg_proc called ON called.oid = refobjid WHERE ev_class = c.oid AND ev_type = '1'
        UNION ALL SELECT 1, 'collated', NULL, NULL FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_collation l ON l.oid = attcollation
        WHERE attrelid = c.oid AND NOT collisdeterministic
        UNION ALL SELECT 1, 'stored', attname::text, NULL FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attgenerated = 's'
        UNION ALL SELECT 1, 'enum', attname::text, NULL FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid
        WHERE attrelid = c.oid AND typtype = 'e'
        UNION ALL SELECT array_position(indkey, attnum) + 1, 'key', attname::text, NULL
        FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
        WHERE indrelid = c.oid AND indisprimary AND NOT (c.relhassubclass AND c.relkind = 'r')
        UNION ALL SELECT 1, fact, a, b FROM unnest(ARRAY(
            WITH RECURSIVE below(oid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits, below WHERE inhparent = oid)
            TABLE below)) AS member, LATERAL (
            SELECT CASE WHEN indisclustered THEN 'stored by' ELSE 'indexed by' END AS fact,
                substring(pg_catalog.pg_get_indexdef(indexrelid) FROM ' USING .*') AS a, NULL AS b
            FROM pg_catalog.pg_index WHERE indrelid = member
            UNION ALL SELECT 'derived', attname::text, pg_catalog.pg_get_expr(adbin, adrelid)
            FROM pg_catalog.pg_attrdef JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE adrelid = member AND attgenerated <> ''
            UNION ALL SELECT 'stored by', pg_catalog.pg_get_constraintdef(oid), NULL FROM pg_catalog.pg_constraint
            WHERE conrelid = member AND member <> c.oid AND contype = 'c' AND conislocal
            UNION ALL SELECT 'opaque', CASE WHEN pg_catalog.pg_table_is_visible(c.oid) THEN '1' END, NULL
            FROM pg_catalog.pg_foreign_table WHERE ftrelid = member
            UNION ALL SELECT 'stored by', pg_catalog.pg_get_partkeydef(member), NULL
            FROM pg_catalog.pg_partitioned_table WHERE partrelid = member
            UNION ALL SELECT CASE WHEN member = c.oid THEN 'parent' ELSE 'child' END, nspname::text, relname::text
            FROM pg_catalog.pg_class r JOIN pg_catalog.pg_namespace s ON s.oid = r.relnamespace
            WHERE r.oid <> c.oid AND r.oid = ANY (ARRAY(
                WITH RECURSIVE above(oid) AS (SELECT member UNION SELECT inhparent FROM pg_catalog.pg_inherits, above WHERE inhrelid = oid)
                TABLE above))) AS family
    ) AS facts
    WHERE c.relkind NOT IN ('i', 'I', 'c') AND lower(c.relname) IN ({names}) ORDER BY place"
);

/// A write reaches the partitions of a table, and through cascades the tables that refer to those. It runs what their
/// defaults, checks and indexes call, and a sequence ties it to any other table that draws from the same one.
const TIES: &str = concat!(
    "WITH RECURSIVE edge(source, target) AS (
        SELECT confrelid, conrelid FROM pg_catalog.pg_constraint WHERE contype = 'f' AND (confdeltype <> 'a' OR confupdtype <> 'a')
        UNION SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits
    ), reached(own, other) AS (
        SELECT oid, oid FROM pg_catalog.pg_class WHERE relkind IN ('r', 'p') AND lower(relname) IN ({names})
        UNION SELECT own, target FROM reached JOIN edge ON source = other
    ), draws(drawer, source) AS (
        SELECT adrelid, refobjid FROM pg_catalog.pg_attrdef d JOIN pg_catalog.pg_depend ON (classid, objid) = (d.tableoid, d.oid)
        WHERE refclassid = 'pg_catalog.pg_class'::regclass AND deptype = 'n' AND refobjsubid = 0
        UNION SELECT refobjid, seqrelid FROM pg_catalog.pg_sequence JOIN pg_catalog.pg_depend ON objid = seqrelid
        WHERE classid = 'pg_catalog.pg_class'::regclass AND refclassid = classid
    ), facts(own, fact, other) AS (
        SELECT own, 'tie', unnest(ARRAY[conrelid, confrelid]) FROM reached
        JOIN pg_catalog.pg_constraint ON contype = 'f' AND other IN (conrelid, confrelid)
        UNION SELECT own, 'trigger', other FROM reached JOIN pg_catalog.pg_trigger ON tgrelid = other AND NOT tgisinternal
        UNION SELECT own, 'trigger', other FROM reached JOIN pg_catalog.pg_rewrite ON ev_class = other
        UNION SELECT own, 'tie', theirs.drawer FROM reached JOIN draws ours ON drawer = other JOIN draws theirs USING (source)
    ), trees(own, tree) AS (
        SELECT own, tree FROM reached, LATERAL (
            SELECT adbin::text FROM pg_catalog.pg_attrdef
            WHERE adrelid = other AND pg_catalog.pg_get_expr(adbin, adrelid) !~ '^nextval[(]''[^'']*''::regclass[)]$'
            UNION ALL SELECT conbin::text FROM pg_catalog.pg_constraint WHERE conrelid = other
            UNION ALL SELECT concat(indexprs, indpred) FROM pg_catalog.pg_index WHERE indrelid = other
            UNION ALL SELECT partexprs::text FROM pg_catalog.pg_partitioned_table
            WHERE partrelid IN (SELECT pg_catalog.pg_partition_ancestors(other))
            UNION ALL SELECT typdefaultbin::text FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid
            WHERE attrelid = other) AS parts(tree))
    SELECT DISTINCT current_database()::text AS catalog, nspname::text AS schema, relname::text AS name, 'runs' AS fact,
        quote_ident(called.proname) || '()' AS a, '' AS b
    FROM trees JOIN pg_catalog.pg_class c ON c.oid = own JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace",
    calls_in!("tree"),
    "UNION ALL
    SELECT current_database()::text AS catalog, n.nspname::text AS schema, c.relname::text AS name, fact,
        s.nspname::text AS a, r.relname::text AS b
    FROM facts JOIN pg_catalog.pg_class c ON c.oid = own JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_catalog.pg_class r ON r.oid = other JOIN pg_catalog.pg_namespace s ON s.oid = r.relnamespace"
);

/// Selects from the tables that are named, as `c` in the schema `n`.
macro_rules! of_tables {
    ($columns:literal, $joins:literal, $order:literal) => {
        concat!(
            "SELECT current_database(), n.nspname, c.relname, ",
            $columns,
            " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace ",
            $joins,
            " WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.relname IN ({names}) ORDER BY ",
            $order
        )
    };
}

/// The system catalogs, as far as the account may use what they list.
const CATALOG: CatalogQueries = CatalogQueries {
    current: "SELECT current_database(), current_schema()",
    schemas: "SELECT current_database(), nspname FROM pg_catalog.pg_namespace
        WHERE has_schema_privilege(oid, 'USAGE') AND nspname !~ '^pg_(toast|temp)'",
    tables: "SELECT current_database(), n.nspname, c.relname, CASE WHEN c.relkind IN ('v', 'm') THEN 'VIEW' ELSE 'TABLE' END
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.relpersistence <> 't' AND has_schema_privilege(n.oid, 'USAGE')
            AND has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE')",
    columns: of_tables!(
        "a.attname, concat(format_type(a.atttypid, a.atttypmod), (
                SELECT ' ENUM(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
                FROM pg_catalog.pg_enum, pg_catalog.pg_type t WHERE t.oid = a.atttypid AND enumtypid IN (t.oid, t.typelem, t.typbasetype))),
            NOT a.attnotnull, pg_get_expr(d.adbin, d.adrelid),
            col_description(c.oid, a.attnum), a.attgenerated <> '' OR a.attidentity = 'a'",
        "JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
            LEFT JOIN pg_catalog.pg_attrdef d ON (d.adrelid, d.adnum) = (c.oid, a.attnum)",
        "a.attnum"
    ),
    constraints: of_tables!(
        "CASE k.contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'f' THEN 'FOREIGN KEY' WHEN 'u' THEN 'UNIQUE'
                WHEN 'n' THEN 'NOT NULL' WHEN 'x' THEN 'EXCLUDE' ELSE 'CHECK' END,
            ARRAY(SELECT attname::text FROM unnest(k.conkey) WITH ORDINALITY u(attnum, place)
                JOIN pg_catalog.pg_attribute USING (attnum) WHERE attrelid = c.oid ORDER BY place),
            pg_get_constraintdef(k.oid), t.relname,
            ARRAY(SELECT attname::text FROM unnest(k.confkey) WITH ORDINALITY u(attnum, place)
                JOIN pg_catalog.pg_attribute USING (attnum) WHERE attrelid = t.oid ORDER BY place),
            (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = t.relnamespace)",
        "JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid LEFT JOIN pg_catalog.pg_class t ON t.oid = k.confrelid",
        "k.conname"
    ),
    details: of_tables!(
        "obj_description(c.oid, 'pg_class'), c.reltuples::bigint,
            CASE WHEN c.relkind IN ('v', 'm') THEN format('CREATE VIEW %I.%I AS%s', n.nspname, c.relname, pg_get_viewdef(c.oid)) END",
        "",
        "1"
    ),
    indexes: of_tables!(
        "x.relname, i.indisunique,
            ARRAY(SELECT pg_get_indexdef(x.oid, place, true) FROM generate_series(1, i.indnkeyatts) place ORDER BY place),
            pg_get_indexdef(x.oid), i.indpred IS NOT NULL",
        "JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND NOT i.indisprimary JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid",
        "x.relname"
    ),
};
