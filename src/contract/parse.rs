//! Reads a contract, and refuses one that could not work.

use std::sync::Arc;

use indexmap::IndexMap;

use super::action::compensations::Compensation;
use super::action::prepare::WHOSE;
use super::action::{Action, Consequence, Rule, Write};
use super::cross_check::check_copied_amounts;
use super::expr::template::{Template, Tree};
use super::expr::{Expr, Names};
use super::settings::modes;
use super::source::{Node, Source, Table, one_of};
use super::system::call::Call;
use super::system::kind::{ReplyTest, SystemKind, all_call_keys};
use super::system::reply::condition;
use super::{
    Access, Async, Contract, Draft, GuardedRead, Limits, Modes, Params, Probe, Read, Retention, Sample, Schedule,
    Sensitive, Sink, Sso, System, Undo, Webhook,
};
use crate::domain::call::mask::Fields;
use crate::domain::types::plan::Collect;
use crate::domain::types::step::Tier;
use crate::domain::types::tool_lesson::ToolDefinition;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits;
use crate::domain::value::text::visible;
use crate::domain::value::time::Span;

const ACTION_KEYS: &[&str] = &[
    "system",
    "title",
    "tier",
    "target",
    "link",
    "key",
    "repeat_after",
    "confirm_within",
    "execute_within",
    "params",
    "write",
    "read",
    "probe",
    "rules",
    "undo",
    "policies",
    "collect",
    "message",
    "sensitive",
    "external_id",
    "description",
    "other_params",
    "definition",
    "belongs",
    "draft",
    "lifetime",
    "staged",
    "async",
    "conflict_rounds",
    "at_most_once",
    "fields",
    "sample",
    "compensations",
    "mode",
    "loosest_mode",
    "blast_radius",
    "also_changes",
];
const MESSAGE_KEYS: &[&str] = &["to", "cc", "bcc", "subject", "text", "html"];

impl Contract {
    /// `file` is the name that errors give.
    pub fn parse(text: &str, file: &str) -> Result<Contract> {
        if text.len() > limits::CONTRACT_BYTES {
            return Err(
                Kind::TooLarge.because(format!("{file} is over the limit of {} MiB", limits::CONTRACT_BYTES >> 20))
            );
        }
        let source = Source { file, text };
        let root = source.parse()?;
        let root = Node::root(source, &root).table(&[
            "systems",
            "actions",
            "reads",
            "webhooks",
            "limits",
            "retention",
            "schedule",
            "alerts",
            "modes",
            "sso",
        ])?;
        let limits = root.map("limits", Limits::read)?.unwrap_or_default();
        let retention = root.map("retention", Retention::by_tier)?.unwrap_or_default();
        let schedule = root.map("schedule", Schedule::read)?.unwrap_or_default();
        let mode_rules = root.map("modes", modes::rules)?.unwrap_or_default();
        let sso = root.map("sso", Sso::read)?;
        let mut contract = Contract { mode_rules, sso, limits, retention, schedule, ..Contract::default() };
        let contract_text: Arc<str> = text.into();
        for node in named(&root, "systems")? {
            let mut system = System::read(&node)?;
            system.contract_text = contract_text.clone();
            contract.systems.insert(node.key.to_owned(), system);
        }
        let actions = named(&root, "actions")?;
        for node in &actions {
            contract.actions.insert(node.key.to_owned(), action(node, &contract.systems)?);
        }
        for node in &actions {
            let table = node.table(ACTION_KEYS)?;
            table.map("undo", |undo| Undo::check(undo, &contract.actions[node.key], &contract))?;
            table.map("draft", |draft| Draft::check(draft, &contract))?;
            table.map("compensations", |list| Compensation::check(list, &contract))?;
            check_copied_amounts(&table, &contract.actions[node.key], &contract)?;
        }
        for node in named(&root, "reads")? {
            if contract.actions.contains_key(node.key) {
                return Err(node.key_error("an action has this name, and a grant could not tell the two apart"));
            }
            contract.reads.insert(node.key.to_owned(), GuardedRead::parse(&node, &contract.systems)?);
        }
        for node in root.map("webhooks", Node::entries)?.unwrap_or_default() {
            contract.webhooks.insert(node.name()?, Webhook::read(&node)?);
        }
        for node in named(&root, "alerts")? {
            contract.alerts.insert(node.key.to_owned(), Sink::read(&node)?);
        }
        contract.spread_masks();
        contract.withhold_credentials();
        Ok(contract)
    }

