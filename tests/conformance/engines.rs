//! The engines, and the little in which the suite treats them differently.

use crate::support::mysql::Flavour;

/// What holds the data.
#[derive(Clone, Copy)]
pub enum Server {
    Sqlite,
    Duckdb,
    Gizmosql,
    Chdb,
    Postgresql15,
    Postgresql18,
    Mysql(Flavour),
    SqlpadSqlite,
    SqlpadPostgresql,
    Roapi,
    Sail,
}

pub struct Engine {
    pub name: &'static str,
    pub server: Server,
    /// Its dialect, and then what it has. The headings of the `.txt` files pick engines by these and by name.
    ///
    /// | Tag | It has |
    /// | --- | --- |
    /// | `filters`, `hash` | Row filters; the `hash` mask |
    /// | `views`, `schemas` | Views that are read through the policy; more than one schema |
    /// | `params`, `writes` | Bound parameters; writes under a policy |
    /// | `slow` | Many round trips or much work for each query, so a quick run generates fewer |
    /// | `unordered` | Threads that give unsorted rows in another order each time, so rows are compared as sets |
    tags: &'static str,
    /// The schema that a name with none is in.
    pub schema: &'static str,
    /// The import by which the hostile guest reaches it, if that is tried.
    pub import: Option<&'static str>,
}

const fn engine(
    name: &'static str,
    server: Server,
    schema: &'static str,
    import: Option<&'static str>,
    tags: &'static str,
) -> Engine {
    Engine { name, server, tags, schema, import }
}

#[rustfmt::skip]
static ENGINES: [Engine; 12] = [
    engine("builtin_sqlite", Server::Sqlite, "main", Some("sqlite"), "sqlite filters hash views params writes"),
    engine("duckdb_file", Server::Duckdb, "main", Some("adbc"), "duckdb filters hash views schemas params writes"),
    engine("gizmosql", Server::Gizmosql, "main", Some("flight"), "duckdb filters views schemas params slow"),
    engine("chdb", Server::Chdb, "default", Some("adbc"), "clickhouse filters views schemas params writes slow"),
    engine("postgresql_15", Server::Postgresql15, "public", Some("servers"), "postgresql filters hash views schemas params writes"),
    engine("postgresql_18", Server::Postgresql18, "public", Some("servers"), "postgresql filters hash views schemas params writes"),
    engine("oracle_mysql", Server::Mysql(Flavour::Mysql), "app", Some("servers"), "mysql filters hash views schemas params writes"),
    engine("mariadb", Server::Mysql(Flavour::Mariadb), "app", Some("servers"), "mysql filters hash views schemas params writes"),
    engine("sqlpad_sqlite", Server::SqlpadSqlite, "main", None, "sqlite sqlpad filters views slow"),
    engine("sqlpad_postgresql", Server::SqlpadPostgresql, "public", None, "postgresql sqlpad filters views schemas slow"),
    engine("roapi", Server::Roapi, "public", None, "datafusion filters unordered slow"),
    engine("sail", Server::Sail, "default", None, "spark unordered slow"),
];

impl Engine {
    pub fn named(name: &str) -> &'static Self {
        ENGINES.iter().find(|engine| engine.name == name).unwrap()
    }

    pub fn is(&self, tag: &str) -> bool {
        tag == "all" || tag == self.name || self.tags.split(' ').any(|own| own == tag)
    }

    /// Whether it has one of the plain tags, and none of those that start with `-`.
    pub fn is_among(&self, tags: &str) -> bool {
        let is_left_out = tags.split(' ').filter_map(|tag| tag.strip_prefix('-')).any(|tag| self.is(tag));
        tags.split(' ').any(|tag| self.is(tag)) && !is_left_out
    }

    /// Written here anew, since the product's own quoting is under test.
    pub fn quote(&self, name: &str) -> String {
        if self.is_among("mysql spark") {
            format!("`{}`", name.replace('`', "``"))
        } else if self.is("clickhouse") {
            format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\"\""))
        } else {
            format!("\"{}\"", name.replace('"', "\"\""))
        }
    }

    pub fn string(&self, text: &str) -> String {
        match self.is_among("mysql spark clickhouse") {
            true => format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n")),
            false => format!("'{}'", text.replace('\'', "''")),
        }
    }
}
