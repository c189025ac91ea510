//! Takes a shell command apart, so that rules can judge each thing that it does. Whatever is not
//! understood is reported as such, and so is never allowed by a rule.

use std::ops::Range;

use tree_sitter::{Node, Parser};

/// Longer commands are not parsed.
const MAX_BYTES: usize = 100_000;
/// Nodes that do nothing themselves. Their children are judged.
const STRUCTURE: &str = "program list pipeline subshell compound_statement redirected_statement \
    negated_command if_statement elif_clause else_clause while_statement do_group command_name word \
    string string_content raw_string concatenation number simple_expansion variable_name \
    special_variable_name process_substitution file_descriptor herestring_redirect \
    heredoc_content heredoc_end";
const OPERATORS: [char; 8] = [';', '&', '|', '<', '>', '(', ')', '\n'];

#[derive(Debug, Default)]
pub(super) struct Script {
    /// In the order of the text, those in substitutions included.
    pub commands: Vec<Command>,
    /// The files that output is redirected to.
    pub writes: Vec<Word>,
    /// The files that input is redirected from.
    pub reads: Vec<Word>,
    /// It also does something else, such as setting a variable or defining a function.
    pub does_more: bool,
    /// It could not be parsed, so `commands` may be wrong.
    pub is_unparsed: bool,
}

#[derive(Debug)]
pub(super) struct Command {
    /// Those before the program's name, as written.
    pub assignments: Vec<String>,
    pub words: Vec<Word>,
}

#[derive(Debug, Clone)]
pub(super) struct Word {
    /// Without quotes. Variables and substitutions stay as they were written.
    pub text: String,
    /// The shell passes exactly `text` on.
    pub is_literal: bool,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let mut parser = Parser::new();
        let is_ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        // A backslash at the end of a line joins the two, even inside a word.
        let joined = text.replace("\\\n", "");
        let tree = (is_ready && text.len() <= MAX_BYTES).then(|| parser.parse(&joined, None));
        let Some(tree) = tree.flatten() else {
            return Self { is_unparsed: true, ..Self::default() };
        };
        // The parser takes these for white space, and bash does not.
        let is_odd =
            |c: char| (c.is_whitespace() || c.is_control()) && !matches!(c, ' ' | '\t' | '\n');
        // In a comment, after another backslash and in some here-documents, it does not join them.
        let is_join_unsure =
            joined.len() < text.len() && ["#", "\\\\", "<<"].iter().any(|it| text.contains(it));
        let is_unparsed = tree.root_node().has_error() || text.contains(is_odd) || is_join_unsure;
        let mut script = Self { is_unparsed, ..Self::default() };
        let (mut pending, mut explained) = (vec![tree.root_node()], 0);
        while let Some(node) = pending.pop() {
            script.add(node, &joined);
            script.is_unparsed |= runs_on(node, &joined);
            explained += explained_marks(node, &joined);
            let start = pending.len();
            pending.extend(node.named_children(&mut node.walk()));
            pending[start..].reverse();
        }
        // The parser takes some substitutions for text, as in `"$ $(a)"` and `${a%b$(c)}`.
        script.is_unparsed |= explained != substitution_marks(&joined);
        script
    }

    fn add(&mut self, node: Node, source: &str) {
        let text = |node: Node| source.get(node.byte_range()).unwrap_or_default();
        let field = |name| node.children_by_field_name(name, &mut node.walk()).collect::<Vec<_>>();
        match node.kind() {
            "command" => {
                let children: Vec<_> = node.named_children(&mut node.walk()).collect();
                let assignments =
                    children.into_iter().filter(|it| it.kind() == "variable_assignment");
                let words = field("name").into_iter().chain(field("argument"));
                self.commands.push(Command {
                    assignments: assignments.map(|it| text(it).to_owned()).collect(),
                    words: words.map(|it| Word::of(it, source)).collect(),
                });
            }
            "variable_assignment" => {
                self.does_more |= node.parent().is_none_or(|it| it.kind() != "command")
            }
            "file_redirect" => {
                let operator = node.children(&mut node.walk()).find(|it| !it.is_named());
                let (operator, targets) =
                    (operator.map_or("", |it| it.kind()), field("destination"));
                // The parser counts the arguments that follow a redirection among its targets.
                self.is_unparsed |= targets.len() > 1;
                let Some(target) = targets.first().map(|it| Word::of(*it, source)) else { return };
                let is_descriptor = operator.ends_with('&') && target.text.parse::<u8>().is_ok();
                match operator {
                    _ if is_descriptor || target.text == "/dev/null" => {}
                    "<" if !target.text.starts_with("/dev/") => self.reads.push(target),
                    _ => self.writes.push(target),
                }
            }
            "heredoc_redirect" => {
                self.is_unparsed |= !field("argument").is_empty();
                let children: Vec<_> = node.named_children(&mut node.walk()).collect();
                let has = |kind, marks: &[char]| {
                    children.iter().any(|it| it.kind() == kind && text(*it).contains(marks))
                };
                // The parser misses some of the substitutions in a body that is expanded.
                self.is_unparsed |=
                    !has("heredoc_start", &['\'', '"', '\\']) && has("heredoc_body", &['$', '`']);
            }
            // The parser takes operators for part of the delimiter, as in `<<E>file`.
            "heredoc_start" => {
                let name = text(node).trim_matches(['\'', '"', '\\']);
                self.is_unparsed |= !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
            }
            "heredoc_body" => {}
            // Bash starts a comment only at the start of a word, and an escaped blank is in a word.
            "comment" => {
                let before = source.get(..node.start_byte()).unwrap_or_default();
                let rest = before.strip_suffix([' ', '\t', '\n', ';']);
                self.is_unparsed |= rest.map_or(!before.is_empty(), |it| it.ends_with('\\'));
            }
            // Inside backquotes, a backslash can hide another pair.
            "command_substitution" => {
                self.is_unparsed |= text(node).starts_with('`') && text(node).contains('\\')
            }
            "expansion" => {
                let name = text(node).trim_start_matches("${").trim_end_matches('}');
                // The parser misses process substitutions here, and trusts quotes that may not count.
                self.is_unparsed |= name.contains("<(")
                    || name.contains(">(")
                    || (name.contains('\'') && substitution_marks(name) > 0);
                self.does_more |= !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            }
            kind => self.does_more |= !STRUCTURE.split_whitespace().any(|it| it == kind),
        }
    }
}

