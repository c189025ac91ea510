//! `gitagent validate`: each problem with its file, line and fix.

use super::common::{self, Inspect};
use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::files::text;
use crate::service::{Validation, ValidationProblem};

pub(super) fn run(args: &Inspect, screen: &Screen, env: Env) -> Result<(), Stop> {
    let validation = args.open(screen, env)?.validate()?;
    common::show(screen, args.common.json, &validation, |screen, Validation { problems, .. }| {
        for ValidationProblem { file, line, severity, message, fix } in problems {
            screen.out(&format!("{file}:{line}: {severity}: {message}\n  Fix: {fix}\n"));
        }
        let count = |severity: &str| {
            text::count(problems.iter().filter(|it| it.severity == severity).count(), severity)
        };
        screen.out(&match problems.is_empty() {
            true => "No problems found.\n".into(),
            false => format!("{}, {}\n", count("error"), count("warning")),
        });
    });
    if validation.valid { Ok(()) } else { Err(Stop::Reported) }
}
