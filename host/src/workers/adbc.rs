//! The ADBC capability: how the host starts its worker.

use std::io;

use sqlmoat_adbc::{Product, SEARCH_VARIABLES, Settings};
use sqlmoat_worker::{Launch, Scratch, WorkerSource};

use crate::config::{AdbcTarget, Config};
use crate::memory;
use crate::private::PrivateDirectory;
use crate::workers::life;

pub fn source(target: &AdbcTarget, config: &Config) -> io::Result<WorkerSource> {
    let limits = config.limits;
    let settings = Settings {
        hidden: config.own_files.clone(),
        memory_bytes: limits.worker_memory_bytes,
        spill_bytes: limits.spill_bytes,
        timeout: limits.timeout,
        ..target.settings.clone()
    };
    let mut environment = memory::worker_environment();
    environment.extend(SEARCH_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))));
    // Given no keys, an S3 client would ask the machine's metadata service for some.
    environment.extend([("TZ", "UTC".into()), ("AWS_EC2_METADATA_DISABLED", "true".into())]);
    let here = std::env::current_dir().unwrap_or_default();
    let stays = target.keeps_working_directory || settings.directories.iter().any(|granted| here.starts_with(granted));
    let exclusive = match &settings.product {
        // A file takes one writer or many readers.
        Product::Duckdb { scripted, .. } => settings.writable || *scripted,
        // A directory takes one process, even to read it.
        Product::Chdb { path } => settings.writable || path.is_some(),
        // It may hold a file or a database in memory.
        Product::Other { .. } => true,
    };
    let launch = Launch {
        engine: life::ADBC,
        working_directory: (!stays).then(|| settings.directories.first().unwrap_or(&settings.private).clone()),
        exclusive,
        settings: serde_json::to_vec(&settings)?,
        directory: None,
        memory_bytes: limits.worker_memory_bytes,
        environment,
    };
    let scratch: Scratch = || Ok(Box::new(PrivateDirectory::new()?));
    Ok(WorkerSource::with_scratch(settings.product.dialect(), launch, (!exclusive).then_some(scratch)))
}
