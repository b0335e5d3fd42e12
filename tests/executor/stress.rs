//! Seeded random programs, on several threads at once. `FORKWEAVE_STRESS_ROUNDS` runs more of them.

use fastrand::Rng;

use crate::fixtures::*;

fn random_pool(random: &mut Rng) -> ExecutorBuilder {
    use RejectionPolicy::{Abort, Block, BlockFor, CallerRuns, Discard, DiscardOldest};
    let policies = [
        Abort,
        Block,
        BlockFor(ms(1)),
        CallerRuns,
        Discard,
        DiscardOldest,
    ];
    let policy = random.choice(policies).unwrap();
    let least = usize::from(matches!(policy, DiscardOldest));
    let capacity = random.choice([least, 1, 5, 300]).unwrap();
    let core = random.usize(..3);
    let builder = sized(core, core + random.usize(1..3), capacity).rejection(policy);
    let builder = builder.keep_alive(random.choice([ms(0), ms(1), HOUR]).unwrap());
    let builder = builder.max_queued_per_key(random.usize(1..9));
    if capacity > 0 && random.bool() {
        return builder.on_backlog(|_| ());
    }
    builder
}

#[derive(Clone, Default)]
struct Tally {
    made: Counter,
    ran: Counter,
    dropped: Counter,
    returned: Counter,
}

fn act(pool: &Arc<Executor>, tally: &Tally, random: &mut Rng, may_key: bool) {
    let mut submitter = pool.with_priority(random.choice([0, 0, 0, 1, -1]).unwrap());
    let is_keyed = may_key && random.u8(..4) == 0;
    if is_keyed {
        submitter = submitter.with_key(random.u8(..3));
    }
    tally.made.increment();
    let (guard, mut own) = (tally.dropped.on_drop(), random.fork());
    let job = with!(pool, tally => move || {
        let _guard = guard;
        tally.ran.increment();
        match own.u8(..16) {
            0 => std::panic::resume_unwind(Box::new(())),
            1 => thread::yield_now(),
            // Keys are locks: waiting for one while holding another could rightly deadlock.
            2..5 => act(&pool, &tally, &mut own, may_key && !is_keyed),
            _ => {}
        }
    });
    match random.u8(..8) {
        0 => _ = submitter.submit(job).map(|task| task.cancel()),
        1 => _ = submitter.submit(job).map(Task::wait),
        2 => _ = submitter.submit(job),
        _ => _ = submitter.execute(job),
    }
}

fn run_program(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let pool = Arc::new(random_pool(&mut random).build().unwrap());
    let tally = Tally::default();
    let produce = |mut random: Rng| {
        for _ in 0..200 {
            match random.u16(..2000) {
                0 => pool.shutdown(),
                1 => pool
                    .shutdown_now()
                    .iter()
                    .for_each(|_| _ = tally.returned.increment()),
                2..40 => _ = pool.set_threads(random.usize(..3), random.usize(1..5)),
                _ => act(&pool, &tally, &mut random, true),
            }
        }
    };
    thread::scope(|scope| {
        for random in [(); 3].map(|()| random.fork()) {
            scope.spawn(|| produce(random));
        }
    });
    if random.bool() {
        at_rest(&pool);
    }
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE), "seed {seed}: {pool:?}");

    let stats = pool.stats();
    let not_run = stats.rejected + stats.discarded + stats.cancelled;
    let [made, ran, dropped, returned] =
        [tally.made, tally.ran, tally.dropped, tally.returned].map(|count| count.get() as u64);
    assert_eq!(dropped, made, "seed {seed}");
    assert_eq!(ran, stats.completed + stats.caller_ran, "seed {seed}");
    // A task may be both removed by the pool and cancelled by its handle, and counts as each.
    assert!(ran + not_run + returned >= made, "seed {seed}");
    assert!(
        ran + not_run + returned <= made + stats.cancelled,
        "seed {seed}"
    );
}

#[test]
fn every_task_runs_once_or_is_accounted_for() {
    let rounds = std::env::var("FORKWEAVE_STRESS_ROUNDS");
    for seed in 0..rounds.map_or(150, |rounds| rounds.trim().parse().unwrap()) {
        watchdog(move || run_program(seed));
    }
}
