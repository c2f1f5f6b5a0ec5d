//! Reads the catalog. Names reach SQLite as parameters, or quoted where they cannot be.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rusqlite::{Connection as Db, Params, Row};
use sqlmoat_contract::types::{Column, ColumnType, Depth, Error, ForeignKey, Index, Table, TableEntry, TableName};

use crate::failure::Result;
use crate::pool::Lease;
use crate::statement::accept_double_quoted_strings;

/// Up to this many rows are counted. Beyond it the estimate comes from statistics or row ids.
const COUNTED_ROWS: i64 = 500_000;

/// For more names than this, listing every table is quicker than looking each up.
const LOOKED_UP: usize = 20;

struct Listed {
    entry: TableEntry,
    /// An ordinary table, whose rows are cheap to count.
    stored: bool,
    /// One that SQLite or a virtual table keeps for itself.
    internal: bool,
    without_rowid: bool,
}

pub(crate) fn version(lease: &Lease) -> Result<u64> {
    let version = lease.own(|db| digest(db, "main"))?;
    lease.confirm_consistent().map(|()| version)
}

/// SQLite's own counter could be the same in a file that has replaced this one.
pub(crate) fn digest(db: &Db, schema: &str) -> rusqlite::Result<u64> {
    let mut hasher = DefaultHasher::new();
    db.prepare_cached(&format!("SELECT sql FROM {schema}.sqlite_schema"))?
        .query_map([], |row| Ok(row.get_ref(0)?.as_bytes_or_null()?.map(|sql| sql.hash(&mut hasher))))?
        .try_for_each(|row| row.map(drop))?;
    Ok(hasher.finish())
}

/// Only a read of the schema table makes SQLite notice that its copy of the schema is missing or old.
pub(crate) fn load_schema(db: &Db) -> rusqlite::Result<()> {
    db.execute_batch("SELECT 1 FROM sqlite_schema LIMIT 0")
}

pub(crate) fn tables(lease: &Lease) -> Result<Vec<TableEntry>> {
    let listed = list(lease.db(), None).map_err(|error| lease.explain(error))?;
    lease.confirm_consistent()?;
    Ok(listed.into_iter().filter(|table| !table.internal).map(|table| table.entry).collect())
}

