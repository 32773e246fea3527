//! The words for a run that asks to go beyond its agent's grants.

use indexmap::IndexSet;

use super::kind_view::KindView;
use super::shared;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::value::text::{clip, count, list};
use crate::domain::value::tone::{Note, Tone};
use crate::operator::view::comparison;
use crate::operator::view::describe::{CaseDescription, QUOTED_CHARS};
use crate::operator::view::facts::Facts;
use crate::operator::view::offer::{Safeguard, Wording};

pub(in crate::operator::view) const VIEW: &KindView = &KindView {
    verdict: |_| "The agent asks to do more than it is allowed to.".into(),
    situation,
    comparisons: |description| comparison::before_sending(description.file, description.earlier_writes),
    recommendation: |_| None,
    wordings: &[(Remedy::Approve, approve), (Remedy::Reject, shared::reject), (Remedy::Wait, shared::wait)],
};

fn situation(description: &CaseDescription) -> Vec<Note> {
    let run = &description.file.run;
    let case = description.file.case();
    let Some(asked) = &run.proposal.elevation else { return Vec::new() };
    let actions: IndexSet<String> =
        run.steps_of(case).map(|step| format!("{} ({})", step.spec.action, step.spec.tier)).collect();
    let targets: IndexSet<&str> =
        run.steps_of(case).map(|step| step.plan.named_target().unwrap_or(&step.plan.title)).collect();
    vec![
        Tone::Warning.note(format!("Extra permission: {}, which its grants do not cover.", list(actions))),
        Tone::Plain.note(format!("Only for {} of this run, on {}.", count(case.steps.len(), "step"), list(targets))),
        Tone::Plain.note(format!("It ends by itself {} after you approve. Each use is recorded.", asked.for_ms)),
        Tone::Quiet.note(format!("The agent's reason, not evidence: “{}”", clip(&asked.reason, QUOTED_CHARS))),
    ]
}

fn approve(facts: &Facts) -> Wording {
    let impact = if facts.run.cases().any(|case| case.open && case.kind != CaseKind::Elevation) {
        "Grants it. The writes still need their own approval."
    } else {
        "Grants it, and the run is sent."
    };
    Wording::new("Approve", impact, Safeguard::Yes { reason: "Elevation approved as shown.".into() })
}
