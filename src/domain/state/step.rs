//! One write to one target.

use crate::domain::call::outcome::{Answer, Outcome};
use crate::domain::types::callback::{News, Stage};
use crate::domain::types::observation::{Booked, Conflict, Finding, Flag, Observation, Watch};
use crate::domain::types::permit::{Confirmation, Permit, Resend};
use crate::domain::types::plan::{Plan, Seen, Spec};
use crate::domain::types::repair::{RequestedUndo, Turn};
use crate::domain::types::step::{Basis, ReadBack, StepRole, StepState, Strength};
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{CaseId, StepId};
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};

/// An agent that repeats a write which an operator has undone meets a person for at least this long.
const UNDONE_COUNTS_FOR: Span = Span::hours(24);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub at: Time,
    pub permit: Permit,
    pub answer: Option<Answer>,
}

impl Attempt {
    pub fn is_unknown(&self) -> bool {
        self.answer.as_ref().is_none_or(|answer| answer.outcome == Outcome::Unknown)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub id: StepId,
    pub spec: Spec,
    pub plan: Plan,
    /// The plan as the agent submitted it.
    pub submitted: Plan,
    /// How often a person has edited it.
    pub revision: u32,
    pub added_at: Time,
    pub state: StepState,
    pub since: Time,
    pub basis: Basis,
    /// Why it is in this state.
    pub note: Option<String>,
    /// The write to the same target that it waits for.
    pub behind: Option<StepId>,
    /// Its open case.
    pub case: Option<CaseId>,
    /// Its latest case, open or not.
    pub latest_case: Option<CaseId>,
    /// The batch that it was put before a person in.
    pub batch: Option<CaseId>,
    pub confirmation: Option<Confirmation>,
    /// Once approved, a step never goes without approval.
    pub was_approved: bool,
    /// The target as it was when a confirmation, since voided, was given.
    pub approved_before: Option<Seen>,
    pub retry_at: Option<Time>,
    /// What it waits for to open.
    pub barrier: Option<String>,
    /// How often it could not be sent, and since when.
    pub deferrals: Option<(usize, Time)>,
    pub attempts: Vec<Attempt>,
    /// It may have been sent in a part of the audit log that is lost.
    pub maybe_sent: bool,
    pub resend: Option<Resend>,
    /// Set when a resend did not pass its checks. From then on only a person resends.
    pub resend_dropped: Option<String>,
    pub conflict: Option<Conflict>,
    /// Whether the system has taken its last attempt in, to work on it later.
    pub was_accepted: bool,
    /// The same for any of its attempts.
    pub was_ever_accepted: bool,
    /// All that the system has said of the last attempt, the last that was taken, and one that contradicts it.
    pub news: Vec<News>,
    pub latest: Option<News>,
    pub disputed: Option<News>,
    pub flag: Option<Flag>,
    /// Whether its open case came from a reconciliation or a read-back.
    pub is_contradicted: bool,
    /// The gist of each mismatch that a person has settled. `None` stands for one that no look had seen.
    pub settled: Vec<Option<Digest>>,
    pub watch: Option<Watch>,
    pub probe_count: usize,
    pub last_probe: Option<(Time, Observation)>,
    /// The calls of the look that found it, once that has settled its doubt.
    pub found_by: Option<(Time, Commitment)>,
    /// The last look that saw something.
    pub evidence: Option<(Time, Observation)>,
    /// How many records of it the system was last seen to have.
    pub records: usize,
    pub result: Option<Commitment>,
    /// The id of the record by which a look settled it.
    pub found_id: Option<String>,
    /// Its target just after its effect, and whether that has yet to be read.
    pub after: Option<Seen>,
    pub after_due: bool,
    /// Set if that read did not show the write: how the further reads stand, and when the next is due.
    pub own_read_back: Option<ReadBack>,
    pub read_back_watch: Option<Watch>,
    /// What a person has adopted in place of what was sent.
    pub booked: Option<Booked>,
    /// Later writes to its target need not wait for it.
    pub released: bool,
    /// Its effect is to be undone.
    pub unwanted: bool,
    /// Set once an operator has asked to undo it.
    pub requested_undo: Option<Box<RequestedUndo>>,
    /// The step that makes its draft.
    pub draft: Option<StepId>,
    /// The latest undo step for it.
    pub undo: Option<StepId>,
    pub read_back: Option<ReadBack>,
    /// The numbers in the run of its first event and of its latest.
    pub first_event: u32,
    pub last_event: u32,
    /// The numbers of the events that gave it its plan, and its effect. They tell which writes a snapshot can show.
    pub plan_event: u32,
    pub effect_event: u32,
}

impl Step {
    pub fn new(id: StepId, spec: Spec, plan: Plan, state: StepState, at: Time) -> Step {
        Step {
            id,
            spec,
            submitted: plan.clone(),
            plan,
            revision: 0,
            added_at: at,
            state,
            since: at,
            basis: Basis::Observed,
            note: None,
            behind: None,
            case: None,
            latest_case: None,
            batch: None,
            confirmation: None,
            was_approved: false,
            approved_before: None,
            retry_at: None,
            barrier: None,
            deferrals: None,
            attempts: Vec::new(),
            maybe_sent: false,
            resend: None,
            resend_dropped: None,
            conflict: None,
            was_accepted: false,
            was_ever_accepted: false,
            news: Vec::new(),
            latest: None,
            disputed: None,
            flag: None,
            is_contradicted: false,
            settled: Vec::new(),
            watch: None,
            probe_count: 0,
            last_probe: None,
            found_by: None,
            evidence: None,
            records: 0,
            result: None,
            found_id: None,
            after: None,
            after_due: false,
            own_read_back: None,
            read_back_watch: None,
            booked: None,
            released: false,
            unwanted: false,
            requested_undo: None,
            draft: None,
            undo: None,
            read_back: None,
            first_event: 0,
            last_event: 0,
            plan_event: 0,
            effect_event: 0,
        }
    }

