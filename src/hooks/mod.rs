//! Runs hooks and folds their verdicts. A guard that cannot give a verdict blocks.

mod sdk;

use async_trait::async_trait;

pub use sdk::SdkHooks;

use crate::protocol::Object;

#[derive(Debug, Clone, Copy)]
pub enum HookEvent<'a> {
    SessionStart,
    PreQuery { prompt: &'a str },
    PreToolUse { tool: &'a str, args: &'a Object },
    PostToolFailure { tool: &'a str, error: &'a str },
    FileChanged { tool: &'a str, path: &'a str },
    PostResponse,
    Error { error: &'a str },
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allow,
    Block(Option<String>),
    Modify(Object),
}

#[async_trait]
pub trait Hook: Send + Sync {
    /// For an event that waits for a verdict. An error says why there is none.
    async fn judge(&self, event: HookEvent<'_>) -> Result<Verdict, String>;

    /// For an event that holds nothing up.
    fn tell(&self, event: HookEvent<'_>);
}

/// Why a gate stayed shut.
#[derive(Debug)]
pub enum Refusal {
    Blocked(String),
    Failed(String),
}

#[derive(Default)]
pub struct Hooks(Vec<Box<dyn Hook>>);

impl Hooks {
    pub fn add(&mut self, hook: impl Hook + 'static) {
        self.0.push(Box::new(hook));
    }

    pub fn tell(&self, event: HookEvent<'_>) {
        self.0.iter().for_each(|hook| hook.tell(event));
    }

    /// The first block ends the chain.
    pub async fn gate(&self, event: HookEvent<'_>) -> Result<(), Refusal> {
        for hook in &self.0 {
            passed(hook.judge(event).await)?;
        }
        Ok(())
    }

    /// The arguments to run with. Each hook judges what the one before it left.
    pub async fn gate_call(&self, tool: &str, mut args: Object) -> Result<Object, Refusal> {
        for hook in &self.0 {
            let modified = passed(hook.judge(HookEvent::PreToolUse { tool, args: &args }).await)?;
            args = modified.unwrap_or(args);
        }
        Ok(args)
    }
}

fn passed(verdict: Result<Verdict, String>) -> Result<Option<Object>, Refusal> {
    match verdict.map_err(Refusal::Failed)? {
        Verdict::Allow => Ok(None),
        Verdict::Modify(args) => Ok(Some(args)),
        Verdict::Block(reason) => {
            let reason = reason.filter(|reason| !reason.is_empty());
            Err(Refusal::Blocked(reason.unwrap_or_else(|| "no reason given".into())))
        }
    }
}
