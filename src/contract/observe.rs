//! Reads and probes: their requests, and what their replies mean.

use std::collections::BTreeMap;

use super::call::{self, Call};
use super::eval::Scope;
use super::expr::{Expr, Names};
use super::params::currency;
use super::prepare::{ReplyVars, Vars};
use super::source::{Node, Table};
use super::template::{Template, Tree};
use super::{Access, System};
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::money::Money;
use crate::domain::step::{Finding, Snapshot};
use crate::domain::text::list;
use crate::domain::time::Span;
use crate::domain::wire::{Reply, Request};

/// A test of a reply, or its default. A tool's error proves nothing unless the contract says so.
pub fn condition(table: &Table, key: &str, system: &System, names: &Names) -> Result<Expr> {
    let default = match (key, system.is_mcp) {
        ("ok" | "succeeded", true) => "!is_error",
        ("ok" | "succeeded", false) => "status >= 200 && status < 300",
        ("missing", false) => "status == 404",
        ("retry_later", false) => "status == 429",
        ("failed", false) => "status in [400, 401, 402, 403, 404, 405, 410, 412, 413, 415, 422]",
        _ => "false",
    };
    Ok(table.map(key, |node| Expr::read(node, names))?.unwrap_or_else(|| Expr::built_in(default)))
}

fn require_ok(scope: &Scope, ok: &Expr, reply: &Reply) -> Result<(), String> {
    let words = || if reply.status.is_some() { reply.standing() } else { reply.in_words() };
    scope.holds(ok).unwrap_or(false).then_some(()).ok_or_else(|| format!("it answered {}", words()))
}

pub struct Read {
    pub(super) call: Call,
    ok: Expr,
    missing: Expr,
    state: Option<Tree>,
    expect: Option<Tree>,
    version: Option<Template>,
    pub(super) money: BTreeMap<String, Money>,
}

impl Read {
    pub(super) fn parse(node: &Node, system: &System, names: &Names) -> Result<Read> {
        let table =
            node.table(&[call::ALL_KEYS, &["ok", "missing", "state", "expect", "version", "money"]].concat())?;
        Read::of(&table, system, &names.with(&["result"]))
    }

    pub(super) fn of(table: &Table, system: &System, names: &Names) -> Result<Read> {
        let reply = names.with_reply();
        let money = |node: &Node| {
            node.entries()?.iter().map(|field| Ok((field.key.to_owned(), currency(field, true)?))).collect()
        };
        Ok(Read {
            call: Call::read(table, system, Access::Read, names)?,
            ok: condition(table, "ok", system, &reply)?,
            missing: condition(table, "missing", system, &reply)?,
            state: table.map("state", |node| Tree::read(node, &reply))?,
            expect: table.map("expect", |node| Tree::read_table(node, &names.with(&["before"])))?,
            version: table.map("version", |node| Template::read(node, &reply))?,
            money: table.map("money", money)?.unwrap_or_default(),
        })
    }

    /// `None` if it reads what the write or its draft makes, and that has no result yet.
    pub fn request(&self, vars: &Vars) -> Result<Option<Request>, String> {
        let lacks = |(name, value): (&str, &Option<Json>)| value.is_none() && !self.call.fields_of(name).is_empty();
        if [("result", &vars.result), ("draft", &vars.draft)].into_iter().any(lacks) {
            return Ok(None);
        }
        Ok(Some(self.call.request(&vars.scope(), None)?))
    }

    pub fn snapshot(&self, vars: &Vars, reply: &Reply) -> Result<Snapshot, String> {
        let body = reply.json();
        let parts = ReplyVars::of(reply);
        let scope = parts.scope(vars, body.as_ref().ok());
        if scope.holds(&self.missing) == Ok(true) {
            return Ok(Snapshot { state: Json::Null, version: None });
        }
        require_ok(&scope, &self.ok, reply)?;
        let body = body.as_ref().map_err(|why| format!("its reply is {why}"))?;
        let version = self.version.as_ref().map(|version| version.text(&scope)).transpose()?;
        Ok(Snapshot {
            state: self.state.as_ref().map_or_else(|| body.clone(), |state| state.known_part(&scope)),
            version,
        })
    }

    /// The fields that the write should change, unless one of them cannot be worked out.
    pub fn expect(&self, vars: &Vars) -> Option<Json> {
        self.expect.as_ref()?.value(&vars.scope()).ok().filter(|expect| expect.fields().next().is_some())
    }

    pub(super) fn state_fields(&self) -> Option<Vec<&str>> {
        let state = self.state.as_ref().filter(|state| matches!(state, Tree::Table(_)))?;
        Some(state.entries().map(|(name, _)| name.as_str()).collect())
    }

