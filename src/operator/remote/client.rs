//! Calls the operator service of a `serve`. Any call can be made twice, so one that gets no answer is made again.

use super::protocol::SIGN_IN_PATH;
use crate::connector::authorities_in;
use crate::contract::SsoClient;
use crate::domain::types::decision::Signed;
use crate::domain::value::address::{is_loopback, is_protected};
use crate::domain::value::digest::to_json;
use crate::sign_in::Welcome;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use jiff::tz::TimeZone;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, watch};
use tokio::time::sleep;
use url::Url;

use super::protocol::{CALL_PATH, Call, Challenge, HELLO_PATH, Hello, Proof, STALE};
use super::server_clock::ServerClock;
use crate::connector::root_cause;
use crate::domain::log::chain::PublicKey;
use crate::domain::value::clock::Clock;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::internal::with_internal_fields;
use crate::home::OperatorKey;
use crate::operator::interface::{OperatorService, Request, Response};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const ANSWER_WITHIN: Duration = Duration::from_secs(300);
/// A connection that has gone silent is given up after a few of these.
const KEEPALIVE: Duration = Duration::from_secs(5);
/// Shorter than the time for which `serve` and the usual proxies keep an idle connection.
const IDLE_FOR: Duration = Duration::from_secs(50);
const BETWEEN_TRIES: Duration = Duration::from_millis(300);

/// How long a call goes on trying while the server cannot be reached.
#[derive(Clone, Copy)]
pub enum Patience {
    Command,
    /// The workbench shows a banner meanwhile, and what was decided goes once the server is back.
    Workbench,
}

/// Where a `serve` is, and whom to trust for its certificate.
#[derive(Clone)]
pub struct ServerAddress {
    /// Without a slash at its end.
    pub url: String,
    http: Client,
}

/// Why an exchange has brought no answer.
enum Failure {
    /// It may work later, and the call may have been made.
    Unreachable(String),
    StaleChallenge,
    Refused(Error),
}

impl ServerAddress {
    pub fn is_one(text: &str) -> bool {
        Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
    }

    /// With `authorities`, which is PEM, only those are trusted.
    pub fn new(url: &str, authorities: Option<&str>) -> Result<ServerAddress> {
        let unfit = |why: &str| Kind::Invalid.because(format!("the server's address {why}"));
        let url = Url::parse(url).map_err(|_| unfit("must start with https://"))?;
        if !is_protected(&url) {
            return Err(unfit("must start with https://").hint("Plain HTTP is only for a server on this machine."));
        }
        if url.query().or(url.fragment()).or(url.password()).is_some() || !url.username().is_empty() {
            return Err(unfit("can have a path, but no user, query or fragment"));
        }
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_WITHIN)
            .timeout(ANSWER_WITHIN)
            .tcp_keepalive(KEEPALIVE)
            .tcp_keepalive_interval(KEEPALIVE)
            .pool_idle_timeout(IDLE_FOR)
            .user_agent(format!("indoubt/{VERSION}"));
        if url.host_str().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        if let Some(pem) = authorities {
            let roots = authorities_in(pem.as_bytes(), "the CA file").map_err(|why| Kind::Invalid.because(why))?;
            builder = builder.tls_certs_only(roots);
        } else if url.scheme() == "http" {
            // Loading the system's roots takes a while.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| Kind::Unavailable.because(root_cause(error)))?;
        Ok(ServerAddress { url: url.as_str().trim_end_matches('/').into(), http })
    }

