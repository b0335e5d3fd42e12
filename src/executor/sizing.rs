//! Formulas for a first choice of thread count and queue capacity.
//!
//! ```
//! use std::time::Duration;
//! use forkweave::executor::{Executor, sizing};
//!
//! let ms = Duration::from_millis;
//! let threads = sizing::threads(8, 0.8, ms(90), ms(10), Some(sizing::connections(8, 4)))?;
//! let capacity = sizing::queue_capacity(150.0, ms(200))?;
//! assert_eq!((threads, capacity), (20, 30));
//!
//! let pool = Executor::builder().core_threads(threads).queue_capacity(capacity).build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::time::Duration;
use std::{error, fmt};

/// An argument for which a formula has no meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SizingError(String);

impl fmt::Display for SizingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl error::Error for SizingError {}

fn require(holds: bool, rule: &str, found: impl fmt::Debug) -> Result<(), SizingError> {
    (holds.then_some(())).ok_or_else(|| SizingError(format!("{rule}, but it is {found:?}")))
}

/// The threads that keep `cores` busy to `utilisation`, when each task spends `wait` blocked and
/// `compute` on a core: cores × utilisation × (1 + wait / compute), to the nearest, and at least 1.
///
/// More threads than a `downstream_limit`, such as a database's connections, would only wait for
/// it, so the result stops there.
///
/// ```
/// # use std::time::Duration;
/// # use forkweave::executor::sizing;
/// let ms = Duration::from_millis;
/// assert_eq!(sizing::threads(8, 0.8, ms(90), ms(10), None), Ok(64));
/// assert_eq!(sizing::threads(8, 1.0, ms(80), ms(20), None), Ok(40));
/// assert_eq!(sizing::threads(8, 1.0, ms(80), ms(20), Some(20)), Ok(20));
/// ```
///
/// # Errors
///
/// If `cores`, `compute` or the limit is zero, or `utilisation` is not above 0 and at most 1.
pub fn threads(
    cores: usize,
    utilisation: f64,
    wait: Duration,
    compute: Duration,
    downstream_limit: Option<usize>,
) -> Result<usize, SizingError> {
    let limit = downstream_limit.unwrap_or(usize::MAX);
    require(cores > 0, "cores must be at least 1", cores)?;
    require(limit > 0, "downstream_limit must be at least 1", limit)?;
    require(!compute.is_zero(), "compute must be above zero", compute)?;
    require(
        utilisation > 0.0 && utilisation <= 1.0,
        "utilisation must be above 0 and at most 1",
        utilisation,
    )?;
    let threads = cores as f64 * utilisation * (1.0 + wait.div_duration_f64(compute));
    Ok((threads.round() as usize).clamp(1, limit))
}

/// The queue that a pool finishing `tasks_per_second` empties in `max_wait`, to the nearest task.
///
/// By Little's law, a longer one only holds tasks that will wait longer than that.
///
/// ```
/// # use std::time::Duration;
/// # use forkweave::executor::sizing;
/// assert_eq!(sizing::queue_capacity(1000.0, Duration::from_millis(500)), Ok(500));
/// ```
///
/// # Errors
///
/// If `tasks_per_second` is negative or not finite.
pub fn queue_capacity(tasks_per_second: f64, max_wait: Duration) -> Result<usize, SizingError> {
    require(
        (0.0..f64::INFINITY).contains(&tasks_per_second),
        "tasks_per_second must be finite and not negative",
        tasks_per_second,
    )?;
    Ok((tasks_per_second * max_wait.as_secs_f64()).round() as usize)
}

/// Amdahl's bound: the most that `threads` can speed up work of which `serial_fraction` runs on
/// one.
///
/// ```
/// # use forkweave::executor::sizing;
/// assert_eq!(sizing::max_speedup(0.25, 9), Ok(3.0));
/// ```
///
/// # Errors
///
/// If `threads` is zero, or `serial_fraction` is not from 0 to 1.
pub fn max_speedup(serial_fraction: f64, threads: usize) -> Result<f64, SizingError> {
    require(threads > 0, "threads must be at least 1", threads)?;
    require(
        (0.0..=1.0).contains(&serial_fraction),
        "serial_fraction must be from 0 to 1",
        serial_fraction,
    )?;
    let threads = threads as f64;
    Ok(threads / (1.0 + serial_fraction * (threads - 1.0)))
}

/// The connections that keep a database server busy: its cores × 2 + its spindles.
///
/// ```
/// assert_eq!(forkweave::executor::sizing::connections(4, 1), 9);
/// ```
pub fn connections(cores: usize, spindles: usize) -> usize {
    cores.saturating_mul(2).saturating_add(spindles)
}
