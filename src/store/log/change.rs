//! One change to the store, and what must hold for it to be made.

use std::collections::HashSet;
use std::sync::Arc;

use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Entry, Event, EventKind, RequestKey};
use crate::domain::state::run::Run;
use crate::domain::types::policy::Usage;
use crate::domain::types::run::RunState;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{DecisionId, Name, PolicyId, RunId, StepId, TicketId, WorkerId};
use crate::domain::value::payload::{Payloads, Secret};
use crate::domain::value::time::Time;
use crate::store::control::counts::Counts;
use crate::store::control::decisions::DecisionState;
use crate::store::control::dedup::LedgerQuery;
use crate::store::projection::rows::{Lease, Rows};
use crate::store::{LeasedRun, Message, Tally};

/// What a change was made from no longer holds. Read again, and make it anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict;

/// Something that must still hold once the chain's head is locked.
#[derive(Clone)]
pub enum Guard {
    /// The chain has exactly this many events.
    Head(i64),
    /// No write is ahead of this step on its target.
    FirstInLine(StepId),
    /// The installation's chain ends with the event at this place, which has this hash.
    Directory(i64, Digest),
    /// The query finds no run but these.
    Ledger { query: LedgerQuery, known: HashSet<RunId> },
    /// No more of the policy than this has been spent.
    Spent(PolicyId, Usage),
    /// The agent has submitted no more than this many writes since then.
    Rate { agent: Name, since: Time, most: usize },
    /// The agent has made no more use of the read than this.
    Reads { agent: Name, read: String, now: Time, most: Tally },
}

impl Guard {
    pub(super) fn directory_head(&self) -> Option<(i64, Digest)> {
        if let Guard::Directory(seq, hash) = self { Some((*seq, *hash)) } else { None }
    }

    /// For a rate, when its window begins.
    pub(super) fn rate_since(&self) -> Option<Time> {
        if let Guard::Rate { since, .. } = self { Some(*since) } else { None }
    }
}

/// What leaves the store along with a change to a run.
#[derive(Clone, Default)]
pub struct Removal {
    pub payloads: Removed,
    pub values: Vec<Secret>,
}

impl Removal {
    pub fn of_values(values: Vec<Secret>) -> Removal {
        Removal { payloads: Removed::None, values }
    }
}

/// Which of a run's payloads leave.
#[derive(Clone, Copy, Default)]
pub enum Removed {
    #[default]
    None,
    /// Its events keep their free text, by which an archived run is still listed and found.
    AllButTexts,
    All,
}

pub struct Change {
    pub(super) chain: Chain,
    pub(super) entries: Vec<Entry>,
    pub(super) rows: Option<Rows>,
    pub(super) counts: Option<Counts>,
    /// The ticket of a run whose write leaves with this. It must not have been revoked.
    pub(super) sends_under: Option<TicketId>,
    pub(super) webhook: Option<Message>,
    /// The run, if this starts it or brings it to a new state. Nobody in this process then needs to read it back.
    pub(super) moved: Option<Arc<Run>>,
    /// The worker that a new run is leased to.
    pub(in crate::store) worker: Option<WorkerId>,
    /// Whether a worker makes it as it drives the run, and so needs no hint of it.
    pub is_routine: bool,
    pub payloads: Payloads,
    pub removal: Removal,
    pub guards: Vec<Guard>,
    /// Bound to the run, unless it is bound already.
    pub request_key: Option<RequestKey>,
    /// The decision that this change applies or refuses.
    pub decision: Option<(DecisionId, DecisionState)>,
    /// Changes to other runs of the same tenant, which commit with this one or not at all.
    pub along: Vec<Change>,
}

impl Change {
    pub fn outside_run(chain: Chain, entries: Vec<Entry>) -> Change {
        Change {
            chain,
            entries,
            rows: None,
            counts: None,
            sends_under: None,
            webhook: None,
            moved: None,
            worker: None,
            is_routine: false,
            payloads: Payloads::default(),
            removal: Removal::default(),
            guards: Vec::new(),
            request_key: None,
            decision: None,
            along: Vec::new(),
        }
    }

    /// `entries` are the latest events of `run`. It conflicts if the run has had others meanwhile.
    pub fn of_run(run: &Run, entries: Vec<Entry>) -> Change {
        let rows = Some(Rows::touched(run, &entries));
        let webhook = Message::of_run_end(run, &entries);
        let moves = entries
            .iter()
            .any(|entry| matches!(entry.kind, EventKind::RunProposed { .. } | EventKind::RunMoved { .. }));
        let moved = moves.then(|| Arc::new(run.clone()));
        let counts = Some(Counts::touched(run, &entries));
        let sends = entries.iter().filter(|entry| matches!(entry.kind, EventKind::StepSending { .. }));
        let sends_a_write = sends.filter_map(|entry| entry.step).any(|step| !run.step(step).is_undo());
        let sends_under = run.proposal.ticket.filter(|_| sends_a_write);
        let chain = Chain::Tenant(run.proposal.tenant.clone());
        Change { rows, counts, sends_under, webhook, moved, ..Change::outside_run(chain, entries) }
    }

    /// Like [`Change::of_run`], and it writes all of the run's rows again. `earlier` are its other events.
    pub fn rewriting_run(run: &Run, earlier: &[Event], entries: Vec<Entry>) -> Change {
        let rows = Rows::all(run, earlier.iter().map(|event| &event.entry).chain(&entries));
        Change { rows: Some(rows), ..Change::of_run(run, entries) }
    }

    pub(super) fn may_give_work(&self) -> bool {
        self.chain == Chain::Installation || (self.rows.is_some() && !self.is_routine)
    }

    pub(super) fn starts_a_run(&self) -> bool {
        self.entries.first().is_some_and(|entry| matches!(entry.kind, EventKind::RunProposed { .. }))
    }

    /// The run, if this leases it to the process's worker, which can go on with it at once. A batch may be large, and
    /// is left to be found.
    pub(super) fn leased_run(&self) -> Option<LeasedRun> {
        let run = self.moved.clone().filter(|run| run.is_saga() && run.state == RunState::Running)?;
        let takes_lease = self.starts_a_run() || self.rows.as_ref().is_some_and(|rows| rows.lease == Lease::Taken);
        (takes_lease && self.worker.is_some()).then(|| LeasedRun { run, payloads: self.payloads.clone().into() })
    }

    /// About how much it writes, without the changes that go along with it.
    pub(super) fn bytes(&self) -> usize {
        const USUAL_EVENT: usize = 700;
        self.entries.len() * USUAL_EVENT + self.payloads.bytes()
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Its entries, the first with the request key that it binds.
    pub(super) fn keyed_entries(&self) -> impl Iterator<Item = (&Entry, Option<RequestKey>)> {
        self.entries.iter().enumerate().map(|(at, entry)| (entry, self.request_key.filter(|_| at == 0)))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Change> {
        [self].into_iter().chain(&self.along)
    }

    /// The run whose rows it changes, and how many events that had before.
    pub(super) fn made_from(&self) -> Option<(RunId, u32)> {
        let first = self.entries.first().filter(|_| self.rows.is_some())?;
        Some((first.run?, first.n - 1))
    }
}

/// How often a change is made anew when other processes keep getting in first.
pub const MOST_CONFLICTS: usize = 64;
