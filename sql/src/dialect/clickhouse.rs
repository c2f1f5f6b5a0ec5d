//! ClickHouse, as chDB or behind SQLPad. See "Syntax", "Table Functions" and "Session Settings" in its manual.

use sqlparser::dialect::{ClickHouseDialect, GenericDialect};

use super::*;
use crate::catalog::Account;
use crate::guard::{Guard, Intent};
use crate::{Result, Tokens, fold, is_in, refuse, type_family};

/// ClickHouse's SQL.
pub static CLICKHOUSE: Dialect = Dialect {
    name: "clickhouse",
    grammars: || &[&ClickHouseDialect {}, &GenericDialect {}],
    script_grammar: || &ClickHouseDialect {},
    case: Case::Kept,
    lexis: Lexis {
        is_settled: true,
        backslash_in_strings: Backslash::Escapes,
        settings_may_change_backslash: true,
        // It would spell a name that no check sees.
        backslash_in_names: Backslash::Unknown,
        double_quotes: DoubleQuotes::Name,
        backticks: Backticks::Name,
        brackets: Brackets::Subscript,
        dollar_quotes: false,
        dollar_in_names: false,
        string_prefixes: "b x",
        number_suffixes: "",
        strings_can_be_names: false,
        names_are_cut_at: None,
        line_comments: LineComments::DashesAndOthers,
        nests_comments: false,
        code_comments: &[],
        // `{name:Identifier}` would make a table of a parameter.
        refused_marks: &[('{', "a { outside quotes; for a parameter write ? or $1")],
        question_mark_is_operator: true,
    },
    spelling: Spelling {
        name_quote: "\"",
        backslash_escapes_names: true,
        string: escaped_string,
        bytes: |digits| format!("x'{digits}'"),
        moment: |moment, text| match moment {
            Moment::Date => format!("CAST('{text}' AS DATE)"),
            Moment::Clock => format!("parseDateTime64BestEffort('{text}', 6)"),
            Moment::Instant => format!("parseDateTime64BestEffort('{text}+00:00', 6)"),
        },
        explain: "EXPLAIN",
        plan_is_tree: false,
        has_limit: true,
        with_is_always_recursive: false,
        one_row_in: Some(|rows| format!("rand() % {rows} = 0")),
        types_vary: true,
        foreign_syntax: "rownum top",
    },
    statements: Statements {
        reads: "desc describe exists from select show with",
        writes: "alter create delete drop exchange insert optimize rename truncate update",
        // A database of ClickHouse's is a schema.
        plain_objects: "database index materialized table view",
        pragmas: "",
    },
    reach: Reach {
        dot_calls: false,
        passes_functions: true,
        has_packages: false,
        harmless: "arrayjoin arraypartial* arrayrandomsample arrayshuffle avg count curdate current_da* current_schemas \
            current_timestamp current_user currentdatabase currentschemas currentuser database datetimetouuidv7 \
            financial* fuzzbits generaterandomstructure generatesnowflakeid generateuuid* localtime* max min now now64 \
            rand* round schema servertimezone sum timezone today unnest user utc_timestamp utctimestamp version yesterday",
        describing: "authenticateduser authuser block* buildid bytesize estimatecompressionratio isdynamicelementinshareddata \
            jsondynamicpaths* jsonshareddatapaths* connection_id connectionid currentprofiles current_query_id \
            currentqueryid currentroles defaultprofiles defaultroles dict* displayname dumpcolumnstructure enabledprofiles \
            enabledroles formatrow* fqdn fullhostname fuzzquery getmergetreesetting getoskernelversion getsetting* \
            hascolumnintable hostname initial* isconstant joinget* lowcardinality* neighbor nowinblock* obfuscatequery \
            query_id queryid region* revision rownumberin* running* session_user shard* timeseries* tocolumntypename uptime",
        harmful: "",
        unlisted: Unlisted::Harmless,
        plain_table_functions: "format generate_series generateseries null numbers numbers_mt primes sqlstandardvalues \
            values view zeros zeros_mt",
        // Its `check` judges the readers among these by their arguments.
        describing_table_functions: "deltalake deltalakelocal deltalakes3 file fuzzjson fuzzquery gcs generaterandom \
            iceberg iceberglocal icebergs3 mongodb mysql postgresql remote remotesecure s3 url",
        parser: Parser::Engines { ask: |sql| Ok(format!("EXPLAIN AST {sql}")), read: read_tree },
        file_reader: |parts| {
            let has_ending = parts.len() > 1 && reader_by_ending(&parts[parts.len() - 1]).is_some();
            (has_ending || reader_of_quoted_path(parts).is_some()).then_some(OTHER_READER)
        },
        file_advice: "Read a file with file('path')",
        system_names: "",
        schema_tables: "information_schema.* system.aggregate_function_combinators system.collations system.columns \
            system.data_type_families system.databases system.formats system.functions system.keywords system.numbers* \
            system.one system.table_engines system.table_functions system.tables system.time_zones system.zeros*",
        describing_tables: "system.data_skipping_indices system.parts system.parts_columns system.settings",
        functions_query: Some(
            "SELECT f.name AS name,
                multiIf(origin = 'SQLUserDefined', 'written', origin != 'System', 'impure', is_aggregate, 'pure',
                    f.name = 'file' OR deterministic, 'pure', 'impure') AS sort, '' AS place, create_query AS body
            FROM system.functions AS f
            UNION ALL SELECT name, 'impure', 'table', '' FROM system.table_functions",
        ),
        check,
    },
    catalog: Some(CATALOG),
    policy: Some(Protection {
        relations_query: Some(RELATIONS),
        listing_tells_views: true,
        ties_queries: &[
            "SELECT NULL AS catalog, database, name, 'trigger' AS fact, '' AS a, '' AS b FROM system.tables
            WHERE lower(name) IN ({names}) AND notEmpty(dependencies_table)
            UNION ALL SELECT NULL, database, table, 'runs', default_expression, '' FROM system.columns
            WHERE lower(table) IN ({names}) AND default_expression != ''",
        ],
        statistics: "active_on_fly_* active_parts compressed_bytes data_compressed_bytes data_length \
            data_uncompressed_bytes index_length lifetime_* marks_bytes parts serialization_hint table_rows total_*",
        shows: "databases tables",
        // It is not carried into every part of a UNION, and a setting turns it off.
        with_hides_tables: false,
        aliases_hide_tables: true,
        with_precedes_brackets: false,
        with_starts_writes: false,
        with_names_columns: false,
        table_modifier: Some("final"),
        keeps_inner_order: "",
        types_of_query: Some(|query| format!("DESCRIBE ({query})")),
        groups_by_key: false,
        // An alias of the agent's hides a column, or even `equals`, in any subquery but that of `view`.
        merged: |select| format!("(SELECT * FROM view({select}))"),
        gated: Some(gated),
        tried: None,
        filter_types: "bool date date32 datetime enum16 enum8 int16 int32 int64 int8 string uint16 uint32 uint64 uint8 uuid",
        own_write_errors: None,
        functions_are_macros: true,
        claim_as_text: None,
        empty_value: |_| "NULL".into(),
        // After a column, a function of that column is dropped from ORDER BY, so one key must also break the ties.
        sort_key: |column, type_name| {
            let has = |parts: &[&str]| parts.iter().any(|part| type_name.contains(part));
            if type_name.starts_with("Variant") {
                format!("(toString({column}), variantType({column}))")
            } else if type_name.starts_with("Dynamic") {
                format!("(toString({column}), dynamicType({column}))")
            } else if has(&["JSON", "Dynamic", "Variant", "Aggregate"]) {
                format!("toString({column})")
            } else if has(&["Float"]) {
                format!("({column}, formatRow('RowBinary', {column}))")
            } else {
                column.into()
            }
        },
        tie_breaker: |_, _| None,
        whole_types: "int16 int32 int64 int8 uint16 uint32 uint64 uint8",
        text_types: "string",
        parsed_types: "date date32 datetime datetime64 uuid",
        exact_types: "bool date date32 datetime datetime( decimal( int16 int32 int64 int8 string uint16 uint32 uint64 uint8",
        masks: Masks {
            text_type: "Nullable(String)",
            as_text: |value| format!("CAST({value} AS Nullable(String))"),
            bytes_as_text: None,
            after_stars: |text| format!("concat('***', {text})"),
            last_four: |text| format!("if(lengthUTF8({text}) <= 4, '', rightUTF8({text}, 4))"),
            domain: |text| format!("extract({text}, '@[{DOMAIN_LETTERS}]*$')"),
            like_column: |mask, type_name, _| {
                let holds_null = is_in("Dynamic Variant*", type_name) || type_name.contains("Nullable");
                if holds_null { mask.into() } else { format!("assumeNotNull({mask})") }
            },
            // It writes parameters into the text that its errors quote.
            hash: None,
        },
        explain: Some("EXPLAIN SYNTAX"),
    }),
    traps: Traps { division: Division::Exact, casts_dates_to_numbers: false },
    errors: ErrorSigns {
        function: &["function with name ", "unknown function: "],
        ambiguous: &[],
        table: &["table expression identifier "],
        column: &["expression identifier ", "function identifier "],
        overloaded: "",
        label: &["unknown element"],
        unrelated: &[],
        syntax: &["syntax", "expected"],
        suggestions: &["Maybe you meant"],
        echoes: &[" in scope ", " In scope ", " while executing ", " While processing ", " In query "],
    },
};

