//! An idle worker gets pending work, even while its owner never calls the library again.
//!
//! Each test has jobs meet at a latch, which they can pass only by running at the same time.

use std::hint;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use forkweave::{RecursiveTask, invoke_all, join, scope, spawn};

use crate::common::{
    Call, await_parked, check_parallel_sum, for_each, hold_permits, in_pools, pool,
};
use crate::support::{Latch, PATIENCE, watchdog};

fn halves_meet() {
    let both = Latch::new(2);
    join(|| both.meet(), || both.meet());
}

/// Runs `bottom` under `depth` joins. At each, `goes_left` says which half leads down to it.
fn beneath(depth: usize, goes_left: fn(usize) -> bool, bottom: &(dyn Fn() + Sync)) {
    let down = || beneath(depth - 1, goes_left, bottom);
    match depth {
        0 => bottom(),
        _ if goes_left(depth) => join(down, || ()).0,
        _ => join(|| (), down).1,
    }
}

const PATHS: [fn(usize) -> bool; 3] = [|_| true, |_| false, |depth| depth % 2 == 0];

#[test]
fn halves_meet_at_any_depth() {
    in_pools(&[2, 4], || {
        for depth in (0..20).chain([31, 32, 33, 63, 64, 65, 255, 256, 257, 1100]) {
            for path in PATHS {
                beneath(depth, path, &halves_meet);
            }
        }
    });
}

#[test]
fn a_deep_leaf_meets_a_half_from_any_level_above_it() {
    in_pools(&[2], || {
        for above in [0, 1, 3, 10, 70] {
            for below in [1, 3, 10, 70] {
                let both = Latch::new(2);
                beneath(above, |_| true, &|| {
                    join(|| beneath(below, |_| true, &|| both.meet()), || both.meet());
                });
            }
        }
    });
}

#[test]
fn a_tree_occupies_every_worker() {
    in_pools(&[2, 3, 4, 8, 33], || {
        let threads = forkweave::current_num_threads();
        let all = Latch::new(threads);
        for_each(0..threads, &|_| all.meet());
    });
}

#[test]
fn a_chain_occupies_every_worker() {
    fn chain(leaves: usize, goes_left: fn(usize) -> bool, all: &Latch) {
        let rest = || chain(leaves - 1, goes_left, all);
        match leaves {
            1 => all.meet(),
            _ if goes_left(leaves) => join(rest, || all.meet()).0,
            _ => join(|| all.meet(), rest).1,
        }
    }
    in_pools(&[2, 3, 12], || {
        let threads = forkweave::current_num_threads();
        for path in PATHS {
            chain(threads, path, &Latch::new(threads));
        }
    });
}

#[test]
fn halves_meet_right_after_fine_grained_work() {
    in_pools(&[2], || {
        for depth in 0..30 {
            beneath(depth, |_| true, &|| {
                check_parallel_sum(3000);
                halves_meet();
            });
        }
    });
}

#[test]
fn neighbours_meet_in_the_middle_of_fine_grained_work() {
    in_pools(&[2], || {
        for pair in (0..2048).step_by(97) {
            let both = Latch::new(2);
            for_each(0..4096, &|index| {
                if index / 2 == pair {
                    both.meet();
                }
            });
        }
    });
}

#[test]
fn a_half_is_taken_from_an_owner_that_only_spins() {
    in_pools(&[2], || {
        let (ran, start) = (AtomicBool::new(false), Instant::now());
        let spin = || {
            while !ran.load(Ordering::Relaxed) {
                assert!(start.elapsed() < PATIENCE, "nobody took the other half");
                hint::spin_loop();
            }
        };
        join(spin, || ran.store(true, Ordering::Relaxed));
    });
}

#[test]
fn a_fork_wakes_a_parked_worker() {
    watchdog(|| {
        let pool = pool(2);
        await_parked(&pool);
        pool.install(halves_meet);
    });
}

#[test]
fn a_fork_finds_a_worker_at_any_point_of_falling_asleep() {
    in_pools(&[2], || {
        for micros in 0..400 {
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(micros) {
                hint::spin_loop();
            }
            halves_meet();
        }
    });
}

#[test]
fn a_worker_that_comes_free_finds_a_half_forked_while_it_was_busy() {
    watchdog(|| {
        let pool = pool(2);
        for depth in [0, 1, 2, 3, 4, 5, 8, 20, 100] {
            let (gate, both) = (hold_permits(&pool, 1), Latch::new(2));
            let release_and_meet = || {
                gate.open();
                both.meet();
            };
            pool.install(|| {
                beneath(depth, |_| true, &|| {
                    check_parallel_sum(1000);
                    join(release_and_meet, || both.meet());
                });
            });
        }
    });
}

#[test]
fn a_waiter_helps_its_thief() {
    in_pools(&[2], || {
        let stolen = Latch::new(2);
        join(
            || stolen.meet(),
            || {
                stolen.meet();
                halves_meet();
            },
        );
    });
}

#[test]
fn a_waiter_helps_the_thief_of_its_thief() {
    in_pools(&[3], || {
        let (three_threads, all) = (Latch::new(3), Latch::new(3));
        for_each(0..3, &|index| {
            three_threads.meet();
            if index == 2 {
                for_each(0..3, &|_| all.meet());
            }
        });
    });
}

#[test]
fn a_scope_waiter_helps_its_jobs() {
    in_pools(&[2], || {
        let stolen = Latch::new(2);
        scope(|scope| {
            scope.spawn(|_| {
                stolen.meet();
                halves_meet();
            });
            stolen.meet();
        });
    });
}

#[test]
fn scope_jobs_occupy_every_worker() {
    in_pools(&[2, 7], || {
        let threads = forkweave::current_num_threads();
        let all = Latch::new(threads);
        scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| all.meet()));
            all.meet();
        });
    });
}

#[test]
fn every_kind_of_fork_runs_beside_its_owner() {
    in_pools(&[4], || {
        let all = Latch::new(4);
        let meet = || {
            let all = all.clone();
            move || all.meet()
        };
        let (task, owned) = (spawn(meet()), Call(meet()).fork());
        scope(|scope| {
            let borrowed = scope.fork(Call(|| all.meet()));
            all.meet();
            borrowed.join();
        });
        owned.join();
        task.wait().unwrap();
    });
}

#[test]
fn invoke_all_occupies_every_worker() {
    in_pools(&[2, 6], || {
        let threads = forkweave::current_num_threads();
        let all = Latch::new(threads);
        invoke_all((0..threads).map(|_| Call(|| all.meet())));
    });
}
