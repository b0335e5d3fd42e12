//! Waits by a pool's own tasks that depend on keys, on other waiters, or on one task out of many.

use std::sync::{Mutex, mpsc};

use crate::fixtures::*;

type Attempt = Box<dyn FnOnce() -> Result<u32, ()> + Send>;

#[test]
fn a_keyed_wait_runs_no_task_that_only_another_waiter_needs() {
    watchdog(|| {
        let (pool, lock) = (
            Arc::new(Executor::fixed(2).unwrap()),
            Arc::new(Mutex::new(())),
        );
        let (both_busy, first_runs) = (Latch::new(2), Latch::new(1));
        let holder = pool.submit(with!(pool, lock, both_busy, first_runs => move || {
            both_busy.meet();
            let _held = lock.lock().unwrap();
            let first = with!(pool => move || {
                first_runs.count_down();
                wait_until("the second is queued", || pool.stats().queue_depth == 1);
                // Lets its waiter fall asleep. The test passes either way.
                thread::sleep(ms(5));
            });
            pool.with_key(0).submit(first).unwrap().wait().unwrap();
        }));
        let other = pool.submit(with!(pool => move || {
            both_busy.meet();
            first_runs.wait();
            let second = pool.with_key(0).submit(move || drop(lock.lock()));
            second.unwrap().wait().unwrap();
        }));
        holder.unwrap().wait().unwrap();
        other.unwrap().wait().unwrap();
    });
}

#[test]
fn workers_that_all_wait_on_one_key_pass_its_turn_round() {
    watchdog(|| {
        let (pool, ran) = (Arc::new(Executor::fixed(4).unwrap()), Counter::new());
        let together = Latch::new(4);
        let ask = with!(pool, ran => move || {
            together.meet();
            for _ in 0..300 {
                let job = with!(ran => move || (ran.increment(), thread::yield_now()));
                pool.with_key(0).submit(job).unwrap().wait().unwrap();
            }
        });
        let results = pool.invoke_all(vec![ask; 4]).unwrap();
        assert!(results.iter().all(Result::is_ok) && ran.get() == 1200);
    });
}

#[test]
fn invoke_any_on_a_worker_returns_while_the_loser_still_runs() {
    for (threads, capacity) in [(2, 0), (2, 1), (2, 8), (4, 8)] {
        for loser_first in [false, true] {
            watchdog(move || {
                let (pool, gate) = (Arc::new(pool(threads, threads, capacity)), Gate::new());
                let loser: Attempt = Box::new(with!(gate => move || (gate.wait(), Err(())).1));
                let winner: Attempt =
                    Box::new(with!(gate => move || (gate.await_arrivals(1), Ok(42)).1));
                let race = if loser_first {
                    [loser, winner]
                } else {
                    [winner, loser]
                };
                let task = pool.submit(with!(pool => move || pool.invoke_any(race).ok()));
                assert_eq!(task.unwrap().wait().unwrap(), Some(42));
                assert_eq!(release(&pool, &gate).panicked, 0);
            });
        }
    }
}

