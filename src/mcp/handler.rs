//! The protocol's methods, as rmcp hands them over.

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::calls::{Answer, Form, RunAnswer};
use super::json::{typed, without};
use super::{Face, actions, answer, digits};
use crate::agent::Delivery;
use crate::connector::McpRequest;
use crate::domain::call::mcp::ON_BEHALF_OF;
use crate::domain::types::run::RunState;
use crate::domain::value::error::{Error, Kind};
use crate::domain::value::json::Json;

type Context = RequestContext<RoleServer>;
type Handled<T> = Result<T, ErrorData>;
type Page = Option<PaginatedRequestParams>;

impl From<Error> for ErrorData {
    fn from(error: Error) -> ErrorData {
        match error.kind {
            Kind::Unavailable | Kind::Damaged | Kind::Held => ErrorData::internal_error(error.in_full(), None),
            _ => ErrorData::invalid_params(error.in_full(), None),
        }
    }
}

impl Face {
    /// This face for the user whom a request names, unless the client's settings name one.
    fn for_request(&self, context: &Context) -> Face {
        let claimed = context.meta.get(ON_BEHALF_OF).and_then(|user| user.as_str()).map(str::to_owned);
        Face { on_behalf_of: self.on_behalf_of.clone().or(claimed), ..self.clone() }
    }

    async fn respond(&self, call: CallToolRequestParams, context: &Context) -> Result<CallToolResponse, Error> {
        let RunAnswer { session, accepted, form } =
            match self.call(&call.name, digits::arguments(call.arguments)?, false).await? {
                Answer::Run(answer) => *answer,
                Answer::Done(result) => return Ok(result.into()),
            };
        // A client that has cancelled or hung up reads no answer, so it must not count as told.
        if context.ct.is_cancelled() {
            return Err(Kind::Unavailable.because("the client cancelled the call"));
        }
        if matches!(form, Form::Status) && !accepted.duplicate {
            return Ok(answer::status(&session.answer(&accepted).await).into());
        }
        let report = match session.deliver(&accepted).await? {
            Delivery::Fresh(report) => report,
            Delivery::Again(report) => return Ok(self.not_run_again(&report).await.into()),
        };
        let has_tasks = context.client_capabilities().is_some_and(|client| client.supports_tasks());
        Ok(match form {
            Form::Status => answer::status(&report).into(),
            Form::Write if has_tasks && !report.state.is_final() => {
                CallToolResponse::Task(CreateTaskResult::new(answer::task(&report)))
            }
            Form::Write => self.result_of(&report).await.into(),
        })
    }

    /// Asks the server behind the guard, and gives its answer or its error.
    async fn pass_on<T: DeserializeOwned>(&self, method: &'static str, params: &impl Serialize) -> Handled<T> {
        let guard = self.guard.as_ref().ok_or(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method, None))?;
        let what = method.split('/').next().unwrap_or_default();
        self.session().await?.let_through(&format!("{}.{what}", guard.system()))?;
        let params = without(&typed(params)?, "_meta");
        let result = guard.upstream.pass_on(&McpRequest::Other { method, params: Some(params.to_string()) }).await?;
        match result.get("error") {
            Some(error) => Err(typed(error)?),
            None => Ok(typed(&result)?),
        }
    }
}

impl ServerHandler for Face {
    fn get_info(&self) -> ServerConfig {
        let upstream = self.guard.as_ref().map(|guard| &guard.upstream);
        let theirs = |path: &str| upstream.and_then(|upstream| upstream.greeting.at(path));
        let offers = |what| theirs(&format!("capabilities.{what}")).is_some();
        let mut capabilities = ServerCapabilities::builder().enable_tools().enable_tasks().build();
        capabilities.resources = offers("resources").then(Default::default);
        capabilities.prompts = offers("prompts").then(Default::default);
        capabilities.completions = offers("completions").then(Default::default);
        let about = upstream.and_then(|upstream| typed(upstream.about()?).ok());
        let instructions = theirs("instructions").and_then(Json::as_str).into_iter().chain([actions::INSTRUCTIONS]);
        ServerConfig::new(capabilities)
            .with_server_info(about.unwrap_or_else(|| Implementation::new("indoubt", env!("CARGO_PKG_VERSION"))))
            .with_instructions(instructions.collect::<Vec<_>>().join("\n\n"))
    }

    async fn list_tools(&self, _: Page, _: Context) -> Handled<ListToolsResult> {
        let tools = match &self.guard {
            Some(guard) => guard.tools().await?,
            None => actions::tools(&self.session().await?).await?,
        };
        let read = |tool: &Json| typed(tool).inspect_err(|error| tracing::warn!("a tool is left out: {error}")).ok();
        Ok(ListToolsResult::with_all_items(tools.iter().filter_map(read).collect()))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Handled<CallToolResponse> {
        let response = self.for_request(&context).respond(call, &context).await;
        Ok(response.unwrap_or_else(|error| answer::refusal(&error).into()))
    }

    /// A task stands for one call, so reading it again gives that call's result again.
    async fn get_task(&self, asked: GetTaskParams, context: Context) -> Handled<GetTaskResult> {
        let session = self.session().await?;
        let run = self.for_request(&context).named_run(&session, asked.task_id.parse()?).await?;
        let report = session.report(&run).await?;
        let payload = match report.state {
            RunState::Cancelled => TaskPayload::Cancelled,
            state if state.is_final() => TaskPayload::Completed { result: typed(&self.result_of(&report).await)? },
            _ => TaskPayload::Working,
        };
        Ok(GetTaskResult::new(DetailedTask::new(answer::task(&report), payload)))
    }

    async fn cancel_task(&self, asked: CancelTaskParams, context: Context) -> Handled<()> {
        let session = self.session().await?;
        let run = self.for_request(&context).named_run(&session, asked.task_id.parse()?).await?;
        session.cancel(run.id).await?;
        Ok(())
    }

    async fn list_resources(&self, page: Page, _: Context) -> Handled<ListResourcesResult> {
        self.pass_on("resources/list", &page).await
    }

    async fn list_resource_templates(&self, page: Page, _: Context) -> Handled<ListResourceTemplatesResult> {
        self.pass_on("resources/templates/list", &page).await
    }

    async fn read_resource(&self, asked: ReadResourceRequestParams, _: Context) -> Handled<ReadResourceResponse> {
        self.pass_on::<ReadResourceResult>("resources/read", &asked).await.map(Into::into)
    }

    async fn list_prompts(&self, page: Page, _: Context) -> Handled<ListPromptsResult> {
        self.pass_on("prompts/list", &page).await
    }

    async fn get_prompt(&self, asked: GetPromptRequestParams, _: Context) -> Handled<GetPromptResponse> {
        self.pass_on::<GetPromptResult>("prompts/get", &asked).await.map(Into::into)
    }

    async fn complete(&self, asked: CompleteRequestParams, _: Context) -> Handled<CompleteResult> {
        self.pass_on("completion/complete", &asked).await
    }
}
