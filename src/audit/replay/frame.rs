//! One event in full, with the run at that moment.

use serde::Serialize;

use super::standing::standing;
use super::{Replay, Section};
use crate::domain::log::event::{Entry, Event, EventKind};
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::decision::Shown;
use crate::domain::types::step::StepState;
use crate::domain::value::error::Result;
use crate::domain::value::ids::StepId;
use crate::domain::value::text::{grouped, spaced};
use crate::domain::value::tone::Tone;

/// A run with more steps than this is counted, and not listed.
const LISTED_STEPS: usize = 12;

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
        let (account, evidence): (&[&str], &[&str]) = match self.event.entry.kind {
            EventKind::StepAnswered { .. } => (&["Basis", "Result"], &["Before", "Sent", "Got"]),
            EventKind::StepReadAfter { .. } => (&[], &["After"]),
            EventKind::StepReported { .. } => (&[], &["Heard"]),
            EventKind::StepConflicted { .. } => (&["Why"], &["Changed"]),
            EventKind::StepProbed { .. } => (&[], &["Wanted", "Found"]),
            EventKind::StepAdded { .. } | EventKind::StepPlanned { .. } => (&["Why"], &["Asked", "To send"]),
            EventKind::CaseDecided { .. } | EventKind::RunProposed { .. } => (&["Why", "Basis"], &[]),
            EventKind::AgentTold { .. } => return self.sections.last().cloned().into_iter().collect(),
            _ => (&["Why", "State"], &[]),
        };
        let narrowed = |section: &Section| {
            let wanted = if section.verbatim { evidence } else { account };
            let mut kept = false;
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
        let event = &self.events[place];
        let earlier = self.state_at(place.saturating_sub(1));
        let run = self.state_at(place);
        let entry = &event.entry;
        let case = event.entry.kind.case().and_then(|case| run.case(case));
        let of_case = case.filter(|case| case.has_main_step()).map(|case| run.main_step(case));
        let step = entry.step.and_then(|id| run.find_step(id)).or(of_case);
        let mut sections = vec![self.account(place, &earlier, &run, step), self.moment(place, &run, step)];
        sections.extend(self.evidence(step).await?);
        sections.extend([self.claims().await?, self.last_message(place)]);
        sections.retain(|section| !section.facts.is_empty());
        let steps = match (case, step) {
            (Some(case), Some(_)) => case.steps.clone(),
            (_, Some(step)) => vec![step.id],
            (_, None) => self.last.steps().take(crate::domain::value::limits::SAGA_STEPS).map(|step| step.id).collect(),
        };
        let target = step.or(self.last.step_at(0)).and_then(|step| step.plan.target.clone());
        let (page, page_shows_other_runs) = self.page(entry).await?;
        Ok(Frame { place, sections, page, page_shows_other_runs, event: event.clone(), steps, target })
    }

    async fn page(&self, entry: &Entry) -> Result<(Vec<String>, bool)> {
        let EventKind::CaseDecided { shown, .. } = entry.kind else { return Ok(Default::default()) };
        Ok(match self.payloads([Some(shown)]).await?.get::<Shown>(shown) {
            Some(page) if page.displayed => (page.lines, page.shows_other_runs),
            Some(_) => (vec!["Nothing. The decision came from a script.".into()], false),
            None => (vec![self.why_absent().into()], false),
        })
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
            let unknown = run
                .active_steps()
                .filter(|step| step.state == StepState::InDoubt && Some(step.id) != own.map(|own| own.id));
            own.into_iter().chain(unknown.take(LISTED_STEPS)).collect()
        }
    };
    for step in listed {
        let (mark, tone, words) = standing(step);
        section.add(&mark.to_string(), tone, [format!("{} · {words}", step.plan.title)]);
    }
}
