//! What published SQL needs to know of a connection.

use sqlmoat_adbc::Product;
use sqlmoat_config::drafts::Destination;
use sqlmoat_contract::types::Dialect;

use super::connection::ConnectionConfig;
use super::target::Target;

impl Destination for ConnectionConfig {
    fn name(&self) -> Option<&str> {
        if matches!(self.target, Target::Saved) { None } else { Some(&self.name) }
    }

    fn dialect(&self) -> Dialect {
        self.target.dialect()
    }

    fn has_schemas(&self) -> bool {
        matches!(self.target, Target::Adbc(_) | Target::Server(_))
    }

    fn is_guarded(&self) -> bool {
        match &self.target {
            Target::Flight(_) | Target::Sqlpad(_) => true,
            Target::Adbc(target) if matches!(target.settings.product, Product::Other { .. }) => true,
            Target::Adbc(_) | Target::Server(_) => !self.policy.tables.is_empty(),
            Target::Sample | Target::Sqlite(_) | Target::Directory(_) | Target::DataFile { .. } | Target::Saved => {
                false
            }
        }
    }

    fn takes_writes(&self) -> bool {
        !self.read_only && self.target.takes_writes()
    }
}
