//! Which of a pool's tasks, if any, the running code is part of.
//!
//! On a worker that is plain from the thread. Work that a task forks runs on other threads, but
//! takes the task's cancellation with it. So each task runs under a stop token with a [`TaskLabel`],
//! and forked work finds that in its chain. Tasks share a label until one lets it escape.
//!
//! Forked work *holds up* its worker only while the task is *waiting*: inside a fork-join call, or
//! one of this crate's waits. That is always so for the halves of a `join`, and is not so for a
//! `spawn` that the task has left behind. The worker publishes it from its [`Lender`].
//!
//! [`Lender`]: crate::task::Lender

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::workers::WorkerShared;
use super::{Pool, PoolRef};
use crate::executor::queue::WorkerId;
use crate::sync::const_thread_local;
use crate::sync::unmodelled::{AtomicBool, AtomicU64, Ordering};
use crate::task::{Ambient, CancelToken, replace_lender};

const_thread_local! {
    /// The label of the innermost task on this thread.
    static LABEL: Cell<TaskLabel> = Cell::new(TaskLabel::NONE);
    /// Set for as long as this thread serves a pool.
    static HOME: RefCell<Option<(PoolRef, Arc<WorkerShared>)>> = RefCell::new(None);
}

/// Names a running task: a serial number, and its worker in the low bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TaskLabel(u64);

impl TaskLabel {
    const NONE: Self = Self(0);
    const WORKER_BITS: u32 = 20;

    fn worker(self) -> WorkerId {
        (self.0 % (1 << Self::WORKER_BITS)) as WorkerId
    }
}

/// Code that is part of one of the pool's tasks.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub worker: WorkerId,
    /// The task that forked it, unless it runs on the worker itself.
    pub forked_by: Option<TaskLabel>,
    /// It comes of a `spawn`, so the task may end without it.
    pub may_be_detached: bool,
}

impl Caller {
    pub fn on_worker(worker: WorkerId) -> Self {
        Self {
            worker,
            forked_by: None,
            may_be_detached: false,
        }
    }
}

/// Which task, if any, a worker has waiting.
///
/// The worker writes `task` and then reads `is_watched`, and forked work does the reverse. All four
/// are sequentially consistent, so either the work sees the task wait, or the worker wakes it.
#[derive(Default)]
pub(super) struct WaitingTask {
    task: AtomicU64,
    /// Written only under the pool's lock.
    is_watched: AtomicBool,
}

impl WaitingTask {
    /// Called under the pool's lock. If it is not so, the worker takes that lock once it may be.
    pub fn is(&self, task: TaskLabel) -> bool {
        self.is_watched.store(true, Ordering::SeqCst);
        self.task.load(Ordering::SeqCst) == task.0
    }

    fn replace(&self, task: TaskLabel) -> TaskLabel {
        TaskLabel(self.task.swap(task.0, Ordering::SeqCst))
    }
}

/// Runs `serve`, the life of a worker, so that its waits are published. `serve` must not unwind.
pub(super) fn publish_waits(pool: &Pool, shared: &Arc<WorkerShared>, serve: impl FnOnce()) {
    HOME.with(|home| home.replace(Some((pool.this.clone(), Arc::clone(shared)))));
    replace_lender(Some(wait_in_task));
    serve();
    replace_lender(None);
    HOME.with(RefCell::take);
}

fn wait_in_task(wait: &mut dyn FnMut()) {
    struct Restore(TaskLabel);
    impl Drop for Restore {
        fn drop(&mut self) {
            with_waiting(|waiting| waiting.replace(self.0));
        }
    }
    let _restore = Restore(announce(LABEL.with(Cell::get)));
    wait();
}

fn with_home<R>(f: impl FnOnce(&PoolRef, &WorkerShared) -> R) -> R {
    HOME.with(|home| {
        let home = home.borrow();
        let (pool, shared) = home.as_ref().expect("the thread is a worker");
        f(pool, shared)
    })
}

fn with_waiting<R>(f: impl FnOnce(&WaitingTask) -> R) -> R {
    with_home(|_, shared| f(&shared.waiting))
}

/// Publishes that `task` is waiting, wakes the blocked work that it forked, and gives the task
/// that was waiting before.
fn announce(task: TaskLabel) -> TaskLabel {
    with_home(|pool, WorkerShared { waiting, .. }| {
        let previous = waiting.replace(task);
        if waiting.is_watched.load(Ordering::SeqCst)
            && task != TaskLabel::NONE
            && let Some(pool) = pool.upgrade()
        {
            let state = pool.lock();
            let others_remain = state.blocked.wake_forked_by(task.worker(), task);
            waiting.is_watched.store(others_remain, Ordering::SeqCst);
            pool.terminated.notify_all();
        }
        previous
    })
}

/// A new label, which is the calling worker's from its making to the end of [`run`](Self::run).
pub(super) struct LabelScope {
    stop: CancelToken,
    outer: TaskLabel,
    /// The outer task is inside a fork-join call, so no lender hears of the inner one's.
    is_inside_wait: bool,
}

impl LabelScope {
    /// Takes no lock. From here on, work forked by an outer task no longer holds up the worker.
    pub fn new(pool: &Pool, worker: WorkerId) -> Self {
        let serial = pool.labels.fetch_add(1, Ordering::Relaxed) + 1;
        let label = TaskLabel((serial << TaskLabel::WORKER_BITS) | worker as u64);
        let is_inside_wait = with_waiting(|waiting| {
            // Only this thread writes it.
            let is_waiting = waiting.task.load(Ordering::Relaxed) != TaskLabel::NONE.0;
            is_waiting.then(|| waiting.replace(label)).is_some()
        });
        Self {
            stop: pool.stop.labelled_relay(label.0),
            outer: LABEL.with(|current| current.replace(label)),
            is_inside_wait,
        }
    }

    /// Runs `tasks`, which must not unwind, under the token that it is given and no other.
    #[inline]
    pub fn run<R>(self, tasks: impl FnOnce(&CancelToken) -> R) -> R {
        let result = Ambient::enter(None, || self.stop.run(|| tasks(&self.stop)));
        LABEL.with(|current| current.set(self.outer));
        if self.is_inside_wait {
            announce(self.outer);
        }
        result
    }
}

impl Pool {
    /// The running code, if it is part of one of this pool's tasks.
    pub(super) fn caller(&self) -> Option<Caller> {
        if let Some(worker) = self.this.id.current_worker() {
            return Some(Caller::on_worker(worker));
        }
        let (stop, is_spawned) = self.stop.find_in_scope()?;
        let task = Some(TaskLabel(stop.label())).filter(|&task| task != TaskLabel::NONE)?;
        Some(Caller {
            worker: task.worker(),
            forked_by: Some(task),
            may_be_detached: is_spawned,
        })
    }

    /// The stop token for a task that its submitter runs, as a part of whatever that is part of.
    pub fn stop_for_caller(&self) -> CancelToken {
        match self.stop.find_in_scope() {
            Some((stop, false)) => stop,
            _ => self.stop.clone(),
        }
    }
}

impl PoolRef {
    /// The pool and the running code, if that is part of one of its tasks.
    #[inline]
    pub(super) fn caller(&self) -> Option<(Arc<Pool>, Caller)> {
        let has_chain = || Ambient::with_current(|chain| chain.is_some());
        let pool = (self.id.owns_thread() || has_chain()).then(|| self.upgrade())??;
        let caller = pool.caller()?;
        Some((pool, caller))
    }
}
