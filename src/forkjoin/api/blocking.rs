//! Letting another thread use this one's permit while it is blocked.

use crate::forkjoin::worker::WorkerContext;
use crate::{sys, task};

/// Runs `f`, which may block, while another thread uses this one's permit in the pool.
///
/// Use it for I/O and for a `block_on`. At most
/// [`max_spares`](crate::ForkJoinPoolBuilder::max_spares) threads stand in at a time. `f` has all
/// the process's CPUs, even in a pool whose jobs run [pinned](crate::Pinning::Cores). Outside a pool
/// this just calls `f`.
///
/// ```
/// let pool = forkweave::ForkJoinPool::new(1)?;
/// let (send, receive) = std::sync::mpsc::channel();
/// let reader = pool.spawn(move || forkweave::blocking(|| receive.recv()));
/// pool.spawn(move || send.send("the only permit was lent"));
/// assert!(reader.wait()?.is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    if WorkerContext::with_current(|cx| cx.is_none()) {
        return f();
    }
    task::while_blocked(|| sys::unpinned(f))
}