    /// For the routes that agents use.
    pub fn request(&self, method: reqwest::Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    /// The public key of the installation that it serves.
    pub async fn installation(&self) -> Result<PublicKey> {
        self.hello().await.map(|hello| hello.installation).map_err(|failure| self.error_of(failure))
    }

    /// How its people sign in.
    pub async fn sso_client(&self) -> Result<SsoClient> {
        self.exchange(self.http.get(format!("{}{SIGN_IN_PATH}", self.url)))
            .await
            .map_err(|failure| self.error_of(failure))?
    }

    pub async fn sign_in(&self, key_request: &Signed) -> Result<Welcome> {
        let request = self.http.post(format!("{}{SIGN_IN_PATH}", self.url)).header(CONTENT_TYPE, "application/json");
        self.exchange(request.body(to_json(key_request))).await.map_err(|failure| self.error_of(failure))?
    }

    async fn hello(&self) -> Result<Hello, Failure> {
        self.exchange(self.http.get(format!("{}{HELLO_PATH}", self.url))).await
    }

    async fn exchange<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let unreachable = |error| Failure::Unreachable(root_cause(error));
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        let problem = || Some(serde_json::from_slice::<serde_json::Value>(&body).ok()?["detail"].as_str()?.to_owned());
        let refusal = match status {
            StatusCode::OK => match serde_json::from_slice(&body) {
                Ok(answer) => return Ok(answer),
                Err(_) => self.not_understood(),
            },
            _ if status == STALE => return Err(Failure::StaleChallenge),
            _ if status.is_server_error()
                || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) =>
            {
                return Err(Failure::Unreachable(problem().unwrap_or_else(|| format!("it answers {status}"))));
            }
            StatusCode::UNAUTHORIZED if let Some(why) = problem() => Kind::Unauthenticated.because(why),
            StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST => self.not_understood(),
            _ => Kind::Unavailable
                .because(format!("{} answers {status}", self.url))
                .hint(problem().unwrap_or("Check the address, and any proxy in front of it.".into())),
        };
        Err(Failure::Refused(refusal))
    }

    fn not_understood(&self) -> Error {
        Kind::Unavailable
            .because(format!("{} does not answer as indoubt {VERSION} does", self.url))
            .hint("Check the address, and that you have the same version as the server.")
    }

    fn error_of(&self, failure: Failure) -> Error {
        match failure {
            Failure::Unreachable(why) => {
                let hint = if why.contains("certificate") {
                    "If your company has its own CA, name it with --ca-file as you join or log in."
                } else if self.url.starts_with("http:") {
                    "Check that `indoubt serve` is running there, and whether it needs https://."
                } else {
                    "Check your network, and that `indoubt serve` is running there."
                };
                Kind::Unavailable.because(format!("cannot reach {}: {why}", self.url)).hint(hint)
            }
            Failure::StaleChallenge => Kind::Unavailable
                .because(format!("requests to {} keep reaching different processes", self.url))
                .hint("Its proxy must keep each client with one `serve`."),
            Failure::Refused(error) => error,
        }
    }
}

/// The service of one operator on a server.
pub struct RemoteService {
    line: Arc<Line>,
    patience: Patience,
    changes: OnceLock<watch::Receiver<()>>,
}

/// All that a call needs.
struct Line {
    server: ServerAddress,
    installation: PublicKey,
    operator: Name,
    key: OperatorKey,
    zone: TimeZone,
    clock: Arc<ServerClock>,
    challenge: Mutex<Option<Challenge>>,
    calls: AtomicU64,
}

impl RemoteService {
    /// `installation` is the one that the operator has joined.
    pub fn new(
        server: ServerAddress,
        installation: PublicKey,
        (operator, key): (Name, OperatorKey),
        zone: TimeZone,
        machine: Arc<dyn Clock>,
    ) -> RemoteService {
        let clock = ServerClock::over(machine).into();
        let line =
            Line { server, installation, operator, key, zone, clock, challenge: Mutex::default(), calls: 0.into() };
        RemoteService { line: line.into(), patience: Patience::Command, changes: OnceLock::new() }
    }

    /// Fails at once unless the server takes the operator's key. Later calls have `patience`.
    pub async fn connect(self, patience: Patience) -> Result<RemoteService> {
        self.call(Request::Operator {}).await?;
        Ok(RemoteService { patience, ..self })
    }

    pub(in crate::operator) fn parts(&self) -> (Name, OperatorKey, TimeZone, Arc<dyn Clock>) {
        let Line { operator, key, zone, clock, .. } = &*self.line;
        (operator.clone(), key.clone(), zone.clone(), clock.clone())
    }

