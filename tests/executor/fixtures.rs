//! Pools in known states, and a record of what ran.

pub use std::sync::Arc;
use std::sync::Mutex;
pub use std::thread;
pub use std::time::{Duration, Instant};

pub use forkweave::executor::*;
pub use forkweave::{RejectReason, Task, TaskError, WaitError, checkpoint};

pub use crate::support::*;

pub const HOUR: Duration = Duration::from_secs(3600);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn sized(core: usize, max: usize, capacity: usize) -> ExecutorBuilder {
    let builder = Executor::builder().core_threads(core).max_threads(max);
    builder.queue_capacity(capacity)
}

pub fn pool(core: usize, max: usize, capacity: usize) -> Executor {
    sized(core, max, capacity).build().unwrap()
}

/// Holds `workers` more of the pool's workers at the gate that it returns.
pub fn hold(pool: &Executor, workers: usize) -> Gate {
    let gate = Gate::new();
    (0..workers).for_each(|_| pool.execute(gate.job()).unwrap());
    gate.await_arrivals(workers);
    gate
}

/// A pool of one worker, which is held.
pub fn held(capacity: usize, policy: RejectionPolicy) -> (Executor, Gate) {
    let pool = sized(1, 1, capacity).rejection(policy).build().unwrap();
    let gate = hold(&pool, 1);
    (pool, gate)
}

/// A pool whose `max` workers are all held, and whose queue is a hand-off.
pub fn grown(builder: ExecutorBuilder, max: usize) -> (Executor, Gate) {
    let pool = builder.max_threads(max).queue_capacity(0).build().unwrap();
    let gate = hold(&pool, max);
    (pool, gate)
}

/// The pool's size and its queue's depth.
pub fn shape(pool: &Executor) -> (usize, usize) {
    let stats = pool.stats();
    (stats.pool_size, stats.queue_depth)
}

pub fn at_rest(pool: &Executor) -> Stats {
    let is_idle = |stats: Stats| stats.active + stats.queue_depth == 0;
    wait_until("the pool is idle", || is_idle(pool.stats()));
    pool.stats()
}

/// Opens the gate, and waits for every task.
pub fn release(pool: &Executor, gate: &Gate) -> Stats {
    gate.open();
    at_rest(pool)
}

#[track_caller]
pub fn await_size(pool: &Executor, size: usize) {
    wait_until("the pool has its size", || pool.stats().pool_size == size);
}

#[track_caller]
pub fn build_error(builder: ExecutorBuilder) -> String {
    builder.build().unwrap_err().to_string()
}

#[track_caller]
pub fn assert_discarded<T>(task: Task<T>) {
    assert!(task.is_finished());
    assert!(matches!(task.wait(), Err(TaskError::Discarded)));
}

#[track_caller]
pub fn assert_cancelled<T>(task: Task<T>) {
    assert!(matches!(task.wait(), Err(TaskError::Cancelled)));
}

#[track_caller]
pub fn panic_of<T>(result: Result<T, TaskError>) -> String {
    match result {
        Err(TaskError::Panicked(panic)) => panic.message().to_owned(),
        _ => panic!("expected a panic"),
    }
}

/// A task that meets `started`, and then runs until it is asked to stop.
pub fn until_cancelled(started: &Latch) -> impl FnOnce() + Send + use<> {
    let started = started.clone();
    move || {
        started.count_down();
        wait_until("the task is cancelled", || checkpoint().is_err());
    }
}

/// A shared list of events.
#[derive(Debug)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Clone + Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    pub fn job(&self, event: T) -> impl Fn() + Send + Sync + use<T>
    where
        T: Sync,
    {
        let log = self.clone();
        move || log.push(event.clone())
    }

    pub fn get(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn first(&self, count: usize) -> Vec<T> {
        wait_until("the log fills", || self.0.lock().unwrap().len() >= count);
        self.get()[..count].to_vec()
    }
}

impl Log<String> {
    pub fn panic_handler(&self) -> impl Fn(forkweave::Panic) + Send + Sync + use<> {
        let log = self.clone();
        move |panic| log.push(panic.message().to_owned())
    }
}

/// Lets callbacks reach the pool that they are built into.
#[derive(Clone, Default)]
pub struct Backdoor(Arc<std::sync::OnceLock<std::sync::Weak<Executor>>>);

impl Backdoor {
    pub fn build(&self, builder: ExecutorBuilder) -> Arc<Executor> {
        let pool = Arc::new(builder.build().unwrap());
        self.0.set(Arc::downgrade(&pool)).unwrap();
        pool
    }

    pub fn pool(&self) -> Option<Arc<Executor>> {
        self.0.get()?.upgrade()
    }
}

/// Clones the named variables into a `move` closure.
macro_rules! with {
    ($($name:ident),+ => $closure:expr) => {{
        $(let $name = $name.clone();)+
        $closure
    }};
}
pub(crate) use with;
