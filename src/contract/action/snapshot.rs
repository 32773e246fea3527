//! A `read`: its requests, and the snapshot that their replies make.

use super::fields::{Fields, Flaw};
use crate::contract::expr::template::{Template, Tree};
use crate::contract::expr::vars::Vars;
use crate::contract::expr::{Expr, Names};
use crate::contract::source::{Node, Table};
use crate::contract::system::call::Call;
use crate::contract::system::kind::{ReplyTest, all_call_keys};
use crate::contract::system::reply::{ReplyVars, condition, require_ok};
use crate::contract::{Access, System};
use crate::domain::call::wire::{Reply, Request};
use crate::domain::types::plan::Snapshot;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::limits;

pub struct Read {
    pub(in crate::contract) call: Call,
    ok: Expr,
    missing: Expr,
    state: Option<Tree>,
    expect: Option<Tree>,
    version: Option<Template>,
    /// A list, for each `item` of which there is a read of its own.
    each: Option<Template>,
    fields: Fields,
}

impl Read {
    pub(in crate::contract) fn parse(node: &Node, system: &System, fields: &Fields, names: &Names) -> Result<Read> {
        let table =
            node.table(&[&all_call_keys()[..], &["ok", "missing", "state", "expect", "version", "each"]].concat())?;
        Read::of(&table, system, fields, &names.with(&["result"]))
    }

    pub(super) fn of(table: &Table, system: &System, fields: &Fields, names: &Names) -> Result<Read> {
        let each =
            table.map("each", |node| Template::read(node, &Names { variables: vec!["params"], ..names.clone() }))?;
        let names = &names.with(if each.is_some() { &["item"] } else { &[] });
        let reply = names.with_reply();
        Ok(Read {
            call: Call::read(table, system, Access::Read, names)?,
            ok: condition(table, ReplyTest::Ok, system, &reply)?,
            missing: condition(table, ReplyTest::Missing, system, &reply)?,
            state: table.map("state", |node| Tree::read(node, &reply))?,
            expect: table.map("expect", |node| Tree::read_table(node, &names.with(&["before"])))?,
            version: table.map("version", |node| Template::read(node, &reply))?,
            fields: fields.clone(),
            each,
        })
    }

    /// What each of its requests sees.
    fn items(&self, vars: &Vars) -> Result<Vec<Option<Json>>, String> {
        let Some(each) = &self.each else { return Ok(vec![None]) };
        let list = each.value(&vars.scope())?;
        let ids = indexmap::IndexSet::<_>::from_iter(list.items().iter().map(Json::plain));
        let is_id = |item: &Json| matches!(item, Json::String(_) | Json::Number(_));
        match (1..=limits::READ_ITEMS).contains(&ids.len())
            && ids.len() == list.items().len()
            && list.items().iter().all(is_id)
        {
            true => Ok(ids.into_iter().map(|id| Some(id.into())).collect()),
            false => Err(format!("its read needs a list of 1 to {} different ids", limits::READ_ITEMS)),
        }
    }

    /// None if it reads what the write or its draft makes, and that has no result yet.
    pub fn requests(&self, vars: &Vars) -> Result<Vec<Request>, String> {
        let lacks = |(name, value): (&str, &Option<Json>)| value.is_none() && !self.call.fields_of(name).is_empty();
        if [("result", &vars.result), ("draft", &vars.draft)].into_iter().any(lacks) {
            return Ok(Vec::new());
        }
        self.items(vars)?.iter().map(|item| Ok(self.call.request(&vars.scope().with("item", item), None)?)).collect()
    }

    /// `replies` are those to its requests. Several make one state, by item.
    pub fn snapshot(&self, vars: &Vars, replies: &[&Reply]) -> Result<Snapshot, String> {
        let mut states = Vec::new();
        let mut versions = Vec::new();
        for (item, reply) in self.items(vars)?.into_iter().zip(replies) {
            let one = self.snapshot_of(vars, item.as_ref(), reply)?;
            let Some(item) = item else { return Ok(one) };
            states.push((item.plain(), one.state));
            versions.push(one.version.unwrap_or_default());
        }
        Ok(Snapshot { state: Json::object(states), version: self.version.as_ref().map(|_| versions.join(" ")) })
    }