    /// Those of agents and of alerts, each with what it is for.
    pub(super) fn all_webhooks(&self) -> impl Iterator<Item = (String, &Webhook)> {
        let of_agents = self.webhooks.iter().map(|(agent, webhook)| (format!("the webhook of {agent}"), webhook));
        of_agents.chain(self.alerts.iter().map(|(name, sink)| (format!("the alerts for {name}"), &sink.webhook)))
    }

    /// Those of webhooks and callbacks.
    fn signing_secrets(&self) -> impl Iterator<Item = &Template> {
        let of_webhooks = self.all_webhooks().map(|(_, webhook)| &webhook.secret);
        let callbacks = self.systems.values().flat_map(|system| &system.callbacks);
        of_webhooks.chain(callbacks.flat_map(|callbacks| callbacks.secrets()))
    }

    /// A server that a worker starts must not get the keys to every other system.
    fn withhold_credentials(&mut self) {
        let of_systems = self.systems.values().flat_map(System::routes).flat_map(|route| route.secret_variables());
        let of_webhooks = self.signing_secrets().flat_map(|secret| secret.fields_of("env"));
        let withheld: Vec<String> = of_systems.chain(of_webhooks).collect();
        self.systems.values_mut().for_each(|system| system.withheld.clone_from(&withheld));
    }
}

/// Whether a system, an action, a read or an alert can be called so.
pub(super) fn is_name(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "._-:/".contains(c))
        && visible(name) == name
        && (1..=128).contains(&name.len())
}

fn named<'a>(root: &Table<'a>, key: &str) -> Result<Vec<Node<'a>>> {
    let entries = root.map(key, Node::entries)?.unwrap_or_default();
    match entries.iter().find(|entry| !is_name(entry.key)) {
        Some(entry) => Err(entry.key_error("a name has 1 to 128 letters, digits and . _ - : /")),
        None => Ok(entries),
    }
}

