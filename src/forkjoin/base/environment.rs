//! The global pool's settings from the environment.

use super::config::{Settings, check_threads};
use super::pinning::Pinning;
use crate::error::BuildError;
use crate::sys;
use crate::thread::MAX_THREADS;

/// Fills in those of `settings` that were not given.
pub(crate) fn complete(mut settings: Settings) -> Result<Settings, BuildError> {
    if settings.threads.is_none() {
        settings.threads = threads()?;
    }
    if settings.pinning.is_none() {
        settings.pinning = pinning()?;
    }
    Ok(settings)
}

pub(crate) fn threads() -> Result<Option<usize>, BuildError> {
    read("FORKWEAVE_THREADS", parse_threads).map(Option::flatten)
}

pub(crate) fn pinning() -> Result<Option<Pinning>, BuildError> {
    read("FORKWEAVE_PINNING", parse_pinning)
}

/// A blank variable is the same as none.
fn read<T>(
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
