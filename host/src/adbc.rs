//! The ADBC capability: how the host starts its worker.

use std::io;

use sqlmoat_adbc::{SEARCH_VARIABLES, Settings};
use sqlmoat_worker::{Launch, WorkerSource};

use crate::config::{AdbcTarget, Config};
use crate::{memory, worker};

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
    let launch = Launch {
        engine: worker::ADBC,
        working_directory: (!stays).then(|| settings.directories.first().unwrap_or(&settings.private).clone()),
        exclusive: true,
        settings: serde_json::to_vec(&settings)?,
        directory: None,
        memory_bytes: limits.worker_memory_bytes,
        environment,
    };
    Ok(WorkerSource::new(settings.product.dialect(), launch))
}
