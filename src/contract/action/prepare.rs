//! From parameters and a snapshot to a request and a verdict. Intake, dry runs, edits, later steps
//! and undos all come through here.

use super::undo::unreadable_source;
use super::{Action, Consequence};
use crate::contract::Contract;
use crate::contract::expr::eval::Scope;
use crate::contract::expr::template::Template;
use crate::contract::expr::vars::Vars;
use crate::contract::expr::{Expr, path};
use crate::domain::call::file::File;
use crate::domain::call::http::escape;
use crate::domain::call::message::Message;
use crate::domain::call::params::is_clear;
use crate::domain::call::secret::cut_from;
use crate::domain::call::wire::Request;
use crate::domain::types::plan::Verdict;
use crate::domain::types::step::Tier;
use crate::domain::value::json::Json;
use crate::domain::value::limits::{LABEL_CHARS, TITLE_CHARS};
use crate::domain::value::text::{clip, sentence};

/// In a `key`, for a write whose target the system tells from the user behind it.
pub const WHOSE: &str = "run.on_behalf_of";

pub struct Prepared {
    pub title: String,
    pub link: Option<String>,
    /// With placeholders while a parameter is unknown.
    pub request: Result<Request, String>,
    pub expect: Option<Json>,
    pub verdict: Verdict,
    /// Whether it would be denied whatever its target holds.
    pub is_denied_by_params: bool,
}

impl Contract {
    /// The request comes from this contract, which the run began with. The verdict comes from the
    /// `newest` one, which has the version `rules_version`.
    pub fn prepare(&self, action: &Action, vars: &Vars, newest: &Contract, rules_version: u32) -> Prepared {
        let placeholder = (action.draft.is_some() && vars.draft.is_none()).then(|| action.draft_placeholder());
        let scope = vars.scope().with("draft", &placeholder);
        let expect = action.read.as_ref().and_then(|it| it.expect(vars));
        // A read may be stale, and only a conditional write finds that out.
        let may_narrow = action.write.only_changes && action.write.call.is_conditional();
        // A write that changes nothing goes as it is, since an empty one may mean something else.
        let narrows = |(before, expect): &(&Json, &Json)| may_narrow && !before.shows(expect);
        let shown =
            vars.before().zip(expect.as_ref()).filter(narrows).map(|(before, expect)| before.narrowed_to(expect));
        let request = action.write.call.request_without(&scope, &shown.unwrap_or_default()).map_err(String::from).map(
            |mut request| {
                if let (Some(header), Some(id)) =
                    (self.system_of(action).idempotency_header(), scope.get("step").and_then(|step| step.get("id")))
                {
                    request.labels_mut().insert(header.into(), id.plain());
                }
                request
            },
        );
        let unfit = action.misfit_amount(vars).or_else(|| action.params.implausible(vars.known(), vars.now()));
        let unfit =
            unfit.or_else(|| unreadable_source(&action.write.call.fields_of("before"), "before", vars.before()));
        let key = scope.get("step").and_then(|step| step.get("key")).map(Json::plain).unwrap_or_default();
        let lacks_key = |request: &Request| {
            action.write.call.sends_key() && !request.lines().iter().any(|line| line.contains(&key))
        };
        let unfit = unfit.or_else(|| {
            request
                .as_ref()
                .is_ok_and(lacks_key)
                .then(|| "its request would not carry `step.key`, on which a resend relies".into())
        });
        let request = unfit.map_or(request, Err);
        let known = vars.without_placeholders();
        let link =
            |link: &Template| link.fill(|expr| known.scope().value(expr).map(|value| escape(&value.plain()))).ok();
        let ruled = newest.actions.get(&action.name);
        let verdict = match ruled {
            Some(ruled) => ruled.verdict(&known, action.tier.max(ruled.tier), vars.is_resolved()),
            None => Verdict { denied: Some("The action is no longer in the contract.".into()), ..Verdict::default() },
        };
        Prepared {
            title: action.title(vars),
            link: action.link.as_ref().and_then(link),
            request,
            expect,
            is_denied_by_params: ruled.is_none_or(|ruled| verdict.denied.is_some() && ruled.is_denied_outright(&known)),
            verdict: Verdict { rules_version, ..verdict },
        }
    }
}

