//! The ways to collect many results other than waiting for each handle.

use forkweave::executor::{CompletionService, Executor};

use crate::harness::{Contender, FORKWEAVE, Group};
use crate::pools::{CAPACITY, ChannelPool, Pool, Rayon, Tokio};
use crate::throughput::per_task;

const BATCH: u64 = 700;

pub fn describe(group: &mut Group<'_>) {
    group.workload("invoke_all", |workload| {
        let ours = batch(FORKWEAVE, |pool: &Executor| {
            let results = pool.invoke_all((0..BATCH).map(|number| move || number));
            results.unwrap().into_iter().map(Result::unwrap).sum()
        });
        workload.compare([
            ours,
            in_order::<ChannelPool>(),
            in_order::<Rayon>(),
            in_order::<Tokio>(),
        ]);
    });
    group.workload("results as they finish", |workload| {
        let ours = batch(FORKWEAVE, |pool: &Executor| {
            let mut service = CompletionService::new(pool);
            (0..BATCH).for_each(|number| _ = service.submit(move || number).unwrap());
            std::iter::from_fn(|| service.take())
                .map(|(_, result)| result.unwrap())
                .sum()
        });
        workload.compare([
            ours,
            by_channel::<ChannelPool>(),
            by_channel::<Rayon>(),
            by_channel::<Tokio>(),
        ]);
    });
    group.workload("submit_async and await", |workload| {
        let runtime = Tokio::new(CAPACITY);
        let ours = batch(FORKWEAVE, move |pool: &Executor| {
            runtime.0.block_on(async {
                let (mut tasks, mut sum) = (Vec::new(), 0);
                for number in 0..BATCH {
                    tasks.push(pool.submit_async(move || number).await.unwrap());
                }
                for task in tasks {
                    sum += task.await.unwrap();
                }
                sum
            })
        });
        workload.compare([ours, in_order::<Tokio>()]);
    });
}

/// `sum` adds up the numbers below [`BATCH`], each from a task of its own.
fn batch<P: Pool>(name: &'static str, sum: impl Fn(&P) -> u64 + 'static) -> Contender<'static> {
    let pool = P::new(CAPACITY);
    per_task(name, BATCH, move || {
        assert_eq!(sum(&pool), (0..BATCH).sum::<u64>())
    })
}

fn in_order<P: Pool>() -> Contender<'static> {
    batch(P::NAME, |pool: &P| {
        let handles = (0..BATCH).map(|number| pool.submit(move || [number]));
        pool.sum(Vec::from_iter(handles).into_iter())
    })
}

fn by_channel<P: Pool>() -> Contender<'static> {
    batch(P::NAME, |pool: &P| {
        let (sender, results) = crossbeam_channel::unbounded();
        for (number, sender) in (0..).zip(std::iter::repeat_n(sender, BATCH as usize)) {
            pool.execute(move || sender.send(number).unwrap());
        }
        results.iter().sum()
    })
}
