//! Refuses a query that names anything which may read a protected table past its stand-in.

use crate::guard::{Names, is_in};
use crate::problem::{Result, bail};
use crate::render::{cell_text, decode};
use crate::source::Source;
use crate::wit::types::{Dialect, Statement, TableEntry};

const PLAIN_TABLE_FUNCTIONS: &str = "explode generate_series json_array_elements json_each jsonb_array_elements jsonb_each \
    numbers range regexp_split_to_table string_to_table unnest";

/// An engine's own views and functions, which show statistics and storage.
const SYSTEM_PREFIXES: [&str; 6] = ["duckdb_", "gizmosql_", "input_file_", "pg_", "pragma_", "sqlite_"];
const TELLING_FUNCTIONS: &str = "current_query monotonically_increasing_id spark_partition_id stats vector_type";
/// ClickHouse's that read a table by its name, or show how its rows were grouped before the filter.
const TELLING_FAMILIES: [&str; 8] =
    ["block", "dict", "filesystem", "hascolumnintable", "joinget", "neighbor", "rownumberin", "running"];
/// Spark does not say which of its functions were defined by users, so only these words may come before a bracket.
const SPARK_WORDS: &str = "abs all and any array as avg between by case cast ceil coalesce concat concat_ws count \
    date_add date_format date_sub date_trunc datediff day decimal dense_rank distinct else except exists explode extract \
    filter first floor from greatest having if ifnull in intersect join lag last lead least left length like ln lower \
    ltrim max median min month not ntile nullif on or over percentile pow range rank replace right round row_number \
    rtrim select size split sqrt stddev struct substr substring sum then to_date trim try_cast union upper using values \
    varchar when where year";

pub(super) fn check(source: &Source, names: &Names, dialect: Dialect) -> Result<()> {
    let is_listed = |name: &String| source.grant.safe.contains(name);
    let is_system = |name: &String| SYSTEM_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    // DuckDB is slow to list its macros, and none can be used without brackets.
    let has_none = dialect == Dialect::Duckdb && names.calls.is_empty();
    let indirect = if has_none { Indirect::default() } else { indirect_names(source, dialect)? };
    let may_read = |name: &&String| {
        let is_unknown = dialect == Dialect::Spark && !is_in(SPARK_WORDS, name);
        let is_telling =
            dialect == Dialect::Clickhouse && TELLING_FAMILIES.iter().any(|family| name.starts_with(family));
        is_unknown
            || is_telling
            || is_system(name)
            || is_in(TELLING_FUNCTIONS, name)
            || indirect.functions.contains(name)
    };
    let table_functions = names.table_functions.iter().filter(|name| !is_in(PLAIN_TABLE_FUNCTIONS, name));
    if let Some(name) = table_functions.chain(names.calls.iter().filter(may_read)).find(|name| !is_listed(name)) {
        return refuse(&format!("{name}()"));
    }

    // In these a table or function can stand where the tokens do not show it.
    let is_protected = |name: &String| source.grant.rules.iter().any(|rule| rule.table.to_lowercase() == *name);
    let unplaced = match dialect {
        Dialect::Postgresql => names.members.iter().find(|name| may_read(name) && !is_listed(name)),
        Dialect::Clickhouse => {
            let is_indirect =
                |name: &String| indirect.tables.contains(name) || is_in("information_schema system", name);
            let qualified = names.members.iter().find(|name| is_protected(name));
            qualified.or_else(|| names.words.iter().find(|name| is_indirect(name) && !is_listed(name)))
        }
        _ => None,
    };
    unplaced.map_or(Ok(()), |name| refuse(name))?;

    let (catalog, current) = (source.connection.tables()?, source.connection.current_scope()?);
    for parts in names.tables.iter().filter(|parts| !is_listed(&parts.join("."))) {
        let Some((name, qualifiers)) = parts.split_last() else { continue };
        let alike: Vec<_> = catalog.iter().filter(|entry| entry.name.name.to_lowercase() == *name).collect();
        if is_protected(name) {
            // Only one of several spellings could be defined anew.
            if !qualifiers.is_empty() || alike.iter().any(|entry| entry.name.name != alike[0].name.name) {
                bail!("Refused: under a data policy, {name} is read by that name alone, with no schema or catalog.");
            }
            continue;
        }
        let is_there = |entry: &&TableEntry| {
            let scope = &entry.name.scope;
            let places = [&scope.catalog, &scope.schema, &current.catalog, &current.schema];
            qualifiers.iter().all(|part| places.into_iter().flatten().any(|place| place.to_lowercase() == *part))
        };
        let is_known = alike.iter().any(is_there) || (qualifiers.is_empty() && names.defined.contains(name));
        // Spark's catalog does not tell a table from a view.
        if is_system(name)
            || indirect.tables.contains(name)
            || alike.iter().any(|entry| entry.view || dialect == Dialect::Spark)
        {
            return refuse(&parts.join("."));
        } else if !is_known {
            bail!("Not found: there is no table {}. list_tables shows those that there are.", parts.join("."));
        }
    }
    Ok(())
}

fn refuse(name: &str) -> Result<()> {
    bail!("Refused: {name} may read protected data. The operator can list it as safe.")
}

#[derive(Default)]
pub struct Indirect {
    pub functions: Vec<String>,
    tables: Vec<String>,
}

/// The functions that users have defined, and the tables that hold or read others' rows, in lower case.
pub fn indirect_names(source: &Source, dialect: Dialect) -> Result<Indirect> {
    let sql = match dialect {
        Dialect::Duckdb => "SELECT DISTINCT function_name, 'function' FROM duckdb_functions() WHERE NOT internal",
        Dialect::Postgresql => {
            "SELECT proname AS name, 'function' AS kind FROM pg_catalog.pg_proc WHERE pronamespace <> 'pg_catalog'::regnamespace
            UNION SELECT relname, 'table' FROM pg_catalog.pg_class WHERE relkind = 'f' OR oid IN (
                SELECT unnest(ARRAY[inhrelid, inhparent]) FROM pg_catalog.pg_inherits)
                OR (relkind IN ('v', 'm') AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace))"
        }
        Dialect::Clickhouse => {
            "SELECT name, 'function' FROM system.functions WHERE origin != 'System'
            UNION ALL SELECT name, 'function' FROM system.table_functions WHERE name NOT IN ('format', 'generate_series', 'null', 'numbers', 'values')
            UNION ALL SELECT name, 'table' FROM system.tables
            WHERE lower(database) NOT IN ('system', 'information_schema') AND (NOT match(engine, '(MergeTree|Memory|Log)$') OR name LIKE '.%')"
        }
        // A virtual table keeps its rows in tables that start with its name.
        Dialect::Sqlite => {
            "SELECT name, 'table' AS kind FROM sqlite_master own WHERE type = 'view' OR EXISTS (
                SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage = 0 AND instr(own.name || '_', name || '_') = 1)
            UNION ALL VALUES ('dbstat', 'table'), ('bytecode', 'table'), ('tables_used', 'table')"
        }
        _ => return Ok(Indirect::default()),
    }
    .into();
    let (rows, mut names) =
        (source.connection.read(&Statement { sql, params: Vec::new() }, None)?, Indirect::default());
    while let Some(batch) = rows.next()?.map(decode).transpose()? {
        for row in 0..batch.num_rows() {
            let list = if cell_text(&batch, 1, row) == "table" { &mut names.tables } else { &mut names.functions };
            list.push(cell_text(&batch, 0, row).to_lowercase());
        }
    }
    Ok(names)
}
