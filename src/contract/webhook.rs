//! The contract's `[webhooks]`: where each agent is told that a run of its has ended.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::eval::Scope;
use super::route::{self, Access, Route};
use super::source::Node;
use super::template::Template;
use crate::domain::endpoint::Endpoint;
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::time::Span;

const SHORTEST_KEY: usize = 24;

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
        let key =
            STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok().filter(|key| key.len() >= SHORTEST_KEY);
        let key = key.ok_or(format!("its secret must be `whsec_` and at least {SHORTEST_KEY} bytes in Base64"))?;
        Ok((self.route.endpoint(&self.route, Access::Write, env, Span::seconds(15))?, key))
    }
}
