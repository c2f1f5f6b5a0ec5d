//! MySQL and MariaDB. See "Language Structure" and "Built-In Function and Operator Reference" in MySQL's manual.
//! Our client keeps `NO_BACKSLASH_ESCAPES` and the modes that mimic other engines out of its sessions.

use sqlparser::dialect::{ClickHouseDialect, MySqlDialect};

use super::*;
use crate::guard::{Guard, Intent};
use crate::{Result, Tokens, is_in, refuse, type_family};

/// MySQL's and MariaDB's SQL.
pub static MYSQL: Dialect = Dialect {
    name: "mysql",
    grammars: || &[&MySqlDialect {}],
    // It has the same quotes and escapes, and unlike MySQL's own does not take `$name` for a name.
    script_grammar: || &ClickHouseDialect {},
    case: Case::UpToServer,
    lexis: Lexis {
        is_settled: true,
        backslash_in_strings: Backslash::Escapes,
        // Our client takes NO_BACKSLASH_ESCAPES out of each session's mode, but SQLPad does not.
        settings_may_change_backslash: true,
        backslash_in_names: Backslash::Plain,
        double_quotes: DoubleQuotes::Either,
        backticks: Backticks::Name,
        brackets: Brackets::Subscript,
        dollar_quotes: false,
        dollar_in_names: true,
        string_prefixes: "b x",
        number_suffixes: "",
        strings_can_be_names: false,
        names_are_cut_at: None,
        line_comments: LineComments::SpacedDashesAndHash,
        nests_comments: false,
        // A hint can set a variable or lift the time limit.
        code_comments: &["/*!", "/*M!", "/*+"],
        refused_marks: &[],
        question_mark_is_operator: false,
    },
    spelling: Spelling {
        name_quote: "`",
        backslash_escapes_names: false,
        string: escaped_string,
        bytes: |digits| format!("x'{digits}'"),
        moment: |moment, text| match moment {
            Moment::Date => format!("DATE '{text}'"),
            Moment::Clock => format!("TIMESTAMP '{text}'"),
            Moment::Instant => format!("CONVERT_TZ('{text}', '+00:00', @@time_zone)"),
        },
        explain: "EXPLAIN",
        plan_is_tree: false,
        has_limit: true,
        with_is_always_recursive: false,
        one_row_in: Some(|rows| format!("rand() * {rows} < 1")),
        types_vary: true,
        foreign_syntax: ":: fetch ilike rownum top within",
    },
    statements: Statements {
        reads: "desc describe select show table values with",
        writes: "alter create delete drop insert rename replace truncate update",
        plain_objects: "fulltext index sequence spatial table unique view",
        pragmas: "",
    },
    reach: Reach {
        dot_calls: false,
        passes_functions: false,
        has_packages: true,
        harmless: BUILT_IN,
        describing: "connection_id found_rows lastval row_count uuid_short",
        harmful: "",
        // No catalog lists the built-in functions, nor shows every account those that a library adds.
        unlisted: Unlisted::Harmful,
        plain_table_functions: "",
        describing_table_functions: "",
        parser: Parser::NotNeeded,
        file_reader: |_| None,
        file_advice: "",
        system_names: "",
        schema_tables: "information_schema.character_sets information_schema.check_constraints \
            information_schema.collation* information_schema.columns information_schema.engines \
            information_schema.key_column_usage information_schema.keywords information_schema.parameters \
            information_schema.referential_constraints information_schema.routines information_schema.schemata \
            information_schema.statistics information_schema.table_constraints information_schema.tables \
            information_schema.triggers information_schema.view*",
        describing_tables: "information_schema.column_privileges information_schema.events information_schema.partitions \
            information_schema.schema_privileges information_schema.st_* information_schema.table_privileges \
            information_schema.user_privileges",
        functions_query: Some(FUNCTIONS),
        check,
    },
    catalog: Some(CATALOG),
    policy: Some(Protection {
        relations_query: Some(RELATIONS),
        listing_tells_views: true,
        ties_queries: &[TIES],
        statistics: "auto_increment avg_row_length cardinality check_time checksum data_free data_length index_length \
            max_data_length max_index_length table_rows update_time",
        shows: "columns databases fields full schemas tables",
        with_hides_tables: true,
        aliases_hide_tables: false,
        with_precedes_brackets: true,
        with_starts_writes: false,
        with_names_columns: true,
        table_modifier: None,
        keeps_inner_order: "LIMIT 18446744073709551614",
        types_of_query: None,
        groups_by_key: true,
        merged: |select| format!("({select})"),
        gated: Some(gated),
        tried: None,
        filter_types: "bigint binary bit char date datetime decimal double enum float int mediumint smallint text timestamp \
            tinyint varbinary varchar",
        own_write_errors: Some(OWN_WRITE_ERRORS),
        functions_are_macros: false,
        claim_as_text: Some(|claim| format!("CONCAT({claim})")),
        empty_value,
        sort_key: |column, _| column.into(),
        tie_breaker: |column, type_name| {
            let is_plain = is_in(EXACT_TYPES, &type_family(type_name));
            // Only the start of a long value is sorted by.
            (!is_plain).then(|| format!("SHA2({column}, 256)"))
        },
        whole_types: "bigint decimal int mediumint smallint tinyint",
        text_types: "char varchar",
        parsed_types: "date datetime timestamp",
        exact_types: EXACT_TYPES,
        masks: Masks {
            text_type: "CHAR",
            as_text: |value| format!("CAST({value} AS CHAR)"),
            bytes_as_text: Some(|value| format!("CAST(CONVERT({value} USING latin1) AS CHAR)")),
            after_stars: |text| format!("CONCAT('***', {text})"),
            last_four: |text| format!("RIGHT({text}, IF(CHAR_LENGTH({text}) > 4, 4, 0))"),
            domain: |text| format!(r"REGEXP_SUBSTR({text}, '(?-i)@[{DOMAIN_LETTERS}]*\\z|\\z')"),
            like_column: with_collation,
            hash: Some(Hash { bytes_of: |text| format!("CAST({text} AS BINARY)"), keyed: keyed_hash }),
        },
        // Its row estimates come from the size of what is hidden.
        explain: None,
    }),
    traps: Traps { division: Division::Exact, casts_dates_to_numbers: false },
    errors: ErrorSigns {
        function: &[": function ", "for routine '"],
        ambiguous: &[": column '"],
        table: &[": table '"],
        column: &["unknown column "],
        overloaded: "",
        label: &["data truncated for column"],
        unrelated: &["cannot be null", "already exists", "is full"],
        syntax: &["syntax"],
        suggestions: &[],
        echoes: &[],
    },
};

