//! What the events add up to: runs with their steps and cases, and the directory of operators, agents and policies.

pub mod batch_review;
pub mod case;
pub mod case_summary;
pub mod cause;
pub mod directory;
pub mod run;
pub mod signers;
pub mod step;
pub mod subject;
pub mod ticket;
