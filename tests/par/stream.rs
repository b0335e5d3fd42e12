//! The ordered, bounded map over an iterator.

use std::rc::Rc;
use std::time::Duration;
use std::{iter, thread};

use forkweave::{ForkJoinPool, blocking, par};
use proptest::prelude::*;

use crate::support::{Counter, Latch, panic_message, watchdog};
use crate::{in_pool, seeded};

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn results_are_those_of_a_sequential_map(
        threads in 1..5_usize,
        len in 0..300_usize,
        window in prop_oneof![1..20_usize, Just(usize::MAX)],
    ) {
        in_pool(threads, move || {
            // Neither `Send` nor `'static`.
            let offset = Rc::new(5);
            let inputs = || (0..len).map(|i| i + *offset);
            let results = par::map_ordered(inputs(), window, |n| n * n, |all| Vec::from_iter(all));
            assert!(results.into_iter().eq(inputs().map(|n| n * n)));
        });
    }
}

#[test]
fn an_endless_input_is_read_in_order_within_the_window() {
    const WINDOW: usize = 16;
    in_pool(4, || {
        let (pulled, dropped) = (Counter::new(), Counter::new());
        let inputs = std::iter::repeat_with(|| (pulled.increment(), dropped.on_drop()));
        // The first item is held until the rest of its window is done.
        let rest_of_window = Latch::new(WINDOW - 1);
        let map = |input: (usize, _)| {
            if input.0 == 0 {
                rest_of_window.wait();
                assert_eq!(pulled.get(), WINDOW);
            }
            rest_of_window.count_down();
            input
        };
        let pulled_at_stop = par::map_ordered(inputs, WINDOW, map, |results| {
            for read in 0..10_000 {
                assert_eq!(results.next().unwrap().0, read);
                assert!(pulled.get() <= read + WINDOW);
            }
            pulled.get()
        });
        assert_eq!(pulled.get(), pulled_at_stop);
        assert_eq!(dropped.get(), pulled_at_stop);
    });
}

#[test]
fn the_reader_maps_items_while_it_waits() {
    in_pool(2, || {
        let pairs: Vec<_> = (0..50).map(|_| Latch::new(2)).collect();
        let meet = |i: usize| pairs[i / 2].meet();
        assert_eq!(par::map_ordered(0..100, 4, meet, |all| all.count()), 100);
    });
}

#[test]
fn inputs_that_have_not_started_are_withdrawn_at_the_stop() {
    in_pool(1, || {
        let mapped = Counter::new();
        let first = par::map_ordered(0.., 16, |_: u32| mapped.increment(), |all| all.next());
        assert_eq!((first, mapped.get()), (Some(0), 1));
    });
}

#[test]
fn a_panic_reaches_the_reader_and_leaks_nothing() {
    in_pool(4, || {
        let (pulled, dropped) = (Counter::new(), Counter::new());
        let inputs = std::iter::repeat_with(|| (pulled.increment(), dropped.on_drop()));
        let map = |input: (usize, _)| {
            assert!(input.0 != 100, "an item failed");
            input
        };
        let message = panic_message(|| par::map_ordered(inputs, 16, map, |all| all.count()));
        assert_eq!(message, "an item failed");
        assert_eq!(dropped.get(), pulled.get());
    });
}

#[test]
fn a_window_of_zero_is_refused() {
    let message = panic_message(|| par::map_ordered(0..1, 0, |i| i, |all| all.count()));
    assert!(message.contains("window"));
}

#[test]
fn a_job_from_outside_does_not_wait_for_the_window_to_drain() {
    const LEN: usize = 20;
    watchdog(|| {
        let pool = ForkJoinPool::new(2).unwrap();
        let (queued, ran, mapped) = (Latch::new(1), Latch::new(1), Counter::new());
        let helper_started = Latch::new(1);
        let job = || {
            let (ran, mapped) = (ran.clone(), mapped.clone());
            pool.spawn(move || (mapped.get(), ran.count_down()).0)
        };
        let map = |()| {
            helper_started.count_down();
            queued.wait();
            // Long enough to use up a helper's time slice.
            thread::sleep(Duration::from_millis(1));
            mapped.increment();
        };
        let mut task = None;
        pool.install(|| {
            // The reader is held in the input, so the other thread is alone with a full window.
            let hold = iter::from_fn(|| {
                helper_started.wait();
                task = thread::scope(|threads| threads.spawn(job).join().ok());
                queued.count_down();
                ran.wait();
                None
            });
            par::map_ordered(iter::repeat_n((), LEN).chain(hold), 2 * LEN, map, |all| {
                all.count()
            })
        });
        assert!(task.unwrap().wait().unwrap() < LEN);
    });
}

#[test]
fn a_whole_window_can_block_at_once() {
    const WINDOW: usize = 8;
    in_pool(2, || {
        let all = Latch::new(WINDOW);
        let meet = |_| blocking(|| all.meet());
        assert_eq!(
            par::map_ordered(0..100, WINDOW, meet, |all| all.count()),
            100
        );
    });
}

#[test]
fn a_panic_in_an_item_that_is_never_read_reaches_the_caller() {
    in_pool(2, || {
        let second_started = Latch::new(1);
        let map = |i| {
            if i == 1 {
                second_started.count_down();
                panic!("an item failed");
            }
            second_started.wait();
        };
        let message = panic_message(|| par::map_ordered(0..2, 2, map, |all| all.next()));
        assert_eq!(message, "an item failed");
    });
}
