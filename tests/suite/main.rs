//! The one test binary. Stories run on both stores, against a real HTTP shop, and each ends with
//! the invariant checker.

#[macro_use]
mod support;

mod anchors;
mod api;
mod audit;
mod backup;
mod batches;
mod budgets;
mod bundles;
mod callbacks;
mod clean_data;
mod cli;
mod conflicts;
mod consent;
mod contract;
mod crashes;
mod deferred;
mod drafts;
mod elevation;
mod faulty_runs;
mod gates;
mod guards;
mod hostile_text;
mod identity;
mod intents;
mod masks;
mod mcp_actions;
mod mcp_guard;
mod outages;
mod outcomes;
mod policies;
mod project;
mod reads;
mod reconciliation;
mod remedies;
mod repeats;
mod replay;
mod retention;
mod reveals;
mod rules;
mod sagas;
mod screens;
mod screenshots;
mod search;
mod staging;
mod starts;
mod tables;
mod tampering;
mod terminal;
mod third_party;
mod tickets;
mod transport;
mod trials;
mod webhooks;
