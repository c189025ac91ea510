//! Deletes a user, and checks the audit records that tell of it.

use serde::Serialize;

use super::Service;
use crate::git::Provenance;
use crate::observe::audit::{self, Audit};
use crate::protocol::{ErrorContext, ErrorKind, Result, bail};

/// One chain of audit records.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AuditCheck {
    /// Its file, or its log in the store.
    pub name: String,
    /// How many are intact.
    pub records: u64,
    /// The line of the first that was changed, removed or inserted.
    pub faulty_line: Option<u64>,
}

impl Service {
    /// Erases all of the user, in the state folder and in the store.
    pub fn delete_user(&self) -> Result<()> {
        // A mistyped folder has no users, and the deletion would seem to have worked.
        self.check_agent()?;
        let Some(user) = &self.folders.home.user else { bail!(Usage, "No user was named") };
        let by = Provenance::by_hand().session;
        user.erase()?;
        let recorded = match &self.store {
            Some(store) => {
                store.client().delete("")?;
                store.record_deletion(&user.key, &by)
            }
            None => (user.shared.state.ensure())
                .and_then(|state| Audit::open(state, &by, None, self.env.secrets()))
                .and_then(|audit| audit.record_deletion(&user.key))
                .map_err(Into::into),
        };
        recorded
            .context("The user is deleted, but the audit log lacks that")
            .kind(ErrorKind::Storage)
    }

    pub fn verify_audit(&self) -> Result<Vec<AuditCheck>> {
        let state = &self.folders.home.state;
        let reports = match &self.store {
            Some(store) => store.verify_audit()?,
            None => {
                Vec::from_iter(audit::verify(state.path())?.map(|it| (state.show(audit::FILE), it)))
            }
        };
        let checks = reports.into_iter().map(|(name, report)| AuditCheck {
            name,
            records: report.records,
            faulty_line: report.fault.map(|fault| fault.line),
        });
        Ok(checks.collect())
    }
}
