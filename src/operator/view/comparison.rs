//! The evidence on a page: requests as they will be sent, and states side by side.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::earlier_write::EarlierWrite;
use crate::contract::{Action, Vars};
use crate::domain::call::message::Message;
use crate::domain::call::params::with_placeholders;
use crate::domain::call::wire::Request;
use crate::domain::state::step::Step;
use crate::domain::types::observation::Sides;
use crate::domain::types::plan::{Seen, Snapshot};
use crate::domain::types::step::StepState;
use crate::domain::value::diff::{self, Row};
use crate::domain::value::error::Result;
use crate::domain::value::internal;
use crate::domain::value::json::Json;
use crate::domain::value::money::{Money, Units};
use crate::domain::value::payload::{Commitment, Payloads};
use crate::domain::value::time::Time;
use crate::operator::load::RunFile;

const MOST_ROWS: usize = 400;

/// `params` and `request` are those of a step of `action`.
pub fn outgoing(action: &Action, vars: &Vars, params: &Json, request: Option<Request>) -> Outgoing {
    let shown = |(name, value): (&String, &Json)| (name.clone(), action.show(name, value, vars));
    let params = with_placeholders(params).fields().map(shown).collect();
    Outgoing {
        number: None,
        system: action.system.clone(),
        params,
        request,
        message: action.message(vars),
        caveat: None,
        is_encoded: action.encodes_values(),
    }
}

pub(super) fn requests(file: &RunFile) -> Result<Vec<Outgoing>> {
    let case = file.case();
    let of_step = |step: &Step| {
        let params = file.payloads.get(step.plan.params).unwrap_or_default();
        let caveat = match (step.plan.whole, step.plan.approvals_needed()) {
            (true, _) => None,
            (false, _) if step.spec.has_draft && step.plan.resolved => Some("Completed once its draft is made."),
            (false, 0) => Some("Completed once the earlier steps are done."),
            (false, _) => Some("Not covered by this approval: you are asked again once it is known whole."),
        };
        let action = file.contract.action(&step.spec.action)?;
        let before = step.plan.before.map(|seen| seen.snapshot);
        let vars = Vars::new(&file.run.origin(), step.id, &params).with_before(file.payloads.get(before));
        Ok(Outgoing {
            number: (case.steps.len() > 1).then(|| file.run.place(step.id) + 1),
            caveat: caveat.map(Into::into),
            ..outgoing(action, &vars, &params, file.payloads.get(step.plan.request))
        })
    };
    file.run
        .steps_of(case)
        .filter(|_| case.open && case.kind.asks_consent() && case.subject.reveal().is_none())
        .map(of_step)
        .collect()
}

/// For steps that wait to be sent: what has changed, what they may repeat, and what they would do.
pub(super) fn before_sending(file: &RunFile, earlier_writes: &[EarlierWrite]) -> Vec<Comparison> {
    let steps = || file.run.steps_of(file.case());
    let changed = steps().filter_map(|step| since_approval(file, step).or_else(|| by_others(file, step)));
    let repeated = earlier_writes.iter().filter_map(|earlier_write| beside_earlier(file, earlier_write));
    changed.chain(repeated).chain(steps().filter_map(|step| afterwards(file, step))).collect()
}

/// For a step that has been sent: our side, under the heading `ours`, beside the system's.
pub(super) fn after_sending(file: &RunFile, ours: &str) -> Vec<Comparison> {
    Vec::from_iter(disputed(file).or_else(|| both_sides(file, ours)))
}

fn compare(
    money: &Units,
    [heading, left, right]: [String; 3],
    sides: &Sides,
    seen_at: [Option<Time>; 2],
) -> Comparison {
    let mut rows = diff::rows(sides.before.as_ref(), &sides.ours, &sides.theirs);
    let omitted = rows.len().saturating_sub(MOST_ROWS);
    if omitted > 0 {
        rows.sort_by_key(|row| row.equal);
        rows.truncate(MOST_ROWS);
    }
    Comparison { heading, left, right, seen_at, rows, omitted, money: money.clone(), right_is_unknown: false }
}

fn state(file: &RunFile, seen: Option<Seen>) -> Option<(Json, Time)> {
    Some((file.payloads.get::<Snapshot>(seen?.snapshot)?.state, seen?.at))
}

fn pair(ours: Json, theirs: Json) -> Sides {
    Sides { before: None, ours, theirs }
}

fn target_name(step: &Step) -> &str {
    step.plan.named_target().unwrap_or("the target")
}

fn since_approval(file: &RunFile, step: &Step) -> Option<Comparison> {
    step.approved_before.filter(|then| Some(then.version) != step.plan.version())?;
    let (then, _) = state(file, step.approved_before)?;
    let (now, at) = state(file, step.plan.before)?;
    let labels = [format!("What changed in {}", target_name(step)), "When it was approved".into(), "Now".into()];
    Some(compare(&step.plan.money, labels, &pair(then, now), [None, Some(at)]))
}

fn by_others(file: &RunFile, step: &Step) -> Option<Comparison> {
    let sides: Sides = file.payloads.get(step.conflict.as_ref().filter(|_| !step.was_approved)?.sides)?;
    let then = if sides.ours == Json::Null { "As the agent read it: not kept" } else { "As it was read" };
    let labels = [format!("What someone changed in {}", target_name(step)), then.into(), "Now".into()];
    Some(compare(&step.plan.money, labels, &sides, [None; 2]))
}

