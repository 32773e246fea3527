//! Plays the demo's script: an agent that uses the HTTP API, a colleague who approves, and the shop's mishaps.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Shop};
use crate::desk::{Choice, Desk};
use crate::domain::case::Remedy;
use crate::domain::decision::Via;
use crate::domain::endpoint::{Address, Endpoint};
use crate::domain::error::{Kind, Result};
use crate::domain::ids::RunId;
use crate::domain::run::{Run, RunState};
use crate::domain::time::Span;
use crate::domain::wire::Request;
use crate::remote::{Network, Transport};
use crate::store::Sent;
use crate::worker::Worker;

const OPENING: &str = include_str!("../../fixtures/demo/opening.toml");
const ARRIVALS: &str = include_str!("../../fixtures/demo/arrivals.toml");
/// The track that the opening does not wait for.
const LATE: &str = "late";
const BETWEEN_ARRIVALS: Duration = Duration::from_secs(12);
const MOST_ARRIVALS: usize = 300;
const SCENE_WITHIN: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    scene: Vec<Scene>,
}

/// Its fields are played in this order.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scene {
    /// Scenes of one track are played in turn, and tracks side by side.
    #[serde(default)]
    track: String,
    #[serde(default)]
    shop: BTreeMap<String, Value>,
    #[serde(default)]
    faults: Vec<Fault>,
    run: Value,
    /// Makes the run a batch of steps like one.
    batch: Option<Many>,
    /// What changes in the shop while the run waits.
    #[serde(default)]
    meanwhile: BTreeMap<String, Value>,
    /// How many of the run's confirmations the colleague approves.
    #[serde(default)]
    approvals: usize,
    /// What the colleague then decides, a case at a time, and why.
    #[serde(default)]
    decisions: Vec<(Remedy, String)>,
    /// Whether a reconciliation then goes through the run.
    #[serde(default)]
    reconcile: bool,
}

/// In `step` and `shop`, `{i}` is the item's number and `"{amount}"` a sum that varies.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Many {
    size: usize,
    step: Value,
    #[serde(default)]
    shop: BTreeMap<String, Value>,
    /// Parameters that differ, by the item's number.
    except: BTreeMap<String, serde_json::Map<String, Value>>,
}

impl Many {
    fn steps(&self, shop: &Shop) -> Value {
        let step = |i: usize| {
            let amount = 450 + (i * i * 37 % 23) * (i * 11 % 7 + 4) * 10;
            let fill = |text: &str| text.replace("\"{amount}\"", &amount.to_string()).replace("{i}", &i.to_string());
            let filled = |value: &Value| serde_json::from_str::<Value>(&fill(&value.to_string())).unwrap_or_default();
            self.shop.iter().for_each(|(path, fields)| shop.put(&fill(path), filled(fields)));
            let mut step = filled(&self.step);
            for (name, value) in self.except.get(&i.to_string()).into_iter().flatten() {
                step["params"][name] = value.clone();
            }
            step
        };
        (1..=self.size).map(step).collect()
    }
}

fn scenes(text: &str) -> Vec<Scene> {
    toml::from_str::<Script>(text).expect("the demo's own script").scene
}

pub struct Cast {
    api: Endpoint,
    network: Network,
    shop: Shop,
    colleague: Arc<Desk>,
}

impl Cast {
    pub fn new(api: SocketAddr, token: &str, shop: Shop, colleague: Arc<Desk>) -> Cast {
        let api =
            Endpoint::new(Address::Http(format!("http://{api}")), Span::seconds(30)).with_bearer(Some(token.into()));
        Cast { api, network: Network::default(), shop, colleague }
    }

    pub async fn play_opening(&self) -> Result<()> {
        let mut tracks = BTreeMap::<String, Vec<Scene>>::new();
        for scene in scenes(OPENING).into_iter().filter(|scene| scene.track != LATE) {
            tracks.entry(scene.track.clone()).or_default().push(scene);
        }
        let play = async |track: Vec<Scene>| {
            for scene in track {
                self.play(scene).await?;
            }
            Ok(())
        };
        try_join_all(tracks.into_values().map(play)).await.map(drop)
    }

