//! One session with a server: its greeting, its requests, its tools, and the calls that have passed in it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, timeout};

use super::inbox::{Inbox, OWN_TOKEN, Peer};
use super::jsonrpc::{Message, Object, Raw, raw};
use super::link::{Link, PendingCall};
use super::revision::{self, NEWEST_WITH_INITIALIZE, SERVER_KEY, STATELESS};
use crate::connector::http::Network;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::Headers;
use crate::domain::call::mcp::{CALL, STEP, ToolCall};
use crate::domain::call::wire::{Delivery, Reply};
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;

/// A server's first start may have to download it.
const START_WITHIN: Span = Span::seconds(90);
/// An old server may ignore `server/discover`, so it is asked to `initialize` after this long.
const DISCOVER_WITHIN: Duration = Duration::from_secs(5);
/// A client's requests keep their ids, so ours lie where clients' seldom do.
const OWN_IDS: Range<u64> = 1_000_000_000..2_000_000_000;
const MOST_PAGES: usize = 100;
const LOGGED_CALLS: usize = 20;
const LOGGED_BYTES: usize = 4 << 10;

/// How a session begins.
#[derive(Clone)]
pub enum Hello {
    /// With `initialize` and these parameters, unless the server is only stateless.
    Initialize(Object),
    /// Stateless, unless the server cannot be.
    Discover,
}

/// A call of a tool that went to the server.
#[derive(Clone)]
pub struct LoggedCall {
    pub tool: String,
    /// `None` if they are large.
    pub arguments: Option<String>,
    /// The step, for a call that was held.
    pub step: Option<String>,
}

#[derive(Default)]
struct State {
    tools: Arc<Vec<Json>>,
    /// A stateless server says for how long its list holds.
    tools_lapse_at: Option<Instant>,
    calls: usize,
    last_calls: VecDeque<LoggedCall>,
}

pub struct Session {
    link: Arc<Link>,
    pub is_stateless: bool,
    /// The result of `initialize` or of `server/discover`.
    pub greeting: Object,
    next_id: AtomicU64,
    state: Mutex<State>,
    /// Held while the tools are listed, so that nobody takes the old list meanwhile.
    listing: tokio::sync::Mutex<()>,
}

impl Session {
    /// An error is a delivery that was not sent.
    pub async fn open(
        network: &Arc<Network>,
        endpoint: &Endpoint,
        hello: &Hello,
        peer: Arc<dyn Peer>,
    ) -> Result<Session, Box<Delivery>> {
        let endpoint = &Endpoint { timeout: endpoint.timeout.max(START_WITHIN), ..endpoint.clone() };
        let start = || {
            let link = Link::open(network, endpoint, Inbox::new(peer.clone(), endpoint.scrubber()));
            link.map(Session::new).map_err(|why| Box::new(Delivery::NotSent { why }))
        };
        let mut session = start()?;
        let introduction = match hello {
            Hello::Initialize(params) => params.clone(),
            Hello::Discover => {
                let may_be_ignored = !session.link.is_over_http();
                let patience = if may_be_ignored { DISCOVER_WITHIN } else { endpoint.timeout.duration() };
                if timeout(patience, session.discover(endpoint)).await == Ok(true) {
                    return Ok(session);
                }
                if !session.is_open() || session.link.is_over_http() {
                    session = start()?;
                }
                revision::own_introduction(false)
            }
        };
        let Err(refusal) = session.initialize(endpoint, &introduction).await else { return Ok(session) };
        if session.is_open() && !matches!(*refusal, Delivery::NotSent { .. }) && session.discover(endpoint).await {
            return Ok(session);
        }
        match *refusal {
            // A new token, or a wait, may help.
            Delivery::TurnedAway { ref reply, .. } if matches!(reply.status, 401 | 429) => Err(refusal),
            other => {
                let mut why = result_of(&other).err().unwrap_or_default();
                // A program that ends at once may do so before it is asked. Its last words are known once it has closed.
                if !session.is_open() && matches!(other, Delivery::NotSent { .. }) {
                    session.close().await;
                    why = session.link.inbox.why_ended().unwrap_or(why);
                }
                Err(Delivery::NotSent { why: format!("its server did not greet us: {why}") }.into())
            }
        }
    }