/// Their first argument is a path.
const FILE_READERS: &str = "deltalakelocal file iceberglocal";
/// Their first argument is a server, which has this port unless it names one. A URL's scheme says the port.
const SERVER_READERS: [(&str, u16); 12] = [
    ("deltalake", 0),
    ("deltalakes3", 0),
    ("gcs", 0),
    ("iceberg", 0),
    ("icebergs3", 0),
    ("mongodb", 27017),
    ("mysql", 3306),
    ("postgresql", 5432),
    ("remote", 9000),
    ("remotesecure", 9440),
    ("s3", 0),
    ("url", 0),
];
const PLAIN_ENGINES: [&str; 7] = ["atomic", "join", "log", "memory", "null", "set", "mergetree"];
/// The other forms show other callers' SQL, or the machine.
const SHOWN: &str = "changed columns create databases engines extended fields full functions index indexes indices keys \
    setting settings table tables view";

/// They change what a query means or how it is worked out. Others name files, hold limits, or bring in SQL of their own.
const HARMLESS_SETTINGS: &str = "aggregate_functions_null_for_empty allow_experimental_analyzer allow_nullable_key \
    allow_suspicious_* any_join_distinct_right_table_keys asterisk_include_* cast_keep_nullable \
    count_distinct_implementation data_type_default_nullable date_time_input_format date_time_overflow_behavior \
    decimal_check_overflow describe_compact_output describe_include_subcolumns empty_result_for_aggregation_* \
    enable_analyzer enable_extended_results_for_datetime_functions enable_order_by_all enable_positional_arguments \
    engine_file_skip_empty_files except_default_mode final flatten_nested force_index_by_date force_primary_key \
    format_csv_* format_tsv_null_representation group_by_use_nulls index_granularity input_format_allow_errors_* \
    input_format_csv_* input_format_defaults_for_omitted_fields input_format_import_nested_json input_format_json_* \
    input_format_max_rows_to_read_for_schema_inference input_format_null_as_default input_format_skip_unknown_fields \
    input_format_try_infer_* input_format_tsv_* input_format_with_* intersect_default_mode join_algorithm \
    join_default_strictness join_use_nulls max_block_size max_threads mutations_sync optimize_aggregation_in_order \
    optimize_move_to_prewhere optimize_read_in_order optimize_use_projections output_format_csv_* output_format_pretty_* \
    output_format_tsv_* prefer_column_name_to_alias schema_inference_hints schema_inference_make_columns_nullable \
    session_timezone short_circuit_function_evaluation transform_null_in union_default_mode use_hive_partitioning \
    use_skip_indexes";

