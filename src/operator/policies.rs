//! Drafts, previews, grants, lists and revokes standing policies.

use serde::{Deserialize, Serialize};

use super::load::RunFile;
use super::local::LocalService;
use crate::contract::{Condition, Vars};
use crate::domain::log::event::EventKind;
use crate::domain::state::run::Run;
use crate::domain::types::case::CaseKind;
use crate::domain::types::command::CommandKind;
use crate::domain::types::plan::Plan;
use crate::domain::types::policy::{Policy, Usage};
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, PolicyId, Tenant};
use crate::domain::value::json::Json;
use crate::domain::value::money::Amount;
use crate::domain::value::number::{Notation, Scale, read_amount};
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::{clip, count, grouped};
use crate::domain::value::time::Span;
use crate::store::Asked;

/// How many past writes a preview goes through, and how many it names.
const LOOKS_BACK: usize = 200;
const NAMED: usize = 5;
const DRAFT_COUNT: i64 = 20;

/// A policy as an operator types it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyDraft {
    pub tenant: Tenant,
    pub agent: Option<Name>,
    pub action: String,
    pub when: String,
    pub count: String,
    /// In whole units, such as `250.00` or `900 JPY`. Empty where the action has no money.
    pub total: String,
    pub lasts: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyRow {
    #[serde(flatten)]
    pub policy: Policy,
    pub version: i64,
    pub used: Usage,
    /// `active`, `used up`, `expired`, `revoked`, `grantor revoked` or `store went back`.
    pub status: String,
}

impl PolicyRow {
    /// `3 of 20 · €37.50 of €250.00`
    pub fn spent(&self) -> String {
        let amount = self.policy.max_amount.as_ref().map(|cap| format!(" · {} of {cap}", cap.of(self.used.amount)));
        format!("{} of {}{}", grouped(self.used.count), grouped(self.policy.max_count), amount.unwrap_or_default())
    }
}

/// What a policy would have done to the past writes that needed a person, leaving its caps aside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    pub policy: Policy,
    pub looked_at: usize,
    pub covered: usize,
    /// How many could not be judged, since what the condition reads is masked or no longer kept.
    pub unseen: usize,
    /// How many of the covered ones a person rejected.
    pub rejected: usize,
    pub total: Option<Amount>,
    /// Titles and states, the rejected first.
    pub examples: Vec<(String, StepState)>,
}

enum Judged {
    Covered(String, Usage),
    Uncovered,
    Unseen,
}

impl Preview {
    pub fn in_words(&self) -> String {
        match self.unseen {
            0 => self.of_the_judged(),
            unseen => {
                format!("{} But {unseen} could not be judged: what it reads is masked or gone.", self.of_the_judged())
            }
        }
    }

    fn of_the_judged(&self) -> String {
        let total = self.total.as_ref().map(|total| format!(", {total} in all")).unwrap_or_default();
        let rejected =
            if self.rejected > 0 { format!(" People rejected {} of them.", self.rejected) } else { String::new() };
        let past = count(self.looked_at, "write");
        format!("It would have covered {} of the last {past} that needed a person{total}.{rejected}", self.covered)
    }
}

impl LocalService {
    /// `None` for a case that no policy could have spared anyone.
    pub(super) async fn policy_like(&self, file: &RunFile) -> Result<Option<Result<PolicyDraft>>> {
        let step = file.main_step();
        let run = &file.run.proposal;
        if file.case().kind != CaseKind::Confirmation || !step.is_write() {
            return Ok(None);
        }
        let directory = self.registry.directory().await?;
        let params = file.payloads.get::<Json>(step.plan.params).unwrap_or_default();
        let contract = self.registry.contract(directory.contract_version()).await?;
        Ok(Some(contract.action(&step.spec.action).and_then(|action| {
            action.require_policies()?;
            let bound =
                action.params.money().find_map(|(name, _)| Some(format!("params.{name} <= {}", params.get(name)?)));
            let is_fixed = action.params.money().all(|(_, unit)| unit.money.currency().is_some());
            let total = step.plan.amount.as_ref().map(|amount| {
                let total = amount.of(amount.size().saturating_mul(DRAFT_COUNT)).in_units();
                if is_fixed { total.to_string() } else { format!("{total} {}", amount.currency) }
            });
            Ok(PolicyDraft {
                tenant: run.tenant.clone(),
                agent: Some(run.agent.clone()),
                action: action.name.clone(),
                when: bound.unwrap_or_else(|| "true".into()),
                count: DRAFT_COUNT.to_string(),
                total: total.unwrap_or_default(),
                lasts: "7d".into(),
                reason: String::new(),
            })
        })))
    }

