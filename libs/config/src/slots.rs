//! The variables that name connections, for a settings screen or a container that has no file.

/// Each holds `[NAME=]TARGET`.
pub const SLOTS: [&str; 3] = ["SQLMOAT_SERVER_1", "SQLMOAT_SERVER_2", "SQLMOAT_SERVER_3"];

/// What follows a slot's name in each of its variables. The first is the target's.
pub const ENDINGS: [&str; 4] = ["", "_USERNAME", "_PASSWORD", "_SKIP_VERIFY"];

pub(crate) fn variables() -> impl Iterator<Item = String> {
    SLOTS.into_iter().flat_map(|slot| ENDINGS.map(|ending| format!("{slot}{ending}")))
}
