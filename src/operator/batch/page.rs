//! Puts the page of a batch together, and that of one of its items.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Batch;
use super::file::BatchFile;
use super::item::ItemPage;
use crate::contract::Vars;
use crate::domain::log::event::{Event, EventKind};
use crate::domain::types::case::Remedy;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::{count, grouped, list};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::choice::Picks;
use crate::operator::local::LocalService;
use crate::operator::view::describe::claims;
use crate::operator::view::offer::{Wording, postponement, rejection};
use crate::operator::view::{approval, comparison, history};
use crate::operator::{Offer, Page, Safeguard};

impl LocalService {
    pub(in crate::operator) async fn batch_page(&self, file: &mut BatchFile) -> Result<Page> {
        file.catch_up(&self.store).await?;
        if file.case.open && file.sample.is_empty() {
            let mut sample = Vec::new();
            for (at, _) in file.manifest.sample.clone() {
                sample.push(self.item_page(file, at).await?);
            }
            file.sample = sample.into();
        }
        let case = &file.case;
        let terms = file.terms();
        let run = &file.origin.proposal;
        let mut counts = BTreeMap::new();
        file.states.iter().for_each(|(state, _)| *counts.entry(*state).or_default() += 1);
        let batch = Batch {
            large: terms.large,
            collected: terms.collected,
            paused: file.paused,
            stopped: file.is_stopped,
            summary: file.summary.clone(),
            sample: if case.open { file.sample.clone() } else { Arc::default() },
            approvals: case.approvals.len(),
            counts,
            manifest: file.manifest.clone(),
            left_out: case.left_out.clone(),
            states: file.states.clone(),
        };
        let clock = |time: Time| time.local(&self.zone, self.clock.now());
        let moment = |event: &Event| {
            let is_its_own_end = terms.collected && matches!(event.entry.kind, EventKind::RunMoved { .. });
            history::of_run(case.id, false, event, &clock).filter(|_| !is_its_own_end)
        };
        let offers = self.batch_offers(file, &batch).await?;
        Ok(Page {
            purpose: [vec![Tone::Plain.note(purpose(file, clock(case.opened_at)))], claims(run, &file.payloads)]
                .concat(),
            situation: match case.open {
                true => approval::approvals(case, terms.approvals, clock),
                false => vec![Tone::Plain.note(format!("Closed: {}.", case.why))],
            },
            aftermath: file.aftermath.iter().filter_map(moment).collect(),
            next_case: file.other_cases.first().map(|(id, kind)| (*id, *kind)),
            shows_other_runs: terms.collected
                || batch.items().iter().any(|item| item.repeats.as_ref().is_some_and(|it| it.run != item.run)),
            batch: Some(batch),
            findings: file.findings.clone(),
            ..self.bare_page(&file.origin, case, terms.manifest.0, offers).await?
        })
    }

    async fn batch_offers(&self, file: &BatchFile, batch: &Batch) -> Result<Vec<Offer>> {
        let case = &file.case;
        let origin = &file.origin;
        let barred =
            self.operator().await?.may_decide(case.role(), &origin.proposal.tenant).err().map(|error| error.cause);
        let asked_for_it = origin.proposal.is_requested_by(&self.name, origin.on_behalf_of.as_deref());
        let not_again = case.bar_to_approving(&self.name, file.terms().approvals, asked_for_it);
        let offer = |remedy, (label, impact), safeguard, bar| Offer {
            bar,
            ..Offer::new(remedy, Wording { label, impact, safeguard })
        };
        let yes = Safeguard::Yes { reason: "Approved as summarised and sampled.".into() };
        let reject = ("Reject all".into(), "Nothing is sent. The agent gets your reason.".into());
        let offers = [
            offer(Remedy::Approve, batch.approval(&Picks::default()), yes, barred.clone().or(not_again)),
            offer(Remedy::Reject, reject, rejection(), barred.clone()),
            Offer { bar: barred, ..Offer::new(Remedy::Wait, postponement()) },
        ];
        Ok(offers.into_iter().filter(|_| case.open).collect())
    }
}

pub(super) fn purpose(file: &BatchFile, opened: String) -> String {
    let summary = &file.summary;
    let origin = &file.origin;
    let targets = summary.targets.map(|targets| format!(" to {}", count(targets, "target"))).unwrap_or_default();
    let totals = list(summary.amounts.iter().map(|spread| spread.total.to_string()));
    let totals = if totals.is_empty() { totals } else { format!(", {totals} in all") };
    let undoing = match summary.lasting {
        0 => "Each can be undone".into(),
        all if all == summary.count => "None can be undone".into(),
        some => format!("{} cannot be undone", grouped(some)),
    };
    let behalf = origin.on_behalf_of.as_ref().map(|person| format!(" for {person}")).unwrap_or_default();
    let last = file.manifest.last_batch.as_ref().map(|last| format!(" {last}")).unwrap_or_default();
    let asked = if file.terms().collected { "Collected from" } else { "Asked by" };
    format!(
        "{}{targets}{totals}. {undoing}. {asked} {}{behalf} at {opened}.{last}",
        count(summary.count, "write"),
        origin.proposal.agent
    )
}

impl LocalService {
    pub(in crate::operator) async fn item_page(&self, file: &mut BatchFile, place: usize) -> Result<ItemPage> {
        let manifest = file.manifest.clone();
        let item = manifest.items.get(place).ok_or_else(|| Kind::NotFound.because("the batch has no such item"))?;
        // A collected item may have begun under another version of the contract than the batch.
        let origin =
            if item.run == file.run() { file.origin.clone() } else { self.store.run(item.run).await?.origin() };
        let contract = self.registry.contract(origin.proposal.contract_version).await?;
        let wanted = [Some(item.params), item.request, item.expect, item.before.map(|seen| seen.snapshot)];
        let mut payloads = Payloads::default();
        self.store.load(item.run, wanted.into_iter().flatten().collect(), &mut payloads).await?;
        let (action, params): (_, Json) = (contract.action(&item.action)?, payloads.require(item.params)?);
        let request = item.request.map(|request| payloads.require(request)).transpose()?;
        let vars = Vars::new(&origin, item.step, &params).with_before(payloads.get(item.before.map(|it| it.snapshot)));
        let money = action.money(&vars);
        let target = item.target.as_deref().unwrap_or("the target");
        let mut notes: Vec<Note> = item.reasons.iter().map(|reason| Tone::Warning.note(reason)).collect();
        notes.extend(
            origin
                .on_behalf_of
                .iter()
                .filter(|_| item.run != file.run())
                .map(|user| Tone::Plain.note(format!("Asked for {user}."))),
        );
        let mut comparisons = Vec::new();
        if let Some(repeat) = &item.repeats {
            let earlier = match file.earlier.take().filter(|earlier| earlier.id == repeat.run) {
                Some(earlier) => earlier,
                None => self.run(repeat.run).await?,
            };
            if let Some(earlier_write) = self.earlier_write(item.step, file.earlier.insert(earlier), repeat).await? {
                notes.push(earlier_write.note(|time| time.local(&self.zone, self.clock.now())));
                comparisons.extend(comparison::beside(&money, &earlier_write, &params));
            }
        }
        comparisons
            .extend(item.before.and_then(|before| comparison::effect(&money, target, before, item.expect, &payloads)));
        Ok(ItemPage {
            place,
            step: item.step,
            number: item.number,
            title: item.title.clone(),
            sampled: manifest.sample.iter().find(|(at, _)| *at == place).map(|(_, why)| why.clone()),
            notes,
            outgoing: comparison::outgoing(action, &vars, &params, request),
            comparisons,
        })
    }
}
