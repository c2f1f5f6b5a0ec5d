//! An open database.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::{Call, Result};

use crate::api::{Handle, Owned, Text, call, make};
use crate::{Connection, Tables, scan};

/// Only a stuck machine would take this long over a few settings.
const SETUP_TIME: Duration = Duration::from_secs(60);

/// A DuckDB of its own. It ends with the last of its clones and connections.
#[derive(Clone)]
pub struct Instance(Arc<Handles>);

struct Handles {
    instance: Owned,
    _environment: Owned,
}

// SAFETY: all that is done with a shared instance is to connect to it, which any thread may.
unsafe impl Sync for Handles {}

impl Instance {
    /// Starts an empty one in memory, with these options.
    pub fn new(options: &[(&str, String)]) -> Result<Self> {
        Self::open(":memory:", options)
    }

    /// Starts one on a database file.
    pub fn open(path: &str, options: &[(&str, String)]) -> Result<Self> {
        let (names, values): (Vec<_>, Vec<_>) =
            options.iter().map(|(name, value)| (Text::of(name), Text::of(value))).unzip();
        // SAFETY: both lists have the length that is given, and each handle outlives those that are made from it.
        unsafe {
            let environment = make!(environment_create(), environment_destroy)?;
            let instance = make!(
                instance_create_with_options(environment.0, names.as_ptr(), values.as_ptr(), options.len() as u64),
                instance_destroy
            )?;
            call!(instance_attach(instance.0, null(), &Text::of(path), null_mut(), true))?;
            let instance = Self(Arc::new(Handles { instance, _environment: environment }));
            let connection = instance.connect(None, &Call::new(SETUP_TIME))?;
            scan::register(connection.handle.0)?;
            Ok(instance)
        }
    }

    /// Runs statements that change its settings.
    pub fn set_up(self, statements: &[String]) -> Result<Self> {
        let mut connection = self.connect(None, &Call::new(SETUP_TIME))?;
        statements.iter().try_for_each(|sql| connection.execute(sql))?;
        Ok(self)
    }

    /// All that the connection does stops when `call` says so.
    pub fn connect(&self, tables: Option<Arc<dyn Tables>>, call: &Call) -> Result<Connection> {
        Connection::new(self.clone(), tables, call)
    }

    pub(crate) fn handle(&self) -> Handle {
        self.0.instance.0
    }
}
