//! How a loop's items are shared among threads, and what each thread brings to them.

use std::cell::Cell;
use std::collections::HashSet;
use std::hint::black_box;
use std::sync::Mutex;
use std::thread;

use forkweave::embed::{self, Reach};
use forkweave::prelude::*;
use forkweave::{ForkJoinPool, join, par};

use crate::in_pool;
use crate::support::{Counter, Latch, panic_message, watchdog};

#[test]
fn as_many_items_as_threads_can_all_meet() {
    for threads in [2, 3, 8, 40] {
        in_pool(threads, move || {
            let all = Latch::new(threads);
            par::for_each(0..threads, |_| all.meet());
        });
    }
}

#[test]
fn all_other_items_finish_while_the_first_is_held() {
    in_pool(2, || {
        for len in [2, 8, 100, 10_000] {
            let others = Latch::new(len - 1);
            par::for_each(0..len, |i| {
                if i == 0 {
                    others.wait()
                } else {
                    others.count_down()
                }
            });
        }
    });
}

#[test]
fn all_other_items_of_a_short_loop_finish_while_any_one_is_held() {
    const LEN: usize = 127;
    in_pool(2, || {
        for held in 0..LEN {
            let others = Latch::new(LEN - 1);
            par::for_each(0..LEN, |i| {
                if i == held {
                    others.wait()
                } else {
                    others.count_down()
                }
            });
        }
    });
}

#[test]
fn neighbours_in_a_long_loop_of_costly_items_can_meet() {
    in_pool(2, || {
        for first in (100..1_500).step_by(197) {
            let both = Latch::new(2);
            par::for_each(0..1_500, |i| {
                if i == first || i == first + 1 {
                    both.meet();
                }
                (0..4_000).for_each(|step| _ = black_box(step));
            });
        }
    });
}

#[test]
fn an_item_that_is_held_keeps_back_one_block_at_most() {
    const LEN: usize = 1_000_000;
    const LONGEST_BLOCK: usize = if cfg!(debug_assertions) { 16 } else { 4_096 };
    in_pool(2, || {
        for held in (1_000..LEN - LONGEST_BLOCK).step_by(99_991) {
            let both = Latch::new(2);
            par::for_each(0..LEN, |i| {
                if i == held || i == held + LONGEST_BLOCK {
                    both.meet();
                }
            });
        }
    });
}

#[test]
fn an_item_may_wait_for_any_earlier_one() {
    in_pool(4, || {
        let finished: Vec<_> = (0..5_000).map(|_| Latch::new(1)).collect();
        par::for_each(0..finished.len(), |i| {
            if i % 97 == 1 {
                finished[i * 31 % 89 % i].wait();
                finished[i - 1].wait();
            }
            finished[i].count_down();
        });
    });
}

#[test]
fn a_loop_that_has_always_been_short_is_shared_once_its_items_are_long() {
    in_pool(2, || {
        let both = Latch::new(2);
        let run = |values: &mut [u32], is_costly: bool| {
            par::for_each(par::enumerate(values), |(i, value)| match (is_costly, i) {
                (false, _) => *value ^= 5,
                (true, 500 | 999) => both.meet(),
                (true, _) => {}
            });
        };
        let mut values = [0; 1_000];
        (0..2_000).for_each(|_| run(&mut values, black_box(false)));
        run(&mut values, black_box(true));
    });
}

#[test]
fn the_inner_items_of_a_flat_map_can_meet() {
    in_pool(4, || {
        let all = Latch::new(4);
        let items = (0..2).into_par_iter().flat_map(|_| 0..2);
        items.for_each(|_| all.meet());
    });
}

#[test]
fn the_sides_of_a_fallible_chain_can_meet() {
    in_pool(2, || {
        let (indexed, filtered) = (Latch::new(2), Latch::new(2));
        let one = || (0..1).into_par_iter();
        one()
            .chain(one())
            .try_for_each(|_| (indexed.meet(), Some(())).1)
            .unwrap();
        let sides = one().filter(|_| true).chain(one());
        sides
            .try_for_each(|_| (filtered.meet(), Some(())).1)
            .unwrap();
    });
}

#[test]
fn neighbours_in_a_reduction_can_meet() {
    in_pool(2, || {
        let meet_at = |both: &Latch, i| {
            if i == 5 || i == 6 {
                both.meet();
            }
        };
        let (both, numbers) = (Latch::new(2), (0..10_000).into_par_iter());
        let numbers = numbers.inspect(|&i| meet_at(&both, i));
        assert_eq!(numbers.map(f64::from).sum::<f64>(), 49_995_000.0);

        let (both, numbers) = (Latch::new(2), (0..1_000).into_par_iter());
        let lists = numbers.inspect(|&i| meet_at(&both, i)).map(|i| vec![i]);
        let joined = lists.reduce(Vec::new, |a, b| [a, b].concat());
        assert_eq!(joined, Vec::from_iter(0..1_000));
    });
}

#[test]
fn every_item_is_visited_once_while_thieves_take_over_from_stalled_owners() {
    in_pool(4, || {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (mut visits, stalls) = (vec![0_u8; rng.usize(..20_000)], rng.usize(50..2_000));
            par::for_each(par::enumerate(&mut visits), |(i, count)| {
                if i % stalls == 0 {
                    thread::yield_now();
                }
                *count += 1;
            });
            assert!(visits.iter().all(|&count| count == 1));
        }
    });
}

