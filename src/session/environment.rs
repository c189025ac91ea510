//! What the model is told of the date, the system and the repository. It is fixed when a session
//! begins and kept when that is resumed, so that providers can go on caching the prompt.

use jiff::Timestamp;

use crate::files::text;
use crate::git;
use crate::journal::{Entry, Log};
use crate::workspace::Workspace;

const TAGS: [&str; 2] = ["<environment>\n", "\n</environment>"];
const MAX_LISTED_CHANGES: usize = 15;
const MAX_LINE_CHARS: usize = 200;

#[derive(Clone)]
pub(super) struct Environment {
    pub text: String,
    /// The date and the branch that the model was last told.
    told: String,
}

impl Environment {
    /// `past` is the journal of a session that is resumed. It blocks.
    pub fn new(workspace: &Workspace, past: Option<&Log>) -> Self {
        let [open, close] = TAGS;
        let setups = past.into_iter().flat_map(Log::current).filter_map(|line| match &line.entry {
            Entry::Setup(setup) => Some(setup.system.rsplit_once(open)?.1.split_once(close)?.0),
            _ => None,
        });
        let body = setups.last().map_or_else(|| describe(workspace), str::to_owned);
        let told = body.lines().next().unwrap_or_default().to_owned();
        Self { text: format!("{open}{body}{close}"), told }
    }

    /// A note for the model, if the date or the branch is no longer what it was told.
    pub fn news(&mut self, workspace: &Workspace) -> Option<String> {
        let now = headline(workspace);
        (std::mem::replace(&mut self.told, now.clone()) != now).then(|| format!("[{now}]"))
    }
}

fn headline(workspace: &Workspace) -> String {
    let zone = workspace.env.time_zone();
    let today = Timestamp::now().to_zoned_datetime(zone).strftime("%A, %Y-%m-%d").to_string();
    let branch = (!workspace.is_remote())
        .then(|| git::current_branch(&workspace.dir, &workspace.env))
        .flatten();
    let branch = branch.map(|name| format!(" The git branch is {}.", shown(&name, workspace)));
    format!("Today is {today}.{}", branch.unwrap_or_default())
}

fn describe(workspace: &Workspace) -> String {
    let system = if workspace.is_remote() { "linux" } else { std::env::consts::OS };
    let mut lines =
        vec![headline(workspace), format!("System: {system}. Shell: {}.", workspace.shell_name())];
    match (!workspace.is_remote()).then(|| git::short_status(&workspace.dir)).flatten() {
        None => {}
        Some(changes) if changes.is_empty() => {
            lines.push("When the session began, git had no uncommitted changes.".into())
        }
        Some(changes) => {
            lines.push("Uncommitted when the session began:".into());
            lines.extend(changes.iter().take(MAX_LISTED_CHANGES).map(|it| shown(it, workspace)));
            let more = changes.len().saturating_sub(MAX_LISTED_CHANGES);
            lines.extend((more > 0).then(|| format!("and {more} more")));
        }
    }
    lines.join("\n")
}

/// A name from the repository, which must stay one line inside the tags.
fn shown(name: &str, workspace: &Workspace) -> String {
    text::head(&text::one_line(&workspace.secrets.mask(name)), MAX_LINE_CHARS).replace('<', "&lt;")
}
