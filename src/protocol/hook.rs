//! The events that an agent's or a plugin's hooks can handle.

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub enum HookKind {
    #[strum(serialize = "on_session_start")]
    SessionStart,
    PreQuery,
    PreToolUse,
    PostToolUse,
    PostToolFailure,
    FileChanged,
    PreResponse,
    PostResponse,
    #[strum(serialize = "on_error")]
    Error,
    #[strum(serialize = "on_session_end")]
    SessionEnd,
}

impl HookKind {
    pub fn name(self) -> &'static str {
        self.into()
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
        Self::VARIANTS.iter().copied().find(|kind| {
            letters(kind.name()).trim_start_matches("on") == written.trim_start_matches("on")
                || kind.claude_code_name().is_some_and(|name| letters(name) == written)
        })
    }
}
