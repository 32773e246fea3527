//! The audit log in the database: the one way to commit a change, and the reading of events and payloads.

pub mod change;
pub mod commit;
pub mod committer;
pub mod events;
pub mod group;
pub mod head;
pub mod head_notes;
pub mod noting;
pub mod payloads;
pub mod row_buffer;
mod turn;
pub mod writer;
