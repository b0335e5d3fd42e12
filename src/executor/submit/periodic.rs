//! A task that runs again and again, behind one handle.
//!
//! A *series* is all the runs of one such task. The task behind its handle is a placeholder, which
//! stays unstarted while the series lasts. It is cancelled or discarded like any other, and is run
//! only to deliver a panic.

use std::mem;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::executor::base::{Run, RunOutcome, Runnable};
use crate::executor::pool::{ExecutorOwner, Pool, admission};
use crate::executor::queue::{TaskLocation, TimerId};
use crate::panic::{Panic, PanicHandler, Payload, catch};
use crate::sync::{Deadline, Instant, Mutex};
use crate::task::{
    self, CancelToken, CapturedContext, OwnedCancelScope, Owner, PendingTask, RejectReason,
    Rejected, Task, TaskRef, Until,
};

/// What a fixed-rate task does about the ticks that passed while it, or the pool, was busy.
///
/// ```
/// use std::time::Duration;
/// use forkweave::executor::{MissedTicks, ScheduledExecutor};
///
/// let timers = ScheduledExecutor::builder().missed_ticks(MissedTicks::CatchUp).build()?;
/// let second = Duration::from_secs(1);
/// timers.schedule_at_fixed_rate(second, second, || println!("one for every second"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTicks {
    /// Drops them. The next run is at the next tick, so the phase is kept.
    #[default]
    Skip,
    /// Runs them back to back until it has caught up, as Java does.
    CatchUp,
}

#[derive(Clone, Copy)]
pub(crate) enum Cadence {
    Rate(Duration, MissedTicks),
    Delay(Duration),
}

impl Cadence {
    /// When the run is due that follows one which was due at `last` and ended at `now`.
    fn next(self, last: Instant, now: Instant) -> Deadline {
        match self {
            Self::Delay(delay) => Deadline::since(now, delay),
            Self::Rate(period, MissedTicks::CatchUp) => Deadline::since(last, period),
            Self::Rate(period, MissedTicks::Skip) => {
                let into_period = (now - last).as_nanos() % period.as_nanos();
                Deadline::since(now, period - Duration::from_nanos_u128(into_period))
            }
        }
    }
}

/// What a series shares with its handle.
#[derive(Default)]
struct SeriesShared {
    /// Tells a run in progress that the handle has been cancelled.
    cancelled: CancelToken,
    status: Mutex<SeriesStatus>,
}

#[derive(Default)]
struct SeriesStatus {
    is_running: bool,
    /// One of the crate's own wakers, so it may be used under the lock.
    waiter: Option<Waker>,
    panic_message: String,
}

struct Series<F> {
    body: F,
    cadence: Cadence,
    due: Deadline,
    context: CapturedContext,
    pool: Arc<Pool>,
    shared: Arc<SeriesShared>,
    /// `None` once a panic has ended the series.
    pending: Option<PendingTask>,
}

pub(crate) fn schedule_periodic<F>(
    pool: &Arc<Pool>,
    initial: Duration,
    cadence: Cadence,
    body: F,
) -> Result<Task<()>, Rejected<F>>
where
    F: FnMut() + Send + 'static,
{
    let (Cadence::Rate(period, _) | Cadence::Delay(period)) = cadence;
    if period.is_zero() {
        return Err(Rejected::new(
            body,
            RejectReason::ZeroPeriod,
            pool.stats().queue_depth,
        ));
    }
    let due = Deadline::after(initial);
    let context = pool.capture_meta(|| None).context;
    let make_task = |body, timer| {
        let shared = Arc::<SeriesShared>::default();
        let (pending, handle) = new_handle(pool, timer, &shared);
        let series = Series {
            body,
            cadence,
            due,
            context,
            pool: Arc::clone(pool),
            shared,
            pending: Some(pending),
        };
        (Runnable::new(series), handle)
    };
    admission::add_timer(pool, due, true, body, make_task)
}

