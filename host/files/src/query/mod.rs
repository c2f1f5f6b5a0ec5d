//! Runs one statement.

mod engine;
mod execution;
mod naming;
mod numbers;
mod overflow;
mod parse;
mod spill;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{SchemaError, TableReference};
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::parser::Statement as EngineStatement;
use datafusion::sql::sqlparser::ast::Statement as Ast;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Protection, Statement};

pub(crate) use self::engine::Engine;
use self::execution::{Execution, Presentation};
use self::naming::Naming;
pub(crate) use self::parse::scalar;
pub use self::spill::ScratchSupply;
use crate::Context;
use crate::catalog::Catalog;
use crate::error::{external, find_cause, from_engine};
use crate::format::Format;
use crate::policy::{self, Permitted, Purpose};
use crate::tables::{Effort, Note};
use crate::text::TypesChanged;

const FRUGAL_BATCH_ROWS: &str = "512";

pub(crate) fn run(context: &Context, statement: &Statement, limit: Option<u32>) -> Result<Execution> {
    let mut effort = if limit.is_some() { Effort::Query } else { Effort::Whole };
    let mut frugal = false;
    loop {
        // Nothing has been handed on yet, so the query can begin again.
        match attempt(context, statement, limit, effort, frugal) {
            Ok(execution) => return Ok(execution),
            Err(error) if find_cause::<TypesChanged>(&error).is_some() && effort != Effort::Whole => {
                effort = Effort::Whole
            }
            Err(error) if !frugal && matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) => {
                frugal = true
            }
            Err(error) => return Err(from_engine(error)),
        }
    }
}

fn attempt(
    context: &Context,
    statement: &Statement,
    limit: Option<u32>,
    effort: Effort,
    frugal: bool,
) -> Result<Execution, DataFusionError> {
    let (mut parsed, params) = parse::parse(statement).map_err(external)?;
    let mut naming = Naming::fold(&mut parsed);
    numbers::type_exponents(&mut parsed);
    let purpose = if matches!(parsed, Ast::Explain { .. }) { Purpose::Explain } else { Purpose::Read };
    let mut state = context.shared.engine.state();
    let references = state.resolve_table_references(&EngineStatement::Statement(Box::new(parsed.clone())))?;
    let Registered { notes, parquet_labels, blocked, is_protected } =
        register_tables(context, &mut state, &references, &mut naming, effort, purpose)?;
    naming.respell_members(&mut parsed);

    let plan = futures::executor::block_on(state.statement_to_plan(EngineStatement::Statement(Box::new(parsed))));
    let plan = plan.map_err(|error| name_blocked_column(error, &blocked))?;
    // Its counts of bytes and of skipped pages are those of the real files.
    if matches!(plan, LogicalPlan::Analyze(_)) && is_protected {
        return Err(external(Error::Refused("on a table under a data policy use EXPLAIN without ANALYZE".into())));
    }
    SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false).verify_plan(&plan)?;
    let mut plan = plan.with_param_values(params)?;
    // DataFusion would deal sorted batches out to threads for the steps that follow, and lose their order.
    state.config_mut().options_mut().optimizer.enable_round_robin_repartition = !works_after_sorting(&plan)?;
    if let Some(limit) = limit.filter(|_| matches!(plan, LogicalPlan::Sort(_) | LogicalPlan::Projection(_))) {
        // On the plan, unlike around the SQL, a limit keeps the order, and lets a sort keep only its top rows.
        plan = LogicalPlanBuilder::from(plan).limit(0, Some(limit as usize))?.build()?;
    }
    let options = state.config_mut().options_mut();
    if frugal {
        // A hash join must fit in memory, and a merge join can spill. Merging holds a batch of each spilled run.
        options.optimizer.prefer_hash_join = false;
        options.set("datafusion.execution.batch_size", FRUGAL_BATCH_ROWS)?;
        options.execution.target_partitions = 2;
    }
    if keeps_file_order(&plan)? {
        options.execution.target_partitions = 1;
    }

    let names = plan.schema().fields().iter().map(|field| naming.as_written(field.name())).collect();
    let is_relevant = |note: &Note| note.column.as_ref().is_none_or(|column| naming.uses(column));
    let notes = notes.into_iter().filter(is_relevant).map(|note| note.text).collect();
    Execution::start(state, &plan, Presentation { names, notes, parquet_labels }, limit, &context.call)
}

