//! What a user can choose about a pool.

mod adaptive;
mod limits;
mod policy;
mod settings;

pub use adaptive::AdaptiveSizing;
pub(super) use adaptive::Controller;
pub(super) use limits::{DEFAULT_KEEP_ALIVE, Limits};
pub use policy::{CustomPolicy, Overflow, RejectionPolicy};
pub(super) use settings::ExecutorConfig;
