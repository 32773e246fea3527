//! Changes modes: tighter by rule or by order, and looser only once a person has signed that off.

use std::collections::BTreeSet;

use crate::domain::log::event::{Actor, EventKind, Proposal};
use crate::domain::projection::alert::{Alert, Topic};
use crate::domain::projection::metric_sample::Sign;
use crate::domain::state::directory::Directory;
use crate::domain::state::run::{Input, Origin, Run};
use crate::domain::types::case::Remedy;
use crate::domain::types::claim::require_words;
use crate::domain::types::command::{Command, CommandKind, carried_out_before};
use crate::domain::types::decision::Signed;
use crate::domain::types::mode::{Loosening, Shift};
use crate::domain::types::principal::Role;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, Tenant};
use crate::domain::value::time::Span;
use crate::store::{Change, MOST_CONFLICTS, TimeWindow};
use crate::worker::Worker;

impl Worker {
    pub async fn review_modes(&self) -> Result<()> {
        let rules = self.registry.newest_contract().await?.mode_rules;
        self.integrity.require_unheld(false).await?;
        // What has been asked lately is not asked again, whatever the answer was.
        let mut asked = BTreeSet::new();
        for id in self.store.mode_changes(self.clock.now() - rules.clean_for.max(Span::hours(24))).await? {
            asked.extend(self.follow_mode_change(id).await?);
        }
        let stretch = TimeWindow {
            since: self.clock.now() - rules.within.max(rules.clean_for),
            signs: Sign::BEAR_ON_MODES,
            ..TimeWindow::default()
        };
        let counts = self.store.counts(&stretch, Span::FOREVER).await?;
        for (tenant, name) in BTreeSet::from_iter(counts.into_iter().map(|count| (count.tenant, count.action))) {
            let directory = self.registry.directory().await?;
            let contract = self.registry.contract(directory.contract_version()).await?;
            let Some(action) = contract.actions.get(&name) else { continue };
            if let Some(shift) = self.health.tightening(&directory, &contract, &tenant, action).await? {
                self.tighten(shift, &directory).await?;
            } else if !asked.contains(&(tenant.clone(), name))
                && let Some(loosening) = self.health.loosening(&directory, &contract, &tenant, action).await?
            {
                self.ask_to_loosen(tenant, loosening, &directory).await?;
            }
        }
        Ok(())
    }

    /// False if the directory has moved on.
    async fn amend(&self, directory: &Directory, actor: Actor, what: EventKind) -> Result<bool> {
        self.registry.append(actor, directory.version, vec![what], Default::default()).await
    }

    async fn tighten(&self, shift: Shift, directory: &Directory) -> Result<()> {
        let version = directory.contract_version() + 1;
        let Shift { action, from, to, reason, .. } = &shift;
        let alert = Alert::new(Topic::Mode, version, format!("{action} went from {from} to {to}: {reason}"));
        let alert = Alert { tenant: shift.tenant.clone(), ..alert };
        match self
            .amend(directory, self.actor(), EventKind::ModeChanged { version, shift, id: None, signed: None })
            .await?
        {
            true => self.health.raise(&alert).await,
            false => Ok(()),
        }
    }

    async fn ask_to_loosen(&self, tenant: Tenant, loosening: Loosening, directory: &Directory) -> Result<()> {
        let now = self.clock.now();
        let proposal = Proposal::without_steps(tenant, "indoubt".parse()?, directory.contract_version());
        let origin = Origin { id: RunId::new(now, self.rng.random()), proposal, on_behalf_of: None };
        let (run, entries) = Run::ask_to_loosen(origin, loosening, self.actor(), now)?;
        self.store.commit(Change::of_run(&run, entries)).await.map(drop)
    }

