use crate::Queries;

/// ClickHouse's system tables. Its databases are schemas, in no catalog.
pub const CLICKHOUSE: Queries = Queries {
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
    backslash_escapes: true,
};
