//! The network between a simulated process and the shop, with all that can go wrong on it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use indoubt::demo::Shop;
use indoubt::domain::call::endpoint::Endpoint;
use indoubt::domain::call::http::{HttpReply, HttpRequest};
use indoubt::domain::call::wire::Delivery;
use indoubt::domain::value::clock::Clock;
use indoubt::domain::value::time::Time;
use tokio::sync::{Notify, oneshot};

use super::Dice;
use crate::support::clock::TestClock;
use crate::support::*;

const KEYS_LAST: Span = Span::hours(24);
const MOST_PAUSED: usize = 2;

pub struct Wire {
    shop: Shop,
    clock: Arc<TestClock>,
    pub state: Mutex<Weather>,
    /// Rings when a worker has been paused in the middle of a send.
    pub pausing: Notify,
}

#[derive(Default)]
pub struct Weather {
    /// `None` while all is calm.
    pub dice: Option<Dice>,
    /// How often each mishap has struck.
    pub tally: HashMap<&'static str, usize>,
    /// Writes that are still on their way, though their senders have given up.
    pub late: Vec<(Endpoint, HttpRequest)>,
    /// By the step that made it, until when lists leave a record out.
    pub unlisted: HashMap<String, Time>,
    /// When each idempotency key was first seen, and how often it has expired.
    keys: HashMap<String, (Time, usize)>,
    pub callbacks: Vec<HttpRequest>,
    pub paused: Vec<oneshot::Sender<()>>,
    /// By its step, the charge's amount on the page on which a refund was approved, until that is sent.
    pub approved: HashMap<String, Value>,
    /// The steps that left though their charge had changed since.
    pub stale: Vec<String>,
    /// The changes that outsiders are about to make.
    pub intrusions: Vec<Intrusion>,
    /// The charge that changed just after its latest read, and when. No send of that moment can know of it.
    unseeable: Option<(String, Time)>,
    /// A fault of ours for the checker to find: so many writes arrive twice, and their replies are lost.
    pub planted_double_sends: usize,
}

/// Someone else changes a record.
pub struct Intrusion {
    /// `charges/n1`
    pub path: String,
    pub fields: Value,
    pub moment: Moment,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// The record's next read has just been answered.
    AfterItsRead,
    /// The next write has left, and has yet to arrive.
    DuringAWrite,
    /// The next write has been applied, and its reply has yet to come.
    AfterAWrite,
}

impl Weather {
    pub fn count(&mut self, mishap: &'static str) {
        *self.tally.entry(mishap).or_default() += 1;
    }
}

fn status(status: u16) -> Delivery<HttpReply> {
    Delivery::Answered(HttpReply::new(status, ""))
}

fn lost() -> Delivery<HttpReply> {
    Delivery::Lost { why: "no answer".into(), partial: None }
}

fn body_of(delivery: &Delivery<HttpReply>) -> Option<Value> {
    serde_json::from_str(&delivery.reply().ok().filter(|reply| reply.is_2xx())?.body.lossy()).ok()
}

impl Wire {
    pub fn to(rig: &Rig) -> Arc<Wire> {
        Arc::new(Wire {
            shop: rig.shop.clone(),
            clock: rig.clock.clone(),
            state: Mutex::default(),
            pausing: Notify::new(),
        })
    }