pub(crate) fn describe(lease: &Lease, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table, Error>>> {
    // One snapshot for all the queries below: a statement in progress keeps the read transaction open.
    let mut snapshot = lease.db().prepare("SELECT 1 FROM sqlite_schema").map_err(|error| lease.explain(error))?;
    let mut snapshot = snapshot.raw_query();
    snapshot.next().map_err(|error| lease.explain(error))?;

    let wanted =
        if names.len() <= LOOKED_UP { names.iter().map(|name| Some(name.name.as_str())).collect() } else { vec![None] };
    let listed = wanted
        .into_iter()
        .map(|only| list(lease.db(), only))
        .collect::<rusqlite::Result<Vec<_>>>()
        .map_err(|error| lease.explain(error))?;
    let by_name: HashMap<_, _> =
        listed.iter().flatten().map(|table| (table.entry.name.name.to_ascii_lowercase(), table)).collect();
    let mut tables = Vec::new();
    for name in names {
        lease.call().check()?;
        let in_main = name.scope.schema.as_ref().is_none_or(|schema| schema.eq_ignore_ascii_case("main"));
        tables.push(match by_name.get(&name.name.to_ascii_lowercase()) {
            Some(table) if in_main => read_table(lease.db(), table, depth).map_err(|error| lease.explain(error).into()),
            _ => Err(Error::NotFound(format!("there is no table {}", name.name))),
        });
    }
    lease.confirm_consistent()?;
    Ok(tables)
}

pub(crate) fn all<T>(
    db: &Db,
    sql: &str,
    params: impl Params,
    row: impl Fn(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(params, row)?.collect()
}

fn list(db: &Db, only: Option<&str>) -> rusqlite::Result<Vec<Listed>> {
    // Old views need this to compile, and no agent's SQL runs here.
    accept_double_quoted_strings(db, true)?;
    load_schema(db)?;
    let sql = "SELECT name, type, wr FROM pragma_table_list(?1) WHERE schema = 'main' ORDER BY name COLLATE NOCASE";
    all(db, sql, [only], |row| {
        let name: String = row.get(0)?;
        let kind: String = row.get(1)?;
        Ok(Listed {
            stored: kind == "table" || kind == "shadow",
            internal: kind == "shadow" || name.starts_with("sqlite_"),
            without_rowid: row.get(2)?,
            entry: TableEntry { name: TableName::bare(name), view: kind == "view" },
        })
    })
}

fn read_table(db: &Db, listed: &Listed, depth: Depth) -> rusqlite::Result<Table> {
    let name = listed.entry.name.name.as_str();
    let (columns, primary_key) = columns_and_key(db, name)?;
    let mut table = Table { primary_key, ..Table::new(listed.entry.clone(), columns) };
    table.foreign_keys = foreign_keys(db, name)?;
    // A key with no index is the row id, which is never NULL although the pragma does not say so.
    if let [key] = table.primary_key.as_slice()
        && let Some(column) = table.columns.iter_mut().find(|column| column.name == *key && column.nullable)
        && listed.stored
    {
        column.nullable = indexes(db, name)?.iter().any(|(_, is_key)| *is_key);
    }
    if depth == Depth::Full {
        for (mut index, _) in indexes(db, name)?.into_iter().filter(|(_, is_key)| !is_key) {
            index.columns =
                all(db, "SELECT name FROM pragma_index_info(?1) ORDER BY seqno", [&index.name], |row| row.get(0))?;
            table.indexes.push(index);
        }
        let ddl =
            "SELECT sql || ';' FROM sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND sql NOT NULL ORDER BY rowid";
        table.ddl = Some(all(db, ddl, [name], |row| row.get::<_, String>(0))?.join("\n"));
        table.row_estimate = if listed.stored { estimate_rows(db, listed)? } else { None };
    }
    Ok(table)
}

/// Each index without its columns, and whether it is the primary key's.
fn indexes(db: &Db, table: &str) -> rusqlite::Result<Vec<(Index, bool)>> {
    let sql = r#"SELECT name, "unique", partial, origin = 'pk' FROM pragma_index_list(?1) ORDER BY name"#;
    all(db, sql, [table], |row| {
        Ok((Index { name: row.get(0)?, columns: Vec::new(), unique: row.get(1)?, partial: row.get(2)? }, row.get(3)?))
    })
}

/// One query gives both, since SQLite compiles a pragma anew for each table.
fn columns_and_key(db: &Db, table: &str) -> rusqlite::Result<(Vec<Column>, Vec<String>)> {
    // `hidden` is 1 for a virtual table's arguments, and more for generated columns.
    let sql = r#"SELECT name, type, "notnull", dflt_value, hidden, pk FROM pragma_table_xinfo(?1) WHERE hidden <> 1"#;
    let listed = all(db, sql, [table], |row| {
        let column = Column {
            name: row.get(0)?,
            data_type: ColumnType::Declared(row.get(1)?),
            nullable: !row.get(2)?,
            default: row.get(3)?,
            generated: row.get(4)?,
            protection: None,
            comment: None,
        };
        Ok((column, row.get::<_, u32>(5)?))
    })?;
    let mut key: Vec<_> = listed.iter().filter(|(_, place_in_key)| *place_in_key > 0).collect();
    key.sort_by_key(|(_, place_in_key)| *place_in_key);
    let key = key.into_iter().map(|(column, _)| column.name.clone()).collect();
    Ok((listed.into_iter().map(|(column, _)| column).collect(), key))
}

fn primary_key(db: &Db, table: &str) -> rusqlite::Result<Vec<String>> {
    Ok(columns_and_key(db, table)?.1)
}

fn foreign_keys(db: &Db, table: &str) -> rusqlite::Result<Vec<ForeignKey>> {
    let sql = r#"SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?1) ORDER BY id DESC, seq"#;
    let parts: Vec<(i64, String, String, Option<String>)> = all(db, sql, [table], |row| row.try_into())?;
    let key = |parts: &[(i64, String, String, Option<String>)]| {
        let target = &parts[0].1;
        let named: Option<Vec<_>> = parts.iter().map(|part| part.3.clone()).collect();
        Ok(ForeignKey {
            columns: parts.iter().map(|part| part.2.clone()).collect(),
            target: TableName::bare(target.clone()),
            target_columns: match named {
                Some(columns) => columns,
                None => primary_key(db, target)?,
            },
        })
    };
    parts.chunk_by(|a, b| a.0 == b.0).map(key).collect()
}

fn estimate_rows(db: &Db, listed: &Listed) -> rusqlite::Result<Option<u64>> {
    let name = &listed.entry.name.name;
    let quoted = format!("\"{}\"", name.replace('"', "\"\""));
    let number = |sql: &str| db.query_row(sql, [], |row| row.get::<_, i64>(0));
    let counted = number(&format!("SELECT count(*) FROM (SELECT 1 FROM {quoted} LIMIT {COUNTED_ROWS})"))?;
    if counted < COUNTED_ROWS {
        return Ok(Some(counted as u64));
    }
    // Later row ids are taken to lie as close as the counted ones, if the file could then hold that many rows.
    let most = number("SELECT page_count * page_size / 8 FROM pragma_page_count, pragma_page_size")?;
    let span = format!(
        "SELECT CAST(round((last - first + 1.0) * {COUNTED_ROWS} / (counted - first + 1.0)) AS INTEGER) FROM (SELECT
            (SELECT min(_rowid_) FROM {quoted}) AS first, (SELECT max(_rowid_) FROM {quoted}) AS last,
            (SELECT _rowid_ FROM {quoted} ORDER BY _rowid_ LIMIT 1 OFFSET {COUNTED_ROWS} - 1) AS counted)"
    );
    let span = if listed.without_rowid { None } else { number(&span).ok() };
    let analyzed = "SELECT max(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = ?1";
    let analyzed = db.query_row(analyzed, [name], |row| row.get(0)).ok();
    Ok([analyzed, span].into_iter().flatten().find(|rows| (COUNTED_ROWS..=most).contains(rows)).map(|rows| rows as u64))
}
