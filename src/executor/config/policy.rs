//! What happens to a task for which there is no room.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::executor::base::Runnable;
use crate::executor::monitoring::Stats;

type OverflowHandler = dyn Fn(Overflow<'_>, &Stats) + Send + Sync;

/// What a submission does when the queue is full and no thread can be added.
///
/// After shutdown no policy applies: the closure is always handed back.
///
/// ```
/// use forkweave::executor::{Executor, RejectionPolicy};
///
/// let pool = Executor::builder().rejection(RejectionPolicy::CallerRuns).build()?;
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum RejectionPolicy {
    /// Hands the closure back.
    #[default]
    Abort,
    /// Runs the task on the submitting thread, which slows the producer to the pool's pace.
    ///
    /// A task with a key blocks instead, because only the pool can keep it in order.
    CallerRuns,
    /// Drops the new task and reports success. Its handle says `Discarded`.
    Discard,
    /// Drops the oldest of the least urgent tasks, which may be the new one. Tasks that wait behind
    /// others of their key go first, from the key that has the most.
    DiscardOldest,
    /// Waits for room, and hands the closure back if the pool shuts down first.
    ///
    /// In one of the pool's own tasks, or work that it forked, it also gives up once no other
    /// worker can make room.
    Block,
    /// Like `Block`, for at most this long.
    BlockFor(Duration),
    /// Asks a function. Make one with [`RejectionPolicy::custom`].
    Custom(CustomPolicy),
}

impl RejectionPolicy {
    /// Calls `handler` on the submitting thread, with the task and the pool's statistics.
    ///
    /// If it leaves the task alone, the submitter gets the closure back. Its panic reaches the
    /// submitter too.
    ///
    /// ```
    /// use std::sync::mpsc;
    /// use forkweave::executor::{Executor, RejectionPolicy};
    ///
    /// let (spill, spilled) = mpsc::sync_channel(100);
    /// let policy = RejectionPolicy::custom(move |task, stats| {
    ///     eprintln!("overflow at depth {}", stats.queue_depth);
    ///     // A task that does not fit there either is dropped, and its handle says so.
    ///     _ = spill.try_send(task.into_runnable());
    /// });
    /// let pool = Executor::builder().rejection(policy).build()?;
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    pub fn custom(handler: impl Fn(Overflow<'_>, &Stats) + Send + Sync + 'static) -> Self {
        Self::Custom(CustomPolicy(Arc::new(handler)))
    }
}

/// The function in [`RejectionPolicy::Custom`].
#[derive(Clone)]
pub struct CustomPolicy(Arc<OverflowHandler>);

impl CustomPolicy {
    /// Calls the user's function. If that takes the task, `take` makes it.
    pub(crate) fn call(&self, take: &mut dyn FnMut() -> Runnable, stats: &Stats) {
        (self.0)(Overflow(take), stats);
    }
}

impl fmt::Debug for CustomPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A task that did not fit, as [a custom policy](RejectionPolicy::custom) sees it.
pub struct Overflow<'a>(&'a mut dyn FnMut() -> Runnable);

impl Overflow<'_> {
    /// Takes the task, so that the submission succeeds.
    pub fn into_runnable(self) -> Runnable {
        (self.0)()
    }
}

impl fmt::Debug for Overflow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overflow").finish_non_exhaustive()
    }
}
