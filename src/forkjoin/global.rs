//! The pool that free functions use outside any other, and its settings from the environment.

use std::sync::{Mutex, OnceLock, PoisonError};

use super::builder::{ForkJoinPoolBuilder, Pinning, check_pinning, check_threads};
use super::pool::ForkJoinPool;
use super::scheduler::Scheduler;
use crate::error::BuildError;
use crate::sys;
use crate::thread::MAX_THREADS;

static GLOBAL: OnceLock<ForkJoinPool> = OnceLock::new();

pub(super) fn started() -> Option<&'static Scheduler> {
    GLOBAL.get().map(ForkJoinPool::scheduler)
}

/// Starts the pool on first use, and panics if that fails.
#[inline]
pub(super) fn scheduler() -> &'static Scheduler {
    started().unwrap_or_else(start_with_defaults)
}

#[cold]
fn start_with_defaults() -> &'static Scheduler {
    let error = start(ForkJoinPool::builder()).err();
    match (started(), error) {
        (Some(scheduler), _) => scheduler,
        (None, error) => panic!(
            "forkweave: cannot start the global pool: {}",
            error.expect("it did not start")
        ),
    }
}

pub(super) fn start(mut builder: ForkJoinPoolBuilder) -> Result<(), BuildError> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
    if GLOBAL.get().is_some() {
        return Err(BuildError::GlobalPoolStarted);
    }
    if builder.threads.is_none() {
        builder.threads = from_environment("FORKWEAVE_THREADS", parse_threads)?;
    }
    if builder.pinning.is_none() {
        builder.pinning = from_environment("FORKWEAVE_PINNING", parse_pinning)?;
    }
    // A clone, so that the user's hooks are dropped outside the lock if this fails.
    let pool = builder.clone().build()?;
    GLOBAL.get_or_init(|| pool);
    Ok(())
}

/// A variable that is blank or says `auto` is the same as none.
fn from_environment<T>(
    name: &'static str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, BuildError> {
    let value = std::env::var_os(name).unwrap_or_default();
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" | "auto" => Ok(None),
        text => parse(text)
            .map(Some)
            .map_err(|reason| BuildError::invalid(name, &value, reason)),
    }
}

fn parse_threads(text: &str) -> Result<usize, String> {
    check_threads(
        text.parse()
            .map_err(|_| format!("expected `auto` or a number from 1 to {MAX_THREADS}"))?,
    )
}

fn parse_pinning(text: &str) -> Result<Pinning, String> {
    if matches!(text, "off" | "none" | "false") {
        return Ok(Pinning::Off);
    }
    let cores =
        parse_cores(text).ok_or("expected `auto`, `off` or a list of cores such as `0,2-5`")?;
    let pinning = Pinning::Cores(cores);
    check_pinning(&pinning, &sys::allowed_cpus()).map(|()| pinning)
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
