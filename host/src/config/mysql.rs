use std::path::Path;

use super::server::Server;

pub fn from_url(_scheme: &str, _rest: &str, _directory: &Path) -> Option<Result<Box<dyn Server>, String>> {
    None
}
