//! The caps on a reply.

use crate::arguments::Arguments;
use crate::problem::Result;
use crate::render::Caps;
use crate::wit::settings;

pub fn caps() -> Caps {
    let caps = settings::caps();
    Caps {
        rows: caps.max_rows as usize,
        cell_chars: caps.max_cell_chars as usize,
        bytes: caps.max_result_bytes as usize,
        whole_if_alone: false,
        can_save: false,
    }
}

/// The argument `name` only lowers the cap on rows.
pub fn asked_caps(arguments: &Arguments, name: &str) -> Result<Caps> {
    let caps = caps();
    Ok(Caps { rows: caps.rows.min(arguments.count_within(name, u32::MAX, u32::MAX)? as usize), ..caps })
}
