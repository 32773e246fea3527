//! Plays the demo's script: an agent that uses the HTTP API, operators who decide, and the shop's mishaps.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::Value;
use tokio::sync::{RwLock, RwLockReadGuard};

use super::Shop;
use super::script::{ARRIVALS, HISTORY, INCIDENT, OPENING, Part, Reported, Scene, parts};
use crate::connector::{Network, Transport};
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::http::HttpRequest;
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::types::case::Remedy;
use crate::domain::types::claim::Handling;
use crate::domain::types::decision::Via;
use crate::domain::types::incident::IncidentChange;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::time::Span;
use crate::operator::{Choice, OperatorSession};
use crate::store::{Sent, Store};
use crate::worker::Worker;

pub const DAYS_OF_HISTORY: i64 = 7;
/// The first makes the run of a scene that names none.
pub const AGENTS: [&str; 2] = ["support-bot", "ops-bot"];
/// How long ago the incident began, and then the opening.
const INCIDENT_AGO: Span = Span::minutes(75);
const OPENING_AGO: Span = Span::minutes(40);
/// The track that the opening does not wait for.
const LATE: &str = "late";
const BETWEEN_ARRIVALS: Duration = Duration::from_secs(12);
const MOST_ARRIVALS: usize = 300;
const MOST_LOOKS: usize = 5;
const SCENE_WITHIN: Duration = Duration::from_secs(60);

pub struct Cast {
    /// The API, as each agent calls it.
    apis: HashMap<&'static str, Endpoint>,
    network: Network,
    shop: Shop,
    store: Arc<Store>,
    /// Yours, then the colleague's.
    sessions: Vec<Arc<OperatorSession>>,
    worker: Arc<Worker>,
    next_number: AtomicUsize,
    /// Read while a scene has something under way, and written to let time pass. So no call seems to take minutes.
    turn: RwLock<()>,
}

impl Cast {
    pub fn new(
        api: SocketAddr,
        tokens: Vec<(&'static str, String)>,
        shop: Shop,
        store: Arc<Store>,
        sessions: Vec<Arc<OperatorSession>>,
        worker: Arc<Worker>,
    ) -> Cast {
        let endpoint = Endpoint::new(Address::Http(format!("http://{api}")), Span::seconds(30));
        let apis = tokens.into_iter().map(|(name, token)| (name, endpoint.clone().with_bearer(Some(token)))).collect();
        let (network, turn) = Default::default();
        Cast { apis, network, shop, store, sessions, worker, next_number: 2_041.into(), turn }
    }

    /// Plays a day at a time, and then the incident.
    pub async fn play_history(&self) -> Result<()> {
        let all = parts(HISTORY);
        for day in (1..=DAYS_OF_HISTORY).rev() {
            self.shop.clock().set_back(Span::hours(24 * day - 2));
            try_join_all(all.iter().filter(|part| part.days.contains(&day)).map(|part| self.play(part))).await?;
        }
        self.shop.clock().set_back(INCIDENT_AGO);
        self.shop.turn_the_page();
        self.play_tracks(parts(INCIDENT)).await
    }

    /// Brings the clock up to the present.
    pub async fn play_opening(&self) -> Result<()> {
        self.shop.clock().set_back(OPENING_AGO);
        self.play_tracks(parts(OPENING).into_iter().filter(|part| part.track != LATE).collect()).await?;
        self.shop.clock().set_back(Span::ZERO);
        // Its last beat is now long ago.
        self.worker.announce().await;
        self.worker.review_modes().await
    }

    async fn play_tracks(&self, parts: Vec<Part>) -> Result<()> {
        let mut tracks = BTreeMap::<String, Vec<Part>>::new();
        for part in parts {
            tracks.entry(part.track.clone()).or_default().push(part);
        }
        let play = async |track: Vec<Part>| {
            for part in track {
                self.play(&part).await?;
            }
            Ok(())
        };
        try_join_all(tracks.into_values().map(play)).await.map(drop)
    }

    /// Lets `time` pass, if the scene lies in the past. Then no more passes until the guard is dropped.
    async fn after(&self, time: Span) -> RwLockReadGuard<'_, ()> {
        let alone = self.turn.write().await;
        self.shop.clock().pass(time);
        // Waiting anew lets the scenes that are in line pass their time first, so that all of them then act together.
        drop(alone);
        self.turn.read().await
    }

    pub async fn keep_arriving(self) {
        for part in parts(OPENING).into_iter().filter(|part| part.track == LATE) {
            self.play_or_skip(&part).await;
        }
        let arrivals = parts(ARRIVALS);
        for at in 0..MOST_ARRIVALS {
            tokio::time::sleep(BETWEEN_ARRIVALS).await;
            self.play_or_skip(&arrivals[at % arrivals.len()]).await;
        }
    }

    async fn play_or_skip(&self, part: &Part) {
        if let Err(error) = self.play(part).await {
            tracing::warn!("a scene of the demo was left out: {error}");
        }
    }

