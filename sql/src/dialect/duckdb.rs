//! DuckDB, in our own worker or behind GizmoSQL. See "Securing DuckDB" and "DuckDB_% Metadata Functions" in its manual.
//!
//! A user's macro can take the name of a built-in function or operator. So the queries on the catalog write `system.main.`
//! before each function, and use no operator that is a function, such as `LIKE`, `||` or `[a, b]`.

use sqlparser::dialect::{DuckDbDialect, GenericDialect, PostgreSqlDialect};

use super::*;
use crate::catalog::Account;
use crate::{Result, fold, is_in, refuse, type_family};

/// DuckDB's SQL.
pub static DUCKDB: Dialect = Dialect {
    name: "duckdb",
    grammars: || &[&DuckDbDialect {}, &GenericDialect {}],
    script_grammar: || &PostgreSqlDialect {},
    case: Case::Ignored,
    lexis: Lexis {
        is_settled: true,
        backslash_in_strings: Backslash::Plain,
        settings_may_change_backslash: false,
        backslash_in_names: Backslash::Plain,
        double_quotes: DoubleQuotes::Name,
        // Version 2 reads them as quotes, and version 1 as operators.
        backticks: Backticks::NameOrOperator,
        brackets: Brackets::Subscript,
        dollar_quotes: true,
        dollar_in_names: true,
        string_prefixes: "b e n x",
        number_suffixes: "",
        strings_can_be_names: true,
        names_are_cut_at: None,
        line_comments: LineComments::Dashes,
        nests_comments: true,
        code_comments: &[],
        refused_marks: &[],
        question_mark_is_operator: false,
    },
    spelling: Spelling {
        name_quote: "\"",
        backslash_escapes_names: false,
        string: plain_string,
        bytes: |digits| format!("from_hex('{digits}')"),
        moment: standard_moment,
        explain: "EXPLAIN",
        plan_is_tree: false,
        has_limit: true,
        with_is_always_recursive: false,
        one_row_in: Some(|rows| format!("random() * {rows} < 1")),
        types_vary: false,
        foreign_syntax: "rownum top",
    },
    statements: Statements {
        reads: "call desc describe from pivot pivot_longer pivot_wider pragma select show summarize table unpivot values with",
        writes: "alter comment create delete drop insert merge truncate update",
        plain_objects: "index macro recursive schema sequence table type unique view",
        pragmas: "collations database_list database_size functions platform show show_databases show_tables \
            show_tables_expanded storage_info table_info version",
    },
    reach: Reach {
        dot_calls: false,
        passes_functions: false,
        has_packages: false,
        harmless: "avg count error format_type gen_random_uuid max min pg_get_constraintdef pg_get_viewdef random round \
            sleep_ms sum uuid uuidv4 uuidv7",
        describing: "current_connection_id current_query* current_transaction_id currval stats txid_current vector_type",
        harmful: "getenv json_serialize_plan",
        unlisted: Unlisted::Harmless,
        plain_table_functions: "duckdb_columns duckdb_constraints duckdb_databases duckdb_dependencies duckdb_functions \
            duckdb_indexes duckdb_keywords duckdb_optimizers duckdb_schemas duckdb_triggers duckdb_types duckdb_views \
            generate_series icu_calendar_names json_each json_tree pg_timezone_names pragma_collations pragma_platform \
            pragma_show pragma_table_info pragma_user_agent pragma_version range repeat repeat_row test_all_types \
            test_vector_types unnest",
        describing_table_functions: "duckdb_approx_database_count duckdb_available_metrics duckdb_connection_count \
            duckdb_coordinate_systems duckdb_dialects duckdb_memory duckdb_secret_type* duckdb_sequences duckdb_settings \
            duckdb_table_sample duckdb_tables duckdb_variables gizmosql_settings pragma_database_size \
            pragma_metadata_info pragma_storage_info summary",
        parser: Parser::Engines { ask: ask_for_tree, read: read_tree },
        file_reader,
        file_advice: "",
        system_names: "duckdb_logs",
        schema_tables: "information_schema.* pg_catalog.pg_am pg_catalog.pg_attr* pg_catalog.pg_c* pg_catalog.pg_d* \
            pg_catalog.pg_enum pg_catalog.pg_index* pg_catalog.pg_namespace pg_catalog.pg_proc pg_catalog.pg_t* \
            pg_catalog.pg_views main.duckdb_columns main.duckdb_constraints \
            main.duckdb_databases main.duckdb_indexes main.duckdb_schemas \
            main.duckdb_tables main.duckdb_triggers main.duckdb_types main.duckdb_views main.sqlite_*",
        describing_tables: "pg_catalog.* main.pragma_database_list",
        functions_query: Some(FUNCTIONS),
        check: |_, _, _| Ok(()),
    },
    catalog: Some(CATALOG),
    policy: Some(Protection {
        relations_query: Some(RELATIONS),
        listing_tells_views: true,
        // Version 1 has no triggers.
        ties_queries: &[
            concat!(
                ties!(),
                " UNION ALL SELECT database_name, schema_name, table_name, 'trigger', '', ''
                FROM system.main.duckdb_triggers() WHERE system.main.lower(table_name) IN ({names})"
            ),
            ties!(),
        ],
        statistics: "estimated_size reltuples",
        shows: "all databases schemas tables",
        // A part of a PIVOT is a statement of its own, and the syntax tree does not show which parts see the list.
        with_hides_tables: false,
        aliases_hide_tables: false,
        with_precedes_brackets: true,
        with_starts_writes: true,
        with_names_columns: true,
        table_modifier: None,
        keeps_inner_order: "",
        types_of_query: None,
        groups_by_key: false,
        merged: |select| format!("NOT MATERIALIZED ({select})"),
        gated: Some(gated),
        tried: Some(|filter| format!("TRY({filter}\n)")),
        filter_types: "",
        own_write_errors: None,
        functions_are_macros: true,
        claim_as_text: Some(|claim| format!("CAST({claim} AS VARCHAR)")),
        empty_value: |_| "NULL".into(),
        sort_key: |column, _| column.into(),
        tie_breaker: |column, type_name| {
            if type_name == "VARIANT" {
                let type_of_value = format!("system.main.variant_typeof({column})");
                return Some(format!("system.main.encode(CAST({column} AS VARCHAR)), {type_of_value}"));
            }
            let is_plain =
                is_in("bigint boolean date decimal integer smallint timestamp tinyint uuid", &type_family(type_name));
            (!is_plain || type_name.ends_with(']')).then(|| format!("system.main.encode(CAST({column} AS VARCHAR))"))
        },
        whole_types: "bigint hugeint integer smallint tinyint ubigint uinteger usmallint utinyint",
        text_types: "varchar",
        parsed_types: "date timestamp uuid",
        exact_types: "bigint boolean date decimal( integer smallint timestamp tinyint uuid varchar",
        masks: Masks {
            text_type: "VARCHAR",
            as_text: |value| format!("CAST({value} AS VARCHAR)"),
            bytes_as_text: None,
            after_stars: |text| format!("'***' || {text}"),
            last_four: |text| {
                format!("system.main.right({text}, CASE WHEN system.main.length({text}) > 4 THEN 4 ELSE 0 END)")
            },
            domain: |text| format!("system.main.regexp_extract({text}, '@[{DOMAIN_LETTERS}]*$', 0)"),
            like_column: |mask, _, _| mask.into(),
            hash: Some(Hash { bytes_of: |text| format!("system.main.encode({text})"), keyed: keyed_hash }),
        },
        explain: Some("EXPLAIN"),
    }),
    traps: Traps { division: Division::Exact, casts_dates_to_numbers: false },
    errors: ErrorSigns {
        function: &["function with name "],
        ambiguous: &[],
        table: &["table with name "],
        column: &["referenced column "],
        overloaded: "",
        label: &["to uint8", "to uint16", "to enum"],
        unrelated: &[],
        syntax: &["syntax"],
        suggestions: &["Did you mean", "Candidate bindings"],
        echoes: &["\nLINE "],
    },
};

