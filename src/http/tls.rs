//! Which certificates a connection trusts: the system's, plus those that the query names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

use crate::env::Env;

const MAX_PEM_BYTES: u64 = 16 << 20;

/// PEM files, each with the variable that names it.
#[derive(PartialEq, Eq, Hash)]
pub struct ExtraRoots(Vec<(&'static str, PathBuf)>);

impl ExtraRoots {
    pub fn new(env: &Env) -> Self {
        let files = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]
            .into_iter()
            .filter_map(|name| Some((name, env.resolve(env.cwd(), env.get(name)?))));
        Self(files.collect())
    }
}

/// Without `roots`, no certificate is trusted. That is enough for plain HTTP.
pub fn config(roots: Option<&ExtraRoots>) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let builder = match roots {
        None => builder.with_root_certificates(RootCertStore::empty()),
        Some(ExtraRoots(files)) => {
            // As in Node, an unreadable file is ignored. If verification then fails, `explain`
            // names the file.
            let extra = files.iter().filter_map(|(_, path)| read(path).ok()).flatten();
            let verifier = Verifier::new_with_extra_roots(extra, provider)?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        }
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

fn read(path: &Path) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let about = path.metadata().map_err(pem::Error::Io)?;
    if !about.is_file() || about.len() > MAX_PEM_BYTES {
        let cause = format!("not a regular file within the limit of {} MB", MAX_PEM_BYTES >> 20);
        return Err(pem::Error::Io(std::io::Error::other(cause)));
    }
    let certificates: Vec<_> = CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?;
    if certificates.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(certificates) }
}

pub fn failure_in<'e>(error: &'e (dyn std::error::Error + 'static)) -> Option<&'e rustls::Error> {
    // `io::Error::source` skips the error that it wraps.
    match error.downcast_ref::<std::io::Error>() {
        Some(io) => failure_in(io.get_ref()?),
        None => error.downcast_ref().or_else(|| failure_in(error.source()?)),
    }
}

pub fn explain(failure: &rustls::Error, roots: Option<&ExtraRoots>) -> String {
    let unreadable = roots.iter().flat_map(|roots| &roots.0).find_map(|(name, path)| {
        let error = read(path).err()?;
        Some(format!("{name} names {}, which cannot be used: {error}", path.display()))
    });
    let next_step = match failure {
        rustls::Error::InvalidCertificate(_) => unreadable.unwrap_or_else(|| {
            "To trust a private authority, name its PEM file in NODE_EXTRA_CA_CERTS".into()
        }),
        _ => "Check that the server speaks HTTPS".into(),
    };
    format!("{failure}. {next_step}")
}
