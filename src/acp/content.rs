//! What an editor sends, in the engine's terms: prompts and MCP servers. Also the slash commands.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, ContentBlock, EmbeddedResourceResource as Resource,
    HttpHeader, McpServer, UnstructuredCommandInput,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use url::Url;

use crate::protocol::{ErrorKind, Image, Object, Prompt, Result, bail};
use crate::session::Loaded;

pub(super) const COMPACT: &str = "compact";

/// A mention stays where it was typed, and an attached text follows the whole prompt, so that a
/// slash command is still at its start.
pub(super) fn prompt(blocks: &[ContentBlock]) -> Result<Prompt> {
    let (mut prompt, mut attached) = (Prompt::default(), String::new());
    for block in blocks {
        let words = match block {
            ContentBlock::Text(it) => it.text.clone(),
            ContentBlock::ResourceLink(it) => place(&it.uri),
            ContentBlock::Image(it) => {
                prompt.images.push(image(&it.data, "An image")?);
                continue;
            }
            ContentBlock::Resource(it) => match &it.resource {
                Resource::TextResourceContents(it) => {
                    let from = json!(place(&it.uri));
                    attached += &format!("\n\n<attached from={from}>\n{}\n</attached>", it.text);
                    place(&it.uri)
                }
                Resource::BlobResourceContents(it) => {
                    prompt.images.push(image(&it.blob, &place(&it.uri))?);
                    place(&it.uri)
                }
                _ => bail!(Usage, "That kind of resource cannot be sent"),
            },
            _ => bail!(Usage, "Only text, images and files can be sent"),
        };
        let is_joined = |it: &str, next: &str| {
            it.ends_with(char::is_whitespace) || next.starts_with(char::is_whitespace)
        };
        if !prompt.content.is_empty() && !is_joined(&prompt.content, &words) {
            prompt.content.push(' ');
        }
        prompt.content += &words;
    }
    prompt.content += &attached;
    Ok(prompt)
}

/// A file's URI as the path that tools take. Editors put the selected lines in its fragment.
fn place(uri: &str) -> String {
    let file = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let path = file.and_then(|url| {
        let lines = url.fragment().map(|it| format!("#{it}")).unwrap_or_default();
        Some(format!("{}{lines}", url.to_file_path().ok()?.display()))
    });
    path.unwrap_or_else(|| uri.into())
}

/// One that no model takes is refused now, or every later request of the session would fail.
fn image(data: &str, name: &str) -> Result<Image> {
    let bytes = BASE64_STANDARD
        .decode(data)
        .map_err(|_| ErrorKind::Usage.error(format!("{name} is not base64")))?;
    let Some(mime_type) =
        Image::mime_type_of(&bytes).or(bytes.starts_with(b"%PDF-").then_some(Image::PDF))
    else {
        bail!(Usage, "{name} is no PNG, JPEG, GIF, WebP or PDF, so it cannot be sent");
    };
    Ok(Image { data: data.into(), mime_type: mime_type.into() })
}

/// As entries of `mcp_servers`.
pub(super) fn mcp_servers(servers: &[McpServer]) -> Value {
    let remote = |kind: &str, name: &str, url: &str, headers: &[HttpHeader]| {
        let headers: Object = headers.iter().map(|it| (it.name.clone(), json!(it.value))).collect();
        json!({ "name": name, "type": kind, "url": url, "headers": headers })
    };
    let entries = servers.iter().filter_map(|server| match server {
        McpServer::Stdio(it) => {
            let env: Object = it.env.iter().map(|it| (it.name.clone(), json!(it.value))).collect();
            Some(json!({ "name": it.name, "command": it.command, "args": it.args, "env": env }))
        }
        McpServer::Http(it) => Some(remote("http", &it.name, &it.url, &it.headers)),
        McpServer::Sse(it) => Some(remote("sse", &it.name, &it.url, &it.headers)),
        _ => None,
    });
    entries.collect()
}

pub(super) fn commands(loaded: &Loaded) -> Vec<AvailableCommand> {
    let skills = loaded.agent.library.all().into_iter();
    let skills = skills.map(|skill| (format!("skill:{}", skill.name), skill.description));
    let of_project =
        loaded.agent.commands.iter().map(|it| (it.name.clone(), it.description.clone()));
    let with_text = skills.chain(of_project).map(|(name, description)| {
        let input = AvailableCommandInput::Unstructured(UnstructuredCommandInput::new("request"));
        AvailableCommand::new(name, description).input(input)
    });
    let of_servers = loaded.mcp_prompts.iter().map(|prompt| {
        let hint = prompt.usage().split_once(' ').map(|(_, it)| UnstructuredCommandInput::new(it));
        let input = hint.map(AvailableCommandInput::Unstructured);
        AvailableCommand::new(&prompt.name, &prompt.description).input(input)
    });
    let compact = AvailableCommand::new(COMPACT, "Replace the older conversation with a summary");
    with_text.chain(of_servers).chain([compact]).collect()
}
