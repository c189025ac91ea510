//! An error in a YAML file, with its line.

use std::fmt;

#[derive(Debug)]
pub struct YamlError {
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for YamlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl From<serde_yaml::Error> for YamlError {
    fn from(error: serde_yaml::Error) -> Self {
        Self { line: error.location().map(|place| place.line()), cause: error.to_string() }
    }
}
