//! Accepts connections, and bounds how slow they may be.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use sqlmoat_mcp::web::reply::Reply;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::places::{Place, Places};
use crate::config::Http;

const MANY_FILES: usize = 1 << 16;
/// Room for a token with many groups.
const MAX_HEAD_BYTES: usize = 64 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub fn tls(http: &Http) -> anyhow::Result<Option<TlsAcceptor>> {
    http.tls.as_ref().map(acceptor).transpose().context("the TLS certificate or key")
}

fn acceptor([chain, key]: &[PathBuf; 2]) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(chain)?.collect::<Result<_, _>>()?;
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?;
    Ok(Arc::new(config.with_no_client_auth().with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?).into())
}

/// Serves until `stop`, then gives the connections that are still open. A client that hangs up drops its answer.
pub async fn accept<Answer: Future<Output = Reply> + Send + 'static>(
    socket: TcpListener,
    places: Arc<Places>,
    tls: impl Fn() -> Option<TlsAcceptor>,
    patience: Duration,
    answer: impl Fn(Request<Incoming>, Arc<Place>) -> Answer + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) -> GracefulShutdown {
    let open = GracefulShutdown::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        let (stream, peer) = tokio::select! {
            () = &mut stop => return open,
            accepted = socket.accept() => match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::error!(%error, "cannot accept");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            },
        };
        let tls = tls();
        let answer = answer.clone();
        let watcher = open.watcher();
        let place = places.admit(peer);
        let own_place = place.clone();
        let serve = async move {
            tune(&stream, patience);
            let stream: Box<dyn Stream> = match tls {
                Some(tls) => Box::new(timeout(patience, tls.accept(stream)).await.ok()?.ok()?),
                None => Box::new(stream),
            };
            let service = service_fn(move |request| {
                let reply = answer(request, own_place.clone());
                async { Ok::<_, Infallible>(reply.await) }
            });
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(patience).max_header_size(MAX_HEAD_BYTES);
            watcher.watch(builder.serve_connection(TokioIo::new(stream), service)).await.ok()
        };
        tokio::spawn(async move {
            tokio::select! {
                _ = serve => {}
                () = place.lost() => {}
            }
        });
    }
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn tune(stream: &TcpStream, patience: Duration) {
    let _ = stream.set_nodelay(true);
    // The system then drops a client that has stopped reading.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(stream).set_tcp_user_timeout(Some(patience));
}

/// Raises the limit on open files, of which the usual one is low, and gives the new one.
#[cfg(unix)]
pub fn allow_many_files() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(MANY_FILES as _));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
        match libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) {
            0 => limit.rlim_cur.min(MANY_FILES as _) as usize,
            _ => MANY_FILES,
        }
    }
}

#[cfg(not(unix))]
pub fn allow_many_files() -> usize {
    MANY_FILES
}
