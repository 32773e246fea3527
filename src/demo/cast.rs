//! Plays the demo's script: an agent that uses the HTTP API, operators who decide, and the shop's mishaps.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::Value;

use super::Shop;
use super::clock::Rewound;
use super::script::{ARRIVALS, HISTORY, OPENING, Part, Scene, parts};
use crate::connector::{Network, Transport};
use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::call::http::HttpRequest;
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::types::case::Remedy;
use crate::domain::types::claim::Handling;
use crate::domain::types::decision::Via;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::time::Span;
use crate::operator::{Choice, OperatorSession};
use crate::store::{Sent, Store};
use crate::worker::Worker;

pub const DAYS_OF_HISTORY: i64 = 7;
/// The track that the opening does not wait for.
const LATE: &str = "late";
const BETWEEN_ARRIVALS: Duration = Duration::from_secs(12);
const MOST_ARRIVALS: usize = 300;
const MOST_LOOKS: usize = 5;
const SCENE_WITHIN: Duration = Duration::from_secs(60);

pub struct Cast {
    api: Endpoint,
    network: Network,
    shop: Shop,
    store: Arc<Store>,
    /// Yours, then the colleague's.
    sessions: Vec<Arc<OperatorSession>>,
    worker: Arc<Worker>,
    next_number: AtomicUsize,
}

impl Cast {
    pub fn new(
        api: SocketAddr,
        token: &str,
        shop: Shop,
        store: Arc<Store>,
        sessions: Vec<Arc<OperatorSession>>,
        worker: Arc<Worker>,
    ) -> Cast {
        let api =
            Endpoint::new(Address::Http(format!("http://{api}")), Span::seconds(30)).with_bearer(Some(token.into()));
        Cast { api, network: Network::default(), shop, store, sessions, worker, next_number: 2_041.into() }
    }

    /// Brings `clock` up to the present, a day at a time.
    pub async fn play_history(&self, clock: &Rewound) -> Result<()> {
        let all = parts(HISTORY);
        for day in (1..=DAYS_OF_HISTORY).rev() {
            clock.set_back(Span::hours(24 * day - 6));
            try_join_all(all.iter().filter(|part| part.days.contains(&day)).map(|part| self.play(part))).await?;
        }
        clock.set_back(Span::ZERO);
        // Its last beat is now hours old.
        self.worker.announce().await;
        self.shop.turn_the_page();
        self.worker.review_modes().await
    }

    pub async fn play_opening(&self) -> Result<()> {
        let mut tracks = BTreeMap::<String, Vec<Part>>::new();
        for part in parts(OPENING).into_iter().filter(|part| part.track != LATE) {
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
        let mut run = session.run(self.call("POST", "/v1/runs".into(), Some(&scene.run)).await?).await?;
        if scene.twice {
            self.call("POST", "/v1/runs".into(), Some(&scene.run)).await?;
        }
        self.until_it_rests(&mut run).await?;
        scene.meanwhile.into_iter().for_each(|(path, fields)| self.shop.put(&path, fields));
        if let Some(text) = scene.question {
            session.until_taken(session.handle(open_case(&run)?.id, Handling::Question(text)).await?).await?;
        }
        let approvals = vec![(Remedy::Approve, "Matches the customer's ticket.".into()); scene.approvals];
        for (remedy, reason) in [approvals, scene.decisions].concat() {
            let case = open_case(&run)?;
            let choice = Choice {
                set: scene.edit.clone().into_iter().filter(|_| remedy == Remedy::Edit).collect(),
                spent: scene.seconds.map_or(session.clock.now() - case.opened_at, Span::seconds),
                ..Choice::new(remedy, reason, Via::Prompt)
            };
            decide(session, case, choice).await?;
            self.until_it_rests(&mut run).await?;
            self.call("GET", format!("/v1/runs/{}", run.id), None).await?;
        }
        if let Some((action, text)) = scene.lesson {
            session.until_taken(session.attach_lesson(run.id, &action, &text).await?).await?;
        }
        if scene.reconcile {
            self.worker.reconcile(&Sent { runs: vec![run.id], ..Sent::default() }, &|_, _| {}).await?;
        }
        Ok(())
    }

    async fn call(&self, method: &str, path: String, body: Option<&Value>) -> Result<RunId> {
        let request =
            HttpRequest { method: method.into(), path, headers: Default::default(), body: body.map(Value::to_string) };
        let reply = self.network.send(&self.api, &request).await.reply().and_then(|reply| reply.json());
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
