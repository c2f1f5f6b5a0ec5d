//! Errors that name the file, and their way through DataFusion and back.

use std::fmt::Display;

use datafusion::error::DataFusionError;
use sqlmoat_contract::types::Error;

pub(crate) fn in_file(path: &str, fault: impl Display) -> Error {
    Error::Invalid(format!("{path}: {fault}"))
}

pub(crate) fn at_line(path: &str, line: usize, fault: impl Display) -> Error {
    Error::Invalid(format!("{path}, line {line}: {fault}"))
}

pub(crate) fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// An error of ours, however DataFusion and its readers have wrapped it.
pub(crate) fn find_cause<E: std::error::Error + 'static>(error: &DataFusionError) -> Option<&E> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
        .find_map(|error| error.downcast_ref())
}

pub(crate) fn from_engine(error: DataFusionError) -> Error {
    if let Some(ours) = find_cause::<Error>(&error) {
        return ours.clone();
    }
    match error.find_root() {
        DataFusionError::ResourcesExhausted(reason) => Error::TooLarge(format!(
            "the query needs more memory than the worker has for it, even with spilling ({reason})"
        )),
        DataFusionError::Internal(reason) => Error::Invalid(reason.clone()),
        root => Error::Invalid(root.message().split_whitespace().collect::<Vec<_>>().join(" ")),
    }
}