impl Action {
    /// The parameters that make it the same write.
    pub fn key_of(&self, params: &Json, on_behalf_of: Option<&str>) -> Json {
        let keyed = params.fields().filter(|(name, _)| self.key.as_ref().is_none_or(|key| key.contains(name)));
        let whose = on_behalf_of.filter(|_| self.key.iter().flatten().any(|name| name == WHOSE));
        let keyed = keyed.map(|(name, value)| (name.as_str(), value.clone()));
        Json::object(keyed.chain(whose.map(|whose| (WHOSE, whose.into())))).canonical()
    }

    /// Whether its request holds values in a form that a person cannot read.
    pub fn encodes_values(&self) -> bool {
        self.write.call.encodes_values() || self.params.names().iter().any(|name| self.params.is_file(name))
    }

    pub fn shows_its_effect(&self) -> bool {
        self.probe.is_some() || self.read.as_ref().is_some_and(|read| read.has_expect())
    }

    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// With placeholders while a parameter is unknown.
    pub fn message(&self, vars: &Vars) -> Option<Message> {
        self.message.as_ref().map(|fields| Message::of(&fields.known_part(&vars.scope())))
    }

    /// `None` if none is declared, or it needs a parameter that is absent or not known yet.
    pub fn target(&self, vars: &Vars) -> Option<String> {
        self.target.as_ref()?.text(&vars.without_placeholders().scope()).ok()
    }

    /// The id of the record that `vars.result` is. `needed` are the fields of it that other steps use.
    pub fn external_id(&self, vars: &Vars, needed: &[String]) -> Option<String> {
        let result = vars.result.as_ref()?;
        let id = match &self.external_id {
            Some(declared) => declared.value(&vars.scope()).ok(),
            None => ["id", "ID", "Id"]
                .into_iter()
                .chain(needed.iter().map(String::as_str))
                .find_map(|path| result.at(path))
                .cloned(),
        };
        id.filter(|id| matches!(id, Json::String(_) | Json::Number(_))).map(|id| clip(&id.plain(), TITLE_CHARS))
    }

    /// A value as a person reads it.
    pub fn show(&self, name: &str, value: &Json, vars: &Vars) -> String {
        match value {
            _ if self.params.is_clearable(name) && (*value == Json::Null || is_clear(value)) => "(cleared)".into(),
            _ if self.params.is_file(name)
                && let Some(file) = File::read(value) =>
            {
                file.in_words()
            }
            Json::Number(_) if let Some(shown) = self.money(vars).get(name).and_then(|it| it.show(value)) => shown,
            _ => value.plain(),
        }
    }

    /// The same without a file's content.
    fn show_in_a_line(&self, name: &str, value: &Json, vars: &Vars) -> String {
        let shown = self.show(name, value, vars);
        if self.params.is_file(name) { shown.lines().next().unwrap_or_default().into() } else { shown }
    }

    /// Text for a person, with money as money.
    fn words(&self, template: &Template, vars: &Vars, scope: &Scope) -> Option<String> {
        let hole = |expr: &Expr| match (scope.value(expr), path(expr.tree()).as_deref()) {
            (Ok(value), Some(["params" | "before", .., name])) => Ok(self.show_in_a_line(name, &value, vars)),
            (Err(fault), _) if fault.is_absent_param() => Ok(String::new()),
            (value, _) => value.map(|value| value.plain()),
        };
        template.fill(hole).ok()
    }

    pub(super) fn title(&self, vars: &Vars) -> String {
        let title = self.title.as_ref().and_then(|title| self.words(title, vars, &vars.scope())).unwrap_or_else(|| {
            let param = |(name, value): (&String, &Json)| {
                format!(" {name}={}", clip(&self.show_in_a_line(name, value, vars), 40))
            };
            format!("{}{}", self.name, vars.params().fields().map(param).collect::<String>())
        });
        clip(&title, TITLE_CHARS)
    }

