//! Previews the undos that an operator has in mind, and takes in those that they then ask for.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;

use super::Worker;
use super::run_cache::CachedRun;
use super::task::job::{Assumed, Job};
use crate::domain::log::event::Actor;
use crate::domain::state::directory::Directory;
use crate::domain::state::run::{Input, Run};
use crate::domain::types::claim::require_words;
use crate::domain::types::command::{CommandKind, SignedCommand};
use crate::domain::types::decision::Signed;
use crate::domain::types::principal::Operator;
use crate::domain::types::repair::{UndoFinding, UndoRequest, WriteRef};
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId, StepId};
use crate::domain::value::limits::BULK_WRITES;
use crate::domain::value::payload::{Payload, Payloads};
use crate::domain::value::text::grouped;
use crate::store::{Change, DecisionState, MOST_CONFLICTS};

const TARGETS_AT_ONCE: usize = 16;

pub(super) type HeldRuns = IndexMap<RunId, Arc<CachedRun>>;

/// Writes that can no longer be undone, each with why.
type LeftOut = Vec<(StepId, UndoFinding)>;

/// One verified order to undo a write.
struct Asked<'a> {
    id: DecisionId,
    write: WriteRef,
    request: UndoRequest,
    signed: Signed,
    typed: Option<&'a Payload>,
}

impl Worker {
    /// A finding for each of `writes`, in their order.
    pub(super) async fn preview_undos(&self, writes: &[WriteRef], held: &HeldRuns) -> Result<Vec<UndoFinding>> {
        let mut by_target = IndexMap::<_, Vec<_>>::new();
        for write in writes {
            let run = held[&write.run].run.lock().await;
            let step = run.step(write.step);
            by_target.entry(step.plan.lane).or_default().push((Reverse(step.undo_rank()), *write));
        }
        let each = by_target.into_values().map(|mut writes| {
            writes.sort_by_key(|(rank, _)| *rank);
            self.preview_on_one_target(held, writes.into_iter().map(|(_, write)| write).collect())
        });
        let found: Vec<_> = stream::iter(Vec::from_iter(each)).buffer_unordered(TARGETS_AT_ONCE).try_collect().await?;
        let found: HashMap<StepId, UndoFinding> = found.into_iter().flatten().collect();
        Ok(writes.iter().map(|write| found[&write.step].clone()).collect())
    }

    /// `writes` come newest first, and each is looked at as the undos before it would leave the target.
    async fn preview_on_one_target(
        &self,
        held: &HeldRuns,
        writes: Vec<WriteRef>,
    ) -> Result<Vec<(StepId, UndoFinding)>> {
        let mut assumed = Assumed { previewed_at: self.clock.now(), ..Assumed::default() };
        let mut findings = Vec::new();
        for write in writes {
            let held = &held[&write.run];
            let run = held.run.lock().await;
            if let Some(obstacle) = run.obstacle_to_undo(run.step(write.step)) {
                findings.push((write.step, obstacle));
                continue;
            }
            let mut job = Job::new(self, held, &run, write.step).await?;
            drop(run);
            job.planner.is_patient = true;
            findings.push((write.step, job.preview_undo(&mut assumed).await?));
        }
        Ok(findings)
    }

    /// Fails unless each write exists, in a tenant that `operator` sees.
    pub(super) async fn hold_runs_of(&self, writes: &[WriteRef], operator: &Operator) -> Result<HeldRuns> {
        if writes.len() > BULK_WRITES {
            return Err(Kind::TooLarge.because(format!("one undo covers at most {} writes", grouped(BULK_WRITES))));
        }
        let mut held = HeldRuns::new();
        for write in writes {
            let missing = || Kind::NotFound.because(format!("there is no write {}", write.step));
            if !held.contains_key(&write.run) {
                let run =
                    self.hold(write.run).await.map_err(|it| if it.kind == Kind::NotFound { missing() } else { it })?;
                held.insert(write.run, run);
            }
            let run = held[&write.run].run.lock().await;
            if !operator.sees(&run.proposal.tenant) || run.find_step(write.step).is_none() {
                return Err(missing());
            }
        }
        Ok(held)
    }

