//! The table function through which DuckDB reads Arrow batches, on several threads and in their order.

use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Schema, SchemaRef};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, locked};

use crate::api::{Handle, Opaque, Out, Owned, Text, call, get, make};
use crate::callbacks::{Link, answer};
use crate::{Arguments, Batches, Comparison, FUNCTION, Table, comparisons, parameters};

/// The most rows that DuckDB takes at once.
const CHUNK_ROWS: u64 = 2048;
/// A table with fewer rows than this for each thread is not worth waking it for.
const ROWS_PER_THREAD: u64 = 32 * CHUNK_ROWS;

const TYPE_ANY: u32 = 3;
const ANY_POSITIONAL: u32 = 2;
const ANY_NAMED: u32 = 4;

/// One place where a statement reads a table.
struct Bound {
    table: Table,
    link: Arc<Link>,
    comparisons: Mutex<Vec<Comparison>>,
}

/// One pass over a table, which its threads share.
struct Pass {
    columns: SchemaRef,
    batches: Mutex<std::iter::Enumerate<Batches>>,
}

/// One thread's part in a pass.
struct Reader {
    importer: Owned,
    /// What the importer takes, which changes where a batch has a dictionary and the last had none.
    schema: SchemaRef,
    /// The place of its current batch, by which DuckDB keeps the rows in order.
    batch: usize,
}

/// Registers it for the whole instance.
///
/// # Safety
/// `connection` is live.
pub(crate) unsafe fn register(connection: Handle) -> Result<()> {
    // SAFETY: each handle is live.
    unsafe {
        let factory = get!(connection_get_factory(connection))?;
        let function = make!(table_function_create(factory), table_function_destroy)?;
        let any = make!(factory_create_type_from_id(factory, TYPE_ANY, null(), null(), 0), logical_type_destroy)?;
        let signature = get!(table_function_get_signature(function.0))?;
        call!(function_signature_add_parameter(signature, &Text::of("name"), any.0, null_mut(), ANY_POSITIONAL))?;
        call!(function_signature_add_parameter(signature, &Text::of("options"), any.0, null_mut(), ANY_NAMED))?;
        call!(table_function_set_name(function.0, &Text::of(FUNCTION)))?;
        call!(table_function_set_projection_pushdown(function.0, true))?;
        call!(table_function_set_bind_callback(function.0, bind))?;
        call!(table_function_set_filter_pushdown_callback(function.0, note_comparisons))?;
        call!(table_function_set_init_global_callback(function.0, start_pass))?;
        call!(table_function_set_init_local_callback(function.0, start_reader))?;
        call!(table_function_set_exec_callback(function.0, read))?;
        call!(table_function_set_partition_data_callback(function.0, tell_place))?;
        call!(connection_register_table_function(connection, function.0))
    }
}

unsafe extern "C" fn bind(info: Handle, result: Handle, context: Handle, error: Out) {
    let link = Link::of_caller();
    // SAFETY: the handles live through the callback, and a field is copied while its schema lives.
    unsafe {
        answer(&link, error, || {
            let table = link.tables()?.open(arguments(info, context)?)?;
            let importer = importer(context, &table.schema)?;
            let schema = make!(arrow_importer_get_schema(importer.0), schema_destroy)?;
            for index in 0..table.schema.fields().len() {
                let mut name = Text::of("");
                let column_type = get!(schema_get_field(schema.0, index as u64, &mut name))?;
                call!(table_function_bind_add_result_column(result, &name, column_type))?;
            }
            if let Some(rows) = table.rows {
                call!(table_function_bind_set_cardinality(result, rows, false))?;
            }
            let bound = Bound { table, link: link.clone(), comparisons: Mutex::default() };
            call!(function_bind_set_bind_data(info, &mut Opaque::of(bound)))
        });
    }
}

/// As [`answer`], for a callback that comes after `bind`, and is given what that set.
unsafe fn answer_bound(bind_data: Result<Handle>, error: Out, work: impl FnOnce(&Bound) -> Result<()>) {
    // SAFETY: the callers' promise.
    unsafe {
        match bind_data.map(|bound| &*bound.cast::<Bound>()) {
            Ok(bound) => answer(&bound.link, error, || work(bound)),
            Err(fault) => answer(&Link::default(), error, || Err(fault)),
        }
    }
}

unsafe extern "C" fn note_comparisons(info: Handle, context: Handle, error: Out) {
    // SAFETY: the handles live through the callback.
    unsafe {
        answer_bound(get!(table_function_filter_pushdown_get_bind_data(info)), error, |bound| {
            let offered = comparisons::offered(info, context, &bound.table.schema)?;
            // A later offer has all that still holds.
            *locked(&bound.comparisons) = offered;
            Ok(())
        });
    }
}

unsafe fn arguments(info: Handle, context: Handle) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    let mut counts = [0; 4];
    // SAFETY: the handles are those of a running callback.
    unsafe {
        let [fixed, positional, fixed_named, named] = &mut counts;
        call!(function_bind_get_arg_count(info, fixed, positional, fixed_named, named))?;
        for index in 0..counts.iter().sum() {
            let value = make!(function_bind_get_arg_value(info, index), value_destroy)?;
            let value = parameters::to_json(get!(context_get_factory(context))?, &value)?;
            match get!(function_bind_get_arg_name(info, index))?.read() {
                name if name.is_empty() => arguments.positional.push(value),
                name => _ = arguments.named.insert(name.to_lowercase(), value),
            }
        }
    }
    Ok(arguments)
}

