//! Tokens, deadlines, shields, handles that cancel on drop, `try_join` and `try_scope`.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use forkweave::executor::Executor;
use forkweave::{
    CancelReason, CancelToken, Cancelled, RecursiveTask, Task, WaitError, cancel_reason,
    checkpoint, invoke_all, join, par, scope, shielded, spawn, try_join, try_scope,
};

use crate::common::{
    Call, Log, assert_cancelled, fail, for_each, hold_permits, in_any_pool, in_pools, on_worker,
    pool,
};
use crate::support::{Counter, Gate, Latch, panic_message, wait_until, watchdog};

fn cancelled_token() -> CancelToken {
    let token = CancelToken::new();
    token.cancel();
    token
}

#[track_caller]
fn await_cancellation() {
    wait_until("the cancellation shows", || checkpoint().is_err());
}

/// Counts each index in `items`, and stops when it is told to.
fn count_until_cancelled(
    Range { start, end }: Range<usize>,
    items: &Counter,
) -> Result<(), Cancelled> {
    checkpoint()?;
    if end - start == 1 {
        items.increment();
        return Ok(());
    }
    let middle = start.midpoint(end);
    let (low, high) = join(
        || count_until_cancelled(start..middle, items),
        || count_until_cancelled(middle..end, items),
    );
    low.and(high)
}

/// Holds four workers at `gate`, and then starts on a million items.
fn large_job(gate: &Gate, items: &Counter) {
    for_each(0..4, &|_| {
        gate.wait();
        _ = count_until_cancelled(0..250_000, items);
    });
}

#[test]
fn cancelling_a_task_stops_its_nested_work_and_nothing_else() {
    watchdog(|| {
        let (pool, gate, items) = (pool(4), Gate::new(), Counter::new());
        let task = pool.spawn({
            let (gate, items) = (gate.clone(), items.clone());
            move || large_job(&gate, &items)
        });
        gate.await_arrivals(4);
        let bystander = pool.spawn(|| count_until_cancelled(0..1000, &Counter::new()));
        task.cancel();
        gate.open();
        assert_cancelled(task.wait());
        assert_eq!(bystander.wait().unwrap(), Ok(()));
        drop(pool);
        assert_eq!(items.get(), 0);
    });
}

#[test]
fn a_deadline_stops_nested_work_and_gives_its_reason() {
    watchdog(|| {
        let (pool, gate, items) = (pool(4), Gate::new(), Counter::new());
        let token = CancelToken::with_timeout(Duration::from_millis(20));
        let task = pool.spawn({
            let (token, gate, items) = (token.clone(), gate.clone(), items.clone());
            move || {
                token.run(|| {
                    large_job(&gate, &items);
                    cancel_reason()
                })
            }
        });
        gate.await_arrivals(4);
        wait_until("the deadline passes", || token.is_cancelled());
        gate.open();
        assert_eq!(task.wait().unwrap(), Some(CancelReason::DeadlineExceeded));
        assert_eq!(items.get(), 0);
    });
}

#[test]
fn a_token_says_why_it_is_cancelled() {
    assert_eq!(CancelToken::new().reason(), None);
    assert_eq!(CancelToken::with_timeout(Duration::MAX).reason(), None);
    assert_eq!(cancelled_token().reason(), Some(CancelReason::Requested));
    assert_eq!(
        CancelToken::with_deadline(Instant::now()).reason(),
        Some(CancelReason::DeadlineExceeded)
    );
}

#[test]
fn every_kind_of_fork_inherits_a_token() {
    in_pools(&[6], || {
        let (token, all, saw_it) = (CancelToken::new(), Latch::new(6), Counter::new());
        let observer = || {
            let (all, saw_it) = (all.clone(), saw_it.job());
            move || {
                all.meet();
                await_cancellation();
                saw_it();
            }
        };
        token.run(|| {
            let (task, owned) = (spawn(observer()), Call(observer()).fork());
            scope(|scope| {
                scope.spawn(|_| observer()());
                drop(scope.fork(Call(observer())));
                join(|| (all.meet(), token.cancel()), observer());
            });
            owned.join();
            _ = task.wait();
        });
        wait_until("all five have seen it", || saw_it.get() == 5);
    });
}

