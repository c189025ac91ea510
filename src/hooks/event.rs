//! An event as a hook is told of it: its kind, with its data.

use crate::protocol::{HookKind, Object};

#[derive(Debug, Clone, Copy)]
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
    pub(super) fn kind(self) -> HookKind {
        match self {
            Self::SessionStart => HookKind::SessionStart,
            Self::PreQuery { .. } => HookKind::PreQuery,
            Self::PreToolUse { .. } => HookKind::PreToolUse,
            Self::PostToolUse { .. } => HookKind::PostToolUse,
            Self::PostToolFailure { .. } => HookKind::PostToolFailure,
            Self::FileChanged { .. } => HookKind::FileChanged,
            Self::PreResponse { .. } => HookKind::PreResponse,
            Self::PostResponse { .. } => HookKind::PostResponse,
            Self::Error { .. } => HookKind::Error,
            Self::SessionEnd => HookKind::SessionEnd,
        }
    }

    pub(super) fn tool(self) -> Option<&'a str> {
        match self {
            Self::PreToolUse { tool, .. }
            | Self::PostToolUse { tool, .. }
            | Self::PostToolFailure { tool, .. }
            | Self::FileChanged { tool, .. } => Some(tool),
            _ => None,
        }
    }
}
