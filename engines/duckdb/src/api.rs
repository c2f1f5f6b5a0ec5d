//! The functions of `duckdb_v2.h` that are used. That interface is not yet stable, so only the shipped library is loaded.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use libloading::Library;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

/// Any of DuckDB's objects.
pub(crate) type Handle = *mut c_void;
/// Where DuckDB writes a handle.
pub(crate) type Out = *mut Handle;
pub(crate) type Callback = unsafe extern "C" fn(info: Handle, context: Handle, error: Out);
type BindCallback = unsafe extern "C" fn(info: Handle, result: Handle, context: Handle, error: Out);
type Destroy = unsafe extern "C" fn(Out) -> u32;

/// Borrowed bytes.
#[repr(C)]
pub(crate) struct Text(*const u8, u64);

impl Text {
    pub(crate) fn of(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(bytes.as_ref().as_ptr(), bytes.as_ref().len() as u64)
    }

    /// # Safety
    /// What it points to must still be there.
    pub(crate) unsafe fn read(&self) -> String {
        if self.1 == 0 {
            return String::new();
        }
        // SAFETY: the caller's promise.
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(self.0, self.1 as usize) }).into()
    }
}

/// A value of ours that DuckDB keeps, and drops when it is done.
#[repr(C)]
pub(crate) struct Opaque {
    pointer: Handle,
    destroy: unsafe extern "C" fn(Handle),
    equals: Option<unsafe extern "C" fn(Handle, Handle) -> bool>,
}

impl Opaque {
    pub(crate) fn of<T: Send>(value: T) -> Self {
        unsafe extern "C" fn destroy<T>(pointer: Handle) {
            // SAFETY: it is the box made below, and DuckDB destroys it once.
            drop(unsafe { Box::from_raw(pointer.cast::<T>()) });
        }
        Self { pointer: Box::into_raw(Box::new(value)).cast(), destroy: destroy::<T>, equals: None }
    }
}

/// A handle that is ours to destroy.
pub(crate) struct Owned(pub(crate) Handle, pub(crate) Destroy);

// SAFETY: none of DuckDB's objects belongs to a thread.
unsafe impl Send for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the function is the one for this kind of handle, and takes a null one too.
        unsafe { self.1(&mut self.0) };
    }
}

macro_rules! functions {
    (destroyers: $($destroy:ident)*; plain: $($plain:ident($($kind:ty),*))*; fallible: $($name:ident($($type:ty),*))*) => {
        /// Each returns zero for success. A fallible one takes one more argument, for its error.
        pub(crate) struct Api {
            $(pub(crate) $destroy: Destroy,)*
            $(pub(crate) $plain: unsafe extern "C" fn($($kind),*) -> u32,)*
            $(pub(crate) $name: unsafe extern "C" fn($($type,)* Out) -> u32,)*
            library: Library,
        }

        impl Api {
            fn find(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of this release's header, and the library stays loaded.
                unsafe {
                    Ok(Self {
                        $($destroy: *library.get(concat!("duckdb_v2_", stringify!($destroy)).as_bytes())?,)*
                        $($plain: *library.get(concat!("duckdb_v2_", stringify!($plain)).as_bytes())?,)*
                        $($name: *library.get(concat!("duckdb_v2_", stringify!($name)).as_bytes())?,)*
                        library,
                    })
                }
            }
        }
    };
}

