//! The HTTP client for an address that the operator configured. It follows no redirect, so it reaches no other.

use std::sync::Arc;
use std::time::Duration;

pub use ureq;
use ureq::http::Response;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Body};

/// Whose certificates are trusted.
pub enum Trust<'a> {
    /// Nobody's, for a plaintext address. The system's take a while to load.
    Nobody,
    /// Those that the system trusts.
    System,
    /// Those that these PEM roots have signed.
    Roots(&'a [u8]),
    /// Anybody's.
    Anybody,
}

/// An error status is an answer like any other. With `use_proxy` it heeds `HTTPS_PROXY` and `NO_PROXY`.
pub fn agent(trust: Trust<'_>, timeout: Duration, use_proxy: bool) -> Agent {
    let roots: Vec<_> = match trust {
        Trust::Nobody | Trust::Anybody => Vec::new(),
        Trust::System => rustls_native_certs::load_native_certs()
            .certs
            .iter()
            .map(|root| Certificate::from_der(root).to_owned())
            .collect(),
        Trust::Roots(pem) => parse_pem(pem)
            .filter_map(|item| if let Ok(PemItem::Certificate(root)) = item { Some(root) } else { None })
            .collect(),
    };
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .root_certs(RootCerts::new_with_certs(&roots))
        .disable_verification(matches!(trust, Trust::Anybody));
    let proxy = if use_proxy { ureq::Proxy::try_from_env() } else { None };
    let config = Agent::config_builder().tls_config(tls.build()).proxy(proxy);
    // Node's servers close an idle connection after five seconds, and a POST on one would be lost.
    let config = config.max_idle_age(Duration::from_secs(4));
    config.max_redirects(0).http_status_as_error(false).timeout_global(Some(timeout)).build().into()
}

/// Reads the whole body, unless it is longer than `max_bytes`.
pub fn whole(sent: Result<Response<Body>, ureq::Error>, max_bytes: u64) -> Result<Response<Vec<u8>>, ureq::Error> {
    let (head, mut body) = sent?.into_parts();
    Ok(Response::from_parts(head, body.with_config().limit(max_bytes).read_to_vec()?))
}
