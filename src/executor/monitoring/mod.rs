//! What a pool reports about itself.

mod backlog;
mod latency;
mod stats;

pub use backlog::Backlog;
pub(super) use backlog::BacklogMonitor;
pub(super) use latency::Latency;
pub use latency::Percentiles;
pub use stats::Stats;