    fn patience_with(&self, request: &Request) -> Duration {
        match (self.patience, request) {
            // These are what the workbench's banner rests on.
            (Patience::Workbench, Request::Stamp {} | Request::Status {}) | (Patience::Command, _) => {
                Duration::from_secs(1)
            }
            (Patience::Workbench, _) => Duration::from_secs(600),
        }
    }
}

impl OperatorService for RemoteService {
    fn call(&self, request: Request) -> BoxFuture<'_, Result<Response>> {
        Box::pin(async move { self.line.call(&request, self.patience_with(&request)).await })
    }

    fn changes(&self) -> watch::Receiver<()> {
        let follow = || {
            let (sender, receiver) = watch::channel(());
            let line = self.line.clone();
            tokio::spawn(async move {
                tokio::select! {
                    () = sender.closed() => {}
                    () = line.follow_changes(&sender) => {}
                }
            });
            receiver
        };
        let mut receiver = self.changes.get_or_init(follow).clone();
        receiver.mark_unchanged();
        receiver
    }
}

impl Line {
    async fn call(&self, request: &Request, patience: Duration) -> Result<Response> {
        let body = with_internal_fields(&Call::new(request, &self.zone))
            .map_err(|error| Kind::Invalid.because(error.to_string()))?;
        let (mut first_failed_at, mut may_have_arrived) = (None, false);
        loop {
            let failure = match self.try_once(&body).await {
                // The server's store is down.
                Ok(Err(error)) if error.kind == Kind::Unavailable && request.hands_in() => {
                    Failure::Unreachable(error.cause)
                }
                Ok(answer) => return answer,
                Err(failure) => failure,
            };
            may_have_arrived |= matches!(failure, Failure::Unreachable(_));
            if matches!(failure, Failure::Refused(_))
                || first_failed_at.get_or_insert_with(Instant::now).elapsed() > patience
            {
                let error = self.server.error_of(failure);
                let unknown = "What you handed in may have arrived. Look at it again before you repeat it.";
                return Err(if may_have_arrived && request.hands_in() { error.hint(unknown) } else { error });
            }
            if may_have_arrived {
                sleep(BETWEEN_TRIES).await;
            }
        }
    }

    async fn try_once(&self, body: &str) -> Result<Result<Response>, Failure> {
        let challenge = self.challenge().await?;
        let proof = Proof {
            installation: self.installation,
            operator: self.operator.clone(),
            challenge,
            number: self.calls.fetch_add(1, Ordering::Relaxed),
            body: Digest::of(&[body.as_bytes()]),
        };
        let request = self.server.http.post(format!("{}{CALL_PATH}", self.server.url));
        let request =
            request.header(AUTHORIZATION, proof.signed_by(&self.key)).header(CONTENT_TYPE, "application/json");
        let answer = self.server.exchange(request.body(body.to_owned())).await;
        if let Err(Failure::StaleChallenge) = answer {
            self.challenge.lock().await.take_if(|known| *known == challenge);
        }
        answer
    }

    async fn challenge(&self) -> Result<Challenge, Failure> {
        let mut known = self.challenge.lock().await;
        if let Some(challenge) = *known {
            return Ok(challenge);
        }
        let hello = self.server.hello().await?;
        if hello.installation != self.installation {
            let cause =
                format!("{} serves another installation than the one that this home has joined", self.server.url);
            return Err(Failure::Refused(Kind::Forbidden.because(cause).hint("To join that one, use another --home.")));
        }
        self.clock.set(hello.now);
        Ok(*known.insert(hello.challenge))
    }

    /// Each call returns once something has changed that the operator may see.
    async fn follow_changes(&self, changes: &watch::Sender<()>) {
        let mut known = None;
        loop {
            match self.call(&Request::NextChange { known }, BETWEEN_TRIES).await {
                Ok(Response::NextChange(mark)) if known.replace(*mark) != Some(*mark) => changes.send_replace(()),
                Ok(_) => {}
                Err(_) => {
                    known = None;
                    sleep(BETWEEN_TRIES).await;
                }
            }
        }
    }
}
