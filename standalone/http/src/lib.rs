//! The entry point of `sqlmoat-http.wasm`: stateless Streamable HTTP at `/mcp`, as a `wasi:http` handler.

#![cfg(target_family = "wasm")]

mod routes;
mod wire;

use wasip2::exports::http::incoming_handler::Guest;
use wasip2::http::types::{IncomingRequest, ResponseOutparam};

struct Handler;

wasip2::http::proxy::export!(Handler);

impl Guest for Handler {
    fn handle(request: IncomingRequest, response: ResponseOutparam) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let sent = runtime
            .and_then(|runtime| runtime.block_on(async { wire::send(routes::answer(&request).await, response).await }));
        if let Err(error) = sent {
            eprintln!("sqlmoat: the reply was not sent: {error}");
        }
    }
}
