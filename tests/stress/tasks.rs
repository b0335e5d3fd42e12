//! Operations whose jobs may outlive them, and everything that can be done with a handle.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use fastrand::Rng;
use forkweave::embed::PoolRef;
use forkweave::executor::{CompletionService, Executor, ScheduledExecutor};
use forkweave::{Cancelled, blocking, spawn};
use forkweave::{ForkJoinPool, RecursiveTask, Rejected, Task, TaskError, WaitError};

use crate::job::{Job, Value};
use crate::ledger::{Id, Kind, Ledger, catch, report_panic};
use crate::lineage::Lineage;
use crate::pools::Pool;

/// What is known of a job that has been given away.
struct Receipt {
    ledger: Arc<Ledger>,
    id: Id,
    lineage: Lineage,
    /// Whether the job allows for its handle being used to cancel it.
    is_cancellable: bool,
    /// Only by that handle or by its pool: an inherited cancellation excuses nothing.
    may_be_cancelled: bool,
    may_be_discarded: bool,
    /// Awaiting runs nothing, so it needs a pool that can always add a thread.
    is_awaitable: bool,
}

impl Receipt {
    fn new(job: &Job, discards: bool) -> Self {
        Self {
            ledger: Arc::clone(job.ledger()),
            id: job.id(),
            lineage: job.lineage.clone(),
            is_cancellable: job.cancellable,
            may_be_cancelled: job.program.stops,
            may_be_discarded: discards || job.program.stops,
            is_awaitable: false,
        }
    }

    fn settle(&self, result: Result<Value, TaskError>) {
        match result {
            Ok(value) => assert_eq!(value.of, self.id),
            Err(TaskError::Panicked(panic)) => report_panic(panic),
            Err(TaskError::Cancelled) => {
                assert!(self.may_be_cancelled, "cancelled by nobody");
                self.ledger.excuse(self.id);
            }
            Err(TaskError::Discarded) => {
                assert!(self.may_be_discarded, "discarded for no reason");
                self.ledger.forbid(self.id);
            }
        }
    }

    /// With no handle, nothing can say why the job did not run.
    fn detach(&self) {
        if self.may_be_cancelled || self.may_be_discarded {
            self.ledger.excuse(self.id);
        }
    }

    fn accepted<T, F>(&self, admission: Result<T, Rejected<F>>) -> Option<T> {
        admission.inspect_err(|_| self.ledger.forbid(self.id)).ok()
    }
}

/// A task that has not been waited for.
pub struct Pending(Receipt, Task<Value>);

impl Pending {
    pub fn wait(self) {
        let Self(receipt, task) = self;
        receipt.settle(receipt.lineage.awaited(|| task.wait()));
    }

    /// Does one of the things that can be done with a handle.
    fn dispose(self, parent: &mut Job, may_wait: bool) {
        let Self(mut receipt, mut task) = self;
        let timeout = Duration::from_micros(parent.random.u64(..200));
        if parent.random.u8(..8) == 0 {
            // The waker that this leaves behind must not take the place of a later one.
            if let Poll::Ready(result) = poll_once(Pin::new(&mut task)) {
                return receipt.settle(result);
            }
        }
        if receipt.is_cancellable && parent.random.u8(..3) == 0 {
            receipt.may_be_cancelled = true;
            match parent.random.u8(..3) {
                0 if may_wait => {
                    return receipt.settle(receipt.lineage.awaited(|| task.cancel_and_wait()));
                }
                1 => task = task.cancel_on_drop(),
                _ => {
                    task.canceller().cancel();
                    assert!(task.is_finished());
                }
            }
        }
        match parent.random.u8(..8) {
            0 => receipt.detach(),
            1 => match receipt.lineage.awaited(|| task.wait_timeout(timeout)) {
                Ok(value) => receipt.settle(Ok(value)),
                Err(WaitError::Failed(error)) => receipt.settle(Err(error)),
                Err(WaitError::Timeout(task)) => Self(receipt, task).dispose(parent, may_wait),
            },
            2 if may_wait && receipt.is_awaitable => receipt.settle(blocking(|| block_on(task))),
            3.. if may_wait => Self(receipt, task).wait(),
            _ => parent.program.bequests.send(Self(receipt, task)).unwrap(),
        }
    }
}

