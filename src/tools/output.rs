//! The result of a successful call.

use serde::Deserialize;

use crate::protocol::{FileChange, FileVersion, Image};

#[derive(Debug, Default, Deserialize)]
pub struct Output {
    pub text: String,
    #[serde(default)]
    pub images: Vec<Image>,
    /// The file that the call changed, as the model named it.
    #[serde(skip)]
    pub changed: Option<String>,
    #[serde(skip)]
    pub change: Option<FileChange>,
    /// The version of the file that the call read or wrote.
    #[serde(skip)]
    pub version: Option<FileVersion>,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}
