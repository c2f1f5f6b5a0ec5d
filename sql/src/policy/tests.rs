use super::*;
use crate::catalog::Catalog;
use crate::dialect::{CLICKHOUSE, DATAFUSION, DUCKDB, POSTGRESQL};
use crate::guard::Parsed;
use crate::tree::{Comparison, Operand};
use crate::{Dialect, Reason};

fn relation(schema: &str, name: &str, access: Access) -> Relation {
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
    let has_stand_in = matches!(access, Access::Replaced | Access::Gated);
    Relation {
        path: names(&["db", schema, name]),
        rank: (schema == "public").then_some(1),
        access,
        shown: names(if has_stand_in { &["id", "name", "city"] } else { &[] }),
        blocked: names(if has_stand_in { &["ssn"] } else { &[] }),
        key: names(&["id"]),
        has_children: false,
        note: has_stand_in.then(|| format!("on {schema}.{name}")),
    }
}

/// `filtered` names the table that has a row filter.
pub(crate) fn catalog(filtered: &str) -> Catalog {
    let relations = vec![
        relation("public", "people", Access::Replaced),
        relation("music", "people", Access::Replaced),
        relation("public", "city", Access::Replaced),
        relation("public", filtered, Access::Gated),
        relation("public", "plain", Access::Open),
        relation("public", "vault", Access::Blocked),
        relation("public", "orders_id_seq", Access::Closed),
    ];
    Catalog { relations, functions: Vec::new() }
}

fn rewritten(sql: &str, dialect: &'static Dialect) -> Result<Rewritten> {
    let mut done = rewrite(&Parsed::new(Tokens::of(sql, dialect)?), &catalog("orders"), 1)?;
    done.sql = done.sql.split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(done)
}

