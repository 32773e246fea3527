//! The rows that serve lists, searches and metrics. They follow from the events, and can be rebuilt from them.

pub mod batches;
pub mod case_rows;
mod earlier_batches;
pub mod filter;
pub mod folded;
pub mod incidents;
pub mod list_filter;
pub mod metrics;
pub mod queues;
pub mod reader;
pub mod rebuild;
pub mod rows;
pub mod search;
pub mod ticket_rows;
pub mod word_rows;
pub mod write_rows;
pub mod write_tests;
pub mod writes;