functions! {
    destroyers:
    arrow_importer_destroy arrow_result_destroy connection_destroy data_chunk_destroy environment_destroy
    error_info_destroy instance_destroy logical_type_destroy qname_destroy replacement_scan_destroy schema_destroy
    sql_statement_destroy statement_iterator_destroy table_function_destroy token_iterator_destroy value_destroy;

    plain:
    error_info_get_text(Handle, *mut Text)
    error_info_set_code(Handle, u32)
    error_info_set_text(Handle, *const Text);

    fallible:
    arrow_importer_append(Handle, *mut FFI_ArrowArray, bool, bool)
    arrow_importer_create(Handle, *mut FFI_ArrowSchema, u64, Out)
    arrow_importer_get_schema(Handle, Out)
    arrow_importer_next_chunk(Handle, Out)
    arrow_result_get_schema(Handle, *mut FFI_ArrowSchema)
    arrow_result_step(Handle, *mut FFI_ArrowArray, *mut u32)
    arrow_result_wait(Handle)
    connection_create(Handle, Out)
    connection_get_factory(Handle, Out)
    connection_interrupt(Handle)
    connection_register_table_function(Handle, Handle)
    connection_register_replacement_scan(Handle, Handle)
    context_get_factory(Handle, Out)
    data_chunk_get_size(Handle, *mut u64)
    data_chunk_get_vector(Handle, u64, Out)
    environment_create(Out)
    expression_column_ref_get_index(Handle, *mut u64)
    expression_constant_get_value(Handle, Out)
    expression_get_child(Handle, u64, Out)
    expression_get_child_count(Handle, *mut u64)
    expression_get_type(Handle, *mut u32)
    factory_create_type_from_id(Handle, u32, *const Text, *const Handle, u64, Out)
    factory_create_type_from_text(Handle, *const Text, Out)
    function_bind_get_arg_count(Handle, *mut u64, *mut u64, *mut u64, *mut u64)
    function_bind_get_arg_name(Handle, u64, *mut Text)
    function_bind_get_arg_value(Handle, u64, Out)
    function_bind_set_bind_data(Handle, *mut Opaque)
    function_signature_add_parameter(Handle, *const Text, Handle, Handle, u32)
    instance_attach(Handle, *const Text, *const Text, Handle, bool)
    instance_create_with_options(Handle, *const Text, *const Text, u64, Out)
    library_version(*mut Text)
    logical_type_get_id(Handle, *mut u32)
    parse_sql(Handle, *const c_char, Out)
    qname_get_part(Handle, u64, *mut Text)
    qname_get_part_count(Handle, *mut u64)
    replacement_scan_create(Handle, Out)
    replacement_scan_get_name(Handle, Out)
    replacement_scan_set_alias(Handle, *const Text)
    replacement_scan_set_callback(Handle, Callback)
    replacement_scan_set_subquery(Handle, *const Text)
    schema_get_field(Handle, u64, *mut Text, Out)
    sql_statement_get_parameter_count(Handle, *mut u64)
    sql_statement_get_parameter_name(Handle, u64, *mut Text)
    sql_statement_get_type(Handle, *mut u32)
    statement_execute_arrow(Handle, Handle, *const Text, *const Handle, u64, u64, Out)
    statement_iterator_next(Handle, Out)
    table_function_bind_add_result_column(Handle, *const Text, Handle)
    table_function_bind_set_cardinality(Handle, u64, bool)
    table_function_create(Handle, Out)
    table_function_exec_get_global_state(Handle, Out)
    table_function_exec_get_local_state(Handle, Out)
    table_function_exec_get_output_chunk(Handle, Out)
    table_function_exec_get_bind_data(Handle, Out)
    table_function_filter_pushdown_get_bind_data(Handle, Out)
    table_function_filter_pushdown_get_column_index(Handle, u64, *mut u64)
    table_function_filter_pushdown_get_filter(Handle, u64, Out)
    table_function_filter_pushdown_get_filter_count(Handle, *mut u64)
    table_function_get_signature(Handle, Out)
    table_function_init_global_get_bind_data(Handle, Out)
    table_function_init_global_get_column_count(Handle, *mut u64)
    table_function_init_global_get_column_index(Handle, u64, *mut u64)
    table_function_init_global_set_global_state(Handle, *mut Opaque)
    table_function_init_global_set_max_threads(Handle, u64)
    table_function_init_local_get_global_state(Handle, Out)
    table_function_init_local_get_bind_data(Handle, Out)
    table_function_init_local_set_local_state(Handle, *mut Opaque)
    table_function_partition_data_get_local_state(Handle, Out)
    table_function_partition_data_get_bind_data(Handle, Out)
    table_function_partition_data_set_batch_index(Handle, u64)
    table_function_set_bind_callback(Handle, BindCallback)
    table_function_set_exec_callback(Handle, Callback)
    table_function_set_filter_pushdown_callback(Handle, Callback)
    table_function_set_init_global_callback(Handle, Callback)
    table_function_set_init_local_callback(Handle, Callback)
    table_function_set_name(Handle, *const Text)
    table_function_set_partition_data_callback(Handle, Callback)
    table_function_set_projection_pushdown(Handle, bool)
    token_iterator_next(Handle, *mut u32, *mut u64, *mut u64)
    tokenize_sql(Handle, *const Text, Out)
    value_cast(Handle, Handle, Handle, Out)
    value_create_bigint(Handle, i64, Out)
    value_create_blob(Handle, *const Text, Out)
    value_create_bool(Handle, bool, Out)
    value_create_date(Handle, i32, Out)
    value_create_decimal(Handle, *const [u64; 2], u8, u8, Out)
    value_create_double(Handle, f64, Out)
    value_create_null(Handle, Handle, Out)
    value_create_timestamp(Handle, i64, Out)
    value_create_timestamp_tz(Handle, i64, Out)
    value_create_varchar(Handle, *const Text, Out)
    value_get_logical_type(Handle, Out)
    value_get_varchar(Handle, *mut Text)
    value_is_null(Handle, *mut bool)
    vector_reference(Handle, Handle)
    vector_set_size(Handle, u64)
}