/// A table function can stand almost anywhere, so every word is judged wherever it stands.
fn check(tokens: &Tokens<'_>, guard: &Guard, _: Intent) -> Result<()> {
    for at in tokens.places() {
        match tokens.name(at) {
            None => {}
            Some(name) if guard.allows(name) => {}
            Some(name) if tokens.is(at + 1, '(') => check_reader(tokens, at, name, guard)?,
            Some("file") if tokens.may_be_passed(at) && !tokens.is(at + 1, '.') => {
                refuse!(
                    Unsafe,
                    "file could be the function that reads files. If it is a column, write its table before it"
                )
            }
            Some("system") if tokens.is(at + 1, '.') => check_system_table(tokens.name(at + 2), guard)?,
            Some("show") if !tokens.is_label(at) && (at == 0 || tokens.follows(at, '(')) => {
                let form = tokens.word(at + 1);
                if !is_in(SHOWN, form) && !tokens.is(at + 1, ')') && !guard.allows(form) {
                    refuse!(
                        Unsafe,
                        "this SHOW may tell of other callers or the machine. The operator can allow {form}"
                    );
                }
            }
            Some("outfile") if tokens.word_before(at) == "into" => {
                refuse!(Unsafe, "INTO OUTFILE writes a file on the server. The operator can allow outfile")
            }
            Some("engine") if is_in("alter create", tokens.word(0)) => check_engine(tokens, at, guard)?,
            Some("settings") if tokens.word(0) != "show" => check_settings(tokens, at, guard)?,
            Some(_) => {}
        }
    }
    Ok(())
}