fn keyed_hash(bytes: &str, inner: &str, outer: &str) -> String {
    let inner = format!("system.main.unhex(system.sha256(CAST({inner} AS BLOB) || {bytes}))");
    format!("system.main.left(system.sha256(CAST({outer} AS BLOB) || {inner}), 32)")
}

/// DuckDB joins a name's parts with dots, and reads the file of that name if there is no such table.
fn file_reader(parts: &[String]) -> Option<&'static str> {
    let name = parts.join(".");
    let has_marks = parts.iter().any(|part| part.contains(['/', '\\', '.', '*', '?']));
    // `x.csv.gz` is a CSV file, and `shop.json.t` a table.
    let is_file = has_marks || (parts.len() > 1 && reader_by_ending(&parts[parts.len() - 1]).is_some());
    is_file.then(|| name.split(['.', '?']).skip(1).find_map(reader_by_ending).unwrap_or(OTHER_READER))
}

fn ask_for_tree(sql: &str) -> Result<String> {
    Ok(format!(
        "SELECT CAST(system.main.json_serialize_sql({}, skip_empty := true) AS VARCHAR) AS tree",
        DUCKDB.string(sql)?
    ))
}

/// The tree can be deeper than a JSON parser likes, so its text is searched for the keys that matter.
/// No value can pose as a key, since the quotes in a value are escaped.
fn read_tree(rows: &[String]) -> Result<Option<Account>> {
    let tree = rows.concat();
    let string_at = |at: usize| {
        let value = serde_json::Deserializer::from_str(&tree[at..]).into_iter::<String>().next();
        value.and_then(|value| value.ok()).unwrap_or_default()
    };
    let values_of = |key: &str| {
        let key = format!("\"{key}\":");
        tree.match_indices(&key).map(|(at, _)| (at, string_at(at + key.len()))).collect::<Vec<_>>()
    };
    if !tree.starts_with(r#"{"error":false"#) {
        return match (values_of("error_type").pop(), values_of("error_message").pop()) {
            (Some((_, sort)), Some((_, message))) if sort == "parser" => refuse!(Invalid, "Parser Error: {message}"),
            _ => Ok(None),
        };
    }
    let mut account = Account::default();
    let schemas = values_of("schema_name");
    for (at, name) in values_of("table_name") {
        let nearest = schemas[..schemas.partition_point(|(place, _)| *place < at)].last();
        let is_own = |(place, schema): &&(usize, String)| {
            tree[*place..at] == format!("\"schema_name\":{},", serde_json::Value::from(schema.as_str()))
        };
        account
            .tables
            .push(nearest.filter(is_own).map(|(_, schema)| schema.clone()).into_iter().chain([name]).collect());
    }
    let mut searched = 0;
    for (at, name) in values_of("function_name") {
        let stands_as_table = tree[searched..at].contains(r#""function":{"#);
        let list = if stands_as_table { &mut account.table_functions } else { &mut account.functions };
        list.push(fold(&name));
        searched = at;
    }
    let queries = "SELECT_NODE SET_OPERATION_NODE RECURSIVE_CTE_NODE CTE_NODE";
    account.writes = values_of("type").iter().any(|(_, sort)| sort.ends_with("_NODE") && !is_in(queries, sort));
    Ok(Some(account))
}

/// The one row that is joined on is taken for a trillion, so the limit, which cuts nothing, fixes the estimate by which
/// joins are ordered. No condition passes through `unnest`, and nor does any statistic but that estimate.
fn gated(gate: &Gate<'_>) -> String {
    let members: Vec<_> = gate.columns.iter().map(|column| format!("{0} := kept.{0}", column.name)).collect();
    let bound = if gate.is_lookup {
        "LIMIT 1"
    } else {
        ", (FROM system.main.range(1000000000000) LIMIT (SELECT 1)) LIMIT 999999999999"
    };
    format!(
        "(SELECT unnest([system.main.struct_pack({})], max_depth := 2) FROM (SELECT sorted.* FROM ({}) AS sorted {bound}) AS kept)",
        members.join(", "),
        sorted_rows(gate)
    )
}

/// SQL can call a macro with no sign of it if it has the name of an operator or a built-in function, as `x[1]` calls
/// `array_extract`.
const FUNCTIONS: &str = "WITH functions AS MATERIALIZED (
        SELECT function_name, function_type, internal, has_side_effects, macro_definition
        FROM system.main.duckdb_functions() WHERE function_type <> 'pragma')
    SELECT DISTINCT function_name AS name,
        CASE WHEN NOT internal AND macro_definition IS NOT NULL THEN 'written' WHEN has_side_effects THEN 'impure'
            WHEN system.main.regexp_matches(macro_definition, '(?i)from ') THEN 'reading' ELSE 'pure' END AS sort,
        CASE WHEN system.main.starts_with(function_type, 'table') THEN 'table' ELSE '' END AS place,
        CASE WHEN NOT internal THEN macro_definition END AS body
    FROM functions
    UNION ALL SELECT '', 'hook', '', system.main.concat('\"', function_name, '\"()') FROM functions
    WHERE NOT internal AND (NOT system.main.regexp_matches(function_name, '\\pL')
        OR system.main.lower(function_name) IN (SELECT system.main.lower(function_name) FROM functions WHERE internal))";