    pub(super) fn has_expect(&self) -> bool {
        self.expect.is_some()
    }

    pub(super) fn expected_fields(&self) -> impl Iterator<Item = (&String, &Tree)> {
        self.expect.iter().flat_map(Tree::entries)
    }

    /// Whether any change in the reply, a timestamp included, counts as a new version.
    pub(super) fn versions_whole_body(&self) -> bool {
        self.state.is_none() && self.version.is_none()
    }
}

pub struct Probe {
    pub(super) call: Call,
    ok: Expr,
    found: Expr,
    pub(super) matches: Tree,
    more: Expr,
    next: Option<Tree>,
    pub(super) absent_after: Option<Span>,
}

/// What lies beyond one page of a list.
pub enum More {
    Nothing,
    /// The query for the next page.
    At(Json),
    Unreachable,
}

impl Probe {
    pub(super) fn parse(node: &Node, system: &System, names: &Names) -> Result<Probe> {
        let table =
            node.table(&[call::ALL_KEYS, &["ok", "found", "match", "more", "next", "absent_after"]].concat())?;
        let names = names.with(&["before", "result"]);
        let reply = names.with_reply();
        if let (Some(next), None) = (table.get("next"), table.get("more")) {
            return Err(next.key_error("`next` needs `more`, which says when there is a next page"));
        }
        Ok(Probe {
            call: Call::read(&table, system, Access::Read, &names)?,
            ok: condition(&table, "ok", system, &reply)?,
            found: Expr::read(table.need("found")?, &reply)?,
            matches: table.map("match", |node| Tree::read_table(node, &names))?.unwrap_or_else(Tree::empty),
            more: condition(&table, "more", system, &reply)?,
            next: table.map("next", |node| Tree::read_table(node, &reply))?,
            absent_after: table.map("absent_after", Node::span)?,
        })
    }

    pub fn request(&self, vars: &Vars, page: Option<&Json>) -> Result<Request, String> {
        Ok(self.call.request(&vars.scope(), page)?)
    }

    /// The records on one page that are ours.
    pub fn page(&self, vars: &Vars, reply: &Reply) -> Result<(Vec<Json>, More), String> {
        let body = reply.json();
        let parts = ReplyVars::of(reply);
        let scope = parts.scope(vars, body.as_ref().ok());
        require_ok(&scope, &self.ok, reply)?;
        let body = body.as_ref().map_err(|why| format!("its reply is {why}"))?;
        let records = match scope.lenient().value(&self.found).map_err(|fault| format!("in its reply, {fault}"))? {
            Json::Array(records) => records,
            Json::Null | Json::Bool(false) => Vec::new(),
            Json::Bool(true) => vec![body.clone()],
            record => vec![record],
        };
        let more = match (scope.holds(&self.more), &self.next) {
            (Ok(false), _) => More::Nothing,
            (Ok(true), Some(next)) => next.value(&scope).map_or(More::Unreachable, More::At),
            _ => More::Unreachable,
        };
        Ok((records, more))
    }

    /// The fields that our record should have.
    pub fn wanted(&self, vars: &Vars) -> Result<Json, String> {
        let mut wanted = Json::Object(Default::default());
        self.matches.value(&vars.scope())?.fields().for_each(|(path, value)| wanted.set(path, value.clone()));
        Ok(wanted)
    }

    /// `whole` says that every page was seen, and `age` how long ago the last attempt was sent.
    pub fn judge(&self, records: &[Json], wanted: &Json, whole: bool, age: Span) -> (Finding, String) {
        match records {
            [record] => {
                let differs =
                    |(key, value): &(&String, &Json)| !record.get(key).is_some_and(|found| found.shows(value));
                match list(wanted.fields().filter(differs).map(|(key, _)| key)) {
                    fields if fields.is_empty() => (Finding::Applied, "our record is there".into()),
                    fields => (Finding::Differs, format!("their record has another {fields}")),
                }
            }
            [_, _, ..] => (Finding::Differs, format!("they have {} records for one write", records.len())),
            [] if !whole => (Finding::Inconclusive, "only part of the list could be seen".into()),
            [] if self.absent_after.is_some_and(|proof| age >= proof) => {
                (Finding::Absent, format!("no record of it after {age}"))
            }
            [] => (Finding::Inconclusive, "no record of it is listed".into()),
        }
    }

    pub(super) fn looks_for_step_id(&self) -> bool {
        !self.found.fields_of("step").iter().chain(&self.call.fields_of("step")).all(|field| field != "id")
    }

    pub(super) fn matched_fields(&self) -> impl Iterator<Item = (&String, &Tree)> {
        self.matches.entries()
    }
}