#[test]
fn a_token_follows_a_caller_into_a_full_pool() {
    watchdog(|| {
        let pool = pool(1);
        let gate = hold_permits(&pool, 1);
        thread::scope(|threads| {
            threads.spawn(|| {
                assert_eq!(
                    cancelled_token().run(|| pool.install(checkpoint)),
                    Err(Cancelled)
                )
            });
            wait_until("the caller is queued", || pool.stats().injector_depth == 1);
            gate.open();
        });
    });
}

#[test]
fn a_token_does_not_reach_work_forked_outside_it() {
    in_pools(&[2], || {
        let both = Latch::new(2);
        let (inside, outside) = join(
            || cancelled_token().run(|| (both.meet(), checkpoint()).1),
            || (both.meet(), checkpoint()).1,
        );
        assert_eq!((inside, outside), (Err(Cancelled), Ok(())));
    });
    in_any_pool(|| {
        let (owned, task) = (Call(checkpoint).fork(), spawn(checkpoint));
        assert_eq!(
            cancelled_token().run(|| (owned.join(), task.wait().unwrap())),
            (Ok(()), Ok(()))
        );
    });
}

#[test]
fn a_scope_job_keeps_the_token_that_it_was_spawned_under() {
    in_any_pool(|| {
        let (mut inside, mut outside) = (None, None);
        scope(|scope| {
            cancelled_token().run(|| scope.spawn(|_| inside = Some(checkpoint())));
            scope.spawn(|_| outside = Some(checkpoint()));
        });
        assert_eq!((inside, outside), (Some(Err(Cancelled)), Some(Ok(()))));
    });
}

#[test]
fn nested_tokens_add_up_and_end_with_their_runs() {
    in_any_pool(|| {
        assert_eq!(
            cancelled_token().run(|| CancelToken::new().run(checkpoint)),
            Err(Cancelled)
        );
        CancelToken::new().run(|| {
            assert_eq!(
                panic_message(|| cancelled_token().run(|| fail("inside"))),
                "inside"
            );
            assert_eq!(checkpoint(), Ok(()));
        });
    });
}

#[test]
fn a_cancellation_reaches_a_grandchild_whose_parent_has_ended() {
    watchdog(|| {
        let (pool, token, gate, seen) = (pool(2), CancelToken::new(), Gate::new(), Log::new());
        let (held, log) = (gate.job(), seen.clone());
        let grandchild = move || (held(), log.push(checkpoint()));
        token
            .run(|| pool.spawn(|| drop(spawn(grandchild))))
            .wait()
            .unwrap();
        gate.await_arrivals(1);
        token.cancel();
        gate.open();
        drop(pool);
        assert_eq!(seen.events(), [Err(Cancelled)]);
    });
}

#[test]
fn an_inherited_cancellation_never_skips_a_spawned_task() {
    /// Calls its argument, and is cancelled by the time that it returns.
    type Parent = fn(Box<dyn Fn() + Send + Sync>);
    let parents: [Parent; 7] = [
        |child| cancelled_token().run(child),
        |child| CancelToken::with_timeout(Duration::ZERO).run(child),
        |child| _ = try_join(|| (child(), Err::<(), ()>(())).1, || Ok(())),
        |child| _ = try_scope(|_| (child(), Err::<(), ()>(())).1),
        |child| _ = par::try_for_each(0..1, |_| (child(), Err(())).1),
        |child| _ = panic_message(|| invoke_all([Call(move || (child(), fail("parent")))])),
        |child| {
            let (send, own_handle) = std::sync::mpsc::channel::<forkweave::Canceller>();
            let parent = spawn(move || (child(), own_handle.recv().unwrap().cancel()));
            send.send(parent.canceller()).unwrap();
            assert_cancelled(parent.wait());
        },
    ];
    watchdog(move || {
        for parent in parents {
            // With one thread, the child is still queued when its parent is cancelled.
            let (pool, seen) = (pool(1), Log::new());
            let log = seen.clone();
            let child = move || {
                let log = log.clone();
                spawn(move || log.push(checkpoint()));
            };
            on_worker(&pool, move || parent(Box::new(child)));
            drop(pool);
            assert_eq!(seen.events(), [Err(Cancelled)]);
        }
    });
}

#[test]
fn a_task_spawned_under_a_cancelled_token_gives_its_value() {
    in_any_pool(|| assert_eq!(cancelled_token().run(|| spawn(|| 7)).wait().unwrap(), 7));
}

