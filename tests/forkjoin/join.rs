//! What `join` and `install` compute.

use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;

use forkweave::join;

use crate::common::{check_parallel_sum, for_each, in_any_pool, in_pools, pool};
use crate::support::{Counter, Latch, watchdog};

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

#[test]
fn captures_and_results_are_dropped_once() {
    fn check(parties: usize) {
        let (drops, both) = (Counter::new(), Latch::new(parties));
        let half = || {
            let (captured, drops, both) = (drops.on_drop(), &drops, &both);
            move || {
                let _captured = captured;
                both.meet();
                drops.on_drop()
            }
        };
        let results = join(half(), half());
        assert_eq!(drops.get(), 2);
        drop(results);
        assert_eq!(drops.get(), 4);
    }
    in_pools(&[1], || check(1));
    in_pools(&[2], || check(2));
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
