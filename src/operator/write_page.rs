//! One write's story for support staff, and the answer that they can give its customer.

use serde::{Deserialize, Serialize};

use super::local::LocalService;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::case::CaseKind;
use crate::domain::types::plan::Snapshot;
use crate::domain::types::step::{StepState, Strength};
use crate::domain::value::diff;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::money::spelled;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::{clip, list, sentence, visible};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

const MOST_OTHERS: usize = 5;
const MOST_FIELDS: usize = 20;
const LONGEST_VALUE: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WritePage {
    #[serde(flatten)]
    pub write: WriteRow,
    /// What came of it comes first.
    pub story: Vec<Note>,
    /// The fields of its target that it has changed, each with the value before and after.
    pub changes: Vec<[String; 3]>,
    pub params: Vec<(String, String)>,
    /// For the customer. It names no colleague and no internal reason.
    pub answer: String,
    /// Its latest case, if a decision that can be taken back has closed that.
    pub reopens: Option<CaseId>,
}

impl LocalService {
    pub(super) async fn write_page(&self, id: StepId) -> Result<WritePage> {
        let listed = self.write(id).await?;
        // Retention changes what a run's earlier events say.
        let kept = self.kept.take_run_of_write(listed.run).filter(|_| listed.kept);
        let mut run = match kept {
            Some(run) => run,
            None => self.run(listed.run).await?,
        };
        self.store.catch_up(&mut run).await?;
        let page = self.page_of_write(&run, listed).await;
        self.kept.keep_run_of_write(run);
        page
    }

    async fn page_of_write(&self, run: &Run, listed: WriteRow) -> Result<WritePage> {
        let step = run.find_step(listed.id).ok_or_else(|| Kind::Damaged.because("a write's row names another run"))?;
        let write = WriteRow { corrected_by: listed.corrected_by, ..WriteRow::of(run, step) };
        let mut payloads = Payloads::default();
        let snapshots = [step.plan.before, step.after].map(|seen| seen.map(|seen| seen.snapshot));
        self.store
            .load(run.id, snapshots.into_iter().flatten().chain([step.plan.params]).collect(), &mut payloads)
            .await?;

        let clock = |time: Time| time.in_short(&self.zone, self.clock.now());
        let mut story = vec![outcome(run, step, &write, &clock), Tone::Plain.note(origin(run, step, &write, &clock))];
        story.extend(undoing(step, &write));
        for (id, lead) in [(write.undoes, "It undoes"), (write.corrects, "It corrects")] {
            if let Some(id) = id {
                story.push(Tone::Plain.note(format!("{lead} “{}”.", self.write(id).await?.title)));
            }
        }
        let date = |time: Time| time.written(&self.zone, "%-d %B %Y at %R %Z");
        let mut answer = answer(step, &write, &date);
        for other in self.store.corrections_of(&[write.id]).await? {
            if other.state == StepState::Succeeded && other.case.is_none() && !other.being_undone {
                answer += &format!(" In addition, “{}” went through on {}.", other.title, date(other.at));
            }
            let standing = other.standing().text;
            story.push(
                Tone::Plain.note(format!("{} asked for the correction “{}”: {standing}", other.agent, other.title)),
            );
        }

        // A search may find only the mail about a refund, and the refund is what the customer asks about.
        let others = run.writes().filter(|other| run.is_saga() && step.is_write() && other.id != step.id);
        for other in others.take(MOST_OTHERS).map(|other| WriteRow::of(run, other)) {
            story.push(Tone::Plain.note(format!(
                "Asked for along with it: “{}”: {}",
                other.title,
                other.standing().text
            )));
        }
        let shown = |name: &str, value: Option<&Json>| {
            let value = value.unwrap_or(&Json::Null);
            let money = step.plan.money.get(name).and_then(|money| money.show(value));
            let plain = value.as_str().map_or_else(|| spelled(value, &step.plan.money), Into::into);
            clip(&money.unwrap_or(plain), LONGEST_VALUE)
        };
        let [before, after] = snapshots.map(|snapshot| payloads.get::<Snapshot>(snapshot));
        let rows = before.zip(after).map(|(before, after)| diff::rows(None, &before.state, &after.state));
        let change = |row: diff::Row| {
            [row.path.clone(), shown(&row.path, row.left.as_ref()), shown(&row.path, row.right.as_ref())]
        };
        let params = payloads.get::<Json>(step.plan.params).unwrap_or_default();
        let can_reopen = |id: &CaseId| run.case(*id).is_some_and(|case| case.can_be_reopened());
        Ok(WritePage {
            story,
            changes: rows.into_iter().flatten().filter(|row| !row.equal).take(MOST_FIELDS).map(change).collect(),
            params: params
                .fields()
                .take(MOST_FIELDS)
                .map(|(name, value)| (name.clone(), shown(name, Some(value))))
                .collect(),
            answer,
            reopens: step.latest_case.filter(can_reopen),
            write,
        })
    }
}

