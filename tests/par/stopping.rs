//! Loops that end early, by an error, a cancellation or a panic.

use std::time::Duration;

use forkweave::{CancelReason, CancelToken, Cancelled, ForkJoinPool, TaskError, checkpoint, par};

use crate::in_pool;
use crate::support::{Counter, Gate, Latch, panic_message, wait_until, watchdog};

/// A million items in nested loops, which wait at `gate` and take no token.
fn nested_loops(gate: &Gate, ran: &Counter) -> Result<(), Cancelled> {
    par::try_for_each(0..1_000, |_| {
        par::try_for_each(0..1_000, |_| {
            checkpoint()?;
            ran.increment();
            gate.wait();
            Ok(())
        })
    })
}

#[test]
fn cancelling_a_task_stops_its_nested_loops() {
    watchdog(|| {
        let pool = ForkJoinPool::new(4).unwrap();
        let (gate, ran) = (Gate::new(), Counter::new());
        let (held, counted) = (gate.clone(), ran.clone());
        let task = pool.spawn(move || nested_loops(&held, &counted));
        gate.await_arrivals(4);
        let bystander = pool.spawn(|| par::try_map(0..100, |i| checkpoint().map(|()| i)));
        task.cancel();
        gate.open();
        assert!(matches!(task.wait(), Err(TaskError::Cancelled)));
        assert_eq!(ran.get(), 4);
        assert_eq!(bystander.wait().unwrap(), Ok(Vec::from_iter(0..100)));
    });
}

#[test]
fn a_deadline_stops_nested_loops() {
    in_pool(4, || {
        let (gate, ran) = (Gate::new(), Counter::new());
        let token = CancelToken::with_timeout(Duration::from_millis(30));
        std::thread::scope(|threads| {
            threads.spawn(|| {
                wait_until("the deadline passes", || token.is_cancelled());
                gate.open();
            });
            assert_eq!(token.run(|| nested_loops(&gate, &ran)), Err(Cancelled));
        });
        assert!(ran.get() <= 4);
        assert_eq!(token.reason(), Some(CancelReason::DeadlineExceeded));
        assert_eq!(par::try_for_each(0..100, |_| checkpoint()), Ok(()));
    });
}

#[test]
fn plain_calls_do_all_their_work_when_cancelled() {
    in_pool(4, || {
        let token = CancelToken::new();
        token.cancel();
        token.run(|| {
            let mut values = par::map(0..10_000, |i| i * 7_919 % 10_000);
            par::sort(&mut values);
            assert_eq!(values, Vec::from_iter(0..10_000));
            let streamed: Vec<_> = par::map_ordered(0..10_000, 8, |i| i, |all| all.collect());
            assert_eq!(streamed, values);
        });
    });
}

#[test]
fn an_error_cancels_later_items_and_starts_no_more() {
    in_pool(4, || {
        let (all_running, started) = (Latch::new(4), Counter::new());
        let result = par::try_for_each(0..100_000, |i| {
            started.increment();
            all_running.meet();
            if i == 0 {
                return Err("the cause");
            }
            wait_until("the error shows", || checkpoint().is_err());
            Err("an effect")
        });
        assert_eq!(result, Err("the cause"));
        assert_eq!(started.get(), 4);
        assert_eq!(checkpoint(), Ok(()));
    });
}

#[test]
fn an_error_leaves_earlier_items_to_run_and_to_outrank_it() {
    in_pool(2, || {
        let later_error = Latch::new(1);
        let result = par::try_for_each(0..100, |i| {
            match i {
                0 => later_error.wait(),
                60.. => later_error.count_down(),
                _ => {}
            }
            assert!(i > 1 || checkpoint().is_ok());
            if i == 1 || i >= 60 { Err(i) } else { Ok(()) }
        });
        assert_eq!(result, Err(1));
    });
}

#[test]
fn a_map_too_long_for_memory_still_returns_its_error() {
    in_pool(2, || {
        let mapped = par::try_map(0..usize::MAX, |i| if i < 10 { Ok(i) } else { Err(i) });
        assert_eq!(mapped, Err(10));
    });
}

#[test]
fn a_map_that_ends_early_drops_each_result_once() {
    in_pool(4, || {
        for bad in [0, 1, 4_999, 5_000, 9_999] {
            let (made, dropped) = (Counter::new(), Counter::new());
            let attempt = |i| {
                if i == bad {
                    return Err(i);
                }
                made.increment();
                Ok(dropped.on_drop())
            };
            assert_eq!(par::try_map(0..10_000, attempt).err(), Some(bad));
            assert_eq!(dropped.get(), made.get());

            let message = panic_message(|| par::map(0..10_000, |i| attempt(i).expect("bad")));
            assert_eq!(message, format!("bad: {bad}"));
            assert_eq!(dropped.get(), made.get());
        }
    });
}

#[test]
fn a_loop_whose_items_all_panic_stops_at_once() {
    in_pool(4, || {
        let started = Counter::new();
        let message = panic_message(|| {
            par::for_each(0..1_000_000, |_| {
                started.increment();
                panic!("an item failed");
            });
        });
        assert_eq!(message, "an item failed");
        assert!(started.get() <= 4);
    });
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("a destructor failed");
    }
}

#[test]
fn a_panic_cancels_running_items_and_outranks_their_errors() {
    in_pool(2, || {
        let both = Latch::new(2);
        let item = |i| {
            both.meet();
            assert!(i == 0, "an item failed");
            wait_until("the panic shows", || checkpoint().is_err());
            Err(PanicsOnDrop)
        };
        assert_eq!(
            panic_message(|| par::try_for_each(0..2, item)),
            "an item failed"
        );
    });
}

#[test]
fn destructors_that_panic_do_not_abort_the_process() {
    in_pool(2, || {
        let check = |i| assert!(i != 37, "an item failed");
        let result = |i| {
            check(i);
            PanicsOnDrop
        };
        assert_eq!(panic_message(|| par::map(0..64, result)), "an item failed");
        let with_states = || par::for_each_with(0..64, || PanicsOnDrop, |_, i| check(i));
        assert_eq!(panic_message(with_states), "an item failed");

        let both = Latch::new(2);
        let two_states = || par::map_with(0..2, || PanicsOnDrop, |_, _| both.meet());
        assert_eq!(panic_message(two_states), "a destructor failed");
    });
}

#[test]
fn results_that_a_panic_leaves_unread_may_panic_when_dropped() {
    in_pool(2, || {
        let made = Latch::new(1);
        let item = |i| {
            if i == 0 {
                made.wait();
                panic!("an item failed");
            }
            made.count_down();
            Some(PanicsOnDrop)
        };
        let reduce = || par::map_reduce(0..2, || None, item, Option::or);
        assert_eq!(panic_message(reduce), "an item failed");
    });
}