pub(super) fn action(node: &Node, systems: &IndexMap<String, System>) -> Result<Action> {
    let table = node.table(ACTION_KEYS).map_err(|error| match node.entries().unwrap_or_default().first() {
        // `[actions.refund.create]` is a table inside a table.
        Some(inner) if inner.value().get("system").is_some() => {
            error.hint(format!("A name with a dot needs quotes: [actions.\"{}.{}\"].", node.key, inner.key))
        }
        _ => error,
    })?;
    let of_read = |key| table.get("read")?.entries().ok()?.into_iter().find(|entry| entry.key == key);
    let state = of_read("state").filter(|_| of_read("each").is_none()).and_then(|state| state.entries().ok());
    let state = state.map(|fields| Vec::from_iter(fields.iter().map(|field| field.key)));
    let system = one_of(table.need("system")?, "system", systems.keys())?;
    let remote = &systems[&system];
    let is_function = remote.kind == SystemKind::Caller;
    if let Some(stray) =
        ["write", "read", "draft", "async", "sample"].iter().find_map(|key| table.get(key)).filter(|_| is_function)
    {
        return Err(stray.key_error(format!("its caller runs this action, so it has no `{}`", stray.key)));
    }
    let mut params = Params::read(Some(table.need("params")?), state.clone(), &remote.minor_units)?;
    let definition = table.map("definition", tool_definition)?;
    params.are_sent_as_given = definition.is_some();
    params.open = table.map("other_params", Node::bool)?.unwrap_or(false);
    let plain = Names { variables: vec!["params", "tenant"], state, ..params.for_expressions() };
    let tier: Tier = table.need("tier")?.word()?;
    let names = plain.with(&["step", "run"]);
    let with_before = names.with(&["before"]);
    let for_rules = with_before.with(if table.get("message").is_some() { &["message", "now"] } else { &["now"] });
    let span = |key, hours| table.map(key, Node::span).map(|span| span.unwrap_or(Span::hours(hours)));
    let key = |list: &Node| {
        list.items()?.iter().map(|name| one_of(name, "parameter", [params.names(), vec![WHOSE]].concat())).collect()
    };
    let sent = names.with(if table.get("draft").is_some() { &["draft"] } else { &[] });
    let flag = |key| table.map(key, Node::bool).map(|flag| flag.unwrap_or(false));
    if let Some(ending) = table.get("async").filter(|_| table.get("probe").is_none() && remote.callbacks.is_none()) {
        return Err(ending.key_error("`async` needs a `probe` to poll, or `callbacks` on its system"));
    }
    let fields = remote.fields.with(&table, &names)?;
    let afterwards = with_before.with(&["result", "current", "now"]);
    let rows = table.map("compensations", Node::items)?.unwrap_or_default();
    Ok(Action {
        drafted: false,
        definition,
        harmless_errors: Vec::new(),
        lapsed_lessons: Vec::new(),
        modes: Modes::read(&table, tier)?,
        blast_radius: table.map("blast_radius", Node::str)?.map(Into::into),
        compensations: rows.iter().map(|row| Compensation::read(row, &afterwards)).collect::<Result<_>>()?,
        sample: table.map("sample", |node| Sample::read(node, &params))?,
        description: table.map("description", Node::str)?.map(Into::into),
        belongs: table.map("belongs", |node| Expr::read(node, &with_before))?,
        name: node.key.to_owned(),
        sensitive: Sensitive::read(&table, remote, &params, &names)?,
        external_id: table.map("external_id", |node| Template::read(node, &names.with(&["result"])))?,
        system,
        tier,
        policies: table.map("policies", Node::bool)?.unwrap_or(!tier.is_irreversible()),
        collect: table.map("collect", collect)?,
        message: table.map("message", |node| node.table(MESSAGE_KEYS).and_then(|_| Tree::read_table(node, &names)))?,
        title: table.map("title", |node| Template::read(node, &with_before))?,
        target: table.map("target", |node| Template::read(node, &plain))?,
        link: table.map("link", |node| Template::read(node, &with_before))?,
        key: table.map("key", key)?,
        repeat_after: match table.get("repeat_after").and_then(|node| node.value().as_str()) {
            Some("forever") => Span::FOREVER,
            _ => span("repeat_after", 24)?,
        },
        at_most_once: flag("at_most_once")?,
        staged: flag("staged")?,
        also_changes: table.map("also_changes", super::system::strings)?.unwrap_or_default(),
        lifetime: table.map("lifetime", Node::span)?,
        conflict_rounds: table.map("conflict_rounds", |node| node.number(0..=100))?.unwrap_or(2),
        draft: table.map("draft", |node| Draft::read(node, &names))?,
        ending: table.map("async", |node| Async::read(node, &names.with(&["result"])))?,
        confirm_within: span("confirm_within", 72)?,
        execute_within: span("execute_within", 1)?,
        write: if is_function {
            function(node.key)
        } else {
            write(table.need("write")?, remote, &sent.with(&["before", "version"]))?
        },
        read: table.map("read", |node| Read::parse(node, remote, &fields, &sent))?,
        probe: table.map("probe", |probe| {
            if is_function { Probe::of_function(probe, node.key, &sent) } else { Probe::parse(probe, remote, &sent) }
        })?,
        rules: table
            .map("rules", |list| list.items()?.iter().map(|node| rule(node, &for_rules)).collect())?
            .unwrap_or_default(),
        undo: table.map("undo", |undo| Undo::read(undo, node.key, &sent.with(&["before", "result"])))?,
        params,
        fields,
    })
}

fn collect(node: &Node) -> Result<Collect> {
    let table = node.table(&["for", "up_to"])?;
    let up_to = table.map("up_to", |node| node.number(2..=limits::COLLECTED_STEPS))?;
    Ok(Collect { for_ms: table.need("for")?.span()?, up_to: up_to.unwrap_or(50) })
}

