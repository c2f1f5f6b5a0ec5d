//! A connection's `block`, `mask`, `rows`, `safe` and `redact`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use sqlmoat_contract::policy::{Mask, Policy, TableRules, Treatment, split_name};
use sqlmoat_contract::settings::Redaction;
use sqlmoat_contract::types::{Dialect, Error};
use sqlmoat_sql::script::{ScriptTokens, slot};

use crate::faults::Faults;
use crate::given::Given;
use crate::keys::Keys;
use crate::setting::BLOCK;

/// Any shorter key could be found by trying.
const MIN_KEY_BYTES: usize = 16;

/// One for the life of the process, so that a reload changes no hash.
static DEFAULT_KEY: LazyLock<Vec<u8>> = LazyLock::new(random_key);

/// Reads `mask`, `block`, `rows`, `safe` and the key for hashes.
pub fn read_keys(keys: &mut Keys<'_>) -> Policy {
    let mut policy = Policy::default();
    for (name, mask) in keys.take::<BTreeMap<String, Mask>>("mask").unwrap_or_default() {
        match split_name(&name) {
            Ok((table, column)) if column != "*" => {
                _ = rules(&mut policy, table).columns.insert(column, Treatment::Mask(mask))
            }
            _ => keys.fault("mask", &format!("\"{name}\" is not TABLE.COLUMN")),
        }
    }
    for name in keys.take::<Vec<String>>("block").unwrap_or_default() {
        if let Err(fault) = policy.block(&name) {
            keys.fault("block", &fault);
        }
    }
    for (table, filter) in keys.take::<BTreeMap<String, String>>("rows").unwrap_or_default() {
        if rules(&mut policy, table.to_ascii_lowercase()).rows.replace(filter).is_some() {
            keys.fault("rows", &format!("{table} has two filters"));
        }
    }
    policy.safe = keys.take::<Vec<String>>("safe").unwrap_or_default();
    policy.safe.iter_mut().for_each(|name| name.make_ascii_lowercase());
    if let Some(key) = keys.secret("hash_key") {
        if key.len() < MIN_KEY_BYTES {
            keys.fault("hash_key", &format!("must have {MIN_KEY_BYTES} bytes or more"));
        }
        policy.hash_key = key.into();
    }
    policy
}

/// Reads `redact` and `redact_patterns`.
pub fn read_redactions(keys: &mut Keys<'_>) -> Vec<Redaction> {
    let mut redactions = Vec::new();
    for kind in keys.take::<Vec<String>>("redact").unwrap_or_default() {
        match kind.as_str() {
            "email" => redactions.push(Redaction::Email),
            "card" => redactions.push(Redaction::Card),
            "access_key" => redactions.push(Redaction::AccessKey),
            _ => keys.fault("redact", &format!("{kind} is not email, card or access_key")),
        }
    }
    for pattern in keys.take::<Vec<String>>("redact_patterns").unwrap_or_default() {
        match regex_lite::Regex::new(&pattern) {
            Ok(_) => redactions.push(Redaction::Pattern(pattern)),
            Err(error) => keys.fault("redact_patterns", &format!("{pattern}: {error}")),
        }
    }
    redactions
}

fn rules(policy: &mut Policy, table: String) -> &mut TableRules {
    policy.tables.entry(table).or_default()
}

/// Adds the rules of `--block`. `policies` has one for each connection.
pub fn add_blocks(mut policies: Vec<&mut Policy>, given: &[Given], faults: &mut Faults) {
    // Rules from every source count: a flag that replaced the file's would unblock them.
    for given in given.iter().filter(|given| given.sets(&BLOCK)) {
        let [only] = policies.as_mut_slice() else {
            faults.add(&given.origin, "is for a single connection; with several, give each its own block in the file");
            continue;
        };
        for name in given.value.split(',').filter(|name| !name.trim().is_empty()) {
            faults.check(&given.origin, only.block(name));
        }
    }
}

/// The tables that have a column with a `hash` mask.
pub fn hashed_tables(policy: &Policy) -> impl Iterator<Item = &String> {
    let is_hashed = |rules: &TableRules| rules.columns.values().any(|rule| *rule == Treatment::Mask(Mask::Hash));
    policy.tables.iter().filter(move |(_, rules)| is_hashed(rules)).map(|(table, _)| table)
}

/// Makes a policy that has rules ready for its engine: it gets a key if it has none, and its claims are numbered.
pub fn finish(policy: &mut Policy, dialect: Dialect) -> Result<(), String> {
    if policy.hash_key.is_empty() {
        policy.hash_key = DEFAULT_KEY.clone();
    }
    number_claims(policy, dialect)
}

/// Writes each `$claims.NAME` of the filters as its engine takes it: see [`Policy::claims`].
fn number_claims(Policy { tables, claims, .. }: &mut Policy, dialect: Dialect) -> Result<(), String> {
    for (table, filter) in tables
        .iter_mut()
        .filter_map(|(table, rules)| Some((table, rules.rows.as_mut().filter(|filter| filter.contains('$'))?)))
    {
        let numbered = ScriptTokens::of(filter, dialect.facts()).map_err(Error::from).and_then(|tokens| {
            tokens.replace_placeholders(|name| {
                let name = name
                    .strip_prefix("claims.")
                    .ok_or_else(|| Error::Invalid(format!("${name} is not $claims.NAME")))?;
                let number = slot(claims, name.to_owned());
                Ok(if dialect == Dialect::Sqlite {
                    format!("{}({number})", sqlmoat_sqlite::CLAIM_FUNCTION)
                } else {
                    format!("${number}")
                })
            })
        });
        *filter = numbered.map_err(|error| format!("in the row filter of {table}, {}", error.reason()))?;
    }
    Ok(())
}

fn random_key() -> Vec<u8> {
    let mut key = vec![0; 32];
    getrandom::fill(&mut key).expect("the system has no source of randomness");
    key
}
