use crate::Queries;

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
pub const MYSQL: Queries = Queries {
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
    backslash_escapes: true,
};
