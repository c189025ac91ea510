//! `gitagent completions`: a script for the shell, made from the command line's own grammar.

use clap::builder::{PossibleValuesParser, TypedValueParser as _};
use clap_complete::Shell;

use crate::cli::screen::Screen;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[arg(value_parser = PossibleValuesParser::new(["bash", "zsh", "fish"]).try_map(|it| it.parse::<Shell>()))]
    shell: Shell,
}

pub(super) fn run(Args { shell }: Args, mut grammar: clap::Command, screen: &Screen) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, "gitagent", &mut script);
    screen.out(&String::from_utf8_lossy(&script));
}
