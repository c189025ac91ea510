//! Runs hooks and folds their verdicts. A guard that cannot give a verdict blocks.

mod payload;
mod runner;
mod sdk;
mod verdict;

use std::sync::Arc;

pub use runner::{AgentHook, AgentHooks};
pub use sdk::SdkHooks;
pub use verdict::Verdict;

use crate::protocol::{HookKind, Object};

#[derive(Debug, Clone, Copy)]
pub enum HookEvent<'a> {
    SessionStart,
    PreQuery { prompt: &'a str },
    PreToolUse { tool: &'a str, args: &'a Object },
    PostToolUse { tool: &'a str, args: &'a Object, result: &'a str },
    PostToolFailure { tool: &'a str, error: &'a str },
    FileChanged { tool: &'a str, path: &'a str },
    PreResponse { response: &'a str },
    PostResponse { response: &'a str },
    Error { error: &'a str },
    SessionEnd,
}

/// Why a gate stayed shut.
#[derive(Debug)]
pub enum Refusal {
    Blocked(String),
    Failed(String),
}

#[derive(Default)]
pub struct Hooks {
    pub sdk: Option<SdkHooks>,
    pub agent: Option<Arc<AgentHooks>>,
    /// A sub-agent's calls also pass its parent's hooks, which judge last.
    pub parent: Option<Arc<Hooks>>,
}

#[derive(Clone, Copy)]
enum Judge<'a> {
    Sdk(&'a SdkHooks),
    Agent(&'a AgentHooks, &'a AgentHook),
}

impl Hooks {
    /// For an event that holds nothing up.
    pub fn tell(&self, event: HookEvent<'_>) {
        for hooks in self.hearing(event) {
            hooks.sdk.iter().for_each(|sdk| sdk.tell(event));
            hooks.agent.iter().for_each(|agent| agent.tell(event, false));
        }
    }

    /// For an event that follows a change to files, whose hooks may change those files again.
    pub fn tell_of_change(&self, event: HookEvent<'_>) {
        for hooks in self.hearing(event) {
            hooks.sdk.iter().for_each(|sdk| sdk.tell_of_change(event));
            hooks.agent.iter().for_each(|agent| agent.tell(event, true));
        }
    }

    /// Waits until the hooks that were told of a change have ended, a parent's too.
    pub async fn wait_for_changes(&self) {
        let mut next = Some(self);
        while let Some(hooks) = next {
            if let Some(sdk) = &hooks.sdk {
                sdk.changing.closed().await;
            }
            if let Some(agent) = &hooks.agent {
                agent.changing.closed().await;
            }
            next = hooks.parent.as_deref();
        }
    }

    /// The first block ends the chain.
    pub async fn gate(&self, event: HookEvent<'_>) -> Result<(), Refusal> {
        for judge in self.judges(event) {
            judge.pass(event).await?;
        }
        Ok(())
    }

    /// The arguments to run with. Each hook judges what the one before it left.
    pub async fn gate_call(&self, tool: &str, mut args: Object) -> Result<Object, Refusal> {
        for judge in self.judges(HookEvent::PreToolUse { tool, args: &args }) {
            args =
                judge.pass(HookEvent::PreToolUse { tool, args: &args }).await?.args.unwrap_or(args);
        }
        Ok(args)
    }

    /// The text to answer with.
    pub async fn gate_response(&self, mut response: String) -> Result<String, Refusal> {
        for judge in self.judges(HookEvent::PreResponse { response: &response }) {
            response = judge
                .pass(HookEvent::PreResponse { response: &response })
                .await?
                .response
                .unwrap_or(response);
        }
        Ok(response)
    }

    pub fn judges_responses(&self) -> bool {
        self.agent
            .as_ref()
            .is_some_and(|agent| agent.handling(HookKind::PreResponse, None).next().is_some())
    }

    /// Waits for the hooks that were told of something.
    pub async fn settle(&self) {
        if let Some(agent) = &self.agent {
            agent.settle().await;
        }
    }

    fn hearing(&self, event: HookEvent<'_>) -> impl Iterator<Item = &Self> + use<'_> {
        let is_about_a_call = event.tool().is_some();
        std::iter::successors(Some(self), move |hooks| {
            hooks.parent.as_deref().filter(|_| is_about_a_call)
        })
    }

    fn judges(&self, event: HookEvent<'_>) -> Vec<Judge<'_>> {
        let mut judges = Vec::new();
        for hooks in self.hearing(event) {
            let sdk = hooks.sdk.as_ref().map(Judge::Sdk);
            let (before, after) =
                if event.kind() == HookKind::SessionStart { (None, sdk) } else { (sdk, None) };
            judges.extend(before);
            if let Some(agent) = &hooks.agent {
                judges.extend(
                    agent
                        .handling(event.kind(), event.tool())
                        .map(|hook| Judge::Agent(agent, hook)),
                );
            }
            judges.extend(after);
        }
        judges
    }
}

impl Judge<'_> {
    async fn pass(self, event: HookEvent<'_>) -> Result<verdict::Changes, Refusal> {
        let verdict = match self {
            Self::Sdk(sdk) => sdk.judge(event).await.map_err(Refusal::Failed)?,
            Self::Agent(agent, hook) => agent.judge(hook, event).await,
        };
        match verdict {
            Verdict::Pass(changes) => Ok(changes),
            Verdict::Block(reason) => {
                Err(Refusal::Blocked(reason.unwrap_or_else(|| "no reason given".into())))
            }
        }
    }
}

impl<'a> HookEvent<'a> {
    fn kind(self) -> HookKind {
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

    fn tool(self) -> Option<&'a str> {
        match self {
            Self::PreToolUse { tool, .. }
            | Self::PostToolUse { tool, .. }
            | Self::PostToolFailure { tool, .. }
            | Self::FileChanged { tool, .. } => Some(tool),
            _ => None,
        }
    }
}
