//! Promises that hold for every pool, on the kinds whose own suites do not check them.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkweave::{CancelToken, TaskError, WaitError, checkpoint, join, par};

use crate::pools::{Kind, Pool, check_forks, fail};
use crate::support::{CountOnDrop, Counter, Gate, Latch, PATIENCE, wait_until};

fn a_lock_may_be_held_around_parallel_work(kind: Kind) {
    Pool::new(kind, 4).run(|| {
        let rounds = Mutex::new(0);
        par::for_each(0..200, |_| {
            let mut rounds = rounds.lock().unwrap();
            check_forks();
            *rounds += 1;
        });
        assert_eq!(rounds.into_inner().unwrap(), 200);
    });
}

fn a_waiter_leaves_a_new_job_alone(kind: Kind) {
    let (pool, stolen, returned) = (Pool::new(kind, 2), Gate::new(), Latch::new(1));
    let first = pool.submit({
        let (stolen, returned) = (stolen.clone(), returned.clone());
        move || {
            join(|| stolen.await_arrivals(1), || stolen.wait());
            returned.count_down();
        }
    });
    stolen.await_arrivals(1);
    let second = pool.submit(move || returned.wait());
    // Time for the waiter to take the job, if it were going to.
    let Err(WaitError::Timeout(second)) = second.wait_timeout(Duration::from_millis(20)) else {
        panic!("the second job ended before the first");
    };
    stolen.open();
    first.wait().unwrap();
    second.wait().unwrap();
}

fn cancelling_a_job_stops_its_nested_loops_alone(kind: Kind) {
    let (pool, gate, items) = (Pool::new(kind, 2), Gate::new(), Counter::new());
    let task = pool.submit({
        let (gate, items) = (gate.clone(), items.clone());
        let item = move |_| {
            gate.wait();
            items.increment();
            checkpoint()
        };
        move || par::try_for_each(0..1000, |_| par::try_for_each(0..1000, &item))
    });
    gate.await_arrivals(1);
    assert!(task.cancel());
    gate.open();
    assert!(matches!(task.cancel_and_wait(), Err(TaskError::Cancelled)));
    assert!(items.get() < 10_000);
    assert_eq!(
        pool.run(|| par::try_for_each(0..1000, |_| checkpoint())),
        Ok(())
    );

    let overdue = CancelToken::with_timeout(Duration::ZERO);
    let stopped = pool.run(move || overdue.run(|| par::try_for_each(0..1000, |_| checkpoint())));
    assert!(stopped.is_err());
}

fn one_async_thread_awaits_jobs_that_it_releases(kind: Kind) {
    let (pool, gate) = (Pool::new(kind, 2), Gate::new());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    runtime.block_on(async {
        let tasks: Vec<_> = (0..100)
            .map(|_| tokio::spawn(pool.submit(gate.job())))
            .collect();
        tokio::spawn(async move { gate.open() });
        for task in tasks {
            task.await.unwrap().unwrap();
        }
    });
}

fn termination_follows_the_last_job_and_thread(kind: Kind) {
    thread_local!(static LOCAL: RefCell<Option<CountOnDrop>> = const { RefCell::new(None) });
    let (runs, exits) = (Counter::new(), Counter::new());
    let local = exits.clone();
    let hook = move |_| LOCAL.set(Some(local.on_drop()));
    let pool = build_pool!(kind, 4, |builder| builder.on_thread_start(hook)).unwrap();
    let gate = pool.hold(4);
    (0..1000).for_each(|_| drop(pool.submit(runs.job())));
    gate.open();
    if kind == Kind::Dedicated {
        // Its threads belong to the embedder, so nothing joins them.
        pool.shutdown();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!(runs.get(), 1000);
        wait_until("the threads have exited", || exits.get() == 4);
    }
    drop(pool);
    assert_eq!((runs.get(), exits.get()), (1000, 4));
}

fn each_panic_goes_to_its_handle_or_the_handler(kind: Kind) {
    let (reports, runs) = (Counter::new(), Counter::new());
    let handled = reports.clone();
    let handler = move |_| _ = handled.increment();
    let pool = build_pool!(kind, 2, |builder| builder.panic_handler(handler)).unwrap();
    for _ in 0..5 {
        drop(pool.submit::<()>(|| fail("detached")));
        (0..18).for_each(|_| drop(pool.submit(runs.job())));
        let error = pool.submit::<()>(|| fail("awaited")).wait().unwrap_err();
        assert!(matches!(error, TaskError::Panicked(panic) if panic.message() == "awaited"));
    }
    pool.hold(2).open();
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE));
    assert_eq!((runs.get(), reports.get()), (90, 5));
}

