//! Programs in which every permit of a pool is held by a job that is blocked on a lock, whose holder then needs that pool.
//!
//! The pool may take most of a second to notice, so these are few and small.

use std::sync::{Arc, Mutex, mpsc};

use fastrand::Rng;
use forkweave::embed::PoolRef;
use forkweave::executor::Executor;
use forkweave::{ForkJoinPool, RecursiveTask, join, par, scope, spawn};

use crate::campaign::Totals;
use crate::ledger::{Kind, Ledger, Tracked};
use crate::setup::Setup;

/// What the holder of the lock waits for.
struct Wanted(Tracked, Setup);

impl Wanted {
    fn run(&self) {
        self.0.use_once();
        self.1.assert_covers_this_thread(self.0.origin);
    }
}

impl RecursiveTask for Wanted {
    type Output = ();

    fn compute(self) {
        self.run();
    }
}

/// Each runs its job in the pool, and returns once that has ended.
const CALLS: [fn(&ForkJoinPool, Wanted); 9] = [
    |pool, job| pool.install(|| job.run()),
    |pool, job| pool.join(|| (), || job.run()).1,
    |pool, job| pool.scope(|scope| scope.spawn(move |_| job.run())),
    |pool, job| pool.spawn(move || job.run()).wait().unwrap(),
    |pool, job| pool.spawn_urgent(move || job.run()).wait().unwrap(),
    |pool, job| pool.install(|| job.fork()).join(),
    |pool, job| pool.install(|| scope(|scope| scope.fork(job).join())),
    |pool, job| pool.install(|| par::for_each(&[job], Wanted::run)),
    |pool, job| {
        let inner = move || join(|| (), || spawn(move || job.run()).wait().unwrap());
        pool.spawn(inner).wait().unwrap();
    },
];

pub fn run(seed: u64) -> Totals {
    let (random, ledger) = (&mut Rng::with_seed(seed), Arc::<Ledger>::default());
    // The holder's own `spawn` would otherwise wait for room behind the blocked jobs.
    let setup = Setup::random(random).unbounded();
    let builder = setup.apply(ForkJoinPool::builder().threads(random.usize(1..4)));
    let pool = Arc::new(builder.build().unwrap());
    let blockers = (0..pool.num_threads() + random.usize(..3))
        .map(|_| ledger.open(Kind::Job, "a lock's waiters"))
        .collect();
    let call = random.choice(CALLS).unwrap();
    let wanted = Wanted(ledger.open(Kind::Job, "a lock's holder"), setup);
    let same = Arc::clone(&pool);
    let holder = move || hold(&same, blockers, || call(&same, wanted));
    match random.u8(..5) {
        0 => pool.spawn(holder).wait().unwrap(),
        1 => ForkJoinPool::new(1).unwrap().spawn(holder).wait().unwrap(),
        2 => Executor::single()
            .unwrap()
            .submit(holder)
            .unwrap()
            .wait()
            .unwrap(),
        _ => holder(),
    }
    drop(pool);
    ledger.close()
}

/// Takes a lock, fills the pool with jobs that want it, and makes `call`.
fn hold(pool: &ForkJoinPool, blockers: Vec<Tracked>, call: impl FnOnce()) {
    let lock = Arc::new(Mutex::new(()));
    let _held = lock.lock().unwrap();
    let (starts, started) = mpsc::channel();
    for entry in blockers {
        let (lock, starts) = (Arc::clone(&lock), starts.clone());
        pool.spawn(move || {
            _ = starts.send(());
            drop(lock.lock());
            entry.use_once();
        });
    }
    // One permit may be the holder's own.
    let own = usize::from(PoolRef::from(pool).is_current());
    started.iter().take(pool.num_threads() - own).for_each(drop);
    call();
}
