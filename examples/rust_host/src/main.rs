//! A host of one's own for sqlmoat's guest, on wasmtime and wasmtime-wasi. It grants one SQLite file, read-only, and
//! calls one tool. The engine is sqlmoat's own, which refuses whatever is not a read.
//!
//! ```sh
//! cargo run --release --package sqlmoat-rust-host --features compiler -- \
//!     dist/sqlmoat-guest.wasm shop.db run_query '{"sql": "SELECT count(*) FROM orders"}'
//! ```

use std::process::ExitCode;
use std::time::{Duration, Instant};

use sqlmoat_contract::mcp::{Failure, ToolResult};
use sqlmoat_contract::published_types::Publication;
use sqlmoat_contract::settings::{self, Grant, Limits, Profile};
use sqlmoat_contract::types::{Depth, Error, Scope, Statement, TableName};
use sqlmoat_contract::{Call, CappedRows, Connection, Lexicon, Source};
use sqlmoat_sqlite::SqliteSource;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, Resource, ResourceTable, ResourceType};
use wasmtime::{Engine, Result, Store, StoreContextMut, StoreLimits, StoreLimitsBuilder, bail};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

const NAME: &str = "data";
const LIMITS: Limits =
    Limits { max_rows: 500, max_cell_chars: 200, max_result_bytes: 48_000, timeout_ms: 30_000, max_sql_depth: 400 };

/// What the imports of one instance work with.
struct State {
    source: SqliteSource,
    call: Call,
    began: Instant,
    wasi: WasiCtx,
    handles: ResourceTable,
    memory: StoreLimits,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

type Context<'a> = StoreContextMut<'a, State>;
type Open = Resource<Box<dyn Connection>>;
type Rows = Resource<CappedRows>;

fn main() -> Result<ExitCode> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [guest, database, tool, arguments] = words.as_slice() else { bail!("give GUEST.wasm DATABASE TOOL JSON") };

    let engine = Engine::default();
    let component = Component::from_file(&engine, guest)?;
    let mut linker = Linker::new(&engine);
    linker.allow_shadowing(true);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    trap_every_capability(&mut linker, &component)?;
    add_settings(&mut linker)?;
    add_sqlite(&mut linker)?;

    let state = State {
        source: SqliteSource::file(database.into(), false),
        call: Call::new(Duration::from_millis(LIMITS.timeout_ms.into())),
        began: Instant::now(),
        // It is empty: no files, no variables and no network.
        wasi: WasiCtx::builder().build(),
        handles: ResourceTable::new(),
        memory: StoreLimitsBuilder::new().memory_size(128 << 20).build(),
    };
    let mut store = Store::new(&engine, state);
    store.limiter(|state| &mut state.memory);
    let instance = linker.instantiate(&mut store, &component)?;

