//! The parts of the `indoubt` program, public only for its tests. No Rust API is offered.
#![doc(hidden)]

pub mod api;
pub mod audit;
pub mod cli;
pub mod contract;
pub mod demo;
pub mod desk;
pub mod domain;
pub mod intake;
pub mod keys;
pub mod mcp;
pub mod remote;
pub mod site;
pub mod store;
pub mod trial;
pub mod tui;
pub mod worker;
