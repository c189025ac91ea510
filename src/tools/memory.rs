//! `memory`: loads, searches and changes the agent's memory, and tracks what the model has seen.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Access, BuiltIn, Context, Output};
use crate::files::{os, text};
use crate::memory::{self, Change, Excerpt, Layer, Memories, Memory, ProjectMemory, Store};
use crate::protocol::{Result, bail};
use crate::source::Source;

const MAX_LOADED_BYTES: usize = 200_000;
const MAX_FOUND: usize = 40;
const MAX_FOUND_CHARS: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
struct Args {
    action: Action,
    /// For save, the whole new text
    content: Option<String>,
    message: Option<String>,
    layer: Option<String>,
    query: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Load,
    Save,
    Append,
    Search,
}

/// The text of each layer that the model has seen, by path. A save replaces only that text.
#[derive(Default)]
struct SeenLayers {
    in_prompt: HashMap<String, String>,
    known: HashMap<String, String>,
    /// Loaded in this turn. The model wrote the turn's other calls before it saw the result.
    pending: HashMap<String, String>,
    turn: u64,
    generation: u64,
    /// The warnings already shown in this session.
    warned: Mutex<HashSet<String>>,
}

impl SeenLayers {
    fn catch_up(&mut self, context: &Context) {
        if std::mem::replace(&mut self.turn, context.provenance.turn) != self.turn {
            self.known.extend(self.pending.drain());
        }
        if std::mem::replace(&mut self.generation, context.generation) != self.generation {
            self.known = self.in_prompt.clone();
        }
    }
}

/// `in_prompt` has the text of each layer that the system prompt shows, by its path.
pub fn memory(
    in_prompt: HashMap<String, String>,
    project: ProjectMemory,
    of_plugins: Vec<Layer>,
) -> BuiltIn {
    let seen_layers =
        Mutex::new(SeenLayers { known: in_prompt.clone(), in_prompt, ..SeenLayers::default() });
    let run = move |args: Args, context: &Context| {
        let Context { workspace, home, .. } = context;
        if let Ok(Some(file)) = Source::Folder(home.files_dir().into()).find_yaml("memory/memory") {
            workspace.check_host_read(home.files_dir().join(file))?;
        }
        let memories = Memories::open(home, &project, &of_plugins, workspace);
        let memories = memories.map_err(|problem| problem.to_string())?;
        let is_local =
            |it: &Memory| !it.workspace.is_remote() && it.home.memory_version().is_none();
        if matches!(args.action, Action::Load | Action::Search) {
            for memory in memories.existing().filter(|it| is_local(it)) {
                memory::restore_uncommitted(&memory.home, &workspace.env, &*context.warn)?;
            }
        }
        let (memory, layer) = memories.layer(args.layer.as_deref())?;
        if is_local(memory) && memory.exists() && args.action != Action::Search {
            memory::check_checked_out(&memory.home.learning, &layer.path, &workspace.env)?;
        }
        let mut seen_layers = seen_layers.lock();
        seen_layers.catch_up(context);
        match args.action {
            Action::Load => load(layer, &mut seen_layers, memory, memories.shared.as_ref()),
            Action::Search => search(&args, &memories),
            Action::Save | Action::Append => {
                change(&args, memory, layer, &mut seen_layers, context)
            }
        }
    };
    BuiltIn::blocking("memory", "Your lasting memory.", Access::Changes, run)
        .read_only_for(&["load", "search"])
        .recording_own_changes()
}

fn load(
    layer: &Layer,
    seen_layers: &mut SeenLayers,
    memory: &Memory,
    shared: Option<&Memory>,
) -> Result<Output> {
    let excerpt = Excerpt::of(&memory.text(&layer.path)?, MAX_LOADED_BYTES);
    let text = Some(excerpt.render(layer)).filter(|text| !text.is_empty());
    seen_layers.pending.insert(layer.path.clone(), excerpt.text);
    let mut text = text.unwrap_or_else(|| "No memories yet.".into());
    let shared = shared.map(|it| it.text(&layer.path)).transpose()?.unwrap_or_default();
    let shared = Excerpt::of(&shared, MAX_LOADED_BYTES).render(layer);
    if !shared.is_empty() {
        text += &format!("\n\n[Shared by all users, and read-only:]\n{shared}");
    }
    Ok(text.into())
}

fn search(args: &Args, memories: &Memories) -> Result<Output> {
    let query = args.query.as_deref().filter(|query| !query.trim().is_empty());
    let found = memories.search(query.ok_or("query is required for search action")?, MAX_FOUND)?;
    let abridged = |entry| text::abridge(entry, MAX_FOUND_CHARS);
    let lines = found.best.iter().map(|it| format!("{}: {}", it.place(), abridged(&it.text)));
    let lines = lines.collect::<Vec<_>>().join("\n");
    let text = match found.total {
        0 => "No memories match.".into(),
        1..=MAX_FOUND => lines,
        total => format!("{lines}\n\n[Showing the best {MAX_FOUND} of {total} matches.]"),
    };
    Ok(text.into())
}

fn change(
    args: &Args,
    memory: &Memory,
    layer: &Layer,
    seen_layers: &mut SeenLayers,
    context: &Context,
) -> Result<Output> {
    context.home.check_learning("Memory")?;
    let is_save = args.action == Action::Save;
    let Some(content) = args.content.as_deref().filter(|content| !content.trim().is_empty()) else {
        bail!("content is required for {} action", if is_save { "save" } else { "append" });
    };
    let workspace = &context.workspace;
    let subject =
        text::one_line(&workspace.secrets.mask_with_tokens(args.message.as_deref().unwrap_or("")));
    let subject = if subject.is_empty() { memory::DEFAULT_SUBJECT } else { &subject };
    let known = seen_layers.known.entry(layer.path.clone()).or_default();
    let warn = |warning: &str| {
        if seen_layers.warned.lock().insert(warning.to_owned()) {
            (context.warn)(warning);
        }
    };
    let Context { provenance, cancel, .. } = context;
    let store = Store { memory, provenance, cancel, warn: &warn };
    let change =
        if is_save { Change::Save { content, seen: known } } else { Change::Append(content) };
    let stored = store.change(layer, change, subject)?;
    if let Some(problem) =
        stored.outgrown.filter(|_| seen_layers.in_prompt.contains_key(&layer.path))
    {
        warn(&problem.to_string());
    }

    if is_save {
        *known = stored.content;
        seen_layers.pending.remove(&layer.path);
    } else {
        for view in std::iter::once(known).chain(seen_layers.pending.get_mut(&layer.path)) {
            view.push('\n');
            view.push_str(&stored.content);
        }
    }
    let mut text = match stored.commit {
        Ok(()) => format!("Memory saved and committed: \"{subject}\""),
        Err(cause) => format!("Memory saved to {} but git commit failed: {cause}", layer.path),
    };
    if stored.refused > 0 {
        text += &format!("\nLines left out, since the user had them forgotten: {}", stored.refused);
    }
    let file = memory.home.learning.join(&layer.path);
    let file = file.strip_prefix(&workspace.dir).unwrap_or(&file);
    Ok(Output { changed: Some(os::slashed(file)), ..text.into() })
}
