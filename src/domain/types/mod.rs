//! The data that events carry and that state is made of. Nothing here knows how a run moves.

pub mod batch;
pub mod breaker;
pub mod call_session;
pub mod callback;
pub mod case;
pub mod claim;
pub mod command;
pub mod decision;
pub mod delegation;
pub mod incident;
pub mod loss;
pub mod mode;
pub mod observation;
pub mod own_change;
pub mod permit;
pub mod plan;
pub mod policy;
pub mod principal;
pub mod quorum;
pub mod repair;
pub mod run;
pub mod step;
pub mod tool_lesson;
