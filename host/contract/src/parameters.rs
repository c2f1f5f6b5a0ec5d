//! What every engine checks and converts before it binds parameters.

use crate::Result;
use crate::types::{Error, Statement};

/// A missing parameter must not become NULL, nor a spare one be ignored.
pub fn confirm_parameter_count(wanted: usize, statement: &Statement) -> Result<()> {
    match statement.params.len() {
        given if given == wanted => Ok(()),
        given => Err(Error::Invalid(format!("the SQL takes {wanted} parameter(s), but params has {given}"))),
    }
}

/// A decimal parameter as Arrow's 128-bit decimals hold it: units, precision and scale.
pub fn parse_decimal(digits: &str) -> Result<(i128, u8, i8)> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = (whole.trim_start_matches(['-', '0']).len() + fraction.len()).max(1);
    match format!("{whole}{fraction}").parse() {
        Ok(units) if precision <= 38 => Ok((units, precision as u8, fraction.len() as i8)),
        _ => Err(Error::Invalid("a decimal parameter has more than 38 digits".into())),
    }
}
