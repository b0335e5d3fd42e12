//! Panics as values, and running user code so that none escapes.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::{error, fmt, mem};

use crate::exhaustion::{self, StackExhausted};
use crate::sync::LocalArc;

/// What `panic!` throws.
pub(crate) type Payload = Box<dyn Any + Send>;

/// Runs user code, turning a panic into a value.
///
/// Unwind safety is the caller's concern, as with `std::thread::spawn`: the panic is always handed
/// on to the code that shares state with `f`.
#[inline(always)]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Payload> {
    catch_unwind(AssertUnwindSafe(f))
}

/// Drops a payload whose destructor may itself panic, with a payload of the same kind.
#[cold]
fn drop_payload(mut payload: Payload) {
    for _ in 0..4 {
        match catch(|| drop(payload)) {
            Ok(()) => return,
            Err(next) => payload = next,
        }
    }
    mem::forget(payload);
}

/// Runs our own code at a point where unwinding would free a stack frame that another thread can
/// reach. Only a bug of ours can panic there, and the process is then aborted.
#[inline(always)]
pub(crate) fn abort_on_unwind<R>(f: impl FnOnce() -> R) -> R {
    let guard = scopeguard::guard((), |()| std::process::abort());
    let result = f();
    scopeguard::ScopeGuard::into_inner(guard);
    result
}

fn message_of(payload: &Payload) -> Option<String> {
    let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
    literal
        .or_else(|| payload.downcast_ref::<String>().cloned())
        .or_else(|| payload.downcast_ref().map(StackExhausted::to_string))
}

/// A panic caught in a task.
///
/// ```
/// use forkweave::TaskError;
///
/// let Err(TaskError::Panicked(panic)) = forkweave::spawn(|| panic!("out of cheese")).wait() else {
///     unreachable!()
/// };
/// assert_eq!(panic.message(), "out of cheese");
/// ```
pub struct Panic {
    message: Box<str>,
    /// The mutex is never locked. It makes the type `Sync`, which error libraries require.
    payload: Mutex<Option<Payload>>,
}

impl Panic {
    pub(crate) fn new(payload: Payload) -> Self {
        let message =
            message_of(&payload).map_or("(the payload is not a string)".into(), Box::from);
        Self {
            message,
            payload: Mutex::new(Some(payload)),
        }
    }

    /// The panic's message, or a placeholder if its payload is not a string.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The value that the task panicked with.
    pub fn into_payload(mut self) -> Box<dyn Any + Send> {
        self.take_payload()
            .expect("only `drop` leaves the payload empty")
    }

    /// Continues the panic on this thread.
    pub fn resume(self) -> ! {
        exhaustion::resume(self.into_payload())
    }

    fn take_payload(&mut self) -> Option<Payload> {
        self.payload
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        if let Some(payload) = self.take_payload() {
            drop_payload(payload);
        }
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message).finish()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl error::Error for Panic {}

/// Where a pool sends the panics that nobody waits for.
///
/// The default does nothing, because the process's panic hook has already printed the panic once.
#[derive(Clone, Default)]
pub(crate) struct PanicHandler(Option<LocalArc<Handler>>);

/// Boxed so that the handler is one word in every task.
struct Handler(Option<Box<dyn Fn(Panic) + Send + Sync>>);

impl PanicHandler {
    pub(crate) fn new(handler: impl Fn(Panic) + Send + Sync + 'static) -> Self {
        Self(Some(LocalArc::new(Handler(Some(Box::new(handler))))))
    }

    /// The same handler behind a new reference count, for a thread that clones it often.
    pub(crate) fn local_clone(&self) -> Self {
        Self(self.0.as_ref().map(LocalArc::local_clone))
    }

    /// Never unwinds.
    #[cold]
    pub(crate) fn report(&self, payload: Payload) {
        self.handle(Panic::new(payload));
    }

    fn handle(&self, panic: Panic) {
        if let Some(Handler(Some(handler))) = self.0.as_deref() {
            catch(|| handler(panic)).unwrap_or_else(drop_payload);
        }
    }

    /// Runs user code, and reports a panic in place of unwinding.
    #[inline]
    pub(crate) fn contain<R>(&self, f: impl FnOnce() -> R) -> Option<R> {
        catch(f).map_err(|payload| self.report(payload)).ok()
    }

    /// Drops a user's value, and reports a panic in place of unwinding.
    #[inline]
    pub(crate) fn discard<T>(&self, value: T) {
        self.contain(|| drop(value));
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        // The last reference can go on any thread, in the middle of any protocol.
        PanicHandler::default().discard(self.0.take());
    }
}

impl fmt::Debug for PanicHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() {
            "custom"
        } else {
            "default"
        })
    }
}
