//! What the loom models share. Run them with
//! `RUSTFLAGS="--cfg forkweave_loom" cargo test --release --lib models`.
//!
//! A model states that nothing hangs by blocking on a [`Latch`]: loom reports a lost wake-up as a
//! deadlock. It states that one thing happens before another by touching a [`Witness`] in both.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::io::{Write, stderr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};

use super::thread::{Builder, JoinHandle};
use super::{Parker, UnsafeCell};
use crate::sys::model::{Barrier, boot};

/// In words. loom's default is too small for a pool.
pub(crate) const STACK_SIZE: usize = 1 << 15;

std::thread_local! {
    static IN_MODEL: Cell<bool> = const { Cell::new(false) };
}

/// Runs `model` in each interleaving that has at most so many preemptions, or as many as
/// `LOOM_MAX_PREEMPTIONS` says.
pub(crate) fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    check_with(&[Barrier::Granted], preemptions, model);
}

/// As [`check`], on a system with each of `barriers` in turn.
pub(crate) fn check_with(
    barriers: &[Barrier],
    preemptions: usize,
    model: impl Fn() + Send + Sync + 'static,
) {
    abort_on_panic();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    let model = Arc::new(model);
    for &barrier in barriers {
        let runs = Arc::new(AtomicUsize::new(0));
        let (model, counter) = (Arc::clone(&model), Arc::clone(&runs));
        builder.check(move || {
            counter.fetch_add(1, Ordering::Relaxed);
            boot(barrier);
            let model = Arc::clone(&model);
            spawn(move || model()).join().unwrap();
        });
        println!("{barrier:?}: {runs:?} interleavings");
    }
}

/// loom reports a fault by panicking, which the code under test might contain as it would a user's.
fn abort_on_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IN_MODEL.get() {
                return usual(panic);
            }
            let test = std::thread::current();
            // Not `eprintln`, whose output the test harness holds back.
            let _ = writeln!(stderr(), "{} {panic}", test.name().unwrap_or("a model"));
            std::process::abort();
        }));
    });
    IN_MODEL.set(true);
}

pub(crate) fn spawn<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    Builder::new().stack_size(STACK_SIZE).spawn(f).unwrap()
}

/// Blocks one thread, without the pool's knowledge, until another opens it.
#[derive(Clone)]
pub(crate) struct Latch(Arc<Parker>);

impl Latch {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Parker::new()))
    }

    pub(crate) fn open(&self) {
        self.0.unpark();
    }

    pub(crate) fn wait(&self) {
        self.0.park();
    }
}

/// A counter in plain memory, so that loom objects to any two uses that are not ordered.
#[derive(Clone)]
pub(crate) struct Witness(Arc<UnsafeCell<usize>>);

// SAFETY: loom runs one thread at a time, and checks each access.
unsafe impl Send for Witness {}
// SAFETY: as above.
unsafe impl Sync for Witness {}

impl Witness {
    #[expect(clippy::arc_with_non_send_sync)]
    pub(crate) fn new() -> Self {
        Self(Arc::new(UnsafeCell::new(0)))
    }

    pub(crate) fn touch(&self) {
        // SAFETY: as for `Send`.
        self.0.with_mut(|count| unsafe { *count += 1 });
    }

    /// How often it has been touched. Reads need no order among themselves.
    pub(crate) fn count(&self) -> usize {
        // SAFETY: as for `Send`.
        self.0.with(|count| unsafe { *count })
    }
}
