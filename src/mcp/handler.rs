//! Offers the contract's actions, through the protocol's methods as rmcp hands them over.

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};

use super::calls::Response;
use super::deadline::Deadline;
use super::json::typed;
use super::{Face, actions, answer, digits};
use crate::domain::value::error::{Error, Kind};
use crate::domain::value::json::Json;
use crate::tasks::offload;

type Context = RequestContext<RoleServer>;
type Handled<T> = Result<T, ErrorData>;

impl From<Error> for ErrorData {
    fn from(error: Error) -> ErrorData {
        match error.kind {
            Kind::Unavailable | Kind::Damaged | Kind::Held => ErrorData::internal_error(error.in_full(), None),
            _ => ErrorData::invalid_params(error.in_full(), None),
        }
    }
}

impl Face {
    fn for_request(&self, context: &Context) -> Face {
        self.for_meta(|key| context.meta.get(key)?.as_str().map(str::to_owned))
    }
}

impl ServerHandler for Face {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("indoubt", env!("CARGO_PKG_VERSION")))
            .with_instructions(actions::INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Handled<ListToolsResult> {
        let tools = actions::tools(&self.session().await?).await?;
        let read = |tool: &Json| typed(tool).inspect_err(|error| tracing::warn!("a tool is left out: {error}")).ok();
        Ok(ListToolsResult::with_all_items(tools.iter().filter_map(read).collect()))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Handled<CallToolResponse> {
        let has_tasks = context.client_capabilities().is_some_and(|client| client.supports_tasks());
        let response = offload::all_of(async {
            let arguments = digits::arguments(call.arguments)?;
            self.for_request(&context)
                .respond(&call.name, arguments, has_tasks, Deadline::start(), || context.ct.is_cancelled())
                .await
        });
        match response.await.unwrap_or_else(|error| Response::Result(answer::refusal(&error))) {
            Response::Result(result) => Ok(typed::<CallToolResult>(&result)?.into()),
            Response::Task(task) => Ok(CallToolResponse::Task(task)),
        }
    }

    async fn get_task(&self, asked: GetTaskParams, context: Context) -> Handled<GetTaskResult> {
        Ok(self.for_request(&context).read_task(asked.task_id.parse()?).await?.0)
    }

    async fn cancel_task(&self, asked: CancelTaskParams, context: Context) -> Handled<()> {
        Ok(self.for_request(&context).withdraw_task(asked.task_id.parse()?).await?)
    }
}
