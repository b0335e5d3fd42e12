//! Producers that wait for room, whether they block or await.

use std::collections::BTreeMap;
use std::task::Waker;

use crate::executor::queue::Route;

/// What a producer asks of the pool.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub route: Route,
    /// Cleared once the system has refused it a thread.
    pub may_start_thread: bool,
    /// The producer is one of the pool's workers, and takes no task while it waits.
    pub blocks_worker: bool,
}

/// A place in line, which a producer keeps if it is woken and finds the room gone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seniority(u64);

#[derive(Default)]
pub(super) struct Waiters {
    line: BTreeMap<Seniority, (Request, Waker)>,
    arrivals: u64,
    workers: usize,
}

impl Waiters {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    /// How many of the pool's own workers are in line.
    pub fn workers(&self) -> usize {
        self.workers
    }

    pub fn arrive(&mut self) -> Seniority {
        self.arrivals += 1;
        Seniority(self.arrivals)
    }

    pub fn insert(&mut self, seniority: Seniority, request: Request, waker: Waker) {
        self.workers += usize::from(request.blocks_worker);
        self.line.insert(seniority, (request, waker));
    }

    pub fn remove(&mut self, seniority: Seniority) -> Option<Waker> {
        let (request, waker) = self.line.remove(&seniority)?;
        self.workers -= usize::from(request.blocks_worker);
        Some(waker)
    }

    /// The most senior producer that `selects` picks.
    pub fn find(&self, selects: impl Fn(Request) -> bool) -> Option<Seniority> {
        let mut line = self.line.iter();
        line.find_map(|(&seniority, (request, _))| selects(*request).then_some(seniority))
    }
}