    async fn play(&self, part: &Part) -> Result<()> {
        let copy = |_| self.play_scene(part.numbered(self.next_number.fetch_add(7, Relaxed)));
        try_join_all((0..part.copies.unwrap_or(1)).map(copy)).await.map(drop)
    }

    async fn play_scene(&self, mut scene: Scene) -> Result<()> {
        let session = &self.sessions[usize::from(!scene.yours)];
        if let Some(many) = &scene.batch {
            scene.run["kind"] = "batch".into();
            scene.run["steps"] = many.steps(&self.shop);
        }
        scene.shop.into_iter().for_each(|(path, fields)| self.shop.put(&path, fields));
        scene.faults.into_iter().for_each(|fault| self.shop.add_fault(fault));
        let api = &self.apis[scene.agent.as_deref().unwrap_or(AGENTS[0])];
        // Scenes differ in their pace, and do so alike in every demo.
        let pace = (scene.run.to_string().len() % 30) as i64;
        let acting = self.after(Span::seconds(10 + pace)).await;
        let mut run = session.run(self.call(api, "POST", "/v1/runs".into(), Some(&scene.run)).await?).await?;
        if scene.twice {
            self.call(api, "POST", "/v1/runs".into(), Some(&scene.run)).await?;
        }
        self.until_it_rests(&mut run).await?;
        drop(acting);
        scene.meanwhile.into_iter().for_each(|(path, fields)| self.shop.put(&path, fields));
        if let Some(text) = scene.question {
            session.until_taken(session.handle(open_case(&run)?.id, Handling::Question(text)).await?).await?;
        }
        let approvals = vec![(Remedy::Approve, "Matches the customer's ticket.".into()); scene.approvals];
        for (remedy, reason) in [approvals, scene.decisions].concat() {
            let spent = Span::seconds(scene.seconds.unwrap_or(20 + pace));
            let _acting = self.after(spent).await;
            let case = open_case(&run)?;
            let choice = Choice {
                set: scene.edit.clone().into_iter().filter(|_| remedy == Remedy::Edit).collect(),
                spent,
                ..Choice::new(remedy, reason, Via::Prompt)
            };
            decide(session, case, choice).await?;
            self.until_it_rests(&mut run).await?;
            self.call(api, "GET", format!("/v1/runs/{}", run.id), None).await?;
        }
        if let Some((action, text)) = scene.lesson {
            session.until_taken(session.attach_lesson(run.id, &action, &text).await?).await?;
        }
        if let Some(Reported { title, query, note }) = scene.incident {
            let _acting = self.after(Span::minutes(4)).await;
            let (order, id) = session.open_incident(&title, &query).await?;
            session.until_taken(order).await?;
            let page = session.incident(id).await?;
            session.until_taken(session.change_incident(&page, IncidentChange::Noted, &note).await?).await?;
        }
        if scene.reconcile {
            self.worker.reconcile(&Sent { runs: vec![run.id], ..Sent::default() }, &|_, _| {}).await?;
        }
        Ok(())
    }

    async fn call(&self, api: &Endpoint, method: &str, path: String, body: Option<&Value>) -> Result<RunId> {
        let request = HttpRequest {
            method: method.into(),
            path,
            headers: Default::default(),
            body: body.map(Value::to_string),
            files: Vec::new(),
        };
        let reply = self.network.send(api, &request).await.reply().and_then(|reply| reply.json());
        let reply = reply.map_err(|why| Kind::Unavailable.because(why))?;
        reply.get("id").ok_or_else(|| Kind::Invalid.because(reply.to_string()))?.plain().parse()
    }

    /// Until the run has ended, waits for a person, or stands behind another or a system that is down.
    async fn until_it_rests(&self, run: &mut Run) -> Result<()> {
        let store = &self.store;
        let rest = async {
            let mut changes = store.changes();
            loop {
                store.catch_up(run).await?;
                if run.state != RunState::Running
                    || run.steps().any(|step| step.behind.is_some() || step.deferrals.is_some())
                {
                    return Ok(());
                }
                let _ = changes.changed().await;
            }
        };
        tokio::time::timeout(SCENE_WITHIN, rest).await.map_err(|_| Kind::Unavailable.because("a run does not move"))?
    }
}

fn open_case(run: &Run) -> Result<&Case> {
    let case = run.cases().find(|case| case.open);
    case.ok_or_else(|| Kind::Conflict.because(format!("“{}” has nothing to decide", run.title())))
}

/// A probe may revise the case meanwhile. As a person would, it then looks again.
async fn decide(session: &OperatorSession, case: &Case, choice: Choice) -> Result<()> {
    for _ in 1..MOST_LOOKS {
        match decide_as_it_is(session, case, choice.clone()).await {
            Err(error) if error.kind == Kind::Conflict => {}
            decided => return decided,
        }
    }
    decide_as_it_is(session, case, choice).await
}

async fn decide_as_it_is(session: &OperatorSession, case: &Case, choice: Choice) -> Result<()> {
    let page = session.page(case.id).await?;
    let choice = Choice { lines: crate::render::as_shown(&page, &[], session.clock.now()), ..choice };
    session.until_taken(session.decide(&page, &choice).await?).await
}
