//! Building blocks that know nothing of a pool.

mod ascending_map;
pub(super) mod backoff;
mod meta;
mod runnable;
pub(super) mod shrink;
pub(super) mod tuning;

pub(super) use ascending_map::AscendingMap;
pub(super) use meta::TaskMeta;
pub use runnable::Runnable;
pub(super) use runnable::{Run, RunOutcome};
