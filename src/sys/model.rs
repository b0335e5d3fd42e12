//! The system as loom's models see it: no CPUs to pin to, and a barrier of the model's choosing.
//!
//! Each thread has a word of its own. A light barrier is a read-modify-write of that word, and a
//! heavy one is a read-modify-write of them all, so of a light and a heavy barrier one happens
//! before the other. That is all that the real pair promises: in particular a light barrier orders
//! nothing against another light one, or against a plain fence.

use std::cell::Cell;

use crate::sync::atomic::{AtomicU8, Ordering};

/// What the system does when it is asked for a process-wide barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Barrier {
    Granted,
    /// There is none, so every push and pop is fenced.
    Absent,
    /// Registration succeeds, and every barrier is then refused.
    Refused,
}

// loom runs all of a model's threads on the test's own, so these belong to one model.
std::thread_local! {
    static BARRIER: Cell<Barrier> = const { Cell::new(Barrier::Granted) };
    static WORDS_TAKEN: Cell<usize> = const { Cell::new(0) };
}

loom::lazy_static! {
    static ref WORDS: [AtomicU8; loom::MAX_THREADS - 1] = Default::default();
}

loom::thread_local! {
    static OWN_WORD: usize = WORDS_TAKEN.replace(WORDS_TAKEN.get() + 1);
}

/// Begins one run of a model, before it has started a thread.
pub(crate) fn boot(barrier: Barrier) {
    BARRIER.set(barrier);
    WORDS_TAKEN.set(0);
    let _ = &*WORDS;
    super::barrier::register();
}

pub(super) fn light_barrier() {
    if register_barrier() {
        WORDS[OWN_WORD.with(|&index| index)].swap(0, Ordering::AcqRel);
    }
}

fn interrupt_all() -> bool {
    for word in &*WORDS {
        word.swap(0, Ordering::AcqRel);
    }
    true
}

pub(super) fn register_barrier() -> bool {
    BARRIER.get() != Barrier::Absent
}

pub(super) fn process_barrier() -> bool {
    BARRIER.get() == Barrier::Granted && interrupt_all()
}

pub(crate) fn allowed_cpus() -> Vec<usize> {
    Vec::new()
}

pub(crate) fn current_cpu() -> Option<usize> {
    None
}

pub(crate) fn pin_for_now(_cpu: usize) -> Option<()> {
    None
}

pub(crate) fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    f()
}
