//! The agent's skills, for a client that offers them as prompts.

use super::Service;
use crate::agent::Skill;
use crate::protocol::{ErrorKind, Result};

impl Service {
    /// Their names and descriptions.
    pub fn skills(&self) -> Result<Vec<(String, String)>> {
        let skills = self.inspect(&self.env)?.agent?.library.all().into_iter();
        Ok(skills.map(|Skill { name, description, .. }| (name, self.mask(&description))).collect())
    }

    /// What a model gets for `/skill:name request`.
    pub fn skill_prompt(&self, name: &str, request: &str) -> Result<String> {
        let skill = self.inspect(&self.env)?.agent?.library.find(name);
        let skill =
            skill.ok_or_else(|| ErrorKind::NotFound.error(format!("Unknown skill: {name}")))?;
        Ok(self.mask(&skill.invoke(request.trim())?))
    }
}
