//! Stands between the client and a server on loopback, to count round trips and to lose messages.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::Postgresql;

/// The code with which a `CancelRequest` starts.
const CANCEL: [u8; 4] = 80_877_102_u32.to_be_bytes();

#[derive(Default)]
pub struct State {
    /// How often the client has written.
    pub writes: usize,
    /// The next write that holds this text reaches the server, but the client is cut off before any answer.
    pub cut_after: Option<&'static str>,
    pub loses_cancels: bool,
}

pub struct Relay {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn start(server: &Postgresql) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.port;
        let url = format!("postgresql://agent:hunter2@{}/postgres", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                let state = shared.clone();
                let mut from = server.try_clone().unwrap();
                let mut to = client.try_clone().unwrap();
                std::thread::spawn(move || {
                    if std::io::copy(&mut from, &mut to).is_ok() {
                        let _ = to.shutdown(Shutdown::Both);
                    }
                });
                std::thread::spawn(move || forward(client, server, &state));
            }
        });
        Self { url, state }
    }
}

fn forward(mut client: TcpStream, mut server: TcpStream, state: &Mutex<State>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = client.read(&mut buffer) {
        let bytes = &buffer[..count];
        let mut state = state.lock().unwrap();
        state.writes += 1;
        if state.loses_cancels && bytes.get(4..8) == Some(&CANCEL) {
            break;
        }
        if state.cut_after.take_if(|text| String::from_utf8_lossy(bytes).contains(*text)).is_some() {
            let _ = client.shutdown(Shutdown::Both);
        }
        let _ = server.write_all(bytes);
    }
    let _ = server.shutdown(Shutdown::Write);
}
