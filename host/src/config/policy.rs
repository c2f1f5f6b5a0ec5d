//! Fits each connection's policy to its engine.

use std::path::Path;

use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::Given;
use sqlmoat_config::policy::{add_blocks, finish, hashed_tables};

use super::connection::ConnectionConfig;
use super::target::Target;

/// Adds `--block`, gives each policy a key, and checks it against its database.
pub fn complete(connections: &mut [ConnectionConfig], given: &[Given], export_dir: Option<&Path>, faults: &mut Faults) {
    add_blocks(connections.iter_mut().map(|connection| &mut connection.policy).collect(), given, faults);
    for connection in connections.iter_mut().filter(|connection| !connection.policy.tables.is_empty()) {
        faults.check(&connection.name, finish(&mut connection.policy, connection.target.dialect()));
        match connection.sqlite_source(false) {
            Some(source) => source.policy_faults().iter().for_each(|fault| faults.add(&connection.name, fault)),
            None if connection.target.is_files() => {}
            None => {
                let target = &connection.target;
                let policy = &connection.policy;
                policy.faults().iter().for_each(|fault| faults.add(&connection.name, fault));
                // Only these have a catalog that can show a write to stay clear of the policy.
                connection.writable &= is_own_engine(target);
                let has_hash = target.dialect().facts().policy.as_ref().is_some_and(|held| held.masks.hash.is_some());
                for table in hashed_tables(policy) {
                    if !has_hash || !is_own_engine(target) {
                        faults.add(
                            &connection.name,
                            format!("on this engine {table} cannot have a hash, whose key would travel in SQL"),
                        );
                    }
                }
            }
        }
        // A file that the agent adds to a protected table would have its guesses hashed.
        if export_dir
            .and_then(|path| path.canonicalize().ok())
            .is_some_and(|exports| connection.target.overlaps(&exports))
        {
            faults.add(&connection.name, "under a policy, its directory and the export directory must be apart");
        }
    }
}

fn is_own_engine(target: &Target) -> bool {
    match target {
        Target::Server(_) => true,
        Target::Adbc(target) => target.settings.product.is_embedded(),
        _ => false,
    }
}