/// A generated column has its expression as its default.
const RELATIONS: &str = "WITH relations AS (
        SELECT database_name, schema_name, table_name, 'table' AS fact, NULL AS sql FROM system.main.duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, CASE WHEN internal THEN 'system' ELSE 'view' END, sql
        FROM system.main.duckdb_views()
    ), facts AS (
        SELECT database_name, schema_name, table_name, fact,
            CASE WHEN NOT system.main.in_search_path(database_name, schema_name) THEN NULL
                WHEN database_name = 'system' THEN '4' WHEN database_name = 'temp' THEN '1'
                WHEN database_name = system.main.current_database() AND schema_name = system.main.current_schema() THEN '2'
                ELSE '3' END AS a,
            sql AS b, 0 AS place
        FROM relations
        UNION ALL SELECT database_name, schema_name, table_name, 'column', column_name, data_type, column_index
        FROM system.main.duckdb_columns()
        UNION ALL SELECT database_name, schema_name, table_name, 'collated', NULL, NULL, 1 FROM system.main.duckdb_tables()
        WHERE system.main.regexp_matches(sql, '(?i)collate') OR system.main.current_setting('default_collation') <> ''
        UNION ALL SELECT database_name, schema_name, table_name, 'derived', column_name, column_default, 1
        FROM system.main.duckdb_columns() WHERE column_default IS NOT NULL
        UNION ALL SELECT database_name, schema_name, table_name, 'key', unnest(constraint_column_names), NULL,
            unnest(system.main.generate_series(1, system.main.len(constraint_column_names)))
        FROM system.main.duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY')
    SELECT database_name, schema_name, table_name, fact, a, b FROM facts
    WHERE system.main.lower(table_name) IN ({names}) ORDER BY place";

/// A key cannot leave its schema, and does not cascade. Tables that draw from sequences of one name are tied too.
macro_rules! ties {
    () => {
        "WITH draws AS (SELECT *, system.main.regexp_extract(system.main.lower(column_default),
            'nextval[(].*?([^.\"'']+)\"?''[):]', 1) AS source FROM system.main.duckdb_columns())
        SELECT ours.database_name, ours.schema_name, ours.table_name, 'tie', theirs.schema_name AS a, theirs.table_name AS b
        FROM draws ours JOIN draws theirs USING (source) WHERE source <> '' AND system.main.lower(ours.table_name) IN ({names})
        UNION ALL SELECT database_name, schema_name, own, 'tie', schema_name AS a, other FROM (
            SELECT *, unnest(system.main.list_value(table_name, referenced_table)) AS own,
                unnest(system.main.list_value(referenced_table, table_name)) AS other
            FROM system.main.duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY') WHERE system.main.lower(own) IN ({names})"
    };
}
use ties;