fn check_system_table(name: Option<&str>, guard: &Guard) -> Result<()> {
    let name = name.unwrap_or_default();
    let reach = &CLICKHOUSE.reach;
    let listed = format!("{} {}", reach.schema_tables, reach.describing_tables);
    if !is_in(&listed, &format!("system.{name}")) && !guard.allows(name) {
        let names: Vec<_> = listed.split_whitespace().filter_map(|table| table.strip_prefix("system.")).collect();
        refuse!(Unsafe, "these system tables can be read: {}", names.join(", ").replace('*', ""));
    }
    Ok(())
}

fn check_engine(tokens: &Tokens<'_>, at: usize, guard: &Guard) -> Result<()> {
    let has_sign = tokens.is(at + 1, '=');
    let engine = tokens.name(at + 1 + usize::from(has_sign)).unwrap_or_default();
    let is_column = tokens.is(at + 2, ',') || (!has_sign && !tokens.level_from(0).any(|place| place == at));
    if !is_column && !guard.allows(engine) && !PLAIN_ENGINES.iter().any(|plain| engine.ends_with(plain)) {
        refuse!(Unsafe, "the engine {engine} may reach beyond the database. The operator can allow it by name");
    }
    Ok(())
}

/// A setting needs no value, as in `SETTINGS final`, so any name after the word starts a list.
fn check_settings(tokens: &Tokens<'_>, start: usize, guard: &Guard) -> Result<()> {
    const ENDS: &str = "as except from intersect select union values where";
    let starts_list =
        tokens.name(start + 1).is_some() && (tokens.is(start + 2, '=') || !is_in(ENDS, tokens.word(start + 1)));
    if !starts_list
        || (tokens.follows(start, '.') && tokens.word(start.wrapping_sub(2)) == "system" && !tokens.is(start + 2, '='))
    {
        return Ok(());
    }
    for at in tokens.level_from(start + 1) {
        let starts_setting = at == start + 1 || tokens.follows(at, ',');
        if !starts_setting && !tokens.follows(at, '=') && is_in(ENDS, tokens.word(at)) {
            break;
        }
        let name = tokens.name(at).unwrap_or_default();
        if starts_setting && guard.reads_stand_in {
            refuse!(
                Unsafe,
                "a query that reads a protected table has no SETTINGS, which could change its rules' meaning"
            );
        } else if starts_setting && !is_in(HARMLESS_SETTINGS, name) && !guard.lifts(name) {
            refuse!(Unsafe, "the setting {name} is not known to be harmless. The operator can allow it by name");
        }
    }
    Ok(())
}

fn check_reader(tokens: &Tokens<'_>, at: usize, name: &str, guard: &Guard) -> Result<()> {
    let server_port = SERVER_READERS.iter().find(|(reader, _)| *reader == name).map(|(_, port)| *port);
    if server_port.is_none() && !is_in(FILE_READERS, name) {
        return Ok(());
    }
    if guard.safe.as_ref().is_some_and(|safe| !safe.iter().any(|listed| listed == name)) {
        refuse!(Unsafe, "{name}() may read protected data. The operator can list it as safe");
    }
    let has_named_arguments = (at..tokens.after_brackets(at + 1)).any(|place| tokens.is(place, '='));
    let stands_alone = tokens.is(at + 3, ',') || tokens.is(at + 3, ')');
    let Some(place) = tokens.text(at + 2).filter(|place| stands_alone && !place.contains('\\') && !has_named_arguments)
    else {
        refuse!(Unsafe, "{name}() must start with one plain string, and takes no named arguments here");
    };
    match server_port {
        Some(port) => check_server(place, port, guard),
        None => check_path(place, guard),
    }
}

