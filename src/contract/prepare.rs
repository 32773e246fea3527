//! From parameters and a snapshot to a request and a verdict. Intake, dry runs, edits, later steps
//! and undos all come through here.

use super::eval::Scope;
use super::expr::path;
use super::{Action, Consequence, Contract};
use crate::domain::ids::StepId;
use crate::domain::json::Json;
use crate::domain::limits::TITLE_CHARS;
use crate::domain::message::Message;
use crate::domain::money::Amount;
use crate::domain::outcome::Outcome;
use crate::domain::params::{is_known, with_placeholders};
use crate::domain::roster::Agent;
use crate::domain::run::Origin;
use crate::domain::step::{Snapshot, Tier, Verdict};
use crate::domain::text::{clip, sentence};
use crate::domain::time::Time;
use crate::domain::wire::{Reply, Request, escape};

/// In a `key`, for a write whose target the system tells from the user behind it.
pub const WHOSE: &str = "run.on_behalf_of";

/// What a step's expressions can see.
#[derive(Clone)]
pub struct Vars {
    /// With placeholders for the parameters that are not known yet.
    params: Json,
    /// Only the parameters that are known.
    known: Json,
    step: Json,
    run: Json,
    tenant: Json,
    before: Option<Json>,
    version: Option<Json>,
    pub result: Option<Json>,
    pub draft: Option<Json>,
}

impl Vars {
    pub fn new(origin: &Origin, step: StepId, params: &Json) -> Vars {
        let proposal = &origin.proposal;
        let optional = |text: &Option<String>| text.clone().map_or(Json::Null, Json::String);
        let run = Json::object([
            ("id", origin.id.to_string().into()),
            ("kind", proposal.kind.to_string().into()),
            ("goal", optional(&proposal.goal)),
            ("agent", proposal.agent.as_str().into()),
            ("on_behalf_of", optional(&origin.on_behalf_of)),
            ("steps", (proposal.steps as i64).into()),
            ("targets", (proposal.targets as i64).into()),
        ]);
        Vars {
            params: with_placeholders(params),
            known: Json::object(
                params.fields().filter(|(_, value)| is_known(value)).map(|(name, value)| (name, value.clone())),
            ),
            step: Json::object([("id", step.to_string().into())]),
            run,
            tenant: proposal.tenant.as_str().into(),
            before: None,
            version: None,
            result: None,
            draft: None,
        }
    }

    /// For a guarded read, which belongs to no run yet.
    pub fn of_read(agent: &Agent, on_behalf_of: Option<&str>, params: &Json) -> Vars {
        let run =
            [("agent", agent.name.as_str().into()), ("on_behalf_of", on_behalf_of.map_or(Json::Null, Json::from))];
        let (params, known, tenant) = (params.clone(), params.clone(), agent.tenant.as_str().into());
        Vars {
            params,
            known,
            step: Json::Null,
            run: Json::object(run),
            tenant,
            before: None,
            version: None,
            result: None,
            draft: None,
        }
    }

    pub fn with_before(self, before: Option<Snapshot>) -> Vars {
        let version = before.as_ref().and_then(|before| before.version.clone()).map(Json::String);
        Vars { before: before.map(|before| before.state), version, ..self }
    }

    pub fn sent_at(mut self, at: Option<Time>) -> Vars {
        at.into_iter().for_each(|at| self.step.set("sent_at", at.to_string().into()));
        self
    }

    pub fn params(&self) -> &Json {
        &self.params
    }

    pub fn before(&self) -> Option<&Json> {
        self.before.as_ref()
    }

    pub fn is_resolved(&self) -> bool {
        self.params == self.known
    }

    /// The same, but an expression that needs an unknown parameter fails.
    pub fn without_placeholders(&self) -> Vars {
        Vars { params: self.known.clone(), ..self.clone() }
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        (Scope::default().with("params", &self.params).with("step", &self.step).with("run", &self.run))
            .with("tenant", &self.tenant)
            .with("before", &self.before)
            .with("version", &self.version)
            .with("result", &self.result)
            .with("draft", &self.draft)
    }
}

pub(super) struct ReplyVars {
    status: Json,
    headers: Json,
    is_error: Json,
}

impl ReplyVars {
    pub fn of(reply: &Reply) -> ReplyVars {
        let headers = Json::object(reply.headers.iter().map(|(name, value)| (name, value.as_str().into())));
        let (status, is_error) = match reply.said() {
            None => (reply.status.map(|status| i64::from(status).into()), !reply.is_2xx()),
            Some(said) => said.map_or((None, true), |said| (said.code, said.is_error)),
        };
        ReplyVars { status: status.unwrap_or(0.into()), headers, is_error: Json::Bool(is_error) }
    }

    pub fn scope<'a>(&'a self, vars: &'a Vars, body: Option<&'a Json>) -> Scope<'a> {
        vars.scope()
            .with("status", &self.status)
            .with("headers", &self.headers)
            .with("body", body)
            .with("is_error", &self.is_error)
    }
}

pub struct Prepared {
    pub title: String,
    pub link: Option<String>,
    /// With placeholders while a parameter is unknown.
    pub request: Result<Request, String>,
    pub expect: Option<Json>,
    pub verdict: Verdict,
}

