//! Writes a call's catalog and schema into its table names, for servers where all callers share one session.

use super::Parsed;
use crate::{Edits, Result, is_in, refuse};

/// The rest of the text stays as it was written.
pub fn qualify(parsed: &Parsed<'_>, [catalog, schema]: &[Option<String>; 2]) -> Result<String> {
    let tokens = &parsed.tokens;
    let names_only_tables = tokens.is(0, '(')
        || is_in("delete desc describe explain from insert select update values with", tokens.word(0))
        || (tokens.word(0) == "create" && is_in("table", tokens.word(1)));
    let tree = if names_only_tables { parsed.tree() } else { None };
    let Some(tree) = tree else {
        refuse!(
            Unsafe,
            "on this server a catalog or schema can be applied only to plain queries and row changes. Qualify the names yourself"
        );
    };
    let mut edits = Edits::default();
    for table in tree.tables.iter().filter(|table| !table.is_defined) {
        let missing = match (tokens.parts(table.places.clone()).len(), schema) {
            (1, None) => refuse!(Unsafe, "on this server a catalog needs a schema with it"),
            (1, Some(schema)) => catalog.iter().chain([schema]).collect(),
            (2, _) => Vec::from_iter(catalog),
            _ => Vec::new(),
        };
        if !missing.is_empty() {
            let qualified = format!("{}.{}", tokens.dialect.quoted_path(missing), tokens.written(table.places.clone()));
            edits.replace(table.places.clone(), qualified);
        }
    }
    Ok(edits.apply(tokens))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tokens;
    use crate::dialect::SPARK;

    #[test]
    fn tables_are_qualified_and_nothing_else_is() {
        let sql = "WITH t AS (SELECT 'é' FROM t)\nSELECT 'é' FROM t, range(3), a.u, x.y.z, (SELECT 1 FROM`v`)";
        let qualified = "WITH t AS (SELECT 'é' FROM `c`.`s``. x`.t)\nSELECT 'é' FROM t, range(3), `c`.a.u, x.y.z, \
            (SELECT 1 FROM `c`.`s``. x`.`v`)";
        let parsed = Parsed::new(Tokens::of(sql, &SPARK).unwrap());
        assert_eq!(qualify(&parsed, &[Some("c".into()), Some("s`. x".into())]).unwrap(), qualified);
    }
}
