//! What a process tells those who operate it: log lines, spans and latencies. None of them holds a payload.

mod histogram;
mod state_changes;
mod traces;

pub use histogram::{BUCKETS, COMMITS, Histogram, INTAKES, SENDS};
pub use state_changes::{committed, directory_read, taken_over};
pub use traces::{Exporter, Span};
