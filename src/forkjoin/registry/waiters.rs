//! The threads that are asleep until stolen work ends, and how they get their permits back.
//!
//! A waiter may run only what it waits for, so while it sleeps its permit would idle beside any other
//! work. It therefore *gives up* the permit. It is woken with one, so that it neither waits for a permit
//! nor exceeds the pool's bound:
//!
//! - A thread that forks something which the waiter may run wakes it only if some permit is asleep.
//! - The thread that completes the awaited work gives it a free permit, or else its own, as the last to
//!   reach a sync does in Cilk.
//!
//! Sleepers are kept in a hash table, by the address of what they wait for. The work is marked done, and
//! a waiter decides to give up its permit, under the lock of that address's bucket. So either the waiter
//! sees that the work is done and keeps its permit, or the thread that completes it sees the waiter.
//! A fork is the exception: it is marked done just before, so its joiner may have to share a permit. So
//! may a waiter whose work is completed by a thread that has none to give.
//!
//! The completing thread at first only *promises* its own permit. It may be a waiter itself, for work that the
//! sleeper is about to finish, and must be in the table before the sleeper can run.

use std::cell::Cell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::permits::Permit;
use crate::sync::atomic::{AtomicUsize, Ordering, fence};
use crate::sync::{Mutex, Parker};

pub(crate) struct Waiters {
    /// How many are searching or asleep.
    idle: CachePadded<AtomicUsize>,
    /// How many are in the table.
    asleep: CachePadded<AtomicUsize>,
    /// How many of those have not given up their permits, and so must hear of every fork.
    watching: CachePadded<AtomicUsize>,
    /// A power of two long.
    buckets: Box<[CachePadded<Bucket>]>,
}

#[derive(Default)]
struct Bucket {
    sleepers: Mutex<Vec<Sleeper>>,
    /// Their number, for reading without the lock.
    len: AtomicUsize,
}

struct Sleeper {
    address: usize,
    parker: Arc<Parker>,
    permit: SleepersPermit,
}

#[derive(Clone, Copy)]
enum SleepersPermit {
    /// It has kept its own, or runs without one.
    NotNeeded,
    /// Likewise, and it has been woken to help, so it should not give its permit up.
    Roused,
    /// It would prefer the one with this index.
    Needed(usize),
    Promised,
    Given(Permit),
}

/// What the thread that completes some work can do for its waiter.
pub(crate) enum Offer {
    Free(Permit),
    /// Its own permit, later.
    Own,
    Nothing,
}

/// The duty to hand a permit to the sleeper on this address.
#[must_use]
#[derive(Clone, Copy)]
pub(crate) struct Promise(usize);

impl Waiters {
    pub(super) fn new(workers: usize) -> Self {
        // A model must not depend on addresses.
        let buckets = if cfg!(forkweave_loom) {
            1
        } else {
            (2 * workers).next_power_of_two()
        };
        Self {
            idle: CachePadded::default(),
            asleep: CachePadded::default(),
            watching: CachePadded::default(),
            buckets: (0..buckets).map(|_| CachePadded::default()).collect(),
        }
    }

    #[inline]
    pub(crate) fn any_idle(&self) -> bool {
        self.idle.load(Ordering::Relaxed) > 0
    }

    /// Counts the caller as idle during `f`.
    pub(crate) fn while_idle<R>(&self, f: impl FnOnce() -> R) -> R {
        self.idle.fetch_add(1, Ordering::Relaxed);
        let result = f();
        self.idle.fetch_sub(1, Ordering::Relaxed);
        result
    }

    /// It is only a hint, unless the caller has fenced.
    pub(crate) fn any_asleep(&self) -> bool {
        self.asleep.load(Ordering::Relaxed) > 0
    }

    fn bucket(&self, address: usize) -> &Bucket {
        // A simulation must not depend on where the system has put its pages.
        let address = if cfg!(forkweave_sim) {
            address % 4096
        } else {
            address
        };
        // Fibonacci hashing, since threads' stacks differ only in their high bits.
        let hash = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        &self.buckets[hash as usize & (self.buckets.len() - 1)]
    }

    /// Calls `f` under the lock, with the sleeper on `address`. Each piece of work has one waiter at most.
    fn with_sleeper<R>(&self, address: usize, f: impl FnOnce(Option<&mut Sleeper>) -> R) -> R {
        let mut sleepers = self.bucket(address).sleepers.lock();
        f(sleepers.iter_mut().find(|it| it.address == address))
    }

    /// The caller has fenced.
    pub(super) fn any_watching(&self) -> bool {
        self.watching.load(Ordering::Relaxed) > 0
    }

