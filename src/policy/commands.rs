//! What is known of programs: which only read, and which run another.

use super::shell::{Command, Script, Word};

/// No argument makes these write a file or run a program.
const READERS: &str = "basename cat cd cmp cut df diff dirname du echo false grep head id jq ls nl pwd \
    readlink realpath stat tail tr true uname wc which whoami";
/// These only read, unless an argument starts in one of these ways.
const READERS_BUT_FOR: [(&str, &[&str]); 2] = [
    ("find", &["-exec", "-ok", "-delete", "-fprint", "-fls"]),
    ("rg", &["--pre", "--hostname-bin"]),
];
const GIT_READERS: &str =
    "blame diff log ls-files ls-tree merge-base rev-list rev-parse shortlog show status";
/// These write a file or run a program. Git also takes the start of an option for the whole.
const GIT_UNSAFE: [&str; 5] =
    ["--output", "--ext-diff", "--textconv", "--show-signature", "--help"];
/// With no argument but these, `git branch`, `remote` and `tag` only list.
const GIT_LISTING: &str = "-a -r -v -vv -l --all --list --remotes --show-current --verbose";
/// They run the command that follows their own arguments.
const WRAPPERS: &str =
    "builtin command doas env exec find nice nohup setsid stdbuf sudo time timeout watch xargs";
/// They run a script that is one of their arguments.
const SHELLS: &str = "bash dash eval ksh sh zsh";
const MAX_SHELL_DEPTH: usize = 4;
/// How far behind a wrapper its command may start.
const MAX_WRAPPER_WORDS: usize = 32;

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// `has_moved`: the script changes its folder. Git obeys the settings that it finds there.
pub(super) fn is_read_only(command: &Command, has_moved: bool) -> bool {
    let [program, arguments @ ..] = &command.words[..] else { return false };
    // A pattern or a variable could turn into any option.
    let is_plain = arguments.iter().all(|word| word.is_literal);
    let texts: Vec<_> = arguments.iter().map(|word| word.text.as_str()).collect();
    let is_safe = match program.text.as_str() {
        "git" => is_plain && !has_moved && is_git_reading(&texts),
        "sed" => {
            is_plain
                && matches!(texts[..], ["-n", lines, ref files @ ..] if is_line_range(lines) && !files.iter().any(|it| it.starts_with('-')))
        }
        "sort" | "uniq" => {
            let is_flag = |text: &&str| {
                text.strip_prefix('-').is_some_and(|it| it.chars().all(|c| "cdfhnru".contains(c)))
            };
            // A second file is where `uniq` writes.
            let files: Vec<_> = texts.iter().filter(|it| !is_flag(it) || **it == "-").collect();
            is_plain && files.len() < 2 && !files.iter().any(|it| it.starts_with('-'))
        }
        name if let Some((_, starts)) = READERS_BUT_FOR.iter().find(|(it, _)| *it == name) => {
            is_plain && !texts.iter().any(|text| starts.iter().any(|start| text.starts_with(start)))
        }
        name => is_among(READERS, name),
    };
    is_safe && program.is_literal && command.assignments.is_empty()
}

/// As in `sed -n 10,20p`.
fn is_line_range(script: &str) -> bool {
    let lines = script.strip_suffix('p');
    lines.is_some_and(|lines| lines.chars().all(|c| c.is_ascii_digit() || c == ','))
}

/// Whether one of these lines is a shell that takes its script from its input.
pub(super) fn runs_its_input(lines: &[String]) -> bool {
    lines.iter().any(|line| {
        let mut words = line.split(' ');
        words.next().is_some_and(|program| is_among(SHELLS, program))
            && (words.clone().all(|word| word.starts_with('-'))
                || words.any(|word| matches!(word, "-s" | "/dev/stdin")))
    })
}