/// For a reply that does not fit the contract's `fields`.
pub(super) fn flagged(file: &RunFile) -> Option<Comparison> {
    let step = file.main_step();
    let labels = ["Both sides".into(), "The contract expects".into(), format!("{} said", step.spec.system_name())];
    Some(compare(&Units::new(), labels, &file.payloads.get(step.flag.as_ref()?.sides)?, [None; 2]))
}

fn disputed(file: &RunFile) -> Option<Comparison> {
    let step = file.main_step();
    let known = step.latest.as_ref().and_then(|news| news.result).or(step.result).unwrap_or(step.plan.params);
    let sides = pair(file.payloads.get(known)?, file.payloads.get(step.disputed.as_ref()?.result)?);
    let labels = ["Both sides".into(), "What we knew".into(), format!("What {} says now", step.spec.system_name())];
    Some(compare(&step.plan.money, labels, &sides, [None; 2]))
}

fn beside_earlier(file: &RunFile, earlier_write: &EarlierWrite) -> Option<Comparison> {
    let step = file.run.step(earlier_write.of);
    beside(&step.plan.money, earlier_write, &file.payloads.get(step.plan.params)?)
}

pub fn beside(money: &Units, earlier_write: &EarlierWrite, params: &Json) -> Option<Comparison> {
    let sides = pair(earlier_write.payloads.get(earlier_write.step.plan.params)?, with_placeholders(params));
    Some(compare(money, ["Beside the earlier write", "The earlier one", "This one"].map(Into::into), &sides, [None; 2]))
}

fn afterwards(file: &RunFile, step: &Step) -> Option<Comparison> {
    effect(&step.plan.money, target_name(step), step.plan.before?, step.plan.expect, &file.payloads)
}

/// The target now, beside the target afterwards.
pub fn effect(
    money: &Units,
    target: &str,
    before: Seen,
    expect: Option<Commitment>,
    payloads: &Payloads,
) -> Option<Comparison> {
    let now = payloads.get::<Snapshot>(before.snapshot)?.state;
    let lacking = if now == Json::Null { ", which does not exist" } else { "" };
    let labels = |right: &str| [format!("Effect on {target}{lacking}"), "Now".into(), right.into()];
    let seen_at = [Some(before.at), None];
    Some(match payloads.get::<Json>(expect) {
        Some(expect) => compare(money, labels("Afterwards"), &pair(now.clone(), now.with(&expect)), seen_at),
        None => beside_unknown(money, labels("Afterwards: not known"), &now, seen_at),
    })
}

fn beside_unknown(money: &Units, labels: [String; 3], ours: &Json, seen_at: [Option<Time>; 2]) -> Comparison {
    Comparison { right_is_unknown: true, ..compare(money, labels, &pair(ours.clone(), not_known(ours)), seen_at) }
}

fn not_known(like: &Json) -> Json {
    match like {
        Json::Object(_) => Json::object(like.fields().map(|(name, value)| (name, not_known(value)))),
        _ => "?".into(),
    }
}

fn both_sides(file: &RunFile, left: &str) -> Option<Comparison> {
    let step = file.main_step();
    let labels = ["Both sides".to_owned(), left.to_owned(), format!("{} shows", step.spec.system_name())];
    let Some((at, observation)) = &step.evidence else {
        if let Some(reply) = file.payloads.get::<Json>(step.result).filter(|_| step.was_accepted) {
            let labels = [labels[0].clone(), "We sent".into(), format!("{} last said", step.spec.system_name())];
            return Some(compare(
                &step.plan.money,
                labels,
                &pair(file.payloads.get(step.plan.params)?, reply),
                [None; 2],
            ));
        }
        // With nothing seen, a person still needs our side to hold against the system's own screens.
        let sent: Json = file.payloads.get(step.plan.params)?;
        let labels = [labels[0].clone(), "We sent".into(), format!("In {}: not known", step.spec.system_name())];
        return Some(beside_unknown(&step.plan.money, labels, &sent, [None; 2]));
    };
    let mut sides: Sides = file.payloads.get(observation.evidence)?;
    if step.state == StepState::Failed {
        sides = sides.if_not_applied();
    }
    Some(compare(&step.plan.money, labels, &sides, [None, Some(*at)]))
}

/// A request as it will be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outgoing {
    /// Whether `params` must be shown beside the request, which holds them as Base64 or as files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_encoded: bool,
    /// Its number in the plan, where the case has several.
    pub number: Option<usize>,
    pub system: String,
    /// The parameters, with money as money.
    pub params: Vec<(String, String)>,
    pub request: Option<Request>,
    /// As its recipient will read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    /// What to know about a request that is not whole yet.
    pub caveat: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    pub heading: String,
    pub left: String,
    pub right: String,
    /// When the left and the right side were read from the system.
    pub seen_at: [Option<Time>; 2],
    pub rows: Vec<Row>,
    /// Fields beyond the most that a page holds.
    pub omitted: usize,
    pub money: BTreeMap<String, Money>,
    /// Nobody has seen the right side, so it neither agrees nor differs.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub right_is_unknown: bool,
}
