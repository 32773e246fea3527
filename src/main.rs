//! indoubt: a terminal workbench where people settle what an AI agent's writes leave open.
//!
//! A module uses only those on lower rows. `cli` and `demo` also start the other faces.
//!
//! ```text
//! faces    cli   demo   tui   api, which also serves mcp
//! roles    audit (reviewers)   desk (operators)   intake (agents)   worker (sends, probes, sweeps)
//! trial    tries a contract: on a sandbox, on fixtures, and on recorded runs
//! site     one installation as a process sees it, and what several roles need
//! ground   store   keys   contract   remote
//!          domain (pure: types, the run's state machine, the diff)
//! ```

/// With the system's allocator, an eighth of a worker's time went into it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    indoubt::cli::main()
}
