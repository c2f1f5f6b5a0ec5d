//! Waiting for a condition. A fixed sleep is too short on a busy machine, and too long on any other.

use std::time::{Duration, Instant};

/// Enough for a database server to start on a busy machine.
const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(25);

/// Fails the test if it never `holds`. `what` says what is waited for.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(PAUSE).await;
    }
}

/// As [`until`], where nothing else needs this thread meanwhile.
#[track_caller]
pub fn blocking_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(PAUSE);
    }
}
