//! Words that are refused wherever they stand, on SQLite behind another server and on an engine that is not known.

use super::{Tokens, is_in};
use crate::guard::{Guard, Intent};
use crate::problem::{Result, bail};
use crate::wit::types::Dialect;

const SQLITE_REACH: &str =
    "edit fsdir fts3_tokenizer load_extension pragma_optimize readfile sqlite_dbpage writefile zipfile";
/// SQL Server needs no `;` before a statement, so any of these may start a second one.
const STATEMENTS: &str = "backup begin bulk checkpoint commit dbcc declare deny disable enable exec execute grant kill \
    openquery openrowset opendatasource receive reconfigure restore revert revoke rollback save send setuser shutdown \
    updatetext use waitfor writetext";
const WRITES: &str = "alter create delete drop insert merge set truncate update";
const SIDE_EFFECTS: &str = "benchmark get_lock last_insert_id release_all_locks release_lock sys_eval sys_exec";

pub(super) fn check(tokens: &Tokens, guard: &Guard, intent: Intent) -> Result<()> {
    for at in 0..tokens.0.len() {
        let (word, name) = (tokens.word(at), tokens.name(at).unwrap_or_default());
        let is_call = tokens.is(at + 1, '(');
        let is_refused = if tokens.1 == Dialect::Sqlite {
            is_in(SQLITE_REACH, name) && (is_call || name != "edit")
        } else {
            // MySQL has functions of these two names.
            let is_write = is_in(WRITES, word) && !(is_call && is_in("insert truncate", word));
            let is_second_ddl =
                at > 0 && is_in("alter create drop truncate", word) && !is_in("column constraint", tokens.word(at + 1));
            let starts_another = is_write && (intent == Intent::Read || is_second_ddl);
            (at > 0 && is_in(STATEMENTS, word))
                || (at, word, intent) == (0, "call", Intent::Read)
                || starts_another
                || (is_call && is_in(SIDE_EFFECTS, name))
                || (word, tokens.word(at + 1)) == ("next", "value")
        };
        if is_refused && !guard.allows(name) {
            bail!(
                "Refused: {} may do more than this statement is allowed to. Quote it if it is a name, or the operator can allow it.",
                name.to_uppercase()
            );
        }
    }
    Ok(())
}
