//! Random trees of jobs.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use fastrand::Rng;

/// How a job runs its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fork {
    Series,
    Join,
    Scope,
    Loop,
    /// Spawns them, and leaves their handles to the main thread.
    Detach,
    SpawnAndWait,
    /// Sleeps inside `blocking`, and then runs them in series.
    Block,
}

pub struct Job {
    /// Its own number, and then those of its descendants.
    pub numbers: Range<u32>,
    pub work: Duration,
    pub fork: Fork,
    pub children: Vec<Job>,
    pub runs: AtomicU32,
}

impl Job {
    pub fn random(random: &mut Rng, forks: &[Fork], numbers: Range<u32>) -> Self {
        // A narrow fork makes a deep and uneven tree.
        let width = [2, 2, 3, 8, 60][random.usize(..5)];
        let mut children = Vec::new();
        let mut next = numbers.start + 1;
        while next < numbers.end {
            let left = numbers.end - next;
            let size = random.u32(1..=left.min(2 * numbers.len() as u32 / width + 1));
            children.push(Self::random(random, forks, next..next + size));
            next += size;
        }
        Self {
            numbers,
            work: Duration::from_nanos(1 << random.u32(4..=18)),
            fork: forks[random.usize(..forks.len())],
            children,
            runs: AtomicU32::new(0),
        }
    }
}
