//! `indoubt serve`

use super::logging;
use super::output::line;
use super::{Context, signals};
use crate::api;
use crate::domain::value::error::Result;
use crate::mcp::GuardedServers;
use crate::telemetry;
use crate::worker::Worker;

#[derive(clap::Args)]
pub struct Serve {
    /// The address of the API. Port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:7878", value_name = "ADDR")]
    listen: String,
    #[command(flatten)]
    logging: logging::Options,
}

pub async fn run(context: &Context, args: Serve) -> Result<()> {
    let _log = logging::to_stderr(&args.logging);
    let _exporter = telemetry::Exporter::from_environment()?;
    let app = context.app().await?;
    let stop = signals::stop()?;
    let worker = Worker::new(app)?;
    let contract = app.registry.newest_contract().await?;
    let (listener, address) = api::listen(&args.listen).await?;
    context.unapplied_contract().await?.iter().for_each(|warning| tracing::warn!("{warning}"));
    contract.unset_variables(&app.setup.env).iter().for_each(|warning| tracing::warn!("{warning}"));
    app.store.location().unprotected().iter().for_each(|warning| tracing::warn!("{warning}"));
    if !address.ip().is_loopback() {
        tracing::warn!("the API speaks plain HTTP, so put a TLS proxy in front of it: agents' tokens pass through it");
    }
    if let Err(error) = app.connector.share_oauth_tokens(&contract).await {
        tracing::warn!("{}", error.in_full());
    }
    worker.announce().await;
    let url = format!("http://{address}");
    context.print(&serde_json::json!({ "url": url }), || vec![line(format!("Listening on {url}"))])?;
    tracing::info!(%url, "listening");
    let guarded = GuardedServers::start();
    let connections = api::Connections::default();
    let stopping = tokio::sync::Notify::new();
    let api = async {
        tokio::select! {
        () = stop => {}
        () = api::serve(app.clone(), listener, guarded.clone(), connections.clone()) => {} }
        tracing::info!("stopping once the writes that are out have their replies");
        stopping.notify_one();
    };
    let told_again = async {
        stopping.notified().await;
        signals::stop()?.await;
        Result::<()>::Ok(())
    };
    tokio::select! { () = worker.serve(api) => {} told = told_again => told?, }
    guarded.end_all().await;
    connections.close().await;
    Ok(())
}
