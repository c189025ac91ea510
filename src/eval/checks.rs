//! Applies a case's assertions to a finished run. An error means that a check is broken.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::case::{Assertion, Check, Measure, Target, TextTest, shorten};
use super::judge::judge;
use super::report::{CheckResult, Run};
use super::runner::Runner;
use super::version::Version;
use crate::files::yaml::Loose;
use crate::files::{self, off_thread, text};
use crate::folders::{Folders, Project};
use crate::memory::{ProjectMemory, read_text};
use crate::process::{Ending, LiveOutput};
use crate::protocol::{Error, ErrorContext, Result, bail, matches_pattern};
use crate::session::{RecordedCall, json_contains};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(300);
const KEPT_OUTPUT_BYTES: usize = 4_000;

pub(super) struct Evidence<'a> {
    pub runner: &'a Runner,
    pub version: &'a Version,
    pub judge: &'a Version,
    pub folders: &'a Folders,
    pub prompts: &'a [String],
    pub answer: &'a str,
    pub conversation: &'a str,
    pub calls: &'a [RecordedCall],
    pub turns: usize,
    /// With its figures.
    pub run: &'a Run,
}

impl Evidence<'_> {
    pub async fn check(
        &self,
        Assertion { label, is_negated, check }: &Assertion,
    ) -> Result<CheckResult> {
        let (holds, found) = self.observe(check, *is_negated).await.context(label)?;
        let (passed, is_opinion) =
            (holds != *is_negated, matches!(check, Check::Rubric(..) | Check::Goal(_)));
        Ok(CheckResult {
            assertion: self.runner.mask(label),
            passed,
            reason: if passed && !is_opinion { String::new() } else { self.runner.mask(&found) },
            judge: is_opinion.then(|| self.judge.checked.model.label()),
        })
    }

    /// Whether the check holds, and what was found.
    async fn observe(&self, check: &Check, is_negated: bool) -> Result<(bool, String)> {
        let opinion = async |work: &str, requirement| {
            let opinion = judge(self.runner, self.judge, work, requirement).await?;
            let reason = self.runner.mask(&opinion.reason);
            Result::<_>::Ok((opinion.pass, text::one_line(text::head(&reason, 1_000))))
        };
        Ok(match check {
            Check::Text(target, test) => match self.text_of(target).await? {
                None => (false, "there is no such file".into()),
                Some(text) => (passes(test, &text)?, self.describe(target, test, &text)),
            },
            Check::Rubric(target, requirement) => {
                let text = self.text_of(target).await?;
                opinion(text.as_deref().unwrap_or("[The file does not exist.]"), requirement)
                    .await?
            }
            Check::Goal(requirement) => opinion(self.conversation, requirement).await?,
            Check::Command(command) => self.run_command(command).await?,
            Check::AtMost(measure, limit) => {
                let Run { cost_usd, cost_unknown, duration_ms, .. } = *self.run;
                let (figure, found) = match measure {
                    Measure::Cost if cost_unknown => bail!("the model's price is not known"),
                    Measure::Cost => (cost_usd, format!("it cost ${cost_usd:.6}")),
                    Measure::Latency => (duration_ms as f64, format!("it took {duration_ms} ms")),
                    Measure::Turns => (self.turns as f64, format!("the turns were {}", self.turns)),
                };
                (figure <= *limit, found)
            }
            Check::SkillUsed(names) => {
                let used = self.used_skills();
                let is_used = |name: &String| {
                    used.iter()
                        .flatten()
                        .any(|it| matches_pattern(&name.to_lowercase(), &it.to_lowercase()))
                };
                let holds =
                    if is_negated { names.iter().any(is_used) } else { names.iter().all(is_used) };
                let used: Vec<_> = used.iter().map(|[name, _]| name.as_str()).collect();
                (
                    holds,
                    if used.is_empty() {
                        "no skill was used".into()
                    } else {
                        format!("it used {}", used.join(", "))
                    },
                )
            }
            Check::Trajectory(it) => {
                (it.holds(self.calls, is_negated), self.shorten(&it.describe(self.calls)))
            }
        })
    }

    fn describe(&self, target: &Target, test: &TextTest, text: &str) -> String {
        let what = match target {
            Target::Answer => "the answer",
            Target::File(_) => "the file",
            Target::Memory => "the memory",
        };
        match test {
            TextTest::Exists => "the file exists".into(),
            TextTest::IsJson(Some(schema))
                if let Ok(value) = serde_json::from_str(text)
                    && let Err(cause) = schema.check(&value) =>
            {
                self.shorten(&cause.message)
            }
            _ if text.trim().is_empty() => format!("{what} was empty"),
            _ => format!("{what} was \"{}\"", self.shorten(text)),
        }
    }

    /// Masks first, since a cut could leave half a secret.
    fn shorten(&self, text: &str) -> String {
        shorten(&self.runner.mask(text))
    }

    /// `None` for a file that does not exist.
    async fn text_of(&self, target: &Target) -> Result<Option<String>> {
        let Folders { home, workspace, .. } = self.folders;
        match target {
            Target::Answer => Ok(Some(self.answer.into())),
            Target::File(path) => {
                let file = workspace.join(path);
                // The run may have made it a link to one of the user's files.
                if !file.exists() || !files::is_within(&file, workspace) {
                    return Ok(None);
                }
                let read =
                    move || if file.is_file() { read_text(&file) } else { Ok(String::new()) };
                Ok(Some(off_thread(read).await?))
            }
            Target::Memory => {
                let project = ProjectMemory::of(home, &Project::of(workspace)).private.learning;
                let layers = self.version.layers.iter().map(|path| home.learning.join(path));
                let paths: Vec<PathBuf> =
                    layers.chain([project.join(ProjectMemory::PRIVATE_PATH)]).collect();
                let read =
                    move || paths.iter().map(|path| read_text(path)).collect::<Result<String, _>>();
                Ok(Some(off_thread(read).await?))
            }
        }
    }

    /// The name and the folder of each skill that was read, or that a prompt named.
    fn used_skills(&self) -> Vec<[String; 2]> {
        let done = self
            .calls
            .iter()
            .filter(|call| !call.is_error && matches!(&*call.name, "read" | "cli"));
        let texts: Vec<_> =
            done.flat_map(|call| call.args.values()).filter_map(Value::as_str).collect();
        let skills = self.version.checked.agent.skills.iter();
        let named = skills.map(|skill| [skill.name.clone(), files::name_of(&skill.directory)]);
        let is_used = |[name, folder]: &[String; 2]| {
            let (file, command) =
                (format!("/{folder}/skill.md").to_lowercase(), format!("/skill:{name}"));
            texts.iter().any(|text| text.replace('\\', "/").to_lowercase().contains(&file))
                || self.prompts.iter().any(|it| it.split_whitespace().next() == Some(&command))
        };
        named.filter(is_used).collect()
    }

    async fn run_command(&self, command: &str) -> Result<(bool, String)> {
        if let Some(refusal) = &self.runner.refusal {
            return Err(refusal.clone());
        }
        let workspace =
            self.runner.workspace(self.folders, self.version.checked.env.clone()).await?;
        let live = LiveOutput::new(0);
        let running = workspace.shell(command, COMMAND_TIMEOUT, KEPT_OUTPUT_BYTES, live);
        let finished = self.runner.cancel.run_until_cancelled(running).await;
        workspace.close().await?;
        let finished = finished.ok_or_else(Error::aborted)??;
        let output = self.runner.mask(&String::from_utf8_lossy(&finished.stdout.bytes));
        let output = text::one_line(text::tail(output.trim(), 400));
        let ending = match finished.ending {
            Ending::Exited(0) => return Ok((true, "it succeeded".into())),
            // A missing file in the workspace is the run's failure, and has another message.
            Ending::Exited(127) if output.contains("not found") => bail!("{output}"),
            Ending::Exited(2) if output.contains("-c: line") => bail!("{output}"),
            Ending::Exited(code) => format!("it exited with {code}"),
            Ending::Signalled(signal) => format!("it was killed by {signal}"),
            Ending::TimedOut => format!("it did not end in {} s", COMMAND_TIMEOUT.as_secs()),
        };
        Ok((false, if output.is_empty() { ending } else { format!("{ending}: {output}") }))
    }
}

fn passes(test: &TextTest, text: &str) -> Result<bool> {
    let json = || serde_json::from_str::<Value>(text).ok();
    Ok(match test {
        TextTest::Exists => true,
        TextTest::Equals(wanted @ (Value::Array(_) | Value::Object(_))) => {
            json().is_some_and(|it| json_contains(&it, wanted) && json_contains(wanted, &it))
        }
        TextTest::Equals(wanted) => text.trim() == wanted.text().unwrap_or_default(),
        TextTest::Contains { parts, needs_all, ignores_case } => {
            let fold = |text: &str| if *ignores_case { text.to_lowercase() } else { text.into() };
            let text = fold(text);
            let mut found = parts.iter().map(|part| text.contains(&fold(part)));
            if *needs_all { found.all(|is| is) } else { found.any(|is| is) }
        }
        TextTest::StartsWith(start) => text.trim_start().starts_with(start.trim_start()),
        TextTest::Matches(regex) => {
            regex.is_match(text.trim_end()).map_err(|error| error.to_string())?
        }
        TextTest::IsJson(schema) => {
            json().is_some_and(|it| schema.iter().all(|schema| schema.check(&it).is_ok()))
        }
    })
}