    pub fn weather(&self) -> std::sync::MutexGuard<'_, Weather> {
        self.state.lock().unwrap()
    }

    fn roll(&self, sides: usize) -> Option<usize> {
        self.weather().dice.as_mut().map(|dice| dice.below(sides))
    }

    pub async fn carry(&self, endpoint: &Endpoint, request: &HttpRequest) -> Delivery<HttpReply> {
        if request.method == "GET" {
            return self.read(endpoint, request);
        }
        let body: Value = serde_json::from_str(request.body.as_deref().unwrap()).unwrap();
        let step = body["ref"].as_str().unwrap().to_owned();
        let shown = self.weather().approved.remove(&step).zip(body["charge"].as_str());
        if let Some((amount, charge)) = shown {
            let path = format!("charges/{charge}");
            let has_changed = self.shop.get(&path)["amount"] != amount;
            let mut weather = self.weather();
            if has_changed && weather.unseeable != Some((path, self.clock.now())) {
                weather.stale.push(step.clone());
            }
        }
        if self.weather().planted_double_sends > 0 {
            self.weather().planted_double_sends -= 1;
            self.apply(endpoint, request);
            self.apply(endpoint, request);
            return lost();
        }
        let (apply, may_pause) = (|| self.apply(endpoint, request), self.weather().paused.len() < MOST_PAUSED);
        let (mishap, delivery) = match self.roll(20) {
            Some(0) => ("lost request", lost()),
            Some(1) => ("lost reply", (apply(), lost()).1),
            Some(2) => ("applied, then 500", (apply(), status(500)).1),
            Some(3) => ("503", status(503)),
            Some(4) => ("429", status(429)),
            Some(5) => ("refusal", status(422)),
            Some(6) => ("no connection", Delivery::NotSent { why: "could not connect".into() }),
            Some(7) => {
                self.weather().late.push((endpoint.clone(), request.clone()));
                ("late application", lost())
            }
            Some(8) => {
                self.weather().unlisted.insert(step, self.clock.now() + Span::minutes(5));
                ("lagging search", (apply(), lost()).1)
            }
            Some(9) if may_pause => ("paused worker", (apply(), self.pause().await).0),
            Some(10) if may_pause => ("paused worker", (self.pause().await, apply()).1),
            _ => return apply(),
        };
        self.weather().count(mishap);
        delivery
    }

    async fn pause(&self) {
        let (resume, resumed) = oneshot::channel();
        self.weather().paused.push(resume);
        self.pausing.notify_one();
        let _ = resumed.await;
    }

    /// Makes the outsiders' changes that are `due`. Returns whether there were any.
    fn intrude(&self, is_due: impl Fn(&Intrusion) -> bool) -> bool {
        let mut weather = self.weather();
        let due = Vec::from_iter(weather.intrusions.extract_if(.., |intrusion| is_due(intrusion)));
        for intrusion in &due {
            self.shop.put(&intrusion.path, intrusion.fields.clone());
            weather.count("change in mid-call");
        }
        !due.is_empty()
    }

    fn read(&self, endpoint: &Endpoint, request: &HttpRequest) -> Delivery<HttpReply> {
        let mut delivery = self.shop.answer(endpoint, request);
        let path = request.path.trim_start_matches('/');
        self.weather().unseeable.take_if(|(changed, _)| changed == path);
        if self.intrude(|intrusion| intrusion.moment == Moment::AfterItsRead && intrusion.path == path) {
            self.weather().unseeable = Some((path.into(), self.clock.now()));
        }
        if let (Some(mut body), Delivery::Answered(reply)) = (body_of(&delivery), &mut delivery)
            && let Some(records) = body.get_mut("data").and_then(Value::as_array_mut)
        {
            let unlisted = &self.weather().unlisted;
            records
                .retain(|it| unlisted.get(it["ref"].as_str().unwrap()).is_none_or(|until| *until <= self.clock.now()));
            reply.body = body.to_string().into_bytes().into();
        }
        // Reads of one step go side by side, so the dice must not be rolled for them.
        let is_down = self.weather().dice.is_some() && self.clock.now().millis() % 17 == 0;
        if is_down { status(503) } else { delivery }
    }

    pub fn apply(&self, endpoint: &Endpoint, request: &HttpRequest) -> Delivery<HttpReply> {
        let (mut request, now) = (request.clone(), self.clock.now());
        for (_, key) in request.headers.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("idempotency-key")) {
            let mut weather = self.weather();
            let (since, expiries) = weather.keys.entry(key.clone()).or_insert((now, 0));
            let has_expired = now > *since + KEYS_LAST;
            if has_expired {
                (*since, *expiries) = (now, *expiries + 1);
            }
            *key += &format!("/{expiries}");
            has_expired.then(|| weather.count("expired key"));
        }
        self.intrude(|intrusion| intrusion.moment == Moment::DuringAWrite);
        let delivery = self.shop.answer(endpoint, &request);
        self.intrude(|intrusion| intrusion.moment == Moment::AfterAWrite);
        if let Some(payout) = body_of(&delivery).filter(|_| request.path == "/payouts") {
            let (path, end) = (format!("payouts/{}", payout["id"].as_str().unwrap()), self.roll(4));
            let said = ["processing", if end == Some(0) { "failed" } else { "paid" }];
            self.weather().callbacks.extend(said.map(|it| self.shop.callback(&path, json!({ "status": it }), now)));
        }
        delivery
    }
}