const OWN_WRITE_ERRORS: &[&str] = &[
    "CONSTRAINT ",
    "Cannot add or update a child row",
    "Check constraint ",
    "Column ",
    "Duplicate entry ",
    "FUNCTION ",
    "Field ",
    "Table ",
    "Unknown column ",
    "You have an error in your SQL syntax",
];

/// The usual collations ignore letter case, so no type of text is among these.
const EXACT_TYPES: &str = "bigint date datetime decimal int mediumint smallint tinyint";

/// A `COLLATE` clause would overrule any column that the mask is compared with. So the end of the value is cut from the
/// column itself, which passes its collation on. Any other mask is like a constant, and takes the other side's.
fn with_collation(mask: &str, type_name: &str, column: Option<&str>) -> String {
    match column {
        Some(column) if type_name.contains(" COLLATE ") => {
            format!("CONCAT('***', RIGHT(IFNULL({column}, ''), CHAR_LENGTH({mask}) - 3))")
        }
        _ => mask.into(),
    }
}

/// A bare NULL is taken for bytes, which `REGEXP`, `COLLATE` and a window's `RANGE` reject.
fn empty_value(type_name: &str) -> String {
    // A collation's name starts with that of its character set.
    let character_set = type_name.split_once(" COLLATE ").and_then(|(_, collation)| collation.split('_').next());
    match (character_set, type_family(type_name).as_str()) {
        (Some("utf8mb4"), _) | (None, "char") => "''".into(),
        (Some(other), _) => format!("_{other}''"),
        (None, "date" | "datetime" | "timestamp") => "CAST(NULL AS DATETIME)".into(),
        (None, "time") => "CAST(NULL AS TIME)".into(),
        (None, "bigint" | "decimal" | "double" | "float" | "int" | "mediumint" | "smallint" | "tinyint" | "year") => {
            "CAST(NULL AS SIGNED)".into()
        }
        (None, _) => "NULL".into(),
    }
}

fn keyed_hash(bytes: &str, inner: &str, outer: &str) -> String {
    let inner = format!("UNHEX(SHA2(CONCAT(CAST({inner} AS BINARY), {bytes}), 256))");
    format!("LEFT(SHA2(CONCAT(CAST({outer} AS BINARY), {inner}), 256), 32)")
}

