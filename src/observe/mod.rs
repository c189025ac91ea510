//! What listens to sessions and changes nothing in them.

pub mod audit;
pub mod telemetry;
