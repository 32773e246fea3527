//! Elevation: a person lets one run's steps go beyond their agent's grants, for a time.

use super::rule::{Chosen, KindRules, Rule, always};
use super::shared;
use crate::domain::log::event::EventKind;
use crate::domain::state::case::Case;
use crate::domain::state::cause::CaseCause;
use crate::domain::state::run::Run;
use crate::domain::state::run::input::Ready;
use crate::domain::state::run::transition::Transition;
use crate::domain::state::step::Step;
use crate::domain::state::subject::Subject;
use crate::domain::types::case::Remedy;
use crate::domain::types::permit::Elevation;
use crate::domain::types::principal::Role;
use crate::domain::types::run::Halt;

pub(super) const RULES: KindRules = KindRules {
    remedies: REMEDIES,
    cause: |_, _| CaseCause::ELEVATION,
    on_expiry: |transition, _| transition.halt(Halt::Expired),
    queue_line: |run, _| format!("elevation · {}", run.proposal.agent),
};

const REMEDIES: &[Rule] = &[
    Rule { remedy: Remedy::Approve, is_offered: always, apply: approve },
    Rule { remedy: Remedy::Reject, is_offered: always, apply: reject },
    shared::WAIT,
];

fn approve(transition: &mut Transition, Chosen { case, decided, .. }: &Chosen) {
    let lasts = transition.run.proposal.elevation.as_ref().map(|asked| asked.for_ms).unwrap_or_default();
    let elevation = Elevation { case: case.id, approval: (*decided).clone(), until: decided.decided_at + lasts };
    transition.close_if_approved(case);
    transition.record(EventKind::RunElevated { elevation });
}

fn reject(transition: &mut Transition, Chosen { case, decided, .. }: &Chosen) {
    transition.close(case, format!("rejected by {}", decided.operator));
    for id in transition.steps_where(|step| step.spec.beyond_grant && step.state.is_unsent()) {
        transition.close_case(id, "its elevation was rejected");
        transition.refuse(id, decided.refusal("elevation rejected"));
    }
    transition.halt(Halt::Rejected);
}

impl Run {
    /// While it is open, nothing of the run is sent.
    pub fn elevation_case(&self) -> Option<&Case> {
        self.proposal.elevation.as_ref()?;
        self.cases().find(|case| case.open && case.subject == Subject::Elevation)
    }
}

impl Transition<'_> {
    pub fn drop_needless_elevation(&mut self) {
        let needless = |case: &&Case| !self.run.steps_of(case).any(|step| step.state.is_unsent());
        if let Some(case) = self.run.elevation_case().filter(needless).cloned() {
            self.close(&case, "its steps will not be sent");
        }
    }

    /// The elevation, if it covers `step` at this moment.
    pub fn elevation_for(&self, step: &Step, ready: &Ready) -> Result<Elevation, String> {
        let elevation = self.run.elevation.as_ref().ok_or("it has no elevation")?;
        let agent = ready.directory.agent(&self.run.proposal.agent).map_err(|error| error.cause)?;
        let moved =
            step.is_write() && step.submitted.resolved && step.revision == 0 && step.submitted.lane != ready.plan.lane;
        match self.lost_standing(&elevation.approval, Role::Approver, &ready.directory) {
            Some(why) => Err(why),
            None if self.now > elevation.until => Err("its elevation has ended".into()),
            None if moved || agent.tenant != self.run.proposal.tenant => {
                Err("its elevation was for another target".into())
            }
            None => Ok(elevation.clone()),
        }
    }
}
