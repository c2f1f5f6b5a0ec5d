//! The names that a wrong one may have meant. They come from the catalog, so a policy holds for them too.

use sqlmoat_sql::mentions;
use sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use super::text_of;
use crate::catalog::Catalog;
use crate::names::Writer;
use crate::outline;
use crate::render::clip;
use crate::search::nearest;
use crate::wit::types::{Column, Depth, Protection, Table};

const MAX_TABLES: usize = 20;
const MAX_LISTED: usize = 30;
const MAX_LABEL_BYTES: usize = 600;

pub(super) fn for_table(catalog: &Catalog, typed: &str) -> Option<String> {
    let entries = catalog.tables().ok()?;
    let writer = Writer::of(catalog).ok()?;
    let near = nearest(typed, entries.iter().map(|entry| entry.name.name.as_str()));
    let found = near.iter().flat_map(|name| entries.iter().filter(move |entry| entry.name.name == *name));
    let found: Vec<_> = found.take(3).map(|entry| writer.table(&entry.name)).collect();
    Some(if found.is_empty() {
        "list_tables shows what there is.".into()
    } else {
        format!("Did you mean {}?", found.join(" or "))
    })
}

pub(super) fn for_column(catalog: &Catalog, tokens: &[TokenWithSpan], typed: &str) -> Option<String> {
    let tables = named_tables(catalog, tokens)?;
    let writer = Writer::of(catalog).ok()?;
    let columns = || tables.iter().flat_map(|(_, table)| &table.columns);
    if columns().any(|column| column.protection == Some(Protection::Blocked) && column.name.eq_ignore_ascii_case(typed))
    {
        return None;
    }
    let near = nearest(typed, tables.iter().flat_map(|(_, table)| readable(table)));
    let is_in_quotes = |token: &TokenWithSpan| matches!(&token.token, Token::Word(word) if word.quote_style == Some('"') && word.value.trim_end_matches('.').rsplit('.').next() == Some(typed));
    match tables.as_slice() {
        _ if !near.is_empty() => {
            let found: Vec<_> = near.iter().flat_map(|name| holders(&tables, name, writer)).take(3).collect();
            Some(format!("Did you mean {}?", found.join(" or ")))
        }
        _ if tokens.iter().any(is_in_quotes) => Some("Double quotes are for names; text takes single quotes.".into()),
        [(_, only)] if only.columns.len() <= MAX_LISTED => {
            let all: Vec<_> = readable(only).map(|name| writer.quoted(name)).collect();
            Some(format!("{} has: {}.", writer.table(&only.entry.name), all.join(", ")))
        }
        _ => Some("describe_table shows a table's columns.".into()),
    }
}

pub(super) fn for_ambiguous(catalog: &Catalog, tokens: &[TokenWithSpan], typed: &str) -> Option<String> {
    let found = holders(&named_tables(catalog, tokens)?, typed, Writer::of(catalog).ok()?);
    (found.len() > 1).then(|| format!("Write {}.", found.join(" or ")))
}

/// The labels of the enums that the error or the SQL names.
pub(super) fn for_label(catalog: &Catalog, tokens: &[TokenWithSpan], message: &str) -> Option<String> {
    let tables = named_tables(catalog, tokens)?;
    let writer = Writer::of(catalog).ok()?;
    let columns = tables.iter().flat_map(|(_, table)| &table.columns);
    let enums: Vec<_> = columns.filter_map(|column| Some((column, outline::labels(column)?))).collect();
    let is_in_message = |column: &Column| {
        let type_name = outline::column_type(column);
        mentions(message, &column.name) || type_name.split_once(" ENUM(").is_some_and(|(own, _)| mentions(message, own))
    };
    let is_in_sql = |column: &Column| tokens.iter().any(|token| text_of(token) == column.name.to_lowercase());
    let tests: [&dyn Fn(&Column) -> bool; 3] = [&is_in_message, &is_in_sql, &|_| true];
    let is_meant = tests.into_iter().find(|test| enums.iter().any(|(column, _)| test(column)))?;
    let meant = enums.iter().filter(|(column, _)| is_meant(column)).take(3);
    let lists: Vec<_> = meant
        .map(|(column, labels)| {
            format!("{} takes: {}.", writer.quoted(&column.name), clip(labels.clone(), MAX_LABEL_BYTES))
        })
        .collect();
    Some(lists.join(" "))
}

fn readable(table: &Table) -> impl Iterator<Item = &str> {
    table
        .columns
        .iter()
        .filter(|column| column.protection != Some(Protection::Blocked))
        .map(|column| column.name.as_str())
}

/// The column, as the query would write it for each table that has it.
fn holders(tables: &[(String, Table)], column: &str, writer: Writer) -> Vec<String> {
    let written = |(alias, table): &(String, Table)| {
        let name = writer.quoted(readable(table).find(|name| name.eq_ignore_ascii_case(column))?);
        Some(if tables.len() > 1 { format!("{alias}.{name}") } else { name })
    };
    tables.iter().filter_map(written).collect()
}

/// The tables that the SQL names, each with what it calls them.
fn named_tables(catalog: &Catalog, tokens: &[TokenWithSpan]) -> Option<Vec<(String, Table)>> {
    let entries = catalog.tables().ok()?;
    let word = |at: usize| if let Token::Word(word) = &tokens.get(at)?.token { Some(word) } else { None };
    let may_be_table = |at: &usize| {
        let follows = ["from", "join", "into", "update", ",", "."].contains(&text_of(&tokens[at - 1]).as_str());
        follows && tokens.get(at + 1).is_none_or(|next| next.token != Token::Period)
    };
    let named = |at: usize| {
        let own = word(at)?;
        let entry = entries.iter().find(|entry| entry.name.name.eq_ignore_ascii_case(&own.value))?;
        let alias = word(at + 1 + usize::from(word(at + 1).is_some_and(|next| next.keyword == Keyword::AS)));
        let is_alias = |word: &&Word| !RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword);
        Some((alias.filter(is_alias).unwrap_or(own).to_string(), entry.name.clone()))
    };
    let (aliases, names): (Vec<_>, Vec<_>) =
        (1..tokens.len()).filter(may_be_table).filter_map(named).take(MAX_TABLES).unzip();
    let tables = catalog.describe(&names, Depth::Outline).ok()?;
    Some(aliases.into_iter().zip(tables).filter_map(|(alias, table)| Some((alias, table.ok()?))).collect())
}
