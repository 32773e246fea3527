//! Reads a contract, and refuses one that could not work.

use indexmap::IndexMap;

use super::call::{self, Call};
use super::expr::{Expr, Names};
use super::observe::condition;
use super::source::{Node, Source, Table};
use super::template::{Template, Tree};
use super::{
    Access, Action, Contract, GuardedRead, Limits, Params, Probe, Read, Retention, Rule, Sensitive, System, Undo,
    Webhook, Write,
};
use crate::domain::error::{Kind, Result};
use crate::domain::limits;
use crate::domain::step::{Collect, Tier};
use crate::domain::text::{suggest, visible};
use crate::domain::time::Span;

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
    "belongs",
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
        let root =
            Node::root(source, &root).table(&["systems", "actions", "reads", "webhooks", "limits", "retention"])?;
        let limits = root.map("limits", Limits::read)?.unwrap_or_default();
        let retention = root.map("retention", Retention::by_tier)?.unwrap_or_default();
        let mut contract = Contract { limits, retention, ..Contract::default() };
        for node in named(&root, "systems")? {
            contract.systems.insert(node.key.to_owned(), System::read(&node)?);
        }
        let actions = named(&root, "actions")?;
        for node in &actions {
            contract.actions.insert(node.key.to_owned(), action(node, &contract.systems)?);
        }
        for node in &actions {
            node.table(ACTION_KEYS)?.map("undo", |undo| check_undo(undo, &contract))?;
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
        contract.spread_masks();
        contract.withhold_credentials();
        Ok(contract)
    }

    /// A server that a worker starts must not get the keys to every other system.
    fn withhold_credentials(&mut self) {
        let of_systems = self.systems.values().flat_map(System::routes).flat_map(|route| route.secret_variables());
        let of_webhooks = self.webhooks.values().flat_map(|webhook| webhook.secret.fields_of("env"));
        let withheld: Vec<String> = of_systems.chain(of_webhooks).collect();
        self.systems.values_mut().for_each(|system| system.withheld.clone_from(&withheld));
    }
}

fn named<'a>(root: &Table<'a>, key: &str) -> Result<Vec<Node<'a>>> {
    let entries = root.map(key, Node::entries)?.unwrap_or_default();
    let plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "._-:/".contains(c)) && visible(name) == name;
    match entries.iter().find(|entry| !plain(entry.key) || !(1..=128).contains(&entry.key.len())) {
        Some(entry) => Err(entry.key_error("a name has 1 to 128 letters, digits and . _ - : /")),
        None => Ok(entries),
    }
}

/// A string that must be one of `known`.
pub(super) fn one_of<T: AsRef<str>>(
    node: &Node,
    what: &str,
    known: impl IntoIterator<Item = T> + Clone,
) -> Result<String> {
    let name = node.str()?;
    match known.clone().into_iter().any(|known| known.as_ref() == name) {
        true => Ok(name.to_owned()),
        false => Err(node.error(format!("there is no {what} `{name}`")).hint(suggest(name, known))),
    }
}

