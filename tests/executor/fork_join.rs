//! Executors together with fork-join pools.

use forkweave::{ForkJoinPool, join, par};

use crate::fixtures::*;

type Job = Box<dyn FnOnce() + Send>;

/// Each runs a job on a fork-join thread, as work that the caller waits for.
const ELSEWHERE: [fn(Job); 4] = [
    as_stolen_half,
    |job| {
        let (forks, started) = (ForkJoinPool::new(2).unwrap(), Latch::new(1));
        let body = || {
            forkweave::scope(|scope| {
                scope.spawn(|_| (started.count_down(), job()).1);
                started.wait();
            });
        };
        forks.install(body);
    },
    |job| {
        let (forks, started) = (ForkJoinPool::new(1).unwrap(), Latch::new(1));
        let task = forks.spawn(with!(started => move || (started.count_down(), job()).1));
        started.wait();
        task.wait().unwrap();
    },
    |job| forkweave::spawn(|| as_stolen_half(job)).wait().unwrap(),
];

fn as_stolen_half(job: Job) {
    let (forks, stolen) = (ForkJoinPool::new(2).unwrap(), Latch::new(1));
    forks.install(|| join(|| stolen.wait(), || (stolen.count_down(), job())));
}

/// Runs `body` as forked work of a task of `pool`, in each way, and as each kind of task.
fn from_forked_work(pool: &Arc<Executor>, body: impl Fn(&Executor) + Clone + Send + 'static) {
    for elsewhere in ELSEWHERE {
        let job = with!(pool, body => move || elsewhere(Box::new(move || body(&pool))));
        pool.submit(job.clone()).unwrap().wait().unwrap();
        at_rest(pool);
        pool.execute(job).unwrap();
        assert_eq!(at_rest(pool).panicked, 0);
    }
}

#[test]
fn an_executors_task_may_fork() {
    watchdog(|| {
        let sum = || par::map_reduce(0..10_000, || 0, |n| n, |a, b| a + b);
        let results = pool(3, 3, 3).invoke_all([|| forkweave::join(|| 1, || 2).1, sum]);
        assert!(matches!(results.unwrap()[..], [Ok(2), Ok(49_995_000)]));
    });
}

#[test]
fn a_fork_join_worker_hands_off_its_permit_in_each_wait_on_an_executor() {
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
            let only_permit = ForkJoinPool::new(1).unwrap();
            let waiter = only_permit.spawn(move || {
                forkweave::spawn(move || gate.open());
                wait(&pool);
                pool.stats().panicked
            });
            assert_eq!(waiter.wait().unwrap(), 0);
        });
    }
}

#[test]
fn block_refuses_forked_work_that_holds_up_the_only_worker() {
    watchdog(|| {
        let pool = sized(1, 1, 2).rejection(RejectionPolicy::Block).build();
        from_forked_work(&Arc::new(pool.unwrap()), |pool| {
            let accepted = (0..5).filter(|_| pool.execute(|| ()).is_ok());
            assert_eq!(accepted.count(), 2);
        });
    });
}

#[test]
fn many_blocked_forks_of_one_task_count_as_one_worker() {
    watchdog(|| {
        let pool = sized(2, 2, 1).rejection(RejectionPolicy::Block).build();
        let pool = Arc::new(pool.unwrap());
        let task = pool.submit(with!(pool => move || {
            let together = Latch::new(4);
            let produce = || {
                together.meet();
                (0..200).for_each(|_| pool.execute(thread::yield_now).unwrap());
            };
            let pair = || join(produce, produce);
            ForkJoinPool::new(4).unwrap().install(|| join(pair, pair));
        }));
        task.unwrap().wait().unwrap();
    });
}

