//! loom models of the task cell, with each of its references on a thread of its own, and of
//! cached cancellation.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};

use super::cell::ParentScope;
use super::{
    CancelGroup, CancelScope, CancelToken, OwnedCancelScope, Owner, PendingTask, Ran, Task,
    TaskError, TaskRef, Until, block_on_task, checkpoint,
};
use crate::panic::{PanicHandler, Payload};
use crate::sync::model::{Latch, Witness, check, spawn};
use crate::sync::{Deadline, Parker};

const PREEMPTIONS: usize = 4;

/// Counts on any thread, and orders nothing.
#[derive(Clone, Default)]
struct Tally(Arc<AtomicUsize>);

impl Tally {
    fn add(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

struct Dropped(Witness);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.touch();
    }
}

/// Lives in the cell, so its end is the cell's, which each use must happen before.
struct ModelOwner {
    handler: PanicHandler,
    freed: Dropped,
    unread_panics: Tally,
}

impl ModelOwner {
    fn new() -> Self {
        Self {
            handler: PanicHandler::default(),
            freed: Dropped(Witness::new()),
            unread_panics: Tally::default(),
        }
    }
}

impl Owner for ModelOwner {
    fn panic_handler(&self) -> &PanicHandler {
        assert_eq!(self.freed.0.count(), 0);
        &self.handler
    }

    fn unread_panic(&self, _: Payload) {
        self.unread_panics.add();
    }

    fn wait(&self, task: &TaskRef, until: Until) {
        block_on_task(task, until, Deadline::Never);
    }
}

/// What became of one task.
struct Record {
    runs: Tally,
    unread_panics: Tally,
    closure_drops: Witness,
    output_drops: Witness,
    frees: Witness,
}

impl Record {
    /// A task that passes its output through `finish`.
    fn of_task(finish: fn(Dropped) -> Dropped) -> (Self, PendingTask, Task<Dropped>) {
        let record = Self {
            runs: Tally::default(),
            unread_panics: Tally::default(),
            closure_drops: Witness::new(),
            output_drops: Witness::new(),
            frees: Witness::new(),
        };
        let pool = ModelOwner {
            handler: PanicHandler::default(),
            freed: Dropped(record.frees.clone()),
            unread_panics: record.unread_panics.clone(),
        };
        let (runs, output) = (record.runs.clone(), record.output_drops.clone());
        let captured = Dropped(record.closure_drops.clone());
        let closure = move || {
            drop(captured);
            runs.add();
            finish(Dropped(output))
        };
        let (pending, task) = super::new(closure, pool, OwnedCancelScope::default());
        (record, pending, task)
    }

    fn new() -> (Self, PendingTask, Task<Dropped>) {
        Self::of_task(|output| output)
    }

    /// Checks that everything was dropped once, and says whether the task ran.
    fn audit(&self) -> bool {
        assert_eq!(self.closure_drops.count(), 1);
        assert_eq!(self.frees.count(), 1);
        assert_eq!(self.output_drops.count(), self.runs.get());
        assert!(self.runs.get() <= 1);
        self.runs.get() == 1
    }
}

fn run(pending: PendingTask) -> Ran {
    pending.run(CancelToken::new().flag())
}

#[test]
fn a_waiter_gets_the_output() {
    check(PREEMPTIONS, || {
        let (record, pending, task) = Record::new();
        let worker = spawn(|| run(pending));
        assert!(task.wait().is_ok());
        assert_eq!(worker.join().unwrap(), Ran::Returned);
        assert!(record.audit());
    });
}

#[test]
fn the_latest_waker_is_woken() {
    check(PREEMPTIONS, || {
        let (record, pending, mut task) = Record::new();
        let worker = spawn(|| run(pending));
        let parker = Parker::current();
        let mut waker = Waker::noop().clone();
        let mut polls = 0;
        while let Poll::Pending = Pin::new(&mut task).poll(&mut Context::from_waker(&waker)) {
            polls += 1;
            if polls > 1 {
                parker.park();
            }
            waker = Arc::clone(&parker).into();
        }
        worker.join().unwrap();
        assert!(record.audit());
    });
}

