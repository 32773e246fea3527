//! A task that has panicked is an error to whoever waited for it. The panic itself has gone to standard error.

use tokio::task::JoinError;

use crate::domain::value::error::{Error, Kind};

impl From<JoinError> for Error {
    fn from(panic: JoinError) -> Error {
        Kind::Damaged.because(panic.to_string())
    }
}
