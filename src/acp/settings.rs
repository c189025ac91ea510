//! A session's mode, model and effort, as the pickers that an editor shows.

use agent_client_protocol::v1::schema::{
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectOption,
    SessionMode, SessionModeState,
};

use crate::policy::PermissionMode;
use crate::protocol::{Effort, ErrorContext, ErrorKind, Result, bail};
use crate::service::CatalogModel;
use crate::session::{Adjustment, Loaded};

pub(super) const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "effort";
const DEFAULT_EFFORT: &str = "default";

pub(super) struct Settings {
    mode: PermissionMode,
    effort: Option<Effort>,
    model: String,
    /// The first is the one that the session began with.
    models: Vec<String>,
    /// That one with its address, which the editor is not sent since it may hold a key.
    first_spec: String,
}

impl Settings {
    pub fn new(loaded: &Loaded, mode: PermissionMode, catalog: Vec<CatalogModel>) -> Self {
        let model = loaded.model.clone();
        let usable =
            catalog.into_iter().filter(|it| it.has_key && !it.is_legacy && it.name != model);
        let is_fixed = loaded.agent.config.model_override.is_some();
        let others = usable.filter(|_| !is_fixed).map(|it| it.name);
        let models = [model.clone()].into_iter().chain(others).collect();
        Self { mode, effort: loaded.effort, model, models, first_spec: loaded.model_spec.clone() }
    }

    pub fn parse(&self, option: &str, value: &str) -> Result<Adjustment> {
        let change = match option {
            MODE => PermissionMode::parse(value).map(|mode| Adjustment::PermissionMode(Some(mode))),
            MODEL if value == self.models[0] => Ok(Adjustment::Model(self.first_spec.clone())),
            MODEL => Ok(Adjustment::Model(value.into())),
            EFFORT if value == DEFAULT_EFFORT => Ok(Adjustment::Effort(None)),
            EFFORT => value.parse().map(|it| Adjustment::Effort(Some(it))).context(EFFORT),
            _ => bail!(
                Usage,
                "There is no option {option}. The options are {MODE}, {MODEL} and {EFFORT}"
            ),
        };
        change.kind(ErrorKind::Usage)
    }

    pub fn apply(&mut self, change: Adjustment) {
        match change {
            Adjustment::PermissionMode(mode) => self.mode = mode.unwrap_or_default(),
            Adjustment::Effort(effort) => self.effort = effort,
            Adjustment::Model(spec) if spec == self.first_spec => {
                self.model = self.models[0].clone()
            }
            Adjustment::Model(spec) => {
                if !self.models.contains(&spec) {
                    self.models.push(spec.clone());
                }
                self.model = spec;
            }
        }
    }

    /// What makes a new session of the engine like this one.
    pub fn changes(&self) -> Vec<Adjustment> {
        let model = (self.model != self.models[0]).then(|| Adjustment::Model(self.model.clone()));
        let others = [Adjustment::PermissionMode(Some(self.mode)), Adjustment::Effort(self.effort)];
        others.into_iter().chain(model).collect()
    }

    pub fn modes(&self) -> SessionModeState {
        let modes = PermissionMode::ALL.map(|mode| {
            let (name, description) = describe(mode);
            SessionMode::new(mode.name(), name).description(description)
        });
        SessionModeState::new(self.mode.name(), modes.into())
    }

    pub fn options(&self) -> Vec<SessionConfigOption> {
        let choice =
            |value: &str, name: &str| SessionConfigSelectOption::new(value.to_owned(), name);
        let modes = self.modes().available_modes.into_iter();
        let modes = modes.map(|it| choice(&it.id.0, &it.name).description(it.description));
        let models = self.models.iter().map(|model| choice(model, model));
        let efforts = Effort::ALL.map(Effort::name);
        let efforts = [DEFAULT_EFFORT].into_iter().chain(efforts).map(|it| choice(it, it));
        let select =
            |id: &'static str, name: &str, category: Category, current: &str, choices: Vec<_>| {
                SessionConfigOption::select(id, name, current.to_owned(), choices)
                    .category(category)
            };
        let effort = self.effort.map_or(DEFAULT_EFFORT, Effort::name);
        vec![
            select(MODE, "Mode", Category::Mode, self.mode.name(), modes.collect()),
            select(MODEL, "Model", Category::Model, &self.model, models.collect()),
            select(EFFORT, "Effort", Category::ThoughtLevel, effort, efforts.collect()),
        ]
    }
}

fn describe(mode: PermissionMode) -> (&'static str, &'static str) {
    match mode {
        PermissionMode::Default => ("Ask", "Asks before each change"),
        PermissionMode::AcceptEdits => {
            ("Accept edits", "Edits the project's files, and asks before other changes")
        }
        PermissionMode::Plan => ("Plan", "Changes nothing"),
        PermissionMode::BypassPermissions => ("Never ask", "Deny rules and hooks still apply"),
    }
}
