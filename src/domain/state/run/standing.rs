//! Takes an operator off an open case once they can no longer decide it, so that nobody relies on them.

use super::transition::Transition;
use crate::domain::log::event::EventKind;
use crate::domain::state::case::Case;
use crate::domain::state::directory::Directory;
use crate::domain::types::case::Decided;

impl Transition<'_> {
    pub fn drop_lost_standing(&mut self, directory: &Directory) {
        let mut events = Vec::new();
        for case in self.run.cases().filter(|case| case.open) {
            let approvers = case.approvals.iter().map(|it| (&it.operator, self.flaw_in_approver(case, it, directory)));
            let holder = case.claim_at(self.now).map(|claim| (&claim.holder, self.flaw_in_holder(case, directory)));
            for (operator, flaw) in approvers.chain(holder) {
                events.extend(flaw.map(|why| EventKind::StandingLost {
                    case: case.id,
                    operator: operator.clone(),
                    why,
                }));
            }
        }
        events.into_iter().for_each(|event| self.record(event));
    }

    fn flaw_in_approver(&self, case: &Case, approval: &Decided, directory: &Directory) -> Option<String> {
        if let Some(why) = self.lost_standing(approval, case.role(), directory) {
            return Some(why);
        }
        let groups = directory.operator(&approval.operator).ok()?.groups_in(&self.run.proposal.tenant);
        let quorum = self.run.quorum(case);
        let mut needs = quorum.groups.iter();
        let left = needs.find(|need| need.is_met_by(&approval.groups) && !need.is_met_by(&groups))?;
        Some(format!("{} is no longer in {}", approval.operator, left.names()))
    }

    fn flaw_in_holder(&self, case: &Case, directory: &Directory) -> Option<String> {
        let claim = case.claim.as_ref()?;
        let fitness = directory.operator(&claim.holder).and_then(|holder| {
            if claim.is_assignment() {
                self.run.admit_assignee(case, holder)
            } else {
                holder.may_decide(case.role(), &self.run.proposal.tenant)
            }
        });
        fitness.err().map(|error| error.cause)
    }
}
