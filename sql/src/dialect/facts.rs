//! The questions that each dialect answers.

use crate::catalog::Account;
use crate::guard::{Guard, Intent};
use crate::{Result, Tokens};

/// One of sqlparser's dialects.
pub type Grammar = &'static dyn sqlparser::dialect::Dialect;

/// A family of SQL.
pub struct Dialect {
    /// As the configuration spells it.
    pub name: &'static str,
    /// sqlparser's nearest grammars. The first that can read a statement is used.
    pub grammars: fn() -> &'static [Grammar],
    /// The one whose tokenizer best reads the operator's SQL, with its `$name` placeholders.
    pub script_grammar: fn() -> Grammar,
    /// How it compares the names of tables.
    pub case: Case,
    /// How it splits a text into tokens.
    pub lexis: Lexis,
    /// How to write for it.
    pub spelling: Spelling,
    /// Which statements it has.
    pub statements: Statements,
    /// What its functions and system tables can reach.
    pub reach: Reach,
    /// The SQL that lists and describes its tables, where the protocol has no better way.
    pub catalog: Option<CatalogQueries>,
    /// How a policy is held. With None, every query under a policy is refused.
    pub policy: Option<Protection>,
    /// Where it gives a plausible wrong number.
    pub traps: Traps,
    /// How to read its errors.
    pub errors: ErrorSigns,
}

/// How letter case counts in a table's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// `People` and `"people"` are the same, but `Ärzte` and `ärzte` need not be.
    Ignored,
    /// A name without quotes is read in lower case, and then must match exactly.
    FoldedDown,
    /// A name must match exactly.
    Kept,
    /// A setting of the server decides.
    UpToServer,
}

/// The rules for quotes and comments.
pub struct Lexis {
    /// Whether every server reads it alike. If not, `${variable}`, triple quotes and the like are refused.
    pub is_settled: bool,
    /// What a backslash does in `'...'`.
    pub backslash_in_strings: Backslash,
    /// Whether a server that we did not set up may take `\'` for an escaped quote.
    pub settings_may_change_backslash: bool,
    /// What a backslash does in a quoted name.
    pub backslash_in_names: Backslash,
    /// What `"..."` is.
    pub double_quotes: DoubleQuotes,
    /// What a backtick is.
    pub backticks: Backticks,
    /// What `[...]` is.
    pub brackets: Brackets,
    /// Whether `$tag$...$tag$` is a string.
    pub dollar_quotes: bool,
    /// Whether `$` can be part of a name, and nothing else there.
    pub dollar_in_names: bool,
    /// The letters that start a string: `e` for escapes, `r` for none, `u` for `U&`, and others such as `x`.
    pub string_prefixes: &'static str,
    /// The letters that can end a number, to give its type.
    pub number_suffixes: &'static str,
    /// Whether `FROM 'people'` reads the table.
    pub strings_can_be_names: bool,
    /// The bytes of a name that count.
    pub names_are_cut_at: Option<usize>,
    /// What starts a comment that ends with its line.
    pub line_comments: LineComments,
    /// Whether `/* /* */ */` is surely one comment.
    pub nests_comments: bool,
    /// The starts of comments that a server acts on.
    pub code_comments: &'static [&'static str],
    /// Characters that are refused outside quotes, each with what it would be.
    pub refused_marks: &'static [(char, &'static str)],
    /// Whether `?` is an operator, so that placeholders are sent as `$1`.
    pub question_mark_is_operator: bool,
}

/// What a backslash does between quotes.
#[derive(Clone, Copy, PartialEq)]
pub enum Backslash {
    /// It stands for itself.
    Plain,
    /// It escapes the next character.
    Escapes,
    /// It is refused.
    Unknown,
}

/// What `"..."` is.
#[derive(Clone, Copy, PartialEq)]
pub enum DoubleQuotes {
    /// A name.
    Name,
    /// A string.
    Text,
    /// A setting decides, so it is judged as a name.
    Either,
}

