//! Runs hooks and combines their verdicts. A guard that fails to give a verdict blocks the call.

mod claude_code;
mod feedback;
mod original;
mod payload;
mod runner;
mod script;
mod sdk;
mod verdict;

use std::sync::Arc;

pub use feedback::Feedback;
pub use payload::HookSessionInfo;
pub use runner::{AgentHook, AgentHooks};
pub use sdk::SdkHooks;
pub use verdict::{Refusal, Verdict};

use crate::protocol::{HookEvent, HookKind, Object};

#[derive(Default)]
pub struct Hooks {
    pub sdk: Option<SdkHooks>,
    pub agent: Option<Arc<AgentHooks>>,
    /// A sub-agent's calls also go through its parent's hooks, which run last.
    pub parent: Option<Arc<Hooks>>,
    pub feedback: Feedback,
}

/// A call that the hooks have allowed.
pub struct Passed {
    pub args: Object,
    /// If a hook asked for approval, its reason.
    pub ask: Option<String>,
}

#[derive(Clone, Copy)]
enum GateHook<'a> {
    Sdk(&'a SdkHooks),
    Agent(&'a AgentHooks, &'a AgentHook),
}

impl Hooks {
    /// Notifies the hooks of an event, without waiting for them.
    pub fn tell(&self, event: HookEvent<'_>) {
        self.notify(event, false);
    }

    /// Like [`Self::tell`], for an event after a file change. Its hooks may change the files again,
    /// so [`Self::wait_for_changes`] waits for them.
    pub fn tell_of_change(&self, event: HookEvent<'_>) {
        self.notify(event, true);
    }

    fn notify(&self, event: HookEvent<'_>, follows_change: bool) {
        for hooks in self.scopes(event) {
            let change = || follows_change.then(|| hooks.feedback.changing.subscribe());
            hooks.sdk.iter().for_each(|sdk| sdk.tell(event, change()));
            hooks.agent.iter().for_each(|agent| agent.tell(event, change(), &self.feedback));
        }
    }

    /// Waits for the hooks that [`Self::tell_of_change`] started, including a parent's.
    pub async fn wait_for_changes(&self) {
        for hooks in self.with_parents() {
            hooks.feedback.changing.closed().await;
        }
    }

    /// Runs the hooks that can block an event, and stops at the first that does.
    pub async fn gate(&self, event: HookEvent<'_>) -> Result<(), Refusal> {
        for gate in self.gate_hooks(event) {
            gate.pass(event, &self.feedback).await?;
        }
        Ok(())
    }

    /// Runs the hooks before a call. Each sees the arguments as the previous one left them.
    pub async fn gate_call(&self, tool: &str, mut args: Object) -> Result<Passed, Refusal> {
        self.feedback.check()?;
        let mut ask = None;
        for gate in self.gate_hooks(HookEvent::PreToolUse { tool, args: &args }) {
            let changes =
                gate.pass(HookEvent::PreToolUse { tool, args: &args }, &self.feedback).await?;
            (args, ask) = (changes.args.unwrap_or(args), ask.or(changes.ask));
        }
        Ok(Passed { args, ask })
    }

    /// Runs the hooks before a response, and returns its possibly modified text.
    pub async fn gate_response(&self, mut response: String) -> Result<String, Refusal> {
        for gate in self.gate_hooks(HookEvent::PreResponse { response: &response }) {
            let event = HookEvent::PreResponse { response: &response };
            response = gate.pass(event, &self.feedback).await?.response.unwrap_or(response);
        }
        Ok(response)
    }

    pub fn runs_script(&self, event: HookEvent<'_>) -> bool {
        self.gate_hooks(event)
            .iter()
            .any(|gate| matches!(gate, GateHook::Agent(_, AgentHook::Script(_))))
    }

    pub fn judges_responses(&self) -> bool {
        self.agent
            .as_ref()
            .is_some_and(|agent| agent.handling(HookKind::PreResponse, None).next().is_some())
    }

    /// Waits for the hooks that [`Self::tell`] started.
    pub async fn settle(&self) {
        if let Some(agent) = &self.agent {
            agent.settle().await;
        }
    }

    fn with_parents(&self) -> impl Iterator<Item = &Self> + Send {
        std::iter::successors(Some(self), |hooks| hooks.parent.as_deref())
    }

    /// Only an event about a call also goes to the parents.
    fn scopes(&self, event: HookEvent<'_>) -> impl Iterator<Item = &Self> + use<'_> {
        self.with_parents().take(if event.tool().is_some() { usize::MAX } else { 1 })
    }

    fn gate_hooks(&self, event: HookEvent<'_>) -> Vec<GateHook<'_>> {
        let mut gates = Vec::new();
        for Self { sdk, agent, .. } in self.scopes(event) {
            let mut sdk = sdk.as_ref().map(GateHook::Sdk);
            // The SDK's hook runs first, except at the start of a session.
            gates.extend(sdk.take_if(|_| event.kind() != HookKind::SessionStart));
            if let Some(agent) = agent {
                let hooks = agent.handling(event.kind(), event.tool());
                gates.extend(hooks.map(|hook| GateHook::Agent(agent, hook)));
            }
            gates.extend(sdk);
        }
        gates
    }
}

impl GateHook<'_> {
    async fn pass(
        self,
        event: HookEvent<'_>,
        feedback: &Feedback,
    ) -> Result<verdict::Changes, Refusal> {
        let verdict = match self {
            Self::Sdk(sdk) => {
                sdk.verdict_on(event).await.map_err(|it| Refusal::Failed(it.message))?
            }
            Self::Agent(agent, hook) => agent.verdict_on(hook, event, feedback).await,
        };
        let is_call = event.kind() == HookKind::PreToolUse;
        let (reason, stops) = match verdict {
            // Only a call can wait for approval.
            Verdict::Pass(changes) if changes.ask.is_some() && !is_call => (changes.ask, false),
            Verdict::Pass(changes) => return Ok(changes),
            Verdict::Block(reason) => (reason, false),
            // Blocking anything other than a call already ends the prompt.
            Verdict::Stop(reason) => (reason, is_call),
        };
        let reason = reason.unwrap_or_else(|| verdict::NO_REASON.into());
        if stops {
            feedback.stop(reason.clone());
        }
        Err(Refusal::Blocked(reason))
    }
}