/// The system is what holds a pattern or a link to the grant. This refuses what is plainly outside it.
fn check_path(path: &str, guard: &Guard) -> Result<()> {
    if guard.directories.is_empty() {
        refuse!(
            Unsafe,
            "no file is granted. The operator can grant a directory with --allow-dir or CHDB_MCP_FILE_ALLOWLIST"
        );
    }
    let within = |directory: &String| path.strip_prefix(directory.trim_end_matches('/'))?.strip_prefix('/');
    let rest = if path.starts_with('/') {
        guard.directories.iter().find_map(within)
    } else {
        Some(path.trim_start_matches("./"))
    };
    let is_plain = |rest: &str| !rest.contains("://") && !rest.split(['/', '{', ',']).any(|part| part.starts_with('.'));
    if !rest.is_some_and(is_plain) {
        refuse!(Unsafe, "{path} is hidden, or is not within the granted directories: {}", guard.directories.join(", "));
    }
    Ok(())
}

fn check_server(address: &str, usual_port: u16, guard: &Guard) -> Result<()> {
    let (port, authority) = match address.split_once("://") {
        Some((scheme, rest)) => {
            let port = match scheme {
                "http" => 80,
                "https" => 443,
                "mongodb" if !rest.contains('?') => 27017,
                _ => refuse!(Unsafe, "write the server's own http:// or https:// address"),
            };
            (port, rest.split('/').next().unwrap_or_default())
        }
        None => (usual_port, address),
    };
    let authority = authority.to_ascii_lowercase();
    // Only an exact match passes, so no list, pattern or user name can.
    if !guard.hosts.iter().any(|host| *host == authority || *host == format!("{authority}:{port}")) {
        refuse!(Unsafe, "the server {authority} is not granted. The operator can grant it with --allow-host HOST:PORT");
    }
    Ok(())
}

/// `EXPLAIN AST` gives a line for each node, indented by its depth. A table also stands on the right of `IN`.
fn read_tree(lines: &[String]) -> Result<Option<Account>> {
    const IN: &str = "globalin* globalnotin* globalnotnullin* globalnullin* in inignoreset notin* notnullin* nullin*";
    let mut account = Account::default();
    // The nodes above this one, each with how many of its children have been seen.
    let mut above = Vec::<(&str, String, usize)>::new();
    for line in lines {
        let node = line.trim_start_matches(' ');
        above.truncate(line.len() - node.len());
        let (sort, rest) = node.split_once(' ').unwrap_or((node, ""));
        let name = rest.split(" (alias ").next().unwrap_or(rest).split(" (children ").next().unwrap_or(rest);
        match (sort, above.as_slice()) {
            ("TableIdentifier", _) => account.tables.push(name.splitn(2, '.').map(Into::into).collect()),
            ("Identifier", [.., ("Function", function, _), ("ExpressionList", _, 1)]) if is_in(IN, function) => {
                account.tables.push(name.splitn(2, '.').map(Into::into).collect())
            }
            ("Function", [.., ("TableExpression", ..)]) => account.table_functions.push(fold(name)),
            ("Function", _) => account.functions.push(fold(name)),
            _ => {
                account.writes |=
                    sort.ends_with("Query") && !sort.starts_with("Select") && !is_in("Describe* Show* Exists*", sort)
            }
        }
        if let Some((.., seen)) = above.last_mut() {
            *seen += 1;
        }
        above.push((sort, fold(name), 0));
    }
    Ok(Some(account))
}

/// No condition moves past a limit. A `LowCardinality` column would bring its dictionary, with hidden values in it.
/// Each level has its own names, since an alias hides the column that it is made from. The planner makes no estimate
/// of an `ARRAY JOIN`'s rows, so the statistics of hidden ones cannot choose the sides of a join.
fn gated(gate: &Gate<'_>) -> String {
    const NO_LIMIT: &str = "LIMIT 4611686018427387903";
    let mut values = Vec::new();
    let mut names = Vec::new();
    for (index, column) in gate.columns.iter().enumerate() {
        let plain_type = column.type_name.strip_prefix("LowCardinality(").and_then(|inner| inner.strip_suffix(')'));
        let value = plain_type.map_or(column.value.clone(), |plain| format!("CAST({} AS {plain})", column.value));
        values.push(format!("{value} AS sqlmoat_{index}"));
        names.push(format!("sqlmoat_{index} AS {}", column.name));
    }
    let mut rows = format!("SELECT {} FROM ({})", names.join(", "), permitted_rows(gate, &values.join(", ")));
    if !gate.order.is_empty() {
        // A sort passes on whole blocks that are already in order, and an error can tell where a block ends. The second
        // sort has only one stream to read, so it cuts blocks by their size alone.
        let sorted = format!("SELECT * FROM ({rows}) ORDER BY {} {NO_LIMIT}", gate.order.join(", "));
        rows = format!("SELECT * FROM ({sorted}) ORDER BY rowNumberInAllBlocks()");
    }
    let rebuilt: Vec<_> = gate.columns.iter().map(rebuilt).collect();
    format!(
        "(SELECT * FROM view(SELECT {} FROM ({rows} {NO_LIMIT}) ARRAY JOIN [1] AS sqlmoat_once))",
        rebuilt.join(", ")
    )
}

