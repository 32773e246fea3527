//! Puts the page of a batch together.

use crate::domain::types::principal::Operator;
use crate::domain::types::quorum::{GroupNeed, Quorum};
use indexmap::IndexSet;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Batch;
use super::file::BatchFile;
use crate::domain::log::event::{Event, EventKind};
use crate::domain::types::case::Remedy;
use crate::domain::value::error::Result;
use crate::domain::value::text::{count, grouped, list};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::choice::Picks;
use crate::operator::local::LocalService;
use crate::operator::view::describe::claims;
use crate::operator::view::offer::{Wording, postponement, rejection};
use crate::operator::view::{approval, history};
use crate::operator::{Offer, Page, Safeguard};

const NUMBERS_NAMED: usize = 8;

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
        let operator = self.operator().await?;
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
            approvers_groups: case.approvals.iter().map(|given| given.groups.clone()).collect(),
            own_groups: operator.groups_in(&run.tenant),
            counts,
            manifest: file.manifest.clone(),
            left_out: case.left_out.clone(),
            is_own: run.is_requested_by(&self.name, file.origin.on_behalf_of.as_deref()),
            edited: case.edited.keys().copied().collect(),
            set_apart: file.manifest.set_apart.clone(),
            states: file.states.clone(),
        };
        let clock = |time: Time| time.local(&self.zone, self.clock.now());
        let moment = |event: &Event| {
            let is_its_own_end = terms.collected && matches!(event.entry.kind, EventKind::RunMoved { .. });
            history::of_run(case.id, false, event, &clock).filter(|_| !is_its_own_end)
        };
        let offers = batch_offers(file, &batch, &operator);
        Ok(Page {
            purpose: [Tone::Plain.note(purpose(file, clock(case.opened_at)))]
                .into_iter()
                .chain(set_apart(&file.manifest.set_apart))
                .chain(claims(run, &file.payloads))
                .collect(),
            situation: match case.open {
                true => approval::approvals(case, &file.manifest.quorum(&case.left_out), clock),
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
}

fn batch_offers(file: &BatchFile, batch: &Batch, operator: &Operator) -> Vec<Offer> {
    let case = &file.case;
    let origin = &file.origin;
    let barred = operator.may_decide(case.role(), &origin.proposal.tenant).err().map(|error| error.cause);
    // Leaving out the items that they may not approve lets them approve the rest.
    let kinds =
        IndexSet::<_>::from_iter(file.manifest.without(&case.left_out).map(|item| (item.approvals, &item.groups)));
    let bar = |(people, groups): &(usize, &Vec<GroupNeed>)| {
        case.bar_to_approving(operator, &origin.proposal.tenant, Quorum::ONE.and(*people, groups), batch.is_own)
    };
    let not_again = kinds.iter().map(bar).reduce(Option::and).flatten();
    let offer = |remedy, (label, impact), safeguard, bar| Offer {
        bar,
        ..Offer::new(remedy, Wording { label, impact, safeguard })
    };
    let yes = Safeguard::Yes { reason: "Approved as summarised and sampled.".into() };
    let reject = ("Reject all".into(), "Nothing is sent. The agent gets your reason.".into());
    let edit = ("Edit".into(), "Changes the selected item, which then waits for approval by itself.".into());
    let edited = Safeguard::Nothing { reason: "Edited before approval.".into() };
    let offers = [
        offer(Remedy::Approve, batch.approval(&Picks::default()), yes, barred.clone().or(not_again)),
        offer(Remedy::Reject, reject, rejection(), barred.clone()),
        offer(Remedy::Edit, edit, edited, barred.clone()),
        Offer { bar: barred, ..Offer::new(Remedy::Wait, postponement()) },
    ];
    let is_offered = |offer: &Offer| case.open && !(batch.collected && offer.remedy == Remedy::Edit);
    offers.into_iter().filter(is_offered).collect()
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

fn set_apart(numbers: &[usize]) -> Option<Note> {
    let named = numbers.iter().take(NUMBERS_NAMED).map(|number| format!("#{number}"));
    let others = (numbers.len() > NUMBERS_NAMED).then(|| format!("{} more", grouped(numbers.len() - NUMBERS_NAMED)));
    let words = match (numbers.len(), list(named.chain(others))) {
        (0, _) => return None,
        (1, which) => format!("Row {which} may repeat an earlier write. It is asked for apart from this batch."),
        (rows, which) => format!(
            "{} rows may repeat earlier writes, and are asked for apart from this batch: {which}.",
            grouped(rows)
        ),
    };
    Some(Tone::Warning.note(words))
}
