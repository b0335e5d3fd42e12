//! Tests of what the executors do when the system refuses to start a thread.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use super::{Executor, RejectionPolicy, ScheduledExecutor};
use crate::error::BuildError;
use crate::task::RejectReason;

/// How many more threads the system will start.
struct ThreadQuota(Arc<AtomicUsize>);

impl ThreadQuota {
    fn new(threads: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(threads)))
    }

    fn allow_one_more(&self) {
        self.0.store(1, SeqCst);
    }

    fn refuser(&self) -> Arc<dyn Fn() -> bool + Send + Sync> {
        let left = Arc::clone(&self.0);
        Arc::new(move || {
            left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1))
                .is_err()
        })
    }
}

#[test]
fn a_failed_prestart_leaves_no_thread() {
    let exits = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&exits);
    let builder = Executor::builder().core_threads(4).prestart(true);
    let builder = builder.on_thread_exit(move |_| _ = counter.fetch_add(1, SeqCst));
    let quota = ThreadQuota::new(2);
    let builder = builder.refuse_threads(quota.refuser());
    assert!(matches!(builder.build(), Err(BuildError::Spawn(_))));
    assert_eq!((exits.load(SeqCst), Arc::strong_count(&exits)), (2, 1));
}

#[test]
fn a_pool_that_cannot_grow_uses_the_threads_that_it_has() {
    let builder = Executor::builder().core_threads(4).queue_capacity(2);
    let quota = ThreadQuota::new(2);
    let builder = builder.refuse_threads(quota.refuser());
    let pool = builder.build().unwrap();
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let submit = || {
        let gate = Arc::clone(&gate);
        pool.submit(move || drop(gate.read()))
    };

    let mut tasks = Vec::from_iter((0..4).map(|_| submit().unwrap()));
    assert_eq!(submit().unwrap_err().reason(), RejectReason::NoThread);
    assert_eq!((pool.stats().pool_size, pool.stats().queue_depth), (2, 2));
    quota.allow_one_more();
    tasks.push(submit().unwrap());
    assert_eq!(pool.stats().pool_size, 3);
    drop(closed);
    assert!(tasks.into_iter().all(|task| task.wait().is_ok()));
}

#[test]
fn blocked_producers_get_by_on_one_thread() {
    let builder = Executor::builder().core_threads(4).queue_capacity(1);
    let builder = builder.rejection(RejectionPolicy::Block);
    let quota = ThreadQuota::new(1);
    let builder = builder.refuse_threads(quota.refuser());
    let pool = builder.build().unwrap();
    let slow = || std::thread::sleep(std::time::Duration::from_micros(200));
    let tasks = Vec::from_iter((0..50).map(|_| pool.submit(slow).unwrap()));
    assert!(tasks.into_iter().all(|task| task.wait().is_ok()));
}

#[test]
fn difference_18_with_no_thread_every_policy_hands_the_closure_back() {
    use RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
    for policy in [Abort, Block, CallerRuns, Discard, DiscardOldest] {
        let builder = Executor::builder().rejection(policy);
        let quota = ThreadQuota::new(0);
        let builder = builder.refuse_threads(quota.refuser());
        let pool = builder.build().unwrap();
        let refused = pool.submit(|| 42).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::NoThread);
        quota.allow_one_more();
        assert_eq!(
            pool.submit(refused.into_inner()).unwrap().wait().unwrap(),
            42
        );
    }
}

#[test]
fn timers_need_one_thread() {
    let builder = ScheduledExecutor::builder().threads(4);
    let quota = ThreadQuota::new(0);
    let builder = builder.refuse_threads(quota.refuser());
    let timers = builder.build().unwrap();
    assert_eq!(
        timers.submit(|| ()).unwrap_err().reason(),
        RejectReason::NoThread
    );
    quota.allow_one_more();
    assert!((0..4).all(|_| timers.submit(|| ()).unwrap().wait().is_ok()));
}
