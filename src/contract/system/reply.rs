//! What expressions see of a reply, and the tests of one.

use super::kind::ReplyTest;
use crate::contract::System;
use crate::contract::expr::eval::Scope;
use crate::contract::expr::vars::Vars;
use crate::contract::expr::{Expr, Names};
use crate::contract::source::Table;
use crate::domain::call::wire::{Reply, ReplyParts};
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;

/// A test of a reply as `table` declares it, or else its default.
pub fn condition(table: &Table, test: ReplyTest, system: &System, names: &Names) -> Result<Expr> {
    let declared = table.map(test.key(), |node| Expr::read(node, names))?;
    Ok(declared.unwrap_or_else(|| Expr::built_in(system.kind.default_test(test))))
}

pub fn require_ok(scope: &Scope, ok: &Expr, reply: &Reply) -> Result<(), String> {
    let words = || if reply.http().is_some() { reply.standing() } else { reply.in_words() };
    scope.holds(ok).unwrap_or(false).then_some(()).ok_or_else(|| format!("it answered {}", words()))
}

pub struct ReplyVars {
    status: Json,
    headers: Json,
    is_error: Json,
}

impl ReplyVars {
    pub fn of(reply: &Reply) -> ReplyVars {
        let headers = reply.http().into_iter().flat_map(|reply| &reply.headers);
        ReplyVars {
            status: reply.code().unwrap_or(0.into()),
            headers: Json::object(headers.map(|(name, value)| (name, value.as_str().into()))),
            is_error: Json::Bool(!reply.is_success()),
        }
    }

    pub fn scope<'a>(&'a self, vars: &'a Vars, body: Option<&'a Json>) -> Scope<'a> {
        vars.scope()
            .with("status", &self.status)
            .with("headers", &self.headers)
            .with("body", body)
            .with("is_error", &self.is_error)
    }
}
