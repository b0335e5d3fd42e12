//! Producers that wait for room, whether they block or await.
//!
//! Those of one kind and one key need the same thing, so only the most senior of each such *line*
//! is a candidate for waking. Candidates are filed by what they need. Finding one therefore never
//! passes over producers that cannot be answered.
//!
//! A candidate may be filed under less than it needs, which is put right when it is next in turn.
//! It must never be filed under more, so [`Waiters::reconsider`] follows each change that eases a
//! key.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;

use crate::executor::queue::{Key, Route};

/// What a producer asks of the pool.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub route: Route,
    /// Cleared once the system has refused it a thread.
    pub may_start_thread: bool,
}

/// What would let a task in, from the easiest to come by to the hardest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    RoomOrThread,
    RoomOrIdleWorker,
    Room,
}

impl Need {
    pub const ALL: [Self; 3] = [Self::RoomOrThread, Self::RoomOrIdleWorker, Self::Room];
}

/// A thread that is woken is sure to come back. A future may never be polled again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Thread,
    Future,
}

/// A place in line, which a producer keeps if it is woken and finds the room gone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seat {
    kind: Kind,
    key: Option<Key>,
    arrival: u64,
}

#[derive(Default)]
pub(super) struct Waiters {
    lines: BTreeMap<Seat, (Request, Waker)>,
    /// The first of each line, by need and arrival, unless its lane is known to be full.
    candidates: BTreeMap<(Kind, Need, u64), Seat>,
    arrivals: u64,
    /// How many futures have been woken since one last came back.
    pub unanswered: usize,
}

impl Waiters {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn arrive(&mut self, kind: Kind, key: Option<Key>) -> Seat {
        self.arrivals += 1;
        let arrival = self.arrivals;
        Seat { kind, key, arrival }
    }

    pub fn insert(&mut self, seat: Seat, request: Request, waker: Waker) {
        self.change_line(seat.kind, seat.key, |lines| {
            lines.insert(seat, (request, waker))
        });
    }

    /// For a producer that has come back, or is going. Gives its waker if it had not been woken.
    pub fn withdraw(&mut self, seat: Seat) -> Option<Waker> {
        let waker = self.remove(seat);
        if seat.kind == Kind::Future && waker.is_none() {
            self.unanswered = 0;
        }
        waker
    }

    /// Takes a producer out of line, to be woken.
    pub fn call(&mut self, seat: Seat) -> Option<Waker> {
        self.unanswered += usize::from(seat.kind == Kind::Future);
        self.remove(seat)
    }

    pub fn call_all(&mut self) -> Vec<Waker> {
        self.candidates.clear();
        let lines = mem::take(&mut self.lines).into_values();
        lines.map(|(_, waker)| waker).collect()
    }

    /// Notes that the producers for `key` may need less than they did.
    pub fn reconsider(&mut self, key: Key) {
        for kind in [Kind::Thread, Kind::Future] {
            self.change_line(kind, Some(key), |_| ());
        }
    }

    /// The most senior producer of a kind that can be answered. `need_of` gives `None` for one
    /// whose lane is full.
    pub fn find(
        &mut self,
        kind: Kind,
        is_met: impl Fn(Need) -> bool,
        need_of: impl Fn(Request) -> Option<Need>,
    ) -> Option<Seat> {
        loop {
            let first_with = |need| {
                let range = (kind, need, 0)..=(kind, need, u64::MAX);
                let (_, &seat) = self.candidates.range(range).next()?;
                Some((need, seat))
            };
            let met = Need::ALL.into_iter().filter(|&need| is_met(need));
            let firsts = met.filter_map(first_with);
            let (filed, seat) = firsts.min_by_key(|(_, seat)| seat.arrival)?;
            let need = need_of(self.lines[&seat].0);
            if need.is_some_and(&is_met) {
                return Some(seat);
            }
            self.candidates.remove(&(kind, filed, seat.arrival));
            (self.candidates).extend(need.map(|need| ((kind, need, seat.arrival), seat)));
        }
    }

    fn remove(&mut self, seat: Seat) -> Option<Waker> {
        let removed = self.change_line(seat.kind, seat.key, |lines| lines.remove(&seat));
        removed.map(|(_, waker)| waker)
    }

    /// Makes a change, and files whoever is then first in the line under the easiest need.
    fn change_line<R>(
        &mut self,
        kind: Kind,
        key: Option<Key>,
        change: impl FnOnce(&mut BTreeMap<Seat, (Request, Waker)>) -> R,
    ) -> R {
        let seat = |arrival| Seat { kind, key, arrival };
        let line = seat(0)..=seat(u64::MAX);
        if let Some((first, _)) = self.lines.range(line.clone()).next() {
            for need in Need::ALL {
                self.candidates.remove(&(kind, need, first.arrival));
            }
        }
        let result = change(&mut self.lines);
        if let Some((&first, _)) = self.lines.range(line).next() {
            (self.candidates).insert((kind, Need::RoomOrThread, first.arrival), first);
        }
        result
    }
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn producers_that_cannot_be_answered_are_not_examined_again() {
        const PRODUCERS: u64 = 2000;
        for keys in [1, PRODUCERS] {
            let mut waiters = Waiters::default();
            let (examined, eased) = (Cell::new(0), Cell::new(None));
            let need_of = |request: Request| {
                examined.set(examined.get() + 1);
                (request.route.key() == eased.get()).then_some(Need::Room)
            };
            let seats = Vec::from_iter((0..PRODUCERS).map(|producer| {
                let mut request = Request::new(Route::default());
                request.route.set_key(producer % keys);
                let seat = waiters.arrive(Kind::Future, request.route.key());
                waiters.insert(seat, request, Waker::noop().clone());
                assert!(waiters.find(Kind::Future, |_| true, need_of).is_none());
                seat
            }));
            for seat in seats {
                eased.set(seat.key);
                waiters.reconsider(seat.key.unwrap());
                assert!(waiters.find(Kind::Future, |_| true, need_of) == Some(seat));
                assert!(waiters.call(seat).is_some());
            }
            assert!(waiters.is_empty() && waiters.candidates.is_empty());
            assert!(examined.get() <= 2 * PRODUCERS);
        }
    }
}
