//! The parts of an action: its parameters, read, probe and undo, and how they turn a step into a request.

pub mod booked;
pub mod compensations;
pub mod fields;
pub mod mode;
pub mod money;
pub mod outcome;
pub mod param;
pub mod params;
pub mod phases;
pub mod prepare;
pub mod probe;
pub mod reads;
pub mod repeats;
pub mod sample;
pub mod sensitive;
pub mod snapshot;
mod taught;
mod typed;
pub mod undo;
pub mod undo_plan;

use super::Vars;
use super::expr::Expr;
use super::expr::template::{Template, Tree};
use super::settings::modes::Modes;
use super::source::must;
use super::system::call::Call;
use crate::domain::types::batch::findings::Threshold;
use crate::domain::types::plan::Collect;
use crate::domain::types::plan::Verdict;
use crate::domain::types::quorum::GroupNeed;
use crate::domain::types::step::Tier;
use crate::domain::types::tool_lesson::{TaughtTool, ToolDefinition};
use crate::domain::value::ids::GroupName;
use crate::domain::value::json::Json;
use crate::domain::value::money::{Amount, Units};
use crate::domain::value::time::Span;
use fields::Fields;
use money::Unit;
use params::Params;
use phases::{Async, Draft};
use probe::Probe;
use sample::Sample;
use sensitive::Sensitive;
use snapshot::Read;
use undo::Undo;

pub struct Action {
    pub name: String,
    pub system: String,
    pub description: Option<String>,
    /// Whether a guard drafted it. Then only a guard can submit it.
    pub drafted: bool,
    /// For a tool that a guard knows only from its server's list.
    pub definition: Option<ToolDefinition>,
    /// The errors that it has been taught to take for a refusal.
    pub(in crate::contract) harmless_errors: Vec<String>,
    /// What was taught when the tool had another definition.
    pub lapsed_lessons: Vec<TaughtTool>,
    pub tier: Tier,
    pub modes: Modes,
    /// Who and what a wrong write hurts, in the business side's words.
    pub(super) blast_radius: Option<String>,
    pub params: Params,
    pub read: Option<Read>,
    pub probe: Option<Probe>,
    pub undo: Option<Undo>,
    pub draft: Option<Draft>,
    /// If it is asynchronous, how to tell its end.
    pub ending: Option<Async>,
    /// How many conflicts in a row go back to the agent.
    pub conflict_rounds: usize,
    pub staged: bool,
    /// The fields of its target that it moves, beyond those in `expect`.
    pub also_changes: Vec<String>,
    pub sensitive: Sensitive,
    pub fields: Fields,
    pub sample: Option<Sample>,
    pub(super) compensations: Vec<compensations::Compensation>,
    pub(super) lifetime: Option<Span>,
    pub(super) at_most_once: bool,
    pub(super) external_id: Option<Template>,
    pub(super) title: Option<Template>,
    pub(super) target: Option<Template>,
    pub(super) link: Option<Template>,
    /// `None` for every parameter.
    pub(super) key: Option<Vec<String>>,
    pub(super) belongs: Option<Expr>,
    pub(super) repeat_after: Span,
    pub(super) confirm_within: Span,
    pub(super) execute_within: Span,
    pub(in crate::contract) write: Write,
    pub(super) rules: Vec<Rule>,
    pub(super) policies: bool,
    pub(super) collect: Option<Collect>,
    pub(super) message: Option<Tree>,
}

pub(super) struct Write {
    pub call: Call,
    /// Whether it is to leave out the fields that the target shows already. Only a conditional write does.
    pub(super) only_changes: bool,
    pub(super) retry_later: Expr,
    pub(super) failed: Expr,
    pub(super) succeeded: Expr,
    /// Whether `succeeded` is the contract's own. The default has only the status to go by.
    pub(super) declares_success: bool,
    /// Whether a reply that GraphQL calls a request error counts as `failed`.
    pub(super) refuses_as_graphql: bool,
}

