//! The workers of one source, and which of them a request goes to.
//!
//! Only a whole process can be killed, so each call has a worker to itself. An exclusive engine can have but one.
//! Its requests share it, and it is killed only when none of them is left in it.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, locked};

use crate::process::{Cause, Process};
use crate::{Launch, Scratch};

/// A busy worker is waited for this long before another is started, which would cost as much and have no cache.
const WAIT_FOR_BUSY: Duration = Duration::from_millis(40);

/// Each worker but the last ends when it has been idle for this long.
const SPARE_LIFE: Duration = Duration::from_secs(5);

/// A shared worker takes no more requests once this many are stuck in it, or one has been for this long.
const MAX_STUCK: usize = 3;
const STUCK_LIFE: Duration = Duration::from_secs(10);

pub(crate) struct Crew {
    pub(crate) launch: Launch,
    scratch: Option<Scratch>,
    /// The oldest comes first and is preferred, so that its cache is used and the others fall idle.
    members: Mutex<Vec<Member>>,
    seat_freed: Condvar,
}

struct Member {
    process: Arc<Process>,
    seats: usize,
    /// The call that has it to itself, or waits to.
    reserved: Option<Call>,
    /// Set once it is to be killed as soon as it is empty. It takes requests until then.
    closes: Option<Instant>,
    /// How many of its requests are stuck, or died with it.
    lost: usize,
    last_used: Instant,
}

/// One request's place in a worker.
pub(crate) struct Seat {
    crew: Arc<Crew>,
    pub(crate) process: Arc<Process>,
    /// Whether it has reserved a worker that is otherwise shared.
    alone: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Death {
    pub(crate) cause: Cause,
    /// Whether it had other requests then, any of which may be to blame.
    pub(crate) shared: bool,
}

impl Crew {
    pub(crate) fn new(launch: Launch, scratch: Option<Scratch>) -> Arc<Self> {
        Arc::new(Self { launch, scratch, members: Mutex::default(), seat_freed: Condvar::new() })
    }

    /// With `alone`, even an exclusive engine's worker runs nothing else meanwhile.
    pub(crate) fn seat(self: &Arc<Self>, call: &Call, alone: bool) -> Result<Seat> {
        let exclusive = self.launch.exclusive;
        let asked = Instant::now();
        let alone = alone && exclusive;
        let mut members = self.members();
        let place = loop {
            call.check()?;
            members.retain(|member| member.seats > 0 || member.process.is_running());
            let is_own = |member: &Member| member.reserved.as_ref().is_some_and(|holder| holder.is(call));
            let own = members.iter().position(|member| member.is_open() && is_own(member));
            let free = || members.iter().position(|member| member.is_open() && member.reserved.is_none());
            if let Some(place) = own.or_else(free) {
                break place;
            }
            if members.is_empty() || (!exclusive && asked.elapsed() >= WAIT_FOR_BUSY) {
                let others = members.len();
                members.push(self.start(others)?);
                break others;
            }
            members = self.wait(members);
        };
        let member = &mut members[place];
        member.seats += 1;
        if alone || !exclusive {
            member.reserved = Some(call.clone());
        }
        let seat = Seat { crew: self.clone(), process: member.process.clone(), alone };
        while alone && call.check().is_ok() && seat.member(&mut members).seats > 1 {
            members = self.wait(members);
        }
        drop(members);
        call.check().map(|()| seat)
    }

    /// Has each worker finish what it is doing, and take nothing more.
    pub(crate) fn retire(&self) {
        let mut members = self.members();
        members.iter_mut().for_each(|member| member.closes = Some(Instant::now()));
        members.retain(|member| member.seats > 0);
    }

    fn start(self: &Arc<Self>, others: usize) -> Result<Member> {
        let failed = |error| Error::Unavailable(format!("the worker cannot be started: {error}"));
        let process = Process::start(&self.launch, self.scratch).map_err(failed)?;
        if others > 0 {
            let crew = Arc::downgrade(self);
            thread::Builder::new().spawn(move || end_a_spare(&crew)).map_err(failed)?;
        }
        Ok(Member { process, seats: 0, reserved: None, closes: None, lost: 0, last_used: Instant::now() })
    }

    fn members(&self) -> MutexGuard<'_, Vec<Member>> {
        locked(&self.members)
    }

    fn wait<'a>(&self, members: MutexGuard<'a, Vec<Member>>) -> MutexGuard<'a, Vec<Member>> {
        self.seat_freed.wait_timeout(members, Call::POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0
    }
}

/// Runs once for each worker that was started beside another, until there is one fewer or only one.
fn end_a_spare(crew: &Weak<Crew>) {
    loop {
        thread::sleep(SPARE_LIFE / 4);
        let Some(crew) = crew.upgrade() else { return };
        let mut members = crew.members();
        if members.len() <= 1 {
            return;
        }
        let is_spare = |member: &Member| member.seats == 0 && member.last_used.elapsed() >= SPARE_LIFE;
        if let Some(place) = members.iter().rposition(is_spare) {
            let _spare = members.remove(place);
            // Its end takes a moment, which no request need wait for.
            return drop(members);
        }
    }
}

impl Member {
    fn is_open(&self) -> bool {
        !self.process.is_dead() && self.closes.is_none_or(|closes| Instant::now() < closes)
    }
}

impl Seat {
    /// The request was withdrawn and goes on, so the worker must be killed.
    pub(crate) fn report_stuck(&self) {
        let mut members = self.crew.members();
        let member = self.member(&mut members);
        member.lost += 1;
        let now = Instant::now();
        member.closes = if member.lost < MAX_STUCK { member.closes.or(Some(now + STUCK_LIFE)) } else { Some(now) };
    }

    /// The worker has died, or is of no more use to anyone.
    pub(crate) fn end_worker(&self) -> Death {
        let cause = self.process.end();
        let mut members = self.crew.members();
        let member = self.member(&mut members);
        // Each request that dies with it stays counted, so that the last to notice does not take the blame.
        member.lost += 1;
        Death { cause, shared: member.lost > 1 || (!self.alone && member.seats > 1) }
    }

    fn member<'a>(&self, members: &'a mut [Member]) -> &'a mut Member {
        let own = members.iter_mut().find(|member| Arc::ptr_eq(&member.process, &self.process));
        own.expect("a member stays while it has a seat")
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut members = self.crew.members();
        let member = self.member(&mut members);
        if member.seats == 1 && member.closes.is_some() {
            // It stays a member until it is gone, since it may hold files that the next one needs.
            member.closes = Some(Instant::now());
            drop(members);
            self.process.end();
            members = self.crew.members();
        }
        let member = self.member(&mut members);
        member.seats -= 1;
        if member.seats == 0 || self.alone {
            member.reserved = None;
        }
        member.last_used = Instant::now();
        members.retain(|member| member.seats > 0 || !member.process.is_dead());
        self.crew.seat_freed.notify_all();
    }
}