fn name_blocked_column(error: DataFusionError, blocked: &[(String, String)]) -> DataFusionError {
    if let DataFusionError::SchemaError(cause, _) = error.find_root()
        && let SchemaError::FieldNotFound { field, .. } = cause.as_ref()
        && let Some((table, column)) = blocked.iter().find(|(_, column)| column.to_lowercase() == field.name)
    {
        return external(sqlmoat_contract::policy::blocked(&format!("{table}.{column}")));
    }
    error
}

#[derive(Default)]
struct Registered {
    notes: Vec<Note>,
    parquet_labels: Vec<String>,
    /// Each blocked column, after its table.
    blocked: Vec<(String, String)>,
    /// Whether any of the tables has rules.
    is_protected: bool,
}

/// Loads the tables that the statement names into a catalog of its own.
fn register_tables(
    context: &Context,
    state: &mut SessionState,
    references: &[TableReference],
    naming: &mut Naming,
    effort: Effort,
    purpose: Purpose,
) -> Result<Registered, DataFusionError> {
    let (catalog, catalogs) = (Catalog::new(context), MemoryCatalogProviderList::new());
    let mut registered = Registered::default();
    for reference in references {
        let spellings = naming.table_spellings(&reference.to_vec());
        let located: Result<Vec<_>> = spellings
            .iter()
            .map(|parts| catalog.locate(&parts.iter().map(String::as_str).collect::<Vec<_>>()))
            .collect();
        let location = match located {
            Ok(located) if located.iter().map(|location| &location.paths).collect::<HashSet<_>>().len() > 1 => {
                return Err(external(Error::Invalid(format!(
                    "two tables named {reference} differ only in letter case"
                ))));
            }
            Ok(mut located) => located.pop(),
            Err(error) => return Err(external(error)),
        };
        // A table function is a reference too, but has no spelling as a table.
        let Some(location) = location else { continue };
        let Permitted { loaded, marked } =
            policy::load(context, &catalog, &location, effort, purpose).map_err(external)?;
        registered.is_protected |= marked.is_some();
        let blocked = marked.into_iter().flatten().filter(|column| column.protection == Some(Protection::Blocked));
        registered.blocked.extend(blocked.map(|column| (reference.table().into(), column.name)));
        registered.notes.extend(loaded.notes);
        registered.parquet_labels.extend((location.format == Format::Parquet).then_some(location.label));

        let defaults = &state.config_options().catalog;
        let name = reference.clone().resolve(&defaults.default_catalog, &defaults.default_schema);
        let schemas = catalogs.catalog(&name.catalog).unwrap_or_else(|| Arc::new(MemoryCatalogProvider::new()));
        let tables = schemas.schema(&name.schema).unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
        tables.register_table(name.table.to_string(), naming.fold_columns(reference, loaded.provider)?)?;
        CatalogProvider::register_schema(schemas.as_ref(), &name.schema, tables)?;
        catalogs.register_catalog(name.catalog.to_string(), schemas);
    }
    state.register_catalog_list(Arc::new(catalogs));
    Ok(registered)
}

/// A query that only filters and computes runs in one partition, so that paging through it is repeatable.
fn keeps_file_order(plan: &LogicalPlan) -> Result<bool, DataFusionError> {
    use LogicalPlan::*;
    let mut keeps = true;
    plan.apply_with_subqueries(|node| {
        keeps &= !matches!(node, Aggregate(_) | Distinct(_) | Join(_) | Sort(_) | Subquery(_));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(keeps)
}

fn works_after_sorting(plan: &LogicalPlan) -> Result<bool, DataFusionError> {
    match plan {
        LogicalPlan::Sort(_) => Ok(false),
        LogicalPlan::Limit(limit) => works_after_sorting(&limit.input),
        _ => plan.exists(|node| Ok(matches!(node, LogicalPlan::Sort(_)))),
    }
}
