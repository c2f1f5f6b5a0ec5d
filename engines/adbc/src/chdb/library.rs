//! chDB's C interface. Its ADBC driver is in the same library, but loses types and has no output formats.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::Arc;

use libloading::Library;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

type Handle = *mut c_void;
type Texts = *const *const c_char;
type Lengths = *const usize;
type Run =
    unsafe extern "C" fn(Handle, *const u8, usize, *const u8, usize, Texts, Lengths, Texts, Lengths, usize) -> Handle;
type Count = unsafe extern "C" fn(Handle) -> u64;

/// What a statement does, by ClickHouse's own parser.
#[repr(C)]
pub(super) struct Analysis {
    size: u32,
    pub(super) statements: u32,
    flags: u32,
    pub(super) class: u32,
}

pub(super) struct Api {
    connect: unsafe extern "C" fn(c_int, Texts) -> *mut Handle,
    close: unsafe extern "C" fn(*mut Handle),
    classify: unsafe extern "C" fn(Handle, *const u8, usize, *const u8, usize, *mut Analysis) -> c_int,
    query: Run,
    stream: Run,
    fetch: unsafe extern "C" fn(Handle, Handle) -> Handle,
    cancel: unsafe extern "C" fn(Handle, Handle),
    destroy: unsafe extern "C" fn(Handle),
    error: unsafe extern "C" fn(Handle) -> *const c_char,
    buffer: unsafe extern "C" fn(Handle) -> *const u8,
    length: unsafe extern "C" fn(Handle) -> usize,
    rows_read: Count,
    bytes_read: Count,
    rows_written: Count,
    _library: Library,
}

impl Api {
    pub(super) fn new(library: Library) -> Result<Arc<Self>, libloading::Error> {
        // SAFETY: each type is the one that `chdb.h` declares, and the library is kept as long as they are.
        unsafe {
            // Its handlers would keep a crash from ending the worker at once.
            library.get::<unsafe extern "C" fn(c_int)>(b"chdb_set_signal_handlers_enabled")?(0);
            Ok(Arc::new(Self {
                connect: *library.get(b"chdb_connect")?,
                close: *library.get(b"chdb_close_conn")?,
                classify: *library.get(b"chdb_classify_query_n")?,
                query: *library.get(b"chdb_query_with_params_n")?,
                stream: *library.get(b"chdb_stream_query_with_params_n")?,
                fetch: *library.get(b"chdb_stream_fetch_result")?,
                cancel: *library.get(b"chdb_stream_cancel_query")?,
                destroy: *library.get(b"chdb_destroy_query_result")?,
                error: *library.get(b"chdb_result_error")?,
                buffer: *library.get(b"chdb_result_buffer")?,
                length: *library.get(b"chdb_result_length")?,
                rows_read: *library.get(b"chdb_result_rows_read")?,
                bytes_read: *library.get(b"chdb_result_bytes_read")?,
                rows_written: *library.get(b"chdb_result_rows_written")?,
                _library: library,
            }))
        }
    }

    pub(super) fn connect(self: &Arc<Self>, arguments: &[String]) -> Option<Link> {
        let arguments = arguments.iter().map(|text| CString::new(text.as_str()).ok()).collect::<Option<Vec<_>>>()?;
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        // SAFETY: the pointers are to as many live C strings as are stated.
        let link = unsafe { (self.connect)(pointers.len() as c_int, pointers.as_ptr()) };
        (!link.is_null()).then(|| Link { api: self.clone(), link, stream: None })
    }
}

/// A connection, with its open stream.
pub(super) struct Link {
    api: Arc<Api>,
    link: *mut Handle,
    stream: Option<Output>,
}

pub(super) struct Output {
    api: Arc<Api>,
    result: Handle,
}

// SAFETY: chDB ties neither to a thread, and each is used by one at a time.
unsafe impl Send for Link {}
// SAFETY: as above.
unsafe impl Send for Output {}

