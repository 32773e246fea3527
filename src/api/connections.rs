//! Accepts connections, and bounds how many there are and how long they may lie idle.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::listener::Listener;

/// Longer than the minute for which proxies usually keep a connection, so that they close it first.
const IDLE_FOR: Duration = Duration::from_secs(75);
/// A new connection gets this long for its first request, before it can be closed to make room.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(1);
/// Longer than any `wait`. A client that has stopped reading would otherwise keep its place for ever.
const LAST_ANSWER_WITHIN: Duration = Duration::from_secs(360);
const HANDSHAKE_WITHIN: Duration = Duration::from_secs(5);
const CLOSE_WITHIN: Duration = Duration::from_secs(3);
const BETWEEN_TRIES: Duration = Duration::from_millis(100);
const WANTED_FILES: u64 = 16_384;

/// Asks the open connections to close, each after the request that it is serving.
#[derive(Clone, Default)]
pub struct Connections(watch::Sender<()>);

impl Connections {
    /// Gives the requests that are under way a moment to be answered.
    pub async fn close(&self) {
        self.0.send_replace(());
        let _ = timeout(CLOSE_WITHIN, self.0.closed()).await;
    }
}

pub async fn serve(Listener { socket, tls, .. }: Listener, routes: Router, Connections(make_room): Connections) {
    // The other half is for the worker's calls and the store.
    let room = Arc::new(Semaphore::new(raise_file_limit() as usize / 2));

    loop {
        let Ok((stream, _)) = socket.accept().await else {
            sleep(BETWEEN_TRIES).await;
            continue;
        };
        let place = loop {
            if room.available_permits() == 0 {
                make_room.send_replace(());
            }
            if let Ok(Ok(place)) = timeout(BETWEEN_TRIES, room.clone().acquire_owned()).await {
                break place;
            }
        };
        let _ = stream.set_nodelay(true);
        let (routes, make_room, tls) = (routes.clone(), make_room.subscribe(), tls.clone());
        tokio::spawn(async move {
            let Some(tls) = tls else { return serve_one(stream, routes, make_room, place).await };
            if let Ok(Ok(stream)) = timeout(HANDSHAKE_WITHIN, tls.accept(stream)).await {
                serve_one(stream, routes, make_room, place).await;
            }
        });
    }
}

async fn serve_one(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    mut make_room: watch::Receiver<()>,
    _place: OwnedSemaphorePermit,
) {
    let mut options = http1::Builder::new();
    options.timer(TokioTimer::new()).header_read_timeout(IDLE_FOR);
    let mut connection =
        std::pin::pin!(options.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    let is_unwanted = async {
        sleep(FIRST_REQUEST_WITHIN).await;
        make_room.changed().await
    };
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = is_unwanted => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(LAST_ANSWER_WITHIN, connection).await;
}

/// Returns how many files this process may have open, up to what it wants.
fn raise_file_limit() -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(WANTED_FILES);
    match limit.current {
        Some(current) if current < wanted => {
            setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).map_or(current, |()| wanted)
        }
        _ => wanted,
    }
}
