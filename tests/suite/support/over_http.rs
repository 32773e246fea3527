//! Operators who reach the installation through a server.

use std::sync::Arc;

use indoubt::api;
use indoubt::app::App;
use indoubt::home::OperatorKey;
use indoubt::operator::OperatorSession;
use indoubt::operator::remote::{Patience, RemoteService, ServerAddress};
use jiff::tz::TimeZone;

/// Serves the API in this process, with no worker. Returns its URL.
pub async fn serve_api(app: &Arc<App>) -> String {
    let listener = api::listen("127.0.0.1:0", api::Protection::None).await.unwrap();
    let url = listener.url();
    tokio::spawn(api::serve(app.clone(), listener, indoubt::mcp::GuardedServers::start(), Default::default()));
    url
}

pub fn key_of(app: &App, name: &str) -> OperatorKey {
    app.setup.home.operator_key(&name.parse().unwrap()).unwrap().unwrap().unlock(|| unreachable!()).unwrap()
}

pub async fn session_over_http(app: &App, url: &str, name: &str, patience: Patience) -> Arc<OperatorSession> {
    let (server, who) = (ServerAddress::new(url, None).unwrap(), (name.parse().unwrap(), key_of(app, name)));
    let service = RemoteService::new(server, app.keys.pinned().unwrap(), who, TimeZone::UTC, app.setup.clock.clone());
    let service = service.connect(patience).await.unwrap();
    OperatorSession::on_server(service, app.setup.home.clone(), app.setup.rng.clone()).into()
}
