//! The pool that the free functions use outside any other.

use super::handle::PoolHandle;
use crate::error::BuildError;
use crate::forkjoin::base::{Settings, environment};
use crate::forkjoin::registry::Registry;
use crate::forkjoin::worker::WorkerContext;
use crate::sync::{OnceLock, StaticMutex};

static GLOBAL: OnceLock<PoolHandle> = OnceLock::new();
/// How to build the pool if it is used before it has been started.
static DEFAULT: OnceLock<Box<dyn Fn() -> PoolHandle + Send + Sync>> = OnceLock::new();

#[inline]
pub(crate) fn if_started() -> Option<&'static Registry> {
    GLOBAL.get().map(|pool| &**pool)
}

/// Starts the pool on first use, and panics if that fails.
#[inline]
pub(crate) fn registry() -> &'static Registry {
    if_started().unwrap_or_else(start_with_defaults)
}

/// The pool that the free functions use on a thread with this current context.
#[inline]
pub(crate) fn unless_in<'a>(cx: Option<&WorkerContext<'a>>) -> &'a Registry {
    match cx {
        Some(cx) => cx.registry(),
        None => registry(),
    }
}

#[cold]
fn start_with_defaults() -> &'static Registry {
    let build = || (DEFAULT.get()).map_or_else(|| build(Settings::default()), |build| Ok(build()));
    if let Err(error) = start_with(build) {
        panic!("forkweave: cannot start the global pool: {error}");
    }
    if_started().expect("this thread or another has started it")
}

/// Only the first call counts.
pub(crate) fn set_default(build: impl Fn() -> PoolHandle + Send + Sync + 'static) {
    DEFAULT.get_or_init(|| Box::new(build));
}

pub(crate) fn start(settings: Settings) -> Result<(), BuildError> {
    let is_new = start_with(|| build(settings))?;
    is_new.then_some(()).ok_or(BuildError::GlobalPoolStarted)
}

/// Returns false if the pool had started already.
pub(crate) fn start_with<E>(build: impl FnOnce() -> Result<PoolHandle, E>) -> Result<bool, E> {
    static STARTING: StaticMutex<()> = StaticMutex::new(());
    let _one_at_a_time = STARTING.lock();
    Ok(GLOBAL.get().is_none() && GLOBAL.set(build()?).is_ok())
}

fn build(settings: Settings) -> Result<PoolHandle, BuildError> {
    PoolHandle::start(environment::complete(settings)?.check()?)
}