    async fn policy_from(&self, draft: &PolicyDraft) -> Result<(Policy, Condition)> {
        let operator = self.operator().await?;
        let directory = self.registry.directory().await?;
        let now = self.clock.now();
        let contract = self.registry.contract(directory.contract_version()).await?;
        let action = contract.action(&draft.action)?;
        let unit = action.params.money().next().map(|(_, unit)| unit.money.currency());
        let not_a = |what: &str, typed: &str| Kind::Invalid.because(format!("`{}` is not {what}", clip(typed, 40)));
        let total = |typed: &str| {
            let money_in = |code: &str| action.params.minor_units().money(code, false).ok();
            // Where the action's currency varies, the total ends with one.
            let code = typed.rsplit(' ').next().filter(|code| money_in(code).is_some());
            let digits = typed.strip_suffix(code.unwrap_or_default()).unwrap_or(typed);
            let money = code.or(unit.flatten()).and_then(money_in);
            let wanted = match unit {
                Some(Some(_)) => "a total, such as 250.00",
                Some(None) => "a total with its currency, such as 250.00 EUR",
                None => "needed: this action has no money",
            };
            let money = unit.and(money).ok_or_else(|| not_a(wanted, typed))?;
            let total = read_amount(digits.trim(), &money, Scale::Whole, Notation::DecimalPoint);
            money.amount(&total.map_err(|error| error.within("the total"))?).ok_or_else(|| not_a(wanted, typed))
        };
        let policy = Policy {
            id: PolicyId::new(now, self.rng.random()),
            tenant: draft.tenant.clone(),
            agent: draft.agent.clone(),
            action: draft.action.clone(),
            when: draft.when.trim().to_owned(),
            max_count: draft.count.trim().parse().map_err(|_| not_a("a count", &draft.count))?,
            max_amount: Some(draft.total.trim()).filter(|typed| !typed.is_empty()).map(total).transpose()?,
            expires_at: now + draft.lasts.parse::<Span>().map_err(|why| Kind::Invalid.because(why))?,
            grantor: self.name.clone(),
            reason: draft.reason.trim().to_owned(),
        };
        CommandKind::GrantPolicy(policy.clone().into()).permit(&operator, Some(&policy.tenant))?;
        let condition = self.planning.check_policy(&policy, &directory).await?;
        Ok((policy, condition))
    }

    /// The reason may still be missing.
    pub(super) async fn preview(&self, draft: Box<PolicyDraft>) -> Result<Preview> {
        let reason =
            Some(draft.reason.clone()).filter(|reason| !reason.trim().is_empty()).unwrap_or_else(|| "-".into());
        let (policy, condition) = self.policy_from(&PolicyDraft { reason, ..*draft }).await?;
        let past = self.store.asked(&policy.tenant, &policy.action, policy.agent.as_ref(), LOOKS_BACK).await?;
        let mut examples = Vec::new();
        let mut spent = Usage::default();
        let mut unseen = 0;
        for asked in &past {
            match self.would_cover(&policy, &condition, asked).await? {
                Judged::Covered(title, usage) => {
                    examples.push((title, asked.state));
                    spent = spent.plus(usage);
                }
                Judged::Uncovered => {}
                Judged::Unseen => unseen += 1,
            }
        }
        examples.sort_by_key(|(_, state)| *state != StepState::Rejected);
        let rejected = examples.iter().filter(|(_, state)| *state == StepState::Rejected).count();
        examples.truncate(NAMED);
        let total = policy.max_amount.as_ref().map(|cap| cap.of(spent.amount));
        Ok(Preview { policy, looked_at: past.len(), covered: spent.count, unseen, rejected, total, examples })
    }

    /// Judges a write as it was submitted, under the newest contract.
    async fn would_cover(&self, policy: &Policy, condition: &Condition, asked: &Asked) -> Result<Judged> {
        let store = &self.store;
        let version = self.registry.directory().await?.contract_version();
        let (first, added) = tokio::try_join!(store.event(asked.run, 1), store.event(asked.run, asked.event))?;
        let Some((first, Some(step), EventKind::StepAdded { plan, .. })) =
            first.zip(added).map(|(first, added)| (first, added.entry.step, added.entry.kind))
        else {
            return Ok(Judged::Unseen);
        };
        let before = plan.before.map(|seen| seen.snapshot);
        let mut payloads = Payloads::default();
        store.load(asked.run, before.into_iter().chain([plan.params]).collect(), &mut payloads).await?;
        let then = first.entry.occurred_at;
        let origin = Run::from_events(asked.run, &[first])?.origin();
        let Some(params) = payloads.get(plan.params) else { return Ok(Judged::Unseen) };
        let vars = Vars::new(&origin, step, &params).with_before(payloads.get(before)).at(then);
        if condition.is_masked_in(&params, vars.before()) {
            return Ok(Judged::Unseen);
        }
        let contract = self.registry.contract(version).await?;
        let action = contract.action(&policy.action)?;
        let now = Plan { verdict: contract.prepare(action, &vars, &contract, version).verdict, ..*plan };
        Ok(match now.is_coverable() && policy.measures(now.amount.as_ref()) && condition.holds(action, &vars) {
            true => Judged::Covered(now.title, Usage::of(now.amount.as_ref())),
            false => Judged::Uncovered,
        })
    }

    pub(super) async fn check_policy(&self, draft: Box<PolicyDraft>) -> Result<Policy> {
        Ok(self.policy_from(&draft).await?.0)
    }

    pub(super) async fn tenant_of_policy(&self, id: PolicyId) -> Result<Tenant> {
        let operator = self.operator().await?;
        let directory = self.registry.directory().await?;
        let tenant = directory.policies.get(&id).map(|standing| standing.policy.tenant.clone());
        let missing =
            || Kind::NotFound.because(format!("there is no policy {id}")).hint("`indoubt policies list` shows them.");
        tenant.filter(|tenant| operator.sees(tenant)).ok_or_else(missing)
    }

    /// Those in force first, and then the newest first.
    pub(super) async fn policies(&self) -> Result<Vec<PolicyRow>> {
        let directory = self.registry.directory().await?;
        let operator = self.operator().await?;
        let mut rows = Vec::new();
        for standing in directory.policies.values().rev().filter(|standing| operator.sees(&standing.policy.tenant)) {
            let policy = standing.policy.clone();
            let used = self.store.usage(&policy.tenant, policy.id).await?;
            let one_more = Usage { count: 1, amount: policy.max_amount.is_some().into() };
            let in_force = if policy.allows(used.plus(one_more)) { "active" } else { "used up" };
            let status = directory.end_of(standing, self.clock.now()).unwrap_or(in_force).into();
            rows.push(PolicyRow { policy, version: standing.version, used, status });
        }
        rows.sort_by_key(|row| row.status != "active");
        Ok(rows)
    }
}
