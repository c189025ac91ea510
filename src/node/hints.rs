//! The SDK's words for the engine's hints.

use gitagent::protocol::Hint;

pub fn wording(hint: Hint) -> &'static str {
    match hint {
        Hint::Approve => {
            "On the command line pass --yes, and in the SDK set permissionMode or canUseTool."
        }
        Hint::ChooseModel => "Or set the option `model`.",
        Hint::CreateAgent => "`gitagent init` makes one.",
        Hint::ForkSession => "Or go on in a copy with `forkSession`.",
        Hint::GiveBudget => "Set maxBudgetUsd or maxBudgetTokens.",
        Hint::SkipSandbox => "To run them on this machine unconfined, set sandbox: false.",
        Hint::GiveGitToken => "Give a token that has access in repo.token or GIT_TOKEN.",
        Hint::GiveInput => "Pass it in `inputs`.",
        Hint::KeepBothSessions => "Make the fork with `resume` and `forkSession`.",
        Hint::NameAgent => "Name the agent's folder with `dir`.",
        Hint::NameBranch => "Name its branch with repo.session.",
        Hint::NamePlugin => "Give the plugin a name.",
        Hint::NameRemote => "Or name another remote.",
        Hint::NameStateDir => "Name another folder with `stateDir`.",
        Hint::NameWorkspace => "Name the folder where its files are with `cwd`.",
        Hint::RaiseBudget => "Raise maxBudgetUsd, or runtime.budget_usd in agent.yaml.",
        Hint::RaiseTurnLimit => "Raise maxTurns, or runtime.max_turns in agent.yaml.",
        Hint::ReplacePlugin => "Remove it first, or choose another name.",
        Hint::RestartWorkflow => "`restart: true` starts over.",
        Hint::ResumeWorkflow => "Only the command line can use steps that old.",
        Hint::Trust => "Set `trust: true` to run them.",
        Hint::TrustClone => "Set repo.trust to run them.",
    }
}
