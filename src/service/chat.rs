//! The chat history that gives a speech model its context. Each branch of each workspace has one.

use serde_json::value::RawValue;

use super::Service;
use crate::chat::{self, Chat};
use crate::files::text;
use crate::git;
use crate::protocol::{Object, Result};

impl Service {
    /// The branch that the workspace has checked out.
    pub fn branch(&self) -> Option<String> {
        git::current_branch(&self.folders.workspace, &self.env)
    }

    pub fn chat_history(&self, branch: &str) -> Result<Vec<Box<RawValue>>> {
        chat::load(&self.chat(branch), &self.env)
    }

    pub fn append_to_chat_history(&self, branch: &str, message: &Object) -> Result<()> {
        chat::append(&self.chat(branch), message, &self.env)
    }

    pub fn voice_context(&self, branch: &str) -> String {
        let chat::Context { text, warnings } =
            chat::context(&self.chat(branch), &chat::FOR_VOICE, &self.env);
        warnings.iter().for_each(|warning| (self.warn)(warning));
        text
    }

    fn chat(&self, branch: &str) -> Chat {
        let home = &self.folders.home;
        let branch = match self.folders.workspace_name() {
            Some(workspace) => format!("{}@{branch}", text::digest(&workspace)),
            None => branch.to_owned(),
        };
        // An agent that learns elsewhere has only its own memory until its first session.
        let agent_dir = if home.learning.is_dir() { &home.learning } else { &home.dir }.clone();
        Chat { agent_dir, branch, state: Some(home.state.clone()) }
    }
}
