//! `indoubt serve`

use super::output::{self, line};
use super::{Context, signals};
use crate::api;
use crate::domain::value::error::Result;
use crate::mcp::GuardedServers;
use crate::worker::Worker;

#[derive(clap::Args)]
pub struct Serve {
    /// The address of the API. Port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:7878", value_name = "ADDR")]
    listen: String,
}

pub async fn run(context: &Context, args: Serve) -> Result<()> {
    let app = context.app().await?;
    let stop = signals::stop()?;
    let worker = Worker::new(app)?;
    let contract = app.registry.newest_contract().await?;
    let (listener, address) = api::listen(&args.listen).await?;
    context.warn_of_unapplied_contract().await?;
    contract.unset_variables(&app.setup.env).iter().for_each(|warning| output::warn(warning));
    app.store.location().unprotected().iter().for_each(|warning| output::warn(warning));
    if !address.ip().is_loopback() {
        output::warn("the API speaks plain HTTP, so put a TLS proxy in front of it: agents' tokens pass through it");
    }
    if let Err(error) = app.connector.share_oauth_tokens(&contract).await {
        output::warn(&error.in_full());
    }
    worker.announce().await;
    let url = format!("http://{address}");
    context.print(&serde_json::json!({ "url": url }), || vec![line(format!("Listening on {url}"))])?;
    let guarded = GuardedServers::start();
    let api = async {
        tokio::select! {
            () = stop => {}
            () = api::serve(app.clone(), listener, guarded.clone()) => {}
        }
    };
    worker.serve(api).await;
    guarded.end_all().await;
    Ok(())
}
