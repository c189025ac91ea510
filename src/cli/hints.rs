//! The command's words for the engine's hints.

use crate::protocol::Hint;

pub fn wording(hint: Hint) -> &'static str {
    match hint {
        Hint::Approve => "Pass --yes, or run it in a terminal.",
        Hint::ChooseModel => "Or pass --model.",
        Hint::CreateAgent => "`gitagent init` makes one.",
        Hint::ForkSession => "Or go on in a copy with --fork.",
        Hint::GiveBudget => "Pass --max-budget-usd or --max-budget-tokens.",
        Hint::SkipSandbox => "To run them on this machine unconfined, pass --no-sandbox.",
        Hint::GiveGitToken => "Give a token that has access with --pat or GIT_TOKEN.",
        Hint::GiveInput => "Pass it with --input NAME=VALUE.",
        Hint::KeepBothSessions => "Make the fork with `gitagent --resume <id> --fork`.",
        Hint::NameAgent => "Name the agent's folder with --dir.",
        Hint::NameBranch => "Name its branch with --session.",
        Hint::NamePlugin => "Give one with --name.",
        Hint::NameRemote => "Or name another with --remote.",
        Hint::NameStateDir => "Name another folder with --state-dir.",
        Hint::NameWorkspace => "Name the folder where its files are with --cwd.",
        Hint::RaiseBudget => "Raise it with --max-budget-usd, or runtime.budget_usd in agent.yaml.",
        Hint::RaiseTurnLimit => "Raise it with --max-turns, or runtime.max_turns in agent.yaml.",
        Hint::ReplacePlugin => "Replace it with --force, or choose another --name.",
        Hint::RestartWorkflow => "--restart starts over.",
        Hint::ResumeWorkflow => "--resume would use them.",
        Hint::Trust | Hint::TrustClone => "Pass --trust to run them.",
    }
}
