//! Workflows: named lists of steps under `workflows/`.

pub mod flows;
