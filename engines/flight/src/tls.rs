//! Opens channels, encrypted as the operator chose.

use std::time::Duration;

use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Error, Identity};

use crate::{Address, Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps a connection through firewalls that drop idle ones, and notices a peer that has vanished.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// The most that a server may send ahead of what is read, for each result and for all together.
const STREAM_WINDOW_BYTES: u32 = 2 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 64 << 20;

pub(crate) async fn dial(address: &Address, tls: &Tls) -> Result<Channel, Error> {
    let scheme = if address.tls { "https" } else { "http" };
    let mut endpoint = Endpoint::from_shared(format!("{scheme}://{}:{}", address.host, address.port))?
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(Some(KEEPALIVE))
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
    if address.tls {
        let mut config = ClientTlsConfig::new().domain_name(address.host.trim_matches(['[', ']']));
        if let Some((certificate, key)) = &tls.identity {
            config = config.identity(Identity::from_pem(certificate, key));
        }
        endpoint = match &tls.roots {
            _ if tls.skip_verify => endpoint.tls_config_with_verifier(config, sqlmoat_dial::any_certificate()),
            Some(roots) => endpoint.tls_config(config.ca_certificate(Certificate::from_pem(roots))),
            None => endpoint.tls_config(config.with_native_roots()),
        }?;
    }
    endpoint.connect().await
}
