//! Answers MCP's requests.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, Prompt, PromptArgument,
    PromptMessage, Role, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::{Server, tools};
use crate::protocol::{Error, ErrorKind};

/// The one argument of a skill's prompt.
const REQUEST: &str = "request";

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_prompts().build())
            .with_server_info(Implementation::new("gitagent", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // An agent that does not load is still listed, so that `ask` can say what is wrong.
        let info = self.with_service(|service| service.info()).await.ok();
        Ok(ListToolsResult::with_all_items(tools::list(info.as_ref())))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = request.arguments.unwrap_or_default();
        self.call(&request.name, args, &context).await.map(Into::into)
    }

    /// There are none. Some clients ask whatever a server declares, and take an error for a fault.
    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(Vec::new()))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(Vec::new()))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let skills = match self.with_service(|service| service.skills()).await {
            // The home agent is only made by its first session.
            Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
            skills => skills.map_err(protocol_error)?,
        };
        let request = PromptArgument::new(REQUEST).with_description("What to use the skill for");
        let prompts = skills.into_iter().map(|(name, description)| {
            Prompt::new(name, Some(description), Some(vec![request.clone().with_required(false)]))
        });
        Ok(ListPromptsResult::with_all_items(prompts.collect()))
    }

    async fn get_prompt(
        &self,
        GetPromptRequestParams { name, arguments, .. }: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let text = self.with_service(move |service| {
            let request = arguments.as_ref().and_then(|it| it.get(REQUEST)?.as_str());
            service.skill_prompt(&name, request.unwrap_or_default())
        });
        let message = PromptMessage::new_text(Role::User, text.await.map_err(protocol_error)?);
        Ok(GetPromptResult::new(vec![message]).into())
    }
}

fn protocol_error(error: Error) -> ErrorData {
    match error.kind {
        ErrorKind::NotFound => ErrorData::invalid_params(error.message, None),
        _ => ErrorData::internal_error(error.message, None),
    }
}
