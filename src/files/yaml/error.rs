//! An error in a YAML file, with its line.

use crate::protocol::Error;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct YamlError {
    pub line: Option<usize>,
    pub cause: String,
}

impl From<YamlError> for Error {
    fn from(error: YamlError) -> Self {
        error.cause.into()
    }
}

impl From<serde_yaml::Error> for YamlError {
    fn from(error: serde_yaml::Error) -> Self {
        Self { line: error.location().map(|place| place.line()), cause: error.to_string() }
    }
}
