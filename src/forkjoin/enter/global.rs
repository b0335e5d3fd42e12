//! The pool that free functions use outside any other, and its settings from the environment.

use std::sync::{Mutex, OnceLock, PoisonError};

use crate::error::BuildError;
use crate::forkjoin::api::builder::{ForkJoinPoolBuilder, check_threads};
use crate::forkjoin::api::pool::ForkJoinPool;
use crate::forkjoin::base::pinning::Pinning;
use crate::forkjoin::registry::shared::Registry;
use crate::sys;
use crate::thread::MAX_THREADS;

static GLOBAL: OnceLock<ForkJoinPool> = OnceLock::new();
static DEFAULT: OnceLock<fn() -> ForkJoinPool> = OnceLock::new();

#[inline]
pub(in crate::forkjoin) fn started() -> Option<&'static Registry> {
    GLOBAL.get().map(ForkJoinPool::scheduler)
}

/// Starts the pool on first use, and panics if that fails.
#[inline]
pub(in crate::forkjoin) fn scheduler() -> &'static Registry {
    started().unwrap_or_else(start_with_defaults)
}

#[cold]
fn start_with_defaults() -> &'static Registry {
    let build = || {
        DEFAULT
            .get()
            .map_or_else(|| build(&ForkJoinPool::builder()), |build| Ok(build()))
    };
    if let Err(error) = start_with(build) {
        panic!("forkweave: cannot start the global pool: {error}");
    }
    started().expect("this thread or another has started it")
}

pub(in crate::forkjoin) fn set_default(build: fn() -> ForkJoinPool) {
    DEFAULT.get_or_init(|| build);
}

pub(in crate::forkjoin) fn start(builder: &ForkJoinPoolBuilder) -> Result<(), BuildError> {
    start_with(|| build(builder))?
        .then_some(())
        .ok_or(BuildError::GlobalPoolStarted)
}

/// Returns false if the pool had started already.
pub(in crate::forkjoin) fn start_with<E>(
    build: impl FnOnce() -> Result<ForkJoinPool, E>,
) -> Result<bool, E> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(GLOBAL.get().is_none() && GLOBAL.set(build()?).is_ok())
}

fn build(builder: &ForkJoinPoolBuilder) -> Result<ForkJoinPool, BuildError> {
    let mut builder = builder.clone();
    if builder.threads.is_none() {
        builder.threads = threads_from_environment()?;
    }
    if builder.pinning.is_none() {
        builder.pinning = pinning_from_environment()?;
    }
    builder.build()
}

pub(in crate::forkjoin) fn threads_from_environment() -> Result<Option<usize>, BuildError> {
    from_environment("FORKWEAVE_THREADS", parse_threads).map(Option::flatten)
}

pub(in crate::forkjoin) fn pinning_from_environment() -> Result<Option<Pinning>, BuildError> {
    from_environment("FORKWEAVE_PINNING", parse_pinning)
}

/// A blank variable is the same as none.
fn from_environment<T>(
    name: &'static str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, BuildError> {
    let value = std::env::var_os(name).unwrap_or_default();
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" => Ok(None),
        text => parse(text)
            .map(Some)
            .map_err(|reason| BuildError::invalid(name, &value, reason)),
    }
}

fn parse_threads(text: &str) -> Result<Option<usize>, String> {
    match text.parse() {
        Ok(threads) => check_threads(threads).map(Some),
        Err(_) if text == "auto" => Ok(None),
        Err(_) => Err(format!(
            "expected `auto` or a number from 1 to {MAX_THREADS}"
        )),
    }
}

fn parse_pinning(text: &str) -> Result<Pinning, String> {
    let pinning = match text {
        "auto" | "on" | "true" => Pinning::Auto,
        "strict" => Pinning::Strict,
        "off" | "none" | "false" => Pinning::Off,
        list => Pinning::Cores(
            parse_cores(list)
                .ok_or("expected `auto`, `strict`, `off` or a list of cores such as `0,2-5`")?,
        ),
    };
    pinning.check(&sys::allowed_cpus()).map(|()| pinning)
}

/// The notation of `taskset --cpu-list`, without strides.
fn parse_cores(list: &str) -> Option<Vec<usize>> {
    let mut cores = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = first.trim().parse().ok()?..=last.trim().parse::<usize>().ok()?;
        if range.is_empty() {
            return None;
        }
        cores.extend(range.take(MAX_THREADS - cores.len()));
    }
    Some(cores)
}
