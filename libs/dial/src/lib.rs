//! How a database server is reached: a socket, an SSH bastion, TLS, and a password that may rotate.
//!
//! Everything here is synchronous, and waits no longer than the [`Call`](sqlmoat_contract::Call) that it is given.

mod bastion;
mod keepalive;
mod password;
mod route;
mod socket;
mod stream;
mod tls;
mod wait;

pub use bastion::Bastion;
pub use keepalive::Keepalive;
pub use password::{Password, SignInFault};
pub use route::{Place, Route};
pub use stream::Stream;
pub use tls::{Identity, Roots, Tls, Verify, any_certificate};
