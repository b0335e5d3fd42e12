//! What pinning gains and costs, on a quiet machine and beside a process that keeps one core busy.

use std::hint::black_box;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use forkweave::{ForkJoinPool, Pinning};

use crate::harness::{Contender, FORKWEAVE, Group, threads};
use crate::leaf::{Leaf, on_forkweave, on_rayon, sequential};
use crate::scheduler::{RAYON, RAYON_POOL};

const IS_NEIGHBOUR: &str = "FORKWEAVE_BENCH_NEIGHBOUR";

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
                    let _neighbour = crowded.then(Neighbour::start);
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

/// This program again, spinning until its input closes.
struct Neighbour(Child);

impl Neighbour {
    fn start() -> Self {
        let mut command = Command::new(env::current_exe().expect("the program has a path"));
        let child = command.env(IS_NEIGHBOUR, "1").stdin(Stdio::piped()).spawn();
        Self(child.expect("the neighbour starts"))
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // Waiting closes the child's input first.
        self.0.wait().expect("the neighbour ends");
    }
}

/// Plays the neighbour's part, if this process was started for that, and says whether it was.
pub fn act_as_neighbour_if_asked() -> bool {
    let is_neighbour = env::var_os(IS_NEIGHBOUR).is_some();
    if is_neighbour {
        let leaf = Leaf::lasting(Duration::from_millis(1));
        thread::spawn(move || {
            loop {
                black_box(leaf.run(black_box(1)));
            }
        });
        io::read_to_string(io::stdin()).expect("the input closes");
    }
    is_neighbour
}
