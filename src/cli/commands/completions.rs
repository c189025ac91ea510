//! `gitagent completions`: a script for the shell, made from the command line's own grammar.

use clap::ValueEnum;

use crate::cli::screen::Screen;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub(super) fn run(Args { shell }: Args, mut grammar: clap::Command, screen: &Screen) {
    let shell = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, "gitagent", &mut script);
    screen.out(&String::from_utf8_lossy(&script));
}