    pub async fn keep_arriving(self) {
        for scene in scenes(OPENING).into_iter().filter(|scene| scene.track == LATE) {
            self.play_or_skip(scene).await;
        }
        for n in 0..MOST_ARRIVALS {
            tokio::time::sleep(BETWEEN_ARRIVALS).await;
            let cents = (450 + n * 1_730 % 8_000).to_string();
            let mut all = scenes(&ARRIVALS.replace("\"{cents}\"", &cents).replace("{n}", &(2_041 + n * 7).to_string()));
            self.play_or_skip(all.swap_remove(n % all.len())).await;
        }
    }

    async fn play_or_skip(&self, scene: Scene) {
        if let Err(error) = self.play(scene).await {
            tracing::warn!("a scene of the demo was left out: {error}");
        }
    }

    async fn play(&self, mut scene: Scene) -> Result<()> {
        if let Some(many) = &scene.batch {
            (scene.run["kind"], scene.run["steps"]) = ("batch".into(), many.steps(&self.shop));
        }
        scene.shop.into_iter().for_each(|(path, fields)| self.shop.put(&path, fields));
        scene.faults.into_iter().for_each(|fault| self.shop.add_fault(fault));
        let mut run = self.colleague.run(self.call("POST", "/v1/runs".into(), Some(&scene.run)).await?).await?;
        self.until_it_rests(&mut run).await?;
        scene.meanwhile.into_iter().for_each(|(path, fields)| self.shop.put(&path, fields));
        let approvals = vec![(Remedy::Approve, "Matches the customer's ticket.".into()); scene.approvals];
        for (remedy, reason) in [approvals, scene.decisions].concat() {
            self.decide(&run, remedy, reason).await?;
            self.until_it_rests(&mut run).await?;
            self.call("GET", format!("/v1/runs/{}", run.id), None).await?;
        }
        if scene.reconcile {
            let sent = Sent { runs: vec![run.id], ..Sent::default() };
            Worker::new(self.colleague.site.clone())?.reconcile(&sent, &|_, _| {}).await?;
        }
        Ok(())
    }

    async fn call(&self, method: &str, path: String, body: Option<&Value>) -> Result<RunId> {
        let request =
            Request { method: method.into(), path, headers: Default::default(), body: body.map(Value::to_string) };
        let reply = self.network.send(&self.api, &request).await.reply().and_then(|reply| reply.json());
        let reply = reply.map_err(|why| Kind::Unavailable.because(why))?;
        reply.get("id").ok_or_else(|| Kind::Invalid.because(reply.to_string()))?.plain().parse()
    }

    async fn decide(&self, run: &Run, remedy: Remedy, reason: String) -> Result<()> {
        let desk = &self.colleague;
        let case = run.cases().find(|case| case.open);
        let case = case.ok_or_else(|| Kind::Conflict.because(format!("“{}” has nothing to decide", run.title())))?;
        let mut file = desk.file(case.id).await?;
        let page = desk.page(&mut file).await?;
        let choice = Choice {
            lines: crate::tui::as_shown(&page, &[], desk.site.now()),
            spent: desk.site.now() - case.opened_at,
            ..Choice::new(remedy, reason, Via::Prompt)
        };
        desk.until_taken(desk.decide(&mut file, &page, &choice).await?).await
    }

    /// Until the run has ended, waits for a person, or stands behind another or a system that is down.
    async fn until_it_rests(&self, run: &mut Run) -> Result<()> {
        let store = &self.colleague.site.store;
        let rest = async {
            loop {
                store.catch_up(run).await?;
                if run.state != RunState::Running
                    || run.steps().any(|step| step.behind.is_some() || step.deferrals.is_some())
                {
                    return Ok(());
                }
                tokio::time::sleep(Duration::from_millis(15)).await;
            }
        };
        tokio::time::timeout(SCENE_WITHIN, rest).await.map_err(|_| Kind::Unavailable.because("a run does not move"))?
    }
}