/// Its caller says how it ended, so there is no reply to test.
fn function(name: &str) -> Write {
    let usual = |test| Expr::built_in(SystemKind::Caller.default_test(test));
    Write {
        call: Call::of_function(name, Access::Write),
        only_changes: false,
        retry_later: usual(ReplyTest::RetryLater),
        failed: usual(ReplyTest::Failed),
        succeeded: usual(ReplyTest::Succeeded),
        declares_success: true,
        refuses_as_graphql: false,
    }
}

fn write(node: &Node, system: &System, names: &Names) -> Result<Write> {
    let table =
        node.table(&[&all_call_keys()[..], &["retry_later", "failed", "succeeded", "only_changes"]].concat())?;
    let call = Call::read(&table, system, Access::Write, names)?;
    if call.fields_of("step").iter().any(|field| field != "id" && field != "key") {
        return Err(
            node.key_error("a write may use only `step.id` and `step.key`: its bytes are fixed before it is sent")
        );
    }
    if call.sends_key() && system.idempotency.as_ref().is_none_or(|terms| terms.header.is_some()) {
        return Err(node.key_error("`step.key` needs `idempotency = { header = false }` on the system"));
    }
    let reply = names.with_reply();
    Ok(Write {
        only_changes: table
            .map("only_changes", Node::bool)?
            .unwrap_or(call.method() == "PATCH" && call.is_conditional()),
        refuses_as_graphql: call.is_graphql_mutation() && table.get("failed").is_none(),
        call,
        retry_later: condition(&table, ReplyTest::RetryLater, system, &reply)?,
        failed: condition(&table, ReplyTest::Failed, system, &reply)?,
        succeeded: condition(&table, ReplyTest::Succeeded, system, &reply)?,
        declares_success: table.get("succeeded").is_some(),
    })
}

fn rule(node: &Node, names: &Names) -> Result<Rule> {
    let table = node.table(&["when", "then", "message", "by"])?;
    let then = table.need("then")?.word()?;
    if let Some(by) = table.get("by").filter(|_| then == Consequence::Deny) {
        return Err(by.key_error("nobody can approve what a rule denies, so this rule takes no `by`"));
    }
    Ok(Rule {
        when: Expr::read(table.need("when")?, names)?,
        then,
        by: table.map("by", Node::names)?.unwrap_or_default(),
        message: table.map("message", |node| Template::read(node, names))?,
    })
}

impl Contract {
    /// A system calls a value what the request calls it, and a draft or an undo reads the same records as its write.
    pub(in crate::contract) fn spread_masks(&mut self) {
        for action in self.actions.values_mut() {
            let trees = action.write.call.trees().chain(action.probe.iter().map(|probe| &probe.matches));
            let on_the_wire: Vec<String> = trees.flat_map(|tree| tree.keys_for(&action.sensitive.fields)).collect();
            action.sensitive.fields.0.extend(on_the_wire.into_iter().filter(|name| Fields::is_name(name)));
        }
        self.hand_masks_on(|action| action.compensations.iter().flat_map(|row| &row.steps).map(|(to, _)| to).collect());
        self.hand_masks_on(|action| action.draft.iter().map(|draft| &draft.action).collect());
        self.hand_masks_on(|action| action.undo.iter().map(|undo| &undo.action).collect());
    }

    fn hand_masks_on(&mut self, to: fn(&super::action::Action) -> Vec<&String>) {
        let all = self.actions.values();
        let handed = all.flat_map(|it| to(it).into_iter().map(|to| (to.clone(), it.sensitive.fields.clone())));
        for (action, fields) in handed.collect::<Vec<_>>() {
            self.actions[&action].sensitive.fields.0.extend(fields.0);
        }
    }
}

fn tool_definition(node: &Node) -> Result<ToolDefinition> {
    let table = node.table(&["digest", "text"])?;
    Ok(ToolDefinition { digest: table.need("digest")?.str()?.into(), text: table.need("text")?.str()?.into() })
}