/// SQL, and the names and escaped text of its parameters.
pub(super) struct Bound {
    pub(super) sql: String,
    pub(super) params: Vec<(String, String)>,
}

impl Link {
    fn handle(&self) -> Handle {
        // SAFETY: `link` is from `chdb_connect`, and is open until this is dropped.
        unsafe { *self.link }
    }

    pub(super) fn classify(&mut self, sql: &str) -> Analysis {
        let mut analysis = Analysis { size: size_of::<Analysis>() as u32, statements: 0, flags: 0, class: u32::MAX };
        // SAFETY: the text has the stated length, and the struct states its own size.
        unsafe { (self.api.classify)(self.handle(), sql.as_ptr(), sql.len(), std::ptr::null(), 0, &mut analysis) };
        analysis
    }

    pub(super) fn query(&mut self, bound: &Bound, format: &str) -> Result<Output> {
        self.run(self.api.query, bound, format)
    }

    pub(super) fn start_stream(&mut self, bound: &Bound, format: &str) -> Result<()> {
        self.stream = Some(self.run(self.api.stream, bound, format)?);
        Ok(())
    }

    /// The next part of the stream, which is a whole document in its format.
    pub(super) fn fetch(&mut self) -> Result<Option<Output>> {
        let Some(stream) = &self.stream else { return Ok(None) };
        // SAFETY: the stream is this connection's, and is open.
        let part = self.checked(unsafe { (self.api.fetch)(self.handle(), stream.result) })?;
        if part.bytes().is_empty() {
            self.stream = None;
            return Ok(None);
        }
        Ok(Some(part))
    }

    pub(super) fn is_streaming(&self) -> bool {
        self.stream.is_some()
    }

    fn run(&mut self, run: Run, Bound { sql, params }: &Bound, format: &str) -> Result<Output> {
        let parts = |text: &String| (text.as_ptr().cast::<c_char>(), text.len());
        let (names, name_lengths): (Vec<_>, Vec<_>) = params.iter().map(|(name, _)| parts(name)).unzip();
        let (values, value_lengths): (Vec<_>, Vec<_>) = params.iter().map(|(_, value)| parts(value)).unzip();
        // SAFETY: each text comes with its length, and each array has one entry for each parameter.
        self.checked(unsafe {
            run(
                self.handle(),
                sql.as_ptr(),
                sql.len(),
                format.as_ptr(),
                format.len(),
                names.as_ptr(),
                name_lengths.as_ptr(),
                values.as_ptr(),
                value_lengths.as_ptr(),
                params.len(),
            )
        })
    }

    fn checked(&self, result: Handle) -> Result<Output> {
        if result.is_null() {
            return Err(Error::Unavailable("chDB gave no result".into()));
        }
        let output = Output { api: self.api.clone(), result };
        // SAFETY: the result is live, and its error is null or a C string that lives as long.
        match unsafe { (self.api.error)(result).as_ref().map(|error| CStr::from_ptr(error)) } {
            Some(error) => Err(Error::Invalid(error.to_string_lossy().into())),
            None => Ok(output),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // SAFETY: neither is used again.
        unsafe {
            if let Some(stream) = self.stream.take() {
                (self.api.cancel)(self.handle(), stream.result);
            }
            (self.api.close)(self.link);
        }
    }
}

impl Output {
    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the buffer has that length, and lives as long as the result.
        unsafe {
            match (self.api.length)(self.result) {
                0 => &[],
                length => std::slice::from_raw_parts((self.api.buffer)(self.result), length),
            }
        }
    }

    /// The result's rows, its bytes in memory, and the rows that were written.
    pub(super) fn counts(&self) -> [u64; 3] {
        // SAFETY: the result is live.
        [self.api.rows_read, self.api.bytes_read, self.api.rows_written].map(|count| unsafe { count(self.result) })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { (self.api.destroy)(self.result) }
    }
}
