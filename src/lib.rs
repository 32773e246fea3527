//! The parts of the `indoubt` program, public only for its tests. No Rust API is offered.
#![doc(hidden)]

pub mod admin;
pub mod agent;
pub mod api;
pub mod app;
pub mod audit;
pub mod cli;
pub mod connector;
pub mod contract;
pub mod contract_test;
pub mod demo;
pub mod domain;
pub mod health;
pub mod home;
pub mod integrity;
pub mod mcp;
pub mod operator;
pub mod planner;
pub mod registry;
pub mod render;
pub mod runs;
pub mod sign_in;
pub mod store;
pub mod tasks;
pub mod telemetry;
pub mod tui;
pub mod worker;