fn action(node: &Node, systems: &IndexMap<String, System>) -> Result<Action> {
    let table = node.table(ACTION_KEYS).map_err(|error| match node.entries().unwrap_or_default().first() {
        // `[actions.refund.create]` is a table inside a table.
        Some(inner) if inner.value().get("system").is_some() => {
            error.hint(format!("A name with a dot needs quotes: [actions.\"{}.{}\"].", node.key, inner.key))
        }
        _ => error,
    })?;
    let mut params = Params::read(table.need("params")?)?;
    params.open = table.map("other_params", Node::bool)?.unwrap_or(false);
    let state = table.get("read").and_then(|read| read.entries().ok()?.into_iter().find(|entry| entry.key == "state"));
    let state =
        state.and_then(|state| state.entries().ok()).map(|fields| fields.iter().map(|field| field.key).collect());
    let plain = Names { variables: vec!["params", "tenant"], params: params.names(), state };
    let tier: Tier = table.need("tier")?.word()?;
    let names = plain.with(&["step", "run"]);
    let with_before = names.with(&["before"]);
    let for_rules = with_before.with(if table.get("message").is_some() { &["message"] } else { &[] });
    let span = |key, hours| table.map(key, Node::span).map(|span| span.unwrap_or(Span::hours(hours)));
    let key = |list: &Node| list.items()?.iter().map(|name| one_of(name, "parameter", params.names())).collect();
    let system = one_of(table.need("system")?, "system", systems.keys())?;
    let remote = &systems[&system];
    Ok(Action {
        drafted: false,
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
        repeat_after: span("repeat_after", 24)?,
        confirm_within: span("confirm_within", 72)?,
        execute_within: span("execute_within", 1)?,
        write: write(table.need("write")?, remote, &with_before.with(&["version"]))?,
        read: table.map("read", |node| Read::parse(node, remote, &names))?,
        probe: table.map("probe", |node| Probe::parse(node, remote, &names))?,
        rules: table
            .map("rules", |list| list.items()?.iter().map(|node| rule(node, &for_rules)).collect())?
            .unwrap_or_default(),
        undo: table.map("undo", |node| undo(node, &with_before.with(&["result"])))?,
        params,
    })
}

fn collect(node: &Node) -> Result<Collect> {
    let table = node.table(&["for", "up_to"])?;
    let up_to = table.map("up_to", |node| node.number(2..=limits::COLLECTED_STEPS))?;
    Ok(Collect { for_ms: table.need("for")?.span()?, up_to: up_to.unwrap_or(50) })
}

fn write(node: &Node, system: &System, names: &Names) -> Result<Write> {
    let table = node.table(&[call::ALL_KEYS, &["retry_later", "failed", "succeeded"]].concat())?;
    let call = Call::read(&table, system, Access::Write, names)?;
    if call.fields_of("step").iter().any(|field| field != "id") {
        return Err(node.key_error("a write may use only `step.id`: its bytes are fixed before it is sent"));
    }
    let reply = names.with_reply();
    Ok(Write {
        call,
        retry_later: condition(&table, "retry_later", system, &reply)?,
        failed: condition(&table, "failed", system, &reply)?,
        succeeded: condition(&table, "succeeded", system, &reply)?,
    })
}

fn rule(node: &Node, names: &Names) -> Result<Rule> {
    let table = node.table(&["when", "then", "message"])?;
    Ok(Rule {
        when: Expr::read(table.need("when")?, names)?,
        then: table.need("then")?.word()?,
        message: table.map("message", Node::str)?.map(Into::into),
    })
}

const UNDO_KEYS: &[&str] = &["action", "strength", "params"];

fn undo(node: &Node, names: &Names) -> Result<Undo> {
    let table = node.table(UNDO_KEYS)?;
    Ok(Undo {
        action: table.need("action")?.str()?.to_owned(),
        strength: table.need("strength")?.word()?,
        params: table.map("params", |node| Tree::read_table(node, names))?.unwrap_or_else(Tree::empty),
    })
}

/// An undo that does not fit its action would show only when it is needed most.
fn check_undo(node: &Node, contract: &Contract) -> Result<()> {
    let table = node.table(UNDO_KEYS)?;
    let action = &contract.actions[&one_of(table.need("action")?, "action", contract.actions.keys())?];
    let (given, known) = (table.map("params", Node::entries)?.unwrap_or_default(), action.params.names());
    if let Some(stray) = given.iter().find(|param| !known.contains(&param.key)) {
        let cause = format!("`{}` is not a parameter of {}", stray.key, action.name);
        return Err(stray.key_error(cause).hint(suggest(stray.key, known)));
    }
    match action.params.required().find(|name| !given.iter().any(|param| param.key == *name)) {
        Some(name) => Err(node.key_error(format!("the undo does not give {} its parameter `{name}`", action.name))),
        None => Ok(()),
    }
}
