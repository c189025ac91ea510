//! Which models have a web search of their provider's, and how a search reads to other models.

use serde_json::Value;

use super::api::Api;
use super::provider::AZURE;
use super::resolve::Model;

pub fn is_available(model: &Model) -> bool {
    match (model.api, model.info.provider.as_str()) {
        (Api::Messages, "anthropic") | (Api::Responses, "openai" | AZURE) => true,
        // Earlier models cannot search in a request that has other tools.
        (Api::Gemini, "google") => model.is_modern_gemini(),
        _ => false,
    }
}

/// `queries` is a string or a list of strings.
pub fn describe_queries(queries: &Value) -> String {
    let queries = queries.as_array().map_or(std::slice::from_ref(queries), Vec::as_slice);
    let lines = queries.iter().filter_map(Value::as_str);
    lines.map(|query| format!("[Searched the web for: {query}]\n")).collect()
}

/// `sources` is a list of pages, each with an address and perhaps a title.
pub fn describe_sources(sources: &Value) -> String {
    let line = |source: &Value| {
        // Gemini nests the page, and calls its address `uri`.
        let page = source.get("web").unwrap_or(source);
        let url = page["url"].as_str().or(page["uri"].as_str())?;
        let title = page["title"].as_str().map(|title| format!("{title}, ")).unwrap_or_default();
        Some(format!("[Found: {title}{url}]\n"))
    };
    sources.as_array().into_iter().flatten().filter_map(line).collect()
}
