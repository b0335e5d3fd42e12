//! ScopeWith a place to a spare thread while its holder is blocked.

use crate::activity::Activity;
use crate::forkjoin::registry::permits::Afterwards;
use crate::forkjoin::worker::context::WorkerContext;
use crate::sync::atomic::Ordering;
use crate::{sys, task};

/// Runs `f`, which may block, while another thread uses this one's place in the pool.
///
/// Use it for I/O and for a `block_on`. At most
/// [`max_spares`](crate::ForkJoinPoolBuilder::max_spares) threads stand in at a time. `f` has all
/// the process's CPUs, even in a pool whose jobs run [pinned](crate::Pinning::Cores). Outside a pool
/// this just calls `f`.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(1)?;
/// let (send, receive) = std::sync::mpsc::channel();
/// let reader = pool.spawn(move || forkweave::blocking(|| receive.recv()));
/// pool.spawn(move || send.send("the only place was lent"));
/// assert!(reader.wait()?.is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    if WorkerContext::with_current(|cx| cx.is_none()) {
        return f();
    }
    task::lend_while(|| sys::unpinned(f))
}

/// The [`Lender`](task::Lender) of every thread that is in a pool.
pub(in crate::forkjoin) fn lend(wait: &mut dyn FnMut()) {
    WorkerContext::with_current(|cx| {
        let lender = cx.filter(|cx| cx.lend_place());
        scopeguard::defer! { lender.inspect(|cx| _ = cx.resume_place()); }
        Activity::Blocked.during(wait);
    });
}

impl WorkerContext<'_> {
    /// Returns false if the thread held no place.
    pub(in crate::forkjoin) fn lend_place(&self) -> bool {
        let Some(place) = self.tenure.get().and(self.place.get()) else {
            return false;
        };
        self.set_tenure(None);
        // With nothing hidden in our seat, a spare is started only if there is work for it.
        self.expose_frames();
        self.scheduler.injector.note_loan();
        self.set_away(place, true);
        if self.scheduler.places.release(place, Afterwards::Sleep) {
            self.scheduler.ensure_searcher(None);
        }
        true
    }

    /// Takes the place back, without waiting for it to be free. Returns false if none was lent.
    pub(in crate::forkjoin) fn resume_place(&self) -> bool {
        let Some(place) = self.place.get().filter(|_| self.tenure.get().is_none()) else {
            return false;
        };
        let scheduler = self.scheduler;
        self.set_tenure(Some(scheduler.places.resume(place)));
        self.set_away(place, false);
        scheduler.injector.note_return();
        scheduler.ensure_searcher(None);
        true
    }

    fn set_away(&self, place: usize, away: bool) {
        if self.worker.is_some() {
            self.scheduler.places.all()[place]
                .worker_away
                .store(away, Ordering::Relaxed);
        }
    }
}