/// What a backtick is.
#[derive(Clone, Copy, PartialEq)]
pub enum Backticks {
    /// A quote for names.
    Name,
    /// That depends on the version.
    NameOrOperator,
    /// An operator's character, which is refused.
    Operator,
}

/// What `[...]` is.
#[derive(Clone, Copy, PartialEq)]
pub enum Brackets {
    /// A subscript or a list.
    Subscript,
    /// A quoted name.
    Name,
    /// That depends on the server.
    Either,
}

/// What starts a comment that ends with its line.
#[derive(Clone, Copy, PartialEq)]
pub enum LineComments {
    /// `--`
    Dashes,
    /// `--`, and sometimes `#` and `//`, which are refused.
    DashesAndOthers,
    /// `--` before a space, and `#`.
    SpacedDashesAndHash,
    /// Only `--` before a space is sure.
    Unknown,
}

/// How to write names, values and the few statements of our own.
pub struct Spelling {
    /// The mark around a name.
    pub name_quote: &'static str,
    /// Whether a backslash in a quoted name must be doubled.
    pub backslash_escapes_names: bool,
    /// Text as a string, if that can be done safely.
    pub string: fn(&str) -> Option<String>,
    /// Bytes, given as hexadecimal digits.
    pub bytes: fn(&str) -> String,
    /// A date or time, given as `2024-01-31` or `2024-01-31 09:30:00`.
    pub moment: fn(Moment, &str) -> String,
    /// What comes before a query to get its plan.
    pub explain: &'static str,
    /// Whether a plan's rows are steps, each with its own number and its parent's.
    pub plan_is_tree: bool,
    /// Whether `LIMIT n` is understood.
    pub has_limit: bool,
    /// Whether each query of a `WITH` list can name itself and those after it, even without `RECURSIVE`.
    pub with_is_always_recursive: bool,
    /// A condition that one row in so many meets at random.
    pub one_row_in: Option<fn(u64) -> String>,
    /// Whether a column's Arrow type can change from one batch to the next.
    pub types_vary: bool,
    /// Other dialects' syntax that this one lacks, and that its errors do not name.
    pub foreign_syntax: &'static str,
}

/// The sorts of date and time.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// A day.
    Date,
    /// A reading of a clock, with no zone.
    Clock,
    /// An instant, given in UTC.
    Instant,
}

/// The words that start statements.
pub struct Statements {
    /// Those that only read.
    pub reads: &'static str,
    /// Those that change the database's own data or schema.
    pub writes: &'static str,
    /// What may follow `CREATE`, `ALTER` and `DROP`. Anything else may reach beyond the database's tables.
    pub plain_objects: &'static str,
    /// The pragmas that only read.
    pub pragmas: &'static str,
}

