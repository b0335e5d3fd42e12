//! Each kind of misbehaviour, from each place where a pool runs user code, at each stage of its life.
//!
//! One script takes a pool through its whole life, past every such place. A trap springs at one of
//! them. Whatever it does, every handle must resolve, and the pool must end and free everything.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use forkweave::{Task, TaskError};

use crate::pools::{Kind, Pool, check_forks, executor, fail};
use crate::support::{Counter, Gate, PATIENCE, wait_until};

macro_rules! listed_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        enum $name { $($variant),+ }

        impl $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
        }
    };
}

listed_enum!(
    /// A place where a pool runs user code.
    Site {
        Job, UnrunJobDrop, UnreadResultDrop, PayloadDrop, PanicHandler, PanicHandlerDrop,
        ThreadStart, ThreadExit, HookDrop, ThreadLocalDrop, Capture, Enter, Leave, ContextDrop,
        Wake, WakerDrop, BeforeTask, AfterTask, Terminated,
    }
);

listed_enum!(
    /// When the trap is set, and how the pool is stopped.
    Stage { Starting, Busy, Draining, Stopping, Terminated }
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mischief {
    Panic,
    Read,
    SubmitAndWait,
    Fork,
    StopNow,
    AwaitTermination,
    DropPool,
}

const THREADS: usize = 2;
const TRAP: &str = "the trap";

struct Trap {
    site: Site,
    mischief: Mischief,
    is_set: AtomicBool,
    springs: Counter,
    /// How often the mischief returned, or its panic was seen.
    outcomes: Counter,
    pool: Mutex<Option<Arc<Pool>>>,
    /// Holds the workers while jobs are queued.
    gate: Gate,
}

impl Trap {
    fn pool(&self) -> Option<Arc<Pool>> {
        self.pool.lock().unwrap().clone()
    }

    fn pass(&self, site: Site) {
        if site != self.site || !self.is_set.swap(false, SeqCst) {
            return;
        }
        self.springs.increment();
        if self.mischief != Mischief::Panic {
            // Or the mischief could rightly wait for ever.
            self.gate.open();
        }
        match (self.mischief, self.pool()) {
            (Mischief::Panic, _) => fail(TRAP),
            (Mischief::Read, Some(pool)) => assert!(!pool.describe().is_empty()),
            (Mischief::SubmitAndWait, Some(pool)) => _ = pool.try_submit(|| ()).map(Task::wait),
            (Mischief::Fork, Some(pool)) => pool.install(check_forks),
            (Mischief::StopNow, Some(pool)) => pool.shutdown_now(),
            (Mischief::AwaitTermination, Some(pool)) => {
                pool.shutdown();
                pool.await_termination(Duration::MAX);
            }
            (Mischief::DropPool, Some(_)) => self.release_pool(),
            (_, None) => check_forks(),
        }
        self.outcomes.increment();
    }

    fn release_pool(&self) {
        let pool = self.pool.lock().unwrap().take();
        drop(pool);
    }

    fn report(&self, payload: Box<dyn Any + Send>) {
        if payload.downcast_ref() == Some(&TRAP) {
            self.outcomes.increment();
        }
        // Its destructor may be the trap.
        self.attempt(|| drop(payload));
    }

    /// Runs a call from which user code may unwind.
    fn attempt<T>(&self, call: impl FnOnce() -> T) -> Option<T> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(call));
        outcome.map_err(|payload| self.report(payload)).ok()
    }

    fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Option<Task<T>> {
        self.attempt(|| self.pool()?.try_submit(job).ok())?
    }

    fn with_pool(&self, call: impl FnOnce(&Pool)) {
        self.attempt(|| self.pool().map(|pool| call(&pool)));
    }

    fn settle(&self, task: Task<()>) {
        self.read(self.attempt(|| task.wait()));
    }

    fn read(&self, result: Option<Result<(), TaskError>>) {
        if let Some(Err(TaskError::Panicked(panic))) = result {
            self.report(panic.into_payload());
        }
    }

    /// Polls with a new waker, and gives the handle back if it is still pending.
    fn poll(self: &Arc<Self>, mut task: Task<()>) -> Option<Task<()>> {
        let waker = Waker::from(Arc::new(Probe::new(self, Site::WakerDrop)));
        let state = self.attempt(|| Pin::new(&mut task).poll(&mut Context::from_waker(&waker)));
        self.attempt(|| drop(waker));
        if let Some(Poll::Ready(result)) = state {
            self.read(Some(result));
            return None;
        }
        Some(task)
    }
}

