//! One event in full: who, on what basis, with what result, and the run at that moment.

use serde::Serialize;

use super::Replay;
use super::telling::standing;
use crate::domain::case::{Decided, Parked};
use crate::domain::decision::{Shown, Via};
use crate::domain::error::Result;
use crate::domain::event::{Actor, Cause, Entry, Event, Proposal, What};
use crate::domain::ids::StepId;
use crate::domain::outcome::Outcome;
use crate::domain::run::Run;
use crate::domain::step::{Cover, Step, StepState};
use crate::domain::text::{count, grouped, list, spaced};
use crate::domain::tone::Tone;

/// A run with more steps than this is counted, and not listed.
const LISTED_STEPS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fact {
    pub label: String,
    pub tone: Tone,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Section {
    pub heading: &'static str,
    /// Whether its text is as it was on the wire, so that no space in it may be dropped.
    #[serde(skip)]
    pub verbatim: bool,
    pub facts: Vec<Fact>,
}

impl Section {
    pub(super) fn new(heading: &'static str) -> Section {
        Section { heading, verbatim: false, facts: Vec::new() }
    }

    /// Only the first of `texts` gets the label.
    pub(super) fn add<T: Into<String>>(&mut self, label: &str, tone: Tone, texts: impl IntoIterator<Item = T>) {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        let fact = |(label, text): (&str, T)| Fact { label: label.into(), tone, text: text.into() };
        self.facts.extend(labels.zip(texts).map(fact));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Frame {
    #[serde(skip)]
    pub place: usize,
    pub sections: Vec<Section>,
    /// For a decision, what was put before its operator.
    pub page: Vec<String>,
    #[serde(skip)]
    pub page_shows_other_runs: bool,
    pub event: Event,
    #[serde(skip)]
    pub steps: Vec<StepId>,
    #[serde(skip)]
    pub target: Option<String>,
}

impl Frame {
    /// What it says that its line in the list and the frames before it do not.
    pub fn news(&self) -> Vec<Section> {
        let (account, evidence): (&[&str], &[&str]) = match self.event.entry.what {
            What::StepAnswered { .. } => (&["Basis", "Result"], &["Before", "Sent", "Got"]),
            What::StepReadAfter { .. } => (&[], &["After"]),
            What::StepReported { .. } => (&[], &["Heard"]),
            What::StepConflicted { .. } => (&["Why"], &["Changed"]),
            What::StepProbed { .. } => (&[], &["Wanted", "Found"]),
            What::StepAdded { .. } | What::StepPlanned { .. } => (&["Why"], &["Asked", "To send"]),
            What::CaseDecided { .. } | What::RunProposed { .. } => (&["Why", "Basis"], &[]),
            What::AgentTold { .. } => return self.sections.last().cloned().into_iter().collect(),
            _ => (&["Why", "State"], &[]),
        };
        let narrowed = |section: &Section| {
            let (wanted, mut kept) = (if section.verbatim { evidence } else { account }, false);
            let facts = section.facts.iter().filter(|fact| {
                kept = if fact.label.is_empty() { kept } else { wanted.contains(&fact.label.as_str()) };
                kept
            });
            Section { facts: facts.cloned().collect(), ..*section }
        };
        self.sections.iter().map(narrowed).collect()
    }
}

impl Replay {
    pub async fn frame(&self, place: usize) -> Result<Frame> {
        let (event, earlier, run) = (&self.events[place], self.state_at(place.saturating_sub(1)), self.state_at(place));
        let (entry, case) = (&event.entry, event.entry.what.case().and_then(|case| run.case(case)));
        let of_case = case.filter(|case| case.has_subject()).map(|case| run.subject(case));
        let step = entry.step.and_then(|id| run.find_step(id)).or(of_case);
        let mut sections = vec![self.account(place, &earlier, &run, step), self.moment(place, &run, step)];
        sections.extend(self.evidence(step).await?);
        sections.extend([self.claims().await?, self.last_message(place)]);
        sections.retain(|section| !section.facts.is_empty());
        let steps = match (case, step) {
            (Some(case), Some(_)) => case.steps.clone(),
            (_, Some(step)) => vec![step.id],
            (_, None) => self.last.steps().take(crate::domain::limits::SAGA_STEPS).map(|step| step.id).collect(),
        };
        let target = step.or(self.last.step_at(0)).and_then(|step| step.plan.target.clone());
        let (page, page_shows_other_runs) = self.page(entry).await?;
        Ok(Frame { place, sections, page, page_shows_other_runs, event: event.clone(), steps, target })
    }

    async fn page(&self, entry: &Entry) -> Result<(Vec<String>, bool)> {
        let What::CaseDecided { shown, .. } = entry.what else { return Ok(Default::default()) };
        Ok(match self.payloads([Some(shown)]).await?.get::<Shown>(shown) {
            Some(page) if page.displayed => (page.lines, page.shows_other_runs),
            Some(_) => (vec!["Nothing. The decision came from a script.".into()], false),
            None => (vec![self.why_absent().into()], false),
        })
    }

    fn account(&self, place: usize, earlier: &Run, run: &Run, step: Option<&Step>) -> Section {
        let (entry, line, mut section) = (&self.events[place].entry, &self.lines[place], Section::new("What happened"));
        let behalf = entry.on_behalf_of.as_ref().map(|user| format!(" for {user}")).unwrap_or_default();
        let who = match &entry.actor {
            Actor::Agent(name) if entry.n == 0 => format!("indoubt, to the agent {name}"),
            Actor::Agent(name) => format!("the agent {name}{behalf}"),
            Actor::Operator(name) => format!("the operator {name}"),
            Actor::System(name) => format!("the system {name}, whose signature was verified"),
            Actor::Worker(_) => format!("a worker, acting for {}{behalf}", run.proposal.agent),
        };
        let spur = match entry.caused_by {
            Cause::Request => "a request",
            Cause::Decision => "a decision",
            Cause::Reply => "a reply",
            Cause::Callback => "a callback",
            Cause::Probe => "a probe",
            Cause::Timer => "a timer",
            Cause::Progress => "its turn",
        };
        let parent = entry
            .parent
            .map(|n| format!(", after event {n}{}", if line.cause.is_none() { ", which is missing" } else { "" }));
        section.add("What", if line.tone == Tone::Quiet { Tone::Plain } else { line.tone }, [&line.text]);
        section.add("Why", Tone::Plain, why(&entry.what));
        section.add("Who", Tone::Plain, [who]);
        let when = entry.occurred_at.written(&self.zone, "%F %T%.3f %Z");
        section.add("When", Tone::Plain, [format!("{when}, on {spur}{}", parent.unwrap_or_default())]);
        match (&entry.what, step) {
            (What::CaseDecided { decided, via, .. }, _) => section.add("Basis", Tone::Plain, [signed(decided, *via)]),
            (What::RunProposed { proposal }, _) => {
                let handed = proposal.ticket.map(|ticket| format!(" · {}'s ticket {ticket}", proposal.agent));
                let basis = format!("contract v{}{}", proposal.contract_version, handed.unwrap_or_default());
                section.add("Basis", Tone::Plain, [basis])
            }
            (_, Some(step)) => {
                section.add("Basis", Tone::Plain, [basis(step, &self.last.proposal)]);
                section.add("Result", Tone::Plain, result(step));
            }
            _ => {}
        }
        let moved =
            step.and_then(|step| Some((earlier.find_step(step.id)?.state, step.state))).filter(|(from, to)| from != to);
        section.add("State", Tone::Plain, moved.map(|(from, to)| format!("{} → {}", spaced(from), spaced(to))));
        section.add(
            "Run",
            Tone::Plain,
            (earlier.state != run.state).then(|| format!("{} → {}", spaced(earlier.state), spaced(run.state))),
        );
        section
    }

    fn moment(&self, place: usize, run: &Run, own: Option<&Step>) -> Section {
        let mut section = Section::new("The run at this moment");
        if place >= self.folds_to {
            section.add(
                "",
                Tone::Bad,
                [format!("It cannot be rebuilt past event {}. This is how it stood then.", run.events)],
            );
        }
        steps_of(run, own, &mut section);
        section
    }
}

pub(super) fn steps_of(run: &Run, own: Option<&Step>, section: &mut Section) {
    let listed: Vec<&Step> = match run.proposal.steps > LISTED_STEPS {
        false => run.writes().collect(),
        true => {
            let mut counts = std::collections::BTreeMap::<StepState, usize>::new();
            run.writes().for_each(|step| *counts.entry(step.state).or_default() += 1);
            let counts = counts.into_iter().map(|(state, steps)| format!("{} {}", grouped(steps), spaced(state)));
            section.add("", Tone::Plain, [counts.collect::<Vec<_>>().join(" · ")]);
            let unknown =
                run.astir().filter(|step| step.state == StepState::InDoubt && Some(step.id) != own.map(|own| own.id));
            own.into_iter().chain(unknown.take(LISTED_STEPS)).collect()
        }
    };
    for step in listed {
        let (mark, tone, words) = standing(step);
        section.add(&mark.to_string(), tone, [format!("{} · {words}", step.plan.title)]);
    }
}

/// The words that an event itself gives as its reason.
fn why(what: &What) -> Option<String> {
    match what {
        What::CaseDecided { decided, .. } => Some(format!("“{}”", decided.reason)),
        What::CaseOpened { reveal: Some(asked), .. } => Some(format!("“{}”", asked.reason)),
        What::ValuesErased { reason, .. } => Some(format!("“{reason}”")),
        What::ValuesRevealed { masks, approved_in, .. } if !masks.is_empty() => {
            let leave =
                if approved_in.is_empty() { "as the case's own approver" } else { "with a second person's approval" };
            Some(format!("{}, {leave}", list(masks)))
        }
        What::CaseParked { parked: Some(Parked::InBatch { case, .. }), .. } => {
            Some(format!("The signed decision is in the batch's own run, which a search for {case} finds."))
        }
        What::PayloadsRemoved { archive } => archive.as_ref().map(|archive| format!("to {}", archive.file)),
        What::StepAdded { plan, .. } | What::StepPlanned { plan, .. } => {
            Some(plan.reasons().chain(plan.verdict.denied.as_deref()).collect::<Vec<_>>().join(" "))
                .filter(|why| !why.is_empty())
        }
        What::StepMoved { note, .. } => note.clone(),
        What::StepConflicted { conflict } => Some(conflict.in_words()),
        What::RunProposed { proposal } => proposal.replaces.map(|old| format!("It starts run {old} over.")),
        What::StepDeferred { why, .. } | What::ApprovalVoided { why } | What::ResendDropped { why } => {
            Some(why.clone())
        }
        What::StepProbed { look, .. } => Some(format!("{} ({})", look.summary, look.finding)),
        _ => None,
    }
}

fn signed(decided: &Decided, via: Via) -> String {
    let place = match via {
        Via::Workbench => "in the workbench",
        Via::Prompt => "at the command line",
        Via::Bulk => "in bulk, with other cases",
        Via::Script => "from a script, with no page shown",
    };
    format!("signed with {}'s key {place}, on version {} of the case", decided.operator, decided.version)
}

/// What allowed the step's last send, or else what stands for it so far.
pub(super) fn basis(step: &Step, run: &Proposal) -> String {
    let approved =
        |approvals: &[Decided]| format!("approved by {}", list(approvals.iter().map(|it| it.operator.as_str())));
    let policy = |cover: Cover| format!("policy {} v{}", cover.policy, cover.version);
    let parts = match step.attempts.last().map(|attempt| &attempt.ticket) {
        Some(ticket) => vec![
            ticket.granted_scope.as_ref().map(|grant| format!("grant {} v{}", grant.allow, grant.roster_version)),
            step.is_undo().then(|| "the contract's undo".into()),
            ticket.elevation.as_ref().map(|it| format!("elevated by {}", it.approval.operator)),
            ticket.policy.map(policy),
            Some(format!("rules v{}", ticket.rules_version)),
            ticket.confirmation.as_ref().map(|it| approved(&it.approvals)),
            ticket.resend.as_ref().map(|it| {
                it.decided
                    .as_ref()
                    .map_or("resent under its idempotency key".into(), |by| format!("retried by {}", by.operator))
            }),
            ticket.credential.as_ref().map(|version| format!("credential {version}")),
        ],
        None => vec![
            Some(format!("{} · rules v{}", step.spec.tier, step.plan.verdict.rules_version)),
            step.plan.cover.map(policy),
            step.confirmation.as_ref().map(|it| approved(&it.approvals)).or_else(|| {
                Some(step.plan.approvals_needed())
                    .filter(|needed| *needed > 0)
                    .map(|needed| format!("needs {}", count(needed, "approval")))
            }),
        ],
    };
    let handed = run.ticket.filter(|_| !step.is_undo()).map(|ticket| format!("{}'s ticket {ticket}", run.agent));
    [handed].into_iter().chain(parts).flatten().collect::<Vec<_>>().join(" · ")
}

pub(super) fn result(step: &Step) -> Option<String> {
    let attempts = count(step.attempts.len(), "attempt");
    let Some(answer) = &step.attempts.last()?.answer else { return Some(format!("no answer yet · {attempts}")) };
    let took = Some(format!(" · {}", answer.duration_ms))
        .filter(|_| answer.status.is_none() || answer.outcome == Outcome::Refused);
    let found = step.evidence.as_ref().and_then(|(_, look)| look.external_id.as_ref());
    let record = answer.external_id.as_ref().or(found).map(|id| format!(" · {id}")).unwrap_or_default();
    Some(format!("{} · {attempts}{} · {}{record}", spaced(answer.outcome), took.unwrap_or_default(), answer.summary))
}
