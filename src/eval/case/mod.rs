//! Finds an agent's cases: `evals/*.yaml`, and its skills' `evals/evals.json`. It blocks.

mod assertion;
mod definition;
mod file;
mod keys;
mod mocks;
mod skill_evals;
mod trajectory;

use std::path::{Path, PathBuf};

pub use assertion::ASSERTION_TYPES;
pub(super) use assertion::{Assertion, Check, Measure, Target, TextTest, shorten};
pub use definition::{Case, CaseInfo};
pub use file::CASE_KEYS;

use super::agent_files::{CASES_FOLDER, Place};
use crate::files::yaml::Loose;
use crate::protocol::{ErrorKind, Result, bail, matches_pattern};
use crate::source::path::{YAML, has_extension, stem};
use crate::source::{Problem, Source};
use definition::Surroundings;

#[derive(Default)]
pub struct Cases {
    agent_dir: PathBuf,
    /// Sorted by name.
    pub found: Vec<Case>,
    /// Each with the name of the case or the skill that it is about.
    pub problems: Vec<(String, Problem)>,
}

impl Cases {
    /// `dir` is the agent's folder.
    pub fn load(dir: &Path, workspace: &Path) -> Self {
        let around = Surroundings {
            source: Source::Folder(dir.into()),
            dir,
            place: Place::of(dir),
            workspace,
        };
        let mut cases = Self { agent_dir: dir.into(), ..Self::default() };
        if let Err(problem) = cases.add_files(&around).map(|()| cases.add_skills(&around)) {
            cases.problems.push((String::new(), problem));
        }
        cases.found.sort_by(|a, b| a.name.cmp(&b.name));
        for pair in cases.found.windows(2).filter(|pair| pair[0].name == pair[1].name) {
            let cause =
                format!("the case {} is also in {}; rename one", pair[0].name, pair[0].file);
            cases.problems.push((pair[1].name.clone(), Problem::new(&pair[1].file, cause)));
        }
        cases
    }

    fn add_files(&mut self, around: &Surroundings) -> Result<(), Problem> {
        let Some(folder) = around.source.find(CASES_FOLDER)? else { return Ok(()) };
        let mut others = Vec::new();
        for file in around.source.list(&folder)?.iter().filter(|it| !it.starts_with('.')) {
            let path = format!("{folder}/{file}");
            match stem(file, YAML) {
                Some(name) => self.add_file(name, &path, around),
                None if around.source.is_folder(&path) => {
                    others
                        .extend(around.source.list(&path)?.iter().map(|it| format!("{path}/{it}")));
                }
                None => others.push(path),
            }
        }
        // Most of these are starting files, but people also group cases in folders.
        for path in others.iter().filter(|it| has_extension(it, &["yaml", "yml", "json"])) {
            let tree = around.source.yaml_tree(path).unwrap_or_default();
            if [&["assert"][..], &["prompt", "conversation"]]
                .iter()
                .all(|it| !tree.field(it).is_null())
            {
                let name = path[folder.len() + 1..].rsplit_once('.').unwrap_or_default().0;
                self.add_file(name, path, around);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, path: &str, around: &Surroundings) {
        match file::read(name, path, around) {
            Ok(case) => self.found.push(case),
            Err(problem) => self.problems.push((name.into(), problem)),
        }
    }

    fn add_skills(&mut self, around: &Surroundings) {
        for skill in crate::agent::discover_own_skills(around.dir) {
            match skill_evals::read(&skill, around) {
                Ok(cases) => self.found.extend(cases),
                Err(problem) => self.problems.push((skill.name, problem)),
            }
        }
    }

    /// The cases that `names` mean, or all. It fails if one of them is broken, since a test that is
    /// passed over would look like one that passes.
    pub fn select(mut self, names: &[String]) -> Result<Vec<Case>> {
        let is_wanted = |case: &str| names.is_empty() || names.iter().any(|name| means(name, case));
        let is_of_skill =
            |skill: &str| names.iter().any(|name| name.starts_with(&format!("{skill}/")));
        self.problems.retain(|(name, _)| name.is_empty() || is_wanted(name) || is_of_skill(name));
        if !self.problems.is_empty() {
            let lines: Vec<_> = self.problems.iter().map(|(_, it)| it.to_string()).collect();
            return Err(ErrorKind::InvalidAgent.error(lines.join("\n")));
        }
        if self.found.is_empty() {
            let dir = self.agent_dir.display();
            bail!(
                NotFound,
                "The agent in {dir} has no cases. Write evals/<name>.yaml with a `prompt` and a list `assert`, or make one from a session with `gitagent eval add <session>`."
            );
        }
        if let Some(name) =
            names.iter().find(|name| !self.found.iter().any(|it| means(name, &it.name)))
        {
            let known: Vec<_> = self.found.iter().map(|case| case.name.as_str()).take(20).collect();
            let more = if known.len() < self.found.len() { ", …" } else { "" };
            bail!(
                NotFound,
                "There is no case \"{name}\". The cases are: {}{more}",
                known.join(", ")
            );
        }
        self.found.retain(|case| is_wanted(&case.name));
        Ok(self.found)
    }
}

/// A case is also known by its file, and a skill's by the skill.
fn means(written: &str, case: &str) -> bool {
    let (written, case) = (written.replace('\\', "/").to_lowercase(), case.to_lowercase());
    let written = stem(&written, YAML).map_or(written.clone(), |path| {
        let mut names: Vec<_> =
            path.rsplit('/').take_while(|it| ![CASES_FOLDER, ".", ".."].contains(it)).collect();
        names.reverse();
        names.join("/")
    });
    matches_pattern(&written, &case) || matches_pattern(&format!("{written}/*"), &case)
}
