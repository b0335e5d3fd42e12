//! What `join` and `install` compute.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;

use forkweave::join;

use crate::common::{check_parallel_sum, fail, for_each, in_any_pool, in_pools, pool};
use crate::support::{CountOnDrop, Counter, Latch, watchdog};

#[test]
fn results_keep_their_sides() {
    in_any_pool(|| assert_eq!(join(|| 1, || "two".to_owned()), (1, "two".to_owned())));
}

#[test]
fn halves_may_borrow_mutably() {
    fn double(numbers: &mut [usize]) {
        if let [number] = numbers {
            return *number *= 2;
        }
        let (low, high) = numbers.split_at_mut(numbers.len() / 2);
        join(|| double(low), || double(high));
    }
    in_any_pool(|| {
        let mut numbers: Vec<_> = (0..10_000).collect();
        double(&mut numbers);
        assert!(numbers.into_iter().eq((0..20_000).step_by(2)));
    });
}

#[test]
fn every_leaf_runs_exactly_once() {
    in_any_pool(|| {
        let runs: Vec<_> = (0..50_000).map(|_| AtomicU8::new(0)).collect();
        for_each(0..runs.len(), &|index| {
            runs[index].fetch_add(1, Ordering::Relaxed);
        });
        assert!(runs.into_iter().all(|count| count.into_inner() == 1));
    });
}

/// The size of the closures decides which code a `join` compiles to, and a pool's first fork takes
/// the slow path whatever their size.
#[test]
fn captures_and_results_of_any_size_are_dropped_once() {
    struct Plan {
        both: Latch,
        drops: Counter,
        panics: [bool; 2],
    }

    fn half<const SIDE: usize, const WORDS: usize>(
        plan: &Plan,
    ) -> impl FnOnce() -> (CountOnDrop, [usize; WORDS]) + Send {
        let (captured, words) = (plan.drops.on_drop(), [SIDE; WORDS]);
        move || {
            let _captured = captured;
            plan.both.meet();
            if plan.panics[SIDE] {
                fail("half");
            }
            (plan.drops.on_drop(), words)
        }
    }

    fn check<const WORDS: usize>(parties: usize) {
        for panics in [[false, false], [true, false], [false, true], [true, true]].repeat(2) {
            let (both, drops) = (Latch::new(parties), Counter::new());
            let plan = Plan {
                both,
                drops,
                panics,
            };
            let halves = || join(half::<0, WORDS>(&plan), half::<1, WORDS>(&plan));
            let results = catch_unwind(AssertUnwindSafe(halves)).ok();
            let survivors = panics.iter().filter(|&&panics| !panics).count();
            assert_eq!(
                results.map(|((_, first), (_, second))| (first, second)),
                (survivors == 2).then_some(([0; WORDS], [1; WORDS]))
            );
            assert_eq!(plan.drops.get(), 2 + survivors);
        }
    }

    fn check_sizes(parties: usize) {
        check::<0>(parties);
        check::<3>(parties);
        check::<512>(parties);
    }
    watchdog(|| check_sizes(1));
    in_pools(&[1], || check_sizes(1));
    in_pools(&[2], || check_sizes(2));
}

#[test]
fn a_stolen_half_keeps_the_alignment_of_its_values() {
    #[repr(align(256))]
    struct Aligned([u64; 100]);
    in_pools(&[2], || {
        let (input, both) = (Aligned([3; 100]), &Latch::new(2));
        let ((), output) = join(
            || both.meet(),
            move || {
                both.meet();
                assert!((&raw const input).is_aligned());
                input
            },
        );
        assert_eq!(output.0, [3; 100]);
    });
}

#[test]
fn many_outside_threads_share_a_pool() {
    watchdog(|| {
        for pool in [pool(1), pool(3)] {
            thread::scope(|threads| {
                for _ in 0..8 {
                    threads.spawn(|| {
                        for round in 0..100 {
                            pool.install(|| check_parallel_sum(100));
                            assert_eq!(pool.join(|| round, || round + 1), (round, round + 1));
                        }
                    });
                }
            });
        }
    });
}
