//! The evidence on a page: requests as they will be sent, and states side by side.

use super::page::Twin;
use super::{CaseFile, Comparison, Outgoing};
use crate::domain::case::CaseKind;
use crate::domain::diff;
use crate::domain::json::Json;
use crate::domain::params::with_placeholders;
use crate::domain::step::{Seen, Sides, Snapshot, Step, StepState};
use crate::domain::time::Time;

const MOST_ROWS: usize = 400;

pub(super) fn requests(file: &CaseFile) -> Vec<Outgoing> {
    let case = file.case();
    let outgoing = |step: &Step| {
        let params = with_placeholders(&file.payloads.get(step.plan.params).unwrap_or_default());
        let shown = |(name, value): (&String, &Json)| {
            let as_money = step.spec.money.get(name).and_then(|money| money.show(value));
            (name.clone(), as_money.unwrap_or_else(|| value.plain()))
        };
        let caveat = match (step.plan.whole, step.plan.approvals_needed()) {
            (true, _) => None,
            (false, 0) => Some("Completed once the earlier steps are done."),
            (false, _) => Some("Not covered by this approval: you are asked again once it is known whole."),
        };
        Outgoing {
            number: (case.steps.len() > 1).then(|| file.run.place(step.id) + 1),
            system: step.spec.system.clone(),
            params: params.fields().map(shown).collect(),
            request: file.payloads.get(step.plan.request),
            caveat: caveat.map(Into::into),
        }
    };
    file.run.steps_of(case).filter(|_| case.open && case.kind == CaseKind::Confirmation).map(outgoing).collect()
}

pub(super) fn comparisons(file: &CaseFile, twins: &[Twin]) -> Vec<Comparison> {
    let case = file.case();
    match case.kind {
        _ if !case.open => Vec::new(),
        CaseKind::Confirmation => {
            let steps = || file.run.steps_of(case);
            let changed = steps().filter_map(|step| since_approval(file, step));
            let repeated = twins.iter().filter_map(|twin| beside_earlier(file, twin));
            changed.chain(repeated).chain(steps().filter_map(|step| afterwards(file, step))).collect()
        }
        CaseKind::InDoubt | CaseKind::Mismatch | CaseKind::Compensation => both_sides(file).into_iter().collect(),
    }
}

fn compare(step: &Step, [heading, left, right]: [String; 3], sides: &Sides, seen_at: [Option<Time>; 2]) -> Comparison {
    let mut rows = diff::rows(sides.before.as_ref(), &sides.ours, &sides.theirs);
    let omitted = rows.len().saturating_sub(MOST_ROWS);
    if omitted > 0 {
        rows.sort_by_key(|row| row.equal);
        rows.truncate(MOST_ROWS);
    }
    Comparison { heading, left, right, seen_at, rows, omitted, money: step.spec.money.clone() }
}

fn state(file: &CaseFile, seen: Option<Seen>) -> Option<(Json, Time)> {
    Some((file.payloads.get::<Snapshot>(seen?.snapshot)?.state, seen?.at))
}

fn pair(ours: Json, theirs: Json) -> Sides {
    Sides { before: None, ours, theirs }
}

/// A target that is only a fingerprint means nothing to a reader.
fn target_name(step: &Step) -> &str {
    step.plan.target.as_deref().filter(|target| *target != step.plan.fingerprint.to_string()).unwrap_or("the target")
}

fn since_approval(file: &CaseFile, step: &Step) -> Option<Comparison> {
    step.approved_before.filter(|then| Some(then.version) != step.plan.version())?;
    let ((then, _), (now, at)) = (state(file, step.approved_before)?, state(file, step.plan.before)?);
    let labels = [format!("What changed in {}", target_name(step)), "When it was approved".into(), "Now".into()];
    Some(compare(step, labels, &pair(then, now), [None, Some(at)]))
}

fn beside_earlier(file: &CaseFile, twin: &Twin) -> Option<Comparison> {
    let step = file.run.step(twin.of);
    let sides =
        pair(twin.payloads.get(twin.step.plan.params)?, with_placeholders(&file.payloads.get(step.plan.params)?));
    Some(compare(step, ["Beside the earlier write", "The earlier one", "This one"].map(Into::into), &sides, [None; 2]))
}

fn afterwards(file: &CaseFile, step: &Step) -> Option<Comparison> {
    let (now, at) = state(file, step.plan.before)?;
    let (after, label) = match file.payloads.get::<Json>(step.plan.expect) {
        Some(expect) => (now.with(&expect), "Afterwards"),
        None => (now.clone(), "Afterwards: not declared"),
    };
    let labels = [format!("Effect on {}", target_name(step)), "Now".into(), label.into()];
    Some(compare(step, labels, &pair(now, after), [Some(at), None]))
}

fn both_sides(file: &CaseFile) -> Option<Comparison> {
    let step = file.subject();
    let left = match (file.case().kind, step.state) {
        (CaseKind::Compensation, _) => "Once undone, we expect",
        (_, StepState::Failed) => "Our record: not applied",
        _ if step.spec.has_read && step.plan.expect.is_none() => "Our side, before the write",
        (CaseKind::Mismatch, _) => "From what we sent, we expect",
        _ => "If it was applied, we expect",
    };
    let labels = ["Both sides".to_owned(), left.to_owned(), format!("{} shows", step.spec.system)];
    let Some((at, look)) = &step.evidence else {
        // With nothing seen, a person still needs our side to hold against the system's own screens.
        let ours = pair(file.payloads.get(step.plan.params)?, Json::Object(Default::default()));
        let labels = [labels[0].clone(), "We sent".into(), format!("{} was not seen", step.spec.system)];
        return Some(compare(step, labels, &ours, [None; 2]));
    };
    let mut sides: Sides = file.payloads.get(look.evidence)?;
    if step.state == StepState::Failed {
        sides = sides.if_not_applied();
    }
    Some(compare(step, labels, &sides, [None, Some(*at)]))
}