pub(super) struct Rule {
    pub(super) when: Expr,
    pub(super) then: Consequence,
    pub(super) message: Option<Template>,
    /// The groups of which any one may approve. Empty means any approver.
    pub(super) by: Vec<GroupName>,
}

impl Rule {
    /// Adds the people whom it asks for.
    pub(super) fn ask(&self, verdict: &mut Verdict) {
        let people = if self.then == Consequence::TwoPerson { 2 } else { 1 };
        verdict.approvals = verdict.approvals.max(people);
        if !self.by.is_empty() {
            GroupNeed { any_of: self.by.clone(), people }.add_to(&mut verdict.groups);
            // Any approver can grant a policy, so a policy must not take the group's place.
            verdict.coverable = false;
        }
    }
}

crate::domain::words! {
    pub enum Consequence { Confirm, TwoPerson, Deny }
}

impl Action {
    /// The groups that its rules name.
    pub fn groups(&self) -> impl Iterator<Item = &GroupName> {
        self.rules.iter().flat_map(|rule| &rule.by)
    }

    /// The numbers with which its rules compare an amount.
    pub fn thresholds(&self) -> Vec<Threshold> {
        let threshold = |(param, value): (&str, _)| {
            let (_, unit) = self.params.money().find(|(name, _)| *name == param)?;
            Some(Threshold { value, in_minor_units: unit.money.is_in_minor_units() })
        };
        self.rules.iter().flat_map(|rule| rule.when.bounds_on_params()).filter_map(threshold).collect()
    }

    /// Whether its target is made of a value that is masked.
    pub fn target_is_sensitive(&self) -> bool {
        sensitive::feed(&self.sensitive.fields, self.target.as_ref())
    }

    /// The money parameters, the fields that are declared as money, and those that are worked out from a parameter.
    pub fn money(&self, vars: &Vars) -> Units {
        let known = |(name, unit): (&String, &Unit)| Some((name.clone(), unit.of(vars)?.ok()?));
        let (of_params, mut money): (Units, Units) = (self.params.money().filter_map(known).collect(), Units::new());
        let expected = self.read.iter().flat_map(Read::expected_fields);
        for (field, tree) in expected.chain(self.probe.iter().flat_map(Probe::matched_fields)) {
            let unit = tree.fields_of("params").iter().find_map(|name| of_params.get(name));
            money.extend(unit.filter(|_| tree.keeps_units()).map(|unit| (field.clone(), unit.clone())));
        }
        money.extend(of_params.into_iter().chain(self.fields.money().filter_map(known)));
        money
    }

    /// The first parameter that is money.
    pub fn amount(&self, vars: &Vars) -> Option<Amount> {
        self.params.money().find_map(|(name, unit)| unit.of(vars)?.ok()?.amount(vars.known().get(name)?))
    }

    /// What is wrong with an amount, now that its currency is known.
    pub(super) fn misfit_amount(&self, vars: &Vars) -> Option<String> {
        self.params.money().find_map(|(name, unit)| {
            let value = vars.known().get(name).filter(|value| **value != Json::Null)?;
            unit.of(vars)?.map_or_else(Some, |money| money.misfit(value).map(|what| must(name, value, &what).cause))
        })
    }

    /// The fields of its draft's result that it uses.
    pub fn draft_fields(&self) -> Vec<String> {
        let looks = self.read.iter().map(|read| &read.call).chain(self.probe.iter().map(|probe| &probe.call));
        looks.chain([&self.write.call]).flat_map(|call| call.fields_of("draft")).collect()
    }

    /// Whether it can be looked for only once its result is known.
    pub fn probes_by_result(&self) -> bool {
        let call = self.probe.as_ref().map(|probe| &probe.call).or(self.read.as_ref().map(|read| &read.call));
        call.is_some_and(|call| !call.fields_of("result").is_empty())
    }

    /// What stands in for that result until there is one.
    pub(super) fn draft_placeholder(&self) -> Json {
        let mut draft = Json::Null;
        self.draft_fields().iter().for_each(|path| draft.set(path, format!("‹{path} of its draft›").into()));
        draft
    }
}
