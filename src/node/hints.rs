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
        Hint::NameBranch => "Name its branch with repo.session.",
        Hint::NameStateDir => "Name another folder with `stateDir`.",
        Hint::NameWorkspace => "Name the folder where its files are with `cwd`.",
        Hint::RaiseBudget => "Raise maxBudgetUsd, or runtime.budget_usd in agent.yaml.",
        Hint::RaiseTurnLimit => "Raise maxTurns, or runtime.max_turns in agent.yaml.",
        Hint::Trust => "Set `trust: true` to run them.",
        Hint::TrustClone => "Set repo.trust to run them.",
    }
}
