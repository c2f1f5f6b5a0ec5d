//! An empty database in memory.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::{Call, Result};

use crate::api::{Owned, Text, call, make};
use crate::callbacks::Link;
use crate::{Connection, Tables, scan};

/// Only a stuck machine would take this long over a few settings.
const SETUP_TIME: Duration = Duration::from_secs(60);

/// A DuckDB of its own, which serves one connection at a time. So no statement can see another that is running.
pub struct Instance {
    pub(crate) handle: Owned,
    _environment: Owned,
    pub(crate) link: Arc<Link>,
}

impl Instance {
    /// Starts it with these options, then runs the statements of `setup`.
    pub fn new(options: &[(&str, String)], setup: &[String]) -> Result<Self> {
        let (names, values): (Vec<_>, Vec<_>) =
            options.iter().map(|(name, value)| (Text::of(name), Text::of(value))).unzip();
        // SAFETY: both lists have the length that is given, and each handle outlives those that are made from it.
        let instance = unsafe {
            let environment = make!(environment_create(), environment_destroy)?;
            let handle = make!(
                instance_create_with_options(environment.0, names.as_ptr(), values.as_ptr(), options.len() as u64),
                instance_destroy
            )?;
            call!(instance_attach(handle.0, null(), &Text::of(":memory:"), null_mut(), true))?;
            Self { handle, _environment: environment, link: Arc::default() }
        };
        let mut connection = Connection::new(instance, None, &Call::new(SETUP_TIME))?;
        // SAFETY: the connection is live.
        unsafe { scan::register(connection.handle.0, &connection.instance.link) }?;
        for sql in setup {
            for statement in connection.parse(sql)? {
                connection.start(&statement, &[])?;
                while connection.next_batch()?.is_some() {}
            }
        }
        Ok(connection.close())
    }

    /// All that the connection does stops when `call` says so. [`Connection::close`] gives the instance back.
    pub fn connect(self, tables: Option<Arc<dyn Tables>>, call: &Call) -> Result<Connection> {
        Connection::new(self, tables, call)
    }
}
