//! The contract's `[webhooks]`: where each agent is told that a run of its has ended.

use super::eval::Scope;
use super::route::{self, Access, Route};
use super::source::Node;
use super::template::Template;
use crate::domain::endpoint::Endpoint;
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::signature::Scheme;
use crate::domain::time::Span;

pub struct Webhook {
    route: Route,
    pub(super) secret: Template,
}

impl Webhook {
    pub(super) fn read(node: &Node) -> Result<Webhook> {
        let table = node.table(&["url", "secret", "ca_file", "proxy"])?;
        table.need("url")?;
        Ok(Webhook { route: Route::read(&table)?, secret: Template::read(table.need("secret")?, &route::names())? })
    }

    /// Where it goes, and the key that signs it.
    pub fn resolve(&self, env: &Json) -> Result<(Endpoint, Vec<u8>), String> {
        let secret = self.secret.text(&Scope::default().with("env", env)).map_err(route::unset)?;
        let key = Scheme::standard().key(&secret)?;
        Ok((self.route.endpoint(&self.route, Access::Write, env, Span::seconds(15))?, key))
    }
}
