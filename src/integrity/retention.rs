//! Takes out of the store what it may no longer hold: old payloads, and a person's sensitive values. Events stay.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::Integrity;
use crate::contract::Retention;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::projection::search_term::Facet;
use crate::domain::state::run::{Input, Run};
use crate::domain::state::step::Step;
use crate::domain::types::claim::require_words;
use crate::domain::types::principal::Role;
use crate::domain::value::clock::Clock;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, RunId, Tenant};
use crate::domain::value::payload::{Payloads, Secret};
use crate::domain::value::time::Time;
use crate::home::{Home, Keyring};
use crate::planner::Planning;
use crate::registry::{Identity, Registry};
use crate::runs::Runs;
use crate::store::{Change, Removal, Removed, Search, Store};

#[derive(Default, Serialize)]
pub struct Retained {
    pub archived: usize,
    pub erased: usize,
    pub files: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Erased {
    pub values: usize,
    pub runs: Vec<RunId>,
    /// Runs whose values are still needed, since they may yet send or be looked for.
    pub unfinished: Vec<RunId>,
    /// How many were erased from old copies of the store in the home.
    pub values_in_copies: usize,
    /// The backups outside the home, which may still hold them.
    pub backups: Vec<PathBuf>,
}

pub enum Whose<'a> {
    Subject(&'a Tenant, &'a str),
    Run(RunId),
}

/// Applies retention, and erases a person's values.
pub struct Eraser {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub keys: Keyring,
    pub home: Home,
    pub registry: Arc<Registry>,
    pub identity: Arc<Identity>,
    pub runs: Arc<Runs>,
    pub planning: Arc<Planning>,
    pub integrity: Arc<Integrity>,
}

impl Eraser {
    /// Applies the contract's `[retention]`.
    pub async fn retain(&self, actor: &Actor, dry_run: bool) -> Result<Retained> {
        let contract = self.registry.newest_contract().await?;
        let mut done = Retained::default();
        for (tier, Retention { after, archives }) in &contract.retention {
            let ended_by = Time::from_millis(self.clock.now().millis() - after.millis());
            let mut from = None;
            while let page @ [.., last] = self.store.kept_runs(*tier, ended_by, from).await?.as_slice() {
                from = Some(*last);
                let mut runs = Vec::new();
                for (_, id) in page {
                    // The rows only propose. A repeat is answered from its first run's payloads, so those stay too.
                    let is_spent = |step: &Step| step.counts_until().is_none_or(|until| until <= self.clock.now());
                    let is_due = |run: &Run| run.tier() == *tier && run.updated_at <= ended_by && run.removed.is_none();
                    runs.extend(
                        Some(self.store.run(*id).await?)
                            .filter(|run| is_due(run) && run.is_finished() && run.steps().all(is_spent)),
                    );
                }
                *(if *archives { &mut done.archived } else { &mut done.erased }) += runs.len();
                if dry_run || runs.is_empty() {
                    continue;
                }
                if *archives {
                    done.files.push(self.archive_runs(runs, actor).await?);
                } else {
                    self.erase_runs(&runs, actor).await?;
                }
            }
        }
        let erases = contract.retention.values().filter(|retention| !retention.archives);
        let mut has_removed = done.archived + done.erased > 0;
        if let Some(soonest) = erases.map(|retention| retention.after).min().filter(|_| !dry_run) {
            has_removed |= self.erase_texts_outside_runs(self.clock.now() - soonest, actor).await?;
        }
        if !dry_run && has_removed {
            // Nobody waits on this as on an erasure, and a later round or ordinary use clears the log.
            self.store.forget_deleted().await?;
        }
        Ok(done)
    }

    /// Returns the archive's file. A run that has moved on since it was read keeps its payloads, as the archive may
    /// lack the newest.
    async fn archive_runs(&self, runs: Vec<Run>, actor: &Actor) -> Result<String> {
        let mut all = Vec::new();
        let mut all_events = Vec::new();
        for run in &runs {
            let mut events = self.store.run_events(run.id, 0).await?;
            events.truncate(run.events as usize);
            let wanted = events.iter().flat_map(|event| event.entry.kind.payloads()).collect();
            all_events.push(events);
            let mut payloads = Payloads::default();
            self.store.load(run.id, wanted, &mut payloads).await?;
            all.push((run.id, payloads));
        }
        let archive = self.integrity.archive(&all)?;
        let removed = Input::Noted(EventKind::PayloadsRemoved { archive: Some(archive.clone()) }.into());
        for (mut run, events) in runs.into_iter().zip(all_events) {
            let entries = run.handle(&removed, actor.clone(), self.clock.now())?;
            let mut change = Change::rewriting_run(&run, &events, entries);
            change.removal.payloads = Removed::AllButTexts;
            self.store.commit(change).await.map(drop)?;
        }
        Ok(archive.file)
    }

