//! `indoubt serve`

use std::path::PathBuf;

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
    /// Speak HTTPS with this certificate, followed by its chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A proxy in front provides TLS, so plain HTTP may be spoken on any address
    #[arg(long, conflicts_with = "tls_cert")]
    behind_proxy: bool,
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
    let protection = match args.tls_cert.zip(args.tls_key) {
        Some((chain, key)) => api::Protection::tls(&chain, &key)?,
        None if args.behind_proxy => api::Protection::Proxy,
        None => api::Protection::None,
    };
    let listener = api::listen(&args.listen, protection).await?;
    context.unapplied_contract().await?.iter().for_each(|warning| tracing::warn!("{warning}"));
    contract.unset_variables(&app.setup.env).iter().for_each(|warning| tracing::warn!("{warning}"));
    app.store.location().unprotected().iter().for_each(|warning| tracing::warn!("{warning}"));
    if let Err(error) = app.connector.share_oauth_tokens(&contract).await {
        tracing::warn!("{}", error.in_full());
    }
    worker.announce().await;
    let url = listener.url();
    context.print(&serde_json::json!({ "url": url }), || vec![line(format!("Listening on {url}"))])?;
    tracing::info!(%url, worker = %worker.id(), "listening");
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