/// Spawns or forks in whichever pool the job is in.
pub fn spawn_here(parent: &mut Job) {
    let (count, may_wait) = (parent.random.usize(1..4), !parent.program.broadcasts);
    if parent.random.bool() {
        let (_, jobs) = parent.children("fork", count);
        let fork = |job: Job| (Receipt::new(&job, false), job.fork());
        let mut forks: Vec<_> = jobs.into_iter().map(fork).collect();
        parent.random.shuffle(&mut forks);
        for (receipt, fork) in forks {
            if may_wait && parent.random.u8(..5) > 0 {
                let value = catch(|| receipt.lineage.awaited(|| fork.join()));
                assert!(value.is_none_or(|value| value.of == receipt.id));
            }
        }
    } else {
        let (_, jobs) = parent.children("spawn", count);
        let start = |mut job: Job| {
            job.cancellable |= job.program.stops || job.random.u8(..4) == 0;
            Pending(Receipt::new(&job, false), spawn(|| job.run()))
        };
        let tasks: Vec<_> = jobs.into_iter().map(start).collect();
        tasks
            .into_iter()
            .for_each(|task| task.dispose(parent, may_wait));
    }
}

/// Gives jobs to a pool of any kind.
pub fn submit(parent: &mut Job) {
    let program = Arc::clone(&parent.program);
    let (pool, rank) = parent.pick_pool(&program);
    let count = parent.random.usize(1..6);
    let (operation, mut jobs) = parent.children(pool.kind(), count);
    for job in &mut jobs {
        (job.rank, job.setup) = (rank, pool.setup());
        job.cancellable |= program.stops || job.random.u8(..4) == 0;
        if pool.is_executor() {
            job.tokens.clear();
        }
    }
    // Futures that wait for room, and are not polled again, must hold up nobody else.
    let _unpolled: Vec<_> = match pool {
        Pool::Executor { pool, .. } if parent.random.u8(..4) == 0 => {
            unpolled_futures(pool, &mut parent.random)
        }
        _ => Vec::new(),
    };
    let tasks: Vec<_> = operation.awaited(|| match pool {
        Pool::ForkJoin(pool, _) | Pool::Dedicated(pool) => {
            let is_lending = rank == program.last_rank;
            let start = |job| spawn_in(pool, job, is_lending);
            jobs.into_iter().filter_map(start).collect()
        }
        Pool::Executor { pool, discards } if parent.random.u8(..4) == 0 => {
            run_batch(pool, jobs, *discards, &mut parent.random);
            Vec::new()
        }
        Pool::Executor { pool, discards } => {
            let start = |job| execute(pool, job, *discards, parent.is_root());
            jobs.into_iter().filter_map(start).collect()
        }
        Pool::Scheduled(pool) => jobs
            .into_iter()
            .filter_map(|job| schedule(pool, job))
            .collect(),
    });
    let may_wait = !(program.broadcasts && pool.is_dedicated());
    tasks
        .into_iter()
        .for_each(|task| task.dispose(parent, may_wait));
}

fn spawn_in(pool: &ForkJoinPool, mut job: Job, is_lending: bool) -> Option<Pending> {
    let mut receipt = Receipt::new(&job, false);
    // Neither `.await` nor a wait for room can get past jobs that are blocked on the caller's lock.
    receipt.is_awaitable = is_lending && !job.is_under_a_lock();
    let must_not_queue = job.is_under_a_lock() && job.setup.is_bounded();
    let task = match job.random.u8(..if must_not_queue { 3 } else { 8 }) {
        0 => pool.spawn_urgent(|| job.run()),
        1 | 2 => receipt.accepted(pool.try_spawn(|| job.run()))?,
        3 => {
            receipt.detach();
            job.tokens.clear();
            PoolRef::from(pool).spawn(|| drop(job.run()));
            return None;
        }
        4 => {
            receipt.detach();
            job.tokens.clear();
            job.intrudes = !is_lending;
            let worker = job.random.usize(..pool.num_threads());
            PoolRef::from(pool).spawn_on(worker, || drop(job.run()));
            return None;
        }
        _ => pool.spawn(|| job.run()),
    };
    Some(Pending(receipt, task))
}

