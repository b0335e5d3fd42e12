//! Executors together with fork-join pools.

use forkweave::{ForkJoinPool, par};

use crate::fixtures::*;

#[test]
fn an_executors_task_may_fork() {
    watchdog(|| {
        let sum = || par::map_reduce(0..10_000, || 0, |n| n, |a, b| a + b);
        let results = pool(3, 3, 3).invoke_all([|| forkweave::join(|| 1, || 2).1, sum]);
        assert!(matches!(results.unwrap()[..], [Ok(2), Ok(49_995_000)]));
    });
}

#[test]
fn a_fork_join_worker_lends_its_place_in_each_wait_on_an_executor() {
    let waits: [fn(&Executor); 4] = [
        |pool| (0..2).for_each(|_| pool.execute(|| ()).unwrap()),
        |pool| assert!(pool.invoke_all([|| ()]).unwrap()[0].is_ok()),
        |pool| assert!(pool.invoke_any([|| Ok::<_, ()>(())]).is_ok()),
        |pool| {
            pool.shutdown();
            assert!(pool.await_termination(PATIENCE));
        },
    ];
    for wait in waits {
        watchdog(move || {
            let (pool, gate) = held(1, RejectionPolicy::Block);
            let only_place = ForkJoinPool::new(1).unwrap();
            let waiter = only_place.spawn(move || {
                forkweave::spawn(move || gate.open());
                wait(&pool);
                pool.stats().panicked
            });
            assert_eq!(waiter.wait().unwrap(), 0);
        });
    }
}
