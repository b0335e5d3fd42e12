//! The record of every job, value and panic in one program.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use forkweave::Panic;

use crate::campaign::{PATIENCE, Totals};

/// All accesses are relaxed, so that the ledger lends the library no ordering.
#[derive(Default)]
pub struct Ledger {
    entries: boxcar::Vec<Entry>,
    forks: AtomicU64,
}

struct Entry {
    kind: Kind,
    /// The operation that it came from.
    origin: &'static str,
    /// A job has run, or a panic has been reported.
    used: AtomicBool,
    /// The library said, or was entitled not to say, why it went unused.
    excused: AtomicBool,
    dropped: AtomicBool,
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.kind, self.origin)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Job,
    Value,
    Panic,
}

/// Names an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(usize);

impl Ledger {
    pub fn open(self: &Arc<Self>, kind: Kind, origin: &'static str) -> Tracked {
        let id = Id(self.entries.push(Entry {
            kind,
            origin,
            used: AtomicBool::new(false),
            excused: AtomicBool::new(false),
            dropped: AtomicBool::new(false),
        }));
        let ledger = Arc::clone(self);
        Tracked { ledger, id, origin }
    }

    pub fn count_forks(&self, forks: usize) {
        self.forks.fetch_add(forks as u64, Relaxed);
    }

    /// The job may or may not run.
    pub fn excuse(&self, id: Id) {
        self.entries[id.0].excused.store(true, Relaxed);
    }

    /// The job has not run, and never may.
    pub fn forbid(&self, id: Id) {
        let entry = &self.entries[id.0];
        assert!(!entry.used.swap(true, Relaxed), "disowned: {entry:?}");
    }

    #[track_caller]
    pub fn assert_dropped(&self, id: Id) {
        let entry = &self.entries[id.0];
        assert!(entry.dropped.load(Relaxed), "still alive: {entry:?}");
    }

    /// Waits until every job, value, hook and context has let go of the ledger, and checks it.
    pub fn close(mut self: Arc<Self>) -> Totals {
        let start = Instant::now();
        loop {
            match Arc::try_unwrap(self) {
                Ok(ledger) => return ledger.audit(),
                Err(shared) => self = shared,
            }
            if start.elapsed() > PATIENCE / 2 {
                self.audit();
                panic!("a hook or a context has leaked");
            }
            thread::sleep(Duration::from_micros(50));
        }
    }

    fn audit(&self) -> Totals {
        let mut jobs = 0;
        for (index, entry) in &self.entries {
            self.assert_dropped(Id(index));
            let settled = entry.used.load(Relaxed) || entry.excused.load(Relaxed);
            assert!(settled || entry.kind == Kind::Value, "lost: {entry:?}");
            jobs += u64::from(entry.kind == Kind::Job);
        }
        let forks = self.forks.load(Relaxed);
        Totals { jobs, forks }
    }
}

/// The owner of an entry, which must be dropped exactly once.
pub struct Tracked {
    ledger: Arc<Ledger>,
    pub id: Id,
    pub origin: &'static str,
}

impl Tracked {
    pub fn use_once(&self) {
        let entry = &self.ledger.entries[self.id.0];
        assert!(!entry.used.swap(true, Relaxed), "used twice: {entry:?}");
    }

    /// Panics with a payload that must reach a waiter or a handler.
    pub fn throw(&self) -> ! {
        panic::resume_unwind(Box::new(self.ledger.open(Kind::Panic, self.origin)))
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let entry = &self.ledger.entries[self.id.0];
        let again = entry.dropped.swap(true, Relaxed);
        assert!(!again, "dropped twice: {entry:?}");
    }
}

fn report(payload: Box<dyn Any + Send>) {
    let injected = payload.downcast::<Tracked>();
    injected.expect("the panic was injected").use_once();
}

pub fn report_panic(panic: Panic) {
    report(panic.into_payload());
}

/// Runs `body`, and enters its panic as reported.
pub fn catch<T>(body: impl FnOnce() -> T) -> Option<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    outcome.map_err(report).ok()
}