fn execute(pool: &Executor, mut job: Job, discards: bool, may_await: bool) -> Option<Pending> {
    let receipt = Receipt::new(&job, discards);
    let mut submitter = pool.with_priority(job.random.choice([0, 0, 0, 1, -1]).unwrap());
    if job.random.u8(..5) == 0 {
        submitter = submitter.with_key(job.random.u8(..2));
        // A key is a lock, whose holder must not wait for another. A waiter runs those ahead of it.
        (job.rank, job.intrudes) = (job.rank + 1, true);
    }
    if job.random.u8(..4) == 0 {
        receipt.detach();
        receipt.accepted(submitter.execute(|| drop(job.run())));
        return None;
    }
    // Only a caller from outside every pool can await room without taking up a thread.
    let (awaits, run) = (may_await && job.random.bool(), || job.run());
    let admission = match awaits {
        true => block_on(submitter.submit_async(run)),
        false => submitter.submit(run),
    };
    let task = receipt.accepted(admission)?;
    Some(Pending(receipt, task))
}

fn run_batch(pool: &Executor, mut jobs: Vec<Job>, discards: bool, random: &mut Rng) {
    // A refusal cancels the rest of a batch.
    jobs.iter_mut().for_each(|job| job.cancellable = true);
    let receipt = |job| Receipt {
        may_be_cancelled: true,
        ..Receipt::new(job, discards)
    };
    let receipts: Vec<_> = jobs.iter().map(receipt).collect();
    if random.u8(..3) == 0 {
        let mut service = CompletionService::new(pool);
        let mut accepted = Vec::new();
        for (job, receipt) in jobs.into_iter().zip(receipts) {
            if receipt.accepted(service.submit(|| job.run())).is_some() {
                accepted.push(Some(receipt));
            }
        }
        while let Some((index, result)) = service.take() {
            accepted[index].take().expect("yielded once").settle(result);
        }
        assert!(accepted.iter().all(Option::is_none));
    } else if random.bool() {
        receipts.iter().for_each(Receipt::detach);
        let attempt = |job: Job| || catch(|| job.try_run()).unwrap_or(Err(Cancelled));
        if let Ok(value) = pool.invoke_any(jobs.into_iter().map(attempt)) {
            assert!(receipts.iter().any(|receipt| receipt.id == value.of));
        }
    } else {
        match pool.invoke_all(jobs.into_iter().map(|job| || job.run())) {
            Ok(results) => {
                assert_eq!(results.len(), receipts.len());
                for (receipt, result) in receipts.iter().zip(results) {
                    receipt.settle(result);
                }
            }
            Err(_) => receipts.iter().for_each(Receipt::detach),
        }
    }
}

fn schedule(pool: &ScheduledExecutor, mut job: Job) -> Option<Pending> {
    let delay = Duration::from_micros(job.random.u64(1..300));
    let receipt = Receipt::new(&job, false);
    if job.random.u8(..4) == 0 {
        let (state, is_running) = (
            job.ledger().open(Kind::Value, "series"),
            AtomicBool::new(false),
        );
        let tick = move || {
            let _held = &state;
            assert!(!is_running.swap(true, Ordering::Relaxed), "runs overlap");
            thread::yield_now();
            is_running.store(false, Ordering::Relaxed);
        };
        let series = match job.random.bool() {
            true => pool.schedule_at_fixed_rate(Duration::ZERO, delay, tick),
            false => pool.schedule_with_fixed_delay(Duration::ZERO, delay, tick),
        };
        if let Ok(series) = series
            && let Err(WaitError::Timeout(series)) = series.wait_timeout(delay * 2)
        {
            assert!(series.cancel_and_wait().is_err());
        }
    }
    let task = receipt.accepted(pool.schedule(delay, || job.run()))?;
    Some(Pending(receipt, task))
}

fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Submits some empty tasks by polling once, and gives the futures that found no room.
pub fn unpolled_futures<'p>(pool: &'p Executor, random: &mut Rng) -> Vec<impl Future + use<'p>> {
    let submit = |_| {
        let mut future = Box::pin(pool.execute_async(|| ()));
        poll_once(future.as_mut()).is_pending().then_some(future)
    };
    (0..random.usize(1..12)).filter_map(submit).collect()
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => thread::park(),
        }
    }
}
