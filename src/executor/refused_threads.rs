//! Tests of what the executors do when the system refuses to start a thread.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use super::config::ExecutorConfig;
use super::{Executor, RejectionPolicy, ScheduledExecutor};
use crate::error::BuildError;
use crate::task::RejectReason;

/// Lets `allowed` threads start, and gives the means to allow more.
fn ration(config: &mut ExecutorConfig, allowed: usize) -> Arc<AtomicUsize> {
    let left = Arc::new(AtomicUsize::new(allowed));
    let ration = Arc::clone(&left);
    let take_one = move || left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
    config.threads.refuse_spawn = Some(Arc::new(move || take_one().is_err()));
    ration
}

#[test]
fn a_failed_prestart_leaves_no_thread() {
    let exits = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&exits);
    let builder = Executor::builder().core_threads(4).prestart(true);
    let mut builder = builder.on_thread_exit(move |_| _ = counter.fetch_add(1, SeqCst));
    ration(&mut builder.config, 2);
    assert!(matches!(builder.build(), Err(BuildError::Spawn(_))));
    assert_eq!((exits.load(SeqCst), Arc::strong_count(&exits)), (2, 1));
}

#[test]
fn a_pool_that_cannot_grow_uses_the_threads_that_it_has() {
    let mut builder = Executor::builder().core_threads(4).queue_capacity(2);
    let ration = ration(&mut builder.config, 2);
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
    ration.store(1, SeqCst);
    tasks.push(submit().unwrap());
    assert_eq!(pool.stats().pool_size, 3);
    drop(closed);
    assert!(tasks.into_iter().all(|task| task.wait().is_ok()));
}

#[test]
fn blocked_producers_get_by_on_one_thread() {
    let builder = Executor::builder().core_threads(4).queue_capacity(1);
    let mut builder = builder.rejection(RejectionPolicy::Block);
    ration(&mut builder.config, 1);
    let pool = builder.build().unwrap();
    let nap = || std::thread::sleep(std::time::Duration::from_micros(200));
    let tasks = Vec::from_iter((0..50).map(|_| pool.submit(nap).unwrap()));
    assert!(tasks.into_iter().all(|task| task.wait().is_ok()));
}

#[test]
fn difference_18_with_no_thread_every_policy_hands_the_closure_back() {
    use RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
    for policy in [Abort, Block, CallerRuns, Discard, DiscardOldest] {
        let mut builder = Executor::builder().rejection(policy);
        let ration = ration(&mut builder.config, 0);
        let pool = builder.build().unwrap();
        let refused = pool.submit(|| 42).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::NoThread);
        ration.store(1, SeqCst);
        assert_eq!(
            pool.submit(refused.into_inner()).unwrap().wait().unwrap(),
            42
        );
    }
}

#[test]
fn timers_need_one_thread() {
    let mut builder = ScheduledExecutor::builder().threads(4);
    let ration = ration(&mut builder.config, 0);
    let timers = builder.build().unwrap();
    assert_eq!(
        timers.submit(|| ()).unwrap_err().reason(),
        RejectReason::NoThread
    );
    ration.store(1, SeqCst);
    assert!((0..4).all(|_| timers.submit(|| ()).unwrap().wait().is_ok()));
}
