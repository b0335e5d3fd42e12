//! What pinning gains and costs, alone and beside a process that keeps one core busy.

use std::thread;
use std::time::{Duration, Instant};

use forkweave::{ForkJoinPool, Pinning};

use crate::harness::{Contender, FORKWEAVE, Group, Neighbour, threads};
use crate::leaf::{Leaf, on_forkweave, on_rayon, sequential};
use crate::scheduler::{RAYON, RAYON_POOL};

/// Long enough for every worker to go to sleep.
const GAP: Duration = Duration::from_millis(1);

/// A contender for each way to pin. The default is the one that ratios are taken against.
fn for_each_pinning<'a>(
    contender: impl Fn(&'static str, ForkJoinPool) -> Contender<'a>,
) -> [Contender<'a>; 3] {
    let ways = [
        (FORKWEAVE, Pinning::Auto),
        ("off", Pinning::Off),
        ("strict", Pinning::Strict),
    ];
    ways.map(|(name, pinning)| {
        let pool = ForkJoinPool::builder().threads(threads()).pinning(pinning);
        contender(name, pool.build().expect("the pool starts"))
    })
}

/// Calls that follow one another at once.
pub fn throughput(group: &mut Group<'_>) {
    for (machine, crowded) in [("alone", false), ("one neighbour", true)] {
        for (name, leaves, nanos) in [
            ("100 leaves of 2 µs", 100, 2_000),
            ("1 K leaves of 20 µs", 1000, 20_000),
            ("2 leaves of 10 ms", 2, 10_000_000),
        ] {
            for (way, spawned) in [("install", false), ("spawn", true)] {
                group.workload(&format!("{machine}, {way}, {name}"), |workload| {
                    let leaf = Leaf::lasting(Duration::from_nanos(nanos));
                    let expected = sequential::balanced((), leaves, leaf);
                    let job = move || on_forkweave::balanced((), leaves, leaf);
                    let ours = for_each_pinning(|name, pool| {
                        Contender::new(name, expected, move || match spawned {
                            true => pool.spawn(job).wait().expect("the job ends"),
                            false => pool.install(job),
                        })
                    });
                    let rayon = || RAYON_POOL.install(|| on_rayon::balanced((), leaves, leaf));
                    let rayon = Contender::new(RAYON, expected, rayon);
                    let _neighbour = crowded.then(|| Neighbour::start(1));
                    workload.compare(ours.into_iter().chain([rayon]));
                });
            }
        }
    }
}

/// Calls to a sleeping pool, whose workers by default drop their pins as they wake.
pub fn waking(group: &mut Group<'_>) {
    type Call<'a> = &'a dyn Fn(&ForkJoinPool);
    let leaf = || Leaf::lasting(Duration::from_micros(50));
    let spawn = |pool: &ForkJoinPool| pool.spawn(|| ()).wait().expect("the job ends");
    let install = |pool: &ForkJoinPool| _ = pool.install(|| on_forkweave::balanced((), 2, leaf()));
    let calls: [(_, Call<'_>); 2] = [
        ("spawn and wait", &spawn),
        ("install, 2 leaves of 50 µs", &install),
    ];
    for (name, call) in calls {
        group.workload(name, |workload| {
            workload.compare(for_each_pinning(|name, pool| {
                let time = move |_| {
                    thread::sleep(GAP);
                    let start = Instant::now();
                    call(&pool);
                    start.elapsed()
                };
                Contender::timed(name, move |runs| (0..runs).map(&time).sum())
            }));
        });
    }
}

/// How many leaves in 1,000 run on a core other than their worker's. For an unpinned pool, worker
/// `i` is held to the core that it would have had.
#[cfg(target_os = "linux")]
pub fn straying(group: &mut Group<'_>) {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu};

    const LEAVES: u32 = 100;
    const CALLS: u32 = 50;

    fn strays(leaves: u32, leaf: Leaf, cores: &[usize]) -> u32 {
        if leaves == 1 {
            std::hint::black_box(leaf.run(1));
            let worker = forkweave::current_thread_index().expect("a worker runs this");
            return u32::from(sched_getcpu() != cores[worker % cores.len()]);
        }
        let half = |leaves| move || strays(leaves, leaf, cores);
        let (a, b) = forkweave::join(half(leaves / 2), half(leaves - leaves / 2));
        a + b
    }

    let allowed = sched_getaffinity(None).expect("the mask is readable");
    let cores = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    let cores: &[usize] = cores.collect::<Vec<_>>().leak();
    for (name, gap) in [("back to back", Duration::ZERO), ("after a sleep", GAP)] {
        group.workload(&format!("100 leaves of 20 µs, {name}"), |workload| {
            let leaf = Leaf::lasting(Duration::from_micros(20));
            let contenders = for_each_pinning(|name, pool| {
                let call = move |_| {
                    thread::sleep(gap);
                    let job = pool.spawn(move || strays(LEAVES, leaf, cores));
                    job.wait().expect("the job ends")
                };
                Contender::figure(name, move || {
                    let strays: u32 = (0..CALLS).map(&call).sum();
                    1000.0 * f64::from(strays) / f64::from(CALLS * LEAVES)
                })
            });
            workload.compare_figures(crate::harness::Unit::Count, contenders);
        });
    }
}
