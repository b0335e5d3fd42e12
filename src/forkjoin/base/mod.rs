//! Settings, pinning, counters and timing constants. Nothing here knows of work or of queues.

mod barrier_pacer;
mod config;
mod directory;
pub(crate) mod environment;
mod pinning;
mod stats;
mod steal_backoff;
pub(crate) mod timing;

pub(crate) use barrier_pacer::BarrierPacer;
pub(crate) use config::{Config, Settings};
pub(crate) use directory::Directory;
pub use directory::PoolId;
pub use pinning::Pinning;
pub(crate) use pinning::Pins;
pub(crate) use stats::{Counters, Event};
pub use stats::{PoolStats, WorkerStats};
pub(crate) use steal_backoff::StealBackoff;
