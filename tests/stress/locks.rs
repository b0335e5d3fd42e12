//! A user's locks, which jobs block on and hold across calls, unknown to any pool.
//!
//! Locks are taken in order, and what a holder starts takes only later ones, so the same program
//! would finish if it were sequential. A holder waits only for lending pools, because all the threads
//! of any other may be blocked on its lock.

use std::mem;
use std::sync::{Arc, Mutex};

use crate::job::Job;
use crate::pools::on_dedicated_worker;

pub type Lock = Mutex<()>;

/// Takes a lock, and perhaps some steps while holding it.
pub fn hold(job: &mut Job) {
    let program = Arc::clone(&job.program);
    // While a dedicated worker waits it runs unrelated jobs, which may want the same lock.
    if job.first_lock == program.locks.len() || on_dedicated_worker() {
        return;
    }
    let index = job.random.usize(job.first_lock..program.locks.len());
    let _held = program.locks[index].lock().unwrap();
    let rank = mem::replace(&mut job.rank, program.last_rank);
    let first_lock = mem::replace(&mut job.first_lock, index + 1);
    for _ in 0..job.random.u8(..4) {
        job.step();
    }
    (job.rank, job.first_lock) = (rank, first_lock);
}
