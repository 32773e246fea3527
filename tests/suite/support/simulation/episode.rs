//! One seed's story: agents, operators, staff and time, in an order that the dice choose.

use std::collections::HashMap;

use indoubt::domain::value::digest::Digest;
use indoubt::operator::DecisionState;

use super::Crew;
use super::wire::{Intrusion, Moment};
use super::{Dice, Simulation};
use crate::support::*;

pub const RUNS_A_SEED: usize = 25;

pub struct EpisodeOutcome {
    pub broken: Vec<String>,
    pub tally: HashMap<&'static str, usize>,
    /// The hash of the last event, which vouches for all that happened.
    pub head: Digest,
}

fn plan(rig: &Rig, dice: &mut Dice, n: usize) -> Value {
    let (name, shared) = (format!("n{n}"), dice.below(3).to_string());
    rig.shop.put(&format!("charges/{name}"), json!({ "customer": name, "amount": 90_000, "refunded": 0 }));
    let is_batch = dice.below(5) == 0;
    let mut any_step = |at: usize| match (dice.below(if is_batch { 9 } else { 10 }), format!("{name}.{at}")) {
        (0, _) => step("refund.create", json!({ "charge": name, "amount": 100 + at % 2 * 60_000 + at })),
        (1, own) => waybill(&own),
        (2, _) => waybill(&shared),
        (3, own) => reserve(&own),
        (4, own) => readdress(&own),
        (5, own) => mail(&own),
        (6, own) => voucher(own, 500),
        (7, own) => step("payout.create", json!({ "supplier": own, "amount": 900 })),
        (8, own) => step("order.reschedule", json!({ "order": "1001", "day": own })),
        (_, own) => step("slot.book", json!({ "slot": own })),
    };
    let steps = Vec::from_iter((0..if is_batch { 5 } else { 1 + n % 3 }).map(&mut any_step));
    json!({ "kind": if is_batch { "batch" } else { "saga" }, "steps": steps })
}

impl Simulation<'_> {
    /// Two operators have the same case open, and now and then both decide it.
    async fn operate(&mut self, dice: &mut Dice) {
        let (rig, cases) = (self.rig, self.rig.queue(&[]).await);
        let Some(case) = cases.get(dice.below(cases.len().max(1))) else { return };
        let (mut sessions, mut pages, mut decisions) = ([&rig.mei, &rig.noor], Vec::new(), Vec::new());
        sessions.rotate_left(dice.below(2));
        for session in sessions.into_iter().take(1 + usize::from(dice.below(4) == 0)) {
            pages.push((session, session.page(case.id).await.unwrap()));
        }
        for (session, page) in &pages {
            let is_plain = page.kind.asks_consent() && dice.below(6) > 0;
            let remedy = if is_plain { Remedy::Approve } else { page.offers[dice.below(page.offers.len())].remedy };
            decisions.extend(self.hand_in(session, page, remedy).await.filter(|_| remedy != Remedy::Probe));
            if dice.below(2) == 0 {
                self.take_decisions().await;
            }
        }
        self.take_decisions().await;
        let mut winners = 0;
        for decision in decisions {
            winners += usize::from(matches!(rig.mei.fate_of(decision).await.unwrap(), DecisionState::Applied(_)));
        }
        assert!(winners <= 1, "two decisions won one version of case {}", case.id);
        (pages.len() > 1).then(|| self.wire.weather().count("racing operators"));
    }

    /// An outsider changes one of the latest charges or the order: now, or in the middle of a call to come.
    fn change_a_target(&mut self, dice: &mut Dice, latest: usize) {
        let value = 90_001 + dice.below(1_000_000);
        let (path, fields) = match dice.below(4) {
            0 => ("orders/1001".to_owned(), json!({ "address": format!("outsider {value}") })),
            _ => (format!("charges/n{}", latest - dice.below(latest.min(2) + 1)), json!({ "amount": value })),
        };
        match [Moment::AfterItsRead, Moment::DuringAWrite, Moment::AfterAWrite]
            .get(dice.below(5))
            .filter(|_| self.crew == Crew::OneByOne)
        {
            Some(moment) => self.wire.weather().intrusions.push(Intrusion { path, fields, moment: *moment }),
            None => self.rig.shop.put(&path, fields),
        }
    }

    /// Any of those that are on their way, and perhaps not for the last time.
    async fn reorder_a_callback(&mut self, dice: &mut Dice) {
        let callback = {
            let mut weather = self.wire.weather();
            let at = dice.below(weather.callbacks.len().max(1));
            let Some(callback) = weather.callbacks.get(at).cloned() else { return };
            (dice.below(3) > 0).then(|| weather.callbacks.remove(at));
            weather.count("reordered callback");
            callback
        };
        self.call_back(callback).await;
    }
}

pub async fn episode(db: Db, crew: Crew, seed: u64) -> EpisodeOutcome {
    let rig = Rig::at(db, "2030-03-04T14:02:00Z".parse().unwrap()).await;
    let (mut simulation, mut dice, mut n) = (Simulation::on(&rig, crew, "").await, Dice(seed, 0), 0);
    simulation.wire.weather().dice = Some(Dice(seed, 1 << 32));
    // In every other seed, since a rollback hands all writes to people for a day.
    let mut rollbacks = (seed % 2 == 1 && crew == Crew::OneByOne).then_some(Dice(seed, 2 << 32));
    while simulation.runs.len() < RUNS_A_SEED {
        if rollbacks.as_mut().is_some_and(|dice| dice.below(40) == 0) {
            simulation.roll_back().await;
        }
        // Nobody could tell a change that a send has missed from one that came too late for it.
        if crew == Crew::Serving {
            simulation.until_quiet().await;
        }
        match dice.below(100) {
            0..10 => {
                n += 1;
                // A plan may be refused, for instance while its target cannot be read.
                let _ = simulation.submit("bot", &plan(&rig, &mut dice, n)).await;
            }
            10..45 => simulation.work(1 + dice.below(3)).await,
            45..64 => simulation.operate(&mut dice).await,
            64..70 => simulation.repair(&mut dice).await,
            70..82 => rig.clock.advance(Span::from_millis([300, 2_001, 40_003][dice.below(3)])),
            82..88 => simulation.reorder_a_callback(&mut dice).await,
            88..92 => simulation.flush().await,
            92..97 => simulation.change_a_target(&mut dice, n),
            97..99 => simulation.die_after(dice.below(8) as i64),
            _ => {
                // No request is on its way for a day.
                simulation.flush().await;
                rig.clock.advance(Span::hours(25));
            }
        }
    }
    simulation.work(50).await;
    simulation.wire.weather().dice = None;
    simulation.settle(&mut Vec::new()).await;
    let mut tally = std::mem::take(&mut simulation.wire.weather().tally);
    tally.insert("crash", simulation.deaths);
    let outcome =
        EpisodeOutcome { broken: simulation.broken().await, tally, head: rig.verified().await.chains[1].head };
    simulation.stop().await;
    rig.skip_the_checker();
    rig.finish().await;
    outcome
}