#[test]
fn a_spawn_that_its_task_left_behind_waits_for_room_like_any_producer() {
    watchdog(|| {
        let pool = sized(1, 1, 1).rejection(RejectionPolicy::Block).build();
        let (pool, forks) = (
            Arc::new(pool.unwrap()),
            Arc::new(ForkJoinPool::new(1).unwrap()),
        );
        let (report, producer) = std::sync::mpsc::channel();
        pool.execute(with!(pool, forks => move || {
            // The worker spends its time in fork-join calls, which have nothing to do with this.
            let job = || as_stolen_half(Box::new(thread::yield_now));
            let produce = move || (0..100).all(|_| pool.execute(job).is_ok());
            report.send(forks.spawn(produce)).unwrap();
        }))
        .unwrap();
        assert!(producer.recv().unwrap().wait().unwrap());
    });
}

#[test]
fn forked_work_may_wait_for_the_pool_and_the_tasks_get_its_threads() {
    thread_local!(static IS_SET_UP: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    watchdog(|| {
        let builder = sized(1, 1, 2).on_thread_start(|_| IS_SET_UP.set(true));
        let pool = Arc::new(builder.build().unwrap());
        from_forked_work(&pool, |pool| {
            let check = || IS_SET_UP.get().then_some(()).ok_or("no start hook");
            pool.submit(check).unwrap().wait().unwrap().unwrap();
            let [_, second] = [(); 2].map(|()| pool.with_key(0).submit(check).unwrap());
            second.wait().unwrap().unwrap();
            let all = pool.invoke_all([check; 8]).unwrap();
            assert!(all.iter().all(|result| matches!(result, Ok(Ok(())))));
            pool.invoke_any([check; 8]).unwrap();
        });
        assert_eq!(pool.stats().largest_pool_size, 1);
    });
}

#[test]
fn forked_work_may_wait_for_a_timer_of_its_own_pool() {
    watchdog(|| {
        let timers = Arc::new(ScheduledExecutor::new(1).unwrap());
        for elsewhere in ELSEWHERE {
            let wait =
                with!(timers => move || timers.schedule(ms(2), || ()).unwrap().wait().unwrap());
            let task = timers.submit(move || elsewhere(Box::new(wait)));
            task.unwrap().wait().unwrap();
        }
    });
}

#[test]
fn a_single_pool_runs_one_awaited_task_at_a_time_however_many_forks_wait() {
    watchdog(|| {
        let (pool, alone) = (
            Arc::new(Executor::single().unwrap()),
            Arc::new(std::sync::Mutex::new(())),
        );
        let task = pool.submit(with!(pool => move || {
            let together = Latch::new(4);
            let ask = || {
                together.meet();
                for round in 0..100 {
                    let job = with!(alone => move || alone.try_lock().map(|_held| thread::yield_now()).is_ok());
                    let to = if round % 2 == 0 { pool.with_key(0) } else { pool.with_priority(0) };
                    assert!(to.submit(job).unwrap().wait().unwrap());
                }
            };
            let pair = || join(ask, ask);
            ForkJoinPool::new(4).unwrap().install(|| join(pair, pair));
        }));
        task.unwrap().wait().unwrap();
    });
}

#[test]
fn a_stolen_half_that_waits_behind_its_own_tasks_key_panics() {
    watchdog(|| {
        let pool = Arc::new(Executor::fixed(2).unwrap());
        let wait = with!(pool => move || _ = pool.with_key(0).submit(|| ()).unwrap().wait());
        let task = pool.with_key(0).submit(|| as_stolen_half(Box::new(wait)));
        assert!(panic_of(task.unwrap().wait()).contains("its own key"));
    });
}

#[test]
fn forked_work_does_not_wait_for_its_own_pool_to_terminate() {
    for elsewhere in ELSEWHERE {
        watchdog(move || {
            let (give, last_reference) = std::sync::mpsc::channel::<Executor>();
            let pool = Executor::single().unwrap();
            let end = move || {
                let pool = last_reference.recv().unwrap();
                pool.shutdown();
                assert!(!pool.await_termination(Duration::MAX));
            };
            let task = pool.submit(move || elsewhere(Box::new(end))).unwrap();
            give.send(pool).unwrap();
            task.wait().unwrap();
        });
    }
}
