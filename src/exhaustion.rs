//! The panic that ends a recursion which can have no more stack.

use std::any::Any;
use std::cell::Cell;
use std::{error, fmt, io, panic, thread};

use crate::sync::const_thread_local;

const_thread_local! {
    /// Whether the last panic that this thread raised or resumed through us was an exhaustion.
    /// It is cleared at the first sign that the panic has been caught.
    static UNWINDING: Cell<bool> = Cell::new(false);
}

/// The payload of the panic that ends a recursion once no more stack can be added to it, because of
/// [`max_stack_growth`](crate::ForkJoinPoolBuilder::max_stack_growth) or the system.
///
/// The forks that this panic passes on its way out are skipped. Spawned tasks are not affected.
///
/// ```
/// use forkweave::{ForkJoinPool, StackExhausted, join};
///
/// fn endless() {
///     join(endless, endless);
/// }
///
/// let pool = ForkJoinPool::builder().max_stack_growth(1 << 20).build()?;
/// let payload = std::panic::catch_unwind(|| pool.install(endless)).unwrap_err();
/// assert!(payload.is::<StackExhausted>());
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Debug)]
pub struct StackExhausted(Cause);

#[derive(Debug)]
pub(crate) enum Cause {
    /// The value of `max_stack_growth`.
    Limit(usize),
    System(io::Error),
    /// A fork was skipped, since another part of its recursion had run out.
    Sibling,
    /// The stack was used up between two calls that could have grown it.
    PlainRecursion,
    /// So many nested waits have each taken a thread.
    Threads(usize),
}

impl StackExhausted {
    pub(crate) fn new(cause: Cause) -> Self {
        Self(cause)
    }

    #[cold]
    pub(crate) fn raise(self) -> ! {
        // The panic hook can print only a string, so it is shown one first. Once is enough for a
        // recursion, however many threads it has spread to.
        if !matches!(self.0, Cause::Sibling) {
            _ = panic::catch_unwind(panic::AssertUnwindSafe(|| panic!("{self}")));
        }
        resume(Box::new(self))
    }
}

impl fmt::Display for StackExhausted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("forkweave: recursion ")?;
        match &self.0 {
            Cause::Limit(bytes) => write!(f, "exceeded max_stack_growth = {bytes} bytes"),
            Cause::System(error) => write!(f, "was refused more stack by the system: {error}"),
            Cause::Sibling => f.write_str("ran out of stack in another fork (max_stack_growth)"),
            Cause::Threads(count) => write!(f, "through waits has taken {count} threads"),
            Cause::PlainRecursion => {
                f.write_str("filled the stack by calling `compute`, where `invoke` would grow it")
            }
        }
    }
}

impl error::Error for StackExhausted {}

impl Drop for StackExhausted {
    fn drop(&mut self) {
        note_progress();
    }
}

/// Continues a panic, which may have come from another thread.
#[cold]
pub(crate) fn resume(payload: Box<dyn Any + Send>) -> ! {
    UNWINDING.with(|unwinding| unwinding.set(payload.is::<StackExhausted>()));
    panic::resume_unwind(payload)
}

/// Whether an exhaustion is unwinding this thread, for a destructor, which cannot see the payload.
pub(crate) fn is_unwinding() -> bool {
    UNWINDING.with(Cell::get) && thread::panicking()
}

/// Notes that any exhaustion has been caught, unless the caller is a destructor that it runs.
#[inline]
pub(crate) fn note_progress() {
    UNWINDING.with(|unwinding| {
        if unwinding.get() {
            unwinding.set(thread::panicking());
        }
    });
}
