use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use sqlmoat_contract::settings::Profile;
use sqlmoat_mcp::Server;

use super::with_sandbox;
use crate::cli::Invocation;
use crate::config::Config;
use crate::front::{Announcer, Front, Lists};
use crate::init::Tallied;
use crate::reload;
use crate::stdio::{Stdio, StdioRenewer, tell_older_client};

/// Serves MCP until it is told to stop, or on stdio until the input has ended and is answered, or the client is gone.
pub fn serve(config: Config, invocation: Invocation) -> Result<ExitCode> {
    if let Some(http) = config.http.clone() {
        return crate::http::serve(config, &http, invocation).map(|()| ExitCode::SUCCESS);
    }
    if std::io::stdin().is_terminal() {
        eprintln!("sqlmoat is waiting for an MCP client on standard input. For other uses, see sqlmoat --help.");
    }
    let counts = config.introspection.clone().or_else(|| (config.profile == Profile::Duckdb).then(Default::default));
    with_sandbox(super::grants(&config)?, |sandbox| async move {
        let offer = sandbox.offer().await?;
        let announcer = Announcer::new(reload::can_change_lists(&config).then(|| Lists::of(&offer, sandbox.grants())));
        let front = Front::new(Server::new(sandbox, offer)?, announcer.clone());
        let watch =
            reload::watch(config, invocation, StdioRenewer { front: front.clone(), announcer: announcer.clone() });
        let served = async {
            let (transport, client_gone) = Stdio::start(announcer.clone());
            let service = match front.serve(Tallied::new(transport, counts)).await {
                Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(ExitCode::SUCCESS),
                service => service?,
            };
            tell_older_client(service.peer().clone(), &announcer);
            #[cfg(unix)]
            end_soon_after_a_signal()?;
            tokio::select! {
                ended = service.waiting() => drop(ended?),
                () = client_gone.notified() => {}
                () = told_to_stop() => {}
            }
            Ok(ExitCode::SUCCESS)
        };
        let outcome = served.await;
        watch.stop().await;
        outcome
    })
}

/// A reply that the client does not read blocks the runtime, which then never sees the signal.
#[cfg(unix)]
fn end_soon_after_a_signal() -> std::io::Result<()> {
    const SECONDS: u32 = 3;
    // SAFETY: `alarm` may be called in a signal handler.
    let set_alarm = |signal| unsafe { signal_hook_registry::register(signal, || _ = libc::alarm(SECONDS)) };
    [libc::SIGTERM, libc::SIGINT].into_iter().try_for_each(|signal| set_alarm(signal).map(drop))
}

/// Listens from now on. Ending by ourselves is what removes the workers' directories.
pub fn told_to_stop() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        signal(SignalKind::terminate()).and_then(|terminate| Ok((terminate, signal(SignalKind::interrupt())?)))
    };
    #[cfg(windows)]
    let signals = tokio::signal::windows::ctrl_close().and_then(|close| Ok((close, tokio::signal::windows::ctrl_c()?)));
    async move {
        let Ok((mut terminate, mut interrupt)) = signals else { return std::future::pending().await };
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