/// Whether one of these lines prints from all the files under a folder.
pub(super) fn searches_folders(lines: &[String]) -> bool {
    let recurses = |word: &str| match word.strip_prefix("--") {
        Some(long) => long.contains("rec"),
        None => word.starts_with('-') && word.contains(['r', 'R']),
    };
    lines.iter().any(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        ["rg" | "ag" | "ack", ..] | ["git", "grep", ..] => true,
        ["git", "log", ref rest @ ..] => rest.iter().copied().any(asks_for_lines),
        ["grep" | "egrep" | "fgrep" | "diff", ref rest @ ..] => rest.iter().copied().any(recurses),
        _ => false,
    })
}

fn asks_for_lines(option: &str) -> bool {
    ["-p", "-u", "-U", "-L", "--patch", "--unified", "--cc", "--word-diff", "--color-words"]
        .iter()
        .any(|start| option.starts_with(start))
}

/// Whether one of these lines prints the changed lines of whichever files git tracks.
pub(super) fn prints_tracked_files(lines: &[String]) -> bool {
    lines.iter().any(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        ["git", "diff" | "show", ref rest @ ..] => {
            let only_names = "--stat --shortstat --numstat --name-only --name-status --quiet -s";
            rest.iter().copied().any(asks_for_lines)
                || !rest.iter().any(|word| is_among(only_names, word))
        }
        _ => false,
    })
}

fn is_git_reading(arguments: &[&str]) -> bool {
    let is_unsafe = |argument: &&str| {
        let option = argument.split('=').next().unwrap_or_default();
        option.len() > 2 && GIT_UNSAFE.iter().any(|it| it.starts_with(option))
    };
    match arguments {
        ["--no-pager", rest @ ..] if rest.first() != Some(&"--no-pager") => is_git_reading(rest),
        ["branch" | "remote" | "tag", rest @ ..] => rest.iter().all(|it| is_among(GIT_LISTING, it)),
        ["stash", "list"] => true,
        [name, rest @ ..] => is_among(GIT_READERS, name) && !rest.iter().any(is_unsafe),
        [] => false,
    }
}

/// Each command that a script may come to run, as a deny or ask rule sees it: without variables,
/// the program's folder or git's own options, and also from behind `env`, `sudo` or `sh -c`.
pub(super) fn possible_lines(script: &Script) -> Vec<String> {
    let mut lines = Vec::new();
    add_lines(script, 0, &mut lines);
    lines
}

fn add_lines(script: &Script, depth: usize, lines: &mut Vec<String>) {
    for Command { words, .. } in &script.commands {
        let is_wrapper = words.first().is_some_and(|word| is_among(WRAPPERS, name(word)));
        let mut has_nested = false;
        for start in 0..words.len().min(if is_wrapper { MAX_WRAPPER_WORDS } else { 1 }) {
            let (program, mut rest) = (name(&words[start]), &words[start + 1..]);
            let spell = |program: &str, rest: &[Word]| {
                rest.iter().fold(program.to_owned(), |line, word| line + " " + &word.text)
            };
            // On Windows, `git.exe` is `git`. A rule may have either name.
            lines.extend(program.ends_with(".exe").then(|| spell(program, rest)));
            let program = program.trim_end_matches(".exe");
            let line = |rest: &[Word]| spell(program, rest);
            lines.push(line(rest));
            if is_among(SHELLS, program)
                && depth < MAX_SHELL_DEPTH
                && !std::mem::replace(&mut has_nested, true)
            {
                let texts = rest.iter().map(|it| it.text.as_str());
                let inner: Vec<_> = texts.skip_while(|it| it.starts_with('-')).collect();
                add_lines(&Script::parse(&inner.join(" ")), depth + 1, lines);
            }
            if program == "git" {
                while let [option, others @ ..] = rest
                    && option.text.starts_with('-')
                {
                    let has_value =
                        is_among("-C -c --git-dir --work-tree --namespace", &option.text);
                    rest = others.get(usize::from(has_value)..).unwrap_or_default();
                }
                lines.push(line(rest));
            }
        }
    }
}

fn name(word: &Word) -> &str {
    word.text.rsplit('/').next().unwrap_or_default()
}