/// What SQL can reach, beyond the tables of the database.
pub struct Reach {
    /// Whether `x.f` calls `f(x)`.
    pub dot_calls: bool,
    /// Whether a function's name alone can call it, as `f` does in `arrayMap(f, xs)` and `* APPLY f`.
    pub passes_functions: bool,
    /// Whether `p.f()` can call a function that the catalog lists only as the package `p`.
    pub has_packages: bool,
    /// Built-in functions that are known to be harmless, also under a policy, whatever the catalog says.
    pub harmless: &'static str,
    /// Built-in functions that are harmless unless there is a policy.
    pub describing: &'static str,
    /// Functions that are harmful, though no catalog says so.
    pub harmful: &'static str,
    /// What to assume of a function that is on no list and not in the catalog.
    pub unlisted: Unlisted,
    /// Table functions that read only their arguments or the schema.
    pub plain_table_functions: &'static str,
    /// Table functions that are harmless unless there is a policy.
    pub describing_table_functions: &'static str,
    /// Who can say what stands where a table does.
    pub parser: Parser,
    /// The file that a table's name, in its folded parts, would read. It gives the function that reads such files.
    pub file_reader: fn(&[String]) -> Option<&'static str>,
    /// What to tell an agent that names a file as a table.
    pub file_advice: &'static str,
    /// How the names of system tables that may hold secrets start, for those that a word alone can reach.
    pub system_names: &'static str,
    /// System tables, as `schema.table`, that show only the schema, apart from [`Protection::statistics`].
    pub schema_tables: &'static str,
    /// System tables that show no secret, but may tell of rows.
    pub describing_tables: &'static str,
    /// Rows of a function's name, its sort, `table` if it stands where a table does, and the body of one that a user
    /// wrote. The sorts are `pure`, `reading` (it may read tables), `written`, `impure`, and `hook` for what SQL can
    /// call with no name, by the text in the first column. With no `{names}` in it, it lists them all.
    pub functions_query: Option<&'static str>,
    /// Checks that only this dialect needs.
    pub check: fn(&Tokens<'_>, &Guard, Intent) -> Result<()>,
}

/// What to assume of a function of which nothing is known.
#[derive(Clone, Copy, PartialEq)]
pub enum Unlisted {
    /// There is none, or it only computes.
    Harmless,
    /// It may read tables.
    Telling,
    /// It may do anything.
    Harmful,
}

/// Who can say what stands where a table does.
#[derive(Clone, Copy)]
pub enum Parser {
    /// Nothing but a table or a function that the catalog judges can stand there.
    NotNeeded,
    /// sqlparser.
    Ours,
    /// The engine itself.
    Engines {
        /// A query that describes a statement.
        ask: fn(&str) -> Result<String>,
        /// Reads that query's first column. None if the engine cannot describe this sort of statement.
        read: fn(&[String]) -> Result<Option<Account>>,
    },
}

/// The SQL that reads a catalog. A query about tables starts each row with the catalog, the schema and the table,
/// and has `{names}` where their names go.
pub struct CatalogQueries {
    /// The current catalog and schema.
    pub current: &'static str,
    /// Each catalog and schema.
    pub schemas: &'static str,
    /// Each table, then its kind.
    pub tables: &'static str,
    /// Name, type, nullable, default, comment, generated.
    pub columns: &'static str,
    /// Kind, columns, SQL, and for a foreign key the table, columns and schema that it refers to.
    pub constraints: &'static str,
    /// Comment, row estimate, DDL.
    pub details: &'static str,
    /// Name, unique, columns, SQL, partial.
    pub indexes: &'static str,
}

/// How a policy is held on an engine that we reach only through its SQL.
pub struct Protection {
    /// The facts about each relation whose name, in lower case, is among `{names}`. A row has the catalog, the schema,
    /// the name, a sort of fact and two values:
    ///
    /// | Fact | Values |
    /// | --- | --- |
    /// | `table`, `view`, `system`, `opaque` (it may hold others' rows), `secret` | Its rank, and a view's SQL |
    /// | `definition` | Nothing, and a view's SQL where the row above lacks it |
    /// | `column`, in order | Its name and type |
    /// | `derived` | A column, and the SQL that computes it |
    /// | `stored` | A derived column whose values are all on disk, so that reading it cannot fail |
    /// | `enum` | A column of a type that the user made from a list of labels |
    /// | `own collation` | A column that can fail when it is compared with a column of another collation |
    /// | `materialized` | Nothing. It is a view whose rows are stored |
    /// | `row security` | Nothing. The server has conditions of its own on the table's rows |
    /// | `computed on read` | A column that is worked out, and so may fail, before any condition has passed its row |
    /// | `unlisted` | A column that `*` leaves out |
    /// | `looked up to` | A text column, and how many characters a string may have for an index to find the same rows as a scan |
    /// | `key`, in order | A column of the primary key |
    /// | `stored by`, `indexed by` | SQL that names the columns whose order rows may come in |
    /// | `merged by` | The key by which the table modifier merges rows, and all the SQL that has a say in that |
    /// | `bounded by` | The condition that a partition's rows meet |
    /// | `filled by` | SQL that decides what it holds: a materialized view's, that of row security, or a call that a view makes |
    /// | `filled for others` | The same for row security that this account is exempt from, but a view's or a function's owner may not be |
    /// | `differs` | Why a view's SQL may give other rows when this account runs it |
    /// | `partly seen` | Nothing. The account has rights to some of its columns, so it may have more than are listed |
    /// | `collated` | Nothing. Some column's strings may differ and yet compare as equal |
    /// | `parent`, `child` | The schema and name of a table that holds its rows, or whose rows it holds |
    ///
    /// With None the protocol's own listing is used, and a name that it lacks is refused.
    pub relations_query: Option<&'static str>,
    /// Whether that listing can tell a view from a table.
    pub listing_tells_views: bool,
    /// Rows as above, for a write: `tie` with a schema and a table that it shares a foreign key with, `trigger`,
    /// `unseen triggers` if the account would not be shown one, and `runs` with SQL that writing to it runs.
    /// The first query that the server knows is used. With none, nothing can be written.
    pub ties_queries: &'static [&'static str],
    /// The columns of system tables that count rows, bytes or writes, or that hold settings.
    pub statistics: &'static str,
    /// The words after `SHOW` that show only the schema.
    pub shows: &'static str,
    /// Whether the head of a `WITH` list hides a table of the same name in every part of a query.
    pub with_hides_tables: bool,
    /// Whether an alias, even a column's, can be taken for a table of the same name.
    pub aliases_hide_tables: bool,
    /// Whether `WITH` can stand before a bracket, as in `(SELECT ...) UNION (SELECT ...)`.
    pub with_precedes_brackets: bool,
    /// Whether a write can start with `WITH`. If not, only the query of an `INSERT` can.
    pub with_starts_writes: bool,
    /// Whether `WITH name (a, b) AS` names the columns.
    pub with_names_columns: bool,
    /// A word that can follow a table but not a subquery, and so moves into the stand-in.
    pub table_modifier: Option<&'static str>,
    /// What must follow a subquery's `ORDER BY`, on an engine that otherwise ignores it.
    pub keeps_inner_order: &'static str,
    /// Where a view converts its query's values to the types that it declares: a query that gives the name and the type
    /// of each of a query's columns.
    pub types_of_query: Option<fn(&str) -> String>,
    /// Whether `GROUP BY` a table's key lets a query select its other columns, but not a subquery's.
    pub groups_by_key: bool,
    /// What follows `AS` to define a stand-in that the engine may merge into the query, given its `SELECT`.
    pub merged: fn(&str) -> String,
    /// What follows `AS` to define a stand-in that nothing can get behind: no condition of the agent's meets a hidden
    /// row, and neither the order of its rows nor what the planner knows of them depends on protected data.
    pub gated: Option<fn(&Gate<'_>) -> String>,
    /// A row filter that hides a row on which it fails, if there is such a form.
    pub tried: Option<fn(&str) -> String>,
    /// The types that a row filter can compare with each other and with constants, and yet fail on no row.
    pub filter_types: &'static str,
    /// On an engine where a write fails on what a read only warns of, such as `'abc' = 42`, the starts of the messages
    /// that cannot come from a stand-in. None on any other engine.
    pub own_write_errors: Option<&'static [&'static str]>,
    /// Whether a user's function is a macro, whose body takes its arguments as SQL and sees the caller's `WITH`.
    pub functions_are_macros: bool,
    /// A claim as text, on an engine that otherwise reads a text column as numbers to compare it with a numeric claim.
    pub claim_as_text: Option<fn(&str) -> String>,
    /// A value of the named type that reads no table.
    pub empty_value: fn(&str) -> String,
    /// What to sort a column by, given its quoted name and its type.
    pub sort_key: fn(&str, &str) -> String,
    /// What to sort it by next, if two of its values can differ and yet sort as equal, as `1.0` and `1.00` do.
    pub tie_breaker: fn(&str, &str) -> Option<String>,
    /// The types, in lower case and without sizes, that cannot fail when they are compared with a whole number.
    pub whole_types: &'static str,
    /// The types that cannot fail when they are compared with any string.
    pub text_types: &'static str,
    /// The types of days, moments and UUIDs that cannot fail when they are compared with a well-formed string.
    pub parsed_types: &'static str,
    /// The types whose equal values look the same, and whose sum is the same in any order. `numeric(` has a size.
    pub exact_types: &'static str,
    /// The SQL of the masks.
    pub masks: Masks,
    /// What takes the place of `EXPLAIN` where a merged stand-in is read, if a plan then shows nothing of what it hides.
    pub explain: Option<&'static str>,
}