    pub fn is_write(&self) -> bool {
        self.spec.role == StepRole::Write
    }

    pub fn is_undo(&self) -> bool {
        self.spec.role == StepRole::Undo
    }

    pub fn is_draft(&self) -> bool {
        self.spec.role == StepRole::Draft
    }

    /// A draft is made from the parameters, and would no longer fit them.
    pub fn is_editable(&self) -> bool {
        self.is_write() && !self.maybe_sent && !self.spec.has_draft
    }

    /// When the system drops what this step has set aside.
    pub fn lapses_at(&self) -> Option<Time> {
        Some(self.sent_at()? + self.spec.lifetime_ms?).filter(|_| self.state == StepState::Succeeded && !self.unwanted)
    }

    /// Whether it is asynchronous, and the system has not been seen to end it.
    pub fn is_under_way_there(&self) -> bool {
        let seen = self.evidence.as_ref().and_then(|(_, observation)| observation.stage);
        self.spec.ends_within_ms.is_some() && !self.state.has_effect() && seen != Some(Stage::Succeeded)
    }

    /// Whether the system has said of some attempt that it has taken it in, to work on it later.
    pub fn may_wait_there(&self) -> bool {
        let mut answers = self.attempts.iter().filter_map(|attempt| attempt.answer.as_ref());
        self.was_ever_accepted || answers.any(Answer::says_only_accepted)
    }

    /// When an accepted step has been silent for too long.
    pub fn silent_at(&self) -> Option<Time> {
        Some(self.since + self.spec.ends_within_ms?).filter(|_| self.state == StepState::Accepted)
    }

    /// Whether all that its mismatch is about is a flaw in a reply.
    pub fn is_only_flagged(&self) -> bool {
        self.flag.is_some()
            && self.disputed.is_none()
            && self.evidence.as_ref().is_none_or(|(_, observation)| observation.finding == Finding::Applied)
    }

    /// Whether its open case is about a target that went on not showing it.
    pub fn is_contradicted_by_read_back(&self) -> bool {
        self.is_contradicted && self.own_read_back == Some(ReadBack::Diverged)
    }

    /// Whether we hold it as done, and the system was last seen not to have it.
    pub fn is_lost(&self) -> bool {
        let is_absent = self.evidence.as_ref().is_some_and(|(_, observation)| observation.finding == Finding::Absent);
        is_absent && self.state == StepState::Succeeded && self.disputed.is_none()
    }

    /// Whether its outcome stands, and can be compared with the system.
    pub fn is_reconcilable(&self) -> bool {
        let stands = matches!(self.state, StepState::Succeeded | StepState::Failed) && !self.awaits_undo();
        stands
            && self.is_write()
            && self.can_probe()
            && self.sent_at().is_some()
            && self.undo.is_none()
            && !self.after_due
    }

    pub fn can_probe(&self) -> bool {
        self.spec.has_probe || self.spec.has_read
    }

    /// Whether some attempt may have had an effect that we never heard of.
    pub fn has_unknown_attempt(&self) -> bool {
        // An asynchronous write is sent again only while the end of an accepted attempt is unknown.
        let mut earlier = self.attempts.iter().rev().skip(1).filter_map(|attempt| attempt.answer.as_ref());
        let is_pending = self.spec.ends_within_ms.is_some() && earlier.any(|answer| answer.outcome == Outcome::Applied);
        self.maybe_sent || is_pending || self.attempts.iter().any(Attempt::is_unknown)
    }

    /// Whether a person has had it sent again, so that the system may have two records of it.
    pub fn was_retried(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.permit.resend.as_ref().is_some_and(Resend::is_risky))
    }

    /// Whether the system would answer its idempotency key with a stored reply that settles nothing.
    pub fn is_key_spent(&self) -> bool {
        self.spec.idempotency_window_ms.is_some() && self.last_answer().is_some_and(|answer| answer.is_key_spent)
    }