const BUILT_IN: &str = "abs acos add_months adddate addtime aes_* against any_value ascii asin atan atan2 avg bin bin_to_uuid \
    bit_and bit_count bit_length bit_or bit_xor ceil ceiling char_length character_length charset chr coercibility \
    collation column_add column_check column_create column_delete column_exists column_get column_json column_list \
    compress concat concat_ws conv convert_tz cos cot count crc32 crc32c cume_dist curdate current_date current_role \
    current_time current_timestamp current_user curtime database date date_add date_format date_sub datediff day dayname \
    dayofmonth dayofweek dayofyear default degrees dense_rank elt exp export_set extractvalue field find_in_set \
    first_value floor format format_bytes from_base64 from_days from_unixtime geomcollection geometrycollection \
    get_format group_concat hex hour if ifnull inet_aton inet_ntoa inet6_aton inet6_ntoa insert instr is_ipv4* is_ipv6 \
    is_uuid isnull json_array json_array_append json_array_insert json_arrayagg json_compact json_contains* json_depth \
    json_detailed json_equals json_exists json_extract json_insert json_keys json_length json_loose json_merge* \
    json_normalize json_object json_objectagg json_overlaps json_pretty json_query json_quote json_remove json_replace \
    json_schema_valid* json_search json_set json_storage_size json_table json_type json_unquote json_valid json_value \
    lag last_day last_value lcase lead left length linestring ln localtime localtimestamp locate log log10 log2 lower \
    lpad ltrim make_set makedate maketime match max mbr* md5 median microsecond mid min minute mod month monthname \
    multilinestring multipoint multipolygon name_const natural_sort_key now nth_value ntile nvl nvl2 oct octet_length ord \
    percent_rank percentile_cont percentile_disc period_add period_diff pi point polygon pow power quarter quote radians \
    rand random_bytes rank regexp_instr regexp_like regexp_replace regexp_substr repeat replace reverse right round \
    row_number rpad rtrim schema sec_to_time second session_user sformat sha sha1 sha2 sign sin sleep soundex space sqrt \
    st_* std stddev stddev_pop stddev_samp str_to_date strcmp string_to_vector subdate substr substring_index subtime sum \
    sysdate system_user tan time_format time_to_sec timediff timestampadd timestampdiff to_base64 to_char to_days \
    to_seconds truncate ucase uncompress uncompressed_length unhex unix_timestamp updatexml upper user utc_date utc_time \
    utc_timestamp uuid uuid_to_bin var_pop var_samp variance vector_dim vector_to_string version week weekday weekofyear \
    weight_string year yearweek";

/// Any other variable may hold a path, a command or a key.
const HARMLESS_VARIABLES: &str = "auto_increment_* autocommit character_set_client character_set_connection \
    character_set_database character_set_results character_set_server collation_* default_storage_engine \
    default_week_format div_precision_increment foreign_key_checks group_concat_max_len innodb_buffer_pool_size \
    lc_time_names lower_case_table_names max_allowed_packet max_connections optimizer_switch read_only sql_mode \
    system_time_zone time_zone transaction_* tx_* version version_comment";
/// The other forms show other callers' SQL, passwords or the machine.
const SHOWN: &str = "character charset collation columns databases engines extended fields index indexes keys schemas \
    table tables triggers";
/// They hold passwords, other callers' SQL and the server's settings.
const SECRET_SCHEMAS: &str = "mysql performance_schema sys";

