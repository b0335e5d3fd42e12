//! A pool's settings, and checking them.

use std::sync::Arc;

use crate::error::BuildError;
use crate::forkjoin::api::pool::ForkJoinPool;
use crate::forkjoin::base::pinning::{Pinning, Plan};
use crate::forkjoin::enter::global;
use crate::panic::{Panic, PanicHandler};
use crate::task::Propagators;
use crate::thread::{MAX_THREADS, ThreadConfig};
use crate::{stack, sys};

/// Settings that have been checked.
#[derive(Clone, Debug)]
pub(in crate::forkjoin) struct Config {
    pub(in crate::forkjoin) threads: usize,
    pub(in crate::forkjoin) pinning: Plan,
    pub(in crate::forkjoin) thread: ThreadConfig,
    pub(in crate::forkjoin) propagators: Propagators,
    pub(in crate::forkjoin) queue_capacity: usize,
    pub(in crate::forkjoin) max_spares: usize,
    pub(in crate::forkjoin) max_stack_growth: usize,
    /// See [`dedicated`](crate::forkjoin::api::embed::dedicated).
    pub(in crate::forkjoin) dedicated: bool,
}

impl Config {
    /// Whether a caller from outside may run the pool's work on its own thread, which has had no
    /// start hook and has a stack of its own size.
    pub(in crate::forkjoin) fn admits_guests(&self) -> bool {
        !self.dedicated && self.thread.on_start.is_none() && self.thread.stack_size.is_none()
    }

    /// Whether a worker may be slow to start, and so holds its place until it has. A wake-up that
    /// was spent on it would otherwise stall the pool.
    pub(in crate::forkjoin) fn workers_start_holding(&self) -> bool {
        self.dedicated || self.thread.on_start.is_some()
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
#[derive(Clone, Debug)]
#[must_use]
pub struct ForkJoinPoolBuilder {
    pub(in crate::forkjoin) threads: Option<usize>,
    pub(in crate::forkjoin) pinning: Option<Pinning>,
    pub(in crate::forkjoin) config: Config,
}

impl Default for ForkJoinPoolBuilder {
    fn default() -> Self {
        let config = Config {
            threads: 0,
            pinning: Plan::default(),
            thread: ThreadConfig::named("forkweave"),
            propagators: Propagators::default(),
            queue_capacity: usize::MAX,
            max_spares: 256,
            dedicated: false,
            max_stack_growth: stack::DEFAULT_LIMIT,
        };
        Self {
            threads: None,
            pinning: None,
            config,
        }
    }
}

impl ForkJoinPoolBuilder {
    /// How many threads run the pool's work at once, from 1 to 8,192.
    ///
    /// The default is one for each core under [`Pinning::Cores`] or [`Pinning::Strict`], and otherwise
    /// the number of CPUs that the process may use, by its affinity mask and its cgroup quota.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Which cores the workers are pinned to. The default is [`Pinning::Auto`].
    pub fn pinning(mut self, pinning: Pinning) -> Self {
        self.pinning = Some(pinning);
        self
    }

    /// Threads are called `name-0`, `name-1` and so on. Linux shows the first 15 bytes.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.config.thread.name = name.into();
        self
    }

    /// The size of each thread's first piece of stack, in bytes. The default is std's.
    ///
    /// With this set, a caller from outside never runs the pool's work on its own thread.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.config.thread.stack_size = Some(bytes);
        self
    }

    /// How much stack all the pool's threads together may add for deep recursion, in bytes, beyond
    /// one small segment each. The default is 4 GiB, or 256 MiB on 32-bit targets.
    ///
    /// A recursion that needs more panics with [`StackExhausted`](crate::StackExhausted).
    pub fn max_stack_growth(mut self, bytes: usize) -> Self {
        self.config.max_stack_growth = bytes;
        self
    }

    /// Runs on each of the pool's threads before it takes any work, with the thread's index. Spare
    /// threads are numbered after the workers.
    ///
    /// With this set, a caller from outside never runs the pool's work on its own thread.
    pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.config.thread.on_start = Some(Arc::new(hook));
        self
    }

    /// Runs on each of the pool's threads as it exits, with the thread's index.
    pub fn on_thread_exit(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.config.thread.on_exit = Some(Arc::new(hook));
        self
    }

    /// Receives the panics that nobody waits for: those of detached tasks, hooks and destructors,
    /// and any after the first in a `join` or a `scope`.
    ///
    /// By default they are only printed, by the process's panic hook.
    pub fn panic_handler(mut self, handler: impl Fn(Panic) + Send + Sync + 'static) -> Self {
        self.config.thread.panic_handler = PanicHandler::new(handler);
        self
    }

    /// How many jobs from outside may wait to start. By default there is no limit.
    ///
    /// When the queue is full, [`try_spawn`](ForkJoinPool::try_spawn) refuses and
    /// [`spawn`](ForkJoinPool::spawn) waits. `try_spawn` also counts the jobs that have started and
    /// are now waiting or [`blocking`](crate::blocking), so it sheds load when they pile up.
    /// The pool's own jobs and urgent jobs are always let in.
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.config.queue_capacity = capacity;
        self
    }

    /// How many extra threads may stand in for those that are [`blocking`](crate::blocking) or
    /// waiting, up to 8,192. The default is 256. Beyond that, a lent place stays empty.
    pub fn max_spares(mut self, spares: usize) -> Self {
        self.config.max_spares = spares;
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
        self.config.propagators.add(capture, enter);
        self
    }

    /// Whether the current `tracing` span follows forked and spawned work. By default it does while
    /// any subscriber is set, at the cost described under [`propagate`](Self::propagate).
    #[cfg(feature = "tracing")]
    pub fn follow_spans(mut self, follow: bool) -> Self {
        self.config.propagators.follow_spans = follow;
        self
    }

    /// Starts the pool.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the system refuses to start a thread.
    pub fn build(self) -> Result<ForkJoinPool, BuildError> {
        ForkJoinPool::start(self.check()?)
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
        global::start(&self)
    }

    pub(in crate::forkjoin) fn check(self) -> Result<Config, BuildError> {
        let Self {
            threads,
            pinning,
            config,
        } = self;
        config.thread.validate()?;
        if config.queue_capacity == 0 {
            return Err(BuildError::invalid(
                "queue_capacity",
                0,
                "must be at least 1",
            ));
        }
        if config.max_spares > MAX_THREADS {
            return Err(BuildError::invalid(
                "max_spares",
                config.max_spares,
                format!("must be at most {MAX_THREADS}"),
            ));
        }
        let (pinning, allowed) = (pinning.unwrap_or_default(), sys::allowed_cpus());
        pinning
            .check(&allowed)
            .map_err(|reason| BuildError::invalid("pinning", &pinning, reason))?;
        let threads = threads.unwrap_or_else(|| match &pinning {
            Pinning::Cores(cores) => cores.len(),
            Pinning::Strict if !allowed.is_empty() => allowed.len(),
            _ => sys::available_cpus().min(MAX_THREADS),
        });
        check_threads(threads).map_err(|reason| BuildError::invalid("threads", threads, reason))?;
        Ok(Config {
            threads,
            pinning: pinning.plan(threads, allowed),
            ..config
        })
    }
}

pub(in crate::forkjoin) fn check_threads(threads: usize) -> Result<usize, String> {
    Some(threads)
        .filter(|threads| (1..=MAX_THREADS).contains(threads))
        .ok_or_else(|| format!("must be from 1 to {MAX_THREADS}"))
}