    fn new(link: Arc<Link>) -> Session {
        Session {
            link,
            is_stateless: false,
            greeting: Object::default(),
            next_id: OWN_IDS.start.into(),
            state: Mutex::default(),
            listing: Default::default(),
        }
    }

    async fn initialize(&mut self, endpoint: &Endpoint, params: &Object) -> Result<(), Box<Delivery>> {
        self.is_stateless = false;
        let answer = self.ask(endpoint, Message::new("initialize", params)).await;
        self.greeting = result_of(&answer).map_err(|_| answer)?;
        self.link.set_revision(&self.greeting.get("protocolVersion").unwrap_or(NEWEST_WITH_INITIALIZE.to_owned()));
        self.link.tell(&Message { params: None, ..Message::new("notifications/initialized", &()) }).await;
        Ok(())
    }

    async fn discover(&mut self, endpoint: &Endpoint) -> bool {
        self.is_stateless = true;
        self.link.set_revision(STATELESS);
        let answer = self.ask(endpoint, Message::new("server/discover", &json!({}))).await;
        self.greeting = result_of(&answer).unwrap_or_default();
        // Some old servers answer every request that they do not know with an empty result.
        self.greeting.get::<Vec<String>>("supportedVersions").is_some_and(|all| all.iter().any(|it| it == STATELESS))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_open(&self) -> bool {
        !self.link.inbox.has_ended()
    }

    /// The name, version and so on that the server gives itself.
    pub fn server_info(&self) -> Option<Raw> {
        self.greeting.get("serverInfo").or_else(|| self.greeting.object("_meta").get(SERVER_KEY))
    }

    /// From now on, the peer also hears what the server says outside any request.
    pub fn listen(&self) {
        if !self.is_stateless {
            self.link.listen();
        }
    }

    pub async fn tell(&self, notification: &Message) {
        self.link.tell(notification).await;
    }

    pub async fn close(&self) {
        self.link.close().await;
    }

    /// A client's id, unless a reply to it could be taken for that of another request.
    pub fn free_id(&self, wanted: Option<Raw>) -> Raw {
        let is_free = |id: &Raw| {
            let key = super::jsonrpc::id_key(id);
            !key.parse().is_ok_and(|number| OWN_IDS.contains(&number)) && !self.link.inbox.is_expected(&key)
        };
        wanted.filter(is_free).unwrap_or_else(|| raw(&self.next_id.fetch_add(1, SeqCst)))
    }

    /// Sends `request`, which has an id from [`Session::free_id`], at most once.
    pub fn send(&self, endpoint: &Endpoint, mut request: Message) -> PendingCall {
        revision::fit(&mut request, self.is_stateless);
        let mut routing = Headers::new();
        if self.needs_schemas() {
            let name = request.params().get::<Json>("name").filter(|_| request.method() == CALL);
            let tools = self.state().tools.clone();
            let tool = tools.iter().find(|tool| name.is_some() && tool.get("name") == name.as_ref());
            routing = revision::routing_headers(&request, tool.and_then(|tool| tool.get("inputSchema")));
        }
        self.link.send(endpoint, request, routing)
    }

    pub async fn ask(&self, endpoint: &Endpoint, request: Message) -> Delivery {
        let call = self.send(endpoint, Message { id: Some(self.free_id(None)), ..request });
        call.wait(endpoint.timeout).await.to_the_end(endpoint.timeout).await
    }

    /// Whether a call's headers depend on its tool's schema, which must then have been listed.
    pub fn needs_schemas(&self) -> bool {
        self.is_stateless && self.link.is_over_http()
    }

    /// Makes a call of our own, and asks for its progress.
    pub fn call(&self, endpoint: &Endpoint, call: &ToolCall) -> PendingCall {
        let id = self.free_id(None);
        let mut meta = call.meta.clone();
        meta.insert("progressToken".into(), format!("{OWN_TOKEN}{id}"));
        let mut params = Object::default();
        params.set("name", &call.tool);
        params.set("arguments", &serde_json::from_str::<Raw>(&call.arguments).ok());
        params.set("_meta", &meta);
        // The reads of a contract are indoubt's own, and are not what the client did in the session.
        if let Some(step) = call.meta.get(STEP) {
            self.log_call(&call.tool, &call.arguments, Some(step));
        }
        self.send(endpoint, Message { id: Some(id), ..Message::new(CALL, &params) })
    }

    /// Returns how many calls came before it.
    pub fn log_call(&self, tool: &str, arguments: &str, step: Option<&String>) -> usize {
        let arguments = (arguments.len() <= LOGGED_BYTES).then(|| arguments.to_owned());
        let mut state = self.state();
        if state.last_calls.len() == LOGGED_CALLS {
            state.last_calls.pop_front();
        }
        state.last_calls.push_back(LoggedCall { tool: tool.into(), arguments, step: step.cloned() });
        state.calls += 1;
        state.calls - 1
    }

    pub fn call_count(&self) -> usize {
        self.state().calls
    }

    /// How many calls there have been, and the last of those that came after the first `known`.
    pub fn calls_since(&self, known: usize) -> (usize, Vec<LoggedCall>) {
        let state = self.state();
        let older = state.last_calls.len().saturating_sub(state.calls.saturating_sub(known));
        (state.calls, state.last_calls.iter().skip(older).cloned().collect())
    }

    /// Makes the next [`Session::tools`] ask the server.
    pub fn forget_tools(&self) {
        self.link.inbox.tools_may_differ.store(true, SeqCst);
    }

    /// The server's tools. They are listed again if they may have changed. An error is the delivery that failed.
    pub async fn tools(&self, endpoint: &Endpoint) -> Result<Arc<Vec<Json>>, Box<Delivery>> {
        let _listing = self.listing.lock().await;
        let have_lapsed = self.state().tools_lapse_at.is_some_and(|at| at <= Instant::now());
        let inbox = &self.link.inbox;
        if inbox.tools_may_differ.load(SeqCst) || inbox.is_deaf.load(SeqCst) || have_lapsed {
            // The old list counts as lapsed until the new one is whole, even if this is cancelled.
            self.state().tools_lapse_at = Some(Instant::now());
            inbox.tools_may_differ.store(false, SeqCst);
            let (tools, lapse_at) = self.list_tools(endpoint).await?;
            let mut state = self.state();
            if *state.tools != tools {
                state.tools = tools.into();
            }
            state.tools_lapse_at = lapse_at;
        }
        Ok(self.state().tools.clone())
    }

    async fn list_tools(&self, endpoint: &Endpoint) -> Result<(Vec<Json>, Option<Instant>), Box<Delivery>> {
        let mut tools = Vec::new();
        let mut params = Object::default();
        for _ in 0..MOST_PAGES {
            let answer = self.ask(endpoint, Message::new("tools/list", &params)).await;
            let page = match answer.reply().ok().and_then(Reply::mcp).filter(|reply| reply.is_success()) {
                Some(reply) => reply.whole().unwrap_or_default(),
                None if answer.reply().is_ok() && !self.greeting.object("capabilities").has("tools") => Json::Null,
                None => return Err(answer.into()),
            };
            let listed = page.get("tools").map(Json::items).unwrap_or_default();
            // An empty cursor is a cursor, but a server that ends its list with one would start over on it.
            let starts_over = listed.first().is_some_and(|first| tools.contains(first));
            if !starts_over {
                tools.extend_from_slice(listed);
            }
            match page.get("nextCursor").and_then(Json::as_str) {
                Some(next) if !starts_over && params.get::<String>("cursor").as_deref() != Some(next) => {
                    params.set("cursor", &next);
                }
                _ => {
                    let lasts_ms = page.get("ttlMs").and_then(|ms| ms.to_string().parse::<u32>().ok()).unwrap_or(0);
                    let lapse_at = Instant::now() + Duration::from_millis(lasts_ms.into());
                    return Ok((tools, self.is_stateless.then_some(lapse_at)));
                }
            }
        }
        Err(Delivery::NotSent { why: format!("it lists more than {MOST_PAGES} pages of tools") }.into())
    }
}

/// The result of a request that has succeeded, or else why it has not.
pub fn result_of(delivery: &Delivery) -> Result<Object, String> {
    match delivery.reply()? {
        Reply::Mcp(reply) if reply.is_success() => {
            serde_json::from_str(&reply.body.lossy()).map_err(|error| error.to_string())
        }
        reply => Err(format!("it answered {}", reply.in_words())),
    }
}
