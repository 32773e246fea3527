//! `indoubt` with no command, and `indoubt open`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::logging;
use super::{Context, output, signals};
use crate::domain::value::error::Result;
use crate::operator::remote::Patience;
use crate::tui::{self, Options};
use crate::worker::Running;

pub async fn run(context: &Context, id: Option<&str>) -> Result<()> {
    tui::require_terminal()?;
    let options = context.workbench()?;
    let session = Arc::new(context.session_with(Patience::Workbench).await?);
    let opening = match id {
        Some(id) => Some(tui::Opening::find(&session, id.trim()).await?),
        None => None,
    };
    session.unlock().await?;
    if let Ok(log) = context.setup.home.log_file() {
        logging::warnings_to(Mutex::new(log));
    }
    // A home that holds the installation's keys needs no server.
    let worker = match context.worker().await? {
        Some(worker) => Some(worker.start().await),
        None => None,
    };
    let options = Options { sessions: vec![session], opening, warning: context.unapplied_contract().await?, ..options };
    let shown = tui::run(options, signals::stop()?).await;
    if let Some(worker) = worker {
        stop_in_order(worker).await?;
    }
    shown
}

async fn stop_in_order(worker: Running) -> Result<()> {
    let again = signals::stop()?;
    let explain = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        output::note("Waiting for the replies to writes that are out. Press Ctrl-C to leave them in doubt.");
        again.await;
    };
    tokio::select! {
        () = worker.stop() => {}
        () = explain => {}
    }
    Ok(())
}