#[test]
fn an_unread_output_is_dropped_once() {
    check(PREEMPTIONS, || {
        let (record, pending, task) = Record::new();
        let worker = spawn(|| run(pending));
        drop(task);
        worker.join().unwrap();
        assert!(record.audit());
    });
}

#[test]
fn a_cell_outlives_each_use_of_its_handle() {
    for keeps_reference in [false, true] {
        check(PREEMPTIONS, move || {
            let (record, pending, task) = Record::new();
            let reference = keeps_reference.then(|| task.task().clone());
            let worker = spawn(|| run(pending));
            task.task().owner().panic_handler();
            drop(task);
            if let Some(reference) = reference {
                reference.owner().panic_handler();
            }
            worker.join().unwrap();
            assert!(record.audit());
        });
    }
}

#[test]
fn an_unread_panic_is_reported_once() {
    check(PREEMPTIONS, || {
        let (record, pending, task) =
            Record::of_task(|output| std::panic::resume_unwind(Box::new(output)));
        let worker = spawn(|| run(pending));
        drop(task);
        assert_eq!(worker.join().unwrap(), Ran::Panicked);
        assert_eq!(record.unread_panics.get(), 1);
        assert!(record.audit());
    });
}

#[test]
fn a_discarded_task_wakes_the_waiter() {
    check(PREEMPTIONS, || {
        let (record, pending, task) = Record::new();
        let queue = spawn(|| drop(pending));
        assert!(matches!(task.wait(), Err(TaskError::Discarded)));
        queue.join().unwrap();
        assert!(!record.audit());
    });
}

#[test]
fn one_of_two_claimants_runs_the_task() {
    check(PREEMPTIONS, || {
        let (record, pending, task) = Record::new();
        let second = PendingTask::duplicate(pending.task());
        let worker = spawn(|| run(pending));
        let here = run(second);
        assert!(task.wait().is_ok());
        assert_ne!(worker.join().unwrap(), here);
        assert!(record.audit());
    });
}

#[test]
fn all_sides_agree_on_whether_a_task_was_cancelled() {
    check(2, || {
        let (record, pending, task) = Record::new();
        let canceller = task.canceller();
        let worker = spawn(|| run(pending));
        let canceller = spawn(move || canceller.cancel());
        let seen = matches!(task.wait(), Err(TaskError::Cancelled));
        assert_eq!(canceller.join().unwrap(), seen);
        assert_eq!(worker.join().unwrap() != Ran::Returned, seen);
        assert!(record.audit() || seen);
    });
}

#[test]
fn cancelling_a_running_task_wakes_the_waiter_at_once() {
    check(3, || {
        let (started, go_on) = (Latch::new(), Latch::new());
        let (starts, goes_on) = (started.clone(), go_on.clone());
        let closure = move || {
            starts.open();
            goes_on.wait();
        };
        let (pending, task) = super::new(closure, ModelOwner::new(), OwnedCancelScope::default());
        let worker = spawn(|| run(pending));
        started.wait();
        let canceller = task.canceller();
        let canceller = spawn(move || canceller.cancel());
        assert!(matches!(task.wait(), Err(TaskError::Cancelled)));
        go_on.open();
        assert!(canceller.join().unwrap());
        assert_eq!(worker.join().unwrap(), Ran::Cancelled);
    });
}

#[test]
fn cancel_and_wait_outlasts_the_closure() {
    check(PREEMPTIONS, || {
        let (record, pending, task) = Record::new();
        let worker = spawn(|| run(pending));
        drop(task.cancel_and_wait());
        assert_eq!(record.closure_drops.count(), 1);
        worker.join().unwrap();
        record.audit();
    });
}

#[test]
fn a_cancel_may_race_with_the_run_and_the_end_of_the_handle() {
    check(3, || {
        let (record, pending, task) = Record::new();
        let canceller = task.canceller();
        let worker = spawn(|| run(pending));
        let canceller = spawn(move || canceller.cancel());
        drop(task);
        worker.join().unwrap();
        let cancelled = canceller.join().unwrap();
        assert!(record.audit() || cancelled);
    });
}

#[test]
fn a_handle_that_cancels_on_drop_may_race_with_the_run() {
    check(PREEMPTIONS, || {
        let (record, pending, task) = Record::new();
        let reference = task.task().clone();
        let worker = spawn(|| run(pending));
        drop(task.cancel_on_drop());
        assert!(reference.is_settled());
        worker.join().unwrap();
        drop(reference);
        record.audit();
    });
}

