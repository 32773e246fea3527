//! indoubt: a terminal workbench where people settle what an AI agent's writes leave open.
//!
//! A module uses only those on lower rows. On one row, it uses only those to its right.
//!
//! ```text
//! faces     cli   demo   api   mcp   tui   render (pages as lines, for tui and cli)
//! roles     agent (proposes)   operator (decides)   worker (sends, probes)
//!           audit (verifies, replays)   contract_test   sign_in
//! app       opens an installation, and wires its services together
//! services  integrity   planner   runs   connector   admin   health   registry
//! ground    store   contract   home
//!           telemetry   tasks
//!           domain (pure: values, events, and the state machine of a run)
//! ```

/// With the system's allocator, an eighth of a worker's time went into it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    indoubt::cli::main()
}
