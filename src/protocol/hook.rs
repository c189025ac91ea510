//! The events that an agent's or a plugin's hooks can handle.

use strum::{EnumDiscriminants, IntoStaticStr, VariantArray};

use super::Object;

/// An event with its data. [`HookKind`] has the same variants without it.
#[derive(Debug, Clone, Copy, EnumDiscriminants)]
#[strum_discriminants(name(HookKind), derive(IntoStaticStr, VariantArray))]
#[strum_discriminants(strum(serialize_all = "snake_case"))]
pub enum HookEvent<'a> {
    SessionStart,
    PreQuery { prompt: &'a str },
    PreToolUse { tool: &'a str, args: &'a Object },
    PostToolUse { tool: &'a str, args: &'a Object, result: &'a str },
    PostToolFailure { tool: &'a str, args: &'a Object, error: &'a str },
    FileChanged { tool: &'a str, path: &'a str },
    PreResponse { response: &'a str },
    PostResponse { response: &'a str },
    Error { error: &'a str },
    SessionEnd,
}

impl<'a> HookEvent<'a> {
    pub fn kind(self) -> HookKind {
        self.into()
    }

    pub fn tool(self) -> Option<&'a str> {
        match self {
            Self::PreToolUse { tool, .. }
            | Self::PostToolUse { tool, .. }
            | Self::PostToolFailure { tool, .. }
            | Self::FileChanged { tool, .. } => Some(tool),
            _ => None,
        }
    }
}

impl HookKind {
    /// As it is written in `hooks.yaml`.
    pub fn name(self) -> &'static str {
        match self {
            Self::SessionStart => "on_session_start",
            Self::Error => "on_error",
            Self::SessionEnd => "on_session_end",
            other => other.into(),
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
        Self::VARIANTS.iter().copied().find(|kind| {
            letters(kind.name()).trim_start_matches("on") == written.trim_start_matches("on")
                || kind.claude_code_name().is_some_and(|name| letters(name) == written)
        })
    }
}
