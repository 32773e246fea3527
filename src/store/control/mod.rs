//! What workers and intake coordinate through: caps, the ledger of repeats, the order of writes, breakers and outboxes.

pub mod alerts;
pub mod breakers;
pub mod caller_tasks;
pub mod caps;
pub mod counts;
pub mod decisions;
pub mod dedup;
pub mod index;
pub mod lanes;
pub mod leases;
pub mod oauth_tokens;
pub mod outbox;
pub mod presence;
pub mod reads;
pub mod request_keys;
pub mod schedule;
pub mod tickets;
pub mod work;
pub mod workers;