/// Whether the parser has read on into the next command, as it does after `==`, `=~` or a lone `$`,
/// and before a line that starts with a backslash.
fn runs_on(node: Node, source: &str) -> bool {
    let text = |range: Range<usize>| source.get(range).unwrap_or_default();
    match node.kind() {
        "word" => text(node.byte_range()).contains('\n'),
        "simple_expansion" => text(node.byte_range()).trim_start().contains('\n'),
        "command"
        | "declaration_command"
        | "unset_command"
        | "variable_assignment"
        | "concatenation"
        | "file_redirect"
        | "herestring_redirect" => {
            let children: Vec<_> = node.children(&mut node.walk()).collect();
            children.windows(2).any(|pair| {
                text(pair[0].end_byte()..pair[1].start_byte()).contains('\n')
                    || (pair[1].kind() == "regex" && text(pair[1].byte_range()).contains(OPERATORS))
            })
        }
        _ => false,
    }
}

/// Counts each `$(` and backquote that is not escaped.
fn substitution_marks(text: &str) -> usize {
    let text = text.replace(r"\\", " ").replace(r"\$", " ").replace(r"\`", " ");
    text.matches("$(").count() + text.matches('`').count()
}

/// How many of those marks belong to this node itself, as its ends or as plain text.
fn explained_marks(node: Node, source: &str) -> usize {
    let text = source.get(node.byte_range()).unwrap_or_default();
    match node.kind() {
        "raw_string" | "ansi_c_string" | "comment" | "heredoc_body" => substitution_marks(text),
        "command_substitution" if text.ends_with('`') => 2,
        "command_substitution" => 1,
        "arithmetic_expansion" => text.trim_start().starts_with("$(").into(),
        _ => 0,
    }
}

impl Word {
    fn of(node: Node, source: &str) -> Self {
        let written = source.get(node.byte_range()).unwrap_or_default();
        let inner = written.get(1..written.len().saturating_sub(1)).unwrap_or_default();
        let (text, is_literal) = match node.kind() {
            "raw_string" => (inner.to_owned(), true),
            "string" => (inner.to_owned(), !inner.contains(['$', '`', '\\'])),
            "word" | "number" => {
                (written.replace('\\', ""), !written.contains(['*', '?', '[', '{', '$', '`', '\\']))
            }
            "command_name" | "concatenation" => {
                let parts: Vec<_> =
                    node.children(&mut node.walk()).map(|it| Self::of(it, source)).collect();
                let is_literal = parts.iter().all(|it| it.is_literal);
                (parts.into_iter().map(|it| it.text).collect(), is_literal)
            }
            _ => (written.to_owned(), false),
        };
        Self { text, is_literal }
    }
}

impl Command {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    /// The command as an allow rule must match it. A word with a space in it is in quotes.
    pub fn line(&self) -> String {
        let quoted = |Word { text, .. }: &Word| match text.contains(char::is_whitespace) {
            true => format!("\"{text}\""),
            false => text.clone(),
        };
        let words = self.assignments.iter().cloned().chain(self.words.iter().map(quoted));
        words.collect::<Vec<_>>().join(" ")
    }
}