static API: OnceLock<Api> = OnceLock::new();

/// Loads the library. It must come before any other use of this crate, and before the process is confined.
pub fn load() -> Result<()> {
    let path = crate::library()?;
    // SAFETY: it is the library that the build checked.
    let found = unsafe { Library::new(&path) }.and_then(Api::find).map_err(|error| {
        Error::Unavailable(format!(
            "DuckDB's library cannot be loaded ({error}). Remove that file to have it unpacked again, \
             or set XDG_CACHE_HOME to a directory from which code may run"
        ))
    })?;
    API.get_or_init(|| found);
    Ok(())
}

pub(crate) fn api() -> &'static Api {
    API.get().expect("the library is loaded first")
}

/// Calls a fallible function.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let mut error = std::ptr::null_mut();
        let code = ($crate::api::api().$name)($($argument,)* &mut error);
        $crate::api::outcome(code, error)
    }};
}

/// Calls a fallible function whose last argument receives a value, and gives that value.
macro_rules! get {
    ($name:ident($($argument:expr),*)) => {{
        let mut value = std::mem::zeroed();
        $crate::api::call!($name($($argument,)* &raw mut value)).map(|()| value)
    }};
}

/// As `get`, for a handle that the second function destroys.
macro_rules! make {
    ($name:ident($($argument:expr),*), $destroy:ident) => {
        $crate::api::get!($name($($argument),*)).map(|handle| $crate::api::Owned(handle, $crate::api::api().$destroy))
    };
}

pub(crate) use {call, get, make};

/// # Safety
/// `error` is what the call that returned `code` left, and is not used again.
pub(crate) unsafe fn outcome(code: u32, error: Handle) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let error = Owned(error, api().error_info_destroy);
    let mut text = Text(null_mut(), 0);
    // SAFETY: the text is copied while the error lives.
    let message = unsafe {
        (api().error_info_get_text)(error.0, &mut text);
        text.read()
    };
    let is_memory = message.starts_with("Out of Memory Error") || message.contains("bad_alloc");
    Err(if is_memory { Error::TooLarge(message) } else { Error::Invalid(message.trim().trim_end_matches('.').into()) })
}

/// Such as `v2.0.0`.
pub fn version() -> Result<String> {
    // SAFETY: the text is static.
    unsafe { Ok(get!(library_version())?.read()) }
}

/// Returns to the system what the library's own allocator keeps for the next query, where it has one and is loaded.
pub fn give_back() {
    type Control = unsafe extern "C" fn(*const c_char, *mut c_void, *mut usize, *mut c_void, usize) -> i32;
    // SAFETY: this is jemalloc's `mallctl`, whose purge takes no value. Arena 4096 stands for all of them.
    unsafe {
        if let Some(control) = API.get().and_then(|api| api.library.get::<Control>(b"duckdb_je_mallctl").ok()) {
            control(c"arena.4096.purge".as_ptr(), null_mut(), null_mut(), null_mut(), 0);
        }
    }
}
