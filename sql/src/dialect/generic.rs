//! Some other SQL, of which nothing is assumed. Whatever any common engine might act on is refused.

use sqlparser::dialect::{BigQueryDialect, GenericDialect, MsSqlDialect, MySqlDialect, SnowflakeDialect};

use super::*;
use crate::guard::{Guard, Intent};
use crate::{Result, Tokens, is_in, refuse};

/// An unknown engine's SQL.
pub static GENERIC: Dialect = Dialect {
    name: "generic",
    grammars: || &[&GenericDialect {}, &MsSqlDialect {}, &MySqlDialect {}, &SnowflakeDialect {}, &BigQueryDialect {}],
    script_grammar: || &GenericDialect {},
    case: Case::UpToServer,
    lexis: Lexis {
        is_settled: false,
        backslash_in_strings: Backslash::Unknown,
        settings_may_change_backslash: true,
        backslash_in_names: Backslash::Unknown,
        double_quotes: DoubleQuotes::Either,
        backticks: Backticks::Name,
        brackets: Brackets::Either,
        dollar_quotes: false,
        dollar_in_names: true,
        string_prefixes: "b n x",
        number_suffixes: "",
        strings_can_be_names: true,
        names_are_cut_at: None,
        line_comments: LineComments::Unknown,
        nests_comments: false,
        code_comments: &["/*!", "/*M!"],
        refused_marks: &[],
        question_mark_is_operator: false,
    },
    spelling: Spelling {
        name_quote: "\"",
        backslash_escapes_names: false,
        string: |text| plain_string(text).filter(|_| !text.contains('\\')),
        bytes: |digits| format!("x'{digits}'"),
        moment: standard_moment,
        explain: "EXPLAIN",
        plan_is_tree: false,
        has_limit: false,
        with_is_always_recursive: false,
        one_row_in: None,
        types_vary: false,
        foreign_syntax: "",
    },
    statements: Statements {
        reads: "desc describe from pivot select show summarize table unpivot values with",
        writes: "alter comment create delete drop insert merge truncate update",
        plain_objects: "clustered index materialized nonclustered schema sequence table type unique view",
        pragmas: "",
    },
    reach: Reach {
        dot_calls: false,
        passes_functions: false,
        has_packages: false,
        harmless: "",
        describing: "",
        harmful: "benchmark checkpoint force_checkpoint get_lock getenv identifier java_method json_serialize_plan \
            last_insert_id load_file nextval pg_ls_dir pg_read_* reflect release_all_locks release_lock set_config \
            setseed setval sys_eval sys_exec try_reflect write_log",
        unlisted: Unlisted::Harmless,
        plain_table_functions: "explode explode_outer flatten generate_series inline json_each json_tree posexplode range \
            stack string_split unnest",
        describing_table_functions: "",
        parser: Parser::Ours,
        file_reader: |parts| (SPARK.reach.file_reader)(parts),
        file_advice: "",
        system_names: "",
        schema_tables: "",
        describing_tables: "",
        functions_query: None,
        check,
    },
    catalog: None,
    policy: None,
    traps: Traps { division: Division::Exact, casts_dates_to_numbers: false },
    errors: ErrorSigns {
        function: &["no such function: ", "invalid function ", "unknown function: "],
        ambiguous: &["ambiguous column name: "],
        table: &["no such table: ", "invalid object name ", ": table '"],
        column: &["no such column: ", "unknown column ", "invalid column name "],
        overloaded: "",
        label: &[],
        unrelated: &[],
        syntax: &["syntax"],
        suggestions: &["Did you mean", "Maybe you meant", "Perhaps you meant"],
        echoes: &[],
    },
};

/// SQL Server needs no `;` before a statement, so any of these may start a second one.
const STATEMENTS: &str = "backup begin bulk checkpoint commit dbcc declare deny disable enable exec execute grant kill \
    openquery openrowset opendatasource receive reconfigure restore revert revoke rollback save send setuser shutdown \
    updatetext use waitfor writetext";
const WRITES: &str = "alter create delete drop insert merge set truncate update";

fn check(tokens: &Tokens<'_>, guard: &Guard, intent: Intent) -> Result<()> {
    (SPARK.reach.check)(tokens, guard, intent)?;
    for at in tokens.places() {
        let word = tokens.word(at);
        let next = tokens.word(at + 1);
        // MySQL has functions of these two names.
        let is_write = is_in(WRITES, word) && !(tokens.is(at + 1, '(') && is_in("insert truncate", word));
        let is_second_ddl = at > 0 && is_in("alter create drop truncate", word) && !is_in("column constraint", next);
        let starts_another =
            (at > 0 && is_in(STATEMENTS, word)) || (is_write && (intent == Intent::Read || is_second_ddl));
        if (starts_another || (word, next) == ("next", "value")) && !guard.allows(word) {
            refuse!(
                Unsafe,
                "{} may do more than this statement is allowed to. Quote it if it is a name, or the operator can allow it",
                word.to_uppercase()
            );
        }
    }
    Ok(())
}