/// What a gated stand-in reads.
pub struct Gate<'a> {
    /// The real table.
    pub source: &'a str,
    /// What its rows must meet.
    pub conditions: &'a [String],
    /// What it gives. There is at least one.
    pub columns: &'a [GateColumn],
    /// What to sort by, in terms of `columns`.
    pub order: &'a [String],
    /// Whether the conditions pick a single row.
    pub is_lookup: bool,
}

/// A column of a stand-in.
pub struct GateColumn {
    /// Its name, in quotes.
    pub name: String,
    /// Its SQL, in terms of the real table.
    pub value: String,
    /// The type of that value.
    pub type_name: String,
}

/// The parts of the masks. Each takes the SQL of a value as text.
pub struct Masks {
    /// The type of a mask.
    pub text_type: &'static str,
    /// A column's value as text.
    pub as_text: fn(&str) -> String,
    /// The same for a column of bytes, where [`Self::as_text`] would tell whether they are all UTF-8.
    pub bytes_as_text: Option<fn(&str) -> String>,
    /// `***` and then the given text, or NULL for NULL.
    pub after_stars: fn(&str) -> String,
    /// The last four characters if there are more, and otherwise none.
    pub last_four: fn(&str) -> String,
    /// The `@` and the domain that end it, and otherwise nothing.
    pub domain: fn(&str) -> String,
    /// Gives a mask its column's collation, or its lack of NULLs. It takes the mask and the column's type. If the mask is
    /// three stars and the end of the value, it also takes the column.
    pub like_column: fn(&str, &str, Option<&str>) -> String,
    /// The keyed hash, where a key can be kept from the agent.
    pub hash: Option<Hash>,
}

