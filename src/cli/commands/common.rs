//! The flags that most commands take, and the service that they name.

use std::sync::Arc;

use serde::Serialize;

use crate::cli::Stop;
use crate::cli::flags::Place;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::service::{Service, Subject};

// Clap would show a doc comment here as the help of each command that has these.
#[derive(clap::Args)]
pub(in crate::cli) struct Common {
    #[command(flatten)]
    pub place: Place,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

// For a command that reads the agent's definition.
#[derive(clap::Args)]
pub(in crate::cli) struct Inspect {
    /// Lay config/<NAME>.yaml over config/default.yaml
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    /// Take the agent as this commit, branch or tag has it
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    #[command(flatten)]
    pub(super) common: Common,
}

impl Inspect {
    pub(super) fn open(&self, screen: &Screen, env: Env) -> Result<Service, Stop> {
        let mut subject = Subject { env: self.env.clone(), ..self.common.place.subject() };
        subject.location.reference.clone_from(&self.reference);
        open(subject, screen, env)
    }
}

pub(super) fn open(subject: Subject, screen: &Screen, env: Env) -> Result<Service, Stop> {
    let screen = screen.clone();
    Ok(Service::open(subject, env, Arc::new(move |warning| screen.warn(warning)))?)
}

pub(super) fn print_json(screen: &Screen, value: &impl Serialize) {
    screen.out(&format!("{:#}\n", serde_json::json!(value)));
}

/// As JSON, or as `print` words it.
pub(super) fn show<T: Serialize>(
    screen: &Screen,
    json: bool,
    reply: &T,
    print: impl FnOnce(&Screen, &T),
) {
    if json { print_json(screen, reply) } else { print(screen, reply) }
}
