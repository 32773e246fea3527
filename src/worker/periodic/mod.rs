//! What a worker does on a timer, apart from any one run.

pub mod alerts;
pub mod maintenance;
pub mod modes;
pub mod outbox;
pub mod reconcile;
pub mod schedule;
mod sessions;
mod standing;
