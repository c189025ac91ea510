//! `gitagent audit verify`: whether the audit log is as it was written.

use serde_json::json;

use super::common::{self, Common, print_json};
use crate::cli::Stop;
use crate::cli::screen::{Screen, Tone};
use crate::env::Env;
use crate::files::{StateDir, off_thread};
use crate::folders::Location;
use crate::observe::audit::{self, Damage, Fault, Report};
use crate::protocol::bail;

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Action {
    /// Name the first record that was changed or removed
    Verify(Common),
}

pub(super) async fn run(action: Action, screen: &Screen, env: Env) -> Result<(), Stop> {
    let Action::Verify(flags) = action;
    let mut subject = flags.place.subject();
    let Location { agent, dir, state_dir, cwd, .. } = &mut subject.location;
    // An auditor may have a copy of the log without its agent. The home agent's is not meant then.
    let here = StateDir::inside(&env.folder(cwd.as_deref()));
    if agent.is_none() && dir.is_none() && here.join(audit::FILE).exists() {
        state_dir.get_or_insert(here.path().to_owned());
    }
    let state = common::open(subject, screen, env)?.folders.home.state.path().to_owned();
    let file = state.join(audit::FILE).display().to_string();
    let report = off_thread(move || audit::verify(&state)).await;
    let Some(report) = report.map_err(|error| format!("{file} cannot be read: {error}"))? else {
        bail!(
            "There is no audit log at {file}. To keep one, set \
             compliance.recordkeeping.audit_logging to true in agent.yaml."
        );
    };
    if flags.json {
        let mut object = json!(report);
        object["ok"] = report.fault.is_none().into();
        print_json(screen, &object);
    } else if report.fault.is_none() {
        summarise(&report, screen);
    }
    match &report.fault {
        Some(fault) => Err(Stop::Failed(format!("{file}:{}: {}", fault.line, describe(fault)))),
        None => Ok(()),
    }
}

fn summarise(report: &Report, screen: &Screen) {
    screen.out(&match &report.last_hash {
        Some(hash) => {
            format!("The chain is intact.\nRecords: {}\nLast hash: {hash}\n", report.records)
        }
        None => "The log has no hashed records yet.\n".to_owned(),
    });
    let notes = [
        (report.pruned, Tone::Dim, "Records pruned after their retention"),
        (report.unhashed, Tone::Dim, "Lines from before the chain, which have no hashes"),
        (report.torn, Tone::Yellow, "Records left half written, as by a crash"),
        (report.anchors_lost, Tone::Yellow, "Times audit.anchor was lost, which could hide a cut"),
    ];
    for (count, tone, what) in notes.into_iter().filter(|(count, ..)| *count > 0) {
        screen.note(tone, &format!("{what}: {count}"));
    }
}

fn describe(&Fault { damage, record, .. }: &Fault) -> String {
    match damage {
        Damage::Changed if record == 0 => "the lines from before the chain were changed".into(),
        Damage::Changed => format!("record {record} was changed"),
        Damage::Removed => format!("record {record} was removed; it belongs on this line"),
        Damage::Inserted => format!("this line was inserted after record {}", record - 1),
        Damage::Unanchored => format!(
            "audit.anchor is missing or damaged, so records after record {record} may have been removed"
        ),
    }
}