fn check(tokens: &Tokens<'_>, guard: &Guard, intent: Intent) -> Result<()> {
    for schema in guard.scope.iter().flatten().map(|name| name.to_ascii_lowercase()) {
        if is_in(SECRET_SCHEMAS, &schema) || schema == "information_schema" {
            refuse!(Unsafe, "write {schema}.NAME for a system table, and leave out the schema argument");
        }
    }
    if tokens.word(0) == "show" {
        let form = tokens.word(1 + usize::from(tokens.word(1) == "full"));
        let is_schema = form == "create" && is_in("database schema table view", tokens.word(2));
        if !is_in(SHOWN, form) && !is_schema && !guard.allows(form) {
            refuse!(
                Unsafe,
                "this SHOW may tell of secrets, other callers or the machine. The operator can allow {form}"
            );
        }
    }
    for at in tokens.places() {
        let word = tokens.word(at);
        let next = tokens.word(at + 1);
        if guard.safe.is_some() && (word, next) == ("rows", "examined") {
            refuse!(Unsafe, "ROWS EXAMINED would count rows that a policy hides. Leave it out");
        }
        let picks_storage = (word == "partition" && tokens.is(at + 1, '('))
            || (is_in("force ignore use", word) && is_in("index key", next));
        if guard.reads_stand_in && picks_storage {
            refuse!(Unsafe, "a query that reads a protected table cannot name a partition or an index. Use WHERE");
        }
        let harm = match tokens.name(at) {
            _ if tokens.is(at, '@') && tokens.is(at + 1, '@') => {
                let name = tokens.name(if tokens.is(at + 3, '.') { at + 4 } else { at + 2 }).unwrap_or_default();
                (!is_in(HARMLESS_VARIABLES, name)).then_some((name, "is a variable that may hold a secret"))
            }
            Some(schema) if is_in(SECRET_SCHEMAS, schema) && tokens.is(at + 1, '.') => {
                Some((schema, "can show secrets or other callers' SQL"))
            }
            Some("information_schema") if tokens.is(at + 1, '.') => {
                let name = tokens.name(at + 2).unwrap_or_default();
                let path = format!("information_schema.{name}");
                let is_listed = is_in(MYSQL.reach.schema_tables, &path) || is_in(MYSQL.reach.describing_tables, &path);
                (!is_listed).then_some((name, "can show secrets or other callers' SQL"))
            }
            _ if tokens.is_label(at) => None,
            _ if is_in("dumpfile outfile", next) && word == "into" => Some((next, "writes a file on the server")),
            _ if (word, next) == ("lock", "in") || (word, next) == ("for", "share") => {
                Some(("lock", "holds up writers"))
            }
            _ if (word, next) == ("for", "connection") => Some((next, "shows other callers' SQL")),
            _ if word == "procedure" => Some((word, "runs code of the server's")),
            _ if is_in("next previous", word)
                && next == "value"
                && (intent != Intent::Write || guard.safe.is_some()) =>
            {
                Some(("nextval", "draws from a sequence"))
            }
            _ if is_in("alter create", tokens.word(0)) && word == "engine" => {
                let engine = tokens
                    .name(at + 1 + usize::from(tokens.is(at + 1, '=')))
                    .or(tokens.text(at + 2))
                    .unwrap_or("engine");
                let is_column = !tokens.level_from(0).any(|place| place == at) && !tokens.is(at + 1, '=');
                (!is_column && !is_in("aria innodb memory myisam", engine))
                    .then_some((engine, "may reach beyond the database"))
            }
            _ if is_in("data index", word) && next == "directory" => Some((next, "names a place on the server")),
            _ => None,
        };
        if let Some((name, harm)) = harm.filter(|(name, _)| !guard.lifts(name)) {
            refuse!(Unsafe, "{name} {harm}. The operator can allow it by name");
        }
    }
    Ok(())
}

/// With a limit the rows are copied, in order, and no condition is pushed into the copy. Each `JSON_TABLE` gives one row
/// and is taken for two or more, so the last limit fixes the estimate by which joins are ordered. MySQL keeps a second estimate, which
/// decides how a hash join spills. That is a product, so no limit can fix it, but a sort over a join makes it zero.
fn gated(gate: &Gate<'_>) -> String {
    const ONE_ROW: &str = "JSON_TABLE('[1]', '$[*]' COLUMNS (n FOR ORDINALITY))";
    if gate.is_lookup {
        return format!("({} LIMIT 1)", sorted_rows(gate));
    }
    let six_of = |table: &str| (0..6).map(|number| format!("{table} AS t{number}")).collect::<Vec<_>>().join(", ");
    format!(
        "(SELECT kept.* FROM (WITH sqlmoat_one AS (SELECT 1 AS n FROM {} LIMIT 64) SELECT 1 AS n FROM {} \
         ORDER BY t0.n + t5.n LIMIT 68719476736) AS one \
         STRAIGHT_JOIN ({} LIMIT 18446744073709551614) AS kept LIMIT 4294967295)",
        six_of(ONE_ROW),
        six_of("sqlmoat_one"),
        sorted_rows(gate)
    )
}