/// Passes its site when dropped.
struct Probe(Arc<Trap>, Site);

impl Probe {
    fn new(trap: &Arc<Trap>, site: Site) -> Self {
        Self(Arc::clone(trap), site)
    }

    fn pass(&self, site: Site) {
        self.0.pass(site);
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.pass(self.1);
    }
}

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.pass(Site::Wake);
    }
}

thread_local! {
    static LOCAL: RefCell<Option<Probe>> = const { RefCell::new(None) };
}

fn build(kind: Kind, trap: &Arc<Trap>) -> Pool {
    let hook = |site| {
        let probe = Probe::new(trap, Site::HookDrop);
        move || probe.pass(site)
    };
    let [start, exit, capture] = [Site::ThreadStart, Site::ThreadExit, Site::Capture].map(hook);
    let [for_locals, for_contexts] = [(); 2].map(|()| Arc::clone(trap));
    let handler = Probe::new(trap, Site::PanicHandlerDrop);
    macro_rules! common {
        ($builder:expr) => {
            $builder
                .on_thread_start(move |_| {
                    LOCAL.set(Some(Probe::new(&for_locals, Site::ThreadLocalDrop)));
                    start();
                })
                .on_thread_exit(move |_| exit())
                .panic_handler(move |panic| {
                    handler.pass(Site::PanicHandler);
                    if panic.message() == TRAP {
                        handler.0.outcomes.increment();
                    }
                })
                .propagate(
                    move || {
                        capture();
                        Probe::new(&for_contexts, Site::ContextDrop)
                    },
                    |context: Probe| {
                        context.pass(Site::Enter);
                        move || context.pass(Site::Leave)
                    },
                )
        };
    }
    macro_rules! executors {
        ($builder:expr) => {{
            let after = hook(Site::AfterTask);
            common!($builder)
                .before_task(hook(Site::BeforeTask))
                .after_task(move |_| after())
                .on_terminated(hook(Site::Terminated))
                .build()
        }};
    }
    let pool = match kind {
        Kind::ForkJoin | Kind::Dedicated => {
            let builder = forkweave::ForkJoinPool::builder().threads(THREADS);
            Pool::fork_join(kind, common!(builder))
        }
        Kind::Executor => executors!(executor(THREADS)).map(Pool::Executor),
        Kind::Scheduled => {
            let builder = forkweave::executor::ScheduledExecutor::builder().threads(THREADS);
            executors!(builder).map(Pool::Scheduled)
        }
    };
    pool.unwrap()
}

/// Queues a job for each way in which one can end. Gives the handles that are kept.
fn queue_jobs(trap: &Arc<Trap>) -> Vec<Task<()>> {
    let probe = |site| Probe::new(trap, site);
    let plain = || {
        let probe = probe(Site::UnrunJobDrop);
        trap.submit(move || {
            let mut probe = probe;
            probe.1 = Site::Job;
        })
    };
    let (result, payload) = (probe(Site::UnreadResultDrop), probe(Site::PayloadDrop));
    let unread = trap.submit(|| result);
    trap.attempt(|| drop(unread));
    let panicking = trap.submit(|| panic::resume_unwind(Box::new(payload)));
    trap.attempt(|| drop::<Option<Task<()>>>(panicking));

    let mut kept: Vec<_> = (0..2).filter_map(|_| plain()).collect();
    // The second waker replaces the first.
    kept.extend(
        plain()
            .and_then(|task| trap.poll(task))
            .and_then(|task| trap.poll(task)),
    );
    kept.extend(plain().and_then(|task| trap.poll(task)));
    trap.attempt(|| kept.last().map(Task::cancel));
    kept
}