fn new_handle(pool: &Pool, timer: TimerId, shared: &Arc<SeriesShared>) -> (PendingTask, Task<()>) {
    let shared = Arc::clone(shared);
    let owner = SeriesOwner {
        executor: ExecutorOwner::new(pool, TaskLocation::Timer(timer)),
        shared: Arc::clone(&shared),
    };
    let deliver_panic = move || {
        let message = mem::take(&mut shared.status.lock().panic_message);
        resume_unwind(Box::new(message))
    };
    task::new(deliver_panic, owner, OwnedCancelScope::default())
}

impl<F: FnMut() + Send> Series<F> {
    fn run_body(&mut self, stop: &CancelToken) -> RunOutcome {
        let ran = mem::take(&mut self.context).run(|| {
            // Captured afresh from inside, because a context can be entered only once.
            self.context = self.pool.capture_meta(|| None).context;
            catch(|| stop.run(|| self.shared.cancelled.run(&mut self.body)))
        });
        match (ran, self.due) {
            (Ok(()), Deadline::At(last)) => self.due = self.cadence.next(last, Instant::now()),
            (Ok(()), Deadline::Never) => {}
            (Err(payload), _) => {
                let panic = Panic::new(payload);
                self.shared.status.lock().panic_message = panic.message().to_owned();
                self.pending.take().map(|pending| pending.run(stop.flag()));
                return RunOutcome::Panicked(Some(panic.into_payload()));
            }
        }
        RunOutcome::Again(self.due)
    }
}

impl<F: FnMut() + Send> Run for Series<F> {
    fn run(&mut self, stop: &CancelToken) -> RunOutcome {
        // Set before the check, so that whoever cancels and then waits either stops this run or
        // sees it.
        self.shared.status.lock().is_running = true;
        let is_live = (self.pending.as_ref()).is_some_and(|pending| !pending.task().is_claimed());
        let ended = if is_live {
            self.run_body(stop)
        } else {
            RunOutcome::Skipped
        };
        let mut status = self.shared.status.lock();
        status.is_running = false;
        if let Some(waiter) = status.waiter.take() {
            waiter.wake();
        }
        ended
    }

    fn cancel(&self) {
        self.pending.cancel();
    }

    fn ready_since(&self) -> Option<Instant> {
        self.due.instant()
    }
}

struct SeriesOwner {
    executor: ExecutorOwner,
    shared: Arc<SeriesShared>,
}

impl Owner for SeriesOwner {
    fn panic_handler(&self) -> &PanicHandler {
        self.executor.panic_handler()
    }

    fn has_threads(&self) -> bool {
        self.executor.has_threads()
    }

    /// The handler has had the panic itself already, and this is only its message.
    fn unread_panic(&self, _message: Payload) {}

    fn cancelled_in_queue(&self) {
        self.shared.cancelled.cancel();
        self.executor.cancelled_in_queue();
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        self.executor.wait(task, until);
        if until == Until::Settled {
            return;
        }
        // The handle's task is only a placeholder, so a run in progress must be waited for too,
        // unless the caller is inside that run.
        if matches!(self.shared.cancelled.find_in_scope(), Some((_, false))) {
            return;
        }
        while self.shared.status.lock().is_running {
            self.executor.sleep(|waker| {
                let mut status = self.shared.status.lock();
                status.waiter = Some(waker);
                !status.is_running
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cadence_places_the_next_run() {
        let start = Instant::now();
        let ms = Duration::from_millis;
        let next = |cadence: Cadence, ended| cadence.next(start, start + ms(ended));
        let at = |millis| Deadline::At(start + ms(millis));

        let skip = Cadence::Rate(ms(10), MissedTicks::Skip);
        assert_eq!(
            [0, 3, 10, 37].map(|end| next(skip, end)),
            [10, 10, 20, 40].map(at)
        );
        assert_eq!(
            next(Cadence::Rate(ms(10), MissedTicks::CatchUp), 37),
            at(10)
        );
        assert_eq!(next(Cadence::Delay(ms(10)), 37), at(47));
        let never = Cadence::Rate(Duration::MAX, MissedTicks::Skip);
        assert_eq!(next(never, 1), Deadline::Never);
    }
}
