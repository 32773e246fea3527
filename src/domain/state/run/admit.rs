//! Which remedies a case offers, and whether a decision may be applied to it.

use super::Run;
use super::kinds::rules_of;
use super::kinds::shared::end_of_wait;
use crate::domain::state::batch_review::Review;
use crate::domain::state::case::Case;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::claim::require_words;
use crate::domain::types::decision::{Statement, Values};
use crate::domain::types::principal::Operator;
use crate::domain::types::quorum::Quorum;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::time::Time;

impl Run {
    /// `release` is listed whether or not a write waits, since only the store knows that.
    pub fn remedies(&self, case: &Case) -> Vec<Remedy> {
        if !case.open {
            return Vec::new();
        }
        let offered = rules_of(&case.subject).remedies.iter().filter(|rule| (rule.is_offered)(self, case));
        offered.map(|rule| rule.remedy).collect()
    }

    /// Why `operator` may not approve, although they have the role.
    pub fn bar_to_approving(&self, case: &Case, operator: &Operator) -> Option<String> {
        // Whom a batch needs depends on what is left out of it, which `check_review` knows.
        let quorum = if case.subject.batch().is_some() { Quorum::ONE } else { self.quorum(case) };
        self.bar_to_joining(case, operator, quorum)
    }

    pub(super) fn bar_to_joining(&self, case: &Case, operator: &Operator, quorum: Quorum) -> Option<String> {
        case.bar_to_approving(operator, &self.proposal.tenant, quorum, self.is_asked_for_by(case, &operator.name))
    }

    /// Those who cannot approve `case` whatever their roles and groups: they have approved it, or have asked for it.
    pub fn kept_from_approving<'a>(&'a self, case: &'a Case) -> Vec<&'a str> {
        let mut names = Vec::from_iter(case.approvals.iter().map(|approval| approval.operator.as_str()));
        names.extend(case.subject.reveal().map(|asked| asked.operator.as_str()));
        if self.missing_approvals(case).people + case.approvals.len() > 1 {
            let requesters = self.steps_of(case).filter_map(|step| step.spec.requested_by.as_ref()).map(Name::as_str);
            let named = self.proposal.requester.iter().chain(&self.proposal.beneficiary).map(Name::as_str);
            let askers = [self.proposal.agent.as_str()]
                .into_iter()
                .chain(self.on_behalf_of.as_deref())
                .chain(named)
                .chain(requesters);
            names.extend(askers.filter(|asker| asker.parse().is_ok_and(|name| self.is_asked_for_by(case, &name))));
        }
        names
    }

    fn is_asked_for_by(&self, case: &Case, operator: &Name) -> bool {
        self.proposal.is_requested_by(operator, self.on_behalf_of.as_deref())
            || self.steps_of(case).any(|step| step.spec.requested_by.as_ref() == Some(operator))
    }

    /// Whether the operator may approve what `review` leaves of a batch.
    pub fn check_review(&self, case: &Case, remedy: Remedy, operator: &Operator, review: &Review) -> Result<()> {
        match self.bar_to_joining(case, operator, review.quorum(case)) {
            Some(why) if remedy == Remedy::Approve => Err(Kind::Forbidden.because(why)),
            _ => Ok(()),
        }
    }

    /// The case, if `statement` may be applied to it. Operator and worker both ask.
    pub fn admit(&self, statement: &Statement, operator: &Operator, now: Time) -> Result<&Case> {
        let case = self
            .case(statement.case)
            .filter(|_| (self.id, &self.proposal.tenant) == (statement.run, &statement.tenant));
        let case = case.ok_or_else(|| Kind::NotFound.because(format!("there is no case {}", statement.case)))?;
        operator.may_decide(case.role(), &statement.tenant)?;
        if !case.open || case.version != statement.version {
            return Err(moved_on(case, statement.version));
        }
        if case.kind.asks_consent() && now >= case.due_at {
            return Err(Kind::Conflict.because("this confirmation has expired"));
        }
        if self.manifest(case) != statement.manifest {
            return Err(Kind::Conflict.because("what was shown is not what this case holds"));
        }
        let offered = self.remedies(case);
        if !offered.contains(&statement.remedy) {
            let names: Vec<_> = offered.iter().map(Remedy::to_string).collect();
            return Err(Kind::Invalid
                .because(format!("this case does not offer `{}`", statement.remedy))
                .hint(format!("It offers {}.", names.join(", "))));
        }
        require_words(&statement.reason, "the reason for a decision")?;
        if statement.remedy != Remedy::Probe {
            case.require_free_for(&operator.name, now)?;
        }
        match self.bar_to_approving(case, operator).filter(|_| statement.remedy == Remedy::Approve) {
            Some(why) => Err(Kind::Forbidden.because(why)),
            None => Ok(case),
        }
    }

    /// Whether `values` are what `remedy` asks for.
    pub fn check_values(&self, case: &Case, remedy: Remedy, values: &Values, now: Time) -> Result<()> {
        if let Some(expiry) = case.expires_at().filter(|at| remedy == Remedy::Wait && *at <= end_of_wait(values, now)) {
            return Err(Kind::Invalid
                .because(format!("this case expires in {}, before it would come back", (expiry - now).in_two_units()))
                .hint("Choose an earlier time."));
        }
        let in_case =
            |place: &usize| self.steps.get(*place).is_some_and(|it| case.steps.contains(&it.id) && it.is_editable());
        let leaves_out = !values.left_out.is_empty() || !values.reasons.is_empty();
        let result = values.result.clone().unwrap_or_default();
        let mut needed = self.steps_of(case).flat_map(|step| &step.spec.needed_results);
        match (remedy, needed.find(|path| result.at(path).is_none())) {
            _ if leaves_out && (case.kind, remedy) != (CaseKind::Batch, Remedy::Approve) => {
                Err(Kind::Invalid.because("items can be left out only when a batch is approved"))
            }
            (Remedy::Edit, _) if values.params.is_empty() || !values.params.keys().all(in_case) => Err(Kind::Invalid
                .because("an edit must change a parameter of this case")
                .hint("Pass --set NAME=VALUE.")),
            (_, Some(path)) if case.asks_for_result(remedy) => Err(Kind::Invalid
                .because(format!("a later step or the undo needs `{path}` from this step's result"))
                .hint(format!("Look it up in the system, and pass --set {path}=VALUE."))),
            _ => Ok(()),
        }
    }
}

/// Tells someone who comes too late who decided what.
fn moved_on(case: &Case, version: u32) -> Error {
    let winner = case.decisions.iter().find(|decided| decided.version >= version);
    let error = match winner.or(case.decisions.last().filter(|_| !case.open)) {
        Some(won) => won.came_first(),
        None if !case.open => Kind::Conflict.because(format!("this case is closed: {}", case.why)),
        None => Kind::Conflict.because(format!("this case is at version {}, not {version}", case.version)),
    };
    if case.open { error.hint("Nothing was decided. Look at the case as it is now, then decide again.") } else { error }
}
