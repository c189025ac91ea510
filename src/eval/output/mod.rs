//! Reports as files: JUnit XML for a CI system, and Markdown for a pull request.

mod junit;
mod markdown;
pub mod words;

use std::fs;
use std::path::Path;

use super::diff::DiffReport;
use super::report::EvalReport;
use super::settings::Settings;
use super::store::Store;
use crate::env::Env;
use crate::protocol::{ErrorContext, Result};

pub trait Formats {
    fn junit(&self) -> String;

    /// It quotes transcripts from `store`, since a reader of a pull request cannot open the files.
    fn markdown(&self, store: &Store) -> String;

    /// Writes the files that `settings` name. It blocks.
    fn write(&self, settings: &Settings, store: &Store, env: &Env) -> Result<()> {
        let write = |name: &Path, text: String| {
            let path = env.resolve(env.cwd(), name);
            let written = fs::create_dir_all(path.parent().unwrap_or(&path))
                .and_then(|()| fs::write(&path, text));
            written.context(format!("{} cannot be written", name.display()))
        };
        settings.junit.iter().try_for_each(|name| write(name, self.junit()))?;
        settings.markdown.iter().try_for_each(|name| write(name, self.markdown(store)))
    }
}

impl Formats for EvalReport {
    fn junit(&self) -> String {
        junit::of_eval(self)
    }

    fn markdown(&self, store: &Store) -> String {
        markdown::of_eval(self, store)
    }
}

impl Formats for DiffReport {
    fn junit(&self) -> String {
        junit::of_diff(self)
    }

    fn markdown(&self, store: &Store) -> String {
        markdown::of_diff(self, store)
    }
}