#[test]
fn the_last_two_items_of_a_long_loop_can_meet() {
    in_pool(2, || {
        let both = Latch::new(2);
        par::for_each(0..100_000, |i| {
            if i >= 99_998 {
                both.meet();
            }
        });
    });
}

#[test]
fn a_lock_can_be_held_around_an_inner_loop() {
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    in_pool(4, || {
        // An optimised build can afford many more rounds.
        let rounds = if cfg!(debug_assertions) { 10 } else { 100 };
        let total = Mutex::new(0_u64);
        for _ in 0..rounds {
            par::for_each(0..200, |_| {
                assert!(!IS_INSIDE.replace(true), "an item started inside another");
                let mut total = total.lock().unwrap();
                *total += par::map_reduce(0..10_000, || 0, |i| i as u64, |a, b| a + b);
                IS_INSIDE.set(false);
            });
        }
        let expected = rounds * 200 * (0..10_000).sum::<u64>();
        assert_eq!(total.into_inner().unwrap(), expected);
    });
}

#[test]
fn scratch_state_is_built_once_a_thread_and_handed_back() {
    in_pool(4, || {
        let (built, all_four) = (Counter::new(), Latch::new(4));
        let init = || {
            built.increment();
            all_four.meet();
            (thread::current().id(), Vec::new())
        };
        let states = par::for_each_with(0..4_000, init, |(owner, buffer), i| {
            assert_eq!(*owner, thread::current().id());
            buffer.push(i);
            let (last, ()) = join(|| buffer.last(), thread::yield_now);
            assert_eq!(last, Some(&i));
        });
        let owners: HashSet<_> = states.iter().map(|(owner, _)| *owner).collect();
        assert_eq!((built.get(), owners.len()), (states.len(), states.len()));
        let mut items: Vec<_> = states.into_iter().flat_map(|(_, buffer)| buffer).collect();
        items.sort_unstable();
        assert_eq!(items, Vec::from_iter(0..4_000));
    });
}

#[test]
fn scratch_state_is_dropped_even_after_a_panic() {
    in_pool(4, || {
        let (built, dropped) = (Counter::new(), Counter::new());
        let init = || (built.increment(), dropped.on_drop());
        assert_eq!(par::map_with(0..0, init, |_, i| i), []);
        assert_eq!(built.get(), 0);
        let message =
            panic_message(|| par::map_with(0..4_000, init, |_, i| assert!(i < 3_000, "late")));
        assert_eq!(message, "late");
        assert_eq!(dropped.get(), built.get());
    });
}

#[test]
fn an_item_that_runs_inside_another_gets_its_own_scratch_state() {
    watchdog(|| {
        let (pool, workers) = embed::dedicated(ForkJoinPool::builder().threads(1)).unwrap();
        for worker in workers {
            thread::spawn(|| worker.run());
        }
        let body = |seen: &mut Vec<usize>, i| {
            embed::run_one(Reach::Local);
            seen.push(i);
        };
        let mut states = pool.install(|| par::for_each_with(0..2, Vec::new, body));
        states.sort();
        assert_eq!(states, [[0], [1]]);
    });
}

#[test]
fn scratch_state_works_in_a_thread_locals_destructor() {
    struct CountAtExit(Counter);
    impl Drop for CountAtExit {
        fn drop(&mut self) {
            par::for_each_with(0..10, || &self.0, |count, _| _ = count.increment());
        }
    }
    thread_local!(static AT_EXIT: Cell<Option<CountAtExit>> = const { Cell::new(None) });
    let count = Counter::new();
    let counted = count.clone();
    watchdog(move || {
        AT_EXIT.set(Some(CountAtExit(counted.clone())));
        drop(CountAtExit(counted));
    });
    assert_eq!(count.get(), 20);
}

#[test]
fn every_item_sees_its_own_callers_context() {
    thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });
    const THREADS: usize = 4;
    watchdog(|| {
        let enter = |id| {
            let previous = REQUEST.replace(id);
            move || REQUEST.set(previous)
        };
        let builder = ForkJoinPool::builder().threads(THREADS);
        let pool = &builder.propagate(|| REQUEST.get(), enter).build().unwrap();
        thread::scope(|callers| {
            for id in [1, 2] {
                callers.spawn(move || {
                    REQUEST.set(id);
                    let stolen = Latch::new(2);
                    let seen = |_| {
                        stolen.meet();
                        REQUEST.get()
                    };
                    assert_eq!(pool.install(|| par::map(0..1_000, seen)), [id; 1_000]);
                    let streamed =
                        || par::map_ordered(0..1_000, 8, seen, |ids| Vec::from_iter(ids));
                    assert_eq!(pool.install(streamed), [id; 1_000]);
                    let failing = || par::for_each(0..1_000, |i| assert!(i < 900, "late"));
                    assert_eq!(panic_message(|| pool.install(failing)), "late");
                });
            }
        });
        let everyone = Latch::new(THREADS);
        let left_behind = |_| {
            everyone.meet();
            REQUEST.get()
        };
        assert_eq!(
            pool.install(|| par::map(0..THREADS, left_behind)),
            [0; THREADS]
        );
    });
}