/// Runs the script. Returns whether the trap sprang.
fn live(kind: Kind, mischief: Mischief, site: Site, stage: Stage) -> bool {
    let case = format!("{mischief:?} from {site:?} while {stage:?}");
    println!("{case}");
    let trap = Arc::new(Trap {
        site,
        mischief,
        is_set: AtomicBool::new(false),
        springs: Counter::new(),
        outcomes: Counter::new(),
        pool: Mutex::new(None),
        gate: Gate::new(),
    });
    let reach = |reached: &[Stage]| trap.is_set.fetch_or(reached.contains(&stage), SeqCst);

    reach(&[Stage::Starting]);
    let pool = Arc::new(build(kind, &trap));
    *trap.pool.lock().unwrap() = Some(pool);
    let mut tasks: Vec<_> = (0..THREADS)
        .filter_map(|_| trap.submit(trap.gate.job()))
        .collect();
    if stage != Stage::Starting {
        trap.gate.await_arrivals(THREADS);
    }
    reach(&[Stage::Busy]);
    tasks.extend(queue_jobs(&trap));
    reach(&[Stage::Draining, Stage::Stopping]);
    match stage {
        Stage::Draining => trap.with_pool(Pool::shutdown),
        Stage::Stopping => trap.with_pool(Pool::shutdown_now),
        _ => {}
    }
    trap.gate.open();
    tasks.into_iter().for_each(|task| trap.settle(task));
    if let Some(pool) = trap.pool() {
        pool.shutdown();
        assert!(pool.await_termination(PATIENCE), "{case}: {pool:?}");
        trap.attempt(|| drop(pool));
    }
    reach(&[Stage::Terminated]);
    assert!(queue_jobs(&trap).is_empty(), "{case}");
    trap.attempt(|| trap.release_pool());

    wait_until("all user code has been dropped", || {
        Arc::strong_count(&trap) == 1
    });
    // These panics have no handler to go to. The process's panic hook prints them.
    let is_beyond_handler = mischief == Mischief::Panic
        && matches!(
            site,
            Site::PanicHandler | Site::PanicHandlerDrop | Site::PayloadDrop
        );
    let (springs, outcomes) = (trap.springs.get(), trap.outcomes.get());
    assert!(
        outcomes == springs || is_beyond_handler,
        "{case}: {outcomes} outcomes"
    );
    springs > 0
}

fn survives(kind: Kind, mischief: Mischief) {
    let applies = |site: &&Site| match site {
        Site::BeforeTask | Site::AfterTask | Site::Terminated => {
            matches!(kind, Kind::Executor | Kind::Scheduled)
        }
        // The standard library aborts.
        Site::ThreadLocalDrop => mischief != Mischief::Panic,
        _ => true,
    };
    for &site in Site::ALL.iter().filter(applies) {
        let springs = Stage::ALL
            .iter()
            .filter(|&&stage| live(kind, mischief, site, stage));
        assert!(springs.count() > 0, "the script never reaches {site:?}");
    }
}

macro_rules! mischief_tests {
    ($($test:ident: $mischief:ident,)+) => {
        $(fn $test(kind: Kind) {
            survives(kind, Mischief::$mischief);
        })+
        test_kinds!(watchdog, all: $($test),+);
    };
}

mischief_tests! {
    user_code_panics: Panic,
    user_code_reads_the_pool: Read,
    user_code_submits_and_waits: SubmitAndWait,
    user_code_forks: Fork,
    user_code_stops_the_pool: StopNow,
    user_code_awaits_termination: AwaitTermination,
    user_code_drops_the_pool: DropPool,
}
