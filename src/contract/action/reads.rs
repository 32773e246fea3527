//! The contract's `[reads]`: what agents may look up, and how much of it.

use indexmap::IndexMap;

use super::sensitive;
use crate::contract::expr::template::Template;
use crate::contract::expr::{Expr, Names};
use crate::contract::source::{Node, one_of};
use crate::contract::system::kind::all_call_keys;
use crate::contract::system::reply::ReplyVars;
use crate::contract::system::sensitive_fields;
use crate::contract::{Params, Read, Sample, System, Vars};
use crate::domain::call::mask::Fields;
use crate::domain::call::wire::Reply;
use crate::domain::value::error::Result;

const KEYS: &[&str] = &["system", "description", "params", "target", "belongs", "sensitive", "fields", "sample"];
const REPLY_KEYS: &[&str] = &["ok", "missing", "state", "version"];
const CAP_KEYS: &[&str] = &["max_rows", "rows_per_run", "reads_per_run", "reason_after"];

pub struct GuardedRead {
    pub name: String,
    pub system: String,
    pub description: Option<String>,
    pub params: Params,
    pub read: Read,
    pub sample: Option<Sample>,
    pub sensitive: Fields,
    pub max_rows: usize,
    pub rows_per_run: usize,
    pub reads_per_run: usize,
    /// After this many in a row, each needs a reason.
    pub reason_after: usize,
    target: Option<Template>,
    belongs: Option<Expr>,
}

impl GuardedRead {
    pub(in crate::contract) fn parse(node: &Node, systems: &IndexMap<String, System>) -> Result<GuardedRead> {
        let table = node.table(&[KEYS, &all_call_keys()[..], REPLY_KEYS, CAP_KEYS].concat())?;
        let system = one_of(table.need("system")?, "system", systems.keys())?;
        let params = Params::read(table.get("params"), None, &systems[&system].minor_units)?;
        let plain = Names { variables: vec!["params", "tenant"], ..params.for_expressions() };
        let names = plain.with(&["run"]);
        let cap = |key, usual| table.map(key, |node| node.number(1..=usize::MAX >> 1)).map(|cap| cap.unwrap_or(usual));
        let masked = table.map("sensitive", sensitive_fields)?.unwrap_or_default();
        Ok(GuardedRead {
            name: node.key.to_owned(),
            description: table.map("description", Node::str)?.map(Into::into),
            read: Read::of(&table, &systems[&system], &systems[&system].fields.with(&table, &names)?, &names)?,
            sample: table.map("sample", |node| Sample::read(node, &params))?,
            sensitive: Fields([systems[&system].sensitive.clone(), masked].concat()),
            max_rows: cap("max_rows", 100)?,
            rows_per_run: cap("rows_per_run", 1_000)?,
            reads_per_run: cap("reads_per_run", 100)?,
            reason_after: cap("reason_after", 20)?,
            target: table.map("target", |node| Template::read(node, &plain))?,
            belongs: table.map("belongs", |node| Expr::read(node, &names.with_reply()))?,
            system,
            params,
        })
    }

    pub fn target_is_sensitive(&self) -> bool {
        sensitive::feed(&self.sensitive, self.target.as_ref())
    }

    pub fn target(&self, vars: &Vars) -> Option<String> {
        self.target.as_ref()?.text(&vars.scope()).ok()
    }

    /// Whether what `reply` holds is the tenant's. A test that cannot be evaluated does not hold.
    pub fn belongs(&self, vars: &Vars, reply: &Reply) -> bool {
        let parts = ReplyVars::of(reply);
        let body = reply.json().ok();
        self.belongs.as_ref().is_none_or(|test| parts.scope(vars, body.as_ref()).holds(test) == Ok(true))
    }
}
