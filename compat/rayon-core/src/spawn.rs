//! Detached jobs.

use std::cell::RefCell;
use std::sync::Arc;

use crossbeam_queue::SegQueue;
use forkweave::embed::{PoolId, PoolRef};

use crate::current::with_pool;
use crate::panic::run_detached;
use crate::queued::{Queued, queued};

/// Runs `f` in the background, in the current pool or else the global one.
///
/// A worker runs its own newest job first, and thieves take the oldest. A panic goes to the pool's
/// [panic handler](crate::ThreadPoolBuilder::panic_handler), and without one aborts the process.
///
/// ```
/// let (send, receive) = std::sync::mpsc::channel();
/// rayon_core::spawn(move || send.send(6 * 7).unwrap());
/// assert_eq!(receive.recv(), Ok(42));
/// ```
pub fn spawn<F>(f: F)
where
    F: FnOnce() + Send + 'static,
{
    with_pool(|pool| spawn_in(pool, f));
}

/// Like [`spawn`], but the jobs that one thread spawns this way start in the order of spawning.
pub fn spawn_fifo<F>(f: F)
where
    F: FnOnce() + Send + 'static,
{
    with_pool(|pool| spawn_fifo_in(pool, f));
}

pub(crate) fn spawn_in(pool: PoolRef<'_>, f: impl FnOnce() + Send + 'static) {
    pool.spawn(|| run_detached(f));
}

/// Queues `f`, and spawns an ordinary job that runs whichever entry is the oldest by then.
pub(crate) fn spawn_fifo_in(pool: PoolRef<'_>, f: impl FnOnce() + Send + 'static) {
    // Jobs from outside the pool start in order as it is.
    let Some(queue) = pool.is_current().then(|| own_queue(pool.id())).flatten() else {
        return spawn_in(pool, f);
    };
    queue.push(queued!(f));
    spawn_in(pool, move || queue.pop().expect("an entry for each job")());
}

type Queue = SegQueue<Queued<dyn FnMut() + Send>>;

/// The calling thread's queue in `pool`, unless the thread is exiting.
fn own_queue(pool: PoolId) -> Option<Arc<Queue>> {
    thread_local! {
        static QUEUE: RefCell<Option<(PoolId, Arc<Queue>)>> = const { RefCell::new(None) };
    }
    let find = |slot: &RefCell<Option<(PoolId, Arc<Queue>)>>| {
        let mut slot = slot.borrow_mut();
        slot.take_if(|(owner, _)| *owner != pool);
        let (_, queue) = slot.get_or_insert_with(|| (pool, Arc::default()));
        Arc::clone(queue)
    };
    QUEUE.try_with(find).ok()
}
