//! A pool's settings, and starting its threads.

use std::any::Any;
use std::{env, fmt, io, thread};

use forkweave::embed::{self, PoolRef};
use forkweave::{BuildError, ForkJoinPool, ForkJoinPoolBuilder, Pinning};

use crate::error::{Cause, ThreadPoolBuildError};
use crate::panic::{PanicHandler, run_detached};
use crate::pool::ThreadPool;
use crate::thread::{CustomSpawn, DefaultSpawn, ThreadBuilder, ThreadSpawn};

/// The most threads that a pool can have. A request for more gets this many.
pub fn max_num_threads() -> usize {
    embed::MAX_THREADS
}

/// Configures a [`ThreadPool`], or the global pool.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new()
///     .num_threads(2)
///     .thread_name(|index| format!("render-{index}"))
///     .build()?;
/// let names = pool.broadcast(|_| std::thread::current().name().unwrap().to_owned());
/// assert_eq!(names, ["render-0", "render-1"]);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    settings: Settings,
    spawner: S,
}

#[derive(Default)]
struct Settings {
    /// Holds the start and exit handlers.
    pool: ForkJoinPoolBuilder,
    num_threads: Option<usize>,
    use_current_thread: bool,
    thread_name: Option<Box<dyn FnMut(usize) -> String>>,
    stack_size: Option<usize>,
    panic_handler: PanicHandler,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            spawner: DefaultSpawn,
        }
    }
}

impl ThreadPoolBuilder {
    /// A builder with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `with_pool` with a pool whose threads may borrow, and joins them before it returns.
    ///
    /// Each thread starts in `wrapper`, which must call [`ThreadBuilder::run`].
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        thread::scope(|scope| {
            let builder = self.spawn_handler(|worker| {
                worker.start(|thread, worker| thread.spawn_scoped(scope, || wrapper(worker)))
            });
            builder.build().map(|pool| with_pool(&pool))
        })
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// How many threads the pool has.
    ///
    /// With 0, the default, that is `RAYON_NUM_THREADS`, or else `RAYON_RS_NUM_CPUS`, or else the
    /// number of CPUs that the process may use.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.settings.num_threads = Some(num_threads).filter(|&count| count > 0);
        self
    }

    /// Makes the thread that builds the pool its worker 0, for good, which leaks the pool.
    ///
    /// That thread runs no start or exit handler. It works for the pool only when it forks or
    /// [yields](crate::yield_now).
    pub fn use_current_thread(mut self) -> Self {
        self.settings.use_current_thread = true;
        self
    }

    /// Names each thread, given its index. By default threads have no name.
    pub fn thread_name<F>(mut self, name: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.settings.thread_name = Some(Box::new(name));
        self
    }

    /// The size of each thread's stack, in bytes. The default is std's.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.settings.stack_size = Some(stack_size);
        self
    }

    /// Receives the panics of detached jobs, and of the start and exit handlers.
    ///
    /// Without a handler, or if the handler panics too, the process aborts.
    pub fn panic_handler<H>(mut self, handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.settings.panic_handler = PanicHandler::new(handler);
        self
    }

    /// Runs on each thread before it takes any work, with the thread's index.
    pub fn start_handler<H>(mut self, handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        let hook = move |index| run_detached(|| handler(index));
        self.settings.pool = self.settings.pool.on_thread_start(hook);
        self
    }

    /// Runs on each thread as it exits, with the thread's index.
    pub fn exit_handler<H>(mut self, handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        let hook = move |index| run_detached(|| handler(index));
        self.settings.pool = self.settings.pool.on_thread_exit(hook);
        self
    }

    /// Has `spawn` start the threads. It is called once for each, in order of index, and the thread
    /// that it starts must call [`ThreadBuilder::run`].
    ///
    /// ```
    /// let mut threads = Vec::new();
    /// let pool = rayon_core::ThreadPoolBuilder::new()
    ///     .spawn_handler(|worker| {
    ///         threads.push(std::thread::Builder::new().spawn(|| worker.run())?);
    ///         Ok(())
    ///     })
    ///     .build()?;
    /// drop(pool);
    /// assert!(threads.into_iter().all(|thread| thread.join().is_ok()));
    /// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
    /// ```
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        ThreadPoolBuilder {
            settings: self.settings,
            spawner: CustomSpawn(spawn),
        }
    }

    /// A hint about the order of jobs, which is ignored.
    #[deprecated(note = "use `scope_fifo` or `spawn_fifo`")]
    pub fn breadth_first(self) -> Self {
        self
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Starts a pool.
    pub fn build(mut self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.start(|| Ok(None)).map(ThreadPool)
    }

    /// Starts the global pool, which must not have been used yet.
    pub fn build_global(mut self) -> Result<(), ThreadPoolBuildError> {
        embed::start_global(|| self.start_as_global())?
            .then_some(())
            .ok_or(ThreadPoolBuildError(Cause::GlobalPoolStarted))
    }

    /// The global pool is forkweave's too, so `FORKWEAVE_THREADS` counts, after rayon's settings.
    pub(crate) fn start_as_global(&mut self) -> Result<ForkJoinPool, ThreadPoolBuildError> {
        self.start(embed::threads_from_env)
    }

    fn start(&mut self, fallback: ThreadCount) -> Result<ForkJoinPool, ThreadPoolBuildError> {
        let Self { settings, spawner } = self;
        settings
            .start(spawner, fallback)
            .map_err(ThreadPoolBuildError)
    }
}