#[test]
fn a_shield_covers_every_kind_of_fork() {
    in_pools(&[6], || {
        let (all, seen) = (Latch::new(6), Log::new());
        let observer = || {
            let (all, seen) = (all.clone(), seen.clone());
            move || (all.meet(), seen.push(cancel_reason())).1
        };
        let forks = || {
            scope(|outer| {
                shielded(|| {
                    let (task, owned) = (spawn(observer()), Call(observer()).fork());
                    outer.spawn(|_| observer()());
                    scope(|inner| {
                        inner.spawn(|_| observer()());
                        join(observer(), observer());
                    });
                    owned.join();
                    task.wait().unwrap();
                });
                assert_eq!(checkpoint(), Err(Cancelled));
            });
        };
        cancelled_token().run(|| CancelToken::with_timeout(Duration::ZERO).run(forks));
        assert_eq!(seen.events(), [None; 6]);
    });
}

#[test]
fn cancellation_inside_a_shield_works_as_usual() {
    in_any_pool(|| {
        assert_eq!(
            shielded(|| cancelled_token().run(checkpoint)),
            Err(Cancelled)
        );
        let task = shielded(|| spawn(await_cancellation));
        assert_cancelled(task.cancel_and_wait());
    });
}

#[test]
fn a_check_that_has_passed_many_times_still_sees_each_cancellation() {
    watchdog(|| {
        for way in 0..3 {
            let (pool, token, gate, seen) = (pool(2), CancelToken::new(), Gate::new(), Log::new());
            let (held, log) = (gate.job(), seen.clone());
            let leaf = move || {
                (0..1000).for_each(|_| checkpoint().unwrap());
                held();
                log.push((checkpoint(), shielded(checkpoint)));
                Ok::<(), ()>(())
            };
            let task = token.run(|| pool.spawn(|| try_join(leaf, || Ok(()))));
            gate.await_arrivals(1);
            match way {
                0 => token.cancel(),
                1 => assert!(task.cancel()),
                _ => pool.shutdown_now(),
            }
            gate.open();
            drop(pool);
            assert_eq!(seen.events(), [(Err(Cancelled), Ok(()))]);
        }
    });
}

type Start<'a> = dyn Fn(Box<dyn FnOnce() + Send>) -> Task<()> + 'a;

/// Runs `test` with a way to start tasks on one thread, of each kind of pool in turn.
fn with_each_kind_of_task(test: fn(&Start<'_>)) {
    watchdog(move || {
        let (pool, executor) = (pool(1), Executor::fixed(1).unwrap());
        test(&|job| pool.spawn(job));
        test(&|job| executor.submit(job).unwrap());
    });
}

#[test]
fn dropping_a_timed_out_handle_stops_the_task_if_asked_to() {
    with_each_kind_of_task(|start| {
        let (gate, stopped, runs) = (Gate::new(), Counter::new(), Counter::new());
        let (held, stops) = (gate.job(), stopped.job());
        let running = start(Box::new(move || (held(), await_cancellation(), stops()).2));
        gate.await_arrivals(1);
        drop(start(Box::new(runs.job())).cancel_on_drop());
        let Err(WaitError::Timeout(running)) =
            running.cancel_on_drop().wait_timeout(Duration::ZERO)
        else {
            panic!("the task is held");
        };
        assert!(!running.is_finished());
        drop(running);
        gate.open();
        start(Box::new(|| ())).wait().unwrap();
        assert_eq!((stopped.get(), runs.get()), (1, 0));
    });
}

#[test]
fn a_handle_that_cancels_on_drop_can_be_awaited_or_timed_out() {
    with_each_kind_of_task(|start| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().build().unwrap().block_on(async {
            let task = start(Box::new(await_cancellation)).cancel_on_drop();
            let canceller = task.canceller();
            assert!(tokio::time::timeout(Duration::ZERO, task).await.is_err());
            assert!(!canceller.cancel(), "the drop has cancelled it already");
            start(Box::new(|| ())).cancel_on_drop().await.unwrap();
        });
    });
}

#[test]
fn reading_a_handle_that_cancels_on_drop_cancels_nothing() {
    in_any_pool(|| {
        let gate = Gate::new();
        let held = gate.job();
        let parent = spawn(|| spawn(move || (held(), checkpoint()).1));
        let child = parent.cancel_on_drop().wait().unwrap();
        gate.open();
        assert_eq!(child.wait().unwrap(), Ok(()));
    });
}

