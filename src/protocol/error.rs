//! Failures as data. A client can act on the kind, and words the hint in its own terms.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Names the thing and the cause. It names no flag or option, which only the client knows.
    pub message: String,
    #[serde(skip)]
    pub hint: Option<Hint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// An option or an argument is wrong.
    Usage,
    /// A folder, session, workflow or other named thing does not exist.
    NotFound,
    /// The agent's files cannot be used.
    InvalidAgent,
    /// Somebody else is using or has changed the thing.
    Conflict,
    /// A model's key is missing or was refused.
    Auth,
    /// A model or a remote cannot be reached or is overloaded. A later try may work.
    Unavailable,
    /// The conversation does not fit the model's window.
    ContextOverflow,
    /// The model's server refused the request for another reason.
    ModelRefused,
    /// The model gave no whole answer.
    NoAnswer,
    TurnLimit,
    Budget,
    /// A hook or a person said no.
    Blocked,
    /// A workflow's step has a call that was deferred.
    Deferred,
    Aborted,
    /// Gitagent's own records cannot be written.
    Storage,
    /// A bug in Gitagent.
    Internal,
    /// Anything else, such as a failure of git or of the disk.
    Failed,
}

/// A next step that each client offers under a name of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    Approve,
    ChooseModel,
    CreateAgent,
    ForkSession,
    GiveBudget,
    GiveGitToken,
    GiveInput,
    KeepBothSessions,
    NameAgent,
    NameBranch,
    NamePlugin,
    NameRemote,
    NameStateDir,
    NameWorkspace,
    RaiseBudget,
    RaiseTurnLimit,
    ReplacePlugin,
    RestartWorkflow,
    ResumeWorkflow,
    SkipSandbox,
    Trust,
    TrustClone,
}

/// A client's sentence for each hint.
pub type Wording = fn(Hint) -> &'static str;

impl Hint {
    /// `message`, followed by this hint.
    pub fn after(self, message: &str, wording: Wording) -> String {
        format!("{}. {}", message.trim_end_matches('.'), wording(self))
    }
}

impl ErrorKind {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), hint: None }
    }
}

impl Error {
    pub fn aborted() -> Self {
        ErrorKind::Aborted.error(super::ABORTED)
    }

    pub fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    /// The same failure in other words.
    pub fn reword(self, change: impl FnOnce(&str) -> String) -> Self {
        Self { message: change(&self.message), ..self }
    }

    /// The message and the hint.
    pub fn text(&self, wording: Wording) -> String {
        self.hint.map_or_else(|| self.message.clone(), |hint| hint.after(&self.message, wording))
    }
}

/// These say nothing of their kind.
macro_rules! failed_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(cause: $source) -> Self {
                ErrorKind::Failed.error(cause.to_string())
            }
        }
    )*};
}

failed_from!(String, &str, std::io::Error, serde_json::Error);

/// For a warning, a tool's result or a field that holds only the text.
impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.message
    }
}

/// Returns an error with this formatted message. Its kind is `Failed`, unless one comes first.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::protocol::ErrorKind::$kind.error(format!($($message)+)).into())
    };
    ($($message:tt)+) => {
        $crate::protocol::bail!(Failed, $($message)+)
    };
}
pub(crate) use bail;

pub trait ErrorContext<T> {
    /// Puts `what` and a colon before the error's message. Its kind and hint stay.
    fn context(self, what: impl Display) -> Result<T>;

    /// Gives the error this kind, unless it has a more exact one than `Failed`.
    fn kind(self, kind: ErrorKind) -> Result<T>;
}

impl<T, E: Into<Error>> ErrorContext<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| error.into().reword(|cause| format!("{what}: {cause}")))
    }

    fn kind(self, kind: ErrorKind) -> Result<T> {
        self.map_err(|error| match error.into() {
            error @ Error { kind: ErrorKind::Failed, .. } => Error { kind, ..error },
            error => error,
        })
    }
}
