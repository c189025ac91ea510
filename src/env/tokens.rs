//! Keys and tokens that can be told by their form alone.

use std::sync::LazyLock;

use regex::Regex;

/// Each starts a word. The lengths are lower bounds, since services make their tokens longer.
const PATTERNS: [&str; 17] = [
    // GitHub and GitLab
    "gh[pousr]_[A-Za-z0-9]{20,}",
    "github_pat_[A-Za-z0-9_]{22,}",
    "glpat-[A-Za-z0-9_-]{20,}",
    // OpenAI, Anthropic and those who copy them. A name such as `sk-learn-notes` has no long run.
    "sk-[A-Za-z0-9_-]*[A-Za-z0-9]{20}[A-Za-z0-9_-]*",
    // Groq, xAI, Hugging Face, e2b and npm
    "(?:gsk_|xai-|hf_|e2b_|npm_)[A-Za-z0-9]{32,}",
    // PyPI
    "pypi-AgE[A-Za-z0-9_-]{50,}",
    // Stripe
    "(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    // Slack
    "(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{10,}",
    r"hooks\.slack\.com/services/[A-Z0-9]+/[A-Z0-9]+/[A-Za-z0-9]{20,}",
    // AWS
    r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)",
    // Google
    "AIza[A-Za-z0-9_-]{35}",
    "GOCSPX-[A-Za-z0-9_-]{20,}",
    r"ya29\.[A-Za-z0-9_.-]{30,}",
    // SendGrid
    r"SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{30,}",
    // A Telegram bot
    "[0-9]{8,10}:AA[A-Za-z0-9_-]{33}",
    // A signed JSON Web Token
    r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}",
    // A private key. Its first line alone is only a mention.
    r"BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[ \t\r\n]|\\n)*[A-Za-z0-9+/]{16}[A-Za-z0-9+/= \t\r\n\\]*",
];

pub(super) static FORMS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?-u:\b)(?:{})", PATTERNS.join("|"))).expect("the patterns are constant")
});
