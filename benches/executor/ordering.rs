//! Keys and priorities. No peer has either, so each is set beside what people write for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use forkweave::executor::Executor;

use crate::harness::{FORKWEAVE, Group, threads};
use crate::pools::{CAPACITY, ChannelPool, Job, Pool};
use crate::throughput::ticks;

pub fn describe(group: &mut Group<'_>) {
    for keys in [1, 37, 50_000] {
        group.workload(&format!("execute by key, {keys} in use"), |workload| {
            let pool = Executor::new(CAPACITY);
            let ours = ticks(FORKWEAVE, move |number, countdown| {
                pool.with_key(number % keys)
                    .execute(|| countdown.tick())
                    .unwrap();
            });
            // A channel for each worker, so a slow key holds up all that share its worker.
            let shard = |_| ChannelPool::sized(1, CAPACITY / threads());
            let shards = Vec::from_iter((0..threads()).map(shard));
            let sharded = ticks(ChannelPool::NAME, move |number, countdown| {
                shards[(number % keys) as usize % shards.len()].execute(|| countdown.tick());
            });
            workload.compare([ours, sharded]);
        });
    }
    group.workload("execute at 5 priorities", |workload| {
        let pool = Executor::new(CAPACITY);
        let ours = ticks(FORKWEAVE, move |number, countdown| {
            pool.with_priority(number as i32 % 5)
                .execute(|| countdown.tick())
                .unwrap();
        });
        // Each message tells a worker to run the most urgent job.
        let (pool, jobs) = (
            ChannelPool::new(CAPACITY),
            Arc::new(Mutex::new(BTreeMap::new())),
        );
        let sorted = ticks(ChannelPool::NAME, move |number, countdown| {
            let job: Box<dyn Job<()>> = Box::new(|| countdown.tick());
            jobs.lock().unwrap().insert((number % 5, number), job);
            let jobs = Arc::clone(&jobs);
            pool.execute(move || {
                let (_, job) = jobs.lock().unwrap().pop_first().unwrap();
                job();
            });
        });
        workload.compare([ours, sorted]);
    });
}
