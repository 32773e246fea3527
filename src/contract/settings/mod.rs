//! The contract's tables that concern no single system or action.

pub mod alerts;
pub mod limits;
pub mod modes;
pub mod retention;
pub mod schedule;
pub mod sso;
pub mod webhook;
