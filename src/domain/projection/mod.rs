//! What lists, searches, metrics and alerts are made from. No send depends on any of it.

pub mod action_stats;
pub mod alert;
pub mod event_text;
pub mod filter;
pub mod health;
pub mod metric_sample;
pub mod mode_rules;
pub mod query;
pub mod search_term;
pub mod words;
pub mod write_row;