    /// `None` while the key is the step's id. Only a person's retry gets a new one, since that may write twice.
    pub fn next_idempotency_key(&self) -> Option<String> {
        if self.is_key_spent() && self.resend.as_ref().is_some_and(Resend::is_risky) {
            return Some(format!("{}-{}", self.id, self.attempts.len() + 1));
        }
        self.attempts.last()?.permit.idempotency_key.clone()
    }

    /// When the first attempt that may have arrived was sent.
    pub fn sent_at(&self) -> Option<Time> {
        let left = |attempt: &&Attempt| attempt.answer.as_ref().is_none_or(|answer| answer.outcome != Outcome::NotSent);
        self.maybe_sent.then_some(self.added_at).or(self.attempts.iter().find(left).map(|attempt| attempt.at))
    }

    pub fn lease_until(&self) -> Option<Time> {
        self.attempts.last().filter(|_| self.state == StepState::Sending).map(|attempt| attempt.permit.lease_until)
    }

    pub fn awaits_undo(&self) -> bool {
        self.unwanted && self.state == StepState::Succeeded
    }

    /// Whether an operator has had it undone, or is having it undone.
    pub fn is_undone_on_request(&self) -> bool {
        self.requested_undo.is_some() && (self.awaits_undo() || self.state == StepState::Compensated)
    }

    /// The greatest is undone first.
    pub fn undo_rank(&self) -> (Time, u32, StepId) {
        (self.sent_at().unwrap_or(self.since), self.effect_event, self.id)
    }

    /// Where it stands among the undos that an operator asked for together.
    pub fn undo_turn(&self) -> Option<Turn> {
        self.requested_undo.as_ref().map(|undo| undo.turn)
    }

    /// The record that a probe found, or else the one in a reply that came late.
    pub fn found_result(&self) -> Option<Commitment> {
        let found = self.evidence.as_ref().and_then(|(_, observation)| observation.result);
        found.or_else(|| self.attempts.iter().find_map(|attempt| attempt.answer.as_ref()?.result))
    }

    /// The ids of the records that count as its own: those in replies, or else the one that settled it.
    pub fn replied_ids(&self) -> impl Iterator<Item = &String> {
        self.attempts.iter().filter_map(|attempt| attempt.answer.as_ref()?.external_id.as_ref()).chain(&self.found_id)
    }

    /// What the system has called its record, in replies, probes and callbacks.
    pub fn external_ids(&self) -> impl Iterator<Item = &String> {
        let found = self.evidence.iter().filter_map(|(_, observation)| observation.external_id.as_ref());
        self.replied_ids()
            .chain(found)
            .chain(self.news.iter().filter(|it| !it.is_foreign).filter_map(|news| news.external_id.as_ref()))
    }

    pub fn last_answer(&self) -> Option<&Answer> {
        self.attempts.last()?.answer.as_ref()
    }

    /// Whether it would go on the approval of its batch.
    pub fn is_approved_in_batch(&self) -> bool {
        self.confirmation.as_ref().is_some_and(|confirmation| Some(confirmation.case) == self.batch)
    }

    /// Whether a write by `other` can change what this step reads.
    pub fn is_related_to(&self, other: &Step) -> bool {
        let same_target = self.spec.system == other.spec.system && self.plan.lane == other.plan.lane;
        same_target || (self.plan.reads.is_some() && self.plan.reads == other.plan.reads)
    }

    /// Until when the ledger holds a new step with the same fingerprint against this one.
    pub fn counts_until(&self) -> Option<Time> {
        let counts = match self.state {
            _ if !self.is_write() => false,
            state if state.is_open() || self.case.is_some() => return Some(Time::NEVER),
            _ if self.is_undone_on_request() => {
                return Some(self.since + self.spec.repeat_after_ms.max(UNDONE_COUNTS_FOR));
            }
            _ if self.spec.at_most_once && self.sent_at().is_some() => true,
            StepState::Rejected => self.basis == Basis::Asserted,
            StepState::Failed => self.is_unproven(),
            StepState::Compensated => self.basis == Basis::Asserted || self.was_fake_undone(),
            state => state.has_effect(),
        };
        counts.then(|| self.since + self.spec.repeat_after_ms)
    }

    /// Whether its outcome rests on anything but the system's own word.
    pub fn is_unproven(&self) -> bool {
        match self.state {
            StepState::Failed if self.basis == Basis::Asserted => true,
            StepState::Failed => self.has_unknown_attempt() && self.latest.is_none(),
            StepState::Succeeded | StepState::Compensated => self.basis == Basis::Asserted,
            _ => false,
        }
    }

    /// Undone in name only: the system may still show the effect.
    pub fn was_fake_undone(&self) -> bool {
        self.state == StepState::Compensated
            && self.basis == Basis::Observed
            && self.spec.undo.as_ref().is_some_and(|undo| undo.strength == Strength::Fake)
    }
}
