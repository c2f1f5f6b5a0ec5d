//! DataFusion, set up to reach nothing by itself.

use std::sync::Arc;

use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder, SessionStateDefaults};
use datafusion::object_store::memory::InMemory;
use datafusion::prelude::SessionConfig;
use sqlmoat_contract::Result;

use super::numbers::DecimalsAsFloats;
use super::overflow::CheckedIntegers;
use super::spill::{ScratchSupply, Spill};
use crate::Settings;
use crate::error::from_engine;

/// A merge would otherwise take all free memory, and starve the other side of a join.
const MAX_RUNS_MERGED: usize = 8;

pub(crate) struct Engine(SessionState);

impl Engine {
    pub(crate) fn new(settings: &Settings, scratch: ScratchSupply) -> Result<Self> {
        let spill = DiskManagerMode::Custom(Arc::new(Spill::new(scratch, settings.spill_bytes)));
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(settings.working_bytes as usize)))
            .with_disk_manager_builder(
                DiskManagerBuilder::default().with_mode(spill).with_max_spill_merge_fan_in(MAX_RUNS_MERGED),
            )
            .build_arc()
            .map_err(from_engine)?;
        // This replaces the store that could read any local file with an empty one.
        runtime.register_object_store(ObjectStoreUrl::local_filesystem().as_ref(), Arc::new(InMemory::new()));

        // A merge join, the kind that can spill, needs two partitions.
        let mut config = SessionConfig::new().with_target_partitions(settings.threads.max(2));
        let options = config.options_mut();
        options.sql_parser.enable_ident_normalization = false;
        options.sql_parser.parse_float_as_decimal = true;

        let mut planners = SessionStateDefaults::default_expr_planners();
        planners.insert(0, Arc::new(DecimalsAsFloats));
        let state = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime);
        let mut state = state.with_default_features();
        *state.expr_planners() = Some(planners);
        let mut state = state.build();
        state.register_function_rewrite(Arc::new(DecimalsAsFloats)).map_err(from_engine)?;
        state.register_function_rewrite(Arc::new(CheckedIntegers)).map_err(from_engine)?;
        Ok(Self(state))
    }

    pub(crate) fn state(&self) -> SessionState {
        let mut state = self.0.clone();
        state.mark_start_execution();
        state
    }
}
