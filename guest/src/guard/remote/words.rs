//! The names that the guard knows, in lower case.

/// For a list that is written with spaces between its words.
pub fn is_in(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|word| word == name)
}

/// Table functions that read nothing but their arguments and the catalog. Any other may reach a file or a URL.
pub const SAFE_TABLE_FUNCTIONS: &[&str] = &[
    "duckdb_columns",
    "duckdb_constraints",
    "duckdb_databases",
    "duckdb_dependencies",
    "duckdb_functions",
    "duckdb_indexes",
    "duckdb_keywords",
    "duckdb_memory",
    "duckdb_schemas",
    "duckdb_sequences",
    "duckdb_settings",
    "duckdb_tables",
    "duckdb_types",
    "duckdb_views",
    "explode",
    "explode_outer",
    "generate_series",
    "gizmosql_settings",
    "icu_calendar_names",
    "inline",
    "inline_outer",
    "json_each",
    "json_tree",
    "pg_timezone_names",
    "posexplode",
    "posexplode_outer",
    "pragma_collations",
    "pragma_database_size",
    "pragma_platform",
    "pragma_show",
    "pragma_storage_info",
    "pragma_table_info",
    "pragma_version",
    "range",
    "repeat",
    "repeat_row",
    "stack",
    "summary",
    "test_all_types",
    "unnest",
];

const SIDE_EFFECT: &str = "has a side effect";
const RUNS_TEXT: &str = "runs SQL or code that is built from a string";
const READS_SERVER: &str = "reads the server's own files or environment";

/// Why a function is refused wherever it stands.
pub fn harm_of(function: &str) -> Option<&'static str> {
    match function {
        "nextval" | "setval" | "setseed" | "checkpoint" | "force_checkpoint" | "write_log" | "set_config" => {
            Some(SIDE_EFFECT)
        }
        "query" | "query_table" | "json_execute_serialized_sql" | "json_serialize_plan" => Some(RUNS_TEXT),
        "identifier" | "java_method" | "reflect" | "try_reflect" => Some(RUNS_TEXT),
        "getenv" | "load_file" | "pg_read_file" | "pg_read_binary_file" | "pg_ls_dir" => Some(READS_SERVER),
        _ => None,
    }
}

pub const READ_PRAGMAS: &str = "collations database_list database_size functions platform show show_databases show_tables \
    show_tables_expanded storage_info table_info version";
pub const SQLITE_PRAGMAS: &str = "foreign_key_list index_info index_list index_xinfo table_info table_list table_xinfo";

pub const QUERY_STARTS: &[&str] = &[
    "select",
    "from",
    "values",
    "table",
    "show",
    "describe",
    "desc",
    "summarize",
    "pivot",
    "pivot_wider",
    "unpivot",
    "pivot_longer",
];

/// Statements that change the database's own data or schema, within a transaction.
pub const WRITE_STARTS: &[&str] =
    &["insert", "update", "delete", "merge", "truncate", "create", "alter", "drop", "comment"];

/// Statements whose effect would outlive the call and reach the next caller.
pub const SESSION_STARTS: &[&str] = &[
    "use",
    "set",
    "reset",
    "begin",
    "start",
    "commit",
    "end",
    "rollback",
    "abort",
    "prepare",
    "execute",
    "deallocate",
    "declare",
];

/// Words that end a list of tables. In DuckDB none can be a name.
pub const AFTER_TABLES: &[&str] = &[
    "select",
    "where",
    "group",
    "having",
    "order",
    "limit",
    "offset",
    "window",
    "qualify",
    "union",
    "except",
    "intersect",
    "returning",
];

/// Words after which a table's or a column's name can stand.
pub const BEFORE_NAMES: &[&str] = &[
    "and", "between", "case", "collate", "div", "else", "escape", "from", "ilike", "in", "interval", "is", "join",
    "lateral", "like", "not", "of", "on", "or", "regexp", "rlike", "then", "to", "view", "when", "xor", "zone",
];

/// Functions in which `FROM` comes before a value.
pub const TAKE_FROM: &[&str] = &["extract", "substring", "trim", "overlay"];

/// The function that reads a file which is named as a table, going by a part of its name.
pub fn reader_of(extension: &str) -> Option<&'static str> {
    match extension {
        "csv" | "tsv" => Some("read_csv"),
        "json" | "jsonl" | "ndjson" => Some("read_json"),
        "parquet" => Some("read_parquet"),
        "xlsx" => Some("read_xlsx"),
        "avro" => Some("read_avro"),
        "db" | "ddb" | "duckdb" => Some("read_duckdb"),
        "arrow" | "arrows" | "fgb" | "gpkg" | "gz" | "lance" | "orc" | "pbf" | "shp" | "sqlite" | "vortex" | "xml"
        | "zst" => Some("read_other"),
        _ => None,
    }
}

/// In Spark, ``format.`path` `` reads a file.
pub const SPARK_FORMATS: &[&str] = &[
    "arrow",
    "avro",
    "binary",
    "binaryfile",
    "csv",
    "delta",
    "hudi",
    "iceberg",
    "image",
    "jdbc",
    "json",
    "libsvm",
    "orc",
    "parquet",
    "text",
    "xml",
];