fn a_bad_comparator_loses_no_value(kind: Kind) {
    let pool = Pool::new(kind, 2);
    for (stable, fatal_call) in [(true, 1), (true, 30_000), (false, 1000), (false, 30_000)] {
        let values = Arc::new(Mutex::new(Vec::from_iter(
            (0..10_000).map(|n| n * 7919 % 10_000),
        )));
        let (sorted, calls) = (Arc::clone(&values), Counter::new());
        let compare = move |a: &u32, b: &u32| match calls.increment() == fatal_call {
            true => fail("comparator"),
            false => a.cmp(b),
        };
        let sort = pool.submit(move || match stable {
            true => par::sort_by(&mut sorted.lock().unwrap(), compare),
            false => par::sort_unstable_by(&mut sorted.lock().unwrap(), compare),
        });
        assert!(matches!(sort.wait(), Err(TaskError::Panicked(_))));
        let mut values = values.lock().unwrap_err().into_inner();
        values.sort_unstable();
        assert!(values.iter().copied().eq(0..10_000));
    }
}

fn scratch_and_streams_work_in_a_job(kind: Kind) {
    Pool::new(kind, 4).run(|| {
        let states = par::for_each_with(0..4000, || 0, |uses, _| join(|| *uses += 1, || ()).0);
        assert_eq!(states.into_iter().sum::<u32>(), 4000);
        let pulled = Cell::new(0);
        let inputs = (0..).inspect(|_| pulled.set(pulled.get() + 1));
        let check = |results: &mut dyn Iterator<Item = usize>| results.take(2000).eq(0..2000);
        assert!(par::map_ordered(inputs, 16, |n| n, check));
        assert!(pulled.get() <= 2000 + 16);
    });
}

test_kinds!(watchdog, [dedicated = Dedicated, executor = Executor, scheduled = Scheduled]:
    a_lock_may_be_held_around_parallel_work,
    cancelling_a_job_stops_its_nested_loops_alone,
    one_async_thread_awaits_jobs_that_it_releases,
    termination_follows_the_last_job_and_thread,
    each_panic_goes_to_its_handle_or_the_handler,
    a_bad_comparator_loses_no_value,
    scratch_and_streams_work_in_a_job,
);

fn context_follows_every_piece(kind: Kind) {
    thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });
    let enter = |request| {
        let outer = REQUEST.replace(request);
        move || REQUEST.set(outer)
    };
    let pool = &build_pool!(kind, 3, |builder| builder
        .propagate(|| REQUEST.get(), enter))
    .unwrap();
    let caller = |request| {
        REQUEST.set(request);
        let piece = move || assert_eq!(REQUEST.get(), request);
        pool.install(|| {
            par::for_each(0..1000, |_| {
                join(piece, || forkweave::spawn(piece)).1.wait().unwrap()
            })
        });
    };
    std::thread::scope(|threads| {
        threads.spawn(|| caller(1));
        caller(2);
    });
}

fn a_full_queue_refuses_all_but_urgent_jobs(kind: Kind) {
    let builder = forkweave::ForkJoinPool::builder()
        .threads(1)
        .queue_capacity(8);
    let pool = Pool::fork_join(kind, builder).unwrap();
    let (gate, order) = (pool.hold(1), Counter::new());
    let job = || {
        let order = order.clone();
        move || order.increment()
    };
    let accepted: Vec<_> = (0..1000)
        .filter_map(|_| pool.try_submit(job()).ok())
        .collect();
    let Pool::ForkJoin(inner) = &pool else {
        unreachable!()
    };
    assert_eq!((accepted.len(), inner.stats().injector_depth), (8, 8));
    let urgent = inner.spawn_urgent(job());
    gate.open();
    assert_eq!(urgent.wait().unwrap(), 0);
    assert!(
        accepted
            .into_iter()
            .map(|task| task.wait().unwrap())
            .eq(1..=8)
    );
}

test_kinds!(watchdog, [dedicated = Dedicated]:
    a_waiter_leaves_a_new_job_alone,
    context_follows_every_piece,
    a_full_queue_refuses_all_but_urgent_jobs,
);