#[test]
fn a_worker_takes_no_task_while_one_still_runs_on_its_permit() {
    watchdog(|| {
        let (pool, gate, ran) = (Arc::new(pool(2, 2, 8)), Gate::new(), Counter::new());
        let task = pool.submit(with!(pool, gate, ran => move || {
            let mut service = CompletionService::new(&pool);
            service.submit(with!(gate => move || gate.await_arrivals(1))).unwrap();
            service.submit(gate.job()).unwrap();
            assert_eq!(service.take().unwrap().0, 0);
            pool.execute(gate.job()).unwrap();
            gate.await_arrivals(2);
            pool.execute(ran.job()).unwrap();
        }));
        task.unwrap().wait().unwrap();
        assert!(matches!(
            pool.submit(|| ()).unwrap().wait_timeout(ms(20)),
            Err(WaitError::Timeout(_))
        ));
        assert_eq!(ran.get(), 0);
        release(&pool, &gate);
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_batch_from_the_only_worker_gets_past_a_queue_full_of_other_tasks() {
    watchdog(|| {
        let (hooked, log) = (Counter::new(), Log::new());
        let builder = sized(1, 1, 1).before_task(with!(hooked => move || _ = hooked.increment()));
        let pool = Arc::new(builder.build().unwrap());
        pool.execute(with!(pool, log => move || {
            pool.execute(log.job(9)).unwrap();
            pool.invoke_all([1, 2, 3].map(|id| log.job(id))).unwrap();
        }))
        .unwrap();
        assert_eq!((log.first(4), hooked.get()), (vec![1, 2, 3, 9], 5));
    });
}

#[test]
fn block_refuses_a_task_that_has_filled_its_own_key_queue_while_others_are_busy() {
    watchdog(|| {
        let builder = sized(2, 2, 8).max_queued_per_key(1);
        let pool = Arc::new(builder.rejection(RejectionPolicy::Block).build().unwrap());
        let gate = hold(&pool, 1);
        let body = with!(pool => move || [(); 2].map(|()| pool.with_key(0).execute(|| ()).is_ok()));
        let accepted = pool.with_key(0).submit(body).unwrap().wait().unwrap();
        assert_eq!(accepted, [true, false]);
        assert_eq!(release(&pool, &gate).panicked, 0);
    });
}

#[test]
fn a_task_does_not_wait_for_one_that_shutdown_now_has_taken() {
    type Wait = fn(&Executor, &Gate) -> bool;
    let waits: [Wait; 2] = [
        |pool, gate| {
            let child = pool.submit(|| ()).unwrap();
            gate.wait();
            child.wait().is_ok()
        },
        |pool, gate| {
            let mut service = CompletionService::new(pool);
            service.submit(|| ()).unwrap();
            gate.wait();
            service.take().unwrap().1.is_ok()
        },
    ];
    for wait in waits {
        watchdog(move || {
            let (pool, gate) = (Arc::new(Executor::single().unwrap()), Gate::new());
            let parent = pool.submit(with!(pool, gate => move || wait(&pool, &gate)));
            gate.await_arrivals(1);
            let taken = pool.shutdown_now();
            gate.open();
            assert!(pool.await_termination(PATIENCE) && taken.len() == 1);
            assert!(!parent.unwrap().wait().unwrap());
        });
    }
}

#[test]
fn a_worker_that_waits_for_a_series_takes_it_over_from_another() {
    watchdog(|| {
        let timers = Arc::new(ScheduledExecutor::new(2).unwrap());
        let (first_run, other, runs) = (Gate::new(), Gate::new(), Counter::new());
        let body = with!(first_run => move || match runs.increment() {
            0 => first_run.wait(),
            _ => panic!("done"),
        });
        let series = timers
            .schedule_with_fixed_delay(Duration::ZERO, ms(1), body)
            .unwrap();
        first_run.await_arrivals(1);
        let waiter = timers.submit(with!(timers, other => move || {
            timers.execute(other.job()).unwrap();
            thread::spawn(move || (thread::sleep(ms(5)), first_run.open()));
            panic_of(series.wait())
        }));
        let ended = waiter.unwrap().wait_timeout(PATIENCE / 2);
        other.open();
        assert_eq!(ended.unwrap(), "done");
    });
}

#[test]
fn a_periodic_task_may_cancel_itself_and_wait() {
    watchdog(|| {
        let (timers, ended) = (ScheduledExecutor::new(1).unwrap(), Latch::new(1));
        let (give, own_handle) = mpsc::channel::<Task<()>>();
        let body = with!(ended => move || {
            assert!(own_handle.recv().unwrap().cancel_and_wait().is_err());
            ended.count_down();
        });
        let series = timers.schedule_with_fixed_delay(Duration::ZERO, HOUR, body);
        give.send(series.unwrap()).unwrap();
        ended.wait();
    });
}
