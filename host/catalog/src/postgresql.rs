use crate::Queries;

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

/// PostgreSQL's system catalogs, as far as the account may use what they list.
pub const POSTGRESQL: Queries = Queries {
    current: "SELECT current_database(), current_schema()",
    schemas: "SELECT current_database(), nspname FROM pg_catalog.pg_namespace
        WHERE has_schema_privilege(oid, 'USAGE') AND nspname !~ '^pg_(toast|temp)'",
    tables: "SELECT current_database(), n.nspname, c.relname, CASE WHEN c.relkind IN ('v', 'm') THEN 'VIEW' ELSE 'TABLE' END
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.relpersistence <> 't' AND has_schema_privilege(n.oid, 'USAGE')
            AND has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE')",
    columns: of_tables!(
        "a.attname, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull, pg_get_expr(d.adbin, d.adrelid),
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
    backslash_escapes: false,
};
