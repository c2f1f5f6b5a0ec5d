//! Folders that have a rule. Each is one table, and no reply may depend on which files it holds.

use sqlmoat_contract::Result;
use sqlmoat_contract::policy::ANY_TABLE;
use sqlmoat_contract::types::Error;

use super::{Catalog, Item, WILDCARDS};

/// A folder's path, and the name of its rule.
pub(super) type Closed = (String, String);

impl Catalog<'_> {
    fn closed(&self) -> &[Closed] {
        self.closed.get_or_init(|| {
            let rules = self.settings.iter().flat_map(|settings| settings.policy.tables.keys());
            let open = Self::of(self.tree, self.root_name, self.call);
            let folder_of = |rule: &String| match open
                .candidates(rule.trim_start_matches("./").trim_end_matches('/'))
                .ok()?
                .as_slice()
            {
                [Item::Folder(path)] => Some((path.clone(), rule.clone())),
                _ => None,
            };
            rules.filter(|rule| *rule != ANY_TABLE).filter_map(folder_of).collect()
        })
    }

    pub(crate) fn is_closed(&self, folder: &str) -> bool {
        self.closed().iter().any(|(path, _)| path == folder)
    }

    /// Refuses a path or a glob that could lead into one, whether or not anything is there.
    pub(super) fn refuse_within_closed(&self, name: &str) -> Result<()> {
        if self.closed().is_empty() || (self.is_closed("") && name.to_lowercase() == self.root_name.to_lowercase()) {
            return Ok(());
        }
        let (fixed, wild) = name.split_at(name.find(WILDCARDS).unwrap_or(name.len()));
        let descends = wild.contains('/') || wild.contains("**");
        // A link on the way may lead into it.
        let through_links = fixed.match_indices('/').filter_map(|(at, _)| {
            let folder = self.tree.resolve(&fixed[..at]).ok()?;
            Some(format!("{folder}{}", &fixed[at..]).trim_start_matches('/').to_lowercase())
        });
        for start in through_links.chain([fixed.to_lowercase()]) {
            for (folder, rule) in self.closed() {
                let inside = format!("{folder}/").trim_start_matches('/').to_lowercase();
                if start.starts_with(&inside) || (descends && inside.starts_with(&start)) {
                    return Err(refusal(name, rule));
                }
            }
        }
        Ok(())
    }

    /// Refuses a folder that has one below it.
    pub(super) fn refuse_around_closed(&self, folder: &str, label: &str) -> Result<()> {
        let is_below = |path: &str| path != folder && (folder.is_empty() || path.starts_with(&format!("{folder}/")));
        match self.closed().iter().find(|(path, _)| is_below(path)) {
            Some((_, rule)) => Err(refusal(label, rule)),
            None => Ok(()),
        }
    }
}

pub(crate) fn refusal(label: &str, rule: &str) -> Error {
    Error::Refused(format!("{label} reads files that policy protects; query them as {rule}"))
}
