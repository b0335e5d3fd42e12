//! One program: a few pools, a few callers, and an audit once everything has been dropped.
//!
//! A program must not deadlock by its own fault. So its pools are ranked, the finite ones first,
//! and a job waits only for its own descendants, in pools of its own rank or later. The lending
//! pools and the global one share the last rank, and call each other freely. Its [`locks`](crate::locks)
//! are ordered too.

use std::sync::{Arc, mpsc};
use std::thread;

use fastrand::Rng;

use crate::campaign::Totals;
use crate::job::Job;
use crate::ledger::{Ledger, catch};
use crate::locks::Lock;
use crate::pools::Pool;
use crate::tasks::Pending;

/// Every job holds this, so the pools are dropped by whichever thread finishes last.
pub struct Program {
    pub ledger: Arc<Ledger>,
    pub pools: Vec<Pool>,
    /// The index of the first lending pool.
    pub last_rank: usize,
    /// How many jobs in a hundred panic, and how many give an error.
    pub failure_rate: u8,
    /// Whether jobs shut pools down.
    pub stops: bool,
    /// Whether a dedicated pool's jobs wait for all its workers. If so, no job waits on a handle
    /// from its own pool, which would keep a worker from answering.
    pub broadcasts: bool,
    /// None if it broadcasts, since a worker that is blocked cannot answer.
    pub locks: Vec<Lock>,
    /// Takes the handles that jobs leave for the main thread.
    pub bequests: mpsc::Sender<Pending>,
}

pub fn run(seed: u64) -> Totals {
    let random = &mut Rng::with_seed(seed);
    let ledger = Arc::new(Ledger::default());
    let last_rank = random.usize(..4);
    let pools = (0..last_rank + random.usize(1..3)).map(|index| match index < last_rank {
        true => Pool::finite(&ledger, random),
        false => Pool::lending(&ledger, random),
    });
    let pools: Vec<_> = pools.collect();
    let stops = random.u8(..3) == 0;
    let broadcasts = pools.iter().any(Pool::is_dedicated) && random.bool();
    let locks = usize::from(!broadcasts && random.u8(..4) == 0) * random.usize(1..3);
    let (bequests, handles) = mpsc::channel();
    let program = Arc::new(Program {
        ledger: Arc::clone(&ledger),
        last_rank,
        failure_rate: random.choice([0, 2, 20]).unwrap(),
        stops,
        broadcasts,
        locks: (0..locks).map(|_| Lock::default()).collect(),
        pools,
        bequests,
    });

    thread::scope(|callers| {
        for _ in 0..random.usize(1..5) {
            let job = Job::root(&program, random.fork());
            callers.spawn(|| catch(|| job.run()));
        }
        drop(program);
    });
    handles.into_iter().for_each(Pending::wait);
    ledger.close()
}
