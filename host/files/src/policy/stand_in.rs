//! A protected table's permitted columns and rows. The logical plan never holds the real table.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::provider_as_source;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlanBuilder, TableType, cast, lit};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};
use sqlmoat_contract::policy::{self, TableRules, Treatment};
use sqlmoat_contract::types::Value;

use super::mask::masked;
use super::{Purpose, unreadable};
use crate::Context;
use crate::error::{external, from_engine};
use crate::query::scalar;

pub(super) struct StandIn {
    name: String,
    /// None under `EXPLAIN`. A real scan shows sizes, counts and byte ranges, which also shape the rest of the plan.
    real: Option<Arc<dyn TableProvider>>,
    schema: SchemaRef,
    /// For each column: its place in the real table, and how it is computed from that.
    columns: Vec<(usize, Expr)>,
    /// With a state that plans for one thread, so that the rows keep their order.
    filter: Option<(Expr, SessionState)>,
}

impl StandIn {
    pub(super) fn new(
        context: &Context,
        name: &str,
        real: Arc<dyn TableProvider>,
        rules: &TableRules,
        purpose: Purpose,
    ) -> sqlmoat_contract::Result<Self> {
        let (mut fields, mut columns, real_schema) = (Vec::new(), Vec::new(), real.schema());
        for (place, field) in real_schema.fields().iter().enumerate() {
            let column = Expr::Column(Column::new_unqualified(field.name()));
            let (data_type, value) = match rules.treatment(field.name()) {
                Some(Treatment::Block) => continue,
                Some(Treatment::Mask(mask)) => {
                    (DataType::Utf8, masked(column, mask, &context.shared.settings.policy.hash_key))
                }
                None if rules.rows.is_none() => (field.data_type().clone(), column),
                None => {
                    let fault = || policy::misfit(&[format!("the type of {name}.{} cannot be filtered", field.name())]);
                    let data_type = self_contained(field.data_type()).ok_or_else(fault)?;
                    (data_type.clone(), cast(column, data_type))
                }
            };
            fields.push(Field::new(field.name(), data_type, true));
            columns.push((place, value));
        }
        let real_schema = DFSchema::try_from(real_schema).map_err(from_engine)?;
        let parse = |sql: &String| {
            let mut state = context.shared.engine.state();
            state.config_mut().options_mut().execution.target_partitions = 1;
            let filter =
                state.create_logical_expr(sql, &real_schema).and_then(|filter| with_claims(filter, context)).ok();
            let filter =
                filter.filter(|filter| filter.get_type(&real_schema).is_ok_and(|kind| kind == DataType::Boolean));
            filter.map(|filter| (filter, state)).ok_or_else(|| policy::misfit(&[policy::bad_filter(name)]))
        };
        let filter = rules.rows.as_ref().map(parse).transpose()?;
        let real = (purpose == Purpose::Read).then_some(real);
        Ok(Self { name: name.into(), real, schema: Arc::new(Schema::new(fields)), columns, filter })
    }

    fn behind_gate(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let gate = Arc::new(Gate { name: self.name.clone(), schema: schema.clone(), plan });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![gate], None, [], false, limit)?))
    }
}

/// A claim is missing only while the rules are checked at the start. For a call the host has refused before.
fn with_claims(filter: Expr, context: &Context) -> Result<Expr> {
    let bind = |part: Expr| {
        let Expr::Placeholder(placeholder) = &part else { return Ok(Transformed::no(part)) };
        let name = placeholder.id[1..]
            .parse()
            .ok()
            .and_then(|number: usize| context.shared.settings.policy.claims.get(number - 1));
        let value = name.and_then(|name| context.call.claims().get(name).ok()).unwrap_or(&Value::Null);
        Ok(Transformed::yes(lit(scalar(value).map_err(external)?)))
    };
    filter.transform(bind).map(|bound| bound.data)
}

/// A type whose arrays, once filtered, keep nothing of the other rows, as a dictionary or a view would.
fn self_contained(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    let member =
        |field: &FieldRef| Some(Arc::new(field.as_ref().clone().with_data_type(self_contained(field.data_type())?)));
    Some(match data_type {
        Utf8View => LargeUtf8,
        BinaryView => LargeBinary,
        Dictionary(_, values) => self_contained(values)?,
        List(item) => List(member(item)?),
        LargeList(item) => LargeList(member(item)?),
        FixedSizeList(item, length) => FixedSizeList(member(item)?, *length),
        Map(entries, sorted) => Map(member(entries)?, *sorted),
        Struct(fields) => Struct(fields.iter().map(member).collect::<Option<_>>()?),
        ListView(_) | LargeListView(_) | Union(..) | RunEndEncoded(..) => return None,
        plain => plain.clone(),
    })
}

impl fmt::Debug for StandIn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("StandIn")
    }
}

#[async_trait]
impl TableProvider for StandIn {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let wanted = projection.map_or_else(|| (0..self.columns.len()).collect(), <[usize]>::to_vec);
        let schema = Arc::new(self.schema.project(&wanted)?);
        let Some(real) = &self.real else {
            return self.behind_gate(Arc::new(EmptyExec::new(schema.clone())), schema, limit);
        };
        let values = wanted.iter().map(|at| (self.columns[*at].1.clone(), self.schema.field(*at).name().clone()));
        let Some((filter, state)) = &self.filter else {
            let places: Vec<_> = wanted.iter().map(|at| self.columns[*at].0).collect();
            let input = real.scan(session, Some(&places), &[], limit).await?;
            let schema = DFSchema::try_from(input.schema())?;
            let compile = |(value, name)| Ok((session.create_physical_expr(value, &schema)?, name));
            return Ok(Arc::new(ProjectionExec::try_new(values.map(compile).collect::<Result<Vec<_>>>()?, input)?));
        };
        let plan = async {
            let scan = LogicalPlanBuilder::scan("real", provider_as_source(real.clone()), None)?;
            let permitted = scan.filter(filter.clone())?.project(values.map(|(value, name)| value.alias(name)))?;
            state.create_physical_plan(&permitted.build()?).await
        };
        let plan = plan.await.map_err(|_| external(unreadable(&self.name)))?;
        self.behind_gate(plan, schema, limit)
    }
}

/// Runs the filter in a plan of its own, which the agent's expressions cannot be pushed into, nor `EXPLAIN` show.
struct Gate {
    name: String,
    schema: SchemaRef,
    plan: Arc<dyn ExecutionPlan>,
}

impl fmt::Debug for Gate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Gate")
    }
}

impl PartitionStream for Gate {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        // Batches of one size, since where they end would tell where hidden rows were.
        let mut even = BatchCoalescer::new(self.schema.clone(), task.session_config().batch_size());
        let batches = stream::iter([execute_stream(self.plan.clone(), task)]).try_flatten();
        let evened = batches.map_ok(Some).chain(stream::iter([Ok(None)])).map(move |batch| {
            match batch? {
                Some(batch) => even.push_batch(batch),
                None => even.finish_buffered_batch(),
            }?;
            let full: Vec<_> = std::iter::from_fn(|| even.next_completed_batch().map(Ok)).collect();
            Ok::<_, DataFusionError>(stream::iter(full))
        });
        let name = self.name.clone();
        // A panic's message can quote a value as well as an error's.
        let concealed = AssertUnwindSafe(evened.try_flatten()).catch_unwind().map(move |outcome| match outcome {
            Ok(Ok(batch)) => Ok(batch),
            Ok(Err::<_, DataFusionError>(_)) | Err(_) => Err(external(unreadable(&name))),
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), concealed))
    }
}
