//! What the evidence of a case comes to. Its remedies are worded and recommended from this.

use super::describe::{CaseDescription, quoted};
use super::offer::Safeguard;
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::case::CaseKind;
use crate::domain::types::observation::Finding;
use crate::domain::types::step::StepState;
use crate::domain::value::ids::GroupName;
use crate::domain::value::text::{count, sentence};

pub(super) struct Facts<'a> {
    pub description: &'a CaseDescription<'a>,
    pub run: &'a Run,
    pub case: &'a Case,
    /// The case's main step.
    pub step: &'a Step,
    /// What the latest probe found.
    pub finding: Option<Finding>,
    /// What the screen shows, as a reason.
    pub evidence: String,
    /// Whether the target has changed just as the step would change it.
    pub as_expected: bool,
    /// Whether the target has changed in some other way.
    pub moving: bool,
    /// The groups of whoever is offered the remedies.
    pub own_groups: Vec<GroupName>,
}

impl<'a> Facts<'a> {
    pub fn of(description: &'a CaseDescription) -> Facts<'a> {
        let step = description.file.main_step();
        let case = description.file.case();
        let shown = description.effect_shown();
        let observation = step.evidence.as_ref().map(|(_, observation)| observation);
        let as_expected = shown.is_some();
        let but =
            shown.filter(|_| case.kind == CaseKind::InDoubt).map(|shown| format!("; but {shown}")).unwrap_or_default();
        let seen = observation
            .filter(|observation| observation.summary != case.why)
            .map(|observation| format!("; {}", observation.summary));
        Facts {
            own_groups: Vec::new(),
            description,
            step,
            run: &description.file.run,
            case,
            finding: observation.map(|observation| observation.finding),
            evidence: sentence(&format!("on screen: {}{}{but}", case.why, seen.unwrap_or_default())),
            as_expected,
            moving: !as_expected && description.states().is_some_and(|(before, now)| !now.shows(&before)),
        }
    }

    pub fn undo(&self) -> Option<&Step> {
        self.step.undo.map(|undo| self.run.step(undo))
    }

    pub fn undo_was_refused(&self) -> bool {
        self.undo().is_none_or(|undo| undo.state.ended_without_effect() && !undo.has_unknown_attempt())
    }

    /// The key alone settles it.
    pub fn one_key(&self) -> Safeguard {
        Safeguard::Nothing { reason: self.evidence.clone() }
    }

    /// A second key must confirm it.
    pub fn yes(&self) -> Safeguard {
        Safeguard::Yes { reason: self.evidence.clone() }
    }

    /// What follows once the step counts as applied.
    pub fn then_onward(&self) -> String {
        let run = self.run;
        match run.unsent_after(self.step).next().filter(|_| run.is_saga()) {
            _ if self.step.unwanted && self.step.state == StepState::InDoubt => ", to be undone with the rest".into(),
            Some(next) => format!(", and goes on to {}", quoted(next)),
            None => String::new(),
        }
    }

    /// How undoing the steps before this one reads, if there are any.
    pub fn undoing_earlier(&self) -> Option<String> {
        let earlier = self.run.effects_before(self.step);
        let steps = match earlier.len() {
            0 => return None,
            1 => "step".into(),
            many => count(many, "step"),
        };
        let caveat = match earlier.iter().filter(|step| step.spec.undo.is_none()).count() {
            0 => String::new(),
            1 => " (1 has no undo, and becomes a case)".into(),
            many => format!(" ({many} have no undo, and become cases)"),
        };
        Some(format!("the {steps} done before it{caveat}"))
    }
}