    fn snapshot_of(&self, vars: &Vars, item: Option<&Json>, reply: &Reply) -> Result<Snapshot, String> {
        let body = reply.json();
        let parts = ReplyVars::of(reply);
        let scope = parts.scope(vars, body.as_ref().ok()).with("item", item);
        if scope.holds(&self.missing) == Ok(true) {
            return Ok(Snapshot { state: Json::Null, version: None });
        }
        require_ok(&scope, &self.ok, reply)?;
        let body = body.as_ref().map_err(|why| format!("its reply is {why}"))?;
        let version = self.version.as_ref().map(|version| version.text(&scope)).transpose()?;
        let state = self.state.as_ref().map_or_else(|| body.clone(), |state| state.known_part(&scope));
        Ok(Snapshot { state: self.fields.clean(state, vars), version })
    }

    /// The one record that `state` is, or each item's with its path.
    fn records<'a>(&self, state: &'a Json) -> Vec<(String, &'a Json)> {
        match self.each {
            Some(_) => state.fields().map(|(item, record)| (format!("{item}."), record)).collect(),
            None => vec![(String::new(), state)],
        }
    }

    pub fn flaws(&self, state: &Json, vars: &Vars) -> Vec<Flaw> {
        let of_record = |(path, record): (String, &Json)| {
            self.fields
                .flaws(record, vars)
                .into_iter()
                .map(move |flaw| Flaw { field: format!("{path}{}", flaw.field), ..flaw })
        };
        self.records(state).into_iter().flat_map(of_record).collect()
    }

    /// The fields of its `state` that a target which exists did not have.
    pub fn lacking(&self, state: &Json) -> Vec<String> {
        let names = Vec::from_iter(self.state.iter().flat_map(Tree::entries).map(|(name, _)| name));
        let records = self.records(state).into_iter().filter(|(_, record)| **record != Json::Null);
        let lacking = |(path, record): (String, &Json)| {
            Vec::from_iter(names.iter().filter(|name| record.get(name).is_none()).map(|name| format!("{path}{name}")))
        };
        records.flat_map(lacking).collect()
    }

    /// The fields that the write should change, unless one of them cannot be worked out.
    pub fn expect(&self, vars: &Vars) -> Option<Json> {
        let expect = self.expect.as_ref()?;
        let mut by_item = Vec::new();
        for item in self.items(vars).ok()? {
            let fields =
                expect.value(&vars.scope().with("item", &item)).ok().filter(|it| it.fields().next().is_some())?;
            let Some(item) = item else { return Some(fields) };
            by_item.push((item.plain(), fields));
        }
        Some(Json::object(by_item))
    }

    /// `expect` without the fields that are computed from `before`, such as a count. Anyone can move those by as
    /// much, so they neither prove a write nor speak against one. `None` if no field is left.
    pub fn absolute_part(&self, expect: &Json) -> Option<Json> {
        let tree = self.expect.as_ref()?;
        if self.each.is_none() {
            return without_relative(tree, expect);
        }
        let by_item = expect.fields().filter_map(|(item, fields)| Some((item, without_relative(tree, fields)?)));
        Some(Json::object(by_item)).filter(|items| items.fields().next().is_some())
    }

    /// Whether some field of `expect` does not depend on `before`, so that a read can settle a doubt.
    pub fn can_prove_a_write(&self) -> bool {
        self.expected_fields().any(|(_, tree)| tree.fields_of("before").is_empty())
    }

    pub(in crate::contract) fn is_for_each(&self) -> bool {
        self.each.is_some()
    }

    pub(in crate::contract) fn state_fields(&self) -> Option<Vec<&str>> {
        let state = self.state.as_ref().filter(|state| matches!(state, Tree::Table(_)) && self.each.is_none())?;
        Some(state.entries().map(|(name, _)| name.as_str()).collect())
    }

    pub(in crate::contract) fn has_expect(&self) -> bool {
        self.expect.is_some()
    }

    pub(in crate::contract) fn expected_fields(&self) -> impl Iterator<Item = (&String, &Tree)> {
        self.expect.iter().flat_map(Tree::entries)
    }

    /// Whether any change in the reply, a timestamp included, counts as a new version.
    pub(in crate::contract) fn versions_whole_body(&self) -> bool {
        self.state.is_none() && self.version.is_none()
    }
}

fn without_relative(tree: &Tree, value: &Json) -> Option<Json> {
    if tree.fields_of("before").is_empty() {
        return Some(value.clone());
    }
    let kept = tree.entries().filter_map(|(name, inner)| Some((name, without_relative(inner, value.get(name)?)?)));
    Some(Json::object(kept)).filter(|fields| fields.fields().next().is_some())
}
