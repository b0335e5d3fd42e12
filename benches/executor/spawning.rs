//! Tasks with handles on a fork-join pool, beside rayon's `spawn` and tokio's.

use forkweave::{ForkJoinPool, Task};

use crate::harness::{Contender, FORKWEAVE, Group, threads};
use crate::pools::{CAPACITY, Pool, Rayon};
use crate::throughput::{TASKS, in_parallel, per_task};
use crate::timers::runtime;

pub fn describe(group: &mut Group<'_>) {
    let pool = || ForkJoinPool::new(threads()).unwrap();
    for (producers, window) in [(1, 1000), (4, 1000), (1, 8), (1, 1)] {
        let name = format!("from {producers} outside, {window} at a time");
        group.workload(&name, |workload| {
            let (pool, rayon, runtime) = (pool(), Rayon::new(CAPACITY), runtime());
            let ours = || {
                wait_for(
                    (0..window)
                        .map(|number| pool.spawn(move || number))
                        .collect(),
                )
            };
            let on_rayon = || {
                let handles = (0..window).map(|number| rayon.submit(move || [number]));
                rayon.sum(Vec::from_iter(handles).into_iter())
            };
            let on_tokio = || runtime.block_on(spawn_on_tokio(window));
            workload.compare([
                windows(FORKWEAVE, producers, window, ours),
                windows(Rayon::NAME, producers, window, on_rayon),
                windows("tokio", producers, window, on_tokio),
            ]);
        });
    }
    // A rayon worker cannot wait for a spawned job.
    group.workload("from inside, 1000 at a time", |workload| {
        let (pool, runtime, window) = (pool(), runtime(), 1000);
        let spawn = move || (0..window).map(|number| forkweave::spawn(move || number));
        let ours = || {
            pool.spawn(move || wait_for(spawn().collect()))
                .wait()
                .unwrap()
        };
        let on_tokio = || {
            runtime
                .block_on(runtime.spawn(spawn_on_tokio(window)))
                .unwrap()
        };
        workload.compare([
            windows(FORKWEAVE, 1, window, ours),
            windows("tokio", 1, window, on_tokio),
        ]);
    });
}

/// `sum` adds up the numbers below `window`, each from a task of its own.
fn windows<'a>(
    name: &'static str,
    producers: u64,
    window: u64,
    sum: impl Fn() -> u64 + Sync + 'a,
) -> Contender<'a> {
    let rounds = (TASKS / producers / window).min(500);
    per_task(name, producers * rounds * window, move || {
        let round = |_| assert_eq!(sum(), (0..window).sum::<u64>());
        in_parallel(producers, || (0..rounds).for_each(round));
    })
}

fn wait_for(tasks: Vec<Task<u64>>) -> u64 {
    tasks.into_iter().map(|task| task.wait().unwrap()).sum()
}

async fn spawn_on_tokio(window: u64) -> u64 {
    let mut sum = 0;
    for task in Vec::from_iter((0..window).map(|number| tokio::spawn(async move { number }))) {
        sum += task.await.unwrap();
    }
    sum
}