    /// Records all the orders in one commit. The answer lists the writes that can no longer be undone, each with why.
    pub(super) async fn take_undos(&self, id: DecisionId, orders: &[SignedCommand]) -> Result<()> {
        self.integrity.require_unheld(true).await?;
        let directory = self.registry.directory().await?;
        let mut asked = orders.iter().map(|order| self.verify_undo(order, &directory)).collect::<Result<Vec<_>>>()?;
        let Some(first) = asked.first() else { return Err(Kind::Invalid.because("the order names no write")) };
        let operator = directory.operator(&first.request.operator)?;
        let held = self.hold_runs_of(&Vec::from_iter(asked.iter().map(|it| it.write)), operator).await?;

        // The runs stay locked, or one that is still sending would keep getting in first.
        let mut runs = IndexMap::new();
        for (id, held) in &held {
            runs.insert(*id, held.run.lock().await);
        }
        let tenant = runs[0].proposal.tenant.clone();
        operator.may_repair(&tenant)?;
        let is_alike = |it: &Asked| it.request.operator == operator.name && it.request.reason == first.request.reason;
        if !asked.iter().all(is_alike) || runs.values().any(|run| run.proposal.tenant != tenant) {
            return Err(Kind::Invalid.because("undos that go together have one operator, one reason and one tenant"));
        }
        let mut masker = self.planning.typed_masker_for(&tenant, &first.request.reason).await?;
        self.planning.learn_values_of(&Vec::from_iter(held.keys().copied()), &mut masker).await?;
        let mut payloads = HashMap::<RunId, Payloads>::new();
        for Asked { write, request, signed, typed, .. } in &mut asked {
            masker.mask(&mut request.reason);
            typed
                .map(|typed| masker.keep_or_withhold(typed, signed, payloads.entry(write.run).or_default()))
                .transpose()?;
        }
        asked.sort_by_key(|it| Reverse(runs[&it.write.run].step(it.write.step).undo_rank()));
        asked.dedup_by_key(|it| it.write);

        for _ in 0..MOST_CONFLICTS {
            let mut next: IndexMap<RunId, Run> = runs.iter().map(|(id, run)| (*id, Run::clone(run))).collect();
            let (mut changes, skipped) = self.ask_in_turn(&asked, &mut next, &payloads)?;
            let answer = DecisionState::Applied(to_json(&skipped));
            let Some(mut change) = changes.pop() else { return self.store.finish_decision(id, answer).await };
            change.along = changes;
            change.decision = Some((id, answer));
            if self.store.commit(change).await?.is_ok() {
                for (id, run) in next {
                    *runs[&id] = run;
                }
                return Ok(());
            }
            if self.store.decision_state(id).await? != Some(DecisionState::Waiting) {
                return Ok(());
            }
            for run in runs.values_mut() {
                self.store.catch_up_wholly(run).await?;
            }
        }
        Err(Kind::Conflict.because("the runs of these writes kept changing").hint("Nothing was undone. Try again."))
    }

    fn verify_undo<'a>(&self, handed: &'a SignedCommand, directory: &Directory) -> Result<Asked<'a>> {
        let (order, signed) = handed.verify(directory, self.clock.now())?;
        let CommandKind::Undo { write, previewed, reason } = order.command else {
            return Err(Kind::Invalid.because("only undos are handed in together"));
        };
        require_words(&reason, "the reason for an undo")?;
        previewed.require_fresh(self.clock.now())?;
        let request = UndoRequest { operator: order.operator, reason, previewed, is_first: false, next: None };
        Ok(Asked { id: order.id, write, request, signed, typed: handed.typed.as_ref() })
    }

    /// Links those of `asked` that can still be undone into a chain. Also returns the others, each with why.
    fn ask_in_turn(
        &self,
        asked: &[Asked],
        runs: &mut IndexMap<RunId, Run>,
        payloads: &HashMap<RunId, Payloads>,
    ) -> Result<(Vec<Change>, LeftOut)> {
        let mut chain = Vec::new();
        let mut skipped = Vec::new();
        for one in asked {
            let run = &runs[&one.write.run];
            match run.obstacle_to_undo(run.step(one.write.step)) {
                Some(obstacle) => skipped.push((one.write.step, obstacle)),
                None => chain.push(one),
            }
        }
        let mut entries = IndexMap::<RunId, Vec<_>>::new();
        for (place, Asked { id, write, request, signed, .. }) in chain.iter().enumerate() {
            let actor = Actor::Operator(request.operator.clone());
            let next = chain.get(place + 1).map(|next| next.write);
            let request = UndoRequest { is_first: place == 0, next, ..request.clone() }.into();
            let input = Input::UndoAsked { id: *id, step: write.step, request, signed: signed.clone() };
            entries.entry(write.run).or_default().extend(runs[&write.run].handle(&input, actor, self.clock.now())?);
        }
        let change = |(id, entries): (RunId, Vec<_>)| {
            let mut change = Change::of_run(&runs[&id], entries);
            change.payloads = payloads.get(&id).cloned().unwrap_or_default();
            change
        };
        Ok((entries.into_iter().map(change).collect(), skipped))
    }
}
