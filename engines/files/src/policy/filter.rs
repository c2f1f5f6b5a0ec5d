//! A row filter. It runs on an inner instance, so the agent's expressions and its planner never meet a hidden row.

use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef};
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Result, policy};
use sqlmoat_duckdb::{Comparison, Table, exact, quoted};
use sqlmoat_sql::dialect::DUCKDB;
use sqlmoat_sql::policy::compared_claims;
use sqlmoat_sql::{Tokens, fold};

use super::Purpose;
use super::condition::{Known, cannot_fail, with_numbers};
use crate::Context;
use crate::engine::{Selection, select_list};
use crate::query::{Names, alias};
use crate::tables::{Effort, Loaded};
use crate::text::MALFORMED;

/// The column for a row's place in its file.
const PLACE: &str = "\"sqlmoat:place\"";

/// The operator's condition on one table.
pub(super) struct Filter<'a> {
    pub(super) table: &'a str,
    pub(super) condition: Option<&'a str>,
    /// How many other filters are waiting for this one's rows.
    pub(super) depth: usize,
}

impl Filter<'_> {
    /// The `columns` of the rows of `real` that meet it, with no notes.
    pub(super) fn apply(&self, context: &Context, real: &Loaded, columns: &Schema) -> Result<Loaded> {
        let others = Names::new(context, Effort::Whole);
        others.found().purpose = Purpose::Filter(self.depth + 1);
        let selection = Selection { source: real.source(), others: Some(others.clone()) };
        let own = real.table.schema.clone();
        let claims = claims(context);
        let table_name = quoted(&alias(&[self.table.into()]));
        let written = self.condition.unwrap_or("true");

        let mut inner = selection.connect(context)?;
        let tokens = inner.with(|connection| connection.tokens(written)).map_err(|error| self.unfit(error))?;
        // Each try loads the tables that the binder gets to, and their types can change how the next is written.
        let (condition, shape) = loop {
            let loaded: Vec<_> = others.found().tables.iter().map(|(_, other)| other.table.schema.clone()).collect();
            let condition = if real.has_semicolons {
                // A cast would take 1.500 for one and a half.
                written.into()
            } else {
                with_numbers(written, &tokens, &Known { own: &own, others: &loaded, claims: &claims })
            };
            let list = select_list(columns);
            let rows = selection.rows(&own, &[]);
            let shape =
                inner.run(&format!("SELECT ({condition}\n), {list} FROM ({rows}) AS {table_name} LIMIT 0"), &claims);
            if others.found().tables.len() == loaded.len() {
                break (condition, shape.and_then(exact).map_err(|error| self.unfit(error))?.schema());
            }
        };
        if *shape.field(0).data_type() != DataType::Boolean {
            return Err(policy::misfit(&[policy::bad_filter(self.table)]));
        }

        let mut schemas: Vec<_> = others.found().tables.iter().map(|(_, other)| other.table.schema.clone()).collect();
        schemas.push(own.clone());
        self.confirm_whole_claims(context, &schemas)?;

        // A row on which it fails is not permitted. DuckDB has no TRY around a subquery or a volatile function, and
        // skips no row groups by a condition that has one.
        let may_fail = self.condition.is_some()
            && (real.has_semicolons || !cannot_fail(&tokens, &Known { own: &own, others: &[], claims: &claims }));
        let tried = format!("TRY({condition}\n)");
        let probe = format!("SELECT {tried} FROM ({}) AS {table_name} LIMIT 0", selection.rows(&own, &[]));
        let is_tried = may_fail && inner.run(&probe, &claims).is_ok();
        let mut condition = if is_tried { tried } else { format!("({condition}\n)") };
        let may_fail_query = may_fail && !is_tried;
        let may_be_malformed = own.fields().find(MALFORMED).is_some();
        if may_be_malformed {
            let mark = format!("{table_name}.{}", quoted(MALFORMED));
            condition = format!(
                "CASE WHEN {condition} IS NOT TRUE THEN false WHEN {mark} IS NULL THEN true ELSE error({mark}) END"
            );
        }
        let has_subquery =
            tokens.iter().any(|token| ["select", "from"].iter().any(|word| token.text.eq_ignore_ascii_case(word)));
        let context = context.clone();
        let scan = move |wanted: SchemaRef, comparisons: &[Comparison]| {
            // If a hidden row can fail the query, picking rows first would tell which row that is.
            let rows = selection.rows(&own, if may_fail_query || may_be_malformed { &[] } else { comparisons });
            let from = if has_subquery || may_fail_query {
                // A join gives its rows in an order that the hidden ones can sway. The sort also reads every row before
                // it gives one, so that a LIMIT cannot stop short of a row that fails.
                format!(
                    "FROM (SELECT *, row_number() OVER () AS {PLACE} {rows}) AS {table_name} WHERE {condition} ORDER BY {PLACE}"
                )
            } else {
                format!("FROM ({rows}) AS {table_name} WHERE {condition}")
            };
            selection.select(&context, wanted, &from, &claims)
        };
        let schema = Arc::new(Schema::new(shape.fields()[1..].to_vec()));
        let mut permitted = Loaded::of_arrow(Table { schema, rows: None, scan: Arc::new(scan) }, Vec::new());
        for read in others.found().tables.iter().map(|(_, other)| other).chain([real]) {
            permitted.versions.extend(&read.versions);
            permitted.watched.extend(read.watched.clone());
        }
        Ok(permitted)
    }

    /// DuckDB would round the claim `'1.4'` to compare it with a column of integers, and so permit the rows of 1.
    fn confirm_whole_claims(&self, context: &Context, schemas: &[SchemaRef]) -> Result<()> {
        let Some(condition) = self.condition.filter(|condition| condition.contains('$')) else { return Ok(()) };
        let tokens = Tokens::of_any_length(condition, &DUCKDB).map_err(|refusal| self.unfit(refusal.into()))?;
        let claims = context.call.claims();
        for compared in compared_claims(&tokens) {
            let Some(name) = context.shared.settings.policy.claims.get(compared.index) else { continue };
            let mut fields = schemas.iter().flat_map(|schema| schema.fields().iter());
            let is_rounded = fields.any(|field| fold(field.name()) == compared.column && rounds(field.data_type()));
            if is_rounded && claims.get(name).is_ok() {
                claims.confirm_whole(name)?;
            }
        }
        Ok(())
    }

    fn unfit(&self, error: Error) -> Error {
        match error {
            Error::Timeout | Error::Cancelled | Error::Unavailable(_) => error,
            _ => policy::misfit(&[policy::bad_filter(self.table)]),
        }
    }
}

fn rounds(data_type: &DataType) -> bool {
    data_type.is_numeric() && !data_type.is_floating()
}

/// A claim is missing only while the rules are checked at the start. For a call the host has refused before.
fn claims(context: &Context) -> Vec<Value> {
    let value = |name: &String| context.call.claims().get(name).ok().cloned().unwrap_or(Value::Null);
    context.shared.settings.policy.claims.iter().map(value).collect()
}