/// Gives the number of threads, or `None` to leave that to forkweave.
type ThreadCount = fn() -> Result<Option<usize>, BuildError>;

impl Settings {
    /// A failure or a panic drops the pool, which makes the threads that have started exit.
    fn start(
        &mut self,
        spawner: &mut dyn ThreadSpawn,
        fallback: ThreadCount,
    ) -> Result<ForkJoinPool, Cause> {
        if self.use_current_thread && embed::with_current_pool(|pool| pool.is_some()) {
            return Err(Cause::ThreadInPool);
        }
        let (pool, workers) = self
            .with_environment(fallback)
            .and_then(embed::dedicated)
            .map_err(Cause::Settings)?;
        let id = PoolRef::from(&pool).id();
        let mut threads = workers.into_iter().map(|worker| ThreadBuilder {
            name: self.thread_name.as_mut().map(|name| name(worker.index())),
            worker,
            pool: id,
            stack_size: self.stack_size,
            panic_handler: self.panic_handler.clone(),
        });
        let own = self.use_current_thread.then(|| threads.next()).flatten();
        threads
            .try_for_each(|thread| spawner.spawn(thread))
            .map_err(Cause::Spawn)?;
        // Last, because it cannot be undone.
        own.into_iter().for_each(ThreadBuilder::adopt);
        Ok(pool)
    }

    fn with_environment(&self, fallback: ThreadCount) -> Result<ForkJoinPoolBuilder, BuildError> {
        let pinning = embed::pinning_from_env()?.unwrap_or(Pinning::Off);
        let builder = self.pool.clone().pinning(pinning);
        let threads = match self.num_threads.or_else(threads_from_rayon_env) {
            Some(0) => None,
            None => fallback()?,
            given => given,
        };
        Ok(match threads {
            Some(threads) => builder.threads(threads.min(max_num_threads())),
            None => builder,
        })
    }
}

/// As in rayon, what is not a number is passed over, and 0 asks for the default.
fn threads_from_rayon_env() -> Option<usize> {
    let read = |name| env::var(name).ok()?.trim().parse().ok();
    read("RAYON_NUM_THREADS").or_else(|| read("RAYON_RS_NUM_CPUS"))
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &self.settings.num_threads)
            .field("use_current_thread", &self.settings.use_current_thread)
            .field("stack_size", &self.settings.stack_size)
            .field("scheduler", &"forkweave")
            .finish_non_exhaustive()
    }
}