unsafe fn importer(context: Handle, schema: &Schema) -> Result<Owned> {
    let mut schema = FFI_ArrowSchema::try_from(schema)?;
    // SAFETY: the context is that of a running callback, and the schema is only read.
    unsafe { make!(arrow_importer_create(context, &mut schema, CHUNK_ROWS), arrow_importer_destroy) }
}

unsafe extern "C" fn start_pass(info: Handle, _context: Handle, error: Out) {
    // SAFETY: `info` lives through the callback.
    unsafe {
        answer_bound(get!(table_function_init_global_get_bind_data(info)), error, |bound| {
            let table = &bound.table;
            let comparisons = locked(&bound.comparisons);
            let mut wanted = Vec::new();
            for index in 0..get!(table_function_init_global_get_column_count(info))? {
                wanted.push(get!(table_function_init_global_get_column_index(info, index))? as usize);
            }
            let columns = Arc::new(table.schema.project(&wanted)?);
            let pass = Pass { batches: Mutex::new((table.scan)(columns.clone(), &comparisons).enumerate()), columns };
            let threads = table.rows.unwrap_or(u32::MAX.into()).div_ceil(ROWS_PER_THREAD).max(1);
            call!(table_function_init_global_set_max_threads(info, threads))?;
            call!(table_function_init_global_set_global_state(info, &mut Opaque::of(pass)))
        });
    }
}

unsafe extern "C" fn start_reader(info: Handle, context: Handle, error: Out) {
    // SAFETY: the handles live through the callback, and the global state is the pass that `start_pass` set.
    unsafe {
        answer_bound(get!(table_function_init_local_get_bind_data(info)), error, |_| {
            let pass = &*get!(table_function_init_local_get_global_state(info))?.cast::<Pass>();
            let reader = Reader { importer: importer(context, &pass.columns)?, schema: pass.columns.clone(), batch: 0 };
            call!(table_function_init_local_set_local_state(info, &mut Opaque::of(reader)))
        });
    }
}

/// Gives the next chunk. Giving none ends this thread's part.
unsafe extern "C" fn read(info: Handle, context: Handle, error: Out) {
    // SAFETY: the states are those that were set above, and the local one is this thread's alone. The importer takes
    // the array over, and the output's vectors keep it alive.
    unsafe {
        answer_bound(get!(table_function_exec_get_bind_data(info)), error, |_| {
            let pass = &*get!(table_function_exec_get_global_state(info))?.cast::<Pass>();
            let reader = &mut *get!(table_function_exec_get_local_state(info))?.cast::<Reader>();
            let chunk = loop {
                let chunk = make!(arrow_importer_next_chunk(reader.importer.0), data_chunk_destroy)?;
                if !chunk.0.is_null() {
                    break chunk;
                }
                let Some((place, batch)) = pass.next()? else { return Ok(()) };
                reader.batch = place;
                if !types(&reader.schema).eq(types(batch.schema_ref())) {
                    reader.importer = importer(context, batch.schema_ref())?;
                    reader.schema = batch.schema();
                }
                let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
                call!(arrow_importer_append(reader.importer.0, &mut array, true, true))?;
            };
            let output = get!(table_function_exec_get_output_chunk(info))?;
            for column in 0..pass.columns.fields().len() as u64 {
                let from = get!(data_chunk_get_vector(chunk.0, column))?;
                call!(vector_reference(get!(data_chunk_get_vector(output, column))?, from))?;
            }
            call!(vector_set_size(get!(data_chunk_get_vector(output, 0))?, get!(data_chunk_get_size(chunk.0))?))
        });
    }
}

unsafe extern "C" fn tell_place(info: Handle, _context: Handle, error: Out) {
    // SAFETY: as in `read`.
    unsafe {
        answer_bound(get!(table_function_partition_data_get_bind_data(info)), error, |_| {
            let reader = &*get!(table_function_partition_data_get_local_state(info))?.cast::<Reader>();
            call!(table_function_partition_data_set_batch_index(info, reader.batch as u64))
        });
    }
}

impl Pass {
    fn next(&self) -> Result<Option<(usize, RecordBatch)>> {
        // The thread that panicked has the cause.
        let Ok(mut batches) = self.batches.lock() else { return Ok(None) };
        let Some((place, batch)) = batches.next() else { return Ok(None) };
        let batch = batch?;
        // DuckDB takes the buffers for the types that it was told, and would read past their ends.
        if !types(batch.schema_ref()).map(of_values).eq(types(&self.columns).map(of_values)) {
            return Err(Error::Invalid(
                "a table's columns changed while it was being read; run the query again".into(),
            ));
        }
        Ok(Some((place, batch)))
    }
}

fn types(schema: &Schema) -> impl Iterator<Item = &DataType> {
    schema.fields().iter().map(|field| field.data_type())
}

fn of_values(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}