    /// Enters the caller in the table. If it `watches`, then until it asks for a permit, `parker` is
    /// unparked whenever part of `address` is announced. It should look once more before it sleeps.
    pub(crate) fn register(
        &self,
        address: usize,
        parker: &Arc<Parker>,
        watches: bool,
    ) -> Registration<'_> {
        let bucket = self.bucket(address);
        bucket.sleepers.lock().push(Sleeper {
            address,
            parker: Arc::clone(parker),
            permit: SleepersPermit::NotNeeded,
        });
        bucket.len.fetch_add(1, Ordering::Relaxed);
        self.asleep.fetch_add(1, Ordering::Relaxed);
        if watches {
            self.watching.fetch_add(1, Ordering::Relaxed);
        }
        // Pairs with the fence before those counts are read: the caller sees the work, or its maker sees us.
        fence(Ordering::SeqCst);
        Registration {
            waiters: self,
            address,
            watches: Cell::new(watches),
        }
    }

    /// Wakes the sleeper on `address` to help, unless it needs a permit and `take_permit` finds none.
    /// The caller has fenced.
    pub(super) fn wake_to_help(
        &self,
        address: usize,
        take_permit: impl FnOnce(usize) -> Option<Permit>,
    ) {
        if self.bucket(address).len.load(Ordering::Relaxed) > 0 {
            let parker = self.with_sleeper(address, |sleeper| sleeper?.rouse(take_permit));
            parker.inspect(|parker| parker.unpark());
        }
    }

    /// The same for every sleeper. The caller has fenced.
    pub(super) fn wake_all(&self, take_permit: impl Fn(usize) -> Option<Permit>) {
        for bucket in self.buckets.iter().take_while(|_| self.any_asleep()) {
            (bucket.sleepers.lock().iter_mut())
                .filter_map(|sleeper| sleeper.rouse(&take_permit))
                .for_each(|parker| parker.unpark());
        }
    }

    /// Calls `mark_done`, which says whether the work at `address` is now complete. If so, and its waiter
    /// needs a permit, passes it what `offer` gives. The caller then unparks the waiter.
    pub(crate) fn complete(
        &self,
        address: usize,
        mark_done: impl FnOnce() -> bool,
        offer: impl FnOnce(usize) -> Offer,
    ) -> Option<Promise> {
        self.with_sleeper(address, |sleeper| {
            let sleeper = mark_done().then_some(sleeper)??;
            let SleepersPermit::Needed(preferred) = sleeper.permit else {
                return None;
            };
            sleeper.permit = match offer(preferred) {
                Offer::Free(permit) => SleepersPermit::Given(permit),
                Offer::Own => SleepersPermit::Promised,
                Offer::Nothing => return None,
            };
            matches!(sleeper.permit, SleepersPermit::Promised).then_some(Promise(address))
        })
    }

    pub(crate) fn keep_promise(&self, Promise(address): Promise, permit: Permit) {
        let parker = self.with_sleeper(address, |sleeper| {
            let sleeper = sleeper.expect("a sleeper waits for what it was promised");
            sleeper.permit = SleepersPermit::Given(permit);
            Arc::clone(&sleeper.parker)
        });
        parker.unpark();
    }
}

impl Sleeper {
    /// Returns what to unpark, if the sleeper now has all that it needs to run.
    fn rouse(&mut self, take_permit: impl FnOnce(usize) -> Option<Permit>) -> Option<Arc<Parker>> {
        match self.permit {
            SleepersPermit::NotNeeded => self.permit = SleepersPermit::Roused,
            SleepersPermit::Needed(preferred) => {
                self.permit = SleepersPermit::Given(take_permit(preferred)?);
            }
            _ => return None,
        }
        Some(Arc::clone(&self.parker))
    }
}

/// A waiter's entry in the table, until this is dropped.
pub(crate) struct Registration<'a> {
    waiters: &'a Waiters,
    address: usize,
    watches: Cell<bool>,
}

/// What a waiter that has given up its permit finds when it wakes.
pub(crate) enum Awakening {
    Given(Permit),
    /// The work is done, but the thread that completed it had no permit to give.
    DoneWithoutPermit,
    TooSoon,
}

impl Registration<'_> {
    fn with_permit<R>(&self, f: impl FnOnce(&mut SleepersPermit) -> R) -> R {
        (self.waiters).with_sleeper(self.address, |own| {
            f(&mut own.expect("it is registered").permit)
        })
    }

    fn stop_watching(&self) {
        if self.watches.take() {
            self.waiters.watching.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// Asks to be woken with a permit, by preference `index`. Returns false if the work `is_done`,
    /// or there is some to help with. `release_own` runs under the lock, so that whoever finds the
    /// waiter in need of a permit also finds that one free.
    pub(crate) fn ask_for_permit(
        &self,
        index: usize,
        is_done: impl FnOnce() -> bool,
        release_own: impl FnOnce(),
    ) -> bool {
        self.with_permit(|permit| {
            let is_needed = !is_done() && !matches!(permit, SleepersPermit::Roused);
            if is_needed {
                *permit = SleepersPermit::Needed(index);
                self.stop_watching();
                release_own();
            }
            is_needed
        })
    }

    /// Unless the result is `TooSoon`, nobody will give the waiter a permit from now on.
    pub(crate) fn check(
        &self,
        is_done: impl FnOnce() -> bool,
        take_permit: impl FnOnce(usize) -> Option<Permit>,
    ) -> Awakening {
        self.with_permit(|permit| {
            let awakening = match *permit {
                SleepersPermit::Given(given) => Awakening::Given(given),
                SleepersPermit::Needed(_) if is_done() => Awakening::DoneWithoutPermit,
                SleepersPermit::Needed(preferred) if let Some(free) = take_permit(preferred) => {
                    Awakening::Given(free)
                }
                _ => return Awakening::TooSoon,
            };
            *permit = SleepersPermit::NotNeeded;
            awakening
        })
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let bucket = self.waiters.bucket(self.address);
        bucket
            .sleepers
            .lock()
            .retain(|it| it.address != self.address);
        bucket.len.fetch_sub(1, Ordering::Relaxed);
        self.stop_watching();
        self.waiters.asleep.fetch_sub(1, Ordering::Relaxed);
    }
}