/// A body whose calls cannot be followed counts as one that builds SQL. That is one that the account cannot see, a
/// package, and one that can call a procedure with no brackets, as `CALL p;` does and in Oracle's mode `p;` alone.
const FUNCTIONS: &str = "SELECT routine_name AS name,
        CASE WHEN routine_schema = 'sys' OR routine_body <> 'SQL' THEN 'impure' ELSE 'written' END AS sort, '' AS place,
        CASE WHEN routine_definition IS NULL OR routine_type LIKE 'PACKAGE%' OR sql_mode LIKE '%ORACLE%'
                OR lower(routine_definition) REGEXP '(^|[^[:alnum:]_''])call[[:space:]`][^(;]*(;|$)'
            THEN 'execute' ELSE routine_definition END AS body
    FROM information_schema.routines WHERE lower(routine_name) IN ({names})";

/// Every index holds the row's key, so each can give the rows' order. A virtual column that is indexed has been worked
/// out for every row, and on MariaDB one that fails is only NULL. MySQL spells a view with `ROLLUP` by two functions that
/// SQL cannot call, and both servers list a view's SQL with `?` for each character of four bytes. They list
/// `_latin1'é'` as `'Ã©'`, which has other bytes, so the pattern looks for UTF-8 that was read as Latin-1.
const RELATIONS: &str = "SELECT NULL AS `catalog`, `schema`, name, fact, a, b FROM (
        SELECT CAST(t.table_schema AS CHAR) AS `schema`, CAST(t.table_name AS CHAR) AS name,
            CAST(CASE WHEN t.table_schema IN ('information_schema', 'mysql', 'performance_schema', 'sys') THEN 'system'
                WHEN t.table_type = 'VIEW' THEN 'view'
                WHEN t.table_type = 'BASE TABLE' AND t.engine IN ('Aria', 'InnoDB', 'MEMORY', 'MyISAM', 'ROCKSDB') THEN 'table'
                ELSE 'opaque' END AS CHAR) AS fact,
            CAST(IF(CAST(t.table_schema AS BINARY) = CAST(DATABASE() AS BINARY), '1', NULL) AS CHAR) AS a,
            CAST(NULL AS CHAR) AS b, 0 AS place
        FROM information_schema.tables t WHERE lower(t.table_name) IN ({names})
        UNION ALL SELECT CAST(table_schema AS CHAR), CAST(table_name AS CHAR), 'definition', NULL, REGEXP_REPLACE(
            REPLACE(CAST(view_definition AS CHAR), 'rollup_sum_switcher(', '('), 'rollup_group_item[(]([^,]+),[0-9]+[)]', '$1'), 1
        FROM information_schema.views WHERE lower(table_name) IN ({names})
        UNION ALL SELECT * FROM (SELECT CAST(table_schema AS CHAR), CAST(table_name AS CHAR), 'differs', CASE
                WHEN view_definition LIKE '%?%' THEN 'the catalog may have put ? for a character in its SQL'
                WHEN view_definition REGEXP '(?-i)([Â-Þ]|[à-ô][^ -~À-ÿ])[\u{80}-¿Œ-˜–-™]'
                    THEN 'the catalog may have changed the bytes of a string in its SQL'
                WHEN collation_connection NOT LIKE '%ci' AND view_definition LIKE '%''%'
                    THEN 'its strings have a collation that this session would not give them'
                WHEN security_type = 'DEFINER' AND view_definition LIKE '%current_user(%' THEN 'its current_user() is its definer'
                END AS reason, NULL, 1
            FROM information_schema.views WHERE lower(table_name) IN ({names})) views WHERE reason IS NOT NULL
        UNION ALL SELECT DISTINCT CAST(table_schema AS CHAR), CAST(table_name AS CHAR), 'partly seen', NULL, NULL, 1
        FROM information_schema.column_privileges WHERE lower(table_name) IN ({names}) AND privilege_type = 'SELECT'
            AND CAST(REPLACE(grantee, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)
        UNION ALL SELECT CAST(table_schema AS CHAR), CAST(table_name AS CHAR), facts.fact, CAST(column_name AS CHAR),
            CASE facts.fact WHEN 'column' THEN concat_ws(' COLLATE ', CAST(data_type AS CHAR), CAST(collation_name AS CHAR))
                WHEN 'looked up to' THEN CAST(character_maximum_length AS CHAR)
                ELSE CAST(concat_ws(' ', generation_expression, column_default) AS CHAR) END, ordinal_position
        FROM information_schema.columns STRAIGHT_JOIN (SELECT 'column' AS fact UNION ALL SELECT 'derived'
            UNION ALL SELECT 'unlisted' UNION ALL SELECT 'computed on read' UNION ALL SELECT 'looked up to') facts ON CASE facts.fact
                WHEN 'looked up to' THEN character_maximum_length IS NOT NULL
                WHEN 'derived' THEN generation_expression <> '' OR column_default LIKE '%`%'
                WHEN 'unlisted' THEN extra LIKE '%INVISIBLE%'
                WHEN 'computed on read' THEN extra LIKE 'VIRTUAL%' AND column_key = '' AND VERSION() NOT LIKE '%MariaDB%'
                ELSE TRUE END
        WHERE lower(table_name) IN ({names})
        UNION ALL SELECT CAST(s.table_schema AS CHAR), CAST(s.table_name AS CHAR), facts.fact,
            CAST(coalesce(s.column_name, '*') AS CHAR), '0', s.seq_in_index
        FROM information_schema.statistics s
        JOIN (SELECT 'stored by' AS fact UNION ALL SELECT 'key' UNION ALL SELECT 'looked up to') facts ON CASE facts.fact
                WHEN 'key' THEN s.index_name = 'PRIMARY'
                WHEN 'looked up to' THEN s.sub_part IS NOT NULL
                ELSE TRUE END
        WHERE lower(s.table_name) IN ({names})
        UNION ALL SELECT CAST(table_schema AS CHAR), CAST(table_name AS CHAR), 'stored by',
            CAST(concat_ws(' ', partition_expression, subpartition_expression) AS CHAR), NULL, 1
        FROM information_schema.partitions WHERE lower(table_name) IN ({names}) AND partition_ordinal_position = 1
    ) facts ORDER BY place";

