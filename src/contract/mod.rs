//! The contract file: systems, actions and rules, and the pure functions that follow from them.

mod action;
mod cross_check;
pub mod expr;
mod function;
mod lint;
pub mod openapi;
mod parse;
mod settings;
pub mod source;
pub mod system;
mod written_credentials;

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::domain::call::endpoint::{Address, Endpoint};
use crate::domain::projection::mode_rules::Rules;
use crate::domain::types::plan::{Spec, UndoTerms};
use crate::domain::types::step::{StepRole, Tier};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Span;

pub use action::Action;
pub use action::fields::{Fields, Flaw};
pub use action::outcome::RecordStatus;
pub use action::param::{Param, Type};
pub use action::params::Params;
pub use action::phases::{Async, Draft};
pub use action::prepare::Prepared;
pub use action::probe::{More, Probe};
pub use action::reads::GuardedRead;
pub use action::repeats::RepeatTerms;
pub use action::sample::Sample;
pub use action::sensitive::Sensitive;
pub use action::snapshot::Read;
pub use action::undo::{CHANGED, Since, Undo};
pub use expr::condition::Condition;
pub use expr::function_names;
pub use expr::vars::{Vars, first_key};
pub use function::{FUNCTION_DRAFT, Function, functions_as_contract};
pub use lint::Risk;
pub use settings::alerts::{Format, Sink};
pub use settings::limits::{Limits, Rate};
pub use settings::modes::Modes;
pub use settings::retention::Retention;
pub use settings::schedule::Schedule;
pub use settings::sso::{Sso, SsoClient};
pub use settings::webhook::Webhook;
pub use system::callbacks::{Callback, Callbacks};
pub use system::route::Access;
pub use system::{System, scaffold};
pub use written_credentials::refuse_written_credentials;

/// The commented file that `init` writes.
pub const STARTER: &str = include_str!("../../fixtures/starter.toml");

#[derive(Default)]
pub struct Contract {
    pub systems: IndexMap<String, System>,
    pub actions: IndexMap<String, Action>,
    pub reads: IndexMap<String, GuardedRead>,
    pub webhooks: BTreeMap<Name, Webhook>,
    pub alerts: BTreeMap<String, Sink>,
    pub sso: Option<Sso>,
    pub mode_rules: Rules,
    pub limits: Limits,
    pub schedule: Schedule,
    pub retention: BTreeMap<Tier, Retention>,
}

impl Contract {
    pub fn action(&self, name: &str) -> Result<&Action> {
        self.actions.get(name).ok_or_else(|| {
            let hint = match self.actions.is_empty() {
                true => "No contract with actions has been applied: run `indoubt contract apply`.".to_owned(),
                false => suggest(name, self.actions.keys()),
            };
            Kind::Invalid.because(format!("unknown action `{}`", clip(name, 80))).hint(hint)
        })
    }

    pub fn read(&self, name: &str) -> Result<&GuardedRead> {
        self.reads.get(name).ok_or_else(|| {
            let hint = if self.reads.is_empty() {
                "The contract declares none.".into()
            } else {
                suggest(name, self.reads.keys())
            };
            Kind::NotFound.because(format!("there is no read `{}`", clip(name, 80))).hint(hint)
        })
    }

    pub fn masks_anything(&self) -> bool {
        self.actions.values().any(|action| !action.sensitive.fields.0.is_empty())
    }

    /// The parser has checked that an action's system exists.
    pub fn system_of(&self, action: &Action) -> &System {
        &self.systems[&action.system]
    }

    pub fn undo_of(&self, action: &Action) -> Option<&Action> {
        self.actions.get(&action.undo.as_ref()?.action)
    }

    /// For how long the same request of `action` has no second effect. `None` if it carries no key.
    pub fn idempotency_window(&self, action: &Action) -> Option<Span> {
        let terms = self.system_of(action).idempotency.as_ref()?;
        (terms.header.is_some() || action.write.call.sends_key()).then_some(terms.window)
    }

    /// The terms of a step of `action`. A draft and an undo have a `parent`.
    pub fn spec(&self, action: &Action, role: StepRole, parent: Option<StepId>) -> Spec {
        let system = self.system_of(action);
        let undo = action.undo.as_ref().filter(|_| role != StepRole::Undo);
        Spec {
            role,
            parent,
            action: action.name.clone(),
            system: action.system.clone(),
            tier: action.tier,
            optional: false,
            timeout_ms: system.timeout,
            confirm_within_ms: action.confirm_within,
            execute_within_ms: action.execute_within,
            repeat_after_ms: action.repeat_after,
            idempotency_window_ms: self.idempotency_window(action),
            has_read: action.read.is_some(),
            has_probe: action.probe.is_some(),
            undo: undo.map(|undo| UndoTerms {
                action: undo.action.clone(),
                strength: undo.strength,
                // A function's probe looks for its write, whose record a reversal leaves as it is.
                can_read_back: (action.shows_its_effect() && !action.is_run_by_caller())
                    || self.undo_of(action).is_some_and(Action::shows_its_effect),
            }),
            needed_results: undo.map(Undo::needed_results).unwrap_or_default(),
            checks_reply: !action.fields.is_empty(),
            granted_as: None,
            beyond_grant: false,
            bound: false,
            leaves: Vec::new(),
            has_draft: action.draft.is_some(),
            lifetime_ms: action.lifetime,
            ends_within_ms: action.ending.as_ref().map(|ending| ending.within),
            staged: action.staged,
            at_most_once: action.at_most_once,
            requested_by: None,
            by_caller: action.is_run_by_caller(),
            system_label: self.system_of(action).label.clone(),
            collect: None,
        }
    }

    /// A program inherits variables that other systems use, and may quote those too.
    pub fn with_inherited_secrets(&self, mut endpoint: Endpoint) -> Endpoint {
        let Address::Program(program) = &endpoint.address else { return endpoint };
        let env = Json::object(program.env.iter().map(|(name, value)| (name, value.as_str().into())));
        for system in self.systems.values() {
            for tenant in system.tenants() {
                endpoint.secrets.extend(system.secrets(tenant, &env));
            }
        }
        endpoint
    }
}