/// The parts of the `hash` mask.
#[derive(Clone, Copy)]
pub struct Hash {
    /// Text as its bytes in UTF-8.
    pub bytes_of: fn(&str) -> String,
    /// 32 digits of the HMAC-SHA-256 of those bytes, given the placeholders of the inner and the outer key.
    pub keyed: fn(&str, &str, &str) -> String,
}

/// Where an engine gives a plausible wrong number.
pub struct Traps {
    /// What `7 / 2` is.
    pub division: Division,
    /// Whether `CAST(x AS DATE)` gives the number that the text starts with.
    pub casts_dates_to_numbers: bool,
}

/// What one whole number divided by another is.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// The true quotient, or it is not known.
    Exact,
    /// A whole number.
    Truncates,
    /// A whole number, but the sum of 64-bit numbers is a decimal.
    TruncatesUnlessWidened,
}

/// What an engine writes before the name at fault, in lower case.
pub struct ErrorSigns {
    /// For a function that it lacks.
    pub function: &'static [&'static str],
    /// For a column that several tables have.
    pub ambiguous: &'static [&'static str],
    /// For a table that it lacks.
    pub table: &'static [&'static str],
    /// For a column that it lacks.
    pub column: &'static [&'static str],
    /// Functions that it has, and yet calls missing if their arguments have other types.
    pub overloaded: &'static str,
    /// Words that show a value to be none of an enum's labels.
    pub label: &'static [&'static str],
    /// Words that show one of those signs to be part of another error.
    pub unrelated: &'static [&'static str],
    /// Words that show a syntax error.
    pub syntax: &'static [&'static str],
    /// What starts its own suggestion, as it is spelt.
    pub suggestions: &'static [&'static str],
    /// What starts its echo of the SQL, as it is spelt.
    pub echoes: &'static [&'static str],
}