#[test]
fn names_are_written_as_the_host_takes_them() {
    for (dialect, sql, sent) in [
        (&POSTGRESQL, "SELECT city FROM plain, People", "SELECT city FROM plain, People"),
        (&POSTGRESQL, "SELECT public.people.id FROM db.public.people", "SELECT people.id FROM people"),
        (&POSTGRESQL, "SELECT * FROM music.people", "SELECT * FROM sqlmoat_1_people AS people"),
        (&POSTGRESQL, "SELECT * FROM music.people p", "SELECT * FROM sqlmoat_1_people p"),
        (&POSTGRESQL, "SELECT city.city FROM city", "SELECT city.city FROM city"),
        (&POSTGRESQL, "TABLE public.people", "TABLE people"),
        (
            &POSTGRESQL,
            "WITH people AS (SELECT * FROM people) SELECT * FROM people",
            "WITH sqlmoat_with_0 AS (SELECT * FROM people) SELECT * FROM sqlmoat_with_0 AS people",
        ),
        (
            &POSTGRESQL,
            "SELECT p.name, count(*) FROM people p WHERE city > '' GROUP BY p.id",
            r#"SELECT p.name, count(*) FROM people p WHERE city > '' GROUP BY p."name", p.id"#,
        ),
        (&DUCKDB, "SUMMARIZE people", "SUMMARIZE FROM sqlmoat_1_people"),
        (
            &POSTGRESQL,
            "INSERT INTO plain SELECT id FROM people",
            "INSERT INTO plain SELECT id FROM sqlmoat_1_people AS people",
        ),
        (&DUCKDB, "SUMMARIZE plain", "SUMMARIZE FROM plain"),
        (&DUCKDB, "PIVOT music.people ON city", "PIVOT sqlmoat_1_people ON city"),
        (&DUCKDB, "DESCRIBE vault", "DESCRIBE vault"),
        (&CLICKHOUSE, "SELECT * FROM people", "SELECT * FROM sqlmoat_1_people AS people"),
        (&CLICKHOUSE, "SELECT 1 IN people", "SELECT 1 IN sqlmoat_1_people"),
    ] {
        assert_eq!(rewritten(sql, dialect).unwrap().sql, sent);
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_reason() {
    for (dialect, sql, reason, words) in [
        (&POSTGRESQL, "SELECT * FROM plain JOIN vault ON true", Reason::Blocked, "vault is blocked"),
        (&POSTGRESQL, "TABLE vault", Reason::Blocked, "vault is blocked"),
        (&POSTGRESQL, "SELECT last_value FROM orders_id_seq s", Reason::Unsafe, "orders_id_seq may read"),
        (&POSTGRESQL, "SELECT * FROM sqlmoat_inner_1", Reason::Unsafe, "no name can start"),
        (&DATAFUSION, "SELECT * FROM unlisted", Reason::NotFound, "no table unlisted"),
        (&DATAFUSION, "SELECT * FROM people ODD SYNTAX HERE", Reason::Unsafe, "can parse"),
    ] {
        let refusal = rewritten(sql, dialect).unwrap_err();
        assert!(refusal.reason == reason && refusal.message.contains(words), "{sql}: {refusal:?}");
    }
    assert!(rewritten("SELECT vault, 1 AS orders_id_seq FROM plain", &POSTGRESQL).unwrap().notes.is_empty());
}

#[test]
fn notes_and_hints_are_of_the_tables_that_are_read() {
    let done = rewritten("SELECT ssn, city FROM music.people", &POSTGRESQL).unwrap();
    assert_eq!((done.notes, done.blocked), (vec!["on music.people".to_owned()], vec!["people.ssn".to_owned()]));
}

#[test]
fn only_what_holds_for_every_row_goes_before_the_filter() {
    let asked = |sql: &str| {
        let stand_ins = rewritten(sql, &POSTGRESQL).unwrap().stand_ins;
        stand_ins.into_iter().flat_map(|stand_in| stand_in.comparisons).collect::<Vec<_>>()
    };
    let comparison = |column: &str, operator, operands| Comparison { column: column.into(), operator, operands };
    assert_eq!(
        asked("SELECT * FROM orders o JOIN plain USING (id) WHERE -7 < o.id AND (city IN ('a', $1) AND plain.id = 1)"),
        [
            comparison("id", ">", vec![Operand::Whole(-7)]),
            comparison("city", "=", vec![Operand::Text("a".into()), Operand::Placeholder(25)])
        ]
    );
    for sql in [
        "SELECT * FROM orders WHERE id = 1 OR true",
        "SELECT * FROM orders WHERE NOT id = 1",
        "SELECT * FROM orders WHERE ssn = '1'",
        "SELECT * FROM orders WHERE id = 1 + 1",
        r"SELECT * FROM orders WHERE city = E'a\n'",
        "SELECT * FROM orders o(city, id) WHERE id = 1",
        "SELECT * FROM plain LEFT JOIN orders ON true WHERE orders.id = 0",
        "SELECT * FROM orders FULL JOIN plain ON true WHERE orders.id = 0",
        "SELECT id + 1 AS id FROM orders WHERE id = 1",
        "SELECT * FROM (SELECT * FROM orders LIMIT 1) x WHERE id = 1",
    ] {
        assert_eq!(asked(sql), [], "{sql}");
    }
}

#[test]
fn columns_are_left_out_only_if_nothing_takes_them_unnamed() {
    let is_narrow =
        |sql: &str| rewritten(sql, &DUCKDB).unwrap().stand_ins.iter().any(|stand_in| stand_in.named_columns_only);
    assert!(is_narrow("SELECT count(*), sum(o.id * 2) FROM orders o"));
    for sql in [
        "SELECT * FROM orders",
        "FROM orders",
        "SELECT o FROM orders o",
        "SELECT o.to_json() FROM orders o",
        "SELECT id FROM orders NATURAL JOIN plain",
        "SELECT max(COLUMNS('a')) FROM orders",
        "SELECT a FROM orders o(a)",
    ] {
        assert!(!is_narrow(sql), "{sql}");
    }
}
