//! Configuring a pool.

use std::sync::Arc;

use super::pool::ForkJoinPool;
use crate::error::BuildError;
use crate::forkjoin::base::{Pinning, Settings};
use crate::forkjoin::enter::global;
use crate::panic::{Panic, PanicHandler};

impl ForkJoinPool {
    /// Begins configuring a pool.
    pub fn builder() -> ForkJoinPoolBuilder {
        ForkJoinPoolBuilder::default()
    }
}

/// Configures a [`ForkJoinPool`].
///
/// ```
/// use forkweave::{ForkJoinPool, Pinning};
///
/// let pool = ForkJoinPool::builder()
///     .threads(2)
///     .pinning(Pinning::Auto)
///     .name("cpu")
///     .panic_handler(|panic| eprintln!("a detached task failed: {panic}"))
///     .build()?;
/// assert_eq!(pool.num_threads(), 2);
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ForkJoinPoolBuilder {
    settings: Settings,
}

impl ForkJoinPoolBuilder {
    /// How many threads run the pool's work at once, from 1 to 8,192.
    ///
    /// The default is one for each core under [`Pinning::Cores`] or [`Pinning::Strict`], and otherwise
    /// the number of CPUs that the process may use, by its affinity mask and its cgroup quota.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = Some(threads);
        self
    }

    /// Which cores the workers are pinned to. The default is [`Pinning::Auto`].
    pub fn pinning(mut self, pinning: Pinning) -> Self {
        self.settings.pinning = Some(pinning);
        self
    }

    /// Threads are called `name-0`, `name-1` and so on. Linux shows the first 15 bytes.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.others.thread.name = name.into();
        self
    }

    /// The size of each thread's first piece of stack, in bytes. The default is std's.
    ///
    /// With this set, a caller from outside never runs the pool's work on its own thread.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.others.thread.stack_size = Some(bytes);
        self
    }

    /// How much stack all the pool's threads together may add for deep recursion, in bytes, beyond
    /// one small segment each. The default is 4 GiB, or 256 MiB on 32-bit targets.
    ///
    /// A recursion that needs more panics with [`StackExhausted`](crate::StackExhausted).
    pub fn max_stack_growth(mut self, bytes: usize) -> Self {
        self.settings.others.max_stack_growth = bytes;
        self
    }

    /// Runs on each of the pool's threads before it takes any work, with the thread's index. Spare
    /// threads are numbered after the workers.
    ///
    /// With this set, a caller from outside never runs the pool's work on its own thread.
    pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.settings.others.thread.on_start = Some(Arc::new(hook));
        self
    }

    /// Runs on each of the pool's threads as it exits, with the thread's index.
    pub fn on_thread_exit(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.settings.others.thread.on_exit = Some(Arc::new(hook));
        self
    }

    /// Receives the panics that nobody waits for: those of detached tasks, hooks and destructors,
    /// and any after the first in a `join` or a `scope`.
    ///
    /// By default they are only printed, by the process's panic hook.
    pub fn panic_handler(mut self, handler: impl Fn(Panic) + Send + Sync + 'static) -> Self {
        self.settings.others.thread.panic_handler = PanicHandler::new(handler);
        self
    }

    /// How many jobs from outside may wait to start. By default there is no limit.
    ///
    /// When the queue is full, [`try_spawn`](ForkJoinPool::try_spawn) refuses and
    /// [`spawn`](ForkJoinPool::spawn) waits. `try_spawn` also counts the jobs that have started and
    /// are now waiting or [`blocking`](crate::blocking), so it sheds load when they pile up.
    /// The pool's own jobs and urgent jobs are always let in.
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.settings.others.queue_capacity = capacity;
        self
    }

    /// How many extra threads may stand in for those that are [`blocking`](crate::blocking) or
    /// waiting, up to 8,192. The default is 256. Beyond that, a lent permit stays empty.
    pub fn max_spares(mut self, spares: usize) -> Self {
        self.settings.others.max_spares = spares;
        self
    }

    /// Makes a thread-local context follow work to whichever thread runs it.
    ///
    /// `capture` runs at every fork and spawn. `enter` gets its value just before the work starts,
    /// and returns what to do just after, even if the work panics. Forks in such a pool cost tens of
    /// nanoseconds more. Call this once for each kind of context.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });
    ///
    /// let pool = forkweave::ForkJoinPool::builder()
    ///     .propagate(|| REQUEST.get(), |id| {
    ///         let outer = REQUEST.replace(id);
    ///         move || REQUEST.set(outer)
    ///     })
    ///     .build()?;
    /// REQUEST.set(7);
    /// assert_eq!(pool.spawn(|| REQUEST.get()).wait()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn propagate<C, X>(
        mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        enter: impl Fn(C) -> X + Send + Sync + 'static,
    ) -> Self
    where
        C: Send + 'static,
        X: FnOnce() + 'static,
    {
        self.settings.others.propagators.add(capture, enter);
        self
    }

    /// Whether the current `tracing` span follows forked and spawned work. By default it does while
    /// any subscriber is set, at the cost described under [`propagate`](Self::propagate).
    #[cfg(feature = "tracing")]
    pub fn follow_spans(mut self, follow: bool) -> Self {
        self.settings.others.propagators.follow_spans = follow;
        self
    }

    /// Starts the pool.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the system refuses to start a thread.
    pub fn build(self) -> Result<ForkJoinPool, BuildError> {
        ForkJoinPool::start(self.settings)
    }

    /// Starts the global pool, which must not have been used yet.
    ///
    /// `FORKWEAVE_THREADS` and `FORKWEAVE_PINNING` supply those two settings if they are not given.
    ///
    /// ```
    /// forkweave::ForkJoinPool::builder().threads(3).build_global()?;
    /// assert_eq!(forkweave::current_num_threads(), 3);
    /// # Ok::<(), forkweave::BuildError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build), or if the global pool has started already.
    pub fn build_global(self) -> Result<(), BuildError> {
        global::start(self.settings)
    }

    pub(crate) fn into_settings(self) -> Settings {
        self.settings
    }
}