    fn is_denied_outright(&self, vars: &Vars) -> bool {
        let outgoing = self.message(vars).map(|message| message.for_rules());
        let scope = vars.scope().with("message", &outgoing);
        let is_foreign = self.belongs.as_ref().is_some_and(|test| scope.holds(test) == Ok(false));
        is_foreign
            || self.rules.iter().any(|rule| rule.then == Consequence::Deny && scope.holds(&rule.when) == Ok(true))
    }

    fn verdict(&self, vars: &Vars, tier: Tier, resolved: bool) -> Verdict {
        let mut verdict = Verdict { coverable: self.policies, ..Verdict::default() };
        let outgoing = self.message(vars).filter(|_| resolved && self.has_rules()).map(|message| message.for_rules());
        if tier.is_irreversible() {
            let does = match tier {
                _ if self.drafted && self.is_run_by_caller() => {
                    "is run by the agent's own code, and no contract describes it"
                }
                _ if self.drafted => "is a tool that is not marked read-only, and that no contract describes",
                Tier::Financial => "moves money",
                _ => "reaches the outside world",
            };
            verdict.approvals = 1;
            verdict.reasons = vec![format!("It {does} ({}).", self.name)];
        }
        let is_asked_anyway = self.hold_to_mode(&vars.tenant(), &mut verdict);
        if self.staged {
            verdict.approvals = 1;
            verdict.coverable = false;
            verdict.reasons.push("It is staged, and goes once a person publishes it.".into());
        }
        if resolved && self.belongs.as_ref().is_some_and(|test| vars.scope().holds(test) != Ok(true)) {
            let denied = Some("The target could not be shown to belong to this tenant.".into());
            return Verdict { denied, coverable: false, ..verdict };
        }
        // The rules were not written for such a value, and may have let it through.
        for flaw in self.read.iter().zip(vars.before()).flat_map(|(read, state)| read.flaws(state, vars)).take(5) {
            verdict.approvals = verdict.approvals.max(1);
            verdict.coverable = false;
            verdict.reasons.push(format!("In {}, {}.", self.system, flaw.in_words()));
        }
        let scope = vars.scope().with("message", &outgoing);
        let is_unread = self.read.is_some() && vars.before().is_none();
        for rule in &self.rules {
            let message = || {
                let own = rule.message.as_ref().and_then(|message| self.words(message, vars, &scope));
                sentence(&clip(&own.unwrap_or_else(|| format!("the rule `{}` matched", rule.when.text)), LABEL_CHARS))
            };
            let message = match scope.holds(&rule.when) {
                Ok(true) => message(),
                Err(_) if resolved && is_unread && !rule.when.fields_of("before").is_empty() => {
                    verdict.coverable = false;
                    format!("Its target has not been read, so the rule `{}` counts as matched.", rule.when.text)
                }
                Err(fault) if resolved => {
                    verdict.coverable = false;
                    format!("{} (The rule could not be evaluated, so it counts as matched: {fault}.)", message())
                }
                Ok(false) if let Some(name) = cut_from_what_it_reads(&rule.when, vars) => {
                    rule.ask(&mut verdict);
                    verdict.coverable = false;
                    let test = &rule.when.text;
                    verdict.reasons.push(format!("The value of {name} was cut from what the rule `{test}` reads."));
                    continue;
                }
                // A rule that needs a result is judged once the result is in.
                Ok(false) | Err(_) => continue,
            };
            // A policy lifts the one thing that asks for a person: the tier or the mode, or else a `confirm` rule.
            verdict.coverable &= !is_asked_anyway && rule.then == Consequence::Confirm;
            match rule.then {
                Consequence::Deny => verdict.denied = verdict.denied.or(Some(message)),
                Consequence::Confirm | Consequence::TwoPerson => {
                    rule.ask(&mut verdict);
                    verdict.reasons.push(message);
                }
            }
        }
        verdict
    }
}

/// The name of a secret that is missing from the fields of the target that `test` reads. With it, `test` might hold.
fn cut_from_what_it_reads(test: &Expr, vars: &Vars) -> Option<String> {
    let before = vars.before()?;
    test.fields_of("before").iter().find_map(|path| cut_from(&before.at(path)?.to_string()).map(str::to_owned))
}
