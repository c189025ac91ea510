//! Something wrong with one of an agent's files.

use std::{fmt, io};

use crate::files::yaml::YamlError;
use crate::protocol::{Error, ErrorKind};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl Problem {
    pub fn new(file: &str, cause: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: None, cause: cause.into() }
    }

    pub fn unreadable(file: &str, error: &io::Error) -> Self {
        Self::new(if file.is_empty() { "." } else { file }, format!("cannot be read: {error}"))
    }

    pub fn in_yaml(file: &str, error: YamlError) -> Self {
        Self { file: file.to_owned(), line: error.line, cause: error.cause }
    }

    pub fn at(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }

    pub fn not_utf8(file: &str) -> Self {
        Self::new(file, "has characters that are not UTF-8; save it as UTF-8")
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        ErrorKind::InvalidAgent.error(problem.to_string())
    }
}
