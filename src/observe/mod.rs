//! Audit logs and telemetry. Telemetry never affects a run. An audit log that cannot be written
//! stops it.

pub mod audit;
pub mod telemetry;
