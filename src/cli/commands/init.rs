//! `gitagent init`: makes a new agent, or forks one.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::service::{self, Created};

#[derive(clap::Args)]
pub struct Args {
    /// Where the agent goes [default: the current folder, or for a fork its repository's name]
    folder: Option<PathBuf>,
    /// The same as FOLDER
    #[arg(short, long, value_name = "PATH", conflicts_with = "folder")]
    dir: Option<PathBuf>,
    /// Fork this agent, with its history: a git URL or a folder, with an optional #ref
    #[arg(long, value_name = "PATH|URL", value_parser = NonEmptyStringValueParser::new())]
    from: Option<String>,
    /// The new agent's model [default: one whose key is set]
    #[arg(short, long, conflicts_with = "from", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
}

pub(super) async fn run(args: Args, screen: &Screen, env: Env) -> Result<(), Stop> {
    let folder = args.folder.or(args.dir);
    let made = service::init(folder.as_deref(), args.from.as_deref(), args.model.as_deref(), env);
    let Created { dir, files, upstream, warnings } = made.await?;
    warnings.iter().for_each(|warning| screen.warn(warning));
    let dir = dir.display();
    screen.out(&match upstream {
        Some(upstream) => format!("Forked {upstream} into {dir}. Its remote is called upstream.\n"),
        None => format!("Created {} in {dir}.\n", files.join(", ")),
    });
    screen.hint(&format!("Use it in any project with: gitagent --agent {dir}"));
    Ok(())
}