    /// Closes a case that is no longer earned, and carries out one that is approved. Returns its tenant and action.
    pub(in crate::worker) async fn follow_mode_change(&self, id: RunId) -> Result<Option<(Tenant, String)>> {
        let events = self.store.run_events(id, 0).await?;
        let mut run = Run::from_events(id, &events)?;
        let (Some(case), tenant) = (run.cases().next().cloned(), run.proposal.tenant.clone()) else { return Ok(None) };
        let Some(asked) = case.subject.loosening() else { return Ok(None) };
        if case.open && !self.health.still_earns(&tenant, asked).await? {
            let closed =
                EventKind::CaseClosed { case: case.id, why: "its record or its mode has changed since".into() };
            self.runs.apply(&mut run, &Input::Noted(closed.into()), &self.actor(), |_| {}).await?;
        }
        for event in events {
            let EventKind::CaseDecided { decided, signed, .. } = event.entry.kind else { continue };
            for _ in (0..MOST_CONFLICTS).filter(|_| decided.remedy == Remedy::Approve) {
                let directory = self.registry.directory().await?;
                let is_overtaken =
                    directory.last_shift(&asked.action, &tenant).is_some_and(|last| last.at >= case.opened_at);
                let reason = format!("{} ({}; case {})", decided.reason.trim_end_matches('.'), asked.evidence, case.id);
                let shift = Shift {
                    action: asked.action.clone(),
                    tenant: Some(tenant.clone()),
                    from: asked.from,
                    to: asked.to,
                    reason,
                };
                let version = directory.contract_version() + 1;
                let id = Some(decided.decision);
                let signed = Some(signed.clone());
                let by = Actor::Operator(decided.operator.clone());
                let what = EventKind::ModeChanged { version, shift, id, signed };
                if directory.orders.contains(&decided.decision)
                    || is_overtaken
                    || self.amend(&directory, by, what).await?
                {
                    break;
                }
            }
        }
        Ok(Some((tenant, asked.action.clone())))
    }

    /// The event for an order that sets a mode or retires a probe.
    pub(in crate::worker) async fn adjust(
        &self,
        order: &Command,
        signed: &Signed,
        directory: &Directory,
    ) -> Result<EventKind> {
        let contract = self.registry.contract(directory.contract_version()).await?;
        let operator = directory.operator(&order.operator)?;
        let version = directory.contract_version() + 1;
        let id = order.id;
        let signed = signed.clone();
        let conflict = |why: String| Err(Kind::Conflict.because(why));
        match order.command.clone() {
            _ if directory.orders.contains(&id) => Err(carried_out_before()),
            CommandKind::SetMode { tenant, action, mode, reason } => {
                let declared = contract.action(&action)?;
                let from = declared.modes.of(tenant.as_str());
                order.command.permit(operator, Some(&tenant))?;
                declared.require_possible(mode).and(require_words(&reason, "the reason"))?;
                match mode {
                    _ if !directory.agents.values().any(|agent| agent.tenant == tenant) => {
                        return Err(Kind::NotFound.because(format!("no agent has the tenant {tenant}")));
                    }
                    _ if mode == from => return conflict(format!("the mode of {action} is {mode} already")),
                    _ if mode < from => {}
                    _ if mode <= declared.modes.declared => operator.require(Role::Admin)?,
                    _ => {
                        return Err(Kind::Forbidden
                            .because(format!(
                                "the contract declares {}, and an order cannot go beyond that",
                                declared.modes.declared
                            ))
                            .hint("A clean record opens a `mode_change` case. Or change the contract."));
                    }
                }
                let shift = Shift { action, tenant: Some(tenant), from, to: mode, reason };
                Ok(EventKind::ModeChanged { version, shift, id: Some(id), signed: Some(signed) })
            }
            CommandKind::RetireProbe { action, retired, reason } => {
                order.command.permit(operator, None).and(require_words(&reason, "the reason"))?;
                match contract.action(&action)? {
                    _ if !retired && !directory.edition().retired_probes.contains(&action) => {
                        conflict(format!("the probe of {action} is not retired"))
                    }
                    declared if retired && declared.probe.is_none() => {
                        conflict(format!("{action} has no probe in use"))
                    }
                    declared if retired && declared.ending.is_some() => {
                        conflict(format!("{action} is polled through its probe"))
                    }
                    _ => Ok(EventKind::ProbeRetired { version, of: action, retired, reason, id, signed }),
                }
            }
            CommandKind::TeachTool { taught, reason } => {
                order.command.permit(operator, None).and(require_words(&reason, "the reason"))?;
                contract.check_lesson(&taught)?;
                Ok(EventKind::ToolTaught { version, taught, reason, id, signed })
            }
            _ => Err(Kind::Invalid.because("this order changes no mode and no probe")),
        }
    }
}