impl Contract {
    /// The request comes from this contract, which the run began with. The verdict comes from the
    /// `newest` one, which has the version `rules_version`.
    pub fn prepare(&self, action: &Action, vars: &Vars, newest: &Contract, rules_version: u32) -> Prepared {
        let placeholder = (action.draft.is_some() && vars.draft.is_none()).then(|| action.draft_placeholder());
        let (scope, expect) =
            (vars.scope().with("draft", &placeholder), action.read.as_ref().and_then(|it| it.expect(vars)));
        // A write that changes nothing goes as it is, since an empty one may mean something else.
        let narrows = |(before, expect): &(&Json, &Json)| action.write.only_changes && !before.shows(expect);
        let shown =
            vars.before().zip(expect.as_ref()).filter(narrows).map(|(before, expect)| before.narrowed_to(expect));
        let request = action.write.call.request_without(&scope, &shown.unwrap_or_default()).map_err(String::from).map(
            |mut request| {
                if let (Some((header, _)), Some(id)) = (&self.system_of(action).idempotency, vars.step.get("id")) {
                    request.headers.insert(header.clone(), id.plain());
                }
                request
            },
        );
        let known = vars.without_placeholders();
        let link = |link: &super::Template| {
            link.fill(|expr| known.scope().value(expr).map(|value| escape(&value.plain()))).ok()
        };
        let verdict = match newest.actions.get(&action.name) {
            Some(ruled) => ruled.verdict(&known, action.tier.max(ruled.tier), vars.is_resolved()),
            None => Verdict { denied: Some("The action is no longer in the contract.".into()), ..Verdict::default() },
        };
        Prepared {
            title: action.title(vars),
            link: action.link.as_ref().and_then(link),
            request,
            expect,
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

    /// The first parameter that is money.
    pub fn amount(&self, params: &Json) -> Option<Amount> {
        self.params.money().find_map(|(name, money)| money.amount(params.get(&name)?))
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

    fn title(&self, vars: &Vars) -> String {
        let show = |name: &str, value: &Json| {
            let as_money = self.params.money_of(name).and_then(|money| money.show(value));
            as_money.unwrap_or_else(|| value.plain())
        };
        let declared = self.title.as_ref().map(|title| {
            title.fill(|expr| match (vars.scope().value(expr), path(expr.tree()).as_deref()) {
                (Ok(value), Some(["params", name])) => Ok(show(name, &value)),
                (Err(fault), _) if fault.is_absent_param() => Ok(String::new()),
                (value, _) => value.map(|value| value.plain()),
            })
        });
        let title = declared.and_then(Result::ok).unwrap_or_else(|| {
            let params = vars.params.fields().map(|(name, value)| format!(" {name}={}", clip(&show(name, value), 40)));
            format!("{}{}", self.name, params.collect::<String>())
        });
        clip(&title, TITLE_CHARS)
    }

    fn verdict(&self, vars: &Vars, tier: Tier, resolved: bool) -> Verdict {
        let mut verdict = Verdict { coverable: self.policies, ..Verdict::default() };
        let outgoing =
            self.message(vars).filter(|_| resolved && !self.rules.is_empty()).map(|message| message.for_rules());
        if tier.is_irreversible() {
            let does = match tier {
                _ if self.drafted => "is a tool that is not marked read-only, and that no contract describes",
                Tier::Financial => "moves money",
                _ => "reaches the outside world",
            };
            (verdict.approvals, verdict.reasons) = (1, vec![format!("It {does} ({}).", self.name)]);
        }
        if self.staged {
            (verdict.approvals, verdict.coverable) = (1, false);
            verdict.reasons.push("It is staged, and goes once a person publishes it.".into());
        }
        if resolved && self.belongs.as_ref().is_some_and(|test| vars.scope().holds(test) != Ok(true)) {
            let denied = Some("The target could not be shown to belong to this tenant.".into());
            return Verdict { denied, coverable: false, ..verdict };
        }
        for rule in &self.rules {
            let message =
                sentence(&rule.message.clone().unwrap_or_else(|| format!("the rule `{}` matched", rule.when.text)));
            let message = match vars.scope().with("message", &outgoing).holds(&rule.when) {
                Ok(true) => message,
                Err(fault) if resolved => {
                    verdict.coverable = false;
                    format!("{message} (The rule could not be evaluated, so it counts as matched: {fault}.)")
                }
                // A rule that needs a result is judged once the result is in.
                Ok(false) | Err(_) => continue,
            };
            // A policy lifts the one thing that asks for a person: the tier, or else a `confirm` rule.
            verdict.coverable &= !tier.is_irreversible() && rule.then == Consequence::Confirm;
            match rule.then {
                Consequence::Deny => verdict.denied = verdict.denied.or(Some(message)),
                needs => {
                    verdict.approvals = verdict.approvals.max(if needs == Consequence::TwoPerson { 2 } else { 1 });
                    verdict.reasons.push(message);
                }
            }
        }
        verdict
    }

    /// The outcome that the contract declares for a reply. An error in a test means that none is.
    pub fn outcome(&self, vars: &Vars, reply: &Reply, body: Option<&Json>) -> Option<Outcome> {
        let parts = ReplyVars::of(reply);
        let (scope, write) = (parts.scope(vars, body), &self.write);
        let tests = [
            (&write.retry_later, Outcome::RetryLater),
            (&write.failed, Outcome::Refused),
            (&write.succeeded, Outcome::Applied),
        ];
        for (test, outcome) in tests {
            if scope.holds(test).ok()? {
                return Some(outcome);
            }
        }
        None
    }
}
