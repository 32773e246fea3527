//! Turns a case into the page that an operator reads. The workbench and the command line both show that page.

pub mod approval;
pub mod build;
pub mod comparison;
pub mod describe;
pub mod earlier_write;
pub(super) mod editable;
pub mod facts;
pub(super) mod field;
mod findings;
pub mod form;
pub mod held_call;
pub mod history;
pub mod kinds;
pub mod offer;
pub mod offers;
pub mod page;
pub mod raw;
pub mod steps;
