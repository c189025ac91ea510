//! Endpoints, API keys and cloud credentials. A key is read only from the variables of the provider
//! that the model string names.

mod aws;
mod endpoint;
mod fetch;
mod google;
mod signer;
mod sigv4;

pub use endpoint::{BaseUrl, Endpoint};
pub use signer::Signer;
