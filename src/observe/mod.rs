//! Audit logs and telemetry. They observe sessions and never change them.

pub mod audit;
pub mod telemetry;
