//! The one test binary. Stories run on both stores, against a real HTTP shop, and each ends with
//! the invariant checker.

#[macro_use]
mod support;

mod anchors;
mod api;
mod audit;
mod backup;
mod batches;
mod bundles;
mod cli;
mod consent;
mod contract;
mod crashes;
mod deferred;
mod elevation;
mod faulty_runs;
mod gates;
mod guards;
mod hostile_text;
mod masks;
mod outcomes;
mod policies;
mod project;
mod remedies;
mod repeats;
mod replay;
mod retention;
mod reveals;
mod sagas;
mod screens;
mod screenshots;
mod search;
mod tables;
mod tampering;
mod terminal;
mod third_party;
mod transport;
