//! What the guard adds to a read that passes through it.

use std::time::Instant;

use serde_json::json;
use tokio::process::Command;

use crate::support::*;

const CALLS: usize = 2_000;

pub async fn passed_read(rig: &Rig, store: &str) {
    let Some(python) = python() else { return };
    let script = std::path::absolute("tests/mcp_database_server.py").unwrap();
    let mut direct = Command::new(&python);
    let mut guarded = rig.command();
    guarded.args(["mcp", "--", &python]);

    let mut medians = Vec::new();
    for command in [&mut direct, &mut guarded] {
        let mut client = SessionClient::start(command.arg("-B").arg(&script).arg(rig.home()), json!({})).await;
        let mut times = Vec::new();
        for _ in 0..CALLS {
            let start = Instant::now();
            client.call("inspect", "{}").await;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        times.sort_by(f64::total_cmp);
        medians.push(times[CALLS / 2]);
        client.talk.end().await;
    }
    println!("{store}: a read takes {:.2} ms directly, and {:.2} ms through the guard", medians[0], medians[1]);
}
