//! The server behind a guard, and the guard's session with it.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::{Instant, timeout_at};

use crate::connector::mcp::jsonrpc::Object;
use crate::connector::mcp::{Hello, NoClient, Peer, Session, result_of, revision};
use crate::connector::{Connector, Network};
use crate::contract::scaffold::Draft;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::wire::Delivery;
use crate::domain::value::clock::Rng;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;

/// A session, with the name under which held calls know it.
#[derive(Clone)]
pub struct Current {
    pub id: Digest,
    pub session: Arc<Session>,
}

pub struct Upstream {
    /// `None` for a guard without an installation. Its server then takes no OAuth, and only it sends in the session.
    connector: Option<Arc<Connector>>,
    network: Arc<Network>,
    pub rng: Arc<dyn Rng>,
    pub endpoint: Endpoint,
    peer: Arc<dyn Peer>,
    /// How the client began. If the server ends or forgets the session, the next one begins in the same way.
    hello: Mutex<Hello>,
    current: tokio::sync::Mutex<Option<Current>>,
    knows_initialize: tokio::sync::OnceCell<bool>,
}

fn own_hello() -> Hello {
    Hello::Initialize(revision::own_introduction(false))
}

pub fn unusable(failure: &Delivery) -> Error {
    Kind::Unavailable
        .because(format!("the MCP server cannot be used: {}", result_of(failure).err().unwrap_or_default()))
}

/// A contract in the making, by the name that the server gives itself.
pub fn draft_for(session: &Session) -> Draft {
    Draft::for_server(&Object::of(session.server_info().as_deref()).get::<String>("name").unwrap_or_default())
}

/// Meets a server without an installation, to draft a contract for its tools.
pub async fn survey(endpoint: &Endpoint) -> Result<(Draft, Arc<Vec<Json>>)> {
    let opened = Session::open(&Arc::default(), endpoint, &own_hello(), Arc::new(NoClient::default())).await;
    let session = opened.map_err(|failure| unusable(&failure).hint("Try the server by itself first."))?;
    let tools = session.tools(endpoint).await;
    session.close().await;
    Ok((draft_for(&session), tools.map_err(|failure| unusable(&failure))?))
}

impl Upstream {
    pub fn new(
        connector: Option<Arc<Connector>>,
        rng: Arc<dyn Rng>,
        endpoint: Endpoint,
        peer: Arc<dyn Peer>,
    ) -> Upstream {
        Upstream {
            network: connector.as_ref().map(|connector| connector.mcp.network.clone()).unwrap_or_default(),
            connector,
            rng,
            endpoint,
            peer,
            hello: own_hello().into(),
            current: Default::default(),
            knows_initialize: Default::default(),
        }
    }

    /// Ends any session that there is, and begins one as the client asks.
    pub async fn begin(&self, hello: Hello) -> Result<Current> {
        *self.hello.lock().unwrap_or_else(PoisonError::into_inner) = hello;
        self.close().await;
        self.current().await
    }

    /// Starts the server, or reaches it, if no session is open.
    pub async fn current(&self) -> Result<Current> {
        let mut current = self.current.lock().await;
        if let Some(open) = current.as_ref().filter(|current| current.session.is_open()) {
            return Ok(open.clone());
        }
        let hello = &self.hello.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let open = |endpoint| async move { Session::open(&self.network, &endpoint, hello, self.peer.clone()).await };
        let opened = self.with_token(open).await;
        let session = Arc::new(opened.map_err(|failure| unusable(&failure).hint("Try the server by itself first."))?);
        session.listen();
        let id = self.rng.random();
        if let Some(connector) = &self.connector {
            connector.mcp.enter(id, &session);
        }
        Ok(current.insert(Current { id, session }).clone())
    }

    /// Whether a session is open by `deadline`. If not, the server goes on starting.
    pub async fn has_started_by(self: &Arc<Self>, deadline: Instant) -> Result<bool> {
        let upstream = self.clone();
        let starting = tokio::spawn(async move { upstream.current().await });
        match timeout_at(deadline, starting).await {
            Ok(Ok(started)) => started.map(|_| true),
            Ok(Err(_)) | Err(_) => Ok(false),
        }
    }

    /// Whether the server speaks a revision that begins with `initialize`. A session of its own finds that out.
    pub async fn knows_initialize(&self) -> Result<bool> {
        let meet = |endpoint| async move {
            let session = Session::open(&self.network, &endpoint, &own_hello(), Arc::new(NoClient::default())).await?;
            session.close().await;
            Ok(!session.is_stateless)
        };
        let known = self.knows_initialize.get_or_try_init(|| self.with_token(meet)).await;
        known.copied().map_err(|failure| unusable(&failure))
    }

    /// Runs `call` in the current session, and once more if the token or the session turns out to have lapsed.
    pub async fn with_session<T, F: Future<Output = Result<T, Box<Delivery>>>>(
        &self,
        call: impl Fn(Current, Endpoint) -> F,
    ) -> Result<T> {
        let call = &call;
        let in_session = |endpoint| async move {
            let current = self.current().await.map_err(|error| Delivery::NotSent { why: error.cause })?;
            call(current, endpoint).await
        };
        self.with_token(in_session).await.map_err(|failure| unusable(&failure))
    }

    async fn with_token<T, F: Future<Output = Result<T, Box<Delivery>>>>(
        &self,
        call: impl Fn(Endpoint) -> F,
    ) -> Result<T, Box<Delivery>> {
        if let Some(connector) = &self.connector {
            return connector.with_token(&self.endpoint, call).await;
        }
        match call(self.endpoint.clone()).await {
            Err(failure) if *failure == Delivery::SessionOver => call(self.endpoint.clone()).await,
            outcome => outcome,
        }
    }

    pub async fn tools(&self) -> Result<Arc<Vec<Json>>> {
        self.with_session(|current, endpoint| async move { current.session.tools(&endpoint).await }).await
    }

    pub async fn close(&self) {
        if let Some(current) = self.current.lock().await.take() {
            current.session.close().await;
        }
    }
}
