//! Which connections are kept. Those that have not signed in have places of their own, so however many there are,
//! they push out only each other.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use hyper::StatusCode;
use hyper::header::RETRY_AFTER;
use sqlmoat_mcp::web::reply::Refusal;
use tokio::sync::Notify;

use sqlmoat_contract::locked;

const MAX_STRANGERS: usize = 1024;
const MAX_MEMBERS: usize = 4096;

pub struct Places {
    max_strangers: usize,
    max_members: usize,
    state: Mutex<State>,
}

/// The keys are tickets, which go up with time. A value tells its connection to close.
#[derive(Default)]
struct State {
    last_ticket: u64,
    strangers: HashMap<IpAddr, BTreeMap<u64, Arc<Notify>>>,
    /// Have signed in, and have no request open.
    idle: BTreeMap<u64, Arc<Notify>>,
    busy: usize,
}

/// One connection's.
pub struct Place {
    pub peer: SocketAddr,
    places: Arc<Places>,
    /// Only changed under the lock of `places`.
    ticket: Mutex<u64>,
    taken_away: Arc<Notify>,
}

/// A caller's request is open on the connection, which keeps its place meanwhile.
pub struct InUse(Arc<Place>);

impl Places {
    /// `files` is how many the connections may have open. The databases need some too.
    pub fn new(files: usize) -> Arc<Self> {
        let max_strangers = MAX_STRANGERS.min(files / 4).max(1);
        let max_members = MAX_MEMBERS.min(files.saturating_sub(max_strangers));
        Arc::new(Self { max_strangers, max_members, state: Mutex::default() })
    }

    /// Past the limit, the address with the most strangers loses its oldest.
    pub fn admit(self: &Arc<Self>, peer: SocketAddr) -> Arc<Place> {
        let mut state = self.state();
        let taken_away = Arc::new(Notify::new());
        if state.strangers.values().map(BTreeMap::len).sum::<usize>() >= self.max_strangers {
            let oldest = state
                .strangers
                .iter()
                .filter_map(|(address, all)| Some((std::cmp::Reverse(all.len()), *all.first_key_value()?.0, *address)));
            if let Some((_, ticket, address)) = oldest.min() {
                state.remove_stranger(address, ticket).inspect(|closing| closing.notify_one());
            }
        }
        let ticket = state.next_ticket();
        state.strangers.entry(peer.ip()).or_default().insert(ticket, taken_away.clone());
        Arc::new(Place { peer, places: self.clone(), ticket: ticket.into(), taken_away })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

impl State {
    fn next_ticket(&mut self) -> u64 {
        self.last_ticket += 1;
        self.last_ticket
    }

    fn remove_stranger(&mut self, address: IpAddr, ticket: u64) -> Option<Arc<Notify>> {
        let all = self.strangers.get_mut(&address)?;
        let removed = all.remove(&ticket);
        if all.is_empty() {
            self.strangers.remove(&address);
        }
        removed
    }
}

impl Place {
    /// Ready when the connection must close.
    pub async fn lost(&self) {
        self.taken_away.notified().await;
    }

    /// For a request whose caller has signed in. Past the limit, the connection that has been idle longest closes.
    pub fn use_for_caller(self: &Arc<Self>) -> Result<InUse, Refusal> {
        let mut state = self.places.state();
        let most = self.places.max_members;
        let ticket = *self.ticket();
        if state.idle.remove(&ticket).is_none() {
            if state.idle.len() + state.busy >= most {
                let full = || {
                    let reason = format!("all {most} connections are at work");
                    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "connections", reason).with(RETRY_AFTER, "1")
                };
                state.idle.pop_first().ok_or_else(full)?.1.notify_one();
            }
            state.remove_stranger(self.peer.ip(), ticket);
        }
        state.busy += 1;
        Ok(InUse(self.clone()))
    }

    fn ticket(&self) -> MutexGuard<'_, u64> {
        locked(&self.ticket)
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut state = self.0.places.state();
        let ticket = state.next_ticket();
        let earlier = std::mem::replace(&mut *self.0.ticket(), ticket);
        state.busy -= 1;
        state.idle.remove(&earlier);
        state.idle.insert(ticket, self.0.taken_away.clone());
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.places.state();
        let ticket = *self.ticket();
        state.idle.remove(&ticket);
        state.remove_stranger(self.peer.ip(), ticket);
    }
}
