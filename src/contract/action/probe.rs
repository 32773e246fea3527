//! An action's `probe`: its requests, and what their replies say of a write.

use crate::contract::expr::template::Tree;
use crate::contract::expr::vars::Vars;
use crate::contract::expr::{Expr, Names};
use crate::contract::source::Node;
use crate::contract::system::call::Call;
use crate::contract::system::kind::SystemKind;
use crate::contract::system::kind::{ReplyTest, all_call_keys};
use crate::contract::system::reply::{ReplyVars, condition, require_ok};
use crate::contract::{Access, System};
use crate::domain::call::failure_report::{failure_reports, is_web_page};
use crate::domain::call::http::HttpReply;
use crate::domain::call::wire::{Reply, Request};
use crate::domain::types::observation::Finding;
use crate::domain::value::diff;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;

pub struct Probe {
    pub(super) call: Call,
    ok: Expr,
    /// Whether `ok` is the contract's own. The default has only the status to go by.
    declares_ok: bool,
    found: Expr,
    pub(in crate::contract) matches: Tree,
    /// Without one, a `Link` header says whether there is more.
    more: Option<Expr>,
    next: Option<Tree>,
    pub absent_after: Option<Span>,
}

/// What lies beyond one page of a list.
pub enum More {
    Nothing,
    /// The fields of the query for the next page, or as text the whole query.
    At(Json),
    Unreachable,
}

impl Probe {
    pub(in crate::contract) fn parse(node: &Node, system: &System, names: &Names) -> Result<Probe> {
        let table =
            node.table(&[&all_call_keys()[..], &["ok", "found", "match", "more", "next", "absent_after"]].concat())?;
        let names = names.with(&["before", "result"]);
        let reply = names.with_reply().with(&["page", "asked"]);
        if let (Some(next), None) = (table.get("next"), table.get("more")) {
            return Err(next.key_error("`next` needs `more`, which says when there is a next page"));
        }
        Ok(Probe {
            call: Call::read(&table, system, Access::Read, &names)?,
            ok: condition(&table, ReplyTest::Ok, system, &reply)?,
            declares_ok: table.get("ok").is_some(),
            found: Expr::read(table.need("found")?, &reply)?,
            matches: table.map("match", |node| Tree::read_table(node, &names))?.unwrap_or_else(Tree::empty),
            more: table.map("more", |node| Expr::read(node, &reply))?,
            next: table.map("next", |node| Tree::read_table(node, &reply))?,
            absent_after: table.map("absent_after", Node::span)?,
        })
    }

    /// The function's own probe gives the records, so the contract can only say how they are judged.
    pub(in crate::contract) fn of_function(node: &Node, action: &str, names: &Names) -> Result<Probe> {
        let table = node.table(&["match", "absent_after"])?;
        Ok(Probe {
            call: Call::of_function(action, Access::Read),
            ok: Expr::built_in(SystemKind::Caller.default_test(ReplyTest::Ok)),
            declares_ok: true,
            found: Expr::built_in("body"),
            matches: table
                .map("match", |node| Tree::read_table(node, &names.with(&["result"])))?
                .unwrap_or_else(Tree::empty),
            more: None,
            next: None,
            absent_after: table.map("absent_after", Node::span)?,
        })
    }

    pub fn request(&self, vars: &Vars, page: Option<&Json>) -> Result<Request, String> {
        Ok(self.call.request(&vars.scope(), page)?)
    }

    /// The records on one page that are ours. Its `number` counts from 1, and `asked` is the `next` that led to it.
    pub fn page(
        &self,
        vars: &Vars,
        reply: &Reply,
        number: usize,
        asked: Option<&Json>,
    ) -> Result<(Vec<Json>, More), String> {
        let body = reply.json();
        let parts = ReplyVars::of(reply);
        let number = Json::from(number as i64);
        let asked = asked.cloned().unwrap_or(Json::Object(Default::default()));
        let scope = parts.scope(vars, body.as_ref().ok()).with("page", &number).with("asked", &asked);
        require_ok(&scope, &self.ok, reply)?;
        let body = body.as_ref().map_err(|why| format!("its reply is {why}"))?;
        if !self.declares_ok && is_web_page(reply.content_type(), body) {
            return Err("its reply is a web page".into());
        }
        let records = match scope.lenient().value(&self.found).map_err(|fault| format!("in its reply, {fault}"))? {
            Json::Array(records) => records,
            Json::Null | Json::Bool(false) => Vec::new(),
            // What a look-up or a count in the caller's code gives for nothing.
            empty
                if matches!(reply, Reply::Function(_)) && ["{}", "\"\"", "0"].contains(&empty.to_string().as_str()) =>
            {
                Vec::new()
            }
            // The proof of a deletion. Its body is an error about the probe, and no record of the write.
            Json::Bool(true) if matches!(reply.http_status(), Some(404 | 410)) => {
                vec![Json::object([("gone", Json::Bool(true))])]
            }
            Json::Bool(true) => vec![body.clone()],
            record => vec![record],
        };
        // A reply that is itself a failure lists nothing, and that says nothing of the write.
        if records.is_empty()
            && !self.declares_ok
            && let Some(report) = failure_reports(body).iter().find(|report| report.is_about_the_call())
        {
            return Err(format!("its reply says {}", report.in_words()));
        }
        // Our record may lie in the part that could not be read.
        if records.is_empty() && body.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
            return Err("its reply has text that could not be read exactly".into());
        }
        let link = reply.http().and_then(HttpReply::next_link);
        let more = match (self.more.as_ref().map_or(Ok(link.is_some()), |more| scope.holds(more)), &self.next) {
            (Ok(false), _) => More::Nothing,
            (Ok(true), Some(next)) => next
                .value(&scope)
                .ok()
                .filter(|next| matches!(next, Json::Object(_)))
                .map_or(More::Unreachable, More::At),
            (Ok(true), None) => link.and_then(query_of).map_or(More::Unreachable, |query| More::At(query.into())),
            (Err(_), _) => More::Unreachable,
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
            [record] => match diff::in_words(wanted, record) {
                None => (Finding::Applied, "our record is there".into()),
                Some(fields) => (Finding::Differs, format!("their record has another {fields}")),
            },
            [_, _, ..] => (Finding::Differs, format!("they have {} records for one write", records.len())),
            [] if !whole => (Finding::Inconclusive, "only part of the list could be seen".into()),
            [] if self.absent_after.is_some_and(|proof| age >= proof) => {
                (Finding::Absent, format!("no record of it after {age}"))
            }
            [] => (Finding::Inconclusive, "no record of it is listed".into()),
        }
    }

    pub fn looks_for_step_id(&self) -> bool {
        !self.found.fields_of("step").iter().chain(&self.call.fields_of("step")).all(|field| field != "id")
    }

    pub(super) fn matched_fields(&self) -> impl Iterator<Item = (&String, &Tree)> {
        self.matches.entries()
    }
}

/// Only a link's query is followed, on the probe's own path. So a reply cannot send the credentials elsewhere.
fn query_of(link: &str) -> Option<String> {
    let url = url::Url::parse("http://localhost/").ok()?.join(link).ok()?;
    url.query().filter(|query| !query.is_empty()).map(Into::into)
}
