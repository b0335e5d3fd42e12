//! Stands in for crossbeam-deque, whose atomics the simulated machine cannot see.
//!
//! Each operation pays for the accesses that the real one makes to its two indices and to a slot.
//! It then takes effect in one step, so races inside crossbeam are not explored.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_utils::CachePadded;
use machine::sync::atomic::Ordering::{Relaxed, SeqCst};
use machine::sync::atomic::{AtomicUsize, fence};

const SLOTS: usize = 64;

pub enum Steal<T> {
    Empty,
    Success(T),
    Retry,
}

impl<T> Steal<T> {
    pub fn success(self) -> Option<T> {
        match self {
            Self::Success(item) => Some(item),
            Self::Empty | Self::Retry => None,
        }
    }
}

/// The queue that any thread may push to, and the state that a deque's two ends share.
pub struct Injector<T> {
    front: CachePadded<AtomicUsize>,
    back: CachePadded<AtomicUsize>,
    /// Only their cache lines matter.
    slots: Box<[AtomicUsize; SLOTS]>,
    /// Never held across a simulated access.
    items: Mutex<VecDeque<T>>,
}

impl<T> Default for Injector<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Injector<T> {
    pub fn new() -> Self {
        Self {
            front: CachePadded::default(),
            back: CachePadded::default(),
            slots: Box::new([const { AtomicUsize::new(0) }; SLOTS]),
            items: Mutex::default(),
        }
    }

    fn items(&self) -> MutexGuard<'_, VecDeque<T>> {
        self.items.lock().expect("nothing panics under this lock")
    }

    #[track_caller]
    pub fn len(&self) -> usize {
        self.front.load(Relaxed);
        self.back.load(Relaxed);
        self.items().len()
    }

    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[track_caller]
    pub fn push(&self, item: T) {
        let back = self.back.fetch_add(1, SeqCst);
        self.slots[back % SLOTS].fetch_or(1, SeqCst);
        self.items().push_back(item);
    }

    #[track_caller]
    pub fn steal(&self) -> Steal<T> {
        let front = self.front.load(Relaxed);
        fence(SeqCst);
        if self.is_empty() {
            return Steal::Empty;
        }
        self.slots[front % SLOTS].load(Relaxed);
        match (self.front).compare_exchange(front, front + 1, SeqCst, Relaxed) {
            Ok(_) => self
                .items()
                .pop_front()
                .map_or(Steal::Empty, Steal::Success),
            Err(_) => Steal::Retry,
        }
    }
}

/// The thieves' end of a deque.
pub type Stealer<T> = Arc<Injector<T>>;

/// The owner's end of a deque.
pub struct Worker<T>(Stealer<T>);

impl<T> Worker<T> {
    pub fn new_lifo() -> Self {
        Self(Arc::default())
    }

    pub fn stealer(&self) -> Stealer<T> {
        Arc::clone(&self.0)
    }

    #[track_caller]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[track_caller]
    pub fn push(&self, item: T) {
        let back = self.0.front.load(Relaxed) + self.0.items().len();
        self.0.slots[back % SLOTS].store(1, Relaxed);
        self.0.back.store(back + 1, Relaxed);
        self.0.items().push_back(item);
    }

    #[track_caller]
    pub fn pop(&self) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        self.0.back.store(0, Relaxed);
        fence(SeqCst);
        self.0.front.load(Relaxed);
        self.0.items().pop_back()
    }
}
