//! `indoubt alerts`

use serde::Serialize;

use super::Context;
use super::output::table;
use crate::contract::Format;
use crate::domain::projection::alert::{Alert, Topic};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::grouped;
use crate::domain::value::time::Span;
use crate::store::SinkStatus;
use crate::worker::Worker;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the places that get alerts, and what waits for each
    List,
    /// Send a test alert to each, from this shell
    Test,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    format: Format,
    on: &'a [Topic],
    #[serde(flatten)]
    status: SinkStatus,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    let session = context.session().await?;
    let app = context.app().await?;
    let contract = app.registry.newest_contract().await?;
    let is_test = matches!(command, Command::Test);
    let mut unreached = None;
    if is_test {
        let worker = Worker::new(app)?;
        for (name, sink) in &contract.alerts {
            sink.webhook
                .resolve(&app.setup.env)
                .map_err(|why| Kind::Invalid.because(format!("the alerts for {name}: {why}")))?;
        }
        app.health
            .raise(&Alert::new(Topic::Test, app.now(), format!("{} is testing the alerts.", session.name)))
            .await?;
        for (name, sink) in &contract.alerts {
            let refused = app.store.sink_status(name).await?.refused;
            worker.deliver_to(name, sink, Span::ZERO).await?;
            let status = app.store.sink_status(name).await?;
            if status.refused > refused {
                unreached = Some(Kind::Unavailable.because(format!("{name} has refused the test")));
            } else if status.waiting > 0 && (status.trouble.is_some() || !app.store.has_live_worker(app.now()).await?) {
                unreached = Some(
                    Kind::Unavailable
                        .because(format!("the test has not reached {name}"))
                        .hint("A worker keeps trying."),
                );
            }
        }
    }
    let mut rows = Vec::new();
    for (name, sink) in &contract.alerts {
        rows.push(Row { name, format: sink.format, on: &sink.topics, status: app.store.sink_status(name).await? });
    }
    let row = |Row { name, format, status, .. }: &Row| {
        [
            (*name).into(),
            format.to_string(),
            grouped(status.waiting),
            grouped(status.delivered),
            grouped(status.refused),
            status.trouble.clone().unwrap_or_default(),
        ]
    };
    let none = "The contract has no `[alerts.NAME]`, so nobody is told.";
    context.print(&rows, || {
        table(["NAME", "FORMAT", "WAITING", "DELIVERED", "REFUSED", "TROUBLE"], rows.iter().map(row), none)
    })?;
    match unreached {
        Some(error) => Err(error),
        None if is_test && rows.is_empty() => Err(Kind::NotFound.because("there is nowhere to send it")),
        None => Ok(()),
    }
}
