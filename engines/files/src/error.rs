//! Errors that name the file.

use std::fmt::Display;

use sqlmoat_contract::types::Error;

pub(crate) fn in_file(path: &str, fault: impl Display) -> Error {
    Error::Invalid(format!("{path}: {fault}"))
}

pub(crate) fn at_line(path: &str, line: usize, fault: impl Display) -> Error {
    Error::Invalid(format!("{path}, line {line}: {fault}"))
}
