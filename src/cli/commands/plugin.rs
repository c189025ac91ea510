//! `gitagent plugin`: installs, lists, switches, removes and creates plugins.

use serde_json::{Value, json};

use super::common::{self, print_json};
use crate::cli::Stop;
use crate::cli::flags::Place;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::files::text;
use crate::install::plugin::{Install, Installed, Listing, Plugins, State};
use crate::protocol::{Result, bail};

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Clone a plugin's repository, or copy its folder
    Install {
        /// A git URL or a folder
        source: String,
        /// Its name in agent.yaml [default: the source's last segment]
        #[arg(long)]
        name: Option<String>,
        /// Replace the copy that is there
        #[arg(long)]
        force: bool,
        /// Leave it disabled
        #[arg(long)]
        no_enable: bool,
    },
    /// List the local, global and installed plugins
    #[command(visible_alias = "ls")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Load a plugin from now on
    Enable {
        /// Its name or id
        name: String,
    },
    /// Stop loading a plugin, and keep its files and settings
    Disable {
        /// Its name or id
        name: String,
    },
    /// Delete a local or installed plugin, and its entry
    #[command(visible_alias = "rm")]
    Remove {
        /// Its name or id
        name: String,
    },
    /// Create a plugin in plugins/, and enable it
    #[command(visible_alias = "create")]
    Init { name: String },
}

pub(super) async fn run(args: Args, screen: &Screen, env: Env) -> Result<(), Stop> {
    let service = common::open(args.place.subject(), screen, env)?;
    let home = &service.folders.home;
    if home.origin.is_some() && !matches!(args.action, Action::List { .. }) {
        let name = home.name();
        bail!("{name} is a fetched copy. Fork it with `gitagent init --from` to change it.");
    }
    Ok(act(args.action, Plugins { home, env: &service.env }, screen).await?)
}

async fn act(action: Action, plugins: Plugins<'_>, screen: &Screen) -> Result<()> {
    let enables = matches!(action, Action::Enable { .. });
    let done = match action {
        Action::List { json } => return plugins.list().map(|all| list(&all, json, screen)),
        Action::Install { source, name, force, no_enable } => {
            let request = Install { source, name, force, enabled: !no_enable };
            let Installed { name, folder, is_new, warnings } = plugins.install(&request).await?;
            warnings.iter().for_each(|warning| screen.warn(warning));
            let (folder, state) =
                (folder.display(), if no_enable { "disabled" } else { "enabled" });
            match is_new {
                true => format!("Installed {name} in {folder}. It is {state}."),
                false => format!("{folder} is there already; --force replaces it. It is {state}."),
            }
        }
        Action::Enable { name } | Action::Disable { name } => {
            let name = plugins.name_of(&name)?;
            if !plugins.set_enabled(&name, enables)? {
                screen.warn(&format!(
                    "No plugin folder is named {name}. See `gitagent plugin list`."
                ));
            }
            format!("{} {name}.", if enables { "Enabled" } else { "Disabled" })
        }
        Action::Remove { name } => {
            let name = plugins.name_of(&name)?;
            match plugins.remove(&name)? {
                Some(folder) => format!("Removed {name} and its folder, {}.", folder.display()),
                None => format!("Removed {name}."),
            }
        }
        Action::Init { name } => {
            format!("Created {}. It is enabled.", plugins.init(&name)?.display())
        }
    };
    screen.out(&format!("{done}\n"));
    Ok(())
}

fn list(listings: &[Listing], as_json: bool, screen: &Screen) {
    let rows = listings.iter().map(|listing| {
        let mut row = json!(listing);
        row["enabled"] = (listing.state == State::Enabled).into();
        row
    });
    if as_json {
        return print_json(screen, &rows.collect::<Value>());
    }
    if listings.is_empty() {
        let advice = "There are no plugins. Add one with `gitagent plugin install` or `init`.";
        return screen.hint(advice);
    }
    let columns = ["name", "id", "version", "scope", "state", "description"];
    let cells = rows.map(|row| columns.map(|key| text::one_line(row[key].as_str().unwrap_or("-"))));
    screen.table(std::iter::once(columns.map(str::to_uppercase)).chain(cells).collect());
    for listing in listings {
        if let Some(problem) = &listing.problem {
            screen.warn(&format!("{}: {problem}", listing.name));
        }
    }
}
