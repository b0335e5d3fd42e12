//! A fork-join computation beside another process that keeps one core busy.

use std::process::{Child, Command, Stdio};
use std::{env, io, thread};

use forkweave::{ForkJoinPool, Pinning};

use crate::harness::{Contender, FORKWEAVE, Group, threads};

const IS_NEIGHBOUR: &str = "FORKWEAVE_BENCH_NEIGHBOUR";
/// The computation has two to this power leaves, of about 20 µs each.
const DEPTH: u32 = 10;

pub fn describe(group: &mut Group<'_>) {
    for (name, pinning) in [("pinned", Pinning::Auto), ("unpinned", Pinning::Off)] {
        group.workload(
            &format!("fork-join beside a busy process, {name}"),
            |workload| {
                let cores = core_affinity::get_core_ids().filter(|_| pinning == Pinning::Auto);
                let pin = move |index: usize| {
                    if let Some(cores) = &cores {
                        core_affinity::set_for_current(cores[index]);
                    }
                };
                let theirs = rayon_core::ThreadPoolBuilder::new().num_threads(threads());
                let theirs = theirs.start_handler(pin).build().unwrap();
                let ours = ForkJoinPool::builder().threads(threads()).pinning(pinning);
                let ours = ours.build().unwrap();

                let _neighbour = Neighbour::start();
                workload.compare([
                    Contender::new(FORKWEAVE, 1 << DEPTH, || {
                        ours.install(|| leaves(DEPTH, |half| forkweave::join(half, half)))
                    }),
                    Contender::new("rayon", 1 << DEPTH, || {
                        theirs.install(|| leaves(DEPTH, |half| rayon_core::join(half, half)))
                    }),
                ]);
            },
        );
    }
}

/// Runs a closure twice, in parallel.
type Twice = fn(&(dyn Fn() -> u32 + Sync)) -> (u32, u32);

fn leaves(depth: u32, twice: Twice) -> u32 {
    if depth == 0 {
        crate::throughput::work(20_000);
        return 1;
    }
    let (left, right) = twice(&|| leaves(depth - 1, twice));
    left + right
}

/// This program again, spinning until its input closes.
struct Neighbour(Child);

impl Neighbour {
    fn start() -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        Self(
            command
                .env(IS_NEIGHBOUR, "1")
                .stdin(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // Waiting closes the child's input first.
        self.0.wait().unwrap();
    }
}

/// Plays the neighbour's part, if this process was started for that, and says whether it was.
pub fn act_if_asked() -> bool {
    let is_neighbour = env::var_os(IS_NEIGHBOUR).is_some();
    if is_neighbour {
        thread::spawn(|| {
            loop {
                crate::throughput::work(1000);
            }
        });
        io::read_to_string(io::stdin()).unwrap();
    }
    is_neighbour
}
