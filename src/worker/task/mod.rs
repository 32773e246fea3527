//! The tasks that a worker performs on one step: preparing it, sending it, probing for it and undoing it.

pub mod authorize;
pub mod by_caller;
pub mod call_session;
mod conflicts;
pub mod failing_batch;
pub mod job;
mod late_reply;
pub mod own_writes;
pub mod prepare;
pub mod probe;
pub mod read_after;
pub mod read_back;
pub mod recheck;
pub mod report;
pub mod send;
pub mod sent;
mod shortcut;
pub mod undo;
pub mod undo_guard;
mod undo_preview;
mod undo_turn;