    let server = component.get_export_index(None, interface("server"));
    let Some(export) = component.get_export_index(server.as_ref(), "call-tool") else { bail!("{guest} is no guest") };
    let call_tool = instance.get_typed_func::<(&str, &str), (Result<ToolResult, Failure>,)>(&mut store, export)?;
    match call_tool.call(&mut store, (tool, arguments))?.0 {
        Ok(result) => {
            println!("{}", result.texts.join("\n").trim_end());
            Ok(if result.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        }
        Err(Failure::NotFound(reason) | Failure::Invalid(reason) | Failure::Failed(reason)) => bail!("{reason}"),
    }
}

fn interface(name: &str) -> String {
    format!("sqlmoat:core/{name}@0.2.0")
}

/// Nothing is granted until a later definition replaces its trap.
fn trap_every_capability(linker: &mut Linker<State>, component: &Component) -> Result<()> {
    let engine = component.engine();
    for (name, import) in component.component_type().imports(engine).filter(|(name, _)| name.starts_with("sqlmoat:")) {
        let ComponentItem::ComponentInstance(items) = import.ty else { continue };
        let mut instance = linker.instance(name)?;
        for (function, _) in
            items.exports(engine).filter(|(_, item)| matches!(item.ty, ComponentItem::ComponentFunc(_)))
        {
            let reason = format!("{name}: {function} is not granted");
            instance.func_new(function, move |_, _, _, _| bail!("{reason}"))?;
        }
    }
    linker.instance(&interface("sinks"))?.resource("sink", ResourceType::host::<()>(), |_, _| Ok(()))
}

/// What the guest asks of every host.
fn add_settings(linker: &mut Linker<State>) -> Result<()> {
    let grant = Grant {
        name: NAME.into(),
        engine: settings::Engine::Sqlite,
        product: "SQLite".into(),
        writable: false,
        sso: false,
        allowed: Vec::new(),
        directories: Vec::new(),
        hosts: Vec::new(),
        rules: Vec::new(),
        safe: Vec::new(),
        redactions: Vec::new(),
    };
    let mut settings = linker.instance(&interface("settings"))?;
    settings.func_wrap("grants", move |_, ()| Ok((vec![grant.clone()],)))?;
    settings.func_wrap("presented", |_, ()| Ok((Profile::Native,)))?;
    settings.func_wrap("builtin-tools", |_, ()| Ok((true,)))?;
    settings.func_wrap("caps", |_, ()| Ok((LIMITS,)))?;

    let mut published = linker.instance(&interface("published"))?;
    published.func_wrap("publications", |_, ()| Ok((Vec::<Publication>::new(),)))?;
    published.func_wrap("find-tool", |_, _: (String,)| Ok((None::<u32>,)))?;

    let mut progress = linker.instance(&interface("progress"))?;
    progress.func_wrap("elapsed-ms", |store: Context, ()| Ok((store.data().began.elapsed().as_millis() as u32,)))?;
    progress.func_wrap("hurry", |_, _: (u32,)| Ok(()))?;

    linker.instance(&interface("export-directory"))?.func_wrap("granted", |_, ()| Ok((false,)))?;
    linker.instance(&interface("diagnostics"))?.func_new("failed", |_, _, _, _| Ok(()))
}

/// The one capability. The guest names the connection, and never learns its path.
fn add_sqlite(linker: &mut Linker<State>) -> Result<()> {
    linker.instance(&interface("sqlite"))?.func_wrap("open", |mut store: Context, (name,): (String,)| {
        let State { source, call, handles, .. } = store.data_mut();
        if name != NAME {
            return Ok((Err(Error::NotGranted("no such connection is granted".into())),));
        }
        Ok((Ok(handles.push(source.connect(call, &Scope::DEFAULT)?)?),))
    })?;

    let mut database = linker.instance(&interface("database"))?;
    database.resource("connection", ResourceType::host::<Box<dyn Connection>>(), |mut store, id| {
        Ok(store.data_mut().handles.delete(Open::new_own(id)).map(drop)?)
    })?;
    database.resource("rows", ResourceType::host::<CappedRows>(), |mut store, id| {
        Ok(store.data_mut().handles.delete(Rows::new_own(id)).map(drop)?)
    })?;
    database.func_wrap("[method]connection.traits", |mut store: Context, (open,): (Open,)| {
        Ok((store.data_mut().handles.get_mut(&open)?.traits(),))
    })?;
    database.func_wrap("[method]connection.about", |mut store: Context, (open,): (Open,)| {
        Ok((store.data_mut().handles.get_mut(&open)?.about(),))
    })?;
    database.func_wrap("[method]connection.tables", |mut store: Context, (open,): (Open,)| {
        Ok((store.data_mut().handles.get_mut(&open)?.tables(),))
    })?;
    database.func_wrap("[method]connection.words", |mut store: Context, (open,): (Open,)| {
        let connection = store.data_mut().handles.get_mut(&open)?;
        let edition = Lexicon::default().current(connection.as_mut(), &Scope::DEFAULT, &[], |_| {});
        Ok((edition.map(|edition| edition.words.clone()),))
    })?;
    database.func_wrap("[method]connection.words-edition", |_: Context, _: (Open,)| {
        Ok((Ok::<Option<u64>, Error>(None),))
    })?;
    database.func_wrap(
        "[method]connection.describe",
        |mut store: Context, (open, names, depth): (Open, Vec<TableName>, Depth)| {
            Ok((store.data_mut().handles.get_mut(&open)?.describe(&names, depth),))
        },
    )?;
    database.func_wrap(
        "[method]connection.read",
        |mut store: Context, (open, statement, limit): (Open, Statement, Option<u32>)| {
            // One more than the cap shows whether the result goes on.
            let limit = limit.map(|limit| limit.min(LIMITS.max_rows + 1));
            let handles = &mut store.data_mut().handles;
            match handles.get_mut(&open)?.read(&statement, limit) {
                Ok(rows) => Ok((Ok(handles.push(CappedRows::new(rows, limit))?),)),
                Err(error) => Ok((Err(error),)),
            }
        },
    )?;
    database.func_wrap("[method]rows.next", |mut store: Context, (rows,): (Rows,)| {
        Ok((store.data_mut().handles.get_mut(&rows)?.next_encoded(),))
    })?;
    database.func_wrap("[method]rows.notes", |mut store: Context, (rows,): (Rows,)| {
        Ok((store.data_mut().handles.get_mut(&rows)?.notes(),))
    })
}
