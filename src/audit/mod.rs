//! What reviewers can do with the record.

mod verify;

pub use verify::{Break, Verification, verify};
