//! What this agent tells an editor that it can do, and how its user signs in.

use std::path::PathBuf;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthMethod, AuthMethodAgent, AuthMethodTerminal, ClientCapabilities,
    Implementation, InitializeResponse, McpCapabilities, PromptCapabilities, SessionCapabilities,
    SessionCloseCapabilities, SessionDeleteCapabilities, SessionListCapabilities,
    SessionResumeCapabilities,
};
use serde::Deserialize;
use serde_json::json;

use crate::host::{Host, Request};
use crate::protocol::Object;

/// The method for an editor that cannot open a terminal: the key is in the environment already.
pub(super) const SAVED_KEY: &str = "saved-key";
const LOGIN: &str = "Enter a model provider's key";
/// How editors asked for sign-in in a terminal before the protocol had a field for it.
const TERMINAL_AUTH: &str = "terminal-auth";

pub(super) async fn answer(
    client: &ClientCapabilities,
    host: &(dyn Host + 'static),
) -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new())
        .delete(SessionDeleteCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(vec![sign_in(client, host).await])
        .agent_info(Implementation::new("gitagent", env!("CARGO_PKG_VERSION")).title("Gitagent"))
}

async fn sign_in(client: &ClientCapabilities, host: &(dyn Host + 'static)) -> AuthMethod {
    #[derive(Deserialize)]
    struct Installation {
        node: PathBuf,
        package: PathBuf,
    }
    let wants_command =
        client.meta.as_ref().and_then(|it| it.get(TERMINAL_AUTH)) == Some(&true.into());
    if !client.auth.terminal && !wants_command {
        let method = AuthMethodAgent::new(SAVED_KEY, "Use a saved key");
        return AuthMethod::Agent(
            method.description("Run `gitagent acp --login` in a terminal first"),
        );
    }
    let mut method = AuthMethodTerminal::new("login", LOGIN)
        .description("It is saved in ~/.gitagent/.env")
        .args(vec!["--login".into()]);
    if wants_command
        && let Ok(Installation { node, package }) = host.ask_for(Request::Installation).await
    {
        let args = json!([package.join("js/cli.js").to_string_lossy(), "acp", "--login"]);
        let command = json!({ "command": node.to_string_lossy(), "args": args, "label": LOGIN });
        method = method.meta(Object::from_iter([(TERMINAL_AUTH.into(), command)]));
    }
    AuthMethod::Terminal(method)
}