/// DuckDB's catalog functions.
const CATALOG: CatalogQueries = CatalogQueries {
    current: "SELECT system.main.current_database(), system.main.current_schema()",
    schemas: "SELECT database_name, schema_name FROM system.main.duckdb_schemas()",
    tables: "SELECT database_name, schema_name, table_name, 'TABLE' FROM system.main.duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, 'VIEW' FROM system.main.duckdb_views()",
    columns:
        "SELECT database_name, schema_name, table_name, column_name, data_type, is_nullable, column_default, comment
        FROM system.main.duckdb_columns() WHERE table_name IN ({names}) ORDER BY column_index",
    // A key cannot leave its schema.
    constraints:
        "SELECT database_name, schema_name, table_name, constraint_type, constraint_column_names, constraint_text,
            referenced_table, referenced_column_names, schema_name AS referenced_schema
        FROM system.main.duckdb_constraints() WHERE table_name IN ({names}) ORDER BY constraint_index",
    details: "FROM (
            SELECT database_name, schema_name, table_name, comment, estimated_size, sql FROM system.main.duckdb_tables()
            UNION ALL SELECT database_name, schema_name, view_name, comment, NULL, sql FROM system.main.duckdb_views()
        ) WHERE table_name IN ({names})",
    indexes: "SELECT database_name, schema_name, table_name, index_name, is_unique,
            system.main.string_split(system.main.trim(CAST(expressions AS VARCHAR), '[]'), ', '), sql
        FROM system.main.duckdb_indexes() WHERE table_name IN ({names}) ORDER BY index_name",
};
