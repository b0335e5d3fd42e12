//! Producers that wait for room, whether they block or await.
//!
//! Producers of one kind and one key need the same thing, and form a *line*. Only the first of each
//! line is a *candidate* for waking. Candidates are indexed by their [`Need`], so that finding one
//! never scans producers that would be refused again.
//!
//! The index is lazy. It may list a candidate under an easier need than its true one, which `find`
//! corrects when it gets there. A harder one would lose a wake-up, so whenever a key's queue gets
//! shorter, [`WaitingProducers::reconsider`] lists its candidates under the easiest need again.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;

use super::placement::{Need, RoomRequest};
use crate::executor::queue::Key;

/// A thread that is woken is sure to come back. A future may never be polled again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ProducerKind {
    Thread,
    Future,
}

/// Sorts by line and then by arrival. A producer keeps its id if it is woken and finds the room
/// gone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProducerId {
    kind: ProducerKind,
    key: Option<Key>,
    arrival: u64,
}

#[derive(Default)]
pub(super) struct WaitingProducers {
    lines: BTreeMap<ProducerId, (RoomRequest, Waker)>,
    /// The first of each line, by need and arrival, unless its key queue is known to be full.
    candidates: BTreeMap<(ProducerKind, Need, u64), ProducerId>,
    arrivals: u64,
    /// How many futures have been woken since one last came back.
    unpolled_futures: usize,
}

impl WaitingProducers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn unpolled_futures(&self) -> usize {
        self.unpolled_futures
    }

    pub fn new_id(&mut self, kind: ProducerKind, key: Option<Key>) -> ProducerId {
        self.arrivals += 1;
        let arrival = self.arrivals;
        ProducerId { kind, key, arrival }
    }

    pub fn insert(&mut self, producer: ProducerId, request: RoomRequest, waker: Waker) {
        self.change_line(producer.kind, producer.key, |lines| {
            lines.insert(producer, (request, waker))
        });
    }

    /// For a producer that has come back, or is going. Gives its waker if it had not been woken.
    pub fn withdraw(&mut self, producer: ProducerId) -> Option<Waker> {
        let waker = self.remove(producer);
        if producer.kind == ProducerKind::Future && waker.is_none() {
            self.unpolled_futures = 0;
        }
        waker
    }

    /// Takes a producer out of line, to be woken.
    pub fn take_waker(&mut self, producer: ProducerId) -> Option<Waker> {
        self.unpolled_futures += usize::from(producer.kind == ProducerKind::Future);
        self.remove(producer)
    }

    pub fn take_all_wakers(&mut self) -> Vec<Waker> {
        self.candidates.clear();
        let lines = mem::take(&mut self.lines).into_values();
        lines.map(|(_, waker)| waker).collect()
    }

    /// Notes that the producers for `key` may need less than they did.
    pub fn reconsider(&mut self, key: Key) {
        for kind in [ProducerKind::Thread, ProducerKind::Future] {
            self.change_line(kind, Some(key), |_| ());
        }
    }

    /// The most senior producer of a kind that would be admitted. `need_of` gives `None` for one
    /// whose key queue is full.
    pub fn find(
        &mut self,
        kind: ProducerKind,
        is_met: impl Fn(Need) -> bool,
        need_of: impl Fn(RoomRequest) -> Option<Need>,
    ) -> Option<ProducerId> {
        loop {
            let first_with = |need| {
                let range = (kind, need, 0)..=(kind, need, u64::MAX);
                let (_, &producer) = self.candidates.range(range).next()?;
                Some((need, producer))
            };
            let met = Need::ALL.into_iter().filter(|&need| is_met(need));
            let firsts = met.filter_map(first_with);
            let (filed, producer) = firsts.min_by_key(|(_, producer)| producer.arrival)?;
            let need = need_of(self.lines[&producer].0);
            if need.is_some_and(&is_met) {
                return Some(producer);
            }
            self.candidates.remove(&(kind, filed, producer.arrival));
            (self.candidates).extend(need.map(|need| ((kind, need, producer.arrival), producer)));
        }
    }

    fn remove(&mut self, producer: ProducerId) -> Option<Waker> {
        let removed =
            self.change_line(producer.kind, producer.key, |lines| lines.remove(&producer));
        removed.map(|(_, waker)| waker)
    }

    /// Makes a change, and files whoever is then first in the line under the easiest need.
    fn change_line<R>(
        &mut self,
        kind: ProducerKind,
        key: Option<Key>,
        change: impl FnOnce(&mut BTreeMap<ProducerId, (RoomRequest, Waker)>) -> R,
    ) -> R {
        let producer = |arrival| ProducerId { kind, key, arrival };
        let line = producer(0)..=producer(u64::MAX);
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
    use crate::executor::queue::Route;

    #[test]
    fn producers_that_cannot_be_answered_are_not_examined_again() {
        const PRODUCERS: u64 = 2000;
        for keys in [1, PRODUCERS] {
            let mut producers = WaitingProducers::default();
            let (examined, eased) = (Cell::new(0), Cell::new(None));
            let need_of = |request: RoomRequest| {
                examined.set(examined.get() + 1);
                (request.route.key() == eased.get()).then_some(Need::Room)
            };
            let ids = Vec::from_iter((0..PRODUCERS).map(|producer| {
                let mut request = RoomRequest::new(Route::default());
                request.route.set_key(producer % keys);
                let producer = producers.new_id(ProducerKind::Future, request.route.key());
                producers.insert(producer, request, Waker::noop().clone());
                assert!(
                    producers
                        .find(ProducerKind::Future, |_| true, need_of)
                        .is_none()
                );
                producer
            }));
            for producer in ids {
                eased.set(producer.key);
                producers.reconsider(producer.key.unwrap());
                assert!(producers.find(ProducerKind::Future, |_| true, need_of) == Some(producer));
                assert!(producers.take_waker(producer).is_some());
            }
            assert!(producers.is_empty() && producers.candidates.is_empty());
            assert!(examined.get() <= 2 * PRODUCERS);
        }
    }
}
