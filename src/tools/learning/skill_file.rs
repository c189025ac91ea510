//! Changes to the agent's own `SKILL.md` files. Each keeps the rest of the file as it was, and is
//! committed.

use std::fs;

use serde_json::json;

use super::{rounded, tasks};
use crate::agent::{Library, Skill};
use crate::files::text::{self, Style};
use crate::files::yaml::frontmatter::{Markdown, quote_prose};
use crate::files::{self, os, yaml};
use crate::memory::NotCommitted;
use crate::protocol::{Result, bail};
use crate::source::Problem;
use crate::tools::Context;

const MAX_BYTES: u64 = 4 << 20;
const MAX_NEGATIVE_EXAMPLES: usize = 10;

/// One of the agent's own skills, locked against other sessions.
pub(super) struct OwnSkill<'a> {
    skill: Skill,
    /// Its `SKILL.md`, relative to the folder in which learned skills are saved.
    path: String,
    context: &'a Context,
    _lock: fs::File,
}

impl<'a> OwnSkill<'a> {
    pub fn open(name: &str, library: &Library, context: &'a Context) -> Result<Self> {
        context.home.check_learning("A skill")?;
        context.committer()?.restore()?;
        let lock = tasks::lock(&context.home.state)
            .map_err(|error| files::describe(&error, &context.home.state.show("learning")))?;
        let skill = library.find(name).ok_or_else(|| format!("Skill not found: {name}"))?;
        if skill.origin != "agent" {
            bail!(
                "Skill \"{name}\" belongs to another repository ({}), so it cannot be changed here",
                skill.origin
            );
        }
        let (dir, learning) = (context.home.running_dir(), &context.home.learning);
        let path = match skill.file_path.strip_prefix(learning) {
            Ok(path) => os::slashed(path),
            Err(_) if skill.file_path.starts_with(dir) => return Self::copy(skill, context, lock),
            Err(_) => bail!("Skill \"{name}\" is outside the agent's folder"),
        };
        context.learning().check_write(&path)?;
        Ok(Self { skill, path, context, _lock: lock })
    }

    /// For an agent whose own folder cannot be changed. The copy takes the skill's place.
    fn copy(mut skill: Skill, context: &'a Context, lock: fs::File) -> Result<Self> {
        let folder = format!("skills/{}", files::name_of(&skill.directory));
        let copy = context.home.learning.join(&folder);
        files::copy_tree(&skill.directory, &copy).map_err(|it| files::describe(&it, &folder))?;
        let file = files::name_of(&skill.file_path);
        (skill.file_path, skill.directory) = (copy.join(&file), copy);
        Ok(Self { skill, path: format!("{folder}/{file}"), context, _lock: lock })
    }

    /// `change` is given the frontmatter's YAML and the body, with LF endings.
    fn rewrite(
        &self,
        subject: &str,
        change: impl FnOnce(&mut String, &mut String) -> Result<()>,
    ) -> Result<Result<(), NotCommitted>> {
        let Skill { file_path, shown, name, description, .. } = &self.skill;
        let failed = |error| files::describe(&error, shown);
        let bytes = files::read(file_path, MAX_BYTES).map_err(failed)?.unwrap_or_default();
        let decoded = text::decode(&bytes);
        if decoded.lossy {
            return Err(Problem::not_utf8(shown).to_string().into());
        }
        let markdown = Markdown::split(&decoded.text);
        let (top, mut fields) = match markdown.block.clone() {
            Some(block) => (&decoded.text[..block.start], quote_prose(&decoded.text[block])),
            None => {
                ("---\n", format!("name: {}\ndescription: {}\n", json!(name), json!(description)))
            }
        };
        let mut body = markdown.body.to_owned();
        change(&mut fields, &mut body)?;
        let text = format!("{top}{}\n---\n{body}", fields.trim_end_matches('\n'));
        let text = Style::of(&bytes).apply(&text);
        self.context.workspace.secrets.refuse_added(&text, &bytes)?;
        let write = || files::replace(file_path, text.as_bytes());
        let workspace = self.context.learning();
        workspace.changing(file_path, Some(text.as_bytes()), write).map_err(failed)?;
        Ok(self.context.commit(&self.path, subject))
    }

    pub fn replace_body(&self, instructions: &str) -> Result<Result<(), NotCommitted>> {
        self.rewrite(&format!("Update skill: {}", self.skill.name), |_, body| {
            let restored = self.context.workspace.secrets.restore(instructions, body.as_bytes())?;
            *body = format!("\n{}\n", restored.trim());
            Ok(())
        })
    }

    /// Updates the skill's confidence and counts, and returns a line about that for the model.
    pub fn reinforce(&self, outcome: &str, reason: Option<&str>) -> Result<String> {
        let skill = &self.skill;
        let old = skill.confidence.unwrap_or(1.0);
        let (new, is_success) = match outcome {
            "success" => (old + 0.1 * (1.0 - old), true),
            "partial" => (old - 0.05, false),
            _ => (old - 0.2, false),
        };
        let new = rounded(new.clamp(0.0, 1.0));
        let mut examples = skill.negative_examples.clone();
        let reason = reason.filter(|_| !is_success);
        examples.extend(reason.map(|it| self.context.workspace.secrets.mask_with_tokens(it)));
        examples.drain(..examples.len().saturating_sub(MAX_NEGATIVE_EXAMPLES));
        let counted =
            |count: Option<u64>, adds: bool| count.unwrap_or(0).saturating_add(adds.into());
        let values = [
            ("confidence", if new.fract() == 0.0 { json!(new as u8) } else { json!(new) }),
            ("usage_count", json!(counted(skill.usage_count, true))),
            ("success_count", json!(counted(skill.success_count, is_success))),
            ("failure_count", json!(counted(skill.failure_count, !is_success))),
            ("negative_examples", json!(examples)),
        ];
        let committed =
            self.rewrite(&format!("Reinforce skill: {} ({outcome})", skill.name), |fields, _| {
                for (key, value) in &values {
                    *fields =
                        yaml::edit::set(fields, &[key], value).map_err(|error| error.cause)?;
                }
                Ok(())
            })?;
        let failure = committed.err().map(|cause| format!(" (git commit failed: {cause})"));
        let failure = failure.unwrap_or_default();
        Ok(format!("Skill \"{}\" confidence: {old} → {new}{failure}", skill.name))
    }

    /// Moves the folder to the trash, since git may not have all of it.
    /// For a link, only the link moves.
    pub fn delete(self) -> Result<Result<(), NotCommitted>> {
        let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let (home, workspace, place) =
            (&self.context.home, self.context.learning(), &self.skill.directory);
        if home.learns_elsewhere() && home.running_dir().join(folder).exists() {
            let name = &self.skill.name;
            bail!("Skill \"{name}\" came with the agent, whose folder cannot be changed here");
        }
        let remove = || home.state.ensure()?.trash().take(place, folder.as_ref());
        workspace.changing(place, None, remove).map_err(|error| files::describe(&error, folder))?;
        Ok(self.context.commit(folder, &format!("Delete skill: {}", self.skill.name)))
    }
}