/// These types keep a list of the paths and types that all the rows of a part have, so their values are parsed anew.
fn rebuilt(GateColumn { name, type_name, .. }: &GateColumn) -> String {
    let flat = match type_family(type_name).as_str() {
        "json" => "String",
        "dynamic" => "Dynamic(max_types = 0)",
        _ => return name.clone(),
    };
    format!("CAST(CAST({name} AS {flat}) AS {type_name}) AS {name}")
}

/// A primary key here is not unique, so none is given. The views of `information_schema` group by their counts of rows,
/// which sets their order.
const RELATIONS: &str = "SELECT NULL AS catalog, schema, relation, fact, a, b FROM (
        SELECT database AS schema, name AS relation, if(database = currentDatabase(), '1', '') AS a, as_select AS b, 0 AS place,
            multiIf(lower(database) IN ('system', 'information_schema'), 'system', engine = 'View', 'view',
                match(engine, '(MergeTree|Memory|Log)$') AND name NOT LIKE '.%', 'table', 'opaque') AS fact
        FROM system.tables WHERE lower(name) IN ({names})
        UNION ALL SELECT database, name,
            if(lower(database) = 'information_schema', '*',
                concat(sorting_key, ' ', partition_key, ' ', extract(create_table_query, ' PROJECTION .*'))), '', 1, 'stored by'
        FROM system.tables WHERE lower(name) IN ({names})
        UNION ALL SELECT database, name, sorting_key, engine_full, 1, 'merged by' FROM system.tables WHERE lower(name) IN ({names})
        UNION ALL SELECT t.database, t.name, v.as_select, '', 1, 'filled by' FROM system.tables AS t, system.tables AS v
        WHERE lower(t.name) IN ({names}) AND v.engine = 'MaterializedView' AND position(
            replaceAll(v.create_table_query, '`', ''), replaceAll(concat(' TO ', t.database, '.', t.name, ' '), '`', '')) > 0
        UNION ALL SELECT database, table, name, type, position, 'column' FROM system.columns
        WHERE lower(table) IN ({names}) AND default_kind != 'EPHEMERAL'
        UNION ALL SELECT database, table, name, default_expression, 1, 'derived' FROM system.columns
        WHERE lower(table) IN ({names}) AND default_expression != ''
        UNION ALL SELECT database, table, name, '', 1, 'unlisted' FROM system.columns
        WHERE lower(table) IN ({names}) AND default_kind IN ('ALIAS', 'MATERIALIZED')
    ) ORDER BY place";

/// ClickHouse's system tables. Its databases are schemas, in no catalog.
const CATALOG: CatalogQueries = CatalogQueries {
    current: "SELECT NULL, currentDatabase()",
    schemas: "SELECT NULL, name FROM system.databases",
    tables: "SELECT NULL, database, name, if(engine LIKE '%View', 'VIEW', 'TABLE') FROM system.tables WHERE NOT is_temporary",
    columns: "SELECT NULL, database, table, name, type, toBool(match(type, '^(LowCardinality.)?Nullable')),
            nullIf(default_expression, ''), nullIf(comment, ''), toBool(default_kind IN ('MATERIALIZED', 'ALIAS'))
        FROM system.columns WHERE table IN ({names}) ORDER BY position",
    constraints: "SELECT NULL, database, name, 'PRIMARY KEY', arrayMap(part -> trim(BOTH '`' FROM part), splitByString(', ', primary_key)),
            concat('PRIMARY KEY (', primary_key, ')')
        FROM system.tables WHERE name IN ({names}) AND primary_key != ''",
    details: "SELECT NULL, database, name, nullIf(comment, ''), total_rows, nullIf(create_table_query, '')
        FROM system.tables WHERE name IN ({names})",
    indexes: "SELECT NULL, database, table, name, false, splitByString(', ', expr)
        FROM system.data_skipping_indices WHERE table IN ({names}) ORDER BY name",
};
