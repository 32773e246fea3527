//! The server behind a guard, for all that only reads.

use std::sync::Arc;

use crate::app::App;
use crate::connector::{McpClient, McpRequest};
use crate::contract::scaffold::Draft;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::wire::Delivery;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;

/// A read may take as long as its client cares to wait.
const PATIENCE: Span = Span::minutes(30);
const MOST_PAGES: usize = 100;

pub struct Upstream {
    /// For when there is no installation.
    own_client: McpClient,
    /// Renews OAuth tokens.
    app: Option<Arc<App>>,
    endpoint: Endpoint,
    /// What it has said of itself.
    pub greeting: Json,
}

impl Upstream {
    /// Starts the server, or reaches it.
    pub async fn meet(app: Option<Arc<App>>, endpoint: Endpoint) -> Result<Upstream> {
        let met = Upstream { own_client: McpClient::default(), app, endpoint, greeting: Json::Null };
        let greeting = met.ask(&McpRequest::Greeting, met.endpoint.timeout).await;
        let greeting = greeting.map_err(|error| error.hint("Try the server by itself first."))?;
        Ok(Upstream { greeting, ..met })
    }

    pub fn about(&self) -> Option<&Json> {
        self.greeting
            .get("serverInfo")
            .or_else(|| self.greeting.get("_meta")?.get("io.modelcontextprotocol/serverInfo"))
    }

    pub fn timeout(&self) -> Span {
        self.endpoint.timeout
    }

    pub fn draft(&self) -> Draft {
        Draft::for_server(self.about().and_then(|about| about.get("name")?.as_str()).unwrap_or_default())
    }

    /// Its whole result, or `{"error": ...}`.
    pub async fn pass_on(&self, request: &McpRequest) -> Result<Json> {
        self.ask(request, PATIENCE).await
    }

    async fn ask(&self, request: &McpRequest, timeout: Span) -> Result<Json> {
        let endpoint = Endpoint { timeout, ..self.endpoint.clone() };
        let delivery: Delivery = match &self.app {
            Some(app) => app.connector.ask_server(&endpoint, request).await,
            None => self.own_client.send(&endpoint, request).await,
        };
        let failed = |why| Kind::Unavailable.because(format!("the MCP server cannot be used: {why}"));
        Json::parse_remote(&delivery.reply().map_err(failed)?.body().lossy())
            .map_err(|it| failed(format!("its reply: {}", it.cause)))
    }

    pub async fn tools(&self) -> Result<Vec<Json>> {
        let mut tools = Vec::new();
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let params = cursor.map(|cursor| Json::object([("cursor", cursor)]).to_string());
            let page = self.ask(&McpRequest::Other { method: "tools/list", params }, self.endpoint.timeout).await?;
            if let Some(error) = page.at("error.message").filter(|_| self.greeting.at("capabilities.tools").is_some()) {
                return Err(
                    Kind::Unavailable.because(format!("the MCP server does not list its tools: {}", error.plain()))
                );
            }
            tools.extend_from_slice(page.get("tools").map(Json::items).unwrap_or_default());
            cursor = page.get("nextCursor").filter(|next| next.as_str().is_some_and(|it| !it.is_empty())).cloned();
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(Kind::TooLarge.because(format!("the MCP server lists more than {MOST_PAGES} pages of tools")))
    }
}
