use crate::Queries;

/// DuckDB's catalog functions.
pub const DUCKDB: Queries = Queries {
    current: "SELECT current_database(), current_schema()",
    schemas: "SELECT database_name, schema_name FROM duckdb_schemas()",
    tables: "SELECT database_name, schema_name, table_name, 'TABLE' FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, 'VIEW' FROM duckdb_views()",
    columns:
        "SELECT database_name, schema_name, table_name, column_name, data_type, is_nullable, column_default, comment
        FROM duckdb_columns() WHERE table_name IN ({names}) ORDER BY column_index",
    // A key cannot leave its schema.
    constraints:
        "SELECT database_name, schema_name, table_name, constraint_type, constraint_column_names, constraint_text,
            referenced_table, referenced_column_names, schema_name AS referenced_schema
        FROM duckdb_constraints() WHERE table_name IN ({names}) ORDER BY constraint_index",
    details: "FROM (
            SELECT database_name, schema_name, table_name, comment, estimated_size, sql FROM duckdb_tables()
            UNION ALL SELECT database_name, schema_name, view_name, comment, NULL, sql FROM duckdb_views()
        ) WHERE table_name IN ({names})",
    indexes: "SELECT database_name, schema_name, table_name, index_name, is_unique,
            string_split(trim(CAST(expressions AS VARCHAR), '[]'), ', '), sql
        FROM duckdb_indexes() WHERE table_name IN ({names}) ORDER BY index_name",
    backslash_escapes: false,
};
