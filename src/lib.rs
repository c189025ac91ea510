//! The Gitagent runtime. `ARCHITECTURE.md` gives the layers and the life of a query.

pub mod env;
pub mod http;
pub mod model;
pub mod protocol;
