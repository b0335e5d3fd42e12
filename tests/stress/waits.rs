//! Programs whose executor tasks depend on each other in ways that [`program`](crate::program)'s
//! ranks forbid. Each finishes because its executor has threads enough, or is documented to refuse.

use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use forkweave::executor::{Executor, RejectionPolicy};
use forkweave::{Cancelled, ForkJoinPool, checkpoint, par};

use crate::campaign::Totals;
use crate::ledger::{Kind, Ledger};
use crate::tasks::unpolled_futures;

type Shape = fn(&Arc<Ledger>, &mut Rng);

const SHAPES: [Shape; 5] = [
    keyed_waits_around_a_lock,
    race_with_endless_candidates,
    loop_that_feeds_its_own_executor,
    producers_beside_unpolled_futures,
    waits_that_alternate_between_pools,
];

pub fn run(seed: u64) -> Totals {
    let (random, ledger) = (&mut Rng::with_seed(seed), Arc::default());
    random.choice(SHAPES).unwrap()(&ledger, random);
    ledger.close()
}

/// A job that must run once, and then takes a random short time.
fn job(ledger: &Arc<Ledger>, origin: &'static str, random: &mut Rng) -> impl FnOnce() + use<> {
    let (entry, pause) = (ledger.open(Kind::Job, origin), short_time(random));
    move || {
        entry.use_once();
        thread::sleep(pause);
    }
}

fn short_time(random: &mut Rng) -> Duration {
    Duration::from_micros(random.choice([0, 0, 20, 300]).unwrap())
}

/// An executor that can run so many tasks at once.
fn executor(threads: usize, random: &mut Rng) -> Arc<Executor> {
    let builder = Executor::builder()
        .core_threads(threads)
        .max_threads(threads);
    Arc::new(builder.prestart(random.bool()).build().unwrap())
}

/// An executor whose submitters soon have to wait for room.
fn narrow_executor(random: &mut Rng) -> Arc<Executor> {
    let threads = random.usize(1..3);
    let builder = Executor::builder()
        .core_threads(threads)
        .max_threads(threads);
    let builder = builder.queue_capacity(random.usize(..3));
    Arc::new(builder.rejection(RejectionPolicy::Block).build().unwrap())
}

/// Runs `body` at the end of a chain of tasks, each waiting for the next. It takes up to `depth`
/// threads, and with none runs on the caller's.
fn nested(pool: &Arc<Executor>, depth: usize, body: impl FnOnce() + Send + 'static) {
    if depth == 0 {
        return body();
    }
    let same = Arc::clone(pool);
    let task = pool.submit(move || nested(&same, depth - 1, body));
    task.unwrap().wait().unwrap();
}

const DEEPEST: usize = 3;

/// One client holds a lock while it waits for a keyed task. The others wait for later tasks of that
/// key, which need the lock, so the holder's wait must not run those.
fn keyed_waits_around_a_lock(ledger: &Arc<Ledger>, random: &mut Rng) {
    let clients = random.usize(2..5);
    let pool = executor(clients * DEEPEST + 1, random);
    let shared = Arc::new((Arc::clone(&pool), Mutex::new(()), Barrier::new(clients)));
    // The others begin either as soon as the holder's task is queued, or once it has started.
    let begin_late = random.bool();
    thread::scope(|threads| {
        for client in 0..clients {
            let (shared, job) = (Arc::clone(&shared), job(ledger, "a keyed wait", random));
            let body = move || {
                let ((pool, lock, begin), in_task) = (&*shared, Arc::clone(&shared));
                let is_holder = client == 0;
                let _held = is_holder.then(|| lock.lock().unwrap());
                if !is_holder {
                    begin.wait();
                }
                let task = pool.with_key(0).submit(move || {
                    let (_, lock, begin) = &*in_task;
                    let _held = (!is_holder).then(|| lock.lock().unwrap());
                    if is_holder && begin_late {
                        begin.wait();
                    }
                    job();
                });
                if is_holder && !begin_late {
                    begin.wait();
                }
                task.unwrap().wait().unwrap();
            };
            let (pool, depth) = (&pool, random.usize(..=DEEPEST));
            threads.spawn(move || nested(pool, depth, body));
        }
    });
}

/// All but one of the candidates run until they are cancelled, so the caller must see the winner.
fn race_with_endless_candidates(ledger: &Arc<Ledger>, random: &mut Rng) {
    let candidates = random.usize(2..5);
    let pool = executor(candidates + DEEPEST, random);
    let (winner, mut job) = (
        random.usize(..candidates),
        Some(job(ledger, "a race", random)),
    );
    let candidate = move |index| {
        let job = job.take_if(|_| index == winner);
        move || match job {
            Some(job) => Ok::<_, Cancelled>((job(), index).1),
            None => loop {
                checkpoint()?;
                thread::sleep(Duration::from_micros(50));
            },
        }
    };
    let same = Arc::clone(&pool);
    nested(&pool, random.usize(..=DEEPEST), move || {
        let first = same.invoke_any((0..candidates).map(candidate));
        assert_eq!(first.unwrap(), winner);
    });
}

/// Tasks submit to their own executor from a parallel loop. It must refuse where no room can appear.
fn loop_that_feeds_its_own_executor(ledger: &Arc<Ledger>, random: &mut Rng) {
    let pool = narrow_executor(random);
    let feeders: Vec<_> = (0..random.usize(1..3))
        .map(|_| {
            let (same, ledger, items) =
                (Arc::clone(&pool), Arc::clone(ledger), random.usize(1..400));
            let feed = move |_| {
                let entry = ledger.open(Kind::Job, "a loop's submission");
                let id = entry.id;
                if same.execute(move || entry.use_once()).is_err() {
                    ledger.forbid(id);
                }
            };
            pool.submit(move || par::for_each(0..items, feed)).unwrap()
        })
        .collect();
    feeders.into_iter().for_each(|task| task.wait().unwrap());
}

/// Futures that wait for room are never polled again, while other threads wait for room too.
fn producers_beside_unpolled_futures(ledger: &Arc<Ledger>, random: &mut Rng) {
    let pool = narrow_executor(random);
    let (open, gate) = mpsc::channel::<()>();
    pool.execute(move || _ = gate.recv()).unwrap();
    let _unpolled = unpolled_futures(&pool, random);
    thread::scope(|threads| {
        for _ in 0..random.usize(1..4) {
            let (pool, job) = (&pool, job(ledger, "a blocked producer", random));
            threads.spawn(move || pool.execute(job).unwrap());
        }
        thread::sleep(short_time(random));
        drop(open);
    });
}

/// Fork-join tasks wait for an executor's, which wait for fork-join tasks, until no spare is left.
fn waits_that_alternate_between_pools(ledger: &Arc<Ledger>, random: &mut Rng) {
    let builder = ForkJoinPool::builder().threads(random.usize(1..4));
    let forks = Arc::new(builder.max_spares(random.usize(1..6)).build().unwrap());
    let io = executor(random.usize(1..4), random);
    let tasks: Vec<_> = (0..random.usize(1..20))
        .map(|_| {
            let (same, io, job) = (
                Arc::clone(&forks),
                Arc::clone(&io),
                job(ledger, "a relay", random),
            );
            let come_back = move || same.spawn(job).wait().unwrap();
            forks.spawn(move || io.submit(come_back).unwrap().wait().unwrap())
        })
        .collect();
    tasks.into_iter().for_each(|task| task.wait().unwrap());
}
