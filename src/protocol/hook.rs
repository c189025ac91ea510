//! The events that an agent's or a plugin's hooks can handle.

use serde::{Serialize, Serializer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookKind {
    SessionStart,
    PreQuery,
    PreToolUse,
    PostToolUse,
    PostToolFailure,
    FileChanged,
    PreResponse,
    PostResponse,
    Error,
    SessionEnd,
}

impl HookKind {
    pub const ALL: [Self; 10] = [
        Self::SessionStart,
        Self::PreQuery,
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PostToolFailure,
        Self::FileChanged,
        Self::PreResponse,
        Self::PostResponse,
        Self::Error,
        Self::SessionEnd,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::SessionStart => "on_session_start",
            Self::PreQuery => "pre_query",
            Self::PreToolUse => "pre_tool_use",
            Self::PostToolUse => "post_tool_use",
            Self::PostToolFailure => "post_tool_failure",
            Self::FileChanged => "file_changed",
            Self::PreResponse => "pre_response",
            Self::PostResponse => "post_response",
            Self::Error => "on_error",
            Self::SessionEnd => "on_session_end",
        }
    }

    /// Claude Code's name for the event, if it has the same one.
    pub fn claude_code_name(self) -> Option<&'static str> {
        match self {
            Self::SessionStart => Some("SessionStart"),
            Self::PreQuery => Some("UserPromptSubmit"),
            Self::PreToolUse => Some("PreToolUse"),
            Self::PostToolUse => Some("PostToolUse"),
            Self::PostToolFailure => Some("PostToolUseFailure"),
            Self::SessionEnd => Some("SessionEnd"),
            Self::FileChanged | Self::PreResponse | Self::PostResponse | Self::Error => None,
        }
    }

    pub fn is_about_a_call(self) -> bool {
        matches!(
            self,
            Self::PreToolUse | Self::PostToolUse | Self::PostToolFailure | Self::FileChanged
        )
    }

    /// Whether its hooks judge what the model or the user does while a session runs.
    pub fn is_guard(self) -> bool {
        matches!(self, Self::PreQuery | Self::PreToolUse | Self::PreResponse)
    }

    /// Takes any letter case, and Claude Code's names.
    pub fn parse(written: &str) -> Option<Self> {
        let letters = |name: &str| super::key_letters(name).collect::<String>();
        let written = letters(written);
        Self::ALL.into_iter().find(|kind| {
            letters(kind.name()).trim_start_matches("on") == written.trim_start_matches("on")
                || kind.claude_code_name().is_some_and(|name| letters(name) == written)
        })
    }
}

impl Serialize for HookKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
