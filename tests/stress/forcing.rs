//! Owners that pop their frames just as thieves force their publication.
//!
//! A thief forces publication when an owner has not forked for some microseconds. Here the owner forks
//! a burst of frames, and then pops them between leaves of about that length.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use forkweave::{ForkJoinPool, Pinning, join};

use crate::campaign::Totals;
use crate::leaves::spin;

const ROUNDS: usize = 200;

struct Leaf {
    length: Duration,
    runs: AtomicU8,
    drops: AtomicU8,
}

/// Moves into a leaf's closure and out again as its result.
struct Baton<'a>(&'a Leaf);

impl Drop for Baton<'_> {
    fn drop(&mut self) {
        self.0.drops.fetch_add(1, Relaxed);
    }
}

impl Baton<'_> {
    fn run(self) -> Self {
        spin(self.0.length);
        self.0.runs.fetch_add(1, Relaxed);
        self
    }
}

/// Forks down to each leaf, mostly in chains, whose frames are all pushed before any is popped.
fn descend(leaves: &[Leaf], mut random: Rng) {
    match leaves {
        [] => {}
        [_, _, _, ..] if random.u8(..6) == 0 => {
            let (left, right) = leaves.split_at(random.usize(1..leaves.len()));
            let other = random.fork();
            join(|| descend(left, random), || descend(right, other));
        }
        [only] => drop(Baton(only).run()),
        [rest @ .., last] => {
            let baton = Baton(last);
            let ((), baton) = join(|| descend(rest, random), || baton.run());
            assert!(std::ptr::eq(baton.0, last), "a result went astray");
            assert_eq!(last.runs.load(Relaxed), 1, "runs when its join returns");
        }
    }
}

/// Returns the number of forks.
fn round(pool: &ForkJoinPool, longest: u64, random: &mut Rng) -> u64 {
    let count = random.usize(2..16);
    let leaf = |_| Leaf {
        length: Duration::from_nanos(match random.u8(..3) {
            0 => random.u64(1000..longest),
            _ => random.u64(..300),
        }),
        runs: AtomicU8::new(0),
        drops: AtomicU8::new(0),
    };
    let leaves: Vec<_> = (0..count).map(leaf).collect();
    pool.install(|| descend(&leaves, random.fork()));
    for Leaf { runs, drops, .. } in leaves {
        assert_eq!((runs.into_inner(), drops.into_inner()), (1, 1));
    }
    count as u64 - 1
}

pub fn run(seed: u64) -> Totals {
    let random = &mut Rng::with_seed(seed);
    let pool = &ForkJoinPool::builder()
        .threads(random.choice([2, 2, 2, 3, 4, 8]).unwrap())
        .pinning(random.choice([Pinning::Auto, Pinning::Off]).unwrap())
        .build()
        .unwrap();
    let longest = random.choice([4_000, 20_000, 20_000, 50_000]).unwrap();
    let forks = thread::scope(|threads| {
        let callers = (0..random.choice([1, 1, 2]).unwrap()).map(|_| {
            let mut random = random.fork();
            threads.spawn(move || {
                (0..ROUNDS)
                    .map(|_| round(pool, longest, &mut random))
                    .sum::<u64>()
            })
        });
        let callers: Vec<_> = callers.collect();
        callers
            .into_iter()
            .map(|caller| caller.join().unwrap())
            .sum()
    });
    Totals { jobs: 0, forks }
}