    /// Erases their payloads, their values and their free text. A run that has moved on since it was read is left.
    pub async fn erase_runs(&self, runs: &[Run], actor: &Actor) -> Result<()> {
        self.store.erase_quotes_of(&Vec::from_iter(runs.iter().map(|run| run.id))).await?;
        let removed = Input::Noted(EventKind::PayloadsRemoved { archive: None }.into());
        for run in runs {
            // The rows are to be those that the events give once their text is gone.
            let mut events = Vec::new();
            for stored in self.store.record_of(run.id).await? {
                if (1..=run.events.into()).contains(&stored.n) {
                    events.push(self.store.sound_event(&stored)?.with_texts(None));
                }
            }
            let mut run = Run::from_events(run.id, &events)?;
            let entries = run.handle(&removed, actor.clone(), self.clock.now())?;
            let mut change = Change::rewriting_run(&run, &events, entries);
            change.removal = Removal { payloads: Removed::All, values: self.store.all_secrets(run.id).await? };
            self.store.commit(change).await.map(drop)?;
        }
        Ok(())
    }

    /// Reads and refused requests have no run, and so no tier. Returns whether any had text left.
    async fn erase_texts_outside_runs(&self, until: Time, actor: &Actor) -> Result<bool> {
        let mut has_erased = false;
        for (chain, _) in self.store.heads().await? {
            let Ok(chain @ Chain::Tenant(_)) = chain.parse() else { continue };
            if self.store.erase_texts_outside_runs(&chain, until).await? {
                let entry = Entry::outside_run(self.clock.now(), actor.clone(), EventKind::TextsErased { until });
                self.store.commit(Change::outside_run(chain, vec![entry])).await.map(drop)?;
                has_erased = true;
            }
        }
        Ok(has_erased)
    }

    /// Deletes the values behind masks. The masks stay, and so every payload still matches its commitment.
    pub async fn erase(&self, admin: &Name, whose: Whose<'_>, reason: &str) -> Result<Erased> {
        let operator = self.identity.require_admin(admin).await?;
        require_words(reason, "an erasure's reason")?;
        let (subject, runs) = match whose {
            Whose::Run(run) => (None, vec![run]),
            Whose::Subject(tenant, name) => {
                operator.may_decide(Role::Admin, tenant)?;
                let subject = self.keys.require()?.subject(tenant, name);
                let search = Search { facets: vec![(Facet::Subject, subject.to_string())], ..Search::default() };
                (Some(subject), self.store.search(&search, usize::MAX).await?.into_iter().map(|hit| hit.run).collect())
            }
        };
        // It goes into the audit log of each run, and may quote the values of any.
        let mut reason = reason.trim().to_owned();
        for id in &runs {
            self.planning.typed_masker(&self.store.run(*id).await?).await?.mask(&mut reason);
        }
        let mut done = Erased { backups: self.backups_out_of_reach()?, ..Erased::default() };
        for &id in &runs {
            let mut run = self.store.run(id).await?;
            operator.may_decide(Role::Admin, &run.proposal.tenant)?;
            // A saga's steps hand values on to each other, so they go together.
            let theirs = |step: &Step| {
                let write = run.write_of(step);
                run.is_saga() || subject.is_none() || [write.plan.subject, write.submitted.subject].contains(&subject)
            };
            let secrets = self.store.all_secrets(id).await?.into_iter();
            let secrets = secrets.filter(|secret| secret.step.and_then(|step| run.find_step(step)).is_none_or(theirs));
            let values: Vec<Secret> = secrets.collect();
            if !values.is_empty() && !run.is_finished() {
                done.unfinished.push(id);
            } else if !values.is_empty() {
                let input =
                    Input::Noted(EventKind::ValuesErased { values: values.len(), reason: reason.clone() }.into());
                let removal = Removal::of_values(values);
                self.runs
                    .apply(&mut run, &input, &Actor::Operator(admin.clone()), |change| change.removal = removal.clone())
                    .await?;
                done.values += removal.values.len();
                done.runs.push(id);
            }
        }
        // A copy may also have runs of the person that a restore has taken out of this store.
        done.values_in_copies = self.erase_in_copies(&runs, subject).await?;
        if runs.is_empty() && done.values_in_copies == 0 {
            return Err(Kind::NotFound
                .because("no run has sensitive values of this person in this tenant")
                .hint("Give the name as the contract's `subject` makes it, or as a run's `on_behalf_of`."));
        }
        if !self.store.forget_deleted().await? {
            return Err(Kind::Unavailable
                .because("the values are deleted, but the store's file or log still holds them")
                .hint("Another program has been using the store for 15 seconds. Erase again once it is done."));
        }
        Ok(done)
    }
}