/// The current chain with two more scopes, the outer of which is `token`'s.
fn chain_below(token: &CancelToken) -> OwnedCancelScope {
    token.run(|| CancelToken::new().run(CancelScope::capture))
}

/// loom does not try putting a store before our load if the storing thread loads the word first.
fn let_others_go_first() {
    loom::thread::yield_now();
}

fn is_cancelled(chain: &OwnedCancelScope) -> bool {
    chain.run(None, checkpoint).is_err()
}

#[test]
fn a_check_agrees_with_a_token_that_is_cancelled_as_it_subscribes() {
    check(PREEMPTIONS, || {
        let (token, reason) = (CancelToken::new(), Witness::new());
        let chain = chain_below(&token);
        let canceller = spawn({
            let (token, reason) = (token.clone(), reason.clone());
            move || (reason.touch(), token.cancel())
        });
        for _ in 0..3 {
            let was_cancelled = token.is_cancelled();
            if is_cancelled(&chain) {
                assert_eq!(reason.count(), 1);
                assert!(token.is_cancelled());
            } else {
                assert!(!was_cancelled);
            }
        }
        canceller.join().unwrap();
        assert!(is_cancelled(&chain));
    });
}

#[test]
fn a_cached_cancellation_shows_what_came_before_it() {
    check(3, || {
        let (token, reason) = (CancelToken::new(), Witness::new());
        let chain = chain_below(&token);
        let canceller = spawn({
            let (chain, reason) = (chain.clone(), reason.clone());
            move || (reason.touch(), token.cancel(), is_cancelled(&chain))
        });
        let_others_go_first();
        if is_cancelled(&chain) {
            assert_eq!(reason.count(), 1);
        }
        canceller.join().unwrap();
    });
}

#[test]
fn each_of_two_cancellers_sees_its_own_cancellation() {
    for is_same_token in [false, true] {
        check(3, move || {
            // No set has two members, whose order by address would differ between loom's runs.
            let (outer, inner) = (CancelToken::new(), CancelToken::new());
            let chain = outer.run(|| chain_below(&inner));
            chain.subscribe();
            let second = if is_same_token { outer.clone() } else { inner };
            let cancellers = [outer, second].map(|token| {
                let chain = chain.clone();
                spawn(move || {
                    token.cancel();
                    assert!(is_cancelled(&chain));
                })
            });
            for canceller in cancellers {
                canceller.join().unwrap();
            }
        });
    }
}

#[test]
fn a_running_task_that_subscribes_hears_its_handle_and_its_pool() {
    for stops_pool in [false, true] {
        check(3, move || {
            let (started, cancelled, stop) = (Latch::new(), Latch::new(), CancelToken::new());
            let (starts, awaits) = (started.clone(), cancelled.clone());
            let closure = move || {
                CancelToken::new().run(|| {
                    starts.open();
                    (0..2).for_each(|_| _ = checkpoint());
                    awaits.wait();
                    assert!(checkpoint().is_err());
                });
            };
            let (pending, task) =
                super::new(closure, ModelOwner::new(), OwnedCancelScope::default());
            let local_stop = stop.local_clone();
            let worker = spawn(move || pending.run(local_stop.flag()));
            started.wait();
            if stops_pool {
                stop.cancel();
            } else {
                task.cancel();
            }
            cancelled.open();
            worker.join().unwrap();
        });
    }
}

#[test]
fn a_check_that_skips_peers_agrees_with_a_failed_one() {
    check(PREEMPTIONS, || {
        let outer = Arc::new(CancelGroup::default());
        // This makes the flag now, because loom cannot see the `OnceLock` that publishes it.
        outer.run(CancelScope::capture);
        let failing = spawn({
            let outer = Arc::clone(&outer);
            move || outer.cancel()
        });
        let_others_go_first();
        outer.run(|| {
            CancelGroup::default().run(|| {
                let was_cancelled = outer.is_cancelled();
                assert!(checkpoint().is_err() || !was_cancelled);
            });
        });
        failing.join().unwrap();
    });
}
