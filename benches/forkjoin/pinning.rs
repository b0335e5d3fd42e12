//! What pinning gains and costs, on a quiet machine and beside a process that keeps one core busy.

use std::time::Duration;

use forkweave::{ForkJoinPool, Pinning};

use crate::harness::{Contender, FORKWEAVE, Group, Neighbour, threads};
use crate::leaf::{Leaf, on_forkweave, on_rayon, sequential};
use crate::scheduler::{RAYON, RAYON_POOL};

pub fn workloads(group: &mut Group<'_>) {
    for (machine, crowded) in [("quiet", false), ("busy", true)] {
        for (name, leaves, nanos) in [
            ("100 leaves of 2 µs", 100, 2_000),
            ("1 K leaves of 20 µs", 1000, 20_000),
            ("1 M leaves of 20 ns", 1_000_000, 20),
            ("2 leaves of 10 ms", 2, 10_000_000),
        ] {
            for (way, spawned) in [("install", false), ("spawn", true)] {
                group.workload(&format!("{machine}, {way}, {name}"), |workload| {
                    let leaf = Leaf::lasting(Duration::from_nanos(nanos));
                    let expected = sequential::balanced((), leaves, leaf);
                    let ours = |name, pinning| {
                        let pool = ForkJoinPool::builder().threads(threads()).pinning(pinning);
                        let pool = pool.build().expect("the pool starts");
                        let job = move || on_forkweave::balanced((), leaves, leaf);
                        Contender::new(name, expected, move || match spawned {
                            true => pool.spawn(job).wait().expect("the job ends"),
                            false => pool.install(job),
                        })
                    };
                    let rayon = || RAYON_POOL.install(|| on_rayon::balanced((), leaves, leaf));
                    let _neighbour = crowded.then(|| Neighbour::start(1));
                    workload.compare([
                        ours(FORKWEAVE, Pinning::Auto),
                        ours("unpinned", Pinning::Off),
                        Contender::new(RAYON, expected, rayon),
                    ]);
                });
            }
        }
    }
}