#[test]
fn plain_forks_do_all_their_work_when_cancelled() {
    in_any_pool(|| {
        let runs = Counter::new();
        cancelled_token().run(|| {
            for_each(0..500, &|_| runs.job()());
            scope(|scope| (0..500).for_each(|_| scope.spawn(|_| runs.job()())));
            scope(|scope| scope.fork(Call(runs.job())).join());
        });
        assert_eq!(runs.get(), 1001);
    });
}

#[test]
fn try_join_gives_both_values_or_the_error() {
    in_any_pool(|| {
        let (good, bad) = (|| Ok::<u8, &str>(1), || Err::<u8, &str>("bad"));
        assert_eq!(try_join(good, || Ok("two")), Ok((1, "two")));
        assert_eq!(try_join(bad, good), Err("bad"));
        assert_eq!(try_join(good, bad), Err("bad"));
        assert_eq!(checkpoint(), Ok(()));
    });
}

#[test]
fn try_join_cancels_the_sibling_and_returns_the_first_error() {
    fn cause(both: &Latch) -> Result<(), &'static str> {
        both.meet();
        Err("cause")
    }
    fn consequence(both: &Latch) -> Result<(), &'static str> {
        both.meet();
        join(await_cancellation, await_cancellation);
        Err("consequence")
    }
    in_pools(&[2, 3], || {
        let both = Latch::new(2);
        assert_eq!(
            try_join(|| cause(&both), || consequence(&both)),
            Err("cause")
        );
        let both = Latch::new(2);
        assert_eq!(
            try_join(|| consequence(&both), || cause(&both)),
            Err("cause")
        );
    });
}

#[test]
fn try_scope_gives_its_value_once_every_job_has_succeeded() {
    in_any_pool(|| {
        let runs = Counter::new();
        let outcome: Result<_, ()> = try_scope(|scope| {
            for _ in 0..100 {
                scope.spawn(|_| {
                    runs.increment();
                    Ok(())
                });
            }
            Ok(7)
        });
        assert_eq!((outcome, runs.get()), (Ok(7), 100));
    });
}

#[test]
fn try_scope_returns_the_first_error_and_skips_the_rest() {
    in_any_pool(|| {
        let (started, ended, drops) = (&Counter::new(), &Counter::new(), Counter::new());
        let outcome = try_scope(|scope| {
            for _ in 0..1000 {
                let captured = drops.on_drop();
                scope.spawn(move |_| {
                    let (_captured, _ended) = (captured, ended.on_drop());
                    if started.increment() == 0 {
                        return Err("cause");
                    }
                    await_cancellation();
                    Err("consequence")
                });
            }
            Ok(())
        });
        assert_eq!(outcome, Err("cause"));
        assert!(started.get() <= forkweave::current_num_threads());
        assert_eq!((ended.get(), drops.get()), (started.get(), 1000));
        assert_eq!(checkpoint(), Ok(()));
    });
}

#[test]
fn an_error_from_the_body_of_try_scope_cancels_its_jobs() {
    in_pools(&[2], || {
        let both = Latch::new(2);
        let outcome: Result<(), _> = try_scope(|scope| {
            scope.spawn(|_| {
                both.meet();
                await_cancellation();
                Err("job")
            });
            both.meet();
            Err("body")
        });
        assert_eq!(outcome, Err("body"));
    });
}

#[test]
fn success_under_a_cancelled_token_never_hides_skipped_work() {
    in_any_pool(|| {
        let runs = Counter::new();
        let job = || -> Result<(), Cancelled> {
            runs.increment();
            Ok(())
        };
        let outcome = cancelled_token().run(|| {
            try_scope(|scope| {
                scope.spawn(|_| job());
                try_join(job, job)
            })
        });
        assert!(outcome.is_err() || runs.get() == 3);
    });
}

#[test]
fn a_panic_outranks_an_error() {
    in_pools(&[2], || {
        let both = Latch::new(2);
        let error = || (both.meet(), Err::<(), ()>(())).1;
        let panic = || (both.meet(), fail("panic"), Ok(())).2;
        assert_eq!(panic_message(|| try_join(error, panic)), "panic");
    });
}
