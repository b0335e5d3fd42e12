//! Lending a place to a spare thread while its holder is blocked.

use super::places::Then;
use super::runner::Runner;
use crate::activity::Activity;
use crate::sync::atomic::Ordering;
use crate::{sys, task};

/// Runs `f`, which may block, while another thread uses this one's place in the pool.
///
/// Use it for I/O, for a `block_on`, and for starting threads or processes: `f` has all the CPUs
/// that the process has, where a pinned worker would pass on only its own. At most
/// [`max_spares`](crate::ForkJoinPoolBuilder::max_spares) threads stand in at a time. Outside a pool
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
    if Runner::with_current(|runner| runner.is_none()) {
        return f();
    }
    task::lend_while(|| sys::unpinned(f))
}

/// The [`Lender`](task::Lender) of every thread that is in a pool.
pub(super) fn lend(wait: &mut dyn FnMut()) {
    Runner::with_current(|runner| {
        let _loan = runner.and_then(Loan::begin);
        Activity::Blocked.during(wait);
    });
}

/// Takes the place back when dropped, without waiting for it to be free.
struct Loan<'r, 'a> {
    runner: &'r Runner<'a>,
    place: usize,
}

impl<'r, 'a> Loan<'r, 'a> {
    fn begin(runner: &'r Runner<'a>) -> Option<Self> {
        runner.tenure.take()?;
        let loan = Self {
            runner,
            place: runner.place.get()?,
        };
        // With nothing hidden in our seat, a spare is started only if there is work for it.
        runner.expose_frames();
        loan.set_away(true);
        if runner.scheduler.places.release(loan.place, Then::Sleep) {
            runner.scheduler.keep_watch(None);
        }
        Some(loan)
    }

    fn set_away(&self, away: bool) {
        if self.runner.worker.is_some() {
            self.runner.scheduler.places.all()[self.place]
                .worker_away
                .store(away, Ordering::Relaxed);
        }
    }
}

impl Drop for Loan<'_, '_> {
    fn drop(&mut self) {
        let scheduler = self.runner.scheduler;
        self.runner
            .tenure
            .set(Some(scheduler.places.resume(self.place)));
        self.set_away(false);

        scheduler.keep_watch(None);
    }
}
