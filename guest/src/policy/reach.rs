//! Refuses a query that names anything which may read a protected table past its stand-in.

use crate::guard::Names;
use crate::problem::{Result, bail};
use crate::render::{cell_text, decode};
use crate::source::Source;
use crate::wit::types::{Dialect, Statement, TableEntry};

const PLAIN_TABLE_FUNCTIONS: [&str; 4] = ["explode", "generate_series", "range", "unnest"];

/// An engine's own views and functions, which show statistics and storage.
const SYSTEM_PREFIXES: [&str; 6] = ["duckdb_", "gizmosql_", "input_file_", "pg_", "pragma_", "sqlite_"];
const TELLING_FUNCTIONS: [&str; 5] =
    ["current_query", "monotonically_increasing_id", "spark_partition_id", "stats", "vector_type"];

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
    let macros = if dialect == Dialect::Duckdb { macros(source)? } else { Vec::new() };
    let may_read = |name: &&String| {
        let is_unknown = dialect == Dialect::Spark && !SPARK_WORDS.split_whitespace().any(|word| word == *name);
        is_unknown || is_system(name) || TELLING_FUNCTIONS.contains(&name.as_str()) || macros.contains(name)
    };
    let table_functions = names.table_functions.iter().filter(|name| !PLAIN_TABLE_FUNCTIONS.contains(&name.as_str()));
    if let Some(name) = table_functions.chain(names.calls.iter().filter(may_read)).find(|name| !is_listed(name)) {
        return refuse(&format!("{name}()"));
    }

    let (catalog, current) = (source.connection.tables()?, source.connection.current_scope()?);
    for parts in names.tables.iter().filter(|parts| !is_listed(&parts.join("."))) {
        let Some((name, qualifiers)) = parts.split_last() else { continue };
        let alike: Vec<_> = catalog.iter().filter(|entry| entry.name.name.to_lowercase() == *name).collect();
        if source.grant.rules.iter().any(|rule| rule.table.to_lowercase() == *name) {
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
        if is_system(name) || alike.iter().any(|entry| entry.view || dialect == Dialect::Spark) {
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

/// The functions that users of a DuckDB server have defined.
fn macros(source: &Source) -> Result<Vec<String>> {
    let sql = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE NOT internal".into();
    let (rows, mut names) = (source.connection.read(&Statement { sql, params: Vec::new() }, None)?, Vec::new());
    while let Some(batch) = rows.next()?.map(decode).transpose()? {
        names.extend((0..batch.num_rows()).map(|row| cell_text(&batch, 0, row).to_lowercase()));
    }
    Ok(names)
}
