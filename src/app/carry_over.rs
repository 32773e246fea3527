//! What a restore takes from the store that it replaces, because it must not go back.

use std::collections::{BTreeSet, HashSet};

use super::App;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, Entry, Event, EventKind};
use crate::domain::state::run::{Input, Run};
use crate::domain::types::loss::LostWrite;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, RunId};
use crate::registry::changes::directory_keeps_changing;
use crate::store::{Change, Removal};

const WRITES_PER_EVENT: usize = 1000;

/// Goes from `old`, the store that is replaced, to `new`, the backup. Neither is written to by anyone else meanwhile.
pub(super) struct CarryOver<'a> {
    pub old: &'a App,
    pub new: &'a App,
    pub admin: &'a Name,
}

impl CarryOver<'_> {
    /// Repeats the changes to operators, agents and pauses. Returns the other changes to the directory, in words.
    pub async fn directory(&self) -> Result<Vec<String>> {
        // Reading it checks the signatures of its chain.
        self.old.registry.directory().await?;
        let mut carried = Vec::new();
        let mut undone = Vec::new();
        self.for_each_lost(&Chain::Installation, |entry| match entry.kind {
            EventKind::OperatorSet { .. }
            | EventKind::SignedIn { .. }
            | EventKind::SignedOut { .. }
            | EventKind::AgentSet { .. }
            | EventKind::Paused { .. }
            | EventKind::Resumed { .. }
            | EventKind::LossFound { .. }
            | EventKind::WritesLost { .. } => carried.push(entry),
            what => undone.extend(in_words(&what)),
        })
        .await?;
        self.append(carried).await?;
        Ok(undone)
    }

    /// Erasures, idempotency keys and the ledger of repeats.
    pub async fn runs(&self) -> Result<()> {
        let mut changed = BTreeSet::new();
        let mut erased = HashSet::new();
        for (chain, _) in self.old.store.heads().await? {
            let Ok(chain @ Chain::Tenant(_)) = chain.parse() else { continue };
            self.for_each_lost(&chain, |entry| {
                changed.extend(entry.run);
                if matches!(entry.kind, EventKind::ValuesErased { .. } | EventKind::PayloadsRemoved { archive: None }) {
                    erased.extend(entry.run);
                }
            })
            .await?;
        }

        let mut writes = BTreeSet::new();
        let mut never_sent = HashSet::new();
        for id in changed {
            let run = self.old.store.run(id).await?;
            writes.extend(self.lost_writes(&run));
            match self.new.store.run(id).await {
                Ok(restored) if run.is_erased() && restored.is_finished() && restored.removed.is_none() => {
                    self.new.eraser.erase_runs(&[restored], &self.actor()).await?;
                }
                Ok(restored) if erased.contains(&id) => self.erase_again(restored).await?,
                Ok(_) => {}
                Err(error) if error.kind != Kind::NotFound => return Err(error),
                Err(_) if run.steps().all(|step| step.sent_at().is_none()) => drop(never_sent.insert(id)),
                Err(_) => {}
            }
        }
        self.carry_request_keys(&never_sent).await?;

        let entry = |writes: &[LostWrite]| {
            Entry::outside_run(self.new.now(), self.actor(), EventKind::WritesLost { writes: writes.to_vec() })
        };
        self.append(Vec::from_iter(writes).chunks(WRITES_PER_EVENT).map(entry).collect()).await
    }

    /// The writes that would count against a repeat, had the run not been lost.
    fn lost_writes(&self, run: &Run) -> Vec<LostWrite> {
        let now = self.new.now();
        let mut writes = Vec::new();
        for step in run.writes().filter(|step| step.sent_at().is_some()) {
            let Some(until) = step.counts_until().filter(|until| *until > now) else { continue };
            // An open step counts until it ends, which a lost one never does.
            let counts_until = until.min(now + step.spec.repeat_after_ms);
            for fingerprint in [step.submitted.fingerprint, step.plan.fingerprint] {
                writes.push(LostWrite { fingerprint, counts_until });
            }
        }
        writes
    }

    /// Also in a run that the backup shows as open: the run had ended when its values were erased.
    async fn erase_again(&self, mut run: Run) -> Result<()> {
        let kept: HashSet<_> = self.old.store.all_secrets(run.id).await?.into_iter().collect();
        let mut values = self.new.store.all_secrets(run.id).await?;
        values.retain(|value| !kept.contains(value));
        if values.is_empty() {
            return Ok(());
        }
        let erased = Input::ErasedBeforeRestore(values.len());
        let removal = Removal::of_values(values);
        let remove = |change: &mut Change| change.removal = removal.clone();
        self.new.runs.apply(&mut run, &erased, &self.actor(), remove).await.map(drop)
    }

    /// The key of a lost run that sent nothing is left free, so that the agent's retry starts that run again.
    async fn carry_request_keys(&self, never_sent: &HashSet<RunId>) -> Result<()> {
        let mut after = None;
        loop {
            let mut page = self.old.store.request_keys_after(after).await?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            after = Some(last.key);
            page.retain(|(_, run)| !never_sent.contains(run));
            self.new.store.bind_request_keys(&page).await?;
        }
    }

    /// Goes through the events of `chain` that only the old store has.
    async fn for_each_lost(&self, chain: &Chain, mut visit: impl FnMut(Entry)) -> Result<()> {
        let mut seq = self.shared_length(chain).await?;
        loop {
            let page = self.old.store.chain_page(&chain.to_string(), seq).await?;
            if page.is_empty() {
                return Ok(());
            }
            for stored in page {
                if stored.seq != seq + 1 || !self.old.store.is_sound(&stored) {
                    return Err(stored.broken());
                }
                seq = stored.seq;
                visit(Event::read(stored.body.as_bytes())?.entry);
            }
        }
    }

    /// How many events the two stores have in common. After an earlier restore, that is less than the backup has.
    async fn shared_length(&self, chain: &Chain) -> Result<i64> {
        let mut shared = 0;
        let mut most = self.new.store.length_of(chain).await?;
        while shared < most {
            let middle = (shared + most + 1) / 2;
            let in_old = self.old.store.event_at(chain, middle).await?.and_then(|event| event.hash);
            let in_new = self.new.store.event_at(chain, middle).await?.and_then(|event| event.hash);
            if in_old == in_new {
                shared = middle;
            } else {
                most = middle - 1;
            }
        }
        Ok(shared)
    }

    async fn append(&self, entries: Vec<Entry>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let change = Change::outside_run(Chain::Installation, entries);
        self.new.store.commit(change).await?.map_err(|_| directory_keeps_changing())
    }

    fn actor(&self) -> Actor {
        Actor::Operator(self.admin.clone())
    }
}

/// A change to the directory that a restore takes back.
fn in_words(what: &EventKind) -> Option<String> {
    Some(match what {
        EventKind::ContractApplied { version, .. } => format!("contract version {version} was applied"),
        EventKind::PolicyGranted { policy, .. } => format!("the policy {} was granted", policy.id),
        EventKind::ModeChanged { shift, .. } => format!("the mode of {} was set to {}", shift.action, shift.to),
        EventKind::ToolTaught { taught, .. } => {
            format!("it was taught that {} {}", taught.tool, taught.lesson.in_words())
        }
        EventKind::ProbeRetired { of, .. } => format!("the probe of {of} was retired or put back"),
        EventKind::KeyRotated { .. } => "the keys were rotated".into(),
        _ => return None,
    })
}
