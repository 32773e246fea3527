//! One write of a batch, as it is listed, grouped and sampled.

use crate::domain::types::quorum::GroupNeed;
use serde::{Deserialize, Serialize};

use crate::domain::call::message::Message;
use crate::domain::types::plan::{Plan, Repeat, Seen, Spec};
use crate::domain::types::step::Strength;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::money::Amount;
use crate::domain::value::payload::Commitment;
use crate::domain::value::text::clip;

pub(super) const FIELD_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub run: RunId,
    pub step: StepId,
    /// Its number in the plan, from 1.
    pub number: usize,
    pub action: String,
    pub title: String,
    pub target: Option<String>,
    pub amount: Option<Amount>,
    /// Short forms of its other values, to group and find it by.
    pub fields: Vec<(String, String)>,
    pub undoable: bool,
    pub approvals: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupNeed>,
    /// Why it needs a person, beyond its tier.
    pub reasons: Vec<String>,
    pub repeats: Option<Repeat>,
    pub params: Commitment,
    pub request: Option<Commitment>,
    pub before: Option<Seen>,
    pub expect: Option<Commitment>,
}

impl Item {
    /// An earlier write of the same action, as far as findings compare it with this one.
    pub fn earlier_one(&self, params: &Json, amount: Option<Amount>) -> Item {
        let field = |(name, _): &(String, String)| Some((name.clone(), short(&params.get(name)?.plain())));
        Item { fields: self.fields.iter().filter_map(field).collect(), amount, target: None, ..self.clone() }
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    /// Whether one of `fields` is only the start of its value.
    pub fn has_cut_value(&self) -> bool {
        self.fields.iter().any(|(_, value)| value.chars().count() > FIELD_CHARS)
    }

    pub fn new(
        (run, step): (RunId, StepId),
        number: usize,
        spec: &Spec,
        plan: &Plan,
        params: &Json,
        message: Option<Message>,
    ) -> Item {
        let is_amount =
            |name: &str, value| plan.money.get(name).is_some_and(|money| money.amount(value) == plan.amount);
        let values = params.fields().filter(|(name, value)| !is_amount(name, value));
        let mut fields: Vec<_> = values.map(|(name, value)| (name.clone(), short(&value.plain()))).collect();
        // A phone number or a masked address has no domain to tell.
        let domains = message.iter().map(|it| ("recipient domain", it.domains())).filter(|(_, all)| !all.is_empty());
        for (name, all) in domains.chain(message.iter().map(|it| ("link to", it.link_hosts()))) {
            fields.push((
                name.into(),
                if all.is_empty() { "none".into() } else { short(&Vec::from_iter(all).join(" ")) },
            ));
        }
        let unread = plan.unread.as_ref().map(|_| "Its target could not be read.".to_owned());
        let by_rule = plan.verdict.reasons.iter().skip(spec.tier.is_irreversible().into());
        Item {
            run,
            step,
            number,
            action: spec.action.clone(),
            title: plan.title.clone(),
            target: plan.named_target().map(Into::into),
            amount: plan.amount.clone(),
            fields,
            undoable: spec.undo.as_ref().is_some_and(|undo| undo.strength != Strength::Fake),
            approvals: plan.approvals_needed(),
            groups: plan.verdict.groups.clone(),
            reasons: by_rule.chain(&plan.held).cloned().chain(unread).collect(),
            repeats: plan.repeats.clone(),
            params: plan.params,
            request: plan.request,
            before: plan.before,
            expect: plan.expect,
        }
    }
}

/// Two long texts that differ only near their ends must not pass for one value.
pub(super) fn short(text: &str) -> String {
    match clip(text, FIELD_CHARS) {
        clipped if clipped == text => clipped,
        clipped => format!("{clipped} #{}", &Digest::of(&[text.as_bytes()]).to_string()[..12]),
    }
}