/// A cascade reaches the tables that refer to this one, and those that refer to them. MariaDB's
/// `referential_constraints` leaves out the tables that the account can only read. MySQL lists a table's triggers only
/// to an account with the right to make them.
const TIES: &str = "WITH RECURSIVE refs AS (
        SELECT DISTINCT CAST(table_schema AS CHAR(64)) AS from_schema, CAST(table_name AS CHAR(64)) AS from_name,
            CAST(referenced_table_schema AS CHAR(64)) AS to_schema, CAST(referenced_table_name AS CHAR(64)) AS to_name
        FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL
    ), rights AS (
        SELECT CAST(grantee AS CHAR) AS holder, CAST('%' AS BINARY) AS in_schemas, CAST(NULL AS BINARY) AS on_table
        FROM information_schema.user_privileges WHERE privilege_type = 'TRIGGER'
        UNION ALL SELECT CAST(grantee AS CHAR), CAST(table_schema AS BINARY), NULL
        FROM information_schema.schema_privileges WHERE privilege_type = 'TRIGGER'
        UNION ALL SELECT CAST(grantee AS CHAR), CAST(table_schema AS BINARY), CAST(table_name AS BINARY)
        FROM information_schema.table_privileges WHERE privilege_type = 'TRIGGER'
    ), reached AS (
        SELECT to_schema, to_name, from_schema, from_name FROM refs WHERE lower(to_name) IN ({names})
        UNION SELECT r.to_schema, r.to_name, refs.from_schema, refs.from_name
        FROM reached r JOIN refs ON refs.to_schema = r.from_schema AND refs.to_name = r.from_name)
    SELECT NULL AS `catalog`, to_schema, to_name, 'tie' AS fact, from_schema, from_name FROM reached
    UNION ALL SELECT NULL, from_schema, from_name, 'tie', to_schema, to_name FROM refs WHERE lower(from_name) IN ({names})
    UNION ALL SELECT NULL, CAST(event_object_schema AS CHAR), CAST(event_object_table AS CHAR), 'trigger', '', ''
    FROM information_schema.triggers WHERE lower(event_object_table) IN ({names})
    UNION ALL SELECT NULL, CAST(table_schema AS CHAR), CAST(table_name AS CHAR), 'unseen triggers', '', ''
    FROM information_schema.tables WHERE lower(table_name) IN ({names}) AND VERSION() NOT LIKE '%MariaDB%' AND NOT EXISTS (
        SELECT 1 FROM rights WHERE CAST(REPLACE(holder, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)
            AND IF(on_table IS NULL, CAST(table_schema AS BINARY) LIKE in_schemas,
                in_schemas = CAST(table_schema AS BINARY) AND on_table = CAST(table_name AS BINARY)))
    UNION ALL SELECT NULL, CAST(table_schema AS CHAR), CAST(table_name AS CHAR), 'runs', CAST(column_default AS CHAR), ''
    FROM information_schema.columns WHERE lower(table_name) IN ({names}) AND column_default REGEXP '(next|last|set)val[(]'";

/// A JSON array of a column's values in order. `JSON_ARRAYAGG` cannot be ordered on MySQL.
macro_rules! names {
    ($column:literal, $order:literal) => {
        concat!("CONCAT('[', GROUP_CONCAT(JSON_QUOTE(", $column, ") ORDER BY ", $order, "), ']')")
    };
}

/// The `information_schema` of MySQL and MariaDB, which lists what the account has some right to. A database is a
/// schema, in no catalog. DDL is not there: it takes a `SHOW CREATE TABLE` for each table.
///
/// Nothing is joined, since MariaDB would then open every table. Names are grouped as bytes, since it ignores case.
const CATALOG: CatalogQueries = CatalogQueries {
    current: "SELECT NULL, DATABASE()",
    schemas: "SELECT NULL, schema_name FROM information_schema.schemata ORDER BY schema_name",
    tables: "SELECT NULL, table_schema, table_name, IF(table_type LIKE '%VIEW', 'VIEW', 'TABLE') FROM information_schema.tables",
    columns: "SELECT NULL, table_schema, table_name, column_name, CONVERT(column_type USING utf8mb4),
            IF(is_nullable = 'YES', 'true', 'false'),
            CONVERT(CASE
                WHEN VERSION() LIKE '%MariaDB%' THEN NULLIF(column_default, 'NULL')
                WHEN column_default IS NULL OR extra LIKE '%DEFAULT_GENERATED%' OR numeric_precision IS NOT NULL
                    THEN column_default
                ELSE QUOTE(column_default)
            END USING utf8mb4),
            IF(LENGTH(column_comment) > 0, CONVERT(column_comment USING utf8mb4), NULL),
            IF(LENGTH(generation_expression) > 0, 'true', 'false')
        FROM information_schema.columns WHERE table_name IN ({names}) ORDER BY ordinal_position",
    constraints: concat!(
        "SELECT /*+ SET_VAR(group_concat_max_len = 65536) */ NULL, in_schema, of_table, kind, own_columns,
            CONCAT(kind, ' (', own_list, ')', IF(target IS NULL, SPACE(0), CONCAT(' REFERENCES ', target, ' (', target_list, ')'))),
            target, target_columns, target_schema
        FROM (SELECT MIN(table_schema) AS in_schema, MIN(table_name) AS of_table, MIN(constraint_name) AS label,
            CASE WHEN MIN(referenced_table_name) IS NOT NULL THEN 'FOREIGN KEY'
                WHEN MIN(constraint_name) = 'PRIMARY' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END AS kind,
            MIN(referenced_table_name) AS target, MIN(referenced_table_schema) AS target_schema,
            GROUP_CONCAT(column_name ORDER BY ordinal_position SEPARATOR ', ') AS own_list,
            GROUP_CONCAT(referenced_column_name ORDER BY ordinal_position SEPARATOR ', ') AS target_list, ",
        names!("column_name", "ordinal_position"),
        " AS own_columns, ",
        names!("referenced_column_name", "ordinal_position"),
        " AS target_columns FROM information_schema.key_column_usage WHERE table_name IN ({names})
            GROUP BY HEX(table_schema), HEX(table_name), HEX(constraint_name), referenced_table_name IS NULL) AS k
        ORDER BY label"
    ),
    details: "SELECT NULL, table_schema, table_name,
            IF(table_type <> 'VIEW' AND LENGTH(table_comment) > 0, table_comment, NULL), table_rows, NULL
        FROM information_schema.tables WHERE table_name IN ({names})",
    indexes: concat!(
        "SELECT /*+ SET_VAR(group_concat_max_len = 65536) */
            NULL, MIN(table_schema), MIN(table_name), MIN(index_name), IF(MIN(non_unique) = 0, 'true', 'false'), ",
        names!("COALESCE(column_name, '(expression)')", "seq_in_index"),
        ", NULL, 'false' FROM information_schema.statistics WHERE table_name IN ({names}) AND index_name <> 'PRIMARY'
        GROUP BY HEX(table_schema), HEX(table_name), HEX(index_name) ORDER BY 4"
    ),
};