fn outcome(run: &Run, step: &Step, write: &WriteRow, clock: &dyn Fn(Time) -> String) -> Note {
    let (system, at) = (step.spec.system_name(), clock(write.at));
    let note = write.note.as_deref().map(sentence).unwrap_or_default();
    let record = write.external_id.as_ref().map(|id| format!(" as {id}")).unwrap_or_default();
    let case = write.case.and_then(|id| run.case(id));
    let (tone, words) = match write.state {
        StepState::AwaitingConfirmation => (Tone::Warning, "It has not been sent. It waits for an approval.".into()),
        StepState::Queued if step.spec.by_caller => {
            (Tone::Plain, format!("It waits for {} to run it. {note}", run.proposal.agent))
        }
        StepState::Blocked | StepState::Queued => (Tone::Plain, format!("It has not been sent yet. {note}")),
        StepState::Sending => (Tone::Plain, format!("It is on its way to {system}.")),
        StepState::Accepted => {
            (Tone::Plain, format!("{system} has accepted it{record}, and has yet to say how it ended."))
        }
        StepState::InDoubt => (
            Tone::Warning,
            format!("It was sent {at}, and nobody knows yet whether it took effect. Do not send it again."),
        ),
        StepState::Succeeded if case.is_some_and(|case| case.kind == CaseKind::Compensation) => {
            (Tone::Warning, format!("It went through {at}, and is still to be undone. Its case is open."))
        }
        StepState::Succeeded | StepState::Failed if case.is_some() => {
            (Tone::Warning, format!("Our record and {system} disagree about it. Its case is open."))
        }
        StepState::Succeeded if write.asserted => {
            (Tone::Plain, format!("It counts as done on a person's word. {note}"))
        }
        StepState::Succeeded if step.spec.by_caller => (
            Tone::Good,
            format!("It went through {at}{record}. That is the word of {}, which ran it.", run.proposal.agent),
        ),
        StepState::Succeeded => (Tone::Good, format!("It went through {at}. {system} confirmed it{record}.")),
        StepState::Compensated => {
            (Tone::Plain, format!("It went through {at}, and was undone {}{}", clock(step.since), how_undone(write)))
        }
        StepState::CompensationFailed => (Tone::Bad, format!("It went through {at}, and its undo has failed. {note}")),
        StepState::Failed if write.asserted => {
            (Tone::Plain, format!("It counts as not done on a person's word. {note}"))
        }
        StepState::Failed => (Tone::Bad, format!("It did not take effect. {note}")),
        StepState::Rejected | StepState::Expired | StepState::Cancelled => {
            (Tone::Plain, format!("It did not take effect. {note}"))
        }
    };
    tone.note(words.trim_end())
}

/// The end of a sentence. The note of an undone write mostly begins by saying so.
fn how_undone(write: &WriteRow) -> String {
    match write.note.as_deref().map(|note| note.strip_prefix("undone").ok_or(note)) {
        Some(Ok(rest)) => format!("{rest}."),
        Some(Err(note)) => format!(": {note}."),
        None => ".".into(),
    }
}

fn origin(run: &Run, step: &Step, write: &WriteRow, clock: &dyn Fn(Time) -> String) -> String {
    let user = write.on_behalf_of.as_ref().map(|user| format!(" for {user}")).unwrap_or_default();
    let allowed = match (write.approved_by.as_slice(), write.policy) {
        ([_, ..], _) => format!(" Approved by {}.", list(write.approved_by.iter().map(|name| name.as_str()))),
        _ if write.sent_at.is_none() => String::new(),
        (_, Some(policy)) => format!(" The standing policy {policy} let it go."),
        _ => " It needed no approval.".into(),
    };
    let goal = run.proposal.goal.as_ref().filter(|goal| **goal != write.title && step.is_write());
    let goal = goal.map(|goal| format!(" (“{}”)", clip(goal, 120))).unwrap_or_default();
    format!("Asked by {}{user} {}{goal}.{allowed}", write.agent, clock(step.added_at))
}

fn undoing(step: &Step, write: &WriteRow) -> Option<Note> {
    if let Some(undo) = step.requested_undo.as_ref().filter(|_| step.unwanted) {
        return Some(
            Tone::Plain.note(format!("{} asked to undo it: “{}”", undo.request.operator, undo.request.reason)),
        );
    }
    let words = match write.undo {
        _ if write.state != StepState::Succeeded || write.undoes.is_some() => return None,
        _ if !write.kept => "Retention has removed its values, so it can be neither undone nor corrected.",
        None => "It has no undo. A correction can make up for it.",
        Some(Strength::Fake) => "Its undo would change only a record. A correction can make up for it.",
        Some(Strength::Strong | Strength::Weak) => return None,
    };
    Some(Tone::Quiet.note(words))
}

fn answer(step: &Step, write: &WriteRow, date: &dyn Fn(Time) -> String) -> String {
    let (what, at) = (format!("“{}”", write.title), date(write.at));
    let reference = write.external_id.as_ref().map(|id| format!(" The reference is {id}.")).unwrap_or_default();
    let checking = "We are checking, and will let you know.";
    let words = match write.state {
        state if state.is_unsent() => format!("{what} was requested on {at}, and has not been carried out yet."),
        state if state.is_unknown() => format!("We do not know yet whether {what}, of {at}, went through. {checking}"),
        _ if write.case.is_some() || step.was_fake_undone() => {
            format!("We cannot confirm yet how {what}, of {at}, stands. {checking}")
        }
        StepState::Compensated => format!("{what} went through on {at}, and was reversed on {}.", date(step.since)),
        _ if write.being_undone => format!("{what} went through on {at}, and is being reversed.{reference}"),
        state if state.has_effect() && write.asserted => {
            format!("According to our records, {what} went through on {at}.{reference}")
        }
        state if state.has_effect() => format!("{what} went through on {at}.{reference}"),
        _ if step.is_unproven() => format!("According to our records, {what} was not carried out."),
        _ => format!("{what} was not carried out."),
    };
    visible(&words).into()
}
